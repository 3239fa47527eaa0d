"""Handing the payout list to finance. A row may have waited for days, so its order is read once more first."""

from collections.abc import Callable, Collection

from membrane.checkpoints.database import Database
from membrane.checkpoints.refund.payouts import Payout, Payouts
from membrane.state.case import CaseRow
from membrane.tools.authority import lapsed
from membrane.tools.executor import Executor
from membrane.tools.refund.payouts import PayoutList


def export(
    db: Database,
    executor_of: Callable[[str], Executor],
    withheld: Callable[[CaseRow], None],
    only: Collection[str] | None,
) -> list[Payout]:
    """The new batch. `executor_of` gives each graph's, and `withheld` hears of each case that is left out."""
    payouts, sound = PayoutList(db), []
    with db.read() as tx:
        rows = [row for row in Payouts(tx.session).open() if row.batch is None and (only is None or row.effect in only)]
        unclaimed = [(row, tx.cases.get(row.case)) for row in rows]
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
        assert effect
        proposal, grant = tx.proposals.of(case.id)[effect.proposal - 1]
        if grant and (why := lapsed(tx, proposal, grant)):
            return why.text
    recheck = executor.authority.tool(row.action).recheck
    assert recheck
    return recheck(case, proposal, row.action)
