"""The text of a FHIR note: a DocumentReference's attachment, or a Composition's sections."""

import base64
from collections.abc import Callable, Iterator
from email.message import Message

from membrane.errors import InputError
from membrane.intake.chart_review.fhir_values import at, concept, list_at, text_at
from membrane.intake.mail.html import MAX_HTML_CHARACTERS, visible_text
from membrane.state.base import Json, storable

_PLAIN = ("text/plain", "text/markdown")
_PAGES = ("text/html", "application/xhtml+xml")


def encounter_of(note: Json) -> object:
    return at(note, "context", "encounter", 0) or at(note, "encounter")


def body(note: Json, resolve: Callable[[object], Json]) -> str:
    """Empty, if it is not there as text. `resolve` finds the Binary that an attachment may point to."""
    found = {}
    for attachment in (at(content, "attachment") for content in reversed(list_at(note, "content"))):
        held = attachment if text_at(attachment, "data") else resolve({"reference": at(attachment, "url")})
        header = Message()
        declared = text_at(attachment, "contentType") or text_at(held, "contentType")
        header["Content-Type"] = " ".join(storable(declared).split())
        if data := text_at(held, "data"):
            found[header.get_content_type()] = data, header
    kind = next((kind for kind in (*_PLAIN, *_PAGES) if kind in found), None)
    if not kind:
        return "\n\n".join(_sections(note))
    data, header = found[kind]
    try:
        raw = base64.b64decode("".join(data.split()), validate=True)
        text = str(storable(raw.decode(header.get_content_charset("utf-8")).removeprefix("\ufeff")))
    except (ValueError, LookupError):
        raise InputError("A note's data is not base64, or not text in the charset it names.") from None
    return _seen(text) if kind in _PAGES else text


def _sections(note: Json) -> Iterator[str]:
    waiting = [(section, 1) for section in reversed(list_at(note, "section"))]
    while waiting:
        section, level = waiting.pop()
        title = " ".join((text_at(section, "title") or concept(at(section, "code"))).split())
        yield f"{'#' * level} {storable(title)}\n{_seen(storable(text_at(section, 'text', 'div')))}"
        waiting += [(inner, min(level + 1, 6)) for inner in reversed(list_at(section, "section"))]


def _seen(markup: str) -> str:
    try:
        if len(markup) <= MAX_HTML_CHARACTERS and not (reading := visible_text(markup)).doubtful:
            return reading.text
    except InputError:
        pass  # Its message is about mail.
    raise InputError("A note's HTML is too large or too tangled to be read whole. Export the note as plain text.")
