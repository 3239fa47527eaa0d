"""One call of an agent's tool, as the executor's tool."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp

from membrane.errors import InputError
from membrane.middleware import results
from membrane.middleware.options import Options
from membrane.policy.tool_calls import loosely
from membrane.state.base import Json
from membrane.state.case import CaseRow
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.state.tool_calls import TOOL_CALLS
from membrane.tools.awaiting import finished
from membrane.tools.declared import caps, claim, kept
from membrane.tools.tiers import EffectTool, Tool, Uncertain

log = logging.getLogger(__name__)

_KEY: ContextVar[str] = ContextVar("idempotency key")


def idempotency_key() -> str:
    """Inside a guarded tool: the id of this call's row in the ledger. It stays the same if the call is sent again."""
    if key := _KEY.get(None):
        return key
    raise InputError("Only a tool that MembraneMiddleware guards has an idempotency key.")


@dataclass
class Hand:
    """Runs the tool, as a provider does. It is used while no other process has the case, so no try is under way."""

    name: str
    options: Options
    defaults: Json  # Of the arguments, for the user's own checks.
    run: Callable[[Json], Any] | None = None
    returned: list[Any] = field(default_factory=list)  # What it gave in this process, which may be too large to store.
    timeout: timedelta = timedelta(0)
    polled: bool = False

    def __post_init__(self) -> None:
        self.key_lifetime = self.options.key_lifetime

    def tool(self, zone: ZoneInfo) -> Tool | EffectTool:
        options = self.options
        if options.tier == 1:
            return Tool(name=self.name, tier=1, run=self._run_once, scope=self._is_allowed, undo=self._undo)
        return EffectTool(
            name=self.name,
            tier=options.tier,
            provider=self,
            precondition=lambda _, action, requester: self._holds(requester, action.args["arguments"]),
            caps=partial(caps, options.limits, zone),
            claims=lambda action: claim(TOOL_CALLS, self.name, self._key(self.defaults | action.args["arguments"])),
            limits=options.limits,
        )

    def send(self, effect: Effect) -> Receipt:
        stored = self._call(effect.id, effect.action.args["arguments"])
        return Receipt(state=EffectState.SUCCEEDED, detail=stored["text"][:300], result=stored)

    def find(self, effect: Effect) -> Receipt | None:
        read_back = self.options.read_back
        found = read_back and finished(read_back(effect.id, **self.defaults | effect.action.args["arguments"]))
        return (
            Receipt(state=EffectState.SUCCEEDED, detail="Read back.", result=results.found(kept(found)))
            if found
            else None
        )

    def _call(self, key: str, arguments: Json) -> Json:
        assert self.run
        token = _KEY.set(key)
        try:
            result = self.run(arguments)
        except GraphBubbleUp:
            raise Uncertain("It paused or left the graph midway, which a guarded tool may not do.") from None
        finally:
            _KEY.reset(token)
        if isinstance(result, ToolMessage) and result.status == "error":  # Such as a time-out that became a message.
            raise Uncertain(result.text[:2000])
        self.returned.append(result)
        return results.stored(result)

    def _run_once(self, case: CaseRow, /, arguments: Json) -> Json:
        return self._call(case.id, arguments)

    def _undo(self, stored: Json, /, arguments: Json) -> None:
        assert self.options.undo
        finished(self.options.undo(stored["text"], **self.defaults | arguments))

    def _is_allowed(self, case: CaseRow, /, arguments: Json) -> bool:
        return self._holds(case.sender, arguments)

    def _holds(self, requester: str, arguments: Json) -> bool:
        check = self.options.precondition
        try:
            return check is None or bool(finished(check(requester, **self.defaults | arguments)))
        except LookupError as error:  # The model has named something that doesn't exist.
            log.warning("The precondition of %s raised %r, and so does not hold.", self.name, error)
            return False

    def _key(self, arguments: Json) -> object:
        key = self.options.key
        names = [key] if isinstance(key, str) else key if isinstance(key, tuple) else []
        value = finished(key(**arguments)) if callable(key) else [arguments.get(name) for name in names]
        return None if value is None or value == [None] * len(names) else loosely(value)
