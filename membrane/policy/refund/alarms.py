"""Flags for a request that no chat model reads, such as a form. A list of words misses much, and only adds a person."""

import re
from collections.abc import Sequence
from datetime import datetime

from dateutil.relativedelta import relativedelta

from membrane.state.base import Reason
from membrane.state.refund.asks import Flag
from membrane.state.request import Request

FLAGS = {
    "safety": Reason(code="safety", text="The mail speaks of an injury or a danger."),
    "legal": Reason(code="legal_threat", text="The mail threatens a chargeback or the law."),
    "person": Reason(code="wants_a_person", text="The customer asks for a person."),
    "data": Reason(code="data_request", text="The sender asks to see or to erase their personal data."),
}
_WORDS: dict[Flag, str] = {
    "safety": r"""injur\w*|bleed\w*|stitches|electric shock|sparked|sparks|(caught|on) fire|exploded|choked|allergic
        |(burn(ed|t)|scalded|cut|hurt) (my|our|him|her|me)\w*|verletz\w*|stromschlag|bless[ée]\w*|brûlure|pris feu
        |blister\w*|gefunkt|verschmort|herid[oa]s?|quemadura|ferit[oa]|ustion\w*|gewond|verwond\w*|brandwond\w*""",
    "legal": r"""charge-?backs?|lawyer|attorney|solicitor|legal action|small claims|sue you|trading standards
        |(rechts)?anw[aä]lt\w*|avocate?|abogad[oa]|avvocato|advocaat""",
    "person": r"""(speak|talk) (to|with) (someone|somebody|(an?|the|your) (person|human|manager|supervisor))
        |(real|actual) (person|human)|call me( back)?|(echten )?menschen sprechen|rufen sie mich|rückruf
        |parler à (un|une) (personne|humain|responsable|conseill\w+)|rappelez-moi
        |hablar con (una persona|alguien|un responsable)|llámenme
        |parlare con (una persona|qualcuno|un operatore)|(iemand|een medewerker|een mens) spreken|bel me""",
    "data": r"""gdpr|dsgvo|rgpd|ccpa|subject access|right to be forgotten
        |(delete|erase|remove|copy of|send me) (all )?(of )?(my|the) (personal )?(data|information|details)
        |meine (\w+ )?daten (\w+ ){0,3}löschen|löschung meiner|(supprimer|effacer) (toutes )?mes données
        |(borrar|eliminar|borren|eliminen) (todos )?mis datos|cancella\w+ (de)?i miei dati
        |mijn (persoons)?gegevens (\w+ ){0,2}(verwijderen|wissen)""",
}
_TICKED = {"safety": "danger", "person": "person"}  # By a form's field.
_PATTERNS = {
    flag: re.compile(r"\b({})\b".format(re.sub(r"\n +", "", words)), re.IGNORECASE) for flag, words in _WORDS.items()
}


def flags_in(requests: Sequence[Request]) -> tuple[Flag, ...]:
    text = " ".join(" ".join(f"{request.subject} {request.text}" for request in requests).split())
    ticked = {flag for flag, field in _TICKED.items() if any(request.fields.get(field) for request in requests)}
    return tuple(flag for flag, pattern in _PATTERNS.items() if flag in ticked or pattern.search(text))


def flag_for(flag: Flag, arrived: datetime) -> Reason:
    """A request for data has its deadline, which by Article 12 of the GDPR is a month."""
    if flag != "data":
        return FLAGS[flag]
    return Reason(
        code=FLAGS[flag].code, text=f"{FLAGS[flag].text} Answer by {arrived.date() + relativedelta(months=1)}."
    )
