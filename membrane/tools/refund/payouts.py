"""The payer of last resort: a list that finance exports, pays by hand and marks paid."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.refund.payouts import Payout, Payouts
from membrane.checkpoints.refund.stories import why_on_hold
from membrane.errors import DecisionError
from membrane.policy.gaps import TO_GIVE_WHAT_IS_OWED, stands_in_for
from membrane.policy.refund.history import PAYOUT_LIST
from membrane.state.base import Reason
from membrane.state.case import CaseRow, Status
from membrane.state.journal import JournalLine
from membrane.state.proposal import UNDONE, Effect, EffectState, Receipt
from membrane.state.refund.arguments import OrderArgs
from membrane.state.refund.order import Order, serial
from membrane.tools.refund.payers import Made

MAY_BE_LISTED = "CHECK: an earlier batch may have a row with this id, or for this order. If so, do not pay twice."


class PayoutList:
    name = PAYOUT_LIST
    timeout = timedelta(0)
    key_lifetime = timedelta.max  # The effect's id is unique in the list.
    polled = False

    def __init__(self, db: Database) -> None:
        self._db = db

    def pays(self, order: Order) -> bool:
        return True

    def payment(self, order: Order) -> None:
        return None

    def made_since(self, moment: datetime, *, by_anybody: bool = False) -> list[Made]:
        """Only finance knows more of the list than the database does."""
        return []

    def send(self, effect: Effect) -> Receipt:
        with self._db.write() as tx:
            lost = next((line for line in tx.lost.of(effect.case) if line.effect == effect.id), None)
            note = "" if lost else _note(tx, effect)
            Payouts(tx.session).add(effect.id, batch=lost.batch if lost else None, note=note)
        return Receipt(state=EffectState.PENDING, detail="On the payout list, for finance to pay.")

    def find(self, effect: Effect) -> Receipt | None:
        with self._db.read() as tx:
            row = Payouts(tx.session).get(effect.id)
        return row and Receipt(state=row.state, detail=row.note or "On the payout list, for finance to pay.")

    def export(self, rows: Sequence[Payout]) -> list[Payout]:
        """Claims those of `rows` that are still in no batch, and not on hold, into a new one."""
        with self._db.write() as tx:
            if why := tx.home_values.why_paused():
                raise DecisionError(f"Nothing is exported. {why}")
            free = [row for row in rows if not why_on_hold(tx, tx.cases.get(row.case), row.action)]
            return Payouts(tx.session).put_in_a_batch(free)

    def close(
        self,
        case_id: str,
        *,
        batch: int | None,
        order: str | None,
        paid: bool,
        by: str,
        note: str,
        effect: str | None = None,
    ) -> list[JournalLine]:
        """Records finance's word. A paid row can still be marked failed, as when a transfer bounces.

        Returns the payouts that are newly paid, and that only a journal knows. No proposal has a mail for those.
        """
        state = EffectState.SUCCEEDED if paid else EffectState.FAILED
        word = f"Marked {'paid' if paid else 'failed'} by {by}. {note}".strip()
        with self._db.write() as tx:
            case = tx.cases.get(case_id, lock=True)
            tx.lock("payouts")
            _list_what_was_taken_up(tx, case)
            rows = [row for row in Payouts(tx.session).of(case.id) if batch in (None, row.batch)]
            rows = [row for row in rows if not order or serial(order) == serial(OrderArgs.of(row.action).order)]
            rows = [row for row in rows if effect in (None, row.effect) and row.state is not EffectState.WAIVED]
            if len({row.action.name for row in rows}) == len(rows):  # Of a return's parts, it is about the open ones.
                rows = [row for row in rows if row.state is EffectState.PENDING] or rows
            lost = [line for line in tx.lost.exported_for(case) if batch in (None, line.batch)]
            lost = [line for line in lost if not order or serial(order) == serial(line.order)]
            if lost and not rows:
                if not paid and len({line.order for line in lost}) > 1:
                    raise DecisionError(f"Case {case.id} refunds several orders. Say which order you mean.")
                for line in lost:
                    tx.lost.close(line, state)
                tx.cases.note(case.id, "payout", said := f"The lost payout: {word}")
                if case.status is Status.NEEDS_REVIEW:
                    advice = "Dismiss this case if nothing else is owed." if paid else TO_GIVE_WHAT_IS_OWED
                    text = " ".join([said, *(f"It was {line.money} for {line.order}." for line in lost), advice])
                    tx.cases.set_status(case, case.status, Reason(code=case.reason.code, text=text))
                return [line for line in lost if paid and line.state is EffectState.PENDING]
            if not rows:
                where = f"in batch {batch}" if batch else "on the payout list"
                raise DecisionError(f"Case {case.id} has nothing {where}{f' for order {order}' if order else ''}.")
            if len({row.action.name for row in rows}) < len(rows) or len({row.batch for row in rows}) > 1:
                batches = " or ".join(sorted({str(row.batch) for row in rows if row.batch}))
                raise DecisionError(
                    f"Case {case.id} has been listed before. Say which batch you mean, with --batch {batches}."
                )
            if not paid and len({OrderArgs.of(row.action).order for row in rows}) > 1:
                raise DecisionError(f"Case {case.id} refunds several orders. Say which order you mean.")
            if paid and all(row.state is EffectState.FAILED for row in rows):
                raise DecisionError(f"Case {case.id}'s payout was marked failed. Settle it in the inbox.")
            for row in rows:
                if row.state not in (state, EffectState.FAILED):
                    _close(tx, case, row, state, word)
        return []

    def withhold(self, seen: Payout, why: str) -> None:
        """Takes a row off the list, unless finance has it already. Its case goes to a person."""
        with self._db.write() as tx:
            case = tx.cases.get(seen.case, lock=True)
            tx.lock("payouts")
            if Payouts(tx.session).get(seen.effect) == seen and seen.batch is None:
                _close(tx, case, seen, EffectState.FAILED, why)


def _list_what_was_taken_up(tx: Transaction, case: CaseRow) -> None:
    """A payout that only a journal had as paid never came through the list again. It may still bounce."""
    payouts = Payouts(tx.session)
    for line in tx.lost.of(case.id):
        is_paid = line.batch and line.state is EffectState.SUCCEEDED and tx.lost.is_in_the_ledger(line)
        if is_paid and not payouts.get(line.effect):
            payouts.add(line.effect, batch=line.batch, note="")
            if row := payouts.get(line.effect):
                payouts.close(row, EffectState.SUCCEEDED, "")


def _note(tx: Transaction, effect: Effect) -> str:
    """What finance must know if they may have seen this row's id before."""
    earlier = [row for row in Payouts(tx.session).of(effect.case) if row.action.name == effect.action.name]
    case = tx.cases.get(effect.case)
    lines = tx.lost.of(stands_in_for(case.request_id, case.sender) or case.id)
    lost = [line for line in lines if line.name == effect.action.name]
    tried = [(row.batch, row.state) for row in earlier] + [(line.batch, line.state) for line in lost]
    # It may have been listed again in a time that no journal tells of, even if its case was closed before that.
    gap = tx.lost.gap
    is_older = gap and gap.is_blind and case.created_at <= gap.until
    is_blind = is_older or any(line.kind == "doubt" for line in lines)
    if not is_blind and (failed := sorted(batch for batch, state in tried if batch and state in UNDONE)):
        return f"AGAIN: the row with this id in batch {failed[-1]} was marked as failed."
    return MAY_BE_LISTED if is_blind or tx.lost.doubts(effect.case) else ""


def _close(tx: Transaction, case: CaseRow, row: Payout, state: EffectState, detail: str) -> None:
    Payouts(tx.session).close(row, state, detail)
    effect = tx.ledger.get(row.effect)
    assert effect
    reference = f"batch {row.batch}" if row.batch else None
    tx.ledger.record(effect, Receipt(state=state, reference=reference, detail=detail), check_at=None)
    tx.cases.wake(case)
