"""The orders of each export that the home has seen, indexed by number and by customer."""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Select,
    Subquery,
    Table,
    Text,
    and_,
    bindparam,
    delete,
    false,
    func,
    insert,
    literal,
    null,
    select,
    true,
    update,
)

from membrane.checkpoints.home_values import IMPORTING
from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import earlier_orders, marks, order_tables, orders

IMPORTED = "imported:"  # Before a source's name, it is the mark that says which saving of its file was read.


class Kept(NamedTuple):
    """One order as one source shows it."""

    source: str
    key: str | None  # None if a later import of its source has replaced it.
    serial: str
    body: str
    table: str | None  # How to read the cells in `body`. With none, that is the order itself.
    is_lacking: bool = False  # From a later file of its source that seems to be cut short.


class Entry(NamedTuple):
    """A row to write."""

    key: str
    source: str
    serial: str
    email: str
    body: str
    table_id: str | None = None
    fingerprint: str | None = None


class Earlier(NamedTuple):
    """A row to write for an order that showed more than what replaces it."""

    source: str
    serial: str
    email: str
    body: str


class Found(NamedTuple):
    """A look-up's answer, all of one instant."""

    kept: list[Kept]
    saved: dict[str, int]  # When the file of each of their sources, and of the asker's, was saved.
    importing: str | None


def _mark(name: ColumnElement[str] | str) -> ColumnElement[Any]:
    return select(marks.c.value).where(marks.c.name == name).scalar_subquery()


def _with_marks(found: Subquery) -> Select[Any]:
    """It has one row even if nothing is found, since an import that is under way may be about to add the order."""
    return select(
        found,
        _mark(literal(IMPORTED).concat(found.c.source)).label("imported"),
        _mark(literal(IMPORTED).concat(bindparam("asker", type_=Text))).label("asker_imported"),
        _mark(IMPORTING).label("importing"),
    ).select_from(select(literal(1)).subquery().outerjoin(found, true()))


_IS_LACKING = and_(orders.c.table_id.is_not(None), orders.c.fingerprint.is_(None))
_PRESENT = select(
    *orders.c["source", "key", "serial", "body"], order_tables.c.body.label("table"), _IS_LACKING.label("is_lacking")
).select_from(orders.outerjoin(order_tables, order_tables.c.id == orders.c.table_id))
_EARLIER = select(earlier_orders.c.source, null(), *earlier_orders.c["serial", "body"], null(), false())
_SERIALS = bindparam("serials", type_=Text, expanding=True)
# Asked by number alone, since a planner with no statistics would otherwise scan the whole source.
_OF_SERIALS = _PRESENT.where(orders.c.serial.in_(_SERIALS)).union_all(
    _EARLIER.where(earlier_orders.c.serial.in_(_SERIALS))
)
_OF_NUMBER = _with_marks(_OF_SERIALS.subquery())
_OF_CUSTOMER = _with_marks(
    _PRESENT.where(orders.c.source == bindparam("asker"), orders.c.email == bindparam("email")).subquery()
)
_REPLACING = "ON CONFLICT (key, source) DO UPDATE SET " + ", ".join(f"{c} = excluded.{c}" for c in Entry._fields[2:])


class OrderIndex(Rows):
    def of_serial(self, serial: str, asker: str) -> Found:
        """Every order of that number, with or without leading zeros, as each source shows it or once did."""
        return self._found(_OF_NUMBER, asker, serials=[serial])

    def of_customer(self, email: str, asker: str) -> Found:
        """Those that the source `asker` shows."""
        return self._found(_OF_CUSTOMER, asker, email=email)

    def all_of(self, email: str) -> list[Kept]:
        """As any source shows them, or once did."""
        query = _PRESENT.where(orders.c.email == email).union_all(_EARLIER.where(earlier_orders.c.email == email))
        return [Kept._make(row) for row in self._sql.execute(query)]

    def of_serials(self, source: str, serials: Collection[str]) -> list[Kept]:
        rows = self._sql.execute(_OF_SERIALS, {"serials": list(serials)})
        return [Kept._make(row) for row in rows if row.source == source]

    def fingerprints(self, table_id: str) -> set[str]:
        joined = select(func.aggregate_strings(orders.c.fingerprint, " ")).where(orders.c.table_id == table_id)
        return set((self._sql.scalar(joined) or "").split())

    def keys(self, source: str) -> set[str]:
        joined = select(func.aggregate_strings(orders.c.key, " ")).where(orders.c.source == source)
        return set((self._sql.scalar(joined) or "").split())

    def mark_as_lacking(self, source: str, keys: Collection[str]) -> None:
        """With no fingerprint, an order is written anew by the next file that has it."""
        these = (orders.c.key.in_(keys), orders.c.source.concat("") == source)
        self._sql.execute(update(orders).where(*these).values(fingerprint=None))

    def add_table(self, table_id: str, body: str) -> None:
        if not self._sql.scalar(select(order_tables.c.id).where(order_tables.c.id == table_id)):
            self._sql.execute(insert(order_tables), {"id": table_id, "body": body})

    def put(self, entries: Sequence[Entry]) -> None:
        """Adds or replaces."""
        self._insert(orders, entries, _REPLACING)

    def remember(self, earlier: Sequence[Earlier]) -> None:
        self._insert(earlier_orders, earlier)

    def remove(self, source: str, keys: Collection[str]) -> None:
        if keys:
            self._sql.execute(delete(orders).where(orders.c.key.in_(keys), orders.c.source.concat("") == source))

    def erase(self, email: str) -> None:
        for table in (orders, earlier_orders):
            self._sql.execute(delete(table).where(table.c.email == email))

    def _found(self, query: Select[Any], asker: str, **values: object) -> Found:
        rows = self._sql.execute(query, {"asker": asker, **values}).all()
        imported = {row.source: row.imported for row in rows} | {asker: rows[0].asker_imported}
        return Found(
            kept=[Kept._make(row[: len(Kept._fields)]) for row in rows if row.source],
            saved={source: mark["saved"] for source, mark in imported.items() if mark},
            importing=rows[0].importing,
        )

    def _insert(self, table: Table, rows: Sequence[Entry] | Sequence[Earlier], ending: str = "") -> None:
        """In one statement. Row by row, each would wait for the process's other threads while SQLite is locked."""
        if rows:
            fields, marker = rows[0]._fields, "?" if self._sql.dialect.name == "sqlite" else "%s"
            values = ", ".join([f"({', '.join([marker] * len(fields))})"] * len(rows))
            statement = f"INSERT INTO {table.name} ({', '.join(fields)}) VALUES {values} {ending}"
            self._sql.exec_driver_sql(statement, tuple(chain.from_iterable(rows)))
