"""The database: transactions and locks that mean the same on SQLite and on Postgres."""

import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Generic, TypeVar

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, IntegrityError

from membrane import extras
from membrane.checkpoints import migrations
from membrane.checkpoints.case_classes import CaseClasses
from membrane.checkpoints.cases import Cases
from membrane.checkpoints.erasure import Erasure
from membrane.checkpoints.examples import Examples
from membrane.checkpoints.hits import Hits
from membrane.checkpoints.home_values import HomeValues
from membrane.checkpoints.ledger import Ledger
from membrane.checkpoints.lost import Lost
from membrane.checkpoints.memory import Memories
from membrane.checkpoints.proposals import Proposals
from membrane.checkpoints.requests import Requests
from membrane.checkpoints.row_cache import RowCache
from membrane.checkpoints.search import Search
from membrane.checkpoints.session import LOCK, Observer, Session, lock_id
from membrane.checkpoints.tool_calls import ToolCalls
from membrane.checkpoints.turns import Turns
from membrane.checkpoints.users import Users
from membrane.checkpoints.waiting import Waiting
from membrane.checkpoints.witness import Behind, Witness
from membrane.errors import ConfigError, DatabaseError
from membrane.private import make_private, new_file
from membrane.state.base import Json, digest
from membrane.state.case import CaseRow, Status

SQLITE_PATIENCE = 300  # Seconds. Far longer than any write of Membrane's own.

SQLITE_FILE = "membrane.db"
_PAGE = 500

R = TypeVar("R")

# Connections are in autocommit, so that a read is one round trip. On Postgres, what is read after a lock must be
# newer than the lock, whatever the server's default.
_BEGIN = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "BEGIN ISOLATION LEVEL READ COMMITTED"}
_HELD: ContextVar[Mapping[Path, str]] = ContextVar("held locks", default=MappingProxyType({}))
_LISTENER: ContextVar[Callable[[Json], None] | None] = ContextVar("listener", default=None)
_TRY_LOCK = select(func.pg_try_advisory_lock(LOCK))
_UNLOCK = select(func.pg_advisory_unlock(LOCK))


class _OfAThread(threading.local):
    idle: Connection | None = None  # The one that it is `connected` by, while that is not in use.
    cache: RowCache | None = None


class _Table(Generic[R]):
    """Made on first use, since most transactions touch two or three."""

    def __init__(self, rows: Callable[[Session], R]) -> None:
        self._rows = rows

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, tx: "Transaction", owner: type) -> R:
        vars(tx)[self._name] = table = self._rows(tx.session)
        return table


class Transaction:
    """The shell's tables, through one connection and at one instant. A graph makes its own from `session`."""

    cases = _Table(Cases)
    requests = _Table(Requests)
    proposals = _Table(Proposals)
    turns = _Table(Turns)
    ledger = _Table(Ledger)
    waiting = _Table(Waiting)
    users = _Table(Users)
    case_classes = _Table(CaseClasses)
    examples = _Table(Examples)
    memory = _Table(Memories)
    erasure = _Table(Erasure)
    home_values = _Table(HomeValues)
    hits = _Table(Hits)
    search = _Table(Search)
    tool_calls = _Table(ToolCalls)

    def __init__(self, session: Session) -> None:
        self.session = session
        self.now = session.now
        self.lock = session.lock
        self.select = session.sql.execute  # For reports, which only read.

    @cached_property
    def lost(self) -> Lost:
        return Lost(self.session, self.home_values)


