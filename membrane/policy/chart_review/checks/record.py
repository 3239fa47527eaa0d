"""A structured record as the rules see it, and what a rule hands back."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from membrane.policy.chart_review.checks.times import Stamp, stamps
from membrane.policy.chart_review.checks.words import fold
from membrane.state.chart_review.chart import Chart, Document, Kind, Known, Quote, RulePack, Section, Span

_REACH = 200  # How far a sentence is read to each side. It keeps the work linear in text with no full stops.
_STOP = re.compile(r"[。;!?\n]|(?<!\bdr)(?<!\bmr)(?<!\bmrs)(?<!\bvs)(?<!\be\.g)(?<!\.[a-z])(?<!\b[lr]t)\.(?= |$)")
_WRAPPED = re.compile(r"[^\n:]{50}[a-z,] ?\r?\n[a-z]")


class Place(Protocol):
    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...


@dataclass(frozen=True)
class Fault:
    """`words` fill in the rule's message and suggestion, which the packs hold."""

    rule: str
    places: tuple[Place, ...]
    words: Mapping[str, object] = field(default_factory=dict)
    looked_in: str = ""


class Record:
    def __init__(self, text: str, chart: Chart, known: Known, pack: RulePack) -> None:
        self.text, self.folded, self.known, self.pack = text, fold(text), known, pack
        self.language, self.documents = chart.language, chart.documents
        self.stamps = stamps(self.folded)
        self.sections = [section for document in chart.documents for section in document.sections]
        self.fields = [entry for document in chart.documents for entry in document.fields]
        self.roles = {str(role): frozenset(names) for role, names in pack.roles.items()}
        wraps = {match.end() - 2 for match in _WRAPPED.finditer(text)}
        stops = {match.end() for match in _STOP.finditer(self.folded) if match.start() not in wraps}
        self._stops = sorted({0, len(text), *stops, *(section.start for section in self.sections)})

    def kind(self, document: Document) -> Kind:
        return self.pack.kinds.get(document.kind) or Kind()

    def document_at(self, at: int) -> Document:
        return self.documents[bisect_right(self.documents, at, key=lambda document: document.start) - 1]

    def section_at(self, at: int) -> Section | None:
        return _around(self.sections, at)

    def field_at(self, at: int) -> Section | None:
        return _around(self.fields, at)

    def plays(self, role: str, at: int) -> bool:
        """Whether a pack gives that role to the section or field at this place."""
        names = self.roles.get(role, ())
        return any(part and part.name in names for part in (self.section_at(at), self.field_at(at)))

    def stamps_in(self, start: int, end: int) -> list[Stamp]:
        """The possible dates there."""
        first, last = (bisect_left(self.stamps, at, key=lambda stamp: stamp.start) for at in (start, end))
        return [stamp for stamp in self.stamps[first:last] if stamp.readings]

    def written(self, document: Document) -> Stamp | None:
        return next(iter(self.stamps_in(document.dated.start, document.dated.end)), None) if document.dated else None

    def sentence(self, place: Place) -> Span:
        start = self._stops[bisect_right(self._stops, place.start) - 1]
        end = self._stops[bisect_left(self._stops, place.end)]
        return Span(start=max(start, place.start - _REACH), end=min(end, place.end + _REACH))

    def around(self, place: Place) -> tuple[str, str]:
        """What its sentence says before it, and after it."""
        sentence = self.sentence(place)
        before, after = self.folded[sentence.start : place.start], self.folded[place.end : sentence.end]
        return before.replace("\n", " "), after.replace("\n", " ")

    def labelled(self, place: Place) -> Span:
        """A value with its field's label, or else in its sentence."""
        entry = self.field_at(place.start)
        near = entry and place.start - entry.start < _REACH
        return Span(start=entry.start, end=place.end) if entry and near else self.sentence(place)

    def head(self, document: Document) -> Place:
        """Its title, or else its first line."""
        first = re.compile(r"\S[^\n]{0,80}").search(self.folded, document.start, document.end)
        return document.title or (Span(start=first.start(), end=first.end()) if first else document)

    def quote(self, place: Place) -> Quote:
        typed = self.text[place.start : place.end]
        start, text = place.end - len(typed.lstrip()), typed.strip()
        return Quote(start=start, end=start + len(text), text=text)

    def said(self, place: Place) -> str:
        return " ".join(self.text[place.start : place.end].split())

    def name(self, key: str, words: tuple[str, ...]) -> str:
        """What to call a section, field or kind: the first of its words in the record's language."""
        return next((word for word in words if word.isascii() == (self.language == "en")), key)

    def label(self, key: str) -> str:
        return self.name(key, self.pack.sections.get(key) or self.pack.fields.get(key, ()))

    def called(self, kind: str) -> str:
        return self.name(kind, self.pack.kinds.get(kind, Kind()).titles)


def _around(parts: list[Section], at: int) -> Section | None:
    index = bisect_right(parts, at, key=lambda part: part.start) - 1
    return parts[index] if index >= 0 and at < parts[index].end else None
