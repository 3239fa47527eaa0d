"""From a request to a proposal. A step that can't go on leaves `missing` or `referral` in the state."""

from collections.abc import Mapping
from decimal import Decimal

from membrane.nodes.run import Run
from membrane.policy.arrival import arrival
from membrane.policy.labels import lane
from membrane.policy.refund import claims, numbers, proposals
from membrane.policy.refund.decide import decide, fixed_conditions
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.proposals import READ_ORDER, RETURN, Offer
from membrane.state.base import Json, Reason
from membrane.state.money import Money
from membrane.state.proposal import Fact
from membrane.state.refund.claims import Claim, Denial, History, Missing
from membrane.state.refund.order import Order, order_key
from membrane.state.settings import Clause
from membrane.state.verdict import Question, Verdict
from membrane.tools.refund.tools import QUESTIONS_ASKED, READ_CLAUSE, RECENT_ORDERS, WHOSE_ORDERS

Templates = Mapping[str, str]


def find_order(run: Run) -> Json:
    key = _order_meant(run)
    if not isinstance(key, str):
        return _stop(run, "policy", key)
    found = run.observe(READ_ORDER, number=key).value
    if "problem" in found:
        reason = Reason(code="unreadable_order", text=f"Order {key} can't be read. {found['problem']}")
        return _stop(run, "policy", reason)
    return {"found": found, "about": run.about(order=found["order"]["number"])}


def screen(run: Run) -> Json:
    """The fixed conditions. It leaves a `claim` when a form or a person has said all that a judge would."""
    order, history = _found(run)
    answer = run.state.get("answer")
    if reason := fixed_conditions(order, history, by_person=bool(answer)):
        return _stop(run, "policy", reason)
    claim = claim_of_person(answer["fields"], order) if answer else None
    result = (
        claim
        or claims.claim_of_form(run.requests[0], run.shell.settings.refund, run.requests[1:])
        or claims.unfit_to_judge(run.requests)
    )
    if result is None:
        return {}
    return _claimed(run, result) if isinstance(result, Claim) else _stop(run, "policy", result)


def question(run: Run) -> Question:
    return claims.question(run.requests, _found(run)[0], run.shell.settings.refund)


def check(run: Run) -> Json:
    result = claims.check(Verdict(**run.state["verdict"]), run.requests, _found(run)[0], run.shell.settings.refund)
    if not isinstance(result, Claim):
        return _stop(run, "check", result, outcome="unknown" if isinstance(result, Missing) else lane(result))
    run.note("check", "The verdict's evidence exists, and it agrees with the order and the policy.", outcome="passed")
    return _claimed(run, result)


def price(run: Run, templates: Templates) -> Json:
    order, history = _found(run)
    claim = Claim(**run.state["claim"])
    settings = run.shell.settings
    policy = run.observe(READ_CLAUSE, clause=claim.clause)
    if policy.value["clause"] is None:
        return _stop(run, "policy", Reason(code="unknown_clause", text=f"The policy has no clause {claim.clause!r}."))
    clause = Clause(**policy.value["clause"])
    arrived, codes = arrival(run.requests[0], run.case), policy.value.get("order_wide_codes", ())
    result = decide(claim, order, history, clause, arrived=arrived, zone=settings.shop.timezone, order_wide=codes)
    if isinstance(result, Reason):
        return _stop(run, "policy", result)

    terms = Offer(
        claim=claim,
        clause=clause,
        order=order,
        history=history,
        facts=[
            Fact(tool=READ_ORDER, args={"number": order_key(order.number)}, value=run.state["found"]),
            policy,
        ],
        letters=_letters(run, templates),
        return_address=settings.refund.return_address,
        returned=RETURN.name in run.case.confirmed,
    )
    proposal = terms.deny(result) if isinstance(result, Denial) else terms.refund(result)
    run.note("policy", f"Policy {policy.value['policy_version']}: {proposal.reason.text}", **result.plain())
    return {"proposal": proposal.plain(), "about": run.about(clause=claim.clause)}


def ask(run: Run, templates: Templates) -> Json:
    asked = run.observe(QUESTIONS_ASKED).value
    result = proposals.ask(Missing(**run.state["missing"]), _letters(run, templates), asked=asked)
    return _stop(run, "policy", result) if isinstance(result, Reason) else {"proposal": result.plain()}


def decline(run: Run, templates: Templates, template: str = "rejected") -> Json:
    answer = run.state["answer"]
    return {
        "proposal": proposals.reject(
            _letters(run, templates), by=answer["by"], template=template, **answer["fields"]
        ).plain()
    }


def claim_of_person(fields: Json, order: Order) -> Claim:
    amount = Money.of(Decimal(fields["amount"]), order.currency).minor if fields["amount"] else None
    return Claim(source="person", clause=fields["clause"], items=fields["items"], amount=amount, reply=fields["reply"])


def _order_meant(run: Run) -> str | Missing | Reason:
    requests = run.requests
    if answer := run.state.get("answer"):
        return order_key(answer["fields"]["order"])
    said = [numbers.mentions(request) for request in requests]
    candidates = sorted({number for message in said for number in message.all})
    if candidates and (picked := numbers.pick_order(said, run.observe(WHOSE_ORDERS, numbers=candidates).value)):
        return picked
    recent: list[str] = run.observe(RECENT_ORDERS, before=requests[0].received_at.isoformat()).value
    return recent[0] if len(recent) == 1 else Missing(fields=("order",))


def _found(run: Run) -> tuple[Order, History]:
    return Order(**run.state["found"]["order"]), History(**run.state["found"]["history"])


def _letters(run: Run, templates: Templates) -> Letters:
    return Letters(templates, run.shell.settings.shop.name, run.requests)


def _claimed(run: Run, claim: Claim) -> Json:
    return {"claim": claim.plain(), "about": run.about(clause=claim.clause)}


def _stop(run: Run, kind: str, why: Missing | Reason, **data: object) -> Json:
    if isinstance(why, Missing):
        run.note(kind, f"Missing: {', '.join(why.fields)}.", **why.plain(), **data)
        return {"missing": why.plain()}
    run.note(kind, why.text, reason=why.code, **data)
    return {"referral": why.plain()}
