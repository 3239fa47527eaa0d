"""A return, from its instructions to the shelf: its label, its reminder, its parcels, and its lapse."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256

from membrane import handling
from membrane.aftercare.cases import changing, letters_of
from membrane.bootstrap import Services
from membrane.checkpoints.arrivals import pass_on
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.labels import Label, Labels
from membrane.checkpoints.refund.stories import record_of, records_of, unawaited_deeds, why_on_hold
from membrane.checkpoints.review import Review
from membrane.errors import DatabaseError, DecisionError, MembraneError, Outage
from membrane.policy.progress import OVERDUE, in_doubt, why_waived
from membrane.policy.refund import parcels
from membrane.policy.refund.actions import NOTE_TRACKING, RETURN, TAKE_BACK
from membrane.policy.refund.continuations import (
    LATE,
    awaited_deeds,
    charging_for_a_label,
    order_of,
    receiving,
    split_off,
    with_dependents,
)
from membrane.policy.refund.jobs import RETURN_LABEL
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.story import CaseRecord, has_come, last_day, tracking_of
from membrane.policy.refund.telling import amount_explained, called_off_letter, goods_listed
from membrane.state.base import Reason, storable
from membrane.state.case import CaseRow, Status
from membrane.state.proposal import Action, EffectState
from membrane.state.refund.arguments import RemedyArgs
from membrane.state.refund.claims import Item
from membrane.state.refund.order import serial
from membrane.state.refund.story import CHANGED, DAMAGED, INCOMPLETE, LABEL, LAPSED, return_code
from membrane.tools.refund.sequels import call_off, waive

log = logging.getLogger(__name__)

MOST_LABEL_BYTES = 3_000_000
_LABEL_TYPES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
}
_NOT_SOON = timedelta(days=3650)  # When a return with no last day is next looked at.
_REMINDER = "return reminder"


def receive(
    services: Services,
    review: Review,
    *,
    sound: Sequence[Item] = (),
    damaged: Sequence[Item] = (),
    order: str | None = None,
    note: str = "",
) -> CaseRow:
    """Records a parcel, and pays for what came sound. With no items, it has all that is awaited."""
    old, review, others = review, replace(review, case=_in_its_place(services, review.case)), list[CaseRow]()
    if old.case != review.case:
        (sound, damaged), beside = _shared_out(services, old.case, review.case, [sound, damaged], order)
        if any(beside):
            others += _store_a_parcel(services, old, beside[0], beside[1], order, note)
    if sound or damaged or not others:
        others += _store_a_parcel(services, review, sound, damaged, order, note)
        others += _overtaken_changes(services, review.case)
    case = handling.run(services, review.case)
    for other in others:
        handling.run(services, other.id)
    return case


def _overtaken_changes(services: Services, name: str) -> list[CaseRow]:
    """The cards that would change or take back this return are worked out anew, now that goods have come."""
    with services.db.write() as tx:
        case, cards = tx.cases.get(name), []
        for other in records_of(tx, case.sender, case, only_open=True):
            is_about_it = any(deed.tool == TAKE_BACK and deed.args["case"] == name for deed in other.deeds)
            if is_about_it and (row := tx.cases.get(other.case.id, lock=True)).status is Status.NEEDS_APPROVAL:
                cards.append(tx.cases.decide_anew(row))
        return cards


def _in_its_place(services: Services, name: str) -> str:
    """A parcel may bear the code of a return that was called off, and whose goods a newer case awaits."""
    with services.db.read() as tx:
        if awaited_deeds(old := record_of(tx, tx.cases.get(name))):
            return name
        others = records_of(tx, old.case.sender, old.case)
    ended = [effect.action for effect in old.effects.values() if effect.state is EffectState.WAIVED]
    goods = _goods_of([deed for deed in ended if deed.awaits == RETURN])
    awaiting = [other for other in others if goods & _goods_of(awaited_deeds(other))]
    was_changed = any(why_waived(e) == CHANGED for e in old.effects.values() if e.state is EffectState.WAIVED)
    having = [
        o for o in others if was_changed and goods and not goods - _goods_of([d for d in o.deeds if has_come(d, o)])
    ]
    return next((other.case.id for other in (*awaiting, *having)), name)


def _shared_out(
    services: Services, old: str, new: str, lots: Sequence[Sequence[Item]], order: str | None
) -> tuple[Sequence[Sequence[Item]], Sequence[Sequence[Item]]]:
    """Of each lot, what the `new` case awaits, and what only the `old` one did."""
    with services.db.read() as tx:
        record, now = record_of(tx, tx.cases.get(old)), record_of(tx, tx.cases.get(new))
        left = unawaited_deeds(tx, record)
    if not _goods_of(left) - _goods_of([] if old in now.replaces else awaited_deeds(now)):
        return lots, []
    if not any(lots):
        raise DecisionError(f"Case {new} now awaits only some of these goods. Say which items have come.")
    return parcels.shared_out(now, awaited_deeds(now), lots, order=order)


def _goods_of(deeds: Sequence[Action]) -> Counter[tuple[str, str]]:
    """Their units, by order and line."""
    every = map(RemedyArgs.of, deeds)
    return Counter((serial(args.order), line) for args in every for line in Counter(args.lines).elements())


def _store_a_parcel(
    services: Services, review: Review, sound: Sequence[Item], damaged: Sequence[Item], order: str | None, note: str
) -> list[CaseRow]:
    """Returns the cases that a reviewer gets for it."""
    if not (letters := letters_of(services, review.case)):
        if sound or damaged:
            raise DecisionError(f"Case {review.case} is no shop's case, so it has no items to count.")
        review.confirm(RETURN.name)
        return []
    with services.db.read() as tx:
        is_denied = tx.cases.get(review.case).status is Status.DENIED
    if is_denied:
        return _reopen_for_its_goods(review, [*sound, *damaged], note)
    with changing(review) as (tx, record):
        case, awaited = record.case, awaited_deeds(record)
        if not (deeds := awaited or unawaited_deeds(tx, record)):
            raise DecisionError(f"Case {case.id} is {case.status}, and awaits no goods.")
        counts = parcels.matched(record, deeds, sound, damaged, order=order)
        if isinstance(counts, Reason):
            raise DecisionError(counts.text)
        of_its_order = [deed for deed in deeds if not order or serial(RemedyArgs.of(deed).order) == serial(order)]
        good, bad = counts if sound or damaged else (parcels.every_unit(of_its_order), {})
        if not (good or bad):
            raise DecisionError(f"Case {case.id} awaits nothing of order {order}.")
        said = _what_came(review.by, record, deeds, good, bad, storable(note))
        every = {name: good.get(name, Counter()) + bad.get(name, Counter()) for name in (*good, *bad)}
        late = {} if awaited else {LATE: {name: [*units.elements()] for name, units in every.items()}}
        tx.cases.note(case.id, "decision", said, by=review.by, parcel=True, **late)
        if late:
            why = Reason(code="came_unawaited", text=f"These goods came after their return was called off. {said}")
            tx.cases.change(case, confirmed=(*case.confirmed, f"parcel {len(case.confirmed) + 1}"))
            parts = [split_off(record, deed, every[deed.name])[0] for deed in deeds if deed.name in every]
            was_changed = any(why_waived(record.effects[part.name]) == CHANGED for part in parts)  # Its fee went on.
            return _for_a_reviewer(tx, record, parts, review.by, why, as_granted=not was_changed, is_damaged=bool(bad))
        if good == parcels.every_unit(deeds) and not any(RemedyArgs.of(deed).prices for deed in deeds):
            tx.cases.wake(case, confirmed=(*case.confirmed, RETURN.name), due_at=None)
            return []
        (actions, event, spoilt, lacking), others = receiving(record, good, bad, letters), []
        for code, parts, how in (
            (DAMAGED, spoilt, "damaged"),
            (INCOMPLETE, lacking, "without others that they belong with"),
        ):
            why = Reason(code=code, text=f"These goods came back {how}. {said}")
            state = {"as_granted": code != INCOMPLETE, "is_damaged": code == DAMAGED}
            others += (cases := _for_a_reviewer(tx, record, parts, review.by, why, **state))
            passed_on = f"A reviewer decides it, in case {' and '.join(other.id for other in cases)}."
            waive(tx, record, parts, Reason(code=code, text=passed_on))
        tx.cases.wake(tx.proposals.carry_over(case, actions), confirmed=(*case.confirmed, event), due_at=None)
        return others


def _reopen_for_its_goods(review: Review, items: Sequence[Item], note: str) -> list[CaseRow]:
    """The shop has goods for which it has refused a remedy. A reviewer gives one, or has them sent back."""
    goods = ", ".join(f"{item.quantity} × {item.sku}" for item in items) or "A parcel"
    again = review.reopen(f"{goods} came all the same, as {review.by} recorded. {storable(note)[:2000]}".strip())
    with review.db.read() as tx:
        return [tx.cases.get(again)]


def attach_label(services: Services, review: Review, content: bytes) -> None:
    """Keeps a carrier's label with the return, in place of any earlier one, and mails it. Any fee for it is now due."""
    kind = next((kind for start, kind in _LABEL_TYPES.items() if content.startswith(start)), None)
    if kind is None or len(content) > MOST_LABEL_BYTES:
        raise DecisionError(f"A label must be a PDF, PNG, JPEG or GIF file of at most {MOST_LABEL_BYTES // 10**6} MB.")
    letters = letters_of(services, review.case)
    with changing(review) as (tx, record):
        if not (letters and (deeds := awaited_deeds(record))):
            raise DecisionError(f"Case {review.case} awaits no goods, so it needs no label.")
        Labels(tx.session).put(review.case, Label(kind, content))
        tx.cases.note(tx.cases.change(record.case).id, LABEL, f"{review.by} attached a label.", by=review.by)
        if charging := charging_for_a_label(record, letters):
            tx.cases.wake(tx.proposals.carry_over(record.case, charging[0]))
            deeds = [charging[1]]
    if charging:
        handling.run(services, review.case)
    words = [letters.fill("return_label", code=return_code(review.case)), amount_explained(deeds[0], letters)]
    mail = letters.mail(f"label {sha256(content).hexdigest()[:6]}", *words, to=order_of(record, deeds[0]).email)
    executor = services.definition(record.case.graph).executor
    try:
        sent = executor.send_notice(
            review.case, mail.model_copy(update={"args": mail.args | {LABEL: True}}), lambda *_: True
        )
    except Outage as error:
        raise DecisionError(f"The label is kept, but it was not mailed. Attach it again later. {error}") from None
    if sent and sent.state is not EffectState.SUCCEEDED:
        raise DecisionError(f"The label is kept, but it may not have reached the customer. {sent.detail}")
    for job in in_doubt(record.effects):
        if job.action.by_staff and job.action.name.startswith(RETURN_LABEL):
            done = replace(review, digest=None, revision=None, status=None)
            done.record(job.action.name, happened=True, note="The label was attached.")
            handling.run(services, review.case)


