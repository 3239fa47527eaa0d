"""Keeps a conversation going when its user writes while a call waits.

LangGraph then drops the paused step. The model is told that the call waits, and the card hears what the user says.
Once there is news, the call is put to the tools again, under an id that names its case. So it runs with the agent's
state and store, and its result passes through every middleware, as any other does.
"""

import hmac
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, RemoveMessage, ToolCall, ToolMessage
from langgraph.config import get_config
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt.tool_node import ToolCallRequest, ToolRuntime

from membrane.checkpoints.database import Transaction
from membrane.errors import UnknownCase
from membrane.middleware import results
from membrane.middleware.keeper import Keeper
from membrane.middleware.places import (
    CONVERSATION,
    agent_of,
    conversation_in,
    is_the_users,
    last_heard,
    message_with,
    messages_in,
    thread_of,
)
from membrane.middleware.records import Record
from membrane.middleware.requesters import ANYBODY, Requester
from membrane.middleware.runs import Run
from membrane.middleware.transcripts import spoken
from membrane.state.base import Json
from membrane.state.case import CaseRow
from membrane.state.request import Request
from membrane.state.tool_calls import TOOL_CALLS, WAKE, CallRow, Standing

_LATE = "late_"


def begin_turn(guard: Keeper, state: Json) -> Json | None:
    """Names the conversation, and gives an answer to each call that a new message has cut off."""
    config, update, messages = get_config(), Json(), messages_in(state)
    if not conversation_in(state):
        # An agent that is a node of a graph gets a fresh state in each turn, so it goes by its place.
        above = [step.partition(":")[0] for step in config["configurable"].get("checkpoint_ns", "").split("|")[:-1]]
        update[CONVERSATION] = "|".join(above) or uuid.uuid4().hex
    mended = list(_mended(guard, thread_of(config), messages))
    if mended != messages:
        update["messages"] = [RemoveMessage(id=REMOVE_ALL_MESSAGES), *mended]
    return update or None


def catch_up(guard: Keeper, request: ModelRequest[Any]) -> list[BaseMessage] | None:
    """What takes the place of the model's answer, if anything must come first."""
    config, messages = get_config(), messages_in(request.state)
    woken = config.get("metadata", {}).get(WAKE)
    if not (thread := thread_of(config)):
        return None
    db, run = guard.harness().db, Run.of(request.runtime.stream_writer)
    with db.read() as tx:
        rows = [row for row in tx.tool_calls.open_on(thread) if _is_of(row, request.state, agent_of(config))]
        records = [Record.read(tx, row.case) for row in rows if row.case not in run.finished]
    due = []
    for record in records:
        speaker = _speaker(guard, request, record, run, is_woken=woken == record.case.id)
        if record.standing is Standing.WAITING:
            _pass_on(guard, record, messages, speaker)
        elif record.standing is not record.row.told and speaker == record.case.sender:
            due.append(record)
    if not due:
        return [] if woken and messages and isinstance(messages[-1], AIMessage) else None
    run.finished.update(record.case.id for record in due)
    name = uuid.uuid4().hex
    calls = [ToolCall(name=each.tool, args=each.arguments, id=_late_id(each.case, thread, name)) for each in due]
    return [AIMessage("", id=name, tool_calls=calls)]


def is_late(request: ToolCallRequest) -> bool:
    return (request.tool_call["id"] or "").startswith(_LATE)


def late_call(guard: Keeper, request: ToolCallRequest) -> CallRow | None:
    """The call that `catch_up` has put to the tools. None if it didn't make this id, as when a model has copied one."""
    own = request.tool_call["id"] or ""
    message = message_with(own, messages_in(request.state))
    with suppress(UnknownCase), guard.harness().db.read() as tx:
        case = tx.cases.get(own.split("_")[1])
        is_ours = message and own == _late_id(case, thread_of(request.runtime.config), message.id or "")
        return tx.tool_calls.get(case.id) if is_ours and case.about["clause"] == request.tool_call["name"] else None
    return None


