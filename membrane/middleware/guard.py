"""The one line that a user adds to their agent."""

import asyncio
import os
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from difflib import get_close_matches
from threading import Lock
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest

from membrane import home as homes
from membrane.bootstrap import Services
from membrane.checkpoints.waiting import Filter
from membrane.errors import ConfigError
from membrane.middleware import options, results
from membrane.middleware.calls import GuardedCall, messages_in
from membrane.middleware.questions import Task, answers_to
from membrane.middleware.tools import Hand
from membrane.middleware.wrapped import wrapped
from membrane.nodes.harness import Harness
from membrane.runtime import runner
from membrane.runtime.tool_calls import TO_UNDO, Call
from membrane.state.base import Json
from membrane.state.case import Status
from membrane.state.tool_calls import TOOL_CALLS
from membrane.tools.awaiting import awaited_on

_EDITED = "A person changed this call before it ran, on purpose. Do not make your own call again."
_TASKS, _UNDONE_AT_ONCE = 1000, 500
_ALIKE = 0.8  # A misspelt name must not leave its tool unguarded.
# Not the event loop's own pool, in which a sync tool would wait for the guards that wait for it.
_THREADS = ThreadPoolExecutor(1000, "membrane-guard")


class MembraneMiddleware(AgentMiddleware[Any, Any, Any]):
    """In place of `HumanInTheLoopMiddleware`: a call of a named tool is a case, and happens at most once.

    `requester(request)` says whom a call is for. `home` is the folder that keeps the cases, and is made if need be.
    """

    def __init__(
        self,
        interrupt_on: Mapping[str, bool | Mapping[str, Any]],
        *,
        home: str | os.PathLike[str] | None = None,
        requester: Callable[[ToolCallRequest], str] | None = None,
        description_prefix: str = "Tool execution requires approval",
        edit_notice: str | None = _EDITED,
        interrupt_mode: str = "per_call",
        environ: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        if interrupt_mode != "per_call":
            raise ConfigError("MembraneMiddleware asks about each call by itself. Leave interrupt_mode out.")
        self._options = options.read(interrupt_on)
        self._home, self._environ = home, environ
        self._requester, self._prefix, self._edit_notice = requester, description_prefix, edit_notice
        self._services: Services | None = None
        self._tools: dict[str, BaseTool] = {}  # Those that `wrap` was given.
        self._schemas: dict[str, tuple[BaseTool | None, object]] = {}
        self._answers: dict[str, Any] = {}
        self._tasks: OrderedDict[int, tuple[object, Task]] = OrderedDict()
        self._lock = Lock()

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return self._guard(request, handler) if self._is_guarded(request) else handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if not self._is_guarded(request):
            return await handler(request)
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(
            _THREADS, copy_context().run, self._guard, request, lambda granted: awaited_on(loop, handler(granted))
        )

    def wrap(self, tool: BaseTool) -> BaseTool:
        """The same tool, guarded wherever a node of a graph invokes it."""
        if tool.name not in self._options:
            raise ConfigError(f"This guard does not name {tool.name}. It names: {', '.join(self._options)}.")
        self._tools[tool.name] = tool
        return wrapped(tool, self)

    def sweep(self) -> None:
        """Undoes the tier 1 calls that people have rejected. Every guarded call does this first."""
        if not any(each.undo for each in self._options.values()):
            return
        harness, waiting = self._harness(), Filter(waiting=False, graph=TOOL_CALLS, statuses=[Status.WAITING])
        with harness.db.read() as tx:
            cases = [
                case for case in tx.waiting.page(waiting, after=None, size=_UNDONE_AT_ONCE) if case.reason == TO_UNDO
            ]
        for case in cases:
            if (found := self._options.get(name := case.about["clause"])) and found.undo:
                call = Call(harness, found.guarded, Hand(name, found, {}).tool(harness.settings.shop.timezone))
                runner.run(harness.db, case.id, call.drive, retries=0)

    def close(self) -> None:
        """Lets go of the database. It is opened again at the next call."""
        with self._lock:
            services, self._services = self._services, None
        if services:
            services.close()

    def _is_guarded(self, request: ToolCallRequest) -> bool:
        name = request.tool_call["name"]
        if (found := self._options.get(name)) is None and request.tool:
            absent = self._options.keys() - {tool.name for tool in request.runtime.tools}
            if typo := get_close_matches(name.lower(), absent, 1, cutoff=_ALIKE):
                raise ConfigError(
                    f"The guard names {typo[0]!r}, which is no tool of this agent. Did you mean {name!r}?"
                )
        return bool(found and (found.when is None or found.when(request)))

    def _guard(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        def run(arguments: Json) -> Any:
            return handler(request.override(tool_call={**request.tool_call, "args": arguments}))

        harness, task = self._harness(), self._task(request)
        own = self._call(harness, request)
        if problem := own.misfit(own.asked):
            return results.told(request.tool_call, f"`{own.name}` was not run. {problem}")
        self.sweep()
        others = [self._call(harness, each) for each in self._beside(request) if self._is_guarded(each)]
        calls = [own if call.id == own.id else call for call in others if not call.misfit(call.asked)]
        calls += [own] * (own not in calls)
        while True:  # A grant that has gone stale makes a new card.
            with task.lock:
                for call in calls:
                    call.open(self._requester)
                task.ask(calls)
            own.run(run)
            if not own.needs_an_answer:
                return own.outcome(self._edit_notice)

    def _beside(self, request: ToolCallRequest) -> list[ToolCallRequest]:
        """All the calls of its turn, if they share its task. `create_agent` sends each to a task of its own."""
        said = [message for message in messages_in(request.state) if isinstance(message, AIMessage)]
        turn = said[-1].tool_calls if said else []
        is_sent = "push" in str(get_config()["metadata"].get("langgraph_path", "")[:1])
        if is_sent or len(turn) < 2 or request.tool_call["id"] not in [call["id"] for call in turn]:
            return []
        tools = {tool.name: tool for tool in request.runtime.tools} | self._tools
        return [request.override(tool_call=call, tool=tools[call["name"]]) for call in turn if call["name"] in tools]

    def _call(self, harness: Harness, request: ToolCallRequest) -> GuardedCall:
        name, tool = request.tool_call["name"], request.tool
        with self._lock:
            if name not in self._schemas or self._schemas[name][0] is not tool:
                self._schemas[name] = tool, tool and tool.tool_call_schema
                self._answers[name] = answers_to(name, self._options[name].allowed_decisions, self._schemas[name][1])
            schema = self._schemas[name][1]
        return GuardedCall(harness, request, self._options[name], schema)

    def _task(self, request: ToolCallRequest) -> Task:
        """Known by the object that LangGraph makes for each run of a task."""
        info = request.runtime.execution_info
        if info is None:
            raise ConfigError("A guarded tool must be called from a node of a LangGraph graph.")
        with self._lock:
            _, task = self._tasks.setdefault(id(info), (info, Task(info.checkpoint_ns, self._prefix, self._answers)))
            if len(self._tasks) > _TASKS:
                self._tasks.popitem(last=False)
        return task

    def _harness(self) -> Harness:
        with self._lock:
            environ = os.environ if self._environ is None else self._environ
            self._services = services = self._services or Services.open(
                homes.for_an_agent(self._home, environ), environ=environ
            )
        if TOOL_CALLS in services.graphs:
            raise ConfigError(f"MembraneMiddleware needs the name {TOOL_CALLS}. Give the graph under [graphs] another.")
        return services.definition(TOOL_CALLS).harness
