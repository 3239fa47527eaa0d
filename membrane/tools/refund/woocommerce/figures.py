"""What an order's lines, shipping and fees cost, in minor units that add up to its total.

WooCommerce keeps each with up to six decimals, and rounds only sums.
"""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from membrane.policy.refund.pricing import share
from membrane.state.base import Json
from membrane.state.money import decimals

EXACTLY = {"dp": 6}  # The query that asks for those decimals.
KINDS = ("line_items", "shipping_lines", "fee_lines")


class Charge(NamedTuple):
    """One line, shipping charge or fee, as it was paid. A fee may be negative."""

    kind: str
    shown: Json
    gross: int
    taxes: dict[int, int]  # By the id of each rate.

    @property
    def tax(self) -> int:
        return sum(self.taxes.values())


def exact(amount: object, currency: str) -> Decimal:
    """In minor units. Raises `ArithmeticError` if it is no number."""
    return Decimal(str(amount or 0)).scaleb(decimals(currency))


def rounded(amount: Decimal) -> int:
    return int(amount.to_integral_value(ROUND_HALF_UP))


def minor(amount: object, currency: str) -> int:
    return rounded(exact(amount, currency))


def charges_of(order: Json) -> list[Charge]:
    """Its lines first, in the order in which they were added."""
    currency = order["currency"]
    items = [(kind, item) for kind in KINDS for item in sorted(order[kind], key=lambda item: item["id"])]
    costs = [exact(item["total"], currency) + exact(item["total_tax"], currency) for _, item in items]
    grosses = _adding_up(costs, minor(order["total"], currency))
    charges = []
    for (kind, item), gross in zip(items, grosses, strict=True):
        tax = minor(item["total_tax"], currency)
        if not order["prices_include_tax"]:  # Then it is the price that is round.
            tax = gross - minor(item["total"], currency) if tax else 0
        rates = {each["id"]: abs(exact(each["total"], currency)) for each in item["taxes"] if each["total"]}
        parts = share(abs(tax), [int(amount.scaleb(6)) for amount in rates.values()])
        taxes = {rate: part if tax > 0 else -part for rate, part in zip(rates, parts, strict=True) if part}
        charges.append(Charge(kind, item, gross, taxes))
    return charges


def _adding_up(costs: Sequence[Decimal], total: int) -> list[int]:
    """Each rounded. If their sum then misses `total` by no more than rounding explains, the nearest make up for it."""
    found = [rounded(cost) for cost in costs]
    spare = total - sum(found)
    paid = [at for at, cost in enumerate(costs) if cost > 0]
    if abs(spare) <= len(paid):
        step = 1 if spare > 0 else -1
        for at in sorted(paid, key=lambda at: step * (found[at] - costs[at]))[: abs(spare)]:
            found[at] += step
    return found
