"""The shell around every step: it decides whether a run is real or a what-if.

Anyone with a notebook or Studio can edit state. So each step seals the state that it leaves with a secret
from the case's row, and the next one checks the seal and the row's revision. State that fails is a what-if:
it is computed on to the end, and nothing of it is stored or done.
"""

import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from langgraph.runtime import Runtime

from membrane.checkpoints.arrivals import IMAGINED, imagine
from membrane.checkpoints.database import Database
from membrane.checkpoints.store import MemoryStore
from membrane.errors import ConfigError, InputError
from membrane.judges.base import Judge
from membrane.nodes.context import asked_for
from membrane.nodes.halts import visibly
from membrane.nodes.run import Run, step_name
from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.permission import stricter
from membrane.state.base import Json, canonical
from membrane.state.case import Autonomy, CaseRow
from membrane.state.graph import VERSION
from membrane.state.memory import Example
from membrane.state.request import Request
from membrane.state.settings import Settings
from membrane.state.surface import Powers
from membrane.state.verdict import Size
from membrane.tools.breaker import Breaker
from membrane.tools.executor import Executor

# A server with no authentication gives this name to whoever claims to be Studio.
_NOBODY = ("", "langgraph-studio-user")
_PLAIN = Powers()
_VIEW = ("what_if", "stage", "status", "summary", "about")  # Written only when they change, since a write is a row.


class Node(Protocol):
    def __call__(self, state: Any, *, runtime: Runtime[Any]) -> Json: ...


@dataclass(kw_only=True)
class Shell:
    """One graph's services. They are bound when it is built, because a run's context is lost on resume."""

    graph: str
    db: Database
    settings: Settings
    executor: Executor
    judge: Callable[[Size], Judge]
    breaker: Breaker  # For the model.
    source: Callable[[], str | None]  # Where a new case reads its orders or its documents.
    store: MemoryStore
    screen: OutgoingFilter  # For what a model writes.
    successor: Callable[[str], Node]  # The node of that name, as built from the home's present files.
    metered_steps: int = 0  # How many steps its loops may take within their own budgets.
    powers: dict[Node, Powers] = field(default_factory=dict)  # Of every node that this shell has made.
    _examples: dict[int, tuple[Example, ...]] = field(default_factory=lambda: {0: ()})

    @property
    def policy(self) -> str:
        return self.executor.authority.rules.policy

    @property
    def most_steps(self) -> int:
        return self.settings.budget.graph_steps + self.metered_steps

    def step(self, work: Callable[[Run], Json], powers: Powers = _PLAIN) -> Node:
        """Makes `work` a node with these powers and no others.

        At a gate, state that is genuine but old is no what-if: somebody has answered elsewhere, or Membrane has been
        upgraded. The gate takes its answer all the same, and the case then runs again from its rows.
        """

        def node(state: Any, *, runtime: Runtime[Any]) -> Json:
            caller = self.caller(runtime)
            case = self._imagined(state) if state.get("case") == IMAGINED else self.case(state.get("case"))
            genuine = hmac.compare_digest(canonical(state.get("seal")), canonical(seal(case, state)))
            run = Run(self, state, case, what_if=not genuine, caller=caller, powers=powers)
            outdated = state.get("version") != VERSION
            if powers.role == "gate":
                update = work(run)
                update |= {"stage": "decide"} if genuine and outdated and update["stage"] != "wait" else {}
            else:
                run.what_if |= outdated or state.get("revision") != case.revision
                self._hold_to(run, asked_for(runtime).autonomy)
                update = visibly(run, work)
            update |= {**run.update, "what_if": run.what_if}
            run.flush(update.get("about"))
            update = {key: value for key, value in update.items() if key not in _VIEW or value != state.get(key)}
            return {**update, "seal": None if run.what_if else seal(case, {**state, **update})}

        return self.confined(node, powers)

    def confined(self, work: Node, powers: Powers) -> Node:
        """A server or a notebook keeps the graph that it compiled, so each step looks for newer rules itself."""

        def node(state: Any, *, runtime: Runtime[Any]) -> Json:
            current = self.successor(step_name()) if self.executor.authority.rules.outdated() else work
            return current(state, runtime=runtime)

        self.powers[node] = powers
        return node

    def imagine(self, request: Request) -> CaseRow:
        """For a what-if: the case that `request` would open."""
        with self.db.read() as tx:
            return imagine(tx, self.graph, request, dial=self.executor.authority.dial, source=self.source())

    def _imagined(self, state: Mapping[str, Any]) -> CaseRow:
        return self.imagine(Request(**state["requests"][0]))

    def _hold_to(self, run: Run, level: Autonomy) -> None:
        """Applies the level that a run's context asks for. In shadow it can only look at a case that began live."""
        if stricter(level, run.case.autonomy) == run.case.autonomy:
            return
        run.what_if |= level == "shadow"
        run.case = run.case.model_copy(update={"autonomy": level})
        run.store(lambda tx, case: tx.cases.change(case, autonomy=stricter(level, case.autonomy)))

    def case(self, case_id: object) -> CaseRow:
        if not isinstance(case_id, str):
            raise InputError("This thread has no case. Start it with a request, or with the id of a case.")
        with self.db.read() as tx:
            case = tx.cases.get(case_id)
        if case.graph != self.graph:
            raise InputError(f"Case {case.id} belongs to the {case.graph} graph.")
        return case

    def examples(self) -> tuple[int, tuple[Example, ...]]:
        """The live set, and its number."""
        with self.db.read() as tx:
            version = tx.examples.version(self.graph)
            if version not in self._examples:
                self._examples[version] = tuple(tx.examples.live(self.graph))
        return version, self._examples[version]

    def caller(self, runtime: Runtime[Any]) -> str | None:
        """Whom a server has authenticated. None is whoever can open the database, or a development server."""
        server = runtime.server_info
        if server and server.user and server.user.identity not in _NOBODY:
            return server.user.identity
        if server and self.settings.live_connectors and not self.settings.server.allow_live_without_auth:
            raise ConfigError(
                f"This server has no authentication, so it won't use {' or '.join(self.settings.live_connectors)}. "
                "To allow that, set allow_live_without_auth = true under [server] in membrane.toml."
            )
        return None


def seal(case: CaseRow, state: Mapping[str, Any]) -> str:
    sealed = {key: value for key, value in state.items() if value is not None and key not in ("seal", "what_if")}
    return hmac.new(case.secret.encode(), canonical(sealed), "sha256").hexdigest()[:32]
