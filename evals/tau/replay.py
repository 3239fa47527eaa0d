"""Plays a recorded run's tool calls through the loop, approves its card, and notes what became of each write."""

import json
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from langchain_core.messages import AIMessage

from evals.tau.graph import store
from evals.tau.recordings import Call, Recording
from evals.tau.retail import Account
from membrane import Desk
from membrane.policy.budget import exhausted
from membrane.policy.sentences import MOST_CHARACTERS
from membrane.state.loop import Turn
from membrane.testing import ScriptedModel

_TRANSFER = "transfer_to_human_agents"
_HOME = """\
autonomy = "review"
shop = { name = "Retail", email = "support@retail.example" }
forms = { signed_in = true }
graphs = { retail = "evals.tau.graph:build" }
budget = { steps = 1000, tokens = 100_000_000, seconds = 3600, errors = 1000, repeats = 1000 }
"""


@dataclass
class Write:
    call: Call
    kind: str  # "illegal" if the benchmark's tool refused it; else "correct" if the task expects it; else "wrong".
    refusal: str | None  # Why Membrane refused it.


@dataclass
class Replay:
    recording: Recording
    writes: list[Write]
    turns: list[Turn]
    carded: bool
    status: str  # At the end.
    carried_out: int
    account: Account  # At the end.

    def cut_by(self, budget):
        """The loop looks at its budget before each step. The recordings have no usable times."""
        turns = [turn.model_copy(update={"seconds": 0}) for turn in self.turns]
        return next((why.code for taken in range(len(turns)) if (why := exhausted(turns[:taken], budget))), None)

    def rows(self):
        """Each written row, and the benchmark's to the cent, if both took the same writes to it."""
        taken = [write for write in self.writes if write.kind != "illegal" or not write.refusal]
        for order_id in dict.fromkeys(write.call.args.get("order_id") for write in taken):
            writes = [write for write in taken if write.call.args.get("order_id") == order_id]
            if not any(write.refusal or write.kind == "illegal" for write in writes):
                ours = self.account.orders[order_id] if order_id else self.account.user
                yield ours, json.loads(writes[-1].call.answer, parse_float=lambda text: round(float(text), 2))


@contextmanager
def replayer(policy):
    store.policy, model = policy, ScriptedModel()
    with tempfile.TemporaryDirectory() as home:
        (Path(home) / "membrane.toml").write_text(_HOME, encoding="utf-8")
        with Desk.open(home, model=model, environ={}) as desk:
            yield lambda recording: _replay(desk, model, recording)


def _replay(desk, model, recording):
    store.begin(before := Account.of(recording.database, recording.user_id))
    moves = [kept for move in recording.moves if (kept := [call for call in move if call.tool != _TRANSFER])]
    calls = [call for move in moves for call in move]
    # `ask_person` would drop the drafts, so a run that wrote before it transferred ends with `finish`.
    transferred = any(call.tool == _TRANSFER for move in recording.moves for call in move)
    hands_over = transferred and not any(call.writes and not call.failed for call in calls)
    ending = ("ask_person", {"reason": "Transferred."}) if hands_over else ("finish", {"summary": "Done."})
    model.replies[:], model.prompts[:] = [*map(_message, moves), ending], []

    form = {"id": recording.name, "email": before.user["email"], "text": recording.words[:MOST_CHARACTERS]}
    case = desk.submit("retail", form)
    assert not model.replies, f"{recording.name} stopped early: {case.detail}"
    assert store.account is before, f"{recording.name} wrote before its card was approved."
    with desk._db.read() as tx:
        turns = tx.turns.of(case.id)
    writes = list(_writes(recording, calls, [result for turn in turns for result in turn.results]))

    carded = case.status == "needs_approval"
    if carded:
        case = desk.approve(case.id)
    drafted = [(write.call.tool, write.call.args) for write in writes if not write.refusal]
    assert list(store.done.values()) == drafted, f"{recording.name} did not do what it drafted: {case.detail}"
    return Replay(recording, writes, turns, carded, case.status, len(store.done), store.account)


def _message(move):
    return AIMessage("", tool_calls=[{"name": c.tool, "args": c.args, "id": str(n)} for n, c in enumerate(move)])


def _writes(recording, calls, results):
    expected = [call.meaning() for call in recording.expected]
    objections = list(store.objections)
    for call, result in zip(calls, results, strict=True):
        if call.writes:
            kind = "illegal" if call.failed else "correct" if call.meaning() in expected else "wrong"
            ours = result.error and objections and objections[0][:2] == (call.tool, call.args)
            yield Write(call, kind, objections.pop(0)[2] if ours else result.error)
