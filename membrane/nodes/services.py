"""What the shell gives one graph to work with, before the graph has said anything of itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from langgraph.runtime import Runtime, ServerInfo

from membrane.checkpoints.database import Database, Transaction
from membrane.errors import ConfigError, InputError
from membrane.judges.base import Judge
from membrane.nodes.supposing import supposed
from membrane.policy.outgoing import OutgoingFilter
from membrane.settings import Settings
from membrane.state.base import Json, digest
from membrane.state.case import CaseRow
from membrane.state.graph import Context
from membrane.state.memory import Example
from membrane.state.verdict import Size
from membrane.tools.breaker import Breaker
from membrane.tools.executor import Executor

# A server with no authentication gives this name to whoever claims to be Studio.
_NOBODY = ("", "langgraph-studio-user")


class Node(Protocol):
    def __call__(self, state: object, *, runtime: Runtime[Context]) -> Json: ...


@dataclass(frozen=True, kw_only=True)
class GraphServices:
    """They are bound when the graph is built, because a run's context is lost on resume."""

    graph: str  # Its name.
    db: Database
    settings: Settings
    executor: Executor
    judge: Callable[[Size], Judge]
    model_name: str | None
    breaker: Breaker  # For the model.
    outgoing: OutgoingFilter  # For what a model writes.
    successor: Callable[[str], Node]  # The node of that name, as built from the home's present files.

    examples_by_version: dict[int, tuple[Example, ...]] = field(default_factory=lambda: {0: ()})

    @property
    def policy(self) -> str:
        """A digest of what the graph decides by."""
        return self.executor.authority.rules.policy

    def case(self, case_id: object) -> CaseRow:
        """The row of one of this graph's cases."""
        if not isinstance(case_id, str):
            raise InputError("This thread has no case. Start it with a request, or with the id of a case.")
        if stand_in := supposed(case_id):
            return stand_in.case
        with self.db.read() as tx:
            case = tx.cases.get(case_id)
        if case.graph != self.graph:
            raise InputError(f"Case {case.id} belongs to the {case.graph} graph.")
        return case

    def examples(self) -> tuple[int, tuple[Example, ...]]:
        """The live set, and its number."""
        with self.db.read() as tx:
            version = tx.examples.version(self.graph)
            if version not in self.examples_by_version:
                self.examples_by_version[version] = tuple(tx.examples.live(self.graph))
        return version, self.examples_by_version[version]

    def basis(self, tx: Transaction, *, judged: bool) -> str:
        """What a class of case rests on, as far as that is known with no request at hand."""
        models = self.settings.models
        judge: list[object] = [self.model_name, models.strong, tx.examples.version(self.graph)]
        # Options, such as how hard it reasons, can make another judge of the same model.
        judge += filter(None, [models.of(name or "").options for name in (self.model_name, models.strong)])
        return digest([self.policy, judge * judged])[:8]

    def caller(self, runtime: Runtime[Context]) -> str | None:
        """Whom a server has authenticated. None is whoever can open the database, or a development server."""
        server = runtime.server_info
        if name := authenticated(server):
            return name
        if server and self.settings.live_connectors and not self.settings.server.allow_live_without_auth:
            raise ConfigError(
                f"This server has no authentication, so it won't use {' or '.join(self.settings.live_connectors)}. "
                "To allow that, set allow_live_without_auth = true under [server] in membrane.toml."
            )
        return None


def authenticated(server: ServerInfo | None) -> str | None:
    return server.user.identity if server and server.user and server.user.identity not in _NOBODY else None
