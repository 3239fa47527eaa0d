"""Which lines bore which rate of tax, worked out from what each rate came to for the whole order.

Rates may stack on one line, and a taxable line may bear none. Shipping bears a rate in full, or is spread over the
lines by their value and taxed as they are. So for each rate this looks for every set of lines that gives its amount.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, product
from math import prod
from typing import NamedTuple

from membrane.policy.refund.pricing import Split, line_totals, share, with_taxes
from membrane.state.refund.order import Order, TaxRate

_UNIT = 10**8  # Tax is reckoned in these parts of a minor unit, which is exact for a percentage with six decimals.
_MOST_STEPS = 100_000  # About a tenth of a second. An order that needs more has many fits in any case.
_MOST_NAMED = 3
# Some US states tax only a part of a dear unit's price. The lowest threshold is on clothing in Massachusetts.
_TAXED_IN_PART_ABOVE = {"USD": 175_00}
# A line has one rate of value added tax. Other taxes, such as a state's and a county's, stack.
_VAT = re.compile(r"(?<![a-z])(vat|mwst|ust|tva|iva|btw|moms|mva|alv|dph)(?![a-z])", re.IGNORECASE)


class TooMany(Exception):
    """There are too many ways to try them all."""


class _Levy(NamedTuple):
    """One rate, or several that are on the same things."""

    rates: tuple[TaxRate, ...]

    @property
    def amount(self) -> int:
        return sum(rate.amount for rate in self.rates)

    @property
    def is_vat(self) -> bool:
        return any(_VAT.search(rate.name) for rate in self.rates)


class _Fit(NamedTuple):
    """What one levy was on, and its tax on each bearer."""

    on: frozenset[int]
    taxes: list[int]


def fitting(order: Order) -> list[Split]:
    """Every split that gives each of the order's rates its amount, the plainest first. Raises `TooMany`."""
    goods = share(order.subtotal, line_totals(order))
    taxable = [cost if line.taxable else 0 for line, cost in zip(order.lines, goods, strict=True)]
    shipping = 0 if order.shipping_tax == "none" else order.shipping
    spreads = [Fraction(shipping, whole) for whole in dict.fromkeys([sum(goods), sum(taxable)]) if whole and shipping]
    steps = _Steps(_MOST_STEPS + 40 * len(goods))
    found: list[tuple[int, Split]] = []
    for duties in dict.fromkeys([0, order.duties]):  # Some countries tax them.
        searches = [_Search(order, [*taxable, shipping, duties], Fraction(), steps)]
        searches += [_Search(order, [*taxable, 0, duties], spread, steps) for spread in spreads]
        levies = searches[0].levies()
        found += [each for search in searches for each in search.splits(levies)]
    found.sort(key=lambda each: each[0])
    if all(spared for spared, _ in found) and _may_be_taxed_in_part(order):
        return []
    return [split for _, split in found]


def _may_be_taxed_in_part(order: Order) -> bool:
    """Whether a line may bear tax on only some of its price. Then a set of whole lines can fit by chance."""
    threshold = _TAXED_IN_PART_ABOVE.get(order.currency)
    return threshold is not None and any(line.taxable and line.price > threshold for line in order.lines)


@dataclass
class _Steps:
    left: int

    def take(self, count: int) -> None:
        self.left -= count
        if self.left < 0:
            raise TooMany


