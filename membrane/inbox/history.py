"""A case's record and steps, and time travel. A run from an earlier step is a what-if until a reviewer adopts it."""

import json

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from membrane import casework
from membrane.errors import DecisionError
from membrane.inbox.access import Reviewer
from membrane.inbox.cards import Fields, Posted, seen
from membrane.inbox.pages import page
from membrane.runtime import what_if
from membrane.state.base import Json, storable
from membrane.state.case import UNDECIDED
from membrane.state.proposal import UNDONE, Proposal
from membrane.web import Parts

router = APIRouter(prefix="/cases/{name}/history")


@router.get("")
def history(request: Request, services: Parts, name: str) -> Response:
    with services.db.read() as tx:
        case = tx.cases.find(name)
        events = tx.cases.events(case.id)
    said = next((event.data for event in reversed(events) if event.kind == "verdict"), {})
    steps = what_if.steps(services.graph(case.graph), case)
    return page(request, "history.html", case=case, events=events, steps=steps, schema=said.get("schema", {}))


@router.post("/rerun")
def rerun(request: Request, services: Parts, user: Reviewer, name: str, form: Posted) -> Response:
    with services.db.read() as tx:
        case = tx.cases.find(name)
        done = {n: effect for n, effect in tx.ledger.latest(case.id).items() if effect.state not in UNDONE}
        open_to_change = case.status in UNDECIDED and not tx.ledger.is_committed(case.id)
    step = next((s for s in what_if.steps(services.graph(case.graph), case) if s.id == form.get("step")), None)
    if step is None:
        raise DecisionError("That step is no longer kept.")
    definition = services.definition(case.graph)
    state = what_if.rerun(definition, step, _corrected(form) if step.reads_verdict else None)
    proposal = Proposal(**state["proposal"]) if state.get("proposal") else None
    changes = open_to_change and proposal and proposal.basis and definition.editor.of_what_if(proposal)
    terms = json.dumps(changes) if changes else None
    values = {"case": case, "step": step, "result": state["summary"], "proposal": proposal, "effects": done}
    return page(request, "what_if.html", 200, **values, terms=terms)


@router.post("/adopt")
def adopt(services: Parts, user: Reviewer, name: str, form: Posted) -> Response:
    """The terms come back from the page, and are checked like any other edit."""
    terms = _json(form.get("terms", ""), "terms")
    with services.db.read() as tx:
        case = tx.cases.find(name)
    casework.amend(services, seen(services, case, user.name, form), terms if isinstance(terms, dict) else {})
    return RedirectResponse(f"/cases/{case.id}", 303)


def _corrected(form: Fields) -> Json | None:
    """A choice comes as it is, and any other field as JSON."""
    answer: Json = {}
    for field, typed in form.items():
        kind, _, name = field.partition(":")
        if kind in ("choice", "json"):
            answer[name] = typed if kind == "choice" else _json(typed, name)
    return answer or None


def _json(typed: str, name: str) -> object:
    try:
        return storable(json.loads(typed))
    except (ValueError, RecursionError):
        raise DecisionError(f"{name} must be JSON. Go back, and correct it.") from None
