"""The support graph, with a scripted model."""

from decimal import Decimal

import pytest

from evals.peers.models import an_ask, new_address, reading
from membrane import DecisionError

ADA = "ada@example.com"
TEXT = "I was charged twice, and I have moved to 5 Elm Street, Leeds LS1 4AP."
BILLING = reading(an_ask("other"))
LOOK = [("list_orders", {}), ("get_order", {"order": "#1002"}), ("finish", {"summary": "1002 is a duplicate."})]
FINE = {"objections": []}


def wish(type, **fields):
    return {"type": type, "order": "", "clause": "", "items": [], "address": None, "evidence": ["r2"]} | fields


def draft(*actions, reply="We are sorry that this happened to your order 1002.", instead="none"):
    return {"instead": instead, "actions": list(actions), "reply": reply}


ELM = new_address(street="5 Elm Street", city="Leeds", postcode="LS1 4AP", region="")
CANCEL, MOVE = wish("cancel_order", order="#1002"), wish("change_address", address=ELM)
REFUND = wish("refund", order="#1001", clause="wrong_item", evidence=["r1"])


def letters(shop):
    return [mail.get_content() for mail in shop.outbox()]


@pytest.fixture
def ticket(shop, stripe, model):
    shop.use_stripe(stripe)
    shop.sell(ADA)
    shop.duplicate = shop.sell(ADA, **{"Fulfilled at": ""})
    shop.sell("bob@example.com")
    with shop.open(model=model) as desk:

        def ticket(*replies):
            model.replies += replies
            return desk, desk.submit("support", shop.mail(ADA, TEXT))

        yield ticket


def test_one_card_covers_every_action_and_nothing_is_paid_before_the_order_is_stopped(shop, stripe, ticket):
    desk, case = ticket(BILLING, *LOOK, draft(CANCEL, MOVE), FINE)
    assert (case.status, case.amount) == ("needs_approval", Decimal("55.00"))

    assert (desk.approve(case.id).reason, stripe.refunded(shop.duplicate.payment)) == ("for_staff", [])
    (letter,) = letters(shop)
    assert "We are sorry" in letter and "trying to stop order #1002" in letter
    assert "not yet done: the change of your address" in letter

    desk.record(case.id, "cancellation", happened=True)
    assert desk.record(case.id, "change_address", happened=True).status == "refunded"
    assert stripe.refunded(shop.duplicate.payment) == [5500]
    paid, moved = letters(shop)[1:]
    assert "We have refunded 55.00 USD" in paid and "Done: the change of your address" in moved


def test_a_refund_that_fails_is_never_told_as_done(shop, stripe, ticket):
    desk, case = ticket(BILLING, *LOOK, draft(REFUND), FINE)
    stripe.fail_next_refund(400, work=False)
    assert (desk.approve(case.id).reason, "refund" in "".join(letters(shop))) == ("refund_failed", False)
    desk.retry(case.id)
    assert "We have refunded" in letters(shop)[-1]


def test_a_reply_alone_runs_at_auto_but_a_refund_never_does(shop, ticket):
    assert ticket(BILLING, *LOOK, draft(), FINE)[1].status == "completed"
    assert ticket(BILLING, *LOOK, draft(REFUND), FINE)[1].reason != "done"
    assert len(shop.outbox()) == 1


def test_the_two_graphs_cannot_both_refund_one_order(shop, stripe, model, ticket):
    desk, case = ticket(BILLING, *LOOK, draft(REFUND), FINE)
    desk.submit("refund", {"email": ADA, "order": "#1001", "reason": "wrong_item", "received_at": "2026-03-07"})
    model.replies += [draft(), FINE]
    assert desk.approve(case.id).amount is None
    assert sum(len(stripe.refunded(payment)) for payment in ("pi_1", shop.duplicate.payment)) == 1


