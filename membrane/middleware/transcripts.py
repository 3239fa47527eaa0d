"""The conversation that led to a call, as its card shows it.

A tool's result may be a secret, and an agent may repeat it. So once a conversation has had one, a card shows only what
the user wrote, and which tools were called.
"""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from membrane.middleware.places import is_the_users

_MESSAGES, _LONGEST_MESSAGE = 30, 2000
_HIDDEN = "[not shown]"


def transcript(above: Sequence[BaseMessage], inside: Sequence[BaseMessage], *, hides: bool) -> str:
    """`inside` has a sub-agent's messages, whose user is the agent."""
    said = [(message, "Agent") for message in above] + [(message, "Sub-agent") for message in inside]
    said = [(message, agent) for message, agent in said if message.type != "system"]

    def turn(message: BaseMessage, agent: str) -> str:
        is_user = agent == "Agent" and is_the_users(message)
        speakers = {"ai": agent, "human": "User" if is_user else "Summary" if may_hold_a_result(message) else "Agent"}
        text = _HIDDEN if message.text and hides and not is_user else message.text
        calls = [f"[calls {call['name']}]" for call in getattr(message, "tool_calls", ())]
        return spoken(speakers.get(message.type) or message.name or message.type, " ".join([text, *calls]).strip())

    earlier = [f"[{len(said) - _MESSAGES} earlier messages]"] if len(said) > _MESSAGES else []
    return "\n\n".join([*earlier, *(turn(*each) for each in said[-_MESSAGES:])])


def may_hold_a_result(message: BaseMessage) -> bool:
    """A summary may have taken one's place."""
    return message.type == "tool" or (message.type == "human" and not is_the_users(message))


def spoken(speaker: str, words: str) -> str:
    """Indented, so that nobody's words can pass for another's turn."""
    cut = words[:_LONGEST_MESSAGE] + ("…" if len(words) > _LONGEST_MESSAGE else "")
    return f"{speaker}: " + "\n    ".join(cut.splitlines())
