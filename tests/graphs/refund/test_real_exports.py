"""What a shop's files really hold, and what people do to them."""

import copy
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from evals.shop import ARRIVED, SHIPPED, Purchase
from membrane import ConfigError, DecisionError

MUG, POT = [{"sku": "MUG", "quantity": 1}], [{"sku": "POT", "quantity": 1}]
REFUNDED = {"Financial Status": "refunded", "Refunded Amount": "55.00"}


def partly(amount):
    return {"Financial Status": "partially_refunded", "Refunded Amount": amount}


def paid_by_finance(desk, form):
    case = desk.submit("refund", form)
    assert [row.case for row in desk.export_payouts()] == [case.id]
    return desk.close_payout(case.id, paid=True)


def paste_a_newer_export(shop, order):
    newer = copy.deepcopy(shop.rows[:2])
    newer[0] |= REFUNDED
    shop.rows += newer
    shop.export()


@pytest.mark.parametrize(
    "change",
    [
        paste_a_newer_export,
        {"Email": "other@example.com"},
        partly(""),
        partly("1.00"),
        {"Financial Status": "voided"},
        {"Financial Status": "pending"},
        {"Cancelled at": ARRIVED.isoformat()},
        {"Total": "50.00", "Shipping": "0.00"},
        {"Subtotal": "9.00"},
    ],
)
def test_a_payout_is_withheld_if_its_order_no_longer_bears_it_out(small_shop, change):
    order, sound = small_shop.sell(), small_shop.sell()
    with small_shop.open() as desk:
        held, paid = (desk.submit("refund", small_shop.form(each)) for each in (order, sound))
        change(small_shop, order) if callable(change) else small_shop.export(order, **change)
        assert [row.case for row in desk.export_payouts()] == [paid.id]
        assert [(case.id, "Withheld" in case.detail) for case in desk.inbox()] == [(held.id, True)]


def test_two_payouts_on_one_order_do_not_withhold_each_other(shop, desk):
    order = shop.sell()
    desk.submit("refund", shop.form(order, items=MUG))
    desk.approve(desk.submit("refund", shop.form(order, items=POT)).id)
    assert len(desk.export_payouts()) == 2


@pytest.mark.parametrize(
    ("shown", "setting", "left"), [("30.00", None, 15), ("10.00", None, 45), ("10.00", False, 35), ("30.00", True, 25)]
)
def test_our_payout_is_taken_to_be_in_the_exports_sum_only_if_that_is_shown(small_shop, shown, setting, left):
    small_shop.configure(orders={} if setting is None else {"shows_our_refunds": setting})
    order = small_shop.sell()
    with small_shop.open() as desk:
        paid_by_finance(desk, small_shop.form(order, items=MUG))
        small_shop.export(order, **partly(shown))
        rest = desk.submit("refund", small_shop.form(order))
        assert (rest.status, rest.amount) == ("needs_approval", left)


def test_sums_that_may_overlap_deny_nobody_alone(small_shop):
    order = small_shop.sell()
    with small_shop.open() as desk:
        paid_by_finance(desk, small_shop.form(order, items=POT))
        small_shop.export(order, **partly("35.00"))
        assert desk.submit("refund", small_shop.form(order)).reason == "refunds_unclear"


@pytest.mark.parametrize("newer", [REFUNDED, partly("20.00"), partly(""), {"Financial Status": "voided"}], ids=str)
def test_an_older_export_under_the_same_name_erases_nothing(shop, desk, newer):
    order = shop.sell()
    older = copy.deepcopy(shop.rows)
    shop.export(order, **newer)
    desk.prepare("refund")
    shop.rows = older
    shop.export()
    case = desk.submit("refund", shop.form(order))
    assert (desk.inbox(), desk.payouts(), shop.outbox()) == ([case], [], [])
    assert (case.amount or 0) <= 55 - Decimal(newer.get("Refunded Amount") or 0)


