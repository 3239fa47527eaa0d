"""What WooCommerce 10.0 does to orders, refunds and stock, faults and all. `recordings.py` checks it."""

import itertools
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal

ADDRESS = ("first_name", "last_name", "company", "address_1", "address_2", "city", "state", "postcode", "country")
KINDS = ("line_items", "shipping_lines", "fee_lines")
GATEWAYS = {"bacs": ["products"], "cod": ["products"], "test_card": ["products", "refunds"]}
_SETTINGS = {
    "general/woocommerce_calc_taxes": "no",
    "tax/woocommerce_prices_include_tax": "no",
    "tax/woocommerce_tax_based_on": "shipping",
    "tax/woocommerce_shipping_tax_class": "inherit",
    "email_customer_refunded_order/enabled": "yes",
}
_HOLDS_STOCK = ("processing", "completed", "on-hold")


class Refused(Exception):
    """Its arguments are a status, a code and a message."""


def cents(amount):
    return Decimal(str(amount)).quantize(Decimal("0.01"), ROUND_HALF_UP)


def now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S}"


class Books:
    def __init__(self):
        self.ids = itertools.count(10)
        self.settings, self.rates, self.products, self.coupons = dict(_SETTINGS), {}, {}, {}
        self.orders, self.refunds = {}, {}
        self.mails, self.paid_back = [], []  # To whom and about what, and each sum that the gateway has paid.
        self.gateway = lambda: None  # Called while a refund is saved, and not yet paid. It may raise `Refused`.

    def add_rate(self, given):
        plain = {"country": "", "state": "", "postcodes": [], "cities": [], "class": "standard", "priority": 1}
        rate = plain | {"compound": False, "shipping": True} | given | {"id": next(self.ids)}
        return self.rates.setdefault(rate["id"], rate)

    def add_product(self, given, parent=None):
        plain = {"type": "variation" if parent else "simple", "status": "publish", "virtual": False, "tags": []}
        plain |= {"manage_stock": False, "stock_quantity": None, "tax_status": "taxable", "tax_class": "", "sku": ""}
        product = plain | {"attributes": [], "regular_price": ""} | given | {"id": next(self.ids), "parent_id": 0}
        if parent:
            options = ", ".join(each["option"] for each in given["attributes"])
            product |= {"parent_id": parent["id"], "name": f"{parent['name']} - {options}"}
            product["sku"] = product["sku"] or parent["sku"]
        return self.products.setdefault(product["id"], product)

    def add_order(self, given):
        order = {"id": next(self.ids), "status": "pending", "currency": given.get("currency", "USD"), "meta_data": []}
        order |= {name: dict.fromkeys(ADDRESS, "") for name in ("billing", "shipping")}
        order["billing"] |= {"email": "", "phone": ""}
        order |= {"number": str(order["id"]), "date_created_gmt": now(), "created_via": given.get("created_via", "")}
        order |= dict.fromkeys(("date_paid_gmt", "date_completed_gmt"))
        order |= {name: given.get(name, "") for name in ("payment_method", "payment_method_title", "customer_note")}
        order["prices_include_tax"] = self.settings["tax/woocommerce_prices_include_tax"] == "yes"
        order["line_items"] = [self._line(item, order) for item in given.get("line_items", ())]
        for kind in KINDS[1:]:
            plain = {"tax_status": "taxable", "tax_class": "", "method_title": "", "meta_data": []}
            items = given.get(kind, ())
            order[kind] = [plain | each | {"id": next(self.ids), "total": Decimal(each["total"])} for each in items]
        order["coupon_lines"] = given.get("coupon_lines", [])
        for coupon in order["coupon_lines"]:
            self._take_off(self.coupons[coupon["code"]], order["line_items"])
        self.orders[order["id"]] = order
        self.change(order, {"billing": {}} | given)
        if given.get("set_paid") and not order["date_paid_gmt"]:
            order["date_paid_gmt"] = now()
            self._move(order, "processing")
        return order

    def change(self, order, given):
        """Any change of an address works the tax out anew, even on an order that is paid."""
        for name in ("billing", "shipping"):
            order[name] |= given.get(name, {})
        new = {each["key"] for each in given.get("meta_data", ())}
        order["meta_data"] = [each for each in order["meta_data"] if each["key"] not in new] + given.get(
            "meta_data", []
        )
        if "billing" in given or "shipping" in given:
            self._tax(order)
        if given.get("status") == "refunded" and (left := self.left_of(order)):
            self.refund(order, {"amount": str(left), "api_refund": False, "reason": "Order fully refunded."})
        if "status" in given:
            self._move(order, given["status"])

    def refunds_of(self, order):
        return [each for each in reversed(self.refunds.values()) if each["parent_id"] == order["id"]]

    def left_of(self, order):
        return order["total"] - sum(each["amount"] for each in self.refunds_of(order))

    def refund(self, order, given):
        """Only the order's total is checked. The refund is saved, then paid, and only then given its `meta_data`."""
        asked = {item["id"]: item for item in given.get("line_items", ())}
        parts = (part for item in asked.values() for part in (item, *item.get("refund_tax", ())))
        amount = Decimal(given.get("amount") or sum(Decimal(str(part.get("refund_total", 0))) for part in parts))
        if amount < 0:
            raise Refused(500, "woocommerce_rest_invalid_order_refund", "Refund amount must be greater than zero.")
        if amount > self.left_of(order):
            raise Refused(500, "woocommerce_rest_cannot_create_order_refund", "Invalid refund amount.")
        refund = {"id": next(self.ids), "parent_id": order["id"], "amount": amount, "date_created_gmt": now()}
        refund |= {"reason": given.get("reason", ""), "refunded_payment": False, "meta_data": []}
        for kind in KINDS:
            refund[kind] = [self._refunded(item, asked[item["id"]]) for item in order[kind] if item["id"] in asked]
        self.refunds[refund["id"]] = refund
        if given.get("api_refund", True):
            self._pay(order, refund)
        for item in order["line_items"] if given.get("api_restock", True) else ():
            if item["held"]:
                self._restock(item, asked.get(item["id"], {}).get("quantity", 0))
        self._mail(order, "refunded", self.settings["email_customer_refunded_order/enabled"] == "yes")
        if self.left_of(order) <= 0:
            order["status"] = "refunded"
        refund["meta_data"] = given.get("meta_data", [])
        return refund

    def _pay(self, order, refund):
        try:
            if "refunds" not in GATEWAYS.get(order["payment_method"], ()):
                why = "The payment gateway for this order does not support automatic refunds."
                raise Refused(500, "woocommerce_rest_cannot_create_order_refund", why)
            self.gateway()
        except Refused:
            del self.refunds[refund["id"]]
            raise
        self.paid_back.append((order["id"], refund["amount"]))
        refund["refunded_payment"] = True

    def _refunded(self, item, asked):
        taxes = [{"id": tax["id"], "total": -Decimal(str(tax["refund_total"]))} for tax in asked.get("refund_tax", ())]
        line = {name: item[name] for name in ("name", "sku") if name in item} | {"id": next(self.ids), "taxes": taxes}
        line |= {"total": -Decimal(str(asked.get("refund_total", 0))), "total_tax": sum(tax["total"] for tax in taxes)}
        line |= {"quantity": -asked.get("quantity", 0)} if "quantity" in item else {}
        return line | {"meta_data": [{"key": "_refunded_item_id", "value": str(item["id"])}]}

    def _line(self, given, order):
        product = self.products[given.get("variation_id") or given["product_id"]]
        parent = self.products.get(product["parent_id"], product)
        price = Decimal(product["regular_price"]) * given["quantity"]
        if order["prices_include_tax"]:  # Those of the shop's own country, which is the customer's here.
            rates = (each for each in self.rates.values() if each["class"] == (product["tax_class"] or "standard"))
            price /= 1 + sum(Decimal(each["rate"]) / 100 for each in rates)
        line = {name: product[name] for name in ("name", "sku", "tax_class")} | {"id": next(self.ids), "held": 0}
        line |= {"product_id": parent["id"], "variation_id": product["id"] * (parent is not product), "meta_data": []}
        line |= {name: Decimal(given.get(name, price)) for name in ("subtotal", "total")}
        return line | {"quantity": given["quantity"], "parent_name": parent["name"] if parent is not product else None}

    def _take_off(self, coupon, lines):
        """A fixed sum comes off each unit alike."""
        amount, units = Decimal(coupon["amount"]), sum(line["quantity"] for line in lines)
        for line in lines:
            is_a_share = coupon["discount_type"] == "percent"
            line["total"] -= cents(line["subtotal"] * amount / 100 if is_a_share else amount * line["quantity"] / units)

    def _tax(self, order):
        to = order["shipping"] if order["shipping"]["country"] else order["billing"]
        here = [
            rate
            for rate in self.rates.values()
            if self.settings["general/woocommerce_calc_taxes"] == "yes"
            and all(rate[name] in ("", to[name]) for name in ("country", "state"))
            and to["postcode"] in (rate["postcodes"] or [to["postcode"]])
        ]
        classes = {line["tax_class"] for line in order["line_items"]}
        for kind in KINDS:
            for item in order[kind]:
                name = (min(classes) if kind == "shipping_lines" else item["tax_class"]) or "standard"
                rates = [each for each in here if each["class"] == name]
                item["taxes"] = [{"id": r["id"], "total": item["total"] * Decimal(r["rate"]) / 100} for r in rates]
                item["total_tax"] = sum((cents(tax["total"]) for tax in item["taxes"]), Decimal())
                if "subtotal" in item:
                    item["subtotal_tax"] = sum(
                        (cents(item["subtotal"] * Decimal(r["rate"]) / 100) for r in rates), Decimal()
                    )
        items = [item for kind in KINDS for item in order[kind]]
        order["total_tax"] = sum(item["total_tax"] for item in items)
        order["total"] = sum(cents(item["total"]) for item in items) + order["total_tax"]

    def _move(self, order, status):
        was, order["status"] = order["status"], status
        for item in order["line_items"]:
            if status in _HOLDS_STOCK and was == "pending":
                self._restock(item, -item["quantity"])
            elif status == "cancelled":
                self._restock(item, item["held"])
        if status == "completed" or (status == "processing" and order["payment_method"] != "cod"):
            order["date_paid_gmt"] = order["date_paid_gmt"] or now()
        if status == "completed":
            order["date_completed_gmt"] = order["date_completed_gmt"] or now()
        self._mail(order, status, status != was and status in ("processing", "completed"))

    def _restock(self, item, count):
        product = self.products[item["variation_id"] or item["product_id"]]
        if product["manage_stock"]:
            product["stock_quantity"] += count
            item["held"] -= count

    def _mail(self, order, about, is_on):
        if is_on and order["billing"]["email"]:
            self.mails.append((order["billing"]["email"], about))
