"""A person's edit is made inside every middleware, which has seen only the model's arguments.

So an edited call passes through them once more on its way to the tool, and an access check can still refuse it.
"""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from langchain_core.messages import ToolMessage

from membrane.middleware.interception import Invocation, in_a_thread
from membrane.middleware.places import AGENT, Place, middleware_of
from membrane.state.base import Json
from membrane.tools.tiers import Declined


def past_the_middleware(invocation: Invocation, place: Place, arguments: Json, run: Callable[[], Any]) -> Any:
    """What `run` gives, which is called at most once. Whatever a middleware makes of that is left to its first pass."""
    agent = place.sub_agents[-1] if place.sub_agents else invocation.config["configurable"].get(AGENT)
    is_async = any(scope.is_async for scope in invocation.scopes)
    around = middleware_of(agent).get("awrap_tool_call" if is_async else "wrap_tool_call") if agent else None
    if around is None:
        return run()
    outcome = Future[Any]()

    def once(_: object = None) -> Any:
        if not outcome.done():
            try:
                outcome.set_result(run())
            except BaseException as error:
                outcome.set_exception(error)
        return outcome.result()

    request = place.request.override(tool_call=place.request.tool_call | {"args": arguments})
    try:
        answer = invocation.wait_for(around(request, (lambda _: in_a_thread(once)) if is_async else once))
    except Exception as error:
        answer = f"It raised {type(error).__name__}."
    if not outcome.done():
        words = answer.text if isinstance(answer, ToolMessage) else answer if isinstance(answer, str) else ""
        raise Declined(f"Another middleware has refused the edited call. {words[:2000]}".strip())
    return outcome.result()
