"""Values that an action takes from what an earlier one returned. A path is only ever looked up, never evaluated."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from membrane.state.base import Json
from membrane.state.proposal import Action, Condition, Effect, EffectState, Receipt, Ref


def follow(value: Any, ref: Ref) -> Any:
    """The part of `value` that `ref` names. Raises `LookupError` if there is none."""
    for key in ref.path:
        if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        raise LookupError(f"There is no {ref} in what {ref.action} returned.")
    return value


def holds(condition: Condition, value: Any) -> bool:
    """A field that a result leaves out equals nothing. That is never taken as a reason to act."""
    try:
        return bool(follow(value, condition.ref) == condition.value) != (condition.negated != condition.otherwise)
    except LookupError:
        if condition.negated or not value:
            raise
        return condition.otherwise


def joined(parts: Sequence[Any]) -> Any:
    """A value that stands alone keeps its type."""
    if len(parts) == 1:
        return parts[0]
    return "".join(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts)


def completed(action: Action, effects: Mapping[str, Effect]) -> Json | Receipt:
    """Its arguments with the late ones filled in, or else why it is not to be sent."""

    def effect_of(ref: Ref) -> Effect:
        own = effects[ref.action]
        return effects.get(own.action.fallback or "", own) if own.state is EffectState.FAILED else own

    def value(part: str | Ref) -> Any:
        return part if isinstance(part, str) else follow(effect_of(part).result, part)

    if action.instead_of and effects[action.instead_of].state is not EffectState.FAILED:
        return Receipt(state=EffectState.SKIPPED, detail=f"It runs only if {action.instead_of} fails.")
    try:
        if when := action.when:
            earlier = effect_of(when.ref)
            if earlier.state is EffectState.SKIPPED or not holds(when, earlier.result):
                return Receipt(state=EffectState.SKIPPED, detail=f"It runs only if {when}.")
        return action.args | {name: joined([value(part) for part in parts]) for name, parts in action.late.items()}
    except LookupError as error:
        return Receipt(state=EffectState.FAILED, detail=str(error))
