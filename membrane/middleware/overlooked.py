"""A late outcome stands before the user's new message, where a summary or a trimmed history may leave it out.

It is then moved to the end, within the model's own step, so that no hook shortens or counts that history again. No
middleware knows what those inside it send, so a callback looks at what reaches the model itself.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.tracers.context import register_configure_hook

from membrane.middleware.places import messages_in
from membrane.state.base import Json

_WATCHING: ContextVar["Opening | None"] = ContextVar("watching", default=None)
register_configure_hook(_WATCHING, inheritable=False)


class Opening(BaseCallbackHandler):
    """The late calls and their answers, with which a turn has begun."""

    run_inline = True

    def __init__(self, messages: Sequence[BaseMessage]) -> None:
        self._messages = messages
        self.was_overlooked = False  # By the last model that was asked. An earlier one may only have written a summary.

    def is_in(self, messages: Sequence[BaseMessage]) -> bool:
        return _answered(self._messages) <= _answered(messages)

    @contextmanager
    def watched(self) -> Iterator[None]:
        token = _WATCHING.set(self)
        try:
            yield
        finally:
            _WATCHING.reset(token)

    def on_chat_model_start(self, serialized: Any, messages: list[list[BaseMessage]], **_: Any) -> None:
        self.was_overlooked = not any(map(self.is_in, messages))

    def take_from(self, history: Sequence[BaseMessage]) -> None:
        """What a hook has changed in them stays changed."""
        now = {_key(message): message for message in history if not isinstance(message, RemoveMessage)}
        self._messages = [now.get(_key(message), message) for message in self._messages]

    def before_the_hooks(self, agent: Any, state: Json) -> Iterator[tuple[Runnable[Any, Any], Json]]:
        """Each `before_model` hook with a state of these alone, if they were dropped before all had seen them.

        One may be there to hide something from the model. What it returns is for `take_from`.
        """
        for name, node in () if self.is_in(messages_in(state)) else agent.nodes.items():
            if name.endswith(".before_model"):
                yield node.bound, {**state, "messages": [HumanMessage("", id=uuid.uuid4().hex), *self._messages]}

    def moved_to_the_end(self, history: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The update that does so."""
        own = set(map(_key, self._messages))
        removals = [RemoveMessage(id=message.id) for message in history if _key(message) in own and message.id]
        return [*removals, *(message.model_copy(update={"id": uuid.uuid4().hex}) for message in self._messages)]


def updated(messages: Sequence[BaseMessage], update: Sequence[BaseMessage]) -> list[Any]:
    """A request may have copies of the state's messages, or lack some."""
    new = [message for message in update if not isinstance(message, RemoveMessage)]
    gone = {message.id for message in update} | _answered(new)
    return [*(message for message in messages if not {message.id, _key(message)} & gone - {None}), *new]


def _answered(messages: Sequence[BaseMessage]) -> set[str]:
    return {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}


def _key(message: BaseMessage) -> str | None:
    return message.tool_call_id if isinstance(message, ToolMessage) else message.id
