import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from evals.peers import free_port
from membrane import ConfigError, DatabaseError
from membrane.checkpoints.database import Database
from membrane.checkpoints.migrations import VERSION_TABLE
from membrane.checkpoints.tables import metadata


@pytest.fixture
def db(shop):
    database = Database(shop.folder / ".membrane", shop.environ.get("MEMBRANE_DATABASE_URL"))
    yield database
    database.close()


def declared(name, kind, parents):
    """The full-text index is each database's own."""
    return not (name or "").startswith("membrane_words")


def test_the_migrations_build_exactly_the_tables_that_the_code_uses(db):
    with db.engine.connect() as connection:
        context = MigrationContext.configure(
            connection, opts={"version_table": VERSION_TABLE, "include_name": declared}
        )
        assert compare_metadata(context, metadata) == []


def test_a_database_from_a_newer_membrane_is_left_alone(shop, db):
    with db.engine.begin() as connection:
        connection.execute(text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(ConfigError, match="newer Membrane"):
        shop.open()


def test_a_write_that_raises_leaves_nothing(db):
    with pytest.raises(ZeroDivisionError), db.write() as tx:
        tx.home_values.set("half", 1)
        raise ZeroDivisionError
    with db.read() as tx:
        assert tx.home_values.get("half") is None


def test_a_database_that_is_down_is_named_without_its_password(tmp_path):
    with pytest.raises(DatabaseError, match=r"127\.0\.0\.1") as raised:
        Database(tmp_path, f"postgresql://me:hunter2@127.0.0.1:{free_port()}/shop")
    assert "hunter2" not in str(raised.value)
