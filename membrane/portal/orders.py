"""The pages behind a link. Fetching one changes nothing, so a mail scanner can't spend it."""

import json
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from membrane import handling
from membrane.bootstrap import Services
from membrane.checkpoints.refund.labels import Labels
from membrane.policy.refund import choices
from membrane.policy.refund.choices import Forecast
from membrane.policy.refund.clauses import in_language, return_address
from membrane.policy.refund.letters import Letters
from membrane.policy.refund.telling import adjustments_listed, entry_named
from membrane.policy.refund.units import units_asked
from membrane.portal import limits, photos
from membrane.portal.pages import Fields, Refusal, must_be_open, page, posted, root_of, words_for
from membrane.portal.standing import OrderStanding
from membrane.portal.wishes import (
    LONGEST_NOTE,
    LONGEST_WISH,
    MOST_REASONS,
    Incomplete,
    PageRequest,
    earlier_claims,
    free_beside,
    request_id,
    units_field,
)
from membrane.state.base import digest
from membrane.state.refund.settings import Clause
from membrane.state.refund.story import Entry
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
def order(request: Request, services: Parts, link: Linked, said: str = "", replaces: str = "") -> Response:
    standing = OrderStanding.of(services, link, replaces)
    guess = standing.guess(services)
    reason, units = guess.get("reason"), units_asked({"items": guess.get("items")}, standing.order)
    if [each.free for each in standing.goods] == [1]:
        units[standing.goods[0].key] = 1
    typed = {units_field(key): str(count) for key, count in units.items()}
    typed |= {"reason": reason or "", **{f"{name}:{reason}": guess.get(name) or "" for name in ("remedy", "wanted")}}
    return _order(request, services, standing, typed, said=said if said in ("sent", "sent_before") else None)


@router.post("")
def change(request: Request, services: Parts, link: Linked, typed: Typed) -> Response:
    return _order(request, services, _standing(services, link, typed), typed)


@router.post("/more")
def more(request: Request, services: Parts, link: Linked, typed: Typed) -> Response:
    """Keeps what has been chosen, and lets the customer choose other items for another reason."""
    standing = _standing(services, link, typed)
    try:
        claims = PageRequest.of(services, standing, typed, words_for(request).language).claims
    except Incomplete as problem:
        return _order(request, services, standing, typed, 400, problem=str(problem))
    kept = {name: typed[name] for name in ("note", "danger", "person", "is_all") if name in typed}
    return _order(request, services, standing, kept | {"also": json.dumps(claims)})


@router.get("/slip/{case}")
def slip(request: Request, services: Parts, link: Linked, case: str) -> Response:
    standing = OrderStanding.of(services, link)
    return _page(request, "slip.html", 200, services, standing, entries=_awaited(standing, case))


@router.get("/label/{case}")
def label(services: Parts, link: Linked, case: str) -> Response:
    awaited = _awaited(OrderStanding.of(services, link), case)
    with services.db.read() as tx:
        found = Labels(tx.session).of(awaited[0].case)
    if found is None:
        raise Refusal(404, "not_found")
    saved_as = {"Content-Disposition": f'attachment; filename="{found.file_name}"'}
    return Response(found.content, media_type=found.content_type, headers=saved_as)


@router.post("/check")
def check(request: Request, services: Parts, link: Linked, typed: Typed) -> Response:
    standing = _standing(services, link, typed)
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
        standing = _standing(services, link, typed)
        if _was_sent(standing, typed):
            return _back(request, services, "sent")
        try:
            wish = PageRequest.of(services, standing, typed, words_for(request).language)
        except Incomplete as problem:
            return _order(request, services, standing, typed, 400, problem=str(problem))
        forecast = wish.forecast()
        # Asking for a person is a choice on that page, and only ever means that less happens at once.
        if typed.get("shown") != _shown(wish, forecast) and not wish.form["person"]:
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
    wish.price_the_rest()
    return _back(request, services, "sent")


def _standing(services: Services, link: Link, typed: Fields) -> OrderStanding:
    return OrderStanding.of(services, link, typed.get("replaces", ""))


