"""The payout list's rows. A row is claimed into one numbered batch, once, and then closed by finance."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, insert, select, update

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import effects, payouts
from membrane.state.proposal import Action, EffectState


class Payout(NamedTuple):
    effect: str
    case: str
    action: Action
    batch: int | None
    state: EffectState
    note: str


class Payouts(Rows):
    def get(self, effect: str) -> Payout | None:
        return next(iter(self._where(payouts.c.effect == effect)), None)

    def open(self) -> list[Payout]:
        return self._where(payouts.c.state == EffectState.PENDING)

    def batch(self, number: int) -> list[Payout]:
        return self._where(payouts.c.batch == number)

    def of(self, case: str) -> list[Payout]:
        return self._where(effects.c.case == case)

    def add(self, effect: str) -> None:
        self._lock("payouts")
        if self.get(effect) is None:
            self._sql.execute(insert(payouts), {"effect": effect, "state": EffectState.PENDING, "note": ""})

    def claim(self, checked: Sequence[Payout]) -> list[Payout]:
        """Puts those that are still open, and in no batch, into a new one."""
        self._lock("payouts")
        number = 1 + (self._sql.scalar(select(func.max(payouts.c.batch))) or 0)
        unclaimed = update(payouts).where(payouts.c.batch.is_(None), payouts.c.state == EffectState.PENDING)
        if checked:
            one = unclaimed.where(payouts.c.effect == bindparam("key")).values(batch=number)
            self._sql.execute(one, [{"key": row.effect} for row in checked])
        rows = self.batch(number)
        for row in rows:
            self._note(row.case, "payout", f"Exported in batch {number}.", batch=number)
        return rows

    def close(self, row: Payout, state: EffectState, note: str) -> None:
        self._sql.execute(update(payouts).where(payouts.c.effect == row.effect).values(state=state, note=note))

    def erase_notes(self, case: str) -> None:
        own = select(effects.c.id).where(effects.c.case == case)
        self._sql.execute(update(payouts).where(payouts.c.effect.in_(own)).values(note=""))

    def _where(self, test: ColumnElement[bool]) -> list[Payout]:
        query = select(payouts, *effects.c["case", "action"]).join_from(payouts, effects).where(test)
        return [
            Payout(row.effect, row.case, Action(**row.action), row.batch, EffectState(row.state), row.note)
            for row in self._sql.execute(query.order_by(payouts.c.seq))
        ]
