"""What a request comes to where it depends on how far the order's parcel has got."""

from collections.abc import Sequence

from membrane.policy.refund.decide import decide
from membrane.policy.refund.delivery import Outlook, travels
from membrane.policy.refund.history import describe
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.parts import Part
from membrane.policy.refund.rules import Rulebook
from membrane.policy.refund.taxes import as_recorded
from membrane.policy.refund.telling import explained
from membrane.state.base import Reason
from membrane.state.proposal import Fact, Proposal
from membrane.state.refund.asks import Ask
from membrane.state.refund.claims import Claim, History, Item, OrderFacts, Refund
from membrane.state.refund.delivery import Delivery
from membrane.state.refund.settings import Clause, RefundPolicy

CHANGED_MIND = "changed_mind"
_NOT_LOST = Reason(code="not_lost", text="The parcel is marked as delivered, or no promise says when it is lost.")
_NO_WISH = Reason(code="no_wish", text="The parcel is lost, and the customer has not said which remedy they want.")
_NOT_LATE = Reason(code="not_late", text="The order doesn't show a guaranteed delivery that is late.")


def is_about_the_parcel(ask: Ask, promises: Delivery) -> bool:
    is_said_to_be_lost = ask.claim and ask.claim.source == "chat" and ask.claim.clause == promises.lost_clause
    return ask.kind == "where_order" or bool(is_said_to_be_lost and ask.kind == "remedy")


def by_its_promises(
    ask: Ask, others: Sequence[Ask], outlook: Outlook, history: History, policy: RefundPolicy
) -> list[Ask]:
    """A question about a lost parcel gets its remedy, and a claim for one that may yet come gets an answer.

    `others` are the mail's other asks about that order.
    """
    order, lost = outlook.order, outlook.promises.lost_clause
    if ask.claim:
        if outlook.is_lost or not (outlook.lost_after or (outlook.leaves_by and not order.has_shipped)):
            return [ask]
        ask = Ask(kind="where_order", order=ask.order, evidence=ask.evidence)
    claimed = {each.claim.clause for each in others if each.claim}
    if order.cancelled:
        return [ask]
    is_lost = outlook.is_lost and not any(history.taken)
    if is_lost and lost in claimed:
        return []
    if is_lost and lost in policy.clauses and not claimed:
        goods = zip(order.goods_keys, order.lines, strict=True)
        items = [Item(sku=key, quantity=line.quantity) for key, line in goods if line.quantity and travels(line, order)]
        return [ask.model_copy(update={"kind": "remedy", "claim": Claim(source="chat", clause=lost, items=items)})]
    late = next((name for name, clause in policy.clauses.items() if clause.shipping_only), None)
    is_made_good = history.shipping and not any(history.taken)  # A return's shipping may be only a part of it.
    if late and outlook.has_missed_its_guarantee and order.shipping and not (is_made_good or claimed):
        return [ask, ask.model_copy(update={"kind": "remedy", "claim": Claim(source="chat", clause=late)})]
    return [ask]


def holds_on(claim: Claim, clause: Clause, outlook: Outlook) -> list[Reason]:
    """Where the shop's promises say that it is too early, or that nothing was promised."""
    if clause.shipping_only and not outlook.has_missed_its_guarantee:
        return [_NOT_LATE]
    is_promised = claim.clause == outlook.promises.lost_clause and outlook.promises != Delivery()
    if is_promised and (outlook.order.delivered_at or not outlook.lost_after):
        return [_NOT_LOST]
    if is_promised and not outlook.is_lost:
        return [Reason(code="not_lost_yet", text=f"The parcel counts as lost only after {outlook.lost_after}.")]
    return [_NO_WISH] * (is_promised and not claim.wishes and len(clause.remedies or ()) > 1)


def holds_on_capped_shipping(refund: Refund, outlook: Outlook) -> list[Reason]:
    """A rule that refunds only the standard rate may not be meant for an express parcel that was late, or lost."""
    cap = next((each for each in refund.adjustments if each.of_shipping), None)
    if not (cap and outlook.has_missed_its_guarantee):
        return []
    text = f"The rule “{cap.rule}” keeps back some of the shipping, though the delivery has missed its guarantee."
    return [Reason(code="guarantee_missed", text=text)]


def lacks_only_a_choice(proposal: Proposal, policy: RefundPolicy, promises: Delivery) -> bool:
    """Whether all that it does is remedy a lost parcel, and it would run alone if they said which way."""
    clause = policy.clauses.get(promises.lost_clause)
    has_both = clause is not None and {"refund", "replacement"} <= {*clause.remedies}
    return has_both and proposal.holds == (_NO_WISH,) and "+" not in proposal.label


def return_instead(read: Fact, book: Rulebook, letters: Letters) -> Part | None:
    """For a cancellation that comes after shipping. None unless all of the order could plainly be returned."""
    found, name = OrderFacts(**read.value), book.clause_for(CHANGED_MIND)
    order, history = as_recorded(found.order), found.history
    if name not in book.policy.clauses:
        return None
    claim, clause = Claim(source="chat", clause=name, wishes=("refund",)), book.policy.clauses[name]
    refund = decide(claim, order, history, clause, arrived=book.arrived, zone=book.zone, policy=book.policy)
    if not isinstance(refund, Refund) or refund.holds:
        return None
    amount = order.money(refund.amount)
    return Part(
        reason=Reason(code="return_offered", text=f"Order {order.number} has left, so the customer may return it."),
        label="return_offered",
        to=order.email,
        says=[
            letters.fill("too_late_to_cancel", order=order.number),
            letters.fill("may_return", order=order.number, amount=amount),
            explained(amount, refund.adjustments, letters),
        ],
        facts=[read],
        context=describe(order, history),
    )
