"""Writing an export into the index: only the orders that have changed, a few at a time.

Each order is replaced whole or not at all, so doing it again finishes what a crash has left.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

from pydantic_core import to_json

from membrane.checkpoints.database import Database
from membrane.checkpoints.refund.orders import Earlier, Entry, OrderIndex
from membrane.policy.refund.identity import COUNTED, Sighting, kinship, shows_more
from membrane.state.base import digest
from membrane.state.refund.order import serial
from membrane.tools.refund.exports.spool import Spool
from membrane.tools.refund.sources.stored import order_in

CHUNK = 2000  # Orders in one transaction, which then lasts about a twentieth of a second.
_FEW = 5  # Orders that a shop may have deleted.


def load(db: Database, source: str, export: Spool, *, had: int = 0) -> None:
    """Adds or replaces. An order that has dropped out stays as it was last seen. The last file `had` so many."""
    table = export.table.dumps()
    table_id = digest([source, table])
    with db.write() as tx:
        OrderIndex(tx.session).add_table(table_id, table)
    turns = _Turns(db)
    lacking = iter(_cut_off(db, source, export, had))
    while keys := list(islice(lacking, CHUNK)):
        with turns.take() as index:
            index.mark_as_lacking(source, keys)
    changed = _changed(db, source, table_id, export)
    while chunk := list(islice(changed, CHUNK)):
        renumbered, earlier = _displaced(db, source, chunk, export)
        with turns.take() as index:
            index.remember(earlier)
            index.remove(source, renumbered)
            index.put(chunk)


@dataclass
class _Turns:
    """Short transactions. SQLite's writers don't queue but try again, so its lock must be free half of the time."""

    db: Database
    free_until: float = 0

    @contextmanager
    def take(self) -> Iterator[OrderIndex]:
        time.sleep(max(self.free_until - time.monotonic(), 0))
        with self.db.write() as tx:
            locked = time.monotonic()
            yield OrderIndex(tx.session)
        if not self.db.url:
            self.free_until = 2 * time.monotonic() - locked


def _cut_off(db: Database, source: str, export: Spool, had: int) -> set[str]:
    """The orders that the file lacks, if it seems to be only a part of what was to be saved.

    An export of the last so many days loses about as many orders as it gains, and one of only new orders shares none.
    But a known export's filter may leave out an order because it was refunded, so there every one that is gone counts.
    """
    if len(export.keys) > had - _FEW and not export.table.known:
        return set()
    with db.read() as tx:
        known = OrderIndex(tx.session).keys(source)
    if export.table.known:
        return known - export.keys
    gained = len(export.keys - known)
    kept = len(export.keys) - gained
    return known - export.keys if kept and had - kept >= _FEW + 2 * gained else set()


def _changed(db: Database, source: str, table_id: str, export: Spool) -> Iterator[Entry]:
    with db.read() as tx:
        known = OrderIndex(tx.session).fingerprints(table_id)
    for key, fingerprint in export.unknown(known).items():
        rows = export.cells(key)
        yield Entry(key, source, serial(key), export.table.email(rows), to_json(rows).decode(), table_id, fingerprint)


def _displaced(db: Database, source: str, chunk: list[Entry], export: Spool) -> tuple[list[str], list[Earlier]]:
    """The keys that `chunk` spells anew, as 0042 becomes 42, and what it replaces that must not be forgotten."""
    coming = defaultdict(list)
    for entry in chunk:
        coming[entry.serial].append(entry.key)
    with db.read() as tx:
        there = OrderIndex(tx.session).of_serials(source, coming)
    remembered = {kept.body for kept in there if kept.key is None}
    renumbered, earlier = [], []
    for kept in there:
        keys = coming[kept.serial]
        if kept.key is None or (kept.key not in keys and kept.key in export.keys):
            continue
        old = order_in(kept)
        if kept.key in keys and not shows_more(old, None):
            continue
        same = _the_same(old, [kept.key] if kept.key in keys else keys, export)
        if kept.key not in keys:
            if same is None:
                continue
            renumbered.append(kept.key)
        if old != same and shows_more(old, same) and (body := old.model_dump_json()) not in remembered:
            earlier.append(Earlier(source, kept.serial, old.email, body))
    return renumbered, earlier


def _the_same(old: Sighting, keys: list[str], export: Spool) -> Sighting | None:
    return next((new for new in map(export.order, keys) if kinship(old, new, same_source=True) in COUNTED), None)
