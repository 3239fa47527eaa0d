"""The two ways out of deciding: a proposal, which is granted or waits for approval, or a referral."""

from collections.abc import Callable
from datetime import timedelta
from functools import partial

from membrane.checkpoints.database import Transaction
from membrane.nodes.services import GraphServices
from membrane.nodes.step_context import StepContext
from membrane.nodes.supposing import supposed
from membrane.policy import gaps, outcomes
from membrane.policy.arrival import reaches_nobody
from membrane.policy.budget import SURRENDER
from membrane.policy.earning import is_audited
from membrane.policy.letters import with_new_letters
from membrane.policy.overrides import OVERRIDES
from membrane.state.base import Reason, digest
from membrane.state.case import CaseRow, Status
from membrane.state.case_class import CaseClass
from membrane.state.graph import Update
from membrane.state.proposal import UNDONE, Grant, Proposal
from membrane.tools.authority import PRECONDITION, Authority, in_shadow

_UNGRANTED = Reason(code="not_granted", text="The stored proposal has no grant, so it is made anew.")


def permit(step: StepContext) -> Update:
    """Stores the state's `proposal`, and asks the standing rule."""
    if step.state.get("referral"):  # Only a jump gets here with one.
        return refer(step)
    drafted = Proposal.model_validate(step.state["proposal"])
    with step.definition.db.read() as tx:
        named = with_new_letters(drafted, tx.ledger.latest(step.case.id), step.case.proposal)
    proposal = with_class(step.definition, step.case, named, (step.state.get("verdict") or {}).get("fingerprint"))
    authority, retries = step.definition.executor.authority, step.definition.settings.sweep.retries
    with step.definition.db.read() as tx:
        done = done_already(tx, authority, step.case, proposal)
    if done:
        return refer(step, Reason(code=done[0].code, text=f"{done[0].text} See case {done[1]}."))
    if why := reaches_nobody(proposal, step.case) or _unmet_precondition(authority, step.case, proposal):
        return refer(step, why)
    if step.what_if:
        with step.definition.db.read() as tx:
            status, reason, _ = _permission(tx, authority, step.case, proposal)
        return _would(step, status, reason, proposal) | ({} if named is drafted else {"proposal": named})

    def store(tx: Transaction, case: CaseRow) -> None:
        if case.proposal:  # Another run of the same case was here first, unless it runs with no grant that counts.
            if not tx.proposals.granted(case):
                tx.cases.set_back(tx.cases.decide_anew(case, setbacks=case.setbacks), _UNGRANTED, retries=retries)
            return
        basis = partial(step.definition.basis, tx, judged=bool(step.verdict))
        held = next(iter(authority.lasting_objections(case, proposal)), None)
        put_forward(
            tx,
            authority,
            case,
            proposal,
            basis,
            partial(step.rule, outcome=outcomes.proposed(proposal, step.state["about"], held)),
        )

    step.store(store)
    return step.view()


def put_forward(
    tx: Transaction,
    authority: Authority,
    case: CaseRow,
    proposal: Proposal,
    basis: Callable[[], str],
    rule: Callable[[Transaction, CaseRow], None] = lambda *_: None,
) -> None:
    """Stores the locked case's proposal, with a standing grant or else the reasons why it waits."""
    number = tx.proposals.add(case, proposal)
    # What was confirmed for an earlier proposal may have been about something else, and this card says it waits.
    awaited = {action.awaits.name for action in proposal.actions if action.awaits}
    confirmed = tuple(event for event in case.confirmed if event not in awaited)
    confirmed += tuple(dict.fromkeys(gaps.confirmed(tx.lost.of(case.id), proposal)))
    case = tx.cases.change(case, proposal=number, digest=proposal.digest, money=proposal.money, confirmed=confirmed)
    rule(tx, case)
    status, reason, grant = _permission(tx, authority, case, proposal)
    if grant:
        tx.proposals.grant(case, grant)
    else:
        tx.cases.set_status(case, status, reason)
    if proposal.track is None:
        return
    # A card counts for its class if only the level held it back. Of what has earned its way, a sample is audited.
    if status is Status.NEEDS_APPROVAL and not authority.standing_objections(tx, case, proposal, "auto"):
        tx.case_classes.expect(case, proposal.track, basis())
    elif grant and authority.level(tx, case) == "earned" and is_audited(case.secret, authority.earned):
        tx.case_classes.expect(
            case, proposal.track, basis(), audit_by=tx.now + timedelta(hours=authority.earned.audit_hours)
        )


