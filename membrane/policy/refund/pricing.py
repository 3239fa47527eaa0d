"""What the customer really paid for each unit, in whole minor units that add up exactly."""

from collections.abc import Sequence
from typing import NamedTuple

from membrane.state.refund.order import Order


class Split(NamedTuple):
    """One way in which an order's discount or tax may fall on its lines."""

    how: str  # For a person, to follow "If".
    order: Order  # With that written on its lines.


def share(amount: int, weights: Sequence[int]) -> list[int]:
    """Splits `amount` by largest remainders. Ties go to the earlier weight."""
    whole = sum(weights)
    if whole == 0:
        return [0] * len(weights)
    parts = [divmod(amount * weight, whole) for weight in weights]
    spare = amount - sum(part for part, _ in parts)
    lucky = set(sorted(range(len(parts)), key=lambda i: -parts[i][1])[:spare])
    return [part + (i in lucky) for i, (part, _) in enumerate(parts)]


def discrepancy(order: Order) -> str | None:
    """Why the order's figures don't add up. Nothing else here means anything unless this is None."""
    money = order.money
    if added_tax(order) not in (0, order.tax):
        return (
            f"the total of {money(order.total)} is not the subtotal of {money(order.subtotal)} plus shipping "
            f"of {money(order.shipping)}, with or without tax of {money(order.tax)}"
        )
    weights = line_totals(order)
    if not weights or min(weights) < 0:
        return "it has no lines, or a line's discount is above its price"
    unexplained = sum(weights) - order.subtotal
    if unexplained < 0 or (order.discount is not None and unexplained > order.discount):
        return f"the lines come to {money(sum(weights))}, but the subtotal is {money(order.subtotal)}"
    return None


def added_tax(order: Order) -> int:
    """The tax that came on top of the prices. There is none when they include it."""
    return order.total - order.tip - order.duties - order.subtotal - order.shipping


def with_taxes(order: Order, taxes: Sequence[int], *, on_duties: int = 0) -> Order:
    """With each line's tax. What is left of the order's is the shipping's."""
    lines = tuple(line.model_copy(update={"tax": tax}) for line, tax in zip(order.lines, taxes, strict=True))
    return order.model_copy(update={"lines": lines, "duties": order.duties + on_duties, "tax": order.tax - on_duties})


def without_tax(order: Order) -> Order:
    return order.model_copy(update={"total": order.total - added_tax(order), "tax": 0})


def paid_for_lines(order: Order) -> list[int]:
    """Tax that the lines don't state is spread evenly, which is only a guess. `splits.cost_of` says if it matters."""
    weights, tax = line_totals(order), added_tax(order)
    taxed = [line.tax for line in order.lines if line.tax is not None]
    if len(taxed) < len(weights):
        taxed = [weight if line.taxable else 0 for weight, line in zip(weights, order.lines, strict=True)]
    elif order.shipping:
        tax = min(tax, sum(taxed))
    return [goods + tax for goods, tax in zip(share(order.subtotal, weights), share(tax, taxed), strict=True)]


def paid_for_shipping(order: Order) -> int:
    """With any tax that no line bears."""
    return order.total - order.tip - order.duties - sum(paid_for_lines(order))


def price_units(order: Order, units: Sequence[int], taken: Sequence[int]) -> list[int]:
    """For each line, what its next `units` cost when `taken` have been refunded before."""
    return [
        _first(before + count, line.quantity, paid) - _first(before, line.quantity, paid)
        for line, paid, count, before in zip(order.lines, paid_for_lines(order), units, taken, strict=True)
    ]


def _first(count: int, quantity: int, paid: int) -> int:
    """Rounded up, so that it is never a cent from their exact share, however many they are."""
    return -(-paid * count // (quantity or 1))


def line_totals(order: Order) -> list[int]:
    """After each line's own discount, and before the order's."""
    return [line.full_price - line.discount for line in order.lines]
