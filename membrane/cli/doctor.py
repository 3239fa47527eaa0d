import json
import os
from pathlib import Path
from typing import Annotated

import typer

from membrane.cli.options import AsJson, HomeOption
from membrane.cli.output import say
from membrane.home import Home

_COLOURS = {"ok": "", "warning": "yellow", "failed": "red"}


def doctor(
    orders: Annotated[Path | None, typer.Option(help="The export to check, if none is configured.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Check the configuration, database, orders, model, mail and payer, without changing anything."""
    from membrane.operations.doctor import examine

    failed = False
    for finding in examine(Home.open(home, os.environ), os.environ, orders):
        failed |= finding.state == "failed"
        if as_json:
            print(json.dumps(finding._asdict()))
        else:
            print_remark(*finding)
    raise typer.Exit(int(failed))


def print_remark(part: str, state: str, text: str) -> None:
    say(f"{state:<8} {part:<14} {text}", _COLOURS[state])
