"""A return, from its instructions to the shelf."""

from datetime import timedelta

import pytest

from evals.peers.customer import text_of
from evals.peers.models import an_ask
from membrane import DecisionError
from tests.story.conftest import about

PDF = b"%PDF-1.4 a label"


@pytest.fixture
def case(ada):
    return ada.ask("changed_mind", "MUG=2 POT=1")


def after(ada, days):
    ada.shop.later += timedelta(days=days)
    ada.desk.sweep()


def test_it_has_a_code_a_last_day_and_a_slip(ada, case):
    code = case.id[:6].upper()
    assert f"Your return code is {code}." in ada.last_mail and "by March 21, 2026" in ada.last_mail
    slip = text_of(ada.browser.get(f"{ada.page().url.path}/slip/{case.id}"))
    assert all(words in slip for words in (code, "2 × Mug", "1 Dock Road"))
    assert ada.desk.confirm_return(code).status == "refund_pending"


def test_it_gets_one_reminder_and_then_lapses(shop, ada, case):
    counts, before = [], len(shop.outbox())
    for days in (5, 7, 1, 5, 10, 1):
        after(ada, days)
        counts.append(len(shop.outbox()) - before)
    assert (counts, ada.status(case)) == ([0, 1, 1, 1, 2, 2], "called_off")
    assert "has lapsed" in ada.last_mail and "50.00 USD" not in text_of(ada.page())


def test_one_that_is_in_the_post_goes_to_a_person_instead(ada, case):
    ada.write("It is sent: 1Z999AA10123.", about(1, "adds", tracking="1Z999AA10123"))
    after(ada, 30)
    assert ada.status(case) == "needs_review"
    assert ada.desk.confirm_return(case.id).status == "refund_pending"


def test_goods_that_come_after_the_lapse_go_to_a_reviewer(ada, case):
    after(ada, 30)
    ada.desk.confirm_return(case.id, items={"POT": 1})
    (late,) = ada.desk.inbox()
    assert (ada.desk.approve(late.id).amount, ada.listed()) == (30, [3000])


def test_a_label_is_mailed_and_is_on_the_page(shop, ada, case):
    with pytest.raises(DecisionError, match="must be a PDF"):
        ada.desk.attach_label(case.id, b"<script>")
    ada.desk.attach_label(case.id, PDF)
    assert [part.get_content() for part in shop.outbox()[-1].iter_attachments()] == [PDF]
    assert ada.browser.get(f"{ada.page().url.path}/label/{case.id}").content == PDF


def test_each_parcel_is_paid_at_once_and_the_rest_stays_awaited(ada, case):
    ada.desk.confirm_return(case.id, items={"MUG": 1})
    assert (ada.status(case), ada.listed()) == ("awaiting_return", [1000])
    assert "still waiting for these items: 1 × Mug 1 × Pot" in ada.last_mail and "Please send" not in ada.last_mail
    with pytest.raises(DecisionError, match="more of MUG than is awaited"):
        ada.desk.confirm_return(case.id, items={"MUG": 2})
    ada.desk.confirm_return(case.id)
    assert ada.exported() == [1000, 4000]
    closed = ada.desk.close_payout(case.id, paid=True)
    assert (closed.status, closed.amount) == ("refunded", 50)


def test_parts_are_paid_at_the_granted_prices(shop, through_stripe, ada):
    stripe = through_stripe
    case = ada.desk.submit("refund", shop.form(ada.order, reason="changed_mind"))
    ada.desk.edit(case.id, amount="40.01")
    ada.desk.approve(case.id)
    for sku in ("MUG", "POT", "MUG"):
        ada.desk.confirm_return(case.id, items={sku: 1})
    assert (stripe.refunded(ada.order.payment), ada.status(case)) == ([800, 2401, 800], "refunded")


def test_damaged_goods_go_to_a_reviewer(ada, case):
    ada.desk.confirm_return(case.id, items={"MUG": 2}, damaged={"POT": 1}, note="The spout is off.")
    (damaged,) = ada.desk.inbox()
    assert ada.listed() == [2000] and "The spout is off." in damaged.detail
    ada.desk.edit(damaged.id, amount="12.00")
    ada.desk.approve(damaged.id)
    assert ada.listed() == [2000, 1200] and "Please send" not in ada.last_mail


def test_it_is_paid_though_another_unit_was_refunded_meanwhile(ada):
    case = ada.ask("changed_mind")
    ada.ask()
    assert (ada.desk.confirm_return(case.id).status, ada.listed()) == ("refund_pending", [1000, 1000])


def test_it_is_not_paid_if_the_order_was_refunded_elsewhere_meanwhile(shop, ada, case):
    shop.export(ada.order, **{"Refunded Amount": "55.00", "Financial Status": "refunded"})
    assert (ada.desk.confirm_return(case.id, items={"POT": 1}).status, ada.listed()) == ("needs_review", [])


