"""An export gives a code's discount for the whole order, and never says which lines it came off."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import combinations

from membrane.policy.refund.intangibles import is_a_gift_card
from membrane.policy.refund.pricing import Split, line_totals, share
from membrane.state.money import Money
from membrane.state.refund.order import Line, Order

_MOST_TRIED = 6
_USUAL = range(5, 101, 5)  # Percent off.
_SHARES = (*_USUAL, 33, 100 / 3)  # Of some lines.
_ROUND_SUM = 50  # Minor units. A voucher, or a sum taken off by hand, is a multiple of this.
_MOST_LINES = 8  # Among more, some nearly always add up to a usual share.


def possible(order: Order, units: Sequence[int], order_wide: Collection[str]) -> list[Split]:
    """The ways in which the discount may have come off, first from every line alike, and then from `units`.

    With no code it is the whole order's only if its size shows that. A gift card may have borne none.
    """
    totals: Counter[str] = Counter()
    for line, total in zip(order.lines, line_totals(order), strict=True):
        totals[line.sku] += total
    totals, discount = +totals, totals.total() - order.subtotal
    if not discount or len(totals) < 2:
        return [Split("", order)]
    codes = [code for code in re.split(r"\s*[,;+]\s*", order.discount_code.casefold()) if code]
    is_listed = all(any(fnmatchcase(code, known.casefold()) for known in order_wide) for code in codes or [""])
    is_of_all = (is_listed and _explain(codes, order, discount)) or (
        not codes and _is_plainly_of_all(order, totals, discount)
    )
    if is_of_all and not _tax_points_to_one_line(order, totals, discount):
        alone, spared = [], []
    else:
        alone = [sku for sku, total in totals.items() if total >= discount]
        spared = [] if alone else [sku for sku, total in totals.items() if totals.total() - total >= discount]
    names = {line.sku: line.name for line in order.lines}
    asked = {line.sku for line, count in zip(order.lines, units, strict=True) if count}
    bearers: dict[str, set[str]] = {}
    for sku in sorted(alone or spared, key=lambda sku: sku not in asked)[:_MOST_TRIED]:
        how, skus = ("only", {sku}) if alone else ("all but", set(totals) - {sku})
        bearers[f"{how} {names[sku]} ({sku})"] = skus
    goods = set(totals) - {line.sku for line in order.lines if is_a_gift_card(line)}
    if goods not in (set(totals), *bearers.values()) and sum(totals[sku] for sku in goods) >= discount:
        bearers["all but the gift card"] = goods
    may_be_a_sum = order.may_share_by_unit and (discount % _ROUND_SUM == 0 or len(codes) > 1)
    if not (bearers or may_be_a_sum):
        return [Split("", order)]
    what = f"{order.discount_code or 'the discount'} ({order.money(discount)}) came off"
    splits = [Split(f"{what} {how}", _taken_off(order, skus, discount)) for how, skus in bearers.items()]
    if may_be_a_sum:
        splits.insert(0, Split(f"{what} in the same sum for each unit", _off_each_unit(order, discount)))
    return [Split(f"{what} every line alike", order), *splits]


def _explain(codes: Sequence[str], order: Order, discount: int) -> bool:
    """Whether the discount has the size that one code would give. An export adds any automatic promotion to it.

    A code such as WELCOME10 names its size, as a percentage or a sum. Any other gives a multiple of five.
    """
    if len(codes) != 1:
        return True
    named = [int(number) for number in re.findall(r"(?<![0-9])[1-9][0-9]?(?![0-9])", codes[0])]
    whole_unit = Money.of(Decimal(1), order.currency).minor
    is_told = any(size % 5 == 0 for size in named)
    if not is_told and discount % (5 * whole_unit) == 0:
        return True
    costs = line_totals(order)
    goods = sum(cost for cost, line in zip(costs, order.lines, strict=True) if not is_a_gift_card(line))
    rounding = 100 * sum(line.quantity for line in order.lines)
    return any(
        (discount == size * whole_unit and not _some_cost(100 * whole_unit, order))
        or any(abs(100 * discount - size * base) <= rounding for base in (sum(costs), goods))
        for size in (named if is_told else [*named, *_USUAL])
    )


def _tax_points_to_one_line(order: Order, totals: Counter[str], discount: int) -> bool:
    """Whether the lines' own taxes are at one rate if one product bore the discount, and not if all did."""

    def is_at_one_rate(split: Order) -> bool:
        taxed = [(line.tax, cost) for line, cost in zip(split.lines, line_totals(split), strict=True) if line.tax]
        tax, base = sum(tax for tax, _ in taxed), sum(cost for _, cost in taxed)
        return all(abs(own * base - tax * cost) <= 2 * base for own, cost in taxed)

    if is_at_one_rate(_taken_off(order, totals, discount)):
        return False
    bearers = [sku for sku, total in totals.items() if total >= discount][:_MOST_LINES]
    return any(is_at_one_rate(_taken_off(order, [sku], discount)) for sku in bearers)


def _some_cost(total: int, order: Order) -> bool:
    """Whether some lines cost just that. Off 100.00, a code's 10 is 10% of those as well as 10.00 off everything."""
    sums = {0}
    for cost in line_totals(order):
        sums |= {each + cost for each in sums if each + cost <= total}
    return total in sums


def _is_plainly_of_all(order: Order, totals: Counter[str], discount: int) -> bool:
    """Whether it is a round share of the whole order, and no round sum, share or price for some lines or units."""
    if discount % _ROUND_SUM == 0 or len(totals) > _MOST_LINES:
        return False
    rounding = 100 * len(order.lines)
    if all(abs(100 * discount - percent * totals.total()) > rounding for percent in _USUAL):
        return False
    if any(_is_off_some_units(line, discount) for line in order.lines):
        return False
    parts = [some for count in range(1, len(totals)) for some in combinations(totals.values(), count)]
    units = [count * line.price for line in order.lines for count in range(1, min(line.quantity, _MOST_LINES) + 1)]
    if any(cost > discount and (cost - discount) % _ROUND_SUM == 0 for cost in (*units, *map(sum, parts))):
        return False  # They may have been sold at a round price, as in "2 for 35".
    return all(abs(100 * discount - percent * sum(some)) > 50 * len(some) for some in parts for percent in _SHARES)


def _is_off_some_units(line: Line, discount: int) -> bool:
    """Such as half off the second one, or one for free."""
    counts = ((round(100 * discount / (percent * line.price)), percent) for percent in _USUAL if line.price)
    return any(0 < n <= line.quantity and abs(100 * discount - percent * n * line.price) <= 50 for n, percent in counts)


def _taken_off(order: Order, skus: Collection[str], discount: int) -> Order:
    weights = [total * (line.sku in skus) for line, total in zip(order.lines, line_totals(order), strict=True)]
    return _discounted(order, share(discount, weights))


def _off_each_unit(order: Order, discount: int) -> Order:
    """As WooCommerce takes a fixed cart coupon. What a cheap unit can't bear falls on the others."""
    totals, parts = line_totals(order), [0] * len(order.lines)
    while left := min(discount, sum(totals)) - sum(parts):
        units = [
            max(line.quantity, 1) * (part < total) for line, part, total in zip(order.lines, parts, totals, strict=True)
        ]
        parts = [min(part + more, total) for part, more, total in zip(parts, share(left, units), totals, strict=True)]
    return _discounted(order, parts)


def _discounted(order: Order, parts: Sequence[int]) -> Order:
    pairs = zip(order.lines, parts, strict=True)
    lines = tuple(line.model_copy(update={"discount": line.discount + part}) for line, part in pairs)
    return order.model_copy(update={"lines": lines})
