"""An export's rows, set aside in a temporary file and found again by their order.

A spreadsheet may have sorted an order's rows apart, and a large export doesn't fit in memory.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import islice
from tempfile import TemporaryFile
from typing import IO, Any

from pydantic_core import from_json, to_json

from membrane.errors import ConfigError
from membrane.state.refund.order import Order, UnreadableOrder
from membrane.tools.refund.exports.order_rows import MAX_ORDER_ROWS
from membrane.tools.refund.exports.orders import Run
from membrane.tools.refund.exports.table import Cells, Table

_BUFFER = 2**16
_CELL = "\x1f"  # ASCII's own separator.


class Spool:
    """Each line of its file is a run: the number of its first row, a space, and its rows, packed."""

    def __init__(self, table: Table, runs: Iterable[Run]) -> None:
        self.table = table
        self._width = len(table.columns)
        self._first: dict[str, int] = {}  # For each order's key, where its first run's line begins,
        self._further: dict[str, list[int]] = {}  # and those of any others.
        self._owners: list[str] = []  # The key of each line.
        self.keys = self._first.keys()  # In the order of the export.
        self._file: IO[bytes] = TemporaryFile(buffering=_BUFFER)  # noqa: SIM115
        try:
            self._fill(runs)
        except BaseException:
            with suppress(OSError):  # What is in the buffer may have no room either.
                self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def order(self, key: str) -> Order | UnreadableOrder:
        return self.table.order(self._rows(key))

    def orders(self) -> Iterator[Order | UnreadableOrder]:
        """In the order of their keys."""
        return map(self.order, sorted(self.keys))

    def cells(self, key: str) -> list[Cells]:
        """The order's rows."""
        return [cells for _, cells in self._rows(key)]

    def unknown(self, known: Container[str]) -> dict[str, str]:
        """By key, each order's fingerprint that is not `known`. It is the same wherever in the file the rows stand."""
        found = {}
        self._file.seek(0)
        for key, line in zip(self._owners, self._file, strict=True):
            if key not in self._further and (fingerprint := _fingerprint(line.partition(b" ")[2])) not in known:
                found[key] = fingerprint
        for key in self._further:
            if (fingerprint := _fingerprint(self._packed(self.cells(key)))) not in known:
                found[key] = fingerprint
        return found

    def _rows(self, key: str) -> Iterator[tuple[int, Cells]]:
        rows = (row for at in [self._first[key], *self._further.get(key, ())] for row in self._run_at(at))
        return islice(rows, MAX_ORDER_ROWS + 1)

    def _run_at(self, at: int) -> Iterator[tuple[int, Cells]]:
        self._file.seek(at)
        first, _, packed = self._file.readline().partition(b" ")
        return enumerate(self._unpacked(packed), int(first))

    def _fill(self, runs: Iterable[Run]) -> None:
        at = 0
        for key, first, rows in runs:
            self._owners.append(key)
            if self._first.setdefault(key, at) != at:
                self._further.setdefault(key, []).append(at)
            try:
                at += self._file.write(b"%d %b" % (first, self._packed(rows)))
            except OSError as error:
                raise self._no_room(error) from None
        try:
            self._file.flush()
        except OSError as error:
            raise self._no_room(error) from None

    def _packed(self, rows: list[Any]) -> bytes:
        """One line. Joining is several times faster than JSON, which is for the rows that joining would garble."""
        try:
            text = _CELL.join(map(_CELL.join, rows))
            if "\n" not in text and text.count(_CELL) == self._width * len(rows) - 1:
                return f"t{text}\n".encode()
        except TypeError:  # Not every cell is text.
            pass
        return b"j%b\n" % to_json(rows)

    def _unpacked(self, packed: bytes) -> list[Cells]:
        if packed.startswith(b"j"):
            return list(from_json(packed[1:]))
        cells = packed[1:-1].decode().split(_CELL)
        return [cells[at : at + self._width] for at in range(0, len(cells), self._width)]

    def _no_room(self, error: OSError) -> ConfigError:
        return ConfigError(
            f"{self.table.place} can't be sorted: {error.strerror}. Make room in the folder for temporary files."
        )


def _fingerprint(packed: bytes) -> str:
    return blake2b(packed, digest_size=16).hexdigest()
