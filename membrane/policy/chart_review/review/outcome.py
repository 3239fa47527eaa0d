"""Where a reviewed record comes to rest, and what its case says."""

from collections.abc import Sequence

from membrane.policy.chart_review.review.tally import by_severity
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.chart_review.review import Bound, Coverage

ADVICE = "Advice on documentation. It is no diagnosis, and a person has the last word."

_RULES_ONLY = "Only the rules were applied. No model reviewed this record."


def outcome(findings: Sequence[Bound], gaps: Sequence[str]) -> tuple[Status, Reason]:
    """No level of autonomy is asked: a grave finding waits until a person has judged it.

    `gaps` says what kept the review from being whole.
    """
    counts = by_severity(findings)
    told = ", ".join(f"{count} {severity}" for severity, count in counts.items() if count) or "none"
    dismissed, waiting = len(findings) - sum(counts.values()), sum(finding.waits for finding in findings)
    words = [f"Findings: {told}.", *[f"Dismissed: {dismissed}."] * bool(dismissed)]
    if waiting:
        words.append(f"Still to be judged: {waiting} of high severity.")
        return Status.NEEDS_REVIEW, Reason(code="high_severity", text=" ".join([*words, *gaps]))
    judged = any(finding.decision for finding in findings)
    code = "partly_reviewed" if gaps else "judged" if judged else "reviewed" if findings else "no_findings"
    return Status.COMPLETED, Reason(code=code, text=" ".join([*words, *gaps]))


def in_words(coverage: Coverage) -> list[str]:
    """What the findings themselves don't show."""
    counts = {
        "Characters under no known heading, which were still read": sum(b - a for a, b in coverage.unrecognised),
        "Findings dropped, as the record doesn't bear out their quotes": coverage.dropped,
        "Findings that the model withdrew in its self-check": coverage.withdrawn,
        "Duplicates merged": coverage.merged,
    }
    share = "the whole record" if coverage.read == coverage.parts else f"{coverage.read} of its {coverage.parts} parts"
    said = f"Besides the rules, a model reviewed {share}." if coverage.read else _RULES_ONLY
    return [said, *(f"{what}: {count:,}." for what, count in counts.items() if count)]
