from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from membrane.policy.refund.decide import decide
from membrane.state.refund.claims import Denial, Refund
from membrane.state.refund.order import Line
from membrane.state.refund.settings import Clause
from tests.policy.samples import DAMAGED, MISUSE, NOW, claim, codes, history, line, order, reason

LATE = NOW + timedelta(days=31)
MUG, LAMP = claim(("MUG", 1)), claim(("LAMP", 1))
PERSON = claim(source="person")
LAMP_NOT_SHIPPED = order(line("MUG", 2, 1000), line("LAMP", 1, 3000, shipped=False))
MUG_GONE = history(units=(1, 0), ours=1000, settled=1000)


def decided(asks=None, bought=None, past=None, clause=DAMAGED, arrived=NOW, zone=UTC):
    return decide(asks or claim(), bought or order(), past or history(), clause, arrived=arrived, zone=zone)


@pytest.mark.parametrize(
    ("case", "amount", "units"),
    [
        ({}, 5500, (2, 1)),
        ({"asks": claim((" mug ", 2))}, 2000, (2, 0)),
        ({"asks": claim(("MUG", 1), ("LAMP", 1), ("MUG", 1))}, 5500, (2, 1)),
        ({"asks": claim(("MUG", 2)), "bought": order(line("MUG", 1, 700), line("MUG", 2, 700))}, 1400, (1, 1)),
        ({"asks": MUG, "bought": order(line("MUG", 1, 700, shipped=False), line("MUG", 1, 700))}, 700, (0, 1)),
        ({"asks": MUG, "bought": LAMP_NOT_SHIPPED}, 1000, (1, 0)),
        ({"clause": Clause(text="No deadline, no shipping."), "arrived": NOW + timedelta(days=999)}, 5000, (2, 1)),
    ],
)
def test_a_plain_claim_gets_its_units_and_with_the_last_of_them_shipping(case, amount, units):
    refund = decided(**case)
    assert (refund.amount, refund.units, refund.holds) == (amount, units, ())


@pytest.mark.parametrize(
    ("case", "amount", "holds"),
    [
        ({"past": history(disputed=True)}, 5500, ["disputed"]),
        ({"past": MUG_GONE}, 4500, ["earlier_refund"]),
        ({"past": history(outside=700)}, 4800, ["earlier_refund"]),
        ({"past": history(units=(1, 0), ours=1, shipping=True)}, 4000, ["earlier_refund"]),
        ({"clause": Clause(text="Lost.", needs_approval=True)}, 5000, ["clause_needs_approval"]),
    ],
)
def test_a_complication_holds_the_refund_for_a_person(case, amount, holds):
    refund = decided(**case)
    assert (refund.amount, codes(refund.holds)) == (amount, holds)


@pytest.mark.parametrize(
    ("case", "amount", "holds"),
    [
        ({"asks": claim(source="person", amount=123)}, 123, []),
        ({"asks": claim(source="person", amount=5500), "arrived": LATE}, 5500, ["policy_exception"]),
        ({"asks": claim(source="person", amount=1), "clause": MISUSE}, 1, ["policy_exception"]),
        ({"asks": PERSON, "bought": LAMP_NOT_SHIPPED.model_copy(update={"fulfilled_at": None})}, 5500, ["not_shipped"]),
        ({"asks": PERSON, "bought": order(cancelled=True)}, 5500, ["order_cancelled"]),
    ],
)
def test_a_person_may_go_beyond_the_policy_and_is_told_so(case, amount, holds):
    refund = decided(**case)
    assert (refund.amount, codes(refund.holds)) == (amount, ["answered_by_person", *holds])


@pytest.mark.parametrize(
    ("case", "code", "holds"),
    [
        ({"clause": MISUSE}, "not_refundable", []),
        ({"arrived": LATE}, "outside_window", []),
        ({"arrived": LATE, "past": history(disputed=True)}, "outside_window", ["disputed"]),
        ({"arrived": LATE, "asks": PERSON}, "outside_window", ["answered_by_person"]),
        ({"past": history(outside=5500, settled=5500)}, "already_refunded", []),
        ({"past": history(outside=5500, settled=5500), "bought": order(cancelled=True)}, "already_refunded", []),
    ],
)
def test_what_the_policy_refuses_is_denied(case, code, holds):
    denial = decided(**case)
    assert (denial.reason.code, codes(denial.holds)) == (code, holds)


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ({"bought": order(total=1), "asks": PERSON}, "order_does_not_add_up"),
        ({"bought": order(paid=False), "asks": PERSON}, "not_paid"),
        ({"past": history(problem=reason("payment_differs"))}, "payment_differs"),
        ({"bought": order(cancelled=True)}, "order_cancelled"),
        ({"bought": order(fulfilled_at=None), "clause": MISUSE}, "not_shipped"),
        ({"bought": LAMP_NOT_SHIPPED, "asks": LAMP}, "not_shipped"),
        ({"asks": claim(("SOFA", 1))}, "unknown_item"),
        ({"asks": claim(("MUG", 3))}, "too_many_units"),
        ({"asks": claim(("MUG", 2), ("mug", 1))}, "too_many_units"),
        ({"asks": claim(("MUG", 2)), "past": MUG_GONE}, "units_taken"),
        ({"past": history(units=(2, 1), ours=5500)}, "units_taken"),
        ({"past": history(outside=5500)}, "nothing_to_refund"),
        ({"bought": order(subtotal=0, shipping=0)}, "nothing_to_refund"),
        ({"asks": claim(source="person", amount=4501), "past": MUG_GONE}, "more_than_is_left"),
        ({"asks": claim(source="person", amount=-1)}, "nothing_to_refund"),
    ],
)
def test_what_the_rules_cannot_settle_is_neither_paid_nor_denied(case, code):
    assert decided(**case).code == code


