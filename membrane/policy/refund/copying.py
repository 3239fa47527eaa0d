"""What a model says that it has copied from a mail, such as an address, is checked against the customer's words."""

import re
from collections.abc import Sequence

from membrane.policy.refund.reading import Address
from membrane.state.refund.asks import NewAddress

LONGEST = 200  # Characters of what a model copies or writes.


def in_their_words(copied: str, words: Sequence[str]) -> bool:
    return _tokens(copied) in _tokens(" ".join(words))


def new_address(said: Address) -> NewAddress:
    parts = {name: " ".join(part.split())[:LONGEST] for name, part in said}
    return NewAddress(**parts | {"country": parts["country"].upper()})


def is_in_their_words(address: NewAddress, words: Sequence[str]) -> bool:
    """Each part but the country, which the model gives as a code."""
    return all(in_their_words(part, words) for name, part in address if name != "country")


def skips_a_number(address: NewAddress, words: Sequence[str]) -> bool:
    """Whether the customer wrote a number between the street and the postcode, such as a flat's, that it lacks."""
    mail, copied = _tokens(" ".join(words)), _tokens(str(address)).split()
    between = mail[mail.rindex(_tokens(address.street)) :].partition(_tokens(address.postcode))[0].split()
    return any(word not in copied and re.search(r"\d", word) for word in between)


def _tokens(text: str) -> str:
    return "".join(f" {word} " for word in re.findall(r"\w+", text.casefold()))