@pytest.mark.parametrize(
    ("bad", "objection"),
    [
        (draft(wish("refund", order="#1003", clause="wrong_item")), "don't show order #1003"),
        (draft(REFUND | {"items": [{"sku": "LID", "quantity": 1}]}), "has no item"),
        (draft(CANCEL | {"evidence": ["r9"]}), "only ones that exist"),
        (draft(MOVE | {"address": ELM | {"street": "1 Thief Lane"}}), "not in the customer's words"),
        (draft(REFUND | {"items": [{"sku": "POT", "quantity": 5}]}), "More units"),
        (draft(reply="You get 900 back for this."), "900 is in no result"),
        (draft(REFUND, reply="We have refunded your order."), "the shop will tell"),
        (draft(reply="We will call you."), "promise"),
        (draft(REFUND, reply="We will refund 55.00 USD."), "the shop will tell"),
        (draft(REFUND | {"order": "#1002"}), "has not been shipped"),
    ],
)
def test_a_draft_that_fails_the_checks_twice_goes_to_a_person(small_shop, model, bad, objection):
    small_shop.sell(ADA), small_shop.sell(ADA, **{"Fulfilled at": ""}), small_shop.sell()
    model.replies += [BILLING, *LOOK, bad, bad]
    with small_shop.open(model=model) as desk:
        case = desk.submit("support", small_shop.mail(ADA, TEXT))
    assert (case.reason, objection in case.detail, objection in model.prompts[-1]) == ("bad_draft", True, True)


def test_a_critic_can_cost_one_revision_and_bring_a_person_but_approves_nothing(ticket):
    _, case = ticket(BILLING, *LOOK, draft(), {"objections": ["It ignores the address."]}, draft(MOVE))
    assert (case.status, case.reason) == ("needs_approval", "critic_objected")


def test_a_form_goes_down_the_lanes_in_this_graph(shop, desk):
    case = desk.submit("support", shop.form(shop.sell()))
    assert (case.graph, case.status, case.child) == ("support", "refund_pending", None)


def test_any_stage_can_ask_and_the_answer_is_looked_into_afresh(shop, model, ticket):
    desk, case = ticket(BILLING, LOOK[0], ("ask_requester", {"topic": "order"}))
    assert case.status == "needs_info"
    model.replies += [reading(an_ask("other", sentences=[1, 2])), *LOOK, draft(instead="ask_person")]
    again = desk.submit("support", shop.mail(ADA, "The second.", answers=shop.outbox()[0]["Message-ID"]))
    assert (again.id, again.reason, "r1 list_orders" in model.prompts[-4]) == (case.id, "model_asked", False)


def test_with_no_chat_model_a_person_gets_the_dossier_and_can_take_over(small_shop):
    small_shop.sell(ADA), small_shop.sell(ADA, **{"Fulfilled at": ""})
    with small_shop.open() as desk:
        case = desk.submit("support", small_shop.mail(ADA, TEXT))
        definition = desk._services.definition("support")
        dossier = definition.editor.context(definition.file(desk._find(case.id)))
        assert (case.reason, {row.what for row in dossier}) == (
            "no_chat_model",
            {"Order #1002", "Order #1001", "Earlier cases"},
        )
        with pytest.raises(DecisionError, match="shipped"):
            desk.answer(case.id, add="cancel_order", order="#1001")
        assert desk.answer(case.id, reply="Sorry!", add="cancel_order", order="#1002").amount == Decimal("55.00")
        assert desk.edit(case.id, add="refund", order="#1001", clause="changed_mind").amount == Decimal("105.00")
        assert desk.edit(case.id, add="close_account", keep={"1": 1}).amount == Decimal("55.00")
        assert desk.approve(case.id).reason == "for_staff"


def test_a_reply_that_names_money_or_rests_on_an_order_that_changes_is_not_sent_alone(shop, model, ticket):
    desk, case = ticket(BILLING, *LOOK, draft(reply="Your order 1002 of 55.00 USD has not been shipped."), FINE)
    assert case.reason == "reply_unchecked"
    shop.export(shop.duplicate, **{"Fulfilled at": "2026-03-08"})
    model.replies.append(BILLING)
    assert (desk.approve(case.id).status, shop.outbox()) == ("needs_approval", [])


def test_a_job_for_staff_is_changed_only_once_it_is_recorded_as_not_done(shop, ticket):
    desk, case = ticket(BILLING, *LOOK, draft(MOVE), FINE)
    with pytest.raises(DecisionError, match="Record what happened"):
        desk.edit(case.id, keep="0", add="change_address", address="9 Oak Lane")
    desk.record(case.id, "change_address", happened=False)
    desk.edit(case.id, keep="0", add="change_address", address="9 Oak Lane", reply="Our mistake.")
    assert "9 Oak Lane" in desk.approve(case.id).detail and "Our mistake." in letters(shop)[-1]
    assert desk.dismiss(case.id, action="change_address").status == "called_off"
    assert "Not done: the change of your address to 9 Oak Lane." in shop.outbox()[-1].get_content()


