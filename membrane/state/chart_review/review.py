"""A record's review: what a model claims, what has been bound to the record, and what people made of it."""

from typing import Literal

from pydantic import Field

from membrane.state.base import Frozen, Json, Text
from membrane.state.chart_review.chart import MAX_RECORD, Known, Language, Severity, Span

SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")

Check = Literal["contradiction", "wording", "omission", "plan"]
Judgement = Literal["confirmed", "edited", "dismissed"]


class RecordForm(Frozen):
    text: Text = Field(max_length=MAX_RECORD, description="The record, as it was typed.")
    source: Text | None = Field(default=None, max_length=5000, description="The file that it came from.")
    known: Known | None = Field(default=None, description="Facts that come with the record rather than in it.")
    left_out: tuple[Text, ...] = Field(default=(), max_length=10, description="What could not be read, in words.")


class Candidate(Frozen):
    """A model's claim. Nothing in it has been checked."""

    check: Check
    severity: Severity
    message: Text
    suggestion: Text
    quotes: tuple[Text, ...]
    shown: tuple[Span, ...]  # All that the model saw, and so all that it can have quoted.
    prompt: str  # The fingerprint of the model, its prompt and its examples.
    withdrawn: bool = False  # By the self-check.


class Bound(Frozen):
    """A finding whose every quote is in the record. This is what `--json` prints."""

    id: int = 0  # From 1, within its case.
    rule: str
    severity: Severity
    message: Text
    suggestion: Text
    quotes: tuple[str, ...]
    offsets: tuple[tuple[int, int], ...]  # Each quote's start and end.
    looked_in: str = ""
    prompt: str | None = None  # None for a rule's finding.
    decision: Judgement | None = None
    by: Text | None = None
    original: Json | None = None  # What an edit replaced.

    @property
    def waits(self) -> bool:
        return self.severity == "high" and self.decision is None


class Coverage(Frozen):
    """How far a review went. It is the case's `result`."""

    report: str = ""  # Its path in the home.
    language: Language = "en"
    parts: int = 0  # For a model to read. With no model, there are none.
    read: int = 0
    gaps: tuple[Text, ...] = ()  # What kept the review from being whole.
    unrecognised: tuple[tuple[int, int], ...] = ()  # Text under no known heading.
    dropped: int = 0  # Findings whose quotes are not in the record.
    withdrawn: int = 0
    merged: int = 0
    text: Text = ""  # The rest, in words.
