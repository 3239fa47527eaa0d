"""From an export that nobody has mapped to what is paid alone, and what `doctor` says."""

import csv
import os

import pytest

from evals.shop import Purchase
from tests.known_exports import ADVANCED, EBAY, EBAY_SEVERAL, SQUARESPACE, WEBTOFFEE, ebay_report, table_of

MUG = [{"sku": "MUG", "quantity": 1}]


def save(shop, rows, name="orders.csv"):
    with (shop.folder / name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def form(shop, number, email="zoe@example.com"):
    return shop.form(Purchase(number, email, ""), items=MUG)


@pytest.mark.parametrize(
    ("row", "number", "amount"),
    [(SQUARESPACE, "00071", "10.00"), (ADVANCED, "81", "10.00"), (WEBTOFFEE | {"order_currency": "USD"}, "91", "8.00")],
)
def test_a_shops_usual_export_pays_alone(small_shop, row, number, amount):
    small_shop.configure(orders={"currency": "USD"})
    save(small_shop, table_of(row))
    with small_shop.open() as desk:
        case = desk.submit("refund", form(small_shop, number))
    assert (case.status, str(case.amount)) == ("refund_pending", amount)


def test_an_ebay_refund_is_priced_and_paid_once_a_person_approves(small_shop):
    save(small_shop, ebay_report(EBAY, *EBAY_SEVERAL))
    with small_shop.open() as desk:
        case = desk.submit("refund", form(small_shop, "01-00000-00002", EBAY["Buyer Email"]))
        assert (case.status, str(case.amount)) == ("needs_approval", "10.00")
        assert "Seller Hub" in desk.card(case.id).markdown()
        assert desk.approve(case.id).status == "refund_pending"


def test_an_order_that_a_newer_export_has_filtered_out_is_held_until_it_is_back(shop):
    shop.configure(orders={"currency": "USD"})
    rows = [ADVANCED | {"Order Number": number} for number in ("81", "82", "83")]
    save(shop, table_of(*rows))
    with shop.open() as desk:
        desk.prepare("refund")
        save(shop, table_of(rows[2]))
        held = desk.submit("refund", form(shop, "81"))
        assert (held.status, "every status" in held.detail) == ("needs_approval", True)
        save(shop, table_of(*rows))
        assert desk.submit("refund", form(shop, "82")).status == "refund_pending"


def test_a_payout_is_withheld_if_a_newer_export_under_another_name_lacks_its_order(small_shop):
    small_shop.configure(orders={"currency": "USD"})
    other = ADVANCED | {"Order Number": "82", "Email (Billing)": "bo@example.com"}
    save(small_shop, table_of(ADVANCED, other))
    os.utime(small_shop.folder / "orders.csv", (1, 1))
    with small_shop.open() as desk:
        desk.submit("refund", form(small_shop, "81"))
        kept = desk.submit("refund", form(small_shop, "82", "bo@example.com"))
    save(small_shop, table_of(other), "newer.csv")
    small_shop.configure(orders={"file": "newer.csv"})
    with small_shop.open() as desk:
        assert [row.case for row in desk.export_payouts()] == [kept.id]


def test_doctor_shows_the_layout_and_which_columns_are_read(small_shop):
    save(small_shop, ebay_report(EBAY, *EBAY_SEVERAL))
    said = "\n".join(line["text"] for line in small_shop.command("doctor"))
    assert "read as eBay's orders report" in said and "price from 'Sold For'" in said
    assert "Columns not read: 'Sales Record Number'." in said
    assert "Nothing runs alone. eBay's" in said and "2 of them have a marketplace's relay address" in said


def test_doctor_shows_the_columns_of_shopifys_export_too(small_shop):
    small_shop.sell(Vendor="Kiln & Co")
    said = "\n".join(line["text"] for line in small_shop.command("doctor"))
    assert "order from 'Name'" in said and "Columns not read: 'Vendor'." in said
