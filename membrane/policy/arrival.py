"""What a request means for the cases that its sender already has."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal

from membrane.state.base import Json, Reason
from membrane.state.case import AT_THE_GATE, CaseRow, Status
from membrane.state.proposal import Proposal
from membrane.state.request import ERASED_ID, Request

REUSED_ID = Reason(code="reused_id", text="The sender used this request's id before, with other content.")
FOLLOW_UP = Reason(code="follow_up", text="The sender wrote again after their case was decided.")
MAY_AGREE = Reason(code="may_agree", text="The sender only says thanks, but our last mail asked them something.")
WROTE_AGAIN = Reason(code="wrote_again", text="The sender wrote again without being asked.")
NO_ANSWER = Reason(code="no_answer", text="The sender has not answered our question.")
REOPENED = "reopened"  # The code of a referral.
UNVERIFIED = Reason(code="unverified_sender", text="The sender is not verified.")
SEEMS_AUTOMATED = "seems_automated"  # The code of a hold under which not even a question goes out by itself.
AUTOMATED, SPAM = "automated", "spam"  # The codes with which a mail is filtered out.
OWN_MAIL = Reason(code=AUTOMATED, text="the desk's own mail")
_CUT_SHORT = Reason(code="cut_short", text="The request's text could not be read whole.")

ROBOT = re.compile(r"(mailer-daemon|postmaster|no[-_.]?reply|do[-_.]?not[-_.]?reply)[@+]")
WEBSITE = re.compile(  # What sites and form services commonly send from.
    r"([\w.-]*[-_.])?(wordpress|www-data|website|(web|contact)?[-_.]?forms?|form-submission|submissions)[-@+]"
)

# A list of whole words, since one word more can turn thanks into a request: "thanks, but no".
_THANKS = {"thanks", "thank", "thx", "cheers", "danke", "dank", "merci", "gracias", "grazie", "bedankt"}
_THANKS |= {"obrigado", "obrigada", "谢谢", "ありがとうございます", "ありがとうございました"}
_COURTESIES = _THANKS | set(
    re.findall(
        r"\w+",
        """a again all and appreciate appreciated awesome beaucoup best brilliant day fast for good got great
        have hello hi i is it kind lot lovely many mille much muchas muito nice ok okay perfect prompt
        quick quickly really received regards reply response s schön so sorting super team that the this very
        vielen wishes wonderful you your viele beste liebe grüsse gruss cordialement saludos""",
    )
)
_ABOUT_A_NUMBER = _THANKS | set(
    re.findall(r"\w+", "best hello here hi is it kind my nr number order regards s sorry sure the was yes you")
)
_NAME = r"[A-ZÀ-Þ](?:[a-zß-ÿ'’-][\w'’-]*)?\.?"
_SIGN_OFF = re.compile(rf"(?:\n\s*{_NAME}(?: {_NAME}){{0,2}}|[,! ] ?{_NAME}(?: {_NAME})?)\Z")
# A short last line is a name, unless it reads like "Still Broken".
_NO_NAME = re.compile(
    r"\b(asap|broken|but|cancel\w*|cracked|damaged|defective|faulty|help|missing|money|never|no|not|nothing|"
    r"only|please|refund\w*|still|urgent|waiting|where|wrong|exchange|swap|replace\w*|credit|voucher|stop|"
    r"umtausch|ersatz|gutschein|\w*erstattung|storno|échange|remplacement|remboursement|avoir|cambio|reembolso|vale|"
    r"sostituzione|rimborso|buono|ruilen|vervanging|tegoed\w*)\b",
    re.IGNORECASE,
)
_REPLY_SUBJECT = re.compile(r"\w{1,4} ?[:：]|$")
_LONGEST_THANKS = 300


def only_thanks(request: Request) -> bool:
    text = _own_words(request)
    if len(request.text) > _LONGEST_THANKS or set(text) & set("?？👎😡😠") or request.attachments or request.cut_short:
        return False
    words = set(re.findall(r"\w+", re.sub(r"\b(your|the) help\b", "", text)))
    return bool(words & _THANKS) and words <= _COURTESIES


def only_thanks_out_of_the_blue(request: Request) -> bool:
    """With no earlier mail to compare them with, its subject and its signature must speak of no trouble."""
    return only_thanks(request) and not _NO_NAME.search(
        f"{request.subject} {request.full_text or ''}".partition(">")[0]
    )


def only_a_number(reply: Request) -> bool:
    """Such as "Sorry, it is order 1042. Thanks, Ada"."""
    words = re.findall(r"\w+", _own_words(reply))
    return not reply.attachments and all(word in _ABOUT_A_NUMBER or any(map(str.isdigit, word)) for word in words)


def _own_words(request: Request) -> str:
    """A new subject is the sender's words too."""
    text = request.text.strip()
    text = _unsigned(text) if len(text) <= _LONGEST_THANKS else text
    return (text if _REPLY_SUBJECT.match(request.subject) else f"{request.subject} {text}").casefold()


def sign_off(text: str) -> str:
    """The words at its end that pass for a name."""
    found = _SIGN_OFF.search(text.strip()[-_LONGEST_THANKS:])
    return " ".join(
        word for word in re.findall(r"\w+", found[0] if found else "") if word.casefold() not in _COURTESIES
    )


def _unsigned(text: str) -> str:
    def cut(name: re.Match[str]) -> str:
        thanks = _THANKS & set(re.findall(r"\w+", name[0].casefold()))
        return name[0] if _NO_NAME.search(name[0]) else " ".join(["", *thanks])

    return _SIGN_OFF.sub(cut, text)


