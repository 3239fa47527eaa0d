"""One run of one step, as the shell sees it. All that the step would store goes through here. A what-if stops here."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from threading import RLock
from typing import TypeVar

from langgraph.config import get_config

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.row_cache import RowCache, UnsavedEvent
from membrane.errors import DatabaseError, InputError, Unforeseeable
from membrane.judges.base import Judge
from membrane.nodes.definition import Definition
from membrane.nodes.supposing import supposed
from membrane.policy import outcomes
from membrane.state.base import Json, Reason
from membrane.state.case import AT_THE_GATE, Answer, CaseRow, Status
from membrane.state.graph import CaseState, Stage, Update
from membrane.state.loop import Move
from membrane.state.proposal import Fact
from membrane.state.request import Request
from membrane.state.ruling import Outcome
from membrane.state.surface import Powers
from membrane.state.verdict import Size, Verdict
from membrane.tools.authority import in_shadow
from membrane.tools.tiers import OutOfScope

ONLY_READS = (
    "A step that runs beside others may only observe with tier 0 tools, and return the graph's own keys. "
    "Judge, propose or refer in the step after them."
)

Said = TypeVar("Said", Move, Verdict)


def step_number() -> int:
    """LangGraph's, which counts along a thread."""
    return int(get_config()["metadata"]["langgraph_step"])


def step_name() -> str:
    return str(get_config()["metadata"]["langgraph_node"])


def view(tx: Transaction, case: CaseRow, revision: int) -> Update:
    """Where the rows say that the case stands, for a run that has worked from `revision`."""
    stage: Stage
    if case.revision != revision:
        stage = "decide"
    elif case.status is Status.RUNNING:
        stage = "act" if tx.proposals.granted(case) else "decide"
    else:
        stage = "wait" if case.status in AT_THE_GATE else "rest"
    return {"stage": stage, "status": case.status.value, "summary": case.public().line()}


@dataclass(kw_only=True)
class StepContext:
    definition: Definition
    state: CaseState
    case: CaseRow
    cache: RowCache
    what_if: bool
    caller: str | None
    powers: Powers
    is_beside: bool = False  # Other steps run at the same time,
    sent: object = None  # and a router may have sent this one something of its own.
    update: Update = field(default_factory=dict)  # What the shell adds to the step's own.
    facts: list[Fact] = field(default_factory=list)  # Observed in this step.
    _lock: RLock = field(default_factory=RLock)  # An async step works from other threads.

    @cached_property
    def requests(self) -> list[Request]:
        return [Request(**request) for request in self.state["requests"]]

    @cached_property
    def answer(self) -> Answer | None:
        return Answer(**answer) if (answer := self.state.get("answer")) else None

    @cached_property
    def verdict(self) -> Verdict | None:
        return Verdict(**verdict) if (verdict := self.state.get("verdict")) else None

    @property
    def about(self) -> Json:
        """The case's public fields, with what this step has added."""
        return added if isinstance(added := self.update.get("about"), dict) else self.state["about"]

    @property
    def is_live(self) -> bool:
        """False in a what-if, and in a replay of a case that is at rest."""
        return not self.what_if and self.case.status is Status.RUNNING

    def judge(self, size: Size) -> Judge:
        if self.powers.role != "model":
            raise OutOfScope("This step may not call a model.")
        return self.definition.judge(size)

    def ask(self, size: Size, call: Callable[[Judge], Said]) -> Said:
        """Every call to a model. A preview is drawn at each keystroke, and so may make none."""
        judge = self.judge(size)
        if supposed(self.case.id) and judge.chats:
            raise Unforeseeable("A model has to be asked first.")
        said = self.definition.breaker.call(lambda: call(judge))
        if not self.is_live and (said.input_tokens or said.output_tokens):
            with self.definition.db.write() as tx:
                tx.turns.count_what_if(self.case.graph, said)
        return said

    def act(self) -> None:
        if self.powers.tier is None:
            raise OutOfScope("This step may not act.")
        if self.is_live:
            self.definition.executor.act(self.case.id, tier=self.powers.tier)

    def observe(self, tool: str, args: Json) -> Fact:
        if getattr(
            self.definition.executor.tools.get(tool), "tier", 0
        ):  # It leaves a trace, so the record comes first.
            if self.is_beside:
                raise InputError(ONLY_READS)
            with self._lock, self.definition.db.caching(self.cache):
                self.definition.db.save(self.cache)
        try:
            fact = self.definition.executor.observe(self.case, tool, args, offered=self.powers.tools, live=self.is_live)
        except DatabaseError:
            raise
        except Exception as error:
            self.note_failure(error, str(error), tool=tool, args=args)
            raise
        self.note("fact", f"Looked up {tool}.", **fact.plain())
        self.facts.append(fact)
        return fact

    def note(self, kind: str, text: str, /, **data: object) -> None:
        """An event, written when the run next stores something or ends."""
        self.put_off(UnsavedEvent(self.case.id, kind, text, data))

    def note_failure(self, error: Exception, text: str, /, **call: object) -> None:
        self.note("refusal" if isinstance(error, OutOfScope) else "failure", text, error=type(error).__name__, **call)

    def put_off(self, *notes: UnsavedEvent, **fields: object) -> None:
        if self.is_live:
            steps = self.state["step_zero"] + step_number()
            with self._lock:
                self.cache.put_off(self.state["revision"], *notes, **fields, steps=steps)

    def store(self, write: Callable[[Transaction, CaseRow], object]) -> None:
        """Calls `write` with the locked row, unless the case has moved on since this run's state was made."""
        if self.is_beside:
            raise InputError(ONLY_READS)
        if not self.is_live:
            return
        self.put_off()
        with self._lock, self.definition.db.caching(self.cache), self.definition.db.write() as tx:
            case = tx.cases.get(self.case.id, lock=True)
            if (case.status, case.revision) == (Status.RUNNING, self.state["revision"]):
                write(tx, case)

    def rule(self, tx: Transaction, case: CaseRow, outcome: Outcome) -> None:
        tx.cases.rule(case, outcome, requests=len(self.requests) + self.requests[0].supersedes)

    def end(self, status: Status, why: Reason) -> Update:
        """Brings the case to rest with no action, and so with no need of a grant."""

        def store(tx: Transaction, case: CaseRow) -> None:
            self.rule(tx, case, outcomes.ended(status, why, self.about))
            # A case that waits for a person is not decided yet, so it waits in shadow mode too.
            if status not in AT_THE_GATE and case.autonomy == "shadow":
                tx.cases.set_status(case, Status.SHADOW, in_shadow(status, why), about=self.about)
            else:
                tx.cases.set_status(case, status, why, about=self.about)

        self.store(store)
        return {**(self.imagine(status, why) if self.what_if else self.view()), "stage": "rest"}

    def view(self) -> Update:
        with self.definition.db.read() as tx:
            return view(tx, tx.cases.get(self.case.id), self.state["revision"])

    def imagine(self, status: Status, why: Reason, **fields: object) -> Update:
        """For a what-if: the view that the case would have."""
        imagined = {"status": status, "reason": why, "about": self.about, "digest": None, "money": None}
        return {"status": status.value, "summary": self.case.model_copy(update=imagined | fields).public().line()}
