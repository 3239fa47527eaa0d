"""These run against the stand-in, or against the real shop that TEST_WOOCOMMERCE names."""

from datetime import UTC, datetime
from email.utils import format_datetime

import pytest

from evals.peers.models import reading
from evals.peers.woocommerce import a_shop


@pytest.fixture
def woo(small_shop):
    with a_shop() as keeper:
        keeper.connect(small_shop)
        keeper.tax("8.25")
        keeper.set("email_customer_refunded_order/enabled", "yes")
        yield keeper


@pytest.fixture
def shop(small_shop):
    return small_shop


@pytest.fixture
def card(woo):
    """A gateway that can refund."""
    return woo.gateway or pytest.skip("This shop has no gateway that refunds.")


@pytest.fixture
def stand_in(woo):
    """For a fault that a real shop can't be told to have."""
    return woo.stand_in or pytest.skip("It needs the stand-in.")


@pytest.fixture
def desk(shop, woo, model):
    with shop.open(model=model) as opened:
        yield opened


@pytest.fixture
def mug(woo):
    return woo.product("Mug", "10.00")


@pytest.fixture
def ask(shop, desk):
    """By a form, which a reviewer approves if need be. Each of `goods` is a product and a count."""

    def ask(order, *goods, reason="damaged_in_transit", **fields):
        items = [{"sku": product["sku"], "quantity": count} for product, count in goods]
        case = desk.submit("refund", shop.form(order, reason=reason, items=items, text="", received_at=None, **fields))
        return desk.approve(case.id) if case.status == "needs_approval" else case

    return ask


@pytest.fixture
def write(shop, desk, model):
    def write(order, text, *asks):
        model.replies.append(reading(*asks))
        now = f"by mx.shop.example; {format_datetime(datetime.now(UTC))}"
        return desk.submit("refund", shop.mail(order.email, text, Received=now))

    return write


def pay(desk):
    for row in desk.export_payouts():
        desk.close_payout(row.case, paid=True, batch=row.batch)
