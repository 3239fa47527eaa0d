"""Whether a granted remedy still stands, now that its order's source says more about tax or about its lines.

Such news changes no figure of the order, so it voids only those grants that it shows to be wrong.
"""

from collections.abc import Collection

from membrane.policy.refund.decide import BY_PERSON
from membrane.policy.refund.history import has_shipping_too_soon
from membrane.policy.refund.intangibles import intangible_among
from membrane.policy.refund.preconditions import order_behind
from membrane.policy.refund.pricing import discrepancy
from membrane.policy.refund.splits import ROUNDING, cost_of
from membrane.state.proposal import Action, Proposal
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.claims import History
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_GOODS


def why_wrong(proposal: Proposal, action: Action, order: Order, order_wide: Collection[str] = ()) -> str | None:
    """`order` is as it reads now. One with other lines than before is for `same_facts` and `why_not_now`."""
    read = order_behind(proposal, action) if action.money else None
    if not read or read[0].number != order.number or read[0].line_keys != order.line_keys:
        return None
    (was, history), args = read, RemedyArgs.of(action)
    if not proposal.holds and (unseen := intangible_among(order, args.units)):
        return unseen[0].text
    has_own_amount = not args.priced and BY_PERSON in proposal.holds
    if has_own_amount or not any(args.units) or args.remedy in IN_GOODS or _tax(was) == _tax(order):
        return None
    if discrepancy(was) or discrepancy(order):
        return None
    then, now = (
        cost_of(each, args.units, history.units, with_shipping=args.shipping, order_wide=order_wide)
        for each in (was, order)
    )
    granted = action.money.minor - args.adjusted_by if action.money and args.priced else then.totals[0]
    if any(abs(total - granted) <= ROUNDING for total in now.totals):
        return None
    return f"By what the order now shows of its tax, these goods cost {order.money(now.totals[0])}."


def has_lost_its_shipping(proposal: Proposal, action: Action, order: Order, history: History) -> bool:
    """For a remedy that awaits no goods. One that does is checked when they come."""
    read = order_behind(proposal, action) if action.money and not action.awaits else None
    return bool(read and read[0].number == order.number and has_shipping_too_soon(action, read[1], history))


def _tax(order: Order) -> object:
    return order.rates or (), order.shipping_tax, [line.tax for line in order.lines]
