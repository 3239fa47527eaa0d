"""Exports that are read with no mapping. The headings are the vendors', and the rows are invented."""

from datetime import date

import pytest

from membrane import ConfigError
from membrane.policy.refund.pricing import discrepancy, paid_for_lines
from membrane.state.refund.order import UnreadableOrder
from tests.known_exports import ADVANCED, EBAY, EBAY_SEVERAL, SQUARESPACE, WEBTOFFEE, ebay_report, table_of, without


@pytest.fixture
def one(save, read):
    def one(*rows, **settings):
        (order,) = read(save(table_of(*rows)), **settings)
        return order

    return one


def goods(order):
    return [(line.name, line.quantity, line.price) for line in order.lines]


@pytest.mark.parametrize("name", ["orders.csv", "orders.xlsx"])
@pytest.mark.parametrize(
    "footer", [["2", "record(s) downloaded", ""], ["2 record(s) downloaded", "from Mar-01-26 to Mar-31-26"]]
)
def test_ebays_summary_and_footer_rows_are_not_goods(save, read, name, footer):
    single, several = read(save(ebay_report(EBAY, *EBAY_SEVERAL, footer=footer), name))
    assert (goods(single), single.total, single.currency, single.paid) == ([("Mug", 2, 1000)], 2500, "USD", True)
    assert goods(several) == [("Mug", 2, 1000), ("Pot - Colour:Red", 1, 3000)]
    assert (several.shipping, several.total, several.paid, discrepancy(several)) == (500, 5500, True, None)


def test_ebays_orders_always_wait_for_a_person(one):
    assert "Seller Hub" in one(EBAY).refunds_unknown


def test_overlapping_ebay_reports_count_once_and_must_agree(one):
    summary, *lines = EBAY_SEVERAL
    assert one(*EBAY_SEVERAL, *reversed(EBAY_SEVERAL)) == one(*EBAY_SEVERAL)
    assert "differently" in one(*EBAY_SEVERAL, summary | {"Total Price": "$9.00"}, *lines).problem


def test_a_summary_that_lacks_lines_is_not_priced(one):
    assert "none of its lines" in one(EBAY_SEVERAL[0]).problem
    assert discrepancy(one(*EBAY_SEVERAL[:2]))


def test_an_ebay_line_with_no_date_of_its_own_is_not_shipped_with_the_others(one):
    summary, mug, pot = EBAY_SEVERAL
    assert [line.shipped for line in one(summary, mug, pot | {"Shipped On Date": ""}).lines] == [True, False]


@pytest.mark.parametrize(("total", "included"), [("$26.75", "Yes"), ("$25.00", "No"), ("$26.75", "")])
def test_tax_that_ebay_collected_is_in_no_amount(one, total, included):
    taxed = {"eBay Collected Tax": "$1.75", "eBay Collected Tax and Fees Included in Total": included}
    order = one(EBAY | taxed | {"Total Price": total})
    assert (order.total, paid_for_lines(order), discrepancy(order)) == (2500, [2000], None)
    assert "1.75" in order.refunds_unknown


def test_an_ebay_total_with_an_unexplained_fee_is_not_priced(one):
    assert discrepancy(one(EBAY | {"Total Price": "$25.30"}))


def test_an_ebay_order_with_no_date_of_payment_is_not_paid(one):
    assert not one(EBAY | {"Paid On Date": ""}).paid


@pytest.mark.parametrize("cell", ["", "Invalid Request"])
def test_an_order_with_no_address_goes_to_a_person(one, cell):
    order = one(EBAY | {"Buyer Email": cell})
    assert (type(order), order.email, "no address" in order.problem) == (UnreadableOrder, "", True)


@pytest.mark.parametrize(
    ("sign", "setting", "currency"),
    [("£", None, "GBP"), ("AU $", None, "AUD"), ("C $", "USD", "CAD"), ("EUR ", None, "EUR"), ("$", "NZD", "NZD")],
)
def test_ebays_currency_is_taken_from_its_sign(one, sign, setting, currency):
    order = one({heading: cell.replace("$", sign) for heading, cell in EBAY.items()}, currency=setting)
    assert (order.currency, order.total) == (currency, 2500)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"Total Price": "25.00"}, "currency = "),
        ({"Sold For": "£10.00"}, "not in USD"),
        ({"eBay Collected Tax": "#N/A"}, "'eBay Collected Tax'"),
        ({"eBay Collected Tax": "$99.00"}, "below zero"),
    ],
)
def test_a_bad_ebay_amount_is_named(one, change, said):
    assert said in one(EBAY | change).problem


@pytest.mark.parametrize("cell", ["Mar-04-26", "04-Mar-26", "Mar-04-26 10:15:00"])
def test_ebays_dates_are_read_in_either_order(one, cell):
    assert one(EBAY | {"Shipped On Date": cell}).fulfilled_at.date() == date(2026, 3, 4)


def test_ebays_british_headings_are_read(one):
    british = {"Shipping And Handling": "Postage and packaging", "Shipped On Date": "Dispatched on date"}
    assert one({british.get(heading, heading.lower()): cell for heading, cell in EBAY.items()}) == one(EBAY)


def test_squarespaces_export_shows_its_refunds(one):
    order = one(SQUARESPACE | {"Amount Refunded": "3.00"})
    assert (goods(order), order.refunded, order.refunds_unknown) == ([("Mug - Blue", 2, 1000)], 300, "")
    assert (order.paid, order.has_shipped, discrepancy(order)) == (True, True, None)


@pytest.mark.parametrize("subtotal", ["20.00", "18.00"])
def test_squarespaces_subtotal_may_be_before_or_after_the_discount(one, subtotal):
    order = one(SQUARESPACE | {"Subtotal": subtotal, "Discount Amount": "2.00", "Total": "23.00"})
    assert (paid_for_lines(order), discrepancy(order), order.refunds_unknown) == ([1800], None, "")


