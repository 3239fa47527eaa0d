"""The payout list, as finance gets it."""

import csv
import re
from collections.abc import Sequence
from typing import TextIO

from membrane.checkpoints.database import Database
from membrane.checkpoints.refund.payouts import Payout
from membrane.reports.refund.cautions import cautions_on
from membrane.state.refund.arguments import RemedyArgs

COLUMNS = ("case", "batch", "order", "customer", "amount", "currency", "payment")

# What a spreadsheet runs as a formula. It may split a cell at a semicolon too, and then run the rest.
_FORMULA = re.compile(r"(^|[;,])(?=[\s\"]*[=+\-@＝＋－＠])")


def fields(row: Payout) -> dict[str, str]:
    money, args = row.action.money, RemedyArgs.of(row.action)
    assert money
    cells = (
        row.case,
        row.batch or "",
        args.order,
        args.customer,
        money.amount,
        money.currency,
        args.payment,
    )
    return dict(zip(COLUMNS, map(str, cells), strict=True))


def write_csv(out: TextIO, db: Database, rows: Sequence[Payout], *, reprint: bool) -> None:
    with db.read() as tx:
        cautions = [cautions_on(tx, row) for row in rows]
    writer = csv.writer(out)
    writer.writerow([*COLUMNS, "note", "id"])
    for row, said in zip(rows, cautions, strict=True):
        tenders = " and ".join(RemedyArgs.of(row.action).tenders)
        notes = [reprint and "REPRINT: do not pay twice.", *said, row.note, tenders and f"Was paid with {tenders}."]
        note = " ".join(note for note in notes if note)
        writer.writerow(inert(cell) for cell in [*fields(row).values(), note, row.id])


def inert(cell: str) -> str:
    return _FORMULA.sub(r"\1'", "".join(char if char.isprintable() else " " for char in cell))
