"""The filter for text that a model wrote, and the test of whether a value is the requester's own.

Every repeat in a pattern is bounded or starts at a boundary, so time is linear.
"""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator

from membrane.state.base import Reason, Text
from membrane.state.fields import Address

WRITTEN = "a model may write this"
Prose = Annotated[Text, WRITTEN]  # Any other argument must be copied from the request.

_LETTER = r"[^\W\u2e80-\ud7ff]"  # Chinese and Japanese put no space around an address.
_PART = rf"(?:{_LETTER}|[+%/&#!$*?^~-]|(?<={_LETTER})['’.])"
_HOST = rf"(?:{_LETTER}|-){{1,63}}(?:\.(?:{_LETTER}|-){{1,63}}){{0,20}}"
_ADDRESS = re.compile(rf"(?<!{_LETTER}){_LETTER}{_PART}{{0,127}}@(?:{_HOST}|\[[^\]\s]{{1,50}}\])")
_REST = r"[^\s<>\"\u2e80-\ud7ff]"
_LINK = re.compile(
    rf"(?://|\b(?:mailto|tel|sms|data|javascript|file|https?):){_REST}+"
    rf"|(?<!{_LETTER})(?<![.-])(?:(?:{_LETTER}|-){{1,63}}[.。]){{1,20}}(?:(?!\d){_LETTER}){{2}}{_REST}*"
    rf"|\b\d{{1,3}}(?:\.\d{{1,3}}){{3}}{_REST}*"
)
_GROUPED = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3}){1,6}(?!,?\d)")
_SECRET = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY|\b(?:sk|rk)[-_][\w-]{16}|\b(?:AKIA|ASIA)[A-Z0-9]{16}|\bAIza[\w-]{30}"
    r"|\b(?:gh[pousr]|github_pat|shpat|shpss|lsv2)_\w{16}|\bxox[a-z]-[\w-]{10}|\beyJ[\w-]{10,500}\.eyJ"
    r"|(?i:\bbearer [\w.-]{20}|\b(?:password|passwd|secret|api[ _-]?key|token) ?[:=] ?\S{6})"
)


@dataclass(frozen=True)
class OutgoingFilter:
    secrets: Collection[str] = field(default=(), repr=False)  # Those that this process holds.
    blocked: Sequence[re.Pattern[str]] = ()

    def forbidden(self, text: str) -> Reason | None:
        """What nobody may have sent or kept. No reason repeats what it found."""
        plain = _plain(text)
        if _SECRET.search(plain) or any(secret in plain for secret in self.secrets):
            return Reason(code="secret", text="It holds what looks like a password or a key.")
        for number, pattern in enumerate(self.blocked, 1):
            if pattern.search(plain):
                return Reason(code="blocked_pattern", text=f"It matches blocked pattern {number}.")
        return None

    def objection(self, text: str, request: str) -> Reason | None:
        if forbidden := self.forbidden(text):
            return forbidden
        if addresses(text) - addresses(request):
            return Reason(code="stray_address", text="It holds an address that is not in the request.")
        if _links(text) - _links(request):
            return Reason(code="stray_link", text="It holds a link that is not in the request.")
        return None

    def masked(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[secret]")
        return text


def addresses(text: str) -> set[str]:
    return set(_ADDRESS.findall(_plain(text).lower()))


def _can_be_reached(address: str) -> str:
    if addresses(address) != {address} or "." not in address.rpartition("@")[2]:
        raise ValueError(f"{address!r} is not a mail address")
    return address


Recipient = Annotated[Address, AfterValidator(_can_be_reached), "address"]


def appears(value: str, request: str) -> bool:
    """As a whole: neither 12 in 123 or -12, nor 500 in 1,500, nor ada in ada.king."""
    value, request = (" ".join(ungrouped(_plain(text)).lower().split()) for text in (value, request))
    if "@" in value[1:] and " " not in value:
        return value in addresses(request)
    before, after = rf"(?<!{_LETTER})(?<!{_LETTER}[.@'’-])", rf"(?!{_LETTER}|[.@-]{_LETTER})"
    before += r"(?<!\d,)(?<!\B[-−])" * value[:1].isdigit()
    after += r"(?!,\d)" * value[-1:].isdigit()
    ends = [before if re.match(_LETTER, value) else "", after if re.match(_LETTER, value[-1:]) else ""]
    return bool(value and re.search(ends[0] + re.escape(value) + ends[1], request))


def ungrouped(text: str) -> str:
    """With 1500 for 1,500."""
    return _GROUPED.sub(lambda number: number[0].replace(",", ""), text)


def _links(text: str) -> set[str]:
    return {link.rstrip(".,;:!?)]}'’”") for link in _LINK.findall(_ADDRESS.sub(" ", _plain(text)))}


def _plain(text: str) -> str:
    """As a reader's software would take it: full-width forms folded, and invisible characters gone."""
    return "".join(char for char in unicodedata.normalize("NFKC", text) if unicodedata.category(char) != "Cf")
