"""Backing a home's database up, restoring it, and finding out what it has missed."""

import json
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from membrane.bootstrap import witness_of
from membrane.checkpoints import backup as backups
from membrane.checkpoints.database import SQLITE_FILE, Database
from membrane.checkpoints.identity import Retired
from membrane.cli.options import AsJson, HomeOption
from membrane.cli.output import say, warn
from membrane.desk import Desk
from membrane.home import Home
from membrane.reports.gaps import Finding


def backup(
    file: Annotated[Path, typer.Argument(help="A new file.")],
    move: Annotated[bool, typer.Option("--move", help="Then retire this database, on every machine.")] = False,
    home: HomeOption = None,
) -> None:
    """Save the whole database in one file. `membrane serve` may go on running."""
    try:
        with Desk.open(home) as desk:
            count = desk.backup(file, move=move)
    except Retired:
        if not move:  # With it, the file of its move is made again.
            raise
        with closing(Database(Home.open(home, os.environ).storage, os.environ.get("MEMBRANE_DATABASE_URL"))) as db:
            count = backups.back_up(db, file)
        warn("This database is retired. If its ledger has gone on elsewhere, this backup lacks all of that.")
    say(f"Cases saved in {file}: {count:,}. It holds customers' data and the home's secrets, so keep it private.")
    if move:
        say(f"This database is retired. Name the new one, and run: membrane restore {file}")


def restore(
    file: Annotated[Path, typer.Argument(help="What `membrane backup` wrote.")],
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Load a backup into an empty database: the one in MEMBRANE_DATABASE_URL, or else the home's SQLite."""
    opened, url = Home.open(home, os.environ), os.environ.get("MEMBRANE_DATABASE_URL") or None
    with closing(Database(opened.storage, url)) as db:
        count = backups.restore(file, db, witness_of(opened.folder, opened.settings.shop))
        with db.read() as tx:
            is_in_doubt, why_paused = tx.lost.is_unreconciled, tx.home_values.why_paused()
    tell = warn if as_json else say
    tell(f"Cases restored into {'Postgres' if url else 'SQLite'}: {count:,}. The home now uses no other database.")
    if url and (opened.storage / SQLITE_FILE).exists():
        tell(f"{opened.storage} still has SQLite's *.db* files. Delete them, since `membrane forget` can't reach them.")
    if not is_in_doubt:
        tell(f"Nothing has been done since the backup. {why_paused or ''}".strip())
        return
    tell("Something may have happened since the backup, so the desk is paused.\n")
    with Desk.open(home) as desk:
        _show(desk.reconcile(), as_json=as_json)
    tell("\nIf other machines used the old database, and `backup --move` has not retired it, drop it now.")
    tell("Nothing is paid or sent until `membrane resume`. `membrane reconcile` prints this list again.")


def reconcile(as_json: AsJson = False, home: HomeOption = None) -> None:
    """Take up what the journal and the providers know of a time that the database has lost, and list the rest."""
    with Desk.open(home) as desk:
        _show(desk.reconcile(), as_json=as_json)


def _show(findings: Sequence[Finding], *, as_json: bool) -> None:
    for finding in findings:
        if as_json:
            print(json.dumps({"case": finding.case or None, "text": finding.text}))
        else:
            say(str(finding))
    if not (findings or as_json):
        say("Nothing is unaccounted for.")
