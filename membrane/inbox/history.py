"""A case's record and steps, and time travel. A run from an earlier step is a what-if until a reviewer adopts it."""

import json
import secrets
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from membrane import handling
from membrane.errors import DatabaseError, DecisionError, MembraneError
from membrane.inbox import terms
from membrane.inbox.access import Reviewer
from membrane.inbox.decisions import is_stale, seen
from membrane.inbox.forms import Posted, only_once
from membrane.inbox.pages import page
from membrane.runtime import what_if
from membrane.state.base import digest, storable
from membrane.state.case import UNDECIDED, Answer
from membrane.web import Parts

router = APIRouter(prefix="/cases/{name}/history")


@router.get("")
def history(request: Request, services: Parts, name: str) -> Response:
    with services.db.read() as tx:
        case = tx.cases.find(name)
        events = tx.cases.events(case.id)
    return page(
        request, "history.html", case=case, events=events, steps=what_if.steps(services.graph(case.graph), case)
    )


@router.post("/rerun")
def rerun(services: Parts, user: Reviewer, name: str, form: Posted) -> Response:
    """The result has an address of its own, so that it survives a reload and Back."""
    with services.db.read() as tx:
        case = tx.cases.find(name)
    asked = {
        name: text for name, text in terms.typed_in(form).items() if name == "step" or name.startswith(terms.PREFIX)
    }
    return RedirectResponse(f"/cases/{case.id}/history/what-if?{urlencode(asked)}", 303)


@router.get("/what-if")
def result(request: Request, services: Parts, user: Reviewer, name: str) -> Response:
    """With other terms, they stand in for all that the judge said. Otherwise it runs from the step."""
    form = {storable(name): storable(text) for name, text in request.query_params.items()}
    with services.db.read() as tx:
        case = tx.cases.find(name)
        effects, stored = tx.ledger.latest(case.id), tx.proposals.current(case)
        may_adopt = case.status in UNDECIDED and not tx.ledger.is_beyond_recall(case.id)
    step = next((s for s in what_if.steps(services.graph(case.graph), case) if s.id == form.get("step")), None)
    if step is None:
        raise DecisionError("That step is no longer kept.")
    definition = services.definition(case.graph)
    read, ending, proposal, problem = terms.read(definition.editor, definition.file(case), form), None, None, None
    try:
        if read.changes:
            terms.check(read)
            fields = definition.editor.amend(definition.file(case), read.changes)
            ending, proposal = handling.foresee(services, case, Answer(by=user.name, reviewer=True, fields=fields))
        else:
            ending, proposal = what_if.rerun(definition, step)
            proposal = proposal or (stored.proposal if stored and ending == case.public() else None)
    except DatabaseError:
        raise
    except MembraneError as error:
        problem = str(error)
    is_new = proposal and not (stored and stored.proposal.gist == proposal.gist)
    changes = read.changes or (definition.editor.of_what_if(proposal) if proposal and proposal.basis and is_new else {})
    values = {"case": case, "step": step, "ending": ending, "proposal": proposal, "terms": read}
    values["effects"] = {} if is_new else effects  # The ledger's rows are those of the real proposal.
    values |= {"adopts": may_adopt and proposal and changes, "once": secrets.token_hex(8), "ran": digest(read.changes)}
    return page(request, "what_if.html", 200, **values, typed=form, problem=problem)


@router.post("/adopt")
def adopt(request: Request, services: Parts, user: Reviewer, name: str, form: Posted) -> Response:
    """The terms come back from the page, and are checked like any other edit."""
    try:
        changes = storable(json.loads(form.get("terms", "")))
    except (ValueError, RecursionError):
        changes = None
    with services.db.read() as tx:
        case = tx.cases.find(name)
    definition = services.definition(case.graph)
    has_moved_on = digest(terms.read(definition.editor, definition.file(case), form).changes) != form.get("ran")
    if "ran" in form and has_moved_on and not is_stale(case, form):  # Show first what the new terms come to.
        return rerun(services, user, name, form)
    with only_once(request, services, case.id, form) as is_first:
        if is_first:
            handling.amend(
                services, seen(services, case, user.name, form), changes if isinstance(changes, dict) else {}
            )
    return RedirectResponse(f"/cases/{case.id}", 303)
