"""From the rows of one order to that order. A bad cell spoils only its own order."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, cached_property
from itertools import chain
from math import gcd
from typing import TypeVar

from country_list import countries_for_language

from membrane.errors import ConfigError, InputError
from membrane.intake.dates import Ambiguous
from membrane.locales import LOCALES
from membrane.policy.refund.pricing import discrepancy, line_totals, share
from membrane.policy.refund.totals import may_hide_added_tax, reconciled
from membrane.state.base import Json, storable
from membrane.state.money import Money, decimals
from membrane.state.refund.export_format import Columns, ExportFormat
from membrane.state.refund.order import Line, Order, TaxRate, UnreadableOrder
from membrane.tools.refund.exports.header import RATES, unread_refund, why_refunds_are_unknown, word
from membrane.tools.refund.exports.spelling import Spelling, names_another_currency

T = TypeVar("T")
Row = tuple[int, dict[str, object]]  # Its number, and its filled cells by what they hold.

MAX_ORDER_ROWS = 10_000

AMOUNTS = {
    "subtotal",
    "discount",
    "shipping",
    "tax",
    "total",
    "refunded",
    "price",
    "line_discount",
    "line_tax",
    "duties",
    "outstanding",
    "marketplace_tax",
}
AMOUNTS |= {amount for _, amount in RATES}
DATES = {"placed_at", "fulfilled_at", "delivered_at", "cancelled_at"}
_SHIPPED = {"fulfilled", "shipped", "delivered", "complete", "completed"}
_PAID = _SHIPPED | {"paid", "partiallyrefunded", "refunded", "captured", "succeeded"}
_ON_DELIVERY = {"cod", "cashondelivery"}
_PERCENT = re.compile(r"(?<![\d.,])(\d{1,3}(?:[.,]\d{1,20})?)\s*[%％]")
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "wahr", "vrai", "verdadero"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "0", "falsch", "faux", "falso"), False)
_MOST_ROUNDING = 10  # Minor units.
SURPLUS = "surplus"
# No amount rests on these, so rows that disagree on them don't spoil their order.
_INCIDENTAL = {"ship_street", "ship_postcode", "ship_city", "ship_country", "tracking", "order_tags", "product_tags"}
_INCIDENTAL |= {"shipping_method", "gift_code"}


def text_of(cell: object) -> str:
    """A spreadsheet makes floats of whole numbers, and Shopify puts an apostrophe before them to stop that."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return str(storable(unicodedata.normalize("NFC", text.removeprefix("'"))))


def _keyword(cell: object) -> str:
    return word(text_of(cell).lower().removeprefix("wc-"))  # As WooCommerce stores a status.


def _flag(cell: object) -> bool:
    if _keyword(cell) not in _FLAGS:
        raise InputError(f"{cell!r:.80} is neither true nor false")
    return _FLAGS[_keyword(cell)]


def _rounded(minor: Decimal) -> int:
    return int(minor.to_integral_value(ROUND_HALF_UP))


