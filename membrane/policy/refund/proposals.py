"""The plainest proposals, and what must hold of any before it is carried out."""

from collections.abc import Collection
from typing import Any

from membrane.policy.letters import next_question
from membrane.policy.refund.history import left_of
from membrane.policy.refund.invitations import with_links
from membrane.policy.refund.letters import Letters
from membrane.state.base import Json, Reason, digest
from membrane.state.case import Status
from membrane.state.proposal import Action, Confirmation, Proposal, Use
from membrane.state.refund.arguments import OrderArgs, RemedyArgs, out_of_the_order
from membrane.state.refund.asks import Invitee
from membrane.state.refund.claims import History, Missing
from membrane.state.refund.order import Order, serial

READ_ORDER, READ_CLAUSE, READ_VARIANTS, READ_STORY = "read_order", "read_clause", "read_variants", "read_story"
CANCEL, CHANGE_ADDRESS, ANSWER = "cancel_order", "change_address", "answer_customer"
ORDER_RESOURCE = "order:"  # Begins the name of what a remedy reserves.
REFUSAL = "refusal"  # An argument of a denial's mail: the words of it that say why, for the returns page.
CLOSE_ACCOUNT, JOB = "close_account", "shop_job"
TAKE_BACK, NOTE_TRACKING = "take_back", "note_tracking"  # These act on one of the customer's earlier requests.

RETURN = Confirmation(
    name="return",
    status=Status.AWAITING_RETURN,
    reason=Reason(code="awaiting_return", text="Approved. It is paid once staff confirm that the goods are back."),
)
# They change as an order goes its way, and no amount rests on them.
_INCIDENTAL: tuple[str, ...] = ("address", "tracking", "tags", "promised", "answered", "overruled", "earlier")
_INCIDENTAL += ("shipping_method", "expected_at", "gift_code")
_DETAILS = ("rates", "shipping_tax")  # With the next, they void a grant only where `repricing` says so.
_LINE_DETAILS = ("tax", "physical")
_WANTED = {"order": "order number", "reason": "reason", "items": "items", "address": "address", "details": "details"}


def money_resource(number: str) -> str:
    return f"{ORDER_RESOURCE}{serial(number)}:money"


def cancellation_of(number: str, customer: str) -> Use:
    """What a cancellation reserves, so that an order has only one. Two stores may have the same number."""
    excess = Reason(code="done_already", text=f"Another case has cancelled order {number}, or is cancelling it.")
    return Use(resource=f"cancellation:{digest([serial(number), customer])}", quantity=1, limit=1, excess=excess)


def ask(missing: Missing, letters: Letters, *, asked: int, invitee: Invitee | None = None) -> Proposal | Reason:
    """It goes to the sender, and so has links only to the sender's own orders."""
    wanted = " and ".join(_WANTED[field] for field in missing.fields)
    if not (name := next_question(asked)):
        return Reason(code="asked_enough", text=f"After {asked} questions we still lack the {wanted}.")
    questions = [letters.fill(f"ask_{field}") for field in missing.fields]
    to = letters.requests[0].sender
    own = invitee if invitee and invitee.to == to else None
    return Proposal(
        outcome=Status.NEEDS_INFO,
        reason=Reason(code=f"missing_{missing.fields[0]}", text=f"The customer is asked for the {wanted}."),
        actions=(with_links(name, letters, own, *questions) if own else letters.mail(name, *questions, to=to),),
    )


def reject(letters: Letters, *, by: str, reason: str, reply: str | None, template: str = "rejected") -> Proposal:
    """The reason is for the record. The customer gets `reply`, or a template that names no order."""
    return Proposal(
        outcome=Status.DENIED,
        reason=Reason(code="rejected", text=f"Rejected by {by}: {reason}" if reason else f"Rejected by {by}."),
        actions=(
            letters.mail(f"denial{letters.again}", reply or letters.fill(template), to=letters.requests[0].sender),
        ),
    )


def tool_for(deed: str, history: History, tools: Collection[str]) -> str:
    """The tool with which the order's store does this, if `tools` has one. Otherwise the job of that name."""
    return own if (own := store_tool(history.payer, deed)) in tools else deed


def store_tool(store: str, deed: str) -> str:
    return f"{store}_{deed}"


def may_pay(proposal: Proposal, action: Action, sender: str) -> bool:
    """A remedy's precondition: for the payment of the order that was read, and with its like no more than is left."""
    read = order_behind(proposal, action)
    if read is None or action.money is None:
        return False
    (order, history), args = read, RemedyArgs.of(action)
    givers = (history.payer,) if args.remedy == "refund" else (args.remedy, store_tool(history.payer, args.remedy))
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
    """Whether an order reads as it did. A field that an earlier release didn't read is no change."""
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
