"""Findings by rule, and how often reviewers upheld them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from membrane.state.base import Frozen
from membrane.state.chart_review.review import SEVERITIES, Bound


class Tally(Frozen):
    rule: str
    prompt: str | None  # A model's findings are counted apart for each model, prompt and set of examples.
    records: int
    findings: int
    high: int
    confirmed: int
    edited: int
    dismissed: int
    precision: float | None  # Of those that were judged, the share that was confirmed or edited.


def tally(records: Iterable[Sequence[Bound]]) -> list[Tally]:
    """Rules with grave findings come first, then the most frequent. A severity counts as it was before any edit."""
    counts: defaultdict[tuple[str, str | None], Counter[str | None]] = defaultdict(Counter)
    for findings in records:
        for finding in findings:
            severity = (finding.original or {}).get("severity", finding.severity)
            counts[finding.rule, finding.prompt].update(["findings", severity, finding.decision])
        for key in {(finding.rule, finding.prompt) for finding in findings}:
            counts[key]["records"] += 1
    rows = [_row(rule, prompt, count) for (rule, prompt), count in counts.items()]
    return sorted(rows, key=lambda row: (not row.high, -row.findings, row.rule, row.prompt or ""))


def by_severity(findings: Iterable[Bound]) -> dict[str, int]:
    """Without those that were dismissed."""
    counts = Counter(finding.severity for finding in findings if finding.decision != "dismissed")
    return {severity: counts[severity] for severity in SEVERITIES}


def _row(rule: str, prompt: str | None, count: Counter[str | None]) -> Tally:
    upheld = count["confirmed"] + count["edited"]
    judged = upheld + count["dismissed"]
    numbers = {name: count[name] for name in ("records", "findings", "high", "confirmed", "edited", "dismissed")}
    return Tally(rule=rule, prompt=prompt, precision=upheld / judged if judged else None, **numbers)
