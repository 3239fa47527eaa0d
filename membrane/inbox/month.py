"""The month's page, for finance and for whoever chooses what the shop sells."""

from collections import Counter
from datetime import timedelta
from io import StringIO

from fastapi import APIRouter, HTTPException, Request, Response

from membrane.bootstrap import Services
from membrane.errors import InputError
from membrane.inbox.pages import page
from membrane.operations import closing
from membrane.reports.refund.month import BOOKS, Month
from membrane.state.refund.books import Book
from membrane.web import Parts

router = APIRouter(prefix="/report")

_PRODUCTS_SHOWN = 50


@router.get("")
def report(request: Request, services: Parts, month: str = "") -> Response:
    books = _read(services, month)
    sold = closing.units_sold(services, books) if books.bookings else None
    products = books.products(sold)
    return page(
        request,
        "month.html",
        month=books,
        before=books.first_day - timedelta(days=1),
        after=books.first_day + timedelta(days=31),
        titles=BOOKS,
        differences=list(closing.differences(services, books)),
        providers=closing.checked_against(services),
        reasons=dict(sum((each.reasons for each in products), Counter[str]()).most_common()),
        products=products[:_PRODUCTS_SHOWN],
        knows_sales=bool(sold),
    )


@router.get("/rows")
def rows(services: Parts, month: str = "", of: Book = "refunds") -> Response:
    books = _read(services, month)
    books.write_csv(out := StringIO(), of)
    saved_as = {"Content-Disposition": f'attachment; filename="{of}-{books.first_day:%Y-%m}.csv"'}
    return Response(out.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=saved_as)


def _read(services: Services, month: str) -> Month:
    try:
        return closing.read_month(services, month)
    except InputError as error:
        raise HTTPException(400, str(error)) from None
