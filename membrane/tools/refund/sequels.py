"""What one case does to an earlier one, at its customer's word. Each is one transaction, so it is done or it isn't."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.refund.labels import Labels
from membrane.checkpoints.refund.payouts import Payouts
from membrane.checkpoints.refund.stories import record_of
from membrane.errors import Outage
from membrane.policy.progress import ON_HOLD
from membrane.policy.refund.continuations import calling_off, with_dependents
from membrane.policy.refund.story import CaseRecord, may_stop, tracking_of
from membrane.state.base import Reason
from membrane.state.case import CLOSED, CaseRow, Status
from membrane.state.proposal import Action, Effect, EffectState, Receipt
from membrane.state.refund.arguments import SequelArgs
from membrane.state.refund.story import CHANGED, LABEL, TAKEN_BACK, TRACKING
from membrane.tools.tiers import Declined

_GOES_ON = Reason(code=ON_HOLD, text="The customer has taken a part of it back.")


def call_off(
    tx: Transaction, record: CaseRecord, deeds: Sequence[Action], why: Reason, *letters: Action | None
) -> CaseRow:
    """Waives those actions of the locked case, which then carries on with the rest, and with the `letters`."""
    waive(tx, record, deeds, why)
    return tx.proposals.carry_over(record.case, calling_off(record, deeds, letters))


def waive(tx: Transaction, record: CaseRecord, deeds: Sequence[Action], why: Reason) -> None:
    receipt = Receipt(state=EffectState.WAIVED, detail=why.text, result=why.code)
    for deed in deeds:
        effect = record.effects.get(deed.name)
        if effect is None or effect.state is EffectState.VOID:
            effect = tx.ledger.open(
                record.case, deed, [], attempt=effect.attempt + 1 if effect else 1, irreversible=False
            )
        elif (row := Payouts(tx.session).get(effect.id)) and row.state is EffectState.PENDING:
            Payouts(tx.session).close(row, EffectState.WAIVED, why.text)
        tx.ledger.record(effect, receipt, check_at=None)


def locked_record(tx: Transaction, case: CaseRow) -> CaseRecord:
    """Of a case that is locked. No batch can be made until the transaction ends."""
    tx.lock("payouts")
    return record_of(tx, case)


def is_sending(record: CaseRecord) -> bool:
    return any(effect.state is EffectState.SENDING for effect in record.effects.values())


@dataclass
class _OnAnEarlierCase:
    db: Database
    timeout: timedelta = timedelta(0)
    key_lifetime: timedelta = timedelta.max
    polled: bool = False

    def find(self, effect: Effect) -> Receipt | None:
        with self.db.read() as tx:
            events = tx.cases.events(SequelArgs.of(effect.action).case)
        return (
            Receipt(state=EffectState.SUCCEEDED) if any(e.data.get("by_effect") == effect.id for e in events) else None
        )


class TakingBack(_OnAnEarlierCase):
    def send(self, effect: Effect) -> Receipt:
        args = SequelArgs.of(effect.action)
        code, did = (CHANGED, "changed it") if args.is_replaced else (TAKEN_BACK, "took it back")
        why = Reason(code=code, text=f"The customer {did}, in case {effect.case}.")
        with self.db.write() as tx:
            record = locked_record(tx, tx.cases.get(args.case, lock=True))
            deeds = with_dependents(record, [args.action])
            if is_sending(record):
                raise Outage(f"Case {args.case} is sending something just now.")
            is_as_seen = record.is_granted == bool(deeds) == bool(args.action) and record.case.status not in CLOSED
            if not (is_as_seen and all(may_stop(deed, record) for deed in deeds)):
                raise Declined(f"Case {args.case} has moved on, so look at how it stands.")
            tx.cases.note(args.case, "decision", why.text, by_effect=effect.id)
            if args.is_replaced and (number := tracking_of(record)):
                tx.cases.note(
                    effect.case, TRACKING, f"The earlier parcel's tracking number is {number}.", tracking=number
                )
            if args.is_replaced and (label := Labels(tx.session).of(args.case)):
                Labels(tx.session).put(effect.case, label)
                tx.cases.note(effect.case, LABEL, f"They have the label of case {args.case}.")
            if deeds:
                tx.cases.wake(call_off(tx, record, deeds, why), reason=_GOES_ON)
            else:
                tx.cases.set_status(tx.cases.decide_anew(record.case), Status.CALLED_OFF, why)
        return Receipt(state=EffectState.SUCCEEDED)


class Tracking(_OnAnEarlierCase):
    def send(self, effect: Effect) -> Receipt:
        args = SequelArgs.of(effect.action)
        with self.db.write() as tx:
            text = f"The customer has sent the parcel, with the tracking number {args.tracking}."
            tx.cases.change(tx.cases.get(args.case, lock=True))
            tx.cases.note(args.case, TRACKING, text, tracking=args.tracking, by_effect=effect.id)
        return Receipt(state=EffectState.SUCCEEDED)
