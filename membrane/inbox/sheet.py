"""The deciding half of a card: the ways to go on, what the chosen one would do, and the one button that does it.

What it would do is never worked out here. The graph itself runs, as a what-if, from the terms on the screen.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from membrane.aftercare.cases import letters_of
from membrane.bootstrap import Services
from membrane.checkpoints.refund.stories import record_of
from membrane.errors import DatabaseError, MembraneError, Unforeseeable
from membrane.handling import foresee
from membrane.inbox import terms
from membrane.inbox.outcome import headline, released
from membrane.inbox.terms import Fields, TermsForm
from membrane.policy.arrival import was_set_aside
from membrane.policy.permission import approvals_of, approver_objection, reviewer_objection
from membrane.policy.progress import FOR_STAFF, GIVEN_UP, OVERDUE, awaited, in_doubt
from membrane.policy.refund import continuations
from membrane.policy.refund.letters import SEND_MAIL
from membrane.policy.refund.telling import called_off_letter
from membrane.state.base import Json, digest
from membrane.state.case import AWAITING, CLOSED, UNDECIDED, Answer, Case, CaseRow, Status
from membrane.state.proposal import Action, Confirmation, Effect, EffectState, Proposal
from membrane.state.refund.story import STOPPED
from membrane.state.tool_calls import FOR_AGENT
from membrane.state.user import User

_SAID_BY_THE_CARD = ("answered_by_person", "review_mode", "not_earned", "irreversible", "needs_approval", "draft_ready")


class Button(NamedTuple):
    label: str
    decision: str | None = None  # Its route. With none, it can't be pressed.


@dataclass(kw_only=True)
class Sheet:
    modes: dict[str, str]  # Each way to go on, with its label.
    mode: str | None
    terms: TermsForm
    typed: Fields
    troubles: list[Effect]  # Jobs, and what is in doubt or has failed.
    writes: bool
    proposal: Proposal | None  # What is on the screen,
    is_stored: bool = True  # and whether that is the case's own.
    ending: Case | None = None  # Where the terms lead to no proposal.
    letter: Action | None = None  # A message's, or the one that tells of a stop.
    stops: Sequence[Action] = ()
    changes: Json = field(default_factory=dict)  # The terms that the button sets.
    button: Button | None = None
    problem: str | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def shown(self) -> str:
        """The button does nothing unless this is still the same."""
        what = self.letter.plain() if self.letter else self.proposal and self.proposal.gist
        return digest([what, self.button, self.ending and self.ending.status])


def draw(services: Services, user: User, case: CaseRow, form: Fields, mode: str | None = None) -> Sheet:
    definition = services.definition(case.graph)
    file = definition.file(case)
    with services.db.read() as tx:
        proposal, grant = tx.proposals.current(case) or (None, None)
        troubles = in_doubt(tx.ledger.latest(case.id)) if case.status is Status.NEEDS_REVIEW else []
        committed, is_audited = tx.ledger.is_beyond_recall(case.id), bool(tx.case_classes.audits(most=1, case=case.id))
        said = tx.cases.last_event(case.id, "verdict")
        record = (
            record_of(tx, case)
            if grant and case.status not in CLOSED and SEND_MAIL in definition.executor.tools
            else None
        )
    committed |= bool(proposal and grant and proposal.is_in_parts)
    stoppable = continuations.stoppable(record) if record else []
    form = terms.still_fitting(definition.editor, file, form)
    read = terms.read(definition.editor, file, form)
    undecided, items = case.status in UNDECIDED, any(control.kind == "item" for control in read.controls)
    may_edit = (undecided and not committed) or (items and case.status is Status.COMPLETED)
    if not may_edit:
        read = TermsForm([], {}, "")
    elif not (proposal or case.answer or "was" in form) and (guess := _suggested(read, said.data if said else {})):
        read = terms.read(definition.editor, file, form := {**guess, **form})
    waits = proposal and grant and (case.status in AWAITING or case.reason.code in (OVERDUE, FOR_STAFF))
    event = awaited(proposal, case.confirmed) if proposal and waits else None
    writes = bool(definition.write and "@" in case.sender)
    is_denial = bool(proposal and not grant and proposal.outcome is Status.DENIED)
    is_closed = case.status is Status.DENIED or was_set_aside(case) or (writes and case.autonomy == "shadow")
    offered = {
        "terms": ("Decide", read.controls or event or case.status is Status.NEEDS_APPROVAL),
        "reject": ("Deny", undecided and not (committed or items or is_denial)),
        "stop": ("Stop it", stoppable),
        "message": ("Write to them", writes),
        "retry": (
            "Grant more" if case.status is Status.SURRENDERED else "Try again",
            case.status in (Status.NEEDS_REVIEW, Status.SURRENDERED)
            and not any(effect.state is EffectState.UNKNOWN for effect in troubles)
            and case.reason.code != FOR_STAFF,
        ),
        "dismiss": ("Close", (undecided or case.reason.code == FOR_AGENT.code) and not any(map(_is_open, troubles))),
        "audit": ("Audit", grant and grant.kind == "standing" and proposal and proposal.track and not undecided),
        "reopen": (
            "Reopen",
            is_closed
            or (
                writes
                and (committed or case.status in (Status.COMPLETED, Status.CALLED_OFF))
                and not case.about.get("child")
            ),
        ),
    }
    modes = {name: label for name, (label, applies) in offered.items() if applies and user.may_decide}
    usual = (
        ["audit"] * is_audited
        + ["retry"] * (case.status is Status.SURRENDERED)
        + ["terms"] * bool(event or not troubles)
    )
    wanted = [mode or form.get("switch") or form.get("mode"), *usual, *["retry"] * (not troubles)]
    chosen = next((name for name in wanted if name in modes), None)
    if chosen == "message" and (words := terms.own_words(form)):  # Words for a refund would make no denial.
        form = {"message": words, **form}
    sheet = Sheet(modes=modes, mode=chosen, terms=read, typed=form, troubles=troubles, writes=writes, proposal=proposal)
    if chosen == "stop" and record and (letters := letters_of(services, case.id)):
        sheet.letter = called_off_letter(record, stoppable, STOPPED, letters, words=form.get("message", ""))
        sheet.button, sheet.stops = Button("Stop it, and tell the customer", "stop"), stoppable
    if chosen == "dismiss" and record and (dropped := continuations.broken_promises(record)):
        letters = letters_of(services, case.id)
        sheet.letter, sheet.stops = called_off_letter(record, dropped, GIVEN_UP, letters) if letters else None, dropped
    try:
        _fill(sheet, services, user, case, event, items=items)
    except Unforeseeable as error:
        sheet.problem, sheet.button = str(error), Button("Work it out", "edit")
    except DatabaseError:
        raise
    except MembraneError as error:
        sheet.problem, sheet.button = (
            str(error),
            Button("Nothing to grant yet" if chosen == "terms" else modes[chosen or ""]),
        )
    return sheet


def _fill(
    sheet: Sheet, services: Services, user: User, case: CaseRow, event: Confirmation | None, *, items: bool
) -> None:
    typed = sheet.typed
    match sheet.mode:
        case "terms" if items:
            sheet.changes, sheet.button = sheet.terms.changes, Button("Save decisions", "edit")
        case "terms":
            _decide(sheet, services, user, case, event)
        case "reject":
            sheet.proposal, sheet.is_stored = None, False
            fields = {"reason": typed.get("reason", ""), "reply": typed.get("reply") or None}
            sheet.proposal = foresee(services, case, Answer(by=user.name, reviewer=True, rejects=True, fields=fields))[
                1
            ]
            sheet.button = Button("Deny", "reject")
        case "message":
            definition, words = services.definition(case.graph), typed.get("message", "")
            assert definition.write
            sheet.letter = definition.write(definition.file(case), "message", words) if words else None
            sheet.button = Button("Send this mail", "message")
        case "retry":
            sheet.button = Button("Run on" if case.status is Status.SURRENDERED else "Run again", "retry")
        case "dismiss" if sheet.stops:
            sheet.button = Button("Give it up, and tell the customer", "dismiss")
        case "dismiss":
            sheet.button = Button("Close with no reply" if sheet.writes else "Close the case", "dismiss")
        case "audit":
            sheet.button = Button("It was right", "right")
        case "reopen":
            sheet.button = Button("Reopen the case", "reopen")


def _decide(sheet: Sheet, services: Services, user: User, case: CaseRow, event: Confirmation | None) -> None:
    stored = sheet.proposal
    is_question = stored and stored.outcome is Status.NEEDS_INFO and case.status is not Status.NEEDS_APPROVAL
    sheet.changes = sheet.terms.changes or ({} if stored and not is_question else terms.restated(sheet.terms))
    if sheet.changes:
        sheet.proposal, sheet.is_stored = None, False
        terms.check(sheet.terms)
        definition = services.definition(case.graph)
        fields = definition.editor.amend(definition.file(case), sheet.changes)
        ending, sheet.proposal = foresee(services, case, Answer(by=user.name, reviewer=True, fields=fields))
        if not sheet.proposal:
            sheet.ending = ending
            done = {"handed_over": "Hand it over", "responded": "Give this answer"}.get(ending.reason, "Run it")
            sheet.button = Button(done if ending.status is Status.COMPLETED else "Save these terms", "edit")
            return
        sheet.warnings = [
            hold.text for hold in (*sheet.proposal.holds, *case.holds) if hold.code not in _SAID_BY_THE_CARD
        ]
    elif stored and event:
        sheet.button = Button(released(stored, event), "received")
        return
    elif case.status is not Status.NEEDS_APPROVAL:
        sheet.button = Button("Nothing to decide" if case.status is Status.WAITING else "Nothing to grant yet")
        return
    assert sheet.proposal
    beyond = reviewer_objection(user.name, user, sheet.proposal.money)
    if quorum := sheet.proposal.quorum:
        earlier = [] if sheet.changes else approvals_of(case, services.definition(case.graph).file(case).events)
        beyond = beyond or approver_objection(user.name, quorum, earlier)
    sheet.problem = beyond.text if beyond else None
    if beyond and sheet.changes:
        sheet.button = Button("Save for a colleague to approve", "edit")
    else:
        is_the_last = not quorum or len(earlier) + 1 >= quorum.count
        label = headline(sheet.proposal) if is_the_last else "Approve, and leave it for a colleague"
        sheet.button = Button(label, None if beyond else "approve")


def _suggested(read: TermsForm, verdict: Json) -> Fields:
    """The judge's best guess, in the first choice that is still open and offers it."""
    guesses = [each["label"] for each in verdict.get("suggestions", ())]
    choices = (control for control in read.controls if control.kind == "choice" and not control.value)
    return next(({terms.PREFIX + c.name: guess} for c in choices for guess in guesses if guess in c.options), {})


def _is_open(effect: Effect) -> bool:
    return effect.irreversible and effect.state is not EffectState.FAILED
