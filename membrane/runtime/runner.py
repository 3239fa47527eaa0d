"""Runs a case until it rests. Whatever goes wrong, it goes wrong for that one case."""

import logging
from collections.abc import Callable

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, Durability

from membrane.checkpoints.database import Database
from membrane.errors import ConfigError, DatabaseError, Outage, Parked, Withheld
from membrane.policy import outcomes
from membrane.runtime.compiling import Graph
from membrane.state.base import Reason
from membrane.state.case import AT_THE_GATE, CaseRow, Status
from membrane.state.proposal import EffectState

log = logging.getLogger(__name__)


def run(db: Database, case_id: str, drive: Callable[[CaseRow], None], *, retries: int, here: bool = True) -> CaseRow:
    """Raises only `DatabaseError`, since without a database not even the failure can be recorded.

    Unless `drive` runs the graph `here`, the rows change where this thread can't see it.
    """
    with db.alone(f"case:{case_id}"), db.working_on(case_id) as cache:
        before, effects = _read(db, case_id)
        try:
            drive(before)
            db.save(cache)
            if not here:
                cache.forget()
            after, effects_after = _read(db, case_id)
            if (after.status, after.revision) != (Status.RUNNING, before.revision):
                return after
            if not after.proposal:
                raise Outage("The graph ended with neither a proposal nor a referral. Does a route lead to END?")
            if before.proposal and effects == effects_after and EffectState.SENDING not in effects:
                raise Outage("The run ended, and nothing had moved.")
            return after
        except DatabaseError:
            raise
        except Exception as error:
            _set_back(db, case_id, error, retries)
        return _read(db, case_id)[0]


def _read(db: Database, case_id: str) -> tuple[CaseRow, list[EffectState]]:
    """The case and, if it is carrying out a proposal, how its effects stand."""
    with db.read() as tx:
        case = tx.cases.get(case_id)
        acting = case.proposal and case.status is Status.RUNNING
        return case, [effect.state for effect in tx.ledger.of(case_id)] if acting else []


def drive_here(graph: Graph, durability: Durability, case: CaseRow) -> None:
    config = _config(case.thread or case.id)
    thread = graph.get_state(config) if case.thread else None
    if thread and thread.values.get("case", case.id) != case.id:  # A notebook has reused the thread's name.
        config = _config(case.id)
        thread = graph.get_state(config)
    paused = thread.interrupts if thread and thread.next == ("gate",) else ()  # Any other question is a person's.

    if paused and case.status not in AT_THE_GATE:
        # The decision is in the rows already, so the gate only has to wake and look.
        woken = graph.invoke(Command(resume={paused[0].id: "wake"}), config, durability=durability)
        if not woken.get("what_if"):
            return
    if case.status is Status.RUNNING:
        graph.invoke({"case": case.id}, config, durability=durability)


def _config(thread: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread}}


def _set_back(db: Database, case_id: str, error: Exception, retries: int) -> None:
    with db.write() as tx:
        case = tx.cases.get(case_id, lock=True)
        if case.status is not Status.RUNNING:
            return
        if isinstance(error, Parked):
            status = Status.NEEDS_REVIEW if isinstance(error, Withheld) else Status.RUNNING
            case = tx.cases.set_status(case, status, Reason(code=error.reason, text=str(error)))
        elif isinstance(error, Outage | ConfigError):
            case = tx.cases.set_back(case, Reason(code="outage", text=str(error)), retries=retries)
        else:
            log.debug("Case %s raised.", case_id, exc_info=error)
            text = " ".join(
                [
                    f"The run failed with {type(error).__name__}: {error}"[:1000].rstrip(".") + ".",
                    *getattr(error, "__notes__", [])[:1],
                ]
            )
            case = tx.cases.set_status(case, Status.NEEDS_REVIEW, Reason(code="error", text=text))
        if case.status is not Status.RUNNING and not case.proposal:
            tx.cases.rule(case, outcomes.ended(case.status, case.reason, {}), requests=len(tx.requests.ever(case.id)))
