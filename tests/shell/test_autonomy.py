from datetime import timedelta

import pytest

from membrane import DecisionError


def test_at_review_a_refund_and_a_denial_wait_but_a_question_goes_out(shop):
    forms = [
        shop.form(shop.sell()),
        shop.form(shop.sell(), reason="customer_damage"),
        shop.form(shop.sell(), order="9"),
    ]
    with shop.open(autonomy="review") as desk:
        statuses = [desk.submit("refund", form).status for form in forms]
    assert statuses == ["needs_approval", "needs_approval", "needs_info"]
    assert len(shop.outbox()) == 1


def test_at_shadow_nothing_is_done_and_a_later_level_does_not_change_that(shop):
    forms = [shop.form(shop.sell()), shop.form(shop.sell(), order="9")]
    for level in ("shadow", "auto"):
        with shop.open(autonomy=level) as desk:
            assert [desk.submit("refund", form).status for form in forms] == ["shadow", "shadow"]
            assert desk.payouts() == shop.outbox() == []


def test_an_approval_under_shadow_is_recorded_and_waits_for_a_higher_level(shop):
    with shop.open(autonomy="review") as desk:
        case = desk.submit("refund", shop.form(shop.sell()))
    with shop.open(autonomy="shadow") as desk:
        assert desk.approve(case.id).reason == "shadow_mode"
        assert desk.payouts() == shop.outbox() == []
    with shop.open(autonomy="review") as desk:
        assert [done.status for done in desk.sweep()] == ["refund_pending"]


def test_the_daily_cap_binds_the_standing_rule_but_not_people_and_ends_with_the_day(shop):
    shop.configure(refund={"daily_limit": {"USD": "100"}})
    with shop.open() as desk:
        first, second = (desk.submit("refund", shop.form(shop.sell())) for _ in range(2))
        assert (first.status, second.reason) == ("refund_pending", "over_daily_limit")
        assert desk.approve(second.id).status == "refund_pending"
        shop.later = timedelta(days=1)
        assert desk.submit("refund", shop.form(shop.sell())).status == "refund_pending"


def test_the_customer_cap_counts_one_customer(shop):
    shop.configure(refund={"customer_limit": {"USD": "100"}})
    with shop.open() as desk:
        senders = ["ada@example.com", "bob@example.com", "ada@example.com"]
        cases = [desk.submit("refund", shop.form(shop.sell(sender))) for sender in senders]
    assert [case.reason for case in cases] == ["pending", "pending", "over_customer_limit"]


def test_a_pause_holds_every_effect_however_often_it_is_swept(shop):
    shop.configure(sweep={"retries": 0})
    with shop.open() as desk:
        desk.pause()
        case = desk.submit("refund", shop.form(shop.sell()))
        assert [(swept.status, swept.reason) for swept in desk.sweep()] == [("running", "paused")]
        assert desk.payouts() == shop.outbox() == []
        with pytest.raises(DecisionError, match="paused"):
            desk.export_payouts()
        assert [(resumed.id, resumed.status) for resumed in desk.resume()] == [(case.id, "refund_pending")]
