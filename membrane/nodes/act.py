"""The steps that carry a grant out. They hand the executor a case's id, and nothing else from the state."""

from membrane.checkpoints.database import Transaction
from membrane.nodes.harness import Node, Shell
from membrane.nodes.run import Run
from membrane.policy.progress import status_now
from membrane.state.base import Json, Reason
from membrane.state.case import CaseRow, Status
from membrane.state.surface import Powers

_NO_DRAFT = Reason(code="no_proposal", text="The graph neither proposed anything nor referred the case.")


def act(shell: Shell, *, tier: int) -> Node:
    """At tier 3 it does the actions up to the last irreversible one, and at tier 2 those that follow."""

    def work(run: Run) -> Json:
        run.act()
        return {} if run.what_if else run.view()

    return shell.step(work, Powers(role="act", tier=tier))


def read_back(run: Run) -> Json:
    if run.is_live:
        run.shell.executor.read_back(run.case.id)
    return {}


def close(run: Run) -> Json:
    """Gives the case the status that its ledger bears out."""

    def store(tx: Transaction, case: CaseRow) -> None:
        if granted := tx.proposals.granted(case):
            tx.cases.set_status(case, *status_now(granted.proposal, tx.ledger.latest(case.id), case.confirmed))
        elif not case.proposal:
            tx.cases.set_status(case, Status.NEEDS_REVIEW, _NO_DRAFT)

    run.store(store)
    return {"stage": "rest"} if run.what_if else run.view()
