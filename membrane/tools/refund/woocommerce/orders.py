"""WooCommerce as the source of orders. Its search matches any part of a word, so every hit is compared again here."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from membrane.policy.refund.pricing import share
from membrane.state.base import Json, storable
from membrane.state.refund.order import Line, Order, UnreadableOrder, order_key
from membrane.tools.refund.woocommerce.api import Api, TooMany, dated
from membrane.tools.refund.woocommerce.figures import EXACTLY, Charge, charges_of, exact, minor, rounded

PAYMENT = "woocommerce://"  # Before an order's id, it is that order's payment reference.
CREATED_VIA = "membrane"  # On a replacement's or an exchange's order.

_MOST_ORDERS = 20  # Of one customer.
_NO_ORDER = ("trash", "auto-draft", "checkout-draft")
_UNSHIPPED = ("pending", "processing", "on-hold", "cancelled", "refunded", "failed")
_SHIPPED = re.compile(r"(order-)?(shipped|delivered|dispatched)")  # Statuses that plugins add.
_NAMING = "id,number,status,billing"


class WooOrders:
    def __init__(self, api: Api) -> None:
        self._api = api

    def prepare(self) -> None:
        pass

    def order(self, key: str) -> Order | UnreadableOrder | None:
        """Its number is its id, unless a plugin numbers the orders."""
        shown = fetch_order(self._api, key) if re.fullmatch("[1-9][0-9]{0,17}", key) else None
        if shown and _number(shown) == key:
            return self._read(shown)
        newest = self._api.read_lately("orders", per_page=1, _fields=_NAMING)
        if not key or all(_number(each) == str(each["id"]) for each in newest):
            return None
        try:
            hits = [hit for hit in self._search(key) if _number(hit) == key]
        except TooMany:
            return UnreadableOrder(number=key, email="", problem="WooCommerce has too many orders like that number.")
        if len(hits) > 1:
            return UnreadableOrder(number=key, email="", problem="WooCommerce has more than one order of that number.")
        shown = fetch_order(self._api, hits[0]["id"]) if hits else None
        return self._read(shown) if shown else None

    def of_customer(self, email: str) -> Sequence[Order | UnreadableOrder]:
        """If the customer may have more than these, one unreadable order stands for the rest."""
        hits: list[Json] = []
        try:
            hits += islice((hit for hit in self._search(email) if _email(hit) == email), _MOST_ORDERS + 1)
            has_more = len(hits) > _MOST_ORDERS
        except TooMany:
            has_more = True
        ids = [hit["id"] for hit in hits[:_MOST_ORDERS]]
        whole = self._api.read("orders", include=",".join(map(str, ids)), per_page=len(ids), **EXACTLY) if ids else []
        orders = [self._read(shown) for shown in reversed(whole) if shown["id"] in ids and _email(shown) == email]
        problem = "The customer has too many orders to list."
        return [*orders, UnreadableOrder(number="(other orders)", email=email, problem=problem)] if has_more else orders

    def _search(self, words: str) -> list[Json]:
        """The newest first."""
        hits = self._api.pages("orders", search=words, _fields=_NAMING) if words else ()
        return [hit for hit in hits if hit["status"] not in _NO_ORDER]

    def _read(self, shown: Json) -> Order | UnreadableOrder:
        try:
            return _order(shown, products_of(self._api, shown))
        except (ValueError, ArithmeticError) as error:
            cause = str(error).partition("\n")[0] if isinstance(error, ValueError) else "an amount is no number"
            problem = f"WooCommerce's order {shown['number']} can't be used: {cause}."
            return UnreadableOrder(number=str(shown["number"]), email=_email(shown), problem=problem)


def fetch_order(api: Api, reference: str | int) -> Json | None:
    """By its id or its payment reference."""
    shown: Json | None = api.read(f"orders/{int(str(reference).removeprefix(PAYMENT))}", **EXACTLY)
    return shown if shown and shown.get("status", "trash") not in _NO_ORDER else None


def sold_between(api: Api, start: datetime, end: datetime) -> Counter[tuple[str, str]] | None:
    """The units of each SKU and name in the paid orders that were placed then. None if there are too many to count."""
    sold, fields = Counter[tuple[str, str]](), "created_via,date_created_gmt,date_paid_gmt,line_items"
    try:
        for order in api.pages("orders", most=100, _fields=fields, **dated(after=start, before=end)):
            at = time_of(order["date_created_gmt"])
            is_a_sale = order["date_paid_gmt"] and order["created_via"] != CREATED_VIA
            for item in order["line_items"] if is_a_sale and at and start <= at < end else ():
                sold[sku_of(item), name_of(item)] += int(item["quantity"])
    except TooMany:
        return None
    return sold


def products_of(api: Api, order: Json) -> dict[int, Json]:
    """Each line's product and variation, by their ids. One that has been deleted is missing."""
    ids = {each for item in order["line_items"] for each in (item["product_id"], item["variation_id"]) if each}
    fields = "id,type,virtual,tags,tax_status"
    found = {each: api.read_lately(f"products/{each}", _fields=fields) for each in sorted(ids)}
    return {each: product for each, product in found.items() if product}


def sku_of(item: Json) -> str:
    return text(item["sku"]) or name_of(item)


