"""A medical record's structure, its findings, and the rule packs that lead from one to the other.

Offsets count the characters of the record's own text, so `text[start:end]` is always what was typed.
"""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from membrane.state.base import Frozen, Text

MAX_RECORD = 500_000  # Characters.
UNKNOWN = "unknown"

Severity = Literal["low", "medium", "high"]
Language = Literal["en", "zh"]
Sex = Literal["female", "male"]


class Span(Frozen):
    start: int
    end: int


class Quote(Span):
    text: str


class Finding(Frozen):
    """A contradiction quotes both sides. An omission quotes a title or heading, and says where it was `looked_in`."""

    rule: str
    severity: Severity
    message: str
    suggestion: str
    quotes: tuple[Quote, ...]
    looked_in: str = ""


class Known(Frozen):
    """Facts that come with a record rather than in it. Rules use them where the text doesn't state them."""

    birth_date: date | None = None
    sex: Sex | None = None
    start: date | None = None  # Of the encounter.
    end: date | None = None
    authors: tuple[Text, ...] = ()
    allergies: tuple[Text, ...] = ()


class Section(Span):
    """A section or a field. Its heading runs from `start` to `body`."""

    name: str
    body: int


class Document(Span):
    kind: str = UNKNOWN
    title: Span | None = None
    dated: Span | None = None  # Where it says when it was written.
    time: str | None = None  # That time in ISO 8601, unless it can be read in two ways.
    sections: tuple[Section, ...] = ()
    fields: tuple[Section, ...] = ()


class Chart(Frozen):
    language: Language
    documents: tuple[Document, ...]
    unrecognised: tuple[Span, ...] = ()  # Text under no known heading. The rules still read it.


Word = Annotated[str, StringConstraints(strip_whitespace=True, max_length=80, pattern=r"[^\W_]")]
Words = tuple[Word, ...]
Id = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
Role = Literal[
    "past", "orders", "defining", "listing", "comparing", "nested", "record_wide", "never_blank", "to_the_minute"
]


class Kind(Frozen):
    """A kind of document. In `signs` and `requires`, "a|b" is met by either section or field."""

    titles: Words = ()
    by: Words = ()  # A progress note whose title names one of these people is of this kind.
    signs: tuple[str, ...] = ()  # A document with no title is of this kind if it has them all.
    requires: tuple[str, ...] = ()
    follows: str | None = None  # The field whose time it can't be written before.
    daily: bool = False  # One of the running notes of a stay.


class Deadline(Frozen):
    kind: str
    after: tuple[str, ...] = Field(min_length=1)  # Fields that start the clock. The first that is given counts.
    hours: float = Field(gt=0, le=10**6)
    first_only: bool = False
    expected: bool = False  # A stay whose notes run past the deadline must hold such a document.


class Rule(Frozen):
    enabled: bool = True
    severity: Severity = "medium"
    message: str = ""
    suggestion: str = ""
    source: str = ""
    unconfirmed: str = ""
    deadline: Deadline | None = None


class Scale(Frozen):
    units: tuple[Annotated[str, StringConstraints(min_length=1)], ...] = ()
    low: float
    high: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.low < self.high:
            raise ValueError("low must be below high")
        return self


class Vital(Frozen):
    labels: Words = ()
    scales: tuple[Scale, ...] = ()
    paired: bool = False  # Written as 120/80.
    needs_unit: bool = False


class DrugClass(Frozen):
    names: Words = ()
    related: tuple[str, ...] = ()  # Classes that may cross-react.


class RulePack(Frozen):
    """A later pack adds to an earlier one's lists of words, and replaces whatever else it sets."""

    name: str
    languages: tuple[Language, ...] = ("en", "zh")  # The records that it applies to.
    sections: dict[Id, Words] = Field(default_factory=dict)
    fields: dict[Id, Words] = Field(default_factory=dict)
    kinds: dict[Id, Kind] = Field(default_factory=dict)
    roles: dict[Role, tuple[str, ...]] = Field(default_factory=dict)
    vitals: dict[Id, Vital] = Field(default_factory=dict)
    drugs: dict[Id, DrugClass] = Field(default_factory=dict)
    sex_terms: dict[Literal["female", "male", "childbearing", "neither"], Words] = Field(default_factory=dict)
    paired_parts: dict[Id, Words] = Field(default_factory=dict)
    rules: dict[Id, Rule] = Field(default_factory=dict)
