"""A reviewer's changes to the actions that a user's graph has drafted: which stay, and with what arguments."""

from collections.abc import Sequence

from membrane.state.base import Json
from membrane.state.proposal import Action

OVERRIDES = "_actions"  # Among a case's terms. For each action's name: its new arguments, or None if it is dropped.


def overridden(actions: Sequence[Action], terms: Json) -> list[Action]:
    """What an action moves is the graph's to work out, so one with money can only be dropped."""
    overrides, kept = terms.get(OVERRIDES, {}), []
    for action in actions:
        if (given := overrides.get(action.name, {})) is None:
            continue
        changed = {k: v for k, v in given.items() if k in action.args and v != action.args[k] and not action.money}
        args = action.args | changed
        # The graph's own words may name the old values.
        told = f"{action.tool.replace('_', ' ').capitalize()}: {', '.join(f'{k} {v}' for k, v in args.items())}"
        kept.append(
            action.model_copy(update={"args": args, "text": told if changed.keys() - {"body"} else action.text})
        )
    return kept
