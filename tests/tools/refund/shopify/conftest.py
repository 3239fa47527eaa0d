import itertools

import pytest

from evals.peers.shopify import FakeShopify
from evals.shop import Purchase


@pytest.fixture
def shopify():
    with FakeShopify() as peer:
        yield peer


@pytest.fixture
def shop(small_shop, shopify):
    shopify.serve(small_shop)
    return small_shop


@pytest.fixture
def sell(shopify):
    numbers = itertools.count(1001)

    def sell(number=None, email="ada@example.com", **details):
        number = number or f"#{next(numbers)}"
        return Purchase(number, email, shopify.sell(number, email, **details))

    return sell


@pytest.fixture
def ask(shop, desk):
    return lambda purchase, **fields: desk.submit("refund", shop.form(purchase, **fields))
