"""What a change of policy or model would have done to the cases on record."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from membrane.bootstrap import Services
from membrane.cli.options import AsJson, HomeOption
from membrane.cli.output import table, warn
from membrane.errors import ConfigError
from membrane.state.base import Json
from membrane.state.case import CaseRow
from membrane.state.money import Money
from membrane.state.ruling import Outcome

if TYPE_CHECKING:
    from membrane.operations.replay.rehearsal import Replayed


def replay(
    names: Annotated[list[str] | None, typer.Argument(metavar="[CASE]...", help="Else every case.")] = None,
    policy: Annotated[Path | None, typer.Option(help="Another membrane.toml, or only the keys that differ.")] = None,
    model: Annotated[str | None, typer.Option(help="Ask this model anew. Else the recorded replies stand.")] = None,
    graph: Annotated[str | None, typer.Option(help="Only this graph's cases.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=36_500, help="Only those of the last days.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Exit with 1 unless every decision is the same.")] = False,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Decide recorded cases again, and list what changes. Nothing is stored, paid or sent."""
    from membrane.operations.replay.rehearsal import Rehearsal, untried

    total, reworded, odd = 0, 0, []
    last: dict[str, Replayed] = {}  # A case pays once, however often it decides.
    with (
        Services.open(home) as real,
        Rehearsal.of(real, real.home.under(policy) if policy else real.home, model=model) as rehearsal,
    ):
        if model:
            rehearsal.check_model()
        left_out = list(untried(real.settings, rehearsal.settings, asks_anew=bool(model)))
        for replayed in rehearsal.replay(_chosen(real, names, graph and real.known(graph), days)):
            total, reworded = total + 1, reworded + replayed.reworded
            odd += [replayed] * (replayed.now != replayed.was)
            last.pop(replayed.case.id, None)
            if replayed.changed:
                last[replayed.case.id] = replayed
            if as_json:
                print(json.dumps(_line(replayed)))
    if not as_json:
        table(("Case", "Request", "Was", "Now", "Money"), map(_row, odd))
    _sum_up(total, odd, list(last.values()), reworded)
    for setting in left_out:
        warn(f"Not tried: {setting}")
    if check and not total:
        raise ConfigError("There is no recorded decision to check.")
    raise typer.Exit(int(check and bool(odd or reworded or left_out)))


def _chosen(services: Services, names: Sequence[str] | None, graph: str | None, days: int | None) -> Iterator[CaseRow]:
    with services.db.read() as tx:
        named = {case.id: case for case in map(tx.cases.find, names or ())}
        since = days and tx.now - timedelta(days=days)
    for case in named.values() or services.db.cases():
        if graph in (None, case.graph) and not (since and case.created_at < since):
            yield case


def _line(replayed: "Replayed") -> Json:
    case, was, now, lacking, reworded = replayed
    return {
        "case": case.id,
        "graph": case.graph,
        "request": case.request_id,
        "changed": replayed.changed,
        "was": _shown(was),
        "now": now and _shown(now),
        "lacking": lacking or None,
        "reworded": reworded,
        "moves": {money.currency: str(money.amount) for money in _moved([replayed])},
    }


def _shown(decision: Outcome) -> Json:
    money = decision.money
    amount = {"amount": money and str(money.amount), "currency": money and money.currency}
    return decision.model_dump(mode="json", exclude={"money"}) | amount


def _row(replayed: "Replayed") -> list[str]:
    was, now = str(replayed.was), str(replayed.now or f"Not replayed: the record lacks {replayed.lacking}.")
    if now == was:
        now += ", for another reason or with other details"
    return [replayed.case.id, replayed.case.request_id[:20], was, now, _signed(_moved([replayed]))]


def _sum_up(total: int, odd: Sequence["Replayed"], last: Sequence["Replayed"], reworded: int) -> None:
    changed = [replayed for replayed in odd if replayed.changed]
    warn(f"Decisions: {total:,}. Changed: {len(changed):,}. Not replayed: {len(odd) - len(changed):,}.")
    if moved := _moved(last):
        warn(f"The money that is proposed changes by {_signed(moved)}.")
    if reworded:
        warn(f"In {reworded:,} the prompt has changed, and the recorded reply stood in. --model NAME asks anew.")


def _moved(replays: Sequence["Replayed"]) -> list[Money]:
    sums: Counter[str] = Counter()
    for replayed in replays:
        for sign, money in ((-1, replayed.was.money), (1, replayed.now.money)) if replayed.now else ():
            if money:
                sums[money.currency] += sign * money.minor
    return [Money(minor=minor, currency=currency) for currency, minor in sorted(sums.items()) if minor]


def _signed(sums: Sequence[Money]) -> str:
    return ", ".join(f"{'+' * (money.minor > 0)}{money}" for money in sums)
