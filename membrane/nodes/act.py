"""The steps that carry a grant out. They hand the executor a case's id, and nothing else from the state."""

from collections.abc import Mapping

from membrane.checkpoints.database import Transaction
from membrane.nodes.step_context import StepContext
from membrane.policy.progress import awaited, status_now
from membrane.state.base import Json, Reason
from membrane.state.case import CLOSED, CaseRow, Status
from membrane.state.graph import Update
from membrane.state.journal import GOODS
from membrane.state.money import Money
from membrane.state.proposal import Effect, EffectState, Proposal

_NO_DRAFT = Reason(code="no_proposal", text="The graph neither proposed anything nor referred the case.")


def act(step: StepContext) -> Update:
    """Does the granted actions: with tier 3 powers up to the last irreversible one, and with tier 2 the rest."""
    step.act()
    return {} if step.what_if else step.view()


def read_back(step: StepContext) -> Update:
    if step.is_live:
        step.definition.executor.read_back(step.case.id)
    return {}


def close(step: StepContext) -> Update:
    step.store(conclude)
    return {**_as_it_would_end(step), "stage": "rest"} if step.what_if else step.view()


def conclude(tx: Transaction, case: CaseRow) -> None:
    """Gives the locked case the status that its ledger bears out."""
    if granted := tx.proposals.granted(case):
        effects = tx.ledger.latest(case.id)
        status, reason = status_now(granted.proposal, effects, case.confirmed)
        event = awaited(granted.proposal, case.confirmed) if status is Status.WAITING else None
        due_at = tx.now + event.within if event and event.within else None
        money = _money_of(granted.proposal, effects, is_over=status in CLOSED)
        tx.cases.set_status(case, status, reason, due_at=case.due_at or due_at, money=money)
        if status is not case.status:
            _log_promises(tx, case, granted.proposal)
    elif not case.proposal:
        tx.cases.set_status(case, Status.NEEDS_REVIEW, _NO_DRAFT)


def _money_of(proposal: Proposal, effects: Mapping[str, Effect], *, is_over: bool) -> Money | None:
    """What it has given or still may: without the actions that were given up, or that never got their turn."""
    states = {name: effect.state for name, effect in effects.items()}
    left_out = (EffectState.WAIVED, None) if is_over else (EffectState.WAIVED,)
    counted = [action for action in proposal.actions if states.get(action.name) not in left_out]
    return proposal.model_copy(update={"actions": counted}).money


def _log_promises(tx: Transaction, case: CaseRow, proposal: Proposal) -> None:
    """An action that still waits is in no ledger, though the requester has been told that it will be done."""
    for action in proposal.actions:
        if action.awaits and action.awaits.name not in case.confirmed:
            what: Json = {"name": action.name, "money": action.money, "order": str(case.about.get("order") or "")}
            resources = [use.resource for use in action.uses]
            what["kept"] = {name: value for name, value in action.args.items() if name == GOODS}
            tx.session.log(
                kind="promise", case=case.id, graph=case.graph, proposal=case.digest, resources=resources, **what
            )


def _as_it_would_end(step: StepContext) -> Update:
    """A what-if that began after its grant has passed no step that would say."""
    if step.state["status"] != Status.RUNNING:
        return {}
    drafted = step.state.get("proposal")
    with step.definition.db.read() as tx:
        proposals = [proposal.gist for proposal, _ in tx.proposals.of(step.case.id)]
    if drafted and (proposal := Proposal.model_validate(drafted)).gist not in proposals[-1:]:
        return step.imagine(proposal.outcome, proposal.reason, money=proposal.money)
    return {"status": step.case.status.value, "summary": step.case.public().line()}
