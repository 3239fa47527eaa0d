"""Stocks a WooCommerce shop and sells from it, through its API alone. So it works on the stand-in and a real one."""

import os
import uuid
from contextlib import contextmanager
from decimal import Decimal

import httpx
from oauthlib import oauth1

from evals.peers.woocommerce.stand_in import StandIn
from evals.shop import Purchase

REAL = "TEST_WOOCOMMERCE"  # "URL KEY SECRET", and perhaps the id of a gateway that refunds. Its settings are changed.
_HOME = {"first_name": "Ada", "last_name": "Lane", "address_1": "1 Main St", "city": "Fresno", "state": "CA"}
_HOME |= {"postcode": "93650", "country": "US"}


@contextmanager
def a_shop():
    if named := os.environ.get(REAL):
        yield ShopKeeper(*named.split())
        return
    with StandIn() as stand_in:
        yield ShopKeeper(stand_in.url, "ck_rw", "cs_rw", "test_card", stand_in=stand_in)


class ShopKeeper:
    def __init__(self, url, key, secret, gateway=None, *, stand_in=None):
        self.url, self.key, self.secret, self.gateway, self.stand_in = url, key, secret, gateway, stand_in
        self.tag = uuid.uuid4().hex[:6]  # A real shop keeps what earlier tests have made.

    def call(self, method, path, body=None, **query):
        url, signed_in = str(httpx.URL(f"{self.url}/wp-json/wc/v3/{path}", params=query)), (self.key, self.secret)
        if url.startswith("http:"):
            url, signed_in = oauth1.Client(*signed_in, signature_type="QUERY").sign(url, method)[0], None
        answer = httpx.request(method, url, json=body, auth=signed_in, timeout=120)
        assert answer.is_success, answer.text
        return answer.json()

    def connect(self, shop, url=None):
        shop.config.pop("orders", None)
        shop.configure(woocommerce={"url": url or self.url})
        shop.environ |= {"WOOCOMMERCE_CONSUMER_KEY": self.key, "WOOCOMMERCE_CONSUMER_SECRET": self.secret}

    def set(self, name, value):
        self.call("PUT", f"settings/{name}", {"value": value})

    def tax(self, *rates, included=False):
        """Each rate is a percentage, or that with more of a rate's fields."""
        for old in self.call("GET", "taxes", per_page=100):
            self.call("DELETE", f"taxes/{old['id']}", force="true")
        self.set("general/woocommerce_calc_taxes", "yes" if rates else "no")
        self.set("tax/woocommerce_prices_include_tax", "yes" if included else "no")
        given = (each if isinstance(each, dict) else {"rate": each} for each in rates)
        return [self.call("POST", "taxes", {"name": "Tax"} | each) for each in given]

    def product(self, name, price, stock=10, **more):
        fields = {"name": name, "sku": f"{name.upper()}-{uuid.uuid4().hex[:4]}", "regular_price": price}
        return self.call("POST", "products", fields | {"manage_stock": True, "stock_quantity": stock} | more)

    def sizes(self, name, price, **stock):
        """A variation for each size, with so many in stock."""
        choice = [{"name": "Size", "variation": True, "options": [*stock]}]
        parent = self.call("POST", "products", {"name": name, "type": "variable", "attributes": choice})
        made = {}
        for size, count in stock.items():
            fields = {"sku": f"{name.upper()}-{size}-{parent['id']}", "regular_price": price, "manage_stock": True}
            fields |= {"stock_quantity": count, "attributes": [{"name": "Size", "option": size}]}
            made[size] = self.call("POST", f"products/{parent['id']}/variations", fields) | {"parent_id": parent["id"]}
        return made

    def sell(self, *goods, gateway="bacs", status="completed", shipping="5.00", email=None, to=None, **more):
        """Each of `goods` is a product and a count."""
        email, address = email or f"ada-{uuid.uuid4().hex[:8]}@example.com", _HOME | (to or {})
        items = [
            {"product_id": each.get("parent_id") or each["id"], "quantity": count}
            | ({"variation_id": each["id"]} if each.get("parent_id") else {})
            for each, count in goods
        ]
        order = {
            "payment_method": gateway,
            "status": status,
            "billing": address | {"email": email},
            "shipping": address,
        }
        order["shipping_lines"] = [{"method_id": "flat_rate", "method_title": "Post", "total": shipping}]
        made = self.call("POST", "orders", order | {"line_items": items} | more)
        return Purchase(made["number"], email, str(made["id"]))

    def order(self, purchase):
        return self.call("GET", f"orders/{purchase.payment}")

    def refunds(self, purchase):
        """The oldest first."""
        return sorted(self.call("GET", f"orders/{purchase.payment}/refunds", per_page=100), key=lambda each: each["id"])

    def refunded(self, purchase):
        """Each refund's amount and its tax, in cents."""
        kinds = ("line_items", "shipping_lines", "fee_lines")
        return [
            (_cents(each["amount"]), -sum(_cents(item["total_tax"]) for kind in kinds for item in each[kind]))
            for each in self.refunds(purchase)
        ]

    def stock(self, product):
        return self.call("GET", f"products/{product['id']}")["stock_quantity"]


def _cents(amount):
    return int(Decimal(amount) * 100)
