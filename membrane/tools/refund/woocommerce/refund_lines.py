"""A refund as WooCommerce wants it: by line and by rate of tax. It works none of that out, and checks none of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from membrane.policy.refund.pricing import share
from membrane.state.base import Json
from membrane.state.money import Money
from membrane.state.refund.arguments import RemedyArgs
from membrane.tools.refund.woocommerce.api import meta_of
from membrane.tools.refund.woocommerce.figures import KINDS, Charge, charges_of, minor
from membrane.tools.refund.woocommerce.orders import sku_of


class _Left(NamedTuple):
    """What no refund has had of a charge."""

    id: int
    units: int
    net: int
    taxes: dict[int, int]

    @property
    def gross(self) -> int:
        return self.net + sum(self.taxes.values())


def refund_lines(order: Json, earlier: Sequence[Json], args: RemedyArgs, money: Money, *, counts: bool) -> list[Json]:
    """Shares `money` over what it is for. With `counts`, the units are marked as refunded too.

    A sum that is for no goods is shared over the whole order, so that its tax goes back with it. Raises `ValueError`.
    """
    charges = [charge for charge in charges_of(order) if charge.gross >= 0]
    wanted = list(_wanted(charges, args))
    if not wanted:
        wanted, counts = [(charge, 0) for charge in charges], False
    lefts = [_left_of(charge, earlier, order["currency"]) for charge, _ in wanted]
    pairs = [(left, units) for left, (_, units) in zip(lefts, wanted, strict=True)]
    if counts and args.priced and any(units > left.units for left, units in pairs):
        raise ValueError(
            "the shop has refunded some of these very units. Only if more is owed for them, set that amount"
        )
    worths = [_worth(charge, units, left) for (charge, units), left in zip(wanted, lefts, strict=True)]
    most = [min(-(-worth // 1), left.gross) for worth, left in zip(worths, lefts, strict=True)]
    parts = share(min(money.minor, sum(most)), [int(worth * 1000) for worth in worths])
    return [
        _line(left, min(units, left.units) * counts, min(part, left.gross), money.currency)
        for (left, units), part in zip(pairs, parts, strict=True)
        if part or (units and counts)
    ]


def _worth(charge: Charge, units: int, left: _Left) -> Fraction:
    """A unit is worth what it cost, whatever an earlier refund has given for another. The last ones get the rest."""
    own = Fraction(charge.gross * units, int(charge.shown["quantity"])) if 0 < units < left.units else left.gross
    return Fraction(min(own, left.gross))


def _wanted(charges: Sequence[Charge], args: RemedyArgs) -> Iterator[tuple[Charge, int]]:
    """Each with its units. Fees go back with the shipping of a whole order, and not with that of a late one."""
    seen, unplaced = Counter[str](), dict(args.lines)
    for charge in charges:
        if charge.kind == "line_items":
            seen[sku := sku_of(charge.shown)] += 1
            if units := unplaced.pop(f"{sku}#{seen[sku]}", 0):
                yield charge, units
        elif args.shipping and (args.lines or charge.kind == "shipping_lines"):
            yield charge, 0
    if unplaced and args.priced:
        raise ValueError("its lines have changed. Set the amount to go on")


def _left_of(charge: Charge, earlier: Sequence[Json], currency: str) -> _Left:
    """A refund's lines are negative."""
    items = (item for refund in earlier for kind in KINDS for item in refund.get(kind) or ())
    own = [item for item in items if meta_of(item, "_refunded_item_id") == str(charge.shown["id"])]
    taxes = Counter(charge.taxes)
    for tax in (tax for item in own for tax in item["taxes"]):
        taxes[tax["id"]] += minor(tax["total"], currency)
    units = charge.shown.get("quantity", 0) + sum(item.get("quantity", 0) for item in own)
    net = charge.gross - charge.tax + sum(minor(item["total"], currency) for item in own)
    return _Left(charge.shown["id"], max(int(units), 0), max(net, 0), dict(+taxes))


def _line(left: _Left, units: int, gross: int, currency: str) -> Json:
    net, *taxes = (
        str(Money(minor=part, currency=currency).amount) for part in share(gross, [left.net, *left.taxes.values()])
    )
    by_rate = [{"id": rate, "refund_total": tax} for rate, tax in zip(left.taxes, taxes, strict=True)]
    return {"id": left.id, "quantity": units, "refund_total": net, "refund_tax": by_rate}
