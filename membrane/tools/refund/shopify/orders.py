"""Shopify as the source of orders. Its search gives near matches, so every hit is compared again here."""

import re
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from membrane.policy.refund.totals import as_edited, reconciled
from membrane.state.base import Json
from membrane.state.refund.order import Line, Order, UnreadableOrder, order_key
from membrane.tools.refund.shopify import queries
from membrane.tools.refund.shopify.admin import SIXTY_DAYS, Admin, scopes
from membrane.tools.refund.shopify.transactions import minor, payments, repayments, total

_MOST_PAGES = 10
_MOST_ORDERS = 20  # Of one customer. Each costs a query.


class ShopifyOrders:
    def __init__(self, admin: Admin, *, product_tags: bool = False) -> None:
        """To read `product_tags`, the app needs the scope read_products."""
        self._admin = admin
        self._product_tags = product_tags

    def prepare(self) -> None:
        pass

    def order(self, key: str) -> Order | UnreadableOrder | None:
        if not key:
            return None
        hits, last = self._search(f"name:{_phrase(key)} OR name:{_phrase('#' + key)}")
        hits = [hit for hit in hits if order_key(hit["name"]) == key]
        if len(hits) == 1 and not _has_more(last["orders"]):
            return self._read(hits[0])
        if hits or _has_more(last["orders"]):
            emails = {_email(hit) for hit in hits}
            problem = "Shopify has more than one order of that name, or too many like it."
            return UnreadableOrder(number=key, email=emails.pop() if len(emails) == 1 else "", problem=problem)
        if _may_be_hidden(key, last):
            return UnreadableOrder(number=key, email="", problem=f"It may be an older order. {SIXTY_DAYS}")
        return None

    def of_customer(self, email: str) -> Sequence[Order | UnreadableOrder]:
        """If the customer may have more than these, one unreadable order stands for the rest."""
        hits, last = self._search(f"email:{_phrase(email)}")
        hits = [hit for hit in hits if _email(hit) == email]
        orders = [self._read(hit) for hit in hits[-_MOST_ORDERS:]]
        hidden = "read_all_orders" not in scopes(last)
        if orders and (hidden or len(hits) > len(orders) or _has_more(last["orders"])):
            problem = SIXTY_DAYS if hidden else "The customer has too many orders to list."
            orders.append(UnreadableOrder(number="(other orders)", email=email, problem=problem))
        return orders

    def _search(self, query: str) -> tuple[list[Json], Json]:
        """The hits, and the last page."""
        hits: list[Json] = []
        after = None
        for _ in range(_MOST_PAGES):
            page = self._admin.read(queries.SEARCH, query=query, after=after)
            hits += page["orders"]["nodes"]
            if not _has_more(page["orders"]):
                break
            after = page["orders"]["pageInfo"]["endCursor"]
        return hits, page

    def _read(self, hit: Json) -> Order | UnreadableOrder:
        try:
            return _order(fetch_order(self._admin, hit["id"], products=self._product_tags))
        except ValueError as error:
            problem = f"Shopify's order {hit['name']} can't be used: {error}."
            return UnreadableOrder(number=hit["name"], email=_email(hit), problem=problem)


def fetch_order(admin: Admin, gid: str, *, products: bool = False) -> Json:
    """The order, with all its lines under `lines`. Raises `ValueError` if it can't be had whole."""
    lines: list[Json] = []
    after = None
    for _ in range(_MOST_PAGES):
        order = admin.read(queries.ORDER, id=gid, after=after, products=products)["order"]
        if order is None:
            raise ValueError("it is no longer shown")
        lines += order["lineItems"]["nodes"]
        if not _has_more(order["lineItems"]):
            return {**order, "lines": lines}
        after = order["lineItems"]["pageInfo"]["endCursor"]
    raise ValueError(f"it has more than {len(lines)} lines")


