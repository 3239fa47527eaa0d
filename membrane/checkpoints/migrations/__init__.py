"""Alembic migrations. They run when a database is opened, so an upgrade has no step of its own."""

import threading
from pathlib import Path

from sqlalchemy import Connection, inspect, text

from membrane.errors import ConfigError

HEAD = "0008"  # Stated here so that opening a current database doesn't have to load Alembic.
VERSION_TABLE = "membrane_version"

_MIGRATING = threading.Lock()  # Alembic keeps the connection in a global, so another thread's steps would go to it.


def is_current(connection: Connection) -> bool:
    if not inspect(connection).has_table(VERSION_TABLE):
        return False
    version = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    if version > HEAD:
        raise ConfigError(f"A newer Membrane wrote this database (format {version}). Upgrade Membrane.")
    return bool(version == HEAD)


def is_outdated(connection: Connection) -> bool:
    """Whether an older release has written it."""
    return inspect(connection).has_table(VERSION_TABLE) and not is_current(connection)


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _MIGRATING:
        command.upgrade(config, "head")
