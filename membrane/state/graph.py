"""Graph state: plain JSON at rest, and only ever a view of the case's rows."""

from types import NoneType
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict  # With typing's own, Studio gets no schema on Python 3.11.

from membrane.state.base import Json, Reason
from membrane.state.case import Answer, Autonomy, Status
from membrane.state.loop import LoopResult, Turn
from membrane.state.proposal import Proposal
from membrane.state.request import Request
from membrane.state.verdict import Verdict

VERSION = 2  # Of the state's shape. A thread in another is not read: its case runs again from its row.

BRANCHES = "branch_updates"  # The key that holds what parallel steps have found, until the step after them.

Stage = Literal["decide", "wait", "act", "rest"]
Update = dict[str, object]  # What a step returns: new values for some of the state's keys. Models are stored as JSON.


def _gathered(so_far: list[Json] | None, more: list[Json] | None) -> list[Json]:
    return [*(so_far or ()), *(more or ())]


class Context(TypedDict, total=False):
    """Nothing here gives any right: a server's own authentication does."""

    by: Annotated[str, Field(description="Your name, for the record of an answer at the gate.")]
    autonomy: Annotated[Autonomy, Field(description="A level for this run, which counts only if it is stricter.")]


class State(BaseModel):
    """What the shell keeps for every graph. A graph adds its own fields, each with a default."""

    model_config = ConfigDict(frozen=True)

    case: str = ""
    status: Status = Status.RUNNING
    what_if: bool = False
    duplicate_request: bool = False
    summary: Json = Field(default_factory=dict)  # The object that `--json` prints.
    stage: Stage = "decide"
    requests: tuple[Request, ...] = ()
    answer: Answer | None = None
    about: Json = Field(default_factory=dict)  # The case's public fields, which each graph chooses for itself.
    verdict: Verdict | None = None
    findings: LoopResult | None = None
    proposal: Proposal | None = None
    referral: Reason | None = None  # Why the case is on its way to a person.
    notice: str | None = None  # Why the gate's last answer wasn't taken.

    given: object = None  # The run's input, unchecked, until `take` has read it.
    version: int = VERSION
    revision: int = 0
    step_zero: int = 0  # Added to LangGraph's number for a step, it gives how many the case has taken.
    taken_at: int = 0  # LangGraph's number for the last `take`, from which steps count toward their bound.
    cleared: tuple[str, ...] = ()  # Keys that are None only because `take` has emptied them.
    imagined: tuple[Turn, ...] = ()  # The turns of a loop in a what-if, which are not stored.
    branch_updates: Annotated[list[Json] | None, _gathered] = None
    seal: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_defaults_for_none(cls, values: object) -> object:
        """A key that `take` has emptied is stored as None. A step's own None stands, where its type allows it."""
        if not isinstance(values, dict):
            return values
        cleared = values.get("cleared") or ()

        def stands(key: str) -> bool:
            field = cls.model_fields.get(key)
            return key not in cleared and field is not None and NoneType in get_args(field.annotation)

        return {key: value for key, value in values.items() if value is not None or stands(key)}


class CaseOutput(TypedDict, total=False):
    """Where the case stands."""

    case: Annotated[str, Field(description="The case's id.")]
    status: Annotated[str, Field(description="Such as needs_approval, refunded or denied.")]
    what_if: Annotated[bool, Field(description="If so, the state was edited, and nothing was stored or done.")]
    duplicate_request: Annotated[bool, Field(description="If so, this request had come before, and opened no case.")]
    summary: Annotated[Json, Field(description="The object that `--json` prints.")]


class CaseState(CaseOutput, total=False):
    """`State` as it is stored, for a graph that would rather work with plain JSON."""

    stage: Stage
    requests: list[Json]
    answer: Json | None
    about: Json
    verdict: Json | None
    findings: Json | None
    proposal: Json | None
    referral: Json | None
    notice: str | None
    given: Any
    version: int
    revision: int
    step_zero: int
    taken_at: int
    cleared: list[str] | None
    imagined: list[Json] | None
    branch_updates: Annotated[list[Json] | None, _gathered]
    seal: str | None
