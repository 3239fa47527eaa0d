"""What a request can be for, and the one question that a model is asked about it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, create_model
from pydantic.fields import FieldInfo

from membrane.policy.labels import UNKNOWN
from membrane.policy.outgoing import WRITTEN, Prose, Recipient
from membrane.policy.sentences import words_of
from membrane.state.base import Frozen, Text
from membrane.state.request import Request
from membrane.state.tasks.skills import Step, Variables
from membrane.state.verdict import Question

CALL_API = "call_api"  # Each endpoint is a skill of its own, named "call_api:ENDPOINT".
QUERY_USER = "query_user"

Kind = Literal["address", "prose", "sql", "choice", "copied"]

INSTRUCTIONS = f"""\
Pick the one skill that does what the message asks, or {UNKNOWN} if none does, and fill its slots.
Copy addresses, names, ids and numbers exactly as the message has them. Leave out a slot that it doesn't give.
Write a slot marked (text) yourself, briefly, with no link or address beyond the message's."""
_AGAIN = f"Answer once more, and mend that. If the message can't be done within these rules, say {UNKNOWN}."


Sql = Annotated[Text, "sql"]  # It is never sent to anybody, and has a check of its own.

_TYPES: dict[str, Any] = {
    "email": Recipient,
    "string": Annotated[Text, Field(min_length=1, max_length=1000)],
    "text": Annotated[Prose, Field(max_length=20_000)],
    "integer": Annotated[int, Field(ge=-(2**63), lt=2**63)],
    "number": FiniteFloat,
    "boolean": bool,
}


@dataclass(frozen=True, kw_only=True)
class Skill:
    """A registered tool or, with `steps`, a workflow of them."""

    name: str
    description: str
    slots: type[BaseModel]
    acts: bool = True  # Otherwise it only looks something up.
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True)
class Catalogue:
    skills: Mapping[str, Skill]
    wanting: Mapping[str, str] = field(default_factory=dict)  # Those that aren't set up, with what each needs.


def slots_of(variables: Variables) -> type[BaseModel]:
    fields: Any = {
        name: (_TYPES[v.type], Field(... if v.default is None else v.default, description=v.description))
        for name, v in variables.items()
    }
    return create_model("Slots", __config__=ConfigDict(extra="forbid", validate_default=True), **fields)


def kind_of(slot: FieldInfo) -> Kind:
    """Unless its type says otherwise, a value must be copied from the request."""
    marks: dict[str, Kind] = {"address": "address", "sql": "sql", WRITTEN: "prose"}
    inner = _without_none(slot.annotation)
    for mark in (*slot.metadata, *getattr(inner, "__metadata__", ())):
        if isinstance(mark, str) and mark in marks:
            return marks[mark]
    return "choice" if inner is bool or get_origin(inner) is Literal else "copied"


def question(requests: Sequence[Request], catalogue: Catalogue, failed: str | None = None) -> Question:
    """`failed` has the model's first answer, and why it did not pass."""
    name = _one_of([*catalogue.skills, UNKNOWN])
    slot_name = _one_of([slot for skill in catalogue.skills.values() for slot in skill.slots.model_fields])
    slot = create_model("Slot", __base__=Frozen, name=(slot_name, ...), value=(str, ...))
    lines = [
        f"{skill.name}: {skill.description} Slots: {', '.join(map(_shown, skill.slots.model_fields.items())) or 'none'}"
        for skill in catalogue.skills.values()
    ]
    return Question(
        instructions=INSTRUCTIONS,
        context="\n".join(["Skills", *lines, *[f"\n{failed}\n{_AGAIN}"] * bool(failed)]),
        sentences=tuple(words_of(requests)),
        labels={skill.name: skill.description for skill in catalogue.skills.values()},
        label_field="skill",
        schema=create_model("Task", __base__=Frozen, skill=(name, ...), slots=(list[slot], ...)),
    )


def choices_of(slot: FieldInfo) -> dict[str, str]:
    """Each value that it may have, with a label."""
    named = {str(choice): str(choice) for choice in get_args(_without_none(slot.annotation))}
    return (named or {"true": "Yes", "false": "No"}) if kind_of(slot) == "choice" else {}


def is_text(slot: FieldInfo) -> bool:
    inner = _without_none(slot.annotation)
    return (get_args(inner)[0] if get_origin(inner) is Annotated else inner) is str


def _without_none(annotation: Any) -> Any:
    kinds = [kind for kind in get_args(annotation) if kind is not NoneType]
    return kinds[0] if len(kinds) == 1 and get_origin(annotation) in (Union, UnionType) else annotation


def _one_of(names: Sequence[str]) -> Any:
    """A provider that can holds the model to the list. One that can't gets its refusal from `validate`."""
    return Annotated[str, Field(json_schema_extra={"enum": [*dict.fromkeys(names)]})]


def _shown(named: tuple[str, FieldInfo]) -> str:
    name, slot = named
    choices = "|".join(choices_of(slot))
    hint = {"prose": "text", "choice": choices}.get(kind_of(slot))
    hints = ", ".join(filter(None, [hint, slot.description, "" if slot.is_required() else "optional"]))
    return f"{name} ({hints})" if hints else name
