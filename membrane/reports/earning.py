"""Where each class of case stands on its way to running alone."""

from membrane.checkpoints.database import Transaction
from membrane.policy.earning import objection, still_needed
from membrane.state.case_class import ClassRecord
from membrane.state.settings import Earned


class ClassProgress(ClassRecord):
    needed: int  # Unchanged approvals.
    earned: bool

    @property
    def summary(self) -> str:
        return "earned" if self.earned else f"{self.needed} more" if self.needed else "audit overdue"


def class_records(tx: Transaction, rules: Earned) -> list[ClassProgress]:
    return [
        ClassProgress(
            **dict(record),
            needed=still_needed(record.reviewed, record.changed, rules.target_error),
            earned=objection(record, rules) is None,
        )
        for record in tx.case_classes.all()
    ]
