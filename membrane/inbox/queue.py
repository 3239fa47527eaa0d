"""The queue, its search, and the approval of like cards in one go."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from membrane import handling
from membrane.bootstrap import Services
from membrane.checkpoints.home_values import PAUSED
from membrane.checkpoints.review import Review
from membrane.checkpoints.waiting import FILTERED, Filter
from membrane.errors import DecisionError, Outage
from membrane.inbox.access import Reviewer
from membrane.inbox.pages import page
from membrane.policy.permission import reviewer_objection
from membrane.policy.progress import in_doubt
from membrane.reports.refund.cautions import cautions
from membrane.state.base import digest
from membrane.state.case import AT_THE_GATE, AWAITING, CaseRow, Status
from membrane.state.proposal import Proposal
from membrane.web import Parts

router = APIRouter()

PAGE = 50
_COUNTED = 100
_INDEXED_AT_ONCE = 1000

View = Literal["waiting", "jobs", "returns", "audits", "snoozed", "filtered", "all"]

_VIEWS = {
    "waiting": Filter(snoozed=False),
    "jobs": Filter(waiting=False, jobs=True),
    "returns": Filter(waiting=False, statuses=sorted(AWAITING)),
    "snoozed": Filter(waiting=False, snoozed=True),
    "filtered": FILTERED,
}


def likeness(case: CaseRow, proposal: Proposal | None) -> str:
    """The same for cards of one graph and clause that do the same kinds of thing, and wait for all the same reasons."""
    holds = (*case.holds, *(proposal.holds if proposal else ()))
    why = sorted({case.reason.code, *case.reason.others, *(hold.code for hold in holds)})
    what = [proposal.outcome, sorted({action.tool for action in proposal.actions})] if proposal else []
    return digest([case.graph, why, what, case.about.get("clause"), case.money and case.money.currency])[:8]


@router.get("/")
def queue(
    request: Request,
    services: Parts,
    view: View = "waiting",
    status: Status | Literal[""] = "",
    graph: str = "",
    q: Annotated[str, Query(max_length=200)] = "",
    after: str | None = None,
) -> Response:
    view, is_behind = ("all", index(services)) if q.strip() else (view, False)
    usual = _VIEWS.get(view, Filter(waiting=False))
    wanted = replace(usual, graph=graph, statuses=usual.statuses or ([status] if status else []))
    with services.db.read() as tx:
        audits = {audit.case: audit.due_at for audit in tx.case_classes.audits(most=_COUNTED)}
        counts = {name: tx.waiting.count(each, most=_COUNTED) for name, each in _VIEWS.items()} | {
            "audits": len(audits)
        }
        if q.strip():
            cases = tx.search.page(q, *wanted.tests(tx.now), after=after, size=PAGE + 1)
        elif view == "audits":
            cases = [tx.cases.get(case) for case in list(audits)[:PAGE]]
        else:
            cases = tx.waiting.page(wanted, after=after, size=PAGE + 1)
        proposals = tx.proposals.current_of([case for case in cases if case.status is Status.NEEDS_APPROVAL])
        jobs = {case.id: in_doubt(tx.ledger.latest(case.id)) for case in cases} if view == "jobs" else {}
        releasing = [case for case in cases[:PAGE] if case.id in proposals or case.id in jobs]
        warnings = {case.id: cautions(tx, case, to=request.state.user.name) for case in releasing}
        level, pause = services.level_setting.read(tx), tx.home_values.get(PAUSED)
        graphs = tx.cases.graphs_among(services.kinds)
    asked = {"view": view, "status": status, "graph": graph, "q": q}
    return page(
        request,
        "queue.html",
        cases=cases[:PAGE],
        has_returns=bool(services.settings.refund.clauses),
        counts={name: f"{count - 1}+" if count == _COUNTED else count for name, count in counts.items()},
        more=f"/?{urlencode(asked | {'after': cases[PAGE - 1].id})}" if len(cases) > PAGE else None,
        first=f"/?{urlencode(asked)}" if after else None,
        statuses=sorted({*AT_THE_GATE, Status.NEEDS_INFO}) if view == "waiting" else list(Status),
        graphs=graphs,
        audits=audits,
        proposals=proposals,
        jobs=jobs,
        cautions=warnings,
        level=level,
        pause=pause,
        likeness=likeness,
        asked=asked,
        is_behind=is_behind,
    )


def index(services: Services) -> bool:
    """Brings the search up to date with some more cases. Says whether others are left."""
    with services.db.read() as tx:
        if not tx.search.is_behind():
            return False
    with services.db.write() as tx:
        tx.search.catch_up(_INDEXED_AT_ONCE)
        return tx.search.is_behind()


@router.post("/filtered")
def clear_filtered(
    services: Parts, user: Reviewer, case: Annotated[list[str] | None, Form(max_length=PAGE)] = None
) -> Response:
    """Only those that were on the page, and none that has come since."""
    with services.db.write() as tx:
        tx.waiting.clear(case or (), by=user.name)
    return RedirectResponse("/?view=filtered", 303)


@router.post("/batch")
def approve_batch(
    services: Parts, user: Reviewer, card: Annotated[list[str] | None, Form(max_length=PAGE)] = None
) -> Response:
    """Each card is a case's id and the digest that was on the page. The result is then read from their records."""
    seen = _seen(card)
    with services.db.read() as tx:
        unchanged = (case for case in map(tx.cases.get, seen) if case.digest == seen[case.id])
        waiting = [case for case in unchanged if case.status is Status.NEEDS_APPROVAL]
        proposals = tx.proposals.current_of(waiting)
        waiting = [case for case in waiting if not cautions(tx, case, to=user.name)]  # Those must be opened.
    if not seen or len({likeness(case, proposals.get(case.id)) for case in waiting}) > 1:
        raise DecisionError("Choose cards that are alike: one clause, one currency, and the same reasons for waiting.")
    for case in waiting:
        review = Review(db=services.db, case=case.id, by=user.name, reviewer=True, digest=seen[case.id], in_batch=True)
        with suppress(DecisionError, Outage):
            handling.decide(services, review, Review.approve)
    return RedirectResponse(f"/batch?{urlencode({'card': card}, doseq=True)}", 303)


@router.get("/batch")
def batch(
    request: Request, services: Parts, user: Reviewer, card: Annotated[list[str] | None, Query(max_length=PAGE)] = None
) -> Response:
    results: list[tuple[CaseRow, str | None]] = []
    with services.db.read() as tx:
        for name, shown in _seen(card).items():
            case = tx.cases.get(name)
            by = next((grant.by for _, grant in tx.proposals.of(case.id) if grant and grant.digest == shown), None)
            beyond, current = reviewer_objection(user.name, user, case.money), tx.proposals.current(case)
            if current and current.proposal.quorum:  # Its reason says who has approved it, and who else must.
                beyond = beyond or case.reason
            refusal = beyond.text if beyond and case.digest == shown else "It had changed since you saw it."
            if warnings := cautions(tx, case, to=user.name):
                refusal = " ".join(["Open this one first.", *warnings])
            results.append((case, None if by == user.name else f"{by} had approved it already." if by else refusal))
    return page(request, "batch.html", results=results)


def _seen(cards: list[str] | None) -> dict[str, str]:
    return {case: shown for case, _, shown in (each.partition(":") for each in cards or ())}
