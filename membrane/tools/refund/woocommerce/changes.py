"""Cancelling an order, changing its address, and sending its goods anew. Each is sent once, and then looked for."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from membrane.errors import Outage
from membrane.policy.refund.in_store import why_not_that_far
from membrane.state.base import Json
from membrane.state.money import Money
from membrane.state.proposal import UNDONE, Effect, EffectState, Receipt
from membrane.state.refund.arguments import ChangeArgs, OrderArgs, RemedyArgs
from membrane.state.refund.asks import NewAddress
from membrane.tools.refund.payers import CLOCKS_DIFFER
from membrane.tools.refund.woocommerce.addresses import readdressing_of
from membrane.tools.refund.woocommerce.api import Api, TooMany, dated, meta_of
from membrane.tools.refund.woocommerce.figures import minor
from membrane.tools.refund.woocommerce.orders import CREATED_VIA, fetch_order, has_shipped, sku_of, text
from membrane.tools.refund.woocommerce.refunds import CASE, EFFECT
from membrane.tools.tiers import Declined, Uncertain

_CANCELLED_BY, _MOVED_BY, _TOTAL_BEFORE = "_membrane_cancelled_by", "_membrane_moved_by", "_membrane_total_before"
_FREE = {"subtotal": "0", "total": "0"}


class _Change:
    key_lifetime = timedelta(0)
    polled = False

    def __init__(self, api: Api) -> None:
        self._api = api
        self.timeout = timedelta(seconds=6 * api.timeout)

    def _deadline(self) -> float:
        return time.monotonic() + 4 * self._api.timeout

    def _order(self, effect: Effect) -> Json | None:
        return fetch_order(self._api, OrderArgs.of(effect.action).payment)

    def _unshipped(self, effect: Effect) -> Json:
        """WooCommerce itself changes even an order that is completed."""
        order = self._order(effect)
        with suppress(ValueError):
            if order and not has_shipped(order):
                return order
        raise Declined(f"WooCommerce shows the order as {order['status'] if order else 'deleted'}.")


class Canceller(_Change):
    """WooCommerce puts the goods back in stock, and refunds nothing. The refund is an action of its own."""

    def send(self, effect: Effect) -> Receipt:
        start_by, order = self._deadline(), self._unshipped(effect)
        if ChangeArgs.of(effect.action).voids and order["date_paid_gmt"]:
            raise Declined("The order has been paid meanwhile.")
        if order["status"] not in ("cancelled", "refunded"):
            change = {"status": "cancelled", "meta_data": [{"key": _CANCELLED_BY, "value": effect.id}]}
            self._api.write("PUT", f"orders/{order['id']}", change, start_by=start_by)
        return self.find(effect) or Receipt(state=EffectState.UNKNOWN, detail="WooCommerce still shows it as open.")

    def find(self, effect: Effect) -> Receipt | None:
        order = self._order(effect)
        if not (order and order["status"] in ("cancelled", "refunded")):
            return None
        is_ours = meta_of(order, _CANCELLED_BY) == effect.id
        if order["date_completed_gmt"] and is_ours:
            detail = "It was completed just before it was cancelled. See whether it has left, and set its status right."
            return Receipt(state=EffectState.UNKNOWN, detail=detail)
        if order["date_completed_gmt"] or (effect.state in UNDONE and not is_ours):
            return None
        return Receipt(state=EffectState.SUCCEEDED, detail=f"WooCommerce shows it as {order['status']}.")


class Readdresser(_Change):
    def send(self, effect: Effect) -> Receipt:
        start_by, order = self._deadline(), self._unshipped(effect)
        new = NewAddress.model_validate(ChangeArgs.of(effect.action).address)
        self._api.forget_what_was_read()
        if why := why_not_that_far(new, readdressing_of(self._api, order), text(order["shipping"]["city"])):
            raise Declined(f"{why.text} Change the address by hand.")
        first, _, last = new.name.rpartition(" ")
        address = {"company": "", "address_1": new.street, "address_2": new.extra, "city": new.city}
        address |= {"postcode": new.postcode, **({"first_name": first, "last_name": last} if last else {})}
        marks = [{"key": _MOVED_BY, "value": effect.id}, {"key": _TOTAL_BEFORE, "value": order["total"]}]
        self._api.write("PUT", f"orders/{order['id']}", {"shipping": address, "meta_data": marks}, start_by=start_by)
        return self.find(effect) or Receipt(state=EffectState.UNKNOWN, detail="WooCommerce doesn't show the change.")

    def find(self, effect: Effect) -> Receipt | None:
        order = self._order(effect)
        if not (order and meta_of(order, _MOVED_BY) == effect.id):
            return None
        currency, totals = order["currency"], (meta_of(order, _TOTAL_BEFORE), order["total"])
        before, now = (Money(minor=minor(total, currency), currency=currency) for total in totals)
        if before != now and not effect.vouched:
            detail = f"The address is changed, but so is the total, from {before} to {now}. Put that right."
            return Receipt(state=EffectState.UNKNOWN, detail=detail)
        return Receipt(state=EffectState.SUCCEEDED, detail="WooCommerce shows the new address.")


class Resender(_Change):
    """A replacement or an exchange is a new order at no charge, to the first one's address."""

    def send(self, effect: Effect) -> Receipt:
        start_by, args = self._deadline(), RemedyArgs.of(effect.action)
        if not (first := self._order(effect)):
            raise Declined("WooCommerce no longer shows the order.")
        wanted = Counter[str]()
        for variant, count in args.variants:
            wanted[variant] += count
        items = [self._in_stock(variant, count) for variant, count in wanted.items()]
        to = first["shipping"] if first["shipping"]["address_1"] else first["billing"]
        order = {
            "status": "processing",
            "created_via": CREATED_VIA,
            "currency": first["currency"],
            # With an address to write to, WooCommerce would thank the customer for a new order.
            "billing": {name: value for name, value in first["billing"].items() if name != "email"},
            "shipping": {name: value for name, value in to.items() if name != "email"},
            "line_items": items,
            "customer_note": f"{args.remedy.capitalize()} for order {first['number']}.",
            "meta_data": [{"key": EFFECT, "value": effect.id}, {"key": CASE, "value": effect.case}],
        }
        made = self._api.write("POST", "orders", order, start_by=start_by)
        with suppress(Outage, Declined, Uncertain):  # It only lets the shop tell them when the goods leave.
            self._api.write("PUT", f"orders/{made['id']}", {"billing": {"email": first["billing"]["email"]}})
        return _made(made)

    def find(self, effect: Effect) -> Receipt | None:
        query: Json = dated(after=effect.created_at - CLOCKS_DIFFER) | {"created_via": CREATED_VIA}
        with suppress(TooMany):
            for order in self._api.pages("orders", **query, _fields="id,number,status,meta_data"):
                if meta_of(order, EFFECT) == effect.id:
                    return _made(order)
        return None

    def _in_stock(self, variant: str, count: int) -> Json:
        """WooCommerce would take an order for goods that it doesn't have."""
        product = self._api.read(f"products/{int(variant)}")
        if not (product and _can_be_sent(product, count)):
            raise Declined(
                f"WooCommerce has fewer than {count} × {text(product['name']) if product else variant} in stock."
            )
        ids = {"product_id": product["parent_id"], "variation_id": product["id"]}
        return (ids if product["type"] == "variation" else {"product_id": product["id"]}) | _FREE | {"quantity": count}


