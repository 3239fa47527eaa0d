"""The ledger: one row for each attempt at an action, committed before the call, with what it reserves."""

import uuid
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import Select, bindparam, func, insert, or_, select, update

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import effects, reservations
from membrane.policy.progress import AT_ONCE, LONGEST_WAIT
from membrane.state.base import Reason
from membrane.state.case import CaseRow
from membrane.state.journal import JournalLine, fingerprint
from membrane.state.proposal import NO_PROPOSAL, UNDONE, Action, Effect, EffectState, Receipt, Use

_EVER = datetime(1000, 1, 1, tzinfo=UTC)
_ALL = select(*(effects.c[name] for name in Effect.model_fields)).order_by(effects.c.seq)
_SHARE = reservations.c.resource.in_([bindparam("key"), bindparam("other")])
_ONE = _ALL.where(effects.c.id == bindparam("key"))
_OF = _ALL.where(effects.c.case == bindparam("key"))
_USING = _ALL.where(effects.c.id.in_(select(reservations.c.effect).where(_SHARE)))
_DUE = _ALL.where(or_(effects.c.check_at <= bindparam("key"), effects.c.check_at > bindparam("latest")))
_OPEN = insert(effects)
_RESERVE = insert(reservations).returning(reservations.c.held)  # So that several rows are one statement.
_CHANGE = update(effects).where(
    effects.c.id == bindparam("key"), effects.c.state == bindparam("was"), effects.c.sends == bindparam("sent")
)


@cache
def _held(count: int) -> Select[*tuple[Any, ...]]:
    """How much is held of each of that many resources."""
    held = select(func.coalesce(func.sum(reservations.c.quantity), 0)).where(reservations.c.held)
    each = (
        held.where(reservations.c.resource == bindparam(f"key{n}"), reservations.c.created_at >= bindparam(f"since{n}"))
        for n in range(count)
    )
    return select(*(query.scalar_subquery() for query in each))


