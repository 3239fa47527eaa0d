"""What a model's reply may say. Code writes every sentence about an action, so the model's own need say none.

Patterns can't tell whether a sentence is true. They send back what is plainly unbacked, and a person reads
whatever else speaks of money or of an action.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_GROUPED = r"(?:\d+|\d{{1,3}}(?:[{}]\d{{3}})+)(?:[{}]\d\d?)?"
_SUM = re.compile(
    r"[$€£¥] ?(\d+(?:[.,]\d+)*)|(\d+(?:[.,]\d+)*) ?(?:[$€£¥]|usd|eur|gbp|dollars?|euros?|pounds?)|(\d+[.,]\d\d)\b"
)
_SPELT = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|twenty|thirty|forty|fifty|hundred|thousand|few)"
_NEVER = {
    "a link or address": re.compile(r"https?:|www\.|\S@\S|\w\.(?:com|net|org|io|co|ly|shop|example)\b"),
    "a sum": re.compile(rf"\b{_SPELT} (?:dollars?|euros?|pounds?|percent)\b|%"),
    "an offer": re.compile(
        r"\b(?:replace\w*|re-?send\w*|re-?ship\w*|vouchers?|coupons?|compensat\w*|guarantee\w*"
        r"|(?<!feel )free|store credit)\b"
    ),
}
_DEADLINE = re.compile(
    rf"\b(?:{_SPELT}|\d+) (?:\w+ )?(?:hours?|days?|weeks?|months?)\b|\b(?:today|tomorrow|\w+day|next week)\b"
)


def _both(verbs: str, noun: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{verbs})\w*\b[^.!?]{{0,60}}\b{noun}|\b{noun}\b[^.!?]{{0,60}}\b(?:{verbs})\w*")


_SUBJECTS = {
    "refund": re.compile(r"\b(?:refund\w*|reimburs\w*|credited|money back|paid back|to your card)\b"),
    "cancel_order": re.compile(r"\bcancel\w*"),
    "change_address": _both("chang|updat|correct|redirect", "address"),
    "close_account": _both("clos|delet", "account"),
}
_CLAUSES = re.compile(r"(?<=[.!?;])\s+|\n+|, (?:and|so|but|because) ")
_PROMISE = re.compile(r"\b(?:will|shall|going to)\b|'ll\b")
_DONE = re.compile(r"\b(?:have|has|had|was|were|been|now|already|\w+ed)\b|'ve\b")
_NO_CLAIM = re.compile(r"\b(?:no|not|cannot|never|policy|asked|asking|would like|if)\b|n't\b")
_ENGLISH = set(
    re.findall(r"\w+", "a and are for have has i is it not of on order our sorry that the this to was we you your")
)


def objections(
    reply: str, *, facts: Iterable[str], deeds: Collection[str], past: Collection[str], refunds: Iterable[str] = ()
) -> list[str]:
    """`deeds` are what is proposed, `past` what has happened before, and `refunds` the amounts of both."""
    text, known, sums = _plain(reply), _numbers(facts), _numbers(refunds)
    found = [f"The reply's {number} is in no result." for number in _NUMBER.findall(text) if not _among(number, known)]
    for what, pattern in _NEVER.items():
        found += [f"The reply has {what} that nothing backs: {match[0]!r}." for match in pattern.finditer(text)]
    for clause in _CLAUSES.split(text):
        found += [] if _NO_CLAIM.search(clause) else _claims(clause, deeds, past, sums)
    return list(dict.fromkeys(found))


def needs_a_reader(reply: str) -> bool:
    """It speaks of money, an action or the future, or isn't in English, which is all that the patterns know."""
    text = _plain(reply)
    words = re.findall(r"[^\W\d]+", text)
    foreign = 5 * sum(word in _ENGLISH for word in words) < len(words)
    return foreign or any(pattern.search(text) for pattern in (_SUM, _PROMISE, _DEADLINE, *_SUBJECTS.values()))


def without(reply: str, deeds: Collection[str]) -> str:
    """Without the sentences that speak of any of these actions."""
    parts = re.split(r"(?<=[.!?])(?=\s)|(?=\n)", reply)
    kept = [part for part in parts if not any(_SUBJECTS[deed].search(_plain(part)) for deed in deeds)]
    return reply if kept == parts else "".join(kept).strip()


def _claims(clause: str, deeds: Collection[str], past: Collection[str], sums: Collection[str]) -> list[str]:
    named = [deed for deed, pattern in _SUBJECTS.items() if pattern.search(clause)]
    amounts = ["".join(groups) for groups in _SUM.findall(clause)] if "refund" in named else []
    found = [f"The reply's {amount} is the amount of no refund." for amount in amounts if not _among(amount, sums)]
    if _PROMISE.search(clause):
        backed = named and set(named) <= set(deeds) and not _DEADLINE.search(clause)
        return found + [f"The reply makes a promise that no action backs: {clause[:80]!r}."] * (not backed)
    found += [f"The reply speaks of {d}, which no action or result backs." for d in named if d not in (*deeds, *past)]
    early = [deed for deed in named if deed in deeds and _DONE.search(clause)]
    return found + [f"The reply says that {deed} is done, which only the ledger can say." for deed in early]


def _among(number: str, known: Collection[str]) -> bool:
    """However it is written: 1299.90 is also 1,299.90 and 1.299,90."""
    spellings = (number, number.replace(",", ""), number.replace(".", "").replace(",", "."))
    fitting = (True, re.fullmatch(_GROUPED.format(",", "."), number), re.fullmatch(_GROUPED.format(".", ","), number))
    return any(fits and spelt in known for fits, spelt in zip(fitting, spellings, strict=True))


def _numbers(texts: Iterable[str]) -> set[str]:
    whole = {number for text in texts for number in _NUMBER.findall(text)}
    return whole | {short for number in whole for short in (number.removesuffix(".00"), number.lstrip("0"))}


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
