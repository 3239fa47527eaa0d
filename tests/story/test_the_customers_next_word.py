"""What a customer says after an approval counts."""

from io import StringIO

import pytest

from evals.peers.customer import parsed, text_of
from evals.peers.models import an_ask
from membrane import DecisionError
from membrane.reports.refund.payouts import write_csv
from tests.story.conftest import about

CHARGED_BACK = "Do NOT refund me, my bank has charged it back."


@pytest.mark.parametrize("in_the_thread", [True, False])
def test_with_no_model_a_later_mail_holds_the_payout_until_a_person_has_read_it(shop, keyless, in_the_thread):
    ada, case = keyless, keyless.ask()
    later = ada.write(CHARGED_BACK, answers=shop.outbox()[-1]["Message-ID"] if in_the_thread else None)
    assert (later.status, ada.exported()) == ("needs_review", [])
    assert CHARGED_BACK in ada.desk.cautions(case.id)[0]
    assert "On hold" in text_of(ada.page()) and "stop it first" in ada.desk.cautions(later.id)[0]
    ada.desk.dismiss(later.id)
    assert ada.exported() == [1000]


def test_a_later_mail_that_names_none_of_two_orders_goes_to_a_person_and_not_back_to_the_customer(shop, keyless):
    shop.sell(keyless.order.email)
    keyless.ask()
    later = keyless.write(CHARGED_BACK)
    assert (later.status, later.reason, keyless.exported()) == ("needs_review", "holds_up", [])


def test_a_hold_quotes_the_subject_that_says_more_than_thanks(shop, keyless):
    case = keyless.ask()
    keyless.write("Thanks", subject="Re: do not refund", answers=shop.outbox()[-1]["Message-ID"])
    assert "do not refund" in keyless.desk.cautions(case.id)[0]


def test_the_batch_tells_finance_of_an_answer_from_another_address(shop, keyless):
    keyless.ask()
    later = keyless.write(CHARGED_BACK, sender="ada@work.example", answers=shop.outbox()[-1]["Message-ID"])
    write_csv(out := StringIO(), keyless.desk._services.db, keyless.desk.export_payouts(), reprint=False)
    assert f"Read case {later.id} first" in out.getvalue()


def test_thanks_a_stranger_and_a_word_about_another_order_hold_nothing(shop, keyless):
    ada, other = keyless, shop.sell(keyless.order.email)
    ada.ask()
    thread = shop.outbox()[-1]["Message-ID"]
    ada.write("Thanks a lot!", answers=thread)
    ada.write(f"Stop the refund of order {ada.order.number}.", sender="eve@example.net", answers=thread)
    ada.write(f"Where is order {other.number}?")
    assert ada.exported() == [1000]


def test_a_later_mail_holds_the_refund_of_a_parcel_that_then_comes(through_stripe, keyless):
    stripe = through_stripe
    case = keyless.ask("changed_mind")
    later = keyless.write(CHARGED_BACK)
    assert keyless.desk.confirm_return(case.id).reason == "on_hold"
    assert stripe.refunded(keyless.order.payment) == []
    keyless.desk.dismiss(later.id)
    assert (keyless.status(case), stripe.refunded(keyless.order.payment)) == ("refunded", [1000])


def test_a_refund_that_is_taken_back_is_never_exported(ada):
    case = ada.ask()
    later = ada.write("I have glued it, so no refund is needed.", about(1, "takes_back"))
    assert (later.status, ada.status(case), ada.listed()) == ("completed", "called_off", [])
    assert "Not done: the refund of 10.00 USD for 1 × Mug" in ada.last_mail
    assert ada.ask(items="MUG=2").amount == 20


def test_what_finance_has_already_is_not_taken_back_unseen(ada):
    case = ada.ask()
    ada.exported()
    later = ada.write("No refund is needed.", about(1, "takes_back"))
    assert (later.status, later.reason, ada.status(case)) == ("needs_review", "too_late", "refund_pending")


def test_a_mail_that_anybody_may_have_sent_takes_nothing_back_alone(ada):
    case = ada.ask()
    later = ada.write("No refund is needed.", about(1, "takes_back"), verified=False)
    assert (later.status, ada.status(case)) == ("needs_approval", "refund_pending")


def test_a_swap_becomes_a_refund(ada):
    swap = ada.ask("changed_mind", remedy="exchange", wanted="blue")
    wish = about(1, "changes", "remedy", (1, 1), clause="none", wishes=["refund"])
    later = ada.write("I would rather have my money back.", wish)
    assert (ada.status(swap), later.status, later.amount) == ("called_off", "awaiting_return", 10)
    assert "takes the place of your earlier request" in ada.last_mail
    ada.desk.confirm_return(later.id)
    assert ada.exported() == [1000]