@pytest.mark.parametrize(
    ("zone", "days", "fulfilled", "last_second"),
    [
        ("UTC", 0, "2026-01-01T00:00Z", "2026-01-01T23:59:59Z"),
        ("UTC", 30, "2028-02-01T23:59Z", "2028-03-02T23:59:59Z"),  # A leap year.
        ("America/Denver", 30, "2026-01-02T03:00Z", "2026-02-01T06:59:59Z"),  # Still 1 January in the shop.
        ("Pacific/Auckland", 30, "2026-06-01T13:00Z", "2026-07-02T23:59:59+12:00"),  # Already 2 June.
        ("Asia/Kathmandu", 1, "2026-01-01T10:00-08:00", "2026-01-02T18:14:59Z"),
        ("America/New_York", 30, "2026-02-06T17:00Z", "2026-03-09T03:59:59Z"),  # The last day has 23 hours,
        ("Europe/Berlin", 30, "2026-09-24T22:00Z", "2026-10-25T22:59:59Z"),  # or 25,
        ("America/Santiago", 30, "2026-03-05T15:00Z", "2026-04-05T03:59:59Z"),  # or its last hour twice.
    ],
)
def test_a_window_closes_at_the_shops_midnight_after_its_last_day(zone, days, fulfilled, last_second):
    case = {"bought": order(fulfilled_at=fulfilled), "clause": Clause(text="Any.", window_days=days)}
    last = datetime.fromisoformat(last_second)
    assert isinstance(decided(**case, arrived=last, zone=ZoneInfo(zone)), Refund)
    assert isinstance(decided(**case, arrived=last + timedelta(seconds=1), zone=ZoneInfo(zone)), Denial)


def test_some_units_of_a_sku_that_was_bought_at_two_prices_need_a_person():
    refund = decided(MUG, order(line("MUG", 1, 2000), line("MUG", 1, 1000)))
    assert codes(refund.holds) == ["several_prices"]


@pytest.mark.parametrize(("asks", "code"), [(claim(("MUG", 3)), "too_many_units"), (LAMP, "not_shipped")])
def test_what_was_never_bought_or_shipped_is_not_denied_but_looked_at(asks, code):
    assert decided(asks, LAMP_NOT_SHIPPED, arrived=LATE).code == code


@pytest.mark.parametrize(
    ("placed", "early", "holds"),
    [
        (None, timedelta(days=1), []),
        (None, timedelta(days=1, seconds=1), ["dated_before_order"]),
        (NOW - timedelta(days=5), timedelta(days=6), ["dates_out_of_order"]),
        (NOW - timedelta(days=5), timedelta(days=7), ["dated_before_order"]),
    ],
)
def test_a_request_from_over_a_day_before_its_order_is_held(placed, early, holds):
    assert codes(decided(bought=order(placed_at=placed), arrived=NOW - early).holds) == holds


def test_a_reply_that_nobody_has_read_is_held():
    assert codes(decided(claim(unread=True)).holds) == ["reply_unread"]


@pytest.mark.parametrize(
    ("bought", "holds"),
    [
        (order(fulfilled_at=datetime(1970, 1, 1, tzinfo=UTC)), ["dates_out_of_order", "window_unknown"]),
        (order(fulfilled_at=None, shipped_undated=True, placed_at=NOW), []),
        (order(fulfilled_at=None, shipped_undated=True), ["window_unknown"]),
    ],
)
def test_dates_that_do_not_show_the_window_deny_nobody(bought, holds):
    assert codes(decided(bought=bought).holds) == holds


@pytest.mark.parametrize(
    ("bought", "past", "left"),
    [
        (order(total=5700), history(), 5700),
        (order(paid=False), history(collected=3000, outside=500), 2500),
        (order(), history(problem=reason("payment_differs"), collected=3000), 3000),
        (order(), history(unplaced=True, ours=1000), 4500),
        (order(), history(units=(2, 1), ours=100), 5400),
    ],
)
def test_a_person_may_set_any_amount_that_is_provably_left(bought, past, left):
    assert not isinstance(decided(PERSON, bought, past), Refund)
    assert decided(claim(source="person", amount=left), bought, past).amount == left
    assert decided(claim(source="person", amount=left + 1), bought, past).code == "more_than_is_left"


def test_nothing_is_provably_left_of_an_order_that_shows_as_unpaid():
    assert decided(claim(source="person", amount=1), order(paid=False)).code == "not_paid"


@pytest.mark.parametrize(
    ("case", "held"),
    [
        ({"bought": order(payment_method="Gift Card + Stripe")}, True),
        ({"bought": order(payment_method="Stripe + Stripe")}, False),
        ({"bought": order(payment_method="gift_card"), "past": history(payer="payout_list")}, True),
        ({"bought": order(payment_method="shopify_store_credit"), "past": history(payer="payout_list")}, True),
        ({"past": history(tenders=["gift_card", "card"])}, False),
        ({"past": history(tenders=["gift_card", "card"]), "asks": MUG}, True),
    ],
)
def test_a_split_payment_is_held_unless_every_tender_gets_all_of_its_own(case, held):
    assert codes(decided(**case).holds) == ["split_payment"] * held


def test_an_order_that_adds_up_both_with_and_without_a_tip_is_held():
    bought = order(
        line("POT", 1, 4000), Line(sku="Tip", name="Tip", quantity=1, price=500), subtotal=4000, discount=500
    )
    assert [hold.code for hold in decided(bought=bought).holds] == ["tip_unclear"]
