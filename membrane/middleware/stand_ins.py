"""For a call whose tool the guard can't see: a deploy has removed it, or a later middleware supplies it."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime

from membrane.middleware.arguments import Misfit, Signature, plain
from membrane.middleware.interception import Invocation, unswallowable
from membrane.state.base import Json
from membrane.tools.tiers import Declined, Uncertain

STAND_IN = "StandIn"  # As `places.code_of` names it.

_ALLOWED: ContextVar[list[Json] | None] = ContextVar("allowed", default=None)


class StandIn(BaseTool):
    """It takes any arguments. Running it hands them to the rest of the middleware, if it has a `handler`."""

    description: str = ""
    args_schema: Any = {"type": "object"}  # noqa: RUF012  Pydantic copies it.
    request: Any = None
    handler: Callable[[ToolCallRequest], Any] | None = None

    def _run(self, **arguments: Any) -> Any:
        if not self.handler:
            raise Declined("Its agent doesn't have this tool.")
        now, request = get_runtime(), self.request
        runtime = replace(request.runtime, context=now.context, server_info=now.server_info)
        token = _ALLOWED.set([plain(arguments)])
        try:
            return self.handler(replace(request, tool_call={**request.tool_call, "args": arguments}, runtime=runtime))
        finally:
            _ALLOWED.reset(token)


def check(invocation: Invocation) -> None:
    """Behind a stand-in, the real tool runs once, and only as its card showed it."""
    if (allowed := _ALLOWED.get()) is None:
        return
    remedy = "List MembraneMiddleware after the middleware that supplies this tool."
    if not allowed:
        raise unswallowable(Uncertain(f"A middleware tried to run it a second time. {remedy}"))
    try:
        arguments = Signature(invocation.tool).read(invocation.tool, invocation.arguments, invocation.injected)
    except Misfit as error:
        raise unswallowable(Declined(str(error))) from None
    if arguments != allowed[0]:
        raise unswallowable(Declined(f"It would have got other arguments than its card showed. {remedy}"))
    allowed.clear()
