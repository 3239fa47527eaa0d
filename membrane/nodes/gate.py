"""The step that waits for a person.

It runs again from its top on resume, so it computes nothing: the digest that an answer can grant was sealed
into the state before the pause. An answer only ever becomes a row. What happens next is read from the rows,
which is why an answer from the CLI and one from Studio are the same thing.
"""

from langgraph.runtime import get_runtime
from langgraph.types import interrupt

from membrane.checkpoints.review import Review
from membrane.errors import ConfigError, DecisionError, InputError, Outage
from membrane.nodes.context import asked_for
from membrane.nodes.gate_answers import GateReply, read_reply, request_for
from membrane.nodes.step_context import StepContext
from membrane.reports.cards import card_of
from membrane.state.base import Json
from membrane.state.case import AT_THE_GATE
from membrane.state.editing import Control
from membrane.state.graph import Update


def gate(step: StepContext) -> Update:
    if step.what_if:
        return {"stage": "rest", "notice": None}
    notice = None
    if step.case.status in AT_THE_GATE and step.case.revision == step.state["revision"]:
        with step.definition.db.read() as tx:
            card = card_of(tx, step.case)
        controls = [] if card.proposal and card.proposal.basis else _controls(step)
        shown = request_for(card, controls, step.state.get("notice"))
        notice = _answer(step, shown, interrupt(shown))
    return {**step.view(), "notice": notice}


def _controls(step: StepContext) -> list[Control]:
    try:
        return step.definition.editor.offered(step.definition.file(step.case))
    except (ConfigError, Outage):  # It must pause all the same.
        return []


def _answer(step: StepContext, shown: Json, resumed: object) -> str | None:
    """Why the answer can't be taken, if so. Raising would drop the thread from a server's list of paused ones."""
    try:
        reply, asked = read_reply(resumed, shown), asked_for(get_runtime())
        if asked.autonomy == "shadow" and step.case.autonomy != "shadow":
            raise DecisionError("This run is at the shadow level, so it can't answer a case that began live.")
        review = Review(
            db=step.definition.db,
            case=step.case.id,
            by=step.caller or reply.by or (asked.by or "whoever resumed the graph")[:200],
            reviewer=step.caller is not None,
            digest=reply.digest or step.state["summary"]["digest"],
            revision=step.state["revision"],
        )
        match reply.type:
            case "approve":
                _check_aim(step, reply)
                review.approve()
            case "edit":
                review.amend(step.definition.editor.amend(step.definition.file(step.case), reply.changes))
            case "reject":
                review.reject(reply.message, None)
            case "dismiss":
                review.dismiss(reply.message)
            case "retry":
                review.retry()
    except (DecisionError, InputError) as error:
        return str(error)
    return None


def _check_aim(step: StepContext, reply: GateReply) -> None:
    """LangGraph hands a bare resume to whichever gate is open, so a repeated or late one could hit a newer card."""
    with step.definition.db.read() as tx:
        earlier = tx.proposals.of(step.case.id)[:-1]
    if not reply.digest and any(grant is None or grant.kind != "standing" for _, grant in earlier):
        raise DecisionError("This card replaces an earlier one. To approve it, add its digest to your answer.")
