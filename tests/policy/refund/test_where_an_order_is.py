"""The sample order is placed, or shipped, on Monday 2 March 2026."""

from datetime import UTC, date, datetime, time, timedelta

import pytest

from membrane.policy.refund.delivery import Outlook
from membrane.policy.refund.lateness import lacks_only_a_choice
from membrane.state.refund.asks import Ask
from membrane.state.refund.delivery import Delivery
from membrane.state.refund.settings import Clause, RefundPolicy
from tests.policy import samples as s
from tests.policy.refund.test_where_each_ask_goes import CLAUSES, UNSHIPPED, deeds, price, said, wants

WHERE = Ask(kind="where_order", order="1042")
TIMES = [{"days": 3}, {"country": "EU", "days": 6}, {"method": "express*", "days": 1, "guaranteed": True}]
ISLES = [{"days": 3}, {"postcode": "hs*", "days": 5}]
PROMISES = {"dispatch_days": 2, "lost_after_days": 5, "times": TIMES}
EXPRESS = s.order(placed_at=s.NOW, shipping_method="Express 24")
POLICY = CLAUSES | {
    "not_received": Clause(text="Lost.", refund_shipping=True),
    "late_delivery": Clause(text="Late.", shipping_only=True),
}


def asked(*asks, days=0, delivery=PROMISES, **world):
    return price(*asks or [WHERE], days=days, delivery=delivery, clauses=POLICY, **world)


@pytest.mark.parametrize(
    ("promises", "order", "leaves", "arrives"),
    [
        ({}, {}, 4, 9),
        ({}, {"country": "DE"}, 4, 12),
        ({"cutoff": time(11)}, {}, 5, 10),
        ({"working_days": ["Monday", "tue", "wed", "thu", "fri", "sat"]}, {}, 4, 7),
        ({"closed": [{"first": date(2026, 3, 3), "last": date(2026, 3, 6)}]}, {}, 10, 13),
        ({"holidays": "ie"}, {"placed_at": datetime(2026, 3, 13, 9, tzinfo=UTC)}, 18, 23),
        ({"preorders": [{"sku": "LAMP", "ships": date(2026, 3, 20)}]}, {}, 20, 25),
        ({"preorders": [{"tag": "bespoke", "dispatch_days": 10}]}, {"tags": {"MUG": ("Bespoke",)}}, 16, 19),
        ({"times": [{"days": 1, "dispatch_days": 0}]}, {}, 2, 3),
        ({"times": [{"days": 1, "dispatch_days": 0, "cutoff": time(11)}]}, {}, 3, 4),
        ({"times": ISLES}, {"address": "1 Pier, Stornoway, HS1 2AB, GB", "country": "GB"}, 4, 11),
        ({"cutoff": time(8)}, {"placed_at": datetime(2026, 3, 1, 9, tzinfo=UTC)}, 3, 6),
        ({"times": ISLES}, {"address": "1 Pier, Hsinchu, GB", "country": "GB"}, 4, 9),
    ],
)
def test_when_it_leaves_and_arrives(promises, order, leaves, arrives):
    outlook = Outlook(
        order=UNSHIPPED.model_copy(update=order), promises=Delivery(**PROMISES | promises), now=s.NOW, zone=UTC
    )
    assert (outlook.leaves_by.day, outlook.arrives_by.day) == (leaves, arrives)


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"bought": UNSHIPPED}, ["<not_left> March 4", "<will_arrive> March 9", "<if_not_come>"]),
        ({}, ["<on_its_way>", "<will_arrive> March 5", "<if_lost> March 12"]),
        ({"days": 10}, ["<is_late> March 5", "<if_lost> March 12"]),
        ({"bought": s.order(expected_at=s.NOW + timedelta(days=7))}, ["<will_arrive> March 9"]),
        ({"bought": s.order(delivered_at=s.NOW), "days": 30}, ["<delivered_on>", "<if_not_found>"]),
        ({"bought": s.order(s.line("Gift card", 1, 5000), shipping=0), "past": s.history(units=(0,))}, ["<no_parcel>"]),
        ({"bought": s.order(s.line("MUG", 1, 1), s.line("PDF", 1, 1, physical=False))}, ["<line_digital>"]),
        ({"bought": s.order(s.line("MUG", 1, 1), s.line("A", 1, 1, shipped=False), placed_at=s.NOW)}, ["<will_leave>"]),
    ],
)
def test_the_answer_says_when_and_what_to_do_if_not(world, words):
    assert [each for each in words if each not in said(asked(**world))] == []


@pytest.mark.parametrize(
    ("world", "why"),
    [
        ({"bought": UNSHIPPED, "days": 3}, "overdue_to_leave"),
        ({"bought": UNSHIPPED, "days": 11, "delivery": {}}, "overdue_to_leave"),
        ({"days": 4, "delivery": {"times": TIMES}}, "parcel_overdue"),
        ({"days": 11, "past": s.history(units=(1, 0))}, "parcel_overdue"),
    ],
)
def test_what_is_overdue_goes_to_a_person(world, why):
    assert asked(**world).code == why