@pytest.mark.parametrize(
    ("columns", "fields"),
    [
        ({}, {"received_at": (datetime.now(UTC) + timedelta(days=365)).isoformat()}),
        ({}, {"received_at": (datetime.now(UTC) + timedelta(days=365)).isoformat(), "order": None}),
        ({"Fulfilled at": "1970-01-01 00:00:00"}, {}),
        ({"Fulfilled at": "2062-03-02", "Created at": SHIPPED.isoformat()}, {}),
        ({"Fulfilled at": "2025-03-02", "Created at": SHIPPED.isoformat()}, {}),
        ({"Delivered at": "2025-03-02"}, {}),
    ],
)
def test_a_date_that_cannot_be_true_is_neither_paid_nor_denied_alone(small_shop, columns, fields):
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell(**columns), **fields))
        assert (desk.inbox(), desk.payouts(), small_shop.outbox()) == ([case], [], [])


def test_an_export_with_no_orders_is_refused_and_nobody_is_asked(small_shop):
    order, export = small_shop.sell(), small_shop.folder / "orders.csv"
    export.write_text(export.read_text().splitlines()[0] + "\n\n")
    with small_shop.open() as desk, pytest.raises(ConfigError, match="no orders"):
        desk.submit("refund", small_shop.form(order))
    assert small_shop.outbox() == []


CODE = {"Discount Code": "FreeMugs", "Discount Amount": "20.00", "Subtotal": "30.00", "Total": "35.00"}


def test_a_part_refund_with_a_code_waits_and_its_card_shows_each_reading(small_shop):
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell(**CODE), items=POT))
        readings = {row.what: row.after for row in desk.card(case.id).proposal.changes if row.what.startswith("If")}
        assert (case.reason, sorted(readings.values())) == ("discount_unclear", ["10.00 USD", "18.00 USD", "30.00 USD"])
        assert desk.approve(desk.edit(case.id, amount="30").id).amount == 30
        assert desk.submit("refund", small_shop.form(small_shop.sell(**CODE))).status == "refund_pending"
        small_shop.configure(refund={"order_wide_codes": ["FREE*"]})
        case = desk.submit("refund", small_shop.form(small_shop.sell(**CODE), items=POT))
        assert (case.status, case.amount) == ("refund_pending", 18)


@pytest.mark.parametrize(
    ("was", "now"), [("0001042", "1042"), ("1042", "1042.0"), ("1042", "0001042"), ("1042", "EU1042")]
)
def test_an_order_whose_number_is_saved_otherwise_is_not_paid_again(shop, desk, was, now):
    order = shop.sell(number=was, **{"Payment Reference": "c5501.1" if "EU" in now else ""})
    paid_by_finance(desk, shop.form(order))
    shop.rewrite("Name", was, now)
    for typed in (now, was):
        case = desk.submit("refund", shop.form(order, order=typed))
        assert desk.card(case.id).proposal.reason.code == "already_refunded"


def test_numbers_that_differ_by_zeros_in_one_export_are_still_two_orders(shop, desk):
    orders = [shop.sell(number=number, **{"Payment Reference": f"c{number}"}) for number in ("0042", "42")]
    assert [desk.submit("refund", shop.form(order)).status for order in orders] == ["refund_pending"] * 2


@pytest.mark.parametrize("same_file", [True, False])
def test_two_stores_orders_of_one_number_are_each_refunded_once(shop, desk, same_file):
    first = shop.sell("ada@example.com", **{"Payment Reference": "c1"})
    paid_by_finance(desk, shop.form(first))
    ours, shop.rows = shop.rows, []
    second = shop.sell("bob@example.com", first.number, **{"Payment Reference": "c2"})
    other = shop.folder / ("orders.csv" if same_file else "other.csv")
    (shop.folder / "orders.csv").rename(other)
    with shop.open(orders=other) as theirs:
        assert paid_by_finance(theirs, shop.form(second)).amount == 55
        assert theirs.submit("refund", shop.form(second)).reason == "already_refunded"
    shop.rows = ours
    shop.export()
    assert desk.submit("refund", shop.form(first)).reason == "already_refunded"


