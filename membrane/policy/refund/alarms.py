"""Flags for a request that no chat model reads, such as a form. A list of words misses much, and only adds a person."""

import re
from collections.abc import Sequence

from membrane.state.refund.asks import Flag
from membrane.state.request import Request

_WORDS: dict[Flag, str] = {
    "safety": r"""injur\w*|bleed\w*|stitches|electric shock|sparked|sparks|(caught|on) fire|exploded|choked|allergic
        |(burn(ed|t)|scalded|cut|hurt) (my|our|him|her|me)\w*|verletz\w*|stromschlag|bless[ée]\w*|brûlure|pris feu
        |herid[oa]s?|quemadura|ferit[oa]|ustion\w*|gewond|verwond\w*|brandwond\w*""",
    "legal": r"""charge-?backs?|lawyer|attorney|solicitor|legal action|small claims|sue you|trading standards
        |(rechts)?anw[aä]lt\w*|avocate?|abogad[oa]|avvocato|advocaat""",
}
_PATTERNS = {
    flag: re.compile(r"\b({})\b".format(re.sub(r"\n +", "", words)), re.IGNORECASE) for flag, words in _WORDS.items()
}


def flags_in(requests: Sequence[Request]) -> tuple[Flag, ...]:
    text = " ".join(" ".join(f"{request.subject} {request.text}" for request in requests).split())
    return tuple(flag for flag, pattern in _PATTERNS.items() if pattern.search(text))
