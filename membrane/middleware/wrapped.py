"""A tool that guards itself, for a graph that was built by hand."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime
from langgraph.runtime import get_runtime

from membrane.errors import ConfigError
from membrane.nodes.branches import stored_state
from membrane.state.base import Json
from membrane.tools.tiers import Declined


def wrapped(tool: BaseTool, guard: AgentMiddleware[Any, Any, Any]) -> BaseTool:
    """A copy, whose class differs only in the methods through which a tool is run."""
    injected = (
        set(getattr(tool.get_input_schema(), "model_fields", ())) - set(tool.args)
        if not isinstance(tool.args_schema, dict)
        else set()
    )

    def split(given: Any) -> tuple[ToolCallRequest, Json, bool]:
        is_a_call = isinstance(given, dict) and given.get("type") == "tool_call"
        args = given["args"] if is_a_call else given if isinstance(given, dict) else {next(iter(tool.args)): given}
        shown = {name: value for name, value in args.items() if name not in injected}
        return (
            _request(tool, shown, given["id"] if is_a_call else None),
            {k: args[k] for k in args.keys() & injected},
            is_a_call,
        )

    def whole(granted: ToolCallRequest, hidden: Json, is_a_call: bool) -> Any:
        args = granted.tool_call["args"] | hidden
        return {**granted.tool_call, "args": args} if is_a_call else args

    def invoke(_: BaseTool, given: Any, config: RunnableConfig | None = None, **more: Any) -> Any:
        request, hidden, is_a_call = split(given)
        result = guard.wrap_tool_call(request, lambda call: tool.invoke(whole(call, hidden, is_a_call), config, **more))
        return result if is_a_call else _bare(result)

    async def ainvoke(_: BaseTool, given: Any, config: RunnableConfig | None = None, **more: Any) -> Any:
        request, hidden, is_a_call = split(given)
        result = await guard.awrap_tool_call(
            request, lambda c: tool.ainvoke(whole(c, hidden, is_a_call), config, **more)
        )
        return result if is_a_call else _bare(result)

    def refuse(*_: Any, **__: Any) -> Any:
        raise ConfigError(f"{tool.name} is guarded. Call its invoke or ainvoke.")

    methods = {"invoke": invoke, "ainvoke": ainvoke, "run": refuse, "arun": refuse, "__module__": __name__}
    copy = tool.model_copy()
    object.__setattr__(copy, "__class__", type(type(tool).__name__, (type(tool),), methods))
    return copy


def _request(tool: BaseTool, args: Json, call: str | None) -> ToolCallRequest:
    """With no id of its own, a call is known by its thread, its node and its arguments."""
    try:
        config, runtime = get_config(), get_runtime()
        call, state = call or f"{config['metadata']['langgraph_node']}:{tool.name}", stored_state(["messages"])
    except (RuntimeError, KeyError):
        raise ConfigError(f"{tool.name} is guarded, so it must be invoked from a node of a LangGraph graph.") from None
    shared = {
        name: getattr(runtime, name) for name in ("context", "store", "stream_writer", "execution_info", "server_info")
    }
    return ToolCallRequest(
        tool_call={"name": tool.name, "args": args, "id": call, "type": "tool_call"},
        tool=tool,
        state=state,
        runtime=ToolRuntime(state=state, config=config, tool_call_id=call, **shared),
    )


def _bare(result: Any) -> Any:
    """Code that gave plain arguments gets a plain result, and must not take a refusal for one."""
    if isinstance(result, ToolMessage) and result.status == "error":
        raise Declined(result.text)
    return result.content if isinstance(result, ToolMessage) else result
