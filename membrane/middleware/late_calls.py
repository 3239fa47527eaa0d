"""Finishes a call away from the step that made it: in a later turn, or in a sweep.

It is put to the agent's own `ToolNode` once more. So it runs inside the agent's middleware, and that of any sub-agent
that made it, with the state that they had then.
"""

import uuid
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, convert_to_messages
from langgraph.channels import BinaryOperatorAggregate, LastValue
from langgraph.prebuilt.tool_node import ToolNode
from langgraph.types import Command

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.tool_calls import call_off
from membrane.middleware import results
from membrane.middleware.interception import Late, Relay, input_for
from membrane.middleware.keeper import Held, Keeper
from membrane.middleware.places import messages_in, middleware_of
from membrane.middleware.records import CallRecord
from membrane.middleware.requesters import Requester
from membrane.middleware.stand_ins import StandIn
from membrane.policy.calls import CALL
from membrane.state.base import Json
from membrane.state.case import Event
from membrane.state.tool_calls import INTERCEPTED, Standing


def put_again(records: Sequence[CallRecord]) -> tuple[AIMessage, list[Late]]:
    """A message that makes each of the calls, under a new id."""
    lates = [Late(record.row, f"late_{record.case.id}_{uuid.uuid4().hex[:8]}") for record in records]
    calls = [ToolCall(name=r.tool, args=r.arguments, id=late.call_id) for r, late in zip(records, lates, strict=True)]
    return AIMessage("", id=uuid.uuid4().hex, tool_calls=calls), lates


def prepared(guard: Keeper, late: Late, message: AIMessage, held: Held, requester: Requester | None) -> Json:
    """The input for the agent's `ToolNode`. A sub-agent's call also gets its `relay`."""
    call, held = next(call for call in message.tool_calls if call["id"] == late.call_id), _caught_up(guard, late, held)
    message = message.model_copy(update={"tool_calls": [call]})  # The others were not made beside it.
    if late.row.origin.is_nested and not isinstance(held.tool, StandIn):
        late.relay, state = held.tool, held.state if held.inner_state is None else held.inner_state
        for agent in reversed(held.sub_agents):
            late.relay = Relay(
                name=held.tool.name,
                guard=guard,
                node=ToolNode([late.relay], **middleware_of(agent)),
                state=_with(message, state),
                configure=requester.in_config if requester else lambda config: config,
            )
    return input_for(call, _with(message, held.state))


def _caught_up(guard: Keeper, late: Late, held: Held) -> Held:
    """With what the thread's other guarded calls have written to the state while it waited, such as a budget.

    Nothing else that has been written since is part of its request. That may be another tenant, or another user's word.
    """
    if not (held.agent and isinstance(held.state, Mapping)):
        return held
    with guard.db.read() as tx:
        rows = [row for row in tx.tool_calls.of_thread(late.row.thread) if row.result and not row.origin.is_nested]
        rows = [row for row in rows if row.origin.conversation == late.row.origin.conversation]
        ran_at = {row.case: event.at for row in rows if (event := _the_run_of(tx, row.case))}
        asked_at = tx.cases.get(late.row.case).created_at
    until, state = ran_at.get(late.row.case), dict(held.state)
    since = [row for row in rows if (at := ran_at.get(row.case)) and asked_at < at and (until is None or at < until)]
    for row in sorted(since, key=lambda row: ran_at[row.case]):
        for key, value in update_in(row.result):
            if isinstance(channel := held.agent.channels.get(key), LastValue):
                state[key] = value
            elif isinstance(channel, BinaryOperatorAggregate) and key in state:
                state[key] = channel.operator(copy(state[key]), value)
    return replace(held, state=state)


def update_in(kept: Json | None) -> list[tuple[str, Any]]:
    """What a stored result writes to the state, apart from its messages."""
    return parts_of(results.again(kept, ToolCall(name="", args={}, id=""), is_the_same_call=True))[1]


def _the_run_of(tx: Transaction, case: str) -> Event | None:
    """Tier 1 has no effect in the ledger, but an event for its call."""
    return tx.cases.last_event(case, "effect") or tx.cases.last_event(case, CALL)


def close_if_intercepted(guard: Keeper, late: Late) -> CallRecord:
    """For a call that never reached its tool. Its caller has been given another answer, so it must not run later."""
    name = late.row.case
    with guard.db.write() as tx:
        if CallRecord.read(tx, name).standing is Standing.APPROVED:
            call_off(tx, name, INTERCEPTED)
        record = CallRecord.read(tx, name)
    return guard.go_on_without_the_tool(name) if record.is_refused_but_open else record


def _with(message: AIMessage, state: Any) -> Any:
    return {**state, "messages": [*messages_in(state), message]} if isinstance(state, Mapping) else state


def parts_of(output: Any) -> tuple[list[BaseMessage], list[tuple[str, Any]]]:
    """A `ToolNode`'s messages, and whatever else it would write to the state."""
    writes: list[tuple[str, Any]] = []
    for part in output if isinstance(output, list) else [output]:
        update = part.update if isinstance(part, Command) else part
        writes += update.items() if isinstance(update, dict) else []
    messages = [message for key, value in writes if key == "messages" for message in convert_to_messages(value)]
    return messages, [(key, value) for key, value in writes if key != "messages"]


def rebased(written: Any, was: Any, now: Any) -> Any:
    """A late tool has read `was`, and replaced it. Of a list or a dict, what others have changed since stays."""
    if all(isinstance(each, list) for each in (written, was or [], now)) and (was or []) != now:
        added, kept = [*written], [*now]
        for item in was or ():
            if item in added:
                added.remove(item)
            elif item in kept:
                kept.remove(item)
        return [*kept, *added]
    if all(isinstance(each, dict) for each in (written, was or {}, now)):
        was = was or {}
        changed = {key: value for key, value in written.items() if key not in was or was[key] != value}
        kept_keys = (key for key in now if key in written or key not in was)
        return {key: now[key] for key in kept_keys} | {
            k: rebased(v, was.get(k), now.get(k)) for k, v in changed.items()
        }
    return written
