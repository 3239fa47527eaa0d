"""Finds the body and the files in a winmail.dat, Outlook's own wrapping of a mail ([MS-OXTNEF]).

The one library for this, tnefparse, loops as often as a file tells it to, so it can't be given a stranger's mail.
"""

from collections.abc import Iterator
from typing import NamedTuple

from compressed_rtf import decompress  # type: ignore[import-untyped]

SIGNATURE = b"\x78\x9f\x3e\x22"

_MOST_FIELDS = 50_000  # Of one stream. A real mail has some thousands.
_MOST_COMPRESSED_BYTES = 200_000
_MOST_FILES = 100
_OF_THE_MESSAGE, _OF_A_FILE = 1, 2  # An attribute's level.
# Attributes.
_BODY, _PROPERTIES, _CODEPAGE = 0x800C, 0x9003, 0x9007
_NEW_FILE, _CONTENT, _SHORT_NAME, _FILES_PROPERTIES = 0x9002, 0x800F, 0x8010, 0x9005
# Properties.
_PLAIN, _RTF, _HTML, _HTML_CODEPAGE, _FIRST_NAMED = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x8000
_LONG_NAME = 0x3707
# Their types.
_UNICODE, _SEVERAL = 0x1F, 0x1000
_OF_ANY_SIZE = (0x0D, 0x1E, _UNICODE, 0x102)
_SIZES = {0x02: 2, 0x03: 4, 0x04: 4, 0x05: 8, 0x06: 8, 0x07: 8, 0x0A: 4, 0x0B: 2, 0x14: 8, 0x40: 8, 0x48: 16}


class Body(NamedTuple):
    content_type: str
    content: bytes
    codec: str


def body_of(data: bytes) -> Body | None:
    """None if it wraps only files. Raises `ValueError` if it can't be read."""
    attributes = dict(_attributes(_Stream(data), _OF_THE_MESSAGE))
    found = {name: (kind, value) for name, kind, value in _properties(_Stream(attributes.get(_PROPERTIES, bytes(4))))}
    codec = _codec(attributes.get(_CODEPAGE))
    if _HTML in found:
        kind, content = found[_HTML]
        codec = _codec(found[_HTML_CODEPAGE][1]) if _HTML_CODEPAGE in found else codec
        return Body("text/html", content, "utf-16-le" if kind == _UNICODE else codec)
    if _RTF in found:
        return Body("text/rtf", _decompressed(found[_RTF][1]), codec)
    if _PLAIN in found:
        kind, content = found[_PLAIN]
        return Body("text/plain", content, "utf-16-le" if kind == _UNICODE else codec)
    return Body("text/plain", attributes[_BODY], codec) if _BODY in attributes else None


def files_of(data: bytes) -> list[tuple[str, bytes]]:
    """The name and the bytes of each. Raises `ValueError` if they can't be read."""
    files: list[dict[int, bytes]] = []
    for name, value in _attributes(_Stream(data), _OF_A_FILE):
        if name == _NEW_FILE or not files or name in files[-1]:
            files.append({})
        files[-1][name] = value
    if len(files) > _MOST_FILES:
        raise ValueError("It has too many files.")
    return [_file(attributes) for attributes in files]


def _file(attributes: dict[int, bytes]) -> tuple[str, bytes]:
    """One with no bytes of its own is a mail, or another of Outlook's items. Those stay closed."""
    name = attributes.get(_SHORT_NAME, b"").decode("cp1252", "replace")
    for key, kind, value in _properties(_Stream(attributes.get(_FILES_PROPERTIES, bytes(4)))):
        if key == _LONG_NAME:
            name = value.decode("utf-16-le" if kind == _UNICODE else "cp1252", "replace")
    name, content = "".join(filter(str.isprintable, name))[:200] or "unnamed", attributes.get(_CONTENT)
    return (f"{name}.msg", b"") if content is None or content.startswith(SIGNATURE) else (name, content)


class _Stream:
    """Bytes that are taken from the front. Taking more than there is, or too often, raises `ValueError`."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at, self._fields = data, 0, 0

    @property
    def left(self) -> int:
        return len(self._data) - self._at

    def take(self, count: int) -> bytes:
        self._fields += 1
        if count > self.left or self._fields > _MOST_FIELDS:
            raise ValueError("The file is cut off, or has too many fields.")
        self._at += count
        return self._data[self._at - count : self._at]

    def padded(self, count: int) -> bytes:
        return self.take(count + -count % 4)[:count]

    def number(self, size: int = 4) -> int:
        return int.from_bytes(self.take(size), "little")


def _attributes(stream: _Stream, of: int) -> Iterator[tuple[int, bytes]]:
    if not stream.take(6).startswith(SIGNATURE):
        raise ValueError("The file is no TNEF.")
    while stream.left > len(b"\r\n"):  # Some servers add a line break.
        level, name, _kind = stream.number(1), stream.number(2), stream.number(2)
        value, _checksum = stream.take(stream.number()), stream.number(2)
        if level == of:
            yield name, value


def _properties(stream: _Stream) -> Iterator[tuple[int, int, bytes]]:
    for _ in range(stream.number()):
        kind, name = stream.number(2), stream.number(2)
        if name >= _FIRST_NAMED:
            _guid, is_a_string, number_or_length = stream.take(16), stream.number(), stream.number()
            stream.padded(number_or_length if is_a_string else 0)
        one = kind & ~_SEVERAL
        if one not in (*_SIZES, *_OF_ANY_SIZE):
            raise ValueError("The file has a property of an unknown type.")
        for _ in range(1 if kind in _SIZES else stream.number()):
            yield name, one, stream.padded(_SIZES.get(one) or stream.number())


def _codec(codepage: bytes | None) -> str:
    number = int.from_bytes(codepage[:4], "little") if codepage else 1252
    if 28591 <= number <= 28605:
        return f"iso8859-{number - 28590}"
    return {20127: "ascii", 20866: "koi8-r", 50220: "iso2022-jp", 65001: "utf-8"}.get(number, f"cp{number}")


def _decompressed(content: bytes) -> bytes:
    if len(content) > _MOST_COMPRESSED_BYTES:
        raise ValueError("The body is too long.")
    try:
        return bytes(decompress(content))
    except Exception as error:  # It raises nothing narrower.
        raise ValueError("The body is damaged.") from error
