"""The lanes for a word about an earlier request: the customer takes it back, or gives its parcel's tracking number."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from membrane.policy.refund.actions import NOTE_TRACKING, TAKE_BACK
from membrane.policy.refund.history import describe
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part, news
from membrane.policy.refund.telling import entry_named
from membrane.policy.refund.units import units_in
from membrane.state.base import Reason
from membrane.state.proposal import Action, EffectState, Fact
from membrane.state.refund.arguments import SequelArgs
from membrane.state.refund.asks import Ask
from membrane.state.refund.claims import Claim, History, OrderFacts, Refund
from membrane.state.refund.order import Order
from membrane.state.refund.story import CHANGED, SET_ASIDE, Entry, Story, units_of


def why_too_late(entry: Entry | None, ref: str) -> Reason | None:
    if entry and entry.may_stop:
        return None
    text = f"The customer changes or takes back what case {ref.partition(':')[0]} was for"
    if entry and entry.stage in ("called_off", "asked"):
        why = "which has been called off" if entry.stage == "called_off" else "which waits for a person"
        return Reason(code="too_late", text=f"{text}, {why}. Look at that case.")
    why = "its goods may have come, finance or a provider may have it, or it is done"
    return Reason(code="too_late", text=f"{text}, which can't simply be stopped. Look at that case: {why}.")


def why_not_simply(entry: Entry, of_its_case: Story, in_its_place: Sequence[Claim], order: Order) -> Reason | None:
    """Whether calling it off would leave the shop with goods and money, or drop more than the customer means."""
    had, what = Counter(entry.units), f"The customer changes or takes back what case {entry.case} was for"
    asked = sum((units_in(claim.items, order) for claim in in_its_place if not claim.part), Counter[str]())
    came_meanwhile = (e for e in of_its_case.without([entry.ref]).entries if e.goods and e.is_open)
    if any(not each.in_the_ledger and had & Counter(each.units) for each in came_meanwhile):
        return Reason(code="goods_here", text=f"{what}, and a part of its goods has come since. Settle both parts.")
    if (entry.goods or entry.tracking) and not had <= asked:
        where = "here" if entry.goods else "in the post"
        return Reason(code="goods_here", text=f"{what}, and its goods are {where}. Settle what becomes of them.")
    if entry.has_a_set_amount and any(claim.source != "person" for claim in in_its_place):
        return Reason(code="amount_was_set", text=f"{what}. Staff had set {entry.money} for that, so set the amount.")
    named = sum((units_in(claim.items, order) for claim in in_its_place), Counter[str]())
    if not had <= named and any(c.source == "chat" and entry.what not in c.wishes[:1] for c in in_its_place):
        return Reason(code="takes_back_a_part", text=f"{what}, and names only some of its goods. The rest may stand.")
    return None


def drops_the_fee(entry: Entry, story: Story, refund: Refund) -> Reason | None:
    """One part of a return bears the fee for all. What takes its place may have none, while the rest is refunded."""
    rest = (each for each in story.without([entry.ref]).entries if each.case == entry.case)
    is_dropped = {each.charge for each in entry.adjustments} - {each.charge for each in refund.adjustments} - {""}
    if is_dropped and any(each.what == "refund" and each.stage != "called_off" for each in rest):
        text = f"This replaces the part of case {entry.case} that bore its fee, so the rest is refunded with none."
        return Reason(code="drops_the_fee", text=text)
    return None


def beyond_its_reach(story: Story, order: Order) -> list[Ask]:
    """A claim for the whole order can't have goods that await another remedy. They stay asked, for a person."""
    asks = []
    for entry in story.entries:
        if entry.is_open and entry.units and entry.action and entry.what != "refund":
            goods = ", ".join(f"{count} × {order.goods_names.get(key, key)}" for key, count in entry.units.items())
            what = entry.what.replace("_", " ")
            text = f"They also mean {goods}, whose {what} is open in case {entry.case}. Stop that, and refund them."
            asks.append(Ask(kind="for_staff", left=Reason(code="some_awaited", text=text)))
    return asks


def taking_back(entry: Entry, order: Order, suffix: str, *, is_replaced: bool = False) -> Action:
    what = entry.what.replace("_", " ") if entry.action else "request"
    money = f" of {entry.money}" if entry.money else ""
    text = f"Call off the {what}{money} in case {entry.case}"
    return _on(entry, order, TAKE_BACK, suffix, text, is_replaced=is_replaced)


def taken_back(entry: Entry, read: Fact, letters: Letters, suffix: str) -> Part:
    order = Order(**read.value["order"])
    said = [
        letters.fill("called_off_taken_back"),
        letters.fill("outcome_dropped", action=entry_named(entry, order, letters)),
    ]
    return _part(taking_back(entry, order, suffix), read, letters, suffix, *said)


def tracked(entry: Entry | None, number: str, read: Fact, letters: Letters, suffix: str) -> Part | Reason:
    if not (entry and entry.stage == "awaited"):
        return Reason(code="no_return", text="The customer gives a tracking number, and no such return is awaited.")
    order = Order(**read.value["order"])
    text = f"Note the tracking number {number} on the return in case {entry.case}"
    deed = _on(entry, order, NOTE_TRACKING, suffix, text, tracking=number)
    return _part(deed, read, letters, suffix, letters.fill("tracking_noted", order=order.number, tracking=number))


def _on(entry: Entry, order: Order, tool: str, suffix: str, text: str, **more: Any) -> Action:
    whose = {"order": order.number, "customer": order.email, "payment": order.payment_reference}
    args = SequelArgs(**whose, case=entry.case, action=entry.action, **more)
    return Action(name=f"{tool}{suffix}", tool=tool, args=args.plain(), text=text, only_prepares=args.is_replaced)


def _part(deed: Action, read: Fact, letters: Letters, suffix: str, *said: str) -> Part:
    found = OrderFacts(**read.value)
    return Part(
        reason=Reason(code=deed.tool, text=f"{deed.text}."),
        label=deed.tool,
        to=found.order.email,
        deeds=[deed],
        news=[news(f"reply{suffix}", deed, EffectState.SUCCEEDED, letters, *said, to=found.order.email)],
        facts=[read],
        context=describe(found.order, found.history),
    )


def with_earlier_fees(
    history: History, story: Story, claim: Claim, order: Order, of: str
) -> tuple[History, list[Entry]]:
    """What a return of the same goods has been charged already, and those of its entries that have had a label.

    That return is the one which the claim is in place `of`, or one that was called off.
    """
    goods = units_in(claim.items, order)
    same = [e for e in story.entries if (e.ref == of or e.stage == "called_off") and goods & Counter(e.units)]
    labelled, cases = [entry for entry in same if entry.has_label], {entry.case for entry in same}
    if not (of or labelled or claim.goods):
        return history, []
    parts = [e for e in story.entries if e.case in cases and e.ref != of]
    changed = units_of(e for e in parts if e.why == CHANGED)  # Their fee has gone with them.
    parts += [e for e in story.entries if e.ref != of and changed & Counter(e.units)]
    standing = (e for e in parts if e.stage != "called_off" or (e.why in SET_ASIDE and e not in same))
    fees = [each.charge for entry in standing for each in entry.adjustments if each.charge]
    return history.model_copy(update={"charged": (*history.charged, *fees)}), labelled
