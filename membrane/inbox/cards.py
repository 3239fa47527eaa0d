"""One case's card, and the decisions on it. Nothing here knows a graph: it all comes from the case's data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from membrane import asides, casework
from membrane.bootstrap import Services
from membrane.checkpoints.review import Review
from membrane.checkpoints.waiting import Filter
from membrane.errors import DecisionError, Outage
from membrane.inbox.access import Reviewer
from membrane.inbox.pages import page
from membrane.policy.permission import reviewer_objection
from membrane.policy.progress import FOR_STAFF, OVERDUE, awaited, in_doubt
from membrane.reports.cards import card_of
from membrane.state.base import Json, storable
from membrane.state.case import AWAITING, CaseRow
from membrane.state.editing import Control
from membrane.state.proposal import ASIDE
from membrane.web import Parts

router = APIRouter(prefix="/cases/{name}")

Fields = Mapping[str, str]

_STALE = "This case has changed since you opened it, so your decision was not taken. Look at where it stands now."

# Pictures that a browser shows and can't run. Anything else is only offered as a download.
_PICTURES = {"image/jpeg", "image/png", "image/gif", "image/webp"}

_DECISIONS: dict[str, Callable[[Review, Fields], str | None]] = {
    "approve": lambda review, form: review.approve(),
    "reject": lambda review, form: review.reject(_needed(form, "reason"), form.get("reply") or None),
    "dismiss": lambda review, form: review.dismiss(form.get("reason", "")),
    "received": lambda review, form: review.confirm(),
    "reopen": lambda review, form: review.reopen(),
    "retry": lambda review, form: review.retry(),
    "happened": lambda review, form: review.record(form.get("action", ""), happened=True, note=form.get("note", "")),
    "did-not-happen": lambda review, form: review.record(
        form.get("action", ""), happened=False, note=form.get("note", "")
    ),
    "right": lambda review, form: review.audit(upheld=True, note=form.get("note", "")),
    "wrong": lambda review, form: review.audit(upheld=False, note=form.get("note", "")),
}


async def _posted(request: Request) -> Fields:
    return {name: storable(str(value).replace("\r\n", "\n").strip()) for name, value in (await request.form()).items()}


Posted = Annotated[Fields, Depends(_posted)]


@router.get("")
def card(request: Request, services: Parts, name: str) -> Response:
    return _card(request, services, name)


@router.get("/photos/{number}")
def photo(services: Parts, name: str, number: int) -> Response:
    with services.db.read() as tx:
        found = tx.requests.photo(tx.cases.find(name).id, number)
    if found is None:
        raise HTTPException(404, "This case has no such photo.")
    kind, content = found
    if kind in _PICTURES:
        return Response(content, media_type=kind)
    return Response(content, media_type="application/octet-stream", headers={"Content-Disposition": "attachment"})


@router.post("/{decision}")
def decide(request: Request, services: Parts, user: Reviewer, name: str, decision: str, form: Posted) -> Response:
    if decision not in (*_DECISIONS, "edit", "message"):
        raise HTTPException(404, "There is no such decision.")
    with services.db.read() as tx:
        case = tx.cases.find(name)
    try:
        review = seen(services, case, user.name, form)
        if decision == "edit":
            definition = services.definition(case.graph)
            casework.amend(services, review, _changes(definition.editor.offered(definition.file(case)), form))
        elif decision == "message":
            asides.send_message(services, review, case, form.get("message", ""))
        else:
            case = casework.decide(services, review, lambda review: _DECISIONS[decision](review, form))
    except (DecisionError, Outage) as error:
        with services.db.read() as tx:
            stale = isinstance(error, DecisionError) and _is_stale(tx.cases.get(case.id), form)
        # What was typed over an older proposal must not be offered as an edit of the new one.
        typed = {} if stale else {**form, "form": decision}
        return _card(request, services, case.id, 409, problem=_STALE if stale else str(error), typed=typed)
    return RedirectResponse(f"/cases/{case.id}", 303)


def seen(services: Services, case: CaseRow, by: str, form: Fields) -> Review:
    """Binds a decision to the case as the page showed it."""
    if _is_stale(case, form):
        raise DecisionError(_STALE)
    return Review(
        db=services.db,
        case=case.id,
        by=by,
        reviewer=True,
        digest=case.digest,
        revision=case.revision,
        status=case.status,
    )


def _is_stale(case: CaseRow, form: Fields) -> bool:
    """The status counts too, since an approval leaves the digest and the revision as they were."""
    shown = form.get("digest"), form.get("revision"), form.get("status")
    return shown != (case.digest or "", str(case.revision), case.status)


def _card(request: Request, services: Services, name: str, status: int = 200, **values: object) -> Response:
    with services.db.read() as tx:
        case = tx.cases.find(name)
        shown, events = card_of(tx, case), tx.cases.events(case.id)
        audit = next(iter(tx.tracks.audits(most=1, case=case.id)), None)
        effects, committed = tx.ledger.latest(case.id), tx.ledger.is_committed(case.id)
        photos = tx.requests.photo_types(case.id)
        others = [*tx.waiting.page(Filter(), after=case.id, size=1), *tx.waiting.page(Filter(), after=None, size=2)]
    definition, proposal, user = services.definition(case.graph), shown.proposal, request.state.user
    said = next((event.data for event in reversed(events) if event.kind == "verdict"), {})
    hints = {s["label"]: said["sentences"][s["sentence"] - 1] for s in said.get("suggestions", ())}
    terms = definition.editor.offered(definition.file(case))
    hint = hints.get(proposal.label) if proposal else next(iter(hints.values()), None)
    return page(
        request,
        "card.html",
        status,
        **{"typed": {}, **values},
        case=case,
        card=shown,
        hints={} if proposal else hints,
        evidence=(proposal and proposal.evidence) or [hint or ""],
        context=proposal.context if proposal else definition.editor.context(definition.file(case)),
        terms=[term for term in terms if term.kind != "item"],
        items=[term for term in terms if term.kind == "item"],
        effects=effects,
        troubles=in_doubt(effects),
        committed=committed,
        writes=bool(definition.write and "@" in case.sender),
        asides=[effect for effect in shown.effects if effect.proposal == ASIDE and effect.action.args],
        event=awaited(proposal, case.confirmed)
        if proposal and (case.status in AWAITING or case.reason.code in (OVERDUE, FOR_STAFF))
        else None,
        photos=[kind in _PICTURES for kind in photos],
        audit=audit,
        beyond=reviewer_objection(user.name, user, case.money),
        last=next((event for event in reversed(events) if event.kind in ("decision", "audit")), None),
        next=next((other.id for other in others if other.id != case.id), None),
    )


def _changes(terms: Sequence[Control], form: Fields) -> Json:
    """Only what differs from the page, so that a new order doesn't inherit the old one's items."""
    changes: Json = {}
    for term in (inner for outer in terms for inner in (outer, *outer.edits)):
        if term.kind == "counts":
            counts = {key: form.get(f"term-{term.name}-{at}") or "0" for at, key in enumerate(term.options)}
            if counts != {key: str(count) for key, count in term.counts.items()}:
                changes[term.name] = {key: count for key, count in counts.items() if count != "0"}
        elif (value := form.get(f"term-{term.name}", term.value)) != term.value:
            changes[term.name] = value
    return changes or {term.name: term.value for term in terms[:1] if term.value}


def _needed(form: Fields, name: str) -> str:
    if not form.get(name):
        raise DecisionError(f"Give a {name}, for the record.")
    return form[name]
