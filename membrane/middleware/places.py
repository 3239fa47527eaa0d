"""Where a call is made, and so which call it is.

A model's call is known by the message in which the model made it. A resume, a replay and a fork all have that message,
and no later request has, whatever ids the model gives its calls. A call that code makes is known by its step.
"""

import asyncio
import time
from base64 import b32encode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolNode, ToolRuntime
from langgraph.pregel import Pregel
from langgraph.runtime import ExecutionInfo

from membrane.errors import ConfigError
from membrane.middleware.arguments import plain
from membrane.middleware.interception import Invocation, Late, late_call
from membrane.middleware.runs import AgentRun, StepRun
from membrane.middleware.tools import RUNNING
from membrane.nodes.internals import keys
from membrane.state.base import Json, digest
from membrane.state.tool_calls import CallRow, Origin

CONVERSATION = "membrane_conversation"  # The key in an agent's state.
AUTHORS = "membrane_authors"  # There too: a digest of the name of each who has begun a turn, the latest last.
AGENT = "__membrane_agent"  # In `configurable`: the guarded agent that is running.
GRAPH = "__membrane_graph"  # There too: the thread's own graph, if that agent is one of its nodes.
SUB_AGENTS = "__membrane_sub_agents"  # There too: the graphs that run inside its tool call, the outermost first.
TRIES = "__membrane_tries"  # There too: those of the unguarded call that a sub-agent runs in.
REACHED = "__membrane_reached"  # And a list, to which each guarded call of a resumed run adds itself.
Agent = Pregel[Any, Any, Any, Any]
_PATIENCE = 3  # Seconds for a checkpoint, which LangGraph saves in the background.