@dataclass
class _Search:
    """The bearers are the order's lines, then its shipping, and then its duties."""

    order: Order
    bases: list[int]  # What each bearer would be taxed on.
    spread: Fraction  # How much of the shipping is taxed with each minor unit of goods.
    steps: _Steps

    @property
    def shipping(self) -> int:
        return len(self.order.lines)

    def levies(self) -> list[_Levy]:
        """Rates that each fit the whole order are levied together, as a state's and a county's are.

        Taken alone, a rate of a fraction of a percent would fit almost any set of lines.
        """
        rates = self.order.rates or ()
        apart = [_Levy((rate,)) for rate in rates]
        together = _Levy(rates)
        return [together] if sum(levy.is_vat for levy in apart) < 2 and self._whole(together) else apart

    def splits(self, levies: Sequence[_Levy]) -> Iterator[tuple[int, Split]]:
        """Each with the number of taxable lines that bear no tax in it."""
        fits = [self._fits(levy) for levy in levies]
        self.steps.take(prod(map(len, fits)) * (len(self.bases) + 20) * 5)  # About what pricing each takes.
        must_tax_shipping = self.bases[self.shipping] and self.order.shipping_tax
        for chosen in product(*fits):
            vat = [at for levy, fit in zip(levies, chosen, strict=True) if levy.is_vat for at in fit.on]
            taxed = frozenset().union(*(fit.on for fit in chosen))
            if len(set(vat)) < len(vat) or (must_tax_shipping and self.shipping not in taxed):
                continue
            *lines, _, duties = map(sum, zip(*(fit.taxes for fit in chosen), strict=True))
            how = ", and ".join(self._told(levy, fit) for levy, fit in zip(levies, chosen, strict=True))
            spared = sum(1 for at in range(self.shipping) if self.bases[at] and at not in taxed)
            yield spared, Split(how, with_taxes(self.order, lines, on_duties=duties))

    def _fits(self, levy: _Levy) -> list[_Fit]:
        bearers = [at for at, base in enumerate(self.bases) if base]
        exact = self._taxes(levy, _unrounded)
        carried = [int(tax * self.spread) for tax in exact[: self.shipping]] + [0, 0]
        found: dict[frozenset[int], list[int]] = {}
        to_the_cent: dict[frozenset[int], list[int]] = {}  # These show how the shop rounds.
        if not self.spread and (whole := self._whole(levy)):
            found[whole] = exact
        for rounding in _ROUNDINGS:
            taxes = self._taxes(levy, rounding)
            weights = {at: taxes[at] + carried[at] for at in bearers}
            for on in _adding_up(weights, levy.amount * _UNIT, len(levy.rates) * _UNIT, self.steps):
                found.setdefault(on, taxes)
                if sum(weights[at] for at in on) == levy.amount * _UNIT:
                    to_the_cent.setdefault(on, taxes)
        fits = []
        for on, taxes in (found | to_the_cent).items():
            parts = [tax if at in on else 0 for at, tax in enumerate(taxes)]
            parts[self.shipping] += sum(carried[at] for at in on)
            fits.append(_Fit(on, share(levy.amount, parts)))
        return fits

    def _whole(self, levy: _Levy) -> frozenset[int]:
        """Everything, with or without the shipping, if that gives each rate's amount however each line was rounded."""
        everything = frozenset(at for at, base in enumerate(self.bases) if base)

        def miss(on: frozenset[int]) -> int:
            base = sum(self.bases[at] for at in on)
            return max(abs(base * _parts(rate) - rate.amount * _UNIT) for rate in levy.rates)

        nearest = min(everything - {self.shipping}, everything, key=miss)
        return nearest if miss(nearest) <= len(nearest) * _UNIT else frozenset()

    def _taxes(self, levy: _Levy, rounding: Callable[[int, int], int]) -> list[int]:
        counts = [*(line.quantity or 1 for line in self.order.lines), 1, 1]
        rates = [_parts(rate) for rate in levy.rates]
        return [sum(rounding(base * rate, n) for rate in rates) for base, n in zip(self.bases, counts, strict=True)]

    def _told(self, levy: _Levy, fit: _Fit) -> str:
        names = [line.name for at, line in enumerate(self.order.lines) if at in fit.on]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED - 1 :] = [f"{len(names) - _MOST_NAMED + 1} more lines"]
        if self.shipping in fit.on or self.spread:
            names.append("a share of the shipping" if self.spread else "the shipping")
        if self.shipping + 1 in fit.on:
            names.append("the duties")
        return f"{' + '.join(rate.name for rate in levy.rates)} was on {' and '.join(names)}"


def _adding_up(weights: dict[int, int], target: int, slack: int, steps: _Steps) -> Iterator[frozenset[int]]:
    """Each set of keys whose weights come to `target`. It chooses what to leave out, which is mostly nothing."""
    keys = sorted(weights, key=lambda key: -weights[key])
    falling = [-weights[key] for key in keys]
    rest = [*accumulate((weights[key] for key in reversed(keys)), initial=0)][::-1]  # From each place to the end.
    open_choices = [(0, rest[0] - target, 0)]  # The next place, what is still too much, and a bit for each left out.
    while open_choices:
        start, excess, left_out = open_choices.pop()
        if abs(excess) <= slack and left_out.bit_count() < len(keys):
            steps.take(len(keys))
            yield frozenset(key for place, key in enumerate(keys) if not left_out >> place & 1)
        for place in range(bisect_left(falling, -excess - slack, start), len(keys)):
            if rest[place] < excess - slack:
                break
            steps.take(1)
            open_choices.append((place + 1, excess + falling[place], left_out | 1 << place))


def _parts(rate: TaxRate) -> int:
    """The tax on one minor unit."""
    return int(rate.percent * _UNIT / 100)


def _unrounded(tax: int, units: int) -> int:
    return tax


def _half_up(tax: int, units: int) -> int:
    return (tax + _UNIT // 2) // _UNIT * _UNIT


def _half_even(tax: int, units: int) -> int:
    return round(tax, -8)


def _by_unit(tax: int, units: int) -> int:
    return _half_up(tax // units, 1) * units


_ROUNDINGS = (_unrounded, _half_up, _half_even, _by_unit)  # How shops round one line's tax.
