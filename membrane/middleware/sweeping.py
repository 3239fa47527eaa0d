"""`guard.sweep()`: finishes calls while their conversations rest."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import Context
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import START, StateGraph
from langgraph.prebuilt.tool_node import ToolNode
from typing_extensions import TypedDict

from membrane.checkpoints.tool_calls import expire
from membrane.errors import DatabaseError
from membrane.middleware.interception import Late, Scope, intercept, within
from membrane.middleware.keeper import Agent, Held, Keeper
from membrane.middleware.late_calls import input_for, put_again, tools_of
from membrane.middleware.places import AGENT, agent_of, code_of
from membrane.middleware.records import Record
from membrane.middleware.requesters import Requester
from membrane.middleware.stand_ins import StandIn
from membrane.state.tool_calls import Standing
from membrane.tools.tiers import Declined

log = logging.getLogger(__name__)


class _Nothing(TypedDict, total=False):
    nothing: None


def sweep(guard: Keeper, agent: Agent | None, wait_for: Callable[[Any], Any]) -> list[str]:
    """Returns the cases that it has moved on. `wait_for` runs an async tool."""
    db = guard.harness().db
    moved = [case.id for case in guard.undo_what_is_rejected()]
    with db.read() as tx:
        late, watched = tx.tool_calls.past_their_time(), tx.tool_calls.watched()
    for row in late:
        with db.write() as tx:
            expire(tx, row)
    for row in watched:
        with db.read() as tx:
            before = Record.read(tx, row.case)
        try:
            _finish(guard, agent, before, wait_for)
        except DatabaseError:
            raise
        except Exception:  # It holds up no other call.
            log.exception("Case %s could not be finished.", row.case)
        with db.read() as tx:
            if tx.cases.get(row.case).reason != before.case.reason:
                moved.append(row.case)
    for name in guard.held.keys() - {row.case for row in watched}:
        with db.read() as tx:
            if not ((now := tx.tool_calls.get(name)) and now.is_watched):
                guard.held.pop(name, None)
    return list(dict.fromkeys(moved))


def _finish(guard: Keeper, agent: Agent | None, record: Record, wait_for: Callable[[Any], Any]) -> None:
    known = guard.held.get(record.case.id)
    if not (held := known or (_recalled(guard, agent, record) if agent else None)):
        if record.standing is Standing.APPROVED and guard.names(record.tool):
            log.warning(
                "Case %s is approved, and this guard can't tell that it is its own. Call guard.sweep(agent), give the "
                "agent a name, and pass a tool that only a sub-agent has through guard.wrap.",
                record.case.id,
            )
        return
    # A card that this process has yet to see may be for the tool as it was before a deploy.
    if record.standing is Standing.APPROVED or (record.standing is Standing.WAITING and not known):
        Context().run(_run_alone, guard, record, held, wait_for)  # Apart from any graph that has called the sweep.
    else:
        guard.settle(record, is_heard=False, is_late=True)
        if not record.is_closed:
            guard.remember(record.row, held)


def _recalled(guard: Keeper, agent: Agent, record: Record) -> Held | None:
    """None unless the call is this agent's."""
    row, origin = record.row, record.row.origin
    if not (origin.checkpoint and agent.checkpointer and origin.agent == agent_of(agent.config)):
        return None
    tools = [tool for tool in (*_tools_of(agent), *guard.wrapped.values()) if tool.name == record.tool]
    tool = next((tool for tool in tools if code_of(tool) == origin.code), None)
    if origin.agent and origin.is_listed:
        tool = tool or next(iter(tools), StandIn(name=record.tool))
    if tool is None or (origin.is_nested and not guard.names(record.tool)):
        return None
    then = agent.get_state({"configurable": {"thread_id": row.thread, "checkpoint_id": origin.checkpoint}})
    return Held(tool=tool, agent=agent, state=then.values, store=agent.store) if then.created_at else None


def _tools_of(agent: Agent) -> Iterable[BaseTool]:
    def inside(graph: Any) -> Iterator[BaseTool]:
        for node in graph.nodes.values():
            if isinstance(node.bound, ToolNode):
                yield from node.bound.tools_by_name.values()

    return [tool for graph in (agent, *dict(agent.get_subgraphs(recurse=True)).values()) for tool in inside(graph)]


def _run_alone(guard: Keeper, record: Record, held: Held, wait_for: Callable[[Any], Any]) -> None:
    """In a graph of one step that saves nothing, so that all finds the requester's runtime, store and config."""
    row, nobody = record.row, Requester(name="", context=None, settings={}, user=None)
    guard.remember(row, held)
    requester = guard.requester_of(row, record.case.sender, nobody, held.agent and held.agent.context_schema) or nobody
    message, (late,) = put_again([record])
    late = Late(row, None if row.origin.is_plain else late.call_id, is_in_a_turn=False)
    runnable: Runnable[Any, Any] = held.tool
    given = record.arguments | held.injected
    if not row.origin.is_plain:
        has_middleware = bool(row.origin.conversation) and requester is not nobody
        runnable = (has_middleware and tools_of(held.agent)) or ToolNode([held.tool])
        given = input_for(guard, late, message, held.state)

    def step(state: _Nothing, config: RunnableConfig) -> None:
        with within(Scope(guard, late=late)), suppress(Declined):  # So a plain call says that it has not run.
            wait_for(runnable.ainvoke(given, config)) if row.origin.is_async else runnable.invoke(given, config)

    intercept(type(held.tool))
    graph = StateGraph(_Nothing).add_node("tools", step).add_edge(START, "tools").compile(store=held.store)
    settings = requester.in_settings({"thread_id": row.thread, AGENT: held.agent})
    graph.invoke(
        {}, {"configurable": settings, "metadata": {"lc_agent_name": row.origin.agent}}, context=requester.context
    )
