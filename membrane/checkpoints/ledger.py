"""The ledger: one row for each attempt at an action, committed before the call, with what it reserves."""

import uuid
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import Select, bindparam, func, insert, or_, select, update

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import effects, reservations
from membrane.policy.progress import AT_ONCE, LONGEST_WAIT
from membrane.state.base import Reason
from membrane.state.case import CaseRow
from membrane.state.proposal import UNDONE, Action, Effect, EffectState, Receipt, Use

_ALL = select(*(effects.c[name] for name in Effect.model_fields)).order_by(effects.c.seq)
_SHARE = reservations.c.resource == bindparam("key")
_ONE = _ALL.where(effects.c.id == bindparam("key"))
_OF = _ALL.where(effects.c.case == bindparam("key"))
_USING = _ALL.where(effects.c.id.in_(select(reservations.c.effect).where(_SHARE)))
_DUE = _ALL.where(or_(effects.c.check_at <= bindparam("key"), effects.c.check_at > bindparam("latest")))
_COUNT = select(func.count()).where(effects.c.case == bindparam("key"))
_CHANGE = update(effects).where(effects.c.id == bindparam("key"))
_HELD = select(func.sum(reservations.c.quantity)).where(_SHARE, reservations.c.held)
_HELD_SINCE = _HELD.where(reservations.c.created_at >= bindparam("since"))


class Ledger(Rows):
    def get(self, effect: str) -> Effect | None:
        return next(iter(self._effects(_ONE, effect)), None)

    def of(self, case: str) -> list[Effect]:
        return self._effects(_OF, case)

    def latest(self, case: str) -> dict[str, Effect]:
        """Each action's last attempt, by name, unless an earlier one is in doubt."""
        attempts = sorted(self.of(case), key=lambda effect: (effect.state is EffectState.UNKNOWN, effect.attempt))
        return {effect.action.name: effect for effect in attempts}

    def is_committed(self, case: str) -> bool:
        """Whether something irreversible, or a job for staff, has happened or still may. Then the proposal stands."""
        return any(
            (effect.irreversible or effect.action.by_staff) and effect.state not in UNDONE for effect in self.of(case)
        )

    def using(self, resource: str) -> list[Effect]:
        """Those that hold a share of it, or once did."""
        return self._effects(_USING, resource)

    def to_check(self) -> list[Effect]:
        return self._effects(_DUE, self._now, latest=self._now + LONGEST_WAIT)

    def passed(self, uses: Iterable[Use]) -> list[Reason]:
        """The limits that these shares would pass. It stays true only while their resources are locked."""
        return [use.excess for use in uses if use.limit is not None and self._held(use) + use.quantity > use.limit]

    def open(self, case: CaseRow, action: Action, uses: Iterable[Use], *, attempt: int, irreversible: bool) -> Effect:
        assert case.proposal
        effect = Effect(
            id=uuid.uuid4().hex,
            case=case.id,
            graph=case.graph,
            action=action,
            seq=1 + (self._sql.scalar(_COUNT, {"key": case.id}) or 0),
            attempt=attempt,
            proposal=case.proposal,
            irreversible=irreversible,
            state=EffectState.SENDING,
            reference=None,
            detail="",
            sends=1,
            created_at=self._now,
            sent_at=self._now,
            check_at=AT_ONCE,
        )
        self._sql.execute(insert(effects), {**dict(effect), "name": action.name, "action": action.plain()})
        held = {"effect": effect.id, "held": True, "created_at": self._now}
        if shares := [{**held, "resource": use.resource, "quantity": use.quantity} for use in uses]:
            self._sql.execute(insert(reservations), shares)
        self._note(case.id, "effect", f"{action.text}: entered in the ledger.", effect=effect.id, attempt=attempt)
        return effect

    def resend(self, effect: Effect) -> Effect:
        self._note(effect.case, "effect", f"{effect.action.text}: sent again under its key.", effect=effect.id)
        return self._change(effect, sends=effect.sends + 1, sent_at=self._now)

    def record(self, effect: Effect, receipt: Receipt, *, check_at: datetime | None) -> Effect:
        """The effect's case must be locked."""
        if (receipt.state in UNDONE) != (effect.state in UNDONE):
            shares = update(reservations).where(reservations.c.effect == effect.id)
            self._sql.execute(shares.values(held=receipt.state not in UNDONE))
        if receipt.state is not effect.state:
            text = f"{effect.action.text}: {receipt.state}. {receipt.detail}".strip()
            self._note(effect.case, "effect", text, effect=effect.id, **receipt.plain())
        known = {"reference": receipt.reference or effect.reference}
        known["result"] = effect.result if receipt.result is None else receipt.result
        return self._change(effect, state=receipt.state, detail=receipt.detail, check_at=check_at, **known)

    def vouch(self, effect: Effect) -> Effect:
        return self._change(effect, vouched=True)

    def _change(self, effect: Effect, **fields: Any) -> Effect:
        self._sql.execute(_CHANGE, {"key": effect.id, **fields})
        return effect.model_copy(update=fields)

    def _held(self, use: Use) -> int:
        query = _HELD_SINCE if use.since else _HELD
        return int(self._sql.scalar(query, {"key": use.resource, "since": use.since}) or 0)

    def _effects(self, query: Select[Any], key: object, **more: object) -> list[Effect]:
        return [Effect(**row) for row in self._sql.execute(query, {"key": key, **more}).mappings()]
