"""Tells an order's story from the rows of its cases. Pricing, holds, the model, the page and the letters all read it.

Nothing of it is stored, so it can't disagree with the ledger.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from membrane.locales import LOCALES
from membrane.policy.arrival import arrival, is_reopening
from membrane.policy.letters import is_a_deed
from membrane.policy.progress import GIVEN_UP, OTHERWISE, why_waived
from membrane.policy.refund.actions import ANSWER, CANCEL, CHANGE_ADDRESS, TAKE_BACK
from membrane.policy.refund.history import PAYOUT_LIST
from membrane.policy.refund.invitations import day_placeholder
from membrane.policy.refund.numbers import mentions
from membrane.policy.refund.units import units_asked
from membrane.state.base import Json
from membrane.state.case import CLOSED, Answer, CaseRow, Event, Status
from membrane.state.proposal import UNDONE, Action, Effect, EffectState, Proposal
from membrane.state.refund.arguments import ChangeArgs, OrderArgs, RemedyArgs
from membrane.state.refund.order import Order, serial
from membrane.state.refund.story import (
    ADDRESS,
    CANCELLATION,
    LABEL,
    MESSAGE,
    STOPPED,
    TRACKING,
    WITHDRAWAL,
    Entry,
    Stage,
    Story,
)
from membrane.state.request import Request

RETURN_DAYS = "return_days"  # An argument of the mail that gives a return its last day.
RETURNED = "returned"  # A field of the request that stands for goods which are back unsettled: their `Whence`.
_LATELY = timedelta(days=7)
_HALF_READ = ("reply_unread", "cut_short")
_ENDS: dict[Status, Stage] = {
    Status.DENIED: "declined",
    Status.CALLED_OFF: "called_off",
    Status.COMPLETED: "settled",
    Status.REFUNDED: "settled",
    Status.IGNORED: "closed",
    Status.SHADOW: "closed",
}


class CaseRecord(NamedTuple):
    """The rows of one case."""

    case: CaseRow
    requests: Sequence[Request]
    turn: int  # It is higher for a case that has heard from its sender more lately.
    proposal: Proposal | None
    is_granted: bool  # To do more than ask a question.
    effects: Mapping[str, Effect]
    exported: Collection[str]  # The effects that finance has in a batch.
    events: Sequence[Event]  # Only of a case that is still open, or of which something was called off.
    sent: Sequence[Effect]  # Of an open case: its `effects`, and the mails that are part of no proposal.
    is_in_doubt: bool = False  # It may have gone further in a time that the database has lost.
    replaces: Mapping[str, int] = {}  # The cases whose requests it has taken the place of, each with its `turn`.

    @property
    def deeds(self) -> list[Action]:
        """Its actions that are no mail or record."""
        return [action for action in self.proposal.actions if is_a_deed(action)] if self.proposal else []


def story_of(order: Order, records: Sequence[CaseRecord], *, now: datetime, zone: ZoneInfo) -> Story:
    """`records` are those of the order's customer, newest first."""
    own = [record for record in records if is_about(record, order.number)]
    told = [
        r.case
        for r in own
        if r.case.status is Status.COMPLETED and str(r.case.about.get("clause")).startswith("where_")
    ]
    entries = [entry for record in own for entry in _entries(record, order, records, zone)]
    # A message that holds a request may be a plea to stop it. To take that back would let the request go on.
    holding = {case for entry in entries for case in entry.held_by}
    entries = [
        e.model_copy(update={"may_stop": False}) if e.case in holding and e.is_only_words else e for e in entries
    ]
    return Story(entries=tuple(entries), was_told=any(now - case.updated_at < _LATELY for case in told))


def claims_between(
    records: Sequence[CaseRecord], since: datetime, until: datetime, without: Collection[str]
) -> tuple[tuple[str, str], ...]:
    """The clause and remedy of each claim that was made then, on any order, and has been granted and not called off."""
    claims: dict[tuple[str, str, str], None] = {}
    for record in records:
        if (
            not (record.is_granted and since <= record.case.created_at <= until)
            or RETURNED in record.requests[0].fields
        ):
            continue
        for deed in record.deeds:
            stands = _stage_of(deed, record)[0] != "called_off" and f"{record.case.id}:{deed.name}" not in without
            if deed.money and stands and not _follows(deed, record):
                args = RemedyArgs.of(deed)
                claims[record.case.id, args.clause or record.case.about.get("clause") or "", args.remedy] = None
    return tuple((clause, remedy) for _, clause, remedy in claims)


def stands_as_it_did(then: Json, now: Json) -> bool:
    """Whether a word that was about a story `then` still means the same."""
    was, has = ([(e.ref, e.stage, e.units, e.goods, e.may_stop) for e in Story(**each).entries] for each in (then, now))
    return was == has


def is_about(record: CaseRecord, number: str) -> bool:
    return serial(number) in _orders_of(record) and not record.case.about.get("child")


