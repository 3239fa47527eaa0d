"""Who sent a mail, when it arrived, and which mails it answers."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime

MAX_REFERENCES = 50
MAX_ADDRESS_LENGTH = 320

_LEXEME = re.compile(r'\\.|[()"]|[^()"\\]+', re.DOTALL)
_ADDRESS = re.compile(r'[^\s"@<>,;:\\\[\]\ufffd]+@[\w-]+(?:\.[\w-]+)*')
# Printable ASCII that fits on a line. A reply's writer would decode "=?", perhaps into a line break.
_ID = r"(?:(?!=\?)[!-;=?-~]){1,900}"


def segments(header: str) -> list[str]:
    """A header without its comments: unquoted text at even places, and quoted strings at odd ones.

    Empty if a comment or a quoted string is never closed.
    """
    found: list[list[str]] = [[]]
    depth = 0
    for lexeme in _LEXEME.findall(header):
        if depth:
            depth += (lexeme == "(") - (lexeme == ")")
        elif lexeme == '"':
            found.append([])
        elif lexeme == "(" and len(found) % 2:
            depth = 1
            found[-1].append(" ")
        else:
            found[-1].append(lexeme)
    return ["".join(segment) for segment in found] if len(found) % 2 and not depth else []


def syntax(header: str) -> str:
    """A header without its comments, and with a lone quotation mark for each quoted string."""
    return '"'.join(segments(header)[::2])


def address_in(mail: Message, header: str) -> str:
    """The header's address in lower case, or "" unless there is exactly one.

    The standard library reads `ada@example.com <eve@example.com>` as Ada, where a receiver checked Eve.
    """
    values = mail.get_all(header, [])
    value = syntax(values[0]) if len(values) == 1 else ""
    words = [word for word in re.split(r"[\s<>,]", value) if "@" in word]
    # Lower-casing would turn a look-alike such as the Kelvin sign into someone else's letter.
    if len({word.lower() for word in words}) != 1 or not unicodedata.is_normalized("NFC", words[-1]):
        return ""
    address = words[-1].lower()
    in_place = value.strip().lower() == address or f"<{address}>" in "".join(value.lower().split())
    usable = len(address) <= MAX_ADDRESS_LENGTH and address.isprintable() and _ADDRESS.fullmatch(address)
    return address if in_place and usable else ""


def message_id(mail: Message) -> str | None:
    value = mail.get("Message-ID", "")
    match = re.search(f"<({_ID})>", value) or re.fullmatch(f"({_ID})", value)
    return match[1] if match else None


def references(mail: Message) -> tuple[str, ...]:
    """Oldest first. Of a long thread the first is kept, since it opened the case, and then the latest."""
    value = mail.get("References", "") + mail.get("In-Reply-To", "")
    ids = list(dict.fromkeys(re.findall(f"<({_ID})>", value)))
    return (*ids[:1], *ids[1:][1 - MAX_REFERENCES :])


def arrival(mail: Message) -> datetime | None:
    received = mail.get("Received", "")
    for value in ((syntax(received) or received).rpartition(";")[2], mail.get("Date", "")):
        with suppress(ValueError, OverflowError, IndexError):
            moment = parsedate_to_datetime(value)
            # Date arithmetic overflows at either end of the calendar.
            if 1970 <= moment.year < 9999:
                return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
