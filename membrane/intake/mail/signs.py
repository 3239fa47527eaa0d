"""Words that show that a person has something to say. They only ever send a mail to a reviewer, and decide nothing."""

import re

_TROUBLE = (
    r"broken?|damaged|cracked|faulty|defect\w*|missing|wrong|leak\w*|never (came|arrived)|chargeback|dispute"
    r"|kaputt|beschädigt|defekt|fehlt|fehlen|falsche?\w?|zerbrochen|cassée?s?|abîmée?s?|endommagée?s?|manque|manquant\w*"
    r"|rot[oa]s?|dañad[oa]s?|falta|rott[oaie]|danneggiat[oaie]|manca|kapot|beschadigd|ontbreekt"
)
_WISH = (
    r"refund|replacement|money back|erstatten|\w*erstattung|ersatz|geld zurück|rembours\w+|reembols\w+|rimbors\w+"
    r"|terugbetal\w+"
)
_COMPLAINT = re.compile(rf"\b({_TROUBLE}|(please|bitte) (\w+ ){{0,3}}({_WISH}))\b", re.IGNORECASE)
_REQUEST = re.compile(rf"\b({_TROUBLE}|{_WISH})\b", re.IGNORECASE)
# As a shop's footer has it: "If anything is damaged, …".
_CONDITION = re.compile(r"\b(if|should|in case|falls|wenn|sollte|si|se|als|indien)\b[^.!?\n]*", re.IGNORECASE)


def complains(text: str) -> bool:
    """Whether it says that something is wrong, or pleads for a remedy, as no notice from a shop does."""
    return bool(_COMPLAINT.search(_CONDITION.sub("", text)))


def names_a_problem_or_a_remedy(text: str) -> bool:
    return bool(_REQUEST.search(text))