def test_the_warehouse_finds_it_records_it_and_approves_nothing(shop, ada, case, staff):
    wes = staff("wes", "warehouse")
    for words in (case.id[:6].upper(), ada.order.number):
        assert wes.get("/parcels", params={"q": words}).headers["Location"] == f"/parcels/{case.id}"
    form = wes.fields(f"/parcels/{case.id}") | {"sound-0": "1"}
    assert [wes.post(f"/parcels/{case.id}", data=form).status_code for _ in range(2)] == [303, 303]
    assert ada.listed() == [1000]
    waiting = ada.desk.submit("refund", shop.form(shop.sell(), reason="not_received"))
    assert wes.decide(waiting, "approve").status_code == wes.decide(case, "stop").status_code == 403
    assert wes.post("/payouts/export", data=wes.fields(f"/parcels/{case.id}")).status_code == 403


def test_finance_works_the_payout_list_and_nothing_else(ada, case, staff):
    ada.desk.confirm_return(case.id, items={"POT": 1})
    fay = staff("fay", "finance")
    fay.post("/payouts/export", data=(form := fay.fields("/payouts")))
    assert [row.batch for row in ada.desk.payouts()] == [1]
    assert fay.post(f"/parcels/{case.id}", data=form).status_code == fay.decide(case, "stop").status_code == 403


@pytest.mark.parametrize("user", [("wes", "warehouse"), ("rae", "reviewer", {"USD": "1.00"})])
def test_no_limit_stops_anybody_from_recording_a_job(ada, staff, user):
    job = ada.ask(remedy="replacement")
    staff(*user).decide(job, "happened", action="replacement")
    assert ada.status(job) == "completed"


def test_a_jobs_card_shows_the_order_as_it_is_now(shop, ada, staff):
    ada.order = shop.sell(**{"Fulfilled at": "", "Created at": "2026-03-01"})
    job = ada.ask("cancellation", "")
    shop.export(ada.order, **{"Fulfilled at": "2026-03-06"})
    card = text_of(staff().get(f"/cases/{job.id}"))
    assert "2026-03-06" in card and "Not yet" not in card


TO_CREDIT = about(1, "changes", "remedy", clause="none", wishes=["store_credit"], items=[])


def test_goods_that_come_while_a_change_waits_are_not_asked_for_again(ada, case):
    change = ada.write("Credit, please.", TO_CREDIT, verified=False)
    ada.desk.confirm_return(case.id)
    assert (ada.desk.approve(change.id).reason, ada.listed()) == ("for_staff", [])
    assert "Please send" not in ada.last_mail


def test_nor_are_those_of_an_exchange_that_was_given_up(ada):
    swap = ada.ask("changed_mind", remedy="exchange", wanted="blue")
    ada.desk.dismiss(ada.desk.confirm_return(swap.id).id, action="exchange")
    ada.desk.stop(ada.desk.approve(ada.desk.inbox()[0].id).id)  # The refund that is proposed in its place.
    ada.desk.dismiss(ada.desk.inbox()[0].id)
    both = ada.write("Then refund both mugs.", an_ask("remedy", (1, 2), clause="changed_mind"))
    assert ada.desk.dismiss(both.id) and both.reason == "partly_back"
    assert [ada.ask("changed_mind").status for _ in range(2)] == ["refund_pending", "awaiting_return"]


def test_a_changed_return_keeps_its_code_and_its_tracking_number(ada, case):
    ada.write("It is sent: 1Z999AA10123.", about(1, "adds", tracking="1Z999AA10123"))
    change = ada.write("Credit, please.", TO_CREDIT)
    assert "You changed this" in text_of(ada.page())
    after(ada, 27)
    assert ada.status(change) == "needs_review"
    assert (ada.desk.confirm_return(case.id).id, ada.desk.case(change.id).reason) == (change.id, "for_staff")


def test_damaged_goods_keep_their_share_of_the_grant(shop, ada):
    case = ada.desk.submit("refund", shop.form(ada.order, reason="changed_mind"))
    ada.desk.edit(case.id, amount="25.00"), ada.desk.approve(case.id)
    ada.desk.confirm_return(case.id, items={"MUG": 2}, damaged={"POT": 1})
    ada.desk.approve(ada.desk.inbox()[0].id)
    assert ada.listed() == [1000, 1500]


def test_shipping_is_paid_though_damaged_goods_came_first(shop, ada):
    case = ada.desk.submit("refund", shop.form(ada.order))
    ada.desk.edit(case.id, goods="return"), ada.desk.approve(case.id)
    ada.desk.confirm_return(case.id, damaged={"POT": 1})
    ada.desk.approve(next(ada.desk.cases("needs_approval")).id), ada.desk.confirm_return(case.id)
    assert ada.listed() == [3000, 2500]