def _line_prices(prices: list[Decimal], counts: list[int]) -> Iterator[list[int]]:
    """Each line's full price, in the ways that shops round: each line, only the sum, or each unit.

    A table may also give a unit's price rounded, and a total that was not. Each of several units is then up to half
    of a minor unit out.
    """
    exact = [price * count for price, count in zip(prices, counts, strict=True)]
    yield [_rounded(each) for each in exact]
    if any(price != int(price) for price in prices):
        yield share(_rounded(sum(exact, Decimal())), [int(each.scaleb(6)) for each in exact])
        yield [_rounded(price) * count for price, count in zip(prices, counts, strict=True)]
        return
    several = [count if count > 1 and price else 0 for price, count in zip(prices, counts, strict=True)]
    for out in range(1, min(sum(several) // 2, _MOST_ROUNDING) + 1):
        for sign in (1, -1):
            yield [int(each) + sign * part for each, part in zip(exact, share(out, several), strict=True)]


def _currency(cell: object) -> str:
    code = _keyword(cell).upper()
    if len(code) != 3 or not (code.isascii() and code.isalpha()):
        raise InputError(f"{cell!r:.80} is not a currency's code, such as USD")
    return code


def _country(cell: str) -> str:
    """Its ISO code, or nothing."""
    return cell.upper() if re.fullmatch("[A-Za-z]{2}", cell) else cell and _countries().get(word(cell), "")


def _rank(read: tuple[Line, Decimal]) -> tuple[object, ...]:
    line, price = read
    return *(-1 if value is None else value for value in vars(line).values()), price


def _costing(line: Line, full_price: int) -> Line:
    return line.model_copy(update={"rounding": full_price - line.full_price}) if full_price != line.full_price else line


@cache
def _countries() -> dict[str, str]:
    names = (countries_for_language(language) for language in LOCALES)
    return {word(name): code for known in names for code, name in known} | {"usa": "US", word("Türkiye"): "TR"}


@dataclass
class OrderRows:
    rows: list[Row]
    columns: set[str]
    layout: ExportFormat
    spelling: Spelling
    place: str
    currency: str = ""

    def read(self) -> Order | UnreadableOrder:
        number = text_of(self.rows[0][1]["order"])
        email = next((text_of(cells["email"]).lower() for _, cells in self.rows if "email" in cells), "")
        try:
            return self._without_overlap(number)
        except InputError as error:
            return UnreadableOrder(number=number, email=email, problem=str(error), shows_refund=self._shows_refund())

    def _shows_refund(self) -> bool:
        return any(
            re.search("refund|void|cancel", _keyword(cells.get("status", "")))
            or re.search("[1-9]", str(cells.get("refunded", "")))
            or "cancelled_at" in cells
            for _, cells in self.rows
        )

    def _without_overlap(self, number: str) -> Order:
        """Exports that overlap repeat a whole order. Only its figures can tell that from equal lines."""
        order = self._order(number)
        once = self._once()
        if not once or discrepancy(single := replace(self, rows=once)._order(number)):
            return order
        if discrepancy(order):
            return single
        raise InputError(f"{self.place}, row {once[0][0]} is repeated: one line listed again, or a discounted second?")

    def _once(self) -> list[Row]:
        """One copy of the rows, if they are several copies of the same."""
        keys = [repr([cell for cell in cells.items() if cell[0] not in _INCIDENTAL]) for _, cells in self.rows]
        rows, counts = dict(zip(reversed(keys), reversed(self.rows), strict=True)), Counter(keys)
        copies = gcd(*counts.values())
        return [rows[same] for same, count in counts.items() for _ in range(count // copies)] if copies > 1 else []

    def _order(self, number: str) -> Order:
        if len(self.rows) > MAX_ORDER_ROWS:
            raise InputError(f"{self.place} has more than {MAX_ORDER_ROWS:,} rows for this order.")
        if surplus := [row for row, cells in self.rows if SURPLUS in cells]:
            raise InputError(f"{self.place}, row {surplus[0]} has more cells than the header.")
        self.currency = self._get("currency", _currency) or self.layout.currency or self._need("currency", str)
        for row in self.rows:
            for name in sorted(row[1].keys() & AMOUNTS):
                if names_another_currency(row[1][name], self.currency):
                    raise InputError(f"{self._at(row, name)}: {row[1][name]!r:.80} is not in {self.currency}.")
        self._need("total", self._money)
        # An open card compares its order with a fresh reading, so that must not depend on how the table was sorted.
        read = sorted(((self._line(row), self._need("price", self._exact, row)) for row in self.rows), key=_rank)
        lines, prices = [line for line, _ in read], [price for _, price in read]
        orders = (
            self._with_lines(number, [_costing(line, full) for line, full in zip(lines, rounded, strict=True)])
            for rounded in _line_prices(prices, [line.quantity for line in lines])
        )
        first = next(orders)
        return next((order for order in chain([first], orders) if not discrepancy(order)), first)

    def _with_lines(self, number: str, lines: list[Line]) -> Order:
        total = self._need("total", self._money)
        status = self._need("status", _keyword) if "status" in self.columns else "paid"
        refunded = self._get("refunded", self._deduction) or 0
        if status == "partiallyrefunded" and not refunded:
            raise InputError(f"{self._at(self.rows[0], 'refunded')}: it is partly refunded, but by how much?")
        discount = self._get("discount", self._deduction)
        if "subtotal" in self.columns:
            subtotal = self._need("subtotal", self._money)
        else:
            subtotal = max(sum(line.full_price - line.discount for line in lines) - (discount or 0), 0)
        dates = {name: self._date(name) for name in ("placed_at", "fulfilled_at", "delivered_at")}
        undated = not (dates["fulfilled_at"] or dates["delivered_at"])
        order = Order(
            number=number,
            email=self._get("email", lambda cell: text_of(cell).lower()) or "",
            currency=self.currency,
            lines=tuple(lines),
            subtotal=subtotal,
            shipping=self._get("shipping", self._money) or 0,
            tax=self._get("tax", self._money) or 0,
            rates=self._rates() or None,
            shipping_tax=self.layout.shipping_tax,
            duties=self._get("duties", self._money) or 0,
            total=total,
            discount=(discount or 0) if "discount" in self.columns else None,
            refunded=max(refunded, total) if status == "refunded" else refunded,
            refunds_unknown=why_refunds_are_unknown(self.columns, self.layout) or self._unread_refund(),
            paid=self._is_paid(status) and bool(refunded or not self._get("outstanding", self._is_above_zero)),
            cancelled=status in ("cancelled", "canceled", "voided") or bool(self._date("cancelled_at")),
            shipped_undated=undated and any(self._line_status(row) in _SHIPPED for row in self.rows),
            **dates,
            **self._incidentals(),
            **{
                name: self._get(name, text_of) or ""
                for name in ("payment_reference", "payment_method", "discount_code")
            },
        )
        order = reconciled(order)
        is_shopifys = self.layout.columns.price == Columns().price
        if not is_shopifys and sum(line_totals(order)) > order.subtotal:
            order = order.model_copy(update={"may_share_by_unit": True})
        is_doubtful = may_hide_added_tax(order, self.layout.prices_include_tax)
        return order.model_copy(update={"tax_in_doubt": True}) if is_doubtful else order

    def _unread_refund(self) -> str:
        return next(filter(None, (unread_refund(cells) for _, cells in self.rows)), "")

    def _is_paid(self, status: str) -> bool:
        """WooCommerce's `processing` is paid, unless the courier collects. Elsewhere the payment may be open."""
        if status == "processing":
            if self._is_paid_on_delivery():
                return False
            if any(word(text_of(cells.get("status", ""))) == "wcprocessing" for _, cells in self.rows):
                return True
        return status in _PAID or status in map(_keyword, self.layout.paid_statuses)

    def _is_paid_on_delivery(self) -> bool:
        return self._get("payment_method", _keyword) in _ON_DELIVERY

    def _rates(self) -> tuple[TaxRate, ...]:
        """Those that can be read. Without the others they don't explain the tax, and so nothing rests on them."""
        rates = []
        for name_column, amount_column in RATES:
            if amount_column not in self.columns:
                continue
            try:
                name, amount = self._get(name_column, text_of) or "", self._get(amount_column, self._rounded_money)
            except (InputError, ConfigError):
                continue
            percents = [Decimal(found.replace(",", ".")) for found in _PERCENT.findall(name)]
            if amount and len(set(percents)) == 1 and percents[0]:
                rates.append(TaxRate(name=name[:80], percent=percents[0], amount=amount))
        return tuple(rates)

    def _incidentals(self) -> Json:
        first = {n: text_of(cell) for _, cells in reversed(self.rows) for n, cell in cells.items() if n in _INCIDENTAL}
        if not first:
            return {}
        country, tracking, tags = _country(first.get("ship_country", "")), {}, {}
        for _, cells in self.rows:
            sku = text_of(cells.get("sku") or cells.get("product") or "item")
            if number := text_of(cells.get("tracking", "")) or first.get("tracking"):
                tracking[sku] = number
            if found := re.findall(r"[^,\s][^,]*", f"{first.get('order_tags', '')},{cells.get('product_tags', '')}"):
                tags[sku] = tuple(map(str.strip, found))
        parts = [first.get(name) for name in ("ship_street", "ship_city", "ship_postcode")]
        address = ", ".join(filter(None, [*parts, country])) if any(parts) else ""
        as_written = {name: first.get(name, "") for name in ("shipping_method", "gift_code")}
        return {"address": address, "country": country, "tracking": tracking, "tags": tags, **as_written}

    def _line_status(self, row: Row) -> str | None:
        return self._get("line_status", _keyword, row) or self._order_status

    @cached_property
    def _order_status(self) -> str | None:
        return self._get("fulfillment_status", _keyword)

    def _line(self, row: Row) -> Line:
        sku, name = self._get("sku", text_of, row), self._get("product", text_of, row)
        status = self._line_status(row)
        return Line(
            sku=sku or name or "item",
            name=name or sku or "item",
            quantity=self._need("quantity", self._count, row) if "quantity" in self.columns else 1,
            price=self._need("price", self._rounded_money, row),
            discount=self._get("line_discount", self._rounded_deduction, row) or 0,
            taxable=self._get("taxable", _flag, row) is not False,
            shipped=not status or status in _SHIPPED,
            tax=self._get("line_tax", self._rounded_money, row),
            physical=self._get("requires_shipping", _flag, row) is not False,
        )

    def _date(self, name: str) -> datetime | None:
        return self._get(name, self.spelling.date)

    def _deduction(self, cell: object) -> int:
        """Some shops write discounts and refunds with a minus."""
        return Money.of(abs(self.spelling.number(cell)), self.currency).minor

    def _money(self, cell: object) -> int:
        minor = Money.of(self.spelling.number(cell), self.currency).minor
        if minor < 0:
            raise InputError(f"{cell!r} is below zero")
        return minor

    def _is_above_zero(self, cell: object) -> bool:
        return self.spelling.number(cell) > 0

    def _exact(self, cell: object) -> Decimal:
        """In minor units. A line's figures have fractions of one where a shop works back from a gross price."""
        number = self.spelling.number(cell)
        Money.of(number.to_integral_value(), self.currency)  # It refuses what is too large to be money.
        if number < 0:
            raise InputError(f"{cell!r} is below zero")
        return number.scaleb(decimals(self.currency))

    def _rounded_money(self, cell: object) -> int:
        return _rounded(self._exact(cell))

    def _rounded_deduction(self, cell: object) -> int:
        return self._rounded_money(abs(self.spelling.number(cell)))

    def _count(self, cell: object) -> int:
        count = self.spelling.number(cell)
        if not (count.is_finite() and 0 <= count <= 10**6 and count == int(count)):
            raise InputError(f"{cell!r} is not a number of units")
        return int(count)

    def _get(self, name: str, read: Callable[[object], T], row: Row | None = None) -> T | None:
        """One row's value or, with no `row`, the order's: it may stand on any of its rows, or on all."""
        value = None
        for each in [row] if row else self.rows:
            if name in each[1]:
                try:
                    before, value = value, read(each[1][name])
                except Ambiguous as error:
                    raise ConfigError(f"{self._at(each, name)}: {error}.") from None
                except (InputError, ValueError) as error:
                    raise InputError(f"{self._at(each, name)}: {error}.") from None
                if before not in (None, value):
                    raise InputError(f"{self._at(each, name)} differs from an earlier row of the same order.")
        return value

    def _need(self, name: str, read: Callable[[object], T], row: Row | None = None) -> T:
        value = self._get(name, read, row)
        if value is None:
            raise InputError(f"{self._at(row or self.rows[0], name)} is empty.")
        return value

    def _at(self, row: Row, name: str) -> str:
        return f"{self.place}, row {row[0]}, column {getattr(self.layout.columns, name, name)!r}"
