"""Keeping less. Neither pruning nor forgetting removes what stops a second payment."""

from datetime import timedelta

from membrane.bootstrap import Services
from membrane.errors import DecisionError
from membrane.state.case import CLOSED, CaseRow


def prune(services: Services, *, days: int) -> int:
    """Drops the checkpoints and workspaces of cases that closed over `days` ago, and returns how many. Records stay."""
    with services.db.read() as tx:
        old = tx.erasure.with_old_threads(tx.now - timedelta(days=days))
    for case in old:
        _drop_threads(services, case)
        with services.db.write() as tx:
            tx.cases.change(tx.cases.get(case.id, lock=True), thread=None, other_threads=())
    return len(old)


def forget(services: Services, email: str) -> int:
    """Erases a person's words and address from every case, memory, checkpoint and saved reply. Returns how many."""
    with services.db.read() as tx:
        if tx.lost.is_unreconciled:
            raise DecisionError(f"Nothing was erased, as this may be the wrong database. {tx.home_values.why_paused()}")
        cases = tx.erasure.cases_about(email)
    _must_be_closed(cases)
    declared = [services.declared(graph) for graph in services.graphs]
    # Outside first: while the rows still name the person, the same command can finish the job.
    for case in cases:
        _drop_threads(services, case)
        services.connectors.outbox().discard(case.id)
    for on_forget in dict.fromkeys(graph.on_forget for graph in declared if graph.on_forget):
        on_forget(services.connectors, email, [case.id for case in cases])
    with services.db.write() as tx:
        locked = [tx.cases.get(case.id, lock=True) for case in cases]
        _must_be_closed(locked)
        for case in locked:
            for entry in tx.memory.where(case=case.id):
                tx.memory.remove(entry.id)
            tx.erasure.erase(case, keep={name for graph in declared for name in graph.keeps})
    services.db.scrub()
    return len(cases)


def _must_be_closed(cases: list[CaseRow]) -> None:
    if still_open := [f"{case.id} ({case.status})" for case in cases if case.status not in CLOSED]:
        raise DecisionError(f"Nothing was erased. First settle or dismiss: {', '.join(still_open)}.")


def _drop_threads(services: Services, case: CaseRow) -> None:
    if case.graph in services.graphs and (on_prune := services.declared(case.graph).on_prune):
        on_prune(services.connectors, case.id)
    for thread in {case.thread or case.id, case.id, *case.other_threads}:
        services.saver().delete_thread(thread)
