"""One guarded call, and its case."""

import json
from base64 import b32encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from pydantic import BaseModel, ValidationError
from pydantic_core import to_jsonable_python

from membrane.errors import ConfigError, InputError, Outage, UnknownCase
from membrane.middleware import results
from membrane.middleware.options import Options
from membrane.middleware.tools import Hand
from membrane.nodes.harness import Harness
from membrane.policy.calls import UNDO, last_word
from membrane.policy.tool_calls import CALL, NEEDS_ANSWER, arguments_now
from membrane.runtime import runner
from membrane.runtime.tool_calls import Call
from membrane.state.base import Json, canonical, digest, storable
from membrane.state.case import CaseRow, Status
from membrane.state.proposal import EffectState
from membrane.state.request import Request
from membrane.tools.executor import MOST_SENDS
from membrane.tools.tiers import MOST_KEPT, Declined

_MESSAGES, _LONGEST_MESSAGE = 30, 2000  # Of the conversation that a card shows.
_SPEAKERS = {"human": "User", "ai": "Agent"}


class GuardedCall:
    def __init__(self, harness: Harness, request: ToolCallRequest, options: Options, schema: object) -> None:
        self.harness, self.request, self.options, self.tool_call = harness, request, options, request.tool_call
        self.name, self.asked = self.tool_call["name"], _plain(self.tool_call["args"])
        self._model = schema if isinstance(schema, type) and issubclass(schema, BaseModel) else None
        fields = self._model.model_fields if self._model else {}
        if self._model and (unknown := set(options.arguments) - fields.keys()):
            raise ConfigError(f"The guard of {self.name} names {min(unknown)!r}, which is none of its arguments.")
        defaults = {name: f.default for name, f in fields.items() if not f.is_required() and not f.default_factory}
        self._hand = Hand(self.name, options, defaults)
        model = self._message and self._message.response_metadata.get("model_name")
        rules = digest([options.guarded.plain(), request.tool and request.tool.description, model])
        self._call = Call(harness, options.guarded, self._hand.tool(harness.settings.shop.timezone), rules)

    @cached_property
    def id(self) -> str:
        """Its case's. A replay or a fork gives the same. Some models number their calls anew in every turn."""
        mine, info = self.tool_call["id"], self.request.runtime.execution_info
        turns = sum(
            any(call["id"] == mine for call in m.tool_calls) for m in self._messages if isinstance(m, AIMessage)
        )
        where = (info and info.thread_id) or (self._message and self._message.id) or (info and info.task_id)
        unique = digest([str(where), mine, max(turns, 1), self.name, self.asked])
        return b32encode(bytes.fromhex(unique)).decode()[:12].lower()

    def misfit(self, arguments: Json) -> str | None:
        """Why the tool would not take these."""
        if len(canonical(arguments)) > MOST_KEPT:
            return f"Its arguments are over {MOST_KEPT:,} bytes."
        try:
            if self._model:
                self._model.model_validate(arguments)
        except ValidationError as error:
            return " ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        return None

    def open(self, requester: Callable[[ToolCallRequest], str] | None) -> None:
        with suppress(UnknownCase), self.harness.db.read() as tx:
            self.case: CaseRow = tx.cases.get(self.id)
        self.is_new = not hasattr(self, "case")
        if self.is_new:
            request = Request(
                id=self.tool_call["id"] or self.id,
                sender=str(requester(self.request)).lower() if requester else "the agent",
                channel="tool call",
                verified=True,
                received_at=self.harness.db.now(),
                subject=self.name,
                text=_transcript(self._messages),
                fields={"tool": self.name, "arguments": self.asked},
                about={"clause": self.name},
            )
            self.case = self._call.open(self.id, request)
        self.decide()

    def decide(self) -> None:
        if self.options.tier > 1 and self.case.status is Status.RUNNING and not self.case.proposal:
            self.case = self._call.decide(self.id)

    def refresh(self) -> None:
        with self.harness.db.read() as tx:
            self.case = tx.cases.get(self.id)
        self.decide()

    @property
    def arguments(self) -> Json:
        return arguments_now(self.asked, self.case.answer)

    @property
    def needs_an_answer(self) -> bool:
        return self.options.tier > 1 and (
            self.case.status is Status.NEEDS_APPROVAL or self.case.reason.code == NEEDS_ANSWER
        )

    def run(self, tool: Callable[[Json], Any]) -> None:
        """As far as the case's rows allow."""

        def checked(arguments: Json) -> Any:
            if problem := arguments != self.asked and self.misfit(arguments):
                raise Declined(f"The tool does not take the edited arguments. {problem}")
            given = self.tool_call["args"]  # Not all of these may be JSON.
            return tool({k: given[k] if k in given and self.asked[k] == v else v for k, v in arguments.items()})

        self._hand.run, harness = checked, self.harness
        for _ in range(MOST_SENDS + 1):
            self.case = runner.run(harness.db, self.id, self._call.drive, retries=harness.settings.sweep.retries)
            if self.case.reason.code != "in_flight":
                break
        if self.case.status is Status.RUNNING:
            raise Outage(f"{self.name} has not run yet: resume the agent later. {self.case.reason.text}")

    def outcome(self, edit_notice: str | None) -> Any:
        db, case = self.harness.db, self.case
        if self._hand.returned:
            result, arguments = self._hand.returned[-1], self.arguments
        else:
            with db.alone(f"case:{case.linked_to or case.id}"), db.read() as tx:  # Its call may be under way.
                case = tx.cases.get(case.linked_to or case.id)
                effect = tx.ledger.latest(case.id).get(CALL)
                events = tx.cases.events(case.id)
            once = last_word(events, self.name, {"arguments": self.asked})
            if not ("value" in once or (effect and effect.state is EffectState.SUCCEEDED)):
                has_begun, was_undone = bool(once.get("begun")), any(event.kind == UNDO for event in events)
                return results.why_not(self.tool_call, case, effect, has_begun=has_begun, was_undone=was_undone)
            kept = effect.result if effect else once["value"]
            result = results.again(kept, self.tool_call, is_the_same_call=case.id == self.id)
            arguments = effect.action.args.get("arguments", self.asked) if effect else self.asked
        notice = edit_notice if case.id == self.id else "This had been done before, and was not done again."
        if arguments == self.asked or not notice:
            return result
        return results.noting(f"{notice} It ran with these arguments: {json.dumps(arguments)}.", result)

    @cached_property
    def _messages(self) -> list[BaseMessage]:
        return messages_in(self.request.state)

    @cached_property
    def _message(self) -> AIMessage | None:
        return next((message for message in reversed(self._messages) if isinstance(message, AIMessage)), None)


