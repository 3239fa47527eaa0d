"""Shopify's Admin API on loopback. Written from its schema and documentation, and never compared with a live store."""

import functools
import itertools
import json
import re
import threading
from collections import deque
from datetime import UTC, datetime
from decimal import Decimal
from urllib.parse import parse_qsl

import graphql

from evals.peers.web import PaymentServer

TOKEN = "shpat_loopback"
CLIENT_ID, CLIENT_SECRET = "loopback", "shpss_loopback"
STORE = "loopback.myshopify.com"

_VERSION = "2026-10"
_STATUSES = {"succeeded": "SUCCESS", "pending": "PENDING", "failed": "FAILURE", "unknown": "UNKNOWN"}
_PAYMENTS = ("SALE", "CAPTURE")
_TERM = r'(name|email|source_identifier):"((?:[^"\\]|\\.)*)"'
# A few of the provinces that Shopify has, with how their postcodes start. In the UK it hides them, and infers one.
_PROVINCES = {
    "US": {"OH": ("43", "44", "45"), "KY": ("40", "41", "42"), "NY": ("10", "11", "12", "13", "14")},
    "GB": {"SCT": ("EH", "AB"), "WLS": ("CF", "SA"), "ENG": ("LS", "YO")},
}
# The scope that the schema asks for, for what each of these fields gives.
_SCOPES = {"customer": "customers", "purchasingEntity": "customers", "returns": "returns"}
_parse = functools.cache(graphql.parse)


class Denied(Exception):
    """Becomes an ACCESS_DENIED error."""


class Refused(Exception):
    """Becomes a user error."""


def error(code, message, **rest):
    return 200, {"errors": [{"message": message, "extensions": {"code": code}}], **rest}


def bag(cents, currency="USD"):
    return {"presentmentMoney": {"amount": str(Decimal(cents) / 100), "currencyCode": currency}}


def cents(holder, field="amountSet"):
    return int(Decimal(holder[field]["presentmentMoney"]["amount"]) * 100)


def connection(nodes):
    def page(first, after=None):
        start = int(after or 0)
        more = {"hasNextPage": start + first < len(nodes), "endCursor": str(start + first)}
        return {"nodes": nodes[start : start + first], "pageInfo": more}

    return page


def select(value, selections, fragments, variables):
    """Gives only what was asked for. A callable is a field with arguments."""
    if value is None or selections is None:
        return value
    if isinstance(value, list):
        return [select(item, selections, fragments, variables) for item in value]
    result = {}
    for node in selections.selections:
        if isinstance(node, graphql.FragmentSpreadNode):
            result |= select(value, fragments[node.name.value].selection_set, fragments, variables)
            continue
        if isinstance(node, graphql.InlineFragmentNode):
            if value.get("__typename", node.type_condition.name.value) == node.type_condition.name.value:
                result |= select(value, node.selection_set, fragments, variables)
            continue
        includes = [d.arguments[0].value for d in node.directives or () if d.name.value == "include"]
        if not all(graphql.value_from_ast_untyped(wanted, variables) for wanted in includes):
            continue
        field = value[node.name.value]
        if callable(field):
            given = node.arguments or ()
            field = field(**{a.name.value: graphql.value_from_ast_untyped(a.value, variables) for a in given})
        result[(node.alias or node.name).value] = select(field, node.selection_set, fragments, variables)
    return result


@functools.cache
def cost(query):
    """An object costs 1, a mutation 10, and a connection 2 and all that it may hold. Live, a long one costs less."""
    operation, *fragments = _parse(query).definitions
    named = {fragment.name.value: fragment for fragment in fragments}

    def of(node):
        node = named[node.name.value] if isinstance(node, graphql.FragmentSpreadNode) else node
        is_field = isinstance(node, graphql.FieldNode)
        if not node.selection_set or (is_field and node.name.value == "pageInfo"):
            return 0
        inner = sum(map(of, node.selection_set.selections))
        sizes = [int(each.value.value) for each in (is_field and node.arguments) or () if each.name.value == "first"]
        return 2 + sizes[0] * max(inner, 1) if sizes else is_field + inner

    return of(operation) + 10 * (operation.operation is graphql.OperationType.MUTATION)


