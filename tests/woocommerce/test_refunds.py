from datetime import timedelta

import pytest

from evals.peers.woocommerce.books import Refused
from membrane.operations import closing
from tests.woocommerce.conftest import pay

ITS_MAIL = "email_customer_refunded_order/enabled"


def bodies(shop):
    return [" ".join(mail.get_content().split()) for mail in shop.outbox()]


def test_the_gateway_refunds_a_line_with_its_tax_and_broken_goods_stay_out_of_stock(shop, woo, card, mug, ask):
    order = woo.sell((mug, 3), (woo.product("Pot", "30.00"), 1), gateway=card)
    assert ask(order, (mug, 1)).status == "refunded"
    (refund,) = woo.refunds(order)
    assert (woo.refunded(order), refund["refunded_payment"], refund["line_items"][0]["quantity"]) == (
        [(1083, 83)],
        True,
        -1,
    )
    assert (woo.stock(mug), bodies(shop)) == (7, [])


def test_the_last_units_close_an_order_to_the_cent(woo, card, mug, ask):
    order = woo.sell((mug, 3), gateway=card, fee_lines=[{"name": "Wrap", "total": "2.00"}])
    ask(order, (mug, 1)), ask(order, (mug, 2))
    shown = woo.order(order)
    totals = [f"{sum(each) / 100:.2f}" for each in zip(*woo.refunded(order), strict=True)]
    assert (shown["status"], totals) == ("refunded", [shown["total"], shown["total_tax"]])


def test_each_rate_gets_its_own_share_back(woo, card, ask):
    state, city = woo.tax("6", {"rate": "2.5", "priority": 2})
    order = woo.sell((pot := woo.product("Pot", "40.00"), 2), gateway=card)
    ask(order, (pot, 1))
    taxes = woo.refunds(order)[0]["line_items"][0]["taxes"]
    assert {tax["id"]: float(tax["total"]) for tax in taxes} == {state["id"]: -2.4, city["id"]: -1.0}


def test_the_customer_hears_from_us_if_the_shop_is_silent_or_we_have_more_to_say(shop, woo, card, mug, ask, desk):
    case = desk.submit("refund", shop.form(woo.sell((mug, 1), gateway=card), reason="not_received", received_at=None))
    desk.approve(desk.edit(case.id, reply="Do tell us if it turns up.").id)
    woo.set(ITS_MAIL, "no")
    desk._services.connectors.once("woocommerce", None).forget_what_was_read()
    ask(woo.sell((mug, 1), gateway=card))
    assert [("turns up" in body, "We have refunded" in body) for body in bodies(shop)] == [(True, True), (False, True)]


def test_each_sound_parcel_goes_back_in_stock_and_a_damaged_one_does_not(woo, card, mug, ask, desk):
    order = woo.sell((mug, 3), gateway=card)
    case = ask(order, (mug, 2), reason="changed_mind")
    assert (woo.refunded(order), woo.stock(mug)) == ([], 7)
    desk.confirm_return(case.id, items={mug["sku"]: 1})
    desk.confirm_return(case.id, damaged={mug["sku"]: 1})
    (damaged,) = desk.cases("needs_approval")
    desk.approve(damaged.id)
    assert ([amount for amount, _ in woo.refunded(order)], woo.stock(mug)) == ([1083, 1083], 8)


@pytest.mark.parametrize(("restock", "stock"), [({}, 9), ({"restock": True}, 10)])
def test_faulty_goods_stay_out_of_stock_though_they_come_back(shop, woo, card, mug, ask, desk, restock, stock):
    clauses = shop.config["refund"]["clauses"]
    clauses["manufacturing_defect"] |= {"needs_return": True, **restock}
    shop.configure()
    desk.confirm_return(ask(order := woo.sell((mug, 1), gateway=card), reason="manufacturing_defect").id)
    assert (len(woo.refunds(order)), woo.stock(mug)) == (1, stock)


def test_what_finance_pays_is_recorded_once_it_is_paid_and_only_once(shop, woo, mug, ask, desk):
    order = woo.sell((mug, 2))
    case = ask(order, (mug, 1), reason="changed_mind")
    assert (desk.confirm_return(case.id).status, woo.refunds(order)) == ("refund_pending", [])
    pay(desk)
    assert (desk.case(case.id).status, woo.refunded(order), woo.stock(mug)) == ("refunded", [(1083, 83)], 9)
    assert not any("We have refunded" in body for body in bodies(shop))
    desk.close_payout(case.id, paid=False), desk.retry(case.id), pay(desk)
    assert (desk.case(case.id).status, woo.refunded(order), woo.stock(mug)) == ("refunded", [(1083, 83)], 9)
    assert str(ask(order, (mug, 1)).amount) == "16.23"  # The other mug, and the shipping.


def test_a_listed_refund_that_is_stopped_is_never_recorded(woo, mug, ask, desk):
    case = ask(order := woo.sell((mug, 1)))
    assert (desk.stop(case.id).status, desk.sweep(), woo.refunds(order)) == ("called_off", [], [])


def test_a_refund_by_a_colleague_in_the_shop_is_not_paid_again(woo, mug, ask, desk):
    case = ask(order := woo.sell((mug, 1)))
    woo.call("POST", f"orders/{order.payment}/refunds", {"amount": "10.83", "api_refund": False})
    assert (desk.export_payouts(), desk.case(case.id).status) == ([], "needs_review")


def test_a_sum_that_a_reviewer_has_set_takes_its_share_of_the_tax(shop, woo, card, mug, desk):
    order = woo.sell((mug, 2), gateway=card)
    case = desk.submit("refund", shop.form(order, reason="not_received", received_at=None))
    desk.approve(desk.edit(case.id, amount="5.41").id)
    assert (woo.refunded(order), woo.stock(mug)) == ([(541, 41)], 8)


