"""An order as its source shows it. Every amount is in minor units of the order's currency."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from membrane.state.base import Frozen, Text, omitted_if_default
from membrane.state.money import Money

ShippingTax = Literal["none", "as_goods", "own_rate"]


def order_key(number: str) -> str:
    """The same key for every way of typing one order's number: `#1042`, ` 1042`, `＃１０４２`."""
    return "".join(unicodedata.normalize("NFKC", number).split()).lstrip("#").casefold()


def serial(number: str) -> str:
    """The key, without what a spreadsheet adds to a number or takes from it: `0001042` and `1042.0` are `1042`."""
    return re.sub(r"^0*([0-9]+)(\.0)?$", r"\1", order_key(number))


class Line(Frozen):
    sku: Text  # The product's name, where the shop gave it no SKU.
    name: Text
    quantity: int = Field(ge=0)
    price: int = Field(ge=0)  # For one unit.
    discount: int = Field(default=0, ge=0)  # For the whole line.
    taxable: bool = True
    shipped: bool = True
    # For the whole line. None when the source doesn't say.
    tax: Annotated[int, Field(ge=0)] | None = omitted_if_default(None)
    # Otherwise it never travels in a parcel, as with a gift card or a download.
    physical: bool = omitted_if_default(True)
    # What `price` times `quantity` misses, if the unit's price has more decimals.
    rounding: int = omitted_if_default(0)

    @property
    def is_free(self) -> bool:
        return self.full_price <= self.discount

    @property
    def full_price(self) -> int:
        """For the whole line, before any discount."""
        return self.price * self.quantity + self.rounding


class TaxRate(Frozen):
    """A rate of tax, and what it came to on the whole order."""

    name: Text  # As the shop writes it, such as "State Tax 6%".
    percent: Decimal = Field(gt=0)
    amount: int = Field(ge=0)


class Order(Frozen):
    number: Text  # As the shop writes it.
    email: Text  # In lower case. Empty when the shop has none.
    currency: str
    lines: tuple[Line, ...]
    subtotal: int = Field(ge=0)  # After all discounts.
    shipping: int = Field(default=0, ge=0)
    tax_in_shipping: int | None = omitted_if_default(None)  # If a store has counted it into `shipping`.
    fees: int = omitted_if_default(0)  # The part of `shipping` that is for other things, such as gift wrap.
    tax_in_fees: int = omitted_if_default(0)
    tax: int = Field(default=0, ge=0)
    total: int = Field(ge=0)
    discount: int | None = Field(default=None, ge=0)  # None when the source doesn't say.
    refunded: int = Field(default=0, ge=0)
    paid: bool = True  # The whole total was once collected, even if some has gone back since.
    cancelled: bool = False
    placed_at: AwareDatetime | None = None
    fulfilled_at: AwareDatetime | None = None
    delivered_at: AwareDatetime | None = None
    shipped_undated: bool = False  # Some lines have been shipped, and the source doesn't say when.
    payment_reference: Text = ""
    payment_method: Text = ""  # Such as "Gift Card + Stripe".
    discount_code: Text = ""
    # Its shop may take a coupon's sum off each unit alike, whatever its price.
    may_share_by_unit: bool = omitted_if_default(False)
    tip: int = Field(default=0, ge=0)  # Part of the total, and of no line.
    duties: Annotated[int, Field(ge=0)] = omitted_if_default(0)  # Paid on import. Like a tip, they are part of no line.
    address: Text = omitted_if_default("")  # Where it is shipped to, on one line.
    country: str = omitted_if_default("")  # That address's ISO code.
    tracking: dict[str, Text] = omitted_if_default({})  # By SKU.
    shipping_method: Text = omitted_if_default("")
    expected_at: AwareDatetime | None = omitted_if_default(None)  # By the carrier.
    gift_code: Text = omitted_if_default("")  # A secret on a gift's slip.
    tags: dict[str, tuple[Text, ...]] = omitted_if_default({})  # By SKU: the product's, and the order's.
    rates: tuple[TaxRate, ...] | None = omitted_if_default(None)  # None if nobody has looked. See `taxes.as_recorded`.
    shipping_tax: ShippingTax | None = omitted_if_default(None)  # The operator's word. None if nobody has said.
    # Why `refunded` can't be trusted, and what the operator can do about it.
    refunds_unknown: Text = omitted_if_default("")
    tax_in_doubt: bool = omitted_if_default(False)  # It reads as if its prices included its tax, which may not be so.
    doubt: Text = ""  # Why the source may be out of date.

    @property
    def has_shipped(self) -> bool:
        return bool(self.delivered_at or self.fulfilled_at or self.shipped_undated)

    @property
    def postcode(self) -> str:
        """Every source puts it last in the address, before the country. Empty if there is none."""
        last = self.address.removesuffix(f", {self.country}").rpartition(", ")[2]
        return last if any(map(str.isdigit, last)) else ""

    @property
    def tenders(self) -> list[str]:
        """The different means by which it was paid. One gateway's own name may hold commas."""
        return list(dict.fromkeys(filter(None, map(str.strip, self.payment_method.split("+")))))

    @property
    def line_keys(self) -> list[str]:
        """A name for each line that survives a reordering. One SKU can stand on several lines."""
        seen: Counter[str] = Counter()
        keys = []
        for line in self.lines:
            seen[line.sku] += 1
            keys.append(f"{line.sku}#{seen[line.sku]}")
        return keys

    @property
    def goods_keys(self) -> list[str]:
        """For each line, what a customer or the warehouse picks it by: its SKU, or its name if variants share that."""
        names: dict[str, set[str]] = defaultdict(set)
        for line in self.lines:
            names[line.sku].add(line.name)
        return [line.sku if len(names[line.sku]) == 1 else line.name for line in self.lines]

    def goods_in(self, lines: Mapping[str, int]) -> Counter[str]:
        """The same units by the goods' keys, given them by `line_keys`."""
        keys, units = dict(zip(self.line_keys, self.goods_keys, strict=True)), Counter[str]()
        for line, count in lines.items():
            units[keys.get(line) or line.rpartition("#")[0]] += count
        return units

    @property
    def goods_names(self) -> dict[str, str]:
        return {key: line.name for key, line in zip(self.goods_keys, self.lines, strict=True)}

    def money(self, minor: int) -> Money:
        return Money(minor=minor, currency=self.currency)


class UnreadableOrder(Frozen):
    """An order that the source has but that can't be read. Its cases go to a person."""

    number: Text
    email: Text
    problem: Text  # Names the place and the cause.
    shows_refund: bool = False  # One of its rows speaks of a refund or a cancellation.
