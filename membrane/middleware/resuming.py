"""Has a guarded agent's resumed run go on as its requester.

A run has the context of whoever starts it, and every middleware reads that before any guard is asked. So the change
is made where the run begins: `Pregel.stream` is extended. A thread with no guarded call runs just as it did.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache, partial, wraps
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.pregel import Pregel
from langgraph.runtime import DEFAULT_RUNTIME
from langgraph.types import Command, StateSnapshot

from membrane.errors import Outage
from membrane.middleware import results
from membrane.middleware.factories import built_for
from membrane.middleware.interception import in_a_thread, is_within_a_call
from membrane.middleware.keeper import UNDER_WAY, WRAPPING, Keeper
from membrane.middleware.late_calls import update_in
from membrane.middleware.places import (
    AGENT,
    AUTHORS,
    GRAPH,
    REACHED,
    SUB_AGENTS,
    TRIES,
    Agent,
    is_of_conversation,
    is_the_users,
    last_heard,
    messages_in,
    thread_of,
)
from membrane.middleware.questions import answer_late, refuse_if_asked_again
from membrane.middleware.records import CallRecord
from membrane.middleware.requesters import NOBODY, OUTERMOST, RESUMER, STRANGER, Requester
from membrane.middleware.retries import as_one_try_of_its_node
from membrane.middleware.runs import Tries
from membrane.middleware.sweeping import run_if_approved, waiting_call
from membrane.nodes.internals import build_server_info, coerce_context, ensure_config, keys
from membrane.state.base import Json, digest
from membrane.state.tool_calls import ASIDE, FINISH, WAKE, CallRow, Standing
from membrane.tools.awaiting import awaited_on, finished

StateOf = Callable[[RunnableConfig], StateSnapshot]


@cache
def extend_graphs() -> None:
    stream: Any = Pregel.stream
    astream: Any = Pregel.astream

    @wraps(stream)
    def begun(graph: Agent, input: Any, config: RunnableConfig | None = None, **more: Any) -> Iterator[Any]:
        if _is_under_way(input, config):
            return
        config = _naming_the_graph(graph, config)
        if is_within_a_call():
            if _remembers(graph, input):
                input = _after(graph.get_state(ensure_config(config)), input)
            with _watched():
                yield from stream(graph, input, _as_a_sub_agent(graph, config), **more)
        elif _may_be_guarded(graph, input, config):
            start: _Start | None = _Start(graph, graph.get_state, input, config or {}, more)
            while start:
                given, settings, options = start.prepared()
                if not start.has_nothing_to_add:
                    yield from stream(graph, given, settings, **options)
                start = start.again(input, config or {}, more)
        else:
            yield from stream(graph, input, config, **more)

    @wraps(astream)
    async def abegun(graph: Agent, input: Any, config: RunnableConfig | None = None, **more: Any) -> AsyncIterator[Any]:
        if _is_under_way(input, config):
            return
        watch = _watched() if is_within_a_call() else nullcontext()
        config = _naming_the_graph(graph, config)
        if is_within_a_call():
            if _remembers(graph, input):
                input = _after(await graph.aget_state(ensure_config(config)), input)
            run = astream(graph, input, _as_a_sub_agent(graph, config), **more)
        elif _may_be_guarded(graph, input, config):
            run = guarded(graph, input, config or {}, more)
        else:
            run = astream(graph, input, config, **more)
        with watch:
            async with aclosing(run) as chunks:
                async for chunk in chunks:
                    yield chunk

    async def guarded(graph: Agent, input: Any, config: RunnableConfig, more: Json) -> AsyncIterator[Any]:
        wait_for = partial(awaited_on, asyncio.get_running_loop())
        start: _Start | None = _Start(graph, lambda of: wait_for(graph.aget_state(of)), input, config, more, wait_for)
        as_given = input, config, more
        refusal, asked = None, config.get("metadata", {})
        case = None if keys.CONFIG_KEY_TASK_ID in config.get("configurable", {}) else asked.get(FINISH)
        is_aside = bool(asked.get(ASIDE))
        try:
            while start and not is_aside:
                input, config, more = await in_a_thread(start.prepared)
                if start.has_nothing_to_add:
                    break
                async with built_for(start.requester, graph, config) as own:
                    config = config if own is graph else _with(config, {AGENT: own})
                    async with aclosing(astream(own, input, config, **more)) as chunks:
                        async for chunk in chunks:
                            yield chunk
                start = start.again(*as_given)
        except Outage as error:  # The thread can't go on for somebody else. Its approved call still can.
            refusal = error
        if case and (requester := await in_a_thread(partial(_requester_of, graph, case, is_aside))):
            async with built_for(requester, graph, requester.in_settings(config)) as own:
                for guard in _guards_of(own):
                    await in_a_thread(partial(run_if_approved, guard, own, case, wait_for, or_check=is_aside))
        if refusal:
            raise refusal

    for name, extended in [("stream", begun), ("astream", abegun)]:
        setattr(Pregel, name, extended)


def _as_a_sub_agent(graph: Agent, config: RunnableConfig | None) -> RunnableConfig:
    """A sub-agent goes on as its parent does. Its calls only need to know that they are made in it."""
    given, above = config or {}, ensure_config()["configurable"].get(SUB_AGENTS, ())
    return {**given, "configurable": {**given.get("configurable", {}), SUB_AGENTS: (*above, graph)}}


def _naming_the_graph(graph: Agent, config: RunnableConfig | None) -> RunnableConfig | None:
    is_the_threads = config and graph.checkpointer and keys.CONFIG_KEY_TASK_ID not in config.get("configurable", {})
    return _with(config, {GRAPH: graph}) if config and is_the_threads else config


def _remembers(sub_agent: Agent, input: Any) -> bool:
    """Whether it keeps one conversation over all of its calls, and is given new words for that."""
    return sub_agent.checkpointer is True and isinstance(input, dict) and "messages" in input


def _after(earlier: StateSnapshot, input: Json) -> Json:
    """First an answer to each call at which it was left, when its user wrote again. No model takes one without."""
    said = messages_in(earlier.values)
    asking = next((each for each in reversed(said) if isinstance(each, AIMessage)), None)
    answered = {each.tool_call_id for each in results.own_part(said) if isinstance(each, ToolMessage)}
    left = [results.left_behind(call) for call in (asking.tool_calls if asking else ()) if call["id"] not in answered]
    new = input["messages"] if isinstance(input["messages"], list) else [input["messages"]]
    return {**input, "messages": [*left, *new]} if left else input


def _watched() -> AbstractContextManager[None]:
    """Around a sub-agent, since its tool may hide that it has failed."""
    tries: Tries | None = ensure_config()["configurable"].get(TRIES)
    return tries.watching() if tries else nullcontext()


def _with(config: RunnableConfig, values: Json) -> RunnableConfig:
    return {**config, "configurable": {**config.get("configurable", {}), **values}}


def _is_under_way(input: Any, config: RunnableConfig | None) -> bool:
    """Whether a callback resumes the thread whose run has called it. That would run the rest of its turn twice."""
    thread = UNDER_WAY.get()
    return (
        thread is not None and input is None and str((config or {}).get("configurable", {}).get("thread_id")) == thread
    )


def _may_be_guarded(graph: Agent, input: Any, config: RunnableConfig | None) -> bool:
    """A graph with no guard of its own matters only where it is the thread's, and is resumed."""
    is_resumed = input is None or isinstance(input, Command) or FINISH in (config or {}).get("metadata", {})
    is_a_node = keys.CONFIG_KEY_TASK_ID in (config or {}).get("configurable", {})
    return bool(_guard_of(graph) or (is_resumed and graph.checkpointer and not is_a_node and _guards_of(graph)))


