"""The rows of a CSV file or a workbook, from its header on."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

from membrane.errors import ConfigError
from membrane.state.refund.export_format import ExportFormat
from membrane.state.refund.order import Order, UnreadableOrder
from membrane.tools.refund.exports.header import find_header
from membrane.tools.refund.exports.orders import runs
from membrane.tools.refund.exports.spool import Spool
from membrane.tools.refund.exports.table import Table, stripped
from membrane.tools.refund.exports.workbook import workbook_rows

Row = Sequence[object]

MAX_CSV_BYTES = 2 * 10**9
MAX_WORKBOOK_BYTES = 100 * 10**6  # Its rows are streamed, but its distinct texts are held in memory.
_WORKBOOKS = (".xlsx", ".xlsm")
_UNREAD = dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "Save it as .xlsx or CSV")
_UNREAD |= dict.fromkeys((".zip", ".gz"), "Unpack it, and give the file that it holds")
_SHORT_NOTE = 2  # Cells of a last line that is a remark or a sum, and no order.
_TOP = 100_000  # Characters in which the header is looked for.


def read_export(path: Path, layout: ExportFormat, zone: ZoneInfo) -> Iterator[Order | UnreadableOrder]:
    """Every order, in the order of their keys."""
    with open_export(path, layout, zone) as export:
        yield from export.orders()


@contextmanager
def open_export(path: Path, layout: ExportFormat, zone: ZoneInfo) -> Iterator[Spool]:
    """Reads the whole file first, so that whatever refuses it is known before any of its orders is used."""
    with closing(_spooled(path, layout, zone)) as export:
        if not export.keys:
            raise ConfigError(f"{path} has a header, but no orders. Check the export's filter, and export them again.")
        if export.table.spelling.is_in_doubt():
            for key in export.keys:
                export.order(key)  # The one with the ambiguous cell raises, and names its row and column.
        yield export


def _spooled(path: Path, layout: ExportFormat, zone: ZoneInfo) -> Spool:
    if remedy := _UNREAD.get(path.suffix.lower()):
        raise ConfigError(f"{path} is neither CSV nor .xlsx. {remedy}.")
    workbook = path.suffix.lower() in _WORKBOOKS
    limit = MAX_WORKBOOK_BYTES if workbook else MAX_CSV_BYTES
    try:
        if path.stat().st_size > limit:
            raise ConfigError(f"{path} is over {limit // 10**6:,} MB. Export a shorter period, as CSV.")
        rows = workbook_rows(path, layout) if workbook else _csv(path, layout)
        _, header = next(rows, (0, None))
        if header is None:
            raise ConfigError(f"{path} is empty. Export the orders again.")
        table = Table.of_export(header, layout, zone, str(path))
        return Spool(table, runs(table, _without_notes(rows) if table.known else rows))
    except UnicodeError:
        raise ConfigError(
            f'{path} is not {layout.encoding} text. Save it as "CSV UTF-8", or set its encoding under [orders] '
            'in membrane.toml, like encoding = "cp1252" or "utf-16".'
        ) from None
    except OSError as error:
        raise ConfigError(f"{path} can't be read: {error.strerror or error}.") from None


def _without_notes(rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row]]:
    """A report's footer may have a count or a date where an order has its number. Such a row becomes blank."""
    for number, row in rows:
        yield number, row if sum(stripped(cell) != "" for cell in row) > _SHORT_NOTE else ()


def _csv(path: Path, layout: ExportFormat) -> Iterator[tuple[int, Row]]:
    with path.open(encoding="utf-8-sig" if layout.encoding == "utf-8" else layout.encoding, newline="") as file:
        top = list(io.StringIO(file.read(_TOP), newline=""))
        found = {sep: find_header(csv.reader(top, delimiter=sep, skipinitialspace=True), layout) for sep in ",;\t|"}
        separator = max(found, key=lambda sep: found[sep][0])
        file.seek(0)
        yield from islice(_records(file, separator, path), found[separator][1], None)


def _records(file: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, Row]]:
    """Most lines have no quotation mark, and splitting those takes half of the time that `csv` does."""
    lines, begun, quoted, longest = iter(file), list[str](), 0, csv.field_size_limit()

    def from_the_line_begun() -> Iterator[str]:
        while line := (begun.pop() if begun else next(lines, "")):
            yield line

    reader = csv.reader(from_the_line_begun(), delimiter=separator, skipinitialspace=True, strict=True)
    row: list[str] = []
    for number, line in enumerate(lines, 1):
        before = row
        if '"' not in line and len(line) < longest:
            row = line.rstrip("\r\n").split(separator)
        else:
            begun.append(line)
            quoted += 1
            try:
                row = next(reader)
            except csv.Error as error:
                at = number - quoted + reader.line_num
                raise ConfigError(f"{path}, line {at}: {error}. Is a quotation mark unpaired?") from None
        if line[-1] not in "\r\n" and _SHORT_NOTE < len(row) < len(before):
            raise ConfigError(
                f"{path} ends in the middle of a row, so it was not saved whole. Export it again. "
                "If that row is meant to be short, end it with a line break."
            )
        yield number, row
