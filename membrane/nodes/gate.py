"""The step that waits for a person.

It runs again from its top on resume, so it computes nothing: the digest that an answer can grant was sealed
into the state before the pause. An answer only ever becomes a row. What happens next is read from the rows,
which is why an answer from the CLI and one from Studio are the same thing.
"""

from collections.abc import Callable
from typing import Any

from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from membrane.checkpoints.review import Review
from membrane.errors import DecisionError, InputError
from membrane.nodes.context import asked_for
from membrane.nodes.harness import Node, Shell
from membrane.nodes.replies import GateReply, read_reply, request_for
from membrane.nodes.run import Run
from membrane.reports.cards import card_of
from membrane.state.base import Json
from membrane.state.case import AT_THE_GATE, CaseRow
from membrane.state.surface import Powers

# Turns a person's changes into the whole of their answer, or raises `DecisionError`.
Amend = Callable[[CaseRow, Json], Json]


def gate(shell: Shell, amend: Amend) -> Node:
    def work(run: Run) -> Json:
        if run.what_if:
            return {"stage": "rest", "notice": None}
        notice = None
        if run.case.status in AT_THE_GATE and run.case.revision == run.state["revision"]:
            with shell.db.read() as tx:
                shown = request_for(card_of(tx, run.case), run.state.get("notice"))
            notice = _answer(run, amend, shown, interrupt(shown))
        return {**run.view(), "notice": notice}

    return shell.step(work, Powers(role="gate"))


def _answer(run: Run, amend: Amend, shown: Json, resumed: Any) -> str | None:
    """Why the answer can't be taken, if so. Raising would drop the thread from a server's list of paused ones."""
    try:
        reply, asked = read_reply(resumed, shown), asked_for(get_runtime())
        if asked.autonomy == "shadow" and run.case.autonomy != "shadow":
            raise DecisionError("This run is at the shadow level, so it can't answer a case that began live.")
        review = Review(
            db=run.shell.db,
            case=run.case.id,
            by=run.caller or reply.by or (asked.by or "whoever resumed the graph")[:200],
            reviewer=run.caller is not None,
            digest=reply.digest or run.state["summary"]["digest"],
            revision=run.state["revision"],
        )
        match reply.type:
            case "approve":
                _check_aim(run, reply)
                review.approve()
            case "edit":
                review.amend(amend(run.case, reply.changes))
            case "reject":
                review.reject(reply.message, None)
            case "dismiss":
                review.dismiss(reply.message)
            case "retry":
                review.retry()
    except (DecisionError, InputError) as error:
        return str(error)
    return None


def _check_aim(run: Run, reply: GateReply) -> None:
    """LangGraph hands a bare resume to whichever gate is open, so a repeated or late one could hit a newer card."""
    with run.shell.db.read() as tx:
        earlier = tx.proposals.of(run.case.id)[:-1]
    if not reply.digest and any(grant is None or grant.kind != "standing" for _, grant in earlier):
        raise DecisionError("This card replaces an earlier one. To approve it, add its digest to your answer.")
