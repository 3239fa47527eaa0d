"""A case: one request's way through one graph."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum
from html import escape
from typing import Any, Literal

from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from membrane.state.base import Frozen, Json, Reason, Text, storable
from membrane.state.money import Money

Autonomy = Literal["shadow", "review", "earned", "auto"]
WaitsFor = Literal["person", "customer", "glance"]  # Filtered mail needs no decision, but somebody must see it.


class Status(StrEnum):
    RUNNING = "running"
    NEEDS_APPROVAL = "needs_approval"
    NEEDS_REVIEW = "needs_review"
    NEEDS_INFO = "needs_info"
    WAITING = "waiting"
    AWAITING_RETURN = "awaiting_return"
    REFUND_PENDING = "refund_pending"
    REFUNDED = "refunded"
    DENIED = "denied"
    COMPLETED = "completed"
    CALLED_OFF = "called_off"
    SURRENDERED = "surrendered"
    IGNORED = "ignored"
    SHADOW = "shadow"


AT_THE_GATE = frozenset({Status.NEEDS_APPROVAL, Status.NEEDS_REVIEW, Status.SURRENDERED})
AWAITING = frozenset({Status.WAITING, Status.AWAITING_RETURN})  # Granted, and held until an outside event.
IN_THE_INBOX = AT_THE_GATE | AWAITING
UNDECIDED = IN_THE_INBOX | {Status.NEEDS_INFO}  # A person may still change these.
FINISHED = frozenset({Status.REFUNDED, Status.DENIED, Status.COMPLETED})
CLOSED = FINISHED | {Status.CALLED_OFF, Status.IGNORED, Status.SHADOW}

CONTENT = ("result", "source", "findings")  # The public fields that only some graphs have.


class Case(Frozen):
    """A case as users see it: a snapshot, which doesn't follow later changes."""

    id: str
    graph: str
    request: str
    status: Status
    reason: str
    detail: str
    order: str | None = None
    amount: Decimal | None = None
    currency: str | None = None
    clause: str | None = None
    suggestions: list[str] = Field(default_factory=list)
    flags: list[str] = Field(default_factory=list, exclude_if=lambda flags: not flags)  # Any puts it first in line.
    digest: str | None = None
    child: str | None = None  # The case to which it handed its request.
    result: Any = None  # What a task looked up, or what research wrote.
    source: str | None = None  # The file that a record came from,
    findings: list[Json] | None = None  # and what its review found.
    extra: Json = Field(default_factory=dict, exclude_if=lambda extra: not extra)  # A user's graph's own fields.

    def _repr_html_(self) -> str:
        """For a notebook."""
        shown = {name: value for name, value in self.line().items() if value and name != "digest"}
        rows = (f"<tr><th>{name}</th><td>{escape(str(value))}</td></tr>" for name, value in shown.items())
        return f'<table class="tex2jax_ignore mathjax_ignore">{"".join(rows)}</table>'

    def line(self) -> Json:
        """The object that `--json` prints."""
        fields = self.model_dump(mode="json", exclude={name for name in CONTENT if getattr(self, name) is None})
        return {"case": fields.pop("id"), **fields}


_OF_A_GRAPH = {
    name: TypeAdapter[Any](Case.__annotations__[name])
    for name in ("order", "clause", "suggestions", "flags", "child", "extra", *CONTENT)
}


def own_fields(about: Json) -> Json:
    """What a graph says of a new case, as it is stored. Only the shell says which case is its child."""
    plain: Json = storable(to_jsonable_python(dict(about), fallback=str, inf_nan_mode="null"))
    child = {"child": plain.pop("child")} if "child" in plain else {}
    fields = _public(plain)
    return fields | {"extra": fields.get("extra", {}) | child} if child else fields


def _public(about: Json) -> Json:
    """What is none of `Case`'s fields, by name or by type, goes in `extra`. So no row can break a listing."""
    known, extra = {}, {}
    for name, value in about.items():
        try:
            known[name] = _OF_A_GRAPH[name].validate_python(value)
        except (KeyError, ValidationError):
            extra[name] = value
    return known | {"extra": known.get("extra", {}) | extra} if extra else known


class Answer(Frozen):
    """What a person told a case, from which its graph makes the next proposal."""

    by: Text
    reviewer: bool = False  # Whether `by` is an authenticated reviewer's name.
    rejects: bool = False
    fields: Json = Field(default_factory=dict)


class CaseRow(Frozen):
    """A case as it is stored. This, and never graph state, says where the case stands."""

    id: str
    graph: str
    sender: str
    request_id: str
    linked_to: str | None
    thread: str | None
    other_threads: tuple[str, ...]  # Where else it has been run, so that those can be erased too.
    source: str | None  # Where its orders are read.
    autonomy: Autonomy
    secret: str = Field(repr=False)  # Seals graph state.
    revision: int  # Goes up whenever what was worked out so far stops counting.
    status: Status
    reason: Reason
    referral: Reason | None  # Why it goes to a person before anything else is tried.
    holds: tuple[Reason, ...]  # Why, whatever is proposed, it can't run alone.
    about: Json  # The graph's own fields of the public view.
    money: Money | None
    proposal: int | None  # The current proposal's number.
    digest: str | None
    answer: Answer | None
    confirmed: tuple[str, ...]  # What staff have confirmed, such as a return.
    setbacks: int
    words: str  # The start of its first request, to list and search it by.
    waits_for: WaitsFor | None  # Kept while an edit is priced, so that an edit doesn't restart the clock.
    waiting_since: datetime | None
    priority: int  # In the queue, 0 comes before 1.
    due_at: datetime | None  # When its wait for an outside event runs out.
    taken_by: str | None  # The reviewer who says that they are working on it.
    snoozed_until: datetime | None  # It is out of the queue until then.
    alerts: int  # How many this wait has had.
    intervened: bool  # Whether it has ever needed a person.
    steps: int
    budgets: int  # How many its loop has been given.
    created_at: datetime
    updated_at: datetime

    @property
    def has_never_proposed(self) -> bool:
        """Then it has no grant and no effect either. Withdrawing a proposal raises the revision."""
        return self.revision == 0 and self.proposal is None

    def public(self) -> Case:
        return Case(
            id=self.id,
            graph=self.graph,
            request=self.request_id,
            status=self.status,
            reason=self.reason.code,
            detail=self.reason.text,
            amount=self.money.amount if self.money else None,
            currency=self.money.currency if self.money else None,
            digest=self.digest,
            **_public(self.about),
        )


class Event(Frozen):
    at: datetime
    kind: str
    text: str
    data: Json