def unread_words(held: CaseRecord, number: str, customer: str, records: Sequence[CaseRecord]) -> list[CaseRecord]:
    """The cases in which the order's customer has written since, and that may change what `held` is to do."""
    since = min([held.turn, *held.replaces.values()])  # A change is no way round a hold.
    later = (record for record in records if record.case.sender == customer and record.turn > since)
    later = (record for record in later if record.case.id not in (held.case.id, *held.replaces))
    return [record for record in later if _is_unread(record) and _may_be_about(record, number, held)]


def may_stop(action: Action, record: CaseRecord) -> bool:
    """Whether nobody outside the shop has it yet. What has been given up, or done, can't be stopped."""
    effect = record.effects.get(action.name)
    if effect is None or effect.state in (EffectState.VOID, EffectState.FAILED):
        return True
    is_listed = action.tool == PAYOUT_LIST and effect.id not in record.exported
    return effect.state is EffectState.PENDING and (action.by_staff or is_listed)


def has_come(deed: Action, record: CaseRecord) -> bool:
    """Whether it awaited goods, and those are back."""
    return deed.awaits is not None and deed.awaits.name in record.case.confirmed


def last_day(record: CaseRecord, zone: ZoneInfo) -> date | None:
    """It counts from the day on which the customer was told."""
    told = (e for e in record.effects.values() if e.action.args.get(RETURN_DAYS) and e.state is EffectState.SUCCEEDED)
    return max((day_after(effect, zone) for effect in told), default=None)


def day_after(mail: Effect, zone: ZoneInfo) -> date:
    return mail.created_at.astimezone(zone).date() + timedelta(days=mail.action.args[RETURN_DAYS])


def dated(mail: Effect, zone: ZoneInfo) -> str:
    """Its body, with the last day of any return."""
    args = mail.action.args
    if not args.get(RETURN_DAYS):
        return str(args.get("body", ""))
    day = LOCALES[args["language"]].long_date(day_after(mail, zone))
    return str(args["body"]).replace(day_placeholder(args[RETURN_DAYS]), day)


def tracking_of(record: CaseRecord) -> str:
    return ", ".join(dict.fromkeys(event.data[TRACKING] for event in record.events if event.kind == TRACKING))


def _orders_of(record: CaseRecord) -> set[str]:
    named = [record.case.about.get("order"), record.requests[0].fields.get("order")]
    named = [OrderArgs.of(deed).order for deed in record.deeds] + [next(filter(None, named), "")]
    return {serial(str(number)) for number in named if number}


def _numbers_in(record: CaseRecord) -> set[str]:
    """Those that its words give as orders' numbers."""
    return {serial(number) for request in record.requests for number in mentions(request).marked}


def _is_unread(record: CaseRecord) -> bool:
    """Whether neither a person nor a model has made sure that it leaves the earlier requests as they are."""
    case, proposal, form = record.case, record.proposal, record.requests[0].fields
    if case.status in CLOSED or is_reopening(case.referral) or form.get(RETURNED):
        return False
    taking_back = (record.effects.get(deed.name) for deed in record.deeds if deed.tool == TAKE_BACK)
    if not all(effect and effect.state is EffectState.SUCCEEDED for effect in taking_back):
        return True
    if proposal is None or proposal.only_asks:
        says_more = any(request.text for request in record.requests) or form.get("replaces") or form.get("person")
        return bool(says_more or not form.get("reason"))
    if record.is_granted or case.answer:
        return False
    is_half_read = any(hold.code in _HALF_READ for hold in (*case.holds, *proposal.holds))
    is_about_all = form.get("withdrawal")
    return bool(
        case.about.get("flags") or is_half_read or is_about_all or any(deed.tool == ANSWER for deed in record.deeds)
    )


def _may_be_about(record: CaseRecord, number: str, held: CaseRecord) -> bool:
    """A word that names no order may be about any."""
    named = _orders_of(record) | _numbers_in(record)
    bare = {serial(each) for request in record.requests for each in mentions(request).bare}
    return record.case.linked_to in (held.case.id, *held.replaces) or serial(number) in named | bare or not named


def _entries(record: CaseRecord, order: Order, records: Sequence[CaseRecord], zone: ZoneInfo) -> Iterator[Entry]:
    case, first = record.case, record.requests[0]
    deeds = [
        deed for deed in record.deeds if _kind_of(deed) and serial(OrderArgs.of(deed).order) == serial(order.number)
    ]
    blank = Entry(
        case=case.id,
        what=MESSAGE,
        stage=_ENDS.get(case.status, "asked"),
        asked_at=arrival(first, case),
        clause=case.about.get("clause") or "",
        answers=case.linked_to if first.asked_at and not (first.supersedes or first.fields.get(RETURNED)) else None,
    )
    if not (record.is_granted and deeds):
        if not _is_only_about_another_request(record):
            yield _as_asked(blank, record, deeds, order)
        return
    held_by = tuple(each.case.id for each in unread_words(record, order.number, order.email, records))
    for deed in deeds:
        entry = _as_granted(blank, record, deed, order)
        is_held = entry.is_open and (entry.may_stop or entry.stage == "approved")
        has_label = bool(deed.money) and any(event.kind == LABEL for event in record.events)
        changes: Json = {"held_by": held_by if is_held else (), "has_label": has_label}
        if entry.stage == "awaited":
            changes |= {"last_day": last_day(record, zone), "tracking": tracking_of(record)}
        yield entry.model_copy(update=changes)