def name_of(item: Json) -> str:
    """With its variation's size and colour, which WooCommerce leaves out of a long name."""
    name, shown = text(item["name"]), (each for each in item["meta_data"] if not str(each["key"]).startswith("_"))
    values = [text(each.get("display_value")) for each in shown if item["variation_id"]]
    lacking = [value for value in values if 0 < len(value) <= 40 and value.casefold() not in name.casefold()]
    return f"{name} - {', '.join(lacking)}" if lacking and name == text(item.get("parent_name")) else name


def text(shown: object) -> str:
    """WordPress keeps names with HTML's entities."""
    return " ".join(str(storable(html.unescape(shown))).split()) if isinstance(shown, str) else ""


def has_shipped(order: Json) -> bool:
    """Raises `ValueError` if a plugin's status leaves that open."""
    if order["date_completed_gmt"] or order["status"] == "completed" or _SHIPPED.fullmatch(order["status"]):
        return True
    if order["status"] not in _UNSHIPPED:
        raise ValueError(f"its status, {order['status']!r:.60}, doesn't show whether it has been shipped")
    return False


def time_of(shown: str | None) -> datetime | None:
    return datetime.fromisoformat(shown).replace(tzinfo=UTC) if shown else None


def _order(order: Json, products: dict[int, Json]) -> Order:
    """Shipping has the fees in it, and the tax on both. A negative fee is a discount on the whole order."""
    charges, is_shipped, is_gross = charges_of(order), has_shipped(order), order["prices_include_tax"]
    goods = [charge for charge in charges if charge.kind == "line_items"]
    fees = [charge for charge in charges if charge.kind == "fee_lines" and charge.gross > 0]
    off = [charge for charge in charges if charge.kind == "fee_lines" and charge.gross < 0]
    beside_the_goods = [*fees, *(charge for charge in charges if charge.kind == "shipping_lines")]
    tax_off = share(-sum(charge.tax for charge in off), [charge.tax for charge in goods])
    lines = [
        _line(charge, order, products).model_copy(update={"shipped": is_shipped, "tax": max(charge.tax - less, 0)})
        for charge, less in zip(goods, tax_off, strict=True)
    ]
    tax = sum(line.tax or 0 for line in lines)
    subtotal = sum(charge.gross for charge in (*goods, *off)) - (0 if is_gross else tax)
    if subtotal < 0:
        raise ValueError("a negative fee is more than its goods")
    to = order["shipping"] if order["shipping"]["address_1"] else order["billing"]
    place = [text(to[name]) for name in ("address_1", "address_2", "city", "state", "postcode", "country")]
    tags = {
        line.sku: tuple(text(tag["name"]) for tag in products.get(charge.shown["product_id"], {}).get("tags", ()))
        for line, charge in zip(lines, goods, strict=True)
    }
    return Order(
        number=str(order["number"]),
        email=_email(order),
        currency=order["currency"],
        lines=tuple(lines),
        subtotal=subtotal,
        shipping=sum(charge.gross for charge in beside_the_goods),
        tax_in_shipping=sum(charge.tax for charge in beside_the_goods),
        fees=sum(charge.gross for charge in fees),
        tax_in_fees=sum(charge.tax for charge in fees),
        tax=tax,
        total=minor(order["total"], order["currency"]),
        paid=bool(order["date_paid_gmt"]) and order["status"] not in ("pending", "failed"),
        cancelled=order["status"] == "cancelled" or (order["status"] == "refunded" and not is_shipped),
        placed_at=time_of(order["date_created_gmt"]),
        fulfilled_at=time_of(order["date_completed_gmt"]),
        shipped_undated=is_shipped and not order["date_completed_gmt"],
        payment_reference=f"{PAYMENT}{order['id']}",
        payment_method=text(order["payment_method_title"] or order["payment_method"]).replace("+", "&"),
        discount_code=", ".join(text(each["code"]) for each in order["coupon_lines"]) if off else "",
        address=", ".join(filter(None, place)) if place[0] else "",
        country=to["country"],
        shipping_method=next((text(each["method_title"]) for each in order["shipping_lines"]), ""),
        tags={sku: names for sku, names in tags.items() if names},
    )


def _line(charge: Charge, order: Json, products: dict[int, Json]) -> Line:
    item, currency = charge.shown, order["currency"]
    count = item["quantity"]
    if count != int(count) or count < 1 or charge.gross < 0:
        raise ValueError(f"{name_of(item):.60} has a quantity or a price that can't be returned")
    before, after = exact(item["subtotal"], currency), exact(item["total"], currency)
    paid = charge.gross - charge.tax
    if order["prices_include_tax"]:
        before, paid = before + exact(item["subtotal_tax"], currency), charge.gross
    full = paid if exact(item["subtotal"], currency) == after else max(rounded(before), paid)
    kinds = [products.get(item[name], {}) for name in ("product_id", "variation_id")]
    return Line(
        sku=sku_of(item),
        name=name_of(item),
        quantity=int(count),
        price=full // int(count),
        rounding=full % int(count),
        discount=full - paid,
        physical=not any(each.get("virtual") or "gift" in each.get("type", "") for each in kinds),
    )


def _number(order: Json) -> str:
    return order_key(str(order["number"]))


def _email(order: Json) -> str:
    return text(order["billing"]["email"]).lower()
