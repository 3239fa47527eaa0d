"""A model for LangChain's agents that makes the calls which the user's message lists."""

import json

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from membrane.testing import ScriptedModel


class Obedient(ScriptedModel):
    """After the calls, it repeats what it was told of them."""

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        if isinstance(messages[-1], HumanMessage):
            reply = AIMessage("", tool_calls=json.loads(messages[-1].text))
        else:
            turn = max(at for at, message in enumerate(messages) if isinstance(message, AIMessage))
            reply = AIMessage("\n".join(message.text for message in messages[turn + 1 :]))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def asking(*calls):
    """Each call is an id, a tool's name and its arguments."""
    return {
        "messages": [HumanMessage(json.dumps([{"id": id, "name": name, "args": args} for id, name, args in calls]))]
    }
