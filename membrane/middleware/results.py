"""What a tool returned, as it is kept, and what the model is told of a call."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command

from membrane.middleware.records import CallRecord
from membrane.policy.tool_calls import shown
from membrane.state.base import Json, storable
from membrane.state.case import Status
from membrane.state.proposal import EffectState
from membrane.state.tool_calls import Standing
from membrane.tools.tiers import Declined

_SERDE = JsonPlusSerializer()
_MOST_KEPT = 50_000_000  # Bytes. A late call's result reaches its agent only from here.
_TEXT = 20_000  # Characters, which are all that stays of a larger result.
_CUT_OFF = "was cut off before it gave its result, and may not have finished."
_LATER = "You will be given the outcome when there is one. Do not call it again, and do not say that it is done."


def stored(result: Any, writes: Sequence[tuple[str, Any]] = ()) -> Json:
    """The call has happened, so what can't be stored is only left out."""
    messages: list[ToolMessage] = []

    def noted(message: ToolMessage) -> ToolMessage:
        messages.append(message)
        return message

    changed(result, noted)
    text = messages[0].text if messages else "Done." if isinstance(result, Command) else str(result)
    kept: Json = {"writes": _packed([*writes])} if writes else {}
    with suppress(Exception):
        if len((whole := _packed(result))[1]) <= _MOST_KEPT * 4 // 3:
            return kept | {"text": storable(text[:_TEXT]), "whole": whole}
    return kept | {"text": storable(text[:_TEXT]) + " [The rest was not kept.]" * (len(text) > _TEXT)}


def writes_in(kept: Json | None) -> list[tuple[str, Any]]:
    """What the tool sent to the state by itself. That is lost if its step is dropped, so it goes with the result."""
    return [(key, value) for key, value in _unpacked(kept["writes"])] if kept and "writes" in kept else []


def _packed(value: object) -> list[str]:
    kind, whole = _SERDE.dumps_typed(value)
    return [kind, b64encode(whole).decode()]


def _unpacked(packed: Sequence[str]) -> Any:
    return _SERDE.loads_typed((packed[0], b64decode(packed[1])))


def found(value: object) -> Json:
    """From a `read_back`, in place of the answer that was lost."""
    return {"text": "It has been done." if value is True else shown(value)}


def again(kept: Json | None, call: ToolCall, *, is_the_same_call: bool) -> Any:
    """For another call, a `Command` gives only its message: its update was for the state that it came from."""
    if kept and "whole" in kept:
        result = _unpacked(kept["whole"])
        if is_the_same_call or not isinstance(result, Command):
            return changed(result, lambda message: message.model_copy(update={"tool_call_id": call["id"], "id": None}))
    return told(call, kept["text"] if kept else "It has been done.", "success")


def says_to_wait(message: BaseMessage) -> bool:
    return isinstance(message, ToolMessage) and isinstance(message.content, str) and message.content.endswith(_LATER)


def noting(notice: str, result: Any) -> Any:
    def noted(message: ToolMessage) -> ToolMessage:
        was = message.content
        content = f"{notice}\n\n{was}" if isinstance(was, str) else [{"type": "text", "text": notice}, *was]
        return message.model_copy(update={"content": content})

    return changed(result, noted)


def changed(result: Any, change: Callable[[ToolMessage], ToolMessage]) -> Any:
    """With each of its tool messages changed."""
    if isinstance(result, ToolMessage):
        return change(result)
    if isinstance(result, Command):
        return replace(result, update=changed(result.update, change))
    if isinstance(result, list):
        own = own_part(result)
        return [*result[: len(result) - len(own)], *(changed(item, change) for item in own)]
    return {key: changed(item, change) for key, item in result.items()} if isinstance(result, dict) else result


def own_part(messages: Sequence[Any]) -> list[Any]:
    """A tool that hands the conversation on repeats it, up to its own call. This is what it has added."""
    calls = [at for at, each in enumerate(messages) if isinstance(each, AIMessage) and each.tool_calls]
    return [*messages[calls[-1] + 1 if calls else 0 :]]


