"""Checks every part of a home and changes nothing: no case, no table, no mail and no payment."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from membrane.bootstrap import Services, witness_of
from membrane.checkpoints.checkpointer import check_file
from membrane.checkpoints.database import SQLITE_FILE, Database
from membrane.checkpoints.identity import JOURNAL
from membrane.errors import ConfigError, MembraneError
from membrane.home import Home
from membrane.operations.mail_checks import check_mailbox, check_replies
from membrane.runtime.declarations import Check
from membrane.state.case import IN_THE_INBOX, Status
from membrane.state.health import Health, Remarks
from membrane.tools.connectors import NoKeys


class Remark(NamedTuple):
    part: str
    state: Health
    text: str


def examine(
    home: Home, environ: Mapping[str, str], orders: Path | None, only: Collection[str] = ()
) -> Iterator[Remark]:
    with Services.dry(home, environ, orders=orders) as services:
        checks: list[tuple[str, Check]] = [
            ("configuration", lambda _: _configuration(services)),
            ("database", lambda _: _database(home, environ.get("MEMBRANE_DATABASE_URL") or None)),
            ("mailbox", check_mailbox),
            ("replies", check_replies),
        ]
        for graph in (graph for graph in services.graphs if graph in services.kinds_in_use or orders):
            try:
                checks += [check for check in services.declared(graph).checks.items() if check not in checks]
            except ConfigError as error:
                yield Remark(graph, "failed", str(error))
        checks = [check for check in checks if check[0] in only or not only]
        parts = [part for part, _ in checks]
        for part, check in sorted(checks, key=lambda check: parts.index(check[0])):
            try:
                yield from (Remark(part, state, text) for state, text in check(services.connectors))
            except MembraneError as error:
                yield Remark(part, "failed", str(error))


def _configuration(services: Services) -> Remarks:
    settings = services.settings
    services.home.examples()
    with Services.dry(services.home, NoKeys()) as keyless:
        for graph in keyless.graphs:
            keyless.definition(graph)
    if settings.shop.email.endswith(".example") and settings.smtp:
        yield "warning", f"Replies come from {settings.shop.email}. Set your own email under [shop]."
    can_verify = settings.forms.signed_in or settings.mail.trusted_receiver
    if settings.autonomy == "auto" and not can_verify and (settings.is_a_shop or settings.graphs):
        which = "only requests from the returns page run" if settings.portal else "nothing runs"
        yield "warning", f"No sender can be verified, so {which} alone. Set signed_in or trusted_receiver."


def _database(home: Home, url: str | None) -> Remarks:
    if not url and not os.access(home.storage if home.storage.exists() else home.folder, os.W_OK):
        raise ConfigError(f"{home.storage} can't be written. Change its permissions, or choose another home.")
    if not (url or (home.storage / SQLITE_FILE).exists() or (home.folder / JOURNAL).exists()):
        yield "ok", "SQLite. The first run creates it."
        return
    witness = witness_of(home.folder, home.settings.shop)
    with closing(Database(home.storage, url, witness=witness, upgrade=False)) as db:
        check_file(db)
        kind = "Postgres" if url else "SQLite"
        if not db.was_current:
            yield "ok", f"{kind}. The next command creates or upgrades its tables."
            return
        with db.read() as tx:
            if why := witness.trouble(tx.session):
                raise ConfigError(f"This home moves no money for now. {why} Run `membrane reconcile`.")
            yield "ok", f"{kind}. Cases that wait for a person: {tx.cases.count(IN_THE_INBOX)}."
            if running := tx.cases.count([Status.RUNNING]):
                yield "warning", f"Unfinished cases: {running}. Run `membrane sweep`."
            if why := tx.home_values.why_paused():
                yield "failed" if tx.lost.is_unreconciled else "warning", why
    if not os.access(home.folder, os.W_OK):
        yield "warning", f"{home.folder} can't be written, so it keeps no journal, and may not notice a wrong database."
