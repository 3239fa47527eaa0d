"""The shell is not async. What a user wrote as async runs on a loop of its own, while the caller's thread waits.

The loops last as long as the process, so that a client that is bound to one can be used again.
"""

import asyncio
import inspect
from collections.abc import Awaitable
from concurrent.futures import Future
from threading import Lock, Thread
from typing import Any, Literal

from membrane.tools.tiers import Uncertain

_loops: dict[str, asyncio.AbstractEventLoop] = {}
_starting = Lock()


def finished(result: Any, on: Literal["tools", "steps"] = "tools") -> Any:
    """Steps have their own loop, since a step may wait for a tool without letting go of it."""
    if inspect.isasyncgen(result):
        raise Uncertain("An async generator does its work only as it is read. Return a value instead.")
    if isinstance(result, Future):
        return result.result()
    return awaited_on(_loop(on), result) if inspect.isawaitable(result) else result


def awaited_on(loop: asyncio.AbstractEventLoop, work: Awaitable[Any]) -> Any:
    """It sees the caller's context variables."""

    async def outcome() -> tuple[Any, BaseException | None]:
        try:
            return await work, None
        except SystemExit as error:  # It would stop the loop.
            return None, error

    value, error = asyncio.run_coroutine_threadsafe(outcome(), loop).result()
    if error:
        raise error
    return value


def _loop(name: str) -> asyncio.AbstractEventLoop:
    with _starting:
        if name not in _loops:
            _loops[name] = asyncio.new_event_loop()
            Thread(target=_loops[name].run_forever, name=f"membrane-{name}", daemon=True).start()
    return _loops[name]
