"""Long-term memory: what graphs were allowed to remember, and reviewers' examples."""

import json
from collections.abc import Sequence
from typing import Annotated

import typer

from membrane import extras
from membrane.bootstrap import Services
from membrane.cli.options import AsJson, HomeOption, hand_down_home
from membrane.cli.output import say, table
from membrane.errors import ConfigError
from membrane.state.base import Json

app = typer.Typer(help="List, search and delete what is remembered.", callback=hand_down_home, no_args_is_help=True)

Graph = Annotated[str | None, typer.Option(help="Only this graph's.")]
Owner = Annotated[str | None, typer.Option(help='Only this requester\'s, or "the owner" or "the reviewers".')]


@app.command("list")
def list_(graph: Graph = None, owner: Owner = None, as_json: AsJson = False, home: HomeOption = None) -> None:
    """List the entries, each with the case that it came from and who approved it."""
    with Services.open(home) as services, services.db.read() as tx:
        _print([entry.plain() for entry in tx.memory.where(**_scope(services, graph, owner))], as_json)


@app.command()
def search(
    query: str,
    graph: Graph = None,
    owner: Owner = None,
    limit: Annotated[int, typer.Option(min=1, max=1000)] = 10,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Find the entries that are nearest in meaning."""
    from membrane.judges.embedded.minilm import ModelUnavailable

    extras.require("embedded", "A search by meaning")
    with Services.open(home) as services:
        try:
            found = services.connectors.store().nearest(query, **_scope(services, graph, owner))[:limit]
        except ModelUnavailable:
            raise ConfigError("A search needs the embedded model. `membrane memory list` works without it.") from None
    _print([{**entry.plain(), "score": round(score, 3)} for entry, score in found], as_json)


@app.command()
def delete(entry: str, home: HomeOption = None) -> None:
    """Delete one entry, at once. Its case's record still has the words."""
    with Services.open(home) as services, services.db.write() as tx:
        if not tx.memory.remove(entry):
            raise ConfigError(f"There is no entry {entry!r}. `membrane memory list` shows them.")
    say("Deleted.")


def _scope(services: Services, graph: str | None, owner: str | None) -> Json:
    """A graph that has left the configuration may still have entries."""
    with services.db.read() as tx:
        if graph and graph not in dict(tx.memory.scopes()):
            services.known(graph)
    return {"graph": graph, "owner": owner and owner.strip().lower()}


def _print(entries: Sequence[Json], as_json: bool) -> None:
    if as_json:
        print("".join(f"{json.dumps(entry)}\n" for entry in entries), end="")
    elif entries:
        table(("Entry", "Graph", "Owner", "Case", "Approved by", "Text"), map(_row, entries))
    else:
        say("Nothing is remembered here.")


def _row(entry: Json) -> list[str]:
    text = ": ".join(filter(None, [entry["label"], " ".join(entry["text"].split())]))
    return [*(entry[name] for name in ("id", "graph", "owner", "case", "by")), text]