class FakeShopify(PaymentServer):
    """Where the documentation is silent it takes the worst case: a refund whose money fails keeps its units."""

    def __init__(self):
        self.faults = deque()
        self.down = False
        self.calls = 0
        self.next_status = "succeeded"
        self.clock = lambda: datetime.now(UTC)
        self.scopes = {"read_orders", "write_orders", "read_all_orders", "read_products"}
        self.scopes |= {"read_customers", "read_returns"}
        self.customer_accounts = "NEW_CUSTOMER_ACCOUNTS"
        self.shows_addresses = True  # Shopify grants them apart from the scopes.
        self.shows_emails = True  # Likewise. Some plans never do.
        self.cancels_at_once = True
        self.sold_out = set()  # Of variants, such as "MUG/Blue".
        self.resent = []  # The input of each order that was created.
        self.throttled = deque()  # The names of the operations to throttle next, once each.
        self.tokens = {TOKEN}
        self.tokens_issued = 0
        self.orders = {}
        self.received = []  # Each GraphQL request.
        self._old = set()
        self._jobs = {}  # The results of cancellations, by id.
        self._keys = {}
        self._ids = itertools.count(1)
        self._lock = threading.RLock()

    def serve(self, shop, *, client_credentials=False):
        """Makes this the shop's source of orders, and their payer."""
        shop.config["orders"].pop("file", None)
        shop.environ |= {"SHOPIFY_ACCESS_TOKEN": TOKEN, "SHOPIFY_CLIENT_SECRET": CLIENT_SECRET}
        client = {"client_id": CLIENT_ID} if client_credentials else {}
        shop.configure(shopify={"store": STORE, "api_base": self.url, **client})

    def sell(
        self, number, email, *, lines=None, currency="USD", shipping_tax=0, gift_card=0, gateway=None, shipped=True
    ):
        """A line is a SKU, a quantity, a unit price, and optionally the whole line's discount and tax, in cents."""
        from evals.shop import SHIPPED  # That module imports its peers.

        money = functools.partial(bag, currency=currency)
        rows = [(*line, 0, 0)[:5] for line in lines or [("MUG", 2, 1000), ("POT", 1, 3000)]]
        items = [
            {"id": self._id("LineItem"), "sku": sku, "name": sku.title(), "taxable": True}
            | {"variant": functools.partial(self._variant, sku, "Grey"), "product": {"tags": []}}
            | {"requiresShipping": True, "isGiftCard": False, "taxLines": [{"priceSet": money(tax)}] if tax else []}
            | {"quantity": count, "refundableQuantity": count, "paid": count * price - off + tax}
            | {"originalUnitPriceSet": money(price), "discountAllocations": [{"allocatedAmountSet": money(off)}]}
            for sku, count, price, off, tax in rows
        ]
        tax = sum(row[4] for row in rows) + shipping_tax
        total = sum(item["paid"] for item in items) + 500 + shipping_tax
        when = SHIPPED.strftime("%Y-%m-%dT%H:%M:%SZ")
        fee = {"title": "Standard", "discountedPriceSet": money(500), "taxLines": [{"priceSet": money(shipping_tax)}]}
        paid = [("gift_card", gift_card), (gateway or "shopify_payments", total - gift_card)]
        order = {
            "id": self._id("Order"),
            "name": number,
            "email": email,
            "createdAt": when,
            "updatedAt": when,
            "cancelledAt": None,
            "cancellation": None,
            "tags": [],
            "sourceIdentifier": None,
            "address": _address(firstName="Ada", lastName="King", address1="1 Old Road", city="Dayton")
            | {"provinceCode": "OH", "zip": "45402", "countryCodeV2": "US"},
            "currencyCode": currency,
            "presentmentCurrencyCode": currency,
            "taxesIncluded": False,
            "dutiesIncluded": False,
            "originalTotalDutiesSet": None,
            "buyer": {"__typename": "Customer", "id": self._id("Customer")},
            "company": None,
            "returned": [],
            "subtotalPriceSet": money(total - 500 - tax),
            "totalTaxSet": money(tax),
            "totalPriceSet": money(total),
            "totalDiscountsSet": money(sum(row[3] for row in rows)),
            "lines": items,
            "lineItems": connection(items),
            "shippingLines": connection([fee]),
            "shippingLeft": 500 + shipping_tax,
            "fulfillments": [],
            "transactions": [self._transaction("SALE", money(part), name) for name, part in paid if part],
            "refunds": [],
            "disputes": [],
        }
        order["suggestedRefund"] = functools.partial(self._suggest, order)
        order["shippingAddress"] = lambda: order["address"] if self.shows_addresses else None
        order["returnStatus"] = functools.partial(_return_status, order["returned"])
        order["returns"] = self._needing("returns", connection(order["returned"]))
        order["customer"] = self._needing("customer", lambda: order["buyer"])
        order["purchasingEntity"] = self._needing("purchasingEntity", lambda: order["company"] or order["buyer"])
        self.orders[order["id"]] = order
        if shipped:
            self.ship(order["id"])
        return order["id"]

    def ship(self, gid):
        order = self.orders[gid]
        sent = connection([{"quantity": line["quantity"], "lineItem": line} for line in order["lines"]])
        parcel = {
            "status": "SUCCESS",
            "createdAt": order["createdAt"],
            "deliveredAt": None,
            "estimatedDeliveryAt": None,
            "fulfillmentLineItems": sent,
        }
        tracking = [{"company": "UPS", "number": "1Z999", "url": None}]
        order["fulfillments"] = [parcel | {"trackingInfo": lambda first: tracking[:first]}]

    def swap(self, gid, sku, for_sku, price):
        """An edit before shipping. The line keeps its `quantity`, the totals keep the line, and any rest is paid."""
        order = self.orders[gid]
        old = next(line for line in order["lines"] if line["sku"] == sku)
        new = old | {"id": self._id("LineItem"), "sku": for_sku, "name": for_sku.title(), "quantity": 1}
        new |= {"refundableQuantity": 1, "paid": price, "originalUnitPriceSet": bag(price), "taxLines": []}
        old["refundableQuantity"] = 0
        order["lines"].append(new)
        sent = [{"quantity": line["refundableQuantity"], "lineItem": line} for line in order["lines"]]
        order["fulfillments"][0]["fulfillmentLineItems"] = connection(sent)
        for total in ("subtotalPriceSet", "totalPriceSet"):
            order[total] = bag(cents(order, total) + price)
        if price > old["paid"]:
            order["transactions"].append(self._transaction("SALE", bag(price - old["paid"]), "shopify_payments"))

    def charge_duties(self, gid, duties, tax=0):
        """On top of the prices. `tax` is that on the duties, which no line's tax lines show."""
        order = self.orders[gid]
        order["originalTotalDutiesSet"] = bag(duties)
        order["totalTaxSet"] = bag(cents(order, "totalTaxSet") + tax)
        order["totalPriceSet"] = bag(cents(order, "totalPriceSet") + duties + tax)
        order["transactions"][-1]["amountSet"] = bag(cents(order["transactions"][-1]) + duties + tax)

    def only_authorise(self, gid, status="succeeded"):
        """As in a store that captures its payments later."""
        self.orders[gid]["transactions"][-1].update(kind="AUTHORIZATION", status=_STATUSES[status])

    def capture(self, gid):
        held = self.orders[gid]["transactions"][-1]
        taken = self._transaction("CAPTURE", held["amountSet"], held["gateway"])
        self.orders[gid]["transactions"].append(taken | {"parentTransaction": held})

    def open_return(self, gid, sku, status="OPEN"):
        """Of one unit, as staff or a returns app would make it. With no SKU, of an item that nobody has verified."""
        order = self.orders[gid]
        item = {"__typename": "UnverifiedReturnLineItem", "quantity": 1}
        for line in (line for line in order["lines"] if line["sku"] == sku):
            item |= {"__typename": "ReturnLineItem", "fulfillmentLineItem": {"lineItem": line}}
        name = f"{order['name']}-R{len(order['returned']) + 1}"
        order["returned"].append({"name": name, "status": status, "returnLineItems": connection([item])})

    def fail_next_refund(self, status, *, work):
        """The next mutation is answered with `status`, or with None not at all, having done the work or not."""
        self.faults.append((status, work))

    def refunded(self, gid):
        """The amount of each refund that has moved money, or is about to, newest first."""
        amounts = [sum(map(cents, _live(refund["made"]))) for refund in reversed(self.orders[gid]["refunds"])]
        return [amount for amount in amounts if amount]

    def refund_by_hand(self, gid, amount, note=None):
        order = self.orders[gid]
        sale = next(t for t in reversed(order["transactions"]) if t["kind"] in _PAYMENTS)
        part = {"parentId": sale["id"], "gateway": sale["gateway"], "kind": "REFUND", "amount": Decimal(amount) / 100}
        given = {"orderId": gid, "currency": order["presentmentCurrencyCode"], "transactions": [part], "note": note}
        with self._lock:
            return self._create(given)

    def dispute(self, gid):
        self.orders[gid]["disputes"].append({"status": "NEEDS_RESPONSE"})

    def settle(self, gid, status):
        """Moves the order's last refund on. One that has succeeded can still fail."""
        for transaction in self.orders[gid]["refunds"][-1]["made"]:
            transaction["status"] = _STATUSES[status]

    def age(self, gid):
        """Makes the order older than 60 days."""
        self._old.add(gid)

    def forget_keys(self):
        self._keys.clear()

    def expire_tokens(self):
        self.tokens.clear()

    def answer(self, method, path, headers, body):
        with self._lock:
            self.calls += 1
            if self.down:
                return 503, {"errors": "Service unavailable"}
            if path == "/admin/oauth/access_token":
                return self._issue(dict(parse_qsl(body.decode())))
            if (method, path) != ("POST", f"/admin/api/{_VERSION}/graphql.json"):
                return 404, {"errors": "Not Found"}
            if (token := headers.get("X-Shopify-Access-Token")) not in self.tokens:
                return 401, {"errors": f"[API] Invalid API key or access token: {token}"}
            self.received.append(json.loads(body))
            return self._graphql(**self.received[-1])

    def _issue(self, form):
        if form != {"grant_type": "client_credentials", "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}:
            return 400, {"error": "invalid_client", "error_description": f"Not valid: {form}"}
        self.tokens_issued += 1
        self.tokens.add(token := f"shpat_issued_{self.tokens_issued}")
        return 200, {"access_token": token, "scope": ",".join(self.scopes), "expires_in": 86399}

    def _graphql(self, query, variables):
        operation, *fragments = _parse(query).definitions
        if self.throttled and operation.name.value == self.throttled[0]:
            self.throttled.popleft()
            bucket = {"maximumAvailable": 2000, "currentlyAvailable": 9, "restoreRate": 100}
            return error(
                "THROTTLED", "Throttled", extensions={"cost": {"requestedQueryCost": 10, "throttleStatus": bucket}}
            )

        if cost(query) > 1000:
            return error("MAX_COST_EXCEEDED", f"Query cost is {cost(query)}, which exceeds the limit (1000).")
        reads_products = "on ProductVariant" in query or variables.get("products")
        if reads_products and not self.scopes & {"read_products", "write_products"}:
            return error("ACCESS_DENIED", "Access denied for product field. Required access: `read_products`.")

        def run(root):
            named = {fragment.name.value: fragment for fragment in fragments}
            denied = {"message": "Not approved.", "path": ["order", "shippingAddress"]}
            withheld = "shippingAddress {" in query and not self.shows_addresses
            errors = {"errors": [denied | {"extensions": {"code": "ACCESS_DENIED"}}]} if withheld else {}
            try:
                data = select(root, operation.selection_set, named, variables)
            except Denied as denial:
                return error("ACCESS_DENIED", str(denial))
            for path in [] if self.shows_emails else _blank_emails(data, []):
                refusal = {"message": "This app is not approved to use the email field.", "path": path}
                errors.setdefault("errors", []).append(refusal | {"extensions": {"code": "ACCESS_DENIED"}})
            return 200, {"data": data, **errors}

        if operation.operation is graphql.OperationType.QUERY:
            return run(self._root())
        directives = operation.selection_set.selections[0].directives or ()
        name = operation.selection_set.selections[0].name.value
        if name == "refundCreate" and [directive.name.value for directive in directives] != ["idempotent"]:
            return error("BAD_REQUEST", "The @idempotent directive is required for this mutation.")
        if "write_orders" not in self.scopes:
            return error("ACCESS_DENIED", f"Access denied for {name} field.", data={name: None})
        key = directives and graphql.value_from_ast_untyped(directives[0].arguments[0].value, variables)
        root = {"refundCreate": lambda input: self._once(input, key), "orderCancel": self._cancel}
        root |= {"orderUpdate": self._update, "orderCreate": self._resend}
        if not self.faults:
            return run(root)
        status, work = self.faults.popleft()
        if work:
            run(root)
        if status == 200:
            return error("INTERNAL_SERVER_ERROR", "Internal error.")
        return status and (status, {"errors": "A fault."})

    def _root(self):
        shown = {gid: o for gid, o in self.orders.items() if gid not in self._old or "read_all_orders" in self.scopes}

        def orders(first, query=None, after=None, sortKey=None, reverse=False):
            hits = [order for order in shown.values() if _is_near(order, query)]
            if sortKey == "UPDATED_AT":
                hits.sort(key=lambda order: order["updatedAt"])
            return connection(hits[::-1] if reverse else hits)(first, after)

        def node(id):
            lines = (line for order in shown.values() for line in order["lines"] if line["id"] == id)
            return self._jobs.get(id) or next(lines, None)

        return {
            "shop": {"customerAccountsV2": {"customerAccountsVersion": self.customer_accounts}},
            "order": lambda id: shown.get(id),
            "orders": orders,
            "node": node,
            "currentAppInstallation": {"accessScopes": [{"handle": scope} for scope in self.scopes]},
            "publicApiVersions": [{"handle": _VERSION, "supported": True}],
        }

    def _needing(self, field, resolve):
        def guarded(**arguments):
            if not self.scopes & {f"read_{_SCOPES[field]}", f"write_{_SCOPES[field]}"}:
                raise Denied(f"Access denied for {field} field. Required access: `read_{_SCOPES[field]}` access scope.")
            return resolve(**arguments)

        return guarded

    def _variant(self, sku, colour):
        """Every product comes in three colours, at one price."""
        colours = lambda: [self._variant(sku, other) for other in ("Grey", "Blue", "Navy Blue")]  # noqa: E731
        return {
            "id": f"gid://shopify/ProductVariant/{sku}/{colour}",
            "price": "10.00",
            "availableForSale": f"{sku}/{colour}" not in self.sold_out,
            "selectedOptions": [{"value": colour}],
            "product": {"variants": lambda first: connection(colours())(first)},
        }

    def _cancel(self, orderId, staffNote, **rest):
        order = self.orders[orderId]
        is_pending = any((t["kind"], t["status"]) == ("AUTHORIZATION", "PENDING") for t in order["transactions"])
        if order["cancelledAt"] or order["fulfillments"] or is_pending:
            return {"jobResult": None, "orderCancelUserErrors": [{"message": "The order can't be cancelled."}]}
        job = {"id": self._id("OrderCancelJobResult"), "status": "STARTED", "errors": [], "staffNote": staffNote}
        order["cancelling"] = self._jobs[job["id"]] = job
        if self.cancels_at_once:
            self.finish_cancelling(orderId)
        return {"jobResult": job, "orderCancelUserErrors": []}

    def finish_cancelling(self, gid):
        """In the worst case, restocking leaves no unit to refund."""
        order = self.orders[gid]
        order["cancelling"]["status"] = "SUCCEEDED"
        order["cancelledAt"], order["cancellation"] = (
            order["createdAt"],
            {"staffNote": order["cancelling"]["staffNote"]},
        )
        for line in order["lines"]:
            line["refundableQuantity"] = 0
        if (held := order["transactions"][-1])["kind"] == "AUTHORIZATION":
            void = self._transaction("VOID", bag(0, order["presentmentCurrencyCode"]), held["gateway"])
            order["transactions"].append(void | {"parentTransaction": held})

    def fail_cancelling(self, gid, message):
        self.orders[gid]["cancelling"].update(status="FAILED", errors=[{"message": message}])

    def _update(self, input):
        given = dict(input["shippingAddress"])
        provinces = _PROVINCES.get(given["countryCode"], {})
        fitting = [code for code, starts in provinces.items() if given["zip"].upper().startswith(starts)]
        if given["countryCode"] == "GB" and not given.get("provinceCode"):
            given["provinceCode"] = next(iter(fitting), None)
        if provinces and given.get("provinceCode") not in fitting:
            return {"order": None, "userErrors": [{"message": "The postcode is not valid for the province."}]}
        self.orders[input["id"]]["address"] = _address(countryCodeV2=given.pop("countryCode", None), **given)
        return {"order": self.orders[input["id"]], "userErrors": []}

    def _resend(self, order, options):
        variants = [line["variantId"].split("/", 4)[4] for line in order["lineItems"]]
        if self.sold_out & {*variants}:
            return {"order": None, "userErrors": [{"message": "Unable to reserve inventory."}]}
        self.resent.append(order)
        lines = [(v.partition("/")[0], x["quantity"], 0) for v, x in zip(variants, order["lineItems"], strict=True)]
        made = self.orders[self.sell(f"#{9000 + len(self.resent)}", order["email"], lines=lines, shipped=False)]
        made["sourceIdentifier"] = order["sourceIdentifier"]
        return {"order": made, "userErrors": []}

    def _suggest(self, order, refundLineItems, refundShipping):
        lines = {line["id"]: line for line in order["lines"]}
        wanted = [(lines[item["lineItemId"]], item["quantity"]) for item in refundLineItems]
        amount = sum(round(line["paid"] * count / line["quantity"]) for line, count in wanted)
        signs = {"SALE": 1, "CAPTURE": 1, "REFUND": -1}
        left = sum(cents(t) * signs.get(t["kind"], 0) for t in _live(order["transactions"]))
        currency = order["presentmentCurrencyCode"]
        amount += order["shippingLeft"] * refundShipping
        return {"amountSet": bag(amount, currency), "maximumRefundableSet": bag(left, currency)}

    def _once(self, given, key):
        try:
            if key not in self._keys:
                self._keys[key] = (given, self._create(given))
            if self._keys[key][0] != given:
                raise Refused("The same idempotency key cannot be used with different operation parameters.")
        except Refused as refusal:
            return {"refund": None, "userErrors": [{"message": str(refusal)}]}
        return {"refund": self._keys[key][1], "userErrors": []}

    def _create(self, given):
        order = self.orders[given["orderId"]]
        lines = {line["id"]: line for line in order["lines"]}
        items = given.get("refundLineItems", ())
        if given["currency"] != order["presentmentCurrencyCode"]:
            raise Refused("The currency must be the order's presentment currency.")
        if order["disputes"]:
            raise Refused("The payment has been charged back.")
        if any(item["quantity"] > lines[item["lineItemId"]]["refundableQuantity"] for item in items):
            raise Refused("Cannot refund more items than were purchased.")
        if given.get("refundMethods") and not (order["buyer"] and self.customer_accounts == "NEW_CUSTOMER_ACCOUNTS"):
            raise Refused("This order can't be refunded to store credit.")
        made = [self._repay(order, part) for part in given.get("transactions", ())]
        for method in given.get("refundMethods", ()):
            amount = bag(int(Decimal(method["storeCreditRefund"]["amount"]["amount"]) * 100), given["currency"])
            made.append(self._transaction("REFUND", amount, "shopify_store_credit"))
        for item in items:
            lines[item["lineItemId"]]["refundableQuantity"] -= item["quantity"]
        if given.get("shipping"):
            order["shippingLeft"] = 0
        refund = {"id": self._id("Refund"), "note": given.get("note"), "input": given, "made": made}
        order["updatedAt"] = refund["createdAt"] = refund["processedAt"] = f"{self.clock():%Y-%m-%dT%H:%M:%SZ}"
        order["transactions"] += made
        order["refunds"].append(refund | {"transactions": connection(made)})
        return refund

    def _repay(self, order, part):
        sale = next((t for t in order["transactions"] if t["id"] == part.get("parentId")), None)
        if (
            sale is None
            or sale["kind"] not in _PAYMENTS
            or (sale["gateway"], part["kind"]) != (part["gateway"], "REFUND")
        ):
            raise Refused("Unable to find the parent transaction.")
        back = sum(cents(t) for t in _live(order["transactions"]) if t["parentTransaction"] is sale)
        if not 0 < (amount := int(Decimal(part["amount"]) * 100)) <= cents(sale) - back:
            raise Refused("The refund amount is greater than the net payment received.")
        made = self._transaction("REFUND", bag(amount, order["presentmentCurrencyCode"]), sale["gateway"])
        return made | {"status": _STATUSES[self.next_status], "parentTransaction": sale}

    def _transaction(self, kind, amount, gateway):
        made = {"id": self._id("OrderTransaction"), "kind": kind, "status": "SUCCESS", "amountSet": amount}
        made |= {"gateway": gateway, "manualPaymentGateway": gateway == "manual"}
        return made | {"errorCode": None, "parentTransaction": None}

    def _id(self, kind):
        return f"gid://shopify/{kind}/{next(self._ids)}"


def _address(**parts):
    names = ("firstName", "lastName", "company", "phone", "address1", "address2", "city", "provinceCode", "zip")
    return dict.fromkeys(names) | parts


def _return_status(returns):
    statuses = {each["status"] for each in returns}
    ranked = {"REQUESTED": "RETURN_REQUESTED", "OPEN": "IN_PROGRESS", "CLOSED": "RETURNED"}
    return next((shown for status, shown in ranked.items() if status in statuses), "NO_RETURN")


def _blank_emails(value, path):
    """Gives the path of each. So a query that finds no order meets no refusal."""
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key == "email":
            value[key] = None
            yield [*path, key]
        yield from _blank_emails(inner, [*path, key])


def _live(transactions):
    return [transaction for transaction in transactions if transaction["status"] != "FAILURE"]


def _is_near(order, query):
    """A part of a name or an address is a hit. A query that isn't well formed is ignored, and so matches all."""
    if since := re.fullmatch(r"updated_at:>='([0-9T:-]+Z)'", query or ""):
        return order["updatedAt"] >= since[1]
    if query is None or not re.fullmatch(f"{_TERM}(?: OR {_TERM})*", query):
        return True
    terms = [(field, re.sub(r"\\(.)", r"\1", text)) for field, text in re.findall(_TERM, query)]
    return any(text.casefold() in (order[field.replace("_i", "I")] or "").casefold() for field, text in terms)
