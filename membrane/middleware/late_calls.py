"""Finishes a call away from the step that made it: in a later turn, or in a sweep.

It is put to the agent's own `ToolNode` once more. So it runs inside the agent's middleware, as it would have then.
"""

import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, convert_to_messages
from langgraph.prebuilt.tool_node import ToolNode
from langgraph.types import Command

from membrane.middleware.interception import Late
from membrane.middleware.keeper import Agent, Keeper
from membrane.middleware.places import messages_in
from membrane.middleware.records import Record


def tools_of(agent: Agent | None) -> ToolNode | None:
    """The one that `create_agent` has made, with every middleware around it."""
    node = agent.nodes.get("tools") if agent else None
    return node.bound if node and isinstance(node.bound, ToolNode) else None


def put_again(records: Sequence[Record]) -> tuple[AIMessage, list[Late]]:
    """A message that makes each of the calls, under a new id."""
    lates = [Late(record.row, f"late_{record.case.id}_{uuid.uuid4().hex[:8]}") for record in records]
    calls = [ToolCall(name=r.tool, args=r.arguments, id=late.call_id) for r, late in zip(records, lates, strict=True)]
    return AIMessage("", id=uuid.uuid4().hex, tool_calls=calls), lates


def input_for(guard: Keeper, late: Late, message: AIMessage, state: Any) -> dict[str, Any]:
    """For a `ToolNode`. A sub-agent's tool also gets what only its own state had, if this process saw that."""
    call = next(call for call in message.tool_calls if call["id"] == late.call_id)
    if isinstance(state, Mapping):
        held = guard.held.get(late.row.case)
        own = held.inner_state if held and isinstance(held.inner_state, Mapping) else {}
        state = {**own, **state, "messages": [*messages_in(state), message]}
    return {"__type": "tool_call_with_context", "tool_call": call, "state": state}


def parts_of(output: Any) -> tuple[list[BaseMessage], list[tuple[str, Any]]]:
    """A `ToolNode`'s messages, and whatever else it would write to the state."""
    writes: list[tuple[str, Any]] = []
    for part in output if isinstance(output, list) else [output]:
        update = part.update if isinstance(part, Command) else part
        writes += update.items() if isinstance(update, dict) else []
    messages = [message for key, value in writes if key == "messages" for message in convert_to_messages(value)]
    return messages, [(key, value) for key, value in writes if key != "messages"]
