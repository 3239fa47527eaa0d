"""Whom a call is for. LangGraph keeps nothing of that over a pause: a resumed run has the context of whoever resumes.

So what is data is kept with the call. What isn't, such as a connection or a `SecretStr`, is never stored. It has to
come from the process that saw the call, or from a later run of the same requester in which all else is the same.
"""

import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, field, fields, is_dataclass, replace
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache, reduce
from pathlib import PurePath
from typing import Any, Self, cast
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langgraph.graph import START, StateGraph
from langgraph.prebuilt.tool_node import ToolRuntime
from langgraph.runtime import ServerInfo
from pydantic import BaseModel, TypeAdapter
from typing_extensions import TypedDict

from membrane.nodes.internals import keys
from membrane.state.base import Json, digest, storable

ANYBODY = "the agent"  # The requester's name where the application gives none.

RESUMER = "__membrane_resumer"  # In `configurable`: who began a run that goes on as somebody else.
STRANGER = "__membrane_stranger"  # And there: the run is the turn of somebody else, as whom it can't go on.
OUTERMOST = "outermost"  # Kept with a sub-agent's call: its parent's values, if they differ from its own.

_USER = "langgraph_auth_user"
_OF_AN_ASSISTANT = ("assistant_id", "graph_id")
_OF_THE_RUN = {*_OF_AN_ASSISTANT, "thread_id", "run_id", "checkpoint_id", "checkpoint_ns", "checkpoint_map"}
_OF_A_SERVER = ("langgraph_", "x-", "user-agent")  # It sets these anew for each run.
_METADATA = "metadata."  # Before the name of a setting that stands in the config's `metadata`.
# The libraries' own metadata, and what traces one request.
_OF_A_TRACE = re.compile(
    r"l[sc]_|langgraph_|x-|user-agent|membrane_|(.*[_-])?(run|request|trace|span|correlation|session|timestamp)", re.I
)
_COMPARABLE = (str, int, float, Decimal, Enum, UUID, date, time, timedelta, PurePath)


class _Nothing(TypedDict, total=False):
    nothing: None


class _User(dict[str, Any]):
    """As a server gives its user: each field is an item and an attribute."""

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(name)


@dataclass(frozen=True, kw_only=True)
class Requester:
    name: str
    context: Any
    settings: Json  # The application's own part of `configurable` and of `metadata`.
    user: Any  # Whom a server has authenticated,
    assistant: Json = field(default_factory=dict)  # and the ids of the assistant and the graph that they ran there.

    @classmethod
    def of(cls, config: RunnableConfig, name: str) -> Self:
        given = config["configurable"]
        runtime, settings = given[keys.CONFIG_KEY_RUNTIME], {key: given[key] for key in given if _is_own(key)}
        settings |= {f"{_METADATA}{k}": v for k, v in config.get("metadata", {}).items() if _is_own_metadata(k)}
        user = runtime.server_info and runtime.server_info.user
        assistant = {key: str(given[key]) for key in _OF_AN_ASSISTANT if given.get(key)}
        return cls(name=name, context=runtime.context, settings=settings, user=user, assistant=assistant)

    @classmethod
    def restored(cls, name: str, kept: Json, now: "Requester", kind: object, held: "Requester | None") -> Self | None:
        """None if some of it wasn't kept, and `now`, who has the run, can't be shown to be the same in all else.

        `kind` is the class of the agent's context, if that is known. `held` is what this process saw asked. The
        application may have changed those objects since, so they too are compared.
        """
        is_held = bool(held and kept["marks"] == held._marks())
        now = held if held and is_held else now
        is_the_same = now.name == name and (is_held or kept["marks"].items() <= now._marks().items())
        if kept["lacks"] and not (is_the_same and now.settings.keys() >= {*kept["lacks"]}):
            return None
        try:
            context = _adapter(_kind(kept["kind"], type(now.context), kind)).validate_python(kept["whole"])
        except (LookupError, AttributeError, ValueError, TypeError):  # It isn't all data, or a deploy has changed it.
            if not is_the_same:
                return None
            context = now.context
        settings = kept["settings"] | {key: now.settings[key] for key in kept["lacks"]}
        user, assistant = kept["user"] and _User(kept["user"]), kept.get("assistant", {})
        return cls(name=name, context=context, settings=settings, user=user, assistant=assistant)

    def kept(self) -> Json:
        """What is stored of it. Its context is there, as `whole`, only if JSON gives that back as it is."""
        settings = _data_in(self.settings)
        kept: Json = {
            "kind": _name_of(type(self.context)),
            "user": self.user and _data_in(_parts(self.user) | {"identity": self.user.identity}),
            "settings": settings,
            "lacks": sorted(self.settings.keys() - settings.keys()),
            "marks": self._marks(),
        }
        if self.assistant:
            kept["assistant"] = self.assistant
        with suppress(Exception):  # Pydantic has several errors for what it can't take.
            adapter = _adapter(cast(Any, type(self.context)))
            whole = adapter.dump_python(self.context, mode="json", warnings=False)
            if _is_data(whole) and adapter.validate_python(whole) == self.context:
                kept["whole"] = whole
        return kept

    def _marks(self) -> dict[str, str]:
        """A digest of each value, by which a later run shows that it is for the same tenant, say."""
        settings = {key: value for key, value in self.settings.items() if not key.startswith(_OF_A_SERVER)}
        values = {f"context.{name}": value for name, value in _parts(self.context).items()} | settings
        return {storable(name): digest(likeness(value)) for name, value in values.items()}

    def is_as_kept(self, kept: Json | None) -> bool:
        """Whether it is all data, and the same as that."""
        return bool(kept and "whole" in kept and not kept["lacks"] and kept == self.kept())

    def in_place_of(self, resumer: "Requester", own: "Requester") -> "Requester":
        """`own`, with this requester's values wherever it has the resumer's. What code has set on purpose stays."""
        context = self.context if own.context is None or own.context == resumer.context else own.context
        theirs = {key for key, value in resumer.settings.items() if key in own.settings and own.settings[key] == value}
        settings = self.settings | {key: value for key, value in own.settings.items() if key not in theirs}
        return replace(self, context=context, settings=settings)

    def in_settings(self, config: RunnableConfig) -> RunnableConfig:
        given = {k: v for k, v in config.get("configurable", {}).items() if not _is_own(k) and k != _USER}
        metadata = {key: value for key, value in config.get("metadata", {}).items() if not _is_own_metadata(key)}
        for key, value in self.settings.items():
            (metadata if key.startswith(_METADATA) else given)[key.removeprefix(_METADATA)] = value
        given |= self.assistant | ({_USER: self.user} if self.user else {})
        return {**config, "configurable": given, "metadata": metadata | self.assistant}

    def in_config(self, config: RunnableConfig) -> RunnableConfig:
        own, runtime = self.in_settings(config), config["configurable"][keys.CONFIG_KEY_RUNTIME]
        runtime = runtime.override(context=self.context, server_info=self._server(runtime.server_info))
        own["configurable"][keys.CONFIG_KEY_RUNTIME] = runtime
        return own

    def in_runtime(self, runtime: ToolRuntime[Any, Any]) -> ToolRuntime[Any, Any]:
        server = self._server(runtime.server_info)
        return replace(runtime, context=self.context, config=self.in_config(runtime.config), server_info=server)

    def apart(self, work: Callable[[RunnableConfig], object], config: RunnableConfig, store: Any = None) -> None:
        """Calls `work` as this requester, whichever run or sweep is under way.

        It is the one step of a graph that saves nothing, so that all of it finds their runtime, store and config.
        """

        def step(state: _Nothing, config: RunnableConfig) -> None:
            work(config)

        graph = StateGraph(_Nothing).add_node("tools", step).add_edge(START, "tools").compile(store=store)
        Context().run(lambda: graph.invoke({}, self.in_settings(config), context=self.context))

    def _server(self, server: ServerInfo | None) -> ServerInfo | None:
        if server is None and self.user is None and not self.assistant:
            return None
        return replace(server or ServerInfo(assistant_id="", graph_id=""), user=self.user, **self.assistant)


