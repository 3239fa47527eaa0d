"""`guard.sweep()`: finishes calls while their conversations rest."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.prebuilt.tool_node import ToolNode
from langgraph.pregel import Pregel

from membrane.checkpoints.tool_calls import call_off, expire
from membrane.errors import DatabaseError
from membrane.middleware.interception import Late, Scope, intercept, within
from membrane.middleware.keeper import Held, Keeper
from membrane.middleware.late_calls import close_if_intercepted, prepared, put_again
from membrane.middleware.places import AGENT, Agent, agent_of, is_the_same_conversation, tools_of
from membrane.middleware.recalling import recalled, tools_in
from membrane.middleware.records import CallRecord
from membrane.middleware.requesters import NOBODY
from membrane.middleware.stand_ins import StandIn
from membrane.policy.tool_calls import terms_in
from membrane.state.base import Reason
from membrane.state.tool_calls import GUARD, Standing
from membrane.tools.tiers import Declined

log = logging.getLogger(__name__)

_OVERLAP = timedelta(hours=1)
_THREAD_GONE = Reason(code="thread_gone", text="Its conversation has been deleted.")


def sweep(guard: Keeper, agent: Agent | None, wait_for: Callable[[Any], Any]) -> list[str]:
    """Returns the cases that it has moved on. `wait_for` runs an async tool."""
    db = guard.db
    moved = [case.id for case in guard.undo_what_is_rejected()]
    with db.read() as tx:
        late, watched = tx.tool_calls.past_their_time(), tx.tool_calls.watched()
    for row in late:
        with db.write() as tx:
            expire(tx, row)
    for row in watched:
        with db.read() as tx:
            before = CallRecord.read(tx, row.case)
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


def waiting_call(guard: Keeper, case: str, *, even_if_undecided: bool = False) -> CallRecord | None:
    """None unless this guard has that call, and it is approved and has yet to run."""
    with guard.db.read() as tx:
        record = CallRecord.read(tx, case) if tx.tool_calls.get(case) else None
    wanted = (Standing.APPROVED, Standing.WAITING) if even_if_undecided else (Standing.APPROVED,)
    return record if record and record.standing in wanted else None


def run_if_approved(
    guard: Keeper, agent: Agent, case: str, wait_for: Callable[[Any], Any], *, or_check: bool = False
) -> None:
    """A sweep of that call alone. With `or_check`, an undecided one is checked against its tool."""
    if record := waiting_call(guard, case, even_if_undecided=or_check):
        _finish(guard, agent, record, wait_for)


def _finish(guard: Keeper, agent: Agent | None, record: CallRecord, wait_for: Callable[[Any], Any]) -> None:
    known = guard.held.get(record.case.id)
    if record.is_refused_but_open:
        record = guard.go_on_without_the_tool(record.case.id)
    if agent and not known and _has_lost_its_thread(agent, record):
        with guard.db.write() as tx:
            call_off(tx, record.case.id, _THREAD_GONE)
            record = CallRecord.read(tx, record.case.id)
        guard.settle(record, is_heard=True, is_late=True, is_in_a_sweep=True)
        return
    if not (held := known or (_recalled(guard, agent, record) if agent else None)):
        is_anothers = agent and record.row.origin.agent not in ("", agent_of(agent.config))
        if record.standing is Standing.APPROVED and guard.names(record.tool) and not is_anothers:
            log.warning(
                "Case %s is approved, and this guard can't find its tool or its checkpoint. Call guard.sweep(agent), "
                "and give the agent and each of its sub-agents a name.",
                record.case.id,
            )
        return
    if not known and _may_be_a_later_versions(guard, record, held.tool):
        return
    if record.standing is Standing.APPROVED and _keeps_files_in_the_state(held):
        return  # Only a run of the thread can change its state, so this waits for the next.
    # A card that this process has yet to see may be for the tool as it was before a deploy.
    if record.standing is Standing.APPROVED or (record.standing is Standing.WAITING and not known):
        _run_alone(guard, record, held, wait_for)
    else:
        guard.settle(record, is_heard=False, is_late=True, is_in_a_sweep=True)
        if not record.is_closed:
            guard.remember(record.row, held)


def _may_be_a_later_versions(guard: Keeper, record: CallRecord, tool: BaseTool) -> bool:
    """While two versions are up, the older must not close or renew the newer one's cards."""
    if record.standing not in (Standing.WAITING, Standing.APPROVED) or not (terms := terms_in(record.events)):
        return False
    asked = max(event.at for event in record.events if event.kind == GUARD)
    with guard.db.read() as tx:
        is_recent = asked > guard.since and tx.now < record.events[-1].at + _OVERLAP
    return is_recent and (isinstance(tool, StandIn) or guard.has_changed(tool, terms))


