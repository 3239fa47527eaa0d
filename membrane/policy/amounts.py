"""An amount as a person types it."""

import re

from membrane.locales import sign_of

_TYPED = re.compile(r"(?P<before>[^\d\s.,-]{0,4})\s*(?P<number>\d[\d.,' ’\xa0\u202f]*?)\s*(?P<after>[^\d\s.,]{0,4})")
_GROUPED = {
    ".": re.compile(r"\d{1,3}(?:\.\d{3})+(?=,)|\d{1,3}(?:\.\d{3}){2,}$"),
    ",": re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?=\.|$)"),
}


def number_in(typed: str) -> str:
    """ "$20", "1,000.00" and "1.000,00 €" as plain decimals. What is no amount comes back as it is."""
    if not (found := _TYPED.fullmatch(typed.strip())) or not all(map(_is_a_currency, found.group("before", "after"))):
        return typed
    number = re.sub(r"[' ’\xa0\u202f](?=\d{3}\b)", "", found["number"])
    for mark, grouped in _GROUPED.items():
        if whole := grouped.match(number):
            number = whole[0].replace(mark, "") + number[whole.end() :]
    return re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", number)


def is_in(typed: str, currency: str) -> bool:
    """Unless it names another currency."""
    found = _TYPED.fullmatch(typed.strip())
    marks = [mark.upper() for mark in found.group("before", "after") if mark] if found else []
    return all(mark == currency or sign_of(currency).endswith(mark) for mark in marks)


def _is_a_currency(mark: str) -> bool:
    """A sign or a code, and not the k of "2k"."""
    return not mark or bool(re.fullmatch(r"(?i)[a-z]{3}|[a-z]{0,2}[$¢-¥₠-₿]", mark))
