"""State with reducers, and steps that run side by side, under one seal.

The shell applies a reducer itself and overwrites the key, so that it knows the state that it seals. A step that runs
beside others can't know that. It leaves its update in a sealed envelope, and the step after them all opens those.
"""

import hmac
import secrets
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from copy import copy, deepcopy
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.channels import BinaryOperatorAggregate
from langgraph.config import get_config
from langgraph.types import Overwrite
from pydantic_core import to_jsonable_python

from membrane.errors import InputError
from membrane.nodes.internals import keys
from membrane.state.base import Json, canonical
from membrane.state.case import CaseRow
from membrane.state.graph import BRANCHES

SENT = "__membrane_sent__"  # The key of what a router has sent to a step, in place of the state.

Reducers = Mapping[str, BinaryOperatorAggregate[Any]]


def stored_state(names: Iterable[str], *, with_own_writes: bool = False) -> Json:
    """Of the graph that this node runs in, whatever the node was sent."""
    read, found = get_config()["configurable"][keys.CONFIG_KEY_READ], Json()
    for key in names:
        try:
            found |= read([key], with_own_writes)
        except KeyError:
            continue
    return found


def mark(case: CaseRow, *parts: object) -> str:
    return hmac.new(case.secret.encode(), canonical(to_jsonable_python(parts)), "sha256").hexdigest()[:32]


def envelope(case: CaseRow, seal: object, content: object, *, step: str) -> Json:
    """It holds only for that step, and for the state that has this seal."""
    nonce = secrets.token_hex(4)  # So that a copy of one can be told from a second with the same content.
    return {"step": step, "content": content, "nonce": nonce, "mark": mark(case, seal, step, content, nonce)}


def is_intact(case: CaseRow, seal: object, given: Json) -> bool:
    return hmac.compare_digest(
        canonical(given.get("mark")), canonical(mark(case, seal, *map(given.get, ("step", "content", "nonce"))))
    )


def opened(reducers: Reducers, state: Mapping[str, Any]) -> Json:
    """What the steps that ran side by side have changed."""
    updates = [deepcopy(each["content"]) for each in state.get(BRANCHES) or ()]
    written = Counter(key for update in updates for key in update if key not in reducers)
    if twice := [key for key, count in written.items() if count > 1]:
        raise InputError(
            f"Steps that run side by side all wrote {twice[0]!r}. Give it a reducer, such as operator.add."
        )
    return reduced(reducers, state, updates) | {BRANCHES: None} if updates else {}


def reduced(reducers: Reducers, state: Mapping[str, Any], updates: Sequence[Json]) -> Json:
    """The new value of each key that `updates` name."""
    new: Json = {}
    for key, value in (pair for update in updates for pair in update.items()):
        if key in reducers:
            was = new.get(key, state.get(key))
            channel = _fresh(reducers[key]) if was is None else _fresh(reducers[key]).from_checkpoint(copy(was))
            channel.update([value])
            value = channel.get()
        new[key] = value
    return new


def plain(reducers: Reducers, update: Mapping[str, object]) -> Json:
    """JSON, but for the messages that a reducer takes."""

    def kept(value: object) -> object:
        if isinstance(value, Overwrite):
            return {"__overwrite__": kept(value.value)}
        if isinstance(value, list):
            return [*map(kept, value)]
        return value if isinstance(value, BaseMessage) else to_jsonable_python(value)

    return {key: kept(value) if key in reducers else to_jsonable_python(value) for key, value in update.items()}


def emptied(reducers: Reducers, key: str) -> Any:
    fresh = _fresh(reducers[key]) if key in reducers else None
    return fresh.get() if fresh and fresh.is_available() else None


def _fresh(channel: BinaryOperatorAggregate[Any]) -> BinaryOperatorAggregate[Any]:
    return BinaryOperatorAggregate(channel.typ, channel.operator)


def as_writes(reducers: Reducers, state: Mapping[str, Any], values: Json) -> Json:
    """A key that has no value yet takes its first as it is."""
    overwritten = (reducers.keys() | {BRANCHES}) & state.keys()
    return {key: Overwrite(value) if key in overwritten else value for key, value in values.items()}
