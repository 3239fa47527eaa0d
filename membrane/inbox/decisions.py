"""What a card's buttons do. Each does what the page showed, or nothing but show what has changed."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from membrane import aftercare, handling, notices
from membrane.bootstrap import Services
from membrane.checkpoints.review import LONGEST_NOTE, Review
from membrane.errors import DecisionError, Outage
from membrane.inbox import sheet, terms
from membrane.inbox.access import Reviewer, SignedIn
from membrane.inbox.cards import next_case, render
from membrane.inbox.forms import Posted, only_once
from membrane.inbox.terms import Fields
from membrane.state.case import CaseRow, Status
from membrane.state.tool_calls import TOOL_CALLS
from membrane.state.user import User
from membrane.web import Parts

router = APIRouter(prefix="/cases/{name}")

STALE = "This case has changed since you opened it, so that click did nothing. Here is how it stands now."
_UNSEEN = "Nothing has been done yet. Here is what your changes come to: check it, and press the button."

Decide = Callable[[Services, Review, Fields], str | None]
_DECISIONS: dict[str, Decide] = {
    "reject": lambda _, review, form: review.reject(form.get("reason", ""), form.get("reply") or None),
    "dismiss": lambda services, review, form: aftercare.dismiss(services, review, form.get("reason", "")),
    "stop": lambda services, review, form: aftercare.stop(
        services, review, reason=form.get("reason", ""), reply=form.get("message", "")
    ),
    "received": lambda _, review, form: review.confirm(),
    "reopen": lambda _, review, form: review.reopen(),
    "retry": lambda _, review, form: review.retry(),
    "happened": lambda services, review, form: _record(
        services, replace(review, duty="warehouse"), form, happened=True
    ),
    "did-not-happen": lambda services, review, form: _record(services, review, form, happened=False),
    "give-up": lambda services, review, form: aftercare.give_up(
        services, review, form.get("action", ""), form.get("note", "")
    ),
    "right": lambda _, review, form: review.audit(upheld=True, note=form.get("note", "")),
    "wrong": lambda _, review, form: review.audit(upheld=False, note=form.get("note", "")),
}
# These decide nothing, and so hold however the case has changed.
_BESIDE: dict[str, Callable[[Review, Fields], None]] = {
    "note": lambda review, form: review.note(form.get("memo", "")),
    "take": lambda review, form: review.take(keep=True),
    "put-back": lambda review, form: review.take(keep=False),
    "snooze": lambda review, form: review.snooze(_snooze(form)),
}
# The way of going on whose preview each of these must match, and the fields that each uses up.
_MODES = {"approve": "terms", "edit": "terms", "received": "terms", "reject": "reject", "message": "message"}
_USES = {"message": "message", **dict.fromkeys(("happened", "did-not-happen", "give-up"), "note")}
_DUTIES = {"warehouse": ("happened", "note"), "finance": ("note",)}  # What those who approve nothing may do here.
_TEXTS = ("reason", "reply", "message")
_MOVES_ON = ("approve", "reject", "dismiss", "received", "snooze", "happened", "give-up", "right", "wrong")


class _Unseen(Exception):
    """The button would do something other than the page showed."""


@router.post("/preview")
def preview(request: Request, services: Parts, user: Reviewer, name: str, form: Posted) -> Response:
    """It stores nothing."""
    case = _find(services, name)
    if is_stale(case, form):
        return render(
            request, services, case.id, terms.typed_in(form), problem="This case has changed since you opened it."
        )
    return render(request, services, case.id, form)


@router.post("/{decision}")
def decide(request: Request, services: Parts, user: SignedIn, name: str, decision: str, form: Posted) -> Response:
    if not (user.may_decide or decision in _DUTIES.get(user.role, ())):
        raise HTTPException(403, f"The role {user.role} can't decide. Ask for the reviewer role.")
    if decision not in (*_DECISIONS, *_BESIDE, *_MODES):
        raise HTTPException(404, "There is no such decision.")
    case, again = _find(services, name), None
    try:
        if len(form.get("memo", "")) > LONGEST_NOTE:  # Before anything is done, since the note is stored last.
            raise DecisionError(f"Nothing was done, because the note is over {LONGEST_NOTE:,} characters.")
        with only_once(request, services, case.id, form) as is_first:
            again = _take(services, user, _find(services, case.id), decision, form) if is_first else None
            if is_first and decision != "note" and form.get("memo"):
                _take(services, user, case, "note", form)
    except _Unseen:
        return render(request, services, case.id, {**form, "switch": _MODES[decision]}, 409, notice=_UNSEEN)
    except (DecisionError, Outage) as error:
        stale = (
            isinstance(error, DecisionError) and decision not in _BESIDE and is_stale(_find(services, case.id), form)
        )
        return render(request, services, case.id, terms.typed_in(form), 409, problem=STALE if stale else str(error))
    now = _find(services, again or case.id)
    left = {name: text for name, text in terms.typed_in(form).items() if text and name != _USES.get(decision)}
    left.pop("memo", None)
    is_drafting = any(name in _TEXTS or name.startswith(terms.PREFIX) for name in left)
    if decision in (*_BESIDE, "message") and is_drafting and "was" in form:
        return render(request, services, case.id, left | ({"mode": ""} if decision == "message" else {}))
    return RedirectResponse(_onward(services, user, now, decision), 303)


def _take(services: Services, user: User, case: CaseRow, decision: str, form: Fields) -> str | None:
    """Returns the case to go on with, if that is another."""
    if decision in _BESIDE:
        _BESIDE[decision](
            Review(
                db=services.db,
                case=case.id,
                by=user.name,
                reviewer=True,
                duty=user.role if decision == "note" and user.role in _DUTIES else None,
            ),
            form,
        )
        return None
    review = seen(services, case, user.name, form)
    if decision not in _MODES:
        return handling.decide(services, review, lambda review: _DECISIONS[decision](services, review, form)).id
    drawn = sheet.draw(services, user, case, form, _MODES[decision])
    is_shown = drawn.mode == _MODES[decision] and drawn.button and drawn.button.decision == decision
    # A form that says nothing of a preview, as a script's may not, can still decide the case as it is stored.
    if decision != "edit" and (drawn.changes or f"shown-{drawn.mode}" in form):
        if drawn.problem:
            raise DecisionError(drawn.problem)
        if not (is_shown and form.get(f"shown-{drawn.mode}") == drawn.shown):
            raise _Unseen
    if decision == "message":
        notices.send_message(services, review, case, form.get("message", ""))
    elif decision == "edit":
        terms.check(drawn.terms)
        if not drawn.changes:
            raise DecisionError("Nothing was changed, so nothing was saved.")
        return handling.amend(services, review, drawn.changes).about.get("child")
    elif decision == "approve":
        _approve(services, review, drawn)
    else:
        handling.decide(services, review, lambda review: _DECISIONS[decision](services, review, form))
    return None


def _record(services: Services, review: Review, form: Fields, *, happened: bool) -> None:
    aftercare.record(services, review, form.get("action", ""), happened=happened, note=form.get("note", ""))


def _approve(services: Services, review: Review, drawn: sheet.Sheet) -> None:
    """New terms make a new proposal first. That is granted only if it does exactly what was on the screen."""
    if drawn.changes:
        case = handling.amend(services, review, drawn.changes)
        with services.db.read() as tx:
            proposal, _ = tx.proposals.current(case) or (None, None)
        is_the_same = proposal and drawn.proposal and proposal.gist == drawn.proposal.gist
        if not (is_the_same and case.status is Status.NEEDS_APPROVAL):
            return
        review = Review(db=review.db, case=case.id, by=review.by, reviewer=True, digest=case.digest)
    handling.decide(services, review, Review.approve)


def _onward(services: Services, user: User, case: CaseRow, decision: str) -> str:
    """To the next case, unless this one still needs its reviewer."""
    is_snoozed = decision == "snooze" and case.snoozed_until
    if decision not in _MOVES_ON or (case.waits_for == "person" and not is_snoozed):
        return f"/cases/{case.id}"
    if not user.may_decide:
        return f"/?view=jobs&done={case.id}"
    if view := {"received": "returns", "right": "audits", "wrong": "audits"}.get(decision):
        return f"/?view={view}&done={case.id}"
    following = next_case(services, case, user.name)
    return f"/cases/{following}?done={case.id}" if following else f"/?done={case.id}"


def seen(services: Services, case: CaseRow, by: str, form: Fields) -> Review:
    """Binds a decision to the case as the page showed it."""
    if is_stale(case, form):
        raise DecisionError(STALE)
    return Review(
        db=services.db,
        case=case.id,
        by=by,
        reviewer=True,
        digest=case.digest,
        revision=case.revision,
        status=case.status,
    )


def is_stale(case: CaseRow, form: Fields) -> bool:
    """The status counts too, since an approval leaves the digest and the revision as they were.

    So does what a user says while their agent's call waits. For such a call, any change counts.
    """
    if case.graph == TOOL_CALLS and form.get("updated") not in (None, case.updated_at.isoformat()):
        return True
    shown = form.get("digest"), form.get("revision"), form.get("status")
    return shown != (case.digest or "", str(case.revision), case.status)


def _find(services: Services, name: str) -> CaseRow:
    with services.db.read() as tx:
        return tx.cases.find(name)


def _snooze(form: Fields) -> timedelta:
    """No span wakes it."""
    return timedelta(hours=int(hours) if (hours := form.get("hours", "")).isdecimal() and len(hours) < 4 else 0)