def _guards_of(graph: Agent) -> list[Keeper]:
    """Its own, or else one for each home that may have a call of one of its nodes."""
    if own := _guard_of(graph):
        return [own]
    inner = (_guard_of(each) for _, each in graph.get_subgraphs(recurse=True) if isinstance(each, Pregel))
    return list({str(guard.home): guard for guard in (*WRAPPING, *filter(None, inner))}.values())


def _requester_of(graph: Agent, case: str, even_if_undecided: bool) -> Requester | None:
    for guard in _guards_of(graph):
        if record := waiting_call(guard, case, even_if_undecided=even_if_undecided):
            return guard.outermost_of(record.row, record.case.sender, NOBODY, graph.context_schema)
    return None


def _brings_words(input: Any, state: Json, row: CallRow) -> bool:
    """Whether a user has written into the call's paused turn, with the answer or by an edit of the state."""
    update = getattr(input, "update", None) if isinstance(input, Command) else None
    added = dict(update).get("messages", []) if isinstance(update, dict | list) else []
    is_new = bool(row.origin.heard) and last_heard(messages_in(state)) not in ("", row.origin.heard)
    return is_new or any(map(is_the_users, convert_to_messages(added if isinstance(added, list) else [added])))


def _guard_of(graph: Agent) -> Keeper | None:
    hooks = (node.bound for name, node in graph.nodes.items() if name.endswith(".before_agent"))
    keepers = (getattr(getattr(getattr(hook, "func", None), "__self__", None), "_keeper", None) for hook in hooks)
    return next((keeper for keeper in keepers if isinstance(keeper, Keeper)), None)