def _order(order: Json) -> Order:
    currency = order["presentmentCurrencyCode"]
    parcels = [parcel for parcel in order["fulfillments"] if parcel["status"] == "SUCCESS"]
    if _has_more(order["shippingLines"]) or any(_has_more(parcel["fulfillmentLineItems"]) for parcel in parcels):
        raise ValueError("it has too many shipping lines, or too many lines in one parcel")
    shipped: Counter[str] = Counter()
    for item in (item for parcel in parcels for item in parcel["fulfillmentLineItems"]["nodes"]):
        shipped[item["lineItem"]["id"]] += item["quantity"] or 0
    # Shopify gives the tax on shipping back with the shipping, so it must not be shared over the lines.
    fees = order["shippingLines"]["nodes"]
    fee_tax = sum(_tax_on(fee, currency) for fee in fees)
    added = 0 if order["taxesIncluded"] else fee_tax
    price = minor(order["totalPriceSet"], currency)
    duties = 0 if order["dutiesIncluded"] else minor(order["originalTotalDutiesSet"], currency)
    tax = minor(order["totalTaxSet"], currency) - added
    # Likewise with duties. Their tax is what neither a line nor the shipping bears.
    duty_tax = 0
    if duties and not order["taxesIncluded"]:
        duty_tax = max(tax - sum(_tax_on(line, currency) for line in order["lines"]), 0)
    deliveries = [parcel["deliveredAt"] for parcel in parcels]
    collected = total(payments(order), currency)
    read = Order(
        number=order["name"],
        email=_email(order),
        currency=currency,
        lines=tuple(
            Line(
                sku=line["sku"] or line["name"],
                name=line["name"],
                quantity=line["quantity"],
                price=minor(line["originalUnitPriceSet"], currency),
                discount=sum(minor(part["allocatedAmountSet"], currency) for part in line["discountAllocations"]),
                taxable=line["taxable"],
                shipped=shipped[line["id"]] >= line["quantity"],
                tax=_tax_on(line, currency),
                physical=line["requiresShipping"] and not line["isGiftCard"],
            )
            for line in order["lines"]
        ),
        subtotal=minor(order["subtotalPriceSet"], currency),
        shipping=sum(minor(fee["discountedPriceSet"], currency) for fee in fees) + added,
        tax_in_shipping=fee_tax or None,
        tax=tax - duty_tax,
        duties=duties + duty_tax,
        total=price,
        discount=minor(order["totalDiscountsSet"], currency),
        refunded=total((t for t in repayments(order["transactions"]) if t["status"] == "SUCCESS"), currency),
        paid=collected >= price,
        cancelled=order["cancelledAt"] is not None,
        placed_at=order["createdAt"],
        fulfilled_at=max((parcel["createdAt"] for parcel in parcels), default=None),  # All are in UTC.
        delivered_at=max(deliveries) if deliveries and all(deliveries) else None,
        payment_reference=order["id"],
        **_incidentals(order, parcels),
    )
    read = reconciled(read)
    kept = [
        _kept(line, given["refundableQuantity"], shipped[given["id"]])
        for line, given in zip(read.lines, order["lines"], strict=True)
    ]
    return _with_known_taxes(as_edited(read, kept, collected), on_shipping=fee_tax - added)


def _tax_on(priced: Json, currency: str) -> int:
    return sum(minor(tax["priceSet"], currency) for tax in priced["taxLines"])


def _with_known_taxes(order: Order, *, on_shipping: int) -> Order:
    """Without the lines' taxes, unless they explain the order's. An imported order may have its tax on no line."""
    if sum(line.tax or 0 for line in order.lines) + on_shipping == order.tax:
        return order
    return order.model_copy(update={"lines": tuple(line.model_copy(update={"tax": None}) for line in order.lines)})


def _incidentals(order: Json, parcels: Sequence[Json]) -> Json:
    skus, to = {line["id"]: line["sku"] or line["name"] for line in order["lines"]}, order["shippingAddress"] or {}
    tracking: dict[str, list[str]] = {}
    for parcel in parcels:
        told = [" ".join(filter(None, info.values())) for info in parcel["trackingInfo"]]
        for item in parcel["fulfillmentLineItems"]["nodes"] if told else ():
            tracking.setdefault(skus.get(item["lineItem"]["id"], ""), []).extend(told)
    tags = {skus[x["id"]]: (*order["tags"], *(x.get("product") or {}).get("tags", ())) for x in order["lines"]}
    parts = [to.get(name) for name in ("address1", "address2", "city", "provinceCode", "zip", "countryCodeV2")]
    return {
        "address": ", ".join(filter(None, parts)) if to.get("address1") else "",
        "country": to.get("countryCodeV2") or "",
        "tracking": {sku: "; ".join(dict.fromkeys(told)) for sku, told in tracking.items()},
        "shipping_method": next((fee["title"] for fee in order["shippingLines"]["nodes"]), ""),
        "expected_at": max(filter(None, (parcel["estimatedDeliveryAt"] for parcel in parcels)), default=None),
        "tags": {sku: found for sku, found in tags.items() if found},
    }


def _kept(line: Line, refundable: int, shipped: int) -> Line:
    """Without the units that were removed. Those that were refunded go too, but then the totals won't fit."""
    count = min(line.quantity, refundable)
    discount = line.discount * count // (line.quantity or 1)
    tax = round(Fraction((line.tax or 0) * count, line.quantity or 1))
    return line.model_copy(update={"quantity": count, "discount": discount, "tax": tax, "shipped": shipped >= count})


def _may_be_hidden(key: str, page: Json) -> bool:
    """Orders are numbered upwards, so a number above that of the oldest one shown is simply not an order."""
    if "read_all_orders" in scopes(page) or (number := _serial(key)) is None:
        return False
    return all(number < (_serial(oldest["name"]) or number + 1) for oldest in page["oldest"]["nodes"])


def _serial(name: str) -> int | None:
    return max(map(int, re.findall(r"[0-9]{1,18}", name)), default=None)


def _phrase(text: str) -> str:
    """Inside quotes, nothing that a customer types is search syntax."""
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _email(order: Json) -> str:
    return str(order["email"] or "").strip().lower()


def _has_more(connection: Json) -> bool:
    return bool(connection["pageInfo"]["hasNextPage"])
