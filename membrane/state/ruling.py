"""What a graph came to in one pass, with what it started from. Replay and backtests compare these."""

from membrane.state.base import Frozen, Json, Reason
from membrane.state.case import Answer, CaseRow, Event, Status
from membrane.state.money import Money

RULING = "ruling"  # The kind of its event.


class Outcome(Frozen):
    """It is the same at every level of autonomy, and whatever other cases have used of a cap."""

    outcome: Status  # That of its proposal, if it made one.
    reason: str
    label: str = ""
    money: Money | None = None
    held: str | None = None  # Why a person must grant its proposal even at `auto`.
    details: str = ""  # A digest of its actions and findings, without the wording of mails.

    def __str__(self) -> str:
        parts = [self.outcome, self.money, f"({self.label or self.reason})", self.held and f"if approved ({self.held})"]
        return " ".join(str(part) for part in parts if part)


class Ruling(Frozen):
    decision: Outcome
    requests: int  # How many the case had by then.
    answer: Answer | None = None
    referral: Reason | None = None
    holds: tuple[Reason, ...] = ()
    confirmed: tuple[str, ...] = ()
    budgets: int = 1

    @classmethod
    def of(cls, case: CaseRow, decision: Outcome, requests: int) -> "Ruling":
        return cls(decision=decision, requests=requests, **{name: getattr(case, name) for name in _FROM_THE_ROW})

    @classmethod
    def in_event(cls, event: Event) -> "Ruling":
        return cls(**{name: value for name, value in event.data.items() if name in cls.model_fields})

    @property
    def row(self) -> Json:
        return {name: getattr(self, name) for name in _FROM_THE_ROW}


_FROM_THE_ROW = ("answer", "referral", "holds", "confirmed", "budgets")
