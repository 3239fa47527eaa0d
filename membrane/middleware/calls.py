"""One guarded call, from its card to its result."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphBubbleUp

from membrane.checkpoints.tool_calls import call_off, expire, has_yet_to_run
from membrane.errors import ConfigError, Outage
from membrane.middleware import results
from membrane.middleware.arguments import Misfit, completed, plain
from membrane.middleware.edits import past_the_middleware
from membrane.middleware.interception import Invocation, unswallowable
from membrane.middleware.options import Options
from membrane.middleware.places import AGENT, REACHED, Place, agent_of
from membrane.middleware.questions import Pause, description_of
from membrane.middleware.records import CallRecord
from membrane.middleware.requesters import ANYBODY, OUTERMOST, RESUMER, Requester
from membrane.middleware.runs import Turn
from membrane.middleware.stand_ins import STAND_IN, StandIn
from membrane.middleware.tools import RUNNING, ToolRunner
from membrane.nodes.definition import Definition
from membrane.nodes.internals import keys
from membrane.policy.tool_calls import NEEDS_ANSWER, arguments_now, loosely, terms_in
from membrane.runtime import runner
from membrane.runtime.tool_calls import CallCase
from membrane.state.base import Json, Reason, digest
from membrane.state.case import CLOSED, CaseRow, Status
from membrane.state.tool_calls import EXPIRED, CallRow, CallTerms, Standing
from membrane.tools.executor import MOST_SENDS

if TYPE_CHECKING:
    from membrane.middleware.keeper import Keeper

log = logging.getLogger(__name__)

_GONE = Reason(code="tool_gone", text="Its agent no longer has this tool.")
_NO_CHECKPOINTS = Reason(
    code="cannot_wait",
    text="It was made by a sub-agent that keeps no checkpoints, and so can't wait for a person. "
    "Leave checkpointer=False off that sub-agent.",
)
_CHANGED = "The tool, or its rules, changed after this was asked. Any earlier approval no longer counts."
_UNGUARDED = "Calls like this one now run with no approval and no record. See that it has not been made that way since."
_RENAMED = "An agent of another name has taken its conversation over, and would run it. Any approval no longer counts."
_LATE = "This is the outcome of the earlier call, which had to wait. It is not a second call."


class GuardedCall:
    """A stored call, in the process that has its tool. Whatever of the user's code it runs, runs as its requester."""

    def __init__(
        self,
        guard: "Keeper",
        invocation: Invocation,
        place: Place,
        row: CallRow,
        case: CaseRow,
        terms: CallTerms,
        asked_by: tuple[Requester, Requester] | None = None,
    ) -> None:
        """A new one is `asked_by` its requester, as its tool and as the outermost agent have them."""
        self.guard, self.place, self.row, self.case, self.terms = guard, place, row, case, terms
        self.definition, self.name, self._is_new = guard.definition(), place.name, asked_by is not None
        self.db, self.signature = self.definition.db, guard.signature(invocation.tool)
        # A call keeps its guard, even if a deploy has dropped the rule.
        self.options = guard.options.get(self.name) or Options.model_construct(**dict(terms.guarded))
        self._has_tool = not isinstance(invocation.tool, StandIn) or row.origin.code == STAND_IN
        self._live, self._model_steps = invocation, place.model_steps
        self.requester, self.outermost = asked_by or self._as_kept()
        self._invocation = invocation.on_behalf_of(self.requester)
        running = RUNNING.get()
        self._may_pause = not any(scope.late for scope in invocation.scopes) and (not running or running.may_pause)
        self._runner = ToolRunner(db=self.db, row=row, name=self.name, options=self.options, run=self._run_the_tool)
        self._runner.info, self._runner.may_pause = place.info, self._may_pause

    def finish(self) -> Any:
        """Takes it as far as it can go now. Returns what its caller gets, or pauses the agent."""
        self.place.task.cases.add(self.case.id)
        self.place.run.without_open_calls.clear()
        self._live.config["configurable"].get(REACHED, []).append(self.case.id)
        if not self._is_new and not self.place.late:
            self.place.run.is_resumed = True
            if self.outermost:
                self.place.run.goes_on_with(Turn(self.outermost, self._outermost_now, self.row.origin.heard))
        with self.db.working_on(self.case.id), self.guard.at_work_on(self.case.id):
            try:
                with as_if_in(self._invocation):
                    self._go_on()
            except GraphBubbleUp:
                self.guard.hold(self, self._live)
                if running := RUNNING.get():
                    running.is_held_up = True
                raise
            record = self._record()
        if self._would_go_on_as_another:
            self.guard.settle(record, is_heard=False, is_late=False)
            raise unswallowable(Outage(f"{self.name} is settled, but only its requester can go on with their turn."))
        return self._outcome(record)

    @property
    def _would_go_on_as_another(self) -> bool:
        if self.outermost or self.place.late or not self.row.is_open:
            return False
        return self.row.kept is not None or self.case.sender not in (self._now.name, ANYBODY)

    @property
    def arguments(self) -> Json:
        return arguments_now(self.terms, self.case.answer)

    @property
    def needs_an_answer(self) -> bool:
        return self.terms.tier > 1 and (
            self.case.status is Status.NEEDS_APPROVAL or self.case.reason.code == NEEDS_ANSWER
        )

    @property
    def resumer(self) -> Requester:
        """Whoever has begun this run."""
        begun: Requester | None = self._live.config["configurable"].get(RESUMER)
        return begun or self._now

    def read(self, given: Json) -> Json:
        return self.signature.read(self._invocation.tool, given, self._invocation.injected, pinned=self.terms.arguments)

    def read_again(self) -> None:
        with self.db.read() as tx:
            self.case, self.row = tx.cases.get(self.case.id), tx.tool_calls.get(self.case.id) or self.row
            self.terms = terms_in(tx.cases.events(self.case.id)) or self.terms

    def refresh(self) -> None:
        """After a person's answer. Any but an approval makes a new revision of the case."""
        with self.db.read() as tx:
            seen, self.case = self.case, tx.cases.get(self.case.id)
        if self.case.revision != seen.revision:
            self.read_again()
            self._keep_up()

    def _keep_up(self) -> None:
        """Brings the case up to date with the time, and with the tool as it is now."""
        is_on_its_first_card = self.needs_an_answer and not self.case.revision
        with self.db.read() as tx:
            may_change, now = is_on_its_first_card or has_yet_to_run(tx, self.case), tx.now
        if may_change and self.row.expires_at and self.row.expires_at <= now:
            with self.db.write() as tx:
                self.case = expire(tx, self.row)
        elif may_change and self.row.kept is None:
            self._call_off(EXPIRED)
        elif may_change and not self._has_tool and self.row.origin.is_listed:
            self._call_off(_GONE)
        elif may_change and self._has_tool and self.requester:
            self._keep_up_with_the_tool()
        if self.terms.tier > 1 and self.case.status is Status.RUNNING and not self.case.proposal and self._can_run:
            self.case = self._call().decide()

    def _go_on(self) -> None:
        if not self._is_new:
            self._keep_up()
        question = Pause(self)
        while True:  # A grant that has gone stale makes a new card.
            self.guard.services().announce(self.case)
            if self._may_pause:
                if self.needs_an_answer and self._is_new and self.place.forgets:
                    self._call_off(_NO_CHECKPOINTS)
                    raise unswallowable(ConfigError(f"{self.name} was not run. {_NO_CHECKPOINTS.text}"))
                question.ask()
            self._drive()
            if not (self._may_pause and self.needs_an_answer):
                break
        self.guard.services().announce(self.case)

    @property
    def _can_run(self) -> bool:
        return self._has_tool and self.requester is not None

    def _drive(self) -> None:
        """As far as the case's rows allow."""
        if self.case.status in CLOSED:
            return
        call, late = self._call(), self.place.late
        if late and late.is_in_a_turn:
            call.give_up_midway()
        is_refused = bool(self.case.answer and (self.case.answer.rejects or "respond" in self.case.answer.fields))
        if not (self._can_run or (is_refused and (self.terms.tier > 1 or self.options.undo))):
            with self.db.read() as tx:
                is_to_run = CallRecord.read(tx, self.case.id).standing in (Standing.APPROVED, Standing.UNDER_WAY)
            if is_to_run and self._may_pause:
                why = "it can run only as its requester, whose context is not all data. Resume with the same context"
                raise unswallowable(Outage(f"{self.name} has not run yet: {why}."))
            return
        for _ in range(MOST_SENDS + 1):
            self.case = runner.run(
                self.db,
                self.case.id,
                lambda case: call.drive(case, place=self.place.info.checkpoint_ns),
                retries=self.definition.settings.sweep.retries,
            )
            if self.case.reason.code != "in_flight":
                break
        if self._runner.held_up_by:
            raise self._runner.held_up_by
        if self.case.status is Status.RUNNING and self._may_pause:
            raise unswallowable(Outage(f"{self.name} has not run yet: resume the agent later. {self.case.reason.text}"))

    def _run_the_tool(self, arguments: Json) -> Any:
        config = self._invocation.config

        def send(writes: Sequence[tuple[str, Any]]) -> None:
            self._runner.writes += [(key, value) for key, value in writes if not key.startswith("__")]
            config["configurable"][keys.CONFIG_KEY_SEND](writes)

        watched = replace(
            self._invocation, config={**config, "configurable": config["configurable"] | {keys.CONFIG_KEY_SEND: send}}
        )
        run = partial(watched.run, completed(self._invocation.tool, self._given(arguments), arguments))
        is_edited = self.case.answer is not None and "arguments" in self.case.answer.fields
        has_been_seen = self.place.late or not self.place.call_id or isinstance(self._live.tool, StandIn)
        return past_the_middleware(self._live, self.place, arguments, run) if is_edited and not has_been_seen else run()

    def _write_again(self, writes: Sequence[tuple[str, Any]]) -> None:
        """Sends the state what the tool once did, except where something newer stands there now."""
        given, asked_with = self._live.config["configurable"], self.place.top.state
        for key, value in writes if isinstance(asked_with, Mapping) else ():
            with suppress(KeyError):  # Only its sub-agent's state had that key.
                was, now = asked_with.get(key), given[keys.CONFIG_KEY_READ](key, True)
                if isinstance(value, dict):
                    unchanged = {name: v for name, v in value.items() if (now or {}).get(name) == (was or {}).get(name)}
                    given[keys.CONFIG_KEY_SEND]([(key, unchanged)])
                elif now == was:
                    given[keys.CONFIG_KEY_SEND]([(key, value)])

    def _given(self, arguments: Json) -> Json:
        """The input from which the tool makes these arguments. A tool may convert what it is given, but only once."""
        first, live = (self.row.kept or {}).get("given", self.terms.arguments), self._invocation.arguments
        if not self.place.call_id and plain(live) == first:
            first = live  # Not all of these may be JSON.
        edited = {name: value for name, value in arguments.items() if value != self.terms.arguments.get(name)}
        return {name: v for name, v in first.items() if name in arguments or name not in self.terms.arguments} | edited

    def _keep_up_with_the_tool(self) -> None:
        """What was shown is what runs. If the tool would now get anything else, a person is asked again."""
        terms, shown, given = self.terms, self.arguments, self._given(self.arguments)
        was_known, is_changed = terms.parameters is not None, self.guard.has_changed(self._invocation.tool, terms)
        try:
            arguments = self.read(given)
        except Misfit as error:
            if is_changed or shown == terms.arguments:
                self._call_off(Reason(code="tool_changed", text=f"The tool has changed since this was asked. {error}"))
            else:
                self._ask_again(terms.arguments, self._given(terms.arguments), f"That edit can't run. {error}")
            return
        compared = arguments if was_known else {name: arguments.get(name) for name in shown}
        agent = agent_of(self.place.top.runtime.config)
        if is_changed or (agent != self.row.origin.agent and self.row.origin.conversation):
            self._ask_again(arguments, given, _CHANGED if is_changed else _RENAMED)
        elif terms.changed != _UNGUARDED and self._would_now_pass_unguarded():
            self._ask_again(arguments, given, _UNGUARDED)
        elif loosely(compared) != loosely(shown):
            self._ask_again(
                arguments, given, "The tool would get these arguments, which differ from those shown before."
            )

    def _would_now_pass_unguarded(self) -> bool:
        if not self.guard.names(self.name):
            return True
        request = self.guard.request_for(self._invocation, self.place, self.terms.arguments, self.outermost)
        return self.terms.tier > 1 and self.options.when is not None and not self.options.when(request)

    def _ask_again(self, arguments: Json, given: Json, why: str) -> None:
        parameters, guarded = self.signature.parameters, dict(self.options.guarded)
        self.terms = CallTerms(**guarded, arguments=arguments, parameters=parameters, changed=why)
        self.terms = self.terms.model_copy(update={"description": description_of(self.options, self.place, arguments)})
        origin = self.row.origin.model_copy(update={"agent": agent_of(self.place.top.runtime.config)})
        self._call().ask_again(self.case, kept=(self.row.kept or {}) | {"given": plain(given)}, origin=origin)
        self.read_again()

    def _call_off(self, why: Reason) -> None:
        with self.db.write() as tx:
            self.case = call_off(tx, self.case.id, why)

    def _call(self) -> CallCase:
        return call_of(self.definition, self._runner, self.row, self.terms, self._invocation, self.place)

    @cached_property
    def _now(self) -> Requester:
        name = ""
        with suppress(Exception):  # Whoever resumes may bring no context that the user's function can read.
            name = self.guard.name_in(self._live, self.place)
        return Requester.of(self._live.config, name)

    @property
    def _outermost_now(self) -> Requester:
        return Requester.of(self.place.top.runtime.config, self._now.name)

    def _as_kept(self) -> tuple[Requester | None, Requester | None]:
        row, name, kind = self.row, self.case.sender, _context_kind(self._live)
        own = self.guard.requester_of(row, name, self._now, kind)
        if OUTERMOST not in (row.kept or ()):
            return own, own
        return own, self.guard.outermost_of(row, name, self._outermost_now, kind)

    def _record(self) -> CallRecord:
        if self.case.linked_to:  # Its call may be under way.
            with self.db.alone(f"case:{self.case.linked_to}"):
                pass
        with self.db.read() as tx:
            return CallRecord.read(tx, self.case.id)

    def _outcome(self, record: CallRecord) -> Any:
        late = self.place.late
        # A time-out may have let the agent go on without it.
        is_unawaited = late.is_given_up if late else self.place.model_steps != self._model_steps
        if late and not is_unawaited:  # It counts as heard once the model has answered.
            late.outcome = record
        is_apart = is_unawaited or any(not scope.late.is_in_a_turn for scope in self._live.scopes if scope.late)
        self.guard.settle(
            record, is_heard=not (late or is_apart), is_late=bool(late or is_unawaited), is_in_a_sweep=is_apart
        )
        if not record.is_closed:
            self.guard.hold(self, self._live)
        tool_call = self.place.request.tool_call
        if record.standing is not Standing.RAN:
            result = results.why_not(tool_call, record.repeats or record)
        elif self._runner.returned:
            result = self._runner.returned[-1]
        else:
            is_the_same = not (record.repeats or (self.place.late and self.row.origin.is_nested))
            self._write_again(results.writes_in(record.row.result))
            result = results.again((record.repeats or record).row.result, tool_call, is_the_same_call=is_the_same)
            result = results.in_its_step(result, self.place.message)
        if not self.place.call_id:
            if record.standing is Standing.RAN:
                self.place.task.has_returned(self.place.sameness)
            return results.bare(result)
        is_for_a_model = not (self._live.tool.return_direct and record.standing is Standing.RAN)
        notices = [
            _LATE if late and record.standing.is_news and is_for_a_model else "",
            _repeats(record),
            self._edits(record),
        ]
        notice = " ".join(filter(None, notices))
        result = results.as_a_message(result, tool_call)
        return results.noting(notice, result) if notice else result

    def _edits(self, record: CallRecord) -> str:
        """What the model must know of a call that ran with other arguments than it gave."""
        was_edited = any(
            event.kind == "decision" and "arguments" in event.data.get("fields", ()) for event in record.events
        )
        first = next(filter(None, (terms_in([event]) for event in record.events)), None)
        is_other = was_edited and first is not None and first.arguments != record.arguments
        if not (record.standing is Standing.RAN and is_other and self.guard.edit_notice):
            return ""
        return (
            f"{self.guard.edit_notice} It ran with these arguments: {json.dumps(record.arguments, ensure_ascii=False)}."
        )


def call_of(
    definition: Definition,
    tool_runner: ToolRunner,
    row: CallRow,
    terms: CallTerms,
    invocation: Invocation,
    place: Place,
) -> CallCase:
    model = place.message and place.message.response_metadata.get("model_name")
    # A default is left out, so that a new option doesn't wipe what a tool has earned.
    rules = terms.guarded.model_dump(mode="json", exclude={"approvals", "approvers"})
    fingerprint = digest([rules, invocation.tool.description, model])
    return CallCase(definition, row, terms, tool_runner.tool(definition.settings.shop.timezone), fingerprint)


def _repeats(record: CallRecord) -> str:
    if not (record.repeats and record.repeats.effect):
        return ""
    when = f"{record.repeats.effect.created_at:%Y-%m-%d at %H:%M} UTC"
    return f"It was not run now, since the same call was made on {when}. This is that call's outcome."


def _context_kind(invocation: Invocation) -> object:
    return getattr(invocation.config["configurable"].get(AGENT), "context_schema", None)


@contextmanager
def as_if_in(invocation: Invocation) -> Iterator[None]:
    """So that `get_runtime()` and `get_config()` give the invocation's."""
    token = var_child_runnable_config.set(invocation.config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)
