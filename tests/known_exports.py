"""Invented orders under the headings of the known exports. Each is for mugs at 20.00, and 5.00 for shipping."""

EBAY = {
    "Sales Record Number": "301",
    "Order Number": "01-00000-00001",
    "Buyer Email": "a1@members.ebay.com",
    "Item Number": "900000000001",
    "Item Title": "Mug",
    "Custom Label": "MUG",
    "Quantity": "2",
    "Sold For": "$10.00",
    "Shipping And Handling": "$5.00",
    "Seller Collected Tax": "$0.00",
    "eBay Collected Tax": "$0.00",
    "Total Price": "$25.00",
    "Sale Date": "Mar-02-26",
    "Paid On Date": "Mar-02-26",
    "Shipped On Date": "Mar-04-26",
    "Variation Details": "",
}
_SECOND = {"Sales Record Number": "302", "Order Number": "01-00000-00002"}
_LINE = EBAY | _SECOND | dict.fromkeys(["Buyer Email", "Shipping And Handling", "Total Price", "Paid On Date"], "")
_NO_GOODS = dict.fromkeys(["Item Number", "Item Title", "Custom Label"], "")
_POT = {"Item Title": "Pot", "Custom Label": "POT", "Variation Details": "[Colour:Red]"}
EBAY_SEVERAL = [
    EBAY | _SECOND | _NO_GOODS | {"Quantity": "3", "Sold For": "$50.00", "Total Price": "$55.00"},
    _LINE,
    _LINE | _POT | {"Quantity": "1", "Sold For": "$30.00"},
]

SQUARESPACE = {
    "Order ID": "00071",
    "Email": "zoe@example.com",
    "Financial Status": "PAID",
    "Fulfillment Status": "fulfilled",
    "Fulfilled at": "2026-03-04 15:00:00 -0500",
    "Currency": "USD",
    "Subtotal": "20.00",
    "Shipping": "5.00",
    "Taxes": "0.00",
    "Amount Refunded": "0.00",
    "Total": "25.00",
    "Discount Amount": "0.00",
    "Lineitem quantity": "2",
    "Lineitem name": "Mug",
    "Lineitem price": "10.00",
    "Lineitem sku": "MUG",
    "Lineitem variant": "Blue",
}

ADVANCED = {
    "Order Number": "81",
    "Order Status": "Completed",
    "Order Date": "2026-03-02 10:00",
    "Email (Billing)": "zoe@example.com",
    "Payment Method Title": "Card",
    "Cart Discount Amount": "0",
    "Order Subtotal Amount": "20",
    "Order Shipping Amount": "5",
    "Order Refund Amount": "0",
    "Order Total Amount": "25",
    "Order Total Tax Amount": "0",
    "SKU": "MUG",
    "Item #": "1",
    "Item Name": "Mug",
    "Quantity (- Refund)": "2",
    "Item Cost": "10",
}

WEBTOFFEE = {
    "order_number": "91",
    "order_date": "2026-03-02 10:00:00",
    "paid_date": "2026-03-02 10:01:00",
    "status": "completed",
    "shipping_total": "5.00",
    "tax_total": "5.00",
    "order_total": "30.00",
    "order_currency": "GBP",
    "billing_email": "zoe@example.com",
    "refund_items": "",
    "item_product_id": "12",
    "item_name": "Mug",
    "item_sku": "MUG",
    "item_quantity": "3",
    "item_total": "20",
    "item_total_tax": "4",
}


def without(row, heading):
    return {name: cell for name, cell in row.items() if name != heading}


def table_of(*rows):
    return [list(rows[0]), *([row[heading] for heading in rows[0]] for row in rows)]


def ebay_report(*rows, footer=("1", "record(s) downloaded", "")):
    header, *body = table_of(*rows)
    return [[""] * 9, header, [""] * len(header), *body, [], list(footer), ["Seller ID : potter9"]]
