"""A customer's photos, whichever way they come: told by their bytes, and kept as their pixels alone.

Each is drawn anew as a JPEG, which every browser shows. So there is no list of the places where a position may hide.
Without the photos extra none can be drawn, and so none is kept.
"""

import logging
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from membrane import extras
from membrane.state.request import Attachment

log = logging.getLogger(__name__)

KEPT_AS = "image/jpeg"
UNKNOWN = "application/octet-stream"
MOST_IN_A_MAIL = 20  # Each may take seconds, and a mail may have hundreds of parts.

# One photo at a time, since each takes hundreds of megabytes. And always on one thread, since malloc keeps what a
# thread has freed for that thread.
_DECODER = ThreadPoolExecutor(1, "photos")


class NoPhoto(Exception):
    """The bytes are not a whole picture in one of the formats."""


class TooManyPixels(NoPhoto):
    """It is refused by its header, before it is decoded."""


def photo(name: str, content: bytes) -> Attachment:
    """The attachment for a file that has to be a photo. Its name and size are those of what was sent."""
    if not extras.has("photos"):
        log.warning("A photo is listed by its name alone. %s", extras.needs("photos", "Keeping it"))
        return Attachment(name=name, content_type=UNKNOWN, size=len(content))
    return Attachment(name=name, content_type=KEPT_AS, size=len(content), content=cleaned(content))


def attached(files: Iterable[tuple[str, str, bytes]]) -> Iterator[Attachment]:
    """A mail's attachments, from each one's name, declared type and bytes. Only photos keep any content."""
    tried = 0
    for name, declared, content in files:
        kept = None
        if tried < MOST_IN_A_MAIL and _format_of(content):
            tried += 1
            with suppress(NoPhoto):
                kept = photo(name, content)
        yield kept or Attachment(name=name, content_type=type_if_not_kept(declared), size=len(content))


def type_if_not_kept(declared: str) -> str:
    """What a file is listed as. Only a photo that was kept is an image, since a clause's `needs_photo` goes by that."""
    return UNKNOWN if declared.startswith("image/") else declared


def cleaned(content: bytes) -> bytes:
    """The picture as an upright JPEG with no metadata. Raises `NoPhoto`."""
    from membrane.intake.redrawing import attempt

    if not (kind := _format_of(content)):
        raise NoPhoto
    result = _DECODER.submit(attempt, content, kind).result()
    if not isinstance(result, bytes):
        raise TooManyPixels if result == "too many pixels" else NoPhoto
    return result


def _format_of(content: bytes) -> str | None:
    """Chosen here and not by `Image.open`, so that no other decoder ever sees a stranger's bytes."""
    if content.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if content.startswith(b"\x89PNG"):
        return "png"
    if content.startswith(b"GIF8"):
        return "gif"
    if content[8:12] == b"WEBP":
        return "webp"
    if content[4:8] == b"ftyp" and content[8:12] in (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1"):
        return "heif"
    return None
