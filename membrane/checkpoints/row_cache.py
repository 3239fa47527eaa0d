"""What a run has seen of its own case, so that it needn't ask the database for the same rows at every step.

No promise rests on this. Whatever a run stores or does, it first locks the case and reads its row again.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from membrane.state.base import Json
from membrane.state.case import CaseRow
from membrane.state.proposal import Effect, Proposed


class UnsavedEvent(NamedTuple):
    """An event that is about to be stored."""

    case: str
    kind: str
    text: str
    data: Json


@dataclass
class Unsaved:
    """What steps have put off until their case is next locked. It is dropped if the case has moved on by then.

    A crash loses it, and recovery runs those steps again.
    """

    revision: int
    notes: list[UnsavedEvent] = field(default_factory=list)
    fields: Json = field(default_factory=dict)


@dataclass
class RowCache:
    """None stands for what has not been read."""

    case: str
    row: CaseRow | None = None
    proposals: list[Proposed] | None = None
    effects: list[Effect] | None = None
    unsaved: Unsaved | None = None

    def see(self, row: CaseRow) -> None:
        """A proposal or a grant is only ever added together with a change to the row."""
        if row.has_never_proposed:
            self.proposals, self.effects = [], []
        elif row != self.row:
            self.proposals = self.effects = None
        self.row = row

    def forget(self) -> None:
        self.row = self.proposals = self.effects = None

    def put_off(self, revision: int, *notes: UnsavedEvent, **fields: object) -> None:
        if self.unsaved is None or self.unsaved.revision != revision:
            self.unsaved = Unsaved(revision)
        self.unsaved.notes += notes
        self.unsaved.fields |= fields
