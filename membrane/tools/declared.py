"""A user's plain functions and LangChain tools, as the executor's tools."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Any, Literal
from zoneinfo import ZoneInfo

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langsmith import tracing_context
from pydantic import create_model
from pydantic_core import to_jsonable_python

from membrane.errors import ConfigError
from membrane.policy.permission import money_caps
from membrane.state.base import Json, Reason, canonical, digest, storable
from membrane.state.case import CaseRow
from membrane.state.proposal import Action, Effect, EffectState, Proposal, Receipt, Use
from membrane.state.settings import Limits
from membrane.state.tool_calls import TOOL_CALLS
from membrane.tools.awaiting import finished
from membrane.tools.breaker import Breaker
from membrane.tools.credentials import minted, without
from membrane.tools.tiers import MOST_KEPT, EffectTool, Provider, Tool

log = logging.getLogger(__name__)

Check = Callable[..., bool | Awaitable[bool]]
Function = Callable[..., object] | BaseTool

_CREDENTIAL = "credential"
_KEPT = 300  # Characters of an action's result, for the record.


def declared_tool(function: Function, *, tier: Literal[0, 1], scope: Check, undo: Callable[..., object] | None) -> Tool:
    _must_be_sound(function, tier, (0, 1))
    if undo and tier != 1:
        raise ConfigError(f"{name_of(function)} has an undo, so its tier must be 1.")
    breaker = Breaker(name_of(function))

    def run(case: CaseRow, /, **args: object) -> object:
        return storable(to_jsonable_python(breaker.call(lambda: _call(function, args), tries=3)))

    return Tool(
        name=name_of(function),
        tier=tier,
        run=run,
        scope=lambda case, /, **args: finished(scope(case.sender, **args)),
        undo=undo and (lambda result, /, **args: finished(undo(result, **args))),
        **_described(function),
    )


@dataclass(frozen=True, kw_only=True)
class ActionSpec:
    """The rules of a user's action, as `kit.action` or `MembraneMiddleware` was told them."""

    tier: Literal[2, 3]
    precondition: Check
    read_back: Callable[..., object] | None = None
    limits: Limits | None = None
    timeout: timedelta = timedelta(0)
    key_lifetime: timedelta = timedelta(0)
    unique: Callable[..., object] | None = None
    credential: Callable[..., object] | None = None

    def as_a_tool(self, name: str, provider: Provider, *, graph: str, zone: ZoneInfo) -> EffectTool:
        """For the executor. An agent's call keeps its tool's arguments beside others of its own."""

        def arguments(action: Action) -> Json:
            return dict(action.args["arguments"] if graph == TOOL_CALLS else action.args)

        def holds(proposal: Proposal, action: Action, requester: str) -> bool:
            earlier = {"earlier": tuple(takewhile(lambda other: other.name != action.name, proposal.actions))}
            wanted = earlier if "earlier" in inspect.signature(self.precondition).parameters else {}
            return bool(finished(self.precondition(requester, **arguments(action), **wanted)))

        def caps(case: CaseRow, action: Action, now: datetime) -> list[Use]:
            """Each action of each graph has caps of its own."""
            if not (self.limits and action.money):
                return []
            uses = money_caps(self.limits, action.money, customer=case.sender, now=now, zone=zone)
            return [use.model_copy(update={"resource": f"{graph}:{name}:{use.resource}"}) for use in uses]

        def claims(action: Action) -> list[Use]:
            """No two cases may do it for the same key, unless a person knew of those that came before."""
            if (key := self.unique and finished(self.unique(**arguments(action)))) is None:
                return []
            known = action.args.get("namesakes", 0) if graph == TOOL_CALLS else 0
            excess = Reason(code="done_already", text=f"Another case has already done {name} for the same thing.")
            resource = f"{graph}:{name}:{digest(to_jsonable_python(key))}"
            return [Use(resource=resource, quantity=1, limit=known + 1, excess=excess)]

        return EffectTool(
            name=name,
            tier=self.tier,
            provider=provider,
            precondition=holds,
            caps=caps,
            reserves=claims,
            limits=self.limits,
        )


