"""A backup: one SQLite file with all of a database's tables, and its cases' threads. Either kind can load it."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection, Table, delete, func, insert, select, tuple_, update

from membrane.checkpoints import tables as t
from membrane.checkpoints.checkpointer import checkpointer
from membrane.checkpoints.database import SQLITE_FILE, Database
from membrane.checkpoints.home_values import LEDGER
from membrane.checkpoints.identity import LedgerIdentity
from membrane.checkpoints.witness import MOVED_OUT, Witness
from membrane.errors import ConfigError, DatabaseError

_MADE = "backed up"  # The mark that only a backup has: when it was made.
_ROWS, _PHOTOS = 1000, 10  # That are held in memory at once.


def back_up(db: Database, file: Path) -> int:
    """Returns how many cases it holds. The file appears whole or not at all, and only its owner can read it."""
    if file.exists():
        raise ConfigError(f"{file} exists already. Give the backup a new name.")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=file.parent, prefix=".backup-") as folder:
            with closing(Database(Path(folder), None)) as copy:
                # The threads come first. One that is older than its case's rows is what any crash may leave.
                with checkpointer(db) as saver, _saver_in(copy) as target:
                    _copy_threads(db, saver, target)
                with db.snapshot() as source, copy.write() as tx:
                    _copy_tables(source.session.sql, tx.session.sql)
                    tx.home_values.set(_MADE, source.now.isoformat())
                    if (identity := LedgerIdentity.of(tx.session.sql)) and identity.is_retired:
                        tx.home_values.set(LEDGER, identity.model_copy(update={"is_retired": False}).plain())
                    count = _cases_in(tx.session.sql)
            with closing(sqlite3.connect(Path(folder, SQLITE_FILE))) as connection:
                connection.execute("PRAGMA journal_mode = DELETE")  # So that it is one file.
            Path(folder, SQLITE_FILE).rename(file)
    except (OSError, sqlite3.Error) as error:
        raise ConfigError(f"{file} can't be written: {getattr(error, 'strerror', None) or error}.") from None
    return count


def move_out(db: Database, file: Path) -> int:
    """Backs the database up and retires it, so that no machine can go on working there beside the new one."""
    with db.write() as tx:
        tx.session.log(kind="move", name=MOVED_OUT)  # Every earlier copy of the database now lacks a line.
    with db.write() as tx:
        sql = tx.session.sql
        sql.execute(update(t.journals).values(lines=t.journals.c.lines))  # Whoever is about to act waits for this.
        count, identity = back_up(db, file), LedgerIdentity.of(sql)
        assert identity
        tx.home_values.set(LEDGER, identity.model_copy(update={"is_retired": True}).plain())
        # A process that is still running finds these counts too low before it acts, and then looks again.
        sql.execute(update(t.journals).values(lines=-1))
    return count


def restore(file: Path, db: Database, witness: Witness) -> int:
    """Returns how many cases it held. Until the last commit the database has none, so a second try starts afresh."""
    with db.read() as tx:
        _must_be_empty(db, tx.session.sql)
    with _opened(file) as (backup, made):
        with backup.read() as tx:
            identity = LedgerIdentity.of(tx.session.sql)
        assert identity
        witness.owner.vet_backup(identity)
        with _saver_in(backup) as saver, checkpointer(db) as target:
            _copy_threads(backup, saver, target)
        with backup.snapshot() as source, db.restoring(witness, made) as tx:
            tx.lock("restore")
            _must_be_empty(db, tx.session.sql)
            for table in reversed(t.metadata.sorted_tables):
                tx.session.sql.execute(delete(table))
            _copy_tables(source.session.sql, tx.session.sql)
            tx.home_values.set(_MADE, None)
            return _cases_in(tx.session.sql)


@contextmanager
def _opened(file: Path) -> Iterator[tuple[Database, datetime]]:
    """A copy of the backup, brought up to today's format, and when it was made."""
    refusal = f"{file} is damaged, or is not a file that `membrane backup` wrote. Nothing was restored."
    with TemporaryDirectory() as folder:
        try:
            shutil.copyfile(file, Path(folder, SQLITE_FILE))
            with closing(sqlite3.connect(Path(folder, SQLITE_FILE))) as connection:
                is_whole = connection.execute("PRAGMA quick_check(1)").fetchone()[0] == "ok"
        except OSError as error:
            raise ConfigError(f"{file} can't be read: {error.strerror}.") from None
        except sqlite3.Error:
            is_whole = False
        if not is_whole:
            raise ConfigError(refusal)
        try:
            backup = Database(Path(folder), None)
        except DatabaseError:
            raise ConfigError(refusal) from None
        with closing(backup):
            with backup.read() as tx:
                made = tx.home_values.get(_MADE)
            if made is None:
                raise ConfigError(refusal)
            yield backup, datetime.fromisoformat(made)


def _must_be_empty(db: Database, sql: Connection) -> None:
    if count := _cases_in(sql):
        cure = (
            "Create a new database, and name that in MEMBRANE_DATABASE_URL."
            if db.url
            else f"Stop Membrane, and move the *.db* files out of {db.folder}."
        )
        if (identity := LedgerIdentity.of(sql)) and identity.is_retired:
            cure = (
                "It was retired by `membrane backup --move`. If the ledger has gone on in another database, restore "
                f"nothing, and use that one. Otherwise: {cure}"
            )
        raise ConfigError(f"A backup is restored only into an empty database, and this has {count:,} cases. {cure}")


def _cases_in(sql: Connection) -> int:
    return sql.scalar(select(func.count()).select_from(t.cases)) or 0


@contextmanager
def _saver_in(backup: Database) -> Iterator[BaseCheckpointSaver[str]]:
    with closing(sqlite3.connect(backup.folder / SQLITE_FILE, check_same_thread=False)) as connection:
        connection.execute("PRAGMA synchronous = OFF")  # The commit of the tables follows.
        yield SqliteSaver(connection)


def _copy_threads(db: Database, source: BaseCheckpointSaver[str], target: BaseCheckpointSaver[str]) -> None:
    """Through the savers, since each kind has tables of its own. Other programs' threads are left alone."""
    for case in db.cases():
        for thread in {case.id, case.thread or case.id, *case.other_threads}:
            target.delete_thread(thread)
            for saved in reversed(list(source.list({"configurable": {"thread_id": thread}}))):
                own = saved.config["configurable"]
                start: RunnableConfig = {"configurable": {name: own[name] for name in ("thread_id", "checkpoint_ns")}}
                checkpoint = saved.checkpoint
                put = target.put(
                    saved.parent_config or start, checkpoint, saved.metadata, checkpoint["channel_versions"]
                )
                for task, writes in groupby(saved.pending_writes or (), lambda write: write[0]):
                    target.put_writes(put, [(channel, value) for _, channel, value in writes], task)


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in t.metadata.sorted_tables:
        for rows in _pages(source, table):
            target.execute(insert(table), rows)
        if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
            sequence = func.pg_get_serial_sequence(table.name, serial.name)
            target.execute(select(func.setval(sequence, func.coalesce(func.max(serial), 0) + 1, False)))


def _pages(source: Connection, table: Table) -> Iterator[list[dict[str, object]]]:
    """By the primary key, since a server's cursor can't be had in autocommit."""
    key, size = list(table.primary_key), _PHOTOS if table is t.photos else _ROWS
    query = page = select(table).order_by(*key).limit(size)
    while rows := source.execute(page).mappings().all():
        yield [dict(row) for row in rows]
        page = query.where(tuple_(*key) > tuple(rows[-1][column.name] for column in key))
