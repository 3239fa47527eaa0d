"""An export file as an order source: imported once for each time that it is saved, and indexed after that."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import NamedTuple

from membrane.checkpoints.database import Database
from membrane.checkpoints.refund.orders import Found, Kept, OrderIndex
from membrane.policy.refund.identity import COUNTED, Sighting, kinship, shows_more
from membrane.state.refund.order import Order, UnreadableOrder, order_key, serial
from membrane.tools.refund.sources.importer import BeingRead, Importer, Refused
from membrane.tools.refund.sources.stored import is_of_a_known_export, order_in

log = logging.getLogger(__name__)

_BEHIND: ContextVar[Event | None] = ContextVar("behind", default=None)


@contextmanager
def as_last_read() -> Iterator[Event]:
    """Look-ups give what the index has, even if a newer export is being read or was refused. Then the event is set.

    It is for showing an order. No case may run inside it.
    """
    token = _BEHIND.set(behind := Event())
    try:
        yield behind
    finally:
        _BEHIND.reset(token)


class Version(NamedTuple):
    source: str
    order: Sighting
    present: bool  # Otherwise a later import of its source has replaced it.


class ExportSource:
    """A newer export often comes under a new name, so what any later one shows counts for an old case too.

    While one is being read, a look-up raises `BeingRead`.
    """

    def __init__(self, db: Database, importer: Importer, name: str, current: str | None = None) -> None:
        """`name` is the file's path, relative to the home if it is inside. New cases read `current`, if not this."""
        self._db = db
        self._importer = importer
        self._name = name
        self._current = current or name
        self._is_missed = False

    def prepare(self) -> None:
        self._importer.prepare(self._name)

    def order(self, key: str) -> Order | UnreadableOrder | None:
        found = self._look_up(lambda index: index.of_serial(serial(key), self._name))
        marked = [kept._replace(is_lacking=True) if self._is_left_out(kept) else kept for kept in found.kept]
        versions = [Version(kept.source, order_in(kept), present=kept.key is not None) for kept in marked]
        saved = found.saved

        def age(version: Version) -> tuple[int, bool, bool]:
            return saved[version.source], version.source == self._name, order_key(version.order.number) == key

        present = [v for v in versions if v.present and saved[v.source] >= saved.get(self._name, 0)]
        if not present:
            return None
        meant = max([version for version in present if version.source == self._name] or present, key=age)
        same = [v for v in versions if kinship(v.order, meant.order, same_source=v.source == meant.source) in COUNTED]
        newest = max((version for version in same if version.present), key=age).order
        return _with_all_that_was_shown(newest, [version.order for version in same])

    def of_customer(self, email: str) -> list[Order | UnreadableOrder]:
        return list(map(order_in, self._look_up(lambda index: index.of_customer(email, self._name)).kept))

    def _is_left_out(self, kept: Kept) -> bool:
        """Whether it is from a known export, and a newer one has come under another name. Any version there wins."""
        if self._current in (self._name, kept.source) or not is_of_a_known_export(kept):
            return False
        saved = self._look_up(lambda index: index.of_serial(kept.serial, self._current)).saved
        return saved.get(self._current, 0) > saved[kept.source]

    def _look_up(self, ask: Callable[[OrderIndex], Found]) -> Found:
        def read() -> Found:
            with self._db.read() as tx:
                return ask(OrderIndex(tx.session))

        try:
            self._refresh()
            if (found := read()).importing:
                self._importer.finish()
                found = read()
            if found.importing:
                raise BeingRead
        except (BeingRead, Refused):
            if (behind := _BEHIND.get()) is None:
                raise
            behind.set()
            return read()
        return found

    def _refresh(self) -> None:
        """A case outlives its file: with the file gone, its last import stands."""
        for name in dict.fromkeys([self._name, self._current]):
            if (path := self._importer.folder / name).exists():
                self._importer.catch_up(name)
            elif name == self._current and not self._is_missed:
                self._is_missed = True
                log.warning("The order export %s is gone, so orders are read as it last showed them.", path)


def _with_all_that_was_shown(order: Sighting, versions: list[Sighting]) -> Sighting:
    """A copy of an old export looks new, so a refund or a cancellation that any of them has shown stays known."""
    more = [version for version in versions if shows_more(version, order)]
    if not (more and isinstance(order, Order)):
        return order
    read = [order, *(version for version in more if isinstance(version, Order))]
    doubt = "An earlier export showed a refund or a cancellation that the present one doesn't. Is this an older file?"
    known = {"refunded": max(each.refunded for each in read), "cancelled": any(each.cancelled for each in read)}
    return order.model_copy(update={**known, "doubt": doubt})
