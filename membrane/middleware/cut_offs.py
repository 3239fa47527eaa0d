"""Mends a conversation that a new message, an edit or a fork has cut off, and reopens the calls that it lost."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig

from membrane.checkpoints.database import Transaction
from membrane.middleware import results
from membrane.middleware.keeper import Keeper
from membrane.middleware.places import (
    is_the_same_conversation,
    is_the_users,
    messages_in,
    thread_of,
)
from membrane.middleware.records import CallRecord
from membrane.state.base import Json
from membrane.state.tool_calls import Standing


def told_to_wait(messages: Sequence[BaseMessage]) -> set[str]:
    return {each.tool_call_id for each in messages if isinstance(each, ToolMessage) and results.says_to_wait(each)}


def owe_this_branch_its_news(guard: Keeper, thread: str, messages: Sequence[BaseMessage]) -> None:
    """An edit or a fork may have dropped a call's late outcome, and left the word that it waits."""
    waiting = told_to_wait(messages)
    if not waiting:
        return
    heard = " ".join(e.tool_call_id for e in messages if isinstance(e, ToolMessage) and e.tool_call_id not in waiting)
    asking = [e for e in messages if isinstance(e, AIMessage) and any(call["id"] in waiting for call in e.tool_calls)]
    with guard.db.read() as tx:
        rows = [row for message in asking for row in tx.tool_calls.of_message(thread, message.id or "")]
        rows = [row for row in rows if row.origin.call in waiting and not row.is_open and row.case not in heard]
        rows = [row for row in rows if tx.cases.get(row.case).reason.code != "replaced"]
    for row in rows:
        with guard.db.write() as tx:
            tx.tool_calls.change(row, told=Standing.WAITING, is_open=True)


def of_the_dropped_turn(guard: Keeper, config: RunnableConfig, state: Json) -> Iterator[BaseMessage]:
    """An agent that is a node of a graph loses its whole turn if that is cut off. This puts its guarded calls back."""
    messages = messages_in(state)
    turns = {each.id for each in messages[:-1] if is_the_users(each)}
    traces = " ".join(each.tool_call_id for each in messages if isinstance(each, ToolMessage))
    kept = {each.id for each in messages}
    with guard.db.write() as tx:
        rows = tx.tool_calls.of_thread(thread_of(config))
        rows = [row for row in rows if is_the_same_conversation(row.origin, state, config)]
        rows = [row for row in rows if row.origin.heard in turns and row.message not in kept]
        records = [CallRecord.read(tx, row.case) for row in rows if f"late_{row.case}" not in traces]
        records = [record for record in records if record.case.reason.code != "replaced"]
        for record in records:
            tx.tool_calls.change(record.row, told=Standing.WAITING, is_open=True)
    for record in sorted(records, key=lambda record: record.case.created_at):
        if f"dropped_{record.case.id}" not in traces:
            call = ToolCall(name=record.tool, args=record.arguments, id=f"dropped_{record.case.id}")
            yield AIMessage("", id=uuid.uuid4().hex, tool_calls=[call])
            yield results.cut_off(call, [record])


def with_every_answer(
    guard: Keeper, thread: str, messages: Sequence[BaseMessage], *, is_woken: bool
) -> Iterator[BaseMessage]:
    """A turn that `is_woken` for news has no new message, and cuts off the last calls all the same."""
    at = 0
    while at < len(messages):
        yield (message := messages[at])
        at += 1
        if not (isinstance(message, AIMessage) and message.tool_calls):
            continue
        end = next((n for n in range(at, len(messages)) if not isinstance(messages[n], ToolMessage)), len(messages))
        if end < len(messages) or is_woken:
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
        with guard.db.write() as tx:
            records = reopened(tx, thread, message.id or "", call["id"] or "")
        if records or not answer:
            answers[call["id"]] = results.cut_off(call, records).model_copy(update={"id": answer and answer.id})
    yield from answers.values()


def reopened(tx: Transaction, thread: str, message: str, call: str) -> list[CallRecord]:
    """The guarded calls that were made in it. Whatever they returned was dropped with their step, and is told again."""
    rows = [*tx.tool_calls.of_message(thread, message), *tx.tool_calls.of_message(thread, "")]
    records = [
        CallRecord.read(tx, row.case) for row in rows if row.origin.call == call and (row.message or row.is_open)
    ]
    records = [record for record in records if record.case.reason.code != "replaced"]
    for record in records:
        tx.tool_calls.change(record.row, told=Standing.WAITING, is_open=True)
    return records
