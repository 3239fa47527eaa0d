"""`membrane report`: a month, as finance closes it."""

import sys
from enum import StrEnum
from typing import Annotated, cast

import typer

from membrane.bootstrap import Services
from membrane.cli.options import HomeOption
from membrane.cli.output import say, table, warn
from membrane.operations import closing
from membrane.reports.refund.month import BOOKS, Month
from membrane.state.refund.books import Book

_Which = StrEnum("_Which", [*BOOKS])  # type: ignore[misc]
_REFUNDS = _Which("refunds")


def report(
    month: Annotated[str | None, typer.Option(help="Like 2026-12. By default, this one.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print a row for each line, shipping charge and fee.")] = False,
    of: Annotated[_Which, typer.Option(help="Whose rows --csv prints.")] = _REFUNDS,
    home: HomeOption = None,
) -> None:
    """Total a month's refunds, and check them against each provider's own list."""
    with Services.open(home) as services:
        books = closing.read_month(services, month)
        if as_csv:
            books.write_csv(sys.stdout, cast(Book, of.value))
        else:
            _summarise(books)
        found, providers = list(closing.differences(services, books)), closing.checked_against(services)
    for difference in found:
        warn(difference)
    if books.uncertain_taxes:
        warn(
            f"The tax of {books.uncertain_taxes} of these refunds is estimated or unknown. Their rows' notes say which."
        )
    if not (found or as_csv):
        unchecked = "No provider has a list to check this against, so compare it with the bank's."
        say(f"\nIt agrees with {' and '.join(providers)}." if providers else f"\n{unchecked}")


def _summarise(month: Month) -> None:
    say(f"{month.first_day:%B %Y}, in {month.zone}", "bold")
    if not (totals := list(month.totals())):
        say("Nothing was given, and nothing is owed.")
        return
    table(("", "Count", "Amount", "Of which tax"), ((BOOKS[book], *map(str, rest)) for book, *rest in totals))