def _unmet_precondition(authority: Authority, case: CaseRow, proposal: Proposal) -> Reason | None:
    """The one at which the executor would stop, for a preview of a reviewer's terms, or if it has just stopped at one.

    In a preview, an action that waits for another or for an event may hold only then. It counts if a reviewer set it.
    """
    actions = [action for action in proposal.actions if not (action.reports or action.late)]
    if case.reason.code != PRECONDITION:
        if not (supposed(case.id) and case.answer):
            return None
        edited = case.answer.fields.get(OVERRIDES, {})
        actions = [action for action in actions if action.name in edited or not (action.after or action.awaits)]
    return next(filter(None, (authority.unmet_precondition(case, proposal, action) for action in actions)), None)


def done_already(tx: Transaction, authority: Authority, case: CaseRow, proposal: Proposal) -> tuple[Reason, str] | None:
    """With the case that has done it. This spares a reviewer a card that the executor would refuse."""
    for claim in (claim for a in proposal.actions if not a.late for claim in authority.tool(a).reserves(a)):
        if others := [e.case for e in tx.ledger.using(claim.resource) if e.state not in UNDONE and e.case != case.id]:
            return claim.excess, others[0]
    return None


def refer(step: StepContext, reason: Reason | None = None) -> Update:
    """Leaves the case to a person, for that reason or else the state's `referral`."""
    reason = reason or Reason.model_validate(step.state["referral"])
    status = Status.SURRENDERED if reason.code.startswith(SURRENDER) else Status.NEEDS_REVIEW
    if step.what_if:
        return _would(step, status, reason, None)

    def store(tx: Transaction, case: CaseRow) -> None:
        if not case.proposal:
            step.rule(tx, case, outcomes.ended(status, reason, step.state["about"]))
            tx.cases.set_status(case, status, reason)

    step.store(store)
    return step.view()


def with_class(services: GraphServices, case: CaseRow, proposal: Proposal, judge: str | None) -> Proposal:
    """Stamps the proposal with its policy, and its class for earned autonomy. `judge` is the judge's fingerprint.

    A question and a person's own terms have no class, since they say nothing of how well the desk decides.
    """
    fingerprint = digest([services.policy, judge])[:8]
    track = CaseClass(graph=case.graph, action=proposal.outcome, clause=proposal.label, fingerprint=fingerprint)
    tracked = None if proposal.only_asks or case.answer else track
    return proposal.model_copy(update={"track": tracked, "policy": services.policy})


def _permission(
    tx: Transaction, authority: Authority, case: CaseRow, proposal: Proposal
) -> tuple[Status, Reason, Grant | None]:
    if case.autonomy == "shadow":  # A case that began live is only held while the desk is in shadow.
        return Status.SHADOW, in_shadow(proposal.outcome, proposal.reason), None
    answer = case.answer
    reversible = all(authority.tool(action).tier < 3 for action in proposal.actions)
    if answer and answer.rejects and proposal.outcome is Status.DENIED and reversible:
        # Whoever rejects a request has thereby allowed us to say so.
        grant = Grant(digest=proposal.digest, kind="reviewer" if answer.reviewer else "owner", by=answer.by)
        return proposal.outcome, proposal.reason, grant
    doubts = tx.lost.doubts(case.id, proposal)
    if conflict := tx.lost.conflict(case, proposal):
        doubts.insert(0, Reason(code=gaps.RESTORED, text=conflict))
    if not doubts and (earlier := gaps.grant_of(tx.lost.unentered(case.id), proposal)):
        return proposal.outcome, proposal.reason, earlier
    if objections := [*doubts, *authority.standing_objections(tx, case, proposal)]:
        text = " ".join(dict.fromkeys(objection.text for objection in objections))
        code, *others = dict.fromkeys(objection.code for objection in objections)
        return Status.NEEDS_APPROVAL, Reason(code=code, text=text, others=tuple(others)), None
    return (
        proposal.outcome,
        proposal.reason,
        Grant(digest=proposal.digest, kind="standing", by="the standing rule"),
    )


def _would(step: StepContext, status: Status, reason: Reason, proposal: Proposal | None) -> Update:
    stage = "act" if proposal and status is proposal.outcome else "rest"
    return {"stage": stage, **step.imagine(status, reason, money=proposal and proposal.money)}
