"""An export file as an order source: imported once for each time that it is saved, and indexed after that."""

import logging
from pathlib import Path

from membrane.checkpoints.database import Database
from membrane.checkpoints.refund.orders import IMPORTED, OrderIndex, Version
from membrane.errors import ConfigError
from membrane.policy.refund.identity import COUNTED, Sighting, kinship, shows_more
from membrane.settings import Settings
from membrane.state.base import digest
from membrane.state.refund.order import Order, UnreadableOrder, order_key
from membrane.tools.refund.exports import read_export

log = logging.getLogger(__name__)


class ExportSource:
    """A newer export often comes under a new name, so what any later one shows counts for an old case too."""

    def __init__(
        self, db: Database, folder: Path, name: str, settings: Settings, current: "ExportSource | None"
    ) -> None:
        """`name` is the file's path, relative to the home if it is inside. New cases read `current`."""
        self._db = db
        self._name = name
        self._path = folder / name
        self._layout = settings.orders
        self._zone = settings.shop.timezone
        self._current = current
        self._imported: str | None = None
        self._is_missed = False

    def prepare(self) -> None:
        try:
            saved = self._path.stat()
        except OSError as error:
            raise ConfigError(f"The order export {self._path} can't be read: {error.strerror}.") from error
        version = digest([saved.st_size, saved.st_mtime_ns, self._layout.plain(), self._zone.key])
        if version == self._imported:
            return
        mark = IMPORTED + self._name
        with self._db.write() as tx:
            tx.lock(mark)
            if (tx.marks.get(mark) or {}).get("version") != version:
                OrderIndex(tx.session).load(self._name, read_export(self._path, self._layout, self._zone))
                tx.marks.set(mark, {"version": version, "saved": saved.st_mtime_ns})
        self._imported = version

    def order(self, key: str) -> Order | UnreadableOrder | None:
        self._refresh()
        with self._db.read() as tx:
            versions, saved = OrderIndex(tx.session).versions_and_times(key, self._name)

        def age(version: Version) -> tuple[int, bool, bool]:
            return saved[version.source], version.source == self._name, order_key(version.order.number) == key

        present = [version for version in versions if version.present and saved[version.source] >= saved[self._name]]
        if not present:
            return None
        meant = max([version for version in present if version.source == self._name] or present, key=age)
        same = [v for v in versions if kinship(v.order, meant.order, same_source=v.source == meant.source) in COUNTED]
        newest = max((version for version in same if version.present), key=age).order
        return _with_all_that_was_shown(newest, [version.order for version in same])

    def of_customer(self, email: str) -> list[Order | UnreadableOrder]:
        self._refresh()
        with self._db.read() as tx:
            return OrderIndex(tx.session).of_customer(self._name, email)

    def _refresh(self) -> None:
        """A case outlives its file: with the file gone, its last import stands."""
        for source in filter(None, (self, self._current)):
            if source._path.exists():
                source.prepare()
            elif source is (self._current or self) and not source._is_missed:
                source._is_missed = True
                log.warning("The order export %s is gone, so orders are read as it last showed them.", source._path)


def _with_all_that_was_shown(order: Sighting, versions: list[Sighting]) -> Sighting:
    """A copy of an old export looks new, so a refund or a cancellation that any of them has shown stays known."""
    more = [version for version in versions if shows_more(version, order)]
    if not (more and isinstance(order, Order)):
        return order
    read = [order, *(version for version in more if isinstance(version, Order))]
    doubt = "An earlier export showed a refund or a cancellation that the present one doesn't. Is this an older file?"
    known = {"refunded": max(each.refunded for each in read), "cancelled": any(each.cancelled for each in read)}
    return order.model_copy(update={**known, "doubt": doubt})
