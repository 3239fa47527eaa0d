"""Cases, for other tools."""

import json
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from membrane.bootstrap import Services
from membrane.cli.files import check_writable, writing
from membrane.cli.options import HomeOption
from membrane.cli.output import warn
from membrane.errors import ConfigError
from membrane.home import CONFIG
from membrane.operations.evaluation import records
from membrane.state.base import Json
from membrane.state.case import Status
from membrane.tracing.masks import Mask

_SAMPLE = 1000
_ALLOW = "name the graph in allow_exports under [privacy] in membrane.toml"


class Format(StrEnum):
    cases = "cases"
    langsmith = "langsmith"


def export(
    out: Annotated[Path | None, typer.Option(help="The file to write. Else standard output.")] = None,
    shape: Annotated[
        Format | None,
        typer.Option("--format", case_sensitive=False, help="Whole records (the default), or a data set's examples."),
    ] = None,
    sample: Annotated[int | None, typer.Option(min=1, help=f"At most this many. Else {_SAMPLE:,}.")] = None,
    seed: Annotated[int, typer.Option(help="The same seed draws the same sample.")] = 0,
    everything: Annotated[bool, typer.Option("--all", help="Every case, and no sample.")] = False,
    graph: Annotated[str | None, typer.Option(help="Only this graph's cases.")] = None,
    status: Annotated[list[Status] | None, typer.Option(case_sensitive=False, help="Only these.")] = None,
    mask: Annotated[bool, typer.Option(help="Mask addresses, phones and cards. Secrets always are.")] = True,
    upload: Annotated[str | None, typer.Option(metavar="NAME", help="Add them to this LangSmith data set.")] = None,
    home: HomeOption = None,
) -> None:
    """Write a masked sample of the cases as JSON Lines, or as a LangSmith data set."""
    if everything and sample:
        raise ConfigError("Give --all or --sample, not both.")
    if upload is not None and (shape is Format.cases or not upload.strip()):
        raise ConfigError("--upload takes a data set's name, and always uses --format langsmith.")
    dataset = shape is Format.langsmith or bool(upload)
    with Services.open(home) as services:
        if graph and not services.may_export(services.known(graph)):
            raise ConfigError(f"The cases of {graph} are private. To export them, {_ALLOW}.")
        if out:
            own = [services.home.folder / name for name in (CONFIG, services.settings.orders.file) if name]
            check_writable(out, [*own, *services.home.storage.glob("*.db")])
        size = None if everything else sample or _SAMPLE
        chosen = records.choose(
            services.db,
            cache(services.may_export),
            graph=graph,
            statuses=status or None,
            decided=dataset,
            size=size,
            seed=seed,
        )
        masked, shaped = Mask(services.environ, identifiers=mask), records.example if dataset else records.record

        def lines() -> Iterator[Json]:
            for case in chosen.cases:
                with services.db.read() as tx:
                    line = shaped(tx, tx.cases.get(case))
                yield masked(line)

        if out or not upload:
            with writing(out) if out else nullcontext(sys.stdout) as file:
                file.writelines(f"{json.dumps(line)}\n" for line in lines())
        if upload and chosen.cases:
            from membrane.operations.evaluation.upload import upload as send

            warn(f"New in the data set {upload!r}: {send(upload.strip(), lines(), services.environ):,}.")

    how = "Masking goes by patterns, and misses names." if mask else "Only secrets are masked."
    warn(f"Exported {len(chosen.cases):,} of {chosen.of:,} {'decided ' * dataset}cases. {how}")
    if chosen.private:
        warn(f"Private cases that were left out: {chosen.private:,}. To export them, {_ALLOW}.")
