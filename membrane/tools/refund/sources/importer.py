"""When an export is imported, and who waits for that.

One import runs at a time in a home, each on a thread of its own. From its start to its end a mark names its source,
so that every process knows the index to be behind, also after a crash.
"""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Lock, Thread
from typing import NamedTuple

from membrane.checkpoints.database import Database
from membrane.checkpoints.home_values import IMPORTING, REFUSED
from membrane.checkpoints.refund.orders import IMPORTED
from membrane.errors import ConfigError, MembraneError, Parked
from membrane.settings import Settings
from membrane.state.base import digest
from membrane.state.refund.export_format import Columns
from membrane.tools.refund.exports import open_export
from membrane.tools.refund.sources.loading import load

log = logging.getLogger(__name__)

PATIENCE = 1.0  # Seconds from an import's start. One that ends within them parks no case.
_READING = ["cells", *Columns.model_fields]  # When a release changes this, every export is read anew.
_REFUSED_FOR = 60  # Seconds. A refused file isn't read again for each request, but the cause may be a passing one.
_TRIES = 3  # With a file that changes while it is read.


class BeingRead(Parked):
    """A newer export is known, and may show a refund that the index doesn't."""

    def __init__(self) -> None:
        super().__init__("importing", "A new order export is being read. The next sweep after that carries on.")


class Refused(ConfigError):
    """The newest export can't be read, and may show a refund that the index doesn't."""


class Saving(NamedTuple):
    """A file as it was saved one time."""

    version: str  # A digest of that, and of the settings by which it is read.
    at: int


@dataclass
class _Job:
    began: float = field(default_factory=time.monotonic)
    has_its_turn: Event = field(default_factory=Event)
    ended: Event = field(default_factory=Event)
    error: Exception | None = None


class Importer:
    def __init__(self, db: Database, folder: Path, settings: Settings, serving: Event) -> None:
        """While `serving` is set, the process outlives its requests, so none of them has to see an import through."""
        self.folder = folder
        self._db = db
        self._layout = settings.orders
        self._zone = settings.shop.timezone
        self._serving = serving
        self._imported: dict[str, Saving] = {}
        self._refused: dict[str, tuple[Saving, float, str]] = {}  # With when, and why.
        self._jobs: dict[str | None, _Job] = {}  # By the file's name. None finishes what another process began.
        self._lock = Lock()

    def saving(self, name: str) -> Saving:
        try:
            found = (self.folder / name).stat()
        except OSError as error:
            raise ConfigError(f"The order export {self.folder / name} can't be read: {error.strerror}.") from error
        version = digest([found.st_size, found.st_mtime_ns, self._layout.plain(), self._zone.key, _READING])
        return Saving(version, found.st_mtime_ns)

    def prepare(self, name: str) -> None:
        """Imports the file if it is new, however long that takes. A server only begins to."""
        if not self._serving.is_set():
            self._catch_up(name, patient=True)
        elif self._is_new(name) and not self._refusal(name):
            self._job(name)

    def catch_up(self, name: str) -> None:
        """Returns once the index has the file as it is now. Raises `BeingRead` rather than wait for another's work."""
        self._catch_up(name, patient=False)

    def finish(self) -> None:
        """Like `catch_up`, for whichever import has begun and not ended."""
        self._wait_for(None, patient=False)

    def _catch_up(self, name: str, *, patient: bool) -> None:
        tries = 0
        while self._is_new(name):
            if why := self._refusal(name):
                raise Refused(why)
            if (tries := tries + 1) > _TRIES:
                raise BeingRead
            self._wait_for(name, patient=patient)

    def _is_new(self, name: str) -> bool:
        if (saving := self.saving(name)) == self._imported.get(name):
            return False
        if not self._has(name, saving):
            return True
        self._imported[name] = saving
        return False

    def _has(self, name: str, saving: Saving) -> bool:
        with self._db.read() as tx:
            return bool((tx.home_values.get(IMPORTED + name) or {}).get("version") == saving.version)

    def _refusal(self, name: str) -> str | None:
        saving, when, why = self._refused.get(name, (None, 0.0, None))
        return why if saving == self.saving(name) and time.monotonic() - when < _REFUSED_FOR else None

    def _wait_for(self, name: str | None, *, patient: bool) -> None:
        job, is_mine = self._job(name)
        deadline = job.began + PATIENCE
        # Outside a server, the import would end with the command that began it.
        if patient or (is_mine and not self._serving.is_set() and job.has_its_turn.wait(PATIENCE)):
            job.ended.wait()
        if not job.ended.wait(max(deadline - time.monotonic(), 0)):
            raise BeingRead
        if job.error:
            raise job.error

    def _job(self, name: str | None) -> tuple[_Job, bool]:
        """The one that is under way or else a new one, and whether it is new."""
        with self._lock:
            if (job := self._jobs.get(name)) and not job.ended.is_set():
                return job, False
            job = self._jobs[name] = _Job()
        work = self._finish if name is None else lambda: self._import(name)
        Thread(target=self._run, args=(job, work), name="import", daemon=True).start()
        return job, True

    def _run(self, job: _Job, work: Callable[[], None]) -> None:
        try:
            with self._db.alone("import"):
                job.has_its_turn.set()
                work()
        except Exception as error:
            job.error = error
            if self._serving.is_set():
                log.error("%s", error, exc_info=not isinstance(error, MembraneError))
        finally:
            job.has_its_turn.set()
            job.ended.set()

    def _finish(self) -> None:
        with self._db.read() as tx:
            name = tx.home_values.get(IMPORTING)
        if name is None:
            return
        try:
            if why := self._refusal(name):
                raise ConfigError(why)
            self._import(name)
        except ConfigError as error:
            raise ConfigError(
                f"The import of {name} was cut short, and what is unread may show a refund. {error} "
                "Put that file back, or export the orders again."
            ) from None

    def _import(self, name: str) -> None:
        saving = self.saving(name)
        with self._db.read() as tx:
            unfinished = tx.home_values.get(IMPORTING)
        if unfinished == name or not self._has(name, saving):
            self._mark({IMPORTING: name})
            if not self._read(name, saving, unfinished):
                return
        self._imported[name] = saving

    def _read(self, name: str, saving: Saving, unfinished: str | None) -> bool:
        """False if the file was still being saved. Then, as when it is refused, all is as it was."""
        try:
            with open_export(self.folder / name, self._layout, self._zone) as export:
                if self.saving(name) == saving:
                    with self._db.read() as tx:
                        had = (tx.home_values.get(IMPORTED + name) or {}).get("orders", 0)
                    self._mark({IMPORTED + name: {"version": None, "saved": saving.at, "orders": had}})
                    unfinished = name
                    load(self._db, name, export, had=had)
                    done = {"version": saving.version, "saved": saving.at, "orders": len(export.keys)}
                    self._mark({IMPORTED + name: done, IMPORTING: None, REFUSED: None})
                    return True
        except ConfigError as error:
            self._mark({IMPORTING: unfinished})
            if self.saving(name) != saving:
                return False
            self._refused[name] = saving, time.monotonic(), str(error)
            self._mark({REFUSED: str(error)})
            raise Refused(str(error)) from None
        self._mark({IMPORTING: unfinished})
        return False

    def _mark(self, marks: dict[str, object]) -> None:
        with self._db.write() as tx:
            for name, value in marks.items():
                tx.home_values.set(name, value)