def messages_in(state: object) -> list[BaseMessage]:
    found = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    return [each for each in found if isinstance(each, BaseMessage)] if isinstance(found, list) else []


def _plain(arguments: Json) -> Json:
    try:
        return dict(storable(to_jsonable_python(arguments, inf_nan_mode="strings")))
    except ValueError as error:
        raise InputError(f"A guarded tool's arguments must be data that a card can show. {error}") from None


def _transcript(messages: Sequence[BaseMessage]) -> str:
    def turn(message: BaseMessage) -> str:
        calls = [
            f"[calls {c['name']} {json.dumps(c['args'], default=str)}]" for c in getattr(message, "tool_calls", ())
        ]
        words = " ".join(filter(None, [message.text, *calls]))
        words = words[:_LONGEST_MESSAGE] + "…" * (len(words) > _LONGEST_MESSAGE)
        # Indented, so that nobody's words can pass for another's turn.
        return f"{_SPEAKERS.get(message.type) or message.name or message.type}: " + "\n    ".join(words.splitlines())

    said = [message for message in messages if message.type != "system"]
    earlier = [f"[{len(said) - _MESSAGES} earlier messages]"] * (len(said) > _MESSAGES)
    return "\n\n".join([*earlier, *map(turn, said[-_MESSAGES:])])
