"""One call of an agent's tool, as the executor's tool."""

import inspect
import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import ExecutionInfo

from membrane.checkpoints.database import Database
from membrane.errors import InputError, MembraneError
from membrane.middleware import results
from membrane.middleware.options import Options
from membrane.policy.tool_calls import loosely
from membrane.state.base import Json
from membrane.state.case import CaseRow
from membrane.state.proposal import Effect, EffectState, Receipt
from membrane.state.tool_calls import TOOL_CALLS, CallRow
from membrane.tools.awaiting import finished
from membrane.tools.declared import ActionSpec, kept
from membrane.tools.tiers import EffectTool, Tool, Uncertain

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Running:
    """A guarded tool that is at work. Whatever it invokes sees this."""

    key: str
    name: str
    info: ExecutionInfo | None  # Of its step.
    may_pause: bool  # Whether a guarded call of an agent inside it may.
    is_held_up: bool = False  # Such a call has paused, or has to be tried again later.


RUNNING: ContextVar[Running | None] = ContextVar("running", default=None)


def idempotency_key() -> str:
    """Inside a guarded tool: the id of this call's row in the ledger. It stays the same if the call is sent again."""
    if running := RUNNING.get():
        return running.key
    raise InputError("Only a tool that MembraneMiddleware guards has an idempotency key.")


@dataclass(kw_only=True)
class ToolRunner:
    """Runs the tool, as a provider does. It is used while no other process has the case, so no try is under way.

    A result may be a secret. It is kept in the call's own row, and not in the ledger or the history, which people see.
    """

    db: Database
    row: CallRow
    name: str
    options: Options
    run: Callable[[Json], Any] | None = None
    info: ExecutionInfo | None = None
    may_pause: bool = False
    returned: list[Any] = field(default_factory=list)  # What it gave in this process, which may be too large to store.
    writes: list[tuple[str, Any]] = field(default_factory=list)  # What it has sent to the state by itself.
    held_up_by: BaseException | None = None
    timeout: timedelta = timedelta(0)
    polled: bool = False

    def __post_init__(self) -> None:
        self.key_lifetime = self.options.key_lifetime

    def tool(self, zone: ZoneInfo) -> Tool | EffectTool:
        options = self.options
        if options.tier == 1:
            return Tool(name=self.name, tier=1, run=self._run_once, scope=self._is_allowed, undo=self._undo)
        spec = ActionSpec(tier=options.tier, precondition=self._holds, limits=options.limits, unique=self._key)
        return spec.as_a_tool(self.name, self, graph=TOOL_CALLS, zone=zone)

    def send(self, effect: Effect) -> Receipt:
        if stored := self._call(effect.id, effect.action.args["arguments"]):
            return Receipt(state=EffectState.SUCCEEDED, detail=stored["text"][:300] * self.options.shows_result)
        detail = f"{self.name} has begun, and waits for a call of its own."
        return Receipt(state=EffectState.PENDING, reference=self.info and self.info.checkpoint_ns, detail=detail)

    def find(self, effect: Effect) -> Receipt | None:
        if not self._stored():
            read_back = self.options.read_back
            if not (found := read_back and _called(read_back, effect.id, effect.action.args["arguments"])):
                return None
            self._keep(results.found(kept(found)))
        return Receipt(state=EffectState.SUCCEEDED, detail="Read back.")

    def _call(self, key: str, arguments: Json) -> Json | None:
        """None if it is held up by a call of its own."""
        assert self.run
        running = Running(key=key, name=self.name, info=self.info, may_pause=self.may_pause and self.options.tier > 1)
        token = RUNNING.set(running)
        try:
            result = self.run(arguments)
        except GraphBubbleUp as signal:
            if running.is_held_up and running.may_pause:
                self.held_up_by = signal
                return None
            if isinstance(signal, MembraneError) and not running.is_held_up:
                raise
            raise Uncertain(f"It paused or left the graph midway, which a guarded tool may not do. {signal}") from None
        finally:
            RUNNING.reset(token)
        if isinstance(result, ToolMessage) and result.status == "error":  # Such as a time-out that became a message.
            raise Uncertain(result.text[:2000])
        self.returned.append(result)
        return self._keep(results.stored(result, self.writes))

    def _keep(self, result: Json) -> Json:
        with self.db.write(at_once=True) as tx:
            tx.tool_calls.change(self.row, result=result)
        return result

    def _stored(self) -> Json | None:
        with self.db.read() as tx:
            row = tx.tool_calls.get(self.row.case)
        return row.result if row else None

    def _run_once(self, case: CaseRow, /, arguments: Json) -> Json:
        stored = self._call(case.id, arguments)
        return {"text": stored["text"][:300]} if stored and self.options.shows_result else {}

    def _undo(self, _: Json, /, arguments: Json) -> None:
        assert self.options.undo
        _called(self.options.undo, (self._stored() or {}).get("text", ""), arguments)

    def _is_allowed(self, case: CaseRow, /, arguments: Json) -> bool:
        return self._holds(case.sender, **arguments)

    def _holds(self, requester: str, /, **arguments: Any) -> bool:
        check = self.options.precondition
        try:
            return check is None or bool(_called(check, requester, arguments))
        except LookupError as error:  # The model has named something that doesn't exist.
            log.warning("The precondition of %s raised %r, and so does not hold.", self.name, error)
            return False

    def _key(self, /, **arguments: Any) -> object:
        key = self.options.key
        names = [key] if isinstance(key, str) else key if isinstance(key, tuple) else []
        value = finished(key(**arguments)) if callable(key) else [arguments.get(name) for name in names]
        return None if value is None or value == [None] * len(names) else loosely(value)


def _called(function: Callable[..., Any], first: str, arguments: Json) -> Any:
    """A tool's own argument may have the name of the first parameter, such as `key`. Then that isn't passed."""
    own = [*inspect.signature(function).parameters.values()][:1]
    taken = {each.name for each in own if each.kind is each.POSITIONAL_OR_KEYWORD}
    return finished(function(first, **{name: value for name, value in arguments.items() if name not in taken}))
