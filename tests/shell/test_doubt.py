"""Effects whose outcome is unknown or changes, and what a person can do about them."""

from datetime import timedelta

import pytest

from membrane import DecisionError

POT = [{"sku": "POT"}]


@pytest.fixture
def paying(shop, stripe):
    shop.use_stripe(stripe)
    return shop


def later(shop, desk, case, **time):
    shop.later += timedelta(**time)
    desk.sweep()
    return desk.case(case.id)


def unknown(shop, desk, stripe, order):
    """A refund that Stripe answered with a 500, and shows no trace of."""
    stripe.fail_next_refund(500, work=False)
    case = desk.submit("refund", shop.form(order, items=[{"sku": "MUG"}]))
    for _ in range(3):
        case = later(shop, desk, case, minutes=1)
    assert case.reason == "refund_unknown"
    return case


def land(stripe, order, effect):
    fields = {"payment_intent": order.payment, "amount": "1000", "metadata[membrane_effect]": effect.id}
    stripe.call("POST", "/v1/refunds", fields, None)


def test_a_refund_that_lands_before_its_retry_is_not_sent_again(paying, stripe):
    order = paying.sell()
    with paying.open() as desk:
        case = unknown(paying, desk, stripe, order)
        desk.record(case.id, "refund", happened=False)
        land(stripe, order, desk.card(case.id).effects[0])
        assert (desk.retry(case.id).status, stripe.refunded(order.payment)) == ("refunded", [1000])


@pytest.mark.parametrize("then", ["retry", "reject", "dismiss"])
def test_a_refund_that_lands_after_a_person_moved_on_comes_back_to_a_person(paying, stripe, then):
    order = paying.sell()
    with paying.open() as desk:
        case = unknown(paying, desk, stripe, order)
        desk.record(case.id, "refund", happened=False)
        getattr(desk, then)(case.id)
        land(stripe, order, desk.card(case.id).effects[0])
        case = later(paying, desk, case, days=1)
        assert (case.reason, "happened after all" in case.detail) == ("refund_unknown", True)
        if desk.record(case.id, "refund", happened=True).status == "needs_review":
            desk.dismiss(case.id)
        assert later(paying, desk, case, days=1).status != "needs_review"


def test_a_refund_that_was_recorded_as_done_is_still_watched(paying, stripe):
    order = paying.sell()
    with paying.open() as desk:
        case = unknown(paying, desk, stripe, order)
        land(stripe, order, desk.card(case.id).effects[0])
        assert desk.record(case.id, "refund", happened=True).status == "refunded"
        stripe.settle(order.payment, "failed")
        assert later(paying, desk, case, days=1).reason == "refund_failed"


def test_a_record_names_its_action_so_that_a_repeat_hits_nothing_else(paying, stripe, smtp):
    paying.use_smtp(smtp)
    smtp.drop_after_data = True
    order = paying.sell()
    with paying.open() as desk:
        case = desk.submit("refund", paying.form(order))
        stripe.settle(order.payment, "failed")
        later(paying, desk, case, days=1)
        assert desk.record(case.id, "reply", happened=True).reason == "refund_failed"
        with pytest.raises(DecisionError, match="In doubt is: refund"):
            desk.record(case.id, "reply", happened=True)


def test_a_refund_that_fails_after_the_export_showed_it_is_paid_again_and_told_again(paying, stripe):
    order = paying.sell()
    with paying.open() as desk:
        case = desk.submit("refund", paying.form(order))
        paying.export(order, **{"Financial Status": "refunded", "Refunded Amount": "55.00"})
        stripe.settle(order.payment, "failed")
        later(paying, desk, case, days=1)
        desk.edit(case.id, amount="20")
        assert (desk.approve(case.id).status, stripe.refunded(order.payment)) == ("refunded", [2000])
    assert "refunded 20.00 USD" in paying.outbox()[-1].get_content()


def test_a_refund_that_staff_made_by_hand_and_recorded_counts_once(paying, stripe):
    order = paying.sell()
    with paying.open() as desk:
        stripe.fail_next_refund(400, work=False)
        case = desk.submit("refund", paying.form(order, items=POT))
        stripe.refund_by_hand(order.payment, 3000)
        assert desk.record(case.id, "refund", happened=True).status == "refunded"
        mug = desk.submit("refund", paying.form(order, items=[{"sku": "MUG"}]))
    assert (mug.status, str(mug.amount), "30.00 USD of this order" in mug.detail) == ("needs_approval", "10.00", True)


def test_a_call_that_can_never_be_checked_can_be_recorded(paying, stripe):
    paying.configure(sweep={"retries": 0})
    order = paying.sell()
    stripe.fail_next_refund(None, work=True)
    stripe.on_refund = lambda: setattr(stripe, "down", True)
    with paying.open() as desk:
        case = desk.submit("refund", paying.form(order))
        assert case.status == "needs_review"
        assert desk.record(case.id, "refund", happened=True).status == "refunded"


def test_a_reply_that_cannot_be_delivered_can_be_given_up(paying, smtp):
    paying.use_smtp(smtp)
    smtp.refusal = "550 No such user"
    with paying.open() as desk:
        case = desk.submit("refund", paying.form(paying.sell()))
        assert (case.reason, desk.dismiss(case.id).status) == ("reply_failed", "refunded")


def test_one_effects_trouble_does_not_stop_the_sweep(paying, stripe):
    lost, failing = paying.sell(), paying.sell()
    with paying.open() as desk:
        stripe.fail_next_refund(None, work=False)
        desk.submit("refund", paying.form(lost))
        case = desk.submit("refund", paying.form(failing))
        stripe.settle(failing.payment, "failed")
        (paying.folder / "orders.csv").write_text("nonsense")
        assert later(paying, desk, case, hours=1).reason == "refund_failed"


def test_a_payout_that_was_refunded_elsewhere_meanwhile_is_withheld(shop, desk):
    order = shop.sell()
    case = desk.submit("refund", shop.form(order))
    shop.export(order, **{"Financial Status": "refunded", "Refunded Amount": "55.00"})
    assert desk.export_payouts() == []
    assert "Withheld" in desk.case(case.id).detail


def test_marking_a_payout_failed_twice_does_not_release_its_successor(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell()))
    desk.export_payouts()
    desk.close_payout(case.id, paid=False)
    desk.retry(case.id)
    desk.export_payouts()
    with pytest.raises(DecisionError, match="which batch"):
        desk.close_payout(case.id, paid=False)
    assert desk.close_payout(case.id, paid=False, batch=1).status == "refund_pending"
    assert desk.close_payout(case.id, paid=True, batch=2).status == "refunded"