def test_an_order_whose_address_has_changed_is_not_paid_again(shop, desk):
    order = shop.sell()
    paid_by_finance(desk, shop.form(order))
    shop.export(order, Email="new@example.com")
    case = desk.submit("refund", shop.form(order, email="new@example.com"))
    assert (case.reason, case.amount) == ("same_order_unsure", None)


@pytest.mark.parametrize("changes", [{}, {"Lineitem name": "Jug"}, {"Lineitem name": "Jug", "Lineitem price": "29"}])
def test_units_that_were_refunded_stay_so_under_a_new_sku(small_shop, changes):
    order = small_shop.sell()
    with small_shop.open() as desk:
        paid_by_finance(desk, small_shop.form(order, items=POT))
        small_shop.rows[1] |= {"Lineitem sku": "A-POT", **changes}
        small_shop.export(order, **{"Subtotal": "49.00", "Shipping": "6.00"} if "Lineitem price" in changes else {})
        case = desk.submit("refund", small_shop.form(order, items=[{"sku": "A-POT"}]))
        assert (case.status, case.amount) == ("needs_review", None)


@pytest.mark.parametrize(("sku", "amount"), [("MUG", 10), ("mug", 30), ("Mug", None)])
def test_skus_that_differ_only_in_case_are_two_products(small_shop, sku, amount):
    order = small_shop.sell()
    small_shop.rewrite("Lineitem sku", "POT", "mug")
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.form(order, items=[{"sku": sku}])).amount == amount


def test_a_form_with_no_id_is_a_new_request_at_another_time(shop, desk):
    order = shop.sell()

    def sent(**later):
        return desk.submit("refund", shop.form(order, id=None, received_at=str(ARRIVED + timedelta(**later)))).id

    first, again = sent(), sent(days=240)
    assert (first != again, sent(seconds=3), sent(days=240), sent(days=240, seconds=3)) == (True, first, again, again)


def test_a_tip_stays_with_the_shop_and_free_shipping_is_not_paid_back(small_shop):
    order = small_shop.sell(**{"Discount Code": "SHIP", "Discount Amount": "5.00", "Total": "54.00"})
    tip = {"Name": order.number, "Lineitem name": "Trinkgeld", "Lineitem quantity": 1, "Lineitem price": "4.00"}
    small_shop.rows.append(tip | {"Lineitem fulfillment status": "not_eligible"})
    small_shop.export()
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(order))
        assert (case.status, case.amount) == ("refund_pending", 50)


def test_a_line_that_may_be_a_tip_as_large_as_the_free_shipping_is_left_to_a_person(small_shop):
    order = small_shop.sell(**{"Discount Code": "SHIP", "Discount Amount": "5.00", "Total": "55.00"})
    tip = {"Name": order.number, "Lineitem name": "Tip", "Lineitem quantity": 1, "Lineitem price": "5.00"}
    small_shop.rows.append(tip | {"Lineitem fulfillment status": "fulfilled"})
    small_shop.export()
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(order))
        assert (case.status, case.reason) == ("needs_approval", "tip_unclear")


@pytest.mark.parametrize(("status", "reason"), [("wc-refunded", "already_refunded"), ("wc-completed", "pending")])
def test_a_status_means_the_same_with_woocommerces_prefix(small_shop, status, reason):
    order = small_shop.sell(**{"Financial Status": status})
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.form(order)).reason == reason


@pytest.mark.parametrize(("days", "reason"), [(30, "pending"), (31, "window_unknown")])
def test_a_shipped_line_of_a_partly_shipped_order_is_never_denied_for_want_of_a_date(small_shop, days, reason):
    placed = (ARRIVED - timedelta(days=days)).isoformat()
    order = small_shop.sell(**{"Fulfilled at": "", "Created at": placed, "Lineitem fulfillment status": "fulfilled"})
    small_shop.rows[1]["Lineitem fulfillment status"] = "pending"
    small_shop.export()
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.form(order, items=POT)).reason == "not_shipped"
        assert desk.submit("refund", small_shop.form(order, items=MUG)).reason == reason


