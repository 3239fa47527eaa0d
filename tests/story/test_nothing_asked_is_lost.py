"""An answer settles the units that it names. The rest stays asked, and nothing is given twice."""

import pytest

from evals.peers.customer import text_of
from evals.peers.models import an_ask
from tests.story.conftest import about


def waiting(ada):
    return {case.id for case in ada.desk.inbox()}


def withdraw(ada, what):
    form = {"step": "confirm", "name": "Ada", "order": ada.order.number, "email": ada.order.email, "items": what}
    assert ada.browser.post("/returns/withdraw", data=form).status_code == 200
    return ada.desk.inbox()[-1]


def test_a_mail_that_the_page_answers_whole_leaves_the_queue(keyless):
    keyless.write(f"A mug of order {keyless.order.number} broke.")
    keyless.confirm(keyless.choose(MUG=1))
    assert (waiting(keyless), keyless.listed()) == (set(), [1000])


def test_a_withdrawal_from_one_item_stays_when_another_is_reported_broken(shop, keyless):
    shop.configure(portal={"withdrawal": True})
    withdrawal = withdraw(keyless, "the pot")
    keyless.confirm(keyless.choose(MUG=1))
    assert (waiting(keyless), keyless.listed()) == ({withdrawal.id}, [1000])


def test_the_second_order_of_a_mail_stays_asked(shop, keyless):
    other = shop.sell(keyless.order.email)
    mail = keyless.write(f"A mug broke in order {keyless.order.number}, and one in order {other.number}.")
    keyless.confirm(keyless.choose(MUG=1))
    assert mail.id in waiting(keyless)


@pytest.mark.parametrize("is_all", ["no", ""])
def test_a_mail_that_nobody_has_read_stays_unless_its_writer_says_that_this_is_all(keyless, is_all):
    mail = keyless.write(f"A mug of order {keyless.order.number} broke. Also, I was billed twice.")
    assert "Is this all that you asked for" in text_of(keyless.page())
    keyless.confirm(keyless.choose(MUG=1, is_all=is_all))
    assert (waiting(keyless), keyless.listed()) == ({mail.id}, [1000])


def test_another_senders_words_are_not_on_the_page(keyless):
    keyless.write(f"Order {keyless.order.number} was a gift, and I hate it.", sender="bob@example.net")
    assert "hate" not in keyless.page().text


def test_a_mail_that_comes_while_the_customer_confirms_is_not_lost(shop, keyless):
    mail = keyless.write(f"A mug of order {keyless.order.number} broke.")
    checked = keyless.choose(MUG=1)
    keyless.write("And I was charged twice.", answers=shop.outbox()[-1]["Message-ID"])
    keyless.confirm(keyless.confirm(checked))
    assert mail.id in waiting(keyless) and keyless.desk.case(mail.id).amount is None


def test_the_same_message_sent_again_reaches_a_person(keyless):
    for _ in range(2):
        keyless.browser.press(keyless.page(), "Send", note="Any news?")
        (case,) = keyless.desk.inbox()
        keyless.desk.dismiss(case.id)
    assert text_of(keyless.page()).count("Any news?") == 2


def test_a_second_identical_unit_can_be_asked_for(ada):
    for _ in range(2):
        ada.confirm(ada.choose(MUG=1))
    ada.desk.approve(ada.desk.inbox()[0].id)
    assert ada.listed() == [1000, 1000]


def test_a_second_click_asks_for_nothing_more(ada):
    checked = ada.choose(MUG=1)
    ada.confirm(checked), ada.confirm(checked)
    assert ada.listed() == [1000]


def test_a_dismissed_request_can_be_made_again(ada):
    for _ in range(2):
        ada.confirm(ada.choose("not_received", POT=1))
        (case,) = ada.desk.inbox()
        assert ada.desk.dismiss(case.id).status == "ignored"


def test_one_request_takes_several_reasons(ada):
    more = ada.browser.press(ada.choose(MUG=1), "Add other items, for another reason")
    page = ada.confirm(ada.choose("changed_mind", more, POT=1))
    assert ada.listed() == [1000] and "Waiting for your parcel" in text_of(page)


def test_units_that_are_awaited_are_not_refunded_on_another_claim(ada):
    ada.ask("changed_mind", "POT=1")
    assert (ada.ask(items="POT=1").status, ada.listed()) == ("needs_review", [])


def test_variants_that_share_a_sku_stay_apart(shop, ada):
    shop.rewrite("Lineitem sku", "POT", "MUG")
    shop.rewrite("Lineitem name", "Pot", 'Mug, 12" tall')
    ada.confirm(ada.choose(**{"Mug%2C%2012%22%20tall": 1}))
    assert ada.listed() == [3000]


def test_a_withdrawal_from_the_whole_order_still_asks_for_the_goods_of_an_open_exchange(shop, ada):
    exchange = ada.ask("changed_mind", remedy="exchange", wanted="blue")
    withdraw(ada, "")
    withdrawal = next(case for case in ada.desk.inbox() if case.status == "needs_approval")
    left = ada.desk.approve(withdrawal.id)
    assert (left.reason, f"1 × Mug, whose exchange is open in case {exchange.id}" in left.detail) == ("for_staff", True)


