from decimal import Decimal

import pytest

from evals.peers.models import an_ask, reading
from membrane import DecisionError, UnknownCase


@pytest.fixture
def waiting(shop, desk):
    return desk.submit("refund", shop.form(shop.sell(), reason="not_received"))


def test_an_approval_pays_once_and_a_second_is_refused(desk, waiting):
    assert desk.approve(waiting.id, by="ann").status == "refund_pending"
    with pytest.raises(DecisionError, match="is refund_pending"):
        desk.approve(waiting.id, by="bob")
    assert (desk.card(waiting.id).grant.by, len(desk.payouts())) == ("ann", 1)


def test_an_edit_is_priced_again_and_outdates_the_card_that_was_seen(shop, desk, waiting):
    assert desk.edit(waiting.id, items={"mug": 1}).amount == Decimal("10.00")
    edited = desk.edit(waiting.id, amount="7,50", reply="We are sorry.")
    assert (edited.status, edited.amount) == ("needs_approval", Decimal("7.50"))
    with pytest.raises(DecisionError, match="has changed"):
        desk.approve(waiting.id, digest=waiting.digest)
    desk.approve(waiting.id, digest=edited.digest)
    assert desk.payouts()[0].action.money.minor == 750
    assert "We are sorry." in shop.outbox()[0].get_content()


def test_an_edit_that_the_rules_refuse_changes_nothing(desk, waiting):
    for changes, why in [
        ({"amount": "55.01"}, "more than the 55.00 USD left"),
        ({"amount": "-1"}, "amount"),
        ({"amount": "NaN"}, "amount"),
        ({"amount": "1.005"}, "decimals"),
        ({"items": {"MUG": 3}}, "More units"),
        ({"items": {"HAT": 1}}, "no item"),
        ({"clause": "whim"}, "no clause"),
        ({"order": "#4242"}, "no order"),
        ({}, "Say what to set"),
    ]:
        with pytest.raises(DecisionError, match=why):
            desk.edit(waiting.id, **changes)
    assert desk.case(waiting.id) == waiting


def test_a_rejection_tells_the_customer_but_not_the_reviewers_reason(shop, desk, waiting):
    assert desk.reject(waiting.id, reason="Signed for at the door.").status == "denied"
    (denial,) = shop.outbox()
    assert "can't offer a refund" in denial.get_content() and "door" not in denial.get_content()
    assert desk.payouts() == []


def test_rejecting_a_denial_leaves_the_case_to_be_answered(shop):
    with shop.open(autonomy="review") as desk:
        case = desk.submit("refund", shop.form(shop.sell(), reason="customer_damage"))
        assert desk.reject(case.id).reason == "denial_rejected"
        assert shop.outbox() == []
        assert desk.answer(case.id, clause="wrong_item").amount == Decimal("55.00")


def test_a_person_answers_what_the_model_could_not_and_code_prices_it(shop, desk, model):
    model.replies.append(reading(an_ask(confidence="low")))
    case = desk.submit("refund", shop.mail(shop.sell().email, "Hmm."))
    with pytest.raises(DecisionError, match="needs a case that is needs_approval"):
        desk.approve(case.id)
    answered = desk.answer(case.id, clause="Wrong item", items=[{"sku": "POT"}])
    assert (answered.status, answered.amount, answered.clause) == ("needs_approval", Decimal("30.00"), "wrong_item")
    assert desk.approve(case.id).status == "refund_pending"


def test_a_person_may_name_another_customers_order_and_only_that_customer_hears_of_it(shop, desk):
    order = shop.sell()
    case = desk.submit("refund", shop.form(order, email="spouse@example.net"))
    desk.answer(case.id, order=order.number)
    assert desk.approve(case.id).status == "refund_pending"
    assert [mail["To"] for mail in shop.outbox()] == [order.email]


def test_a_dismissed_case_gets_no_reply(shop, desk, waiting):
    assert (desk.dismiss(waiting.id).status, desk.inbox(), shop.outbox()) == ("ignored", [], [])


def test_a_case_is_found_by_the_start_of_its_id_or_by_its_request(desk, waiting):
    assert desk.case(waiting.id[:5].upper()) == desk.case(waiting.request) == waiting
    with pytest.raises(UnknownCase):
        desk.case("%%%%")


def test_a_denial_that_two_people_reject_is_not_thereby_sent(small_shop):
    with small_shop.open(autonomy="review") as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell(), reason="customer_damage"))
        desk.reject(case.id)
        with pytest.raises(DecisionError, match="write the reply yourself"):
            desk.reject(case.id)
        assert desk.reject(case.id, reply="No, after all.").status == "denied"


def test_words_written_for_a_denial_do_not_go_out_with_an_exception(small_shop):
    with small_shop.open(autonomy="review") as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell(), reason="customer_damage"))
        desk.edit(case.id, reply="No refund.")
        desk.edit(case.id, amount="20")
        desk.approve(case.id)
    assert "No refund." not in small_shop.outbox()[0].get_content()


def test_a_question_that_was_answered_by_phone_can_be_answered_here(shop, desk):
    order = shop.sell()
    case = desk.submit("refund", shop.form(order, order="#9999"))
    assert (case.status, desk.answer(case.id, order=order.number).amount) == ("needs_info", Decimal("55.00"))
