"""The skills that a home's `[tasks]` gives."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from membrane.state.health import Remarks
from membrane.tools.connectors import Connectors
from membrane.tools.shop_database import ShopDatabase
from membrane.tools.tasks.api import api_tool
from membrane.tools.tasks.mail import mail_tools
from membrane.tools.tasks.queries import Queries
from membrane.tools.tiers import EffectTool, Tool

_DATABASE_URL = "MEMBRANE_TASKS_DATABASE_URL"


def skills(home: Connectors) -> Iterator[Tool | EffectTool]:
    settings = home.settings.tasks
    yield from mail_tools(home.settings, home.mailer())
    if settings.database:
        yield from Queries(settings.database, partial(_database, home)).all()
    for name, endpoint in settings.endpoints.items():
        token = partial(home.secret, endpoint.token_env or "", f"[tasks.endpoints.{name}]")
        yield api_tool(name, endpoint, token, home.outgoing())


def environment(home: Connectors) -> str:
    return home.environ.get("MEMBRANE_ENVIRONMENT", "").strip().lower() or home.settings.tasks.environment


def check(home: Connectors) -> Remarks:
    """No endpoint is called."""
    settings = home.settings.tasks
    for name, endpoint in settings.endpoints.items():
        if endpoint.token_env:
            home.secret(endpoint.token_env, f"[tasks.endpoints.{name}]")
    if settings.endpoints:
        yield "ok", f"Endpoints: {len(settings.endpoints)}. Each has the token that it needs."
    if settings.database:
        _database(home).select("SELECT 1", {}, "a trial query")
        yield "ok", "The database answers."


def _database(home: Connectors) -> ShopDatabase:
    def connect() -> ShopDatabase:
        rules = home.settings.tasks.database
        assert rules
        url = f"sqlite:///{home.folder / rules.file}" if rules.file else home.secret(_DATABASE_URL, "[tasks.database]")
        named = "[tasks.database] file" if rules.file else _DATABASE_URL
        return home.keep_open(closing(ShopDatabase(url, rules.timeout, named)))

    return home.once("task database", connect)
