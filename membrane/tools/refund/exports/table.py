"""All that it takes to read one order's cells, long after the rest of its table has gone."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

from membrane.state.refund.export_format import ExportFormat
from membrane.state.refund.order import Order, UnreadableOrder
from membrane.tools.refund.exports.header import UNMAPPED, positions, recognised
from membrane.tools.refund.exports.known_header import as_mapped, known_positions
from membrane.tools.refund.exports.known_rows import KnownRows
from membrane.tools.refund.exports.layouts import KNOWN
from membrane.tools.refund.exports.order_rows import SURPLUS, OrderRows, text_of
from membrane.tools.refund.exports.spelling import Spelling

# A row's cells in the columns that are read, and then one more if the row was wider than the header.
Cells = Sequence[object]


@dataclass(frozen=True)
class Table:
    header: list[str]
    columns: dict[str, int]  # Where each field stands in the header, in the order of a row's `Cells`.
    layout: ExportFormat
    zone: ZoneInfo
    spelling: Spelling
    place: str  # What a message calls it.
    known: str | None = None  # Its key in `KNOWN`, if its header chose the columns.

    @classmethod
    def under(cls, header: Sequence[object], layout: ExportFormat, zone: ZoneInfo, place: str) -> Self:
        """Its spelling has yet to see the cells."""
        headings = ["" if cell is None else str(cell) for cell in header]
        return cls(headings, positions(header, layout, place), layout, zone, Spelling(layout, zone), place)

    @classmethod
    def of_export(cls, header: Sequence[object], layout: ExportFormat, zone: ZoneInfo, place: str) -> Self:
        """Like `under`, but a known export needs no mapping."""
        if not (key := recognised(header, layout, place)):
            return cls.under(header, layout, zone, place)
        headings = ["" if cell is None else str(cell) for cell in header]
        columns = known_positions(headings, KNOWN[key], layout, place)
        mapped = as_mapped(headings, columns, KNOWN[key], layout)
        return cls(headings, columns, mapped, zone, Spelling(mapped, zone), place, key)

    @classmethod
    def loads(cls, text: str, place: str) -> Self:
        kept = json.loads(text)
        layout, zone = ExportFormat.model_validate(kept["layout"]), ZoneInfo(kept["zone"])
        spelling = Spelling(layout, zone, kept["decimal_marks"], kept["date_orders"])
        return cls(kept["header"], kept["columns"], layout, zone, spelling, place, kept.get("known"))

    def dumps(self) -> str:
        layout = self.layout.model_dump(mode="json", include=set(ExportFormat.model_fields), exclude_unset=True)
        spelling = {"decimal_marks": sorted(self.spelling.marks), "date_orders": sorted(self.spelling.orders)}
        kept = {"header": self.header, "columns": self.columns, "layout": layout, "zone": self.zone.key, **spelling}
        return json.dumps(kept | {"known": self.known} if self.known else kept)

    def described(self) -> list[str]:
        """For a person: which layout it has, which column is read for each field, and which are not read."""
        read = {name: at for name, at in self.columns.items() if not name.startswith(UNMAPPED)}
        taken = ", ".join(f"{name} from {self.header[at].strip()!r}" for name, at in read.items())
        unread = [repr(text.strip()) for at, text in enumerate(self.header) if text.strip() and at not in read.values()]
        lines = [f"It is read as {KNOWN[self.known].name}."] if self.known else []
        return [*lines, f"Columns read: {taken}.", f"Columns not read: {', '.join(unread) or 'none'}."]

    def order(self, rows: Iterable[tuple[int, Cells]]) -> Order | UnreadableOrder:
        """From its rows, each with its number. Raises `ConfigError` if a cell is ambiguous."""
        filled = [(number, self._filled(cells)) for number, cells in rows]
        parts = filled, set(self.columns), self.layout, self.spelling, self.place
        return (KnownRows(*parts, known=KNOWN[self.known]) if self.known else OrderRows(*parts)).read()

    def email(self, rows: Iterable[Cells]) -> str:
        """The address that the order of these rows has, without the cost of reading it."""
        at = list(self.columns).index("email")
        return next((text_of(cell).lower() for cells in rows if (cell := stripped(cells[at])) != ""), "")

    def _filled(self, cells: Cells) -> dict[str, object]:
        named = zip([*self.columns, SURPLUS], map(stripped, cells), strict=False)
        return {name: cell for name, cell in named if cell != ""}


def stripped(cell: object) -> object:
    """An empty text for an empty cell."""
    if cell is None:
        return ""
    return cell.strip() if isinstance(cell, str) else cell
