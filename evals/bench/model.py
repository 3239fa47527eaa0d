"""A chat model that never errs and never wastes a call, behind OpenAI's protocol.

For Membrane it gives the right verdict. For the agent it takes the shortest correct path:

1. both look-ups, at once;
2. the refund, whose amount it can't know sooner;
3. a one-line reply, which may say "refunded" only once the refund is confirmed;
4. one word, since `create_agent`'s loop ends only on an answer that calls no tool. The lean agent never asks for it.

It takes as long for a long answer as for a short one, and does no reasoning that would be billed.
"""

import json
import re
import time
from hashlib import sha256

from evals.bench.samples import SAMPLES
from evals.peers.models import an_ask, reading
from evals.peers.web import JsonServer


def _phrases(text):
    words = re.findall(r"[^\W\d]+", text.lower())
    return set(zip(words, words[1:], words[2:], strict=False))


class PerfectModel(JsonServer):
    def __init__(self):
        self.delay = 0
        self.exchanges = None  # A list, while they are being recorded.
        self._samples = [(_phrases(f"{sample.subject} {sample.text}"), sample) for sample in SAMPLES]

    def answer(self, method, path, headers, body):
        due = time.monotonic() + self.delay
        request = json.loads(body)
        asked = next(message["content"] for message in reversed(request["messages"]) if message["role"] == "user")
        sample = self._sample_in(asked)
        said = _judge(sample, asked) if "response_format" in request else _act(sample, asked, request["messages"])
        if self.exchanges is not None:
            self.exchanges.append({"body": body.decode(), "answer": said})
        finish = "tool_calls" if "tool_calls" in said else "stop"
        choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": None} | said}
        usage = {"prompt_tokens": 500, "completion_tokens": 50, "total_tokens": 550}  # Stored by both, never reported.
        head = {"id": _id("chatcmpl-", body), "object": "chat.completion", "created": 0, "model": request["model"]}
        time.sleep(max(0, due - time.monotonic()))
        return 200, head | {"choices": [choice], "usage": usage}

    def _sample_in(self, prompt):
        """By its words, so that a side which doesn't show the model the mail gets a wrong answer."""
        seen = _phrases(prompt)
        return max(self._samples, key=lambda known: len(known[0] & seen) / (len(known[0]) + 1))[1]


def _judge(sample, asked):
    lines = {sku: int(number) for number, sku in re.findall(r"line (\d+): .*\((.+)\)", asked)}
    first, *others = range(1, len(re.findall(r"(?m)^message:", asked)) + 1)
    units = [(lines[item["sku"]], item["quantity"]) for item in sample.items]
    ask = an_ask("remedy", *units, clause=sample.clause, sentences=[first])
    return {"content": _compact(reading(ask, no_request=others))}


def _act(sample, asked, messages):
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if not results:
        named = re.search(r"\d{4,}", asked.partition("\n")[2])  # The first line has the date.
        which = {"order": named[0]} if named else {}
        return _calls(asked, get_order=which, get_refunds=which)
    order = json.loads(results[0])["order"]
    if len(results) == 2:
        return _calls(asked, refund={"order": order, "amount": sample.amount})
    if len(results) == 3 and results[2] == "succeeded":
        return _calls(asked, reply={"text": f"Sorry about that. We have refunded {sample.amount} USD for {order}."})
    return {"content": "Done."}


def _calls(asked, **calls):
    functions = [{"name": name, "arguments": _compact(arguments)} for name, arguments in calls.items()]
    return {"tool_calls": [{"id": _id("call_", [asked, f]), "type": "function", "function": f} for f in functions]}


def _id(prefix, seed):
    return prefix + sha256(repr(seed).encode()).hexdigest()[:24]


def _compact(value):
    return json.dumps(value, separators=(",", ":"))
