"""What an import writes, and what it leaves when it is refused or cut short."""

import os

import pytest
from sqlalchemy import select

from membrane.checkpoints import tables
from membrane.checkpoints.home_values import REFUSED
from membrane.checkpoints.refund.orders import IMPORTED, Entry, OrderIndex
from membrane.errors import ConfigError
from membrane.tools.refund.sources import importer, loading

REFUND = {"Refunded Amount": "10.00"}


def stored(db):
    with db.read() as tx:
        marks = select(tables.marks).where(tables.marks.c.name != REFUSED)
        return [set(map(repr, tx.select(query))) for query in (select(tables.orders), marks)]


@pytest.fixture
def written(monkeypatch):
    keys, put = [], OrderIndex.put
    monkeypatch.setattr(OrderIndex, "put", lambda index, chunk: keys.extend(e.key for e in chunk) or put(index, chunk))
    return keys


@pytest.fixture
def crash(shop, source, monkeypatch):
    """An import that gets no further than its first order."""

    def crash(name="orders.csv"):
        puts = [OrderIndex.put]
        with monkeypatch.context() as patch, pytest.raises(IndexError):
            patch.setattr(loading, "CHUNK", 1)
            patch.setattr(OrderIndex, "put", lambda *args: puts.pop()(*args))
            source(name).prepare()

    return crash


def test_only_changed_orders_are_written_however_the_rows_have_moved(shop, source, written):
    orders = [shop.sell() for _ in range(3)]
    source().prepare()
    written.clear()
    shop.rows.sort(key=lambda row: row["Lineitem sku"])
    shop.sell()
    shop.export(orders[1], **REFUND)
    source().prepare()
    assert sorted(written) == ["1002", "1004"]
    assert [source().order(key).refunded for key in ("1001", "1002")] == [0, 1000]


def test_a_column_that_is_not_read_is_not_kept(shop, source, db):
    shop.sell(Phone="+15550001")
    source().prepare()
    assert "+15550001" not in repr(stored(db))


def test_an_order_that_has_dropped_out_keeps_its_own_files_spelling(shop, source):
    shop.sell(**{"Fulfilled at": "03/04/2026", "Created at": "25/03/2026"})
    source().prepare()
    shop.rows.clear()
    shop.sell(Name="#2001", **{"Fulfilled at": "03/04/2026", "Created at": "02/25/2026"})
    assert source().order("1001").fulfilled_at.month == 4


def test_a_problem_counts_rows_within_its_order(shop, source):
    shop.sell()
    shop.sell(Total="n/a")
    assert source().order("1002").problem.startswith("This order's part of orders.csv, row 1, column 'Total'")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Fulfilled at": "03/04/2026"}, r"row \d, column 'Fulfilled at'.*date_order"),
        ({"Fulfilled at": "０３／０４／２０２６"}, "date_order"),
        ({"Fulfilled at": "46351.625"}, "Format the column as dates"),
        ({"Total": "1,200", "Shipping": "5,00"}, r"row \d, column 'Total'.*Set decimal"),
        ({"Lineitem quantity": "1,000", "Shipping": "5,00"}, "column 'Lineitem quantity'.*Set decimal"),
    ],
)
def test_a_refused_file_changes_nothing(shop, source, db, columns, message):
    order = shop.sell()
    source().prepare()
    before = stored(db)
    shop.export(order, **REFUND)
    shop.export(shop.sell(), **columns)
    with pytest.raises(ConfigError, match=message):
        source().prepare()
    assert stored(db) == before


def test_a_file_that_grows_while_it_is_read_is_read_again(shop, source, monkeypatch, written):
    order, read = shop.sell(), importer.open_export
    saves = [lambda: None, lambda: shop.export(order, **REFUND)]
    monkeypatch.setattr(importer, "open_export", lambda *args: saves.pop()() or read(*args))
    assert (source().order("1001").refunded, written) == (1000, ["1001"])


@pytest.mark.parametrize("name", ["orders.csv", "newer.csv"])
def test_the_next_look_up_finishes_what_a_crash_left(shop, source, crash, name):
    orders = [shop.sell(), shop.sell()]
    running = source()
    running.prepare()
    old = (shop.folder / "orders.csv").rename(shop.folder / "old")
    for order in orders:
        shop.export(order, **REFUND)
    (shop.folder / "orders.csv").rename(shop.folder / name)
    if name != "orders.csv":
        old.rename(shop.folder / "orders.csv")
    crash(name)
    assert running.order("1002").refunded == 1000


def test_half_an_import_whose_file_is_gone_holds_everything_until_the_next_export(shop, source, crash):
    shop.sell(), shop.sell()
    crash()
    (shop.folder / "orders.csv").unlink()
    with pytest.raises(ConfigError, match=r"cut short.*export the orders again"):
        source().order("1001")
    shop.export()
    assert source().order("1002").total == 5500


def test_a_refund_stays_known_when_the_old_file_is_put_back_after_a_crash(shop, source, crash):
    orders, path = [shop.sell(), shop.sell()], shop.folder / "orders.csv"
    source().prepare()
    os.link(path, shop.folder / "old")
    for order in orders:
        shop.export(order, **REFUND)
    crash()
    (shop.folder / "old").replace(path)
    assert (source().order("1001").refunded, "older file" in source().order("1001").doubt) == (1000, True)


def test_an_older_releases_import_is_read_while_its_file_is_gone_and_anew_once_it_is_there(shop, source, db):
    shop.sell()
    then = source().order("1001").model_copy(update={"refunded": 700, "discount_code": "OLD"})
    path = shop.folder / "orders.csv"
    with db.write() as tx:
        OrderIndex(tx.session).put([Entry("1001", "orders.csv", "1001", then.email, then.model_dump_json())])
        tx.home_values.set(IMPORTED + "orders.csv", {"version": "older", "saved": path.stat().st_mtime_ns})
    away = path.rename(shop.folder / "away")
    assert source().order("1001") == then
    away.rename(path)
    assert (source().order("1001").discount_code, source().order("1001").refunded) == ("", 700)


@pytest.mark.parametrize("name", ["Mug\nlarge", "Mug\rlarge", "Mug\x1flarge", "Mug\x1elarge", 'M\u2028 "é" \\'])
def test_a_cell_is_kept_whatever_it_holds(shop, source, name):
    shop.sell(**{"Lineitem name": name})
    assert [line.name for line in source().order("1001").lines] == [name, "Pot"]
