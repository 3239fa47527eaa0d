"""The one place where the parts are put together. LangGraph is imported only once a graph is needed."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Self, get_args

from membrane import extras
from membrane.checkpoints.database import SQLITE_FILE, Database
from membrane.checkpoints.identity import Owner
from membrane.checkpoints.level import LevelSetting
from membrane.checkpoints.witness import Witness
from membrane.errors import ConfigError
from membrane.home import OUTBOX, STORAGE, Home
from membrane.private import close_to_others
from membrane.runtime.declarations import Declare, declared_by, wordings
from membrane.runtime.loader import explained, load
from membrane.settings import Settings
from membrane.state.base import Json
from membrane.state.case import Autonomy, CaseRow
from membrane.state.request import Request
from membrane.state.settings import SHOP_GRAPHS, Shop
from membrane.state.tool_calls import TOOL_CALLS
from membrane.tools.authority import Rules
from membrane.tools.breaker import Breaker
from membrane.tools.colleagues import answer_by_hand
from membrane.tools.connectors import Connectors
from membrane.tools.executor import Executor
from membrane.tracing import Tracing

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from membrane.nodes.definition import Definition
    from membrane.runtime.compiling import Graph
    from membrane.runtime.remote import Remote
    from membrane.runtime.what_if import Foreseen
    from membrane.tools.alerts import Alerts

BUILT_IN = {
    name: f"membrane.graphs.{name}:build" for name in ("refund", "support", "tasks", "research", "chart_review")
}
_OF_AGENTS = {TOOL_CALLS: "membrane.graphs.tool_calls:build"}


def witness_of(home: Path, shop: Shop | None = None) -> Witness:
    return Witness(Owner(home, home / STORAGE / SQLITE_FILE, (shop.name, shop.email) if shop else ()))


def database_of(
    home: Path, environ: Mapping[str, str], clock: Callable[[], datetime] | None = None, shop: Shop | None = None
) -> Database:
    """The home's own, or else an error."""
    for folder in (STORAGE, OUTBOX):
        close_to_others(home / folder)
    return Database(home / STORAGE, environ.get("MEMBRANE_DATABASE_URL") or None, clock, witness=witness_of(home, shop))


