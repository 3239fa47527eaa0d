"""Every request ends up in exactly one case."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from membrane.checkpoints.database import Database, Transaction
from membrane.checkpoints.level import LevelSetting
from membrane.checkpoints.search import NOTE
from membrane.policy.arrival import (
    AUTOMATED,
    FOLLOW_UP,
    MAY_AGREE,
    NO_ANSWER,
    REUSED_ID,
    WROTE_AGAIN,
    case_of_reply,
    from_another_address,
    from_the_future,
    holds_of,
    in_place_of,
    is_one_sending,
    meaning_of_reply,
    only_thanks,
)
from membrane.policy.permission import stricter
from membrane.policy.remarks import HISTORY, where_it_says_more
from membrane.state.base import Reason
from membrane.state.case import CLOSED, UNDECIDED, Autonomy, CaseRow, Status
from membrane.state.request import Request

IMAGINED = "what-if"  # The id of a case that only a what-if knows.
_RECENT = 20  # Of a sender's cases.


def admit(db: Database, graph: str, request: Request, **how: Any) -> CaseRow:
    return admitted(db, graph, request, **how)[0]


def admitted(
    db: Database,
    graph: str,
    request: Request,
    *,
    level_setting: LevelSetting,
    source: str | None,
    referral: Reason | None = None,
    at_most: Autonomy = "auto",
    linked_to: str | None = None,
) -> tuple[CaseRow, bool]:
    """The case that `request` opens, continues, or is already part of, and whether the request is new.

    With a `referral`, a person looks first.
    """
    with db.write() as tx:
        tx.lock(f"sender:{graph}:{request.sender}")
        seen = tx.requests.cases_with(graph, request.sender, request.id)
        if seen and request.known_by_time:
            for earlier_request, found in tx.requests.sent_as(graph, request.sender, request.id):
                if is_one_sending(earlier_request, request):
                    return tx.cases.get(found), False
            request, seen = request.model_copy(update={"repeated": True}), {}
        if request.content in seen:
            return tx.cases.get(seen[request.content]), False

        about = request.about
        if seen:
            linked_to, referral = next(iter(seen.values())), REUSED_ID
        elif not request.is_a_machines and (earlier := _answered(tx, graph, request)):
            request = _half_read(request, where_it_says_more(request, [*_said_before(tx, request)]))
            if continued := _continue(tx, earlier, request):
                return continued, True
            linked_to, referral = earlier.id, MAY_AGREE if only_thanks(request) else FOLLOW_UP
            about = {"order": earlier.about.get("order")}
        elif not request.is_a_machines and (anothers := _answered_for_another(tx, request)):
            referral = referral or from_another_address(anothers.id)
            text = f"Somebody has answered our mail from another address. Read case {request.case_id(graph)} first."
            tx.cases.note(tx.cases.change(anothers).id, NOTE, text, by="Membrane")
        elif request.quotes_unread:  # No case has read it, as when it went to a wrong address, or is a relative's.
            request = _half_read(request, HISTORY)

        case = tx.cases.add(
            request.case_id(graph),
            graph,
            request,
            autonomy=stricter(at_most, level_setting.read(tx)),
            source=source,
            holds=holds_of(request),
            linked_to=linked_to,
            referral=referral or from_the_future(request, tx.now),
            about=about,
        )
        tx.requests.add(case.id, graph, request)
        tx.lost.note_arrival(case.id, request.received_at)
        tx.lost.close_the_stand_in_for(case.id)
        if request.automated and request.is_a_machines:
            case = tx.cases.set_status(case, Status.IGNORED, Reason(code=AUTOMATED, text=request.automated))
        return case, True


def supersede(db: Database, seen: CaseRow, request: Request) -> CaseRow | None:
    """Starts the case over with this request alone, unless the case has changed since it was `seen`."""
    with db.write() as tx:
        case = tx.cases.get(seen.id, lock=True)
        if (case.status, case.revision) != (seen.status, seen.revision):
            return None
        request, changes = in_place_of(case, tx.requests.ever(case.id), request)
        tx.requests.add(case.id, case.graph, request)
        tx.session.log(kind="request", case=case.id, name=request.channel)
        return tx.cases.decide_anew(case, **changes)


def has_acted(tx: Transaction, case: CaseRow) -> bool:
    """Whether it has done, or been allowed to do, more than ask a question."""
    granted = tx.proposals.granted(case)
    return tx.ledger.is_beyond_recall(case.id) or (granted is not None and not granted.proposal.only_asks)


def imagine(
    tx: Transaction, graph: str, request: Request, *, level_setting: LevelSetting, source: str | None
) -> CaseRow:
    """The case that `request` would open. It stands in for the case that has the request's id, if there is one."""
    case = next(iter(tx.requests.cases_with(graph, request.sender, request.id).values()), IMAGINED)
    return tx.cases.draft(case, graph, request, autonomy=level_setting.read(tx), source=source, holds=holds_of(request))