def test_a_discount_that_may_be_free_shipping_waits_for_a_person(one):
    assert "free shipping" in one(SQUARESPACE | {"Discount Amount": "5.00", "Total": "20.00"}).refunds_unknown


def test_a_coupon_is_not_taken_off_woocommerces_prices_again(one):
    coupon = {"Cart Discount Amount": "4", "Item Cost": "8", "Order Total Amount": "21"}
    rows = [ADVANCED | coupon | {"Coupon Code": code, "Discount Amount": "2"} for code in ("one", "two")]
    rows[1] |= dict.fromkeys(["SKU", "Item #", "Item Name", "Quantity (- Refund)", "Item Cost"], "")
    order = one(*rows, currency="GBP")
    assert (paid_for_lines(order), discrepancy(order), order.shipped_undated) == ([1600], None, True)


def test_a_quantity_that_a_refund_has_lowered_is_not_priced(one):
    order = one(ADVANCED | {"Quantity (- Refund)": "1", "Order Refund Amount": "10"}, currency="GBP")
    assert discrepancy(order) and order.refunded == 1000
    whole = one(ADVANCED | {"Quantity (- Refund)": "1", "Quantity": "2", "Order Refund Amount": "10"}, currency="GBP")
    assert (discrepancy(whole), whole.refunded) == (None, 1000)


@pytest.mark.parametrize(
    ("change", "own", "paid", "held"),
    [
        ({}, [], True, True),
        ({}, ["processing"], True, False),
        ({"Paid Date": "2026-03-02 10:00"}, [], True, False),
        ({"Paid Date": ""}, ["processing"], False, False),
        ({"Payment Method Title": "Cash on delivery"}, [], False, False),
        ({"Order Status": "On hold"}, [], False, False),
    ],
)
def test_processing_runs_alone_only_if_it_is_known_to_be_paid(one, change, own, paid, held):
    order = one(ADVANCED | {"Order Status": "Processing"} | change, currency="GBP", paid_statuses=own)
    assert (order.paid, "'Paid Date'" in order.refunds_unknown, order.has_shipped) == (paid, held, False)


def test_woocommerces_prices_never_pass_for_including_tax(one):
    assert one(ADVANCED | {"Order Total Tax Amount": "3.33"}, currency="GBP", prices_include_tax=True).tax_in_doubt


def test_webtoffees_price_is_for_the_line_and_its_refunds_are_summed(one):
    refunds = "amount:2.50|reason:Late; sorry|date:2026-03-05 09:00:00;amount:1|reason:|date:2026-03-06 09:00:00"
    order = one(WEBTOFFEE | {"refund_items": refunds})
    assert (paid_for_lines(order), order.refunded, discrepancy(order)) == ([2400], 350, None)


def test_refunds_that_cant_be_summed_spoil_their_order(one):
    order = one(WEBTOFFEE | {"refund_items": "some"})
    assert order.shows_refund and "'refund_items'" in order.problem


@pytest.mark.parametrize(
    ("row", "heading"),
    [(SQUARESPACE, "Amount Refunded"), (ADVANCED, "Order Refund Amount"), (WEBTOFFEE, "refund_items")],
)
def test_without_its_column_for_refunds_nothing_runs_alone(one, row, heading):
    assert repr(heading) in one(without(row, heading), currency="GBP").refunds_unknown


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (ADVANCED, "names no currency"),
        (without(ADVANCED, "Order Status") | {"Paid Date": ""}, "no column 'Order Status'"),
        (without(EBAY, "Paid On Date"), "no column 'Paid On Date'"),
        (without(EBAY, "Shipped On Date"), "no column 'Shipped On Date'"),
        (EBAY | {"total price": "$1.00"}, "two columns"),
    ],
)
def test_a_known_export_that_lacks_what_is_needed_is_refused(one, row, said):
    with pytest.raises(ConfigError, match=said):
        one(row)


@pytest.mark.parametrize(
    ("header", "said"),
    [
        ("order-id,order-item-id,payments-date,buyer-email,quantity-purchased", "Amazon's.*no order total"),
        ("amazon-order-id,merchant-order-id,order-status,sku", "Amazon's.*no mail address"),
        ("Item Name,Item Total,Currency,Listing ID,Order ID", "Etsy's.*no mail address.*no order total"),
        ("Order ID,Buyer User ID,Order Value,Order Total", "Etsy's.*no lines"),
        ("order_number,order_currency,line_item_1", "Separate rows"),
    ],
)
def test_a_report_that_cant_bear_a_refund_is_refused_with_what_it_lacks(save, read, header, said):
    with pytest.raises(ConfigError, match=said):
        read(save([["My orders"], header.split(",")], delimiter="\t"))


def test_a_home_that_maps_any_column_gets_no_known_layout(one):
    order = one(SQUARESPACE, columns={"order": "Order ID"})
    assert order.lines[0].name == "Mug" and 'refunded = "Amount Refunded"' in order.refunds_unknown


def test_ebays_summary_is_no_goods_under_a_mapping_either(save, read):
    columns = {"order": "Order Number", "price": "Sold For", "product": "Item Title", "quantity": "Quantity"}
    (order,) = read(save(ebay_report(*EBAY_SEVERAL)), columns=columns)
    assert [line.quantity for line in order.lines] == [2, 1]


def test_shopifys_export_stays_shopifys_whatever_columns_it_gains(table, save, read, clean):
    table[0] += ["Order ID", "Lineitem variant"]
    assert read(save([table[0], *([*row, "7", "Blue"] for row in table[1:])])) == clean
