"""Bounded retries and a circuit breaker, the same for every outside service."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Semaphore
from typing import TypeVar

from tenacity import (
    Retrying,
    retry_if_exception_type,
    retry_if_not_exception_type,
    stop_after_attempt,
    wait_random_exponential,
)

from membrane.errors import Outage, Parked, Throttled
from membrane.tools.tiers import Uncertain

T = TypeVar("T")

_FAILURES = 3  # In a row. One or two can be a single case's bad luck.
_REST = 30  # Seconds until one call may try again.

BUSY = "busy"
_AT_ONCE = 4
# Set in a thread that many cases share. Only `_AT_ONCE` of those may wait for one service, so a slow one can't
# take them all.
SHARED_THREAD = ContextVar("shared thread", default=False)


class Breaker:
    """Once a service is down, cases are parked untried, and so keep their retries.

    It lives in the process, so every new `membrane sweep` tries the service afresh. Threads share it without
    a lock: a lost count costs one more call.
    """

    def __init__(self, service: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._service = service
        self._clock = clock
        self._failures = 0
        self._rests_until = 0.0
        self._places = Semaphore(_AT_ONCE)

    def call(self, function: Callable[[], T], *, tries: int = 1) -> T:
        """Only an `Outage` is tried again, since only that says that nothing was done."""
        started = self._clock()
        if self._failures >= _FAILURES and started < self._rests_until:
            raise Parked("outage", f"{self._service} is down, so this case was not tried.")
        retrying = Retrying(
            retry=retry_if_exception_type(Outage) & retry_if_not_exception_type(Parked),
            stop=stop_after_attempt(tries),
            wait=wait_random_exponential(0.1, max=2),
            reraise=True,
        )
        with self._place():
            try:
                result = retrying(function)
            except Parked:
                raise
            except Throttled as error:
                self._failures, self._rests_until = _FAILURES, self._clock() + error.seconds
                raise
            except (Outage, Uncertain):
                self._failures += 1
                # A service that fails slowly is rested for longer, so that it gets a fifth of our time at most.
                self._rests_until = self._clock() + max(_REST, 4 * (self._clock() - started))
                raise
        self._failures = 0
        return result

    @contextmanager
    def _place(self) -> Iterator[None]:
        if not SHARED_THREAD.get():
            yield
            return
        if not self._places.acquire(timeout=1):  # A healthy service has room again by then.
            raise Parked(BUSY, f"{self._service} is busy with other cases, so this one waits its turn.")
        try:
            yield
        finally:
            self._places.release()
