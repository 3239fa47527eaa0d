"""What a case's ledger rows come to in finance's books.

A remedy is booked when it is confirmed. If it bounces, it is booked back on that day, so a closed month stays closed.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import zip_longest
from typing import NamedTuple

from membrane.policy.refund.actions import ORDER_RESOURCE
from membrane.policy.refund.history import PAYOUT_LIST
from membrane.policy.refund.portions import portions_of
from membrane.policy.refund.preconditions import order_behind
from membrane.policy.refund.terms import Terms
from membrane.policy.refund.units import units_in
from membrane.state.case import CaseRow, Event
from membrane.state.proposal import UNDONE, Action, Effect, EffectState, Proposal
from membrane.state.refund.arguments import RemedyArgs, payout_id
from membrane.state.refund.books import Book, Booking, Kept
from membrane.state.refund.order import Order, serial
from membrane.state.refund.remedies import IN_GOODS, IN_MONEY

_OWED = (EffectState.SENDING, EffectState.PENDING, EffectState.BLOCKED, EffectState.FAILED, EffectState.UNKNOWN)


class CaseBooks(NamedTuple):
    case: CaseRow
    effects: Sequence[Effect]
    events: Sequence[Event]
    proposals: Sequence[Proposal]  # In their order.
    kept: Mapping[str, Kept] = {}  # By the effects' ids, once its proposals and its events have been erased.

    def given(self) -> Iterator[Booking]:
        """All that it has ever given, and all that came back."""
        for effect in (effect for effect in self.effects if is_a_remedy(effect.action)):
            remedy, standing = RemedyArgs.of(effect.action).remedy, None
            book: Book = "goods" if remedy in IN_GOODS else "refunds" if remedy == "refund" else "credit"
            for at, state in self._states(effect):
                if standing and state in UNDONE:
                    yield standing.reversed(at)
                    standing = None
                elif not standing and state is EffectState.SUCCEEDED:
                    yield (standing := self._booking(book, at, effect.action, effect))

    def owed_at(self, moment: datetime) -> Iterator[Booking]:
        """The money that was approved and due by then, and not yet confirmed."""
        attempts = {e.action.name: e for e in self.effects if is_a_remedy(e.action) and e.created_at < moment}
        for effect in (each for each in attempts.values() if RemedyArgs.of(each.action).remedy in IN_MONEY):
            states = [state for at, state in self._states(effect) if at < moment]
            if not states or states[-1] in _OWED:
                yield self._booking("owed", effect.created_at, effect.action, effect)

    def awaited(self, deeds: Sequence[Action]) -> Iterator[Booking]:
        for deed in (deed for deed in deeds if RemedyArgs.of(deed).remedy in IN_MONEY):
            yield self._booking("awaited", self.case.created_at, deed, None)

    def to_keep(self) -> dict[str, Kept]:
        return {
            each.id: Kept(
                booking=self._booking("owed", each.created_at, each.action, each), states=(*self._states(each),)
            )
            for each in self.effects
            if is_a_remedy(each.action)
        }

    def _states(self, effect: Effect) -> list[tuple[datetime, EffectState]]:
        noted = [
            e for e in self.events if e.kind == "effect" and e.data.get("effect") == effect.id and "state" in e.data
        ]
        earlier = self.kept[effect.id].states if effect.id in self.kept else ()
        if noted or earlier or effect.state is EffectState.SENDING:
            return [*earlier, *((event.at, EffectState(event.data["state"])) for event in noted)]
        return [(effect.sent_at, effect.state)]

    def _booking(self, book: Book, at: datetime, action: Action, effect: Effect | None) -> Booking:
        assert action.money
        if effect and effect.id in self.kept:
            return self.kept[effect.id].booking.model_copy(update={"book": book, "at": at})
        args, earlier = RemedyArgs.of(action), self.proposals[: effect.proposal if effect else None]
        proposal = next((each for each in reversed(earlier) if order_behind(each, action)), None)
        order, history = (proposal and order_behind(proposal, action)) or (None, None)
        before = [history.taken if history else (), *(each.units for each in self._given_before(args, effect))]
        taken = [sum(counts) for counts in zip_longest(*before, fillvalue=0)]
        is_at_a_provider = args.remedy == "refund" and action.tool != PAYOUT_LIST
        return Booking(
            book=book,
            at=at,
            begun_at=effect.created_at if effect else at,
            case=self.case.id,
            order=args.order,
            reason=args.clause or self._clause(args, order),
            currency=action.money.currency,
            portions=tuple(portions_of(action, order, taken)),
            payer="staff" if action.by_staff else action.tool,
            reference=(effect and effect.reference) or "",
            listed_by=action.tool if is_at_a_provider else args.recorded_in,
            marker=effect.id if effect and is_at_a_provider else payout_id(self.case.id, action.name),
        )

    def _given_before(self, args: RemedyArgs, effect: Effect | None) -> list[RemedyArgs]:
        """For other parcels, or other asks, of the same order."""
        earlier = (e for e in self.effects if is_a_remedy(e.action) and e.state not in UNDONE)
        own = [RemedyArgs.of(e.action) for e in earlier if effect is None or e.seq < effect.seq]
        return [each for each in own if each.order == args.order]

    def _clause(self, args: RemedyArgs, order: Order | None) -> str:
        """Of the ask that names these goods. A later parcel's proposal has no asks of its own."""
        basis = next((each.basis for each in reversed(self.proposals) if each.basis.get("asks")), {})
        asks = Terms.model_validate(basis).asks or ()
        claims = [ask.claim for ask in asks if ask.claim and serial(ask.order) == serial(args.order)]
        fitting = [c for c in claims if order and units_in(c.items, order) & order.goods_in(args.lines)] or claims
        return fitting[0].clause if fitting else self.case.about.get("clause") or ""


def is_a_remedy(action: Action) -> bool:
    """A graph of the user's own may move money too."""
    return action.money is not None and any(use.resource.startswith(ORDER_RESOURCE) for use in action.uses)
