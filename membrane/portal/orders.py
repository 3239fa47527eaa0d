"""The pages behind a link. Fetching one changes nothing, so a mail scanner can't spend it."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from membrane import handling
from membrane.bootstrap import Services
from membrane.policy.refund import choices
from membrane.policy.refund.choices import Forecast
from membrane.policy.refund.clauses import for_the_customer, in_language, return_address
from membrane.policy.refund.letters import Letters
from membrane.portal import limits, photos
from membrane.portal.pages import Fields, Refusal, must_be_open, page, posted, root_of, words_for
from membrane.portal.standing import OrderStanding
from membrane.portal.wishes import LONGEST_NOTE, LONGEST_WISH, Incomplete, PageRequest, request_id
from membrane.state.base import digest
from membrane.state.refund.settings import Clause
from membrane.tools.refund.links import Link, links
from membrane.web import Parts

router = APIRouter(prefix="/o/{token}", dependencies=[Depends(must_be_open)])


def _link(request: Request, services: Parts, token: str) -> Link:
    if not (link := links(services.connectors).read(token, services.db.now())):
        raise Refusal(404, "link_gone")
    limits.of_a_view(request, link.order)
    return link


Linked = Annotated[Link, Depends(_link)]


async def _typed(request: Request, link: Linked) -> Fields:
    """It needs the link, so that nobody's upload is read without one."""
    return await posted(request)


Typed = Annotated[Fields, Depends(_typed)]


async def _upload(request: Request, link: Linked) -> photos.Upload:
    return await photos.read(request)


Uploaded = Annotated[photos.Upload, Depends(_upload)]


@router.get("")
def order(request: Request, services: Parts, link: Linked, said: str = "") -> Response:
    standing = OrderStanding.of(services, link)
    guess = standing.guess(services)
    reason, units = guess.get("reason"), choices.units_of({"items": guess.get("items")}, standing.order)
    if [each.free for each in standing.goods] == [1]:
        units[standing.goods[0].sku] = 1
    typed = {f"units:{sku}": str(count) for sku, count in units.items()}
    typed |= {"reason": reason or "", **{f"{name}:{reason}": guess.get(name) or "" for name in ("remedy", "wanted")}}
    return _order(request, services, standing, typed, said=said if said in ("sent", "sent_before") else None)


@router.post("")
def change(request: Request, services: Parts, link: Linked, typed: Typed) -> Response:
    return _order(request, services, OrderStanding.of(services, link), typed)


@router.post("/check")
def check(request: Request, services: Parts, link: Linked, typed: Typed) -> Response:
    standing = OrderStanding.of(services, link)
    if _was_sent(standing, typed):
        return _back(request, services, "sent_before")
    try:
        wish = PageRequest.of(services, standing, typed, words_for(request).language)
    except Incomplete as problem:
        return _order(request, services, standing, typed, 400, problem=str(problem))
    return _check(request, wish, wish.forecast(), typed)


@router.post("/confirm")
def confirm(request: Request, services: Parts, link: Linked, upload: Uploaded) -> Response:
    typed = upload.typed
    with services.db.alone(f"order:{link.order}"):
        standing = OrderStanding.of(services, link)
        if _was_sent(standing, typed):
            return _back(request, services, "sent")
        try:
            wish = PageRequest.of(services, standing, typed, words_for(request).language)
        except Incomplete as problem:
            return _order(request, services, standing, typed, 400, problem=str(problem))
        forecast = wish.forecast()
        # Asking for a person is a choice on that page, and only ever means that less happens at once.
        if typed.get("shown") != _shown(standing, forecast) and not wish.form["person"]:
            return _check(request, wish, forecast, typed, 409, problem="changed")
        if fault := upload.fault:
            facts = {"file": fault.file, **photos.LIMITS}
            return _check(request, wish, forecast, typed, fault.status, problem=fault.name, facts=facts)
        if wish.needs_photo and forecast.given and not (upload.photos or wish.form["person"]):
            return _check(request, wish, forecast, typed, 400, problem="need_photo")
        limits.of_a_request(request, link.order)
        if not (case := wish.submit(upload.photos)):
            return _order(request, services, OrderStanding.of(services, link), typed, 409, problem="changed")
    handling.run(services, case.id)
    return _back(request, services, "sent")


def _was_sent(standing: OrderStanding, typed: Fields) -> bool:
    return any(request_id(standing, typed) in each.request_ids for each in standing.asked)


def _shown(standing: OrderStanding, forecast: Forecast) -> str:
    """With the other requests, so that going Back to change a choice never adds one unnoticed."""
    return digest([forecast.plain(), [each.case.id for each in standing.asked]])


def _back(request: Request, services: Services, said: str) -> Response:
    token, language = request.path_params["token"], words_for(request).language
    return RedirectResponse(f"{root_of(services)}/o/{token}?lang={language}&said={said}", 303)


def _order(
    request: Request, services: Services, standing: OrderStanding, typed: Fields, status: int = 200, **values: object
) -> Response:
    policy, words = services.settings.refund, words_for(request)
    reasons = choices.reasons_for(standing.order, policy)
    values["reasons"] = {name: _label(name, clause, words) for name, clause in reasons.items()}
    values["remedies"] = {name: choices.remedies_of(clause) for name, clause in reasons.items()}
    values["may_cancel"] = choices.cancellation_for(standing.order, standing.goods, policy)
    return _page(request, "order.html", status, services, standing, **{"said": None, **values}, typed=typed)


def _check(
    request: Request, wish: PageRequest, forecast: Forecast, typed: Fields, status: int = 200, **values: object
) -> Response:
    services, standing, words = wish.services, wish.standing, words_for(request)
    clauses, reason = services.settings.refund.clauses, wish.form.get("reason", "")
    if forecast.refusal:
        clause = clauses[forecast.clause or reason]
        facts = {"clause": for_the_customer(clause, words.language), "days": clause.window_days}
        values["why_not"] = words.fill(forecast.refusal, order=standing.order.number, **facts)
    values |= {"wish": wish, "forecast": forecast, "typed": typed, "shown": _shown(standing, forecast)}
    values |= {"units": choices.units_of(wish.form, standing.order), "photos": photos}
    values["reason"] = _label(reason, clauses[reason], words) if reason and not forecast.cancels else None
    return _page(request, "check.html", status, services, standing, **values)


def _page(
    request: Request, template: str, status: int, services: Services, standing: OrderStanding, **values: object
) -> Response:
    values |= {"standing": standing, "order": standing.order, "here": f"/o/{request.path_params['token']}"}
    values |= {"names": {each.sku: each.name for each in standing.goods}, "policy": services.settings.refund}
    values |= {"address": return_address(standing.order, services.settings.refund)}
    return page(request, template, status, longest_note=LONGEST_NOTE, longest_wish=LONGEST_WISH, **values)


def _label(name: str, clause: Clause, words: Letters) -> str:
    """The shop's own, or else one that ships for a clause of that name, or else the clause's text."""
    shipped = words.fill(f"page_reason_{name}") if f"page_reason_{name}" in words.templates else ""
    return in_language(clause.label, words.language) or shipped or clause.text
