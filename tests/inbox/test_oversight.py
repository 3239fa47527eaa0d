"""What the pages and figures say of the desk is true."""

import re
from datetime import timedelta

import pytest

from evals.peers.models import reading
from membrane import DecisionError
from membrane.reports.metrics import measure
from membrane.state.user import User


def what_if(visitor, case, **terms):
    step = re.search(r'name="step" value="([^"]+)"', visitor.get(f"/cases/{case.id}/history").text)[1]
    terms = {f"term-{name}": value for name, value in terms.items()}
    return visitor.get(f"/cases/{case.id}/history/what-if", params={"step": step, **terms}).text


def test_a_what_if_on_a_paid_case_lists_its_own_actions_and_names_a_denial(submit, visit):
    case, ann = submit(reason="damaged_in_transit"), visit()
    assert re.findall(r"Refund (\S+) USD of order", what_if(ann, case, amount="29.70")) == ["29.70"]
    assert "<strong>Deny.</strong>" in what_if(ann, case, clause="customer_damage")


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_a_live_example_leaves_once_an_admin_publishes_the_opposite_decision(shop, desk, model, verb):
    def examples(method):
        with desk._db.write() as tx:
            return getattr(tx.examples, method)(*["refund"] * (method != "publish"))

    model.replies.append(reading())
    case = desk.submit("refund", shop.mail(shop.sell().email, "It broke.", verified=False))
    desk.approve(desk.answer(case.id, clause="customer_damage").id), examples("publish"), desk.reopen(case.id)
    desk.answer(case.id, clause="damaged_in_transit"), getattr(desk, verb)(case.id)
    assert ([each.label for each in examples("live")], examples("version")) == (["customer_damage"], 1)
    assert (examples("publish"), examples("live"), examples("version")) == (1, [], 2)


def test_a_case_that_came_in_at_the_shadow_level_can_be_reopened_and_answered(shop, desk, submit):
    shop.configure(autonomy="shadow")
    case = submit()
    shop.configure(autonomy="auto")
    for decide in (lambda: desk.answer(case.id, amount="5"), lambda: desk.reply(case.id, "Hello.")):
        with pytest.raises(DecisionError, match="To act on it, reopen it"):
            decide()
    desk.answer(desk.reopen(case.id).id, clause="not_received")
    assert desk.approve(case.id).status == "refund_pending"


def test_a_snoozed_case_is_not_late(shop, desk, submit, visit):
    submit(), visit().decide(submit(), "snooze", hours="24")
    shop.later = timedelta(hours=5)
    with desk._db.read() as tx:
        assert str(measure(tx, desk._services.settings, days=30).overdue) == "50% (1 of 2)"


def test_a_lowered_limit_reaches_a_refund_that_is_listed(desk, submit, visit):
    visit("bea", "reviewer").decide(case := submit(), "approve")
    with desk._db.write() as tx:
        tx.users.put(User(name="bea", role="reviewer", limit={"USD": "10"}))
    assert (len(desk.payouts()), desk.export_payouts()) == (1, [])
    assert "above bea's limit" in desk.case(case.id).detail
