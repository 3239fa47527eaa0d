"""What the tables' classes share: one connection, and what is to be written when its transaction ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Protocol

from pydantic_core import to_jsonable_python
from sqlalchemy import JSON, BigInteger, Connection, bindparam, insert, text, update

from membrane.checkpoints.row_cache import RowCache, UnsavedEvent
from membrane.checkpoints.tables import cases, events
from membrane.state.base import Json, digest, storable
from membrane.state.journal import JournalLine

# What every case runs is built once, here and beside each table: building a statement costs more than running it.
LOCK = bindparam("lock", type_=BigInteger)
_LOCK_ALL = text("SELECT pg_advisory_xact_lock(id) FROM unnest(CAST(:locks AS bigint[])) AS id")  # In their order.
_NOTE = insert(events).returning(events.c.seq)  # With RETURNING, SQLAlchemy sends several rows as one statement.
_CHANGE = update(cases).where(cases.c.id == bindparam("case"))


def lock_id(name: str) -> int:
    return int(digest(name)[:15], 16)


class Observer(Protocol):
    def trace(self) -> str | None:
        """The trace that is being recorded here and now, as "project/id"."""

    def committed(self, notes: Sequence[UnsavedEvent]) -> None:
        """Hears of a transaction's events once it has let go of its locks. Never raises."""


@dataclass
class Session:
    sql: Connection
    now: datetime
    writes: bool = False
    cache: RowCache | None = None
    observer: Observer | None = None
    notes: list[UnsavedEvent] = field(default_factory=list)
    lines: list[JournalLine] = field(default_factory=list)  # For the journals.
    changes: dict[str, Json] = field(default_factory=dict)  # For each case, its row's new fields.
    saved_the_unsaved: bool = False
    has_added_it: bool = False  # Whether the case in the `cache` is new, so that nobody else can see it yet.
    has_locked_effects: bool = False  # Whether those in the `cache` have been read under the case's lock.
    _written: int = 0  # Of the notes.

    def cache_of(self, case: str) -> RowCache | None:
        return self.cache if self.cache and self.cache.case == case else None

    def lock(self, *names: str) -> None:
        """Holds `names` until the transaction ends. SQLite's one writer already holds everything.

        Against deadlock, lock in this order: a sender, then a case, then all resources in one call.
        """
        if self.sql.dialect.name == "postgresql" and names:
            self.sql.execute(_LOCK_ALL, {"locks": sorted(set(map(lock_id, names)))})

    def note(self, case: str, kind: str, text: str, /, **data: object) -> None:
        if trace := self.observer and self.observer.trace():
            data["trace"] = trace
        self.notes.append(UnsavedEvent(case, kind, storable(text), storable(data)))

    def log(self, **line: Any) -> None:
        """Writes a line in the home's journals, if this transaction commits."""
        self.lines.append(JournalLine(at=self.now, **line))

    def flush(self) -> None:
        """One statement for each case that has changed, and one for all the events."""
        for case, fields in self.changes.items():
            self.sql.execute(_CHANGE, {"case": case, "indexed": False, **case_columns(fields)})
        if unwritten := self.notes[self._written :]:
            self.sql.execute(_NOTE, [{"at": self.now, **note._asdict()} for note in unwritten])
        self.changes, self._written = {}, len(self.notes)


def case_columns(fields: Json) -> Json:
    return {
        name: to_jsonable_python(value) if isinstance(cases.c[name].type, JSON) else value
        for name, value in fields.items()
    }


class Rows:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._sql = session.sql
        self._now = session.now
        self._note = session.note
        self._lock = session.lock
