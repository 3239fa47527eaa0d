"""Keeps a conversation going when its user writes while a call waits.

LangGraph then drops the paused step. The model is told that the call waits, and the card hears what the user says.
Once there is news, the conversation gets the call again with its outcome. That is done as a turn begins, so that all
of the agent's hooks see it before the model does. It goes before the user's new words, since hooks look for those at
the end. News that comes within a turn is added to the next request.
"""

import logging
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime
from itertools import takewhile
from typing import Any

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable
from langgraph.channels import LastValue
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.runtime import Runtime
from langgraph.types import Command

from membrane.checkpoints.tool_calls import expire
from membrane.errors import MembraneError, Outage
from membrane.middleware import results
from membrane.middleware.cut_offs import (
    of_the_dropped_turn,
    owe_this_branch_its_news,
    reopened,
    told_to_wait,
    with_every_answer,
)
from membrane.middleware.interception import Late, Scope
from membrane.middleware.keeper import Keeper
from membrane.middleware.late_calls import close_if_intercepted, parts_of, prepared, put_again, rebased
from membrane.middleware.overlooked import Opening, updated
from membrane.middleware.places import (
    AGENT,
    AUTHORS,
    CONVERSATION,
    GRAPH,
    conversation_in,
    graph_of,
    is_of_conversation,
    is_the_users,
    last_heard,
    messages_in,
    thread_of,
    tools_of,
)
from membrane.middleware.recalling import recalled
from membrane.middleware.records import CallRecord
from membrane.middleware.requesters import ANYBODY, Requester
from membrane.middleware.runs import AgentRun
from membrane.middleware.sweeping import run_if_approved
from membrane.middleware.transcripts import spoken
from membrane.nodes.internals import keys
from membrane.state.base import Json, digest
from membrane.state.request import Request
from membrane.state.tool_calls import TOOL_CALLS, WAKE, CallRow, Standing
from membrane.tools.awaiting import finished

log = logging.getLogger(__name__)

Response = ModelResponse[Any] | ExtendedModelResponse[Any]

_CALL_LIMIT = "Model call limits exceeded"  # What `ModelCallLimitMiddleware` has an agent end with.


def begin_turn(guard: Keeper, state: Json, runtime: Runtime[Any]) -> tuple[Json, "LateOutcomes"]:
    """The update names the conversation, and gives an answer to each call that a new message has cut off."""
    config, update, messages = get_config(), Json(), messages_in(state)
    if not conversation_in(state):
        # An agent that is a node of a graph gets a fresh state in each turn, so it goes by its place.
        above = [step.partition(":")[0] for step in config["configurable"].get("checkpoint_ns", "").split("|")[:-1]]
        update[CONVERSATION] = "|".join(above) or uuid.uuid4().hex
    mended = list(with_every_answer(guard, thread_of(config), messages, is_woken=WAKE in config.get("metadata", {})))
    owe_this_branch_its_news(guard, thread_of(config), messages)
    may_be_a_nodes = keys.CONFIG_KEY_TASK_ID in config["configurable"] or CONVERSATION in update  # Or it was one.
    if may_be_a_nodes and all(map(is_the_users, messages[-2:])) and len(messages) > 1:
        mended[-1:-1] = of_the_dropped_turn(guard, config, state | update)
    if mended != messages:
        update["messages"] = [RemoveMessage(id=REMOVE_ALL_MESSAGES), *mended]
    name = guard.name_of_run(state, config, runtime)
    author, earlier = "" if name in ("", ANYBODY) else digest(name), state.get(AUTHORS, [""])
    if author != earlier[-1]:
        update[AUTHORS] = [*(each for each in earlier if each != author), author]
    return update, LateOutcomes(guard, {**state, **update, "messages": mended}, runtime)


