"""How a page is rendered, in the visitor's language, and how a posted form is read."""

from collections.abc import Mapping, Sequence
from typing import Annotated, get_args
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from membrane.bootstrap import Services
from membrane.locales import LOCALES
from membrane.policy.refund.letters import Letters
from membrane.reports.templating import templates_of
from membrane.state.base import storable
from membrane.state.refund.rules import Language
from membrane.state.refund.settings import Portal
from membrane.web import Parts

GRAPH = "refund"
MOST_FIELDS = 1100  # An order may have a thousand lines.

Fields = Mapping[str, str]

_templates = templates_of("membrane.portal")


class Refusal(HTTPException):
    """Shown as the wording `page_NAME`."""

    def __init__(self, status: int, name: str, headers: Mapping[str, str] | None = None, **facts: object) -> None:
        super().__init__(status, name, headers)
        self.facts = facts


def settings_of(services: Services) -> Portal:
    if not (portal := services.settings.portal):
        raise Refusal(404, "not_found")
    return portal


def must_be_open(services: Parts) -> None:
    """At the shadow level a request would be taken and never acted on."""
    with services.db.read() as tx:
        if services.level_setting.read(tx) == "shadow":
            raise Refusal(503, "unavailable")


def words_for(request: Request) -> Letters:
    services: Services = request.app.state.services
    accepted = [part.partition(";")[0].strip()[:2] for part in request.headers.get("Accept-Language", "").split(",")]
    wished = [code.lower().partition("_")[0] for code in (request.query_params.get("lang", ""), *accepted)]
    language = next((code for code in wished if code in _languages(services)), "en")
    return Letters(services.templates(GRAPH), services.settings.shop.name, (), language)


def root_of(services: Services) -> str:
    """As the browser sees it. A proxy may have taken a prefix off."""
    return urlsplit(settings_of(services).page).path


def page(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    services: Services = request.app.state.services
    words = words_for(request)
    shared = {
        "shop": services.settings.shop,
        "portal": settings_of(services),
        "root": root_of(services),
        "lang": words.language,
        "languages": {code: LOCALES[code].name for code in _languages(services)},
        "say": lambda name, /, **facts: words.fill(f"page_{name}", **facts),
        "words": words,
        "here": "",  # Where a change of language leads, under the root.
        "problem": None,
        "facts": {},  # For the problem's wording.
    }
    return HTMLResponse(_templates.get_template(template).render(shared | values), status)


async def posted(request: Request) -> Fields:
    return fields_of(await request.form(max_files=100, max_fields=MOST_FIELDS))


def fields_of(form: FormData) -> Fields:
    return {name: storable(text).replace("\r\n", "\n").strip() for name, text in form.items() if isinstance(text, str)}


Posted = Annotated[Fields, Depends(posted)]


def _languages(services: Services) -> Sequence[str]:
    """Those in which the shop's replies go out."""
    return [code for code in get_args(Language) if code == "en" or f"{code}.letter" in services.templates(GRAPH)]