def test_the_goods_of_an_exchange_that_is_given_up_are_proposed_for_a_refund(ada):
    exchange = ada.ask("changed_mind", remedy="exchange", wanted="blue")
    ada.desk.confirm_return(exchange.id)
    ada.desk.dismiss(exchange.id, action="exchange")
    assert "We have the goods that you sent back" in ada.last_mail
    (refund,) = ada.desk.inbox()
    assert (ada.desk.approve(refund.id).status, ada.listed()) == ("refund_pending", [1000])
    assert ada.ask("changed_mind").status == "awaiting_return"  # The other mug is still with the customer.


def test_a_parcel_whose_return_was_denied_reaches_a_reviewer(ada):
    denied = ada.ask("customer_damage")
    case = ada.desk.confirm_return(denied.id, by="wendy", note="It is chipped.")
    assert (waiting(ada), "came all the same, as wendy recorded. It is chipped." in case.detail) == ({denied.id}, True)


@pytest.mark.parametrize(("subject", "exported"), [("", [1000]), (" - DO NOT REFUND, charged back", [])])
def test_thanks_under_a_changed_subject_hold_the_refund(shop, keyless, subject, exported):
    keyless.ask()
    ours = shop.outbox()[-1]
    quoted = "\n".join(f"> {line}" for line in ours.get_body().get_content().splitlines())
    keyless.write(f"Thanks\n\n{quoted}", subject=f"Re: {ours['Subject']}{subject}", answers=ours["Message-ID"])
    assert keyless.exported() == exported


@pytest.mark.parametrize(
    ("words", "exported"), [("Shall we send a new one instead?", []), ("It is on its way.", [1000])]
)
def test_thanks_for_a_question_may_mean_yes(shop, ada, words, exported):
    ada.desk.reply(ada.ask().id, words)
    ada.write("Ok, thanks", answers=shop.outbox()[-1]["Message-ID"])
    assert (ada.exported(), [case.reason for case in ada.desk.inbox()]) == (exported, [] if exported else ["may_agree"])


def test_a_withdrawal_counts_again_once_the_first_has_been_decided(keyless):
    said = {"name": "Ada", "order": keyless.order.number, "email": keyless.order.email.upper(), "step": "confirm"}
    for _ in range(2):
        keyless.browser.post("/returns/withdraw", data=said)
    (first,) = keyless.desk.inbox()
    keyless.desk.dismiss(first.id), keyless.browser.post("/returns/withdraw", data=said)
    assert [case.id != first.id for case in keyless.desk.inbox()] == [True]


def test_an_injury_does_not_wait_for_the_orders_number(shop, keyless):
    shop.sell(keyless.order.email)
    case = keyless.write("The teapot exploded and I was injured.")
    assert (case.status, case.flags, "not given the order" in case.detail) == ("needs_review", ["safety"], True)


@pytest.mark.parametrize("goods", ["keep", "return"])
def test_shipping_goes_to_a_person_once_another_ask_of_its_case_is_stopped(shop, keyless, goods):
    also = [{"reason": "changed_mind" if goods == "return" else "wrong_item", "items": [{"sku": "POT"}]}]
    shop.configure(refund={"rules": [{"name": "All", "refund_shipping": True}]})
    case = keyless.ask(items="MUG=2", also=also)
    keyless.desk.stop(case.id, action="refund")
    goods == "return" and keyless.desk.confirm_return(case.id)
    assert (keyless.exported(), keyless.status(case)) == ([], "needs_review")
    keyless.desk.retry(case.id)
    assert keyless.exported() == [3500]


def test_an_answer_from_another_address_is_read_and_noted_but_stops_nothing(shop, keyless):
    case = keyless.ask()
    word = keyless.write("Do not refund me.", sender="ada@work.example", answers=shop.outbox()[-1]["Message-ID"])
    assert (word.status, word.id in keyless.desk.cautions(case.id)[0]) == ("needs_review", True)
    assert keyless.exported() == [1000]


def test_a_withdrawal_from_all_keeps_goods_whose_replacement_is_still_to_be_sent(keyless):
    job = keyless.ask(items="POT=1", remedy="replacement")
    said = {"name": "Ada", "order": keyless.order.number, "email": keyless.order.email, "step": "confirm"}
    keyless.browser.post("/returns/withdraw", data=said)
    (card,) = keyless.desk.cases("needs_approval")
    assert f"1 × Pot, whose replacement is open in case {job.id}" in card.detail


def test_a_unit_that_was_dropped_from_a_return_can_still_be_recorded(ada):
    old = ada.ask("changed_mind", "MUG=2")
    new = ada.write(
        "Only one mug after all.", about(1, "changes", "remedy", (1, 1), clause="changed_mind", wishes=["refund"])
    )
    ada.desk.confirm_return(new.id), ada.desk.confirm_return(old.id, items={"MUG": 1})
    assert (ada.listed(), [str(case.amount) for case in ada.desk.inbox()]) == ([1000], ["10.00"])


def test_a_reviewer_is_told_that_a_denial_refuses_a_take_back_too(shop, ada):
    earlier = ada.ask(items="POT=1")
    shop.configure(autonomy="review")
    case = ada.write(
        "I have glued the pot. But a mug is broken.",
        about(1, "takes_back"),
        an_ask(sentences=[2], request=0, bearing="none", tracking=""),
    )
    assert f"case {earlier.id} goes on" in " ".join(ada.desk.cautions(case.id))
