"""The lanes that only answer: where things stand, and an answer from the shop's pages."""

from collections.abc import Collection, Sequence
from zoneinfo import ZoneInfo

from membrane.policy.refund.history import describe
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part
from membrane.policy.refund.telling import how_it_stands
from membrane.state.base import Reason
from membrane.state.proposal import Fact
from membrane.state.refund.claims import History, OrderFacts
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_MONEY
from membrane.state.refund.story import CHANGED, DAMAGED, TAKEN_BACK, Story

_OF_REFUNDS = {"settled": "status_refunded", "approved": "status_refunding"}
_ASKED_BEFORE = Reason(code="asked_before", text="The customer was told this a few days ago, and asks again.")


def status(
    kind: str, read: Fact, story: Story, letters: Letters, zone: ZoneInfo, ending: Collection[str]
) -> Part | Reason:
    """Only what is on record. Where the record may not be the whole story, a person answers.

    `ending` has the entries that the same mail changes or takes back.
    """
    found = OrderFacts(**read.value)
    order, history, fill = found.order, found.history, letters.fill
    is_with_a_person = any(entry.stage in ("asked", "in_trouble") or entry.held_by for entry in story.entries)
    if is_with_a_person or history.disputed or history.doubts or history.problem or not order.paid:
        text = f"Order {order.number} has an undecided case, a dispute or a doubt, which no template tells."
        return Reason(code="status_unclear", text=text)
    granted = [entry for entry in reversed(story.entries) if entry.action and entry.ref not in ending]
    settled, still_open = refunded_elsewhere(story, history)
    sums = {"settled": settled, "approved": still_open}
    refunds = [entry for entry in granted if entry.what == "refund" and entry.stage in sums and not entry.why]
    for entry in refunds:
        sums[entry.stage] += entry.money.minor if entry.money else 0
    told = [fill(_OF_REFUNDS[stage], order=order.number, amount=order.money(n)) for stage, n in sums.items() if n]
    others = (entry for entry in granted if entry not in refunds and entry.why not in (CHANGED, DAMAGED, TAKEN_BACK))
    # One paragraph, since a letter says no paragraph twice, and two entries may read alike.
    money = "\n\n".join([*told, *(how_it_stands(entry, order, letters) for entry in others)])
    if kind == "where_refund" and not money:
        return Reason(code="no_refund_on_record", text=f"No refund or return of order {order.number} is on record.")
    goods = [fill("status_cancelled", order=order.number)] if order.cancelled else _by_line(order, letters, zone)
    return Part(
        reason=Reason(code=kind, text=f"The customer is told how order {order.number} stands."),
        label=kind,
        to=order.email,
        says=[*(goods if kind == "where_order" else ()), money, fill("anything_else")],
        facts=[read],
        holds=[_ASKED_BEFORE] * story.was_told,
        context=describe(order, history),
    )


def refunded_elsewhere(story: Story, history: History) -> tuple[int, int]:
    """What has gone back and what is on its way, beyond all that the story's entries tell of."""
    own = [entry for entry in story.entries if entry.in_the_ledger and entry.what in IN_MONEY]
    settled = sum(entry.money.minor for entry in own if entry.money and entry.stage == "settled")
    whole = history.outside + history.ours - sum(entry.money.minor for entry in own if entry.money)
    return (done := max(history.settled - settled, 0)), max(whole - done, 0)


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
