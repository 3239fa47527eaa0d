"""What every step of a graph runs in. It decides whether a run is real or a what-if.

Anyone with a notebook or Studio can edit state. So each step seals the state that it leaves with a secret
from the case's row, and the next one checks the seal and the row's revision. State that fails is a what-if:
it is computed on to the end, and nothing of it is stored or done.
"""

import hmac
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, cast

from langgraph.runtime import Runtime, ServerInfo
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from membrane.checkpoints.arrivals import IMAGINED, imagine
from membrane.checkpoints.database import Database, Transaction
from membrane.errors import ConfigError, InputError
from membrane.judges.base import Judge
from membrane.nodes import branches
from membrane.nodes.case_file import supposed
from membrane.nodes.context import asked_for
from membrane.nodes.halts import visibly
from membrane.nodes.visit import ONLY_READS, Visit, step_name
from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.permission import stricter
from membrane.settings import Settings
from membrane.state.base import Json, canonical, digest
from membrane.state.case import Autonomy, CaseRow
from membrane.state.graph import BRANCHES, VERSION, CaseState, Context, Update
from membrane.state.memory import Example
from membrane.state.request import Request
from membrane.state.surface import Powers
from membrane.state.verdict import Size
from membrane.tools.breaker import Breaker
from membrane.tools.executor import Executor

# A server with no authentication gives this name to whoever claims to be Studio.
_NOBODY = ("", "langgraph-studio-user")
_UNSEALED = ("seal", "what_if", BRANCHES)
_PLAIN = Powers()
_VIEW = ("what_if", "stage", "status", "summary", "about")  # Written only when they change, since a write is a row.


class Node(Protocol):
    def __call__(self, state: object, *, runtime: Runtime[Context]) -> Json: ...


Work = Callable[[CaseState, Runtime[Context]], Json]