def hand_over(tx: Transaction, parent: CaseRow, graph: str) -> CaseRow:
    """Opens a child case in `graph` with the parent's requests, unless the first of them has a case there already."""
    first, *_ = requests = tx.requests.of(parent.id)
    if known := tx.requests.cases_with(graph, first.sender, first.id).get(first.content):
        return tx.cases.get(known)
    return _linked(tx, parent, graph, requests, referral=parent.referral)


def take_up_again(tx: Transaction, done: CaseRow, why: Reason) -> CaseRow:
    """A linked case with the same requests, for a person. While one such is undecided, there is no other."""
    requests = tx.requests.of(done.id)
    for number in count(2):
        again = [request.model_copy(update={"id": f"{request.id}/{number}"}) for request in requests]
        if not (known := tx.requests.cases_with(done.graph, again[0].sender, again[0].id)):
            break
        if (case := tx.cases.get(next(iter(known.values())))).status in (*UNDECIDED, Status.RUNNING):
            return case
    return _linked(tx, done, done.graph, again, referral=why, about={"order": done.about.get("order")})


def pass_on(tx: Transaction, earlier: CaseRow, request: Request, why: Reason, **fields: Any) -> CaseRow:
    """A linked case for a part of the earlier one, about which a person must decide anew."""
    holding = earlier.model_copy(update={"holds": (why,)})
    return _linked(tx, holding, earlier.graph, [request], about=request.about, **fields)


def _linked(tx: Transaction, earlier: CaseRow, graph: str, requests: Sequence[Request], **fields: Any) -> CaseRow:
    fields |= {name: getattr(earlier, name) for name in ("autonomy", "source", "holds")}
    case = tx.cases.add(
        requests[0].case_id(graph), graph, requests[0], linked_to=earlier.id, opened_from=earlier, **fields
    )
    for request in requests:
        tx.requests.add(case.id, graph, request.model_copy(update={"supersedes": 0}))
    tx.requests.copy_photos(earlier.id, case.id)
    tx.lost.note_arrival(case.id, requests[0].received_at)
    return case


def _answered(tx: Transaction, graph: str, request: Request) -> CaseRow | None:
    """The sender's own case that the mail replies to. Anybody else's thread is no thread of theirs."""
    for reference in reversed(request.references):
        ours = tx.ledger.get(reference.partition("@")[0])  # Our mails are named after their effects.
        for found in [ours.case] if ours else tx.requests.cases_with(graph, request.sender, reference).values():
            case = tx.cases.get(found)
            if case.sender == request.sender:  # Our mail may be from a case that this graph handed over to.
                return tx.cases.get(case.about.get("child") or found, lock=True)
    recent = tx.cases.of_sender(request.sender, most=_RECENT) if request.references else []
    mails = [(case, effect.action.args) for case in recent for effect in tx.ledger.of(case.id)]
    asked = [(case, args["subject"]) for case, args in mails if args.get("to") == request.sender and "subject" in args]
    meant = case_of_reply(request, asked)
    return meant and tx.cases.get(meant.id, lock=True)


def _answered_for_another(tx: Transaction, request: Request) -> CaseRow | None:
    """The open case whose mail it answers, though that went to another address. It may have been forwarded."""
    mails = (tx.ledger.get(reference.partition("@")[0]) for reference in reversed(request.references))
    mail = next((mail for mail in mails if mail and mail.action.args.get("to") != request.sender), None)
    case = mail and tx.cases.get(mail.case, lock=True)
    return case if case and case.status not in CLOSED else None


def _said_before(tx: Transaction, reply: Request) -> Iterator[str]:
    """All that its sender and we have lately written to each other."""
    for case in tx.cases.of_sender(reply.sender, most=_RECENT):
        for request in tx.requests.ever(case.id, thanks_too=True):
            yield from (request.subject, request.full_text or request.text)
        for effect in tx.ledger.of(case.id):
            yield from (str(effect.action.args.get(part, "")) for part in ("subject", "body"))


def _half_read(request: Request, where: str | None) -> Request:
    return request.model_copy(update={"cut_short": True, "unread": request.unread or where}) if where else request


def _continue(tx: Transaction, case: CaseRow, reply: Request) -> CaseRow | None:
    mails = [effect.action.args for effect in tx.ledger.of(case.id) if effect.action.args.get("to") == reply.sender]
    was_asked = any("?" in str(mail.get("body")) for mail in mails[-2:])  # A notice may have followed the question.
    meaning = meaning_of_reply(reply, case.status, acted=has_acted(tx, case), was_asked=was_asked)
    if meaning == "follow_up":
        return None
    tx.requests.add(case.id, case.graph, reply, counts=meaning == "continues")
    if meaning == "thanks":
        return tx.cases.change(case)
    tx.session.log(kind="request", case=case.id)
    unasked = () if tx.proposals.granted(case) else (WROTE_AGAIN,)
    referral = None if case.referral == NO_ANSWER else case.referral
    return tx.cases.decide_anew(
        case, referral=referral, holds=tuple(dict.fromkeys((*case.holds, *holds_of(reply), *unasked)))
    )
