"""Where each class of case stands on its way to running alone."""

from membrane.checkpoints.database import Transaction
from membrane.policy.earning import objection, still_needed
from membrane.state.settings import Earned
from membrane.state.track import Record


class ClassRecord(Record):
    needed: int  # Unchanged approvals.
    earned: bool

    @property
    def summary(self) -> str:
        return "earned" if self.earned else f"{self.needed} more" if self.needed else "audit overdue"


def class_records(tx: Transaction, rules: Earned) -> list[ClassRecord]:
    return [
        ClassRecord(
            **dict(record),
            needed=still_needed(record.reviewed, record.changed, rules.target_error),
            earned=objection(record, rules) is None,
        )
        for record in tx.tracks.all()
    ]