def watch_returns(services: Services) -> list[CaseRow]:
    """Reminds the customers whose last day is near, and ends the returns whose time is up. Returns those."""
    with services.db.read() as tx:
        is_stopped = tx.home_values.why_paused() or services.level_setting.read(tx) == "shadow"
        due = [] if is_stopped else tx.cases.awaiting_returns()
    ended: list[CaseRow] = []
    for name in due:
        try:
            ended += filter(None, [_look_at(services, name)])
        except DatabaseError:
            raise
        except MembraneError as error:  # It holds up no other return, and is looked at again.
            log.warning("Case %s: %s", name, error)
    return ended


def _look_at(services: Services, name: str) -> CaseRow | None:
    zone, now = services.settings.shop.timezone, services.db.now()
    with services.db.read() as tx:
        record = record_of(tx, tx.cases.get(name))
    day, deeds = last_day(record, zone), awaited_deeds(record)
    if not (day and deeds and (letters := letters_of(services, name))):
        _look_again(services, record.case, now + _NOT_SOON)
        return None
    remind_at, ends_at, lapses_at = parcels.dates_of(day, zone)
    if now >= lapses_at:
        return _lapse(services, record.case, letters)
    if remind_at <= now < ends_at and now - record.case.created_at >= timedelta(days=1):
        _remind(services, record, letters, letters.fill("return_by", date=day))
    _look_again(services, record.case, remind_at if now < remind_at else lapses_at)
    return None


