"""Staff stop what was granted, give it up, or do it another way. The customer is told which."""

from collections.abc import Mapping, Sequence
from functools import partial

from membrane.aftercare.cases import changing, letters_of
from membrane.bootstrap import Services
from membrane.checkpoints.arrivals import pass_on
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.stories import records_of
from membrane.checkpoints.review import Review
from membrane.errors import DecisionError
from membrane.policy.progress import GIVEN_UP, ON_HOLD, in_doubt
from membrane.policy.refund.actions import CANCEL
from membrane.policy.refund.continuations import (
    broken_promises,
    cancellations_alone,
    left_with_the_goods,
    settled_otherwise,
    stoppable,
    with_dependents,
)
from membrane.policy.refund.jobs import is_before_shipping
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parcels import asked_again
from membrane.policy.refund.story import RETURNED, CaseRecord
from membrane.policy.refund.telling import called_off_letter
from membrane.state.base import Reason, storable
from membrane.state.case import CLOSED, CaseRow, Status
from membrane.state.proposal import Action, EffectState
from membrane.state.refund.arguments import OrderArgs
from membrane.state.refund.settings import Job
from membrane.state.refund.story import CHANGED, STOPPED
from membrane.tools.refund.sequels import call_off, is_sending, locked_record

_MAY_OWE = (Status.NEEDS_REVIEW, Status.AWAITING_RETURN)


def stop(services: Services, review: Review, *, action: str | None = None, reason: str = "", reply: str = "") -> None:
    """Calls off that `action`, or else all that the case has been granted and has yet to do."""
    if not (letters := letters_of(services, review.case)):
        raise DecisionError(f"Case {review.case} is no shop's case. Reject or dismiss it instead.")
    with changing(review) as (tx, record):
        deeds = with_dependents(record, _to_stop(record, action))
        why = Reason(code=STOPPED, text=f"{review.by} stopped it. {reason}".strip())
        tx.cases.note(record.case.id, "decision", why.text, by=review.by)
        _call_off(tx, record, deeds, why, letters, by=review.by, words=reply)


def dismiss(services: Services, review: Review, reason: str) -> None:
    """As `Review.dismiss`, but a customer who was promised something is told that it won't be done.

    Whoever has sent goods back that are not settled was promised a word on them, so theirs is a denial.
    """
    with services.db.read() as tx:
        is_granted = tx.proposals.granted(case := tx.cases.get(review.case))
        has_their_goods = any(RETURNED in request.fields for request in tx.requests.of(case.id)[:1])
    if has_their_goods and not is_granted and (letters := letters_of(services, case.id)):
        return review.reject(reason, letters.fill("goods_closed", order=case.about["order"]))
    if is_granted and case.status in _MAY_OWE and (letters := letters_of(services, case.id)):
        with changing(review) as (tx, record):
            if deeds := broken_promises(record):
                why = Reason(code=GIVEN_UP, text=review.gave_up(reason))
                tx.cases.note(case.id, "decision", why.text, by=review.by)
                return _call_off(tx, record, deeds, why, letters, by=review.by)
    return review.dismiss(reason)


def give_up(services: Services, review: Review, action: str, reason: str) -> None:
    """Drops one job, or one action that has failed. The rest goes on."""
    if not (letters := letters_of(services, review.case)):
        return review.give_up(action, reason)
    with changing(review) as (tx, record):
        troubled = in_doubt(record.effects) if record.case.status is Status.NEEDS_REVIEW else []
        names = [e.action.name for e in troubled if e.state is EffectState.FAILED or e.action.by_staff]
        if action in names and (deeds := with_dependents(record, [action])):
            why = Reason(code=GIVEN_UP, text=review.gave_up(reason))
            return _call_off(tx, record, deeds, why, letters, by=review.by)
    return review.give_up(action, reason)  # It is a mail, or there is no such action.


def record(services: Services, review: Review, action: str, *, happened: bool, note: str) -> None:
    """As `Review.record`. The customer isn't told that a refund which staff made by hand went to their card."""
    letters = letters_of(services, review.case)
    review.record(
        action, happened=happened, note=note, reworded=partial(settled_otherwise, letters) if letters else None
    )
    if letters and happened:
        with services.db.write() as tx:
            _end_its_changes(tx, tx.cases.get(review.case), action, services.settings.refund.jobs)


def _call_off(
    tx: Transaction,
    record: CaseRecord,
    deeds: Sequence[Action],
    why: Reason,
    letters: Letters,
    *,
    by: str,
    words: str = "",
) -> None:
    """A reviewer gets a new case for any goods that have come back for a remedy which is not given."""
    unsettled = left_with_the_goods(record, deeds)
    for deed in unsettled:
        form, terms = asked_again(record, deed, by=by, now=tx.now, goods="shelf")
        text = f"These goods are back, and case {record.case.id} did not give what it had granted for them."
        other = pass_on(tx, record.case, form, Reason(code="goods_here", text=text), answer=terms)
        tx.cases.wake(other, reason=Reason(code=ON_HOLD, text=text))
    closing = letters.fill("goods_unsettled") if unsettled else None
    letter = called_off_letter(record, deeds, why.code, letters, words=storable(words).strip(), closing=closing)
    tx.cases.wake(call_off(tx, record, deeds, why, letter, *cancellations_alone(record, deeds, letters)), due_at=None)


def _end_its_changes(tx: Transaction, case: CaseRow, action: str, jobs: Mapping[str, Job]) -> None:
    """If that action has cancelled an order, no other case has anything to change before it is shipped."""
    done = tx.ledger.latest(case.id)[action].action
    if not done.tool.endswith(CANCEL):
        return
    args = OrderArgs.of(done)
    why = Reason(code=CHANGED, text=f"The order was cancelled, in case {case.id}.")
    for other in records_of(tx, args.customer, case, only_open=True):
        record = locked_record(tx, tx.cases.get(other.case.id, lock=True))
        moot = [d for d in stoppable(record) if is_before_shipping(d, jobs) and OrderArgs.of(d).order == args.order]
        if moot and not is_sending(record):
            tx.cases.wake(call_off(tx, record, moot, why), reason=Reason(code=ON_HOLD, text=why.text))


def _to_stop(record: CaseRecord, action: str | None) -> list[str]:
    case = record.case
    if not record.is_granted or case.status in CLOSED:
        advice = "" if case.status in CLOSED else " Nothing has been approved, so reject or dismiss it."
        raise DecisionError(f"Case {case.id} is {case.status}, and has nothing to stop.{advice}")
    names = [deed.name for deed in stoppable(record)]
    if names and action in (None, *names):
        return [action] if action else names
    if any(
        record.effects[name].id in record.exported
        for name in record.effects
        if record.effects[name].state is EffectState.PENDING
    ):
        raise DecisionError(
            f"Finance has case {case.id}'s refund in a batch already. Ask them not to pay it, and to send it back as "
            "not paid. Then stop it."
        )
    raise DecisionError(
        f"Case {case.id} has no such thing that can still be stopped. There is: {', '.join(names) or 'none'}."
    )
