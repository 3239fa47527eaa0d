"""Shopify's Admin GraphQL API, as both the source of orders and their payer."""

from membrane.tools.refund.shopify.admin import Admin
from membrane.tools.refund.shopify.changes import Canceller, Readdresser, Resender, variants_of
from membrane.tools.refund.shopify.orders import ShopifyOrders
from membrane.tools.refund.shopify.payer import ShopifyPayer
from membrane.tools.refund.shopify.store import ShopifyStore

__all__ = [
    "Admin",
    "Canceller",
    "Readdresser",
    "Resender",
    "ShopifyOrders",
    "ShopifyPayer",
    "ShopifyStore",
    "variants_of",
]
