"""A sample shop, in a home of its own. It ignores the environment, so it can reach no live service."""

import shlex
import shutil
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import typer

from membrane.bootstrap import Services
from membrane.cli.options import AsJson, HomeOption
from membrane.cli.output import print_cases, say
from membrane.cli.run import submit_all
from membrane.desk import Desk
from membrane.errors import ConfigError
from membrane.home import CONFIG
from membrane.intake.files import entries
from membrane.state.case import Case, Status
from membrane.tools.refund.links import links

SAMPLE = Path(__file__).parent.parent / "demo"

_RECENT_ORDER = ("#2026", "zoe@example.com")  # It is dated when the demo is set up, so that its windows are open.
_OTHERS = {"tasks": "tasks.jsonl", "research": "questions.jsonl", "chart_review": "charts"}


def demo(as_json: AsJson = False, home: HomeOption = None) -> None:
    """Run a sample shop in ./membrane-demo. It needs no key, and uses no live service."""
    from langsmith import tracing_context

    folder = home or Path("membrane-demo")
    _copy_sample(folder)
    with Services.open(folder, environ={}) as services, tracing_context(enabled=False):
        desk = Desk(services)
        batch = [*entries(folder / "forms.jsonl"), *entries(folder / "mail")]
        # Finance pays the first two, so that a finished refund is among the lanes.
        if not desk.payouts(batch=1):
            submit_all(desk, "refund", batch[:2])
            for row in desk.export_payouts():
                desk.close_payout(row.case, paid=True, by="the demo")
        cases, exit_status = submit_all(desk, "refund", batch)
        for graph, name in _OTHERS.items():
            more, status = submit_all(desk, graph, list(services.definition(graph).read_files([folder / name])))
            cases, exit_status = [*cases, *more], exit_status or status
        link = links(services.connectors).url(*_RECENT_ORDER, language="en")
    print_cases(cases, as_json=as_json)
    if not as_json:
        _suggest(folder, cases, link)
    raise typer.Exit(exit_status)


def _copy_sample(folder: Path) -> None:
    try:
        if (folder / CONFIG).exists() and (folder / CONFIG).read_bytes() == (SAMPLE / CONFIG).read_bytes():
            return
        if folder.exists() and any(folder.iterdir()):
            raise ConfigError(f"{folder} holds something other than the demo as it ships. Give a new --home.")
        shutil.copytree(SAMPLE, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        orders, day = folder / "orders.csv", datetime.now(UTC).date() - timedelta(days=3)
        orders.write_text(orders.read_text("utf-8").replace("THREE-DAYS-AGO", f"{day} 09:00:00 +0000"), "utf-8")
    except OSError as error:
        raise ConfigError(f"The demo can't be set up in {folder}: {error.strerror}.") from None


def _suggest(folder: Path, cases: list[Case], link: str) -> None:
    """Each line can be pasted as it is, whether or not the virtual environment is active."""
    called = sys.argv[0]
    membrane = "membrane" if shutil.which("membrane") or Path(called).name != "membrane" else shlex.quote(called)
    steps = ["serve --open", "inbox list"]
    for case in [case for case in cases if case.status is Status.NEEDS_APPROVAL][:1]:
        steps += [f"show {case.id}", f"inbox approve {case.id}"]
    for case in [case for case in cases if case.status is Status.NEEDS_REVIEW and case.suggestions][:1]:
        steps += [f"inbox answer {case.id} --clause {case.suggestions[0]}"]
    say(f"\nThe replies are in {folder / 'outbox'}. Run the demo again: nothing is paid or sent twice. Then try:\n")
    for step in [*steps, "payouts export"]:
        say(f"  {membrane} {step} --home {shlex.quote(str(folder))}")
    say("\nWhile it serves, return something as a customer would:\n")
    print(f"  {link}")
    say(f"\nFor your own shop: {membrane} init my-shop")