@dataclass(kw_only=True)
class Harness:
    """One graph's services. They are bound when it is built, because a run's context is lost on resume."""

    graph: str
    db: Database
    settings: Settings
    executor: Executor
    judge: Callable[[Size], Judge]
    model_name: str | None
    breaker: Breaker  # For the model.
    outgoing: OutgoingFilter  # For what a model writes.
    successor: Callable[[str], Node]  # The node of that name, as built from the home's present files.

    # What the graph has declared.
    source: Callable[[], str | None] = lambda: None  # Where a new case reads its orders or its documents.
    state_type: Callable[..., object] = dict
    fields: type[BaseModel] | None = None  # What its judge is asked to read out of a request.
    keys: set[str] = field(default_factory=set)  # Of its state,
    reducers: branches.Reducers = field(default_factory=dict)  # and those that have one.
    beside: set[str] = field(default_factory=set)  # The steps that its plain edges run side by side.
    reads_follow_ups: bool = False
    metered_steps: int = 0  # How many steps its loops may take within their own budgets.
    powers: dict[Node, Powers] = field(default_factory=dict)  # Of every node that has been made here.
    _examples: dict[int, tuple[Example, ...]] = field(default_factory=lambda: {0: ()})

    @property
    def policy(self) -> str:
        return self.executor.authority.rules.policy

    @property
    def most_steps(self) -> int:
        return self.settings.budget.graph_steps + self.metered_steps

    def step(self, work: Callable[[Visit], Update], powers: Powers = _PLAIN) -> Node:
        """Makes `work` a node with these powers and no others."""

        def node(given: CaseState, runtime: Runtime[Context]) -> Json:
            sent: Any = given.get(branches.SENT)
            stored = branches.stored_state(self.keys) if sent else cast(Json, given)
            found = branches.opened(self.reducers, stored)
            state, caller = cast(CaseState, stored | found if found else stored), self.caller(runtime)
            is_beside = "sent" in sent["content"] if sent else bool(self.beside and step_name() in self.beside)
            with self.db.working_on(str(state.get("case"))) as seen:
                imagined = state.get("case") == IMAGINED and not supposed(IMAGINED)
                case = self.imagine(Request(**state["requests"][0])) if imagined else self.case(state.get("case"))
                visit = Visit(
                    harness=self,
                    state=state,
                    case=case,
                    seen=seen,
                    what_if=not _is_genuine(case, stored, sent),
                    caller=caller,
                    powers=powers,
                    is_beside=is_beside,
                    sent=sent and sent["content"].get("sent"),
                )
                update = branches.plain(self.reducers, self._work(visit, work, runtime) | visit.update)
                if update.get("about") not in (None, state.get("about")):
                    visit.put_off(about=update["about"])
                if self.db.observer and self.db.observer.trace():  # So that each event shows under its own step.
                    self.db.save(seen)
            if is_beside:
                if update.keys() & CaseState.__annotations__.keys():
                    raise InputError(ONLY_READS)
                wrapped = branches.envelope(case, state.get("seal"), update, step=step_name())
                return {BRANCHES: [wrapped | {"mark": None} if visit.what_if else wrapped]}
            update = found | branches.reduced(self.reducers, state, [update]) | {"what_if": visit.what_if}
            update = {key: value for key, value in update.items() if key not in _VIEW or value != state.get(key)}
            if refilled := update.keys() & (cleared := set(state.get("cleared") or ())):
                update["cleared"] = sorted(cleared - refilled)
            update["seal"] = None if visit.what_if else seal(case, {**state, **update})
            return branches.as_writes(self.reducers, stored, update)

        return self.confined(node, powers)

    def confined(self, work: Work, powers: Powers) -> Node:
        """A server or a notebook keeps the graph that it compiled, so each step looks for newer rules itself."""

        def node(state: object, *, runtime: Runtime[Context]) -> Json:
            if self.executor.authority.rules.outdated():
                return self.successor(step_name())(state, runtime=runtime)
            with self.db.telling(runtime.stream_writer):
                return work(cast(CaseState, state), runtime)

        self.powers[node] = powers
        return node

    def _work(self, visit: Visit, work: Callable[[Visit], Update], runtime: Runtime[Context]) -> Update:
        """At a gate, state that is genuine but old is no what-if: somebody has answered elsewhere, or Membrane has been
        upgraded. The gate takes its answer all the same, and the case then runs again from its rows.
        """
        outdated = visit.state.get("version") != VERSION
        if visit.powers.role == "gate":
            update = work(visit)
            return (
                update | {"stage": "decide"} if outdated and not visit.what_if and update["stage"] != "wait" else update
            )
        visit.what_if |= outdated or visit.state.get("revision") != visit.case.revision
        _hold_to(visit, asked_for(runtime).autonomy)
        return visibly(visit, work)

    def imagine(self, request: Request) -> CaseRow:
        """For a what-if: the case that `request` would open."""
        with self.db.read() as tx:
            return imagine(tx, self.graph, request, dial=self.executor.authority.dial, source=self.source())

    def case(self, case_id: object) -> CaseRow:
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
            if version not in self._examples:
                self._examples[version] = tuple(tx.examples.live(self.graph))
        return version, self._examples[version]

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


def seal(case: CaseRow, state: Mapping[str, object]) -> str:
    sealed = {key: value for key, value in state.items() if value is not None and key not in _UNSEALED}
    whole = json.dumps(sealed, sort_keys=True, separators=(",", ":"), default=to_jsonable_python)  # For messages.
    return hmac.new(case.secret.encode(), whole.encode(), "sha256").hexdigest()[:32]


def _is_genuine(case: CaseRow, state: Json, sent: Json | None) -> bool:
    envelopes = [*(state.get(BRANCHES) or ()), *filter(None, [sent])]
    return (
        hmac.compare_digest(canonical(state.get("seal")), canonical(seal(case, state)))
        and all(branches.is_intact(case, state["seal"], each) for each in envelopes)
        and len({each["mark"] for each in envelopes}) == len(envelopes)
        and (not sent or sent["step"] == step_name())
    )


def _hold_to(visit: Visit, level: Autonomy) -> None:
    """Applies the level that a run's context asks for. In shadow it can only look at a case that began live."""
    if stricter(level, visit.case.autonomy) == visit.case.autonomy:
        return
    visit.what_if |= level == "shadow"
    visit.case = visit.case.model_copy(update={"autonomy": level})
    visit.store(lambda tx, case: tx.cases.change(case, autonomy=stricter(level, case.autonomy)))
