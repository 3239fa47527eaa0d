"""Turns bytes into text, by the character set that the mail declares."""

import re
from collections.abc import Iterable
from email.errors import HeaderParseError
from email.header import decode_header
from typing import NamedTuple

import webencodings  # type: ignore[import-untyped]

from membrane.errors import InputError

_WORD = r"=\?[\w*.:-]+\?[bq]\?[ ->@-~]*\?="
# Adjacent words are decoded together, since one character's bytes may be split between two.
_ENCODED_WORDS = re.compile(rf"({_WORD}(?:\s*{_WORD})*)", re.ASCII | re.IGNORECASE)


class Decoded(NamedTuple):
    text: str
    doubtful: bool = False  # It may not be what the sender wrote, or not all of it.


def joined(readings: Iterable[Decoded], separator: str = "") -> Decoded:
    pieces = list(readings)
    return Decoded(separator.join(piece.text for piece in pieces), any(piece.doubtful for piece in pieces))


def decode(data: bytes, charset: str | None) -> Decoded:
    """Labels mean what they do in a browser, as mail programs intend: "gb2312" includes GBK, for example."""
    label = "utf-8" if charset in (None, "", "us-ascii", "unknown-8bit") else charset
    try:
        text, encoding = webencodings.decode(data, label)
    except LookupError:
        raise InputError(
            f"The mail declares the unknown character set {label!r:.40}. Correct its charset, or answer it by hand."
        ) from None
    # A one-byte character set accepts any bytes, so UTF-8 under such a label leaves no U+FFFD.
    mislabelled = encoding.name != "utf-8" and not data.isascii() and _is_utf8(data)
    return Decoded(text, doubtful="\ufffd" in text or "\0" in text or mislabelled)


def decode_words(header: str) -> Decoded:
    """A header's text, with its RFC 2047 encoded words decoded."""
    return joined(
        _decode_run(piece) if index % 2 else Decoded(piece, doubtful="\ufffd" in piece)
        for index, piece in enumerate(_ENCODED_WORDS.split(header))
    )


def _decode_run(words: str) -> Decoded:
    try:
        chunks = decode_header(words)
    except HeaderParseError:
        return Decoded(words, doubtful=True)
    return joined(decode(data, (charset or "").partition("*")[0]) for data, charset in chunks)


def _is_utf8(data: bytes) -> bool:
    return "\ufffd" not in data.decode("utf-8", "replace")
