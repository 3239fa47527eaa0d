"""The research graph's data."""

from membrane.state.base import Frozen, Text
from membrane.state.passage import Passage


class Task(Frozen):
    """One thing to look for. No task rests on another, so several can be read at once."""

    tool: Text
    query: Text


class Note(Frozen):
    """Only `policy/` makes one, and only if its quote is in its source."""

    source: Text
    quote: Text
    claim: Text


class Done(Frozen):
    """What the state keeps of a task. Its notes are in a file."""

    task: Task
    gist: Text
    found: int = 0
    dropped: int = 0  # Notes whose quote was not in the source.
    file: str = ""
    digest: str = ""
    imagined: tuple[Note, ...] = ()  # In a what-if, which writes no file.


class Claim(Frozen):
    text: Text
    citations: tuple[Note, ...]
    flaw: Text = ""  # Why it counts as unsupported,
    checked: bool = False  # and whether the critic has seen it.


class Draft(Frozen):
    claims: tuple[Claim, ...] = ()
    open_questions: tuple[Text, ...] = ()
    remember: tuple[Text, ...] = ()  # Proposed for long-term memory.
    remarks: tuple[Text, ...] = ()  # Written by code.


class Outline(Draft):
    """A case's result: a draft, or with no chat model the best passages."""

    text: Text  # All of it, for a file or a terminal.
    passages: tuple[Passage, ...] = ()
