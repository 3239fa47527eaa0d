"""The page and the letters say what the ledger does."""

import pytest

from evals.peers.customer import text_of
from evals.peers.models import an_ask


@pytest.fixture
def cancellation(shop, ada):
    ada.order = shop.sell(**{"Fulfilled at": "", "Created at": "2026-03-01"})
    return ada.ask("cancellation", "")


@pytest.fixture
def bounced(ada):
    case = ada.ask()
    ada.exported()
    return ada.desk.close_payout(case.id, paid=False, note="The account is closed.")


def test_store_credit_is_not_called_a_refund(ada):
    ada.desk.record(ada.ask(remedy="store_credit").id, "store_credit", happened=True)
    page = text_of(ada.page())
    assert "10.00 USD" in page and "refunded" not in page and "bank" not in page


def test_a_cancellation_is_called_one(ada, cancellation):
    ada.desk.record(cancellation.id, "cancellation", happened=True)
    assert "Cancelled" in text_of(ada.page())


def test_a_cancellation_that_is_given_up_promises_no_money(ada, cancellation):
    ended = ada.desk.dismiss(cancellation.id, action="cancellation")
    assert (ended.status, ended.amount, ada.listed()) == ("called_off", None, [])
    assert "Not done" in ada.last_mail and "55.00" not in text_of(ada.page())


@pytest.mark.parametrize("action", ["replacement", None])
def test_a_job_that_is_given_up_has_an_honest_status_and_a_letter(ada, action):
    job = ada.ask(remedy="replacement")
    if not action:
        ada.desk.record(job.id, "replacement", happened=False)
    ended = ada.desk.dismiss(job.id, action=action)
    assert (ended.status, ended.amount) == ("called_off", None)
    assert "Not done: the replacement of 1 × Mug" in ada.last_mail


def test_a_second_try_is_not_told_as_a_new_approval(ada, bounced):
    assert "The account is closed." in bounced.detail
    ada.desk.retry(bounced.id)
    assert "We are paying it again" in ada.last_mail and ada.exported() == [1000]


def test_a_refund_that_was_made_another_way_names_no_payment_method(ada, bounced):
    assert ada.desk.record(bounced.id, "refund", happened=True).status == "refunded"
    assert "settled it in another" in ada.last_mail and "original payment" not in ada.last_mail + text_of(ada.page())


def test_a_batch_that_nobody_has_downloaded_is_marked_paid_only_on_purpose_and_stays_in_sight(ada, staff):
    case, ann = ada.ask(), staff()
    ann.post("/payouts/export", data=(form := ann.fields("/payouts")))
    assert "never been downloaded" in ann.post("/payouts/1/paid", data=form).text
    ann.post("/payouts/1/paid", data=form | {"unprinted": "yes"})
    assert ada.status(case) == "refunded" and "Batch 1" in ann.get("/payouts").text


def test_a_reviewers_repeated_reminder_is_sent(shop, ada, staff):
    case, ann = ada.desk.submit("refund", shop.form(ada.order, reason="not_received")), staff()
    for _ in range(2):
        ann.decide(case, "message", message="Please ask your neighbours.")
        shop.later += shop.later.resolution * 60_000_000
    assert sum("neighbours" in mail.get_content() for mail in shop.outbox()) == 2


def test_words_typed_for_a_refund_do_not_become_the_denial(shop, ada, staff):
    case, ann = ada.desk.submit("refund", shop.form(ada.order, reason="not_received")), staff()
    assert "on its way" not in ann.decide(
        case, "preview", **{"switch": "reject", "term-reply": "It is on its way."}
    ).text.replace('value="It is on its way."', "")


def test_an_over_long_note_approves_nothing(shop, ada, staff):
    case = ada.desk.submit("refund", shop.form(ada.order, reason="not_received"))
    assert "Nothing was done" in staff().decide(case, "approve", memo="x" * 50_000).text
    assert ada.status(case) == "needs_approval"


def test_a_refund_in_place_of_a_failed_job_is_no_second_try(ada):
    job = ada.ask(remedy="replacement")
    ada.desk.record(job.id, "replacement", happened=False), ada.desk.edit(job.id, remedy="refund")
    ada.desk.approve(job.id)
    assert "We have approved a refund" in ada.last_mail


def test_a_bounce_after_word_of_payment_is_followed_by_word_of_the_other_way(ada):
    case = ada.ask()
    ada.exported(), ada.desk.close_payout(case.id, paid=True), ada.desk.close_payout(case.id, paid=False)
    ada.desk.record(case.id, "refund", happened=True)
    assert "settled it in another" in ada.last_mail


def test_a_cancellation_whose_refund_was_stopped_is_still_told_of(ada, cancellation):
    ada.desk.stop(cancellation.id, action="refund")
    ada.desk.record(cancellation.id, "cancellation", happened=True)
    assert ("has been cancelled" in ada.last_mail, "refund" in ada.last_mail, ada.listed()) == (True, False, [])


def test_a_new_address_ends_with_its_orders_cancellation(shop, ada):
    ada.order = shop.sell(ada.order.email, **{"Fulfilled at": "", "Created at": "2026-03-01"})
    parts = {
        "name": "",
        "street": "1 New Road",
        "extra": "",
        "postcode": "12345",
        "city": "Leeds",
        "region": "",
        "country": "",
    }
    ask = an_ask("address", order=ada.order.number, address=parts)
    moved = ada.write(f"Send order {ada.order.number} to 1 New Road, 12345 Leeds.", ask)
    assert moved.reason == "for_staff"
    ada.desk.record(ada.ask("cancellation", "").id, "cancellation", happened=True)
    assert (ada.status(moved), ada.desk.inbox()) == ("called_off", [])


def test_a_job_that_changes_an_order_ends_with_its_cancellation(shop, ada):
    shop.configure(refund={"jobs": shop.jobs})
    ada.order = shop.sell(ada.order.email, **{"Fulfilled at": "", "Created at": "2026-03-01"})
    change, invoice = (
        ada.write(f"About order {ada.order.number}: {job}.", an_ask("job", clause=job, order=ada.order.number))
        for job in ("change_order", "invoice")
    )
    ada.desk.record(ada.ask("cancellation", "").id, "cancellation", happened=True)
    assert (ada.status(change), ada.status(invoice)) == ("called_off", "needs_review")
