"""What `membrane doctor` asks of a store. Some refusals come only with an order, so it reads a real one."""

from membrane.errors import ConfigError
from membrane.state.health import Remarks
from membrane.state.refund.remedies import IN_GOODS
from membrane.state.refund.settings import RefundPolicy
from membrane.tools.refund.shopify import queries
from membrane.tools.refund.shopify.admin import NO_EMAILS, SIXTY_DAYS, Admin, scopes
from membrane.tools.refund.shopify.in_store import read_in_store, why_store_gives_no_credit


def of_orders(admin: Admin, policy: RefundPolicy) -> Remarks:
    granted, needs_tags = scopes(admin.read(queries.PING)), policy.tests_tags
    if "read_orders" not in granted:
        raise _lacks("write_orders", "reading and refunding orders")
    if needs_tags and "read_products" not in granted:
        raise _lacks("read_products", "the tags that final_sale or a rule tests")
    if not (newest := admin.read(queries.NEWEST)["orders"]["nodes"]):
        yield "warning", "Shopify answers, but shows no order to try. Place a test order, and run this again."
        return
    if not (hit := next((order for order in newest if order["email"]), None)):
        raise ConfigError(f"None of the latest {len(newest)} orders shows an email address. It may be that {NO_EMAILS}")
    order = admin.read(queries.ORDER, id=hit["id"], products=needs_tags)["order"]
    read_in_store(admin, hit["id"], admin.read(queries.PAYMENT, id=hit["id"])["order"], granted)
    yield "ok", f"Shopify shows the order {hit['name']}, with its customer and its payment."
    if not order["shippingAddress"]:
        yield (
            "warning",
            f"{hit['name']} shows no shipping address. If it has one, give the app access to names and addresses. "
            "Replacements, changes of address and clauses for some countries need them.",
        )


def of_changes(admin: Admin, policy: RefundPolicy) -> Remarks:
    data = admin.read(queries.PING)
    if "write_orders" not in (granted := scopes(data)):
        raise _lacks("write_orders", "refunds, cancellations, replacements and changes of address")
    yield "ok", "Shopify allows refunds."
    if "read_all_orders" not in granted:
        yield "warning", f"{SIXTY_DAYS} A person must refund older ones."
    sends_goods = any(not c.remedies or {*IN_GOODS} & {*c.remedies} for c in policy.clauses.values())
    if sends_goods and "read_products" not in granted:
        yield "warning", "Without the scope read_products, replacements and exchanges go on the work list."
    if "read_returns" not in granted:
        yield "warning", "Without the scope read_returns, any request about an order that has a return needs approval."
    gives_credit = any(not c.remedies or "store_credit" in c.remedies for c in policy.clauses.values())
    if gives_credit and (why := why_store_gives_no_credit(data, granted)):
        yield "warning", f"{why} So store credit needs approval, and goes on the work list."
    if {"handle": queries.VERSION, "supported": True} not in data["publicApiVersions"]:
        yield "warning", f"Shopify does not support API version {queries.VERSION}. Upgrade Membrane."


def _lacks(scope: str, purpose: str) -> ConfigError:
    return ConfigError(f"The Shopify app lacks the scope {scope}, for {purpose}. Add it, and install the app again.")
