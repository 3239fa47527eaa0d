"""A mail that the desk can't settle is answered with a link, and the page continues its case."""

from datetime import timedelta

import pytest

from evals.peers.customer import Customer, links_in, parsed, text_of
from evals.peers.models import an_ask, reading
from membrane.operations import retention
from membrane.operations.replay.rehearsal import Rehearsal

BROKEN = "One mug arrived smashed to pieces."
on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


def answer(desk, mail, **chosen):
    customer = Customer(desk)
    check = customer.press(customer.get(links_in(mail)[0]), "Continue", **{"units:MUG": "1", "is_all": "yes"} | chosen)
    return customer.press(check, "Confirm")


@pytest.mark.parametrize("graph", ["refund", "support"])
def test_with_no_model_the_link_has_the_guess_and_takes_the_case_out_of_the_queue(shop, keyless, graph):
    case = keyless.submit(graph, shop.mail(shop.sell().email, BROKEN, verified=False))
    assert keyless.inbox() == [case]
    (mail,) = shop.outbox()
    assert links_in(mail)[0] not in keyless.card(case.id).model_dump_json()
    answer(keyless, mail)
    (done,) = keyless.cases()
    assert (done.id, done.status, done.clause, keyless.inbox()) == (case.id, "refund_pending", "damaged_in_transit", [])
    assert [request.channel for request in keyless.card(case.id).requests] == ["mail", "form"]
    with Rehearsal.of(keyless._services, keyless._services.home) as rehearsal:
        replayed = [*rehearsal.replay(keyless._db.cases())]
    assert [(each.now == each.was, each.lacking) for each in replayed] == [(True, "")] * 2


@on_sqlite
def test_an_unverified_senders_reading_is_filled_in(shop, desk, model):
    model.replies.append(reading())
    case = desk.submit("refund", shop.mail(shop.sell().email, BROKEN, verified=False))
    customer = Customer(desk)
    check = customer.press(customer.get(links_in(shop.outbox()[0])[0]), "Continue")
    assert f"{case.amount} USD back" in text_of(check)


def test_a_mail_from_work_gets_no_link_and_the_orders_address_does(shop, keyless):
    order = shop.sell()
    shop.configure(mail={"acknowledge": True})
    case = keyless.submit("refund", shop.mail("ada@work.example", f"Order {order.number}: {BROKEN}", id="m@work"))
    mails = {mail["To"]: mail for mail in shop.outbox()}
    assert links_in(mails["ada@work.example"]) == [] and "smashed" not in mails[order.email].as_string()
    assert "smashed" not in answer(keyless, mails[order.email], reason="damaged_in_transit").text
    assert (keyless.case(case.id).status, shop.outbox()[-1]["To"]) == ("refund_pending", order.email)
    later = keyless.submit("refund", shop.mail("ada@work.example", "And the pot?", answers="m@work"))
    assert later.id != case.id
    keyless.close_payout(case.id, paid=True)
    keyless.dismiss(later.id)
    assert retention.forget(keyless._services, "ada@work.example") == 2


@on_sqlite
def test_a_stranger_can_have_few_customers_mailed(shop, keyless):
    for order in [shop.sell() for _ in range(5)]:
        keyless.submit("refund", shop.mail("eve@example.org", f"Order {order.number}: {BROKEN}"))
    assert len(shop.outbox()) == 3


@on_sqlite
def test_which_order_is_asked_with_a_link_to_each(shop, keyless):
    first = shop.sell()
    shop.sell(first.email)
    case = keyless.submit("refund", shop.mail(first.email, BROKEN))
    (mail,) = shop.outbox()
    assert (case.status, len(links_in(mail))) == ("needs_info", 2)
    answer(keyless, mail, reason="damaged_in_transit")
    assert [(each.id, each.status) for each in keyless.cases()] == [(case.id, "refund_pending")]


@on_sqlite
def test_the_window_counts_from_the_mail_and_a_refusal_can_be_accepted(shop, keyless):
    cases = [keyless.submit("refund", shop.mail(shop.sell().email, BROKEN)) for _ in range(2)]
    first, second = shop.outbox()
    shop.later += timedelta(days=29)
    answer(keyless, first)
    customer = Customer(keyless)
    check = customer.press(
        customer.get(links_in(second)[0]), "Continue", reason="customer_damage", is_all="yes", **{"units:MUG": "1"}
    )
    customer.press(check, "I understand. Close my request")
    assert [keyless.case(case.id).status for case in cases] == ["refund_pending", "denied"]


@on_sqlite
def test_a_flagged_or_decided_mail_stays_with_its_person(shop, keyless):
    keyless.submit("refund", shop.mail(shop.sell().email, f"{BROKEN} My lawyer knows."))
    assert shop.outbox() == []
    order = shop.sell()
    case = keyless.submit("refund", shop.mail(order.email, BROKEN, id="m@example.com"))
    keyless.submit("refund", shop.mail(order.email, "It also cut my hand.", answers="m@example.com"))
    answer(keyless, shop.outbox()[0], reason="damaged_in_transit")
    assert keyless.case(case.id).flags == ["safety"] and keyless.case(case.id) in keyless.inbox()


@on_sqlite
def test_what_the_page_could_not_settle_gets_no_link(shop, desk, model):
    model.replies += [reading(an_ask(kind="for_staff")), reading(an_ask(clause="not_received"))]
    for _ in range(2):
        desk.submit("refund", shop.mail(shop.sell().email, BROKEN))
    assert (len(desk.inbox()), shop.outbox()) == (2, [])


@on_sqlite
def test_a_mail_without_the_photo_that_its_clause_needs_gets_a_link(shop, desk, model):
    shop.config["refund"]["clauses"]["damaged_in_transit"]["needs_photo"] = True
    shop.configure()
    model.replies.append(reading())
    assert desk.submit("refund", shop.mail(shop.sell().email, BROKEN)).reason == "no_photo"
    customer = Customer(desk)
    check = customer.press(customer.get(links_in(shop.outbox()[0])[0]), "Continue")
    assert parsed(check).xpath("//input[@type='file'][@required]")


@on_sqlite
def test_a_mail_that_asks_something_else_stays_with_its_person(shop, keyless):
    order = shop.sell()
    case = keyless.submit("support", shop.mail(order.email, "Do you have gift cards?"))
    Customer(keyless).post("/returns", data={"order": order.number, "email": order.email})
    answer(keyless, shop.outbox()[-1], reason="damaged_in_transit", is_all="no")
    assert (keyless.inbox(), len(keyless.payouts())) == ([case], 1)
