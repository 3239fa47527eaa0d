"""WooCommerce's REST API over plain HTTP, as far as Membrane and its tests use it."""

import hmac
import json
import re
from base64 import b64encode
from collections import deque
from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import parse_qsl, quote, urlsplit

from evals.peers.web import JsonServer
from evals.peers.woocommerce.books import GATEWAYS, Books, Refused

KEYS = {"ck_rw": ("cs_rw", "read_write"), "ck_ro": ("cs_ro", "read")}


class StandIn(JsonServer):
    def __init__(self):
        self.books = Books()
        self.faults = deque()  # For each coming write: its answer or None, and whether it does its work.

    def answer(self, method, target, headers, body):
        url = urlsplit(target)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        answer, works = self.faults.popleft() if method != "GET" and self.faults else (True, True)
        try:
            self._sign_in(method, url.path, query)
            done = works and self.call(
                method, url.path.removeprefix("/wp-json/wc/v3/"), query, json.loads(body or "{}")
            )
        except Refused as refusal:
            status, code, message = refusal.args
            return status, {"code": code, "message": message, "data": {"status": status}}
        return done if answer is True else answer

    def call(self, method, path, query, given):
        found = self._route(method, path, query, given)
        shown = _written(found, int(query.get("dp", 2)))
        if fields := query.get("_fields"):
            only = lambda each: {name: each[name] for name in fields.split(",") if name in each}  # noqa: E731
            shown = [*map(only, shown)] if isinstance(shown, list) else only(shown)
        return 201 if method == "POST" and path != "orders/batch" else 200, shown

    def _sign_in(self, method, path, query):
        """Without TLS it ignores a key that comes as a password."""
        if "oauth_consumer_key" not in query:
            raise Refused(401, "woocommerce_rest_cannot_view", "Sorry, you cannot list resources.")
        secret, rights = KEYS.get(query["oauth_consumer_key"], ("", ""))
        pairs = sorted(f"{quote(k, '')}={quote(v, '')}" for k, v in query.items() if k != "oauth_signature")
        signed = "&".join([method, quote(self.url + path, ""), quote("&".join(pairs), "")])
        expected = hmac.digest(f"{secret}&".encode(), signed.encode(), query["oauth_signature_method"][5:].lower())
        faults = {
            "Consumer key is invalid.": not secret,
            "Invalid signature - provided signature does not match.": b64encode(expected).decode()
            != query["oauth_signature"],
            "The API key provided does not have write permissions.": method != "GET" and rights == "read",
        }
        if why := next((why for why, holds in faults.items() if holds), None):
            raise Refused(401, "woocommerce_rest_authentication_error", why)

    def _route(self, method, path, query, given):
        books, number = self.books, int(next(iter(re.findall(r"/(\d+)", path)), 0))
        match method, re.sub(r"/\d+", "/N", path):
            case _, name if name.removeprefix("settings/") in books.settings:
                books.settings |= {name.removeprefix("settings/"): given["value"]} if given else {}
                return {"value": books.settings[name.removeprefix("settings/")]}
            case "GET", "payment_gateways":
                return [{"id": name, "title": name, "method_supports": can} for name, can in GATEWAYS.items()]
            case "GET", "taxes":
                return _page([*books.rates.values()], query)
            case "POST", "taxes":
                return books.add_rate(given)
            case "PUT", "taxes/N":
                return books.rates[number].update(given) or books.rates[number]
            case "DELETE", "taxes/N":
                return books.rates.pop(number)
            case "POST", "coupons":
                return books.coupons.setdefault(given["code"], given)
            case "POST", "products" | "products/N/variations":
                return _product(books.add_product(given, books.products.get(number)))
            case "GET", "products/N/variations":
                return _page([_product(each) for each in books.products.values() if each["parent_id"] == number], query)
            case _, "products/N" | "products/N/variations/N":
                product = _one(books.products, int(path.rpartition("/")[2]), "woocommerce_rest_product_invalid_id")
                return product.update(given) or _product(product)
            case "GET", "orders":
                return [self._order(each) for each in _page(self._search(query), query)]
            case "POST", "orders":
                return self._order(books.add_order(given))
            case "POST", "orders/batch":
                return []
            case _, "orders/N":
                books.change(order := _one(books.orders, number, "woocommerce_rest_shop_order_invalid_id"), given)
                return self._order(order)
            case "GET", "orders/N/refunds" | "refunds":
                own = [each for each in reversed(books.refunds.values()) if number in (0, each["parent_id"])]
                return _page([each for each in own if each["date_created_gmt"] > query.get("after", "")], query)
            case "POST", "orders/N/refunds":
                if not isinstance(given.get("amount", ""), str):
                    raise Refused(400, "rest_invalid_param", "Invalid parameter(s): amount")
                if number not in books.orders:
                    raise Refused(500, "woocommerce_rest_invalid_order_id", "Invalid order ID.")
                return books.refund(books.orders[number], given)
        raise Refused(404, "rest_no_route", "No route was found matching the URL and request method.")

    def _search(self, query):
        """It finds any part of an address, and ignores the filters that it doesn't know."""
        words, ids = query.get("search", "").lower(), query.get("include")
        return [
            order
            for order in reversed(self.books.orders.values())
            if (words == str(order["id"]) or words in " ".join(order["billing"].values()).lower())
            and (not ids or str(order["id"]) in ids.split(","))
            and order["date_created_gmt"] > query.get("after", "")
        ]

    def _order(self, order):
        refunds = self.books.refunds_of(order)
        return order | {"refunds": [{"id": r["id"], "reason": r["reason"], "total": -r["amount"]} for r in refunds]}


def _one(table, number, code):
    if number not in table:
        raise Refused(404, code, "Invalid ID.")
    return table[number]


def _page(every, query):
    size = int(query.get("per_page", 10))
    return every[(int(query.get("page", 1)) - 1) * size :][:size]


def _product(product):
    is_out = product["manage_stock"] and product["stock_quantity"] < 1
    return product | {"stock_status": "outofstock" if is_out else "instock"}


def _written(value, places):
    """Amounts are strings."""
    if isinstance(value, Decimal):
        return str(value.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP) + 0)
    if isinstance(value, dict):
        return {name: _written(each, places) for name, each in value.items() if name != "held"}
    return [_written(each, places) for each in value] if isinstance(value, list) else value