def meaning_of_reply(
    reply: Request, status: Status, *, acted: bool, was_asked: bool = False
) -> Literal["thanks", "continues", "follow_up"]:
    """`acted` says that the case has done, or been allowed to do, more than ask a question.

    Whoever `was_asked` something may mean yes by "OK, thanks".
    """
    if only_thanks(reply) and not was_asked:
        return "thanks"
    undecided = status in AT_THE_GATE or status in (Status.RUNNING, Status.NEEDS_INFO)
    return "continues" if undecided and not acted else "follow_up"


def from_another_address(case: str) -> Reason:
    text = f"It answers our mail of case {case}, from another address. That case goes on, unless you stop it."
    return Reason(code="other_sender", text=text)


def from_the_future(request: Request, now: datetime) -> Reason | None:
    """A day's slack allows for time zones."""
    text = f"The request is dated {request.received_at:%Y-%m-%d}, which is still to come. Check it, and the clock."
    return Reason(code="dated_in_the_future", text=text) if request.received_at - now > timedelta(days=1) else None


def arrival(request: Request, case: CaseRow) -> datetime:
    """Whatever a request says, it had arrived when its case was opened."""
    return request.asked_at or (case.created_at if from_the_future(request, case.created_at) else request.received_at)


def may_be_superseded(case: CaseRow, *, acted: bool) -> bool:
    """Nobody has decided it, and nothing in it calls for a person whatever the requester says next."""
    waits = case.status in (Status.NEEDS_APPROVAL, Status.NEEDS_REVIEW, Status.NEEDS_INFO)
    return waits and not (acted or case.answer or case.about.get("flags")) and case.referral in (None, NO_ANSWER)


def first_asked(case: CaseRow, first: Request) -> datetime:
    """A window counts from when they first asked. Only a verified sender's own date is believed."""
    return arrival(first, case) if first.verified else case.created_at


def in_place_of(case: CaseRow, earlier: Sequence[Request], request: Request) -> tuple[Request, Json]:
    """A verified request as it supersedes all the `earlier` ones, and what changes in their case's row."""
    asked_at = first_asked(case, earlier[0])
    row = {"sender": request.sender, "holds": holds_of(request), "referral": None, "about": request.about}
    return request.model_copy(update={"supersedes": len(earlier), "asked_at": asked_at}), row | {"intervened": False}


def is_one_sending(earlier: Request, again: Request) -> bool:
    """Of a form with no id. A second click or a site's retry may be stamped a little later."""
    return earlier.id == ERASED_ID or abs(again.received_at - earlier.received_at) < timedelta(hours=1)


def case_of_reply(reply: Request, asked: Sequence[tuple[CaseRow, str]]) -> CaseRow | None:
    """For a reply to a Message-ID that we don't know, as when a relay has replaced ours.

    `asked` has the sender's cases, newest first, each with the subject of a mail that we sent them.
    """
    subject = bare_subject(reply.subject)
    fitting = {case.id: case for case, ours in asked if subject in ("", bare_subject(ours))}
    waiting = [case for case in fitting.values() if case.status is Status.NEEDS_INFO]
    if waiting:
        return waiting[0] if len(waiting) == 1 else None
    return next(iter(fitting.values()), None) if subject else None


def bare_subject(subject: str) -> str:
    return " ".join(re.sub(r"^(\w{1,4} ?[:：]\s*)+", "", subject.strip()).casefold().split())


def is_filtered(status: Status, reason: Reason) -> bool:
    """Whether a rule or a model has closed the case unanswered. Either may be wrong about any mail but our own."""
    return status is Status.IGNORED and reason.code in (AUTOMATED, SPAM) and reason != OWN_MAIL


def was_set_aside(case: CaseRow) -> bool:
    """Whether it was dismissed or filtered out, so that a person can bring it back."""
    return case.reason.code == "dismissed" or (is_filtered(case.status, case.reason) and "@" in case.sender)


def is_reopening(referral: Reason | None) -> bool:
    return bool(referral and referral.code == REOPENED)


def holds_of(request: Request) -> tuple[Reason, ...]:
    holds = []
    if request.automated:
        text = f"It looks like {request.automated}, but a person may have written it. So it gets no automatic answer."
        holds.append(Reason(code=SEEMS_AUTOMATED, text=text))
    if not request.verified:
        holds.append(UNVERIFIED)
    if request.cut_short:
        holds.append(why_cut_short(request))
    return tuple(holds)


def seems_automated(holds: Sequence[Reason]) -> list[Reason]:
    return [hold for hold in holds if hold.code == SEEMS_AUTOMATED]


def reaches_nobody(proposal: Proposal, case: CaseRow) -> Reason | None:
    """If all that it does is write to a program, such as a website whose form has its writer only in the text."""
    is_a_programs = seems_automated(case.holds) and (ROBOT.match(case.sender) or WEBSITE.match(case.sender))
    if case.answer or not is_a_programs or {action.args.get("to") for action in proposal.actions} != {case.sender}:
        return None
    text = (
        f"A person may have written this, but nobody reads a reply to {case.sender}. Look in the mail for their "
        "order, or for an address at which you can write to them from your own mailbox."
    )
    return Reason(code=SEEMS_AUTOMATED, text=text)


def why_cut_short(request: Request) -> Reason:
    if not request.unread:
        return _CUT_SHORT
    text = f"Some of the sender's words may stand only in {request.unread}. Read the mail in full, or in the mailbox."
    return Reason(code=_CUT_SHORT.code, text=text)
