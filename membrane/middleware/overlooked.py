"""A late outcome stands before the user's new message, where a summary or a trimmed history may leave it out.

No middleware knows what those inside it send, so a callback looks at what reaches the model itself.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage, RemoveMessage, ToolMessage
from langchain_core.tracers.context import register_configure_hook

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

    def moved_to_the_end(self, history: Sequence[BaseMessage]) -> list[BaseMessage]:
        """The update that does so. What a hook has changed in them stays changed."""
        now = {_key(message): message for message in history}
        kept = [now.get(_key(message)) for message in self._messages]
        removals = [RemoveMessage(id=message.id) for message in kept if message and message.id]
        moved = (message or first for message, first in zip(kept, self._messages, strict=True))
        return [*removals, *(message.model_copy(update={"id": uuid.uuid4().hex}) for message in moved)]


def _answered(messages: Sequence[BaseMessage]) -> set[str]:
    return {message.tool_call_id for message in messages if isinstance(message, ToolMessage)}


def _key(message: BaseMessage) -> str | None:
    return message.tool_call_id if isinstance(message, ToolMessage) else message.id
