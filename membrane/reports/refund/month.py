"""A month as finance closes it: its rows, their totals, and what they say about the products."""

import csv
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple, TextIO
from zoneinfo import ZoneInfo

from membrane.reports.refund.payouts import inert
from membrane.state.money import Money
from membrane.state.refund.books import Book, Booking

Goods = tuple[str, str]  # A SKU and a name, since a product's sizes may share their SKU.

BOOKS: dict[Book, str] = {
    "refunds": "Refunds paid",
    "credit": "Store credit given",
    "goods": "Replacements and exchanges, at what the goods cost",
    "owed": "Approved, and unpaid at the month's end",
    "awaited": "Promised for returns that are still awaited",
}
COLUMNS = (
    "date",
    "order",
    "kind",
    "sku",
    "name",
    "quantity",
    "reason",
    "net",
    "tax",
    "amount",
    "currency",
    "payer",
    "reference",
    "case",
    "note",
)
_NUMBERS = ("quantity", "net", "tax", "amount")


class Total(NamedTuple):
    book: Book
    remedies: int
    amount: Money
    tax: Money


class Product(NamedTuple):
    sku: str
    name: str
    reasons: Counter[str]  # The units that were made good, by their reason.
    sold: int | None

    @property
    def rate(self) -> float | None:
        return self.reasons.total() / self.sold if self.sold else None


@dataclass(frozen=True, kw_only=True)
class Month:
    first_day: date
    zone: ZoneInfo
    bookings: Sequence[Booking]

    def totals(self) -> Iterator[Total]:
        for book in BOOKS:
            own = [each for each in self.bookings if each.book == book]
            for currency in sorted({each.currency for each in own}):
                alike = [each for each in own if each.currency == currency]
                portions = [portion for each in alike for portion in each.portions]
                amount, tax = sum(each.amount for each in portions), sum(each.tax or 0 for each in portions)
                count = sum(each.money.minor >= 0 for each in alike)  # One that came back only lowers the sums.
                yield Total(book, count, Money(minor=amount, currency=currency), Money(minor=tax, currency=currency))

    @property
    def uncertain_taxes(self) -> int:
        """How many of the refunds have a tax that is estimated, or unknown."""
        refunds = (each for each in self.bookings if each.book == "refunds")
        return sum(any(portion.is_estimated or portion.tax is None for portion in each.portions) for each in refunds)

    def rows(self, book: Book) -> Iterator[dict[str, str]]:
        for booking in sorted((each for each in self.bookings if each.book == book), key=lambda each: each.at):
            for portion in booking.portions:
                sums = {"amount": portion.amount}
                if portion.tax is not None:
                    sums |= {"tax": portion.tax, "net": portion.amount - portion.tax}
                notes = {
                    "It had been paid, and came back.": booking.money.minor < 0,
                    "Its tax is estimated.": portion.is_estimated,
                    "Its lines and its tax are not known.": portion.tax is None,
                }
                cells = {
                    name: getattr(booking, name)
                    for name in ("order", "reason", "currency", "payer", "reference", "case")
                }
                cells |= {"date": self._day(booking), "kind": portion.kind, "sku": portion.sku, "name": portion.name}
                cells |= {name: Money(minor=minor, currency=booking.currency).amount for name, minor in sums.items()}
                cells |= {
                    "quantity": portion.quantity or "",
                    "note": " ".join(n for n, holds in notes.items() if holds),
                }
                yield {name: str(cells.get(name, "")) for name in COLUMNS}

    def write_csv(self, out: TextIO, book: Book) -> None:
        writer = csv.DictWriter(out, COLUMNS)
        writer.writeheader()
        for row in self.rows(book):
            writer.writerow({name: cell if name in _NUMBERS else inert(cell) for name, cell in row.items()})

    def refunds_by_week(self) -> dict[str, dict[date, Money]]:
        """For each currency. A week begins on a Monday, or on the month's first day."""
        days = (self.first_day + timedelta(days=count) for count in range(31))
        weeks = [day for day in days if day.month == self.first_day.month and (day.day == 1 or day.weekday() == 0)]
        sums: dict[str, Counter[date]] = defaultdict(Counter)
        for booking in (each for each in self.bookings if each.book == "refunds"):
            sums[booking.currency][max(week for week in weeks if week <= self._day(booking))] += booking.money.minor
        return {
            code: {week: Money(minor=by[week], currency=code) for week in weeks} for code, by in sorted(sums.items())
        }

    def products(self, sold: Mapping[Goods, int] | None) -> list[Product]:
        """Those with the most units made good come first."""
        reasons: dict[Goods, Counter[str]] = defaultdict(Counter)
        for booking in (each for each in self.bookings if each.book in ("refunds", "credit", "goods")):
            for portion in (each for each in booking.portions if each.kind == "line"):
                reasons[portion.sku, portion.name][booking.reason] += portion.quantity
        found = [Product(*goods, +by, sold.get(goods, 0) if sold else None) for goods, by in reasons.items() if +by]
        return sorted(found, key=lambda each: (-each.reasons.total(), each.name))

    def _day(self, booking: Booking) -> date:
        return booking.at.astimezone(self.zone).date()
