"""What one `MembraneMiddleware` has and remembers, and how it deals with a tool's invocation."""

import logging
import os
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from threading import Lock
from typing import Any
from weakref import WeakSet

from langchain_core.messages import ToolCall
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime
from langgraph.runtime import Runtime

from membrane import home as homes
from membrane.bootstrap import Services
from membrane.checkpoints.database import Database
from membrane.checkpoints.waiting import Filter
from membrane.errors import ConfigError
from membrane.middleware import stand_ins
from membrane.middleware.arguments import Signature
from membrane.middleware.calls import GuardedCall
from membrane.middleware.interception import Invocation, unswallowable
from membrane.middleware.opening import inherited_requester, new_call, stored_call
from membrane.middleware.options import Options
from membrane.middleware.places import AGENT, Agent, Place, code_of, place_of
from membrane.middleware.questions import Answers
from membrane.middleware.records import CallRecord, Decision
from membrane.middleware.requesters import ANYBODY, NOBODY, OUTERMOST, Requester
from membrane.middleware.retries import as_one_try
from membrane.middleware.tools import RUNNING, ToolRunner
from membrane.nodes.definition import Definition
from membrane.nodes.services import authenticated
from membrane.policy.tool_calls import terms_in
from membrane.runtime import runner
from membrane.runtime.tool_calls import TO_UNDO, CallCase, drive_without_the_tool
from membrane.state.base import Json
from membrane.state.case import CaseRow, Status
from membrane.state.tool_calls import TOOL_CALLS, CallRow, CallTerms
from membrane.tools.awaiting import finished
from membrane.tools.json_schemas import without_prose

log = logging.getLogger(__name__)


_MOST_HELD, _UNDONE_AT_ONCE = 1000, 500

# In `on_decision`: the thread whose run has called it, and which therefore needs no resuming.
UNDER_WAY: ContextVar[str | None] = ContextVar("under_way", default=None)
WRAPPING: "WeakSet[Keeper]" = WeakSet()  # Those that have wrapped a tool, which any node of any graph may invoke.


@dataclass(frozen=True, kw_only=True)
class Held:
    """What a call that waits had at hand, so that it can run away from its step."""

    tool: BaseTool
    agent: Agent | None
    state: Any
    store: Any
    sub_agents: tuple[Agent, ...] = ()  # Those that it was made in, the outermost first,
    inner_state: Any = None  # and the state of the last.
    requester: Requester | None = None
    outermost: Requester | None = None  # The requester as the guarded agent had them.
    injected: Json = field(default_factory=dict)