NOBODY = Requester(name="", context=None, settings={}, user=None)  # Whoever has begun a sweep.


def _is_own(key: str) -> bool:
    return not (key.startswith("__") or key in _OF_THE_RUN or key == _USER)


def _is_own_metadata(key: object) -> bool:
    return isinstance(key, str) and _is_own(key) and not _OF_A_TRACE.match(key)


def _is_data(value: object) -> bool:
    """Whether JSON gives it back as it is."""
    if isinstance(value, dict):
        return all(type(key) is str and _is_data(key) and _is_data(item) for key, item in value.items())
    if isinstance(value, list):
        return all(map(_is_data, value))
    if type(value) is float:
        return value - value == 0
    return value is None or type(value) in (bool, int) or (type(value) is str and storable(value) == value)


def _data_in(parts: Json) -> Json:
    return {name: value for name, value in parts.items() if _is_data(name) and _is_data(value)}


def _parts(context: Any) -> Json:
    if isinstance(context, BaseModel | Mapping) or hasattr(context, "keys"):
        return dict(context)
    if is_dataclass(context):
        return {each.name: getattr(context, each.name) for each in fields(context)}
    return dict(getattr(context, "__dict__", {"": context}))


def likeness(value: object, depth: int = 5) -> object:
    """JSON that is equal for equal values. Of a secret, a client and the like, it has only the class."""
    if value is None or isinstance(value, _COMPARABLE):
        return ascii(str(value))
    if depth and isinstance(value, set | frozenset):
        return sorted(str(likeness(item, depth - 1)) for item in value)
    if depth and isinstance(value, list | tuple):
        return [likeness(item, depth - 1) for item in value]
    if depth and (isinstance(value, Mapping | BaseModel) or is_dataclass(value)):
        return {ascii(str(name)): likeness(part, depth - 1) for name, part in _parts(value).items()}
    return type(value).__name__


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _kind(name: str, *likely: object) -> type:
    """The class of that name. It imports nothing."""
    for known in (*likely, type(None)):
        if isinstance(known, type) and _name_of(known) == name:
            return known
    module, _, path = name.partition(":")
    return cast(type, reduce(getattr, path.split("."), sys.modules[module]))


@lru_cache(maxsize=64)
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
