"""What some units cost, when the order may not say which lines its discount came off, or which bore its tax.

The units are priced under every split that fits. If the prices agree, nobody needs to know which split is true.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from membrane.policy.refund import discounts, taxes
from membrane.policy.refund.pricing import Split, paid_for_shipping, price_units, without_tax
from membrane.policy.refund.rates import TooMany
from membrane.state.base import Reason
from membrane.state.proposal import Change
from membrane.state.refund.order import Order

ROUNDING = 2  # Minor units. Prices this close differ only in where the spare cents fell.
_MOST_SHOWN = 8
_DISCOUNT_UNCLEAR = Reason(
    code="discount_unclear",
    text="The order doesn't say which lines its discount came off. This amount follows the first possibility shown.",
)
_TAX_UNCLEAR = Reason(
    code="tax_unclear",
    text="The order doesn't show how its tax is split among its lines and shipping. "
    "This amount follows the first possibility shown.",
)


class Cost(NamedTuple):
    prices: list[int]  # For each line, under the likeliest split.
    shipping: int
    totals: list[int]  # Under each split.
    holds: list[Reason]
    readings: list[Change]  # For a person to choose from. There are none if the price is certain.
    order: Order  # With its discount and its tax on its lines, as the likeliest split has them.


def cost_of(
    order: Order, units: Sequence[int], taken: Sequence[int], *, with_shipping: bool, order_wide: Collection[str] = ()
) -> Cost:
    def shipping(split: Order) -> int:
        return paid_for_shipping(split) if with_shipping else 0

    def total(split: Order) -> int:
        return sum(price_units(split, units, taken)) + shipping(split)

    ways = discounts.possible(order, units, order_wide)
    before_tax = {way.how: sum(price_units(without_tax(way.order), units, taken)) for way in ways}
    taxed = _with_tax(ways, units, before_tax)
    priced = {way: [(split.how, total(split.order)) for split in splits] for way, splits in taxed.items()}
    totals = [cost for costs in priced.values() for _, cost in costs]
    holds = []
    if _differ(before_tax.values()):
        holds.append(_DISCOUNT_UNCLEAR)
    if any(_differ(cost for _, cost in costs) for costs in priced.values()) or (_differ(totals) and not holds):
        holds.append(_TAX_UNCLEAR)
    likeliest = next(iter(taxed.values()))[0].order
    readings = _shown(order, priced, name_tax=_TAX_UNCLEAR in holds) if holds else []
    return Cost(price_units(likeliest, units, taken), shipping(likeliest), totals, holds, readings, likeliest)


def _with_tax(ways: Sequence[Split], units: Sequence[int], before_tax: dict[str, int]) -> dict[str, list[Split]]:
    """The splits of the tax under each way of taking the discount. Ways that the tax bears out come first.

    The others still count where they give another price, since the true way may be one that was never tried. Their
    lines then bear the rates that were found.
    """
    try:
        found = {way.how: splits for way in ways if (splits := taxes.proven(way.order))}
    except TooMany:
        return {way.how: taxes.guessed(way.order, units) for way in ways}
    if not found:
        return {way.how: taxes.guessed(way.order, units, distrust=taxes.is_described(way.order)) for way in ways}
    covered, likeliest = {before_tax[how] for how in found}, next(iter(found.values()))[0]
    others = (way for way in ways if before_tax[way.how] not in covered)
    return found | {way.how: [taxes.at_the_rates_of(likeliest, way.order)] for way in others}


def _differ(costs: Iterable[int]) -> bool:
    ordered = sorted(costs)
    return ordered[-1] - ordered[0] > ROUNDING


def _shown(order: Order, priced: dict[str, list[tuple[str, int]]], *, name_tax: bool) -> list[Change]:
    """Each way of taking the discount has a row before any has its second."""
    rows = []
    for discount, costs in priced.items():
        seen: list[int] = []
        for tax, cost in costs:
            if len(seen) < _MOST_SHOWN and all(_differ([cost, other]) for other in seen):
                how = ", and ".join(filter(None, [discount, tax if name_tax else ""]))
                rows.append((len(seen), Change(what=f"If {how}", after=str(order.money(cost)))))
                seen.append(cost)
    return [row for _, row in sorted(rows, key=lambda each: each[0])[:_MOST_SHOWN]]
