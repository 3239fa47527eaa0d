"""The rows of a customer's cases about the sample order."""

from datetime import UTC

from membrane.policy.refund.lanes import Lanes
from membrane.policy.refund.remedies import Returning
from membrane.policy.refund.story import CaseRecord, story_of
from membrane.state.case import CaseRow, Status
from membrane.state.proposal import EffectState
from membrane.state.refund.asks import Asks
from tests.policy import samples as s
from tests.policy.refund.test_where_each_ask_goes import lanes_of


def proposed(*asks, **world):
    lanes: Lanes = lanes_of(**world)
    lanes.returning = Returning("CODE", 14, has_a_page=True)
    return lanes.price(Asks(asks=asks), by_person=False, reply=None).result


def record(proposal=None, status="refund_pending", *, said=None, done=None, turn=1, granted=None, **more):
    """`done` has each action's state by its name. Any other field is the record's, or else its case's."""
    own = {name: more.pop(name) for name in ("exported", "events") if name in more}
    usual = {"id": "c", "sender": s.ADA, "linked_to": None, "reason": s.reason("why"), "referral": None, "holds": ()}
    usual |= {"about": {"order": "#1042"}, "answer": None, "confirmed": (), "created_at": s.NOW, "updated_at": s.NOW}
    actions = {action.name: action for action in proposal.actions} if proposal else {}
    effects = {name: s.effect(actions[name], EffectState(state)) for name, state in (done or {}).items()}
    return CaseRecord(
        case=CaseRow.model_construct(status=Status(status), **usual | more),
        requests=said or [s.request("It broke.")],
        turn=turn,
        proposal=proposal,
        is_granted=proposal is not None and status != "needs_approval" if granted is None else granted,
        effects=effects,
        **{"exported": (), "events": (), "sent": ()} | own,
    )


def form(text="", **fields):
    return [s.request(text, channel="form", fields=fields)]


def entries(*records, bought=None):
    return story_of(bought or s.order(), records, now=s.NOW, zone=UTC).entries


def carried_on(earlier, actions, status="awaiting_return", **more):
    return record(earlier.proposal.model_copy(update={"actions": tuple(actions)}), status, **more)
