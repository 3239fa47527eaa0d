"""Ordinary orders whose figures don't add up as their source writes them. A reading is taken only if it then does."""

from collections.abc import Iterator, Sequence

from membrane.policy.refund.pricing import added_tax, discrepancy, line_totals, price_units, share
from membrane.state.refund.order import Line, Order

_VAT_RATES = (*range(10, 280, 10), 21, 26, 38, 55, 81, 95, 135, 255)  # Per thousand.


def reconciled(order: Order) -> Order:
    """With a tip, duties and a discount on shipping, each put where it belongs."""
    read = _adding_up(order)
    if not read and order.duties:  # Like tax, they may be included in the prices.
        read = _adding_up(order.model_copy(update={"duties": 0}))
    return read or order


def _adding_up(order: Order) -> Order | None:
    """The likeliest readings are tried first."""
    bases = [*_with_a_tip(order, shipped=False), order, *_with_a_tip(order, shipped=True)]
    cheaper = [_with_cheaper_shipping(base) for base in bases]
    free = [
        reading for base, less in zip(bases, cheaper, strict=True) for reading in [less] * (not less.shipping) + [base]
    ]
    return next((reading for reading in (*free, *cheaper) if not discrepancy(reading)), None)


def may_hide_added_tax(order: Order, prices_include_tax: bool | None) -> bool:
    """Whether tax that seems to be included came on top. A gift card of the same size then cancels it in the total.

    Unless the operator has said, that is suspected where the tax is a whole percentage on top of the prices, or is
    within them at no rate that VAT has.
    """
    if not order.tax or added_tax(order) or prices_include_tax:
        return False
    if prices_include_tax is False:
        return True
    if order.rates:  # Only Shopify names them, and its total counts what a gift card paid.
        return False
    costs = share(order.subtotal, line_totals(order))
    if taxed := [(line.tax, cost) for line, cost in zip(order.lines, costs, strict=True) if line.tax]:
        is_on_top = all(_is_a_whole_percentage(tax, cost) for tax, cost in taxed)
        return is_on_top or not any(_is_vat_within(tax, cost) for tax, cost in taxed)
    return any(_is_a_whole_percentage(order.tax, cost) for cost in (order.subtotal, order.subtotal + order.shipping))


def _is_vat_within(tax: int, cost: int) -> bool:
    return any(abs(tax * (1000 + rate) - cost * rate) <= 1000 + rate for rate in _VAT_RATES)


def _is_a_whole_percentage(tax: int, cost: int) -> bool:
    return any(abs(100 * tax - percent * cost) <= 50 for percent in range(1, 31))


def possible_tip(order: Order) -> Line | None:
    """A line that was read as goods, although the order adds up as well if it is a tip and shipping was discounted."""
    for reading in () if order.tip else _with_a_tip(order, shipped=True):
        if not discrepancy(_with_cheaper_shipping(reading)):
            return next(line for line, read in zip(order.lines, reading.lines, strict=True) if line != read)
    return None


def as_edited(order: Order, kept: Sequence[Line], collected: int) -> Order:
    """Shopify's lines, and perhaps its totals, still hold the units that an edit removed. `kept` doesn't."""
    edited = order.model_copy(update={"lines": tuple(kept)})
    if discrepancy(order):
        return order if discrepancy(edited) else edited
    removed = [line.quantity - left.quantity for line, left in zip(order.lines, kept, strict=True)]
    rest = order.total - sum(price_units(order, removed, [0] * len(removed)))
    if order.paid or abs(rest - collected) > sum(map(bool, removed)):  # Each line may round by one minor unit.
        return order
    subtotal = order.subtotal - sum(line_totals(order)) + sum(line_totals(edited))
    tax = max(collected - order.tip - order.duties - subtotal - order.shipping, 0)
    edited = edited.model_copy(update={"subtotal": subtotal, "tax": tax, "total": collected, "paid": True})
    return order if discrepancy(edited) else edited


def _with_a_tip(order: Order, *, shipped: bool) -> Iterator[Order]:
    """A tip is a line with no SKU that counts in the total, and not in the subtotal. Its name varies by language."""
    beyond = order.total - order.duties - order.subtotal
    tips = {beyond - shipping - tax for shipping in (0, order.shipping) for tax in (0, order.tax)} - {0}
    fitting = [
        (at, line)
        for at, line in enumerate(order.lines)
        if line.price in tips and (line.sku, line.quantity, line.shipped) == (line.name, 1, shipped)
    ]
    for at, line in sorted(fitting, key=lambda found: found[1].taxable)[: len(tips)]:
        lines = (*order.lines[:at], line.model_copy(update={"quantity": 0}), *order.lines[at + 1 :])
        yield order.model_copy(update={"lines": lines, "tip": line.price})


def _with_cheaper_shipping(order: Order) -> Order:
    """An export gives the price of shipping before a code, and that code in the order's discount."""
    off_goods = sum(line.full_price for line in order.lines) - order.subtotal
    rest = (order.discount or 0) - off_goods
    cheaper = {"shipping": order.shipping - rest, "discount": off_goods}
    return order.model_copy(update=cheaper) if 0 < rest <= order.shipping else order