class Services:
    """One home's database, connectors and graphs."""

    def __init__(self, connectors: Connectors, level: Autonomy | None = None) -> None:
        """`level` is for this process alone."""
        self.connectors = connectors
        self.db = connectors.db
        self.environ = connectors.environ
        self._once = connectors.once
        self._level = level
        with self.db.read() as tx:
            self._opened_at = LevelSetting(self.settings.autonomy).position(tx)
        tracing = Tracing(self.db, lambda: self.settings, self.environ, self.is_private)
        self.tracing = self.db.observer = connectors.keep_open(closing(tracing))

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None,
        *,
        autonomy: Autonomy | None = None,
        model: "BaseChatModel | None" = None,
        environ: Mapping[str, str] | None = None,
        clock: Callable[[], datetime] | None = None,
        **paths: str | os.PathLike[str] | None,
    ) -> Self:
        if autonomy not in (None, *get_args(Autonomy)):
            raise ConfigError(f"autonomy must be one of: {', '.join(get_args(Autonomy))}.")
        environ = dict(os.environ if environ is None else environ)
        opened = Home.open(home, environ)
        db = database_of(opened.folder, environ, clock, opened.settings.shop)
        LevelSetting(opened.settings.autonomy).catch_up(db)
        whole = {name: Path(path).expanduser().absolute() for name, path in paths.items() if path}
        return cls(Connectors(opened, db, environ, paths=whole, model=model, follows=True), autonomy)

    @classmethod
    @contextmanager
    def dry(cls, home: Home, environ: Mapping[str, str], **paths: Path | None) -> Iterator[Self]:
        """The same parts on a throwaway database, for looking at a home without touching it."""
        with (
            TemporaryDirectory() as folder,
            cls(Connectors(home, Database(Path(folder), None), environ, paths=paths)) as dry,
        ):
            yield dry

    def close(self) -> None:
        self.connectors.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def home(self) -> Home:
        return self.connectors.home

    @property
    def settings(self) -> Settings:
        return self.connectors.settings

    @property
    def level_setting(self) -> LevelSetting:
        return LevelSetting(self.settings.autonomy, self._level, self._opened_at)

    @property
    def graphs(self) -> dict[str, str]:
        """Each name, with where its `build` is."""
        return BUILT_IN | self.settings.graphs

    @property
    def kinds(self) -> dict[str, str]:
        """All that a case can belong to: the graphs that take requests, and the calls of a user's own agent."""
        return _OF_AGENTS | self.graphs

    @property
    def kinds_in_use(self) -> list[str]:
        """A home with no shop has no use for a shop's graphs."""
        shops = () if self.settings.is_a_shop else SHOP_GRAPHS
        return [kind for kind in self.kinds if kind not in shops or kind in self.settings.graphs]

    def known(self, graph: str) -> str:
        if graph not in self.kinds:
            raise ConfigError(f"There is no graph {graph!r}. There is: {', '.join(self.graphs)}.")
        return graph

    def declared(self, graph: str) -> Declare:
        return declared_by(self._loaded(self.kinds[self.known(graph)])[0])

    def is_private(self, graph: str) -> bool:
        """A graph that the home no longer names can't say, and so counts as private."""
        targets = {(BUILT_IN | _OF_AGENTS).get(graph), self.settings.graphs.get(graph)} - {None}
        return not targets or any(declared_by(self._loaded(str(target))[0]).private for target in targets)

    def may_export(self, graph: str) -> bool:
        return graph in self.settings.privacy.allow_exports or not self.is_private(graph)

    def definition(self, name: str) -> "Definition":
        return self._once(f"definition:{name}", lambda: self._build(self.known(name)))

    def saver(self) -> "BaseCheckpointSaver[str]":
        from membrane.checkpoints.checkpointer import checkpointer

        return self._once("saver", lambda: self.connectors.keep_open(checkpointer(self.db)), lasting=True)

    def graph(self, name: str) -> "Graph":
        from membrane.runtime.compiling import compile_graph

        store = self.connectors.store
        return self._once(f"graph:{name}", lambda: compile_graph(self.definition(name), self.saver(), store()))

    def foresee(self, case: CaseRow, requests: list[Request]) -> "Foreseen":
        from membrane.runtime.compiling import compile_graph
        from membrane.runtime.what_if import foresee

        def untraced() -> "Graph":
            return compile_graph(replace(self.definition(case.graph), callbacks=()), store=self.connectors.store())

        return foresee(self._once(f"untraced:{case.graph}", untraced), case, requests)

    def templates(self, graph: str) -> dict[str, str]:
        """In the home's own words, if it has any."""
        return self._once(f"templates:{graph}", lambda: wordings(self.home, self.declared(graph), self._template_names))

    @property
    def server_url(self) -> str | None:
        return self.environ.get("MEMBRANE_SERVER_URL") or self.settings.server.url

    def driver(self, name: str) -> Callable[[CaseRow], None]:
        """What runs a case's graph: a LangGraph server if one is named, or else this process."""
        from membrane.runtime.runner import drive_here

        if name == TOOL_CALLS and name not in self.graphs:
            from membrane.runtime.tool_calls import drive_without_the_tool

            return partial(drive_without_the_tool, self.definition(name), self._resume_agent)
        if self.server_url:
            return self.remote(self.server_url).run
        return partial(drive_here, self.graph(name), self.settings.durability)

    def _resume_agent(self, pause: Json) -> None:
        if self.server_url and pause["assistant"]:
            self.remote(self.server_url).resume_agent(pause)

    def remote(self, url: str) -> "Remote":
        from membrane.runtime.remote import Remote

        token = self.environ.get("MEMBRANE_SERVER_TOKEN")
        return self._once("remote", lambda: self.connectors.keep_open(closing(Remote(url, token))))

    def alerts(self) -> "Alerts":
        from membrane.tools.alerts import Alerts

        webhook = partial(self.connectors.secret, "MEMBRANE_ALERT_WEBHOOK", "[alerts] webhook")
        return Alerts(db=self.db, settings=self.settings, mailer=self.connectors.mailer, webhook=webhook)

    def announce(self, case: CaseRow) -> None:
        if case.waits_for == "person" and self.settings.alerts.announce:
            self.alerts().announce(case)

    def new_executor(self, rules: Rules) -> Executor:
        forestalled = None
        if self.settings.imap:
            extras.require("imap", "[imap]")  # Or cases would run with no look for a colleague's answer.
            forestalled = partial(answer_by_hand, self.connectors)
        return Executor(self.db, self.settings, self.level_setting, rules, forestalled)

    def _loaded(self, target: str) -> tuple[Callable[..., object], str]:
        return self._once(f"loaded:{target}", lambda: load(target, self.connectors.folder))

    def _build(self, name: str) -> "Definition":
        from membrane.nodes.services import GraphServices
        from membrane.runtime.kit import Kit, definition_of

        home, connectors, target = self.home, self.connectors, self.kinds[name]
        build, policy = self._loaded(target)
        may_ask = (
            name in home.settings.privacy.allow_remote_model or connectors.model_is_local or not self.is_private(name)
        )
        rules = Rules(policy, home.broken, lambda: self.home is not home, declared_by(build).keeps)
        services = GraphServices(
            graph=name,
            db=self.db,
            settings=home.settings,
            executor=self.new_executor(rules),
            judge=connectors.judge if may_ask else lambda size: connectors.embedded_judge(),
            model_name=connectors.model_name,
            breaker=self._once("model's breaker", lambda: Breaker("The model")),
            outgoing=connectors.outgoing(),
            successor=lambda node: self.definition(name).node(node),
        )
        kit = Kit(services, connectors, self.templates(name), withholds_model=not may_ask)
        with explained(target):
            build(kit)
            definition = definition_of(kit)
        return replace(definition, callbacks=(self.tracing.tracer(name, services.policy, definition.policy_version),))

    def _template_names(self) -> list[str]:
        return list({name: None for graph in self.graphs for name in self.declared(graph).templates})
