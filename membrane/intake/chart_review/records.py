"""Files and folders of medical records: text, Markdown, and FHIR as bundles or bulk NDJSON."""

import codecs
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NoReturn

import webencodings  # type: ignore[import-untyped]

from membrane.errors import InputError
from membrane.intake.chart_review.fhir import Export
from membrane.intake.files import MAX_JSON_BYTES, Entry, parse_json
from membrane.state.base import Json
from membrane.state.chart_review.chart import MAX_RECORD

log = logging.getLogger(__name__)

MAX_RESOURCE = 20 * 10**6  # Characters on one line of NDJSON, where an attachment may be a scan.

_TEXT = (".txt", ".text", ".md", ".markdown", "")
_FHIR = (".json", ".ndjson", ".jsonl")
_ABOUT = re.compile(r"(readme|licen[cs]e|source|notice|copying|changelog)(\.\w+)*|thumbs\.db|desktop\.ini|log\.ndjson")


def records(paths: Sequence[Path], encoding: str = "utf-8") -> Iterator[Entry]:
    """A text file is one record, and so is an encounter. FHIR comes last, as it is joined across all the files.

    Whatever can't be read is an entry too, so that it is reported and the rest still runs.
    """
    export, fhir, seen = Export(), [], set()
    for given in paths:
        try:
            files = list(_files(given))
        except OSError as error:
            yield _refused(str(given), f"It can't be read: {error.strerror}.")
            continue
        if not files:
            yield _refused(str(given), "It holds no record.")
        for path in files:
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            if path.suffix.lower() in _TEXT:
                yield Entry(str(path), partial(_text, path, encoding))
            elif path.suffix.lower() in _FHIR:
                refusals = list(_gather(path, export))
                fhir += [] if refusals else [path]
                yield from refusals
            else:
                yield _refused(str(path), "Records come as .txt or .md files, or as FHIR in .json or .ndjson files.")
    encounters = export.encounters()
    yield from (Entry(place, partial(_within_limits, read)) for place, read in encounters)
    if fhir and not encounters:
        yield _refused(str(fhir[0]), "There is no note in it. Give the file with the DocumentReference resources too.")


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        path.stat()
        yield path
        return
    for inner in sorted(path.iterdir()):
        if inner.name.startswith(".") or _ABOUT.fullmatch(inner.name.lower()):
            log.info("%s is no record, and was left.", inner)
        elif inner.is_file():
            yield inner
        elif inner.is_dir() and not inner.is_symlink():
            yield from _files(inner)
        else:
            log.warning("%s is no plain file or folder, and was left.", inner)


def _text(path: Path, encoding: str) -> Json:
    most = 4 * MAX_RECORD + 4
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise InputError(f"It can't be read: {error.strerror}.") from None
    if len(data) > most:
        _too_long()
    return _within_limits(lambda: {"text": _decoded(data, encoding), "source": str(path)})


def _decoded(data: bytes, encoding: str) -> str:
    try:
        return str(webencodings.decode(data, webencodings.Encoding(encoding, codecs.lookup(encoding)), "strict")[0])
    except UnicodeError:
        raise InputError(
            f"It is not {encoding} text. Save the file as UTF-8, or set its encoding under [chart_review] "
            'in membrane.toml, like encoding = "gb18030" (GBK) or "cp1252".'
        ) from None


def _within_limits(read: Callable[[], Json]) -> Json:
    form = read()
    if len(form["text"]) > MAX_RECORD:
        _too_long()
    if "\x00" in form["text"]:
        raise InputError("It holds NUL characters: it is binary, or UTF-16 with no BOM. Save it as UTF-8 text.")
    if not form["text"].strip():
        raise InputError("It is empty.")
    return form


def _too_long() -> NoReturn:
    raise InputError(f"It is longer than {MAX_RECORD:,} characters. Split it between two of its documents.")


def _gather(path: Path, export: Export) -> Iterator[Entry]:
    try:
        for place, text in _resources(path):
            try:
                export.add(parse_json(text), str(path))
            except InputError as error:
                yield _refused(place, str(error))
    except InputError as error:
        yield _refused(str(path), str(error))
    except OSError as error:
        yield _refused(str(path), f"It can't be read: {error.strerror}.")


def _resources(path: Path) -> Iterator[tuple[str, str]]:
    # Bytes that aren't UTF-8 are kept as they are, so that only their own line is refused.
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        if path.suffix.lower() == ".json":
            if path.stat().st_size > MAX_JSON_BYTES:
                raise InputError(f"It is over {MAX_JSON_BYTES // 10**6} MB. Export it as NDJSON.")
            yield str(path), file.read(MAX_JSON_BYTES)
            return
        for number, line in enumerate(iter(partial(file.readline, MAX_RESOURCE), ""), 1):
            if len(line) == MAX_RESOURCE and not line.endswith("\n"):
                raise InputError(f"Line {number} is longer than {MAX_RESOURCE:,} characters. The rest was not read.")
            if line.strip():
                yield f"{path}, line {number}", line


def _refused(place: str, why: str) -> Entry:
    def read() -> NoReturn:
        raise InputError(why)

    return Entry(place, read)
