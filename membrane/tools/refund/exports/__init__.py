"""Tables of orders, one row for each line item, as shops really save them."""

from membrane.tools.refund.exports.orders import read_orders
from membrane.tools.refund.exports.sheets import read_export

__all__ = ["read_export", "read_orders"]
