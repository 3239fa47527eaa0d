"""`membrane surface`. It reads only the configuration, so it runs in CI with no key and no database."""

import os
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from membrane.bootstrap import Services
from membrane.cli.options import AsJson, HomeOption
from membrane.cli.output import say, warn
from membrane.errors import ConfigError
from membrane.home import Home
from membrane.reports.surface import FlowChart, growth
from membrane.state.surface import Surface
from membrane.tools.connectors import NoKeys


def surface(
    graph: Annotated[str, typer.Argument(help="The graph to report on.")] = "refund",
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Draw it instead.")] = False,
    save: Annotated[bool, typer.Option("--save", help="Save it, for --check.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 if it has grown since it was saved.")] = False,
    file: Annotated[Path | None, typer.Option(help="Where it is saved. Else GRAPH.surface.json in the home.")] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Report how far a model's word reaches under this configuration."""
    opened = Home.open(home, os.environ)
    file = file or opened.folder / f"{graph}.surface.json"
    saved = _saved(file) if check else None
    # CI seldom has the MEMBRANE_MODEL that production has.
    found = _chart(opened, graph, assume_chat_model=bool(saved and saved.chat_model))
    now = found.surface()
    grown = list(growth(saved, now)) if saved else []
    if mermaid or as_json:
        print(found.mermaid() if mermaid else now.model_dump_json())
    else:
        _describe(now)
    if grown:
        warn("\n".join(["", f"The surface has grown since {file} was saved:", *grown]))
        raise typer.Exit(1)
    if save:
        try:
            file.write_text(now.model_dump_json(indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"{file} can't be written: {error.strerror}.") from None
        warn(f"Saved as {file}.")


def _chart(home: Home, graph: str, *, assume_chat_model: bool) -> FlowChart:
    from membrane.runtime.flow_chart import flow_chart

    environ = NoKeys(MEMBRANE_MODEL=os.environ.get("MEMBRANE_MODEL", ""))
    with Services.dry(home, environ) as services:
        chat_model = assume_chat_model or services.connectors.model_name is not None
        public = bool(home.settings.portal) and graph in ("refund", "support")
        return flow_chart(services.definition(graph), chat_model=chat_model, public=public)


def _saved(file: Path) -> Surface:
    try:
        return Surface.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        raise ConfigError(f"{file} holds no saved surface. Make one with `membrane surface --save`.") from None


def _describe(found: Surface) -> None:
    say(f"The {found.graph} graph calls a model in: {', '.join(found.models) or 'no node'}.", "bold")
    for node, reach in found.models.items():
        say(f"\n{node} calls a model. Before a person sees the case, its output", "bold")
        say(f"  can sway     {', '.join(reach.sways) or 'no edge'}")
        say(f"  can lead to  {', '.join(f'{tool} (tier {tier})' for tool, tier in reach.tools.items()) or 'no tool'}")
        say(f"  Unknown lane: {'yes' if reach.unknown_lane else 'NONE'}")
        say(f"  Acting nodes reached past every permit and gate: {', '.join(reach.skips_grant) or 'none'}")
    money = " or ".join(f"{amount} {currency}" for currency, amount in found.most_money.items())
    say(f"\nThe most that one wrong verdict can move: {money or 'nothing, without a person'}")
    if found.most_money:
        say(f"  under: {', '.join(found.unattended)}")
    for currency, most in found.lying_customer.items():
        own, daily = (
            f"{cap} {currency}" if cap is not None else "NO LIMIT" for cap in (most.in_a_period, most.all_in_a_day)
        )
        say(f"The most that a customer who lies on the returns page can move: {most.at_once} {currency} at once")
        say(f"  in {most.days} days: {own}. All customers together, in a day: {daily}")
    say(f"Nodes that could reach an effect without the executor: {', '.join(found.outside_shell) or 'none'}")
