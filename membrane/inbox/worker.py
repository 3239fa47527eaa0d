"""What `membrane serve` does in the background. All of it is in rows first, so stopping loses nothing."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from threading import Event, Lock, Thread

from membrane import handling
from membrane.bootstrap import Services
from membrane.errors import MembraneError
from membrane.inbox.queue import index
from membrane.state.case import CaseRow
from membrane.sweep import sweep
from membrane.tools.breaker import BUSY, SHARED_THREAD

log = logging.getLogger(__name__)

GRACE = 5  # Seconds in which work may finish when the server stops. The next sweep recovers the rest.
_THREADS = 16  # A service can hold four of them, so three slow ones still leave some.
_LONGEST_SWEEP = 600  # Seconds. A sweep only hands cases over, and each of its own calls has a deadline.


class Worker:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._queue: SimpleQueue[CaseRow | None] = SimpleQueue()
        self._taken: set[str] = set()  # In the queue, or being run.
        self._turned_away: deque[CaseRow] = deque()  # A service that they need was busy.
        self._lock = Lock()
        self._stop = Event()
        self._sweep_began: float | None = None
        self._last_sweep_worked = self._last_run_worked = True

    def is_well(self) -> bool:
        began = self._sweep_began
        stuck = began is not None and time.monotonic() - began > _LONGEST_SWEEP
        return self._last_sweep_worked and self._last_run_worked and not stuck and not self._services.home.broken

    def run_soon(self, case: CaseRow) -> CaseRow:
        with self._lock:
            if case.id not in self._taken:
                self._taken.add(case.id)
                self._queue.put(case)
        return case

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = [Thread(target=job, daemon=True) for job in (self._sweep_on, *[self._run_on] * _THREADS)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stop.set()
            for _ in threads:
                self._queue.put(None)
            until = time.monotonic() + GRACE
            for thread in threads:
                thread.join(max(until - time.monotonic(), 0))

    def _sweep_on(self) -> None:
        while not self._stop.is_set():
            self._sweep_began = time.monotonic()
            with self._lock:
                self._turned_away.clear()  # The sweep finds them all.
            self._last_sweep_worked = _worked(lambda: sweep(self._services, hand_to=self.run_soon))
            self._sweep_began = None
            _worked(self._index)
            self._stop.wait(self._services.settings.sweep.seconds)

    def _index(self) -> None:
        """In short transactions, so that a long backlog holds nothing else up."""
        until = time.monotonic() + self._services.settings.sweep.seconds
        while index(self._services) and time.monotonic() < until and not self._stop.wait(0.1):
            pass

    def _run_on(self) -> None:
        SHARED_THREAD.set(True)
        while (case := self._queue.get()) and not self._stop.is_set():
            self._last_run_worked = _worked(partial(self._run, case))

    def _run(self, case: CaseRow) -> None:
        """Each run that ends may have made room, so it lets one that was turned away try again."""
        try:
            case = handling.run(self._services, case.id)
        finally:
            with self._lock:
                self._taken.discard(case.id)
        with self._lock:
            if case.reason.code == BUSY:
                self._turned_away.append(case)
                return
            waiting = self._turned_away.popleft() if self._turned_away else None
        if waiting:
            self.run_soon(waiting)


def _worked(job: Callable[[], object]) -> bool:
    try:
        job()
    except Exception as error:
        log.error("%s", error, exc_info=not isinstance(error, MembraneError))
        return False
    return True
