"""Gathers the rows from which an order's story is told."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.payouts import Payouts
from membrane.policy.arrival import only_thanks
from membrane.policy.refund.actions import TAKE_BACK
from membrane.policy.refund.continuations import called_off_returns, stoppable
from membrane.policy.refund.story import CaseRecord, story_of, unread_words
from membrane.state.case import CLOSED, CaseRow
from membrane.state.proposal import Action, EffectState, Proposal
from membrane.state.refund.arguments import OrderArgs, SequelArgs
from membrane.state.refund.order import Order
from membrane.state.refund.story import Story
from membrane.state.request import Request
from membrane.state.settings import SHOP_GRAPHS

_MOST_CASES = 100  # Of one customer, the latest.


def record_of(tx: Transaction, case: CaseRow) -> CaseRecord:
    proposal, granted = (tx.proposals.current(case) or (None, None))[0], tx.proposals.granted(case)
    effects, is_open = tx.ledger.latest(case.id), case.status not in CLOSED
    has_events = is_open or any(effect.state is EffectState.WAIVED for effect in effects.values())
    return CaseRecord(
        case=case,
        requests=tx.requests.of(case.id),
        turn=tx.requests.turn_of(case.id),
        proposal=proposal,
        is_granted=granted is not None and not granted.proposal.only_asks,
        effects=effects,
        exported={row.effect for row in Payouts(tx.session).of(case.id) if row.batch} if is_open and effects else (),
        events=tx.cases.events(case.id) if has_events else (),
        sent=tx.ledger.of(case.id) if is_open else (),
        is_in_doubt=is_open and bool(tx.lost.gap and tx.lost.doubts(case.id)),
        replaces={name: tx.requests.turn_of(name) for name in _replaced_by(tx, proposal)},
    )


def _replaced_by(tx: Transaction, proposal: Proposal | None) -> Iterator[str]:
    """The cases whose requests it changes, and those that these had changed in their turn."""
    for action in proposal.actions if proposal else ():
        if action.tool == TAKE_BACK and (args := SequelArgs.of(action)).is_replaced and args.case:
            granted = tx.proposals.granted(tx.cases.get(args.case))
            yield from (args.case, *_replaced_by(tx, granted and granted.proposal))


def records_of(
    tx: Transaction, customer: str, asking: CaseRow | None = None, *, only_open: bool = False
) -> list[CaseRecord]:
    """The customer's cases but the one that is `asking`."""
    cases = tx.cases.dealing_with(customer, most=_MOST_CASES, only_open=only_open) if customer else []
    graphs, own = (*SHOP_GRAPHS, asking and asking.graph), asking and asking.id
    return [record_of(tx, case) for case in cases if case.graph in graphs and case.id != own]


def read_story(tx: Transaction, order: Order, zone: ZoneInfo, asking: CaseRow | None = None) -> Story:
    return story_of(order, records_of(tx, order.email, asking), now=tx.now, zone=zone)


def words_holding(tx: Transaction, case: CaseRow, action: Action) -> list[CaseRecord]:
    """The customer's later words, while which that action of the case waits."""
    args = OrderArgs.of(action)
    others = records_of(tx, args.customer, case, only_open=True) if args.order else []
    return unread_words(record_of(tx, case), args.order, args.customer, others) if others else []


def why_on_hold(tx: Transaction, case: CaseRow, action: Action) -> str | None:
    if not (later := words_holding(tx, case, action)):
        return None
    words = " ".join(" ".join(map(_gist, later[0].requests)).split())[:200]
    said = f"has written since, “{words}”" if words else "has asked to change it or take it back"
    until = f"Unless it is stopped, it goes on once case {later[0].case.id} is decided."
    return f"On hold, because the customer {said}. {until}"


def held_by(tx: Transaction, word: CaseRow) -> tuple[CaseRow, Action] | None:
    """An earlier case of the sender's that waits until this one has been read, and what it would then do."""
    for record in records_of(tx, word.sender, word, only_open=True) if "@" in word.sender else []:
        deeds = stoppable(record)
        if deeds and word.id in [later.case.id for later in words_holding(tx, record.case, deeds[0])]:
            return record.case, deeds[0]
    return None


def _gist(request: Request) -> str:
    """Mere thanks hold nothing, so there what matters stands in the subject, the signature or the history."""
    if request.cut_short and only_thanks(request.model_copy(update={"cut_short": False})):
        return f"{request.subject}: {request.full_text or request.text}"
    return request.text or request.subject


def unawaited_deeds(tx: Transaction, record: CaseRecord) -> list[Action]:
    """The returns that were called off, less the goods that have come since or that a changed request has."""
    if not called_off_returns(record):
        return []
    return called_off_returns(record, records_of(tx, record.case.sender, record.case))
