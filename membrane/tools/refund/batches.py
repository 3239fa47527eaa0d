"""Handing the payout list to finance. A row may have waited for days, so its order is read once more first."""

from collections.abc import Callable

from membrane.checkpoints.database import Database
from membrane.checkpoints.refund.payouts import Payout, Payouts
from membrane.policy.refund.history import why_not_now
from membrane.policy.refund.proposals import READ_ORDER
from membrane.state.case import CaseRow
from membrane.state.refund.claims import Reading
from membrane.state.refund.order import order_key
from membrane.tools.executor import Executor
from membrane.tools.refund.payouts import PayoutList
from membrane.tools.refund.tools import as_proposed
from membrane.tools.tiers import OutOfScope


def export(db: Database, executor_of: Callable[[str], Executor], withheld: Callable[[CaseRow], None]) -> list[Payout]:
    """The new batch. `executor_of` gives each graph's, and `withheld` hears of each case that is left out."""
    payouts, sound = PayoutList(db), []
    with db.read() as tx:
        unclaimed = [(row, tx.cases.get(row.case)) for row in Payouts(tx.session).open() if row.batch is None]
    for row, case in unclaimed:
        if why := _reason_to_withhold(db, executor_of(case.graph), case, row):
            payouts.withhold(row, f"Withheld from finance. {why}")
            withheld(case)
        else:
            sound.append(row)
    return payouts.export(sound)


def _reason_to_withhold(db: Database, executor: Executor, case: CaseRow, row: Payout) -> str | None:
    with db.read() as tx:
        effect = tx.ledger.get(row.effect)
        then = effect and as_proposed(tx, effect)
    assert then and row.action.money
    try:
        found = executor.observe(case, READ_ORDER, {"number": order_key(then[0].number)}, offered=[READ_ORDER]).value
    except OutOfScope:
        return "The order now has another address, or is gone from its source."
    if "problem" in found:
        return f"The order can't be read any more. {found['problem']}"
    now = Reading(**found)
    return why_not_now(row.action.money.minor, then, (now.order, now.history))
