"""From a name and raw values to a task that may be authorised. Every refusal names the layer that made it."""

import re
from collections.abc import Mapping, Sequence

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from membrane.policy.labels import UNKNOWN
from membrane.policy.outgoing import OutgoingFilter, appears, ungrouped
from membrane.policy.tasks.skills import CALL_API, Catalogue, Skill, is_text, kind_of
from membrane.state.base import Json, Reason

_NAMED_ADDRESS = re.compile(r"[^<>@]*<([^<>]+)>")  # As a mail program copies it: Ada King <ada@example.com>.
_SLIPS = {"unknown_intent", "two_values", "bad_value", "bad_address", "unknown_slot"}
_FORBIDDEN = re.compile(r"is not allowed|must be one SELECT|may not be used")


def refusal(layer: str, code: str, text: str) -> Reason:
    return Reason(code=code, text=f"Refused by {layer}. {text}")


def said(output: Json) -> tuple[str, Json, Reason | None]:
    """A model's answer as a name and values, and whether a slot got two. Models leave empty what they can't fill."""
    given: dict[str, dict[str, None]] = {}
    for name, value in ((slot["name"].strip(), slot["value"].strip()) for slot in output["slots"]):
        if value.lower() not in ("", UNKNOWN, "null"):
            given.setdefault(name, {})[value] = None
    twice = [name[:60] for name, values in given.items() if len(values) > 1]
    why = refusal("validate", "two_values", f"{twice[0]} takes one value, and got several.") if twice else None
    return output["skill"], {name: ", ".join(values) for name, values in given.items()}, why


def for_a_person(why: Reason) -> bool:
    """A slip that they can mend. What isn't allowed is denied instead."""
    return why.code in _SLIPS or (why.code == "refused_look_up" and not _FORBIDDEN.search(why.text))


def worth_a_retry(why: Reason) -> bool:
    """The model may have erred. It is not asked to choose between two values, or to guess what is left open."""
    return why.code in ("not_in_request", "unknown_slot", "bad_value", "refused_look_up")


def named(name: str, values: Json, catalogue: Catalogue) -> tuple[Skill, Json] | Reason:
    name, values = name.strip(), dict(values)
    if name == CALL_API and "endpoint" in values:
        name = f"{CALL_API}:{values.pop('endpoint')}"
    if skill := catalogue.skills.get(name) or catalogue.skills.get(name.lower()):
        slots = skill.slots.model_fields
        return skill, {key: _as_meant(value, slots[key]) if key in slots else value for key, value in values.items()}
    known = f"There is: {', '.join(catalogue.skills)}."
    if name.lower() == UNKNOWN:
        return refusal("parse", "unknown_intent", f"No skill or template fits this request. {known}")
    return refusal(
        "validate", "unregistered_skill", f"{name[:80]!r} is not registered. {catalogue.wanting.get(name, known)}"
    )


def not_the_requesters(
    skill: Skill, values: Mapping[str, str], request: str, outgoing: OutgoingFilter
) -> Reason | None:
    """For a model's values: each is copied from the request, or else is text that passes the filter."""
    for name, slot in skill.slots.model_fields.items():
        kind, value = kind_of(slot), values.get(name)
        if value is None:
            continue
        if kind == "prose" and (why := outgoing.objection(value, request)):
            return refusal("the filter", why.code, f"The model's {name} can't be sent. {why.text}")
        if kind in ("address", "copied") and not appears(value, request):
            if kind == "address" and value.lower() in request.lower().split():
                return _bad_address(name, value)
            return refusal("validate", "not_in_request", f"The model's {name}, {value[:80]!r}, is not in the request.")
    return None


def typed(
    skill: Skill, values: Json, outgoing: OutgoingFilter, *, late: Sequence[str] = ()
) -> tuple[Json, list[str]] | Reason:
    """The values in their types, and the slots that are missing. Those in `late` are known only when it runs."""
    slots = skill.slots.model_fields
    if unknown := values.keys() - slots.keys():
        text = f"{skill.name} has no slot {min(unknown)[:60]!r}. It has: {', '.join(slots) or 'none'}."
        return refusal("validate", "unknown_slot", text)
    for name, value in values.items():
        if why := outgoing.forbidden(str(value)):
            return refusal("the filter", why.code, f"The {name} can't be sent. {why.text}")
    try:
        return skill.slots.model_validate(values).model_dump(mode="json"), []
    except ValidationError as error:
        problems = [problem for problem in error.errors() if problem["loc"][0] not in late]
    for problem in problems:
        name = str(problem["loc"][0])
        if problem["type"] != "missing" and kind_of(slots[name]) == "address":
            return _bad_address(name, values[name])
        if problem["type"] != "missing":
            return refusal("validate", "bad_value", f"{name}: {problem['msg'].removeprefix('Value error, ')}.")
    return values, [str(problem["loc"][0]) for problem in problems]


def names_for_addresses(skill: Skill, values: Json) -> list[str]:
    """The slots that want an address, and were given what may be a user's name."""
    slots = skill.slots.model_fields
    return [name for name in slots if kind_of(slots[name]) == "address" and "@" not in str(values.get(name, "@"))]


def address_in(found: Json) -> str | None:
    """Of the one user that a look-up found."""
    rows = [{column.lower(): value for column, value in row.items()} for row in found["rows"]]
    return rows[0].get("email") if len(rows) == 1 else None


def _as_meant(value: object, slot: FieldInfo) -> object:
    if kind_of(slot) == "address" and (match := _NAMED_ADDRESS.fullmatch(str(value).strip())):
        return match[1]
    if not is_text(slot):
        return ungrouped(value) if isinstance(value, str) and kind_of(slot) == "copied" else value
    return str(value) if type(value) in (int, float) else value


def _bad_address(name: str, value: object) -> Reason:
    nor = "" if "@" in str(value) else ", and no look-up found exactly one user by that name"
    return refusal("validate", "bad_address", f"{name}: {str(value)[:80]!r} is not a mail address{nor}.")
