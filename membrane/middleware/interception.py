"""Puts the guard between a tool and whatever invokes it.

A middleware sees a call too early. Those listed after it can repeat the call or rewrite it, and a sub-agent has tools
but none of its parent's middleware. So the middleware only opens a `Scope`, and `BaseTool.invoke` is extended to offer
each invocation to the guards whose scopes are open. Outside any scope, it does exactly what it did before.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import cache, partial, wraps
from typing import Any, Protocol, TypeVar

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langchain_core.tools.base import FILTERED_ARGS
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime

from membrane.errors import ConfigError, MembraneError
from membrane.middleware.records import CallRecord
from membrane.middleware.requesters import Requester
from membrane.state.base import Json
from membrane.state.tool_calls import CallRow
from membrane.tools.awaiting import awaited_on, finished

T = TypeVar("T")

# Not the event loop's own pool, in which a sync tool would wait for the guards that wait for it.
_THREADS = ThreadPoolExecutor(1000, "membrane-guard")


class Guard(Protocol):
    def names(self, tool: str) -> bool: ...

    def handle(self, invocation: "Invocation") -> Any:
        """The call's result, or else an `Invocation` that is to run unguarded."""


@dataclass
class Late:
    """A stored call that is being finished away from the step that made it."""

    row: CallRow
    call_id: str | None  # Under which it is put to its tool now.
    is_in_a_turn: bool = True  # Otherwise a sweep does it, and no model hears of it.
    relay: BaseTool | None = None  # For a sub-agent's call: what takes it to its tool, if this process can.
    outcome: CallRecord | None = None  # What its caller has been given. None if it has not reached its tool.
    is_given_up: bool = False  # A middleware has answered in its place, and nobody waits for it any more.


@dataclass(frozen=True)
class Scope:
    """A guard's watch over one tool call, and over all that happens inside it."""

    guard: Guard
    request: ToolCallRequest | None = None  # If a middleware has opened it.
    wraps: str | None = None  # The tool's name, if `wrap` has.
    late: Late | None = None
    is_relayed: bool = False  # That call has been handed to its sub-agent.
    is_async: bool = False


_SCOPES: ContextVar[tuple[Scope, ...]] = ContextVar("scopes", default=())


@contextmanager
def within(scope: Scope) -> Iterator[None]:
    token = _SCOPES.set((*_SCOPES.get(), scope))
    try:
        yield
    finally:
        _SCOPES.reset(token)


def is_within_a_call() -> bool:
    return bool(_SCOPES.get())


def is_relayed() -> bool:
    return any(scope.is_relayed for scope in _SCOPES.get())


def late_call(call_id: str | None) -> Late | None:
    return next((scope.late for scope in _SCOPES.get() if scope.late and scope.late.call_id == call_id), None)


@dataclass(frozen=True, kw_only=True)
class Invocation:
    """A tool that is about to run, after every middleware has had its say."""

    tool: BaseTool
    arguments: Json
    injected: Json  # Arguments that no model sees, such as a `ToolRuntime`.
    call: Json | None  # The model's call. None if code gave plain arguments.
    config: RunnableConfig
    scopes: tuple[Scope, ...]  # The outermost first.
    invoke: Callable[[Any, RunnableConfig], Any]  # The tool's own.
    wait_for: Callable[[Any], Any] = finished  # Awaits something on its caller's loop.
    as_it_came: Any = None  # Its input, while nothing in that has been changed.
    watched: Callable[[], AbstractContextManager[None]] = nullcontext  # Stands around the tool, if it runs unguarded.

    @property
    def input(self) -> Any:
        whole = self.arguments | self.injected
        return self.as_it_came if self.as_it_came is not None else {**self.call, "args": whole} if self.call else whole

    def on_behalf_of(self, requester: Requester | None) -> "Invocation":
        return self._changed(requester.in_config, requester.in_runtime) if requester else self

    def with_settings(self, values: Json) -> "Invocation":
        """With those `values` added to `configurable`."""

        def in_config(config: RunnableConfig) -> RunnableConfig:
            return {**config, "configurable": config["configurable"] | values}

        return self._changed(in_config, lambda runtime: replace(runtime, config=in_config(runtime.config)))

    def _changed(
        self, in_config: Callable[[RunnableConfig], RunnableConfig], in_runtime: Callable[[Any], Any]
    ) -> "Invocation":
        runtimes = {name: in_runtime(v) for name, v in self.injected.items() if isinstance(v, ToolRuntime)}
        changed = {"injected": self.injected | runtimes, "as_it_came": None} if runtimes else Json()
        return replace(self, config=in_config(self.config), **changed)

    def run(self, arguments: Json) -> Any:
        return self.invoke(replace(self, arguments=arguments, as_it_came=None).input, self.config)


class Relay(BaseTool):
    """Hands a late call to a sub-agent's `ToolNode`. It is no tool that a guard is offered."""

    description: str = ""
    args_schema: Any = {"type": "object"}  # noqa: RUF012  Pydantic copies it.
    guard: Any
    node: Any
    state: Any
    configure: Callable[[RunnableConfig], RunnableConfig]

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        with within(Scope(self.guard, is_relayed=True)):
            return _as_a_result(self.node.invoke(input_for(input, self.state), self.configure(ensure_config(config))))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        with within(Scope(self.guard, is_relayed=True)):
            given = input_for(input, self.state)
            return _as_a_result(await self.node.ainvoke(given, self.configure(ensure_config(config))))

    def _run(self) -> None:
        raise NotImplementedError("It is only ever invoked.")


