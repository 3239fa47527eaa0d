"""The commands about the desk as a whole: autonomy, metrics, examples, and keeping less."""

import json
import sys
from io import BytesIO
from pathlib import Path
from typing import Annotated

import typer

from membrane.bootstrap import Services
from membrane.cli.options import AsJson, HomeOption, hand_down_home
from membrane.cli.output import say, table
from membrane.errors import ConfigError
from membrane.operations import retention
from membrane.private import for_its_owner
from membrane.reports.earning import class_records
from membrane.reports.metrics import measure
from membrane.state.case import Autonomy

examples = typer.Typer(help="What reviewers' corrections teach.", callback=hand_down_home, no_args_is_help=True)


def autonomy(
    level: Annotated[Autonomy | None, typer.Argument(case_sensitive=False, help="Moves the slider.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Show or set how much runs alone, with each class's record and the open audits."""
    with Services.open(home) as services:
        if level:
            with services.db.write() as tx:
                services.level_setting.set(tx, level, by="the command line")
        with services.db.read() as tx:
            level, classes, audits = (
                services.level_setting.read(tx),
                class_records(tx, services.settings.earned),
                tx.case_classes.audits(most=1000),
            )
    if as_json:
        print(
            json.dumps({"level": level, "classes": [c.plain() for c in classes], "audits": [a.plain() for a in audits]})
        )
        return
    say(f"The level is {level}.\n", "bold")
    table(
        ("Graph", "Action", "Clause", "Fingerprint", "Approved unchanged", "To run alone"),
        ((*c.track.plain().values(), f"{c.reviewed - c.changed} of {c.reviewed}", c.summary) for c in classes),
    )
    for audit in audits:
        say(f"Due by {audit.due_at:%Y-%m-%d %H:%M}Z: membrane inbox audit {audit.case} --right|--wrong")


def metrics(
    days: Annotated[int, typer.Option(min=1, max=3650, help="Of cases that arrived in this many days.")] = 30,
    graph: Annotated[str | None, typer.Option(help="Else all of them.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Show completion, intervention, cost, steps, failures and the queue's age."""
    with Services.open(home) as services, services.db.read() as tx:
        found = measure(tx, services.settings, days=days, graph=graph and services.known(graph))
    if as_json:
        print(found.model_dump_json())
        return
    rows = [(name, str(rate)) for name, rate in found.rates().items()]
    rows += [("Cost for each completed case", found.for_each_completed)]
    rows += [("Steps (completed cases)", ", ".join(f"{n} ({count})" for n, count in found.steps.items()) or "none")]
    rows += [("Queue age", ", ".join(f"{age}: {n}" for age, n in found.queue_ages.items() if n) or "empty")]
    rows += [(f"Failures of {tool}", str(rate)) for tool, rate in found.tool_failures.items()]
    table((f"Last {days} days", ""), rows)


def prune(
    days: Annotated[int, typer.Option(min=0, max=36_500, help="Of cases closed longer ago than this.")] = 30,
    home: HomeOption = None,
) -> None:
    """Drop old closed cases' checkpoints. Their records stay."""
    with Services.open(home) as services:
        say(f"Cases whose checkpoints were dropped: {retention.prune(services, days=days)}.")


def forget(email: str, home: HomeOption = None) -> None:
    """Erase a person's words, address and examples. What stops a second payment stays."""
    with Services.open(home) as services:
        say(f"Cases erased: {retention.forget(services, _address(email))}.")


def disclose(
    email: str, file: Annotated[Path, typer.Argument(help="A new zip file.")], home: HomeOption = None
) -> None:
    """Save all that is held on a person, which is what `forget` would erase."""
    from membrane.operations import disclosure

    with Services.open(home) as services:
        count = disclosure.disclose(services, _address(email), archive := BytesIO())
    try:
        with open(file, "xb", opener=for_its_owner) as out:
            out.write(archive.getbuffer())
    except OSError as error:
        raise ConfigError(f"{file} can't be created: {error.strerror}.") from None
    say(f"Cases saved in {file}: {count}. Read its README.txt before you pass it on.")


def _address(typed: str) -> str:
    if "@" not in typed:
        raise ConfigError(f"{typed!r} is not a mail address.")
    return typed.strip().lower()


@examples.command("list")
def list_examples(as_json: AsJson = False, home: HomeOption = None) -> None:
    """List the examples, each under the id of the case that it came from."""
    with Services.open(home) as services, services.db.read() as tx:
        found = tx.examples.all()
    if as_json:
        sys.stdout.writelines(f"{json.dumps(example.plain())}\n" for example in found)
    elif found:
        rows = [(e.id, e.label, e.by, f"set {e.live_since}" if e.live_since else "not yet", e.text[:60]) for e in found]
        table(("Example", "Label", "By", "Live since", "Text"), rows)
    else:
        say("No examples yet. They come from reviewers' corrections.")


@examples.command()
def publish(home: HomeOption = None) -> None:
    """Make the new examples live. Classes that rest on a judge then earn their autonomy anew."""
    with Services.open(home) as services, services.db.write() as tx:
        count = tx.examples.publish()
    say(f"Changes that went live: {count}.")


@examples.command()
def remove(example: str, home: HomeOption = None) -> None:
    """Remove an example, at once."""
    with Services.open(home) as services, services.db.write() as tx:
        if not tx.examples.remove(example):
            raise ConfigError(f"There is no example {example!r}. `membrane examples list` shows them.")
    say("Removed.")
