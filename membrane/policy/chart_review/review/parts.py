"""A long record, cut into what a model reads at one time."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

from membrane.state.chart_review.chart import Chart, Span

_CARRIED = ("allerg", "diagnos")  # Sections that any later page may contradict.
_BREAKS = ("\n", "。", ". ", " ")


class Part(NamedTuple):
    own: Span
    carried: tuple[Span, ...]  # From earlier parts, to compare with.

    @property
    def shown(self) -> tuple[Span, ...]:
        return self.own, *self.carried


def parts(text: str, chart: Chart, size: int) -> list[Part]:
    """They cover the text in order. Each has at most `size` characters, and carries at most a quarter as many."""
    documents = [document.start for document in chart.documents]
    sections = [section.start for document in chart.documents for section in document.sections]
    key_facts = _key_facts(text, chart, size // 4)
    found, start = [], 0
    while start < len(text):
        end = _cut(text, start, start + size, (documents, sections))
        if text[start:end].strip():
            found.append(Part(Span(start=start, end=end), tuple(span for span in key_facts if span.end <= start)))
        start = end
    return found


def lines(text: str, spans: Sequence[Span]) -> tuple[str, ...]:
    return tuple(line.strip() for span in spans for line in text[span.start : span.end].splitlines() if line.strip())


def _cut(text: str, start: int, limit: int, borders: Sequence[list[int]]) -> int:
    """At the best border in the part's second half: a document's, a section's, a line's, a sentence's or a word's."""
    if limit >= len(text):
        return len(text)
    half = (start + limit) // 2
    options = [starts[at - 1] for starts in borders if (at := bisect_right(starts, limit))]
    options += [text.rfind(mark, half, limit) + len(mark) for mark in _BREAKS]
    return next((at for at in options if at > half), limit)


def _key_facts(text: str, chart: Chart, room: int) -> list[Span]:
    """The record's opening, which says who the patient is, and then as many allergies and diagnoses as fit."""
    spans = [Span(start=0, end=_cut(text, 0, room // 2, ()))]
    room -= spans[0].end
    for section in (section for document in chart.documents for section in document.sections):
        start = max(section.start, spans[-1].end)
        if any(word in section.name for word in _CARRIED) and 0 < section.end - start <= room:
            spans.append(Span(start=start, end=section.end))
            room -= section.end - start
    return spans
