"""A line of a journal: one thing that a home has done, in terms that say nothing about a person."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from membrane.state.base import Frozen, Json, digest
from membrane.state.money import Money
from membrane.state.proposal import Action, EffectState

GOODS = "lines"  # The argument in which an action names the units that it is for, by their line.


class JournalLine(Frozen):
    """An effect has several lines. The first says what it is, and each later one only what has changed."""

    kind: Literal[
        "request",  # One arrived.
        "effect",
        "promise",  # A granted action began to wait for an outside event, such as a return.
        "withdrawal",  # A proposal was changed, rejected or dismissed, and any grant went with it.
        "erasure",  # The case was forgotten.
        "user",  # One was removed, or got other rights or secrets. In a journal, `name` is a digest of theirs.
        "switch",  # The desk was paused, or its level of autonomy was set. `kept` has that level's setting.
        "move",  # The ledger came to another database.
        "doubt",  # In no journal: the case may have gone on in a time of which no journal tells.
    ]
    at: datetime
    case: str = ""
    graph: str = ""
    effect: str = ""
    state: EffectState | None = None
    reference: str | None = None
    batch: int | None = None  # Of the payout list.
    name: str = ""  # Of the action.
    tool: str = ""
    action: str = ""  # Its `fingerprint`.
    proposal: str | None = None  # The digest that was granted. None for a mail outside any proposal.
    irreversible: bool = False  # Or a job for staff.
    is_a_job: bool = False
    order: str = ""
    money: Money | None = None
    resources: tuple[str, ...] = ()
    kept: Json = Field(default_factory=dict)  # The arguments of a payment that `forget` would leave too.

    @property
    def is_only_promised(self) -> bool:
        """It is money that no provider has a reference for, and that finance got in no batch."""
        is_pending = self.state is EffectState.PENDING and self.money is not None
        return is_pending and not (self.reference or self.batch or self.is_a_job)

    def then(self, later: "JournalLine") -> "JournalLine":
        changed = {name: getattr(later, name) for name in later.model_dump(exclude_defaults=True, exclude={"at"})}
        return self.model_copy(update=changed)

    def __str__(self) -> str:
        what = f"{self.name or 'a refund'} of {self.money}" if self.money else self.name or "an action"
        order = f" for {self.order}" if self.order else ""
        if goods := ", ".join(f"{n} × {key.rpartition('#')[0]}" for key, n in self.kept.get(GOODS, {}).items()):
            order += f", on {goods}"
        facts = [f"{self.at:%Y-%m-%d %H:%M} UTC", self.batch and f"batch {self.batch}", self.state]
        if self.reference and not self.batch:
            facts.append(self.reference)
        return f"{what}{order} ({', '.join(str(fact) for fact in facts if fact)})"


class Gap(Frozen):
    """A time that the database has lost, by being restored or put back."""

    since: datetime
    until: datetime
    is_blind: bool  # No journal at hand is sure to tell of all that was done in it.
    is_reconciled: bool = False


def fingerprint(action: Action) -> str:
    return digest([action.tool, action.args, action.money and action.money.plain()])[:16]