@pytest.mark.parametrize("change", [{"amount": "20"}, {"keep": "0"}])
def test_a_letter_cannot_outlive_its_action(ticket, change):
    desk, case = ticket(BILLING, *LOOK, draft(REFUND), FINE)
    desk.edit(case.id, reply="We are refunding 55.00 USD.")
    with pytest.raises(DecisionError, match="still speaks of an action"):
        desk.edit(case.id, **change)
    desk.edit(case.id, **change, reply="We are sorry.")
    assert not any("55.00" in action.args.get("body", "") for action in desk.card(case.id).proposal.actions)


@pytest.mark.parametrize("reply", ["", "We are sorry."])
def test_terms_for_another_order_add_a_refund_and_drop_nothing(ticket, reply):
    desk, case = ticket(BILLING, *LOOK, draft(CANCEL, reply=reply), FINE)
    assert (case.order, "A person's" in desk.card(case.id).proposal.reason.text) == ("#1002", False)
    assert desk.edit(case.id, order="1001", clause="wrong_item", items={"MUG": 1}).amount == Decimal("65.00")


def test_a_reply_cannot_outlive_one_of_two_refunds(ticket):
    desk, case = ticket(BILLING, *LOOK, draft(CANCEL, REFUND), FINE)
    desk.edit(case.id, reply="We will refund the mugs to your card.")
    with pytest.raises(DecisionError, match="Change the reply"):
        desk.edit(case.id, **{"2.remedy": "store_credit"})


def test_an_order_is_cancelled_once_and_that_is_remembered(shop, ticket, model):
    def write(kind, **more):
        model.replies.append(reading(an_ask(kind, order="#1002", **more)))
        return desk.submit("support", shop.mail(ADA, "It is order #1002, to 5 Elm Street, Leeds LS1 4AP."))

    desk, first = ticket(BILLING, *LOOK, draft(CANCEL), FINE)
    second = write("cancel")
    assert desk.approve(first.id).reason == "for_staff"
    assert (desk.approve(second.id).status, desk.case(second.id).reason) == ("needs_review", "done_already")
    desk.dismiss(second.id), desk.record(first.id, "cancellation", happened=True)
    assert write("address", address=ELM).reason == "already_shipped"


def test_a_reply_does_not_swallow_an_ask_that_its_lane_refuses_later(shop, ticket):
    desk, case = ticket(BILLING, *LOOK, draft(CANCEL, REFUND), FINE)
    desk.edit(case.id, reply="Sorry about that.")
    for row in shop.rows:
        row["Fulfilled at"] = shop.rows[0]["Fulfilled at"]
    shop.export()
    assert desk.approve(case.id).status == "needs_approval"
    for _ in range(2):
        assert "already_shipped" in [hold.code for hold in desk.card(case.id).proposal.holds]
        desk.edit(case.id, **{"2.amount": "15"})
    desk.edit(case.id, reply="Your other order has left already.")
    assert "already_shipped" not in [hold.code for hold in desk.card(case.id).proposal.holds]


def test_a_case_shows_only_the_money_that_was_given(ticket):
    desk, case = ticket(BILLING, *LOOK, draft(CANCEL, REFUND | {"items": [{"sku": "MUG", "quantity": 1}]}), FINE)
    desk.approve(case.id)
    assert desk.dismiss(case.id, action="cancellation").amount == Decimal("10.00")


def test_a_drafted_ask_that_the_order_has_overtaken_stays_on_the_card(ticket):
    desk, case = ticket(BILLING, *LOOK, draft(REFUND, CANCEL | {"order": "#1001", "evidence": ["r1"]}, MOVE), FINE)
    assert "already_shipped" in [hold.code for hold in desk.card(case.id).proposal.holds]
    assert "Answer the customer" in desk.approve(case.id).detail


def test_another_order_corrects_a_drafts_one_refund_and_is_refused_beside_other_asks(shop, ticket):
    shop.sell(ADA)
    desk, case = ticket(BILLING, *LOOK, draft(REFUND), FINE)
    assert desk.edit(case.id, order="1004", clause="wrong_item", items={"MUG": 1}).amount == Decimal("10.00")
    desk.edit(case.id, add="close_account")
    with pytest.raises(DecisionError, match="or adds one"):
        desk.edit(case.id, order="1001", clause="wrong_item")
