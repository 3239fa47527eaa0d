"""Finance's commands, for a shop with no payment provider."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, TextIO

import typer

from membrane.bootstrap import Services
from membrane.checkpoints.refund.payouts import Payout, Payouts
from membrane.cli.options import AsJson, By, CaseName, HomeOption, hand_down_home
from membrane.cli.output import print_cases, print_decided, say, table, warn
from membrane.desk import Desk
from membrane.errors import ConfigError, DecisionError
from membrane.private import for_its_owner
from membrane.reports.gaps import unlisted
from membrane.reports.refund.cautions import cautions_on
from membrane.reports.refund.payouts import fields, write_csv
from membrane.state.proposal import EffectState

app = typer.Typer(help="Export the payout list, and mark it paid.", callback=hand_down_home, no_args_is_help=True)

File = Annotated[Path | None, typer.Argument(help="A new CSV file. Else standard output.")]
Note = Annotated[str, typer.Option(help="For the record, such as the bank's reference.")]


@app.command("list")
def list_(as_json: AsJson = False, home: HomeOption = None) -> None:
    """List the refunds that finance has yet to pay."""
    with Services.open(home) as services:
        rows = [fields(row) | {"id": row.id} for row in Desk(services).payouts()]
        _warn_of(services, Desk(services).payouts())
        with services.db.read() as tx:
            for notice in unlisted(tx):
                warn(notice)
    if as_json:
        for row in rows:
            print(json.dumps(row))
    elif rows:
        table([name.capitalize() for name in rows[0]], (list(row.values()) for row in rows))
    else:
        say("Nothing to pay.")


@app.command()
def export(file: File = None, home: HomeOption = None) -> None:
    """Put the new refunds into a numbered batch, as CSV. No refund is ever exported twice."""
    with Services.open(home) as services:
        with services.db.read() as tx:
            if why := tx.home_values.why_paused():
                raise DecisionError(f"Nothing is exported. {why}")
        desk = Desk(services)
        if all(row.batch for row in desk.payouts()):
            warn("Nothing new to export. `membrane payouts reprint BATCH` prints an earlier batch again.")
            return
        _warn_of(services, [row for row in desk.payouts() if not row.batch])
        rows: list[Payout] = []
        try:
            with _output(file) as out:
                rows = desk.export_payouts()
                if rows:
                    write_csv(out, services.db, rows, reprint=False)
        except _Unwritten as error:
            claimed = rows and f" Batch {rows[0].batch} is claimed: `membrane payouts reprint {rows[0].batch} FILE`."
            raise ConfigError(f"{error}{claimed or ''}") from None
    if rows:
        warn(f"Batch {rows[0].batch}. Once it is paid: `membrane payouts paid --batch {rows[0].batch}`.")
        return
    warn("Nothing was exported: each new row is on hold or was withheld, or another export took it first.")
    if file:
        file.unlink()


@app.command()
def reprint(
    batch: Annotated[int, typer.Argument(min=1, max=10**9)], file: File = None, home: HomeOption = None
) -> None:
    """Print a batch again, with every row labelled as a reprint."""
    with Services.open(home) as services:
        rows = _batch(services, batch)
        with _output(file) as out:
            write_csv(out, services.db, rows, reprint=True)


@app.command()
def paid(
    cases: Annotated[list[str] | None, typer.Argument(metavar="[CASE]...")] = None,
    batch: Annotated[int | None, typer.Option(min=1, max=10**9, help="With no case, all its open rows.")] = None,
    note: Note = "",
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Mark refunds as paid. Their cases become refunded, and the customers are told."""
    if not cases and batch is None:
        raise ConfigError("Name the cases that were paid, or give --batch N.")
    with Services.open(home) as services:
        desk, rows = Desk(services), _batch(services, batch) if batch else []
        named = [desk.case(case).id for case in cases or ()]
        named = named or list(dict.fromkeys(row.case for row in rows if row.state is EffectState.PENDING))
        _warn_of(services, [row for row in desk.payouts() if row.case in named])
        closed = [desk.close_payout(case, paid=True, batch=batch, by=by, note=note) for case in named]
    unsure = [row.case for row in rows if row.state is EffectState.UNKNOWN and row.case not in named]
    if unsure:
        warn(f"These are in doubt since the restore, so name each to mark it: {', '.join(unsure)}.")
    print_cases(closed, as_json=as_json, or_else="That batch has no open row.")


@app.command()
def failed(
    case: CaseName,
    batch: Annotated[int | None, typer.Option(help="If it has been in several.")] = None,
    order: Annotated[str | None, typer.Option(help="If the case refunds several.")] = None,
    note: Note = "",
    by: By = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Mark a refund as not paid, or as bounced. Its case goes to a person."""
    with Desk.open(home) as desk:
        print_decided(desk.close_payout(case, paid=False, batch=batch, order=order, by=by, note=note), as_json=as_json)


def _warn_of(services: Services, rows: Sequence[Payout]) -> None:
    with services.db.read() as tx:
        for row in rows:
            for caution in cautions_on(tx, row):
                warn(f"Case {row.case}, order {fields(row)['order']}: {caution}")


def _batch(services: Services, number: int) -> list[Payout]:
    """Its rows. It warns of each that finance was handed, and that a restored database lacks."""
    with services.db.read() as tx:
        rows = Payouts(tx.session).batch(number)
        lost = [line for line in tx.lost.all() if line.batch == number]
    lacking = [line for line in lost if line.effect not in {row.effect for row in rows}]
    for line in lacking:
        warn(f"Batch {number} also had this, whose row the database has lost: case {line.case}, {line}.")
    if any(line.state is EffectState.PENDING for line in lacking):
        warn("A lost row is not marked with its batch. Name its case, or the `lost-` case in its place, to mark it.")
    if not rows:
        raise DecisionError(f"Batch {number} has no other row." if lacking else f"There is no batch {number}.")
    return rows


class _Unwritten(ConfigError):
    pass


@contextmanager
def _output(file: Path | None) -> Iterator[TextIO]:
    """A file is left whole or not at all, since finance would pay the part of a batch that it holds."""
    try:
        # Excel needs the byte order mark.
        out = open(file, "x", encoding="utf-8-sig", newline="", opener=for_its_owner) if file else sys.stdout  # noqa: SIM115
    except OSError as error:
        raise ConfigError(f"{file} can't be created: {error.strerror}.") from None
    try:
        with out if file else nullcontext():
            yield out
            out.flush()
    except BaseException as error:
        if file:
            file.unlink()
        if not isinstance(error, OSError):
            raise
        if not file:  # Python would try again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())
        raise _Unwritten(f"{file or 'The output'} can't be written: {error.strerror}.") from None
