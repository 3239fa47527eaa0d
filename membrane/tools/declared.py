"""A user's plain functions and LangChain tools, as the executor's tools."""

import inspect
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import timedelta
from itertools import takewhile
from typing import Any, Literal, TypeVar

from langchain_core.tools import BaseTool
from pydantic import create_model
from pydantic_core import to_jsonable_python

from membrane.errors import ConfigError
from membrane.state.base import Json, canonical, storable
from membrane.state.case import CaseRow
from membrane.state.proposal import Action, Effect, EffectState, Proposal, Receipt
from membrane.state.settings import Limits
from membrane.tools.breaker import Breaker
from membrane.tools.tiers import MOST_KEPT, EffectTool, Tool, Uncertain

T = TypeVar("T")

_KEPT = 300  # Characters of an action's result, for the record.


def own_tool(function: Any, *, tier: Literal[0, 1], scope: Callable[..., bool]) -> Tool:
    _must_be_sound(function, tier, (0, 1), scope)
    breaker = Breaker(_name(function))

    def run(case: CaseRow, /, **args: object) -> object:
        return storable(to_jsonable_python(breaker.call(lambda: _call(function, args), tries=3)))

    return Tool(
        name=_name(function),
        tier=tier,
        run=run,
        scope=lambda case, /, **args: _finished(scope(case.sender, **args), scope),
        **_described(function),
    )


def own_action(
    function: Any,
    tier: Literal[2, 3],
    precondition: Callable[..., bool],
    read_back: Callable[..., object] | None,
    limits: Limits | None,
    timeout: float,
) -> EffectTool:
    _must_be_sound(function, tier, (2, 3), precondition, read_back)

    def holds(proposal: Proposal, action: Action, requester: str) -> bool:
        earlier = {"earlier": tuple(takewhile(lambda other: other.name != action.name, proposal.actions))}
        wanted = earlier if "earlier" in inspect.signature(precondition).parameters else {}
        return bool(_finished(precondition(requester, **action.args, **wanted), precondition))

    return EffectTool(
        name=_name(function),
        tier=tier,
        provider=_Function(function, read_back, Breaker(_name(function)), timedelta(seconds=timeout)),
        precondition=holds,
        caps=lambda case, action, now: [],
        limits=limits,
        changes_facts=True,
        **_described(function),
    )


@dataclass
class _Function:
    function: Any
    read_back: Callable[..., object] | None
    breaker: Breaker
    timeout: timedelta
    key_lifetime: timedelta = timedelta(0)  # Nothing says that it honours a key, so it is never sent twice.
    polled: bool = False

    def send(self, effect: Effect) -> Receipt:
        result = self.breaker.call(lambda: _call(self.function, effect.action.args, effect.id))
        detail = "" if result is None else str(result)[:_KEPT]
        return Receipt(state=EffectState.SUCCEEDED, detail=detail, result=_kept(result))

    def find(self, effect: Effect) -> Receipt | None:
        found = self.read_back and _finished(self.read_back(effect.id, **effect.action.args), self.read_back)
        return Receipt(state=EffectState.SUCCEEDED, detail="Read back.", result=_kept(found)) if found else None


def _kept(result: object) -> object:
    """The action has happened, so a result that can't be stored is only left out."""
    try:
        plain = storable(to_jsonable_python(result, inf_nan_mode="null"))
    except ValueError:
        return None
    return plain if len(canonical(plain)) <= MOST_KEPT else None


def _must_be_sound(function: Any, tier: int, tiers: tuple[int, int], *guards: object) -> None:
    """Each of these would pass for a success: a coroutine that nobody awaits, and an error that became a result."""
    wrapped = isinstance(function, BaseTool)
    if tier not in tiers:
        raise ConfigError(f"The tier of {_name(function)} must be {tiers[0]} or {tiers[1]}.")
    if any(map(inspect.iscoroutinefunction, (function, *guards))) or (
        wrapped and getattr(function, "func", True) is None
    ):
        raise ConfigError(f"{_name(function)} and its checks must be plain functions, not async ones.")
    if wrapped and (function.handle_tool_error or function.handle_validation_error):
        raise ConfigError(f"{_name(function)} must raise its errors. Turn its handle_…_error options off.")


def _name(function: Any) -> str:
    return function.name if isinstance(function, BaseTool) else str(function.__name__)


def _described(function: Any) -> dict[str, Any]:
    """For a model: the docstring, and the parameters with their annotations. `key` is not the model's to give."""
    fields: dict[str, Any] = {}
    if isinstance(function, BaseTool):
        description = function.description
        schema: Any = function.get_input_schema()
        fields = {name: (field.annotation, field) for name, field in schema.model_fields.items()}
    else:
        description = inspect.getdoc(function) or ""
        for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                return {"description": description}
            given = [parameter.annotation, parameter.default]
            fields[name] = (
                Any if given[0] is parameter.empty else given[0],
                ... if given[1] is parameter.empty else given[1],
            )
    fields.pop("key", None)
    return {"description": description, "parameters": create_model("Arguments", **fields)}


def _call(function: Any, args: Json, key: str | None = None) -> object:
    wrapped = isinstance(function, BaseTool)
    if key and "key" in (function.args if wrapped else inspect.signature(function).parameters):
        args = {**args, "key": key}
    return _finished(function.invoke(args) if wrapped else function(**args), function)


def _finished(result: T, function: Any) -> T:
    """A plain decorator hides an async function from `_must_be_sound`, but not what that returns."""
    if inspect.iscoroutine(result):
        result.close()
    if inspect.isawaitable(result) or inspect.isasyncgen(result) or isinstance(result, Future):
        name = getattr(function, "name", None) or getattr(function, "__name__", "A check")
        raise Uncertain(f"{name} returned async work that nobody awaits. Make it, and what it wraps, a plain function.")
    return result
