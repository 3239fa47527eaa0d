"""From a request to a proposal. A step that can't go on leaves `missing` or `referral` in the state."""

from collections.abc import Mapping

from membrane.nodes.run import Run
from membrane.policy.refund import claims, numbers, proposals, terms
from membrane.policy.refund.decide import decide, fixed_conditions
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.proposals import READ_ORDER, RETURN, Offer
from membrane.state.base import Reason
from membrane.state.graph import State, Update
from membrane.state.proposal import Fact
from membrane.state.refund.claims import Claim, Denial, Missing, Reading
from membrane.state.refund.graph import AskingState, RefundState
from membrane.state.refund.order import order_key
from membrane.state.refund.settings import Clause
from membrane.state.verdict import Question
from membrane.tools.refund.tools import QUESTIONS_ASKED, READ_CLAUSE, RECENT_ORDERS, WHOSE_ORDERS

Templates = Mapping[str, str]


def find_order(run: Run[RefundState]) -> Update:
    key = _order_meant(run)
    if not isinstance(key, str):
        return _stop(run, "policy", key)
    found = run.observe(READ_ORDER, number=key).value
    if "problem" in found:
        reason = Reason(code="unreadable_order", text=f"Order {key} can't be read. {found['problem']}")
        return _stop(run, "policy", reason)
    run.about(order=found["order"]["number"])
    return {"found": found}


def screen(run: Run[RefundState]) -> Update:
    """The fixed conditions. It leaves a `claim` when a form or a person has said all that a judge would."""
    found, answer = _found(run), run.state.answer
    if reason := fixed_conditions(found.order, found.history, by_person=bool(answer)):
        return _stop(run, "policy", reason)
    result = (
        (terms.claim_of(answer.fields, found.order) if answer else None)
        or claims.claim_of_form(run.requests[0], run.settings.refund, run.requests[1:])
        or claims.unfit_to_judge(run.requests)
    )
    if result is None:
        return {}
    return _claimed(run, result) if isinstance(result, Claim) else _stop(run, "policy", result)


def question(run: Run[RefundState]) -> Question:
    return claims.question(run.requests, _found(run).order, run.settings.refund)


def check(run: Run[RefundState]) -> Update:
    assert run.state.verdict
    result = claims.check(run.state.verdict, run.requests, _found(run).order, run.settings.refund)
    if not isinstance(result, Claim):
        return _stop(run, "check", result, outcome=claims.lane_of(result))
    run.note("check", "The verdict's evidence exists, and it agrees with the order and the policy.", outcome="passed")
    return _claimed(run, result)


def price(run: Run[RefundState], templates: Templates) -> Update:
    found, claim = _found(run), run.state.claim
    assert claim
    policy = run.observe(READ_CLAUSE, clause=claim.clause)
    if policy.value["clause"] is None:
        return _stop(run, "policy", Reason(code="unknown_clause", text=f"The policy has no clause {claim.clause!r}."))
    clause = Clause(**policy.value["clause"])
    result = decide(
        claim,
        found.order,
        found.history,
        clause,
        arrived=run.file.arrival(run.requests[0]),
        zone=run.settings.shop.timezone,
        order_wide=policy.value.get("order_wide_codes", ()),
    )
    if isinstance(result, Reason):
        return _stop(run, "policy", result)

    offer = Offer(
        claim=claim,
        clause=clause,
        order=found.order,
        history=found.history,
        facts=[Fact(tool=READ_ORDER, args={"number": order_key(found.order.number)}, value=found.plain()), policy],
        letters=_letters(run, templates),
        return_address=run.settings.refund.return_address,
        returned=RETURN.name in run.file.confirmed,
    )
    proposal = offer.deny(result) if isinstance(result, Denial) else offer.refund(result)
    run.note("policy", f"Policy {policy.value['policy_version']}: {proposal.reason.text}", **result.plain())
    run.about(clause=claim.clause)
    return {"proposal": proposal}


def ask(run: Run[AskingState], templates: Templates) -> Update:
    assert run.state.missing
    result = proposals.ask(run.state.missing, _letters(run, templates), asked=run.observe(QUESTIONS_ASKED).value)
    return _stop(run, "policy", result) if isinstance(result, Reason) else {"proposal": result}


def decline(run: Run[State], templates: Templates, template: str = "rejected") -> Update:
    answer = run.state.answer
    assert answer
    return {"proposal": proposals.reject(_letters(run, templates), by=answer.by, template=template, **answer.fields)}


def _order_meant(run: Run[RefundState]) -> str | Missing | Reason:
    if answer := run.state.answer:
        return order_key(answer.fields["order"])
    said = [numbers.mentions(request) for request in run.requests]
    candidates = sorted({number for message in said for number in message.all})
    if candidates and (picked := numbers.pick_order(said, run.observe(WHOSE_ORDERS, numbers=candidates).value)):
        return picked
    recent: list[str] = run.observe(RECENT_ORDERS, before=run.requests[0].received_at.isoformat()).value
    return recent[0] if len(recent) == 1 else Missing(fields=("order",))


def _found(run: Run[RefundState]) -> Reading:
    assert run.state.found
    return run.state.found


def _letters(run: Run[State], templates: Templates) -> Letters:
    return Letters(templates, run.settings.shop.name, run.requests)


def _claimed(run: Run[RefundState], claim: Claim) -> Update:
    run.about(clause=claim.clause)
    return {"claim": claim}


def _stop(run: Run[State], kind: str, why: Missing | Reason, **data: object) -> Update:
    if isinstance(why, Missing):
        run.note(kind, f"Missing: {', '.join(why.fields)}.", **why.plain(), **data)
        return {"missing": why}
    run.note(kind, why.text, reason=why.code, **data)
    return run.refer(why)
