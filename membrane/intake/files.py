"""Files and folders of requests: JSON Lines, `.eml`, mbox and Maildir."""

import json
import logging
import mailbox
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NoReturn

from membrane.errors import InputError
from membrane.intake.mail import MAX_MAIL_BYTES

log = logging.getLogger(__name__)

MAX_LINE = 1_000_000  # Characters.
MAX_JSON_BYTES = 100 * 10**6

_KNOWN = ".jsonl, .json, .eml or .mbox"
_HEADERS = re.compile(rb"(?:>From .*\n)?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+){0,999}?(?i:from|date|received|message-id):")


@dataclass(frozen=True)
class Entry:
    """One request's place. A mail is read only when it is asked for, so that a long list stays small."""

    place: str
    read: Callable[[], object]  # A mail's bytes or a form's JSON. Raises `InputError`.


def entries(path: Path) -> Iterator[Entry]:
    """Whatever can't be read is an entry too, so that it is reported in its turn and the rest still runs."""
    try:
        found = False
        for entry in _folder(path) if path.is_dir() else _file(path):
            found = True
            yield entry
        if not found:
            yield _refused(str(path), "It holds no request.")
    except OSError as error:
        yield _refused(str(path), f"It can't be read: {error.strerror}.")


def all_entries(paths: Iterable[Path]) -> Iterator[Entry]:
    return (entry for path in paths for entry in entries(path))


def _folder(folder: Path) -> Iterator[Entry]:
    if (folder / "cur").is_dir() or (folder / "new").is_dir():  # A Maildir's names start with the time.
        mails = [path for part in ("cur", "new") for path in (folder / part).glob("[!.]*") if path.is_file()]
        yield from (Entry(str(path), partial(_mail, path)) for path in sorted(mails, key=lambda p: p.name))
        for inner in sorted(folder.glob(".*/cur")):  # Such as .Sent and .Trash.
            log.warning("%s is a mail folder of its own, and was left. Name it to run it.", inner.parent)
        return
    for path in sorted(folder.iterdir()):
        hidden = path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini")
        if path.is_dir() and not (hidden or path.is_symlink()):
            yield from _folder(path)
        elif not (hidden or path.is_dir()):
            yield from entries(path)


def _file(path: Path) -> Iterator[Entry]:
    kind = path.suffix.lower()
    if kind == ".eml":
        yield Entry(str(path), partial(_mail, path))
    elif kind == ".json":
        yield from _json(path)
    elif kind in (".jsonl", ".ndjson") or path.is_fifo():
        yield from _lines(path)
    elif kind in (".mbox", ".mbx", ""):
        yield from _mbox(path)
    else:
        yield _refused(str(path), f"Requests come as {_KNOWN} files, or in a Maildir.")


def _mail(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_MAIL_BYTES + 1)
    except OSError as error:
        raise InputError(f"It can't be read: {error.strerror}.") from None


def _mbox(path: Path) -> Iterator[Entry]:
    with path.open("rb") as file:
        start = file.read(5)
    if start != b"From ":
        yield _refused(str(path), f'An mbox starts with "From ". Other requests come as {_KNOWN} files.')
        return
    with closing(mailbox.mbox(os.fspath(path), create=False)) as box:
        for number, mail in enumerate(_mails_in(box), 1):
            # The format puts ">" before a line that starts with "From ". A mail past the limit must stay past it.
            unquoted = mail if len(mail) > MAX_MAIL_BYTES else re.sub(rb"(?m)^>(>*From )", rb"\1", mail)
            yield _given(f"{path}, mail {number}", unquoted)


def _mails_in(box: mailbox.mbox) -> Iterator[bytes]:
    """Some programs write no ">" before a mail's own "From " line. With no header under it, it starts no mail."""
    pieces: list[bytes] = []
    size = 0
    for key in box.iterkeys():
        file = box.get_file(key, from_=True)
        line, rest = file.readline(MAX_MAIL_BYTES), file.read(MAX_MAIL_BYTES + 1)
        if not pieces or _HEADERS.match(rest):
            if pieces:
                yield b"\n".join(pieces)
            pieces, size = [rest], len(rest)
        elif size <= MAX_MAIL_BYTES:
            pieces.append(line + rest)
            size += len(pieces[-1])
    yield b"\n".join(pieces)


def _lines(path: Path) -> Iterator[Entry]:
    # Bytes that aren't UTF-8 are kept as they are, so that only their own line is refused.
    with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE), ""), 1):
            place = f"{path}, line {number}"
            if len(line) == MAX_LINE and not line.endswith("\n"):
                while (rest := file.readline(MAX_LINE)) and not rest.endswith("\n"):
                    pass
                yield _refused(place, f"It is longer than {MAX_LINE:,} characters.")
            elif line.strip():
                yield Entry(place, partial(parse_json, line))


def _json(path: Path) -> Iterator[Entry]:
    """One form or a list of them. JSON Lines often go by this name too."""
    if path.stat().st_size > MAX_JSON_BYTES:
        yield _refused(str(path), f"It is over {MAX_JSON_BYTES // 10**6} MB. Save it as JSON Lines (.jsonl).")
        return
    try:
        forms = parse_json(path.read_text(encoding="utf-8-sig", errors="surrogateescape"))
    except InputError:
        yield from _lines(path)
        return
    for number, form in enumerate(forms if isinstance(forms, list) else [forms], 1):
        yield _given(f"{path}, request {number}", form)


def parse_json(text: str) -> object:
    try:
        text.encode()
        return json.loads(text, object_pairs_hook=_once_each)
    except UnicodeError:
        raise InputError("It is not UTF-8 text. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"It is not JSON ({error.msg}, at character {error.pos + 1}). Put one object on each line."
        ) from None
    except (RecursionError, ValueError):
        raise InputError("It is nested too deeply, or a number in it is too long.") from None


def _once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(fields := dict(pairs)) < len(pairs):
        raise InputError("It gives one key twice.")
    return fields


def _given(place: str, value: object) -> Entry:
    return Entry(place, lambda: value)


def _refused(place: str, why: str) -> Entry:
    def read() -> NoReturn:
        raise InputError(why)

    return Entry(place, read)
