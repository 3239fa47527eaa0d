"""Whether two sightings are of one order, or of one line.

A number alone doesn't say. Two stores each have a #1001, a spreadsheet drops leading zeros, and SKUs are renamed.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from datetime import timedelta
from typing import Literal

from membrane.state.refund.order import Order, UnreadableOrder, order_key, serial

Kinship = Literal["same", "likely", "unsure", "other"]
Sighting = Order | UnreadableOrder
COUNTED: tuple[Kinship, ...] = ("same", "likely")

_FROM_A_STORE = "://"  # Its API names a payment otherwise than its export does.
# What two sightings of a line may share, the surest first.
_LIKENESSES = ("sku name price", "name price", "sku price", "sku", "name", "price quantity")


def kinship(one: Sighting, other: Sighting, *, same_source: bool) -> Kinship:
    """Of the customer, the payment, the date and the currency, one can change. If two differ, it is another order."""
    same_customer, same_payment = one.email == other.email, False
    differences = int(_differ(one.email, other.email))
    if isinstance(one, Order) and isinstance(other, Order):
        ours, theirs = one.payment_reference, other.payment_reference
        same_payment = ours == theirs and any(map(str.isdigit, ours)) and one.total == other.total
        differences += _differ(ours, theirs) and (_FROM_A_STORE in ours) == (_FROM_A_STORE in theirs)
        differences += bool(one.placed_at and other.placed_at and abs(one.placed_at - other.placed_at) > timedelta(1))
        differences += one.currency != other.currency
    if serial(one.number) != serial(other.number):
        return "likely" if same_payment and not differences else "other"
    if differences != 1:
        return "other" if differences else "same"
    in_its_place = same_source and (same_customer or order_key(one.number) == order_key(other.number))
    return "likely" if same_payment or in_its_place else "unsure"


def _differ(one: str, other: str) -> bool:
    return bool(one and other and one != other)


def shows_more(earlier: Sighting, later: Sighting | None) -> bool:
    """Whether `earlier` tells of a refund or a cancellation that `later` doesn't. Neither is ever undone."""
    refunded, cancelled = (later.refunded, later.cancelled) if isinstance(later, Order) else (0, False)
    if isinstance(earlier, UnreadableOrder):
        return earlier.shows_refund and not (refunded or cancelled)
    return earlier.refunded > refunded or earlier.cancelled > cancelled


def placed_on(order: Order, units: Mapping[str, int], then: Order) -> list[int] | None:
    """`units` of the order as it was `then`, for each of its present lines. None if some fit none of them."""
    earlier = dict(zip(then.line_keys, map(dict, then.lines), strict=True))
    earlier = earlier or {key: {"sku": key.rpartition("#")[0]} for key in units}
    free, counts = dict(enumerate(order.lines)), [0] * len(order.lines)
    for fields in map(str.split, _LIKENESSES):
        alike: dict[tuple[object, ...], deque[int]] = defaultdict(deque)
        for at, line in free.items():
            alike[tuple(getattr(line, name) for name in fields)].append(at)
        for key, was in list(earlier.items()):
            if found := alike[tuple(map(was.get, fields))]:
                at = found.popleft()
                counts[at] = units.get(key, 0)
                del free[at], earlier[key]
    return None if earlier.keys() & units.keys() else counts


def lines_with(order: Order, sku: str) -> list[int]:
    """Where the SKU stands. Another letter case will do, unless the order itself tells two SKUs apart by that."""
    sku = sku.strip()
    alike = [at for at, line in enumerate(order.lines) if line.sku.strip().casefold() == sku.casefold()]
    exact = [at for at in alike if order.lines[at].sku.strip() == sku]
    variants = [at for at, key in enumerate(order.goods_keys) if key.strip() == sku]  # Known by their names.
    return exact or (alike if len({order.lines[at].sku for at in alike}) == 1 else variants)
