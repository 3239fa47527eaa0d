"""A journal: a file outside the database, with a numbered line for each thing that the database has done.

A database that is put back to an earlier state can't know that it was. A journal that has more lines than the
database has counted shows it, and tells what is missing.
"""

import json
import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from membrane.errors import ConfigError
from membrane.private import for_its_owner
from membrane.state.base import Json
from membrane.state.journal import JournalLine

_TAIL = 4096  # Bytes, in which the last line is first looked for.


class Position(NamedTuple):
    """How a journal stands."""

    id: str
    ledger: str
    file: str  # Differs in a copy of the journal, and once it is `shared`. Either may lack lines.
    number: int  # Of its last line.
    database: str  # That wrote that line.


class Journal:
    """JSON Lines, under a header. A line that a power cut has torn is passed over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sign = path.with_name(f"{path.name}.shared")
        self._lock = FileLock(path.with_name(f"{path.name}.lock"), poll_interval=0.002)

    def lock(self) -> FileLock:
        return self._lock

    def position(self) -> Position | None:
        """None if there is no such journal yet."""
        try:
            with self.path.open("rb") as file:
                header, status, span = _parsed(file.readline()), os.fstat(file.fileno()), _TAIL
                if not (header and {"id", "ledger"} <= header.keys()):
                    raise ConfigError(f"{self.path} is damaged. Delete it, and Membrane starts it anew.")
                while True:
                    file.seek(max(status.st_size - span, 0))
                    if last := next(filter(None, map(_parsed, reversed(file.read().splitlines()))), None):
                        break
                    span *= 8
        except FileNotFoundError:
            return None
        shared_at = self._sign.stat().st_mtime_ns if self._sign.exists() else 0
        return Position(
            header["id"], header["ledger"], f"{status.st_ino}:{shared_at}", last["number"], last["database"]
        )

    def shared(self) -> None:
        """Notes that its database has other writers. A backup from before they came would not show that."""
        self._sign.touch()

    def start(self, ledger: str, database: str) -> Position:
        header = {"id": secrets.token_hex(8), "ledger": ledger, "number": 0, "database": database}
        draft = self.path.with_name(f"{self.path.name}.new")
        with open(draft, "w", encoding="ascii", opener=for_its_owner) as file:
            file.write(json.dumps(header))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)
        started = self.position()
        assert started
        return started

    def append(self, lines: Sequence[JournalLine], *, last: int, database: str) -> None:
        """`last` is the number of the last of them."""
        with self.path.open("a", encoding="ascii") as file:
            for number, line in enumerate(lines, last - len(lines) + 1):
                body = line.model_dump(mode="json", exclude_defaults=True)
                file.write("\n" + json.dumps({"number": number, "database": database, "line": body}))

    def after(self, number: int) -> Iterator[JournalLine]:
        with self.path.open("rb") as file:
            for entry in filter(None, map(_parsed, file)):
                if entry["number"] > number:
                    yield JournalLine(**entry["line"])


def _parsed(text: bytes) -> Json | None:
    with suppress(ValueError):
        if isinstance(entry := json.loads(text), dict) and {"number", "database"} <= entry.keys():
            return entry
    return None