def test_a_chase_is_answered_and_holds_nothing(ada):
    ada.ask()
    later = ada.write("Any news?", about(1, "chases", "where_refund"))
    assert (later.status, ada.exported()) == ("completed", [1000])
    assert "10.00 USD" in ada.last_mail


def test_a_tracking_number_is_noted_on_its_return(ada):
    case = ada.ask("changed_mind")
    later = ada.write("It is in the post: 1Z999AA10123.", about(1, "adds", tracking="1Z999AA10123"))
    assert (later.status, ada.status(case)) == ("completed", "awaiting_return")
    assert "1Z999AA10123" in text_of(ada.page())


def test_a_question_about_a_late_order_becomes_its_cancellation(shop, ada):
    ada.order = shop.sell(**{"Fulfilled at": "", "Created at": "2026-03-02"})
    ada.write(f"Where is order {ada.order.number}?", an_ask("where_order"))
    later = ada.write("Then cancel it.", an_ask("cancel"), answers=shop.outbox()[-1]["Message-ID"])
    assert (later.status, later.reason, later.amount) == ("needs_review", "for_staff", 55)


def test_a_request_is_taken_back_on_the_page(ada):
    case = ada.ask()
    page = ada.confirm(ada.browser.press(ada.page(), "Take this request back"))
    assert (ada.status(case), ada.listed()) == ("called_off", [])
    assert "10.00" not in text_of(page)


def test_a_request_is_changed_on_the_page(ada):
    case = ada.ask("changed_mind")
    (link,) = parsed(ada.page()).xpath("//a[text()='Change this request']/@href")
    changing = ada.browser.get(link)
    page = ada.confirm(ada.choose("changed_mind", changing, MUG=2))
    assert ada.status(case) == "called_off"
    assert "20.00 USD" in text_of(page) and "10.00" not in text_of(page)


def test_staff_stop_an_approved_refund(ada):
    case = ada.ask()
    stopped = ada.desk.stop(case.id, reason="It was charged back.")
    assert (stopped.status, stopped.amount, ada.exported()) == ("called_off", None, [])
    assert "We have stopped" in ada.last_mail and "charged back" not in ada.last_mail


def test_a_refund_in_a_batch_is_stopped_once_finance_has_sent_it_back(ada):
    case = ada.ask()
    ada.exported()
    with pytest.raises(DecisionError, match="Finance has"):
        ada.desk.stop(case.id)
    ada.desk.close_payout(case.id, paid=False)
    assert ada.desk.stop(case.id).status == "called_off"


def test_the_card_has_a_button_that_stops_it(ada, staff):
    case, ann = ada.ask(), staff()
    assert "Stop it" in ann.get(f"/cases/{case.id}").text
    ann.decide(case, "stop", message="Your bank has paid you already.")
    assert ada.status(case) == "called_off" and "Your bank has paid you already." in ada.last_mail


def test_a_note_and_a_taken_case_show_wherever_money_is_released(shop, ada, staff):
    ann, bob = staff(), staff("bob")
    case = ada.desk.submit("refund", shop.form(ada.order, reason="not_received"))
    bob.decide(case, "note", memo="Ring her first.")
    bob.decide(case, "take")
    assert all(words in ann.get("/").text for words in ("Ring her first.", "bob has taken"))
    batch = ann.post("/batch", data=ann.fields("/") | {"card": f"{case.id}:{case.digest}"})
    assert "Open this one first." in ann.get(batch.headers["Location"]).text
    assert ada.status(case) == "needs_approval"
    ada.desk.approve(case.id)
    assert "Ring her first." in ann.get("/payouts").text


def test_a_chase_does_not_ask_for_goods_that_the_same_mail_takes_back(shop, ada):
    ada.ask("changed_mind", "POT=1"), ada.desk.confirm_return(ada.ask("changed_mind").id)
    sent = len(shop.outbox())
    ada.write("I'll keep the pot, but where is the rest?", about(1, "takes_back"), about(2, "chases"))
    told = " ".join(mail.get_content() for mail in shop.outbox()[sent:])
    assert "10.00 USD" in told and "Not done" in told and "Please send" not in told


def test_the_refund_of_a_cancelled_order_is_not_taken_back_unseen(shop, ada):
    ada.order = shop.sell(**{"Fulfilled at": "", "Created at": "2026-03-01"})
    ada.desk.record(ada.ask("cancellation", "").id, "cancellation", happened=True)
    assert "Take this request back" not in text_of(ada.page())
    assert (ada.write("Don't cancel!", about(1, "takes_back")).reason, ada.listed()) == ("too_late", [5500])


def test_nor_is_that_of_goods_which_are_here(ada):
    ada.desk.confirm_return(ada.ask("changed_mind").id)
    assert (ada.write("I want it after all.", about(1, "takes_back")).reason, ada.listed()) == ("goods_here", [1000])


