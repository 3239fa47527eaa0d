"""Stage 4: a finding stands only if each of its quotes is in the record. Those that say the same become one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from membrane.policy.quotes import locate
from membrane.state.chart_review.chart import Chart, Finding, Span
from membrane.state.chart_review.review import SEVERITIES, Bound, Candidate

LONGEST = 300  # Characters of a model's message or suggestion.

Offsets = tuple[int, int]

_MOST_QUOTES = 4
_LONGEST_QUOTE = 1000
_SHORTEST_QUOTE = 4  # Bytes: two Chinese characters, or a short word. Less is in every record.
_TWO_SIDED = ("contradiction", "wording")
_WORDS = ("message", "suggestion")
_NUMBER = re.compile(r"^\s*message:\d+:")


class Binding(NamedTuple):
    findings: list[Bound]  # Numbered, the gravest first.
    dropped: int
    withdrawn: int
    merged: int


def bind(text: str, chart: Chart, ruled: Sequence[Finding], claims: Sequence[Candidate]) -> Binding:
    upheld = [claim for claim in claims if not claim.withdrawn]
    from_rules = [bound for finding in ruled if (bound := _of_rule(text, finding))]
    from_model = [bound for claim in upheld if (bound := of_claim(text, chart, claim))]
    kept = list(dict.fromkeys(from_rules))
    for finding in sorted(from_model, key=_rank):
        if (at := next((at for at, other in enumerate(kept) if _says_as_much(other, finding)), None)) is None:
            kept.append(finding)
        elif finding.message not in kept[at].message:  # One passage can hold two faults.
            words = {name: f"{getattr(kept[at], name)} / {getattr(finding, name)}" for name in _WORDS}
            kept[at] = kept[at].model_copy(update=words)
    bound_count = len(from_rules) + len(from_model)
    return Binding(
        findings=[finding.model_copy(update={"id": n}) for n, finding in enumerate(sorted(kept, key=_rank), 1)],
        dropped=len(ruled) + len(upheld) - bound_count,
        withdrawn=len(claims) - len(upheld),
        merged=bound_count - len(kept),
    )


def of_claim(text: str, chart: Chart, claim: Candidate) -> Bound | None:
    """The quotes are the record's own characters, and no longer the model's."""
    if not (0 < len(claim.quotes) <= _MOST_QUOTES and claim.message.strip() and claim.suggestion.strip()):
        return None
    found = [_find(quote, text, claim.shown) for quote in claim.quotes]
    places = list(dict.fromkeys(filter(None, found)))
    one_sided = all(_overlap(places[0], place) for place in places)
    if None in found or (one_sided and claim.check in _TWO_SIDED):
        return None
    return Bound(
        rule=f"model_{claim.check}",
        severity=claim.severity,
        message=_line(claim.message),
        suggestion=_line(claim.suggestion),
        quotes=tuple(text[start:end] for start, end in places),
        offsets=tuple(places),
        looked_in=_heading(text, chart, places[0][0]) if claim.check == "omission" else "",
        prompt=claim.prompt,
    )


def _of_rule(text: str, finding: Finding) -> Bound | None:
    if not (finding.quotes and all(q.text and text[q.start : q.end] == q.text for q in finding.quotes)):
        return None
    quotes, offsets = tuple(q.text for q in finding.quotes), tuple((q.start, q.end) for q in finding.quotes)
    return Bound(**finding.model_dump(exclude={"quotes"}), quotes=quotes, offsets=offsets)


def _find(quote: str, text: str, shown: Sequence[Span]) -> Offsets | None:
    quote = _NUMBER.sub("", quote, count=1).strip() if len(quote) <= _LONGEST_QUOTE else ""
    for span in shown if len(quote.encode()) >= _SHORTEST_QUOTE else ():
        if place := locate(quote, text[span.start : span.end], whole_words=True):
            return span.start + place[0], span.start + place[1]
    return None


def _heading(text: str, chart: Chart, at: int) -> str:
    around = (s for document in chart.documents for s in document.sections if s.start <= at < s.end)
    heading = next((text[section.start : section.body].strip(" \t\r\n#*:：") for section in around), "")
    return heading or {"en": "the record", "zh": "病历"}[chart.language]


def _says_as_much(kept: Bound, other: Bound) -> bool:
    """Two omissions can share a heading, so for those the words must be the same too."""
    alike = kept.message == other.message or not (kept.looked_in or other.looked_in)
    return alike and _rank(kept)[0] <= _rank(other)[0] and _covers(kept, other) and _covers(other, kept)


def _covers(one: Bound, other: Bound) -> bool:
    return all(any(_overlap(place, own) for own in one.offsets) for place in other.offsets)


def _overlap(one: Offsets, other: Offsets) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _rank(finding: Bound) -> tuple[int, int]:
    return SEVERITIES.index(finding.severity), finding.offsets[0][0]


def _line(words: str) -> str:
    line = " ".join(words.split())
    return line if len(line) <= LONGEST else f"{line[: LONGEST - 1]}…"