def declared_action(function: Function, spec: ActionSpec, *, graph: str, zone: ZoneInfo) -> EffectTool:
    name, precondition = name_of(function), spec.precondition
    _must_be_sound(function, spec.tier, (2, 3))
    if spec.key_lifetime and not (_takes(function, "key") and spec.key_lifetime > 2 * spec.timeout):
        raise ConfigError(
            f"To be sent again, {name} needs a `key` parameter, and a key_lifetime over twice its timeout."
        )

    if spec.credential and not _takes(function, _CREDENTIAL):
        raise ConfigError(f"To be given its secret, {name} needs a `{_CREDENTIAL}` parameter.")

    described = _described(function, *[_CREDENTIAL] * bool(spec.credential))
    arguments = [*described["parameters"].model_fields] if "parameters" in described else []
    for option, guard, first in [
        ("precondition", precondition, 1),
        ("read_back", spec.read_back, 1),
        ("unique", spec.unique, 0),
        (_CREDENTIAL, spec.credential, 1),
    ]:
        if guard and (problem := _cannot_take(guard, first, arguments)):
            log.warning("The %s of %s gets all of its arguments, and will fail: %s. Add **_.", option, name, problem)

    provider = _Function(function, spec.read_back, spec.credential, Breaker(name), spec.timeout, spec.key_lifetime)
    return replace(spec.as_a_tool(name, provider, graph=graph, zone=zone), changes_facts=True, **described)


@dataclass
class _Function:
    function: Function
    read_back: Callable[..., object] | None
    credential: Callable[..., object] | None
    breaker: Breaker
    timeout: timedelta
    key_lifetime: timedelta
    polled: bool = False

    def send(self, effect: Effect) -> Receipt:
        with minted(self.credential, effect) as secret:
            args = effect.action.args | ({_CREDENTIAL: secret} if secret else {})
            result = self.breaker.call(lambda: _call(self.function, args, effect.id))
        detail = without(secret, "" if result is None else str(result))[:_KEPT]
        return Receipt(state=EffectState.SUCCEEDED, detail=detail, result=without(secret, kept(result)))

    def find(self, effect: Effect) -> Receipt | None:
        found = self.read_back and finished(self.read_back(effect.id, **effect.action.args))
        return Receipt(state=EffectState.SUCCEEDED, detail="Read back.", result=kept(found)) if found else None


def kept(result: object) -> object:
    """The action has happened, so a result that can't be stored is only left out."""
    try:
        plain = storable(to_jsonable_python(result, inf_nan_mode="null"))
    except ValueError:
        return None
    return plain if len(canonical(plain)) <= MOST_KEPT else None


def _must_be_sound(function: Function, tier: int, tiers: tuple[int, int]) -> None:
    """An error that became a result would pass for a success."""
    if tier not in tiers:
        raise ConfigError(f"The tier of {name_of(function)} must be {tiers[0]} or {tiers[1]}.")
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


def _described(function: Function, *hidden: str) -> dict[str, Any]:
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
    fields = {name: field for name, field in fields.items() if name not in ("key", *hidden)}
    return {"description": description, "parameters": create_model("Arguments", **fields)}


def _call(function: Function, args: Json, key: str | None = None) -> object:
    if key and _takes(function, "key"):
        args = {**args, "key": key}
    if not isinstance(function, BaseTool):
        return finished(function(**args))
    is_async = getattr(function, "func", True) is None
    with tracing_context(enabled=False) if _CREDENTIAL in args else nullcontext():
        config: RunnableConfig = {"callbacks": []} if _CREDENTIAL in args else {}
        return finished(function.ainvoke(args, config) if is_async else function.invoke(args, config))


def _takes(function: Function, name: str) -> bool:
    return name in (function.args if isinstance(function, BaseTool) else inspect.signature(function).parameters)
