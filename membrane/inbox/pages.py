"""How a page is rendered. Every value is escaped, and no template marks one as safe."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from difflib import unified_diff

from fastapi import Request
from fastapi.responses import HTMLResponse

from membrane.bootstrap import Services
from membrane.checkpoints.home_values import REFUSED, SIGNED_OUT
from membrane.errors import DatabaseError, UnknownCase
from membrane.inbox import outcome
from membrane.reports.marks import Piece, pieces
from membrane.reports.research.outline import outline_of
from membrane.reports.results import rows_of, text_of
from membrane.reports.templating import templates_of
from membrane.state.case import CaseRow
from membrane.state.editing import Control
from membrane.state.settings import Shop
from membrane.state.tool_calls import TOOL_CALLS


def page(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    services: Services = request.app.state.services
    shared = {
        "shop": services.settings.shop,
        "is_a_shop": services.settings.is_a_shop,
        "sla": timedelta(hours=services.settings.alerts.sla_hours),
        "now": services.db.now(),
        "path": request.url.path,
        "user": getattr(request.state, "user", None),
        "csrf": getattr(request.state, "csrf", ""),
        "problem": None,
        "notice": None,
        "done": _done(request, services),
        **(_troubles(services) if hasattr(request.state, "user") else {"signed_out": False, "refused_export": None}),
    }
    return HTMLResponse(_templates.get_template(template).render(shared | values), status)


def _troubles(services: Services) -> dict[str, object]:
    """What holds the whole desk up."""
    settings = services.settings
    try:
        with services.db.read() as tx:
            signed_out = settings.oauth and tx.home_values.get(SIGNED_OUT)
            return {"signed_out": signed_out, "refused_export": settings.orders.file and tx.home_values.get(REFUSED)}
    except DatabaseError:  # The page may be the one that says so.
        return {"signed_out": None, "refused_export": None}


def _done(request: Request, services: Services) -> CaseRow | None:
    """The case that the reviewer has just left. It is read anew, so that what is said of it is true."""
    if not (hasattr(request.state, "user") and (name := request.query_params.get("done"))):
        return None
    with suppress(UnknownCase), services.db.read() as tx:
        return tx.cases.get(name)
    return None


def _title(case: CaseRow) -> str:
    """What a list calls it: its order, or its tool. Empty if it has neither."""
    return str(case.about.get("clause" if case.graph == TOOL_CALLS else "order") or "")


def _marked(text: str, evidence: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it is evidence. A cited sentence has lost its line breaks."""
    patterns = [r"\s+".join(map(re.escape, sentence.split())) for sentence in evidence if sentence.strip()]
    pieces = re.split(f"({'|'.join(patterns)})", text) if patterns else [text]
    return ((piece, bool(at % 2)) for at, piece in enumerate(pieces))


def _placed(text: str, items: Sequence[Control]) -> Iterator[Piece[Control]]:
    return pieces(text, ((*place, item) for item in items for place in item.places))


def _plainly(value: object) -> str:
    if isinstance(value, dict):
        if value.keys() == {"sku", "quantity"}:
            return f"{value['quantity']} × {value['sku']}"
        return ", ".join(f"{name} {_plainly(item)}" for name, item in value.items())
    return (
        "; ".join(map(_plainly, value))
        if isinstance(value, list)
        else "yes"
        if value is True
        else outcome.plain(str(value))
        if isinstance(value, str) and " " not in value
        else str(value)
    )


def _pretty(value: object, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, default=str)


def _diff(before: object, after: object) -> list[str]:
    """The lines of a unified diff, with an ellipsis between its hunks."""
    old = _pretty(before).split("\n") if before else []
    return ["…" if line[0] == "@" else line for line in list(unified_diff(old, _pretty(after).split("\n")))[3:]]


def _span(length: timedelta) -> str:
    minutes = int(length.total_seconds() // 60)
    return (
        f"{minutes} min" if minutes < 60 else f"{minutes // 60} h" if minutes < 48 * 60 else f"{minutes // 1440} days"
    )


def _local(moment: datetime, shop: Shop) -> str:
    return f"{moment.astimezone(shop.timezone):%d %b %Y, %H:%M}"


_templates = templates_of("membrane.inbox")
_templates.filters |= {
    "title_of": _title,
    "marked": _marked,
    "placed": _placed,
    "plainly": _plainly,
    "span": _span,
    "local": _local,
    "headline": outcome.headline,
    "steps": outcome.steps,
    "state_of": outcome.state_of,
    "plain": outcome.plain,
    "words": lambda code: str(code).replace("_", " ").replace("/", ": ").replace("+", " and "),
    "outline_of": outline_of,
    "rows_of": rows_of,
    "text_of": text_of,
    "pretty": _pretty,
    "diff": _diff,
}
