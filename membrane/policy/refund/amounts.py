"""What a claim that the policy covers comes to."""

from collections.abc import Sequence
from fractions import Fraction

from membrane.policy.refund.clauses import remedy_for
from membrane.policy.refund.history import PAYOUT_LIST, left_of
from membrane.policy.refund.intangibles import names_a_gift_card
from membrane.policy.refund.pricing import discrepancy, line_totals, share
from membrane.policy.refund.splits import cost_of
from membrane.state.base import Reason
from membrane.state.money import decimals
from membrane.state.refund.claims import Claim, History, Refund
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_GOODS
from membrane.state.refund.settings import Clause, RefundPolicy

PART_CANCELLATION = "part_cancellation"
_NOTHING = Reason(code="nothing_to_refund", text="Nothing was paid for these units, or nothing is left.")


def priced(
    claim: Claim,
    order: Order,
    history: History,
    clause: Clause,
    units: list[int],
    holds: list[Reason],
    policy: RefundPolicy,
) -> Refund | Reason:
    if isinstance(remedy := remedy_for(claim, clause), Reason):
        return remedy
    if remedy in IN_GOODS and claim.amount is not None:
        return Reason(code="bad_terms", text=f"With the remedy {remedy} no money goes back, so set no amount.")
    prices, shipping, most, others, unclear, how = [0] * len(units), 0, 0, [], [], ""
    is_part = claim.part or clause.price_difference
    if not discrepancy(order):
        every_unit = any(units) and sum(units) + sum(history.units) == sum(line.quantity for line in order.lines)
        with_shipping = (
            clause.refund_shipping and every_unit and not (history.shipping or is_part or remedy in IN_GOODS)
        )
        cost = cost_of(order, units, history.taken, with_shipping=with_shipping, order_wide=policy.order_wide_codes)
        prices, shipping, most = cost.prices, cost.shipping, max(cost.totals)
        if remedy not in IN_GOODS:
            others, unclear = cost.readings, cost.holds
    due = sum(prices) + shipping
    if is_part and claim.amount is None:
        part = _difference(order, units, prices, policy) if clause.price_difference else _kept(claim, clause, due)
        if isinstance(part, Reason):
            return part
        due, how = part
    if isinstance(amount := _within_what_is_left(claim, order, history, due), Reason):
        return amount
    if claim.amount and 0 < most < claim.amount:
        text = f"{order.money(amount)} is more than the {order.money(most)} that these goods cost."
        holds.append(Reason(code="above_the_price", text=text))
    if claim.amount is None:  # Otherwise a person has chosen.
        holds += unclear
    holds += _split_payment(order, history, amount) if remedy == "refund" else []
    return Refund(
        amount=amount,
        units=tuple(units),
        prices=tuple(prices),
        shipping=shipping,
        remedy=remedy,
        share=how,
        holds=tuple(dict.fromkeys(holds)),
        readings=tuple(others),
    )


def cancellation(
    claim: Claim, order: Order, history: History, units: list[int], holds: list[Reason]
) -> Refund | Reason:
    """All that was paid goes back: shipping, and any tip and duties too."""
    if units != [line.quantity for line in order.lines] or claim.part:
        text = (
            "Only a whole order is cancelled here. Take the items off it yourself, and answer with them to refund them."
        )
        return Reason(code=PART_CANCELLATION, text=text)
    if claim.wishes and "refund" not in claim.wishes:
        return Reason(code="remedy_not_allowed", text=f"A cancellation is refunded, and they want {claim.wishes[0]}.")
    if isinstance(amount := _within_what_is_left(claim, order, history, order.total), Reason):
        return amount
    prices, rest = [0] * len(units), 0
    if not discrepancy(order):
        prices = cost_of(order, units, history.units, with_shipping=True).prices
        rest = order.total - sum(prices)
    return Refund(
        amount=amount,
        units=tuple(units),
        prices=tuple(prices),
        shipping=rest,
        holds=tuple(dict.fromkeys([*holds, *_split_payment(order, history, amount)])),
    )


def after(history: History, refund: Refund) -> History:
    """As the next ask of the same mail finds the order."""
    money = refund.amount * (refund.remedy not in IN_GOODS)
    changes = {
        "units": tuple(map(sum, zip(history.units, refund.units, strict=True))),
        "shipping": history.shipping or refund.shipping > 0,
        "ours": history.ours + money,
        "planned": history.planned + money,
    }
    return history.model_copy(update=changes)


def _within_what_is_left(claim: Claim, order: Order, history: History, due: int) -> int | Reason:
    left = left_of(order, history)
    amount = min(due, left) if claim.amount is None else claim.amount
    if amount > left:
        text = f"{order.money(amount)} is more than the {order.money(left)} left on order {order.number}."
        return Reason(code="more_than_is_left", text=text)
    return amount if amount > 0 else _NOTHING


def _kept(claim: Claim, clause: Clause, price: int) -> tuple[int, str] | Reason:
    if clause.keep_percent is None:
        text = f"The customer wants a part of the price, and {claim.clause} has no keep_percent. Set the amount."
        return Reason(code="no_share", text=text)
    return (price * clause.keep_percent + 50) // 100, f"{clause.keep_percent}% for keeping it"


def _difference(
    order: Order, units: Sequence[int], prices: Sequence[int], policy: RefundPolicy
) -> tuple[int, str] | Reason:
    """From what each unit really cost down to its price now, with that share of its tax."""
    now, due = policy.prices.get(order.currency, {}), Fraction()
    for line, goods, count, paid in zip(
        order.lines, share(order.subtotal, line_totals(order)), units, prices, strict=True
    ):
        if not count:
            continue
        lower = Fraction(now[line.sku]) * 10 ** decimals(order.currency) * line.quantity if line.sku in now else goods
        if lower >= goods:
            text = f"[refund.prices] has no {order.currency} price for {line.sku} below what was paid."
            return Reason(code="no_lower_price", text=text)
        due += paid * Fraction(goods - lower) / goods
    return round(due), "The difference to the price now"


def _split_payment(order: Order, history: History, amount: int) -> list[Reason]:
    """A provider that knows each tender repays them all when all that is left goes back."""
    if len(order.tenders) > 1:
        text = f"It was paid with {' and '.join(order.tenders)}, and the order doesn't say how much with each."
    elif history.tenders and amount != left_of(order, history):
        text = f"It was paid with {' and '.join(history.tenders)}. The first is repaid in full before the next."
    elif history.payer == PAYOUT_LIST and names_a_gift_card(order.payment_method):
        text = f"It was paid with {order.payment_method}. Finance must put it back there, and not pay it in money."
    else:
        return []
    return [Reason(code="split_payment", text=text)]
