from collections import defaultdict

import pytest

from membrane.policy.refund.numbers import OTHER_CUSTOMER, mentions, mentions_in, pick_order
from membrane.state.refund.claims import Missing
from tests.policy.samples import request

HERS = ("1042", "1043", "42", "en1042", "ord-2026-0042", "2026/1042", "web-us-7", "1042.1")
OWNERS = dict.fromkeys(HERS, "sender") | {"2001": "other"}
ASK = Missing(fields=("order",))


def picked(*requests):
    return pick_order([mentions(r) for r in requests], defaultdict(lambda: "nobody", OWNERS))


@pytest.mark.parametrize(
    "text",
    [
        *("#1042", "# 1042", "Order#1042", "order1042", "ORDER NO. 1042", "order number is: 1042", "order № 1042"),
        *("my order is 1042.", "order\n1042", "Order - 1042", "order (1042)", "order **1042**", "#1042's mug"),
        *("1042", "＃１０４２", "Bestell-Nr. 1042", "commande n°1042", "订单号1042坏了", "注文番号は1042です"),
        *("#1042, again: order 1042", "Order 1042 to Apt #305", "I paid 1043 dollars for #1042", "1042, postcode 2001"),
        *("Order-1042", "Order No1042", "Bestellnr.1042", "#1042-the mug"),
    ],
)
def test_a_number_is_found_as_people_type_it(text):
    assert picked(request(text)) == "1042"


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("#EN1042", "en1042"),
        ("order #42", "42"),
        ("order WEB-US-7", "web-us-7"),
        ("order ORD-2026-0042.", "ord-2026-0042"),
    ],
)
def test_a_number_keeps_its_prefix(text, key):
    assert picked(request(text)) == key


@pytest.mark.parametrize(
    "text", ["$1042", "1042.50", "1042%", "3/1042", "ada1042@example.com", "555-1042", "I want to order 2 more", "2001"]
)
def test_other_numbers_name_no_order(text):
    assert picked(request(text)) is None


@pytest.mark.parametrize(
    ("typed", "key"),
    [
        (" # 1042 ", "1042"),
        ("No. 1042", "1042"),
        ("#1042.1", "1042.1"),
        ("Order no. 1042", "1042"),
        ("#42", "42"),
        ("#2026/1042", "2026/1042"),
    ],
)
def test_a_forms_field_outranks_its_text(typed, key):
    assert picked(request("Unlike order 1043", fields={"order": typed})) == key


def test_the_subject_counts_but_does_not_run_on_into_the_text():
    assert picked(request("It broke.", subject="Re: Order #1042")) == "1042"
    assert picked(request("2001 was a good year.", subject="My order")) is None


@pytest.mark.parametrize(
    ("texts", "outcome"),
    [
        (["#2001"], OTHER_CUSTOMER),
        (["#9999"], ASK),
        (["#1042", "Sorry, 1043"], "1043"),
        (["#1042", "It is cracked."], "1042"),
        (["#1042", "No, #9999"], ASK),
    ],
)
def test_the_latest_message_that_names_an_order_decides(texts, outcome):
    assert picked(*map(request, texts)) == outcome


@pytest.mark.parametrize("text", ["#1042, #1043", "orders 1042 and 1043", "order 1042 and 1043", "#1042 or #2001"])
def test_several_orders_go_to_a_person(text):
    assert picked(request(text)).code == "several_orders"


def test_a_flood_of_numbers_costs_few_look_ups():
    said = mentions_in(" ".join(f"#{number}" for number in range(1000, 3000)))
    assert len(said.all) <= 100


def test_a_number_is_marked_in_russian_too():
    assert mentions_in("Заказ 1042") == mentions_in("номер заказа: 1042") == mentions_in("order 1042")


@pytest.mark.parametrize("address", ["Apt #1043", "apt. #1043", "Flat#1043", "Flat 1043", "Suite #1043"])
def test_a_hash_in_an_address_marks_no_order(address):
    assert picked(request(address)) is None
    assert picked(request(f"Order 1042, sent to {address}")) == "1042"
