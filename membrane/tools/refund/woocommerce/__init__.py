"""WooCommerce's REST API, as the source of orders, their payer and their store."""

from membrane.tools.refund.woocommerce.api import Api
from membrane.tools.refund.woocommerce.orders import WooOrders
from membrane.tools.refund.woocommerce.store import WooStore

__all__ = ["Api", "WooOrders", "WooStore"]
