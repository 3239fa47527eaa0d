"""A tier 1 tool changes something, so a case makes each call once. The case's events say which it has made."""

from membrane.checkpoints.database import Database
from membrane.errors import Outage
from membrane.state.base import Json, storable
from membrane.state.case import CaseRow, Event
from membrane.tools.tiers import Declined, Tool

_CALL = "call"


def run_once(db: Database, case: CaseRow, tool: Tool, args: Json, *, live: bool) -> object:
    """The call's result, whenever it was made. A run that isn't `live` makes no call, and so may get None."""
    if tool.rewrites:
        return tool.run(case, **args) if live else None

    def note(text: str, **data: object) -> None:
        with db.write() as tx:
            tx.cases.note(case.id, _CALL, text, tool=tool.name, args=args, **data)

    with db.write() if live else db.read() as tx:
        if live:
            tx.cases.get(case.id, lock=True)
        last = _last_word(tx.cases.events(case.id), tool.name, storable(args))
        if "value" in last or not live:
            return last.get("value")
        if last.get("begun"):
            raise Outage(f"A call of {tool.name} began and gave no result, so it may have run. Check, and then retry.")
        tx.cases.note(case.id, _CALL, f"Calling {tool.name}.", tool=tool.name, args=args, begun=True)
    try:
        value = tool.run(case, **args)
    except (Outage, Declined):
        note(f"{tool.name} did nothing.")
        raise
    note(f"{tool.name} has run.", value=value)
    return value


def _last_word(events: list[Event], tool: str, args: Json) -> Json:
    """A person's decision clears a call that was left in doubt, since the case's reason told them of it."""
    last: Json = {}
    for event in events:
        if event.kind in (_CALL, "fact") and (event.data["tool"], event.data["args"]) == (tool, args):
            last = event.data
        elif event.kind == "decision" and "value" not in last:
            last = {}
    return last
