"""How a case's tier 1 calls stand, judged by its events alone."""

from collections.abc import Sequence

from membrane.state.base import Json, digest
from membrane.state.case import Event

CALL, UNDO = "call", "undo"  # Kinds of event.
UNDOABLE = "undoable"


def last_word(events: Sequence[Event], tool: str, args: Json) -> Json:
    """A person's decision clears a call that was left in doubt, since the case's reason told them of it."""
    last: Json = {}
    for event in events:
        is_about_it = (event.data.get("tool"), event.data.get("args")) == (tool, args)
        if event.kind in (CALL, "fact") and is_about_it:
            last = event.data
        elif (event.kind == "decision" and "value" not in last) or (is_about_it and event.data.get("done")):
            last = {}
    return last


def to_undo(events: Sequence[Event]) -> list[Json]:
    """The calls that stand and can be undone, in their order. One whose undo was left in doubt has `begun`."""
    standing: dict[str, Json] = {}
    for event in events:
        which = digest([event.data.get("tool"), event.data.get("args")])
        if event.kind == CALL and event.data.get(UNDOABLE):
            standing[which] = event.data
        elif event.kind == UNDO and event.data.get("done"):
            standing.pop(which, None)
        elif event.kind == UNDO and which in standing:
            standing[which] = standing[which] | {"begun": event.data.get("begun", False)}
        elif event.kind == "decision":
            standing = {name: call | {"begun": False} for name, call in standing.items()}
    return list(standing.values())


def named(call: Json) -> str:
    return f"{call['tool']}({', '.join(f'{name}={value!r}' for name, value in call['args'].items())})"
