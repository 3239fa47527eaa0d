"""Graph state: plain JSON, and only ever a view of the case's rows."""

from typing import Annotated, Any, Literal

from pydantic import Field
from typing_extensions import TypedDict  # With typing's own, Studio gets no schema on Python 3.11.

from membrane.state.base import Json
from membrane.state.case import Autonomy

VERSION = 1  # Of the state's shape. A thread in another is not read: its case runs again from its row.

Stage = Literal["decide", "wait", "act", "rest"]


class Context(TypedDict, total=False):
    """Nothing here gives any right: a server's own authentication does."""

    by: Annotated[str, Field(description="Your name, for the record of an answer at the gate.")]
    autonomy: Annotated[Autonomy, Field(description="A level for this run, which counts only if it is stricter.")]


class CaseOutput(TypedDict, total=False):
    """Where the case stands."""

    case: Annotated[str, Field(description="The case's id.")]
    status: Annotated[str, Field(description="Such as needs_approval, refunded or denied.")]
    what_if: Annotated[bool, Field(description="If so, the state was edited, and nothing was stored or done.")]
    summary: Annotated[Json, Field(description="The object that `--json` prints.")]


class CaseState(CaseOutput, total=False):
    """What the shell keeps for every graph."""

    given: Any  # The run's input, until `take` has read it.
    version: int
    revision: int
    step_zero: int  # Added to LangGraph's number for a step, it gives how many the case has taken.
    taken_at: int  # LangGraph's number for the last `take`, from which steps count toward their bound.
    seal: str | None
    stage: Stage
    requests: list[Json]
    answer: Json | None
    about: Json
    verdict: Json | None
    findings: Json | None  # What a loop has come to.
    imagined: list[Json] | None  # The turns of a loop in a what-if, which are not stored.
    proposal: Json | None
    referral: Json | None  # Why the case is on its way to a person.
    notice: str | None  # Why the gate's last answer wasn't taken.
