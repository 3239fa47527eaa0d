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
from membrane.nodes.replies import GateReply, read_reply, request_for
from membrane.nodes.visit import Visit
from membrane.reports.cards import card_of
from membrane.state.base import Json
from membrane.state.case import AT_THE_GATE
from membrane.state.editing import Control
from membrane.state.graph import Update


def gate(visit: Visit) -> Update:
    if visit.what_if:
        return {"stage": "rest", "notice": None}
    notice = None
    if visit.case.status in AT_THE_GATE and visit.case.revision == visit.state["revision"]:
        with visit.definition.db.read() as tx:
            card = card_of(tx, visit.case)
        controls = [] if card.proposal and card.proposal.basis else _controls(visit)
        shown = request_for(card, controls, visit.state.get("notice"))
        notice = _answer(visit, shown, interrupt(shown))
    return {**visit.view(), "notice": notice}


def _controls(visit: Visit) -> list[Control]:
    try:
        return visit.definition.editor.offered(visit.definition.file(visit.case))
    except (ConfigError, Outage):  # It must pause all the same.
        return []


def _answer(visit: Visit, shown: Json, resumed: object) -> str | None:
    """Why the answer can't be taken, if so. Raising would drop the thread from a server's list of paused ones."""
    try:
        reply, asked = read_reply(resumed, shown), asked_for(get_runtime())
        if asked.autonomy == "shadow" and visit.case.autonomy != "shadow":
            raise DecisionError("This run is at the shadow level, so it can't answer a case that began live.")
        review = Review(
            db=visit.definition.db,
            case=visit.case.id,
            by=visit.caller or reply.by or (asked.by or "whoever resumed the graph")[:200],
            reviewer=visit.caller is not None,
            digest=reply.digest or visit.state["summary"]["digest"],
            revision=visit.state["revision"],
        )
        match reply.type:
            case "approve":
                _check_aim(visit, reply)
                review.approve()
            case "edit":
                review.amend(visit.definition.editor.amend(visit.definition.file(visit.case), reply.changes))
            case "reject":
                review.reject(reply.message, None)
            case "dismiss":
                review.dismiss(reply.message)
            case "retry":
                review.retry()
    except (DecisionError, InputError) as error:
        return str(error)
    return None


def _check_aim(visit: Visit, reply: GateReply) -> None:
    """LangGraph hands a bare resume to whichever gate is open, so a repeated or late one could hit a newer card."""
    with visit.definition.db.read() as tx:
        earlier = tx.proposals.of(visit.case.id)[:-1]
    if not reply.digest and any(grant is None or grant.kind != "standing" for _, grant in earlier):
        raise DecisionError("This card replaces an earlier one. To approve it, add its digest to your answer.")
