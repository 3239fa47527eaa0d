"""`membrane policy draft`: a model reads the shop's policy page, code checks its draft, and the owner adopts it."""

import os
import sys
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import tomlkit
import typer
from pydantic import ValidationError

from membrane.bootstrap import Services
from membrane.cli.options import HomeOption
from membrane.cli.output import say
from membrane.cli.policy.printing import print_policy
from membrane.cli.toml_edits import put_into
from membrane.errors import ConfigError, InputError, MembraneError
from membrane.home import CONFIG, Home, read_toml
from membrane.policy.refund import drafting, examples
from membrane.policy.refund.drafting import CheckedDraft, PolicyDraft
from membrane.policy.sentences import sentences
from membrane.settings import Settings
from membrane.state.base import Json, explain
from membrane.state.refund.order import Order
from membrane.tools.documents import texts_of
from membrane.tools.refund import connect
from membrane.tools.refund.exports import read_export
from membrane.tools.refund.readable import readable

DRAFT = "policy.draft.toml"
_LONGEST_PAGE = 30_000  # Characters.
_SAMPLED, _MOST_NAMED = 20_000, 80  # Orders that are read for the model's facts, and values of each kind in those.
_IN_ONE_LINE = ("when", "fee", "label_fee")


def draft(
    file: Annotated[Path | None, typer.Argument(help="Your policy page, as text, Markdown, HTML or PDF.")] = None,
    adopt: Annotated[bool, typer.Option("--adopt", help="Adopt it unasked. With no file, the saved draft.")] = False,
    home: HomeOption = None,
) -> None:
    """Have the model turn your policy page into rules. Nothing changes until you adopt them."""
    opened = Home.open(home, os.environ)
    saved = opened.folder / DRAFT
    if file:
        saved.write_text(tomlkit.dumps(_tidy(_drafted(opened, file))), encoding="utf-8")
    elif not (adopt and saved.exists()):
        raise ConfigError("Name your policy page, as in: membrane policy draft returns.html")
    if adopt or (sys.stdin.isatty() and typer.confirm(f"\nPut this into {CONFIG}?", False)):
        _adopt(opened, saved)
    else:
        say(f"\nNothing has changed. The draft is in {saved}, where you can edit it.")
        say("To adopt it, run: membrane policy draft --adopt")


def _drafted(home: Home, file: Path) -> Json:
    try:
        text = "\n\n".join(readable(text) for _, text in texts_of(file.resolve(), file.resolve().parent))
    except InputError as error:
        raise InputError(f"{file}: {error if file.exists() else 'There is no such file.'}") from None
    if not 0 < len(text.strip()) <= _LONGEST_PAGE:
        raise InputError(f"{file} must have between 1 and {_LONGEST_PAGE:,} characters of text.")
    page = sentences(text)
    with Services.dry(home, os.environ) as services:
        if services.connectors.model_name is None:
            raise ConfigError("A draft needs a chat model. Set small under [models], or write the rules by hand.")
        asked = drafting.question(page, home.settings, [*_facts(services)])
        verdict, today = services.connectors.judge("strong").ask(asked), services.db.now().date()
    if verdict.failure:
        raise InputError(f"The model gave no draft. {verdict.failure.text}")
    said = PolicyDraft.model_validate(verdict.output)
    checked = drafting.check(said, page, read_toml(home.folder / CONFIG))
    print_policy(checked.settings)
    if worked := [*examples.for_each_rule(checked.settings.refund, today, home.settings.shop.timezone)]:
        say("\nWorked examples, one for each rule", "bold")
    for claim, outcome in worked:
        say(f"\n{claim}\n  {outcome}")
    _print_the_rest(said, checked, page)
    return checked.changes


def _facts(services: Services) -> Iterator[str]:
    """What a rule can test, as the export has it. Nothing of any customer is among that."""
    settings, seen = services.settings, dict[str, Counter[str]]()
    placed: list[datetime] = []
    with suppress(MembraneError):
        name = connect.source_name(services.connectors)
        path = services.home.folder / name.removeprefix("file:")
        orders = read_export(path, settings.orders, settings.shop.timezone) if name.startswith("file:") else ()
        for order in (each for each in islice(orders, _SAMPLED) if isinstance(each, Order)):
            placed += filter(None, [order.placed_at])
            found = {
                "Currencies": [order.currency],
                "Countries": [order.country],
                "Shipping methods": [order.shipping_method],
                "Tags": [tag for tags in order.tags.values() for tag in tags],
                "SKUs": [f"{line.sku} ({line.name[:50]})" for line in order.lines],
            }
            for kind, values in found.items():
                seen.setdefault(kind, Counter()).update(filter(None, values))
    yield f"Its time zone is {settings.shop.timezone}. It is about {max(placed, default=services.db.now()):%B %Y}."
    for kind, counts in seen.items():
        yield f"{kind}: {'; '.join(sorted(value for value, _ in counts.most_common(_MOST_NAMED))) or '(none)'}"


def _print_the_rest(said: PolicyDraft, checked: CheckedDraft, page: Sequence[str]) -> None:
    why = {gap.sentence: gap.why for gap in said.cannot_say if 0 < gap.sentence <= len(page)}
    for cited, problem in checked.refused:
        why |= {n: f"The model's setting for this was left out. {problem}" for n in cited if 0 < n <= len(page)}
    if why:
        say("\nThe desk will not keep to these sentences, or not to all that they say", "bold")
    for number in sorted(why):
        say(f"\n“{page[number - 1]}”\n  {why[number]}")
    if rest := [text for number, text in enumerate(page, 1) if number not in checked.covered and number not in why]:
        say("\nNo setting comes from these sentences either. See that none of them needs one.\n", "bold")
        say("\n".join(f"  {text}" for text in rest))


def _adopt(home: Home, saved: Path) -> None:
    """The draft's rules and delivery times take the place of any earlier ones. All else stays, comments too."""
    config = home.folder / CONFIG
    before = config.read_bytes()
    put_into(document := tomlkit.parse(before), _tidy(read_toml(saved)))
    try:
        text = document.as_string()
        Settings.model_validate(tomllib.loads(text))
    except ValidationError as error:
        raise ConfigError(f"{saved} can't be adopted: {explain(error, Settings)}") from None
    config.with_suffix(".toml.before").write_bytes(before)
    config.write_text(text, encoding="utf-8")
    saved.unlink()
    say(f"\nIt is in {config}. The file as it was is {CONFIG}.before.")


def _tidy(value: Any, key: str = "") -> Any:
    """A rule's tests and sums each stand on one line, as a person would write them."""
    if isinstance(value, list):
        return [*map(_tidy, value)]
    if isinstance(value, dict):
        return _one_line(value) if key in _IN_ONE_LINE else {name: _tidy(each, name) for name, each in value.items()}
    return value


def _one_line(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({name: _one_line(each) for name, each in value.items()})
    return table
