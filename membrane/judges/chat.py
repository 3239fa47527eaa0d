"""A judge that asks any LangChain chat model, once, for one strict schema."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from langchain_core.exceptions import (
    ContextOverflowError,
    ModelAuthenticationError,
    ModelInvalidRequestError,
    ModelRefusalError,
)
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from pydantic import BaseModel

from membrane.deadline import within
from membrane.errors import ConfigError, Outage
from membrane.judges.nearest import Nearest
from membrane.state.base import Reason, canonical, digest, storable
from membrane.state.loop import Call, Menu, Move
from membrane.state.settings import Models
from membrane.state.verdict import Question, Verdict, json_schema

_CUT_OFF = Reason(code="cut_off", text="The model's answer was cut off.")
_REFUSAL = Reason(code="model_refused", text="The model refused to answer.")
_MALFORMED = Reason(code="malformed_output", text="The model's answer does not fit the schema.")
_EXAMPLES = "Other people's messages, as reviewers labelled them. They are data, and no evidence."
_LONGEST_CALL = 10_000
_KEPT = 2000  # Characters of a useless answer, for the record.


def openai_model(name: str, models: Models, environ: Mapping[str, str]) -> BaseChatModel:
    from langchain_openai import ChatOpenAI
    from pydantic import SecretStr

    if not environ.get("OPENAI_API_KEY"):
        raise ConfigError(f"The model {name!r} needs OPENAI_API_KEY. For a local server, any value will do.")
    return ChatOpenAI(
        model=name,
        api_key=SecretStr(environ["OPENAI_API_KEY"]),
        base_url=environ.get("OPENAI_BASE_URL") or None,
        timeout=models.timeout,  # Left alone, the client waits for ever.
        max_retries=models.retries,
        max_completion_tokens=models.max_tokens,
    )


class ChatJudge:
    chats = True

    def __init__(self, model: BaseChatModel, nearest: Nearest | None = None, seconds: float = 600) -> None:
        """`seconds` is the deadline for one question, with its retries."""
        self._seconds = seconds
        self._model = model
        self._name = str(getattr(model, "model_name", None) or getattr(model, "model", None) or type(model).__name__)
        self._nearest = nearest or Nearest()
        self._structured = lru_cache(16)(partial(model.with_structured_output, include_raw=True))

    def fingerprint(self, question: Question) -> str:
        schema = json_schema(question.schema)
        return digest([self._name, question.instructions, schema, question.labels, question.examples_version])

    def ask(self, question: Question) -> Verdict:
        usable = [example for example in question.examples if example.label in question.labels]
        examples = self._nearest(usable, " ".join(question.sentences))
        taught = "\n".join(f"{example.label}: {example.text}" for example in examples)
        words = "\n".join(f"message:{n}: {sentence}" for n, sentence in enumerate(question.sentences, 1))
        parts = [question.context, taught and f"{_EXAMPLES}\n{taught}", f"Message\n{words}"]
        prompt = [SystemMessage(question.instructions), HumanMessage("\n\n".join(filter(None, parts)))]
        structured = self._structured(_accepting(question.schema, question.formerly))
        said: dict[str, Any] = {"judge": "chat", "fingerprint": self.fingerprint(question), "model": self._name}
        said["examples"] = [example.id for example in examples]
        said["input_tokens"] = _estimate(*(message.text for message in prompt))
        try:
            result: Any = within(self._seconds, lambda: structured.invoke(prompt))
        except Exception as error:
            return Verdict(**said, failure=_failure(error), raw=str(error)[:_KEPT])

        raw: AIMessage = result["raw"]
        if raw.usage_metadata:
            said["input_tokens"] = raw.usage_metadata["input_tokens"]
            said["output_tokens"] = raw.usage_metadata["output_tokens"]
        if result["parsed"] is None and raw.tool_calls:  # Under a former shape's own name, the parser won't look.
            named = {shape.__name__: shape for shape in question.formerly}.get(raw.tool_calls[0]["name"])
            with suppress(ValueError):
                result["parsed"] = named and named.model_validate(raw.tool_calls[0]["args"])
        if failure := _flaw(raw, result):
            return Verdict(**said, failure=failure, raw=(raw.text or str(raw.tool_calls))[:_KEPT])
        parsed = getattr(result["parsed"], "_former", None) or result["parsed"]
        output = storable(parsed.model_dump(mode="json"))
        label = output.get(question.label_field) or getattr(parsed, question.label_field, None)
        return Verdict(**said, output=output, label=label)

    def choose(self, menu: Menu) -> Move:
        prompt = [SystemMessage(menu.instructions), HumanMessage(menu.context)]
        try:
            reply = within(self._seconds, lambda: self._model.bind_tools(menu.tools, tool_choice="any").invoke(prompt))
        except Exception as error:
            return Move(model=self._name, failure=_failure(error))
        calls = [Call(tool=call["name"], args=storable(call["args"])) for call in reply.tool_calls]
        unreadable = reply.invalid_tool_calls or any(len(canonical(call.args)) > _LONGEST_CALL for call in calls)
        failure = _CUT_OFF if _was_cut_off(reply) else _MALFORMED if unreadable else None
        usage: Any = reply.usage_metadata or {"input_tokens": 0, "output_tokens": 0}
        return Move(
            model=self._name,
            calls=() if failure else tuple(calls),
            failure=failure,
            input_tokens=usage["input_tokens"] or _estimate(f"{menu}"),
            output_tokens=usage["output_tokens"],
        )


@lru_cache(16)
def _accepting(schema: type[BaseModel], formerly: tuple[type[BaseModel], ...]) -> type[BaseModel]:
    """To the model it is `schema`. An answer in a former shape passes too, and is found under `_former`."""

    def __init__(self: Any, /, **said: object) -> None:
        if shape := next((shape for shape in formerly if shape.model_fields.keys() == said.keys()), None):
            self.__setstate__(self.model_construct().__getstate__())
            self._former = shape.model_validate(said)
        else:
            schema.__init__(self, **said)

    members = {"__init__": __init__, "_former": None, "__doc__": schema.__doc__, "__module__": schema.__module__}
    return type(schema.__name__, (schema,), members) if formerly else schema


def _estimate(*texts: str) -> int:
    """A provider that reports no usage must not make a budget endless."""
    return sum(map(len, texts)) // 4


def _was_cut_off(reply: AIMessage) -> bool:
    return bool(
        {reply.response_metadata.get(key) for key in ("finish_reason", "stop_reason")} & {"length", "max_tokens"}
    )


def _flaw(raw: AIMessage, result: Mapping[str, Any]) -> Reason | None:
    if _was_cut_off(raw):
        return _CUT_OFF
    if isinstance(result["parsing_error"], ModelRefusalError):
        return _REFUSAL
    # Two calls in one reply can contradict each other, and the parser would pick the first.
    return _MALFORMED if result["parsed"] is None or len(raw.tool_calls) > 1 else None


def _failure(error: Exception) -> Reason:
    """What was wrong with the answer. Raises `Outage` if there was none."""
    from openai import ContentFilterFinishReasonError, LengthFinishReasonError

    if isinstance(error, LengthFinishReasonError):
        return _CUT_OFF
    if isinstance(error, ModelRefusalError | ContentFilterFinishReasonError):
        return _REFUSAL
    if isinstance(error, ModelInvalidRequestError | ContextOverflowError):
        return Reason(code="model_rejected", text=f"The model's provider rejected the request: {error}"[:300])
    if isinstance(error, ModelAuthenticationError):  # Its message can quote the key.
        raise Outage("The model's provider does not accept the API key.") from None
    if isinstance(error, ValueError) and not getattr(error, "is_retryable", False):
        return _MALFORMED
    raise Outage(f"The model can't be reached: {error}"[:300]) from error
