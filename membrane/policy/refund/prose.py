"""What free words beside a proposal may say. Code writes every sentence about an action, and a model writes none.

Patterns can't tell whether a sentence is true. They send back what is plainly unbacked, and a person reads
whatever else speaks of money or of an action.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from membrane.state.base import Reason
from membrane.state.proposal import Action
from membrane.state.refund.arguments import RemedyArgs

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
_NO_CLAIM = re.compile(r"\b(?:no|not|cannot|never|policy|asked|asking|would like|if)\b|n't\b")
_ENGLISH = set(
    re.findall(r"\w+", "a and are for have has i is it not of on order our sorry that the this to was we you your")
)


def objections(
    reply: str, *, facts: Iterable[str], deeds: Collection[str], past: Collection[str], refunds: Iterable[str] = ()
) -> list[str]:
    """What is wrong with a model's reply.

    `deeds` are the kinds of action that are proposed beside it, `past` those that have happened before, and `refunds`
    the amounts that have gone back.
    """
    text, known, sums = _plain(reply), _numbers(facts), _numbers(refunds)
    found = [f"The reply's {number} is in no result." for number in _NUMBER.findall(text) if not _among(number, known)]
    for what, pattern in _NEVER.items():
        found += [f"The reply has {what} that nothing backs: {match[0]!r}." for match in pattern.finditer(text)]
    found += [
        f"The reply speaks of {deed}, which the shop will tell." for deed in deeds if _SUBJECTS[deed].search(text)
    ]
    for clause in _CLAUSES.split(text):
        if not _NO_CLAIM.search(clause):
            found += _claims(clause, {*deeds, *past}, sums)
    return list(dict.fromkeys(found))


def needs_a_reader(reply: str) -> bool:
    """It speaks of money, an action or the future, or isn't in English, which is all that the patterns know."""
    text = _plain(reply)
    words = re.findall(r"[^\W\d]+", text)
    foreign = 5 * sum(word in _ENGLISH for word in words) < len(words)
    return foreign or any(pattern.search(text) for pattern in (_SUM, _PROMISE, _DEADLINE, *_SUBJECTS.values()))


def why_outdated(reply: str, *, was: Sequence[Action], now: Sequence[Action]) -> Reason | None:
    """Why a reply that was written beside the actions that `was` can't stand beside those that there are `now`."""
    text = _plain(reply)
    gone = [deed for deed in sorted(deeds_among(was) - deeds_among(now)) if _SUBJECTS[deed].search(text)]
    sums = {str(a.money.amount) for a in was if a.money} - {str(a.money.amount) for a in now if a.money}
    gone += [number for number in _NUMBER.findall(text) if _among(number, _numbers(sums))]
    if not gone:
        return None
    what = gone[0].replace("_", " ")
    text = f"The reply still speaks of an action that this changes ({what}). Change the reply's words too."
    return Reason(code="reply_outdated", text=text)


def deeds_among(actions: Sequence[Action]) -> Counter[str]:
    """How many there are of each kind of action, as a reply might speak of them."""
    refunds = ["refund" for action in actions if action.money and RemedyArgs.of(action).remedy == "refund"]
    return Counter([*refunds, *(deed for deed in _SUBJECTS for action in actions if action.tool.endswith(deed))])


def _claims(clause: str, backed: Collection[str], sums: Collection[str]) -> list[str]:
    named = [deed for deed, pattern in _SUBJECTS.items() if pattern.search(clause)]
    amounts = ["".join(groups) for groups in _SUM.findall(clause)] if "refund" in named else []
    found = [f"The reply's {amount} is the amount of no refund." for amount in amounts if not _among(amount, sums)]
    if _PROMISE.search(clause):
        return [*found, f"The reply makes a promise: {clause[:80]!r}."]
    return found + [f"The reply speaks of {deed}, which no result backs." for deed in named if deed not in backed]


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