def input_for(call: ToolCall, state: Any) -> Json:
    """What has a `ToolNode` make that one call."""
    return {"__type": "tool_call_with_context", "tool_call": call, "state": state}


def _as_a_result(output: Any) -> Any:
    return output["messages"][0] if isinstance(output, dict) else output[0]


def intercept(kind: type[BaseTool]) -> None:
    """Extends that class of tool, and each of its bases that has an `invoke` or an `ainvoke` of its own."""
    for each in (base for base in kind.__mro__ if issubclass(base, BaseTool)):
        if each is BaseTool or not each.__module__.startswith(("langchain_core.", __name__)):
            _extend(each)


def in_scope(tool: BaseTool, guard: Guard) -> BaseTool:
    """A copy of the tool that opens a scope of its own."""
    own = type(tool)

    def invoke(self: BaseTool, *args: Any, **more: Any) -> Any:
        with within(Scope(guard, wraps=tool.name)):
            return own.invoke(self, *args, **more)

    async def ainvoke(self: BaseTool, *args: Any, **more: Any) -> Any:
        with within(Scope(guard, wraps=tool.name, is_async=True)):
            return await own.ainvoke(self, *args, **more)

    def only_from_there(method: Callable[..., Any]) -> Callable[..., Any]:
        def checked(*args: Any, **more: Any) -> Any:
            if not any(scope.wraps == tool.name for scope in _SCOPES.get()):
                raise ConfigError(f"{tool.name} is guarded. Call its invoke or ainvoke.")
            return method(*args, **more)

        return checked

    intercept(own)
    methods = {"invoke": invoke, "ainvoke": ainvoke, "run": only_from_there(own.run), "arun": only_from_there(own.arun)}
    copy = tool.model_copy()
    object.__setattr__(copy, "__class__", type(own.__name__, (own,), {**methods, "__module__": __name__}))
    return copy


def unswallowable(error: MembraneError) -> MembraneError:
    """The same error, as one that LangChain's retry and error middleware pass on, as they do an interrupt."""
    return _bubbling(next(kind for kind in type(error).__mro__ if MembraneError in kind.__bases__))(str(error))


async def in_a_thread(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, copy_context().run, work)


@cache
def _bubbling(kind: type[MembraneError]) -> type[MembraneError]:
    return type(kind.__name__, (kind, GraphBubbleUp), {"__module__": kind.__module__})


@cache
def _extend(kind: type[BaseTool]) -> None:
    invoke, ainvoke = kind.invoke, kind.ainvoke

    @wraps(invoke)
    def offered(tool: BaseTool, input: Any, config: RunnableConfig | None = None, **more: Any) -> Any:
        if not _SCOPES.get():
            return invoke(tool, input, config, **more)
        found = _offer(tool, input, config, lambda given, config: invoke(tool, given, config, **more))
        if not isinstance(found, Invocation):
            return found
        with found.watched():
            return invoke(tool, found.input, found.config, **more)

    @wraps(ainvoke)
    async def aoffered(tool: BaseTool, input: Any, config: RunnableConfig | None = None, **more: Any) -> Any:
        if not _SCOPES.get():
            return await ainvoke(tool, input, config, **more)
        loop = asyncio.get_running_loop()

        def on_its_loop(given: Any, config: RunnableConfig) -> Any:
            return awaited_on(loop, ainvoke(tool, given, config, **more))

        found = await in_a_thread(lambda: _offer(tool, input, config, on_its_loop, partial(awaited_on, loop)))
        if not isinstance(found, Invocation):
            return found
        with found.watched():
            return await ainvoke(tool, found.input, found.config, **more)

    for name, extended in [("invoke", offered), ("ainvoke", aoffered)]:
        if name in vars(kind):
            setattr(kind, name, extended)


def _offer(
    tool: BaseTool,
    given: Any,
    config: RunnableConfig | None,
    invoke: Callable[..., Any],
    wait_for: Callable[[Any], Any] = finished,
) -> Any:
    """To each guard until one takes it: first those that name the tool, from the innermost."""
    call = given if isinstance(given, dict) and given.get("type") == "tool_call" else None
    whole = call["args"] if call else given if isinstance(given, dict) else {next(iter(tool.args), "input"): given}
    visible, scopes = {*tool._filter_injected_args(whole), *FILTERED_ARGS}, _SCOPES.get()
    injected = {name: v for name, v in whole.items() if name not in visible or isinstance(v, ToolRuntime)}
    invocation = found = Invocation(
        tool=tool,
        arguments={name: value for name, value in whole.items() if name not in injected},
        injected=injected,
        call=call,
        config=ensure_config(config),
        scopes=scopes,
        invoke=invoke,
        wait_for=wait_for,
        as_it_came=given,
    )
    guards = dict.fromkeys(scope.guard for scope in reversed(scopes))
    for guard in sorted(guards, key=lambda guard: not guard.names(tool.name)):
        if not isinstance(found := guard.handle(invocation), Invocation):
            break
    return found