class Place:
    def __init__(self, invocation: Invocation, info: ExecutionInfo) -> None:
        self._invocation, self.info, self.name = invocation, info, invocation.tool.name
        self._given = invocation.config["configurable"]
        requests = [scope.request for scope in invocation.scopes if scope.request]
        here = next((each for each in reversed(requests) if each.runtime.execution_info is info), None)
        self.state = here.state if here else _state_of(invocation)
        self.call_id: str | None = invocation.call["id"] if invocation.call else None
        self.request = self._request(here)
        self._requests = [*requests, self.request]
        self.top = self._requests[0]  # The call as the user's own conversation has it. This one may be made inside it.
        self.thread = thread_of(self.top.runtime.config)
        self.run = AgentRun.of(self.top.runtime.stream_writer)
        self.task: StepRun = self.run.task(info)
        self.is_nested = self.top.runtime.execution_info is not info or self.top.tool_call["id"] != self.call_id

    @cached_property
    def late(self) -> Late | None:
        """The call that this invocation is there to finish. What that invokes in its turn is no such call."""
        return None if RUNNING.get() else late_call(self.call_id)

    @property
    def is_new(self) -> bool:
        """Whether it comes of an answer that the model has given in this run, so that no earlier run has made it."""
        info = self.top.runtime.execution_info
        return bool(info and graph_of(info) in self.run.past_the_model and not self.late)

    @property
    def model_steps(self) -> int:
        """How often this run has come to its agent's model."""
        info = self.top.runtime.execution_info
        return self.run.model_steps[graph_of(info)] if info else 0

    @cached_property
    def message(self) -> AIMessage | None:
        return message_with(self.call_id, messages_in(self.state))

    @cached_property
    def slot(self) -> str:
        """What makes it this call, but for its arguments."""
        calls = [(_anchor(each), each.tool_call["id"]) for each in self._requests]
        path = list(dict.fromkeys(call for call in calls if call[0]))
        is_placed = any(_anchor(each) for each in self._requests if each.runtime.execution_info is self.info)
        step = None if is_placed else [self._step(), self._invocation.config["metadata"].get("langgraph_path")]
        return digest([self.thread, agent_of(self.top.runtime.config), path, step, self.call_id, self.name])

    @cached_property
    def asked(self) -> Json:
        """The model's own arguments, whatever a middleware has made of them."""
        calls = self.message.tool_calls if self.message else ()
        return plain(next((call["args"] for call in calls if call["id"] == self.call_id), self._invocation.arguments))

    @property
    def sameness(self) -> str:
        return digest([self.slot, self.asked])

    @cached_property
    def identity(self) -> str:
        count = self.task.count(self.sameness, plain(self._invocation.arguments), is_plain=not self.call_id)
        return digest([self.sameness, count])

    @property
    def case_id(self) -> str:
        return _case_id(self.identity)

    @property
    def former_case_id(self) -> str:
        """As a stored call with no identity has it."""
        own, messages = self.request.tool_call["id"], messages_in(self.state)
        said = [message for message in messages if isinstance(message, AIMessage)]
        turns = sum(any(call["id"] == own for call in message.tool_calls) for message in said)
        return _case_id(digest([str(self.info.thread_id), own, max(turns, 1), self.name, self.asked]))

    @property
    def top_message(self) -> str:
        return _anchor(self.top) or digest([self.slot] if self.call_id is None else self._step())

    @property
    def sub_agents(self) -> tuple[Agent, ...]:
        return tuple(self._given.get(SUB_AGENTS, ()))

    def origin(self, undo: object) -> Origin:
        config, tool = self.top.runtime.config, self._invocation.tool
        own = Origin(
            agent=agent_of(config),
            conversation=conversation_in(self.top.state),
            checkpoint=config["configurable"].get("checkpoint_map", {}).get("", ""),
            is_saved=not self._is_saved_later,
            call=self.top.tool_call["id"] or "",
            heard=last_heard(messages_in(self.top.state)),
            code=code_of(tool),
            undo=code_of(undo) if undo else "",
            is_listed=not self.is_nested and any(each.name == tool.name for each in self.top.runtime.tools),
            is_nested=self.is_nested and self.top is not self.request,
            places=tuple(
                (graph_of(info), info.checkpoint_id)
                for info in (self.top.runtime.execution_info or self.info, self.info)
            ),
            sub_agents=tuple(agent.name for agent in self.sub_agents),
            needs_them=any(any(middleware_of(agent).values()) for agent in self.sub_agents),
            is_plain=not self.call_id,
            is_async=any(scope.is_async for scope in self._invocation.scopes),
        )
        late = next((scope.late for scope in self._invocation.scopes if scope.late), None)
        if late is None:
            return own
        outer = late.row.origin
        return own.model_copy(
            update={
                **outer.model_dump(include={"agent", "conversation", "checkpoint", "is_saved"}),
                "places": outer.places[:1] + own.places[1:] if outer.places else (),
            }
        )

    @property
    def turn(self) -> list[str]:
        """The calls that share its task, by id. `create_agent` sends each to a task of its own."""
        is_sent = "push" in str(self._invocation.config["metadata"].get("langgraph_path", "")[:1])
        return [] if is_sent or not self.message else [str(call["id"]) for call in self.message.tool_calls]

    @property
    def may_hold_an_old_answer(self) -> bool:
        """LangGraph hands a bare answer to every later question of a step, so also to those of its sub-agents."""
        is_resumed = self.run.is_resumed or self.top.runtime.config["configurable"].get(keys.CONFIG_KEY_RESUMING)
        return bool(is_resumed and keys.NS_SEP in self.info.checkpoint_ns)

    @property
    def has_no_checkpoints(self) -> bool:
        """Whether it is in a sub-agent that was built to keep none, or whose parent has no checkpointer."""
        is_off = any(agent.checkpointer is False for agent in self.sub_agents)
        return bool(self.sub_agents) and (is_off or not self._given.get(keys.CONFIG_KEY_CHECKPOINTER))

    @property
    def forgets(self) -> bool:
        """Whether it is in a sub-agent that keeps no checkpoints, and so starts afresh whenever it is resumed."""
        if self._is_saved_later or keys.NS_SEP not in self.info.checkpoint_ns:
            return False
        with suppress(NotImplementedError, asyncio.InvalidStateError):
            return self._saved(None, wait=True) is None
        return False

    @property
    def _is_saved_later(self) -> bool:
        """Whether its thread's checkpoints are saved only as the run ends, or never."""
        saver, durability = (self._given.get(key) for key in (keys.CONFIG_KEY_CHECKPOINTER, keys.CONFIG_KEY_DURABILITY))
        return not saver or durability == "exit"

    def _request(self, here: ToolCallRequest | None) -> ToolCallRequest:
        invocation, runtime = self._invocation, self._given[keys.CONFIG_KEY_RUNTIME]
        name = self.call_id or f"{invocation.config['metadata'].get('langgraph_node')}:{self.name}"
        shared = {key: getattr(runtime, key) for key in ("context", "store", "stream_writer", "server_info")}
        return ToolCallRequest(
            tool_call={"name": self.name, "args": invocation.arguments, "id": name, "type": "tool_call"},
            tool=invocation.tool,
            state=self.state,
            runtime=ToolRuntime(
                state=self.state,
                config=invocation.config,
                tool_call_id=name,
                tools=here.runtime.tools if here else [],
                execution_info=self.info,
                **shared,
            ),
        )

    def _step(self) -> str:
        """The checkpoint from which its step began, before any edit or fork of that."""
        with suppress(NotImplementedError, asyncio.InvalidStateError):  # An async saver, asked from its own loop.
            saver = self._given.get(keys.CONFIG_KEY_CHECKPOINTER)
            is_replay = bool(self._given.get(keys.CONFIG_KEY_REPLAY_STATE))
            saved = self._saved(self.info.checkpoint_id, wait=is_replay) if saver else None
            while saved and saved.metadata.get("source") in ("update", "fork") and saved.parent_config:
                saved = saver.get_tuple(saved.parent_config)  # type: ignore[union-attr]
            if saved:
                return saved.checkpoint["id"]
        return self.info.checkpoint_id

    def _saved(self, checkpoint: str | None, *, wait: bool) -> CheckpointTuple | None:
        where = {"thread_id": self.info.thread_id, "checkpoint_ns": graph_of(self.info), "checkpoint_id": checkpoint}
        until = time.monotonic() + _PATIENCE * wait
        while True:
            saved: CheckpointTuple | None = self._given[keys.CONFIG_KEY_CHECKPOINTER].get_tuple({"configurable": where})
            if saved or time.monotonic() >= until:
                return saved
            time.sleep(0.02)