def _refuse_anothers_turn(snapshot: StateSnapshot, now: Requester, *, is_an_approver: bool) -> None:
    """A turn that an error or a stop has cut off would go on with the context of whoever resumes it."""
    author = snapshot.values.get(AUTHORS, [""])[-1]
    may_be_anothers = author != digest(now.name) if author else is_an_approver and now.context is not None
    if snapshot.next and not _waits_for_another_question(snapshot) and may_be_anothers:
        raise Outage(
            "This thread has an unfinished turn, which only its author can resume, with their own context. Any "
            "approval still holds: its call runs at their next turn, or at the next guard.sweep()."
        )


def _waits_for_another_question(snapshot: StateSnapshot) -> bool:
    """Such as another middleware's. One of a guard's may still be listed though its call is through."""
    asked = (each.value for task in snapshot.tasks if task.name in snapshot.next for each in task.interrupts)
    return any(not (isinstance(value, dict) and value.get("type") == "tool_approval") for value in asked)


def _waits_for_a_card(snapshot: StateSnapshot) -> bool:
    return bool(snapshot.next and snapshot.interrupts)


def _changes_the_state(news: CallRecord) -> bool:
    """One that is still only approved may be a tool that no sweep runs, since it works on the state."""
    if news.standing is not Standing.RAN:
        return news.standing is Standing.APPROVED
    return bool(update_in(news.row.result) or results.writes_in(news.row.result))


def _has_written(now: Requester, state: Json) -> bool:
    """Whether they are one of the thread's users, whose bare resume fetches no result but their own."""
    return digest(now.name) in state.get(AUTHORS, ())


def _outermost_in(kept: Json) -> Json | None:
    return kept.get(OUTERMOST) or kept.get("requester")


