"""The conversation that led to a call, as its card shows it.

A guarded tool's result may be a secret, and an agent may repeat it. So once a conversation has had one, a card shows
only what the user wrote, and which tools were called.
"""

import json
from collections.abc import Collection, Sequence

from langchain_core.messages import BaseMessage, ToolMessage

from membrane.middleware.places import is_the_users

_MESSAGES, _LONGEST_MESSAGE = 30, 2000
_HIDDEN = "[not shown]"


def transcript(
    above: Sequence[BaseMessage], inside: Sequence[BaseMessage], *, guarded: Collection[str], has_a_secret: bool
) -> str:
    """`inside` has a sub-agent's messages, whose user is the agent."""
    said = [(message, "Agent") for message in above] + [(message, "Sub-agent") for message in inside]
    said = [(message, agent) for message, agent in said if message.type != "system"]
    has_a_secret = has_a_secret or any(
        isinstance(message, ToolMessage) and message.name in guarded and message.status != "error"
        for message, _ in said
    )

    def turn(message: BaseMessage, agent: str) -> str:
        is_user = agent == "Agent" and is_the_users(message)
        calls = [
            f"[calls {call['name']}]"
            if has_a_secret or call["name"] in guarded
            else f"[calls {call['name']} {json.dumps(call['args'], default=str, ensure_ascii=False)}]"
            for call in getattr(message, "tool_calls", ())
        ]
        text = _HIDDEN if message.text and has_a_secret and not is_user else message.text
        speakers = {"ai": agent, "human": "User" if is_user else "Summary" if agent == "Agent" else "Agent"}
        return spoken(
            speakers.get(message.type) or message.name or message.type, " ".join(filter(None, [text, *calls]))
        )

    earlier = [f"[{len(said) - _MESSAGES} earlier messages]"] if len(said) > _MESSAGES else []
    return "\n\n".join([*earlier, *(turn(*each) for each in said[-_MESSAGES:])])


def spoken(speaker: str, words: str) -> str:
    """Indented, so that nobody's words can pass for another's turn."""
    cut = words[:_LONGEST_MESSAGE] + ("…" if len(words) > _LONGEST_MESSAGE else "")
    return f"{speaker}: " + "\n    ".join(cut.splitlines())