def _look_again(services: Services, seen: CaseRow, at: datetime) -> None:
    with services.db.write() as tx:
        if (case := tx.cases.get(seen.id, lock=True)).status is Status.AWAITING_RETURN and case.digest == seen.digest:
            tx.cases.change(case, due_at=at)


def _remind(services: Services, record: CaseRecord, letters: Letters, by_when: str) -> None:
    deeds = awaited_deeds(record)
    order = order_of(record, deeds[0])
    items = "\n".join(goods_listed(RemedyArgs.of(deed).units, order_of(record, deed)) for deed in deeds)
    words = [
        letters.fill("return_reminder", order=order.number, items=items),
        letters.fill("return_code", code=return_code(record.case.id)),
        by_when,
    ]

    def is_still_awaited(tx: Transaction, case: CaseRow) -> bool:
        is_as_seen = (case.status, case.digest) == (Status.AWAITING_RETURN, record.case.digest)
        return is_as_seen and not (why_on_hold(tx, case, deeds[0]) or _tracking(tx, record))

    executor = services.definition(record.case.graph).executor
    executor.send_notice(record.case.id, letters.mail(_REMINDER, *words, to=order.email), is_still_awaited)


def _lapse(services: Services, seen: CaseRow, letters: Letters) -> CaseRow:
    """A return of which the customer has said something since goes to a person instead."""
    review = Review(db=services.db, case=seen.id, by="Membrane", digest=seen.digest, status=seen.status)
    with changing(review) as (tx, record):
        deeds = with_dependents(record, [deed.name for deed in awaited_deeds(record)])
        number = _tracking(tx, record)
        sent_with = number and f"The customer has sent it, with the tracking number {number}."
        if why := sent_with or why_on_hold(tx, record.case, deeds[0]):
            text = f"Its parcel is overdue. {why} Record it if it has come, or else stop the return."
            return tx.cases.set_status(record.case, Status.NEEDS_REVIEW, Reason(code=OVERDUE, text=text))
        lapsed = Reason(code=LAPSED, text="The goods did not come in time.")
        tx.cases.wake(
            call_off(tx, record, deeds, lapsed, called_off_letter(record, deeds, LAPSED, letters)), due_at=None
        )
    return handling.run(services, seen.id)


