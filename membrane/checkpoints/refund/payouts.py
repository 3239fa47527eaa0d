"""The payout list's rows. A row is claimed into one numbered batch, once, and then closed by finance."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, insert, select, update

from membrane.checkpoints.home_values import GAP, HomeValues
from membrane.checkpoints.ledger import Ledger
from membrane.checkpoints.lost import Lost
from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import cases, effects, payouts
from membrane.policy.gaps import stands_in_for
from membrane.state.proposal import Action, EffectState
from membrane.state.refund.arguments import payout_id

_LAST_BATCH = "last batch"  # A mark, for a database that has lost some.
_UNPRINTED = "unprinted:{}"  # One for a batch whose file has yet to be fetched.


class Payout(NamedTuple):
    effect: str
    case: str
    action: Action
    batch: int | None
    state: EffectState
    note: str
    lost_case: str | None = None  # Whose debt it is, if its own case only stands in for that one.

    @property
    def id(self) -> str:
        return payout_id(self.lost_case or self.case, self.action.name)


class Payouts(Rows):
    def get(self, effect: str) -> Payout | None:
        return next(iter(self._where(payouts.c.effect == effect)), None)

    def open(self) -> list[Payout]:
        return self._where(payouts.c.state == EffectState.PENDING)

    def batch(self, number: int) -> list[Payout]:
        """With any that finance had closed in a time which the database has lost, and so only the ledger has again."""
        rows, lost = self._where(payouts.c.batch == number), Lost(self._session)
        lacking = {line.effect for line in (lost.all() if lost.gap else ()) if line.batch == number}
        entered = filter(None, map(Ledger(self._session).get, sorted(lacking - {row.effect for row in rows})))
        return rows + [Payout(each.id, each.case, each.action, number, each.state, "") for each in entered]

    def of(self, case: str) -> list[Payout]:
        return self._where(effects.c.case == case)

    def add(self, effect: str, *, batch: int | None = None, note: str = "") -> None:
        self._lock("payouts")
        if self.get(effect) is None:
            row = {"effect": effect, "batch": batch, "state": EffectState.PENDING, "note": note}
            self._sql.execute(insert(payouts), row)

    def put_in_a_batch(self, checked: Sequence[Payout]) -> list[Payout]:
        """Puts those that are still open, and in no batch, into a new one."""
        self._lock("payouts")
        number = self.last_batch() + 1
        unclaimed = update(payouts).where(payouts.c.batch.is_(None), payouts.c.state == EffectState.PENDING)
        if checked:
            one = unclaimed.where(payouts.c.effect == bindparam("key")).values(batch=number)
            self._sql.execute(one, [{"key": row.effect} for row in checked])
        rows = self.batch(number)
        for row in rows:
            self._note(row.case, "payout", f"Exported in batch {number}.", batch=number)
        self._log(rows)
        return rows

    def last_batch(self) -> int:
        return max(
            self._sql.scalar(select(func.max(payouts.c.batch))) or 0, HomeValues(self._session).get(_LAST_BATCH) or 0
        )

    def skip_to(self, batch: int) -> None:
        """No new batch gets this number, or a lower one."""
        HomeValues(self._session).set(_LAST_BATCH, max(batch, self.last_batch()))

    def put_back(self, row: Payout, batch: int) -> None:
        """Into the batch that the database has lost."""
        self._sql.execute(update(payouts).where(payouts.c.effect == row.effect).values(batch=batch))

    def keep_for_printing(self, batch: int) -> None:
        HomeValues(self._session).set(_UNPRINTED.format(batch), self._era())

    def is_unprinted(self, batch: int) -> bool:
        """A database that has since lost a time can't know that it is."""
        return bool(HomeValues(self._session).get(_UNPRINTED.format(batch)) == self._era())

    def print(self, batch: int) -> bool:
        """Says whether it is the first time."""
        self._lock("payouts")
        if is_first := self.is_unprinted(batch):
            HomeValues(self._session).set(_UNPRINTED.format(batch), None)
            self._log(self.batch(batch))
        return is_first

    def close(self, row: Payout, state: EffectState, note: str) -> None:
        self._sql.execute(update(payouts).where(payouts.c.effect == row.effect).values(state=state, note=note))

    def erase_notes(self, case: str) -> None:
        own = select(effects.c.id).where(effects.c.case == case)
        self._sql.execute(update(payouts).where(payouts.c.effect.in_(own)).values(note=""))

    def _era(self) -> object:
        gap = HomeValues(self._session).get(GAP)
        return gap["until"] if gap else True

    def _log(self, rows: Sequence[Payout]) -> None:
        for row in rows:
            self._session.log(kind="effect", case=row.case, effect=row.effect, batch=row.batch)

    def _where(self, test: ColumnElement[bool]) -> list[Payout]:
        columns = (payouts, *effects.c["case", "action"], *cases.c["request_id", "sender"])
        query = select(*columns).join_from(payouts, effects).join(cases).where(test).order_by(payouts.c.seq)
        return [
            Payout(
                row.effect,
                row.case,
                Action(**row.action),
                row.batch,
                EffectState(row.state),
                row.note,
                stands_in_for(row.request_id, row.sender),
            )
            for row in self._sql.execute(query)
        ]