def place_of(invocation: Invocation) -> Place:
    runtime = invocation.config["configurable"].get(keys.CONFIG_KEY_RUNTIME)
    if not (runtime and runtime.execution_info):
        raise ConfigError(f"{invocation.tool.name} is guarded, so it must be invoked from a node of a LangGraph graph.")
    return Place(invocation, runtime.execution_info)


def messages_in(state: object) -> list[BaseMessage]:
    found = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    return [each for each in found if isinstance(each, BaseMessage)] if isinstance(found, list) else []


def message_with(call_id: str | None, messages: Sequence[BaseMessage]) -> AIMessage | None:
    said = (message for message in reversed(messages) if isinstance(message, AIMessage))
    return next((message for message in said if any(call["id"] == call_id for call in message.tool_calls)), None)


def is_the_users(message: BaseMessage) -> bool:
    """A summary has the user's role, and a model's words."""
    return isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs


def last_heard(messages: Sequence[BaseMessage]) -> str:
    return next((message.id or "" for message in reversed(messages) if is_the_users(message)), "")


def conversation_in(state: object) -> str:
    return str(state.get(CONVERSATION, "")) if isinstance(state, Mapping) else ""


def is_of_conversation(row: CallRow, state: Any, config: RunnableConfig, agent: Agent | None) -> bool:
    """Of the one that `agent` has in hand. Under another name, it may be the same agent if it has the tool."""
    origin = row.origin
    if not origin.conversation:
        return message_with(origin.call, messages_in(state)) is not None
    tools = node.tools_by_name.values() if (node := tools_of(agent)) else ()
    may_be_the_same = origin.agent == agent_of(config) or origin.is_nested or origin.code in map(code_of, tools)
    return is_the_same_conversation(origin, state, config) and may_be_the_same


def is_the_same_conversation(origin: Origin, state: Any, config: RunnableConfig) -> bool:
    """A deploy may have moved the agent to another node. Then its name and the user's message show that it is."""
    if origin.conversation == conversation_in(state):
        return True
    is_the_same_agent = bool(origin.agent) and origin.agent == agent_of(config)
    return is_the_same_agent and any(message.id == origin.heard for message in messages_in(state))


def graph_of(step: ExecutionInfo) -> str:
    """The namespace of the graph that the step belongs to."""
    return step.checkpoint_ns.rpartition(keys.NS_SEP)[0]


def thread_of(config: RunnableConfig) -> str:
    return str(config["configurable"].get("thread_id") or "")


def agent_of(config: RunnableConfig | None) -> str:
    return str((config or {}).get("metadata", {}).get("lc_agent_name") or "")


def tools_of(agent: Agent | None) -> ToolNode | None:
    """The one that `create_agent` has made, with every middleware around it."""
    node = agent.nodes.get("tools") if agent else None
    return node.bound if node and isinstance(node.bound, ToolNode) else None


def middleware_of(agent: Agent) -> Json:
    """What stands around its tools, as `ToolNode`'s arguments."""
    node = next((node.bound for node in agent.nodes.values() if isinstance(node.bound, ToolNode)), None)
    return {"wrap_tool_call": node._wrap_tool_call, "awrap_tool_call": node._awrap_tool_call} if node else {}


def code_of(tool: Any) -> str:
    """Where it is defined. That tells two agents' tools of one name apart, if the agents have no names."""
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool
    if isinstance(function, BaseTool) or not hasattr(function, "__code__"):
        return type(function).__name__
    return f"{Path(function.__code__.co_filename).stem}:{function.__qualname__}"


def _state_of(invocation: Invocation) -> Any:
    """Of the graph whose node invokes it."""
    given = invocation.config["configurable"]
    if read_state := given.get(keys.CONFIG_KEY_READ_STATE):
        return read_state()
    read = given[keys.CONFIG_KEY_READ]
    channels = [name for name in read.args[1] if not name.startswith(("__", "branch:"))]  # As `ToolNode` finds them.
    return read(channels, False)


def _anchor(request: ToolCallRequest) -> str:
    message = message_with(request.tool_call["id"], messages_in(request.state))
    return (message and message.id) or ""


def _case_id(unique: str) -> str:
    return b32encode(bytes.fromhex(unique)).decode()[:12].lower()