def _late_id(case: CaseRow, thread: str, message: str) -> str:
    mark = hmac.new(case.secret.encode(), f"{thread}:{message}".encode(errors="replace"), "sha256").hexdigest()
    return f"{_LATE}{case.id}_{mark[:16]}"


def _is_of(row: CallRow, state: Any, agent: str) -> bool:
    if row.origin.conversation:
        return (row.origin.conversation, row.origin.agent) == (conversation_in(state), agent)
    return message_with(row.origin.call, messages_in(state)) is not None


def _speaker(guard: Keeper, request: ModelRequest[Any], record: Record, run: Run, *, is_woken: bool) -> str:
    """Whose turn this is. Several people may share a thread, and each hears only of their own calls."""
    config, runtime, sender = get_config(), request.runtime, record.case.sender
    heard, kept = last_heard(messages_in(request.state)), record.row.kept or {}
    if is_woken and "requester" in kept:
        now = Requester.of(config, sender)
        run.goes_on_for(Requester.restored(sender, kept["requester"], now) or now, heard)
    if requester := run.requester(heard):
        return requester.name
    shared = {name: getattr(runtime, name) for name in ("context", "store", "stream_writer", "server_info")}
    asking = ToolCallRequest(
        tool_call=ToolCall(name=record.tool, args=record.arguments, id=record.row.origin.call),
        tool=None,
        state=request.state,
        runtime=ToolRuntime(state=dict(request.state), config=config, tool_call_id=record.row.origin.call, **shared),
    )
    with suppress(Exception):  # A run may bring no context that the user's function can read.
        return ANYBODY if sender == ANYBODY else guard.name_of(asking)
    return ""


def _pass_on(guard: Keeper, record: Record, messages: Sequence[BaseMessage], speaker: str) -> None:
    """Puts the user's new words on the card."""
    since = max((at for at, message in enumerate(messages) if isinstance(message, AIMessage)), default=0)
    new = [each for each in messages[since:] if is_the_users(each) and each.id != record.row.origin.heard]
    for message in new:
        with guard.harness().db.write() as tx:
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


def _mended(guard: Keeper, thread: str, messages: Sequence[BaseMessage]) -> Iterator[BaseMessage]:
    at = 0
    while at < len(messages):
        yield (message := messages[at])
        at += 1
        if not (isinstance(message, AIMessage) and message.tool_calls):
            continue
        end = next((n for n in range(at, len(messages)) if not isinstance(messages[n], ToolMessage)), len(messages))
        if end < len(messages) and isinstance(messages[end], HumanMessage):
            is_the_latest = not any(isinstance(later, AIMessage) for later in messages[end:])
            yield from _answers(guard, thread, message, messages[at:end], is_the_latest=is_the_latest)
            at = end


def _answers(
    guard: Keeper, thread: str, message: AIMessage, given: Sequence[Any], *, is_the_latest: bool
) -> Iterator[BaseMessage]:
    """An error gives way too, since another middleware may have just put one there to say that the call was lost."""
    answers = {answer.tool_call_id: answer for answer in given}
    for call in message.tool_calls:
        answer = answers.get(call["id"])
        if answer and not (is_the_latest and answer.status == "error"):
            continue
        with guard.harness().db.write() as tx:
            records = _cut_off(tx, thread, message, call)
        if records or not answer:
            answers[call["id"]] = results.cut_off(call, records).model_copy(update={"id": answer and answer.id})
    yield from answers.values()


def _cut_off(tx: Transaction, thread: str, message: AIMessage, call: ToolCall) -> list[Record]:
    """The guarded calls that were made in it. Whatever they returned was dropped with their step, and is told again."""
    rows = [*tx.tool_calls.of_message(thread, message.id or ""), *tx.tool_calls.of_message(thread, "")]
    records = [
        Record.read(tx, row.case) for row in rows if row.origin.call == call["id"] and (row.message or row.is_open)
    ]
    records = [record for record in records if record.case.reason.code != "replaced"]
    for record in records:
        tx.tool_calls.change(record.row, told=None, is_open=True)
    return records
