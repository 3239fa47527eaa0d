"""Draws a photo anew, with the libraries of the photos extra. Only `photos.py` calls this."""

from contextlib import closing, suppress
from io import BytesIO
from typing import Literal

from PIL import Image, ImageCms, ImageOps
from PIL.GifImagePlugin import GifImageFile
from PIL.ImageFile import ImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.WebPImagePlugin import WebPImageFile
from pillow_heif import HeifImageFile

LONGEST_SIDE = 3000  # Pixels. Enough to read a label or see a crack.

# Each format's decoder, and the most pixels that it is given. A phone's camera writes the first two, at up to 64
# megapixels. The others take more memory for each pixel.
_DECODERS: dict[str, tuple[type[ImageFile], int]] = {
    "jpeg": (JpegImageFile, 65_000_000),
    "heif": (HeifImageFile, 65_000_000),
    "png": (PngImageFile, 25_000_000),
    "webp": (WebPImageFile, 25_000_000),
    "gif": (GifImageFile, 25_000_000),
}

# Each scan of a JPEG is a pass over all its pixels. A real one has a dozen, and a video behind it has the marker by
# chance once in 65 kB.
_SCAN, _MOST_SCANS = b"\xff\xda", 600


def attempt(content: bytes, kind: str) -> bytes | Literal["damaged", "too many pixels"]:
    """A fault is returned and not raised, since a traceback would keep the decoded pixels alive."""
    decoder, most_pixels = _DECODERS[kind]
    if kind == "jpeg" and content.count(_SCAN) > _MOST_SCANS:
        return "damaged"
    try:
        with closing(decoder(BytesIO(content))) as image:
            if image.width * image.height > most_pixels:
                return "too many pixels"
            return _redrawn(image)
    except Image.DecompressionBombError:
        return "too many pixels"
    except Exception:  # Decoders raise all sorts for a damaged file.
        return "damaged"


def _redrawn(image: Image.Image) -> bytes:
    if max(image.size) >= 2 * LONGEST_SIDE:  # A JPEG can be decoded at half its size, in a quarter of the memory.
        image.draft(None, (max(image.width // 2, 1), max(image.height // 2, 1)))
    if image.mode == "I;16":  # Converting would clip it to white.
        image = image.point(lambda grey: grey / 256).convert("L")
    elif image.mode in ("1", "P") or "transparency" in image.info:
        image = image.convert("RGBA")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), reducing_gap=1)
    image.load()
    with suppress(Exception):  # Damaged EXIF is no reason to refuse the picture.
        ImageOps.exif_transpose(image, in_place=True)
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(_in_srgb(image), mask=image.getchannel("A") if "A" in image.getbands() else None)
    canvas.save(file := BytesIO(), "JPEG", quality=88)
    return file.getvalue()


def _in_srgb(image: Image.Image) -> Image.Image:
    """The profile is dropped with all other metadata, and without it a phone's colours would look dull."""
    if profile := image.info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(image, BytesIO(profile), srgb, outputMode="RGB") or image
    return image
