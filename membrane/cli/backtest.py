"""How the desk would have done on a shop's old requests."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import track

from membrane.cli.files import check_writable, writing
from membrane.cli.options import AsJson, HomeOption
from membrane.cli.output import say, table, warn
from membrane.errors import ConfigError, InputError
from membrane.home import CONFIG, Home
from membrane.intake.files import all_entries
from membrane.reports.refund.backtest import BacktestReport, count, worth
from membrane.state.request import Request

if TYPE_CHECKING:
    from membrane.operations.replay.backtest import Backtest

_SHOWN = 20


def backtest(
    paths: Annotated[list[Path], typer.Argument(help="Old requests: JSON Lines, .eml or mbox files, or folders.")],
    orders: Annotated[Path | None, typer.Option(help="An export that was saved after staff's refunds.")] = None,
    html: Annotated[Path | None, typer.Option(help="Write the report to this file, as one page.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Decide old requests, and compare with what staff refunded. Nothing is stored, paid or sent."""
    opened = Home.open(home, os.environ)
    configured = opened.settings.orders.file
    export = orders or (opened.folder / Path(configured).expanduser() if configured else None)
    if not export:
        raise ConfigError("A backtest needs an export that shows what staff refunded. Give --orders FILE.")
    if absent := [path for path in paths if not path.exists()]:
        raise ConfigError(f"There is no file or folder {absent[0]}.")
    if html:
        check_writable(html, [*paths, export, opened.folder / CONFIG])

    from membrane.operations.replay.backtest import Backtest
    from membrane.reports.refund.backtest_page import page

    with Backtest.of(opened, os.environ, export) as test:
        requests, unread = _read(test, paths)
        if test.connectors.model_name:
            warn(f"Deciding {count(len(requests), 'request')}. Those in free text go to {test.connectors.model_name}.")
        quiet = not sys.stderr.isatty()
        for request in track(requests, "Deciding", console=Console(stderr=True), transient=True, disable=quiet):
            test.decide(request)
        report = BacktestReport(test.trials(), test.source().refunded, model=test.connectors.model_name, unread=unread)

    if html:
        with writing(html) as file:
            file.write(page(report, opened.settings))
    _print(report, as_json=as_json)
    warn(f"The report is in {html}." if html else "--html FILE adds plots, the customers' words and the limits.")
    raise typer.Exit(int(bool(unread or report.failed)))


def _read(test: "Backtest", paths: list[Path]) -> tuple[list[Request], int]:
    """In order of arrival, with how many were refused."""
    requests, unread = [], 0
    for entry in all_entries(paths):
        try:
            requests.append(test.read(entry.read()))
        except InputError as error:
            warn(f"{entry.place}: {error}")
            unread += 1
    return sorted(requests, key=lambda request: request.received_at), unread


def _print(report: BacktestReport, *, as_json: bool) -> None:
    if as_json:
        for line in report.lines():
            print(json.dumps(line))
    elif differing := report.disagreements():
        rows = [
            (
                order.trials[0].case.order or "",
                worth([order.refunded]),
                worth([order.proposed]),
                "yes" if order.alone else "no",
                " ".join(trial.case.detail for trial in order.trials if trial.decided),
            )
            for order in differing[:_SHOWN]
        ]
        table(("Order", "Staff", "Membrane", "Alone", "Why"), rows)
        say(f"And {len(differing) - _SHOWN:,} more disagreements.\n" if len(differing) > _SHOWN else "")

    tell = warn if as_json else say
    share, alone, unlike = report.agreement, report.alone, report.alone_disagreeing
    agrees = f"Agrees with staff on {share.count:,} of {count(share.of, 'order')} that it decided: {share}."
    tell(agrees if share.of else "No order was decided, so there is nothing to compare.")
    cases = count(len(report.trials), "case")
    tell(f"At auto, {len(alone):,} of {cases} would have run alone, refunding {worth(t.money for t in alone)}.")
    if alone:
        tell(f"Of those, not as staff did: {len(unlike):,}, refunding {worth(t.money for t in unlike)}.")
    for caution in report.cautions():
        warn(caution)
