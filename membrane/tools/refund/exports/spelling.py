"""How one table spells its numbers and dates. It is learnt from the cells that can be read in one way only."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, tzinfo
from decimal import Context, Decimal
from functools import lru_cache
from itertools import filterfalse

from iso4217 import Currency

from membrane.errors import InputError
from membrane.intake.dates import ORDERS, Ambiguous, days_in, moment, readings
from membrane.state.fields import DateOrder
from membrane.state.refund.export_format import ExportFormat

MARKS = (".", ",")

_WHERE = " under [orders] in membrane.toml"
_SIGN = "[$£¥֏؋৳฿៛₠-⃀]"  # Not the cent's: that would change the amount.
# They are listed, since another word beside a number may change its meaning, as in "25k".
_ABBREVIATION = (
    r"(?:[DNS]?[kK]r|Rs|Rp|RM|R|S?Fr|zł|Kč|Ft|lei|лв|грн|руб|din|Tk|KSh|Ksh|TL|Dhs?|S/|円|元|원|đ|د\.إ|ر\.س)\.?"
)
_CURRENCY = rf"(?:[A-Z]{{1,3}} ?)?{_SIGN}(?: ?[A-Z]{{2,3}})?|[A-Z]{{3}}|{_ABBREVIATION}"
_AROUND = re.compile(rf"^(?:{_CURRENCY}) ?| ?(?:{_CURRENCY})$")
_MINUS = re.compile(r"^-(.*)|^\((.*)\)$")
_NO_CENTS = re.compile(r"(?<=\d)([.,])[-–—]{1,2}$")  # As in "25,-".
_DAY_COUNT = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # A spreadsheet's date that has lost its format.
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PRECISION = Context(prec=15)  # All that a spreadsheet keeps. The rest is noise, as in 9.470000000000001.
_WHOLE = {
    ".": r"\d{1,15}|[1-9]\d{0,2}([, '’]\d{3}){1,4}|[1-9]\d?(,\d\d){1,5},\d{3}",  # The last is India's, as in 1,20,000.
    ",": r"\d{1,15}|[1-9]\d{0,2}([. '’]\d{3}){1,4}",
}
_NUMBER = {mark: re.compile(rf"[+-]?({_WHOLE[mark]})([{mark}]\d{{1,20}})?([eE][+-]?\d\d?)?") for mark in MARKS}
_ONES = str.maketrans("23456789", "11111111")


@lru_cache(maxsize=4096)
def _amounts(text: str) -> dict[str, Decimal]:
    """What `text` means under each decimal mark that fits it."""
    plain = unicodedata.normalize("NFKC", text).removeprefix("'").replace("−", "-")
    if _AROUND.sub("", plain).strip() in ("-", "–"):  # How Excel's accounting format writes zero.
        return dict.fromkeys(MARKS, Decimal(0))
    unsigned, minus = _MINUS.subn(r"\1\2", plain)
    bare = "-" * minus + _NO_CENTS.sub(r"\g<1>00", _AROUND.sub("", unsigned))
    return {
        mark: _PRECISION.create_decimal(re.sub(rf"[^\deE+\-{mark}]", "", bare).replace(mark, "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(bare)
    }


def names_another_currency(cell: object, currency: str) -> bool:
    """Whether an amount's own code or sign rules that currency out."""
    if not isinstance(cell, str) or not (named := _AROUND.search(cell.strip("'-−() "))):
        return False
    sign = named[0]
    if (code := re.search("[A-Z]{3}", sign)) and code[0] in Currency.__members__:
        return code[0] != currency
    if country := re.match(r" ?(US|AU|CA|NZ|HK|SG|MX) ?\$", sign):
        return not currency.startswith(country[1])
    if "$" in sign:
        return currency in ("EUR", "GBP", "CHF", "JPY", "SEK", "NOK", "DKK", "PLN", "INR")
    return ("€" in sign and currency != "EUR") or ("£" in sign and not currency.endswith("P"))


class Spelling:
    def __init__(
        self, layout: ExportFormat, zone: tzinfo, marks: Iterable[str] = MARKS, orders: Iterable[DateOrder] = ORDERS
    ) -> None:
        """`marks` and `orders` are the decimal marks and the orders of a date that fit every cell seen so far."""
        self._layout = layout
        self._zone = zone
        self.marks = set(marks)
        self.orders = set(orders)
        self._seen: set[str] = set()  # The shapes of amounts.
        # Of the cells seen, those that would have several readings if no other cell settled them.
        self._open_numbers: set[str] = set()
        self._open_dates: set[str] = set()

    def see_amounts(self, cells: Iterable[object]) -> None:
        for shape in _shapes(cells) - self._seen:
            self._seen.add(shape)
            if fits := _amounts(shape):
                self.marks.intersection_update(fits)
            if len(set(fits.values())) > 1:
                self._open_numbers.add(shape)

    def see_counts(self, cells: Iterable[object]) -> None:
        """A count is read like an amount, but proves nothing about them."""
        self._open_numbers.update(shape for shape in _shapes(cells) if len(set(_amounts(shape).values())) > 1)

    def see_dates(self, cells: Iterable[object]) -> None:
        texts = [text.strip() for text in filterfalse(_ISO_DATE.match, map(str, cells))]
        if day_count := next(filter(_DAY_COUNT.fullmatch, texts), None):
            self._open_dates.add(day_count)
        for day in days_in(texts):
            if fits := readings(day):
                self.orders.intersection_update(fits)
            if len(set(fits.values())) > 1:
                self._open_dates.add(day)

    def is_in_doubt(self) -> bool:
        """Whether a cell that it has seen is still ambiguous."""
        return _any_ambiguous(self.number, self._open_numbers) or _any_ambiguous(self.date, self._open_dates)

    def number(self, cell: object) -> Decimal:
        if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
            return _PRECISION.create_decimal(str(cell))
        marks = self._layout.decimal or self.marks or MARKS  # A table that mixes them proves nothing.
        values = sorted({value for mark, value in _amounts(str(cell)).items() if mark in marks})
        if len(values) > 1:
            raise Ambiguous(f'{cell!r} could be {values[0]} or {values[1]}. Set decimal = "." or ","{_WHERE}')
        if not values:
            setting = f' with decimal = "{self._layout.decimal}"' if _amounts(str(cell)) else ""
            raise InputError(f"{cell!r:.80} is not a number{setting}")
        return values[0]

    def date(self, cell: object) -> datetime:
        if _DAY_COUNT.fullmatch(str(cell)):
            raise Ambiguous(
                f"{cell} could count days from 1900 or from 1904. Format the column as dates, and save again"
            )
        orders = [self._layout.date_order] if self._layout.date_order else self.orders or ORDERS
        try:
            return moment(cell, self._zone, orders)
        except Ambiguous as error:
            raise Ambiguous(f'{error}. Set date_order = "dmy", "mdy" or "ymd"{_WHERE}') from None


def _shapes(cells: Iterable[object]) -> set[str]:
    """Each text with 1 for every digit but 0. It is spelt as the cell is, and a large table has only a few of them."""
    texts = "\0".join([cell for cell in cells if isinstance(cell, str)])
    return set(map(str.strip, set(texts.translate(_ONES).split("\0"))))


def _any_ambiguous(read: Callable[[object], object], cells: Collection[str]) -> bool:
    for cell in cells:
        try:
            read(cell)
        except Ambiguous:
            return True
        except InputError:
            continue
    return False