class Database:
    def __init__(
        self,
        folder: Path,
        url: str | None,
        clock: Callable[[], datetime] | None = None,
        *,
        witness: Witness | None = None,
        upgrade: bool = True,
    ) -> None:
        """Postgres at `url`, or else SQLite in `folder`. Brings the tables up to date, unless told not to.

        A home's database has a `witness`, and doesn't open unless it is that home's.
        """
        self._witness = witness
        self.folder = folder
        self.url = url
        self.observer: Observer | None = None
        self._closed = False
        self._thread = _OfAThread()
        self.now = clock or (lambda: datetime.now(UTC))
        self.engine = _postgres(url) if url else _sqlite(folder)
        with self._connect() as connection:
            self.was_current = migrations.is_current(connection)
            if witness:
                witness.owner.vet(connection)
        if upgrade and not self.was_current:
            with self.alone("migration"):
                with self._connect(write=True) as connection:
                    is_an_upgrade = migrations.is_outdated(connection)
                    migrations.upgrade(connection)
                    connection.commit()
                if is_an_upgrade:  # It may have taken private data out, such as the positions of photos.
                    self.scrub()
        if upgrade:
            self.check_the_journals()

    def check_the_journals(self) -> None:
        """Pauses the desk if this database is older than what its home has done."""
        if self._witness is None:
            return
        with self.read() as tx:
            if self._witness.is_in_step(tx.session):
                return
            self._witness.owner.vet(tx.session.sql)
        with self._connect(write=True) as connection, self._witness.catching_up(Session(connection, self.now())):
            connection.commit()

    @contextmanager
    def snapshot(self) -> Iterator[Transaction]:
        """Reads every table as it stood at one instant, and holds no writer up."""
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" if self.url else "BEGIN")
            yield Transaction(Session(connection, self.now()))

    @contextmanager
    def restoring(self, witness: Witness, backed_up: datetime) -> Iterator[Transaction]:
        """The one transaction that loads a backup. With its commit, this becomes the home's database."""
        with self._connect(write=True) as connection:
            yield Transaction(session := Session(connection, self.now(), writes=True))
            with witness.catching_up(session, backed_up=backed_up):
                connection.commit()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._connect() as connection:
            yield Transaction(Session(connection, self.now(), cache=self._thread.cache))

    @contextmanager
    def write(self, *, at_once: bool = False) -> Iterator[Transaction]:
        """Commits unless the block raises. A transaction alone is no lock: lock what you read to decide.

        `at_once` is for a block of one statement, which Postgres then commits with no further round trip.
        """
        cache = self._thread.cache
        try:
            with self._connect(write=not (at_once and self.url)) as connection:
                session = Session(connection, self.now(), writes=True, cache=cache, observer=self.observer)
                yield Transaction(session)
                session.flush()
                with self._witness.committing(session) if self._witness and session.lines else nullcontext():
                    connection.commit()
        except BaseException as error:
            if cache:
                cache.forget()
            if isinstance(error, Behind):
                self.check_the_journals()
            raise
        if cache and session.saved_the_unsaved:
            cache.unsaved = None
        if self.observer:
            self.observer.committed(session.notes)
        if tell := _LISTENER.get():
            for note in session.notes:
                tell({"case": note.case, "kind": note.kind, "text": note.text})

    @contextmanager
    def connected(self) -> Iterator[None]:
        """This thread's transactions share one connection meanwhile, since each checkout costs a ping."""
        with self._connect() as self._thread.idle:
            try:
                yield
            finally:
                self._thread.idle = None

    @contextmanager
    def telling(self, listener: Callable[[Json], None]) -> Iterator[None]:
        """`listener` hears of each event that is committed meanwhile."""
        token = _LISTENER.set(listener)
        try:
            yield
        finally:
            _LISTENER.reset(token)

    @contextmanager
    def caching(self, cache: RowCache) -> Iterator[None]:
        """For a thread that works for another, which waits."""
        outer, self._thread.cache = self._thread.cache, cache
        try:
            yield
        finally:
            self._thread.cache = outer

    @contextmanager
    def working_on(self, case: str) -> Iterator[RowCache]:
        """This thread remembers what it sees of the case. What it has put off is saved when the outermost ends."""
        outer = self._thread.cache
        if outer and outer.case == case:
            yield outer
            return
        cache = self._thread.cache = RowCache(case)
        try:
            yield cache
        finally:
            try:
                self.save(cache)
            finally:
                self._thread.cache = outer

    def save(self, cache: RowCache) -> None:
        if cache.unsaved and (cache.row is None or cache.row.status is Status.RUNNING):
            with self.write() as tx:
                tx.cases.get(cache.case, lock=True)

    def cases(self, statuses: Collection[Status] | None = None) -> Iterator[CaseRow]:
        """In order of arrival, a page at a time, with no transaction left open."""
        after = None
        while True:
            with self.read() as tx:
                page = tx.cases.page(statuses, after=after, size=_PAGE)
            yield from page
            if len(page) < _PAGE:
                return
            after = page[-1].id

    @contextmanager
    def alone(self, name: str) -> Iterator[None]:
        """Waits until no other process or thread is doing `name`. A crash lets go.

        This only saves work from being done twice. No promise rests on it.
        """
        if not self.url:
            # Few files, so names share them. But kinds of name don't, since one kind is taken inside another.
            file, held = self.folder / "locks" / f"{name.partition(':')[0]}-{digest(name)[:3]}", _HELD.get()
            # A guarded tool may make a guarded call, whose case may share its file.
            with nullcontext() if held.get(file, name) != name else FileLock(file):
                token = _HELD.set({file: name, **held})
                try:
                    yield
                finally:
                    _HELD.reset(token)
            return
        with self.connected():
            with self._connect() as connection:
                # Polled, since a blocked statement would in turn block a CREATE INDEX CONCURRENTLY by the holder.
                while not connection.scalar(_TRY_LOCK, {"lock": lock_id(name)}):
                    connection.execute(select(func.pg_sleep(0.05)))
            try:
                yield
            finally:
                connection.execute(_UNLOCK, {"lock": lock_id(name)})

    def scrub(self) -> None:
        """Rewrites SQLite's files, so that what was deleted is gone from them too."""
        for path in () if self.url else self.folder.glob("*.db"):
            with closing(sqlite3.connect(path, timeout=SQLITE_PATIENCE, isolation_level=None)) as connection:
                connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        self._closed = True
        self.engine.dispose()

    @contextmanager
    def _connect(self, *, write: bool = False) -> Iterator[Connection]:
        if self._closed:
            raise DatabaseError("This desk has been closed. Open it again.")
        try:
            with self._idle_or_pooled() as connection:
                if write:
                    connection.exec_driver_sql(_BEGIN[connection.dialect.name])
                yield connection
        except IntegrityError:
            raise
        except DBAPIError as error:
            where = self.engine.url.render_as_string(hide_password=True).partition("?")[0]
            cause = str(error.orig).strip().splitlines()[0]
            check = "that it is up, and MEMBRANE_DATABASE_URL" if self.url else "the disk and the file's permissions"
            if getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                check = "which other program holds it open for writing"
            raise DatabaseError(f"The database at {where} can't be used: {cause}. Check {check}.") from error

    @contextmanager
    def _idle_or_pooled(self) -> Iterator[Connection]:
        if (idle := self._thread.idle) is None:
            with self.engine.connect() as connection:
                yield connection
            return
        self._thread.idle = None
        try:
            yield idle
        finally:
            self._thread.idle = idle
            idle.rollback()


def _postgres(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("none")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise ConfigError("MEMBRANE_DATABASE_URL must look like postgresql://user:password@host/database.")
    extras.require("postgres", "MEMBRANE_DATABASE_URL")
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        isolation_level="AUTOCOMMIT",
        pool_pre_ping=True,
        max_overflow=-1,  # Each running case holds one.
        connect_args={"connect_timeout": 10, "client_encoding": "utf8"},
    )


def _sqlite(folder: Path) -> Engine:
    try:
        make_private(folder)
        (folder / "locks").mkdir(exist_ok=True)
        path = new_file(folder / SQLITE_FILE)
    except OSError as error:
        raise ConfigError(f"{folder} can't be created: {error.strerror}.") from error
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        max_overflow=-1,
        # With no isolation level, sqlite3 begins no transaction of its own, late and without a lock.
        connect_args={"timeout": SQLITE_PATIENCE, "isolation_level": None},
    )

    @event.listens_for(engine, "connect")
    def prepare(connection: sqlite3.Connection, _: object) -> None:
        # Switching to WAL doesn't wait for another process that is doing the same.
        with FileLock(folder / "locks" / "wal"):
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")  # A ledger row must outlive a power cut.
        connection.execute("PRAGMA foreign_keys = ON")

    return engine
