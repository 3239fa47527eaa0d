"""A total deadline for a call. A socket's time-out starts again with every byte, so a slow drip never meets it."""

import socket
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from threading import Thread
from typing import TypeVar

T = TypeVar("T")


class TimeUp(TimeoutError):
    """The call may still be under way."""


def within(seconds: float, call: Callable[[], T]) -> T:
    """A call that is late is left behind, on a thread that doesn't keep the process alive."""
    answer: Future[T] = Future()

    def work() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)

    Thread(target=copy_context().run, args=(work,), daemon=True).start()
    if not wait([answer], seconds).done:
        raise TimeUp(f"no whole answer came within {seconds:.3g} seconds")
    return answer.result()


def hang_up(connection: socket.socket | None) -> None:
    """Ends a call that was left behind. Closing alone would wait for its thread to stop reading."""
    if connection:
        with suppress(OSError):
            socket.socket.shutdown(connection, socket.SHUT_RDWR)  # Beneath any TLS, which that thread is using.
