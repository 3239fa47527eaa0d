"""Scripted models. They test logic and the wire, and say nothing about any real model."""

import json
from collections import deque

from evals.peers.web import JsonServer


class ScriptedOpenAI(JsonServer):
    """Chat completions, for the real `ChatOpenAI` client."""

    def __init__(self):
        self.requests = []
        self._replies = deque()

    def reply(self, content, *, finish_reason="stop", refusal=None):
        message = {"role": "assistant", "refusal": refusal}
        message["content"] = json.dumps(content) if isinstance(content, dict) else content
        choice = {"index": 0, "finish_reason": finish_reason, "message": message}
        usage = {"prompt_tokens": 300, "completion_tokens": 40, "total_tokens": 340}
        body = {"id": "1", "object": "chat.completion", "created": 0, "model": "scripted", "usage": usage}
        self._replies.append((200, body | {"choices": [choice]}))

    def call(self, tool, **arguments):
        self.reply(None, finish_reason="tool_calls")
        call = {"id": "1", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self._replies[-1][1]["choices"][0]["message"]["tool_calls"] = [call]

    def fail(self, status, message="A fault."):
        self._replies.append((status, {"error": {"message": message}}))

    def answer(self, method, path, headers, body):
        self.requests.append(json.loads(body))
        return self._replies.popleft() if self._replies else (500, {"error": {"message": "No reply is scripted."}})


def an_ask(kind="remedy", *items, **changes):
    """One ask of a reading. Each item is a line's number and a count. By default one mug came broken."""
    remedy = kind == "remedy"
    return {
        "sentences": [1],
        "kind": kind,
        "order": "",
        "items": [{"line": line, "quantity": count} for line, count in items or [(1, 1)] * remedy],
        "clause": "damaged_in_transit" if remedy else "none",
        "wishes": [],
        "part": False,
        "pleads": False,
        "detail": "",
        "address": None,
        "missing": [],
        "confidence": "high",
    } | changes


def reading(*asks, **changes):
    return {"language": "en", "flags": [], "asks": list(asks or [an_ask()]), "no_request": []} | changes


def new_address(**changes):
    parts = {"street": "12 Elm St", "postcode": "43004", "city": "Columbus", "region": "OH"}
    return {"name": "", "extra": "", "country": ""} | parts | changes
