"""Finds again what a call had at hand when it was made: its tool, its sub-agents, and their state.

The process that saw the call remembers these. Any other looks in the agent, and in the thread's checkpoints.
"""

import inspect
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableBinding
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolNode
from langgraph.pregel import Pregel

from membrane.checkpoints.tool_calls import call_off
from membrane.middleware.keeper import Held, Keeper
from membrane.middleware.places import Agent, code_of
from membrane.middleware.records import CallRecord
from membrane.middleware.stand_ins import StandIn
from membrane.nodes.internals import keys
from membrane.state.base import Reason

_SUB_AGENT_GONE = Reason(code="tool_gone", text="Its agent no longer has the sub-agent that made this call.")
_DEEPEST = 4  # Functions and containers between a tool and the agent that it invokes.


def recalled(guard: Keeper, agent: Agent, record: CallRecord, saver: Any) -> Held:
    """Its `tool` is a stand-in if that can't be found, and its `state` is None if the checkpoint is gone."""
    origin, thread = record.row.origin, record.row.thread
    sub_agents = _sub_agents(agent, origin.sub_agents, record)
    tool = _tool_in(sub_agents[-1] if sub_agents else agent, record)
    wrapped = guard.wrapped.get(record.tool)
    if tool is None and wrapped and code_of(wrapped) == origin.code:
        tool = wrapped
    if origin.is_nested and not (guard.names(record.tool) and (sub_agents or not origin.needs_them)):
        tool = None
    if tool is None and _has_another_sub_agent_now(agent, record):
        with guard.db.write() as tx:
            call_off(tx, record.case.id, _SUB_AGENT_GONE)
    root = ("", origin.checkpoint)
    outer, inner = origin.places or (root, root)
    if agent.checkpointer is saver:  # It is the thread's own graph, whichever part of it made the call.
        outer = root
    return Held(
        tool=tool or StandIn(name=record.tool),
        agent=agent,
        state=_state_at(agent, saver, thread, outer),
        store=agent.store,
        sub_agents=sub_agents,
        inner_state=_state_at(sub_agents[-1], saver, thread, inner) if sub_agents else None,
    )


def tools_in(agent: Agent) -> list[BaseTool]:
    graphs = (agent, *dict(agent.get_subgraphs(recurse=True)).values())
    nodes = (node.bound for graph in graphs for node in getattr(graph, "nodes", {}).values())
    return [tool for node in nodes if isinstance(node, ToolNode) for tool in node.tools_by_name.values()]


def _has_another_sub_agent_now(agent: Agent, record: CallRecord) -> bool:
    """Whether the one that made the call is gone, while others have its tool. A deploy has then renamed it."""
    names, found = record.row.origin.sub_agents, _agents_of(agent) if record.row.origin.sub_agents else []
    return any(_tool_in(inner, record) for inner in found) and all(inner.name != names[0] for inner in found)


def _tool_in(agent: Agent, record: CallRecord) -> BaseTool | None:
    named = (tool for tool in tools_in(agent) if tool.name == record.tool)
    return next((tool for tool in named if code_of(tool) == record.row.origin.code), None)


def _state_at(agent: Agent, saver: Any, thread: str, place: tuple[str, str]) -> Any:
    namespace, checkpoint = place
    if not (checkpoint and saver):
        return None
    where = {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint}
    then = agent.get_state({"configurable": {**where, keys.CONFIG_KEY_CHECKPOINTER: saver}})
    return then.values if then.created_at else None


def _sub_agents(agent: Agent, names: tuple[str, ...], record: CallRecord) -> tuple[Agent, ...]:
    """Those of these names, each inside the one before, with the tool in the last. None unless only one way fits."""
    ways: list[tuple[Agent, ...]] = [(agent,)]
    for name in names:
        ways = [(*way, inner) for way in ways for inner in _agents_of(way[-1]) if inner.name == name]
    ways = [way[1:] for way in ways if _tool_in(way[-1], record)]
    return ways[0] if len(ways) == 1 else ()


def _agents_of(agent: Agent) -> list[Agent]:
    """Those that its tools' code refers to, and those that are its nodes."""
    code = [getattr(tool, name, None) for tool in tools_in(agent) for name in ("func", "coroutine")]
    found = [*dict(agent.get_subgraphs()).values(), *(inner for each in code for inner in _referred_to(each, _DEEPEST))]
    return list({id(inner.nodes): inner for inner in found if isinstance(inner, Pregel)}.values())


def _referred_to(value: object, depth: int) -> Iterator[Agent]:
    parts: list[object] = []
    if isinstance(value, Pregel):
        yield value
    elif isinstance(value, RunnableBinding):
        parts = [value.bound]
    elif isinstance(value, partial):
        parts = [value.func, *value.args, *value.keywords.values()]
    elif isinstance(value, Mapping | list | tuple):
        parts = [*(value.values() if isinstance(value, Mapping) else value)]
    elif inspect.ismethod(value):
        parts = [*getattr(value.__self__, "__dict__", {}).values()]
    elif inspect.isfunction(value):
        names = inspect.getclosurevars(value)
        parts = [*names.nonlocals.values(), *names.globals.values()]
    for part in parts if depth else ():
        yield from _referred_to(part, depth - 1)
