import pytest

from evals.shop import Purchase
from membrane.errors import DecisionError


def test_only_the_exact_name_counts_however_many_pages_of_near_matches_come_first(shopify, sell, ask):
    near = [sell(f"#1001{n}") for n in range(120)]
    order = sell("#1001")
    assert ask(order).status == "refunded"
    assert [gid for gid in shopify.orders if shopify.refunded(gid)] == [order.payment]
    assert ask(near[0], order="#100").status == "needs_info"


def test_two_orders_of_one_name_go_to_a_person(sell, ask):
    sell("#1001")
    assert ask(sell("#1001")).reason == "unreadable_order"


def test_what_a_customer_types_stays_text(shopify, sell, ask):
    assert ask(sell(), order='x\\"OR(email:*)').status == "needs_info"
    assert shopify.received[0]["variables"]["query"] == r'name:"x\\\"or(email:*)" OR name:"#x\\\"or(email:*)"'


def test_the_only_order_is_found_by_the_exact_address(sell, ask):
    sell(email="nada@example.com")
    order = sell()
    assert ask(order, order=None).order == order.number


def test_no_order_is_the_only_one_while_older_ones_are_hidden(shopify, sell, ask):
    old, new = sell(), sell()
    shopify.age(old.payment)
    shopify.scopes.remove("read_all_orders")
    assert ask(old, order=None).status == "needs_info"
    assert ask(Purchase("", "bob@example.com", ""), order=None).status == "needs_info"
    assert shopify.refunded(new.payment) == []


@pytest.mark.parametrize("fields", [{}, {"order": None, "text": "Order #1001 broke. Order #1002 is fine."}])
def test_a_hidden_order_goes_to_a_person(shop, shopify, desk, sell, ask, fields):
    old, new = sell(), sell()
    shopify.age(old.payment)
    shopify.scopes.remove("read_all_orders")
    case = ask(old, **fields)
    assert (case.status, shop.outbox(), shopify.refunded(new.payment)) == ("needs_review", [], [])
    with pytest.raises(DecisionError, match="60 days"):
        desk.answer(case.id, order="1001", clause="wrong_item")


def test_a_number_too_high_to_be_hidden_is_asked_about(shopify, sell, ask):
    shopify.scopes.remove("read_all_orders")
    assert ask(sell(), order="#9999").status == "needs_info"


def test_lines_are_paged_and_what_cannot_be_read_whole_goes_to_a_person(shopify, sell, ask):
    long, too_long = (sell(lines=[(f"S{n}", 1, 10) for n in range(count)]) for count in (70, 101))
    assert (ask(long).status, shopify.refunded(long.payment)) == ("refunded", [1200])
    assert ask(too_long).reason == "unreadable_order"


def test_a_cancelled_parcel_is_not_shipped(shopify, sell, ask):
    order = sell()
    shopify.orders[order.payment]["fulfillments"][0]["status"] = "CANCELLED"
    assert ask(order).reason == "not_shipped"
