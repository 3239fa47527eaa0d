"""Recorded cases, decided again. The `model` fixture fails on a call that isn't scripted."""

import shutil
from datetime import timedelta
from pathlib import Path

import httpx
import openai
import pytest
import tomli_w

from evals.peers.models import an_ask, reading
from evals.shop import SHIPPED
from membrane.bootstrap import Services
from membrane.operations.replay.rehearsal import Rehearsal
from membrane.testing import ScriptedModel

ADA = "ada@example.com"
DOWN = openai.APIConnectionError(request=httpx.Request("POST", "http://127.0.0.1"))


def replay(shop, model=None, **policy):
    (shop.folder / "other.toml").write_text(tomli_w.dumps(policy))
    with (
        Services.open(shop.folder, environ=shop.environ) as real,
        Rehearsal.of(real, real.home.under(shop.folder / "other.toml"), model=model) as rehearsal,
    ):
        return list(rehearsal.replay(real.db.cases()))


def same(replays):
    return [str(each.was.outcome) for each in replays if each.now == each.was]


def test_with_nothing_changed_every_decision_is_the_same_and_nothing_is_touched(shop, stripe, smtp, model):
    shop.use_stripe(stripe)
    shop.use_smtp(smtp)
    model.replies += [reading(), reading(an_ask(sentences=[9])), {"decision": "yes"}]
    with shop.open(model=model) as desk:
        desk.submit("refund", shop.form(shop.sell()))
        desk.submit("refund", shop.form(shop.sell(), received_at=(SHIPPED + timedelta(days=31)).isoformat()))
        for _ in range(3):
            desk.submit("refund", shop.mail(shop.sell().email, "A mug broke."))
        desk.submit("refund", shop.form(shop.sell(), email="eve@example.net"))
        stories = [desk.events(case.id) for case in desk.cases()]
        (shop.folder / "orders.csv").unlink()
        calls, mails = stripe.calls, len(smtp.mails)

        assert same(replay(shop)) == ["refunded", "denied", "refunded", *["needs_review"] * 3]
        assert (stripe.calls, len(smtp.mails)) == (calls, mails)
        assert [desk.events(case.id) for case in desk.cases()] == stories


def test_each_decision_of_a_case_is_replayed_from_what_was_known_then(shop, desk, model):
    order, _ = shop.sell(ADA), shop.sell(ADA)
    desk.submit("refund", shop.mail(ADA, "A mug broke.", id="first@example.com", verified=False))
    model.replies.append(reading(an_ask(order=order.number, sentences=[1, 2])))
    case = desk.submit("refund", shop.mail(ADA, f"Order {order.number}.", answers="first@example.com", verified=False))
    desk.edit(case.id, amount="7.00")
    desk.reject(case.id)

    replays = replay(shop)
    assert same(replays) == ["needs_info", "refunded", "refunded", "denied"]
    assert [each.now.money.minor for each in replays[1:3]] == [1000, 700]


def test_an_outage_that_sent_a_case_to_a_person_is_replayed_and_harms_no_later_case(small_shop, model):
    small_shop.configure(sweep={"retries": 1})
    model.replies += [DOWN, DOWN]
    with small_shop.open(model=model) as desk:
        case = desk.submit("refund", small_shop.mail(small_shop.sell().email, "A mug broke."))
        while desk.case(case.id).status == "running":
            desk.sweep()
        model.replies[:] = [reading()]
        desk.submit("refund", small_shop.mail(small_shop.sell().email, "A mug broke."))
    assert same(replay(small_shop)) == ["needs_review", "refunded"]


def test_a_loop_is_replayed_with_its_refused_calls(small_shop, model):
    small_shop.sell(ADA)
    small_shop.sell("bob@example.com")
    looks = [("get_order", {"order": "#1002"}), ("get_order", {"order": "#1001"}), ("finish", {"summary": "Fine."})]
    reply = {"instead": "none", "actions": [], "reply": "We have looked at your order 1001."}
    model.replies += [reading(an_ask("other")), *looks, reply, {"objections": []}]
    with small_shop.open(model=model) as desk:
        case = desk.submit("support", small_shop.mail(ADA, "Was I charged twice?"))
        assert {"refusal", "failure"} & {event.kind for event in desk.events(case.id)}
    assert same(replay(small_shop)) == ["completed"]


def test_a_users_own_tools_are_not_called(small_shop, model):
    shutil.copy(Path(__file__).parents[3] / "examples/trials/trials.py", small_shop.folder)
    small_shop.configure(graphs={"trials": "trials.py:build"})
    model.replies.append({"label": "extend", "evidence": 1})
    with small_shop.open(model=model) as desk:
        desk.approve(desk.submit("trials", {"email": ADA, "text": "More time, please."}).id)
    (small_shop.folder / "trials.db").unlink()
    assert same(replay(small_shop)) == ["completed"]
    assert not (small_shop.folder / "trials.db").exists()


@pytest.fixture
def paid(small_shop, model):
    """A form for a whole order and a mail for one mug, five days after shipping."""
    model.replies.append(reading())
    with small_shop.open(model=model) as desk:
        desk.submit("refund", small_shop.form(small_shop.sell()))
        desk.submit("refund", small_shop.mail(small_shop.sell().email, "A mug broke."))
    return small_shop


def test_a_shorter_window_denies_under_a_new_version_of_the_policy(paid):
    replays = replay(paid, refund={"policy_version": "2", "clauses": {"damaged_in_transit": {"window_days": 4}}})
    assert [(each.changed, each.now.reason) for each in replays] == [(True, "outside_window")] * 2
    reworded = replay(paid, refund={"clauses": {"damaged_in_transit": {"text": "It came in pieces."}}})
    assert [(each.changed, each.reworded) for each in reworded] == [(False, False), (False, True)]


def test_a_lower_limit_changes_only_what_is_above_it(paid):
    replays = replay(paid, refund={"auto_limit": {"USD": "20.00"}})
    assert [(each.changed, each.now.held) for each in replays] == [(True, "over_auto_limit"), (False, None)]


def test_another_model_is_asked_only_what_the_first_was(paid):
    other = ScriptedModel(replies=[reading(an_ask("remedy", (2, 1)))])
    assert [(each.changed, each.now.money.minor) for each in replay(paid, other)] == [(False, 5500), (True, 3000)]


def test_a_model_that_is_down_is_no_change_and_no_agreement(paid):
    _, mail = replay(paid, ScriptedModel(replies=[DOWN]))
    assert (mail.now, mail.changed) == (None, False)
    assert "an answer from the model" in mail.lacking
