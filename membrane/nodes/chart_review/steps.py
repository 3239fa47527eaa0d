"""The stages that are plain code. From `rules` on, the case's row holds the findings so far."""

from collections.abc import Sequence

from membrane.checkpoints.database import Transaction
from membrane.errors import Outage
from membrane.nodes.run import Run
from membrane.policy.chart_review.checks import rules as rule_book
from membrane.policy.chart_review.checks.structure import structure as structured
from membrane.policy.chart_review.review import binding, judging
from membrane.policy.chart_review.review.outcome import ADVICE, in_words, outcome
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow, Status
from membrane.state.chart_review.chart import Chart, Finding, Known, RulePack
from membrane.state.chart_review.review import Bound, Candidate, Coverage
from membrane.state.proposal import Proposal
from membrane.state.request import Request
from membrane.tools.chart_review.reports import WRITE_REPORT, page_of

Packs = Sequence[RulePack]


def unreviewed(request: Request) -> Json:
    return {"source": request.fields.get("source", ""), "findings": []}


def structure(run: Run, packs: Packs) -> Json:
    """People judged the findings that they saw, so those are not worked out again."""
    if (run.state.get("answer") or {}).get("fields", {}).get("decisions"):
        return {"chart": None}
    return {"chart": structured(run.requests[0].text, _known(run), packs).plain()}


def rules(run: Run, packs: Packs) -> Json:
    found = rule_book.check(run.requests[0].text, Chart(**run.state["chart"]), _known(run), packs)
    return {"ruled": [finding.plain() for finding in found], "about": _bound(run, found, {})}


def bind(run: Run) -> Json:
    return {"about": _bound(run, [Finding(**found) for found in run.state["ruled"]], run.state.get("reading") or {})}


def report(run: Run) -> Json:
    """An outage leaves the case to `sweep`, unless that would keep a grave finding from a person."""
    answer = run.state.get("answer") or {}
    findings, about = _judged(run, answer.get("fields", {}).get("decisions", {}))
    gaps = list(Coverage(**about["result"]).gaps)
    outage = (run.state.get("reading") or {}).get("outage")
    try:
        _write(run)
    except Outage as error:
        gaps.append(outage := str(error))
    status, why = outcome(findings, gaps)
    if outage and status is Status.COMPLETED and run.is_live:
        raise Outage(f"{outage} The findings so far are kept.")
    return {"about": about, **run.end(status, why, **about)}


def dismiss_all(run: Run) -> Json:
    """To reject a review is to dismiss each finding that nobody has judged."""
    answer, about = run.state["answer"], run.state["about"]
    if "result" in about:
        _, about = _judged(run, judging.dismissing([Bound(**found) for found in about["findings"]]))
        _write(run)
    why = Reason(code="rejected", text=f"Rejected by {answer['by']}. {answer['fields']['reason']}".strip())
    return {"proposal": Proposal(outcome=Status.DENIED, reason=why, actions=()).plain(), "about": about}


def _known(run: Run) -> Known:
    return Known(**run.requests[0].fields.get("known", {}))


def _bound(run: Run, ruled: Sequence[Finding], reading: Json) -> Json:
    chart, claims = Chart(**run.state["chart"]), [Candidate(**claim) for claim in reading.get("claims", ())]
    findings, dropped, withdrawn, merged = binding.bind(run.requests[0].text, chart, ruled, claims)
    coverage = Coverage(
        report=page_of(run.case.id),
        language=chart.language,
        unrecognised=tuple((span.start, span.end) for span in chart.unrecognised),
        dropped=dropped,
        withdrawn=withdrawn,
        merged=merged,
        gaps=(*run.requests[0].fields.get("left_out", ()), *reading.get("gaps", ())),
        **{name: reading[name] for name in ("parts", "read") if name in reading},
    )
    text = "\n".join([*in_words(coverage), f"The report is {coverage.report}, in the home.", ADVICE])
    return run.about(findings=[finding.plain() for finding in findings], result=coverage.plain() | {"text": text})


def _judged(run: Run, decisions: Json) -> tuple[list[Bound], Json]:
    """Stores the findings as a person left them, together with what they teach."""
    before = [Bound(**found) for found in run.state["about"]["findings"]]
    by = (run.state.get("answer") or {}).get("by", "")
    findings = judging.decided(before, decisions, by)
    about = run.about(findings=[finding.plain() for finding in findings])

    def store(tx: Transaction, case: CaseRow) -> None:
        tx.cases.change(case, about=about)
        for finding in (now for was, now in zip(before, findings, strict=True) if now != was):
            label, text = judging.as_example(finding)
            tx.examples.add(case, label, by=by, text=text, part=str(finding.id))

    if decisions:
        run.store(store)
    return findings, about


def _write(run: Run) -> None:
    if run.is_live:
        run.observe(WRITE_REPORT)
