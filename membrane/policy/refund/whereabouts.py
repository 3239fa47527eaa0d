"""The lanes that only answer: where things stand, and an answer from the shop's pages."""

from collections.abc import Collection, Sequence
from functools import partial

from membrane.policy.refund.delivery import Outlook, travels
from membrane.policy.refund.history import describe
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part
from membrane.policy.refund.telling import how_it_stands
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.proposal import Fact
from membrane.state.refund.claims import History, OrderFacts
from membrane.state.refund.remedies import IN_MONEY
from membrane.state.refund.rules import bonus_in
from membrane.state.refund.story import CHANGED, DECIDED_ELSEWHERE, TAKEN_BACK, Story

_OF_REFUNDS = {"settled": "status_refunded", "approved": "status_refunding"}
_ASKED_BEFORE = Reason(code="asked_before", text="The customer was told this a few days ago, and asks again.")


def status(
    kind: str, read: Fact, story: Story, letters: Letters, outlook: Outlook, ending: Collection[str]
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
    others = (
        entry
        for entry in granted
        if entry not in refunds and entry.why not in (CHANGED, TAKEN_BACK, *DECIDED_ELSEWHERE)
    )
    # One paragraph, since a letter says no paragraph twice, and two entries may read alike.
    money = "\n\n".join([*told, *(how_it_stands(entry, story, order, letters) for entry in others)])
    if kind == "where_refund" and not money:
        return Reason(code="no_refund_on_record", text=f"No refund or return of order {order.number} is on record.")
    goods = [fill("status_cancelled", order=order.number)] if order.cancelled else _its_way(outlook, letters)
    if kind == "where_order" and not order.cancelled and (why := _why_no_template_will_do(outlook)):
        return why
    says_when_to_write = (
        kind == "where_order"
        and not order.cancelled
        and (outlook.arrives_by or order.delivered_at or not outlook.has_a_parcel)
    )
    return Part(
        reason=Reason(code=kind, text=f"The customer is told how order {order.number} stands."),
        label=kind,
        to=order.email,
        says=[*(goods if kind == "where_order" else ()), money, None if says_when_to_write else fill("anything_else")],
        facts=[read],
        holds=[_ASKED_BEFORE] * story.was_told,
        context=describe(order, history),
    )


def refunded_elsewhere(story: Story, history: History) -> tuple[int, int]:
    """What has gone back and what is on its way, beyond all that the story's entries tell of."""
    own = [entry for entry in story.entries if entry.in_the_ledger and entry.what in IN_MONEY]
    sums = [(e, e.money.minor - bonus_in(e.adjustments)) for e in own if e.money]
    settled = sum(amount for entry, amount in sums if entry.stage == "settled")
    whole = history.outside + history.ours - history.gifted - sum(amount for _, amount in sums)
    done = max(min(history.settled - settled, whole), 0)
    return done, max(whole - done, 0)


def _why_no_template_will_do(outlook: Outlook) -> Reason | None:
    number = outlook.order.number
    if due := outlook.overdue_since:
        promised = f" It was due to leave by {due}." if outlook.leaves_by else ""
        return Reason(code="overdue_to_leave", text=f"Order {number} should have left by now, and has not.{promised}")
    if outlook.has_a_late_part:
        return Reason(code="parcel_overdue", text=f"A part of order {number} has left, and should have arrived by now.")
    is_late = outlook.arrives_by and outlook.arrives_by < outlook.today and not outlook.order.delivered_at
    if outlook.is_lost or (is_late and not outlook.lost_after):
        return Reason(code="parcel_overdue", text=f"Order {number} should have arrived by now, and may be lost.")
    return None


def _its_way(outlook: Outlook, letters: Letters) -> list[str]:
    """The answer first, then each line, and then what to do if it doesn't come."""
    order, fill = outlook.order, partial(letters.fill, order=outlook.order.number)
    if not (outlook.has_a_parcel or outlook.unsent):
        return [fill("no_parcel")]
    rows = []
    for line in (line for line in order.lines if line.quantity):
        is_sent, tracking = line not in outlook.unsent, order.tracking.get(line.sku) if travels(line, order) else None
        state = [fill("line_waiting" if not is_sent else "line_shipped" if travels(line, order) else "line_digital")]
        state += [fill("tracking", tracking=tracking)] if is_sent and tracking else []
        rows.append(f"  {line.quantity} × {line.name}: {', '.join(state)}")
    lines = fill("status", items="\n".join(rows))
    dates = {"shipped_on": order.fulfilled_at, "delivered_on": order.delivered_at}
    days = " ".join(fill(name, date=at.astimezone(outlook.zone).date()) for name, at in dates.items() if at)
    if order.delivered_at and not outlook.unsent:
        return [days, lines, fill("if_not_found")]
    due, lead = outlook.arrives_by, []
    if outlook.leaves_by:
        lead.append(fill("will_leave" if order.has_shipped else "not_left", date=outlook.leaves_by))
    if due and due < outlook.today:
        lead.append(fill("is_late", date=due))
    elif due:
        lead += [*([] if outlook.unsent else [fill("on_its_way")]), fill("will_arrive", date=due)]
    if_not = fill("if_lost", date=outlook.lost_after) if outlook.lost_after else fill("if_not_come") if due else ""
    return [" ".join(lead), lines, days, if_not]


def quoted(quotes: Sequence[str], letters: Letters) -> Part:
    words = letters.introduced("\n".join(f"  {quote}" for quote in quotes))
    return Part(
        reason=Reason(code="question", text="The customer is answered from the shop's pages."),
        label="question",
        to=letters.requests[0].sender,
        says=[letters.fill("quote", quote=words), letters.fill("anything_else")],
    )


def not_theirs(letters: Letters) -> Part:
    """It says nothing of the order, not even that there is one."""
    return Part(
        outcome=Status.DENIED,
        reason=Reason(code="not_their_order", text="The sender asks how somebody else's order stands."),
        label="not_their_order",
        to=letters.requests[0].sender,
        says=[letters.fill("not_your_order")],
    )
