"""The one line that a user adds to their agent."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Mapping
from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, hook_config
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest

from membrane.errors import ConfigError
from membrane.middleware import chats, options, sweeping
from membrane.middleware.interception import (
    Scope,
    in_a_thread,
    in_scope,
    intercept,
    is_relayed,
    is_within_a_call,
    late_call,
    unswallowable,
    within,
)
from membrane.middleware.keeper import WRAPPING, Keeper
from membrane.middleware.places import Agent
from membrane.middleware.records import Decision
from membrane.middleware.resuming import extend_graphs
from membrane.middleware.stand_ins import STAND_IN, StandIn
from membrane.state.case import Case
from membrane.tools.awaiting import awaited_on, finished

_EDITED = "A person changed this call before it ran, on purpose. Do not make your own call again."
_ALIKE = 0.8  # A misspelt name must not leave its tool unguarded.


class _State(AgentState[Any]):
    membrane_conversation: NotRequired[Annotated[str, PrivateStateAttr]]
    membrane_authors: NotRequired[Annotated[list[str], PrivateStateAttr]]


class MembraneMiddleware(AgentMiddleware[Any, Any, Any]):
    """In place of `HumanInTheLoopMiddleware`: a call of a named tool is a case, and happens at most once.

    It holds wherever it stands among the middleware, and in the agent's sub-agents too. `requester(request)` says whom
    a call is for. `on_decision(decision)` hears what has become of each call that had to wait. `home` is the folder
    that keeps the cases, and is made if need be.
    """

    state_schema = _State

    def __init__(
        self,
        interrupt_on: Mapping[str, bool | Mapping[str, Any]],
        *,
        home: str | os.PathLike[str] | None = None,
        requester: Callable[[ToolCallRequest], str] | None = None,
        on_decision: Callable[[Decision], object] | None = None,
        description_prefix: str = "Tool execution requires approval",
        edit_notice: str | None = _EDITED,
        interrupt_mode: str = "per_call",
        environ: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        if interrupt_mode != "per_call":
            raise ConfigError("MembraneMiddleware asks about each call by itself. Leave interrupt_mode out.")
        self._mentioned = set(interrupt_on)
        self._keeper = Keeper(
            options=options.read(interrupt_on),
            home=home,
            environ=environ,
            requester=requester,
            on_decision=on_decision,
            prefix=description_prefix,
            edit_notice=edit_notice,
        )
        intercept(BaseTool)  # type: ignore[type-abstract]
        extend_graphs()

    def wrap(self, tool: BaseTool) -> BaseTool:
        """The same tool, guarded wherever a node of a graph invokes it."""
        if not self._keeper.names(tool.name):
            raise ConfigError(f"This guard does not name {tool.name}. It names: {', '.join(self._keeper.options)}.")
        self._keeper.wrapped[tool.name] = tool
        WRAPPING.add(self._keeper)
        return in_scope(tool, self._keeper)

    def sweep(self, agent: Agent | None = None) -> list[Case]:
        """Runs the calls that people have approved, and undoes the tier 1 calls that they have rejected.

        With no `agent`, it knows only the calls that were made in this process. Returns the cases that it moved on.
        """
        return self._sweep(agent, finished)

    async def asweep(self, agent: Agent | None = None) -> list[Case]:
        """The same, with async tools run on this event loop."""
        return await in_a_thread(partial(self._sweep, agent, partial(awaited_on, asyncio.get_running_loop())))

    def close(self) -> None:
        """Lets go of the database. It is opened again at the next call."""
        self._keeper.close()

    # LangChain's hooks

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Any) -> Any:
        if is_within_a_call():
            return None
        update, news = chats.begin_turn(self._keeper, state, runtime)
        _tell(news)
        return news.opening(update)

    @hook_config(can_jump_to=["end"])
    async def abefore_agent(self, state: Any, runtime: Any) -> Any:
        if is_within_a_call():
            return None
        update, news = await in_a_thread(partial(chats.begin_turn, self._keeper, state, runtime))
        await _atell(news)
        return await in_a_thread(partial(news.opening, update))

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
        if is_within_a_call():
            return handler(request)
        _tell(news := self._news_for(request))
        for hook, state in news.hooks_to_pass(request):
            news.take(hook.invoke(state, news.config))
        if response := news.in_the_models_place(request):
            return response
        with news.watched():
            answer = handler(news.put_into(request))
        again = news.once_more(request, answer)
        return news.answered(handler(again) if again else answer)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> Any:
        if is_within_a_call():
            return await handler(request)
        await _atell(news := await in_a_thread(partial(self._news_for, request)))
        if news.are_none:
            return news.in_the_models_place(request) or news.answered(await handler(request))
        for hook, state in news.hooks_to_pass(request):
            news.take(await hook.ainvoke(state, news.config))
        if response := news.in_the_models_place(request):
            return response
        whole = await in_a_thread(partial(news.put_into, request))
        with news.watched():
            answer = await handler(whole)
        again = news.once_more(request, answer)
        return await in_a_thread(partial(news.answered, await handler(again) if again else answer))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        request, stand_in = self._with_its_tool(request, handler)
        with within(Scope(self._keeper, request)):
            return stand_in.invoke({**request.tool_call, "type": "tool_call"}) if stand_in else handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        loop = asyncio.get_running_loop()
        request, stand_in = self._with_its_tool(request, lambda granted: awaited_on(loop, handler(granted)))
        with within(Scope(self._keeper, request, is_async=True)):
            if stand_in:
                return await in_a_thread(partial(stand_in.invoke, {**request.tool_call, "type": "tool_call"}))
            return await handler(request)

    def _news_for(self, request: ModelRequest[Any]) -> chats.LateOutcomes:
        news = chats.LateOutcomes(self._keeper, dict(request.state), request.runtime)
        news.come_to_the_model()
        return news

    def _with_its_tool(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]
    ) -> tuple[ToolCallRequest, StandIn | None]:
        """If only a later middleware can supply the tool, a stand-in takes the call here."""
        late = late_call(request.tool_call["id"])
        name, guard = request.tool_call["name"], self._keeper
        for own in filter(None, [request.tool, *request.runtime.tools]):
            if guard.names(own.name):
                intercept(type(own))
        if late and is_relayed():
            return request, None
        if late and late.row.origin.code != STAND_IN:
            tool = late.relay if late.row.origin.is_nested else request.tool  # Those two may only share a name.
            return request.override(tool=tool or StandIn(name=name)), None
        if request.tool is None and (late or guard.names(name)):
            return request, StandIn(name=name, request=request, handler=handler)
        if request.tool and name not in self._mentioned:
            absent = guard.options.keys() - {tool.name for tool in request.runtime.tools} - guard.wrapped.keys()
            if typo := get_close_matches(name.lower(), absent, 1, cutoff=_ALIKE):
                why = f"The guard names {typo[0]!r}, which is no tool of this agent. Did you mean {name!r}?"
                raise unswallowable(ConfigError(f"{why} If not, add {name!r}: False to the guard."))
        return request, None

    def _sweep(self, agent: Agent | None, wait_for: Callable[[Any], Any]) -> list[Case]:
        moved = sweeping.sweep(self._keeper, agent, wait_for)
        with self._keeper.db.read() as tx:
            return [tx.cases.get(case).public() for case in moved]


def _tell(news: chats.LateOutcomes) -> None:
    for scope, call in news.calls():
        with within(scope), news.whatever_is_raised(scope):
            news.hear(call, news.tools.invoke(call, news.config))


async def _atell(news: chats.LateOutcomes) -> None:
    calls = news.calls()
    while not news.are_none and (found := await in_a_thread(lambda: next(calls, None))):
        scope, call = found
        with within(scope), news.whatever_is_raised(scope):
            news.hear(call, await news.tools.ainvoke(call, news.config))
