"""The web application: its routes, and what holds for every request."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from membrane.bootstrap import Services
from membrane.errors import DecisionError, MembraneError, UnknownCase
from membrane.inbox import access, cards, decisions, history, hooks, month, oversight, parcels, payouts, queue
from membrane.inbox.forms import MAX_CARD_BYTES
from membrane.inbox.pages import page
from membrane.inbox.worker import Worker
from membrane.state.base import storable
from membrane.tools.refund import connect
from membrane.web import MAX_FORM_BYTES, Proceed, oversized, secured
from membrane.web.bodies import Bodies

log = logging.getLogger(__name__)

_MOST_BYTES = {"hooks": hooks.MAX_BYTES} | dict.fromkeys(("cases", "parcels", "sign-in"), MAX_CARD_BYTES)
_LARGE_BODIES_AT_ONCE = 2  # Reading a mail takes several times its size in memory.


def create_app(services: Services) -> FastAPI:
    worker = Worker(services)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with connect.watch(services.connectors).running(), worker.running():
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None)
    app.state.services, app.state.worker, app.state.attempts = services, worker, access.Attempts()
    app.add_middleware(Bodies, most=hooks.MAX_BYTES, at_once=_LARGE_BODIES_AT_ONCE)
    app.middleware("http")(_guard)
    for kind in (HTTPException, RequestValidationError, MembraneError):
        app.add_exception_handler(kind, _explain)

    app.get("/healthz")(lambda: {"ok": worker.is_well()} if worker.is_well() else JSONResponse({"ok": False}, 503))
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.include_router(access.router)
    app.include_router(hooks.router)
    app.include_router(oversight.for_scrapers)
    for router in (
        queue.router,
        cards.router,
        history.router,
        decisions.router,
        parcels.router,
        payouts.router,
        month.router,
        oversight.router,
    ):
        app.include_router(router, dependencies=[Depends(access.signed_in)])
    return app


async def _guard(request: Request, proceed: Proceed) -> Response:
    most = _MOST_BYTES.get(request.url.path.split("/")[1], MAX_FORM_BYTES)
    refusal = oversized(request, most)
    if request.method == "POST" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        refusal = HTTPException(403, "Another site can't send this.")
    return secured(request, _explain(request, refusal) if refusal else await proceed(request))


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, access.SignInFirst):
        return RedirectResponse(error.detail, 303)
    if isinstance(error, access.Interrupted):
        return access.resume(request, error.status_code, error.card, error.form)
    if isinstance(error, HTTPException):
        status, text = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, text = 400, f"{error.errors()[0]['loc'][-1]}: {error.errors()[0]['msg']}."
    else:
        status, text = (
            404 if isinstance(error, UnknownCase) else 409 if isinstance(error, DecisionError) else 503,
            str(error),
        )
        if status == 503 and not hasattr(request.state, "user"):  # Its cause is not for strangers.
            log.warning("%s", error)
            text = "The desk can't work right now. Its log says why."
    for_a_program, text = request.url.path.startswith(("/hooks/", "/metrics")), storable(text)
    response = (
        JSONResponse({"error": text}, status) if for_a_program else page(request, "error.html", status, text=text)
    )
    response.headers.update(getattr(error, "headers", None) or {})
    return response
