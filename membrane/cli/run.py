"""The commands that set a home up and keep it running."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import track

from membrane import desk as desks
from membrane import home as homes
from membrane.bootstrap import Services, database_of
from membrane.cli.options import AsJson, By, HomeOption, Values, pairs
from membrane.cli.output import print_cases, print_outcomes, say, warn
from membrane.desk import Desk
from membrane.errors import ConfigError, InputError
from membrane.intake.files import Entry
from membrane.state.case import IN_THE_INBOX, Case, Status

_INTERRUPTED = 130
_BY_STAFF = "This graph takes requests from staff, so name one of them with --as, and not with --email."


class Level(StrEnum):
    shadow = "shadow"
    review = "review"
    earned = "earned"
    auto = "auto"


def init(
    folder: Annotated[Path | None, typer.Argument(metavar="DIR")] = None,
    questions: Annotated[bool | None, typer.Option(help="Ask about the shop. By default, only in a terminal.")] = None,
    home: HomeOption = None,
) -> None:
    """Make a home for your shop, with a commented membrane.toml."""
    folder = folder or home or Path()
    is_again = bool(questions) and (folder / homes.CONFIG).exists()
    if not is_again:
        homes.create(folder)
    is_attended = sys.stdin.isatty() and sys.stdout.isatty()
    if (is_attended if questions is None else questions) and typer.confirm("Answer some questions to set it up?", True):
        from membrane.cli.setup import set_up

        set_up(folder, is_again=is_again)
        return
    say(f"Edit {folder / homes.CONFIG}, and then run:\n")
    say(f"  membrane run support REQUESTS --orders ORDERS.csv --home {folder}")


def run(
    graph: Annotated[
        str, typer.Argument(help="refund, support, tasks, research, chart_review, or a graph of your own.")
    ],
    paths: Annotated[list[Path] | None, typer.Argument(help="JSON Lines, .eml, mbox, records, or folders.")] = None,
    text: Annotated[str | None, typer.Option(help="One request's words, in place of a file.")] = None,
    email: Annotated[str | None, typer.Option(help="The customer who wrote --text.")] = None,
    id_: Annotated[
        str | None, typer.Option("--id", help="For --text. A new id makes the same words a new case.")
    ] = None,
    user: Annotated[str | None, typer.Option("--as", help="For tasks: the user who asks. Else the owner.")] = None,
    skill: Annotated[str | None, typer.Option(help="For tasks: run this skill, with no model.")] = None,
    template: Annotated[str | None, typer.Option(help="For tasks: run this workflow, with no model.")] = None,
    values: Values = None,
    sources: Annotated[Path | None, typer.Option(help="For research: the folder of documents.")] = None,
    orders: Annotated[Path | None, typer.Option(help="The shop's order export.")] = None,
    autonomy: Annotated[Level | None, typer.Option(case_sensitive=False, help="Else the configured one.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Run requests. The same input again resumes unfinished cases, and does nothing twice."""
    given = {"id": id_, "email": email, "text": text, "skill": skill, "template": template, "values": pairs(values)}
    form = {name: value for name, value in given.items() if value not in (None, {})}
    if not (paths or form):
        raise ConfigError('Name the files or folders to run, or give --text "…".')
    if form and not form.keys() & {"text", "skill", "template"}:
        raise ConfigError("--email, --id and --set go with --text, --skill or --template.")
    if absent := [path for path in paths or () if not path.exists()]:
        raise ConfigError(f"There is no file or folder {absent[0]}.")
    level: Any = autonomy and autonomy.value
    with Services.open(home, orders=orders, sources=sources, autonomy=level) as services:
        desk = Desk(services)
        desk.prepare(graph)
        definition = services.definition(graph)
        if form and definition.staff == (email is not None):
            raise ConfigError(
                _BY_STAFF if definition.staff else "--text and --email go together: a request needs its sender."
            )
        typed = [Entry("The command line", lambda: form)] if form else []
        started = services.db.now()
        cases, exit_status = submit_all(desk, graph, [*definition.read_files(paths or ()), *typed], user)
        if typed and definition.staff and cases and (first := desk.events(cases[-1].id)[0].at) < started:
            warn(f"This was asked on {first:%Y-%m-%d at %H:%M} UTC, and is the same case. To ask anew, add --id NEW.")
        summed_up = definition.sum_up(cases) if definition.sum_up and cases else ""
    print_cases(cases, as_json=as_json)
    if definition.staff and not as_json:
        print_outcomes(cases)
    if summed_up:
        (warn if as_json else say)(f"\n{summed_up}")
    if waiting := sum(case.status in IN_THE_INBOX for case in cases):
        warn(f"\n{waiting} of {len(cases)} wait for a person: `membrane inbox list`.")
    if running := [case for case in cases if case.status is Status.RUNNING]:
        warn(f"{len(running)} of {len(cases)} are unfinished: `membrane sweep`. {running[-1].detail}")
    raise typer.Exit(exit_status)


def submit_all(desk: Desk, graph: str, batch: Sequence[Entry], user: str | None = None) -> tuple[list[Case], int]:
    """Each case once, as it stands at the end, and the exit status."""
    cases: dict[str, Case] = {}
    exit_status = 0
    try:
        for entry in track(
            batch, "Running", console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ):
            try:
                request: Any = entry.read()
                case = desk.submit(graph, request, user=user)
                cases[case.id] = case
                if case.child:
                    cases[case.child] = desk.case(case.child)
            except InputError as error:
                warn(f"{entry.place}: {error}")
                exit_status = 1
    except KeyboardInterrupt:
        warn("Stopped. Nothing is lost: the same command carries on.")
        exit_status = _INTERRUPTED
    return list(cases.values()), exit_status


def sweep(
    after_deploy: Annotated[
        bool, typer.Option("--after-deploy", help="First have the server's agents check the calls that wait.")
    ] = False,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Resume what a crash or an outage left, settle open effects, and take new mail. Run it every minute or so."""
    with Desk.open(home) as desk:
        print_cases(desk.sweep(after_deploy=after_deploy), as_json=as_json, or_else="Nothing to do.")


def pause(by: By = None, home: HomeOption = None) -> None:
    """Stop all payments and mail. Requests are still taken and decided."""
    with closing(database_of(homes.locate(home, os.environ), os.environ)) as db:
        desks.pause(db, by)
    say("Paused. Nothing is paid or sent until `membrane resume`.")


def resume(as_json: AsJson = False, home: HomeOption = None) -> None:
    """End a pause, and carry on with what it held back."""
    with Services.open(home) as services:
        desk = Desk(services)
        with services.db.read() as tx:
            is_unread = tx.lost.is_unreconciled
        for finding in desk.reconcile() if is_unread else ():
            warn(str(finding))
        print_cases(desk.resume(), as_json=as_json, or_else="Resumed. Nothing was held back.")
