"""The `membrane` command: thin commands over the Desk. Only the one that is called gets imported."""

import logging
import os
import sys
from importlib import import_module
from typing import Annotated

import typer
from typer._click import Command, Context
from typer.core import TyperGroup
from typer.main import get_group

from membrane.cli.options import HomeOption, hand_down_home
from membrane.errors import ConfigError, MembraneError

# Each with the module and name of its function or group, and its line in `membrane --help`.
_COMMANDS = {
    "demo": ("demo:demo", "Run a sample shop. It needs no key and no live service."),
    "init": ("run:init", "Make a home for your shop."),
    "sign-in": ("sign_in:sign_in", "Let Membrane use a mailbox at Microsoft or Google."),
    "doctor": ("doctor:doctor", "Check the whole set-up, without changing anything."),
    "policy": ("policy:app", "Show the policy in plain words, try it, or draft it from your page."),
    "run": ("run:run", "Run requests. The same input again does nothing twice."),
    "serve": ("serve:serve", "Run the web inbox, the hooks and the sweep."),
    "cases": ("cases:cases", "List every case."),
    "show": ("cases:show", "Tell one case's story."),
    "inbox": ("inbox:app", "Decide the cases that wait for a person."),
    "payouts": ("payouts:app", "Export the payout list, and mark it paid."),
    "report": ("report:report", "Total a month's refunds, and check them against the providers."),
    "sweep": ("run:sweep", "Resume unfinished cases, and take new mail."),
    "pause": ("run:pause", "Stop all payments and mail."),
    "resume": ("run:resume", "End a pause."),
    "backup": ("backup:backup", "Save the database in a file, even while it is in use."),
    "restore": ("backup:restore", "Load a backup into an empty database, of either kind."),
    "reconcile": ("backup:reconcile", "After a restore, show what can't be accounted for."),
    "autonomy": ("oversight:autonomy", "Show or set how much runs without a person."),
    "metrics": ("oversight:metrics", "Show how the desk is doing, and what it costs."),
    "surface": ("surface:surface", "Report how far a model's word reaches."),
    "replay": ("replay:replay", "Decide recorded cases again, and list what changes."),
    "backtest": ("backtest:backtest", "Decide old requests, and compare with what staff did."),
    "eval": ("evaluate:app", "Measure a judge before you trust it."),
    "examples": ("oversight:examples", "See what reviewers' corrections teach."),
    "precision": ("precision:precision", "Show how many of chart review's findings were upheld."),
    "export": ("export:export", "Write a masked sample of the cases."),
    "users": ("users:app", "Manage who may sign in."),
    "memory": ("memory:app", "List, search and delete what is remembered."),
    "prune": ("oversight:prune", "Drop old closed cases' checkpoints."),
    "disclose": ("oversight:disclose", "Save all that is held on a person."),
    "forget": ("oversight:forget", "Erase a person's words and address."),
}


class _Lazy(TyperGroup):
    def resolve_command(self, ctx: Context, args: list[str]) -> tuple[str | None, Command | None, list[str]]:
        name, listed, rest = super().resolve_command(ctx, args)
        return name, _load(name) if name else listed, rest


def _load(name: str) -> Command:
    from membrane.cli.output import Log
    from membrane.tracing.logs import use_json

    log = logging.getLogger("membrane")
    if not use_json(os.environ) and not any(isinstance(handler, Log) for handler in log.handlers):
        log.addHandler(Log())
    module, _, attribute = _COMMANDS[name][0].partition(":")
    alone, found = typer.Typer(), getattr(import_module(f"{__name__}.{module}"), attribute)
    if isinstance(found, typer.Typer):
        alone.add_typer(found, name=name)
    else:
        alone.command(name)(found)
    return get_group(alone).commands[name]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"membrane {version('membrane')}")
        raise typer.Exit


_Version = Annotated[bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")]


def _before_the_command(context: typer.Context, home: HomeOption = None, version: _Version = False) -> None:
    hand_down_home(context, home)


app = typer.Typer(
    cls=_Lazy,
    help="A refund desk that never pays twice. Start with `membrane demo`.",
    callback=_before_the_command,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name, (_, _summary) in _COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)  # Only listed. `_Lazy` runs the real one.


def main() -> None:
    """Exits with 1 if some input or a decision was refused, and with 2 for a wrong call or configuration."""
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="membrane")
    except MembraneError as error:
        logging.getLogger("membrane").error("%s", error)
        sys.exit(2 if isinstance(error, ConfigError | LookupError) else 1)
