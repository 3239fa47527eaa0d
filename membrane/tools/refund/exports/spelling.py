"""How one table spells its numbers and dates. It is learnt from the cells that can be read in one way only."""

import re
import unicodedata
from datetime import datetime, tzinfo
from decimal import Context, Decimal

from membrane.errors import InputError
from membrane.intake.dates import ORDERS, Ambiguous, moment, readings
from membrane.state.refund.export_format import ExportFormat

_WHERE = " under [orders] in membrane.toml"
_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩]|[A-Z]{3}"
_AROUND = re.compile(rf"^(?:{_CURRENCY}) ?| ?(?:{_CURRENCY})$")
_MINUS = re.compile(r"^[-−](.*)|^\((.*)\)$")
_DAY_COUNT = re.compile(r"[3-6]\d{4}([.,]\d+)?")  # A spreadsheet's date that has lost its format.
_PRECISION = Context(prec=15)  # All that a spreadsheet keeps. The rest is noise, as in 9.470000000000001.
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(\d{{1,15}}|[1-9]\d{{0,2}}([{group} '’]\d{{3}}){{1,4}})([{mark}]\d{{1,20}})?([eE][+-]?\d\d?)?"
    )
    for mark, group in ((".", ","), (",", "."))
}


def _amounts(text: str) -> dict[str, Decimal]:
    """What `text` means under each decimal mark that fits it."""
    unsigned, minus = _MINUS.subn(r"\1\2", unicodedata.normalize("NFKC", text).removeprefix("'"))
    bare = "-" * minus + _AROUND.sub("", unsigned)
    return {
        mark: _PRECISION.create_decimal(re.sub(rf"[^\deE+\-{mark}]", "", bare).replace(mark, "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(bare)
    }


class Spelling:
    def __init__(self, layout: ExportFormat, zone: tzinfo) -> None:
        self._layout = layout
        self._zone = zone
        self._marks = set(_NUMBER)
        self._orders = set(ORDERS)

    def see_number(self, cell: object) -> None:
        if isinstance(cell, str) and any(mark in cell for mark in _NUMBER) and (fits := _amounts(cell)):
            self._marks.intersection_update(fits)

    def see_date(self, cell: object) -> None:
        if isinstance(cell, str) and (fits := readings(cell)):
            self._orders.intersection_update(fits)

    def number(self, cell: object) -> Decimal:
        if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
            return _PRECISION.create_decimal(str(cell))
        marks = self._layout.decimal or self._marks or _NUMBER  # A table that mixes them proves nothing.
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
        orders = [self._layout.date_order] if self._layout.date_order else self._orders or ORDERS
        try:
            return moment(cell, self._zone, orders)
        except Ambiguous as error:
            raise Ambiguous(f'{error}. Set date_order = "dmy", "mdy" or "ymd"{_WHERE}') from None
