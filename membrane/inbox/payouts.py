"""Finance's page, for a shop with no payment provider."""

from collections import Counter
from io import StringIO
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request, Response
from fastapi.responses import RedirectResponse

from membrane.checkpoints.refund.payouts import Payouts
from membrane.desk import Desk
from membrane.errors import DecisionError
from membrane.inbox.access import Finance
from membrane.inbox.forms import Posted
from membrane.inbox.pages import page
from membrane.reports.gaps import unlisted
from membrane.reports.refund.cautions import cautions_on, hold_on
from membrane.reports.refund.payouts import fields, write_csv
from membrane.state.money import Money
from membrane.state.proposal import EffectState
from membrane.web import Parts

router = APIRouter(prefix="/payouts")

_CLOSED_SHOWN = 10  # Of the latest batches.

Batch = Annotated[int, Path(ge=1, le=10**9)]


@router.get("")
def payouts(request: Request, services: Parts) -> Response:
    rows = sorted(Desk(services).payouts(), key=lambda row: row.batch or 0)
    batches = {number: [*group] for number, group in groupby(rows, lambda row: row.batch)}
    with services.db.read() as tx:
        unprinted = {number for number in batches if number and Payouts(tx.session).is_unprinted(number)}
        notices, warnings = list(unlisted(tx)), {row.effect: cautions_on(tx, row) for row in rows}
        last = Payouts(tx.session).last_batch()
        closed = [
            (n, old)
            for n in range(last, max(last - _CLOSED_SHOWN, 0), -1)
            if n not in batches and (old := Payouts(tx.session).batch(n))
        ]
        held = {row.effect for row in batches.get(None, ()) if hold_on(tx, tx.cases.get(row.case), [row.action])}
    to_pay = {number: [row for row in group if row.effect not in held] for number, group in batches.items()}
    totals = {number: _totals([row.action.money for row in group]) for number, group in to_pay.items()}
    values = {"batches": batches, "totals": totals, "unprinted": unprinted, "closed": closed, "cautions": warnings}
    return page(request, "payouts.html", 200, **values, to_pay=to_pay, fields=fields, notices=notices)


@router.post("/export")
def export(services: Parts, user: Finance, form: Posted) -> Response:
    """Only the rows that were on the page."""
    if rows := Desk(services).export_payouts(only=form.get("rows", "").split()):
        assert rows[0].batch
        with services.db.write() as tx:
            Payouts(tx.session).keep_for_printing(rows[0].batch)
    return RedirectResponse("/payouts", 303)


@router.post("/{batch}/file")
def file(services: Parts, user: Finance, batch: Batch) -> Response:
    if not (rows := Desk(services).payouts(batch=batch)):
        raise HTTPException(404, f"There is no batch {batch}.")
    with services.db.write() as tx:
        is_first = Payouts(tx.session).print(batch)
    write_csv(out := StringIO(), services.db, rows, reprint=not is_first)
    saved_as = f'attachment; filename="batch-{batch}{"" if is_first else "-reprint"}.csv"'
    return Response(
        out.getvalue().encode("utf-8-sig"), media_type="text/csv", headers={"Content-Disposition": saved_as}
    )


@router.post("/{batch}/paid")
def paid(services: Parts, user: Finance, batch: Batch, form: Posted) -> Response:
    desk = Desk(services)
    with services.db.read() as tx:
        if Payouts(tx.session).is_unprinted(batch) and not form.get("unprinted"):
            raise DecisionError(
                f"Batch {batch} has never been downloaded. Download it, or tick that it was paid all the same."
            )
    for case in dict.fromkeys(row.case for row in desk.payouts(batch=batch) if row.state is EffectState.PENDING):
        desk.close_payout(case, paid=True, batch=batch, by=user.name, note=form.get("note", ""))
    return RedirectResponse("/payouts", 303)


@router.post("/{batch}/failed")
def failed(services: Parts, user: Finance, batch: Batch, form: Posted) -> Response:
    desk = Desk(services)
    for row in (row for row in desk.payouts(batch=batch) if row.effect == form.get("row")):
        why = form.get(f"why-{row.effect}", "")
        desk.close_payout(row.case, paid=False, batch=batch, effect=row.effect, by=user.name, note=why)
    return RedirectResponse("/payouts", 303)


def _totals(amounts: list[Money | None]) -> list[Money]:
    sums: Counter[str] = Counter()
    for money in filter(None, amounts):
        sums[money.currency] += money.minor
    return [Money(minor=minor, currency=currency) for currency, minor in sums.items()]
