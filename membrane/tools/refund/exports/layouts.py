"""The exports that are known by their header. docs/guides/orders.md says what each was taken from."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Known:
    """A report that is read with no mapping.

    `columns` gives each field's headings, of which the first that is there is read. Beside the fields of `Columns`:
    `paid_at`, `variant`, `listing` (a line's own number), `refund_list` (every refund, in one cell), `marketplace_tax`
    and `tax_in_total` (whether the total holds that).
    """

    name: str
    marks: tuple[str, ...]  # A header that has all of these is this report's.
    columns: Mapping[str, tuple[str, ...]]
    has_summary_rows: bool = False  # A row that names no goods has only the order's own figures, and is no line.
    defies_a_mapping: bool = False  # Which would take its summary rows for goods.
    prices_are_net: bool = False  # Even where the shop shows them with tax.
    price_is_for_line: bool = False
    signs_name_currency: bool = False
    relay: str = ""  # How the addresses end that stand in for customers' own.
    blind_spot: str = ""  # Why nothing may run alone, and what a person does about it.


@dataclass(frozen=True, kw_only=True)
class Unusable:
    """A report from which no refund can be worked out."""

    name: str
    marks: tuple[str, ...]
    why: str


_EBAY = Known(
    name="eBay's orders report",
    marks=("Sales Record Number", "Order Number", "Sold For"),
    columns={
        "order": ("Order Number",),
        "email": ("Buyer Email",),
        "shipping": ("Shipping And Handling", "Postage And Packaging"),
        "tax": ("Seller Collected Tax",),
        "marketplace_tax": ("eBay Collected Tax",),
        "tax_in_total": ("eBay Collected Tax and Fees Included in Total", "eBay Collected Tax Included in Total"),
        "total": ("Total Price",),
        "placed_at": ("Sale Date",),
        "paid_at": ("Paid On Date",),
        "fulfilled_at": ("Shipped On Date", "Dispatched On Date"),
        "listing": ("Item Number",),
        "sku": ("Custom Label",),
        "product": ("Item Title",),
        "variant": ("Variation Details",),
        "quantity": ("Quantity",),
        "price": ("Sold For",),
        "ship_street": ("Ship To Address 1", "Post To Address 1"),
        "ship_postcode": ("Ship To Zip", "Post To Postcode"),
        "ship_city": ("Ship To City", "Post To City"),
        "ship_country": ("Ship To Country", "Post To Country"),
        "tracking": ("Tracking Number",),
        "shipping_method": ("Shipping Service", "Postage Service"),
    },
    has_summary_rows=True,
    defies_a_mapping=True,
    signs_name_currency=True,
    relay="@members.ebay.com",
    blind_spot="eBay's report shows no refunds or cancellations, so this order may have been refunded already. "
    "Look it up in Seller Hub before you approve.",
)

# Its subtotal is left unread, since nothing published says whether that is before discounts or after them.
_SQUARESPACE = Known(
    name="Squarespace's export",
    marks=("Order ID", "Financial Status", "Lineitem variant"),
    columns={
        "order": ("Order ID",),
        "email": ("Email",),
        "status": ("Financial Status",),
        "currency": ("Currency",),
        "discount": ("Discount Amount",),
        "discount_code": ("Discount Code",),
        "shipping": ("Shipping",),
        "tax": ("Taxes",),
        "total": ("Total",),
        "refunded": ("Amount Refunded",),
        "payment_reference": ("Payment Reference",),
        "payment_method": ("Payment Method",),
        "fulfillment_status": ("Fulfillment Status",),
        "placed_at": ("Created at",),
        "fulfilled_at": ("Fulfilled at",),
        "cancelled_at": ("Cancelled at",),
        "sku": ("Lineitem sku",),
        "product": ("Lineitem name",),
        "variant": ("Lineitem variant",),
        "quantity": ("Lineitem quantity",),
        "price": ("Lineitem price",),
        "taxable": ("Lineitem taxable",),
        "requires_shipping": ("Lineitem requires shipping",),
        "line_status": ("Lineitem fulfillment status",),
        "ship_street": ("Shipping Address1",),
        "ship_postcode": ("Shipping Zip",),
        "ship_city": ("Shipping City",),
        "ship_country": ("Shipping Country",),
        "shipping_method": ("Shipping Method",),
    },
)

# In both of WooCommerce's, a price is after coupons and the subtotal before them. So no subtotal or discount is read.
_ADVANCED_ORDER_EXPORT = Known(
    name="Advanced Order Export for WooCommerce",
    marks=("Order Number", "Email (Billing)", "Order Total Amount"),
    columns={
        "order": ("Order Number",),
        "email": ("Email (Billing)",),
        "status": ("Order Status",),
        "currency": ("Currency",),
        "shipping": ("Order Shipping Amount",),
        "tax": ("Order Total Tax Amount",),
        "total": ("Order Total Amount",),
        "refunded": ("Order Refund Amount",),
        "payment_reference": ("Transaction ID",),
        "payment_method": ("Payment Method", "Payment Method Title"),
        "fulfillment_status": ("Order Status",),
        "placed_at": ("Order Date",),
        "paid_at": ("Paid Date",),
        "fulfilled_at": ("Completed Date",),
        "sku": ("SKU",),
        "product": ("Item Name",),
        "quantity": ("Quantity", "Quantity (- Refund)"),
        "price": ("Item Cost",),
        "line_tax": ("Order Line Tax",),
        "ship_street": ("Address 1&2 (Shipping)",),
        "ship_postcode": ("Postcode (Shipping)",),
        "ship_city": ("City (Shipping)",),
        "ship_country": ("Country Code (Shipping)",),
        "shipping_method": ("Shipping Method Title",),
    },
    has_summary_rows=True,  # For each coupon beyond the number of lines.
    prices_are_net=True,
)

_WEBTOFFEE = Known(
    name="WebToffee's export for WooCommerce",
    marks=("order_number", "order_currency", "item_product_id"),
    columns={
        "order": ("order_number",),
        "email": ("billing_email",),
        "status": ("status",),
        "currency": ("order_currency",),
        "shipping": ("shipping_total",),
        "tax": ("tax_total",),
        "total": ("order_total",),
        "refund_list": ("refund_items",),
        "payment_reference": ("transaction_id",),
        "payment_method": ("payment_method",),
        "fulfillment_status": ("status",),
        "placed_at": ("order_date",),
        "paid_at": ("paid_date",),
        "sku": ("item_sku",),
        "product": ("item_name",),
        "quantity": ("item_quantity",),
        "price": ("item_total",),
        "line_tax": ("item_total_tax",),
        "ship_street": ("shipping_address_1",),
        "ship_postcode": ("shipping_postcode",),
        "ship_city": ("shipping_city",),
        "ship_country": ("shipping_country",),
        "shipping_method": ("shipping_method",),
    },
    prices_are_net=True,
    price_is_for_line=True,
)

# By the key that the index keeps with their orders.
KNOWN = {"ebay": _EBAY, "squarespace": _SQUARESPACE, "woo_advanced": _ADVANCED_ORDER_EXPORT, "webtoffee": _WEBTOFFEE}

_OWN_TABLE = (
    "Refund these orders at {0}, or make a table that has what is missing, and name its columns under "
    "[orders.columns] in membrane.toml."
)

UNUSABLE = (
    Unusable(
        name="WebToffee's export for WooCommerce",
        marks=("order_number", "order_currency", "line_item_1"),
        why="It has one row for each order, and Membrane needs one for each line. "
        'Export again with "Export line items in" set to "Separate rows".',
    ),
    Unusable(
        name="Amazon's order report",
        marks=("order-item-id", "payments-date", "quantity-purchased"),
        why="It has no order total to check the lines against, and shows neither refunds nor when an order was "
        f"shipped. {_OWN_TABLE.format('Amazon')}",
    ),
    Unusable(
        name="Amazon's report of all orders",
        marks=("amazon-order-id", "merchant-order-id", "order-status"),
        why="It has no mail address to tell whose an order is, no order total to check the lines against, and no "
        f"refunds. {_OWN_TABLE.format('Amazon')}",
    ),
    Unusable(
        name="Etsy's report of order items",
        marks=("Listing ID", "Item Total", "Order ID"),
        why="It has no mail address to tell whose an order is, no order total to check the lines against, and no "
        f"refunds. {_OWN_TABLE.format('Etsy')}",
    ),
    Unusable(
        name="Etsy's report of orders",
        marks=("Buyer User ID", "Order Value", "Order ID"),
        why="It has no mail address to tell whose an order is, and no lines to show what each item cost. "
        f"{_OWN_TABLE.format('Etsy')}",
    ),
)
