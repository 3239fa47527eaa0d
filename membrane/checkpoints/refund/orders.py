"""The orders of each export that the home has seen, indexed by number and by customer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Text, bindparam, delete, insert, literal, select

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import earlier_orders, marks, orders
from membrane.policy.refund.identity import COUNTED, Sighting, kinship, shows_more
from membrane.state.refund.order import order_key, serial

_ENTRY: TypeAdapter[Sighting] = TypeAdapter(Sighting)
IMPORTED = "imported:"  # Before a source's name, it is the mark that says which saving of its file was read.
_CHUNK = 1000
_PRESENT, _EARLIER = (
    select(*table.c["source", "body"], literal(table is orders).label("present")).where(
        table.c.serial == bindparam("serial")
    )
    for table in (orders, earlier_orders)
)
_VERSIONS = _PRESENT.union_all(_EARLIER)
_FOUND = _VERSIONS.subquery()
_WITH_TIMES = select(
    _FOUND,
    *(
        select(marks.c.value).where(marks.c.name == literal(IMPORTED).concat(source)).scalar_subquery().label(label)
        for label, source in [("imported", _FOUND.c.source), ("asker_imported", bindparam("asker", type_=Text))]
    ),
)
_OF_CUSTOMER = select(orders.c.body).where(orders.c.source == bindparam("source"), orders.c.email == bindparam("email"))


class Version(NamedTuple):
    source: str
    order: Sighting
    present: bool  # Otherwise a later import of its source has replaced it.


class OrderIndex(Rows):
    def versions(self, number: str) -> list[Version]:
        """Every order of that number, with or without leading zeros, as each source shows it."""
        rows = self._sql.execute(_VERSIONS, {"serial": serial(number)})
        return [Version(row.source, _ENTRY.validate_json(row.body), bool(row.present)) for row in rows]

    def versions_and_times(self, number: str, asker: str) -> tuple[list[Version], dict[str, int]]:
        """With when the file of each of their sources, and of the source `asker`, was saved."""
        rows = self._sql.execute(_WITH_TIMES, {"serial": serial(number), "asker": asker}).all()
        saved = {
            name: mark["saved"] for r in rows for name, mark in [(r.source, r.imported), (asker, r.asker_imported)]
        }
        return [Version(row.source, _ENTRY.validate_json(row.body), bool(row.present)) for row in rows], saved

    def of_customer(self, source: str, email: str) -> list[Sighting]:
        bodies = self._sql.scalars(_OF_CUSTOMER, {"source": source, "email": email})
        return [_ENTRY.validate_json(body) for body in bodies]

    def load(self, source: str, entries: Iterable[Sighting]) -> None:
        """Adds or replaces. An order that has dropped out of a newer export stays as it was last seen."""
        entries = iter(entries)
        while chunk := list(islice(entries, _CHUNK)):
            self._make_room(source, chunk)
            self._sql.execute(insert(orders), [{"key": order_key(e.number), **_row(source, e)} for e in chunk])

    def erase(self, email: str) -> None:
        for table in (orders, earlier_orders):
            self._sql.execute(delete(table).where(table.c.email == email))

    def _make_room(self, source: str, chunk: Sequence[Sighting]) -> None:
        coming = defaultdict(list)
        for entry in chunk:
            coming[serial(entry.number)].append(entry)
        replaced = []
        # Asked by number alone, since a planner with no statistics would otherwise scan the whole source.
        for row in self._sql.execute(select(orders).where(orders.c.serial.in_(list(coming)))).all():
            if row.source != source:
                continue
            old = _ENTRY.validate_json(row.body)
            same = [new for new in coming[row.serial] if kinship(old, new, same_source=True) in COUNTED]
            if same or any(order_key(new.number) == row.key for new in coming[row.serial]):
                replaced.append(row.key)
                if old not in same and shows_more(old, same[0] if same else None):
                    self._keep(source, old)
        if replaced:
            self._sql.execute(delete(orders).where(orders.c.key.in_(replaced), orders.c.source.concat("") == source))

    def _keep(self, source: str, old: Sighting) -> None:
        if Version(source, old, present=False) not in self.versions(old.number):
            self._sql.execute(insert(earlier_orders), _row(source, old))


def _row(source: str, entry: Sighting) -> dict[str, str]:
    return {"serial": serial(entry.number), "source": source, "email": entry.email, "body": entry.model_dump_json()}
