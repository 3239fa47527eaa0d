"""Finds what a sender has written outside their own text: in the subject, the signature or the history of a reply.

What stands there is passed over, so it must be something that has been said before.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from membrane.policy.arrival import bare_subject, only_thanks, sign_off
from membrane.state.request import Request

HISTORY = "the earlier mail that it quotes"
# A stored mail has a placeholder where the sent one has a link or a date.
_FILLED_IN = re.compile(
    r"\[[^\[\]]{0,200}\]|\b\d{1,2}(?:\.|er)?\s(?:de\s)?[^\W\d]+\s(?:de\s)?\d{4}\b|\b[^\W\d]+\s\d{1,2},\s\d{4}\b"
)
_PLAIN_WORD = re.compile(r"(?<!\S)[a-zß-ÿ]{3,}(?=[,.!?]?(?:\s|$))")


def where_it_says_more(reply: Request, earlier: Sequence[str]) -> str | None:
    """`earlier` are the subjects and bodies of all that its sender and we have lately written to each other."""
    said = [_words_in(text) for text in (reply.text, *earlier)]
    known, pairs = {word for words in said for word in words}, {pair for words in said for pair in pairwise(words)}
    for words in map(_words_in, reply.quoted.split("\n\n")):
        if not (known.issuperset(words) and pairs.issuperset(pairwise(words))):
            return HISTORY
    if not only_thanks(reply):
        return None  # It is read, and its subject with it.
    if {word for word in _words_in(bare_subject(reply.subject)) if word.isalpha()} - known:
        return "its subject"
    if set(_PLAIN_WORD.findall(reply.signature)) - known or not _is_signed_by_name(reply, earlier):
        return "its signature"
    return None


def _is_signed_by_name(reply: Request, earlier: Sequence[str]) -> bool:
    """Whether what passes for a name at its end is theirs. If we know none, a single word may be."""
    signed, theirs = _words_in(sign_off(reply.text)), f"{reply.name} {reply.sender.partition('@')[0]}".casefold()
    before = {word for text in earlier for word in _words_in(sign_off(text))}
    return any(word in theirs or word in before for word in signed) or len(signed) <= (0 if reply.name else 1)


def _words_in(text: str) -> list[str]:
    """No link or address, which a mail program may rewrite."""
    prose = (piece for piece in _FILLED_IN.sub(" ", text).casefold().split() if not re.search("[/@]", piece))
    return re.findall(r"[^\W_]+", " ".join(prose))
