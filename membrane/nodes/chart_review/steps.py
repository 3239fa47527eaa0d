"""The stages that are plain code. From `rules` on, the case's row holds the findings so far."""

from collections.abc import Sequence

from membrane.errors import Outage
from membrane.nodes.judge import teach
from membrane.nodes.run import Run, decline_plainly
from membrane.policy.chart_review.checks import rules as rule_book
from membrane.policy.chart_review.checks.structure import structure as structured
from membrane.policy.chart_review.review import binding, judging
from membrane.policy.chart_review.review.outcome import ADVICE, in_words, outcome
from membrane.state.base import Json
from membrane.state.case import Status
from membrane.state.chart_review.chart import Finding, Known, RulePack
from membrane.state.chart_review.graph import ModelsReview, ReviewState
from membrane.state.chart_review.review import Bound, Coverage
from membrane.state.graph import Update
from membrane.state.request import Request
from membrane.tools.chart_review.reports import WRITE_REPORT, page_of

Packs = Sequence[RulePack]


def unreviewed(request: Request) -> Json:
    return {"source": request.fields.get("source", ""), "findings": []}


def structure(run: Run[ReviewState], packs: Packs) -> Update:
    """People judged the findings that they saw, so those are not worked out again."""
    return {"chart": None if _decisions(run) else structured(run.requests[0].text, _known(run), packs)}


def rules(run: Run[ReviewState], packs: Packs) -> Update:
    assert run.state.chart
    found = rule_book.check(run.requests[0].text, run.state.chart, _known(run), packs)
    _bind(run, found, ModelsReview())
    return {"ruled": found}


def bind(run: Run[ReviewState]) -> None:
    _bind(run, run.state.ruled, run.state.reading)


def report(run: Run[ReviewState]) -> Update:
    """An outage leaves the case to `sweep`, unless that would keep a grave finding from a person."""
    findings = _judged(run, _decisions(run))
    gaps, outage = list(Coverage(**run.state.about["result"]).gaps), run.state.reading.outage
    try:
        _write(run)
    except Outage as error:
        gaps.append(outage := str(error))
    status, why = outcome(findings, gaps)
    if outage and status is Status.COMPLETED and run.is_live:
        raise Outage(f"{outage} The findings so far are kept.")
    return run.end(status, why)


def dismiss_all(run: Run[ReviewState]) -> Update:
    """To reject a review is to dismiss each finding that nobody has judged."""
    if "result" in run.state.about:
        _judged(run, judging.dismissing(_findings(run)))
        _write(run)
    return decline_plainly(run)


def _decisions(run: Run[ReviewState]) -> Json:
    return dict(run.state.answer.fields.get("decisions", {})) if run.state.answer else {}


def _findings(run: Run[ReviewState]) -> list[Bound]:
    return [Bound(**found) for found in run.state.about["findings"]]


def _known(run: Run[ReviewState]) -> Known:
    return Known(**run.requests[0].fields.get("known", {}))


def _bind(run: Run[ReviewState], ruled: Sequence[Finding], reading: ModelsReview) -> None:
    chart = run.state.chart
    assert chart
    findings, dropped, withdrawn, merged = binding.bind(run.requests[0].text, chart, ruled, reading.claims)
    coverage = Coverage(
        report=page_of(run.file.id),
        language=chart.language,
        unrecognised=tuple((span.start, span.end) for span in chart.unrecognised),
        dropped=dropped,
        withdrawn=withdrawn,
        merged=merged,
        gaps=(*run.requests[0].fields.get("left_out", ()), *reading.gaps),
        parts=reading.parts,
        read=reading.read,
    )
    text = "\n".join([*in_words(coverage), f"The report is {coverage.report}, in the home.", ADVICE])
    run.about(findings=findings, result=coverage.plain() | {"text": text})


def _judged(run: Run[ReviewState], decisions: Json) -> list[Bound]:
    """Stores the findings as a person left them, together with what they teach."""
    before, by = _findings(run), run.state.answer.by if run.state.answer else ""
    findings = judging.decided(before, decisions, by)
    run.about(findings=findings)
    if decisions:
        changed = [now for was, now in zip(before, findings, strict=True) if now != was]
        teach(run, {str(finding.id): judging.as_example(finding) for finding in changed}, by=by)
    return findings


def _write(run: Run[ReviewState]) -> None:
    if run.is_live:
        run.observe(WRITE_REPORT)
