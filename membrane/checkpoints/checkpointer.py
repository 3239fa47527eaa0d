"""LangGraph's own checkpointer, beside Membrane's tables."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar

from langgraph.checkpoint.base import BaseCheckpointSaver

from membrane.checkpoints.database import SQLITE_PATIENCE, Database
from membrane.errors import DatabaseError
from membrane.private import new_file

Saver = TypeVar("Saver", bound=BaseCheckpointSaver[str])

CHECKPOINTS_FILE = "checkpoints.db"
_OPERATIONS = ("get_tuple", "put", "put_writes", "delete_thread")


@contextmanager
def checkpointer(db: Database) -> Iterator[BaseCheckpointSaver[str]]:
    with _postgres(db, db.url) if db.url else _sqlite(db) as saver:
        yield saver


def check_file(db: Database) -> None:
    """Raises if SQLite's file of checkpoints is damaged. It changes nothing."""
    path = db.folder / CHECKPOINTS_FILE
    if not db.url and path.exists():
        with _explained(db), closing(sqlite3.connect(path, timeout=SQLITE_PATIENCE)) as connection:
            if (found := connection.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(found)


def _outages(db: Database) -> tuple[type[Exception], ...]:
    """What Postgres's driver raises when the server is away. A home on SQLite may have no such driver."""
    if not db.url:
        return ()
    from psycopg import OperationalError

    return (OperationalError,)


@contextmanager
def _explained(db: Database) -> Iterator[None]:
    try:
        yield
    except _outages(db) as error:
        raise DatabaseError(f"The checkpointer's database can't be used: {error}") from error
    except sqlite3.DatabaseError as error:
        remedy = (
            "Stop Membrane, and delete it with its -wal and -shm files. Only the history of steps is lost: "
            "every case carries on from membrane.db."
            if type(error) is sqlite3.DatabaseError  # It is damaged, or is no database.
            else "Check the disk and the file's permissions."
        )
        raise DatabaseError(f"{db.folder / CHECKPOINTS_FILE} can't be used: {error}. {remedy}") from error


def _ours(saver: type[Saver], db: Database) -> type[Saver]:
    """The official savers are either sync or async. This is both, so that one graph serves either caller.

    It also names its own failures, so that they can't be taken for a step's.
    """

    def in_thread(name: str) -> Callable[..., Awaitable[Any]]:
        return lambda self, *args, **kwargs: asyncio.to_thread(getattr(self, name), *args, **kwargs)

    def listed(self: Saver, *args: Any, **kwargs: Any) -> Iterator[Any]:
        with _explained(db):
            yield from saver.list(self, *args, **kwargs)

    async def alist(self: Saver, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        for found in await asyncio.to_thread(lambda: list(self.list(*args, **kwargs))):
            yield found

    def explained(name: str) -> Callable[..., Any]:
        return _explained(db)(lambda *args, **kwargs: getattr(saver, name)(*args, **kwargs))

    methods = {name: explained(name) for name in _OPERATIONS} | {f"a{name}": in_thread(name) for name in _OPERATIONS}
    return type(saver.__name__, (saver,), {**methods, "list": listed, "alist": alist})


@contextmanager
def _sqlite(db: Database) -> Iterator[BaseCheckpointSaver[str]]:
    from langgraph.checkpoint.sqlite import SqliteSaver

    with ExitStack() as opened:
        with _explained(db), db.alone("migration"):
            path = new_file(db.folder / CHECKPOINTS_FILE)
            connection = sqlite3.connect(path, check_same_thread=False, timeout=SQLITE_PATIENCE)
            saver = _ours(SqliteSaver, db)(opened.enter_context(closing(connection)))
            saver.setup()
            # A power cut may cost the last checkpoints, and a case can always be run again from its row.
            connection.execute("PRAGMA synchronous = NORMAL")
        yield saver


@contextmanager
def _postgres(db: Database, url: str) -> Iterator[BaseCheckpointSaver[str]]:
    from langgraph.checkpoint.postgres import PostgresSaver
    from psycopg import Connection
    from psycopg.rows import DictRow, dict_row
    from psycopg_pool import ConnectionPool

    # A pool of one, for its reconnecting: the saver runs one operation at a time anyway.
    with ConnectionPool(
        re.sub(r"^[\w+]+:", "postgresql:", url),
        connection_class=Connection[DictRow],
        kwargs={"autocommit": True, "row_factory": dict_row, "client_encoding": "utf8"},
        check=ConnectionPool.check_connection,
        min_size=1,
        timeout=10,
        open=False,
    ) as pool:
        saver = _ours(PostgresSaver, db)(pool)
        with _explained(db), db.alone("migration"):
            saver.setup()
        yield saver
