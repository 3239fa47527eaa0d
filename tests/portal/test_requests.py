"""What a customer confirms on the page."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from evals.peers.customer import Customer, links_in, text_of

A_MUG = {"units:MUG": "1", "reason": "damaged_in_transit"}
on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


def test_what_is_foreseen_stores_nothing_and_is_what_happens(shop, desk, customer, link_to):
    link = link_to(shop.sell())
    check = customer.press(customer.get(link), "Continue", **A_MUG)
    assert "10.00 USD back" in text_of(check) and "needn't send anything back" in text_of(check)
    assert ([*desk.cases()], len(shop.outbox())) == ([], 1)
    done = customer.press(check, "Confirm")
    (case,) = desk.cases()
    assert (case.status, str(case.amount), desk.card(case.id).grant.kind) == ("refund_pending", "10.00", "standing")
    assert "Approved, and being arranged" in text_of(done)
    desk.close_payout(case.id, paid=True)
    assert "Refunded" in text_of(customer.get(link))


def test_a_double_click_back_and_the_link_used_twice_make_one_case(shop, desk, customer, link_to):
    link = link_to(shop.sell())
    first = customer.get(link)
    check, other = (customer.press(first, "Continue", **A_MUG | {"units:MUG": count}) for count in "12")
    with ThreadPoolExecutor() as pool:
        clicks = [*pool.map(lambda _: Customer(desk).press(check, "Confirm"), range(3))]
    assert all("We have your request" in text_of(click) for click in clicks)
    assert "sent this request already" in text_of(customer.press(first, "Continue", **A_MUG))
    assert "more than can still be asked for" in text_of(customer.press(other, "Confirm"))
    assert len([*desk.cases()]) == len(desk.payouts()) == 1


@on_sqlite
def test_going_back_to_choose_otherwise_never_adds_a_request_unnoticed(shop, desk, customer, link_to):
    first = customer.get(link_to(shop.sell()))
    mug, pot = (
        customer.press(first, "Continue", reason="changed_mind", **{f"units:{sku}": "1"}) for sku in ("MUG", "POT")
    )
    customer.press(mug, "Confirm")
    again = customer.press(pot, "Confirm")
    assert (again.status_code, "in addition to" in text_of(again), len([*desk.cases()])) == (409, True, 1)
    done = text_of(customer.press(again, "Confirm"))
    assert [case.status for case in desk.cases()] == ["awaiting_return"] * 2
    assert "1 Dock Road" in done and done.count("already in a request: 1") == 2


@on_sqlite
def test_another_amount_than_was_shown_is_not_confirmed(shop, desk, customer, link_to):
    order = shop.sell()
    check = customer.press(customer.get(link_to(order)), "Continue", **A_MUG)
    shop.export(order, **{"Subtotal": "45.00", "Total": "50.00", "Discount Amount": "5.00"})
    again = customer.press(check, "Confirm")
    assert (again.status_code, "9.00 USD" in text_of(again), [*desk.cases()]) == (409, True, [])


@on_sqlite
@pytest.mark.parametrize(
    ("chosen", "foreseen", "status"),
    [
        ({"remedy:damaged_in_transit": "replacement"}, "A replacement, free of charge", "needs_review"),
        ({"remedy:damaged_in_transit": "store_credit"}, "10.00 USD of store credit", "needs_review"),
        ({"remedy:damaged_in_transit": "keep"}, "2.00 USD back", "refund_pending"),
        ({"reason": "not_received"}, "has to approve this first", "needs_approval"),
        ({"danger": "yes"}, "has to approve this first", "needs_approval"),
        ({"note": "It cut my hand."}, "has to approve this first", "needs_approval"),
        ({"note": "Do you sell lids?", "person": "yes"}, "has to approve this first", "needs_approval"),
        (
            {"reason": "changed_mind", "remedy:changed_mind": "exchange", "wanted:changed_mind": "blue"},
            "1 Dock Road",
            "awaiting_return",
        ),
    ],
)
def test_each_choice_ends_as_foreseen(shop, desk, customer, link_to, chosen, foreseen, status):
    shop.config["refund"]["clauses"]["damaged_in_transit"]["keep_percent"] = 20
    shop.configure()
    check = customer.press(customer.get(link_to(shop.sell())), "Continue", **A_MUG | chosen)
    assert foreseen in text_of(check)
    customer.press(check, "Confirm")
    assert [case.status for case in desk.cases()] == [status]


@on_sqlite
def test_a_refusal_says_why_and_leads_to_a_person(shop, desk, customer, link_to):
    shop.later += timedelta(days=60)
    check = customer.press(customer.get(link_to(shop.sell())), "Continue", **A_MUG)
    assert "after the 30 days" in text_of(check)
    assert customer.press(check, "Ask a person").status_code == 400
    customer.press(check, "Ask a person", note="I was in hospital.")
    (case,) = desk.inbox()
    assert (case.reason, desk.card(case.id).requests[0].text) == ("wants_a_person", "I was in hospital.")


@on_sqlite
def test_a_message_goes_to_a_person_unread_by_any_model(shop, desk, customer, link_to):
    order = shop.sell()
    customer.press(customer.get(link_to(order)), "Send", note="Where is my invoice?")
    assert [(case.reason, case.order) for case in desk.inbox()] == [("wants_a_person", order.number)]


@on_sqlite
def test_an_unshipped_order_is_cancelled_once(shop, desk, customer, link_to):
    link = link_to(shop.sell(**{"Fulfilled at": ""}))
    check = customer.press(customer.get(link), "Cancel this order")
    assert "We cancel the whole order" in text_of(check) and "55.00 USD" in text_of(check)
    assert "Cancel this order" not in text_of(customer.press(check, "Confirm"))
    assert [case.reason for case in desk.cases()] == ["for_staff"]


@on_sqlite
def test_the_page_and_its_replies_are_in_the_customers_language(shop, desk, customer):
    order, german = shop.sell(), {"Accept-Language": "pt-BR, de-AT;q=0.8, en;q=0.5"}
    start = customer.get("/returns", headers=german)
    customer.press(start, "Link senden", order=order.number, email=order.email)
    link = links_in(shop.outbox()[-1])[0]
    check = customer.press(customer.get(link), "Weiter", **A_MUG)
    assert "10,00" in text_of(check)
    customer.press(check, "Bestätigen")
    assert "Guten Tag" in shop.outbox()[-1].get_content()


def test_odd_input_is_never_a_server_error(shop, desk, customer, link_to):
    link = link_to(shop.sell()).partition("?")[0]
    answers = [customer.get(path) for path in (f"{link}x", f"{link}?lang=%00&said=x", "/returns/o/%00", "/returns/x")]
    for odd in ("\0", "9" * 5000, "-1", "²", "٣", "$x <b>"):
        for name in ("units:MUG", "units:\0", "reason", "remedy:damaged_in_transit", "do", "note", "shown"):
            answers += [customer.post(f"{link}/confirm", data=A_MUG | {name: odd})]
        answers += [customer.post("/returns", data={"order": odd, "email": odd})]
        answers += [customer.post("/returns/withdraw", data={"order": odd, "email": "a@b.c", "name": odd})]
    answers += [customer.post(f"{link}/confirm", content=b"x", headers={"Content-Type": "multipart/form-data"})]
    assert ([each.url for each in answers if each.status_code >= 500], [*desk.cases()]) == ([], [])