@pytest.mark.parametrize(
    ("ask", "holds"), [(WHERE, ["no_wish"]), (wants(clause="not_received", wishes=["refund"]), [])]
)
def test_the_choice_of_a_lost_parcels_remedy_is_the_customers(ask, holds):
    clauses = POLICY | {"not_received": Clause(text="Lost.", remedies=["replacement", "refund"])}
    proposal = price(ask, days=11, delivery=PROMISES, clauses=clauses)
    assert s.codes(proposal.holds) == holds
    assert lacks_only_a_choice(proposal, RefundPolicy(clauses=clauses), Delivery()) is bool(holds)


@pytest.mark.parametrize(("days", "is_told"), [(0, True), (3, False)])
def test_a_new_address_is_told_when_to_expect_it_unless_it_is_overdue(days, is_told):
    ask = Ask(kind="address", order="1042", address="1 New Road, Leeds")
    mails = [action.args.get("body", "") for action in asked(ask, bought=UNSHIPPED, days=days).actions]
    assert any("<will_arrive> March 9" in body for body in mails) is is_told


def test_a_parcel_gets_its_remedy_once_it_counts_as_lost_and_not_before():
    claim = wants(clause="not_received")
    assert [deeds(asked(*asks, days=11)) for asks in ([WHERE], [claim], [WHERE, claim])] == [[("stripe", 5500)]] * 3
    assert (deeds(early := asked(claim, days=10)), "<if_lost>" in said(early)) == ([], True)
    assert s.codes(asked(wants(clause="not_received", source="form"), days=10).holds) == ["not_lost_yet"]
    assert asked(WHERE.model_copy(update={"order": "8"})).code == "unreadable_order"


def test_a_guaranteed_delivery_that_is_late_gets_its_shipping_back():
    claim, on_time = wants(clause="late_delivery"), EXPRESS.model_copy(update={"delivered_at": s.NOW})
    assert (deeds(late := asked(bought=EXPRESS, days=4)), "<the_shipping>" in said(late)) == ([("stripe", 500)], True)
    assert deeds(asked(bought=EXPRESS, days=1)) == []
    assert s.codes(asked(claim, bought=on_time, days=9).holds) == ["not_late"]
    assert asked(claim, bought=EXPRESS, days=4, past=s.history(shipping=True)).code == "shipping_refunded"
    assert asked(claim, bought=s.order(shipping=0)).code == "nothing_to_refund"


def test_a_cancellation_after_shipping_is_offered_the_return_with_its_fee():
    cancel, postage = wants(clause="cancellation"), [{"name": "Postage", "fee": {"USD": "4"}}]
    offer = price(cancel, rules=postage)
    assert (deeds(offer), "<may_return> 46.00 USD" in said(offer), "Postage: -4.00" in said(offer)) == ([], True, True)
    assert price(cancel, days=8).code == "already_shipped"
    assert price(cancel, clauses={"cancellation": CLAUSES["cancellation"]}).code == "already_shipped"


def test_a_parcel_that_is_marked_as_delivered_is_not_refunded_unseen():
    delivered = s.order(delivered_at=s.NOW)
    assert s.codes(asked(wants(clause="not_received"), bought=delivered, days=20).holds) == ["not_lost"]


PREORDER = PROMISES | {"preorders": [{"sku": "LAMP", "ships": date(2026, 4, 1)}]}


def test_goods_in_stock_are_overdue_unless_they_wait_for_a_pre_order():
    assert "by 2026-03-04" in asked(bought=UNSHIPPED, days=9, delivery=PREORDER).text
    assert "<not_left> April 1" in said(asked(bought=UNSHIPPED, days=9, delivery=PREORDER | {"ships_together": True}))


def test_a_late_first_parcel_does_not_hide_behind_a_pre_order():
    bought = s.order(s.line("MUG", 2, 1000), s.line("LAMP", 1, 3000, shipped=False), placed_at=s.NOW)
    assert asked(bought=bought, days=9, delivery=PREORDER).code == "parcel_overdue"


def test_a_missed_guarantee_is_not_passed_over_for_a_return():
    found = asked(bought=EXPRESS, days=6, past=s.history(units=(2, 1), shipping=True))
    assert "shipping_refunded" in s.codes(found.holds)


def test_the_rest_of_a_return_is_named():
    story = s.story_of(s.entry("awaited", units={"MUG": 1}), s.entry("settled", action="refund in parcel 1"))
    assert "<still_awaited>" in said(asked(Ask(kind="where_refund", order="1042"), story=story))


def test_shipping_is_not_capped_alone_for_a_parcel_that_has_missed_its_guarantee():
    rules = [{"name": "Standard rate", "shipping_at_most": {"USD": "2"}}]
    lost = wants(clause="not_received")
    assert s.codes(asked(lost, bought=EXPRESS, days=20, rules=rules).holds) == ["guarantee_missed"]
    assert asked(lost, bought=s.order(placed_at=s.NOW), days=20, rules=rules).holds == ()
