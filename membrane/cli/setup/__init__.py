"""The questions of `membrane init`. Each answer is tried as `doctor` would, and no secret is written down."""

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit
import typer

from membrane.bootstrap import Services
from membrane.cli.backtest import backtest
from membrane.cli.doctor import print_remark
from membrane.cli.output import say
from membrane.cli.policy.drafts import draft
from membrane.cli.setup import questions
from membrane.cli.sign_in import consent_to
from membrane.cli.toml_edits import put_into
from membrane.errors import MembraneError
from membrane.home import CONFIG, Home
from membrane.intake.mail import MAX_MAIL_BYTES
from membrane.operations.doctor import examine
from membrane.settings import Settings
from membrane.state.base import Json

_A_FEW = 10
# Each with the parts of `doctor` that try its answers.
_STEPS: list[tuple[str, Callable[[Settings], Json], Sequence[str]]] = [
    ("Your shop", questions.shop, ["configuration"]),
    ("Orders", questions.orders, ["orders"]),
    ("Mailbox", questions.mailbox, ["mailbox", "replies"]),
    ("Model", questions.model, ["model"]),
    ("Payer", questions.payer, ["payer"]),
]


def set_up(folder: Path, *, is_again: bool) -> None:
    before, home = dict(os.environ), shlex.quote(str(folder))
    say(f"Your answers go into {folder / CONFIG}, where you can change them. No mail is sent, and nothing is paid.")
    try:
        for title, ask, parts in _STEPS:
            say(f"\n{title}", "bold")
            questions.earlier.clear()
            is_settled = is_again and not typer.confirm("Answer this part anew?", False)
            while not is_settled:
                is_settled = _step(folder, ask, parts)
        say("\nA first try", "bold")
        _try_out(folder)
    except (typer.Abort, KeyboardInterrupt):
        say(f"\nThe parts that you finished are saved. To go on, run: membrane init {home} --questions")
        raise typer.Exit(130) from None
    has_its_own_policy = False
    with suppress(typer.Abort):  # All that it needs to run is saved by now.
        say("\nYour policy", "bold")
        while not _step(folder, questions.return_address, ["configuration"]):
            pass
        has_its_own_policy = _draft_the_policy(folder)
    example = f"The refund policy in {folder / CONFIG} is only an example, so put yours in its place. Then run:"
    say(f"\n{'Now run:' if has_its_own_policy else example}\n")
    for name in (name for name, value in os.environ.items() if before.get(name) != value):
        say(f"  export {name}=…   # as you typed it here; it has not been saved")
    say(f"  export MEMBRANE_HOME={home}\n  membrane doctor\n  membrane serve --open")
    if Home.open(folder, {}).settings.imap:
        say("\nFrom then on, customers who write get mail from Membrane.")


def _step(folder: Path, ask: Callable[[Settings], Json], parts: Sequence[str]) -> bool:
    """Whether it is settled. Answers that are not kept leave no trace."""
    config, environ, choice = folder / CONFIG, dict(os.environ), "skip"
    saved = config.read_bytes()
    try:
        if not (answers := ask(Home.open(folder, {}).settings)):
            choice = "keep"
            return True
        put_into(document := tomlkit.parse(saved), answers)
        config.write_text(document.as_string(), encoding="utf-8")
        try:
            home = Home.open(folder, {})
        except MembraneError as error:
            say(str(error).removeprefix(f"{config.resolve()}: "), "red")
            choice = questions.one_of("Answer again, or skip this", "again", "skip")
        else:
            what_now = "Answer again, keep these answers to mend later, or skip this"
            choice = "keep" if _works(home, answers, parts) else questions.one_of(what_now, "again", "keep", "skip")
        return choice != "again"
    finally:
        if choice != "keep":
            config.write_bytes(saved)
            os.environ.clear()
            os.environ.update(environ)


def _works(home: Home, answers: Json, parts: Sequence[str]) -> bool:
    try:
        if answers.get("oauth"):
            consent_to(home, paste=not typer.confirm("Does your browser run on this machine?", True))
        remarks = list(examine(home, os.environ, None, parts))
    except MembraneError as error:
        print_remark(parts[0], "failed", str(error))
        return False
    for remark in remarks:
        print_remark(*remark)
    return all(remark.state != "failed" for remark in remarks)


def _draft_the_policy(folder: Path) -> bool:
    """Whether the owner has adopted a draft. Only a chat model can make one."""
    before = Home.open(folder, {}).settings
    if not (before.models.small or before.models.strong):
        return False
    if page := questions.path("Your returns policy as a file, for the model to draft rules from (Enter skips this)"):
        try:
            draft(page, home=folder)
        except MembraneError as error:
            say(f"{error} `membrane policy draft` can try again.", "red")
    return Home.open(folder, {}).settings != before


def _try_out(folder: Path) -> None:
    home = Home.open(folder, {})
    say("A backtest decides old mails, and compares that with what your staff refunded.")
    export = (
        None if home.settings.orders.file else questions.path("An export of your orders (Enter skips the backtest)")
    )
    if not (export or home.settings.orders.file):
        return
    with TemporaryDirectory() as scratch, suppress(typer.Exit):
        try:
            if home.settings.imap and typer.confirm(f"Try the mailbox's latest {_A_FEW} mails?", True):
                mails = _save_latest(home, Path(scratch))
            else:
                mails = questions.path("A file or folder with a few old mails (Enter skips the backtest)")
            if mails:
                backtest([mails], orders=export, home=folder)
        except MembraneError as error:
            say(f"{error} `membrane backtest` can try again.", "red")


def _save_latest(home: Home, scratch: Path) -> Path | None:
    with Services.dry(home, os.environ) as services, services.connectors.mailbox().open() as mailbox:
        latest = mailbox.after(0)[-_A_FEW:]
        for uid in latest:
            (scratch / f"{uid}.eml").write_bytes(mailbox.mail(uid, most=MAX_MAIL_BYTES + 1) or b"")
    if not latest:
        say("The mailbox is empty.")
    return scratch if latest else None
