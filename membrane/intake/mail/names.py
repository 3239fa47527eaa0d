"""The name by which a mail's sender can be greeted."""

import re
from email.message import Message
from email.utils import parseaddr

from membrane.errors import InputError
from membrane.intake.mail.decoding import decode_words

_WORD = r"[^\W\d_]{2,20}(?:[-'’][^\W\d_]{1,20}){0,2}|[^\W\d_]['’][^\W\d_]{2,20}"
_NO_PERSON = set(
    """accounts admin buchhaltung co company customer dad dr einkauf familie family frau gmbh herr hotel inc info llc
    ltd mail miss mme mr mrs ms mum office orders prof purchasing sales school service shop support team the""".split()  # noqa: SIM905
)


def name_in(mail: Message) -> str:
    """Empty unless `From` has up to three capitalised words, none of which is a firm's, a role's or a title."""
    try:
        shown = decode_words(parseaddr(str(mail.get("From", ""))[:300])[0]).text
    except InputError:
        return ""
    last, comma, first = shown.partition(",")
    words = f"{first} {last}".split() if comma else shown.split()
    are_plain = all(re.fullmatch(_WORD, word) and word[0].isupper() and not word.isupper() for word in words)
    return " ".join(words) if are_plain and len(words) <= 3 and _NO_PERSON.isdisjoint(map(str.lower, words)) else ""
