from datetime import UTC, datetime
from io import BytesIO

import pytest
from PIL import Image

from evals.peers.customer import Customer, links_in
from evals.shop import ARRIVED


def open_portal(shop):
    shop.later = ARRIVED - datetime.now(UTC)
    limits = {name: {"USD": "100.00"} for name in ("replacement", "exchange", "store_credit", "cancel")}
    refund = {"return_address": "1 Dock Road", "remedy_limits": limits}
    shop.configure(portal={"url": "http://testserver"}, forms={"signed_in": False}, refund=refund)


@pytest.fixture
def desk(shop, model):
    """Its model fails the test if it is asked anything that the test has not scripted."""
    open_portal(shop)
    with shop.open(model=model) as opened:
        yield opened


@pytest.fixture
def keyless(shop):
    open_portal(shop)
    with shop.open() as opened:
        yield opened


@pytest.fixture
def customer(desk):
    return Customer(desk)


@pytest.fixture
def link_to(shop, customer):
    def link_to(order):
        customer.post("/returns", data={"order": order.number, "email": order.email})
        return links_in(shop.outbox()[-1])[0]

    return link_to


@pytest.fixture
def photo():
    Image.new("RGB", (3, 2)).save(content := BytesIO(), "PNG")
    return content.getvalue()
