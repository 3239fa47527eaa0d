"""Cancelling an order whose payment was authorised and never captured: there is nothing to refund."""

from collections.abc import Callable

from membrane.policy.refund.amounts import PART_CANCELLATION
from membrane.state.base import Reason
from membrane.state.refund.claims import Claim, Denial, History, Refund
from membrane.state.refund.order import Order
from membrane.state.refund.settings import Clause

_NOTHING_TAKEN = Reason(code="bad_terms", text="None of the payment was captured, so set no amount.")
_PART_UNCAPTURED = Reason(
    code="part_uncaptured",
    text="Only a whole order is cancelled here. Nothing was captured, so take the items off it in Shopify, and reply.",
)


def voiding(
    decided: Callable[..., Refund | Denial | Reason], claim: Claim, order: Order, history: History, clause: Clause
) -> Refund | Denial | Reason:
    """An uncaptured order may be cancelled on the same conditions as a paid one, so it is judged as one."""
    if claim.amount is not None:
        return _NOTHING_TAKEN
    whole, paid = claim.model_copy(update={"amount": order.total}), order.model_copy(update={"paid": True})
    result = decided(whole, paid, history.model_copy(update={"problem": None, "collected": None}), clause)
    return _PART_UNCAPTURED if isinstance(result, Reason) and result.code == PART_CANCELLATION else result
