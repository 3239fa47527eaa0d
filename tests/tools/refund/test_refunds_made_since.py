from datetime import UTC, datetime, timedelta

import pytest

from evals.peers.shopify import STORE, TOKEN, FakeShopify
from evals.peers.stripe import KEY, LocalStripe
from evals.shop import TOTAL, Purchase
from membrane.errors import Outage
from membrane.operations import closing
from membrane.state.money import Money
from membrane.state.refund.settings import Shopify, Stripe
from membrane.tools.refund.shopify import Admin, ShopifyPayer
from membrane.tools.refund.stripe import StripePayer

NOON = datetime(2026, 3, 9, 12, tzinfo=UTC)


class AtStripe:
    def __init__(self, shop, peer):
        shop.use_stripe(peer)
        self.peer, self.sell, self.payer = peer, shop.sell, StripePayer(Stripe(api_base=peer.url), KEY)

    def name(self, order):
        return order.payment

    def refund(self, marker):
        fields = {"payment_intent": self.peer.pay(TOTAL), "amount": "100", "metadata[membrane_effect]": marker}
        self.peer.call("POST", "/v1/refunds", fields, None)


class AtShopify:
    def __init__(self, shop, peer):
        peer.serve(shop)
        self.peer, self.payer = peer, ShopifyPayer(Admin(Shopify(store=STORE, api_base=peer.url), TOKEN))

    def sell(self):
        number = f"#{1001 + len(self.peer.orders)}"
        return Purchase(number, "ada@example.com", self.peer.sell(number, "ada@example.com"))

    def name(self, order):
        return order.number

    def refund(self, marker):
        self.peer.refund_by_hand(self.sell().payment, 100, note=f"membrane_effect={marker}")


@pytest.fixture(params=["stripe", "shopify"])
def provider(request, small_shop):
    if request.param == "stripe":
        yield AtStripe(small_shop, request.getfixturevalue("stripe"))
    else:
        with FakeShopify() as peer:
            yield AtShopify(small_shop, peer)


def test_only_our_refunds_since_then_that_have_not_failed_are_listed(small_shop, provider):
    early, late, failed, by_hand = (provider.sell() for _ in range(4))
    with small_shop.open() as desk:
        provider.peer.clock = lambda: NOON - timedelta(seconds=1)
        desk.submit("refund", small_shop.form(early))
        provider.peer.clock = lambda: NOON
        provider.peer.next_status = "pending"
        case = desk.submit("refund", small_shop.form(late))
        desk.submit("refund", small_shop.form(failed))
    provider.peer.settle(failed.payment, "failed")
    provider.peer.refund_by_hand(by_hand.payment, 100)
    (made,) = provider.payer.made_since(NOON + timedelta(milliseconds=500))  # Providers keep only whole seconds.
    assert (made.case, made.order, made.at) == (case.id, provider.name(late), NOON)
    assert made.money == Money(minor=TOTAL, currency="USD") and made.effect and made.reference


def test_every_page_is_read_and_the_oldest_comes_first(provider):
    for number in range(105):
        provider.peer.clock = lambda number=number: NOON + timedelta(seconds=number)
        provider.refund(f"e{number}")
    assert [(made.effect, made.case) for made in provider.payer.made_since(NOON)] == [(f"e{n}", "") for n in range(105)]


def test_a_provider_that_is_down_is_not_taken_to_have_made_none(provider):
    provider.peer.down = True
    with pytest.raises(Outage):
        provider.payer.made_since(NOON)


def test_localstripe_lists_them_too(small_shop):
    with LocalStripe() as peer:
        provider = AtStripe(small_shop, peer)
        provider.refund("e1")
        assert [made.effect for made in provider.payer.made_since(NOON)] == ["e1"]
        assert provider.payer.made_since(datetime.now(UTC) + timedelta(minutes=1)) == []


def test_a_months_report_is_checked_against_the_providers_list(small_shop, provider):
    with small_shop.open() as desk:
        desk.submit("refund", small_shop.form(provider.sell()))
        provider.refund("")
        month = closing.read_month(desk._services, None)
        (difference,) = closing.differences(desk._services, month)
    assert len(month.bookings) == 1 and "1.00 USD" in difference and "not made by this desk" in difference
