"""A reviewer's changes to the actions that a user's graph has drafted: which stay, and with what arguments."""

import re
from collections.abc import Sequence
from decimal import Decimal

from membrane.policy.letters import is_letter
from membrane.policy.outgoing import appears, ungrouped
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


def outdated_letter(
    drafted: Sequence[Action], stored: Json, overrides: Json, old_fields: Sequence[object]
) -> str | None:
    """The name of a letter that an edit leaves as it is, although that drops or changes what it may tell of.

    A letter belongs to the actions before it. `drafted` are as they stand under the `stored` overrides, and
    `old_fields` has the former values of the case's fields that the edit changes.
    """
    is_dropped, old_values = False, list[object]()
    for action in drafted:
        new = overrides.get(action.name, {})
        if not is_letter(action):
            is_dropped |= new is None
            old_values += [action.args[name] for name, value in (new or {}).items() if value != action.args.get(name)]
        elif new is not None and new.get("body", action.args["body"]) == action.args["body"]:
            # The graph writes its own words anew from the new fields, but not a reviewer's.
            named = [*old_values, *(old_fields if stored.get(action.name) else ())]
            if is_dropped or any(_is_named(str(value), action.args["body"]) for value in named if value):
                return action.name
    return None


def _is_named(value: str, words: str) -> bool:
    """A number may be spelt otherwise: 80 is also 80.00 and 80,00."""
    if not re.fullmatch(r"\d+(\.\d+)?", value):
        return appears(value, words)
    numbers = re.findall(r"\d+(?:[.,]\d+)?", ungrouped(words))
    return any(Decimal(number.replace(",", ".")) == Decimal(value) for number in numbers)
