"""The ways in which tax that was added to an order may be split among its lines and its shipping."""

from collections import Counter
from collections.abc import Collection, Sequence
from fractions import Fraction

from membrane.policy.refund.pricing import (
    Split,
    added_tax,
    discrepancy,
    line_totals,
    paid_for_lines,
    share,
    with_taxes,
    without_tax,
)
from membrane.policy.refund.rates import fitting
from membrane.state.refund.order import Order

_HIGHEST_RATE = Fraction(30, 100)  # No country's standard rate is higher.


def for_the_record(order: Order) -> Order:
    """As a case reads it. With tax added it always lists its rates, if only as none."""
    return order.model_copy(update={"rates": order.rates or ()}) if added_tax(order) else order


def as_recorded(order: Order) -> Order:
    """A record from before rates were read can't show what its source knew, so a replay spreads its tax as was done.

    No money moves on that alone, since the order is read anew before anything is paid.
    """
    if order.rates is not None or not added_tax(order) or is_described(order) or discrepancy(order):
        return order
    costs = zip(paid_for_lines(order), paid_for_lines(without_tax(order)), strict=True)
    return with_taxes(order, [gross - net for gross, net in costs])


def proven(order: Order) -> list[Split]:
    """Every split that agrees with each line's tax, or else with the rates. Raises `rates.TooMany`."""
    tax = added_tax(order)
    if not tax:
        return [Split("", order)]
    if _lines_explain(order, tax):
        return [Split("", with_taxes(order, [line.tax or 0 for line in order.lines]))]
    return fitting(order) if sum(rate.amount for rate in order.rates or ()) == tax else []


def _lines_explain(order: Order, tax: int) -> bool:
    """Whether what the lines' own tax leaves can be the shipping's. If not, the column may be for one unit."""
    known = [line.tax for line in order.lines if line.tax is not None]
    rest, rounding = tax - sum(known), (len(known) + 1) // 2
    if abs(rest) <= rounding:
        return True
    if len(known) < len(order.lines) or order.shipping_tax == "none":
        return False
    by_unit = sum((line.tax or 0) * line.quantity for line in order.lines)
    if by_unit == tax and not order.shipping_tax:
        return False
    return 0 < rest <= order.shipping * _HIGHEST_RATE + rounding


def at_the_rates_of(known: Split, order: Order) -> Split:
    """`order` has its discount on other lines than `known`. Each line keeps its rate, so the whole tax may change."""
    before, after = paid_for_lines(without_tax(known.order)), paid_for_lines(without_tax(order))
    borne = [gross - net for gross, net in zip(paid_for_lines(known.order), before, strict=True)]
    taxes = [round(Fraction(tax * now, then or 1)) for tax, then, now in zip(borne, before, after, strict=True)]
    more = sum(taxes) - sum(borne)
    changed = known.order.model_copy(
        update={"lines": order.lines, "total": order.total + more, "tax": known.order.tax + more}
    )
    return Split(known.how, with_taxes(changed, taxes))


def is_described(order: Order) -> bool:
    """Whether the source says more of the tax than its sum."""
    return bool(order.rates) or any(line.tax is not None for line in order.lines)


def guessed(order: Order, units: Sequence[int], *, distrust: bool = False) -> list[Split]:
    """The even splits, and those that favour `units` most and least. If those agree, every split does.

    With `distrust` the order's figures contradict one another, so even what is said to be untaxed may not be.
    """
    bought, asked = Counter[str](), Counter[str]()
    for line, cost, count in zip(order.lines, line_totals(order), units, strict=True):
        if cost and order.subtotal and (line.taxable or distrust):
            bought[line.sku] += line.quantity
            asked[line.sku] += count
    if not bought:
        return [Split("", with_taxes(order, [0] * len(order.lines)))]
    said = None if distrust else order.shipping_tax
    shipping = (False,) if said == "none" or not order.shipping else (True,) if said else (False, True)
    splits = [_on(order, "every line alike", bought, too, distrust) for too in shipping]
    if len(bought) > 1:
        names = {line.sku: line.name for line in order.lines}
        ranked = sorted(bought, key=lambda sku: Fraction(asked[sku], bought[sku]))
        splits += [_on(order, f"only {names[s]} ({s})", [s], shipping[0], distrust) for s in (ranked[0], ranked[-1])]
    if said == "own_rate" and order.shipping:
        splits.append(_on(order, "the goods alone", bought, False, distrust))
    if said != "as_goods" and shipping[-1] and added_tax(order) <= order.shipping * _HIGHEST_RATE:
        splits.append(Split("the tax was on the shipping alone", with_taxes(order, [0] * len(order.lines))))
    return splits


def _on(order: Order, what: str, skus: Collection[str], with_shipping: bool, distrust: bool) -> Split:
    costs = zip(order.lines, line_totals(order), strict=True)
    weights = [cost if line.sku in skus and (line.taxable or distrust) else 0 for line, cost in costs]
    tax, how = added_tax(order), f"the tax was on {what}"
    if with_shipping:
        goods = sum(weights) * order.subtotal // sum(line_totals(order))
        tax, how = share(tax, [goods, order.shipping])[0], f"{how}, and on the shipping"
    return Split(how, with_taxes(order, share(tax, weights)))
