"""A record's review and a batch's summary, as JSON and as pages that need no other file and run no script."""

from collections.abc import Sequence
from functools import partial

from membrane.policy.chart_review.review.outcome import ADVICE, in_words
from membrane.policy.chart_review.review.tally import by_severity, tally
from membrane.reports.chart_review.findings import findings_of, record_name
from membrane.reports.chart_review.wording import in_language
from membrane.reports.marks import pieces
from membrane.reports.templating import templates_of
from membrane.state.base import Json
from membrane.state.case import Case
from membrane.state.chart_review.review import Bound, Coverage

_templates = templates_of("membrane.reports")
_templates.globals |= {"advice": ADVICE, "language": "en", "_": str}
_GROUPS: dict[str, list[str | None]] = {
    "Not yet judged": [None],
    "Upheld": ["confirmed", "edited"],
    "Dismissed": ["dismissed"],
}


def review_of(case: Case, record: str) -> Json:
    names = {"case": case.id, "request": case.request, "source": case.source, "name": record_name(case)}
    return {**names, "findings": case.findings, "coverage": case.result, "record": record}


def page(review: Json) -> str:
    findings, coverage = [Bound(**found) for found in review["findings"]], Coverage(**review["coverage"])
    in_order = sorted(findings, key=lambda finding: finding.decision == "dismissed")
    marks: list[tuple[int, int, Bound | None]] = [(*place, f) for f in in_order for place in f.offsets]
    return _templates.get_template("review.html").render(
        review=review,
        findings=in_order,
        groups={name: [f for f in findings if f.decision in decisions] for name, decisions in _GROUPS.items()},
        language=coverage.language,
        _=partial(in_language, coverage.language),
        counts=by_severity(findings),
        coverage=coverage,
        remarks=in_words(coverage),
        pieces=pieces(review["record"], [*marks, *((*place, None) for place in coverage.unrecognised)]),
    )


def summary_of(cases: Sequence[Case]) -> Json:
    found = [findings_of(case) for case in cases]
    records = [
        {
            "case": case.id,
            "name": record_name(case),
            "status": case.status.value,
            "reason": case.reason,
            "reported": case.result is not None,
            **by_severity(findings),
        }
        for case, findings in zip(cases, found, strict=True)
    ]
    return {
        "findings": by_severity(finding for findings in found for finding in findings),
        "rules": [row.plain() for row in tally(found)],
        "records": sorted(records, key=lambda row: (row["high"], row["medium"], row["low"]), reverse=True),
    }


def summary_page(summary: Json) -> str:
    return _templates.get_template("review_batch.html").render(summary)