def test_a_late_parcel_is_recorded_once(ada):
    ada.desk.stop((case := ada.ask("changed_mind")).id)
    ada.desk.confirm_return(case.id)
    with pytest.raises(DecisionError, match="awaits no goods"):
        ada.desk.confirm_return(case.id)


@pytest.mark.parametrize("items", [{"MUG": 1}, {"MUG": 2, "POT": 1}])
def test_a_take_back_that_a_parcel_has_overtaken_is_decided_anew(ada, case, items):
    word = ada.write("Never mind.", about(1, "takes_back"), verified=False)
    ada.desk.confirm_return(case.id, items=items)
    assert ada.desk.case(word.id).reason == "goods_here"
    assert "Not done" not in ada.last_mail and ada.listed() == []


def test_damaged_goods_that_wait_for_a_reviewer_are_no_other_claims(ada):
    ada.desk.confirm_return(ada.ask("changed_mind", "POT=1").id, damaged={"POT": 1})
    assert (ada.write("The pot came broken.", an_ask("remedy", (2, 1))).reason, ada.listed()) == ("units_taken", [])


def test_a_parcel_with_the_code_of_a_return_that_was_taken_back_counts_for_the_next(ada):
    first = ada.ask("changed_mind")
    ada.write("Never mind.", about(1, "takes_back"))
    second = ada.ask("changed_mind")
    assert (ada.desk.confirm_return(first.id).id, ada.listed()) == (second.id, [1000])


def test_shipping_is_not_paid_once_the_other_goods_are_no_longer_refunded(ada):
    mugs, pot = ada.ask(items="MUG=2"), ada.ask(items="POT=1")
    ada.desk.stop(mugs.id)
    assert (pot.amount, ada.exported(), ada.status(pot)) == (35, [], "needs_review")


def test_goods_that_are_here_cannot_be_kept(shop, ada):
    shop.config["refund"]["clauses"]["damaged_in_transit"]["keep_percent"] = 20
    shop.configure()
    ada.desk.confirm_return(ada.ask("changed_mind").id)
    keeping = about(1, "changes", "remedy", wishes=["refund"], part=True)
    assert (ada.write("I'll keep it for a discount.", keeping).reason, ada.listed()) == ("goods_here", [1000])


def test_no_mail_awaits_goods_that_came_during_a_hold(shop, keyless):
    case, word = keyless.ask("changed_mind", "MUG=2"), keyless.write("One moment.")
    for _ in range(2):
        keyless.desk.confirm_return(case.id, items={"MUG": 1})
    keyless.desk.dismiss(word.id)
    assert keyless.listed() == [1000, 1000] and not any("still waiting" in m.get_content() for m in shop.outbox())


def test_a_reviewers_claim_waits_only_for_the_goods_that_have_not_come(keyless):
    first = keyless.ask("changed_mind", "MUG=2")
    later = keyless.write(f"I want store credit for order {keyless.order.number}, and for the pot too.")
    keyless.desk.stop(keyless.desk.confirm_return(first.id).id)
    keyless.desk.dismiss(next(keyless.desk.cases("needs_approval")).id)  # The refund that is proposed in its place.
    keyless.desk.approve(keyless.desk.edit(later.id, clause="changed_mind", remedy="store_credit").id)
    awaited = keyless.last_mail.partition("Please send these items back")[2].partition("Once they arrive")[0]
    assert ("1 × Pot" in awaited, "Mug" in awaited, "20.00 USD of store credit" in keyless.last_mail) == (
        True,
        False,
        True,
    )


def test_shipping_comes_with_the_second_of_two_returns(shop, ada):
    shop.configure(refund={"rules": [{"name": "All of it", "refund_shipping": True}]})
    cases = [ada.ask("changed_mind", items) for items in ("POT=1", "MUG=2")]
    for case in cases:
        ada.desk.confirm_return(case.id)
    assert sum(ada.listed()) == 5500


@pytest.mark.parametrize("remedy", ["refund", "store_credit"])
def test_stopping_a_remedy_whose_goods_are_back_puts_them_before_a_reviewer(ada, remedy):
    case = ada.desk.submit("refund", ada.shop.form(ada.order, items=[{"sku": "MUG", "quantity": 2}]))
    ada.desk.edit(case.id, goods="return", remedy=remedy), ada.desk.approve(case.id)
    ada.desk.confirm_return(case.id), ada.desk.stop(case.id)
    (other,) = ada.desk.inbox()
    assert (other.status, other.amount, ada.listed()) == ("needs_approval", 20, [])
    assert (ada.desk.dismiss(other.id).status, ada.desk.inbox()) == ("denied", [])


