"""Trying a model for `membrane doctor`. When it refuses, other settings are tried until one works."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date

from membrane.errors import ConfigError, Outage
from membrane.judges import providers
from membrane.judges.calls import CUT_OFF, Rejected
from membrane.judges.chat import ChatJudge
from membrane.judges.retirement import shutdown_of
from membrane.state.base import Json, Reason
from membrane.state.health import Health, Remarks
from membrane.state.loop import Menu
from membrane.state.settings import Models
from membrane.state.verdict import Question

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
    {"options": {"reasoning_effort": "none"}},
    _SHORTER,
]
_REMEDIES = {
    CUT_OFF.code: "Raise max_tokens under [models].",
    "prompt_cut": "On Ollama, name it as ollama:MODEL, and raise num_ctx under [models.options].",
}


def try_model(name: str, models: Models, environ: Mapping[str, str], question: Question, today: date) -> Remarks:
    if shutdown := shutdown_of(name):
        when = "was to be" if shutdown <= today else "will be"
        yield "warning", f"{name} is retired, and {when} shut down on {shutdown}. Name a current one under [models]."
    models = models.of(name).model_copy(update={"retries": 0})

    def attempt(test: Callable[[ChatJudge], Reason | None], change: Json) -> Reason | None:
        try:
            return test(ChatJudge.named(name, models.changed(change), environ))
        except Rejected as error:
            return Reason(code="rejected", text=str(error))

    def trouble(test: Callable[[ChatJudge], Reason | None], cures: list[Json]) -> str | None:
        if (failure := attempt(test, {})) is None:
            return None
        if failure.code in _REMEDIES:
            return f"{failure.text} {_REMEDIES[failure.code]}"
        for cure in cures:
            with suppress(Outage, ConfigError):  # Such as an option that this provider lacks.
                if models.changed(cure) != models and attempt(test, cure) is None:
                    return f"{failure.text} It works with {_as_toml(cure)} under [models.only.{json.dumps(name)}]."
        return f"{failure.text} No other setting that was tried cures it, so choose another model."

    try:
        if not shutdown and (ChatJudge.named(name, models, environ).model.profile or {}).get("status") == "deprecated":
            yield "warning", f"{name} is being retired. Name a current one under [models]."
        if why := trouble(lambda judge: judge.ask(question).failure, _FOR_THE_SCHEMA):
            yield "failed", f"{name} can't read a mail. {why}"
        else:
            yield "ok", f"{name} answered a made-up request in the right shape."
        yield _of_tools(name, trouble, is_needed=name == (environ.get("MEMBRANE_MODEL") or models.strong or name))
    except Outage as error:
        provider = providers.PROVIDERS[providers.split(name)[0]]
        variables = "".join(f"{variable}, " for variable in (*provider.keys[:1], *provider.variables.values()))
        yield "failed", f"{name}: {error} Check {variables.removesuffix(', ') or 'its key'} and the model's name."
    except ConfigError as error:
        yield "failed", str(error)


def _of_tools(name: str, trouble: Callable[..., str | None], *, is_needed: bool) -> tuple[Health, str]:
    if why := trouble(_calls_a_tool, _FOR_A_TOOL):
        return ("failed" if is_needed else "warning"), f"{name} can't look into a support ticket. {why}"
    return "ok", f"{name} called a tool."


def _calls_a_tool(judge: ChatJudge) -> Reason | None:
    move = judge.choose(_MENU)
    return move.failure or (None if move.calls else _NO_CALL)


def _as_toml(cure: Json) -> str:
    ((key, value),) = cure.items()
    return f"{key}.{_as_toml(value)}" if isinstance(value, dict) else f"{key} = {json.dumps(value)}"
