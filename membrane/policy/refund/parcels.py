"""Matches what the warehouse has counted with what a case awaits, and says when a return's time is up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import NamedTuple
from zoneinfo import ZoneInfo

from membrane.policy.arrival import arrival
from membrane.policy.refund.continuations import order_of
from membrane.policy.refund.identity import lines_with
from membrane.policy.refund.story import RETURNED, CaseRecord
from membrane.policy.refund.terms import Terms
from membrane.state.base import Reason, digest
from membrane.state.case import Answer
from membrane.state.proposal import Action
from membrane.state.refund.arguments import RemedyArgs, Whence
from membrane.state.refund.claims import Item
from membrane.state.refund.order import serial
from membrane.state.refund.remedies import IN_MONEY
from membrane.state.refund.story import DAMAGED
from membrane.state.request import Request

REMINDED_BEFORE = timedelta(days=3)  # Its last day.
IN_THE_POST = timedelta(days=10)  # For so long after its last day, a parcel may still be on its way.
Counts = dict[str, Counter[int]]  # For each action by its name, units by their line's place in the order.


class Awaited(NamedTuple):
    """One product of a return."""

    order: str
    key: str  # See `Order.goods_keys`.
    name: str
    units: int


def goods_awaited(record: CaseRecord, deeds: Sequence[Action]) -> list[Awaited]:
    counts = Counter[tuple[str, str, str]]()
    for deed in deeds:
        order = order_of(record, deed)
        for key, count in order.goods_in(RemedyArgs.of(deed).lines).items():
            counts[order.number, key, order.goods_names[key]] += count
    return [Awaited(*goods, count) for goods, count in counts.items()]


def every_unit(deeds: Sequence[Action]) -> Counts:
    return {deed.name: +Counter(dict(enumerate(RemedyArgs.of(deed).units))) for deed in deeds}


def matched(
    record: CaseRecord, deeds: Sequence[Action], *lots: Sequence[Item], order: str | None
) -> list[Counts] | Reason:
    """Each lot's units among those of the `deeds`. No unit is matched twice."""
    deeds = [deed for deed in deeds if not order or serial(RemedyArgs.of(deed).order) == serial(order)]
    free, found = every_unit(deeds), []
    for lot in lots:
        found.append(counts := defaultdict[str, Counter[int]](Counter))
        for item in lot:
            places = [(d, at) for d in deeds for at in lines_with(order_of(record, d), item.sku) if at in free[d.name]]
            if len({(order_of(record, d).number, order_of(record, d).goods_keys[at]) for d, at in places}) > 1:
                return _refusal(f"{item.sku} may be any of several. Name the order, or the product.", record, deeds)
            if (left := item.quantity) > sum(free[deed.name][at] for deed, at in places):
                return _refusal(f"That is more of {item.sku} than is awaited.", record, deeds)
            for deed, at in places:
                taken = min(left, free[deed.name][at])
                free[deed.name][at] -= taken
                counts[deed.name][at] += taken
                left -= taken
    return [{name: +units for name, units in counts.items() if +units} for counts in found]


def shared_out(
    record: CaseRecord, deeds: Sequence[Action], lots: Sequence[Sequence[Item]], *, order: str | None
) -> tuple[list[list[Item]], list[list[Item]]]:
    """Of each lot, the units that the `deeds` await, and the others."""
    own, others, most = list[list[Item]](), list[list[Item]](), sum(sum(RemedyArgs.of(d).units) for d in deeds)
    for lot in lots:
        own.append([])
        others.append([])
        for item in lot:
            parts = (item.model_copy(update={"quantity": n}) for n in range(min(item.quantity, most), 0, -1))
            fit = (part for part in parts if not isinstance(matched(record, deeds, *own, [part], order=order), Reason))
            own[-1] += (fitting := [*islice(fit, 1)])
            if rest := item.quantity - sum(part.quantity for part in fitting):
                others[-1].append(item.model_copy(update={"quantity": rest}))
    return own, others


def asked_again(
    record: CaseRecord,
    part: Action,
    *,
    by: str,
    now: datetime,
    goods: Whence = "came",
    as_granted: bool = True,
    is_damaged: bool = False,
) -> tuple[Request, Answer]:
    """A form for that part of a return, as early as the customer's own, and terms that give what it was granted.

    Goods from the "shelf" are those of a remedy that could not be given, so their terms are a refund. Unless
    `as_granted`, the rules price it anew.
    """
    order, args, first = order_of(record, part), RemedyArgs.of(part), record.requests[0]
    items = [Item(sku=key, quantity=count).plain() for key, count in order.goods_in(args.lines).items()]
    wish = {"order": order.number, "items": items, "remedy": args.remedy, "wanted": args.wanted}
    if goods == "shelf":
        wish |= {"remedy": "store_credit" if args.gift else "refund", "wanted": ""}
    state = {DAMAGED: True} if is_damaged or first.fields.get(DAMAGED) else {}
    request = Request(
        id=f"{RETURNED}-{digest([record.case.id, record.case.confirmed, part.name])[:16]}",
        sender=order.email or first.sender,
        channel="form",
        verified=True,
        received_at=now,
        asked_at=arrival(first, record.case),
        text="",
        fields=wish | state | {"reason": _clause_of(record, part), "language": _language_of(record), RETURNED: goods},
        about={"order": order.number},
    )
    has_a_sum = as_granted and args.remedy in IN_MONEY and not args.bonus  # Only the rules can give a bonus.
    amount = part.money.amount if part.money and part.money.minor and has_a_sum else None
    terms = {"goods": "back", "exception": True} if goods == "shelf" else {"goods": "return", "amount": amount}
    return request, Answer(
        by=by, fields=Terms(**wish, **terms, clause=_clause_of(record, part), gift=args.gift).plain()
    )


def dates_of(last_day: date, zone: ZoneInfo) -> tuple[datetime, datetime, datetime]:
    """When its reminder is due, when its last day ends, and when it lapses."""
    end = datetime.combine(last_day + timedelta(days=1), time(), zone)
    return end - timedelta(days=1) - REMINDED_BEFORE, end, end + IN_THE_POST


def _clause_of(record: CaseRecord, deed: Action) -> str:
    return RemedyArgs.of(deed).clause or record.case.about.get("clause") or ""


def _language_of(record: CaseRecord) -> str | None:
    return next((e.action.args["language"] for e in record.effects.values() if "language" in e.action.args), None)


def _refusal(why: str, record: CaseRecord, deeds: Sequence[Action]) -> Reason:
    goods = ", ".join(f"{each.key}={each.units} of order {each.order}" for each in goods_awaited(record, deeds))
    return Reason(code="not_awaited", text=f"{why} Nothing was recorded. Awaited is: {goods or 'nothing'}.")
