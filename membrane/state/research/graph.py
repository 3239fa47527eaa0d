from membrane.state.base import Frozen, Reason, Text
from membrane.state.graph import State
from membrane.state.research.notes import Done, Draft, Task


class Listing(Frozen):
    """The folder of documents."""

    files: int = 0  # How many can be read,
    read: tuple[Text, ...] = ()  # and the names of the first few.
    unread: tuple[Text, ...] = ()  # Why the others can't.


class ResearchState(State):
    files: Listing = Listing()
    chats: bool = False  # Whether there is a chat model.
    queue: tuple[Task, ...] = ()
    done: tuple[Done, ...] = ()
    remarks: tuple[Text, ...] = ()  # For whoever reads the draft.
    stopped: Reason | None = None  # The budget that ended the queue.
    draft: Draft = Draft()