def _has_lost_its_thread(agent: Agent, record: CallRecord) -> bool:
    """Only its name shows that the call is this agent's, and not that of one with another checkpointer."""
    origin, saver = record.row.origin, agent.checkpointer
    if not (origin.is_saved and origin.agent and origin.agent == agent_of(agent.config)):
        return False
    where: RunnableConfig = {"configurable": {"thread_id": record.row.thread, "checkpoint_ns": ""}}
    if not isinstance(saver, BaseCheckpointSaver):
        return False
    if saver.get_tuple({"configurable": {**where["configurable"], "checkpoint_id": origin.checkpoint}}):
        return False
    # Its checkpoint may only have been pruned. Or another conversation has begun under the thread's id.
    now = agent.get_state(where)
    return not now.created_at or bool(
        origin.conversation and not is_the_same_conversation(origin, now.values, agent.config or {})
    )


def _recalled(guard: Keeper, agent: Agent, record: CallRecord) -> Held | None:
    """None unless the call is this agent's."""
    origin, saver = record.row.origin, agent.checkpointer
    if origin.conversation and not tools_of(agent):  # The agent that made it is a node of this graph.
        nodes = {path: node for path, node in agent.get_subgraphs(recurse=True) if isinstance(node, Pregel)}
        moved = (node for node in nodes.values() if origin.agent and origin.agent == agent_of(node.config))
        agent = nodes.get(origin.conversation) or next(moved, agent)
    if not (origin.checkpoint and saver and origin.agent == agent_of(agent.config)):
        return None
    held = recalled(guard, agent, record, saver)
    if isinstance(held.tool, StandIn):
        if not (origin.agent and origin.is_listed):
            return None
        # The agent's name shows that the call is its own, so the tool has moved, or is gone.
        held = replace(held, tool=next((tool for tool in tools_in(agent) if tool.name == record.tool), held.tool))
    return None if held.state is None else held


def _keeps_files_in_the_state(held: Held) -> bool:
    """Whether its tool is one of the file tools of `deepagents`, which by default read and write the graph's state."""
    module = getattr(getattr(held.tool, "func", None), "__module__", "")
    return module == "deepagents.middleware.filesystem" and held.tool.name != "execute"


def _run_alone(guard: Keeper, record: CallRecord, held: Held, wait_for: Callable[[Any], Any]) -> None:
    row = record.row
    guard.remember(row, held)
    sender, kind = record.case.sender, held.agent and held.agent.context_schema
    requester, outermost = guard.requester_of(row, sender, NOBODY, kind), guard.outermost_of(row, sender, NOBODY, kind)
    message, (late,) = put_again([record])
    late = Late(row, None if row.origin.is_plain else late.call_id, is_in_a_turn=False)
    runnable: Runnable[Any, Any] = held.tool
    given = record.arguments | held.injected
    if not row.origin.is_plain:
        has_middleware = bool(row.origin.conversation) and requester is not None and outermost is not None
        given = prepared(guard, late, message, held, requester)
        runnable = (has_middleware and tools_of(held.agent)) or ToolNode([late.relay or held.tool])

    def step(config: RunnableConfig) -> None:
        with within(Scope(guard, late=late)), suppress(Declined):  # So a plain call says that it has not run.
            wait_for(runnable.ainvoke(given, config)) if row.origin.is_async else runnable.invoke(given, config)

    intercept(type(held.tool))
    where = {"thread_id": row.thread, AGENT: held.agent}
    runs_as = (requester if row.origin.is_plain else outermost) or NOBODY
    runs_as.apart(step, {"configurable": where, "metadata": {"lc_agent_name": row.origin.agent}}, held.store)
    if late.outcome is None and not row.origin.is_plain:
        guard.settle(close_if_intercepted(guard, late), is_heard=False, is_late=True, is_in_a_sweep=True)
