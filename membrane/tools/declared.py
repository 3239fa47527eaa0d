"""A user's plain functions and LangChain tools, as the executor's tools."""

import inspect
import logging
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, Literal, TypeVar
from zoneinfo import ZoneInfo

from langchain_core.tools import BaseTool
from pydantic import create_model
from pydantic_core import to_jsonable_python

from membrane.errors import ConfigError
from membrane.policy.permission import money_caps
from membrane.state.base import Json, Reason, canonical, digest, storable
from membrane.state.case import CaseRow
from membrane.state.proposal import Action, Effect, EffectState, Proposal, Receipt, Use
from membrane.state.settings import Limits
from membrane.tools.breaker import Breaker
from membrane.tools.tiers import MOST_KEPT, EffectTool, Tool, Uncertain

log = logging.getLogger(__name__)

T = TypeVar("T")
Function = Callable[..., object] | BaseTool

_KEPT = 300  # Characters of an action's result, for the record.


def declared_tool(function: Function, *, tier: Literal[0, 1], scope: Callable[..., bool]) -> Tool:
    _must_be_sound(function, tier, (0, 1), scope)
    breaker = Breaker(name_of(function))

    def run(case: CaseRow, /, **args: object) -> object:
        return storable(to_jsonable_python(breaker.call(lambda: _call(function, args), tries=3)))

    return Tool(
        name=name_of(function),
        tier=tier,
        run=run,
        scope=lambda case, /, **args: _finished(scope(case.sender, **args), scope),
        **_described(function),
    )


@dataclass(frozen=True, kw_only=True)
class Guards:
    """What `kit.action` was told."""

    tier: Literal[2, 3]
    precondition: Callable[..., bool]
    read_back: Callable[..., object] | None
    limits: Limits | None
    timeout: timedelta
    key_lifetime: timedelta
    unique: Callable[..., object] | None


def declared_action(function: Function, guards: Guards, *, graph: str, zone: ZoneInfo) -> EffectTool:
    name, precondition = name_of(function), guards.precondition
    _must_be_sound(function, guards.tier, (2, 3), precondition, guards.read_back, guards.unique)
    if guards.key_lifetime and not (_takes_a_key(function) and guards.key_lifetime > 2 * guards.timeout):
        raise ConfigError(
            f"To be sent again, {name} needs a `key` parameter, and a key_lifetime over twice its timeout."
        )

    described = _described(function)
    arguments = [*described["parameters"].model_fields] if "parameters" in described else []
    for option, guard, first in [
        ("precondition", precondition, 1),
        ("read_back", guards.read_back, 1),
        ("unique", guards.unique, 0),
    ]:
        if guard and (problem := _cannot_take(guard, first, arguments)):
            log.warning("The %s of %s gets all of its arguments, and will fail: %s. Add **_.", option, name, problem)

    def caps(case: CaseRow, action: Action, now: datetime) -> list[Use]:
        if not (guards.limits and action.money):
            return []
        uses = money_caps(guards.limits, action.money, customer=case.sender, now=now, zone=zone)
        return [use.model_copy(update={"resource": f"{graph}:{name}:{use.resource}"}) for use in uses]

    def claims(action: Action) -> list[Use]:
        if guards.unique is None or (key := _finished(guards.unique(**action.args), guards.unique)) is None:
            return []
        excess = Reason(code="done_already", text=f"Another case has already done {name} for the same thing.")
        return [Use(resource=f"{graph}:{name}:{digest(to_jsonable_python(key))}", quantity=1, limit=1, excess=excess)]

    def holds(proposal: Proposal, action: Action, requester: str) -> bool:
        earlier = {"earlier": tuple(takewhile(lambda other: other.name != action.name, proposal.actions))}
        wanted = earlier if "earlier" in inspect.signature(precondition).parameters else {}
        return bool(_finished(precondition(requester, **action.args, **wanted), precondition))

    return EffectTool(
        name=name,
        tier=guards.tier,
        provider=_Function(function, guards.read_back, Breaker(name), guards.timeout, guards.key_lifetime),
        precondition=holds,
        caps=caps,
        claims=claims,
        limits=guards.limits,
        changes_facts=True,
        **described,
    )


@dataclass
class _Function:
    function: Function
    read_back: Callable[..., object] | None
    breaker: Breaker
    timeout: timedelta
    key_lifetime: timedelta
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


def _must_be_sound(function: Function, tier: int, tiers: tuple[int, int], *guards: object) -> None:
    """Each of these would pass for a success: a coroutine that nobody awaits, and an error that became a result."""
    wrapped = isinstance(function, BaseTool)
    if tier not in tiers:
        raise ConfigError(f"The tier of {name_of(function)} must be {tiers[0]} or {tiers[1]}.")
    if any(map(inspect.iscoroutinefunction, (function, *guards))) or (
        wrapped and getattr(function, "func", True) is None
    ):
        raise ConfigError(f"{name_of(function)} and its checks must be plain functions, not async ones.")
    if isinstance(function, BaseTool) and (function.handle_tool_error or function.handle_validation_error):
        raise ConfigError(f"{name_of(function)} must raise its errors. Turn its handle_…_error options off.")


def _cannot_take(guard: Callable[..., object], positional: int, arguments: list[str]) -> TypeError | None:
    try:
        inspect.signature(guard).bind_partial(*[None] * positional, **dict.fromkeys(arguments))
    except TypeError as error:
        return error
    return None


def name_of(function: Function | str) -> str:
    if isinstance(function, str):
        return function
    return function.name if isinstance(function, BaseTool) else str(function.__name__)


def _described(function: Function) -> dict[str, Any]:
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


def _call(function: Function, args: Json, key: str | None = None) -> object:
    if key and _takes_a_key(function):
        args = {**args, "key": key}
    return _finished(function.invoke(args) if isinstance(function, BaseTool) else function(**args), function)


def _takes_a_key(function: Function) -> bool:
    return "key" in (function.args if isinstance(function, BaseTool) else inspect.signature(function).parameters)


def _finished(result: T, function: object) -> T:
    """A plain decorator hides an async function from `_must_be_sound`, but not what that returns."""
    if inspect.iscoroutine(result):
        result.close()
    if inspect.isawaitable(result) or inspect.isasyncgen(result) or isinstance(result, Future):
        name = getattr(function, "name", None) or getattr(function, "__name__", "A check")
        raise Uncertain(f"{name} returned async work that nobody awaits. Make it, and what it wraps, a plain function.")
    return result
