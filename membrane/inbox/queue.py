"""The queue, and the approval of like cards in one go."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request, Response

from membrane import casework
from membrane.checkpoints.marks import PAUSED
from membrane.checkpoints.review import Review
from membrane.checkpoints.waiting import Filter
from membrane.errors import DecisionError, Outage
from membrane.inbox.access import Reviewer
from membrane.inbox.pages import page
from membrane.state.base import digest
from membrane.state.case import AT_THE_GATE, AWAITING, CaseRow, Status
from membrane.web import Parts

router = APIRouter()

PAGE = 50
_COUNTED = 100

View = Literal["waiting", "returns", "audits", "all"]


def likeness(case: CaseRow) -> str:
    """The same for cards of one graph and clause that wait for the same reason, and all pay or all don't."""
    return digest([case.graph, case.reason.code, case.about.get("clause"), case.money and case.money.currency])[:8]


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
    returns = Filter(waiting=False, statuses=sorted(AWAITING))
    statuses = returns.statuses if view == "returns" else [status] if status else []
    wanted = Filter(waiting=view == "waiting", statuses=statuses, graph=graph, search=q)
    with services.db.read() as tx:
        audits = {audit.case: audit.due_at for audit in tx.tracks.audits(most=_COUNTED)}
        counts = {"waiting": tx.waiting.count(Filter(), most=_COUNTED), "audits": len(audits)}
        counts["returns"] = tx.waiting.count(returns, most=_COUNTED)
        if view == "audits":
            cases = [tx.cases.get(case) for case in list(audits)[:PAGE]]
        else:
            cases = tx.waiting.page(wanted, after=after, size=PAGE + 1)
        level, pause = services.dial.read(tx), tx.marks.get(PAUSED)
    asked = {"view": view, "status": status, "graph": graph, "q": q}
    return page(
        request,
        "queue.html",
        cases=cases[:PAGE],
        counts={name: f"{count - 1}+" if count == _COUNTED else count for name, count in counts.items()},
        more=f"/?{urlencode(asked | {'after': cases[PAGE - 1].id})}" if len(cases) > PAGE else None,
        first=f"/?{urlencode(asked)}" if after else None,
        statuses=sorted(AT_THE_GATE) if view == "waiting" else list(Status),
        graphs=services.graphs,
        audits=audits,
        level=level,
        pause=pause,
        likeness=likeness,
        asked=asked,
    )


@router.post("/batch")
def approve_batch(
    request: Request, services: Parts, user: Reviewer, card: Annotated[list[str] | None, Form(max_length=PAGE)] = None
) -> Response:
    """Each card is a case's id and the digest that was on the page."""
    seen = {case: shown for case, _, shown in (each.partition(":") for each in card or ())}
    with services.db.read() as tx:
        cases = [tx.cases.get(case) for case in seen]
    if not cases or len({likeness(case) for case in cases if case.status is Status.NEEDS_APPROVAL}) > 1:
        raise DecisionError("Choose cards that are alike: one clause, one currency, and one reason for waiting.")
    results: list[tuple[CaseRow, str | None]] = []
    for case in cases:
        review = Review(db=services.db, case=case.id, by=user.name, reviewer=True, digest=seen[case.id], in_batch=True)
        try:
            results.append((casework.decide(services, review, Review.approve), None))
        except (DecisionError, Outage) as error:
            results.append((case, str(error)))
    return page(request, "batch.html", results=results)