def _is_only_about_another_request(record: CaseRecord) -> bool:
    """Once it is through, that request's own entry tells what came of it."""
    is_a_sequel = bool(record.deeds) or str(record.case.about.get("clause")).startswith(("where_", "return_off"))
    return is_a_sequel and record.case.status is Status.COMPLETED and not any(d.tool == ANSWER for d in record.deeds)


def _as_asked(blank: Entry, record: CaseRecord, deeds: Sequence[Action], order: Order) -> Entry:
    """For a case that has been granted nothing on this order."""
    case, first = record.case, record.requests[0]
    lines = [RemedyArgs.of(deed).lines for deed in deeds]
    units = sum((order.goods_in(each) for each in lines), Counter[str]()) or units_asked(first.fields, order)
    what = WITHDRAWAL if first.fields.get("withdrawal") else _kind_of(deeds[0]) if deeds else MESSAGE
    is_only_that = (_orders_of(record) | _numbers_in(record)) <= {serial(order.number)} and len(deeds) == len(
        record.deeds
    )
    is_theirs = case.sender == order.email  # Anybody can write about an order, and their words stay theirs.
    is_undecided = is_theirs and blank.stage == "asked" and not record.is_granted
    may_be_owed = first.fields.get(RETURNED) or is_reopening(case.referral) or record.is_in_doubt
    return blank.model_copy(
        update={
            "what": what,
            "units": dict(units),
            "words": first.text if is_theirs and first.verified and not units else "",
            "why": "question" if case.status is Status.NEEDS_INFO else case.reason.code * (blank.stage == "called_off"),
            "counts": is_theirs and first.verified,
            "needs_the_goods": bool(first.fields.get(RETURNED)),
            "goods": first.fields.get(RETURNED, ""),
            "by_a_person": bool(case.answer and case.answer.rejects)
            or (case.reason.code == "dismissed" and bool(units)),
            "may_stop": is_undecided
            and is_only_that
            and not (may_be_owed or case.about.get("flags") or first.fields.get("replaces")),
        }
    )


def _as_granted(blank: Entry, record: CaseRecord, deed: Action, order: Order) -> Entry:
    args, effect = RemedyArgs.of(deed), record.effects.get(deed.name)
    (stage, why), is_open = _stage_of(deed, record), record.case.status not in CLOSED
    return blank.model_copy(
        update={
            "action": deed.name,
            "what": _kind_of(deed),
            "stage": stage,
            "why": why,
            "units": dict(order.goods_in(args.lines)),
            "money": deed.money,
            "with_shipping": args.shipping and args.priced,  # A person's sum has no parts.
            "adjustments": args.adjustments,
            "wanted": args.wanted or str(ChangeArgs.of(deed).address),
            "in_the_ledger": bool(effect and effect.state not in UNDONE),
            "needs_the_goods": bool(deed.awaits or args.goods),
            "goods": "came" if has_come(deed, record) and stage != "called_off" else args.goods,
            "by_a_person": bool(record.case.answer) or why == STOPPED,
            "has_a_set_amount": not args.priced and _has_set_an_amount(record.case.answer),
            "may_stop": is_open and may_stop(deed, record) and not (_follows(deed, record) or record.is_in_doubt),
        }
    )


def _has_set_an_amount(answer: Answer | None) -> bool:
    terms = answer.fields if answer else {}
    claims = [ask.get("claim") or {} for ask in terms.get("asks") or ()]
    return any(each.get("amount") for each in (terms, *claims))


def _stage_of(deed: Action, record: CaseRecord) -> tuple[Stage, str]:
    effect = record.effects.get(deed.name)
    state = effect.state if effect and effect.state is not EffectState.VOID else None
    if effect and state is EffectState.SUCCEEDED:
        return "settled", OTHERWISE if effect.result == OTHERWISE else ""
    if effect and state is EffectState.WAIVED:
        return "called_off", why_waived(effect)
    if record.case.status in CLOSED:
        return "called_off", GIVEN_UP
    if state in (EffectState.FAILED, EffectState.UNKNOWN, EffectState.BLOCKED):
        return "in_trouble", ""
    is_awaited = state is None and deed.awaits and deed.awaits.name not in record.case.confirmed
    return "awaited" if is_awaited else "approved", ""


def _follows(deed: Action, record: CaseRecord) -> bool:
    """Whether it is the refund of a cancellation. A customer can take that back only with the cancellation."""
    return any(each.name == deed.after and each.tool.endswith(CANCEL) for each in record.deeds)


def _kind_of(deed: Action) -> str:
    """Empty for an action that gives the customer nothing."""
    if deed.money:
        return RemedyArgs.of(deed).remedy
    return CANCELLATION if deed.tool.endswith(CANCEL) else ADDRESS if deed.tool.endswith(CHANGE_ADDRESS) else ""
