import csv
import io
from zipfile import ZipFile


def test_a_months_totals_and_rows(membrane, small_shop, stripe, monkeypatch, run):
    small_shop.use_stripe(stripe)
    monkeypatch.setenv("STRIPE_API_KEY", small_shop.environ["STRIPE_API_KEY"])
    run(small_shop.form(small_shop.sell()))
    totals, rows = membrane("report"), csv.DictReader(io.StringIO(membrane("report", "--csv").out))
    assert "55.00 USD" in totals.out and "It agrees with Stripe." in totals.out
    assert [row["amount"] for row in rows] == ["20.00", "30.00", "5.00"]
    stripe.refund_by_hand(small_shop.sell().payment, 700)
    assert "7.00 USD" in (differing := membrane("report")).err and "agrees" not in differing.out
    assert "Nothing was given" in membrane("report", "--month", "2020-1").out
    assert "is no month" in membrane("report", "--month", "May").err


def test_a_disclosure_is_private_and_overwrites_nothing(membrane, small_shop, run):
    run(small_shop.form(small_shop.sell("ada@example.com")))
    assert "ada.zip: 1." in membrane("disclose", " Ada@Example.com", "ada.zip").out
    saved = small_shop.folder / "ada.zip"
    assert "File exists" in membrane("disclose", "bo@example.com", "ada.zip").err
    assert saved.stat().st_mode & 0o077 == 0 and any("case.json" in name for name in ZipFile(saved).namelist())
