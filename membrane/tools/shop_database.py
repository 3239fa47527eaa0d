"""A connection to the shop's own database that can only read, and only for so long and so much."""

import sqlite3
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, TextClause, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError

from membrane import extras
from membrane.deadline import TimeUp, within
from membrane.errors import ConfigError, MembraneError, Outage

MAX_ROWS = 10_000  # For one order or one customer.

_FORMS = "postgresql://user:password@host/database or sqlite:////path/to/shop.db"
_SQLITE_OUTAGES = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_INTERRUPT", "SQLITE_CANTOPEN", "SQLITE_IOERR")


class TooSlow(Outage):
    """The query ran into its time-out."""


class BadQuery(ConfigError):
    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


class ShopDatabase:
    def __init__(self, url: str, timeout: float, variable: str) -> None:
        """`variable` is where the operator sets the URL."""
        self._url = _parse(url, variable)
        self._timeout, self._variable = timeout, variable
        self.dialect = "sqlite" if self._url.get_backend_name() == "sqlite" else "postgres"
        self._engine = (_sqlite if self.dialect == "sqlite" else _postgres)(self._url, timeout, variable)

    def select(
        self, query: TextClause | str, values: Mapping[str, str], setting: str
    ) -> tuple[list[str], Sequence[Sequence[object]]]:
        """The columns' names and the rows. Neither, for a value that its column can't hold.

        A plain string has no parameters, and goes to the database as it is.
        """
        try:  # The database keeps to the time-out itself, unless the network has gone silent.
            return within(3 * self._timeout + 10, lambda: self._select(query, values, setting))
        except TimeUp as error:
            raise Outage(f"The database in {self._variable} can't be used: {error}.") from None

    def _select(
        self, query: TextClause | str, values: Mapping[str, str], setting: str
    ) -> tuple[list[str], Sequence[Sequence[object]]]:
        try:
            with self._engine.connect() as connection:  # Never committed.
                connection.execution_options(stream_results=True, no_parameters=isinstance(query, str))
                result = (
                    connection.exec_driver_sql(query) if isinstance(query, str) else connection.execute(query, values)
                )
                with result:
                    if not result.returns_rows:
                        raise ConfigError(f"{setting} must be one SELECT.")
                    header, rows = list(result.keys()), result.fetchmany(MAX_ROWS + 1)
        except DBAPIError as error:
            # A customer may give "A-17" or a parcel's number where the column holds integers.
            if self.dialect == "postgres" and _is_a_misfit(error.orig):
                return [], []
            raise self._explained(error.orig, setting) from None
        if len(rows) > MAX_ROWS:
            raise ConfigError(f"{setting} gave more than {MAX_ROWS:,} rows for one look-up. Narrow its WHERE.")
        return header, rows

    def close(self) -> None:
        self._engine.dispose()

    def _explained(self, error: BaseException | None, setting: str) -> MembraneError:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        for password in filter(None, [self._url.password, *self._url.normalized_query.get("password", ())]):
            cause = cause.replace(password, "***")
        if self.dialect == "postgres":
            from psycopg.errors import OperationalError, QueryCanceled

            is_slow, is_down = isinstance(error, QueryCanceled), isinstance(error, OperationalError)
        else:
            code = getattr(error, "sqlite_errorname", "")
            is_slow, is_down = code == "SQLITE_INTERRUPT", code.startswith(_SQLITE_OUTAGES)
        if is_slow:
            return TooSlow(f"{setting} took more than {self._timeout:g} seconds. Index the column that it searches.")
        if is_down:
            return Outage(f"The shop's database can't be used: {cause}. Check that it is up, and {self._variable}.")
        return BadQuery(
            f"The shop's database refused {setting}: {cause}. Check {self._variable}, and that the query in "
            "membrane.toml is one SELECT that only reads.",
            cause,
        )


def _parse(text: str, variable: str) -> URL:
    """No message repeats any of `text`: in a malformed URL, the password could be any part."""
    try:
        url = make_url(text.strip())
    except (ArgumentError, ValueError):
        raise ConfigError(f"{variable} must look like {_FORMS}.") from None
    if url.get_backend_name() not in ("postgresql", "postgres", "sqlite"):
        raise ConfigError(f"Only Postgres or SQLite can be read. Set {variable} to {_FORMS}.")
    if url.get_backend_name() != "sqlite" and text.count("@") > 1:
        raise ConfigError(f"{variable} has more than one @. Write one in a name or a password as %40.")
    return url


def _is_a_misfit(error: BaseException | None) -> bool:
    """Whether Postgres refused the look-up's value as being of the wrong type."""
    from psycopg import DataError

    return isinstance(error, DataError) and "$1" in (error.diag.context or "")


def _postgres(url: URL, timeout: float, variable: str) -> Engine:
    extras.require("postgres", variable)
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        max_overflow=-1,
        execution_options={"postgresql_readonly": True},
        connect_args={"connect_timeout": max(round(timeout), 2)},
    )

    # Set for each transaction, since a pooler such as PgBouncer keeps no settings of a session.
    @event.listens_for(engine, "begin")
    def limit(connection: Connection) -> None:
        setting = f"SET LOCAL statement_timeout = {round(timeout * 1000)}"
        connection.exec_driver_sql(setting, execution_options={"stream_results": False})

    return engine


def _sqlite(url: URL, timeout: float, variable: str) -> Engine:
    path = Path(url.database or "").expanduser().resolve()
    if not path.is_file():
        raise ConfigError(f"{variable} names {path}, which is no file. An absolute path follows sqlite:///.")

    def connect() -> sqlite3.Connection:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=timeout)
        deadline = time.monotonic() + timeout
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        return connection

    return create_engine("sqlite://", creator=connect, poolclass=NullPool)  # One connection for each statement.