class Ledger(Rows):
    def get(self, effect: str) -> Effect | None:
        return next(iter(self._effects(_ONE, effect)), None)

    def of(self, case: str) -> list[Effect]:
        session, cache = self._session, self._session.cache_of(case)
        if cache is None:
            return self._effects(_OF, case)
        if cache.effects is None or (session.writes and not session.has_locked_effects):
            cache.effects, session.has_locked_effects = self._effects(_OF, case), True
        return cache.effects

    def latest(self, case: str) -> dict[str, Effect]:
        """Each action's last attempt, by name, unless an earlier one is in doubt."""
        attempts = sorted(self.of(case), key=lambda effect: (effect.state is EffectState.UNKNOWN, effect.attempt))
        return {effect.action.name: effect for effect in attempts if effect.proposal != NO_PROPOSAL}

    def is_beyond_recall(self, case: str) -> bool:
        """Whether something irreversible, or a job for staff, has happened or still may. Then the proposal stands."""
        return any(
            (effect.irreversible or effect.action.by_staff) and effect.state not in UNDONE for effect in self.of(case)
        )

    def using(self, one: str, other: str | None = None) -> list[Effect]:
        """Those that hold a share of either resource, or once did."""
        return self._effects(_USING, one, other=other or one)

    def to_check(self) -> list[Effect]:
        return self._effects(_DUE, self._now, latest=self._now + LONGEST_WAIT)

    def exceeded(self, uses: Iterable[Use], own: Iterable[Effect] = ()) -> list[Reason]:
        """The limits that these shares would exceed. It stays true only while their resources are locked.

        `own` has the effects of the case that wants them.
        """
        if not (limited := [use for use in uses if use.limit is not None]):
            return []
        keys = {f"key{n}": use.resource for n, use in enumerate(limited)}
        starts = {f"since{n}": use.since or _EVER for n, use in enumerate(limited)}
        held = self._sql.execute(_held(len(limited)), keys | starts).one()
        wanted: Counter[str] = Counter()
        for use in limited:
            wanted[use.resource] += use.quantity
        for use in (use for effect in own if effect.state not in UNDONE for use in effect.action.uses):
            wanted[use.resource] -= use.quantity * use.others_only
        return [u.excess for u, n in zip(limited, held, strict=True) if n + wanted[u.resource] > (u.limit or 0)]

    def open(
        self,
        case: CaseRow,
        action: Action,
        uses: Iterable[Use],
        *,
        attempt: int,
        irreversible: bool,
        is_a_notice: bool = False,
        lost: JournalLine | None = None,
        keeps: Collection[str] = (),
    ) -> Effect:
        """With `lost`, the row is that of an attempt which the database had lost, and gets its id and time.

        `keeps` names the arguments of a payment that say nothing of a person, and so may stand in a journal.
        """
        proposal = NO_PROPOSAL if is_a_notice else case.proposal
        assert proposal is not None
        earlier = self.of(case.id)
        effect = Effect(
            id=lost.effect if lost else uuid.uuid4().hex,
            case=case.id,
            graph=case.graph,
            action=action,
            seq=len(earlier) + 1,
            attempt=attempt,
            proposal=proposal,
            irreversible=irreversible,
            state=EffectState.SENDING,
            reference=None,
            detail="",
            sends=1,
            created_at=lost.at if lost else self._now,
            sent_at=lost.at if lost else self._now,
            check_at=AT_ONCE,
        )
        self._sql.execute(_OPEN, {**dict(effect), "name": action.name, "action": action.plain()})
        if cache := self._session.cache_of(case.id):
            cache.effects = [*earlier, effect]
        held = {"effect": effect.id, "held": True, "created_at": self._now}
        if shares := [{**held, "resource": use.resource, "quantity": use.quantity} for use in uses]:
            self._sql.execute(_RESERVE, shares)
        self._note(case.id, "effect", f"{action.text}: entered in the ledger.", effect=effect.id, attempt=attempt)
        kept = {name: value for name, value in action.args.items() if name in keeps and action.uses}
        self._session.log(
            kind="effect",
            case=case.id,
            graph=case.graph,
            effect=effect.id,
            state=(lost and lost.state) or effect.state,
            name=action.name,
            tool=action.tool,
            action=fingerprint(action),
            proposal=None if is_a_notice else case.digest,
            irreversible=irreversible or action.by_staff,
            is_a_job=action.by_staff,
            order=str(kept.get("order") or ""),
            kept=kept,
            money=action.money,
            resources=tuple(use.resource for use in action.uses),
        )
        return effect

    def resend(self, effect: Effect) -> Effect | None:
        if again := self._change(effect, sends=effect.sends + 1, sent_at=self._now):
            self._note(effect.case, "effect", f"{effect.action.text}: sent again under its key.", effect=effect.id)
            self._log(again)
        return again

    def record(self, effect: Effect, receipt: Receipt, *, check_at: datetime | None, **more: bool) -> Effect | None:
        """The effect's case must be locked."""
        known = {"reference": receipt.reference or effect.reference, **more}
        known["result"] = effect.result if receipt.result is None else receipt.result
        recorded = self._change(effect, state=receipt.state, detail=receipt.detail, check_at=check_at, **known)
        if recorded and (receipt.state in UNDONE) != (effect.state in UNDONE):
            shares = update(reservations).where(reservations.c.effect == effect.id)
            self._sql.execute(shares.values(held=receipt.state not in UNDONE))
        if recorded and receipt.state is not effect.state:
            text = f"{effect.action.text}: {receipt.state}. {receipt.detail}".strip()
            self._note(effect.case, "effect", text, effect=effect.id, **receipt.plain())
            self._log(recorded)
        return recorded

    def _log(self, effect: Effect) -> None:
        reference = effect.reference if effect.action.money else None  # Any other may name a person.
        self._session.log(kind="effect", case=effect.case, effect=effect.id, state=effect.state, reference=reference)

    def _change(self, effect: Effect, **fields: Any) -> Effect | None:
        """None, and no change, if the row has moved on since `effect` was read."""
        as_read = {"key": effect.id, "was": effect.state, "sent": effect.sends}
        changed = effect.model_copy(update=fields) if self._sql.execute(_CHANGE, as_read | fields).rowcount else None
        if (cache := self._session.cache_of(effect.case)) and cache.effects:
            cache.effects = [changed if e.id == effect.id else e for e in cache.effects] if changed else None
        return changed

    def _effects(self, query: Select[Any], key: object, **more: object) -> list[Effect]:
        return [Effect(**row) for row in self._sql.execute(query, {"key": key, **more}).mappings()]
