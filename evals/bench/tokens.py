"""Model calls and tokens, counted on the bodies that the real `ChatOpenAI` client sent, over every sample.

A request's tokens are those of each message's role, text and tool calls, and of its tool and response schemas as
compact JSON. The protocol's own punctuation, ids and escapes are left out, since no model is shown them and the agent
sends more of them. The bodies are also counted verbatim, for comparison. No provider's cache is allowed for, which
would make the agent's repeated prefix cheaper if it were long enough.

The tokenizer is a chat model's byte-level BPE. `BENCH_TOKENIZER` names another on the Hugging Face Hub.
"""

import json
import os

from tokenizers import Tokenizer

from evals.bench.samples import SAMPLES
from evals.bench.table import Row, versus, versus_each

TOKENIZER = os.environ.get("BENCH_TOKENIZER", "HuggingFaceTB/SmolLM2-135M-Instruct")


def calls(bench):
    count = bench.scaled(20)
    with bench.sides(count, count) as sides:
        for kind, most in [("mail", 1), ("form", 0)]:
            ours, agent, _, lean = (max(len(bench.peers.exchanges(side.run)) for _ in range(count)) for side in sides)
            theirs = f"{agent} (lean: {lean})"
            yield Row(f"model calls for a {kind}", str(ours), theirs, ours / agent, most, count=ours)


def tokens(bench):
    tokenizer, count = Tokenizer.from_pretrained(TOKENIZER), bench.scaled(len(SAMPLES))
    with bench.sides(count) as sides:
        logs = [[one for _ in range(count) for one in bench.peers.exchanges(side.run)] for side in sides]

    def mean(texts_of):
        texts = ([text for exchange in log for text in texts_of(exchange)] for log in logs)
        return [sum(len(tokenizer.encode(text, add_special_tokens=False)) for text in side) / count for side in texts]

    yield from versus_each("tokens sent for a mail", mean(_sent), "{:,.0f}", 0.15, 0.26)
    yield versus("… with the answers", *mean(lambda one: [*_sent(one), *_said(one["answer"])])[:2], "{:,.0f}")
    yield versus("… as verbatim bodies", *mean(lambda one: [one["body"]])[:2], "{:,.0f}")


def _sent(exchange):
    request = json.loads(exchange["body"])
    for message in request["messages"]:
        yield message["role"]
        yield from _said(message)
    schemas = [tool["function"] for tool in request.get("tools", ())]
    schemas += [request["response_format"]["json_schema"]] if "response_format" in request else []
    yield from (json.dumps(schema, separators=(",", ":"), ensure_ascii=False) for schema in schemas)


def _said(message):
    yield message.get("content") or ""
    for call in message.get("tool_calls", ()):
        yield call["function"]["name"]
        yield call["function"]["arguments"]
