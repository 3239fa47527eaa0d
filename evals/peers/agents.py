"""A model for LangChain's agents that makes the calls which the user's message lists."""

import json

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from membrane.testing import ScriptedModel


class Obedient(ScriptedModel):
    """After the calls, it repeats what it was told of them. Like a provider, it refuses a call that has no answer."""

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        if unanswered := _unanswered(messages):
            raise ValueError(f"400: these tool calls have no tool message: {unanswered}")
        last = messages[-1]
        if not isinstance(last, HumanMessage):
            turn = max(at for at, message in enumerate(messages) if isinstance(message, AIMessage))
            reply = AIMessage("\n".join(message.text for message in messages[turn + 1 :]))
        elif last.text.startswith("[{"):
            reply = AIMessage("", tool_calls=json.loads(last.text))
        else:  # It is only chat, so it repeats the last that it has heard from a tool.
            reply = AIMessage(next((each.text for each in reversed(messages) if isinstance(each, ToolMessage)), "Hi."))
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _unanswered(messages):
    missing, open_ = [], []
    for message in [*messages, None]:
        if isinstance(message, ToolMessage):
            open_ = [call for call in open_ if call != message.tool_call_id]
        else:
            missing, open_ = missing + open_, [call["id"] for call in getattr(message, "tool_calls", ())]
    return missing


def listing(*calls):
    """Each call is an id, a tool's name and its arguments."""
    return json.dumps([{"id": id, "name": name, "args": args} for id, name, args in calls])


def asking(*calls):
    return {"messages": [HumanMessage(listing(*calls))]}