@pytest.mark.parametrize("decision", ["edit", "stop", "reject", "dismiss"])
def test_asking_anew_does_not_undo_what_staff_have_decided(shop, ada, decision):
    case = ada.desk.submit("refund", shop.form(ada.order, items=[{"sku": "POT"}]))
    if decision == "edit":
        ada.desk.edit(case.id, amount="10.00"), ada.desk.approve(case.id)
        again = ada.write("Credit, please.", about(1, "changes", "remedy", (2, 1), wishes=["store_credit"]))
    else:
        getattr(ada.desk, decision)(ada.desk.approve(case.id).id if decision == "stop" else case.id)
        again = ada.write("The pot broke.", an_ask("remedy", (2, 1)))
    expected = ("needs_review", "amount_was_set") if decision == "edit" else ("needs_approval", "earlier_decision")
    assert (again.status, again.reason) == expected


def test_a_refused_take_back_is_not_called_a_refused_refund(ada):
    ada.ask()
    ada.desk.reject(ada.write("No refund is needed.", about(1, "takes_back"), verified=False).id)
    assert "refund" not in ada.last_mail and ada.exported() == [1000]


def test_a_change_that_a_later_word_has_overtaken_is_no_new_claim(ada):
    ada.ask()
    change = ada.write("Replace it.", about(1, "changes", "remedy", wishes=["replacement"]), verified=False)
    ada.write("I want nothing at all.", about(1, "takes_back"))
    assert ada.desk.approve(change.id).reason == "too_late"


def test_another_remedy_for_some_of_the_goods_does_not_drop_the_rest(ada):
    ada.ask(items="MUG=2")
    change = ada.write("Replace one of them.", about(1, "changes", "remedy", (1, 1), wishes=["replacement"]))
    assert (change.reason, ada.listed()) == ("takes_back_a_part", [2000])


def test_fresh_thanks_from_a_customer_with_two_orders_hold_nothing_and_get_no_question(shop, keyless):
    shop.sell(keyless.order.email)
    keyless.ask()
    mails = len(shop.outbox())
    assert keyless.write("Thank you so much!", subject="Thanks").status == "completed"
    assert (keyless.exported(), len(shop.outbox())) == ([1000], mails)


def test_on_the_page_it_is_the_refund_that_is_taken_back_and_not_the_plea_to_stop_it(keyless):
    refund = keyless.ask()
    keyless.write("I have glued it. Please do not refund me.")
    assert keyless.page().text.count("Take this request back") == 1
    keyless.confirm(keyless.browser.press(keyless.page(), "Take this request back"))
    assert (keyless.status(refund), keyless.exported()) == ("called_off", [])


def test_the_denial_of_a_reply_does_not_deny_the_refund_that_was_paid(shop, keyless):
    keyless.ask()
    reply = keyless.write("I would like a new one too.", **{"In-Reply-To": shop.outbox()[-1]["Message-ID"]})
    keyless.desk.reject(reply.id)
    assert "we can't do what you ask" in keyless.last_mail


def test_the_file_that_finance_pays_from_asks_them_to_wait(keyless, staff):
    keyless.ask(), keyless.exported(), keyless.write("Do not pay me, my bank has charged it back.")
    finance = staff("fay", "finance")
    assert "Don't pay this until" in finance.post("/payouts/1/file", data=finance.fields("/payouts")).text


def test_a_card_does_not_guess_that_an_unread_mail_is_about_all_the_goods(keyless, staff):
    case, reviewer = keyless.write(f"Order {keyless.order.number}: mug broken."), staff()
    clause = {"term-clause": "damaged_in_transit"}
    assert "Choose at least one item" in reviewer.decide(case, "edit", **clause).text
    reviewer.decide(case, "edit", **clause, **{"term-items:MUG": "1"})
    assert keyless.desk.case(case.id).amount == 10


def test_a_change_on_the_page_is_held_by_the_mail_that_held_the_first_request(keyless):
    keyless.ask(remedy="replacement")
    later = keyless.write(CHARGED_BACK)
    changed = keyless.change(0, "refund", "damaged_in_transit", MUG=1)
    assert (keyless.exported(), CHARGED_BACK in keyless.desk.cautions(changed.id)[0]) == ([], True)
    keyless.desk.dismiss(later.id)
    assert keyless.exported() == [1000]


def test_a_withdrawal_that_is_changed_after_its_window_keeps_its_shipping(shop, keyless):
    keyless.order = shop.sell(keyless.order.email, **{"Shipping Country": "DE"})
    first = keyless.ask("changed_mind", "MUG=2 POT=1")
    assert (first.amount, keyless.change(0, MUG=2, POT=1).amount) == (55, 55)
