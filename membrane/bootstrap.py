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

from membrane.checkpoints.database import Database
from membrane.checkpoints.dial import Dial, Position
from membrane.errors import ConfigError
from membrane.home import Home
from membrane.state.case import Autonomy, CaseRow
from membrane.tools.breaker import Breaker
from membrane.tools.connectors import Connectors

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.checkpoint.base import BaseCheckpointSaver

    from membrane.runtime.definition import Definition, Graph
    from membrane.runtime.kit import Kit
    from membrane.tools.authority import Rules
    from membrane.tools.executor import Executor

BUILT_IN = ("refund", "support", "tasks", "research", "chart_review")


class Services(Connectors):
    level: Autonomy | None = None  # For this process alone.
    _opened_at: Position | None = None

    @classmethod
    def open(
        cls,
        home: str | os.PathLike[str] | None,
        *,
        orders: str | os.PathLike[str] | None = None,
        sources: str | os.PathLike[str] | None = None,
        autonomy: Autonomy | None = None,
        model: "BaseChatModel | None" = None,
        environ: Mapping[str, str] | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> Self:
        if autonomy not in (None, *get_args(Autonomy)):
            raise ConfigError(f"autonomy must be one of: {', '.join(get_args(Autonomy))}.")
        environ = dict(os.environ if environ is None else environ)
        opened = Home.open(home, environ)
        db = Database(opened.storage, environ.get("MEMBRANE_DATABASE_URL") or None, clock)
        services = cls(opened, db, environ, orders=_path(orders), sources=_path(sources), model=model)
        services.level, services.follows = autonomy, True
        services.dial.catch_up(db)
        with db.read() as tx:
            services._opened_at = services.dial.position(tx)
        return services

    @classmethod
    @contextmanager
    def dry(cls, home: Home, environ: Mapping[str, str], *, orders: Path | None = None) -> Iterator[Self]:
        """The same parts on a throwaway database, for looking at a home without touching it."""
        with TemporaryDirectory() as folder, cls(home, Database(Path(folder), None), environ, orders=orders) as dry:
            yield dry

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def dial(self) -> Dial:
        return Dial(self.settings.autonomy, self.level, self._opened_at)

    @property
    def graphs(self) -> list[str]:
        return list(dict.fromkeys([*BUILT_IN, *self.settings.graphs]))

    def known(self, graph: str) -> str:
        if graph not in self.graphs:
            raise ConfigError(f"There is no graph {graph!r}. There is: {', '.join(self.graphs)}.")
        return graph

    def definition(self, name: str) -> "Definition":
        return self.once(f"process:{self.known(name)}", lambda: self._traced(self._build(name)))

    def saver(self) -> "BaseCheckpointSaver[str]":
        from membrane.checkpoints.checkpointer import checkpointer

        return self.once("saver", lambda: self.keep_open(checkpointer(self.db)), lasting=True)

    def graph(self, name: str) -> "Graph":
        return self.once(f"graph:{name}", lambda: self.definition(name).compile(self.saver(), self.store()))

    @property
    def server_url(self) -> str | None:
        return self.environ.get("MEMBRANE_SERVER_URL") or self.settings.server.url

    def driver(self, name: str) -> Callable[[CaseRow], None]:
        """What runs a case's graph: a LangGraph server if one is named, or else this process."""
        from membrane.runtime.runner import drive_here

        if not (url := self.server_url):
            return partial(drive_here, self.graph(name), self.settings.durability)
        from membrane.runtime.remote import Remote

        token = self.environ.get("MEMBRANE_SERVER_TOKEN")
        return self.once("remote", lambda: self.keep_open(closing(Remote(url, token)))).run

    def new_executor(self, rules: "Rules") -> "Executor":
        from membrane.tools.executor import Executor

        return Executor(self.db, self.settings, self.dial, rules)

    def _traced(self, process: "Definition") -> "Definition":
        return replace(process, callbacks=(self.tracing.tracer(process.shell.graph, process.shell.policy),))

    def _build(self, name: str) -> "Definition":
        from membrane import assembly

        home = self.home
        target = home.settings.graphs.get(name)
        assemble = partial(assembly.users_own, target) if target else getattr(assembly, name)
        kit: Kit = assemble(self, partial(self._kit, name, home))
        return kit.definition()

    def _kit(self, name: str, home: Home, policy: str, source: Callable[[], str | None] = lambda: None) -> "Kit":
        from membrane.nodes.harness import Shell
        from membrane.runtime.kit import Kit
        from membrane.tools.authority import Rules

        withheld = home.settings.privacy.keeps_from_remote_model(name) and not self.model_is_local
        shell = Shell(
            graph=name,
            db=self.db,
            settings=home.settings,
            executor=self.new_executor(Rules(policy, home.broken, lambda: self.home is not home)),
            judge=(lambda size: self.embedded_judge()) if withheld else self.judge,
            breaker=self.once("model's breaker", lambda: Breaker("The model")),
            source=source,
            store=self.store(),
            screen=self.screen(),
            successor=lambda node: self.definition(name).node(node),
        )
        return Kit(shell)


def _path(given: str | os.PathLike[str] | None) -> Path | None:
    return Path(given).expanduser().absolute() if given else None
