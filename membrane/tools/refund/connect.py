"""The order sources and payers that a home names."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from membrane import extras
from membrane.errors import ConfigError
from membrane.tools.connectors import Connectors
from membrane.tools.refund.payers import Payer
from membrane.tools.refund.payouts import PayoutList
from membrane.tools.refund.sources import OrderSource

if TYPE_CHECKING:
    from membrane.tools.refund.shopify import Admin
    from membrane.tools.refund.sources.importer import Importer
    from membrane.tools.refund.sources.watch import Watch
    from membrane.tools.refund.woocommerce import Api


def source_name(home: Connectors) -> str:
    """The name by which a new case remembers where its orders are read."""
    orders = home.settings.orders
    if name := _export_name(home):
        return f"file:{name}"
    if orders.query:
        return "sql"
    if home.settings.shopify or home.settings.woocommerce:
        return "shopify" if home.settings.shopify else "woocommerce"
    raise ConfigError('There are no orders to read. Give --orders FILE, or file = "…" under [orders].')


def source_for_new_cases(home: Connectors) -> str:
    name = source_name(home)
    source(home, name).prepare()
    return name


def source(home: Connectors, name: str | None) -> OrderSource:
    return home.once(f"source:{name}", lambda: _source(home, name or ""))


def watch(home: Connectors) -> "Watch":
    from membrane.tools.refund.sources.watch import Watch

    def export() -> "tuple[Importer, str] | None":
        name = _export_name(home)
        return (_importer(home), name) if name else None

    return home.once("watch", lambda: Watch(export), lasting=True)


def payers(home: Connectors) -> list[Payer]:
    """The first that can pay an order does."""
    return home.once("payers", lambda: _payers(home))


def shopify(home: Connectors) -> "Admin":
    from membrane.tools.refund.shopify import Admin

    store = home.settings.shopify
    if store is None:
        raise ConfigError("This case reads its orders from Shopify, which is no longer configured.")
    extras.require("shopify", "[shopify]")
    variable = "SHOPIFY_CLIENT_SECRET" if store.client_id else "SHOPIFY_ACCESS_TOKEN"
    return home.once("shopify", lambda: home.keep_open(closing(Admin(store, home.secret(variable, "[shopify]")))))


def woocommerce(home: Connectors) -> "Api":
    from membrane.tools.refund.woocommerce.api import KEY, SECRET, Api

    store = home.settings.woocommerce
    if store is None:
        raise ConfigError("This case reads its orders from WooCommerce, which is no longer configured.")
    key, secret = (home.secret(variable, "[woocommerce]") for variable in (KEY, SECRET))
    return home.once("woocommerce", lambda: home.keep_open(closing(Api(store, key, secret))))


def _export_name(home: Connectors) -> str | None:
    """The path of the export that new cases read, relative to the home if it is inside."""
    file = home.settings.orders.file
    if not (path := home.paths.get("orders") or (home.folder / Path(file).expanduser() if file else None)):
        return None
    whole = path.absolute()  # Not resolved: a link may be pointed at each new export.
    return str(whole.relative_to(home.folder) if whole.is_relative_to(home.folder) else whole)


def _source(home: Connectors, name: str) -> OrderSource:
    if name == "shopify":
        from membrane.tools.refund.shopify import ShopifyOrders

        return ShopifyOrders(shopify(home), product_tags=home.settings.refund.tests_tags)
    if name == "woocommerce":
        from membrane.tools.refund.woocommerce import WooOrders

        return WooOrders(woocommerce(home))
    if name == "sql":
        from membrane.tools.refund.sources.sql import SqlSource

        url = home.secret("MEMBRANE_ORDERS_URL", "[orders] query")
        return home.keep_open(closing(SqlSource(url, home.settings.orders, home.settings.shop.timezone)))
    from membrane.tools.refund.sources.export import ExportSource

    # A change to the home builds every source anew, so the one that new cases read can be bound now.
    return ExportSource(home.db, _importer(home), name.removeprefix("file:"), _export_name(home))


def _importer(home: Connectors) -> "Importer":
    from membrane.tools.refund.sources.importer import Importer

    return home.once("importer", lambda: Importer(home.db, home.folder, home.settings, watch(home).serving))


def _payers(home: Connectors) -> list[Payer]:
    found: list[Payer] = []
    if home.settings.stripe:
        extras.require("stripe", "[stripe]")
        from membrane.tools.refund.stripe import StripePayer

        found.append(StripePayer(home.settings.stripe, home.secret("STRIPE_API_KEY", "[stripe]")))
    if home.settings.shopify:
        from membrane.tools.refund.shopify import ShopifyStore

        found.append(ShopifyStore(shopify(home)))
    if home.settings.woocommerce:
        from membrane.tools.refund.woocommerce import WooStore

        found.append(WooStore(woocommerce(home), home.db))
    return [*found, PayoutList(home.db)]
