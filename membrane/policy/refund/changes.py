"""The lanes that change something and move no money: a new address, and closing an account."""

from collections.abc import Collection, Mapping

from membrane.policy.refund.actions import CHANGE_ADDRESS, CLOSE_ACCOUNT, tool_for
from membrane.policy.refund.delivery import Outlook
from membrane.policy.refund.history import REFUNDS_UNKNOWN, describe
from membrane.policy.refund.in_store import why_not_there
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part, news
from membrane.state.base import Reason
from membrane.state.proposal import Action, Change, EffectState, Fact
from membrane.state.refund.arguments import ChangeArgs, OrderArgs
from membrane.state.refund.asks import NewAddress
from membrane.state.refund.claims import OrderFacts

_STAGES = {"notice": EffectState.PENDING, "reply": EffectState.SUCCEEDED}


def readdressed(
    address: NewAddress | str, read: Fact, outlook: Outlook, letters: Letters, tools: Collection[str], suffix: str
) -> Part | Reason:
    """A new address for an order. One that its store can't be given is a job for staff."""
    found = OrderFacts(**read.value)
    order, history = found.order, found.history
    if order.cancelled or order.has_shipped:
        return Reason(code="already_shipped", text=f"Order {order.number} has been shipped or cancelled already.")
    holds = [doubt for doubt in history.doubts if doubt.code == REFUNDS_UNKNOWN]
    tool, written = CHANGE_ADDRESS, str(address)
    if isinstance(address, NewAddress):
        if order.country and address.country not in ("", order.country):
            text = "The new address is in another country, with other tax and postage."
            return Reason(code="other_country", text=text)
        tool = tool_for(CHANGE_ADDRESS, history, tools)
        written = ", ".join(filter(None, [written, order.country or address.country]))
        if (
            tool != CHANGE_ADDRESS
            and history.in_store
            and (why := why_not_there(address, order.country, history.in_store))
        ):
            tool, holds = CHANGE_ADDRESS, [why]
    args = ChangeArgs(order=order.number, customer=order.email, payment=order.payment_reference, address=address)
    text = f"Change the address of order {order.number} to {written}"
    deed = Action(name=f"address{suffix}", tool=tool, args=args.plain(), text=text, by_staff=tool == CHANGE_ADDRESS)
    facts = {"order": order.number, "address": written}
    words = {"notice": letters.fill("address_pending", **facts), "reply": letters.fill("address_done", **facts)}
    if outlook.leaves_by and outlook.arrives_by and not outlook.is_overdue:
        when = [letters.fill("not_left", order=order.number, date=outlook.leaves_by)]
        when.append(letters.fill("will_arrive", order=order.number, date=outlook.arrives_by))
        words["notice" if deed.by_staff else "reply"] += f"\n\n{' '.join(when)}"
    return Part(
        reason=Reason(code="address", text=f"Order {order.number} gets a new address."),
        label="address",
        to=order.email,
        deeds=[deed],
        news=_news(deed, words, letters, order.email, suffix),
        facts=[read],
        holds=holds,
        context=describe(order, history),
        changes=[Change(what=f"Address of order {order.number}", before=order.address, after=written)],
    )


def account_readdressed(address: NewAddress | str, letters: Letters, suffix: str) -> Part:
    args = ChangeArgs(customer=letters.requests[0].sender, address=address)
    text = f"Change the address of the account to {address}"
    job = Action(name=CHANGE_ADDRESS, tool=CHANGE_ADDRESS, args=args.plain(), text=text, by_staff=True)
    what = letters.fill("action_change_address", address=str(address))
    return _on_the_account(job, what, Change(what="Address of the account", after=str(address)), letters, suffix)


def account_closed(letters: Letters, suffix: str) -> Part:
    args = OrderArgs(customer=letters.requests[0].sender)
    job = Action(name=CLOSE_ACCOUNT, tool=CLOSE_ACCOUNT, args=args.plain(), text="Close the account", by_staff=True)
    what = letters.fill("action_close_account")
    return _on_the_account(job, what, Change(what="The account", before="open", after="closed"), letters, suffix)


def _on_the_account(job: Action, what: str, change: Change, letters: Letters, suffix: str) -> Part:
    """`what` names the job in the customer's language."""
    words = {"notice": letters.fill("outcome_pending", action=what), "reply": letters.fill("outcome_done", action=what)}
    return Part(
        reason=Reason(code=job.tool, text=f"{job.text}."),
        label=job.tool,
        to=letters.requests[0].sender,
        deeds=[job],
        news=_news(job, words, letters, letters.requests[0].sender, suffix),
        changes=[change],
    )


def _news(deed: Action, words: Mapping[str, str], letters: Letters, to: str, suffix: str) -> list[Action]:
    return [news(f"{name}{suffix}", deed, state, letters, words[name], to=to) for name, state in _STAGES.items()]