def _made(order: Json) -> Receipt:
    number = str(order["number"])
    if order["status"] in ("pending", "checkout-draft"):
        detail = f"WooCommerce has begun order {number} for it, and not finished that. Complete it, or delete it."
        return Receipt(state=EffectState.UNKNOWN, reference=number, detail=detail)
    return Receipt(state=EffectState.SUCCEEDED, reference=number, detail=f"WooCommerce has it as order {number}.")


def variants_of(api: Api, payment: str, skus: Sequence[str]) -> Json:
    """For each SKU, what is in stock: its `own` variation, and the `others` of its price with what sets each apart.

    A SKU is missing if several variations share it, or if its variation leaves a size or a colour open.
    """
    items, found = (fetch_order(api, payment) or {}).get("line_items", ()), Json()
    for sku in skus:
        bought = {(item["product_id"], item["variation_id"]) for item in items if sku_of(item) == sku}
        if len(bought) != 1:
            continue
        ((product, variation),) = bought
        parent = api.read(f"products/{product}") if product else None
        if not parent or parent["status"] != "publish":
            found[sku] = {"own": None, "others": {}}
        elif not variation:
            found[sku] = {"own": str(product) if _can_be_sent(parent, 1) else None, "others": {}}
        else:
            with suppress(TooMany, ValueError):
                found[sku] = _among_its_variations(api, parent, variation)
    return found


def _among_its_variations(api: Api, product: Json, variation: int) -> Json:
    """Raises `ValueError` if they can't be told apart."""
    every = sorted(api.pages(f"products/{product['id']}/variations"), key=lambda each: each["id"])
    own = next((each for each in every if each["id"] == variation), None)
    choices = sum(1 for attribute in product["attributes"] if attribute["variation"])
    if own is None or any(len(each["attributes"]) < choices for each in every):
        raise ValueError
    others = {
        str(each["id"]): " ".join(text(one["option"]) for one in each["attributes"] if one not in own["attributes"])
        for each in every
        if each["regular_price"] == own["regular_price"] and _can_be_sent(each, 1)
    }
    return {"own": str(variation) if _can_be_sent(own, 1) else None, "others": {k: v for k, v in others.items() if v}}


def _can_be_sent(product: Json, count: int) -> bool:
    is_counted = product["manage_stock"] and product["stock_quantity"] is not None
    has_enough = product["stock_quantity"] >= count if is_counted else product["stock_status"] == "instock"
    return bool(has_enough and product["status"] == "publish" and not product["virtual"])
