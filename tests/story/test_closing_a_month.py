import csv
import io
import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zipfile import ZipFile

import pytest

from evals.peers.customer import text_of
from membrane.errors import InputError
from membrane.operations import closing
from membrane.operations.disclosure import disclose
from membrane.operations.retention import forget
from tests.story.conftest import Dealings

TAXED = {"Taxes": "10.00", "Total": "65.00", "Tax 1 Name": "VAT 20%", "Tax 1 Value": "10.00"}


@pytest.fixture(autouse=True)
def mid_month(shop, stripe, request):
    if "through_stripe" in request.fixturenames:
        shop.use_stripe(stripe)
    request.getfixturevalue("desk")
    shop.later = datetime(2026, 3, 10, 12, tzinfo=UTC) - datetime.now(UTC)


def rows(desk, month="2026-03", of="refunds", columns="kind sku quantity reason tax amount"):
    closing.read_month(desk._services, month).write_csv(out := io.StringIO(), of)
    return [
        " ".join(filter(None, map(row.get, columns.split()))) for row in csv.DictReader(io.StringIO(out.getvalue()))
    ]


def differences(desk, month="2026-03"):
    return list(closing.differences(desk._services, closing.read_month(desk._services, month)))


def pay(desk):
    for row in desk.export_payouts():
        desk.close_payout(row.case, paid=True, batch=row.batch)


def test_an_orders_rows_add_up_to_what_was_paid_with_all_its_tax(through_stripe, ada):
    ada.order = ada.shop.sell(**TAXED, **{"Payment Reference": (payment := through_stripe.pay(6500))})
    ada.ask(items="MUG=1"), ada.ask("wrong_item", "MUG=1 POT=1")
    assert rows(ada.desk) == [
        "line MUG 1 damaged_in_transit 2.00 12.00",
        "line MUG 1 wrong_item 2.00 12.00",
        "line POT 1 wrong_item 6.00 36.00",
        "shipping wrong_item 0.00 5.00",
    ]
    assert sum(map(Decimal, rows(ada.desk, columns="amount"))) * 100 == sum(through_stripe.refunded(payment))
    assert (differences(ada.desk), rows(ada.desk, "2026-02"), rows(ada.desk, "2026-04")) == ([], [], [])


def test_a_fee_has_its_own_row_and_a_rules_name_stays_text(ada):
    rule = {"name": "=Postage", "when": {"clause": "changed_mind"}, "fee": {"USD": "4.00"}}
    ada.shop.configure(refund={"rules": [rule]})
    case = ada.ask("changed_mind", "POT=1")
    assert (rows(ada.desk, of="awaited", columns="amount"), rows(ada.desk)) == (["30.00", "-4.00"], [])
    ada.desk.confirm_return(case.id)
    pay(ada.desk)
    assert rows(ada.desk, columns="kind name amount") == ["line Pot 30.00", "fee '=Postage -4.00"]
    assert rows(ada.desk, of="awaited") == rows(ada.desk, of="owed") == []


def test_a_payout_is_owed_until_finance_has_paid_it_and_a_closed_month_stays_closed(ada):
    case = ada.ask()
    ada.shop.later += timedelta(days=31)
    pay(ada.desk)
    ada.shop.later += timedelta(days=31)
    ada.desk.close_payout(case.id, paid=False)
    months = ["2026-03", "2026-04", "2026-05"]
    assert [rows(ada.desk, each, columns="quantity amount") for each in months] == [[], ["1 10.00"], ["-1 -10.00"]]
    assert [rows(ada.desk, each, "owed", "amount") for each in months] == [["10.00"], [], ["10.00"]]
    ada.shop.later += timedelta(days=31)
    ada.desk.dismiss(case.id), forget(ada.desk._services, ada.order.email)
    assert [rows(ada.desk, each, "owed", "sku") for each in (*months, "2026-06")] == [["MUG"], [], ["MUG"], []]


