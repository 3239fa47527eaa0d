"""Checks every part of a home and changes nothing: no case, no table, no mail and no payment."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from membrane.bootstrap import Services
from membrane.checkpoints.database import Database
from membrane.checkpoints.marks import PAUSED
from membrane.errors import ConfigError, MembraneError
from membrane.home import Home
from membrane.policy.refund.claims import question
from membrane.policy.refund.pricing import discrepancy
from membrane.state.case import IN_THE_INBOX, Status
from membrane.state.refund.order import Line, Order
from membrane.state.request import Request
from membrane.tools.mail import SmtpMailer
from membrane.tools.refund.exports import read_export
from membrane.tools.refund.sources.sql import SqlSource
from membrane.tools.refund.stripe import StripePayer

State = Literal["ok", "warning", "failed"]
Remarks = Iterator[tuple[State, str]]


class Remark(NamedTuple):
    part: str
    state: State
    text: str


def examine(home: Home, environ: Mapping[str, str], orders: Path | None) -> Iterator[Remark]:
    with Services.dry(home, environ, orders=orders) as services:
        checks: dict[str, Callable[[Services], Remarks]] = {
            "configuration": _configuration,
            "database": lambda _: _database(home, environ.get("MEMBRANE_DATABASE_URL") or None),
            "orders": _orders,
            "model": _model,
            "mailbox": _mailbox,
            "replies": _replies,
            "payer": _payer,
            "tasks": _tasks,
        }
        for part, check in checks.items():
            try:
                for state, text in check(services):
                    yield Remark(part, state, text)
            except MembraneError as error:
                yield Remark(part, "failed", str(error))


def _configuration(services: Services) -> Remarks:
    settings = services.settings
    services.home.templates()
    services.home.examples()
    if not settings.refund.clauses:
        raise ConfigError("The policy has no clause. Add one as [refund.clauses.ID]; `membrane init` shows six.")
    yield "ok", f"{len(settings.refund.clauses)} clauses, at the {settings.autonomy} level."
    if settings.shop.email.endswith(".example") and settings.smtp:
        yield "warning", f"Replies come from {settings.shop.email}. Set your own email under [shop]."
    if settings.autonomy == "auto" and not (settings.forms.signed_in or settings.mail.trusted_receiver):
        yield "warning", "No sender can be verified, so nothing runs alone. Set signed_in or trusted_receiver."
    if settings.autonomy == "auto" and not settings.refund.auto_limit:
        yield "warning", "No refund runs alone until you set auto_limit under [refund]."


def _database(home: Home, url: str | None) -> Remarks:
    if not url and not os.access(home.storage if home.storage.exists() else home.folder, os.W_OK):
        raise ConfigError(f"{home.storage} can't be written. Change its permissions, or choose another home.")
    if not url and not (home.storage / "membrane.db").exists():
        yield "ok", "SQLite. The first run creates it."
        return
    with closing(Database(home.storage, url, upgrade=False)) as db:
        kind = "Postgres" if url else "SQLite"
        if not db.was_current:
            yield "ok", f"{kind}. The next command creates or upgrades its tables."
            return
        with db.read() as tx:
            yield "ok", f"{kind}. Cases that wait for a person: {tx.cases.count(IN_THE_INBOX)}."
            if running := tx.cases.count([Status.RUNNING]):
                yield "warning", f"Unfinished cases: {running}. Run `membrane sweep`."
            if pause := tx.marks.get(PAUSED):
                yield "warning", f"{pause['by']} paused the desk. `membrane resume` carries on."


def _orders(services: Services) -> Remarks:
    name = services.source_name()
    source = services.source(name)
    if isinstance(source, SqlSource):
        source.ping()
        yield "ok", "The query runs, and gives the columns that are needed."
    elif name == "shopify":
        services.shopify().ping()
        yield "ok", "Shopify answers."
    else:
        export = _export(services)
        yield "ok", f"{export.orders:,} orders in {export.path}."
        if problems := export.problems:
            yield "warning", f"Requests about {len(problems):,} of them will go to a person. The first is {problems[0]}"


@dataclass
class _Export:
    path: Path
    orders: int = 0
    readable: int = 0
    by_stripe: int = 0
    problems: list[str] = field(default_factory=list)


def _export(services: Services) -> _Export:
    def read() -> _Export:
        export = _Export(services.home.folder / services.source_name().removeprefix("file:"))
        for order in read_export(export.path, services.settings.orders, services.settings.shop.timezone):
            export.orders += 1
            export.readable += isinstance(order, Order)
            export.by_stripe += isinstance(order, Order) and StripePayer.pays(order)
            if problem := discrepancy(order) if isinstance(order, Order) else order.problem:
                export.problems.append(f"{order.number}: {problem}")
        return export

    return services.once("checked export", read)


def _model(services: Services) -> Remarks:
    if services.model_name is None:
        yield "ok", "None is set, so a person decides free text. To change that, set small under [models]."
        return
    text = "The mug arrived broken, and I would like a refund."
    request = Request(id="1", sender="", channel="form", verified=False, received_at=services.db.now(), text=text)
    mug = Line(sku="MUG", name="Mug", quantity=1, price=1)
    order = Order(number="1", email="", currency="USD", lines=(mug,), subtotal=1, total=1)
    try:
        verdict = services.judge("small").ask(question([request], order, services.settings.refund))
    except MembraneError as error:
        raise ConfigError(f"{error} Check OPENAI_API_KEY, OPENAI_BASE_URL and the model's name.") from None
    if verdict.failure:
        raise ConfigError(f"{verdict.failure.text} Choose a model with structured output, or raise max_tokens.")
    yield "ok", f"{services.model_name} answered a made-up request in the right shape."


def _mailbox(services: Services) -> Remarks:
    if not (imap := services.settings.imap):
        yield "ok", "None is set, so requests come from files."
        return
    with services.mailbox().open():
        yield "ok", f"{imap.folder} opens, read-only."
    if not services.settings.mail.trusted_receiver:
        yield "warning", "No mail counts as verified until you set trusted_receiver under [mail]."


def _replies(services: Services) -> Remarks:
    mailer = services.mailer()
    if isinstance(mailer, SmtpMailer):
        mailer.ping()
        yield "ok", "The SMTP server lets us in. Nothing was sent."
    else:
        yield "ok", "They are saved in outbox/, and not sent. To send them, add [smtp]."


def _payer(services: Services) -> Remarks:
    for payer in services.payers():
        if isinstance(payer, StripePayer):
            payer.ping()
            yield "ok", "Stripe accepts the key."
    if services.settings.shopify:
        yield from (("warning", warning) for warning in services.shopify().ping())
        yield "ok", "Shopify allows refunds."
    if not (services.settings.stripe or services.settings.shopify):
        yield "ok", "Refunds go on the payout list, for finance to pay."
        return
    with suppress(ConfigError):  # The check of the orders has said so.
        if services.source_name().startswith("file:"):
            yield _shares(_export(services), stripe=bool(services.settings.stripe))


def _shares(export: _Export, *, stripe: bool) -> tuple[State, str]:
    by_stripe = export.by_stripe * stripe
    rest = export.readable - by_stripe
    text = f"Of the export's orders, Stripe would take {by_stripe:,}, and the payout list {rest:,}."
    why = (
        "Stripe needs a Payment Reference like pi_…, ch_… or py_…, and Shopify pays only orders that are read from it."
    )
    return ("warning", f"{text} {why}") if rest else ("ok", text)


def _tasks(services: Services) -> Remarks:
    """No endpoint is called."""
    tools, settings = services.definition("tasks").shell.executor.tools, services.settings.tasks
    yield "ok", f"{len(tools)} skills, and the templates load."
    for name, endpoint in settings.endpoints.items():
        if endpoint.token_env:
            services.secret(endpoint.token_env, f"[tasks.endpoints.{name}]")
    if settings.database:
        services.task_database().select("SELECT 1", {}, "a trial query")
        yield "ok", "The database answers."
