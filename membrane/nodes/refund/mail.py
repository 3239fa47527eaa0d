"""The one reading of a mail, which the refund desk and the support desk share."""

from dataclasses import replace

from membrane.nodes.run import Run
from membrane.policy import labels
from membrane.policy.arrival import SPAM
from membrane.policy.refund import alarms, asks, claims, numbers, pages, reading
from membrane.policy.refund.letters import Requests
from membrane.state.base import Json, Reason
from membrane.state.case import Status
from membrane.state.graph import State, Update
from membrane.state.refund.asks import View
from membrane.state.refund.claims import Missing
from membrane.state.refund.graph import RefundState
from membrane.state.verdict import Question
from membrane.tools.refund.lanes import ORDERS_IN_VIEW, SEARCH_PAGES

ASKS = "asks"  # The kind of the event that holds them.
_SPAM = Reason(code=SPAM, text="The model takes it for spam, and its sender has no order.")
THANKS = Reason(code="thanks", text="The customer only says thanks.")


def view_for(run: Run[RefundState]) -> View | None:
    """None if no chat model is to read the request. Then only its words can flag it."""
    first = run.requests[0]
    if claims.says_it_all(first) or claims.unfit_to_judge(run.requests) or not run.has_chat_model:
        if flags := alarms.flags_in([*run.requests, *_unread(run)]):
            run.about(flags=flags)
        return None
    said = [numbers.mentions(request) for request in run.requests]
    asked: Json = {"numbers": sorted({number for each in said for number in each.all})}
    if run.settings.refund.takes_gifts_back and any(each.of_a_gift for each in said):
        asked["gifts"] = next((each.marked or each.bare for each in reversed(said) if each.all), ())
    view = View(**run.observe(ORDERS_IN_VIEW, **asked, at=first.received_at.isoformat()).value)
    # These flags stand even if no model gives a reading.
    unseen = run.requests if names_anothers_order(run, view) else []
    if flags := alarms.flags_in([*unseen, *_unread(run)]):
        run.about(flags=flags)
    return view


def names_anothers_order(run: Run[RefundState], view: View) -> bool:
    """Whether every order that the latest mail names is somebody else's."""
    return {view.owners[number] for number in numbers.mentions(run.requests[-1]).marked} == {"other"}


def _unread(run: Run[RefundState]) -> Requests:
    """Each mail with all that is known of it as its text, history and signature included. No model is shown that."""
    partial = [request for request in run.requests if request.full_text]
    return [request.model_copy(update={"subject": "", "text": request.full_text}) for request in partial]


def follow_up(run: Run[State]) -> Reason | None:
    """Why the mail goes to a person, unless its reading shows that it needs none."""
    return why if (why := run.file.referral) and why.code == "follow_up" else None


def question(run: Run[RefundState]) -> Question:
    assert run.state.view
    follows = (run.file.about.get("order") or "") if follow_up(run) else None
    asked = reading.question(run.requests, run.state.view, run.settings.refund, follows=follows)
    return replace(asked, optional=True) if names_anothers_order(run, run.state.view) else asked


def has_a_reading(run: Run[RefundState]) -> bool:
    """Whether a chat model was shown the mail, and gave a whole answer."""
    return bool(run.state.view and run.state.verdict and not labels.unusable(run.state.verdict))


def check(run: Run[RefundState]) -> Update:
    """Leaves the mail's `asks`, with the `passages` for its questions, unless it ends the case or must ask first."""
    assert run.state.verdict and run.state.view
    read = asks.check(run.state.verdict, run.requests, run.state.view, run.settings.refund)
    if isinstance(read, Reason):
        return stop(run, "check", read, outcome="rejected")
    flags = dict.fromkeys((*read.flags, *alarms.flags_in(_unread(run))))
    read = read.model_copy(update={"flags": tuple(flags)})
    missing = asks.to_ask_first(read)
    run.note("check", asks.summary(read), outcome=asks.lane_of(read))
    run.note(ASKS, f"The mail is in {read.language}.", **read.plain())
    if read.flags:
        run.about(flags=read.flags)
    if asks.only("thanks", read):
        return run.end(Status.COMPLETED, THANKS)
    if asks.only("spam", read):
        return run.end(Status.IGNORED, _SPAM)
    if missing and not follow_up(run):
        return {"asks": read, **stop(run, "policy", missing)}
    if not (queries := [" ".join([ask.query, *ask.evidence]) for ask in pages.questions(read)]):
        return {"asks": read}
    return {"asks": read, "passages": run.observe(SEARCH_PAGES, queries=queries).value}


def to_quote(run: Run[RefundState]) -> Question:
    assert run.state.asks
    return pages.question(run.state.asks, run.state.passages)


def stop(run: Run[State], kind: str, why: Missing | Reason, **data: object) -> Update:
    if isinstance(why, Missing):
        run.note(kind, f"Missing: {', '.join(why.fields)}.", **why.plain(), **data)
        return {"missing": why}
    run.note(kind, why.text, reason=why.code, **data)
    return run.refer(why)