def test_a_lost_answer_is_settled_by_the_marker(woo, stand_in, mug, ask):
    order = woo.sell((mug, 1), gateway=woo.gateway)
    stand_in.faults.append((None, True))
    assert (ask(order).status, len(stand_in.books.paid_back)) == ("refunded", 1)


@pytest.mark.parametrize("answer", [None, (502, "Bad gateway")])
def test_a_call_that_may_be_under_way_is_never_sent_again(shop, woo, stand_in, mug, ask, desk, answer):
    order = woo.sell((mug, 1), gateway=woo.gateway)
    stand_in.faults.append((answer, False))
    case = ask(order)
    shop.later = timedelta(hours=1)
    desk.sweep()
    assert (desk.case(case.id).reason, woo.refunds(order)) == ("refund_unknown", [])


def test_a_gateways_error_does_not_show_that_nothing_was_paid(woo, stand_in, mug, ask):
    def time_out():
        raise Refused(500, "woocommerce_rest_cannot_create_order_refund", "cURL error 28: Operation timed out")

    stand_in.books.gateway = time_out
    case = ask(woo.sell((mug, 1), gateway=woo.gateway))
    assert (case.reason, "gateway's own records" in case.detail) == ("refund_unknown", True)


def test_a_refund_that_php_left_half_made_is_not_taken_for_paid(shop, woo, stand_in, mug, ask, desk):
    def die():
        raise ConnectionError

    stand_in.books.gateway = die
    case = ask(woo.sell((mug, 1), gateway=woo.gateway))
    assert (case.status, stand_in.books.paid_back) == ("refund_pending", [])
    assert not any("We have refunded" in body for body in bodies(shop))


def test_a_restored_desk_learns_of_the_gateways_refunds(woo, card, mug, ask, desk):
    began = desk._db.now() - timedelta(seconds=1)
    case = ask(order := woo.sell((mug, 1), gateway=card))
    ask(woo.sell((mug, 1))), pay(desk)
    store = desk._services.connectors.once("payers", None)[0]
    made = [each for each in store.made_since(began) if int(each.order) >= int(order.number)]
    assert [(each.case, each.order, each.money.minor) for each in made] == [(case.id, order.number, 1624)]


def test_the_months_report_agrees_with_the_shop_and_names_a_refund_by_hand(woo, card, mug, ask, desk):
    by_card, by_bank = woo.sell((mug, 3), gateway=card), woo.sell((mug, 2))
    ask(by_card, (mug, 1)), ask(by_bank, (mug, 2)), pay(desk)
    woo.call("POST", f"orders/{by_card.payment}/refunds", {"amount": "1.23", "api_refund": False})
    month = closing.read_month(desk._services, None)
    booked = [(sum(p.amount - p.tax for p in b.portions), sum(p.tax for p in b.portions)) for b in month.bookings]
    assert [(net + tax, tax) for net, tax in booked] == [woo.refunded(by_card)[0], *woo.refunded(by_bank)]
    ours = (f" {by_card.number} ", f" {by_bank.number} ", f" {by_card.number},", f" {by_bank.number},")
    (found,) = (each for each in closing.differences(desk._services, month) if any(map(each.__contains__, ours)))
    assert "1.23 USD" in found and "not made by this desk" in found
    assert closing.units_sold(desk._services, month)[mug["sku"], "Mug"] == 5


@pytest.mark.parametrize("is_a_return", [True, False])
def test_a_lowered_refund_is_told_of_and_takes_nothing_from_the_next_unit(shop, woo, card, mug, ask, desk, is_a_return):
    order = woo.sell((mug, 3), gateway=card)
    if is_a_return:
        desk.confirm_return(ask(order, (mug, 1), reason="changed_mind").id, damaged={mug["sku"]: 1})
    else:
        items = [{"sku": mug["sku"], "quantity": 1}]
        desk.submit("refund", shop.form(order, reason="not_received", items=items, received_at=None))
    desk.approve(desk.edit(desk.inbox()[0].id, amount="2.00").id)
    assert "We have refunded 2.00 USD" in bodies(shop)[-1]
    ask(order, (mug, 1))
    assert woo.refunded(order) == [(200, 15), (1083, 83)]


def test_a_payout_that_staff_have_entered_by_hand_is_not_entered_again_unasked(woo, mug, ask, desk):
    case = ask(order := woo.sell((mug, 3)), (mug, 1))
    desk.export_payouts()
    woo.call("POST", f"orders/{order.payment}/refunds", {"amount": "10.83", "api_refund": False})
    assert "entered a refund in the shop" in desk.close_payout(case.id, paid=True).detail
    assert len(woo.refunds(order)) == 1
    assert (desk.retry(case.id).status, len(woo.refunds(order))) == ("refunded", 2)


@pytest.mark.parametrize(
    ("meanwhile", "state", "stock"), [("by hand", "items", 8), ("stop", "items", 8), ("stop", "damaged", 7)]
)
def test_sound_goods_are_restocked_though_their_approval_comes_after_them(
    woo, card, mug, ask, desk, meanwhile, state, stock
):
    case = ask(order := woo.sell((mug, 3), gateway=card), (mug, 1), reason="changed_mind")
    if meanwhile == "stop":
        desk.stop(case.id)
    else:
        woo.call("POST", f"orders/{order.payment}/refunds", {"amount": "2.00", "api_refund": False})
    desk.confirm_return(case.id, **{state: {mug["sku"]: 1}})
    (card_,) = desk.cases("needs_approval")
    assert (desk.approve(card_.id).status, woo.stock(mug)) == ("refunded", stock)
