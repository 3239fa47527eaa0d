"""A model server that gives the stored answer to exactly the request that it was stored for."""

import json

from evals.peers.web import JsonServer
from evals.week.shop import HERE
from membrane.state.base import digest

ANSWERS = HERE / "answers.jsonl"


class Recorded(JsonServer):
    def __init__(self, file=ANSWERS):
        lines, self.file = file.read_text(encoding="utf-8").splitlines() if file.exists() else [], file
        self.answers = {stored["prompt"]: stored["answer"] for stored in map(json.loads, lines)}
        self.asked = []
        self.unanswered = {}

    def answer(self, method, path, headers, body):
        sent = json.loads(body)
        request = {name: sent[name] for name in ("messages", "response_format", "tools") if name in sent}
        self.asked.append(key := digest(request)[:12])
        message = {"role": "assistant", "content": None}
        if key not in self.answers:
            self.unanswered[key], message["refusal"] = request, "No answer is stored."
        elif "tools" in request:
            message["tool_calls"] = [
                {"id": str(n), "type": "function", "function": {**call, "arguments": json.dumps(call["arguments"])}}
                for n, call in enumerate(self.answers[key])
            ]
        else:
            message["content"] = json.dumps(self.answers[key])
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return 200, {"id": "1", "object": "chat.completion", "created": 0, "model": "recorded", "choices": [choice]}

    def take(self, folder):
        """Each `KEY.answer.json` there."""
        for path in folder.glob("*.answer.json"):
            self.answers[path.name.partition(".")[0]] = json.loads(path.read_text(encoding="utf-8"))

    def ask_for_the_rest(self, folder):
        for key, request in self.unanswered.items():
            (folder / f"{key}.json").write_text(json.dumps(request, ensure_ascii=False), encoding="utf-8")

    def keep_those_used(self):
        used = [{"prompt": key, "answer": self.answers[key]} for key in sorted(set(self.asked) & self.answers.keys())]
        self.file.write_text("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in used), encoding="utf-8")
