"""Sorts a mail's parts into its text and its attachments."""

import mimetypes
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from email.message import Message
from typing import cast

from membrane.errors import InputError
from membrane.intake import photos
from membrane.intake.mail import tnef
from membrane.intake.mail.decoding import Decoded, decode, decode_words, joined
from membrane.intake.mail.html import MAX_HTML_CHARACTERS, visible_text
from membrane.state.request import Attachment

MAX_TEXT_CHARACTERS = 100_000

_TRANSFER_ENCODINGS = {"", "7bit", "8bit", "binary", "base64", "quoted-printable"}


def text(mail: Message) -> Decoded:
    """All that a mail program would show. Doubtful if there is no such part, as in encrypted mail."""
    readings = []
    markup_left = MAX_HTML_CHARACTERS
    for part in _shown(mail):
        content, doubtful = _decoded(part)
        if part.get_content_subtype() == "html":
            markup = content[:markup_left]
            markup_left -= len(markup)
            page = visible_text(markup)
            content, doubtful = page.text, doubtful or page.doubtful or markup != content
        readings.append(Decoded(content, doubtful))
    whole = joined(readings, "\n")
    content = whole.text.replace("\xa0", " ").strip()
    damaged = any(part.defects for part in _parts(mail))
    too_long = len(content) > MAX_TEXT_CHARACTERS
    return Decoded(content[:MAX_TEXT_CHARACTERS], whole.doubtful or damaged or too_long or not readings)


def attachments(mail: Message) -> Iterator[Attachment]:
    return photos.attached(_files(mail))


def _files(mail: Message) -> Iterator[tuple[str, str, bytes]]:
    for part in _leaves(mail):
        if not _is_text(part):
            # An attached mail has no bytes of its own, only parts.
            yield _name(part), part.get_content_type(), b"".join(_bytes(inner) for inner in part.walk())


def not_shown(mail: Message) -> list[Message]:
    """The parts that `text` leaves out: attachments, and other versions of the body."""
    shown = _shown(mail)
    return [part for part in _leaves(mail) if part not in shown]


def _leaves(mail: Message) -> Iterator[Message]:
    """The parts that have content. Each file in a winmail.dat follows it, as if it had been attached."""
    for part in (part for part in _parts(mail) if not _children(part)):
        yield part
        with suppress(ValueError):  # It is none, or is damaged. `unread` tells of that.
            yield from [_as_a_part(*file) for file in tnef.files_of(_bytes(part))]


def _as_a_part(name: str, content: bytes) -> Message:
    kind, part = mimetypes.guess_type(f"file.{name.rpartition('.')[2]}")[0] or "", Message()
    part["Content-Type"] = kind if kind and not kind.startswith("message/") else "application/octet-stream"
    part["Content-Transfer-Encoding"] = "base64"
    part.add_header("Content-Disposition", "attachment", filename=name)
    part.set_payload(b64encode(content).decode())
    return part


def _children(part: Message) -> list[Message]:
    """The parts of a multipart. An attached mail stays closed: its words are not the sender's."""
    is_container = part.get_content_maintype() == "multipart" and part.is_multipart()
    return cast(list[Message], part.get_payload()) if is_container else []


def _parts(part: Message) -> Iterator[Message]:
    yield part
    for child in _children(part):
        yield from _parts(child)


def _is_text(part: Message) -> bool:
    disposition = part.get_content_disposition()
    is_file = disposition == "attachment" or (disposition != "inline" and part.get_filename())
    lost_its_boundary = part.get_content_maintype() == "multipart" and not part.is_multipart()
    return lost_its_boundary or (part.get_content_type() in ("text/plain", "text/html") and not is_file)


def _shown(part: Message) -> list[Message]:
    if _is_text(part):
        return [part]
    versions = [_shown(child) for child in _children(part)]
    if part.get_content_subtype() == "alternative":
        # The plainest version comes first, but some programs leave it blank.
        versions = [version for version in versions if any(_bytes(each).strip() for each in version)][:1]
    return [each for version in versions for each in version]


def _bytes(part: Message) -> bytes:
    return cast(bytes | None, part.get_payload(decode=True)) or b""


def _decoded(part: Message) -> Decoded:
    content, doubtful = decode(_bytes(part), part.get_content_charset())
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    if str(part.get_param("format")).lower() == "flowed":
        content = _unflowed(content, delete_space=str(part.get_param("delsp")).lower() == "yes")
    known = part.get("Content-Transfer-Encoding", "").lower() in _TRANSFER_ENCODINGS
    return Decoded(content, doubtful or not known)


def _unflowed(content: str, *, delete_space: bool) -> str:
    """Joins the lines that the sender's program wrapped (RFC 3676)."""
    pieces = []
    open_depth = None
    for line in content.split("\n"):
        words = line.lstrip(">")
        depth = len(line) - len(words)
        words = words.removeprefix(" ")
        if depth != open_depth or words == "-- ":
            pieces.append("\n" + ">" * depth + " " * bool(depth))
        flows = words.endswith(" ") and words != "-- "
        pieces.append(words[:-1] if flows and delete_space else words)
        open_depth = depth if flows else None
    return "".join(pieces).removeprefix("\n")


def _name(part: Message) -> str:
    name = part.get_filename() or "unnamed"
    try:
        name = decode_words(name).text
    except InputError:
        name = "unnamed"
    return " ".join(name.replace("\\", "/").rpartition("/")[2].split()) or "unnamed"
