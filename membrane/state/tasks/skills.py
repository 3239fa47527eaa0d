"""The tasks graph's data: its settings, its form, and a workflow template."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from membrane.state.base import Frozen, Json, Text, omitted_if_default
from membrane.state.fields import Address, Seconds, Target, any_case

PLACEHOLDER = re.compile(r"\{(\w+)\}")
# A slot is set by its name, beside a decision's own arguments.
TAKEN = frozenset({"skill", "template", "clause", "endpoint", "case", "by", "digest", "self"})


def _is_free(name: str) -> str:
    if name in TAKEN or hasattr(BaseModel, name):
        raise ValueError(f"the name {name} is taken")
    return name


Name = Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9_]{0,59}$")]
SlotName = Annotated[Name, AfterValidator(_is_free)]
Word = Annotated[str, any_case]


class Variable(Frozen):
    """A model may write `text`, and say yes or no. Every other type it must copy from the request."""

    type: Annotated[Literal["email", "string", "text", "integer", "number", "boolean"], any_case]
    description: Text = ""
    default: Any = None


Variables = dict[SlotName, Annotated[Variable, BeforeValidator(lambda v: {"type": v} if isinstance(v, str) else v)]]


class Allow(Frozen):
    """These skills and templates, for any of these users or roles, in any of these environments if some are named."""

    skills: tuple[str, ...]
    users: tuple[Word, ...] = ()
    roles: tuple[Annotated[Literal["owner", "admin", "reviewer", "warehouse", "finance", "viewer"], any_case], ...] = ()
    environments: tuple[Word, ...] = ()

    @model_validator(mode="after")
    def _names_somebody(self) -> Self:
        if not (self.users or self.roles):
            raise ValueError("a rule needs users or roles")
        return self


class Endpoint(Frozen):
    url: str = Field(pattern=r"^https?://[^/{}?#\s]+(/[^#\s]*)?$")  # So no value can choose the host.
    method: Annotated[Literal["get", "post", "put", "patch", "delete"], any_case] = "post"
    description: Text = ""
    params: Variables = Field(default_factory=dict)
    token_env: str | None = Field(default=None, pattern=r"^\w*(TOKEN|KEY|SECRET)$")  # Such a name is masked.
    tier: Literal[2, 3] = 3
    idempotent: bool = False  # Whether it honours an Idempotency-Key for a day.
    timeout: Seconds = 15

    @model_validator(mode="after")
    def _declares_its_placeholders(self) -> Self:
        if unknown := set(PLACEHOLDER.findall(self.url)) - self.params.keys():
            raise ValueError(f"the url's {{{min(unknown)}}} is not among the params")
        return self


class TaskDatabase(Frozen):
    file: str | None = None  # SQLite, relative to the home. Otherwise the environment has its URL.
    user_query: str | None = Field(default=None, pattern=r":user\b")
    tables: dict[str, Annotated[tuple[str, ...], Field(min_length=1)]] = Field(default_factory=dict)
    functions: tuple[Word, ...] = ()  # Beyond the usual ones.
    max_rows: int = Field(default=100, ge=1, le=5000)
    timeout: Seconds = 5


class Tasks(Frozen):
    environment: Word = "production"
    admin: Address | None = None  # Otherwise the shop's own address.
    allow: tuple[Allow, ...] = (Allow(skills=("*",), roles=("owner",)),)
    blocked: tuple[re.Pattern[str], ...] = ()
    skills: tuple[Target, ...] = ()
    endpoints: dict[Name, Endpoint] = Field(default_factory=dict)
    database: TaskDatabase | None = None


def _given(values: object) -> object:
    """A null is a value that was left out."""
    if not isinstance(values, dict):
        return values
    if nested := [name for name, value in values.items() if not isinstance(value, str | int | float | None)]:
        raise ValueError(f"{str(nested[0])[:60]!r} must be text, a number, true or false")
    return {name: value for name, value in values.items() if value is not None}


class TaskForm(Frozen):
    """With one of these named, no model is asked."""

    skill: Text | None = Field(default=None, max_length=200, description="A skill's name.")
    template: Text | None = Field(default=None, max_length=200, description="A workflow template's name.")
    values: Annotated[dict[Text, Text | bool | int | float], BeforeValidator(_given)] = Field(
        default_factory=dict, description="For its slots."
    )

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.skill and self.template) or (self.values and not (self.skill or self.template)):
            raise ValueError("name either a skill or a template")
        return self


class When(Frozen):
    ref: str
    equals: str | bool | int | None = None  # With neither, the value must be true.
    not_equals: str | bool | int | None = None
    otherwise: bool = omitted_if_default(False)  # For the steps under `else`.


class Step(Frozen):
    id: Name
    skill: str
    args: Json = Field(default_factory=dict)
    when: Annotated[When, BeforeValidator(lambda v: {"ref": v} if isinstance(v, str) else v)] | None = None
    instead_of: Name | None = omitted_if_default(None)  # For a `fallback`: the step before it.


def _flat(steps: object, when: Json | None = None) -> object:
    """A branch's steps each get its condition, and a fallback follows its step."""
    if not (isinstance(steps, list) and all(isinstance(step, dict) for step in steps)):
        return steps
    flat: list[Json] = []
    for step in steps:
        if when and "when" in step:
            raise ValueError("a step under then or else can't have a condition of its own")
        if step.keys() & {"then", "else"}:
            condition = {"ref": step["when"]} if isinstance(step.get("when"), str) else step.get("when")
            if not isinstance(condition, dict) or step.keys() - {"when", "then", "else"}:
                raise ValueError("a branch has when, then and else, and nothing more")
            for way in ("then", "else"):
                inner = _flat(step.get(way, []), condition | {"otherwise": way == "else"})
                if not isinstance(inner, list) or not all(isinstance(each, dict) for each in inner):
                    raise ValueError(f"{way} must be a list of steps")
                flat += inner
            continue
        flat.append(
            {name: value for name, value in step.items() if name != "fallback"} | ({"when": when} if when else {})
        )
        if (fallback := step.get("fallback")) is not None:
            if not isinstance(fallback, dict) or fallback.keys() - {"id", "skill", "args"}:
                raise ValueError("a fallback is one step, with a skill and args")
            follows = {"instead_of": step.get("id"), "when": flat[-1].get("when")}
            flat.append({"id": f"{step.get('id')}_fallback", **fallback, **follows})
    return flat


class Template(Frozen):
    description: Text = Field(min_length=1)
    variables: Variables = Field(default_factory=dict)
    steps: Annotated[tuple[Step, ...], BeforeValidator(lambda steps: _flat(steps))] = Field(
        min_length=1, max_length=100
    )
