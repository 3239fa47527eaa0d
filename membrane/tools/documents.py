"""A folder of documents, read as text. One that can't be read is named, and the rest still count."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import webencodings  # type: ignore[import-untyped]

from membrane import extras
from membrane.errors import ConfigError, InputError
from membrane.state.base import digest

MAX_FILES = 20_000
MAX_BYTES, MAX_PDF_BYTES = 10 * 10**6, 100 * 10**6  # Of one file. Most of a large PDF is pictures.
MAX_PAGES = 5000

_TEXT, _HTML = (".txt", ".text", ".md", ".markdown", ".rst"), (".html", ".htm", ".xhtml")
_DECLARED = re.compile(rb"<(?:meta|\?xml)\b[^<>]{0,200}?(?:charset|encoding) ?= ?[\"']?([\w-]{1,40})", re.IGNORECASE)
_NEXT_CELL = re.compile(r"</t[dh]>\s*<t[dh]\b[^<>]*>", re.IGNORECASE)
_STRETCH = re.compile(r".{1,100000}[^<]*", re.DOTALL)  # Inscriptis takes quadratic time within one line.
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}


def files_in(folder: Path) -> list[Path]:
    """With each folder that is a link or can't be listed, so that it is named as not read."""
    if not folder.is_dir():
        raise ConfigError(f"{folder} is not a folder." if folder.exists() else f"There is no folder {folder}.")
    found: list[Path] = []
    for parent, inner, names in os.walk(folder, onerror=lambda error: found.append(Path(error.filename))):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        links = [name for name in inner if Path(parent, name).is_symlink()]
        found.extend(Path(parent, name) for name in sorted(names + links) if not name.startswith("."))
        if len(found) > MAX_FILES:
            raise ConfigError(f"{folder} holds more than {MAX_FILES:,} files. Name a smaller folder.")
    return found


def fingerprint(folder: Path) -> str:
    """Changes when a file does."""
    try:
        stats = {str(path.relative_to(folder)): path.lstat() for path in files_in(folder)}
    except OSError as error:
        raise ConfigError(f"{error.filename} can't be read: {error.strerror}.") from None
    return digest([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()])[:12]


def texts_of(path: Path, folder: Path) -> Iterator[tuple[str, str]]:
    """Each part's name and text: a PDF's pages, or else the whole. Raises `InputError`."""
    name, kind = path.relative_to(folder).as_posix(), path.suffix.lower()
    most = MAX_PDF_BYTES if kind == ".pdf" else MAX_BYTES
    try:
        if not (path.is_file() and path.resolve().is_relative_to(folder.resolve())):
            raise InputError("It is a link that leads elsewhere, or no file that can be opened.")
        if kind not in (*_TEXT, *_HTML, ".pdf"):
            raise InputError("Only text, Markdown, HTML and PDF files are read.")
        if path.stat().st_size > most:
            raise InputError(f"It is over {most // 10**6} MB.")
        if kind == ".pdf":
            yield from ((f"{name}, page {number}", _tidy(text)) for number, text in enumerate(_pages(path), 1))
        else:
            text = _tidy(_decoded(path.read_bytes(), is_html=kind in _HTML))
            yield name, _visible(text) if kind in _HTML and text.strip() else text
    except OSError as error:
        raise InputError(f"It can't be read: {error.strerror}.") from None


def _decoded(data: bytes, *, is_html: bool) -> str:
    """By its BOM, as a page declares, or else as UTF-8. A guess would put wrong letters into quotes."""
    label = _DECLARED.search(data[:4096]) if is_html else None
    with suppress(UnicodeError, LookupError):
        text: str = webencodings.decode(data, label[1].decode() if label else "utf-8", "strict")[0]
        if "\0" not in text:
            return text
    raise InputError("It is not UTF-8 text: it may be GBK, Windows-1252, or UTF-16 with no BOM. Save it as UTF-8.")


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text)).translate(_LIGATURES)


def _visible(markup: str) -> str:
    """A table's row stays one line, and each line is a paragraph."""
    from membrane.intake.mail.html import visible_text

    try:
        reading = visible_text(_STRETCH.sub(r"\g<0><br>", _NEXT_CELL.sub(" | ", markup)))
    except InputError:
        reading = None
    if not reading or reading.doubtful:
        raise InputError("Its HTML is too deeply nested or too odd to be read whole. Save it as text or PDF.")
    return reading.text.replace("\n", "\n\n")


def _pages(path: Path) -> list[str]:
    if not extras.has("pdf"):
        raise InputError(extras.needs("pdf", "A PDF"))
    from pypdf import PdfReader
    from pypdf.errors import FileNotDecryptedError

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # It remarks on every flaw that it reads past.
    try:
        pages = PdfReader(path).pages
        texts = [page.extract_text() for page in pages] if len(pages) <= MAX_PAGES else None
    except FileNotDecryptedError:
        raise InputError("It needs a password.") from None
    except OSError:
        raise
    except Exception:  # On a damaged file, pypdf raises Python's own errors too.
        raise InputError("It is damaged, or is no PDF.") from None
    if texts is None:
        raise InputError(f"It has more than {MAX_PAGES:,} pages.")
    return texts
