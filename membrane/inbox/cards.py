"""One case's card, and what opens from it. It is drawn from the case's data, for any graph."""

import secrets
from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from membrane.bootstrap import Services
from membrane.checkpoints.search import NOTE
from membrane.checkpoints.waiting import Filter
from membrane.inbox import sheet, terms
from membrane.inbox.pages import page
from membrane.inbox.terms import Fields
from membrane.policy.letters import is_letter
from membrane.policy.progress import awaited
from membrane.policy.quotes import locate
from membrane.policy.refund.actions import RETURN
from membrane.policy.refund.story import dated
from membrane.reports.cards import Card, card_of
from membrane.reports.chart_review import reviews
from membrane.reports.refund.cautions import deadline_of, hold_on, holds_up
from membrane.reports.research.outline import outline_of
from membrane.state.case import CLOSED, CaseRow, Event
from membrane.state.proposal import Effect, EffectState
from membrane.state.request import Request as Said
from membrane.tools.research.tools import READ_SOURCE, SAVE_DRAFT
from membrane.web import Parts

router = APIRouter(prefix="/cases/{name}")

_OTHERS = 8  # Of the customer's cases.
_AROUND = 20_000  # Characters of a source, on each side of a quote.
_REPORTS_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"


@router.get("")
def card(request: Request, services: Parts, name: str) -> Response:
    return render(request, services, name, {})


@router.get("/photos/{number}")
def photo(services: Parts, name: str, number: int) -> Response:
    with services.db.read() as tx:
        found = tx.requests.photo(tx.cases.find(name).id, number)
    if found is None:
        raise HTTPException(404, "This case has no such photo.")
    kind, content = found
    return Response(content, media_type=kind)


@router.get("/report")
def report(services: Parts, name: str) -> Response:
    with services.db.read() as tx:
        case = tx.cases.find(name)
        record = tx.requests.of(case.id)[0].text
    if not has_report(case):
        raise HTTPException(404, "This case has no report.")
    text = reviews.page(reviews.review_of(case.public(), record))
    return HTMLResponse(text, headers={"Content-Security-Policy": _REPORTS_POLICY})


@router.get("/source/{claim}/{citation}")
def source(request: Request, services: Parts, name: str, claim: int, citation: int) -> Response:
    """The file as it is now. If the quote isn't there, or came from a tool, the passage that was read."""
    with services.db.read() as tx:
        case = tx.cases.find(name)
    outline, definition = outline_of(case.about.get("result")), services.definition(case.graph)
    cited = dict(enumerate(outline.claims if outline else ())).get(claim)
    if not (note := dict(enumerate(cited.citations if cited else ())).get(citation)):
        raise HTTPException(404, "This case has no such citation.")
    file = definition.file(case)
    whole = file.observe(READ_SOURCE, source=note.source).value if READ_SOURCE in definition.executor.tools else None
    read = [each for fact in file.notes("fact") if isinstance(fact["value"], list) for each in fact["value"]]
    passages = [str(each.get("text")) for each in read if isinstance(each, dict) and each.get("source") == note.source]
    text, place = next((t, at) for t in (whole or "", *passages, note.quote) if (at := locate(note.quote, t)))
    start, end = place
    around = text[max(start - _AROUND, 0) : start], text[start:end], text[end : end + _AROUND]
    return page(request, "source.html", case=case, note=note, around=around, is_current=text == whole)


def render(
    request: Request, services: Services, name: str, form: Fields, status: int = 200, **values: object
) -> Response:
    user = request.state.user
    with services.db.read() as tx:
        case = tx.cases.find(name)
        shown, events, photos = card_of(tx, case), tx.cases.events(case.id), tx.requests.count_photos(case.id)
        effects, hold = tx.ledger.latest(case.id), hold_on(tx, case) or holds_up(tx, case) or deadline_of(tx, case)
        theirs = tx.cases.of_sender(case.sender, most=_OTHERS + 1) if "@" in case.sender else []
    definition, drawn = services.definition(case.graph), sheet.draw(services, user, case, form)
    said = next((event.data for event in reversed(events) if event.kind == "verdict"), {})
    hints = {s["label"]: said["sentences"][s["sentence"] - 1] for s in said.get("suggestions", ())}
    proposal = shown.proposal
    hint = hints.get(proposal.label) if proposal else next(iter(hints.values()), None)
    known = (each.context for each in (drawn.proposal, proposal) if each and each.context)
    has_work = shown.grant and any(each.action.by_staff for each in drawn.troubles)
    as_it_is_now = definition.editor.context_now(definition.file(case)) if has_work else []
    controls = drawn.terms.controls or definition.editor.offered(definition.file(case)) * has_report(case)
    return page(
        request,
        "card.html",
        status,
        **values,
        case=case,
        card=shown,
        sheet=drawn,
        once=secrets.token_hex(8),
        carried={name: text for name, text in terms.typed_in(drawn.typed).items() if name.startswith(terms.PREFIX)},
        conversation=[*_conversation(shown, events, services.settings.shop.timezone)],
        hints={} if proposal else hints,
        evidence=(proposal and proposal.evidence) or [hint or ""],
        hold=hold if hold != case.reason.text else None,
        awaits_goods=case.status not in CLOSED
        and shown.grant
        and proposal
        and awaited(proposal, case.confirmed) == RETURN,
        context=as_it_is_now or next(known, None) or definition.editor.context(definition.file(case)),
        items=[control for control in controls if control.kind == "item"],
        effects=effects,
        photos=photos,
        others=[other for other in theirs if other.id != case.id][:_OTHERS],
        has_report=has_report(case),
        last=next((event for event in reversed(events) if event.kind in ("decision", "audit", "grant")), None),
        next=next_case(services, case, user.name),
    )


def next_case(services: Services, case: CaseRow, reviewer: str) -> str | None:
    """The one after it in the queue, or else the first, that is neither snoozed nor a colleague's."""
    free = Filter(snoozed=False, free_for=reviewer)
    with services.db.read() as tx:
        others = [*tx.waiting.page(free, after=case.id, size=1), *tx.waiting.page(free, after=None, size=2)]
    return next((other.id for other in others if other.id != case.id), None)


def has_report(case: CaseRow) -> bool:
    result = case.about.get("result")
    return isinstance(result, dict) and "report" in result and "findings" in case.about


def _conversation(card: Card, events: Sequence[Event], zone: ZoneInfo) -> Iterator[tuple[str, Said | Effect | Event]]:
    """In the order of the record. Each of our mails is the ledger's own copy of it."""
    requests = iter(card.requests)
    mails = {e.id: e for e in card.effects if is_letter(e.action) and e.action.tool != SAVE_DRAFT}
    for event in events:
        if event.kind == "input" and (request := next(requests, None)):
            yield "request", request
        elif event.kind == NOTE:
            yield "note", event
        elif (mail := mails.pop(event.data.get("effect", ""), None)) and mail.state is not EffectState.VOID:
            as_sent = mail.action.model_copy(update={"args": mail.action.args | {"body": dated(mail, zone)}})
            yield "mail", mail.model_copy(update={"action": as_sent})
    yield from (("request", request) for request in requests)
