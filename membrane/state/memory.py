from datetime import datetime

from membrane.state.base import Frozen, Text, digest

REVIEWERS = "the reviewers"  # The owner of what corrections have taught. No user's name has a space.


class Memory(Frozen):
    """One entry of long-term memory."""

    id: str
    graph: str
    owner: str
    label: Text = ""
    text: Text
    case: str  # Its source,
    by: Text  # and who approved it.
    created_at: datetime


class Example(Memory):
    """A person's words, with the label that a reviewer gave them."""

    owner: str = REVIEWERS
    live_since: int | None  # The first set that holds it. None until it is published.

    @property
    def digest(self) -> str:
        return digest([self.id, self.label, self.text])[:12]
