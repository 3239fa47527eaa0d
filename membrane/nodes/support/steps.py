"""What the support graph adds to the refund desk's steps. One that can't go on leaves `missing` or `referral`."""

from contextlib import suppress
from dataclasses import replace

from membrane.nodes.refund import mail
from membrane.nodes.refund.lanes import Templates, lanes_for
from membrane.nodes.refund.steps import in_its_language
from membrane.nodes.run import Run
from membrane.policy import labels
from membrane.policy.refund import asks, claims, numbers
from membrane.policy.support import drafts, questions
from membrane.state.base import Reason
from membrane.state.graph import Update
from membrane.state.proposal import Proposal
from membrane.state.refund.arguments import OrderArgs
from membrane.state.refund.asks import Asks
from membrane.state.refund.order import order_key
from membrane.state.support.draft import Draft
from membrane.state.support.graph import SupportState
from membrane.state.verdict import Question
from membrane.tools.support.tools import EARLIER_CASES, GET_ORDER, LIST_ORDERS
from membrane.tools.tiers import OutOfScope

_IN_A_DOSSIER = 5  # Orders.


def question(run: Run[SupportState]) -> Question:
    """A chat model reads the whole mail. The embedded judge suggests a category, or a clause for the returns page."""
    if run.state.view:
        return mail.question(run)
    guesses_a_clause = run.settings.portal and not run.has_chat_model
    choices = claims.to_suggest(run.settings.refund) if guesses_a_clause else questions.CATEGORIES
    return in_its_language(run, labels.question(run.requests, choices))


def check(run: Run[SupportState]) -> Update:
    """Checks the model's reading. With none, a person gets the ticket, and what the loop would have looked up."""
    if mail.has_a_reading(run):
        update = mail.check(run)
        read = update.get("asks")
        needs_the_loop = isinstance(read, Asks) and asks.only("other", read) and not mail.follow_up(run)
        return update | {"needs_the_loop": True} if needs_the_loop else update
    if why := mail.follow_up(run):
        return run.refer(why)
    if run.state.view and mail.names_anothers_order(run, run.state.view):
        return mail.stop(run, "policy", numbers.OTHER_CUSTOMER)
    run.label()  # For the record of why there is none.
    return run.refer("No model could read it.") | {"lacks_a_reading": True}


def dossier(run: Run[SupportState]) -> Update:
    """Looks up the customer's latest orders and earlier cases, for the card."""
    orders = run.observe(LIST_ORDERS).value
    said = {order_key(number) for request in run.requests for number in numbers.mentions(request).all}
    named = [order for order in orders if order_key(order["order"]) in said]
    meant = orders if len(orders) == 1 and run.settings.portal else named
    if len(meant) == 1:
        run.about(order=meant[0]["order"])
    for order in orders[:_IN_A_DOSSIER]:
        with suppress(OutOfScope):
            run.observe(GET_ORDER, order=order["order"])
    run.observe(EARLIER_CASES)
    return {}


def conclude(run: Run[SupportState]) -> Update:
    ending = run.findings.ending
    return {"missing": {"fields": [ending.text]}} if ending.kind == "ask_requester" else {}


def to_propose(run: Run[SupportState]) -> Question:
    return questions.to_propose(run.requests, run.findings, run.state.revising or "")


def price_draft(run: Run[SupportState], templates: Templates) -> Update:
    """Checks the model's draft, and takes its asks down the lanes. One that fails is sent back once."""
    assert run.state.verdict
    draft = questions.read_draft(run.state.verdict)
    if not isinstance(draft, Draft):
        run.note("check", draft.text if isinstance(draft, Reason) else f"Missing: {draft}.", outcome="unknown")
        return run.refer(draft) if isinstance(draft, Reason) else {"missing": {"fields": [draft]}}
    lanes = lanes_for(run.file, run.observe, run.requests, templates, run.state.asks)
    looked_at = [str(r.args["order"]) for r in run.findings.results if r.tool == GET_ORDER and not r.error]
    for key in sorted({order_key(order) for order in (*looked_at, *(wish.order for wish in draft.wishes)) if order}):
        with suppress(OutOfScope):
            lanes.read(key)
    result = drafts.proposed(draft, run.findings.results, lanes)
    if isinstance(result, Proposal):
        run.note("check", "The draft's actions and numbers rest on the account.", outcome="passed")
        run.about(clause=drafts.LABEL)
        if orders := [order for action in result.actions if (order := OrderArgs.of(action).order)]:
            run.about(order=orders[0])
        return {"proposal": result, "draft": draft}
    run.note("check", " ".join(result), outcome="rejected")
    if not run.state.revising:
        return _send_back(draft, result)
    return run.refer(Reason(code="bad_draft", text=f"No draft passed the checks. {' '.join(result)}"[:2000]))


def to_critique(run: Run[SupportState]) -> Question:
    assert run.state.proposal and run.state.draft
    asked = questions.to_critique(run.requests, run.findings, run.state.proposal, run.state.draft.reply)
    return replace(asked, optional=bool(run.state.objections))


def weigh(run: Run[SupportState]) -> Update:
    """Reads the critique. An objection costs the one revision, and stays on the card unless the critic drops it."""
    proposal, draft, verdict = run.state.proposal, run.state.draft, run.state.verdict
    assert proposal and draft and verdict
    objections = questions.read_critique(verdict, earlier=run.state.objections or ())
    run.note("critique", " ".join(objections) or "The critic has no objection.")
    if objections and not run.state.revising:
        return _send_back(draft, objections) | {"objections": objections}
    holds = [Reason(code="critic_objected", text=f"The critic objected: {text}") for text in objections]
    return {"proposal": proposal.model_copy(update={"holds": (*holds, *proposal.holds)}), "objections": objections}


def _send_back(draft: Draft, objections: list[str]) -> Update:
    said = draft.model_dump(mode="json", exclude_defaults=True)
    return {"proposal": None, "revising": questions.revision_note(said, objections)}
