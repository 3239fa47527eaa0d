"""From a request to a proposal. A step that can't go on leaves `missing` or `referral` in the state."""

from dataclasses import replace

from membrane.intake.refund.language import language_of
from membrane.nodes.refund import mail
from membrane.nodes.refund.invitations import invitee
from membrane.nodes.refund.lanes import Templates, asks_of_terms, lanes_for, last_read, letters_for
from membrane.nodes.run import Run
from membrane.policy import labels
from membrane.policy.arrival import only_thanks_out_of_the_blue
from membrane.policy.refund import alarms, claims, invitations, lateness, numbers, pages, proposals
from membrane.policy.refund.actions import READ_ORDER
from membrane.policy.refund.decide import fixed_conditions
from membrane.policy.refund.lanes import ANSWERED_ON_THE_PAGE
from membrane.policy.refund.letters import why_not_to_ask
from membrane.policy.refund.numbers import OTHER_CUSTOMER
from membrane.policy.refund.terms import Terms
from membrane.state.base import Reason
from membrane.state.case import Status
from membrane.state.graph import State, Update
from membrane.state.proposal import Fact
from membrane.state.refund.asks import Ask, Asks
from membrane.state.refund.claims import Claim, Missing, OrderFacts
from membrane.state.refund.graph import RefundState
from membrane.state.refund.order import order_key
from membrane.state.verdict import Question
from membrane.tools.refund.lanes import INVITEE
from membrane.tools.refund.tools import CASE_HELD_UP, QUESTIONS_ASKED, RECENT_ORDERS, WHOSE_ORDERS

TO_ASK = [QUESTIONS_ASKED, CASE_HELD_UP, INVITEE]  # The tools that `ask` needs.
_UNREAD = Reason(code="no_reading", text="No model has read the mail.")


def find_order(run: Run[RefundState], *, for_free_text: bool = True) -> Update:
    """Leaves the `view` from which a chat model will pick the order, or else the order that code has `found`.

    Unless `for_free_text`, code looks only for a form's order, since other mail may be about none.
    """
    if run.state.answer:
        return {}
    if view := mail.view_for(run):
        return {"view": view}
    if why := mail.follow_up(run):
        return run.refer(why)
    if all(request.channel == "mail" and only_thanks_out_of_the_blue(request) for request in run.requests):
        return run.end(Status.COMPLETED, mail.THANKS)
    return _with_its_order(run) if for_free_text or claims.says_it_all(run.requests[0]) else {}


def screen(run: Run[RefundState]) -> Update:
    """Settles what needs no judge: a form's own `claim`, or an order that nothing in the request could change."""
    if not (found := run.state.found):
        return {}
    if (form := run.requests[0].fields).get("replaces") and not form.get("reason"):
        return {
            "asks": Asks(
                asks=(Ask(kind="take_back", order=order_key(found.order.number), of=form["replaces"]),),
                flags=alarms.flags_in(run.requests),
            )
        }
    result = (
        claims.claim_of_form(run.requests[0], run.settings.refund, run.requests[1:])
        or claims.claim_of_withdrawal(run.requests, found.order, run.settings.refund, run.settings.portal)
        or fixed_conditions(found.order, found.history)
        or claims.unfit_to_judge(run.requests)
    )
    if result is None:
        return {}
    if not isinstance(result, Claim):
        return mail.stop(run, "policy", result)
    run.about(clause=result.clause)
    return {"claim": result}


def question(run: Run[RefundState]) -> Question:
    """A chat model reads the whole mail. The embedded judge only suggests a clause."""
    if not run.state.view:
        return in_its_language(run, labels.question(run.requests, claims.to_suggest(run.settings.refund)))
    asked = mail.question(run)
    return replace(asked, optional=asked.optional or not run.state.view.needs_a_model)


def in_its_language(run: Run[RefundState], asked: Question) -> Question:
    """The embedded judge can't compare across languages, so then it gets nothing to suggest."""
    foreign = not run.has_chat_model and language_of(asked.sentences) != language_of(asked.labels.values())
    return replace(asked, labels={}) if foreign else asked


def check(run: Run[RefundState]) -> Update:
    """Checks the model's reading. With none, a person gets the case, and the order too if code can find it."""
    if mail.has_a_reading(run):
        return mail.check(run)
    if why := mail.follow_up(run):
        return run.refer(why)
    if run.state.view and mail.names_anothers_order(run, run.state.view):
        return mail.stop(run, "policy", OTHER_CUSTOMER)
    assert run.state.verdict
    why = labels.unusable(run.state.verdict) or _UNREAD
    update: Update = {}
    if run.state.view and why.code == "outage":  # The desk does as it would with no model.
        update = _with_its_order(run)
        if "found" not in update:
            return update
        found = OrderFacts.model_validate(update["found"])
        if fixed := fixed_conditions(found.order, found.history):
            return mail.stop(run, "policy", fixed)
    return update | mail.stop(run, "check", why, outcome=labels.lane(why))