def _awaited(standing: OrderStanding, case: str) -> list[Entry]:
    if not (entries := [entry for entry in standing.story.entries if (entry.case, entry.stage) == (case, "awaited")]):
        raise Refusal(404, "not_found")
    return entries


def _was_sent(standing: OrderStanding, typed: Fields) -> bool:
    return request_id(standing, typed) in standing.request_ids


def _shown(wish: PageRequest, forecast: Forecast) -> str:
    """With the other requests, so that going Back to change a choice never adds one unnoticed."""
    return digest([forecast.plain(), wish.standing.mark, bool(wish.answers)])


def _back(request: Request, services: Services, said: str) -> Response:
    token, language = request.path_params["token"], words_for(request).language
    return RedirectResponse(f"{root_of(services)}/o/{token}?lang={language}&said={said}", 303)


def _order(
    request: Request, services: Services, standing: OrderStanding, typed: Fields, status: int = 200, **values: object
) -> Response:
    policy, words = services.settings.refund, words_for(request)
    values["clauses"] = reasons = standing.reasons
    values["reasons"] = {name: _label(name, clause, words) for name, clause in reasons.items()}
    remedies = {name: choices.remedies_of(clause) for name, clause in reasons.items()}
    variants = standing.variants(services) if any("exchange" in each for each in remedies.values()) else {}
    if variants and all(each.key in variants for each in standing.goods if each.free):  # Otherwise they type it.
        values["variants"] = {key: offered for key, offered in variants.items() if offered}
        if not values["variants"]:
            remedies = {name: [each for each in own if each != "exchange"] or own for name, own in remedies.items()}
    values["remedies"] = remedies
    try:
        values["free"] = free_beside(standing, also := earlier_claims(typed))
    except Incomplete:
        values["free"] = free_beside(standing, also := [])
    values |= {"also": also, "also_as_text": json.dumps(also), "units_field": units_field}
    values["may_cancel"] = choices.cancellation_for(standing.order, standing.goods, policy)
    return _page(
        request, "order.html", status, services, standing, **{"said": None, "variants": {}, **values}, typed=typed
    )


def _check(
    request: Request, wish: PageRequest, forecast: Forecast, typed: Fields, status: int = 200, **values: object
) -> Response:
    services, standing = wish.services, wish.standing
    values |= {"wish": wish, "forecast": forecast, "typed": typed, "shown": _shown(wish, forecast)}
    values |= {"units": units_asked(wish.form, standing.order), "photos": photos}
    is_left = wish.claims and len(wish.claims) < MOST_REASONS and free_beside(standing, wish.claims)
    values["may_add"] = bool(is_left and not (forecast.refusal or standing.replaces))
    return _page(request, "check.html", status, services, standing, **values)


def _page(
    request: Request, template: str, status: int, services: Services, standing: OrderStanding, **values: object
) -> Response:
    values |= {"standing": standing, "order": standing.order, "here": f"/o/{request.path_params['token']}"}
    values |= {"names": standing.order.goods_names, "policy": services.settings.refund}
    words, clauses = words_for(request), services.settings.refund.clauses
    values["reason_of"] = lambda claim: (
        _label(claim["reason"], clauses[claim["reason"]], words) if claim["reason"] in clauses else ""
    )
    values["units_of"] = lambda claim: units_asked(claim, standing.order)
    values["adjustments_of"] = lambda given: adjustments_listed(given.adjustments, standing.order.currency, words)
    values["named"] = lambda entry: entry_named(entry, standing.order, words)
    values |= {"address": return_address(standing.order, services.settings.refund)}
    return page(request, template, status, longest_note=LONGEST_NOTE, longest_wish=LONGEST_WISH, **values)


def _label(name: str, clause: Clause, words: Letters) -> str:
    """The shop's own, or else one that ships for a clause of that name, or else the clause's text."""
    shipped = words.fill(f"page_reason_{name}") if f"page_reason_{name}" in words.templates else ""
    return in_language(clause.label, words.language) or shipped or clause.text
