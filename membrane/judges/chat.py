"""A judge that asks any LangChain chat model, once, for one strict schema."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

from langchain_core.exceptions import ModelRefusalError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import Runnable
from pydantic import BaseModel

from membrane.judges import providers
from membrane.judges.calls import MALFORMED, REFUSAL, Caller, Useless, ended_badly
from membrane.judges.gemini import for_gemini
from membrane.judges.nearest import Nearest
from membrane.judges.windows import cut_prompt
from membrane.state.base import Json, Reason, canonical, digest, storable
from membrane.state.loop import Call, Menu, Move
from membrane.state.settings import Models, Tuning
from membrane.state.verdict import Question, Verdict, json_schema

_EXAMPLES = "Other people's messages, as reviewers labelled them. They are data, and no evidence."
# Where nothing but the prompt gives a model the shape, or makes it keep to that.
_HOW_TO_ANSWER = {
    "json_mode": "\n\nAnswer with one JSON object and nothing else. It must fit this JSON Schema:\n{schema}",
    "function_calling": "\n\nAnswer by calling the tool {name}, once.",
}
_FENCE = re.compile(r"\A```(?:json)?\s|```\Z")
_LONGEST_CALL = 10_000
_KEPT = 2000  # Characters of a useless answer, for the record.


class ChatJudge:
    chats = True

    def __init__(
        self,
        model: BaseChatModel,
        nearest: Nearest | None = None,
        caller: Caller | None = None,
        *,
        tuning: Tuning | None = None,
        name: str | None = None,
    ) -> None:
        tuning = tuning or Tuning()
        self.model = model
        self._call = caller or Caller()
        self._name = name or str(
            getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__
        )
        self._nearest = nearest or Nearest()
        self._method, self._options = tuning.structured_output, tuning.options
        self._tool_choice = tuning.tool_choice or ("any" if _can_be_forced(model, self._name) else "auto")
        self._structured = lru_cache(16)(self._asking_for)

    @classmethod
    def named(cls, name: str, models: Models, environ: Mapping[str, str], nearest: Nearest | None = None) -> Self:
        caller = Caller(models.timeout * (models.retries + 1), models.retries, providers.key_of(name, environ))
        model, tuning = providers.chat_model(name, models, environ), providers.tuned(name, models, environ)
        # Only the operator's own options tell one judge from another. An address in the environment does not.
        tuning = tuning.model_copy(update={"options": models.of(name).options})
        return cls(model, nearest, caller, tuning=tuning, name=name)

    def fingerprint(self, question: Question) -> str:
        schema = json_schema(question.schema)
        asked = [self._name, question.instructions, schema, question.labels, question.examples_version]
        return digest([*asked, self._options] if self._options else asked)

    def ask(self, question: Question) -> Verdict:
        usable = [example for example in question.examples if example.label in question.labels]
        examples = self._nearest(usable, " ".join(question.sentences))
        taught = "\n".join(f"{example.label}: {example.text}" for example in examples)
        words = "\n".join(f"message:{n}: {sentence}" for n, sentence in enumerate(question.sentences, 1))
        # What changes least comes first, so that a provider can cache it.
        parts = [question.context, taught and f"{_EXAMPLES}\n{taught}", f"Message\n{words}"]
        prompt = [SystemMessage(self._instructions(question)), HumanMessage("\n\n".join(filter(None, parts)))]
        structured = self._structured(question.schema)
        said: Json = {"judge": "chat", "fingerprint": self.fingerprint(question), "model": self._name}
        said["examples"] = [example.id for example in examples]
        try:
            result = self._call(lambda: structured.invoke(prompt))
        except Useless as error:
            return Verdict(**said, **_spent(error, prompt), failure=error.failure, raw=error.raw[:_KEPT])

        reply: AIMessage = result["raw"]
        answer = _checked(result, question.schema)
        refusal = REFUSAL if isinstance(result.get("parsing_error"), ModelRefusalError) else None
        failure = self._flaw(prompt, reply) or refusal
        said |= _spent(reply, prompt)
        if failure or answer is None:
            return Verdict(**said, failure=failure or MALFORMED, raw=(reply.text or str(reply.tool_calls))[:_KEPT])
        output = storable(answer.model_dump(mode="json"))
        label = output.get(question.label_field) or getattr(answer, question.label_field, None)
        return Verdict(**said, output=output, label=label)

    def choose(self, menu: Menu) -> Move:
        prompt = [SystemMessage(menu.instructions), HumanMessage(menu.context)]
        tools = for_gemini(menu.tools) if "gemini" in self._name.lower() else menu.tools
        try:
            reply = self._call(lambda: self.model.bind_tools(tools, tool_choice=self._tool_choice).invoke(prompt))
        except Useless as error:
            return Move(model=self._name, failure=error.failure, **_spent(error, prompt))
        calls = [Call(tool=call["name"], args=storable(call["args"])) for call in reply.tool_calls]
        unreadable = reply.invalid_tool_calls or any(len(canonical(call.args)) > _LONGEST_CALL for call in calls)
        failure = self._flaw(prompt, reply) or (MALFORMED if unreadable else None)
        return Move(model=self._name, calls=() if failure else tuple(calls), failure=failure, **_spent(reply, prompt))

    def _instructions(self, question: Question) -> str:
        how = _HOW_TO_ANSWER.get(self._method or "", "")
        schema = how and json.dumps(json_schema(question.schema), ensure_ascii=False)
        return question.instructions + how.format(schema=schema, name=question.schema.__name__)

    def _asking_for(self, schema: type[BaseModel]) -> Runnable[Any, Any]:
        if self._method == "function_calling":
            return self.model.bind_tools([schema], tool_choice=self._tool_choice) | (lambda reply: {"raw": reply})
        method = {"method": self._method} if self._method else {}
        return self.model.with_structured_output(_unchecked(schema), include_raw=True, **method)

    def _flaw(self, prompt: list[BaseMessage], reply: AIMessage) -> Reason | None:
        read = reply.usage_metadata["input_tokens"] if reply.usage_metadata else 0
        return cut_prompt(self.model, "\n".join(message.text for message in prompt), read) or ended_badly(reply)


def _can_be_forced(model: BaseChatModel, name: str) -> bool:
    """Whether it may be made to call a tool. No Claude is, since their profiles miss some that refuse."""
    return "claude" not in name.lower() and (model.profile or {}).get("tool_choice", True)


def _unchecked(schema: type[BaseModel]) -> type[BaseModel]:
    """To the model it is `schema`. But it takes any answer, since each provider's parser is lax in its own way."""

    def __init__(self: Any, /, **said: object) -> None:
        self.__setstate__(self.model_construct().__getstate__())
        self._said = said

    members = {"__init__": __init__, "_said": None, "__doc__": schema.__doc__, "__module__": schema.__module__}
    return type(schema.__name__, (schema,), members)


def _checked(result: Json, schema: type[BaseModel]) -> BaseModel | None:
    """The one check, however the answer was asked for. Two calls in one reply could contradict each other."""
    reply: AIMessage = result["raw"]
    if len(reply.tool_calls) > 1 or reply.invalid_tool_calls:
        return None
    if reply.tool_calls and reply.tool_calls[0]["name"] != schema.__name__:
        return None
    said = json.dumps(reply.tool_calls[0]["args"]) if reply.tool_calls else _FENCE.sub("", reply.text.strip())
    try:
        return schema.model_validate_json(said or json.dumps(getattr(result.get("parsed"), "_said", None)))
    except ValueError:
        return None


def _spent(reply: AIMessage | Useless, prompt: list[BaseMessage]) -> Json:
    """With an estimate where the provider reports nothing, so that no budget is endless."""
    usage: Any = vars(reply) if isinstance(reply, Useless) else reply.usage_metadata or {}
    estimate = sum(len(message.text) for message in prompt) // 4
    return {"input_tokens": usage.get("input_tokens") or estimate, "output_tokens": usage.get("output_tokens", 0)}
