"""Runs recorded cases again in a throwaway database, with recorded facts and an executor that can't act."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from langchain_core.language_models import BaseChatModel
from sqlalchemy import delete

from membrane.bootstrap import Services
from membrane.checkpoints import tables
from membrane.checkpoints.database import Database
from membrane.home import Home
from membrane.judges.base import Judge
from membrane.judges.providers import for_models
from membrane.nodes.stops import INTERRUPTED
from membrane.operations.replay.tape import Tape, TapedExecutor, TapedJudge
from membrane.runtime.compiling import compile_graph
from membrane.runtime.runner import run
from membrane.settings import Settings
from membrane.state.case import CaseRow
from membrane.state.request import Request
from membrane.state.ruling import RULING, Outcome, Ruling
from membrane.state.settings import Earned
from membrane.state.verdict import Size
from membrane.tools.authority import Rules
from membrane.tools.connectors import Connectors, NoKeys
from membrane.tools.executor import Executor


class Replayed(NamedTuple):
    """One of a case's decisions. A reply, an edit or a stale grant makes it decide again."""

    case: CaseRow
    was: Outcome
    now: Outcome | None  # None if the record doesn't have all that it needs now,
    lacking: str  # which is this.
    reworded: bool  # A recorded reply stood in for the answer to another prompt.

    @property
    def changed(self) -> bool:
        return self.now not in (None, self.was)


def untried(real: Settings, tried: Settings, *, asks_anew: bool) -> Iterator[str]:
    """Changes on which a replay has no bearing, and which it must not seem to pass."""
    if real.models != tried.models and not asks_anew:
        yield "the change to [models], since the recorded replies stood. --model NAME asks anew."
    caps = {"refund": {"daily_limit", "customer_limit", "customer_limit_days"}, "earned": set(Earned.model_fields)}
    if real.model_dump(include=caps) != tried.model_dump(include=caps):
        yield "the change to a cap or to earned autonomy, which depend on other cases. A backtest counts the caps."


class _Taped(Connectors):
    tape: Tape
    asks_anew = False

    def judge(self, size: Size) -> Judge:
        return TapedJudge(self.tape, super().judge(size) if self.asks_anew else None)

    def embedded_judge(self) -> Judge:
        return TapedJudge(self.tape, None)


class Rehearsal(Services):
    """A home's graphs, cut off from its database and from every service but a model that is named."""

    def __init__(self, connectors: _Taped, real: Database) -> None:
        super().__init__(connectors, "auto")
        self._taped, self._real = connectors, real
        with real.read() as source, self.db.write() as tx:
            for user in source.users.all():
                tx.users.put(user)

    @classmethod
    @contextmanager
    def of(cls, real: Services, home: Home, *, model: BaseChatModel | str | None = None) -> Iterator[Self]:
        """`home` has the configuration to try. With no `model`, the recorded replies stand."""
        kept = for_models(real.environ) | {
            name: value for name, value in real.environ.items() if name.startswith("MEMBRANE_ENV")
        }
        name, chat = (model, None) if isinstance(model, str) else ("", model)
        with TemporaryDirectory() as folder:
            taped = _Taped(home, Database(Path(folder), None), NoKeys(kept, MEMBRANE_MODEL=name), model=chat)
            taped.asks_anew = model is not None
            with cls(taped, real.db) as rehearsal:
                yield rehearsal

    def check_model(self) -> None:
        """So that a missing key is said once."""
        Connectors.judge(self._taped, "small")

    def new_executor(self, rules: Rules) -> Executor:
        return TapedExecutor(self.db, self.settings, self.level_setting, rules, lambda: self._taped.tape)

    def replay(self, cases: Iterable[CaseRow]) -> Iterator[Replayed]:
        for case in cases:
            with self._real.read() as tx:
                events, requests = tx.cases.events(case.id), tx.requests.ever(case.id)
                # An example that came from this very case would give its answer away.
                examples = (
                    [e for e in tx.examples.live(case.graph) if e.case != case.id] if self._taped.asks_anew else []
                )
            start = 0
            for end in [at for at, event in enumerate(events) if event.kind == RULING]:
                self._taped.tape = Tape(events[start:end], events[:start], examples)
                yield self._decide(case, Ruling.in_event(events[end]), requests, first=not start)
                start = end + 1

    def _decide(self, case: CaseRow, ruling: Ruling, requests: Sequence[Request], *, first: bool) -> Replayed:
        if case.graph not in self.graphs:
            return Replayed(case, ruling.decision, None, f"the graph {case.graph}", reworded=False)
        drive = partial(self._drive, case.graph)
        self.definition(case.graph)  # A mistake in the configuration stops the replay, and not only this case.
        with self.db.write() as tx:
            if first:
                for table in reversed(tables.metadata.sorted_tables):
                    if table is not tables.users:
                        tx.select(delete(table))
                tx.cases.add(case.id, case.graph, requests[0], autonomy="auto", source=case.source, holds=())
            for request in requests[len(tx.requests.ever(case.id)) : ruling.requests]:
                tx.requests.add(case.id, case.graph, request)
            first_now = tx.requests.of(case.id)[0]
            anew = {"sender": first_now.sender, "about": first_now.about} if first_now.supersedes else {}
            tx.cases.decide_anew(tx.cases.get(case.id), **ruling.row, **anew)
            seen = len(tx.cases.events(case.id))
        run(self.db, case.id, drive, retries=0)
        with self.db.read() as tx:
            now = next((event for event in tx.cases.events(case.id)[seen:] if event.kind == RULING), None)
        tape = self._taped.tape
        decision = None if tape.lacking or not now else Ruling.in_event(now).decision
        if decision and decision.reason == INTERRUPTED != ruling.decision.reason:
            return Replayed(case, ruling.decision, None, "the answer to a step's interrupt()", tape.reworded)
        return Replayed(case, ruling.decision, decision, tape.lacking, tape.reworded)

    def _drive(self, name: str, case: CaseRow) -> None:
        definition = self.definition(name)
        graph = self._once(f"graph:{name}", partial(compile_graph, definition))
        graph.invoke({"case": case.id}, interrupt_before=["gate", "close", "reply", "read_back"])
