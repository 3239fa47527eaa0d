"""All that is stored of one call, and what its application is told of it."""

from dataclasses import dataclass
from typing import Self

from membrane.checkpoints.database import Transaction
from membrane.policy.permission import APPROVAL
from membrane.policy.tool_calls import CALL, arguments_now, standing, terms_in
from membrane.runtime.tool_calls import DONE_ALREADY
from membrane.state.base import Json
from membrane.state.case import CLOSED, CaseRow, Event, Status
from membrane.state.proposal import Effect
from membrane.state.tool_calls import CallRow, Standing


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What has become of a call that had to wait."""

    case: str
    tool: str
    arguments: Json  # With any edit.
    requester: str
    thread: str
    outcome: str  # "ran", "repeated", "not_run", "answered", "failed", "in_doubt" or "undone".
    by: tuple[str, ...]  # The people who decided it.
    detail: str  # Why it stands so, in a sentence.
    result: str | None  # The text that the tool returned, or that a person gave in its place.


@dataclass(frozen=True)
class CallRecord:
    row: CallRow
    case: CaseRow
    effect: Effect | None
    events: list[Event]
    repeats: "CallRecord | None"  # The earlier call whose outcome is this one's too.

    @classmethod
    def read(cls, tx: Transaction, name: str) -> Self:
        row, case = tx.tool_calls.get(name), tx.cases.get(name)
        assert row
        repeats = cls.read(tx, case.linked_to) if case.linked_to and case.reason.code == DONE_ALREADY else None
        return cls(row, case, tx.ledger.latest(name).get(CALL), tx.cases.events(name), repeats)

    @property
    def tool(self) -> str:
        return str(self.case.about["clause"])

    @property
    def arguments(self) -> Json:
        terms = terms_in(self.events)
        return arguments_now(terms, self.case.answer) if terms else {}

    @property
    def standing(self) -> Standing:
        if self.repeats:
            return self.repeats.standing if self.repeats.standing.is_news else Standing.IN_DOUBT
        return standing(self.case, terms_in(self.events), self.effect, self.events)

    @property
    def is_closed(self) -> bool:
        return self.case.status in CLOSED

    @property
    def is_refused_but_open(self) -> bool:
        """Whether a person has rejected it or answered in its place, and nothing has yet acted on that."""
        return self.case.status is Status.RUNNING and self.standing in (Standing.NOT_RUN, Standing.ANSWERED)

    @property
    def answer(self) -> str | None:
        """What a person has said in the tool's place."""
        fields = self.case.answer.fields if self.case.answer else {}
        return fields.get("reply") or fields.get("respond")

    def decision(self) -> Decision:
        kinds = ("grant", APPROVAL) if self.standing is Standing.RAN else ("decision", "grant", APPROVAL)
        last = max((at for at, event in enumerate(self.events) if event.kind == "proposal"), default=0)
        people = (e.data["by"] for e in self.events[last:] if e.kind in kinds and e.data.get("kind") != "standing")
        answered = [self.case.answer.by] if self.case.answer and self.standing is not Standing.RAN else []
        result = (self.repeats or self).row.result
        return Decision(
            case=self.case.id,
            tool=self.tool,
            arguments=self.arguments,
            requester=self.case.sender,
            thread=self.row.thread,
            outcome="repeated" if self.repeats else self.standing.value,
            by=tuple(dict.fromkeys([*answered, *people])),
            detail=self.case.reason.text,
            result=self.answer or (result["text"] if result and self.standing is Standing.RAN else None),
        )
