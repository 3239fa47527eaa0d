"""The lanes that only answer: where things stand, and an answer from the shop's pages."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

from membrane.policy.refund.history import describe
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part
from membrane.state.base import Reason
from membrane.state.proposal import Fact
from membrane.state.refund.asks import Earlier
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.order import Order

_ASKED_BEFORE = Reason(code="asked_before", text="The customer was told this a few days ago, and asks again.")


def status(kind: str, read: Fact, earlier: Earlier, letters: Letters, zone: ZoneInfo) -> Part | Reason:
    """Only what is on record. Where the record may not be the whole story, a person answers."""
    found = OrderFacts(**read.value)
    order, history, fill = found.order, found.history, letters.fill
    if earlier.is_open or history.remedied or history.disputed or history.doubts or history.problem or not order.paid:
        text = f"Order {order.number} has an open case, another remedy, a dispute or a doubt, which no template tells."
        return Reason(code="status_unclear", text=text)
    sums = {"status_refunded": history.settled, "status_refunding": history.outside + history.ours - history.settled}
    money = [fill(name, order=order.number, amount=order.money(minor)) for name, minor in sums.items() if minor]
    money += [fill("status_return", order=order.number)] * earlier.awaits_return
    if kind == "where_refund" and not money:
        return Reason(code="no_refund_on_record", text=f"No refund or return of order {order.number} is on record.")
    goods = [fill("status_cancelled", order=order.number)] if order.cancelled else _by_line(order, letters, zone)
    return Part(
        reason=Reason(code=kind, text=f"The customer is told how order {order.number} stands."),
        label=kind,
        to=order.email,
        says=[*(goods if kind == "where_order" else ()), *money, fill("anything_else")],
        facts=[read],
        holds=[_ASKED_BEFORE] * earlier.was_told,
        context=describe(order, history),
    )


def _by_line(order: Order, letters: Letters, zone: ZoneInfo) -> list[str]:
    rows = []
    for line in (line for line in order.lines if line.quantity):
        shipped, tracking = line.shipped and order.has_shipped, order.tracking.get(line.sku)
        state = [letters.fill("line_shipped" if shipped else "line_waiting")]
        state += [letters.fill("tracking", tracking=tracking)] * bool(shipped and tracking)
        rows.append(f"  {line.quantity} × {line.name}: {', '.join(state)}")
    dates = {"shipped_on": order.fulfilled_at, "delivered_on": order.delivered_at}
    days = [letters.fill(n, order=order.number, date=at.astimezone(zone).date()) for n, at in dates.items() if at]
    return [letters.fill("status", order=order.number, items="\n".join(rows)), " ".join(days)]


def quoted(quotes: Sequence[str], letters: Letters) -> Part:
    return Part(
        reason=Reason(code="question", text="The customer is answered from the shop's pages."),
        label="question",
        to=letters.requests[0].sender,
        says=[letters.fill("quote", quote="\n".join(f"  {quote}" for quote in quotes)), letters.fill("anything_else")],
    )
