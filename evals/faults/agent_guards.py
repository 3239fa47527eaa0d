"""Each of the middleware's guards, as patches that take it out."""

from dataclasses import replace
from unittest.mock import patch

from membrane.middleware import MembraneMiddleware, calls, chats, keeper, opening, places, resuming, stand_ins, sweeping
from membrane.middleware.arguments import Signature
from membrane.middleware.interception import Invocation
from membrane.middleware.stand_ins import StandIn
from membrane.middleware.tools import ToolRunner
from membrane.runtime.tool_calls import CallCase

_handle, _send, _stored = keeper.Keeper.handle, ToolRunner.send, keeper.stored_call


def _in_the_middleware(self, request, handler):
    """As a guard that wraps the rest of the list."""
    name = request.tool_call["name"]
    stand_in = StandIn(name=name, args_schema=request.tool.tool_call_schema, request=request, handler=handler)
    return request, stand_in if self._keeper.names(name) else None


def _not_in_sub_agents(self, invocation):
    return invocation if places.place_of(invocation).is_nested else _handle(self, invocation)


def _only_under_its_rule(guard, invocation, place):
    options = guard.options.get(place.name)
    return _stored(guard, invocation, place) if options and not options.when else None


def _showing_the_result(self, effect):
    return _send(replace(self, options=self.options.model_copy(update={"shows_result": True})), effect)


OF_AN_AGENT = {
    "A stored result goes only to its requester": [patch.object(CallCase, "_is_the_same_request", lambda *_: True)],
    "A call is known by its message": [patch.object(places, "_anchor", lambda _: "the same")],
    "Two agents' conversations are told apart": [patch.object(chats, "is_of_conversation", lambda *_: True)],
    "A tool runs as its requester": [
        patch.object(Invocation, "on_behalf_of", lambda self, _: self),
        patch.object(resuming._Start, "_resume", lambda *_: None),
    ],
    "A result is kept out of the history": [patch.object(ToolRunner, "send", _showing_the_result)],
    "A result is kept off later cards": [
        patch.object(opening, "transcript", lambda above, *_, **__: " ".join(each.text for each in above))
    ],
    "The guard stands at the tool": [
        patch.object(MembraneMiddleware, "_with_its_tool", _in_the_middleware),
        patch.object(stand_ins, "check", lambda _: None),
    ],
    "An outage passes other middleware": [patch.object(calls, "unswallowable", lambda error: error)],
    "A call keeps its guard when its rule goes": [patch.object(keeper, "stored_call", _only_under_its_rule)],
    "Arguments are shown as the tool gets them": [patch.object(Signature, "read", lambda _, __, given, *a, **k: given)],
    "A changed tool is asked about again": [patch.object(calls.GuardedCall, "_keep_up_with_the_tool", lambda _: None)],
    "Sub-agents are guarded": [patch.object(keeper.Keeper, "handle", _not_in_sub_agents)],
    "A late call meets its sub-agent's middleware": [
        patch("membrane.middleware.late_calls.middleware_of", lambda _: {})
    ],
    "An old bare answer is not taken": [patch.object(places.Place, "may_hold_an_old_answer", False)],
    "A call that is cut off gets an answer": [
        patch.object(chats, "with_every_answer", lambda _, __, messages: messages)
    ],
    "The model is told the outcome": [patch.object(chats.LateOutcomes, "_due", lambda _: [])],
    "Approved calls are finished": [
        patch.object(chats.LateOutcomes, "_due", lambda _: []),
        patch.object(sweeping, "sweep", lambda *_: []),
    ],
    "Approvals expire": [patch("membrane.sweep._end_calls", lambda _: [])],
}