def price(run: Run[RefundState], templates: Templates) -> Update:
    """Takes each ask down its lane: those of a reviewer's terms, a form's claim, or those that the model has read."""
    state, reply = run.state, None
    lanes = lanes_for(run.file, run.observe, run.requests, templates, state.asks)
    if state.answer:
        terms = Terms.model_validate(state.answer.fields)
        read, reply = asks_of_terms(terms, lanes, run.file), terms.reply_of_its_own
        if read.flags:
            run.about(flags=read.flags)
    elif state.claim and (number := state.found.order.number if state.found else _only_order(run)):
        key = order_key(number)
        if state.found:
            lanes.orders[key] = Fact(tool=READ_ORDER, args={"number": key}, value=state.found.plain())
        if isinstance(further := claims.further_claims(run.requests[0], run.settings.refund), Reason):
            return mail.stop(run, "policy", further)
        of, both = run.requests[0].fields.get("replaces") or "", (state.claim, *further)
        asks = [Ask(kind="remedy", order=key, claim=claim, evidence=claim.evidence, of=of) for claim in both]
        read = Asks(asks=tuple(asks), flags=alarms.flags_in(run.requests))
    elif state.asks:
        read = pages.answered(state.asks, state.verdict, state.passages)
    else:
        return run.refer("The state was edited, and has no order to go with its claim.")
    if not (read.asks or reply):
        return run.refer("Its terms name nothing to do.")
    lanes.is_an_appeal = bool(state.view and state.view.is_an_appeal)
    lanes.follows_an_answer = bool(state.view and state.view.follows_an_answer)
    result, _, about = lanes.price(read, by_person=bool(state.answer), reply=reply)
    run.about(**about)
    if result == ANSWERED_ON_THE_PAGE and not read.flags:
        return run.end(Status.COMPLETED, ANSWERED_ON_THE_PAGE)
    if isinstance(result, Reason):
        return mail.stop(run, "policy", result)
    is_their_first_word = len(run.requests) == 1 and not mail.follow_up(run)
    if is_their_first_word and lateness.lacks_only_a_choice(result, lanes.policy, lanes.promises):
        result = proposals.ask(Missing(fields=("remedy",)), lanes.letters, asked=0)
        assert not isinstance(result, Reason)
    run.note("policy", f"Policy {run.settings.refund.policy_version}: {result.reason.text}")
    return {"proposal": result}


def ask(run: Run[RefundState], templates: Templates) -> Update:
    assert run.state.missing
    if why := _why_a_person_asks(run) or why_not_to_ask(run.requests):
        return mail.stop(run, "policy", why)
    letters = letters_for(run.file, run.requests, templates, run.state.asks)
    linked = run.settings.portal and invitations.answers(run.state.missing.fields, run.state.asks)
    customer = invitee(run.observe, run.requests) if linked else None
    result = proposals.ask(run.state.missing, letters, asked=run.observe(QUESTIONS_ASKED).value, invitee=customer)
    return mail.stop(run, "policy", result) if isinstance(result, Reason) else {"proposal": result}


def decline(run: Run[State], templates: Templates, template: str = "rejected") -> Update:
    answer, letters = run.state.answer, letters_for(run.file, run.requests, templates)
    assert answer
    read = last_read(run.file)
    is_a_change = run.requests[0].fields.get("replaces") or (read and any(ask.of for ask in read.asks))
    if is_a_change or mail.follow_up(run):
        template = "declined"  # The earlier request stands, and may well be a refund.
    words = " ".join(map(letters.fill, [template, "earlier_stands"] if is_a_change else [template]))
    return {"proposal": proposals.reject(letters, by=answer.by, usual=words, **answer.fields)}


def _why_a_person_asks(run: Run[RefundState]) -> Reason | None:
    """A request must not wait for the customer's answer if it has a flag, or holds up another while it is unread."""
    assert run.state.missing
    lacks = f"The customer has not given the {' and '.join(run.state.missing.fields)}."
    flags = [alarms.flag_for(flag, run.file.arrival(run.requests[0])) for flag in run.state.about.get("flags", ())]
    if flags:
        return Reason(code=flags[0].code, text=" ".join([*(flag.text for flag in flags), lacks]))
    if not run.state.asks and (held := run.observe(CASE_HELD_UP).value):
        return Reason(code="holds_up", text=f"Case {held} waits until a person has read this. {lacks}")
    return None


def _with_its_order(run: Run[RefundState]) -> Update:
    key = _order_meant(run)
    if not isinstance(key, str):
        return mail.stop(run, "policy", claims.UNMATCHED if run.requests[0].fields.get("withdrawal") else key)
    found = run.observe(READ_ORDER, number=key).value
    if "problem" in found:
        reason = Reason(code="unreadable_order", text=f"Order {key} can't be read. {found['problem']}")
        return mail.stop(run, "policy", reason)
    run.about(order=found["order"]["number"])
    return {"found": found}


def _order_meant(run: Run[RefundState]) -> str | Missing | Reason:
    said = [numbers.mentions(request) for request in run.requests]
    candidates = sorted({number for message in said for number in message.all})
    if candidates and (picked := numbers.pick_order(said, run.observe(WHOSE_ORDERS, numbers=candidates).value)):
        return picked
    recent: list[str] = run.observe(RECENT_ORDERS, before=run.requests[0].received_at.isoformat()).value
    return recent[0] if len(recent) == 1 else Missing(fields=("order",))


def _only_order(run: Run[RefundState]) -> str | None:
    """For a what-if in which somebody has set the claim, where a chat model was to find the order."""
    seen = run.state.view.orders if run.state.view else ()
    return run.file.about.get("order") or (seen[0].number if len(seen) == 1 else None)
