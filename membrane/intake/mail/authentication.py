"""Reads the receiving server's DMARC result from Authentication-Results (RFC 8601)."""

import re
from email.message import Message

from membrane.intake.mail.headers import segments

MICROSOFT = "microsoft365"

_TOKEN = re.compile(r"[;=/]|[^\s;=/]+")


def is_verified(mail: Message, sender: str, trusted_receiver: str | None) -> bool:
    if trusted_receiver and trusted_receiver.lower() == MICROSOFT:
        return _microsoft_says_so(mail, sender)
    # Any header below the topmost may be the sender's own work.
    receiver, *results = _statements(mail.get("Authentication-Results", ""))
    if not trusted_receiver or receiver not in ([trusted_receiver.lower()], [trusted_receiver.lower(), "1"]):
        return False
    return _dmarc_passes(results, sender)


def _microsoft_says_so(mail: Message, sender: str) -> bool:
    """Its header has no author, so nothing but its place tells it from a sender's. With two such, neither counts."""
    headers = [_statements(header) for header in mail.get_all("Authentication-Results", [])]
    unsigned = [header for header in headers if "=" in header[0] or not header[0]]
    if len(unsigned) != 1 or unsigned[0] is not headers[0]:
        return False
    overall = [result[1:3] for result in headers[0] if result[:1] == ["compauth"]]
    return overall == [["=", "pass"]] and _dmarc_passes(headers[0], sender)


def _dmarc_passes(results: list[list[str]], sender: str) -> bool:
    dmarc = [result for result in results if result[:1] == ["dmarc"]]
    return bool(dmarc) and all(_passes(result, sender.rpartition("@")[2]) for result in dmarc)


def _statements(header: str) -> list[list[str]]:
    """The tokens between semicolons, in lower case. A quoted string is one token, and never punctuation."""
    statements: list[list[str]] = [[]]
    for index, segment in enumerate(segments(header.lower())):
        if index % 2:
            statements[-1].append(segment if re.fullmatch(r"[\w.-]+", segment) else '"')
            continue
        for token in _TOKEN.findall(segment):
            if token == ";":
                statements.append([])
            else:
                statements[-1].append(token)
    return statements


def _passes(result: list[str], domain: str) -> bool:
    tokens = result[3:] if result[1:3] == ["/", "1"] else result[1:]
    keys, signs, values = tokens[2::3], tokens[3::3], tokens[4::3]
    if tokens[:2] != ["=", "pass"] or set(signs) != {"="} or len(keys) != len(values):
        return False
    checked = [value for key, value in zip(keys, values, strict=True) if key == "header.from"]
    # Some receivers name the parent domain whose policy they applied.
    return len(checked) == 1 and "." in checked[0] and f".{domain}".endswith(f".{checked[0]}")
