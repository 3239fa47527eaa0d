import pytest

from membrane.policy.refund.pricing import discrepancy, paid_for_lines, paid_for_shipping
from membrane.tools.refund import connect


@pytest.fixture
def orders(desk):
    return connect.source(desk._services.connectors, "woocommerce")


def test_each_line_has_its_own_coupon_and_tax_and_a_fee_goes_with_the_shipping(woo, orders):
    shirts, mug = woo.sizes("Shirt", "19.99", M=5, L=5), woo.product("Salt & Pepper", "7.35", sku="")
    woo.call("POST", "coupons", {"code": woo.tag, "discount_type": "fixed_cart", "amount": "5.00"})
    more = {"coupon_lines": [{"code": woo.tag}], "fee_lines": [{"name": "Wrap", "total": "2.00"}]}
    order = orders.order(woo.sell((shirts["M"], 3), (mug, 1), shipping="4.95", **more).number)
    assert (discrepancy(order), order.total, order.fees, order.paid, order.has_shipped) == (None, 7499, 217, True, True)
    assert (paid_for_lines(order), paid_for_shipping(order)) == ([6086, 660], 753)
    assert [line.name for line in order.lines] == ["Shirt - M", "Salt & Pepper"]


def test_prices_that_include_their_tax_stay_as_the_customer_saw_them(woo, orders):
    woo.tax("19", included=True)
    order = orders.order(
        woo.sell((woo.product("Pen", "9.99"), 3), (woo.product("Ink", "4.49"), 1), shipping="0").number
    )
    assert (discrepancy(order), paid_for_lines(order), order.lines[0].price) == (None, [2997, 449], 999)


def test_only_the_customers_own_orders_are_theirs(woo, orders, mug):
    own, _ = (woo.sell((mug, 1), email=f"{name}{woo.tag}@example.com") for name in ("ann", "joann"))
    assert [order.number for order in orders.of_customer(own.email)] == [own.number]
    assert orders.of_customer(f"nn{woo.tag}@example.com") == []


@pytest.mark.parametrize("key", ["99999999", "0", "../products", "ada", "1?x=1", ""])
def test_what_is_no_orders_number_finds_none(woo, orders, mug, key):
    woo.sell((mug, 1))
    assert orders.order(key) is None


def test_a_download_needs_a_person(shop, woo, desk):
    order = woo.sell((woo.product("Pattern", "5.00", virtual=True), 1))
    assert desk.submit("refund", shop.form(order, received_at=None)).reason == "not_physical"


def test_an_order_that_awaits_its_bank_transfer_is_not_refunded(woo, mug, ask):
    assert ask(woo.sell((mug, 1), status="on-hold"), reason="cancellation").reason == "not_paid"


def test_a_status_of_a_plugins_does_not_pass_for_unshipped(woo, stand_in, mug, ask):
    order = woo.sell((mug, 1), status="processing")
    stand_in.books.orders[int(order.payment)]["status"] = "with-courier"
    assert "doesn't show whether it has been shipped" in ask(order, reason="cancellation").detail


def test_an_order_is_found_by_the_number_that_a_plugin_gave_it(woo, stand_in, orders, mug):
    first, second = (stand_in.books.orders[int(woo.sell((mug, 1)).payment)] for _ in range(2))
    first["number"], second["number"] = str(second["id"]), "X-7"
    first["billing"]["company"] = first["number"]  # As such a plugin has the search find it.
    assert orders.order(first["number"]).email == first["billing"]["email"]