def test_a_person_can_refund_what_is_left_of_an_order_that_does_not_add_up(shop, desk):
    order = shop.sell(Total="57.00")
    case = desk.submit("refund", shop.form(order))
    assert "up to 57.00 USD" in case.detail
    with pytest.raises(DecisionError, match="more than"):
        desk.answer(case.id, amount="57.01")
    assert desk.approve(desk.answer(case.id, amount="50").id).status == "refund_pending"
    rest = desk.submit("refund", shop.form(order))
    assert desk.approve(desk.answer(rest.id, amount="7").id).amount == 7
    assert "a part of what you paid" in shop.outbox()[-1].get_content()


def test_of_a_gift_card_and_stripe_a_person_can_refund_what_stripe_took(shop, stripe):
    shop.use_stripe(stripe)
    payment = stripe.pay(3500)
    order = shop.sell(**{"Payment Method": "Gift Card + Stripe", "Payment Reference": payment})
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(order))
        with pytest.raises(DecisionError, match="more than the 35"):
            desk.answer(case.id, amount="55")
        assert "Gift Card and Stripe" in desk.answer(case.id, amount="35").detail
        assert (desk.approve(case.id).status, stripe.refunded(payment)) == ("refunded", [3500])


def test_a_split_payment_waits_and_finance_is_told(small_shop, tmp_path):
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell(**{"Payment Method": "Gift Card + PayPal"})))
        assert (case.reason, "Finance" in desk.card(case.id).markdown()) == ("split_payment", True)
        desk.approve(case.id)
    assert "Was paid with Gift Card and PayPal" in small_shop.run("payouts", "export").stdout


def test_a_bank_debit_is_stripes_to_pay_and_to_know_of(shop, stripe):
    shop.use_stripe(stripe)
    fresh, refunded = (stripe.pay(5500, by_card=False) for _ in range(2))
    stripe.refund_by_hand(refunded, 5500)
    orders = [shop.sell(**{"Payment Reference": payment}) for payment in (fresh, refunded)]
    with shop.open() as desk:
        assert [desk.submit("refund", shop.form(order)).status for order in orders] == ["refunded", "denied"]
        assert (desk.payouts(), stripe.refunded(fresh)) == ([], [5500])


def test_a_refund_that_needs_action_at_stripe_is_in_the_inbox_until_it_moves(shop, stripe):
    shop.use_stripe(stripe)
    order, stripe.next_status = shop.sell(), "requires_action"
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(order))
        assert (desk.inbox(), "bank details" in case.detail) == ([case], True)
        assert desk.retry(case.id).status == "needs_review"
        with pytest.raises(DecisionError):
            desk.record(case.id, "refund", happened=False)
        stripe.settle(order.payment, "succeeded")
        assert ([done.status for done in desk.sweep()], stripe.refunded(order.payment)) == (["refunded"], [5500])


def test_doctor_says_how_many_orders_each_payer_would_take(small_shop, stripe):
    small_shop.use_stripe(stripe)
    for columns in ({}, {"Payment Reference": "c31.1"}, {"Payment Reference": "rAbC"}):
        small_shop.sell(**columns)
    (warning,) = (line for line in small_shop.command("doctor") if line["state"] == "warning")
    assert "Stripe would take 1, and the payout list 2" in warning["text"]


def test_a_forgotten_cases_units_stay_refunded(shop, desk):
    order = shop.sell()
    paid_by_finance(desk, shop.form(order, items=POT))
    assert shop.run("forget", order.email).returncode == 0
    shop.export()
    again = shop.form(Purchase(order.number, order.email, ""), items=POT)
    assert desk.submit("refund", again).reason == "units_taken"
