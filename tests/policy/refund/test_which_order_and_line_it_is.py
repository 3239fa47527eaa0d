from datetime import timedelta

import pytest

from membrane.policy.refund.identity import kinship, lines_with, placed_on, shows_more
from membrane.state.refund.order import UnreadableOrder
from tests.policy.samples import ADA, NOW, line, order

BOB = "bob@example.com"


@pytest.mark.parametrize(
    ("changes", "in_one_source", "across_two"),
    [
        ({"number": "0001042", "placed_at": NOW + timedelta(hours=9)}, "same", "same"),
        ({"payment_reference": "gid://shopify/Order/1", "email": ""}, "same", "same"),
        ({"email": BOB}, "likely", "likely"),
        ({"email": BOB, "payment_reference": ""}, "likely", "unsure"),
        ({"email": BOB, "payment_reference": "", "number": "01042"}, "unsure", "unsure"),
        ({"payment_reference": "pi_2"}, "likely", "unsure"),
        ({"email": BOB, "payment_reference": "pi_2"}, "other", "other"),
        ({"placed_at": NOW + timedelta(days=3), "currency": "EUR"}, "other", "other"),
        ({"number": "EU1042"}, "likely", "likely"),
        ({"number": "EU1042", "payment_reference": ""}, "other", "other"),
    ],
)
def test_one_detail_of_an_order_may_change_but_not_two(changes, in_one_source, across_two):
    one, other = order(placed_at=NOW), order(**{"placed_at": NOW} | changes)
    assert [kinship(one, other, same_source=same) for same in (True, False)] == [in_one_source, across_two]


def unreadable(**fields):
    return UnreadableOrder(number="#1042", email=ADA, problem="A cell.", **fields)


def test_an_unreadable_order_is_known_by_its_customer():
    assert kinship(order(), unreadable(), same_source=False) == "same"


@pytest.mark.parametrize(
    ("earlier", "later", "more"),
    [
        (order(refunded=2), order(refunded=1), True),
        (order(refunded=1), order(refunded=2), False),
        (order(cancelled=True), unreadable(), True),
        (unreadable(shows_refund=True), order(), True),
        (unreadable(shows_refund=True), order(refunded=1), False),
        (unreadable(), order(), False),
    ],
)
def test_a_refund_or_a_cancellation_is_never_undone(earlier, later, more):
    assert shows_more(earlier, later) == more


def renamed(of, sku):
    return of.model_copy(update={"sku": sku})


MUG, LAMP = order().lines


@pytest.mark.parametrize(
    ("lines", "units"),
    [
        ([LAMP, MUG], [0, 1]),
        ([renamed(MUG, "LAMP"), renamed(LAMP, "MUG")], [1, 0]),
        ([LAMP, line("CUP", 2, 1000)], [0, 1]),
        ([LAMP, line("MUG", 2, 900)], [0, 1]),
        ([LAMP, line("CUP", 2, 900)], None),
    ],
)
def test_a_refunded_unit_follows_its_line(lines, units):
    assert placed_on(order(*lines), {"MUG#1": 1}, order()) == units


def test_of_a_forgotten_case_only_the_sku_is_known():
    assert placed_on(order(), {"LAMP#1": 1}, order(lines=())) == [0, 1]


@pytest.mark.parametrize(("sku", "lines"), [("mug", [0]), ("MUG", [1]), ("Mug", []), (" lamp", [2])])
def test_letter_case_counts_only_where_the_order_needs_it(sku, lines):
    assert lines_with(order(line("mug", 1, 1), line("MUG", 1, 2), LAMP), sku) == lines
