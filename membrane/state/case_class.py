"""How autonomy is earned: each class of case has a track record."""

from datetime import datetime

from membrane.state.base import Frozen, Text, digest


class CaseClass(Frozen):
    """A class of case. A new model, prompt, policy or set of examples makes a new one, with no record."""

    graph: str
    action: str  # The status in which the proposal would end.
    clause: Text
    fingerprint: str  # Of the policy, and of the judge if one was asked.

    @property
    def key(self) -> str:
        return digest(self.plain())[:12]


class ClassRecord(Frozen):
    """Since the class was last sent back to review."""

    track: CaseClass
    reviewed: int = 0
    changed: int = 0  # Of those, how many a reviewer edited, rejected or dismissed.
    overdue_audits: int = 0


class Audit(Frozen):
    """A case that ran alone, and that a person is to check."""

    case: str
    due_at: datetime
