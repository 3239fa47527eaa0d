"""A customer's photos. Their type is read from their bytes, and never from what the browser says."""

from collections.abc import Sequence
from io import BytesIO

from PIL import Image
from starlette.datastructures import UploadFile

from membrane.state.request import Attachment

MOST, MOST_BYTES = 5, 10_000_000
TYPES = {"JPEG": "image/jpeg", "PNG": "image/png", "WEBP": "image/webp", "GIF": "image/gif"}


def read(sent: Sequence[object]) -> tuple[Attachment, ...] | None:
    """None if there are too many, or one is too large or no photo. A browser sends an empty file for none."""
    uploads = [upload for upload in sent if isinstance(upload, UploadFile) and (upload.filename or upload.size)]
    if len(uploads) > MOST or any((upload.size or 0) > MOST_BYTES for upload in uploads):
        return None
    try:
        return tuple(_photo(upload.filename or "photo", upload.file.read()) for upload in uploads)
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def _photo(name: str, content: bytes) -> Attachment:
    """Only its header is parsed. A phone's JPEG with a second picture in it opens as MPO."""
    with Image.open(BytesIO(content), formats=list(TYPES)) as image:
        kind = TYPES.get(image.format or "", TYPES["JPEG"])
    return Attachment(name=name[:200], content_type=kind, size=len(content), content=content)
