"""How a table of orders is laid out. The defaults are Shopify's export."""

from typing import Annotated, Literal

from pydantic import Field

from membrane.state.base import Frozen, omitted_if_default
from membrane.state.fields import Currency, DateOrder, Encoding, any_case
from membrane.state.refund.order import ShippingTax


class Columns(Frozen):
    """Each column's heading. An empty one says that the table has no such column."""

    order: str = Field(default="Name", min_length=1)
    email: str = Field(default="Email", min_length=1)
    status: str = "Financial Status"
    currency: str = "Currency"
    subtotal: str = "Subtotal"
    discount: str = "Discount Amount"
    discount_code: str = "Discount Code"
    shipping: str = "Shipping"
    tax: str = "Taxes"
    outstanding: str = "Outstanding Balance"
    duties: str = "Duties"
    total: str = Field(default="Total", min_length=1)
    refunded: str = "Refunded Amount"
    payment_reference: str = "Payment Reference"
    payment_method: str = "Payment Method"
    fulfillment_status: str = "Fulfillment Status"
    placed_at: str = "Created at"
    fulfilled_at: str = "Fulfilled at"
    delivered_at: str = "Delivered at"
    cancelled_at: str = "Cancelled at"
    sku: str = "Lineitem sku"
    product: str = "Lineitem name"
    quantity: str = "Lineitem quantity"
    price: str = Field(default="Lineitem price", min_length=1)
    line_discount: str = "Lineitem discount"
    line_tax: str = "Lineitem tax"
    taxable: str = "Lineitem taxable"
    requires_shipping: str = "Lineitem requires shipping"
    line_status: str = "Lineitem fulfillment status"
    ship_street: str = "Shipping Street"
    ship_postcode: str = "Shipping Zip"
    ship_city: str = "Shipping City"
    ship_country: str = "Shipping Country"
    tracking: str = "Tracking Number"
    shipping_method: str = "Shipping Method"
    gift_code: str = "Gift Code"
    order_tags: str = "Tags"
    product_tags: str = "Lineitem tags"


class ExportFormat(Frozen):
    columns: Columns = Columns()
    date_order: Annotated[DateOrder, any_case] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Encoding = "utf-8"
    sheet: str | None = None
    currency: Currency | None = None  # For a table with no such column.
    paid_statuses: tuple[str, ...] = ()  # The shop's own words for "paid", beyond the usual ones.
    shipping_tax: Annotated[ShippingTax, any_case] | None = None  # None leaves it to each order's figures.
    prices_include_tax: bool | None = omitted_if_default(None)  # Likewise.