@dataclass
class _Start:
    """The arguments of one call of `stream`."""

    graph: Agent
    state_of: StateOf
    input: Any
    config: RunnableConfig
    more: Json
    wait_for: Callable[[Any], Any] = finished  # Runs an async tool.
    requester: Requester | None = None  # Whom it goes on as, if that isn't whoever has begun it.
    reached: list[str] | None = None  # If an answer is left to find its call: the calls that the run has come to.
    is_a_second_look: bool = False
    answered: list[tuple[Keeper, CallRecord]] = field(default_factory=list)  # Late, each as it stood before its answer.

    @property
    def has_nothing_to_add(self) -> bool:
        """Whether a second look has found no call for the answer either, which must then not be given twice."""
        return self.is_a_second_look and isinstance(self.input, Command)

    def again(self, input: Any, config: RunnableConfig, more: Json) -> "_Start | None":
        """A second look, if its answer has reached no call. An edit of the state may have dropped its step."""
        for guard, record in self.answered:
            refuse_if_asked_again(guard.db, record)
        if self.reached != [] or self.is_a_second_look:
            return None
        return _Start(self.graph, self.state_of, input, config, more, self.wait_for, is_a_second_look=True)

    def prepared(self) -> tuple[Any, RunnableConfig, Json]:
        whole = ensure_config(self.graph.config, self.config)
        given, woken = whole["configurable"], whole["metadata"].get(WAKE)
        if _guard_of(self.graph):
            self.config = _with(self.config, {AGENT: self.graph, **as_one_try_of_its_node(given)})
        is_resumed = self.input is None or isinstance(self.input, Command) or given.get(keys.CONFIG_KEY_RESUMING)
        for guard in _guards_of(self.graph) if (is_resumed or woken) and thread_of(whole) else ():
            with guard.db.read() as tx:
                rows = tx.tool_calls.open_on(thread_of(whole))
            if not self.requester and (rows or _guard_of(self.graph)):
                self._resume(guard, whole, rows, woken)
        return self.input, self.config, self.more

    def _resume(self, guard: Keeper, whole: RunnableConfig, rows: Sequence[CallRow], woken: str | None) -> None:
        given = whole["configurable"]
        above = given.get(keys.CONFIG_KEY_RUNTIME)
        context = coerce_context(self.graph.context_schema, self.more.get("context")) or getattr(above, "context", None)
        server = build_server_info(whole, DEFAULT_RUNTIME)
        runtime = DEFAULT_RUNTIME.override(context=context, server_info=server, store=self.graph.store)
        whole = {**whole, "configurable": {**given, keys.CONFIG_KEY_RUNTIME: runtime}}
        now = Requester.of(whole, "")
        is_as_asked = all(row.told is None and now.is_as_kept(_outermost_in(row.kept or {})) for row in rows)
        if rows and is_as_asked and _guard_of(self.graph) and not self.is_a_second_look:
            self._follow_the_answer(given)
            return
        snapshot, came_with_an_answer = None, self.input is not None
        if keys.CONFIG_KEY_TASK_ID in given:  # It is a node of another graph, whose checkpoint is known.
            state, places = Json(self.input or {}), {given["checkpoint_map"].get("")}
        elif self.graph.checkpointer or given.get(keys.CONFIG_KEY_CHECKPOINTER):
            snapshot = self.state_of(self.config)
            state, places = snapshot.values, set(self._lineage(snapshot))
        else:
            return
        now = replace(now, name=guard.name_of_run(state, whole, runtime))
        if snapshot and _guard_of(self.graph):
            its_own = [row for row in rows if is_of_conversation(row, state, whole, self.graph)]
            woken = woken or self._wake(guard, its_own, now, snapshot)
        elif snapshot:  # Such a graph has no turn in which to tell of them, so the approved ones run as in a sweep.
            left = [row for row in rows if row.origin.checkpoint not in places]
            self._take_late_answers(guard, left, now, snapshot)
            for each in left:
                run_if_approved(guard, self.graph, each.case, self.wait_for)
        own = (row for row in rows if row.case == woken or (not woken and row.origin.checkpoint in places))
        if row := next(own, None):
            is_bare = self.input is None and not came_with_an_answer
            has_a_say = (is_bare and _has_written(now, state)) or (not woken and _brings_words(self.input, state, row))
            try:
                self._go_on_as_the_requester_of(guard, row, now, only_if_own=has_a_say)
            except Outage:
                if snapshot:
                    self._take_late_answers(guard, [row], now, snapshot)  # The answer holds all the same.
                raise
            self._follow_the_answer(given)
        elif (
            snapshot
            and _waits_for_another_question(snapshot)
            and state.get(AUTHORS, [""])[-1] not in ("", digest(now.name))
        ):
            self.config = _with(self.config, {STRANGER: True})
        elif snapshot and not (woken or given.get("checkpoint_id")):
            _refuse_anothers_turn(snapshot, now, is_an_approver=came_with_an_answer)

    def _follow_the_answer(self, given: Json) -> None:
        """It may never reach its call, as when a middleware answers that in the tool's place."""
        is_the_threads = _guard_of(self.graph) and keys.CONFIG_KEY_TASK_ID not in given
        if is_the_threads and isinstance(getattr(self.input, "resume", None), dict):
            self.reached = []
            self.config = _with(self.config, {REACHED: self.reached})

    def _lineage(self, snapshot: StateSnapshot) -> Iterator[str]:
        """Its checkpoint, and those of which that is only an edit or a fork."""
        yield snapshot.config["configurable"].get("checkpoint_id", "")
        if (snapshot.metadata or {}).get("source") in ("update", "fork") and snapshot.parent_config:
            yield from self._lineage(self.state_of(snapshot.parent_config))

    def _wake(self, guard: Keeper, rows: Sequence[CallRow], now: Requester, snapshot: StateSnapshot) -> str | None:
        """For calls whose questions went with their steps. An answer to one still counts, and its news gets a turn."""
        left = [row for row in rows if row.told or not snapshot.next]
        answered, is_idle = self._take_late_answers(guard, left, now, snapshot), not snapshot.next
        for row in left if _waits_for_a_card(snapshot) else ():  # They were asked first, so they run first.
            run_if_approved(guard, self.graph, row.case, self.wait_for)
        with guard.db.read() as tx:
            records = [CallRecord.read(tx, row.case) for row in left]
        news = [record for record in records if record.standing not in (Standing.WAITING, record.row.told)]
        if not is_idle and any(map(_changes_the_state, news)):
            paused = self._decided(guard, [row for row in rows if row not in left], now, snapshot)
            # Their step is dropped, so that a new turn can make all of the changes in their order.
            if paused and all(each.case.sender == paused[0].case.sender for each in news):
                answered, is_idle = paused, True
        if _has_written(now, snapshot.values):
            news = [record for record in news if record.case.sender == now.name]
        if not (is_idle and self.input is None and (record := next(iter([*answered, *news]), None))):
            return None
        self.input = {"messages": []}
        self.config = {**self.config, "metadata": {**self.config.get("metadata", {}), WAKE: record.case.id}}
        return record.case.id

    def _decided(
        self, guard: Keeper, paused: Sequence[CallRow], now: Requester, snapshot: StateSnapshot
    ) -> list[CallRecord]:
        """Takes their answers out of the input. Returns them all, or none if their step is still needed."""
        answers = getattr(self.input, "resume", None)
        given = answers.values() if isinstance(answers, dict) else ()
        is_an_edit = any(isinstance(each, dict) and each.get("type") == "edit" for each in given)
        if _waits_for_another_question(snapshot) or is_an_edit or getattr(self.input, "update", None):
            return []
        self._take_late_answers(guard, paused, now, snapshot)
        with guard.db.read() as tx:
            records = [CallRecord.read(tx, row.case) for row in paused]
        return [] if any(record.standing is Standing.WAITING for record in records) else records

    def _take_late_answers(
        self, guard: Keeper, left: Sequence[CallRow], now: Requester, snapshot: StateSnapshot
    ) -> list[CallRecord]:
        """Takes them out of the input. Returns the calls that they were for."""
        if not isinstance(answers := getattr(self.input, "resume", None), dict):
            return []
        with guard.db.read() as tx:
            records, unused = [CallRecord.read(tx, row.case) for row in left], dict(answers)
        if answered := [record for record in records if answer_late(guard.db, record, unused, now)]:
            self.input = replace(self.input, resume=unused) if unused and snapshot.next else None
        self.answered += [(guard, record) for record in answered]
        for record in answered:
            with guard.db.read() as tx:
                is_to_close = CallRecord.read(tx, record.case.id).is_refused_but_open
            if is_to_close:
                guard.go_on_without_the_tool(record.case.id)
        return answered

    def _go_on_as_the_requester_of(self, guard: Keeper, row: CallRow, now: Requester, *, only_if_own: bool) -> None:
        with guard.db.read() as tx:
            name = tx.cases.get(row.case).sender
        if only_if_own and name != now.name:
            raise Outage("This thread is paused for somebody else's call, which goes on at their next turn or a sweep.")
        if requester := guard.outermost_of(row, name, now, self.graph.context_schema):
            self.requester, self.config = requester, _with(requester.in_settings(self.config), {RESUMER: now})
            self.more = self.more | {"context": requester.context}