def test_a_parcel_comes_after_its_return_was_changed_to_a_refund_with_none(ada):
    first = ada.ask("changed_mind")
    change = ada.write("It is broken, in fact.", about(1, "changes", "remedy", (1, 1), wishes=["refund"]))
    assert ada.status(change) == "refund_pending"
    ada.desk.confirm_return(first.id)
    assert (ada.listed(), len(ada.desk.inbox())) == ([1000], 1)


def test_the_parcel_of_a_changed_return_is_recorded_once(ada, case):
    ada.write("Credit, please.", TO_CREDIT), ada.desk.confirm_return(case.id)
    with pytest.raises(DecisionError, match="awaits no goods"):
        ada.desk.confirm_return(case.id)


def test_a_change_of_the_rest_outlives_its_parcel(ada, case):
    ada.desk.confirm_return(case.id, items={"MUG": 2}), ada.exported()
    ada.desk.close_payout(case.id, paid=True)
    change = ada.write(
        "Credit for the pot.", about(1, "changes", "remedy", (2, 1), clause="changed_mind", wishes=["store_credit"])
    )
    ada.desk.confirm_return(case.id)
    assert (ada.desk.approve(change.id).reason, ada.desk.case(change.id).amount, ada.listed()) == ("for_staff", 30, [])


def test_a_change_does_not_undo_a_deduction_for_damage(ada):
    ada.desk.confirm_return(ada.ask("changed_mind", "POT=1").id, damaged={"POT": 1})
    ada.desk.approve(ada.desk.edit(ada.desk.inbox()[0].id, amount="15.00").id)
    wish = about(1, "changes", "remedy", (2, 1), clause="changed_mind", wishes=["store_credit"])
    assert ada.write("Credit, please.", wish).reason == "amount_was_set"


def test_whoever_was_promised_a_word_on_their_goods_gets_one(ada):
    ada.desk.confirm_return((case := ada.ask("changed_mind")).id), ada.desk.stop(case.id)
    (goods,) = ada.desk.inbox()
    assert (ada.desk.dismiss(goods.id).status, "nothing further" in ada.last_mail) == ("denied", True)


def test_shipping_that_is_no_longer_due_is_not_listed_again_unasked(shop, ada):
    case = ada.desk.submit("refund", shop.form(ada.order))
    ada.desk.edit(case.id, goods="return"), ada.desk.approve(case.id)
    ada.desk.confirm_return(case.id, items={"MUG": 2}, damaged={"POT": 1})
    ada.desk.approve((damaged := next(ada.desk.cases("needs_approval"))).id), ada.desk.stop(case.id)
    ada.desk.dismiss(next(ada.desk.cases("needs_approval")).id)
    assert ada.exported() == []
    assert (ada.desk.retry(damaged.id).status, ada.listed()) == ("needs_approval", [])


def test_a_tracking_number_that_waits_for_approval_keeps_a_return_from_lapsing(shop, ada, case):
    shop.configure(autonomy="review")
    ada.write("Posted today: 1Z999AA1.", about(1, "adds", tracking="1Z999AA1"))
    shop.later = timedelta(days=30)
    ada.desk.sweep()
    assert (ada.status(case), "1Z999AA1" in ada.desk.case(case.id).detail) == ("needs_review", True)


def test_goods_that_came_in_parts_are_not_forgotten_by_a_new_decision(ada, staff):
    case = ada.ask("changed_mind", "MUG=2", remedy="exchange", wanted="blue")
    ada.desk.confirm_return(case.id, items={"MUG": 1})
    ada.desk.record(case.id, "exchange in parcel 1", happened=False)
    for decide in (lambda: ada.desk.answer(case.id, remedy="refund"), lambda: ada.desk.reject(case.id)):
        with pytest.raises(DecisionError, match="Stop it instead"):
            decide()
    assert "Deny" not in text_of(staff().get(f"/cases/{case.id}"))
    ada.desk.stop(case.id)
    ada.desk.approve(ada.desk.inbox()[0].id)
    assert ada.listed() == [1000]


def test_the_button_names_only_what_is_still_to_be_paid(ada, case, staff):
    ada.desk.confirm_return(case.id, items={"MUG": 1})
    assert "The goods are back: pay 40.00 USD" in text_of(staff().get(f"/cases/{case.id}"))


def test_a_stopped_returns_code_counts_for_a_newer_return_of_all_its_goods(ada, case):
    ada.desk.stop(case.id)
    newer = ada.ask("changed_mind", "MUG=2 POT=1")
    assert (ada.desk.confirm_return(case.id).id, ada.listed()) == (newer.id, [5000])
