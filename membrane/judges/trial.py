"""Trying a model for `membrane doctor`. When it refuses, other settings are tried until one works."""

import json
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from membrane.errors import ConfigError, Outage
from membrane.judges import providers
from membrane.judges.calls import CUT_OFF, Rejected
from membrane.judges.chat import ChatJudge
from membrane.state.base import Json, Reason
from membrane.state.health import Health, Remarks
from membrane.state.loop import Menu
from membrane.state.settings import Models
from membrane.state.verdict import Question

_Test = Callable[[ChatJudge], Reason | None]

_IN_SHAPE = "answered a made-up request in the right shape."
_NUMBER = {"type": "object", "properties": {"number": {"type": "string"}}, "required": ["number"]}
_MENU = Menu(
    instructions="You look into a shop's support tickets. Answer only by calling a tool.",
    context="Request from a customer\n> Where is my order 1001?",
    tools=[
        {
            "type": "function",
            "function": {"name": "read_order", "description": "Reads an order.", "parameters": _NUMBER},
        }
    ],
)
_NO_CALL = Reason(code="no_call", text="It answered in words, and called no tool.")
_SHORTER: Json = {"max_tokens": 4000}
_FOR_THE_SCHEMA: list[Json] = [
    *({"structured_output": method} for method in ("json_schema", "function_calling", "json_mode")),
    _SHORTER,
]
_FOR_A_TOOL: list[Json] = [
    {"tool_choice": "auto"},
    {"options": {"use_responses_api": True}},
    {"options": {"use_responses_api": False}},
    {"options": {"reasoning_effort": "none"}},
    _SHORTER,
]
_REMEDIES = {
    CUT_OFF.code: "Raise max_tokens under [models].",
    "prompt_cut": "On Ollama, name it as ollama:MODEL, and raise num_ctx under [models.options].",
}


def try_model(name: str, models: Models, environ: Mapping[str, str], question: Question) -> Remarks:
    trial = _Trial(name, models.of(name).model_copy(update={"retries": 0}), environ)
    try:
        if (trial.judge({}).model.profile or {}).get("status") == "deprecated":
            yield "warning", f"{name} is being retired. Name a current one under [models]."
        why = trial.trouble(lambda judge: judge.ask(question).failure, _FOR_THE_SCHEMA)
        yield ("failed", f"{name} can't read a mail. {why}") if why else ("ok", f"{name} {_IN_SHAPE}")
        if not trial.is_incurable:
            why = trial.trouble(_calls_a_tool, _FOR_A_TOOL)
            is_needed = name == (environ.get("MEMBRANE_MODEL") or models.strong or name)
            state: Health = "failed" if is_needed else "warning"
            yield (
                (state, f"{name} can't look into a support ticket. {why}") if why else ("ok", f"{name} called a tool.")
            )
    except Outage as error:
        yield "failed", f"{name}: {str(error).rstrip('.')}. {trial.what_to_check}"
    except ConfigError as error:
        yield "failed", str(error)


@dataclass
class _Trial:
    name: str
    models: Models  # With each cure that has been found so far.
    environ: Mapping[str, str]
    is_incurable: bool = False

    @property
    def what_to_check(self) -> str:
        provider = providers.PROVIDERS[kind := providers.split(self.name)[0]]
        variables = ", ".join([*provider.keys[:1], *provider.variables.values()]) or "its key"
        return (
            f"Check {variables} and the model's name{', and that `ollama pull` has fetched it' * (kind == 'ollama')}."
        )

    def judge(self, change: Json) -> ChatJudge:
        return ChatJudge.named(self.name, self.models.changed(change), self.environ)

    def trouble(self, test: _Test, cures: list[Json]) -> str | None:
        if (failure := self._attempt(test, {})) is None:
            return None
        text = f"{failure.text.rstrip('.')}."
        if failure.code in _REMEDIES:
            return f"{text} {_REMEDIES[failure.code]}"
        for cure in cures:
            with suppress(Outage, ConfigError):  # Such as an option that this provider lacks.
                if self.models.changed(cure) != self.models and self._attempt(test, cure) is None:
                    self.models = self.models.changed(cure)
                    return f"{text} It works with {_as_toml(cure)} under [models.only.{json.dumps(self.name)}]."
        self.is_incurable = True
        return f"{text} No other setting that was tried cures it. {self.what_to_check}"

    def _attempt(self, test: _Test, change: Json) -> Reason | None:
        try:
            with warnings.catch_warnings(action="ignore"):  # They are about what we try, and not the operator's.
                return test(self.judge(change))
        except Rejected as error:
            return Reason(code="rejected", text=str(error))


def _calls_a_tool(judge: ChatJudge) -> Reason | None:
    move = judge.choose(_MENU)
    return move.failure or (None if move.calls else _NO_CALL)


def _as_toml(cure: Json) -> str:
    ((key, value),) = cure.items()
    return f"{key}.{_as_toml(value)}" if isinstance(value, dict) else f"{key} = {json.dumps(value)}"