def test_what_was_stopped_or_settled_otherwise_is_owed_no_more(shop, desk, model, ada):
    desk.stop(ada.ask().id, reason="Charged back.")
    bounced = Dealings(shop, desk, model).ask()
    desk.export_payouts(), desk.close_payout(bounced.id, paid=False)
    assert rows(desk, of="owed", columns="amount") == ["10.00"]
    desk.dismiss(bounced.id, reason="Paid in cash.")
    assert rows(desk, of="owed") == rows(desk) == []


def test_credit_and_goods_are_no_refunds(ada):
    for remedy, items in [("store_credit", "MUG=1"), ("replacement", "POT=1")]:
        case = ada.ask(items=items, remedy=remedy)
        ada.desk.record(case.id, remedy, happened=True, note="X-1")
    assert [rows(ada.desk, of=each, columns="sku") for each in ("refunds", "credit", "goods")] == [[], ["MUG"], ["POT"]]


def test_a_month_ends_in_the_shops_zone(through_stripe, ada):
    ada.shop.configure(shop={"timezone": "Pacific/Auckland"})
    ada.shop.later += timedelta(days=21)
    ada.ask()
    assert (rows(ada.desk), rows(ada.desk, "2026-04", columns="date")) == ([], ["2026-04-01"])


def test_each_difference_from_stripe_is_named(through_stripe, ada):
    ada.shop.later = timedelta()
    ada.ask()
    assert differences(ada.desk, None) == []
    through_stripe.settle(ada.order.payment, "failed")
    through_stripe.refund_by_hand(ada.shop.sell().payment, 700)
    missing, foreign = differences(ada.desk, None)
    assert missing.startswith("Stripe does not show the refund of 10.00 USD for order #1001")
    assert "7.00 USD" in foreign and foreign.endswith("which was not made by this desk.")


def test_the_books_outlive_their_customer_and_still_hear_of_a_bounce(through_stripe, ada):
    ada.ask()
    before = rows(ada.desk, columns="date order sku reason tax amount")
    assert forget(ada.desk._services, ada.order.email) == 1
    assert rows(ada.desk, columns="date order sku reason tax amount") == before
    through_stripe.settle(ada.order.payment, "failed")
    ada.shop.later += timedelta(days=1)
    ada.desk.sweep()
    assert rows(ada.desk, columns="date sku tax amount") == ["2026-03-10 MUG 0.00 10.00", "2026-03-11 MUG 0.00 -10.00"]


@pytest.mark.parametrize("month", ["December", "2026-13", "12/2026", "0000-01"])
def test_what_is_no_month_is_refused(desk, month):
    with pytest.raises(InputError, match="like 2026-12"):
        closing.read_month(desk._services, month)


def test_the_inbox_shows_which_product_comes_back(shop, desk, model, staff):
    for _ in range(3):
        Dealings(shop, desk, model)
    Dealings(shop, desk, model).ask("wrong_item", "POT=1")
    pay(desk)
    viewer = staff("vic", "viewer")
    assert "Pot1 wrong item 25% 1 of 4" in text_of(viewer.get("/report?month=2026-03"))
    assert "POT" in viewer.get("/report/rows?month=2026-03").text
    assert viewer.get("/report?month=soon").status_code == 400
    viewer.cookies.clear()
    assert viewer.get("/report/rows").headers["location"].startswith("/sign-in")


def test_all_that_is_held_on_a_person_is_disclosed_and_nobody_elses(shop, desk, model, ada):
    ada.desk.reply(ada.ask().id, "We rang you on Monday.")
    (other := Dealings(shop, desk, model)).ask()

    def held():
        disclose(desk._services, ada.order.email, out := io.BytesIO())
        with ZipFile(out) as archive:
            return {name: archive.read(name).decode() for name in archive.namelist() if name != "README.txt"}

    files = held()
    assert {name.partition("/")[0] for name in files} == {"mail", "orders.json", "own"}
    assert [order["number"] for order in json.loads(files["orders.json"])] == [ada.order.number]
    assert "rang you" in str(files) and other.order.email not in str(files)
    pay(desk), forget(desk._services, ada.order.email)
    assert held() == {"orders.json": "[]"}