@dataclass(kw_only=True, eq=False)
class Keeper:
    options: dict[str, Options]
    home: str | os.PathLike[str] | None
    environ: Mapping[str, str] | None
    requester: Callable[[ToolCallRequest], str] | None
    on_decision: Callable[[Decision], object] | None
    prefix: str
    edit_notice: str | None
    wrapped: dict[str, BaseTool] = field(default_factory=dict)
    held: OrderedDict[str, Held] = field(default_factory=OrderedDict)  # By case.
    at_work: list[str] = field(default_factory=list)  # The cases that a thread of this process is finishing.
    since: datetime = field(default_factory=lambda: datetime.now(UTC))
    _services: Services | None = None
    _signatures: dict[str, tuple[object, Signature]] = field(default_factory=dict)
    _answers: dict[str, tuple[object, Answers]] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def names(self, tool: str) -> bool:
        return tool in self.options

    def handle(self, invocation: Invocation) -> Any:
        """Any call may have a case, since a deploy may have dropped its rule, or its `when` may have turned false."""
        name, options = invocation.tool.name, self.options.get(invocation.tool.name)
        if not (options or invocation.call or any(scope.late for scope in invocation.scopes)):
            return invocation
        try:
            place = place_of(invocation)
            if (running := RUNNING.get()) and running.info is place.info:
                return self._as_a_part_of(running.name, invocation)
            if not options and place.is_new:
                return as_one_try(invocation.on_behalf_of(inherited_requester(place)), place)
            guarded = [call for call in place.turn if self._is_guarded(call, place)]
            with place.task.in_turn(place.call_id or name, guarded) as wait_for_its_turn, self.db.connected():
                call: Any = stored_call(self, invocation, place)
                if call is None and options:
                    call = new_call(self, invocation, place, options)
                elif call is None:
                    call = invocation.on_behalf_of(inherited_requester(place))
                if not isinstance(call, GuardedCall):
                    return as_one_try(call, place) if isinstance(call, Invocation) else call
                if place.has_no_checkpoints:
                    place.run.without_checkpoints.add(call.row.origin.call)
                if len(guarded) > 1:
                    wait_for_its_turn()
                    call.read_again()
                return call.finish()
        except ConfigError as error:
            raise unswallowable(error) from None

    def services(self) -> Services:
        with self._lock:
            if not self._services:
                if self.wrapped:
                    WRAPPING.add(self)
                environ = os.environ if self.environ is None else self.environ
                self._services = Services.open(homes.for_an_agent(self.home, environ), environ=environ)
            return self._services

    @property
    def db(self) -> Database:
        return self.services().db

    def definition(self) -> Definition:
        services = self.services()
        definition = services.definition(TOOL_CALLS)
        if TOOL_CALLS in definition.settings.graphs:
            raise ConfigError(f"MembraneMiddleware needs the name {TOOL_CALLS}. Give the graph under [graphs] another.")
        return definition

    def close(self) -> None:
        with self._lock:
            services, self._services = self._services, None
            WRAPPING.discard(self)
        if services:
            services.close()

    def signature(self, tool: BaseTool) -> Signature:
        source = tool.args_schema or type(tool)
        known = self._signatures.get(tool.name)
        if known is None or known[0] != source:
            known = self._signatures[tool.name] = source, Signature(tool)
        return known[1]

    def has_changed(self, tool: BaseTool, terms: CallTerms) -> bool:
        """Whether the tool's schema or rules are other than they were when a call got those terms."""
        options, was = self.options.get(tool.name), terms.parameters
        return (options is not None and options.guarded != terms.guarded) or (
            was is not None and without_prose(was) != without_prose(self.signature(tool).parameters)
        )

    def answers_to(self, name: str, options: Options, signature: Signature) -> Answers:
        source, known = (signature, options.allowed_decisions), self._answers.get(name)
        if known is None or known[0] != source:
            known = self._answers[name] = source, Answers(name, options.allowed_decisions, signature.schema)
        return known[1]

    def name_of(self, request: ToolCallRequest) -> str:
        """Whose run this is."""
        name = self.requester(request) if self.requester else authenticated(request.runtime.server_info) or ANYBODY
        if name is None or not str(name).strip():
            raise ConfigError(f"`requester` gave no name for a call of {request.tool_call['name']}.")
        return str(name).strip().lower()

    def name_of_run(
        self, state: Json, config: RunnableConfig, runtime: Runtime[Any], call: ToolCall | None = None
    ) -> str:
        """The same, away from any tool. It is empty if the run has no context that the user's function can read."""
        call = call or ToolCall(name="", args={}, id="")
        shared = {name: getattr(runtime, name) for name in ("context", "store", "stream_writer", "server_info")}
        given = ToolRuntime(state=dict(state), config=config, tool_call_id=call["id"], **shared)
        with suppress(Exception):
            return self.name_of(ToolCallRequest(call, None, state, given))
        return ""

    def name_in(self, invocation: Invocation, place: Place) -> str:
        return self.name_of(self.request_for(invocation, place, invocation.arguments, None))

    def request_for(
        self, invocation: Invocation, place: Place, arguments: Json, requester: Requester | None
    ) -> ToolCallRequest:
        """For the user's functions. They were written for the agent that has this guard, so they get its state."""
        own = next(
            (scope.request for scope in invocation.scopes if scope.guard is self and scope.request), place.request
        )
        runtime = requester.in_runtime(own.runtime) if requester else own.runtime
        call = place.request.tool_call | {"args": arguments}
        return replace(own, tool_call=call, tool=invocation.tool, runtime=runtime)

    def requester_of(self, row: CallRow, name: str, now: Requester, kind: object = None) -> Requester | None:
        """None if the call can't run as its requester, in a run that `now` has begun."""
        if row.kept is None:
            return None
        if "requester" not in row.kept:  # It was stored with no context, so only its requester's own run will do.
            return replace(now, name=name) if name in (now.name, ANYBODY) else None
        held = self.held.get(row.case)
        return Requester.restored(name, row.kept["requester"], now, kind, held.requester if held else None)

    def outermost_of(self, row: CallRow, name: str, now: Requester, kind: object = None) -> Requester | None:
        """The same for the guarded agent itself, where the call is that of a sub-agent with other values."""
        if OUTERMOST not in (row.kept or ()):
            return self.requester_of(row, name, now, kind)
        held = self.held.get(row.case)
        return Requester.restored(name, (row.kept or {})[OUTERMOST], now, kind, held.outermost if held else None)

    def hold(self, call: GuardedCall, invocation: Invocation) -> None:
        place = call.place
        if isinstance(invocation.tool, stand_ins.StandIn) or place.late:
            return
        held = Held(
            tool=invocation.tool,
            agent=invocation.config["configurable"].get(AGENT),
            state=place.top.state,
            store=place.request.runtime.store,
            sub_agents=place.sub_agents,
            inner_state=place.state if place.is_nested else None,
            requester=call.requester,
            outermost=call.outermost,
            injected=invocation.injected,
        )
        self.remember(call.row, held)

    @contextmanager
    def at_work_on(self, case: str) -> Iterator[None]:
        self.at_work.append(case)
        try:
            yield
        finally:
            self.at_work.remove(case)

    def remember(self, row: CallRow, held: Held) -> None:
        with self._lock:
            self.held[row.case] = held
            if len(self.held) > _MOST_HELD:
                self.held.popitem(last=False)

    def settle(self, record: CallRecord, *, is_heard: bool, is_late: bool, is_in_a_sweep: bool = False) -> None:
        """Notes what the conversation has now heard of the call, and tells the application if that is news."""
        row, standing, is_closed = record.row, record.standing, record.is_closed
        if not standing.is_news:
            return
        changes: Json = {"reported": standing, "is_watched": not is_closed}
        changes |= {"told": standing, "is_open": not is_closed} if is_heard else {}
        changes |= {"kept": None, "expires_at": None} if is_heard and is_closed else {}
        if is_closed:
            self.held.pop(row.case, None)
        if all(getattr(row, name) == value for name, value in changes.items()):
            return
        db, tells = self.db, self.on_decision and (is_late or record.case.intervened)
        with db.write(at_once=not tells) as tx:
            if tells:  # Only one process does.
                tx.lock(f"call:{row.case}")
                row = tx.tool_calls.get(row.case) or row
            tx.tool_calls.change(row, **changes)
        if self.on_decision and tells and row.reported is not standing:
            try:
                # It is no part of the call, nor of its run.
                Context().run(_tell, self.on_decision, record.decision(), None if is_in_a_sweep else row.thread)
            except Exception:
                log.exception("on_decision raised for case %s. The next guard.sweep() calls it again.", row.case)
                with db.write() as tx:
                    tx.tool_calls.change(row, reported=row.reported, is_watched=True)

    def go_on_without_the_tool(self, case: str) -> CallRecord:
        """As the inbox does after a decision. That closes a call which has been rejected, or answered."""
        runner.run(self.db, case, partial(drive_without_the_tool, self.definition(), lambda pause: None), retries=0)
        with self.db.read() as tx:
            return CallRecord.read(tx, case)

    def undo_what_is_rejected(self) -> list[CaseRow]:
        """Tier 1 calls. An undo needs no agent, but must be the one that the call was made under."""
        if not any(each.undo for each in self.options.values()):
            return []
        definition, waiting = self.definition(), Filter(waiting=False, graph=TOOL_CALLS, statuses=[Status.WAITING])
        with definition.db.read() as tx:
            cases = tx.waiting.page(waiting, after=None, size=_UNDONE_AT_ONCE)
            records = [CallRecord.read(tx, case.id) for case in cases if case.reason.code == TO_UNDO.code]
        undone = []
        for record in records:
            options, terms = self.options.get(record.tool), terms_in(record.events)
            if terms and options and options.undo and record.row.origin.undo in ("", code_of(options.undo)):
                tool_runner = ToolRunner(db=definition.db, row=record.row, name=record.tool, options=options)
                call = CallCase(definition, record.row, terms, tool_runner.tool(definition.settings.shop.timezone))
                undone.append(self._undo(call, record))
        return undone

    def _undo(self, call: CallCase, record: CallRecord) -> CaseRow:
        """As its requester. If their context is no longer known, it gets none, and never that of the present run."""
        db, held = self.db, self.held.get(record.case.id)
        requester = self.requester_of(record.row, record.case.sender, NOBODY) or NOBODY
        requester.apart(
            lambda _: runner.run(db, record.case.id, call.drive, retries=0),
            {"configurable": {"thread_id": record.row.thread}},
            held and held.store,
        )
        with db.read() as tx:
            return tx.cases.get(record.case.id)

    def _is_guarded(self, call_id: str, place: Place) -> bool:
        calls = place.message.tool_calls if place.message else ()
        return any(call["id"] == call_id and self.names(call["name"]) for call in calls)

    def _as_a_part_of(self, running: str, invocation: Invocation) -> Invocation:
        """What a guarded tool's own code invokes is covered by its approval. It has begun, so it can't wait."""
        name = invocation.tool.name
        if name == running:
            stand_ins.check(invocation)
        elif self.names(name) and (invocation.call or invocation.scopes[-1].wraps == name):
            raise ConfigError(
                f"The guarded tool {running} can't itself invoke the guarded tool {name}, which was not run. "
                "Let an agent with a checkpointer call it, or invoke its function."
            )
        return invocation


def _tell(on_decision: Callable[[Decision], object], decision: Decision, under_way: str | None) -> None:
    UNDER_WAY.set(under_way)
    finished(on_decision(decision))