def _tracking(tx: Transaction, record: CaseRecord) -> str:
    """The number that the customer has sent, even if nobody has yet approved its being noted."""
    case = record.case
    deeds = (deed for other in records_of(tx, case.sender, case, only_open=True) for deed in other.deeds)
    unnoted = (deed.args["tracking"] for deed in deeds if deed.tool == NOTE_TRACKING and deed.args["case"] == case.id)
    return tracking_of(record) or next(unnoted, "")


def _for_a_reviewer(
    tx: Transaction,
    record: CaseRecord,
    parts: Sequence[Action],
    by: str,
    why: Reason,
    *,
    as_granted: bool,
    is_damaged: bool,
) -> list[CaseRow]:
    """Unless `as_granted` they are priced anew, as a rule may take something off for goods that lack their fellows."""
    asked = (
        parcels.asked_again(record, part, by=by, now=tx.now, as_granted=as_granted, is_damaged=is_damaged)
        for part in parts
    )
    return [pass_on(tx, record.case, form, why, answer=terms, confirmed=(RETURN.name,)) for form, terms in asked]


def _what_came(
    by: str, record: CaseRecord, deeds: Sequence[Action], good: parcels.Counts, bad: parcels.Counts, note: str
) -> str:
    goods = [
        f"{count} × {order_of(record, deed).lines[at].name}{state}"
        for counts, state in ((good, ""), (bad, ", damaged"))
        for deed in deeds
        for at, count in counts.get(deed.name, {}).items()
    ]
    return f"{by} confirmed the return of {'; '.join(goods)}. {note[:2000]}".strip()
