"""The warehouse's pages: finding a return, recording what its parcel holds, and its slip and label."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response, UploadFile
from fastapi.responses import RedirectResponse

from membrane import aftercare
from membrane.aftercare.returns import MOST_LABEL_BYTES
from membrane.bootstrap import Services
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.stories import record_of, unawaited_deeds
from membrane.checkpoints.review import Review
from membrane.checkpoints.waiting import Filter
from membrane.errors import DecisionError, UnknownCase
from membrane.inbox.access import Warehouse
from membrane.inbox.forms import Posted, only_once
from membrane.inbox.pages import page
from membrane.inbox.queue import index
from membrane.inbox.terms import Fields
from membrane.policy.refund.continuations import awaited_deeds
from membrane.policy.refund.parcels import Awaited, goods_awaited
from membrane.policy.refund.story import CaseRecord, last_day, tracking_of
from membrane.reports.refund.cautions import cautions
from membrane.state.base import digest, storable
from membrane.state.case import CaseRow, Status
from membrane.state.refund.claims import Item
from membrane.state.refund.order import serial
from membrane.state.refund.story import LABEL, return_code
from membrane.state.user import User
from membrane.web import Parts

router = APIRouter(prefix="/parcels")

_SHOWN = 50


@router.get("")
def find(request: Request, services: Parts, q: Annotated[str, Query(max_length=200)] = "") -> Response:
    """By a return's code or an order's number, or else all that are awaited."""
    if words := storable(q).strip():
        index(services)
    with services.db.read() as tx:
        cases = (
            _matching(tx, words)
            if words
            else tx.waiting.page(Filter(waiting=False, statuses=[Status.AWAITING_RETURN]), after=None, size=_SHOWN)
        )
        records = [record_of(tx, case) for case in cases]
        found = [(record.case, goods) for record in records if (goods := _goods(tx, record))]
    if words and len(found) == 1:
        return RedirectResponse(f"/parcels/{found[0][0].id}", 303)
    return page(request, "parcels.html", returns=found, q=q, code=return_code)


@router.get("/{name}")
def parcel(request: Request, services: Parts, name: str, recorded: bool = False) -> Response:
    return _page(request, services, name, {}, recorded=recorded)


@router.post("/{name}")
def receive(request: Request, services: Parts, user: Warehouse, name: str, form: Posted) -> Response:
    with services.db.read() as tx:
        record = record_of(tx, tx.cases.find(name))
    try:
        with only_once(request, services, record.case.id, form) as is_first:
            if is_first:
                _receive(services, user, record, form)
    except DecisionError as error:
        return _page(request, services, name, form, 409, problem=str(error))
    return RedirectResponse(f"/parcels/{record.case.id}?recorded=1", 303)


@router.post("/{name}/label")
def label(request: Request, services: Parts, user: Warehouse, name: str, file: UploadFile) -> Response:
    with services.db.read() as tx:
        case = tx.cases.find(name)
    try:
        aftercare.attach_label(services, _review(services, user, case), file.file.read(MOST_LABEL_BYTES + 1))
    except DecisionError as error:
        return _page(request, services, name, {}, 409, problem=str(error))
    return RedirectResponse(f"/parcels/{case.id}", 303)


def _receive(services: Services, user: User, record: CaseRecord, form: Fields) -> None:
    with services.db.read() as tx:
        goods = _goods(tx, record)
    if form.get("seen") != _seen(record):
        raise DecisionError("This return has changed since you opened it, so nothing was recorded. Count again.")
    lots = {
        order: [_counted(goods, order, form, state) for state in ("sound", "damaged")]
        for order in dict.fromkeys(each.order for each in goods)
    }
    if not any(sound or damaged for sound, damaged in lots.values()):
        raise DecisionError("Say how many of each have come.")
    for order, (sound, damaged) in lots.items():
        if sound or damaged:
            review = _review(services, user, record.case)
            aftercare.receive(services, review, sound=sound, damaged=damaged, order=order, note=form.get("note", ""))


def _counted(goods: Sequence[Awaited], order: str, form: Fields, state: str) -> list[Item]:
    typed = [(each, form.get(f"{state}-{at}") or "0") for at, each in enumerate(goods) if each.order == order]
    if not all(count.isdecimal() and len(count) < 7 for _, count in typed):
        raise DecisionError("Each count must be a whole number.")
    return [Item(sku=each.key, quantity=int(count)) for each, count in typed if int(count)]


def _page(
    request: Request, services: Services, name: str, typed: Fields, status: int = 200, **values: object
) -> Response:
    with services.db.read() as tx:
        case = tx.cases.find(name)
        record, events = record_of(tx, case), tx.cases.events(case.id)
        warnings = cautions(tx, case, to=request.state.user.name)
        goods = _goods(tx, record)
    if not (goods or any(event.data.get("parcel") for event in events)):
        raise HTTPException(404, "This case has no return.")
    return page(
        request,
        "parcel.html",
        status,
        **{"recorded": False, **values},
        case=case,
        code=return_code(case.id),
        goods=goods,
        is_awaited=bool(awaited_deeds(record)),
        last_day=last_day(record, services.settings.shop.timezone),
        tracking=tracking_of(record),
        has_label=any(event.kind == LABEL for event in events),
        parcels=[event for event in events if event.data.get("parcel")],
        cautions=warnings,
        typed=typed,
        marks={"seen": _seen(record), "once": secrets.token_hex(8)},
    )


def _matching(tx: Transaction, words: str) -> list[CaseRow]:
    """The case with that code, and each one about its order or the order of that number."""
    found = []
    with suppress(UnknownCase):
        found.append(tx.cases.find(words))
    if found and awaited_deeds(record_of(tx, found[0])):
        return found
    number = str(found[0].about.get("order") or words) if found else words
    others = (record_of(tx, case) for case in tx.search.page(number, after=None, size=_SHOWN))
    its_own = [each for each in others if any(serial(goods.order) == serial(number) for goods in _goods(tx, each))]
    found += [each.case for each in sorted(its_own, key=lambda each: not awaited_deeds(each))]
    return [*{case.id: case for case in found}.values()]


def _goods(tx: Transaction, record: CaseRecord) -> list[Awaited]:
    return goods_awaited(record, awaited_deeds(record) or unawaited_deeds(tx, record))


def _seen(record: CaseRecord) -> str:
    return digest([record.case.digest, record.case.confirmed])


def _review(services: Services, user: User, case: CaseRow) -> Review:
    return Review(db=services.db, case=case.id, by=user.name, reviewer=True, duty="warehouse")
