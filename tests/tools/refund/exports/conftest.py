import csv
from zoneinfo import ZoneInfo

import pytest
from openpyxl import Workbook

from membrane.state.refund.export_format import ExportFormat
from membrane.tools.refund.exports import read_export

SHOPIFY = """\
Name,Email,Financial Status,Fulfilled at,Currency,Subtotal,Shipping,Taxes,Total,Discount Amount,Refunded Amount,\
Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku
#1001,Zoe@example.com,paid,2026-03-04 15:00:00 +0100,EUR,1220.50,4.90,0.00,1225.40,0.00,0.00,2,"Café mug, 3"" high",\
10.25,MUG
#1001,Zoe@example.com,,,,,,,,,,1,Kiln,1200.00,OVEN
#1002,bo@example.com,partially_refunded,2026-03-25 09:30:00 +0100,EUR,9.47,0.00,0.76,10.23,1.00,2.00,1,Pot,10.47,'007
"""


@pytest.fixture
def table():
    return list(csv.reader(SHOPIFY.splitlines()))


@pytest.fixture
def save(tmp_path):
    def save(rows, name="orders.csv", encoding="utf-8", **dialect):
        path = tmp_path / name
        if path.suffix.lower() == ".xlsx":
            book = Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        else:
            with path.open("w", newline="", encoding=encoding) as file:
                csv.writer(file, **dialect).writerows(rows)
        return path

    return save


@pytest.fixture
def read():
    return lambda path, **settings: list(read_export(path, ExportFormat(**settings), ZoneInfo("Europe/Berlin")))


@pytest.fixture
def clean(table, save, read):
    return read(save(table, "clean.csv"))
