"""In `support`, a reviewer refunds an order that is not the sender's: a colleague's forward, or a relay's mail."""

import json
from decimal import Decimal

import pytest

from evals.peers.models import an_ask, reading
from membrane import DecisionError

ADA, RELAY = "ada@example.com", "x7k2@relay.example"
FORWARD = f"""Can you take this one?

---------- Forwarded message ---------
From: Ada <{ADA}>
Date: Sat, 7 Mar 2026 at 10:15
Subject: Order #1001
To: <bob@shop.example>

A mug came broken.
"""
BILLING = reading(an_ask("other"))
FINISH = ("finish", {"summary": "They have no order."})
DRAFT = {"instead": "none", "actions": [], "reply": "We are sorry, nothing is known of this."}
CLOSE = {"type": "close_account", "order": "", "clause": "", "items": [], "address": None, "evidence": ["r1"]}
# The mail's sender and words, what the model says, and where the case then stands.
STATES = {
    "forward, no model": ("bob@shop.example", FORWARD, None, "no_chat_model"),
    "relay, no model": (RELAY, "A mug of order #1001 came broken.", None, "no_chat_model"),
    "forward, read": ("bob@shop.example", FORWARD, [reading(an_ask("for_staff"))], "no_lane"),
    "relay, named": (RELAY, "A mug of order #1001 came broken. And take the pot back.", [], "other_customer"),
    "relay, misread": (RELAY, "A mug of 1001 broke.", [reading(an_ask(order="1001"))], "inconsistent_verdict"),
    "surrendered": (RELAY, "I was charged twice.", [BILLING, *[("list_orders", {})] * 3], "out_of_repeats"),
    "model gave up": (
        RELAY,
        "I was charged twice.",
        [BILLING, ("list_orders", {}), FINISH, DRAFT | {"instead": "ask_person"}],
        "model_asked",
    ),
    "drafted": (
        RELAY,
        "I was charged twice.",
        [BILLING, ("list_orders", {}), FINISH, DRAFT, {"objections": []}],
        "review_mode",
    ),
}


@pytest.fixture
def shop(small_shop):
    small_shop.configure(autonomy="review")
    small_shop.sell(ADA)
    return small_shop


@pytest.fixture(params=STATES)
def state(request):
    return STATES[request.param]


@pytest.fixture
def desk(shop, model, state):
    with shop.open(model=None if state[2] is None else model) as desk:
        yield desk


@pytest.fixture
def case(shop, desk, model, state):
    sender, text, replies, reason = state
    model.replies += replies or []
    case = desk.submit("support", shop.mail(sender, text))
    assert case.reason == reason
    return case


def assert_only_ada_is_refunded_and_told(shop, desk):
    assert [(row.action.args["customer"], row.action.money.minor) for row in desk.payouts()] == [(ADA, 1000)]
    (letter,) = shop.outbox()
    assert (letter["To"], DRAFT["reply"] in letter.get_content()) == (ADA, False)


def test_by_its_terms(shop, desk, case):
    edited = desk.answer(case.id, order="#1001", clause="damaged_in_transit")
    assert (edited.status, "not the order's customer" in edited.detail) == ("needs_approval", True)
    assert desk.edit(case.id, items={"MUG": 1}).amount == Decimal("10.00")
    desk.approve(case.id)
    assert_only_ada_is_refunded_and_told(shop, desk)


def test_on_the_card(shop, desk, case, visit):
    ann, card = visit(), f"/cases/{case.id}"
    typed = {"term-order": "1001", "term-clause": "damaged_in_transit", "mode": "terms"}
    page = ann.post(f"{card}/preview", data=ann.fields(card) | typed).text
    assert all(f'name="term-{name}"' in page for name in ("order", "clause", "items:MUG"))
    assert ann.decide(case, "edit", **typed, **{"term-items:MUG": "1", "term-items:POT": "0"}).status_code == 303
    assert "not the order&#39;s customer" in ann.get(card).text
    ann.decide(case, "approve")
    assert_only_ada_is_refunded_and_told(shop, desk)


@pytest.mark.parametrize("state", [STATES["drafted"]])
def test_once_the_sender_has_been_asked_for_the_order(shop, desk, model):
    model.replies.append(reading(an_ask(items=[])))
    case = desk.submit("support", shop.mail(RELAY, "A mug came broken."))
    assert desk.submit("support", shop.mail(RELAY, "#1001", answers=shop.outbox()[0]["Message-ID"])).id == case.id
    desk.answer(case.id, order="1001", clause="damaged_in_transit", items={"MUG": 1})
    assert (desk.approve(case.id).status, shop.outbox()[-1]["To"]) == ("refund_pending", ADA)


@pytest.mark.parametrize("state", [STATES["drafted"]])
@pytest.mark.parametrize("graph", ["support", "refund"])
def test_one_of_several_asks(shop, desk, model, graph):
    model.replies.append(reading(an_ask(items=[]), an_ask(items=[], clause="changed_mind", sentences=[2])))
    case = desk.submit(graph, shop.mail(RELAY, "A mug came broken. And take the pot back."))
    desk.submit(graph, shop.mail(RELAY, "#1001", answers=shop.outbox()[0]["Message-ID"]))
    terms = {"keep": "1", "1.order": "1001", "1.clause": "damaged_in_transit", "1.items": "MUG=1"}
    assert desk.answer(case.id, **terms).amount == Decimal("10.00")
    assert (desk.approve(case.id).status, shop.outbox()[-1]["To"]) == ("refund_pending", ADA)


@pytest.mark.parametrize("state", [STATES["forward, no model"]])
def test_on_the_command_line(shop, desk, case):
    done = shop.run("inbox", "answer", case.id, "--order=1001", "--clause=damaged_in_transit", "--item=MUG", "--json")
    assert json.loads(done.stdout)["status"] == "needs_approval"
    shop.run("inbox", "approve", case.id)
    assert_only_ada_is_refunded_and_told(shop, desk)


@pytest.mark.parametrize("state", [STATES["relay, no model"]])
def test_no_action_for_the_sender_shares_a_card_with_it(desk, case):
    desk.answer(case.id, add="close_account")
    with pytest.raises(DecisionError, match="keep=0"):
        desk.edit(case.id, order="1001", clause="damaged_in_transit")
    assert desk.edit(case.id, keep="0", order="1001", clause="damaged_in_transit").amount == Decimal("55.00")
    with pytest.raises(DecisionError, match="has been shipped"):
        desk.edit(case.id, add="cancel_order", order="1001")


@pytest.mark.parametrize("state", [STATES["drafted"]])
def test_a_models_draft_still_cannot_touch_it(shop, desk, model):
    refund = CLOSE | {"type": "refund", "order": "1001", "clause": "damaged_in_transit"}
    model.replies += [BILLING, ("get_order", {"order": "1001"}), FINISH, *[DRAFT | {"actions": [refund]}] * 2]
    case = desk.submit("support", shop.mail(RELAY, "I was charged twice."))
    assert (case.reason, any("Pot" in prompt for prompt in model.prompts)) == ("bad_draft", False)


@pytest.mark.parametrize("state", [STATES["drafted"]])
@pytest.mark.parametrize("graph", ["support", "refund"])
def test_an_injury_is_flagged_although_no_model_reads_the_mail(shop, desk, graph):
    case = desk.submit(graph, shop.mail(RELAY, "The mug of order #1001 cut my hand."))
    assert (case.reason, list(desk._find(case.id).about["flags"])) == ("other_customer", ["safety"])