def in_its_step(result: Any, asking: AIMessage | None) -> Any:
    """A swept tool has repeated the message of the sweep. The conversation has the model's own in its place."""
    update = result.update if isinstance(result, Command) else None
    if not (asking and isinstance(update, dict) and isinstance(messages := update.get("messages"), list)):
        return result
    if len(own := own_part(messages)) == len(messages):
        return result
    before = [each for each in messages[: -len(own) - 1] if getattr(each, "id", None) != asking.id]
    return replace(result, update=update | {"messages": [*before, asking, *own]})


def as_a_message(result: Any, call: ToolCall) -> Any:
    """A call that code made has a plain result, which a model may come to hear of."""
    parts = result if isinstance(result, list) and result else [result]
    return (
        result if all(isinstance(each, ToolMessage | Command) for each in parts) else told(call, str(result), "success")
    )


def bare(result: Any) -> Any:
    """Code that gave plain arguments gets a plain result, and must not take a refusal for one."""
    if isinstance(result, ToolMessage) and result.status == "error":
        raise Declined(result.text)
    return result.content if isinstance(result, ToolMessage) else result


def why_not(call: ToolCall, record: CallRecord) -> ToolMessage:
    """For a call that has no result."""
    name, case, effect = f"`{call['name']}`", record.case, record.effect
    match record.standing:
        case Standing.ANSWERED:
            return told(call, record.answer or "", "success")
        case Standing.WAITING:
            return told(call, f"{name} has not run yet. It waits for a person's approval. {_LATER}")
        case Standing.APPROVED:
            return told(call, f"{name} has been decided, but that could not be carried out yet. {_LATER}")
        case Standing.IN_DOUBT | Standing.UNDER_WAY:
            text = f"{name} may or may not have happened. A person has been asked to find out. Do not call it again."
            detail = effect.detail if effect else case.reason.text
            return told(call, f"{text} Tell the user that it is being checked. {detail}".strip())
    if effect and effect.state is EffectState.FAILED:
        return told(call, f"{name} failed, and did nothing. {effect.detail}")
    if case.status is Status.SHADOW:
        return told(call, f"{name} was recorded and not run, because this agent is on trial. Do not call it again.")
    if case.reason.code in ("rejected", "dismissed"):
        what = "was run, and then undone" if record.standing is Standing.UNDONE else "was not run"
        return told(call, f"{name} {what}. Do not call it again unless the user asks you to. {case.reason.text}")
    return told(call, f"{name} was not run. {case.reason.text}")


def intercepted(answer: BaseMessage, record: CallRecord) -> Any:
    """Another middleware's answer to a late call, with how the call really stands."""
    if record.standing is Standing.RAN:
        truth = (
            f"`{record.tool}` was carried out earlier. Do not call it again. Its result is withheld, with these words:"
        )
        return noting(truth, answer)
    truth = why_not(ToolCall(name=record.tool, args={}, id=""), record).text
    return noting(truth, answer)


def cut_off(call: ToolCall, records: Sequence[CallRecord]) -> ToolMessage:
    """For a call whose step was dropped for the user's next message. `records` are the guarded calls made in it."""
    name = f"`{call['name']}`"
    if not records:
        return told(call, f"{name} gave no result, because the user wrote again first. It may or may not have run.")
    said = [] if any(record.tool == call["name"] for record in records) else [f"{name} {_CUT_OFF}"]
    for record in records:
        stands = (
            "has not run yet. It waits for a person's approval"
            if record.standing is Standing.WAITING
            else "had to wait"
        )
        said.append(f"`{record.tool}` {stands}.")
    return told(call, " ".join([*said, _LATER]), "success")


def left_behind(call: ToolCall) -> ToolMessage:
    """For a sub-agent's call that was cut off. Its parent is told the outcome."""
    text = f"`{call['name']}` had to wait for a person's approval. Only your caller is told whether it has run since."
    return told(call, f"{text} Do not call it again unless you are asked to, and do not say that it is done.")


def told(call: ToolCall, text: str, status: Literal["success", "error"] = "error") -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"] or "", status=status)