class LateOutcomes:
    """What the model must hear next, of calls that had to wait."""

    def __init__(self, guard: Keeper, state: Json, runtime: Runtime[Any]) -> None:
        self._guard, self._state, self._runtime, self._run = guard, state, runtime, AgentRun.of(runtime.stream_writer)
        self.config = config = get_config()
        self.tools: Any = tools_of(config["configurable"].get(AGENT))
        self._graph = graph_of(runtime.execution_info) if runtime.execution_info else ""
        self._owe_what_an_error_has_hidden()
        may_have_any = self.tools and thread_of(config) and self._graph not in self._run.without_open_calls
        self._open = self._read() if may_have_any else []
        if not self._open:
            self._run.without_open_calls.add(self._graph)
        self.messages: list[BaseMessage] = []
        self._lates: list[Late] = []
        self._opening: Opening | None = None  # Until a model has had its first look at that.
        self._was_moved = False
        self._handoff: Command[Any] | None = None  # To a node of the graph that the agent is part of.
        self._records = self._due()
        if self._records:
            self._message, self._lates = put_again(self._records)
            self.messages.append(self._message)
        self.writes: list[tuple[str, Any]] = []

    @property
    def are_none(self) -> bool:
        """Then nothing here waits for the database."""
        return not self._lates and self._graph not in self._run.opened_with

    def calls(self) -> Iterator[tuple[Scope, Json]]:
        """Each is to be put to the `tools` within its scope, and its output given to `hear`, before the next."""
        for record, late in zip(self._records, self._lates, strict=True):
            yield Scope(self._guard, late=late), self._input(record, late)

    @contextmanager
    def whatever_is_raised(self, scope: Scope) -> Iterator[None]:
        """Another middleware may fail on a late call or its result. To raise that in every turn would end the thread.

        An error is no answer, so a call that has yet to run stays approved.
        """
        try:
            yield
        except Exception as error:
            if isinstance(error, GraphBubbleUp | MembraneError) and not isinstance(error, Outage):
                raise
            late = scope.late
            assert late
            log.exception("A middleware raised for case %s, so its model is told no more than that.", late.row.case)
            call = next(call for call in self._message.tool_calls if call["id"] == late.call_id)
            late.outcome = record = late.outcome or next(each for each in self._records if each.row == late.row)
            if record.standing is Standing.RAN:
                why = f"a check raised {type(error).__name__}"
                self.messages.append(results.told(call, f"It was carried out, but its result is withheld, as {why}."))
                if isinstance(error, Outage):  # So it is offered again.
                    late.is_given_up = True
            else:
                self.messages.append(results.why_not(call, record))

    def hear(self, given: Json, output: Any) -> None:
        messages, writes = parts_of(output)
        commands = (each for each in (output if isinstance(output, list) else [output]) if isinstance(each, Command))
        self._handoff = next((each for each in commands if each.graph == Command.PARENT and each.goto), self._handoff)
        self.messages += results.own_part(messages)
        # These calls were not made side by side, so a key with no reducer takes the latest value.
        channels = self.config["configurable"][AGENT].channels
        replaced = {key for key, _ in writes if isinstance(channels.get(key), LastValue)}
        was, now = given["state"] if isinstance(given["state"], dict) else {}, self._state | dict(self.writes)
        writes = [(k, rebased(value, was.get(k), now.get(k)) if k in replaced else value) for k, value in writes]
        self.writes = [*((key, value) for key, value in self.writes if key not in replaced), *writes]

    def come_to_the_model(self) -> None:
        self._run.model_steps[self._graph] += 1
        self._pass_on_what_was_said()

    def _pass_on_what_was_said(self) -> None:
        """Not before the model is asked, since other middleware may first hide some of it."""
        for record in self._open:
            if record.standing is Standing.WAITING:
                _pass_on(self._guard, record, messages_in(self._state), self._speaker(record))

    def opening(self, update: Json) -> Command[Any] | None:
        """For the start of a turn, with that `update`."""
        self._account_for_the_intercepted()
        self._note_as_heard()
        said = messages_in(self._state)
        if self._handoff:  # The graph above gets nothing else of this agent's state.
            return replace(self._handoff, update=[("messages", [*said, *self.messages]), *self.writes])
        if self.messages:
            self._run.opened_with[self._graph] = self.messages
            new = len(said) - len([*takewhile(is_the_users, reversed(said))])
            update = update | {
                "messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *said[:new], *self.messages, *said[new:]]
            }
        writes = [*update.items(), *self.writes]
        if self._is_the_last_word:
            writes.append(("jump_to", "end"))
        return Command(update=writes) if writes else None

    @property
    def _is_the_last_word(self) -> bool:
        """Whether the turn was begun only for results that their tools return directly, past the model."""
        if not (self._lates and WAKE in self.config.get("metadata", {})):
            return False
        direct = {name for name, tool in self.tools.tools_by_name.items() if tool.return_direct}
        return all(
            late.outcome
            and late.outcome.standing is Standing.RAN
            and late.outcome.tool in direct
            and not late.row.origin.is_nested
            for late in self._lates
        )

    def hooks_to_pass(self, request: ModelRequest[Any]) -> Iterator[tuple[Runnable[Any, Any], Json]]:
        """What the turn began with may have been left out. Each output is to be given to `take`, before the next."""
        if messages := self._run.opened_with.pop(self._graph, None):
            self._opening = opening = Opening(messages)
            opening.take_from(messages_in(self._state))
            if not opening.is_in(request.messages):
                yield from opening.before_the_hooks(self.config["configurable"][AGENT], self._state)
                self.messages = [*opening.moved_to_the_end(messages_in(self._state)), *self.messages]
                self._opening, self._was_moved = None, True

    def take(self, output: Any) -> None:
        assert self._opening
        self._opening.take_from(parts_of(output)[0])

    def in_the_models_place(self, request: ModelRequest[Any]) -> Response | None:
        """An earlier middleware that rewrites the request may hide things. So what was moved goes round again."""
        if self._was_moved and [*map(id, request.messages)] != [*map(id, messages_in(self._state))]:
            self._account_for_the_intercepted()
            return self.answered(ModelResponse(result=[]))
        return ModelResponse(result=[]) if self._is_in_vain(request) else None

    def watched(self) -> AbstractContextManager[None]:
        """Around the model's call."""
        return self._opening.watched() if self._opening else nullcontext()

    def _is_in_vain(self, request: ModelRequest[Any]) -> bool:
        """Whether the turn was begun only for news that has been told meanwhile."""
        has_the_last_word = any(isinstance(each, AIMessage) for each in request.messages[-1:])
        return WAKE in self.config.get("metadata", {}) and has_the_last_word and not self.messages

    def put_into(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        self._account_for_the_intercepted()
        return request.override(messages=updated(request.messages, self.messages)) if self.messages else request

    def once_more(self, request: ModelRequest[Any], response: ModelResponse[Any]) -> ModelRequest[Any] | None:
        """The request for another answer, if the model has had its last word without seeing the opening."""
        if not (self._opening and self._opening.was_overlooked):
            return None
        again = self._opening.moved_to_the_end(messages_in(self._state))
        has_calls = any(isinstance(each, AIMessage) and each.tool_calls for each in response.result)
        goes_on = has_calls or response.structured_response
        self.messages += again if goes_on else [*response.result, *again]
        return None if goes_on else request.override(messages=updated(request.messages, self.messages))

    def answered(self, response: ModelResponse[Any]) -> Response:
        self._note_as_heard()
        self._run.past_the_model.add(self._graph)
        whole = replace(response, result=[*self.messages, *response.result])
        return ExtendedModelResponse(whole, Command(update=self.writes)) if self.writes else whole

    def _owe_what_an_error_has_hidden(self) -> None:
        """A sub-agent has failed, and its parent goes on. It has heard only the error, and not what was done before."""
        if not any(tries.sub_agents for tries in list(self._run.tries.values())):
            return
        last = (each for each in messages_in(self._state) if isinstance(each, ToolMessage))
        ended_by_a_limit = {each.tool_call_id for each in last if each.text.startswith(_CALL_LIMIT)}
        for key, tries in list(self._run.tries.items()):
            if tries.was_cut_short or (tries.sub_agents and tries.call in ended_by_a_limit):
                with self._guard.db.write() as tx:
                    reopened(tx, thread_of(self.config), tries.message, tries.call)
                self._run.without_open_calls.clear()
                del self._run.tries[key]

    def _input(self, record: CallRecord, late: Late) -> Json:
        guard, given, sender = self._guard, self.config["configurable"], record.case.sender
        held = guard.held.get(record.case.id) or recalled(
            guard, given[AGENT], record, given.get(keys.CONFIG_KEY_CHECKPOINTER)
        )
        if held.state is None:
            held = replace(held, state=self._state)
        requester = guard.requester_of(record.row, sender, Requester.of(self.config, sender))
        return prepared(guard, late, self._message, held, requester)

    def _account_for_the_intercepted(self) -> None:
        """Another middleware's answer may say that nothing was done, of a call that a sweep has run."""
        for late in (late for late in self._lates if late.outcome is None):
            late.is_given_up = late.row.case in self._guard.at_work
            late.outcome = close_if_intercepted(self._guard, late)
            self.messages = [
                results.intercepted(each, late.outcome) if getattr(each, "tool_call_id", "") == late.call_id else each
                for each in self.messages
            ]

    def _note_as_heard(self) -> None:
        for late in self._lates:
            self._run.finished.add(late.row.case)
            if late.outcome:
                self._guard.settle(late.outcome, is_heard=not late.is_given_up, is_late=True)

    def _read(self) -> list[CallRecord]:
        agent = self.config["configurable"].get(AGENT)
        with self._guard.db.read() as tx:
            rows = [row for row in tx.tool_calls.open_on(thread_of(self.config)) if row.case not in self._run.finished]
            own = [row for row in rows if is_of_conversation(row, self._state, self.config, agent)]
            records = [CallRecord.read(tx, row.case) for row in own]
            now = tx.now
        records = [
            self._expired(each) if each.row.expires_at and each.row.expires_at <= now else each for each in records
        ]
        return [*records, *self._taken_over([row for row in rows if row not in own])]

    def _expired(self, record: CallRecord) -> CallRecord:
        """No sweep may have come to close it."""
        with self._guard.db.write() as tx:
            expire(tx, record.row)
            return CallRecord.read(tx, record.case.id)

    def _taken_over(self, rows: Sequence[CallRow]) -> Iterator[CallRecord]:
        """Another node of the graph has made them, and has handed the conversation on. It may never get it back."""
        graph: Any = self.config["configurable"].get(GRAPH)
        said = messages_in(self._state)
        waiting = told_to_wait(said)
        for row in rows if graph else ():
            is_as_made = row.origin.call in waiting and any(each.id == row.message for each in said)
            if is_as_made or f"dropped_{row.case}" in waiting:
                run_if_approved(self._guard, graph, row.case, finished)
                with self._guard.db.read() as tx:
                    record = CallRecord.read(tx, row.case)
                if record.standing is not Standing.APPROVED:  # This agent must not run it as its own.
                    yield record

    def _due(self) -> list[CallRecord]:
        new = (record for record in self._open if record.standing not in (Standing.WAITING, record.row.told))
        new = (each for each in new if not (self._is_of_another_branch(each) or each.case.id in self._guard.at_work))
        own = [record for record in new if self._speaker(record) == record.case.sender]
        return sorted(own, key=_in_the_order_of_their_runs)

    def _is_of_another_branch(self, record: CallRecord) -> bool:
        """Whether nothing has come of a call that this conversation never made, as after "Regenerate"."""
        is_unheard_of = record.row.told is None and all(m.id != record.row.message for m in messages_in(self._state))
        return is_unheard_of and record.standing is Standing.NOT_RUN

    def _speaker(self, record: CallRecord) -> str:
        """Whose turn this is. Several people may share a thread, and each hears only of their own calls."""
        if turn := self._run.turn(last_heard(messages_in(self._state))):
            return turn.requester.name
        if record.case.sender == ANYBODY:
            return ANYBODY
        call = ToolCall(name=record.tool, args=record.arguments, id=record.row.origin.call)
        return self._guard.name_of_run(self._state, self.config, self._runtime, call)


def _in_the_order_of_their_runs(record: CallRecord) -> tuple[bool, datetime]:
    """Each may build on what an earlier one wrote to the state."""
    return record.effect is None, record.effect.created_at if record.effect else record.case.created_at


def _pass_on(guard: Keeper, record: CallRecord, messages: Sequence[BaseMessage], speaker: str) -> None:
    """Puts the user's new words on the card."""
    since = max((at for at, message in enumerate(messages) if isinstance(message, AIMessage)), default=0)
    new = [each for each in messages[since:] if is_the_users(each) and each.id != record.row.origin.heard]
    for message in new:
        with guard.db.write() as tx:
            case = tx.cases.get(record.case.id, lock=True)
            said = Request(
                id=f"{case.id}:{message.id}",
                sender=speaker or "somebody",
                channel="chat message",
                verified=True,
                received_at=tx.now,
                subject="Since the call was made",
                text=spoken("User", message.text),
            )
            if not tx.requests.cases_with(TOOL_CALLS, said.sender, said.id):
                tx.requests.add(case.id, TOOL_CALLS, said, counts=False)
                tx.cases.change(case)
