"""Whose a database is, and whether a home may use it."""

import secrets
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, inspect, select

from membrane.checkpoints.home_values import LEDGER, has_cases
from membrane.checkpoints.journal import Journal, Position
from membrane.checkpoints.tables import cases, marks
from membrane.errors import ConfigError
from membrane.state.base import Frozen, digest, omitted_if_default

JOURNAL = ".membrane-journal"

_MOVE = (
    "To move a home's data, run `membrane backup --move FILE` with the old database, "
    "and then `membrane restore FILE` with the new one."
)


class Retired(ConfigError):
    """The ledger has been moved out of this database."""


class LedgerIdentity(Frozen):
    """What a database says of itself."""

    ledger: str  # It stays the same through every backup and restore.
    database: str  # When the ledger came to this database, and its kind. So a later database has a greater one.
    shop: tuple[str, ...] = ()  # Its name and address.
    is_retired: bool = omitted_if_default(False)

    @classmethod
    def of(cls, sql: Connection) -> "LedgerIdentity | None":
        found = sql.scalar(select(marks.c.value).filter_by(name=LEDGER))
        return cls(**found) if found else None

    def moved_to(self, sql: Connection) -> "LedgerIdentity":
        return self.model_copy(update={"database": _new_database(sql)})


@dataclass(frozen=True)
class Owner:
    """A home, as the owner of a ledger. Its journal names that ledger, and the database that has it."""

    home: Path
    sqlite: Path  # Where it keeps its database unless Postgres is named.
    shop: tuple[str, ...] = ()

    @property
    def journal(self) -> Path:
        return self.home / JOURNAL

    def known(self) -> Position | None:
        """None until the home has had a case."""
        try:
            return Journal(self.journal).position()
        except OSError as error:
            raise ConfigError(f"{self.journal} can't be read: {error.strerror}. Run this as its owner.") from None

    def identity(self, sql: Connection) -> LedgerIdentity:
        """The database's, or else a new one, under the shop's present name."""
        found = LedgerIdentity.of(sql) or LedgerIdentity(
            ledger=self._inherited_ledger(sql) or secrets.token_hex(8), database=_new_database(sql)
        )
        return found.model_copy(update={"shop": self.shop or found.shop})

    def vet(self, sql: Connection) -> None:
        """Raises `ConfigError` unless this is the home's database. It changes nothing, and needs no tables."""
        has_tables = inspect(sql).has_table(marks.name)
        found, is_used = (LedgerIdentity.of(sql), has_cases(sql)) if has_tables else (None, False)
        if found and found.is_retired:
            raise Retired(
                "This database was retired by `membrane backup --move`, so nothing was done. Name the new one in "
                "MEMBRANE_DATABASE_URL, or leave that out for SQLite. If there is none yet, restore that backup."
            )
        if known := self.known():
            ledger = found.ledger if found else self._inherited_ledger(sql) if is_used else None
            if ledger != known.ledger:
                raise self._refusal(sql, known.database, "another home's" if is_used else "empty")
            if found and found.database < known.database:
                raise self._refusal(sql, known.database, "the one that the ledger was moved out of")
        elif not is_used:
            if sql.dialect.name != "sqlite" and self._has_cases_in_sqlite():
                raise self._refusal(sql, "sqlite", "empty")
        elif found and found.shop and self.shop and not {*found.shop} & {*self.shop}:
            raise ConfigError(
                f"That database holds the ledger of {found.shop[0]} ({found.shop[1]}), so nothing was done. Give this "
                "home a database of its own. If it is the same shop, set that name or email under [shop]."
            )

    def vet_backup(self, identity: LedgerIdentity) -> None:
        """Raises `ConfigError` if this home has another ledger than the backup."""
        if (known := self.known()) and known.ledger != identity.ledger:
            raise ConfigError("That is a backup of another home. Restore it in a new one, with that home's files.")

    def _inherited_ledger(self, sql: Connection) -> str | None:
        """For a database from before ledgers had ids. It gets the same one again if it is put back in its home."""
        secret = sql.scalar(select(cases.c.secret).order_by(cases.c.seq).limit(1))  # Random, and it never changes.
        return digest([secret, str(self.home)])[:16] if secret else None

    def _has_cases_in_sqlite(self) -> bool:
        with suppress(sqlite3.Error), closing(sqlite3.connect(f"{self.sqlite.as_uri()}?mode=rw", uri=True)) as there:
            return there.execute(f"SELECT 1 FROM {cases.name} LIMIT 1").fetchone() is not None
        return False

    def _refusal(self, sql: Connection, rightful: str, what: str) -> ConfigError:
        kind = "SQLite" if rightful.endswith("sqlite") else "Postgres"
        if sql.dialect.name == "sqlite":
            used = f"{self.sqlite}"
            cure = "Put it back, or restore a backup." if kind == "SQLite" else "Set MEMBRANE_DATABASE_URL."
        else:
            used = "The database in MEMBRANE_DATABASE_URL"
            cure = "Unset the variable." if kind == "SQLite" else "Correct the variable."
        return ConfigError(
            f"{used} is not this home's database: it is {what}. Nothing was done, since that could pay a refund twice. "
            f"This home's ledger is in {kind}. {cure} {_MOVE} "
            "To start anew after a trial, see docs/guides/backups.md."
        )


def _new_database(sql: Connection) -> str:
    return f"{datetime.now(UTC):%Y%m%d%H%M%S%f}-{sql.dialect.name}"
