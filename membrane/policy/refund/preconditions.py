"""What must hold of an action, and of the facts behind it, at the moment that it is carried out."""

from typing import Any

from membrane.policy.refund.actions import READ_ORDER, store_tool
from membrane.policy.refund.history import left_of
from membrane.state.base import Json
from membrane.state.proposal import Action, Proposal
from membrane.state.refund.arguments import OrderArgs, RemedyArgs, out_of_the_order
from membrane.state.refund.claims import History
from membrane.state.refund.order import Order

# They change as an order goes its way, and no amount rests on them.
_INCIDENTAL: tuple[str, ...] = ("address", "tracking", "tags", "promised", "answered", "overruled", "earlier")
_INCIDENTAL += ("shipping_method", "expected_at", "gift_code", "tax_in_shipping")
_DETAILS = ("rates", "shipping_tax")  # With the next, they void a grant only where `repricing` says so.
_LINE_DETAILS = ("tax", "physical")


def may_pay(proposal: Proposal, action: Action, sender: str) -> bool:
    """A remedy's precondition: for the payment of the order that was read, and with its like no more than is left."""
    read = order_behind(proposal, action)
    if read is None or action.money is None:
        return False
    (order, history), args = read, RemedyArgs.of(action)
    givers = (history.payer,) if args.remedy == "refund" else (args.remedy, store_tool(history.store, args.remedy))
    alike = {a.name: out_of_the_order(a) for a in (*proposal.actions, action) if OrderArgs.of(a).order == order.number}
    return (
        action.tool in givers
        and not (args.gift and args.remedy == "refund")
        and (args.payment, action.money.currency) == (order.payment_reference, order.currency)
        and 0 < out_of_the_order(action) <= sum(alike.values()) <= left_of(order, history)
    )


def may_do(proposal: Proposal, action: Action, sender: str) -> bool:
    """The precondition of any other action: it is about the requester, or an order that was read and its customer."""
    args = OrderArgs.of(action)
    if not args.order:
        return args.customer == sender
    read = order_behind(proposal, action)
    if read is None:
        return False
    order = read[0]
    return args.customer == order.email and (action.by_staff or args.payment == order.payment_reference)


def may_write(proposal: Proposal, action: Action, sender: str) -> bool:
    """A mail's precondition: to the order's address if the proposal read an order, else to the sender."""
    addresses = {read["order"]["email"] for read in _orders_read(proposal)} or {sender}
    return addresses == {action.args["to"]}


def order_behind(proposal: Proposal, action: Action) -> tuple[Order, History] | None:
    """The action's order, as the proposal read it."""
    number = OrderArgs.of(action).order
    read = next((r for r in _orders_read(proposal) if r["order"]["number"] == number), None)
    return (Order(**read["order"]), History(**read["history"])) if read else None


def same_facts(then: Json, now: Json) -> bool:
    """Whether an order reads as it did, in each field that it had `then`.

    A stored reading lacks the fields that its release didn't know, and those that were at their default. Of those only
    `shelved` counts, since goods that have come back since change what is awaited.
    """
    if "order" not in then or "order" not in now:
        return then == now
    return not now.get("voids_grant") and all(
        _figures(name, now[part].get(name)) == _figures(name, value)
        for part in ("order", "history")
        for name, value in ({"shelved": None} | then[part]).items()
        if name not in (*_INCIDENTAL, *_DETAILS)
    )


def _figures(name: str, value: Any) -> object:
    if name != "lines":
        return value
    return [{key: cell for key, cell in line.items() if key not in _LINE_DETAILS} for line in value]


def _orders_read(proposal: Proposal) -> list[Json]:
    return [fact.value for fact in proposal.facts if fact.tool == READ_ORDER and "order" in fact.value]
