"""What a claim that the policy covers comes to."""

from collections.abc import Sequence
from fractions import Fraction

from membrane.policy.refund.adjustments import (
    TermsByLine,
    above_the_shipping_limit,
    adjustments_for,
    broken_bundles,
    coming_together,
    fee_for,
    for_gifts_kept,
)
from membrane.policy.refund.clauses import awaits_return
from membrane.policy.refund.history import PAYOUT_LIST, left_of
from membrane.policy.refund.intangibles import names_a_gift_card
from membrane.policy.refund.pricing import discrepancy, line_totals, share
from membrane.policy.refund.splits import cost_of
from membrane.state.base import Reason
from membrane.state.money import decimals
from membrane.state.refund.claims import Claim, History, Refund
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import IN_GOODS, Remedy
from membrane.state.refund.rules import bonus_in
from membrane.state.refund.settings import Clause, RefundPolicy
from membrane.state.refund.story import Entry

PART_CANCELLATION = "part_cancellation"
_SHIPPING_AHEAD = Reason(
    code="shipping_with_awaited", text="This includes shipping, since another case awaits the rest of the order."
)
_NOTHING = Reason(code="nothing_to_refund", text="Nothing was paid for these units, or nothing is left.")


def priced(
    claim: Claim,
    order: Order,
    history: History,
    clause: Clause,
    units: list[int],
    holds: list[Reason],
    policy: RefundPolicy,
    *,
    remedy: Remedy,
    terms: TermsByLine,
) -> Refund | Reason:
    if remedy in IN_GOODS and claim.amount is not None:
        return Reason(code="bad_terms", text=f"With the remedy {remedy} no money goes back, so set no amount.")
    prices, shipping, most, others, unclear, how = [0] * len(units), 0, 0, [], [], ""
    is_part = claim.part or clause.price_difference
    if not discrepancy(order):
        # Goods that another case awaits count only for a return, which is checked again when its parcel comes.
        others_have = history.taken if awaits_return(claim, clause, remedy) else history.units
        every_unit = any(units) and sum(units) + sum(others_have) == sum(line.quantity for line in order.lines)
        with_shipping = (
            clause.refund_shipping
            and every_unit
            and not (history.shipping or is_part or claim.gift or remedy in IN_GOODS)
        )
        cost = cost_of(order, units, history.taken, with_shipping=with_shipping, order_wide=policy.order_wide_codes)
        prices, shipping, most = cost.prices, cost.shipping, max(cost.totals)
        if with_shipping and history.promised:
            holds.append(_SHIPPING_AHEAD)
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
    refund = Refund(
        amount=amount,
        units=tuple(units),
        prices=tuple(prices),
        shipping=shipping,
        remedy=remedy,
        share=how,
        holds=tuple(dict.fromkeys(holds)),
        readings=tuple(others),
    )
    if claim.amount is not None or is_part or remedy in IN_GOODS:
        return refund
    return _adjusted(refund, claim, order, history, terms, is_a_return=awaits_return(claim, clause, remedy))


def late_shipping(claim: Claim, order: Order, history: History, holds: list[Reason], remedy: Remedy) -> Refund | Reason:
    """What was paid for the delivery, and nothing for the goods."""
    if history.shipping and claim.amount is None:
        text = "Another request has the order's shipping, or a part of it. If more is due, set the amount."
        return Reason(code="shipping_refunded", text=text)
    whole = [line.quantity for line in order.lines]
    cost = cost_of(order, whole, [0] * len(whole), with_shipping=True)
    delivery = cost.shipping - order.fees
    if isinstance(amount := _within_what_is_left(claim, order, history, delivery), Reason):
        return amount
    none, holds = (0,) * len(whole), [*holds, *cost.holds, *_split_payment(order, history, amount)]
    shipping = 0 if history.shipping else delivery
    return Refund(amount=amount, units=none, prices=none, shipping=shipping, remedy=remedy, holds=tuple(holds))


def cancellation(
    claim: Claim, order: Order, history: History, units: list[int], holds: list[Reason], terms: TermsByLine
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
    refund = Refund(
        amount=amount,
        units=tuple(units),
        prices=tuple(prices),
        shipping=rest,
        holds=tuple(dict.fromkeys([*holds, *_split_payment(order, history, amount)])),
    )
    return _adjusted(refund, claim, order, history, terms, is_a_return=False) if claim.amount is None else refund


def _adjusted(
    refund: Refund, claim: Claim, order: Order, history: History, terms: TermsByLine, *, is_a_return: bool
) -> Refund | Reason:
    """With the rules' fees and bonus."""
    found = adjustments_for(order, history, terms, refund.units, refund.prices, is_credit=refund.remedy != "refund")
    if isinstance(found, Reason):
        return found
    found, holds = found + above_the_shipping_limit(order, terms, refund.units, refund.shipping), [*refund.holds]
    if is_a_return:
        for_gifts, kept = for_gifts_kept(order, history, terms, refund.units, is_the_buyers=not claim.gift)
        found, holds = [*found, *for_gifts], [*holds, *kept, *broken_bundles(order, history, terms, refund.units)]
        refund = refund.model_copy(update={"together": (*coming_together(order, terms, refund.units, refund.prices),)})
    fees = [each for each in found if each.amount < 0]
    if refund.amount + sum(each.amount for each in fees) <= 0:
        taken = " and ".join(f"{order.money(-each.amount)} by the rule “{each.rule}”" for each in fees)
        text = f"Nothing is left of {order.money(refund.amount)} after {taken}. Set an amount, or deny it."
        return Reason(code="fee_exceeds_refund", text=text)
    amount = refund.amount + sum(each.amount for each in found)
    may_have_a_label = is_a_return or claim.goods == "back"
    for_a_label = fee_for("label_fee", order, history, terms, refund.prices) if may_have_a_label else []
    if isinstance(for_a_label, Reason):
        return for_a_label
    later = next((fee for fee in for_a_label if amount - bonus_in(found) + fee.amount > 0), None)
    return refund.model_copy(
        update={"amount": amount, "adjustments": tuple(found), "holds": tuple(holds), "label_fee": later}
    )


def less_its_label(refund: Refund, labelled: Sequence[Entry]) -> Refund:
    """Its goods have had a label, perhaps with those requests. It costs no more than it did then."""
    if not (now := refund.label_fee):
        return refund
    then = (each for entry in labelled for each in entry.adjustments if each.of_a_label)
    fee = max([now, *then], key=lambda each: each.amount)
    changes = {"amount": refund.amount + fee.amount, "adjustments": (*refund.adjustments, fee), "label_fee": None}
    return refund.model_copy(update=changes)


def after(history: History, refund: Refund) -> History:
    """As the next ask of the same mail finds the order."""
    bonus = bonus_in(refund.adjustments)
    money = 0 if refund.remedy in IN_GOODS else refund.amount - bonus
    changes = {
        "units": tuple(map(sum, zip(history.units, refund.units, strict=True))),
        "shipping": history.shipping or refund.shipping > 0,
        "ours": history.ours + money,
        "planned": history.planned + money,
        "charged": (
            *history.charged,
            *(each.charge for each in refund.adjustments if each.charge),
        ),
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
