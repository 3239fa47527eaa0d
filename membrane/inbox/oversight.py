"""The pages about the desk as a whole: autonomy, examples and metrics."""

from typing import Annotated, get_args

from fastapi import APIRouter, Form, Header, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from prometheus_client import CONTENT_TYPE_LATEST

from membrane.inbox.access import Admin
from membrane.inbox.forms import Posted
from membrane.inbox.pages import page
from membrane.reports.earning import class_records
from membrane.reports.metrics import measure
from membrane.reports.prometheus import exposition
from membrane.state.case import Autonomy
from membrane.web import Parts

router = APIRouter()
for_scrapers = APIRouter()

Days = Annotated[int, Query(ge=1, le=3650)]


@router.get("/autonomy")
def autonomy(request: Request, services: Parts) -> Response:
    with services.db.read() as tx:
        level, classes = services.level_setting.read(tx), class_records(tx, services.settings.earned)
    outdated: set[str] = set()
    for graph in {record.track.graph for record in classes}:
        definition = services.definition(graph) if graph in services.kinds else None
        with services.db.read() as tx:
            current = [definition.basis(tx, judged=judged) for judged in (False, True)] if definition else []
            outdated |= tx.case_classes.outdated(graph, current)
    values = {"level": level, "levels": get_args(Autonomy), "rules": services.settings.earned, "outdated": outdated}
    return page(request, "autonomy.html", 200, **values, classes=sorted(classes, key=lambda c: c.track.key in outdated))


@router.post("/autonomy")
def set_autonomy(services: Parts, user: Admin, level: Annotated[Autonomy, Form()]) -> Response:
    with services.db.write() as tx:
        services.level_setting.set(tx, level, by=user.name)
    return RedirectResponse("/autonomy", 303)


@router.get("/examples")
def examples(request: Request, services: Parts) -> Response:
    with services.db.read() as tx:
        return page(request, "examples.html", examples=tx.examples.all()[::-1])


@router.post("/examples/publish")
def publish(services: Parts, user: Admin, form: Posted) -> Response:
    with services.db.write() as tx:
        tx.examples.publish(form.get("examples", "").split())
    return RedirectResponse("/examples", 303)


@router.post("/examples/{example}/remove")
def remove(services: Parts, user: Admin, example: str) -> Response:
    with services.db.write() as tx:
        tx.examples.remove(example)
    return RedirectResponse("/examples", 303)


@router.get("/dashboard")
def dashboard(request: Request, services: Parts, days: Days = 30, graph: str = "") -> Response:
    with services.db.read() as tx:
        metrics = measure(tx, services.settings, days=days, graph=graph if graph in services.kinds else None)
        graphs = tx.cases.graphs_among(services.kinds)
    return page(request, "dashboard.html", metrics=metrics, graph=graph, graphs=graphs)


@for_scrapers.get("/metrics")
def metrics(services: Parts, days: Days = 30, authorization: Annotated[str, Header()] = "") -> Response:
    with services.db.read() as tx:
        user = tx.users.bearer(authorization.removeprefix("Bearer "), "api")
        if user is None or user.role == "intake":
            advice = "Send a viewer's token, from `membrane users token`, as a Bearer token."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})
        by_graph = {graph: measure(tx, services.settings, days=days, graph=graph) for graph in services.kinds}
    return Response(exposition(by_graph), media_type=CONTENT_TYPE_LATEST)
