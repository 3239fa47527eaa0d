"""Words that show whether a person has something to say. They only ever choose between a card and the filtered mail."""

import re

_TROUBLE = (
    r"broken?|damaged|cracked|faulty|defect\w*|missing|wrong|leak\w*|never (came|arrived)|chargeback|dispute"
    r"|(not|n.t) (yet )?(received|arrived|come|turned up)|never (turned|showed) up|still waiting"
    r"|opened a (case|claim)|(over|double.?)charged|charged (me )?twice|injur\w+|lawyer"
    r"|solicitor|attorney|burn(ed|t)|hurt"
    r"|chipped|in pieces|discrepanc\w+|rejected|credit (note|memo)|we (ordered|bought)|our (order|purchase)"
    r"|kaputt|beschädigt|defekt|fehlt|fehlen|falsche?\w?|zerbrochen|cassée?s?|abîmée?s?|endommagée?s?|manque|manquant\w*"
    r"|rot[oa]s?|dañad[oa]s?|falta|rott[oaie]|danneggiat[oaie]|manca|kapot|beschadigd|ontbreekt"
    r"|smashed|shattered|(nooit|niet) aangekomen|(nie|nicht) angekommen|jamais (arrivée?|reçue?)"
)
_WISH = (
    r"refund|replacement|money back|erstatten|\w*erstattung|ersatz|geld zurück|rembours\w+|reembols\w+|rimbors\w+"
    r"|terugbetal\w+|geld terug|terugstort\w+"
)
# An absence notice says "I return on Monday", so that word needs an object.
_UNDOING = (
    r"return (the|my|our|it|them|both|this|these|an?|one|all|order)|send (\w+ ){0,4}back|cancel\w*|exchange|swap"
    r"|withdraw\w*|where is|zurück(zu)?(geben|schicken|senden)|rückgabe|retoure\w*|widerruf\w*|stornier\w+|umtausch\w*"
    r"|wo (ist|bleibt)|renvoyer|retourner|annuler|échanger|rétract\w+|devolver|cambiar|anular|desist\w+|restituire"
    r"|annullare|cambiare|recedere|terugsturen|annuleren|ruilen|herroep\w+"
)
_SPEAKER = r"please|bitte|i|my|ich|mein\w*|möchte|je|quiero|quisiera|puedo|vorrei|voglio|posso|ik|mijn"
_COMPLAINT = re.compile(
    rf"\b({_TROUBLE}|where is my|({_SPEAKER})\b[^.!?\n]{{0,80}}\b({_WISH}|{_UNDOING}))\b", re.IGNORECASE
)
_REQUEST = re.compile(rf"\b({_TROUBLE}|{_WISH}|{_UNDOING})\b", re.IGNORECASE)
_TROUBLE_OR_A_WISH = re.compile(rf"\b({_TROUBLE}|{_WISH}|withdraw\w*)\b", re.IGNORECASE)
# As a marketplace, a returns service or a firm's accounts put a customer's request.
_PASSED_ON = re.compile(
    r"\b(request(ed|s)|(?<!your )request|(?<!free )return(ed)?|cancel(led|lation)|claims?|complaints?|reason:|credited"
    r"|debit (note|memo)|short|kindly|without|\w*antrag|beantragt|retoure\w*|stornierung|demande|solicitud|richiesta"
    r"|verzoek)(?!\w)",
    re.IGNORECASE,
)
_NOBODY_THERE = re.compile(
    r"\b(out of|(not|no longer) (in|at|with|work\w*)|away|absen\w+|vacation|holidays?|leave|travell?ing"
    r"|unavailable|closed|back (on|in|at|from|next)|return\w* (on|to|from)|until|auto\w*|get back to"
    r"|abwesen\w+|urlaub|nicht (im|erreichbar)|au(ß|ss)er haus|wieder (da|erreichbar|im)"
    r"|congés?|vacances|ausente|fuera de|vacaciones|assente|fuori|ferie|afwezig|vakantie|niet aanwezig)\b",
    re.IGNORECASE,
)
# What no absence notice and no receipt has reason to speak of, or to say. Nor are other languages' letters known here.
_BEYOND_A_NOTICE = re.compile(
    r"\?|[^\W\d_a-zß-ÿœ]|\b(but|still|instead|parcels?|packages?|orders?|items?|goods|ship\w*|(the|my) delivery|hold"
    r"|money|pa(y|id)\w*|charged?"
    r"|aber|immer noch|paket\w*|bestell\w+|artikel|ware|mais|toujours|colis|commande|pero|paquete|pedido|ma"
    r"|pacco|ordine|maar|pakket\w*)\b",
    re.IGNORECASE,
)
_WHOM_TO_ASK = re.compile(
    r"@|\b([ck]onta[ck]?t\w*|urgen\w*|dringend\w*|colleague|[ck]oll[eè]g\w*|vertret\w+|call|phone|reach|wenden|e?-?mails?"
    r"|messag\w+|nachricht\w*|mensaje\w*|bericht\w*|reply|respon\w+|\w*antwo\w+|répond\w*|thanks?|dank\w*"
    r"|patience|inconvenience|confidential\w*|recipient)\b",
    re.IGNORECASE,
)
# A new sentence, or a second subject in one.
_NEXT_STATEMENT = re.compile(
    r"[.!?]\s+(?=[^\W\d])|\n\s*\n|,\s(?=(?:so|please|bitte|merci de|por favor|per favore|graag|niet|nicht) )"
    r"|\s(?=(?:and|und|et|y|e|en) (?:the|my|our|it|one|der|die|das|mein\w*|l[ae]|el|il|de|het) )"
)
_PLAIN_WORD = re.compile(r"(?<!\S)[a-zß-ÿ'’]+[,.!]?(?!\S)")  # A signature has few.
# A customer receives things too, so these words count only beside one for a mail.
_RECEIVED = r"receiv\w+|(un)?deliver\w+|erhalten|reçue?|recibido|ricevut[oa]|ontvangen"
_A_MAIL = (
    r"e?-?mail|message|request|[ei]nquiry|ticket|recipients?|nachricht|anfrage|demande|courriel|mensaje|correo"
    r"|solicitud|messaggio|richiesta|bericht|aanvraag"
)
_RECEIPT = re.compile(
    rf"\b(({_RECEIVED})\b[^.!?,\n]{{0,30}}\b({_A_MAIL})|({_A_MAIL})\b[^.!?,\n]{{0,40}}\b({_RECEIVED}))\b", re.IGNORECASE
)
_WAY_OUT = re.compile(
    r"\b(unsubscribe|opt.out|newsletter|preferences|ab(zu)?(melden|bestellen)|d[ée]s(abonn|inscri)\w+|de baja"
    r"|disiscri\w+|iscrizione|afmelden|uitschrijven)\b",
    re.IGNORECASE,
)
_ROUTINE = re.compile(
    r"\b(track\w*|ship\w*|dispatch\w*|deliver\w*|parcel|package|invoice|receipt|statement|pay\w+|paid|password|sign.?in"
    r"|log.?in|verif\w+|code|account|late|delay\w*"
    r"|report|summary|update\w*|offer\w*|sale|confirm\w*|sendung\w*|paket\w*|\w*rechnung"
    r"|zahlung\w*|zugestellt|colis|livr\w+|factu\w+|envío|pago|spedi\w+|fattura|pakket\w*|betaling\w*)\b",
    re.IGNORECASE,
)
_ADVERTISING = re.compile(
    r"%|\b(sale|offers?|deals?|range|collection|save|free|new|newsletter|webinar|browser|subscri\w+|angebot\w*|neue?n?|offres?|ofertas?)\b",
    re.IGNORECASE,
)
_FEWEST_WORDS, _LONGEST_LETTER = 4, 1000
# A firm says "we". Its buttons and its small print speak for the reader: "Track my parcel", "Why am I getting this?".
_MY = r"my|mein\w*|mon|ma|mes|mis?|mi[oa]|mijn"
_ONESELF = re.compile(rf"\b(I|(?i:{_MY}|ich|je|j['’]ai|ho|ik))\b")
_FOR_THE_READER = re.compile(
    r"\b((track|view|manage|see|update|change|download|claim|get) my|(am|did) I)\b", re.IGNORECASE
)
_QUESTION = re.compile(r"[^.!?\n]{1,200}\?(?!\S)")
_PUT_TO_THE_READER = re.compile(
    r"\b(your?|questions?|need|help|why am|sie|ihre?n?|fragen|vous|votre|tu|je|u|uw)\b", re.IGNORECASE
)
# As a shop's footer has it: "If anything is damaged, …".
_CONDITION = re.compile(r"\b(if|should|in case|falls|wenn|sollte|si|se|als|indien)\b[^.!?\n]*", re.IGNORECASE)


def complains(text: str) -> bool:
    """Whether it says that something is wrong, or that its writer wants a remedy, as no notice from a shop does."""
    return bool(_COMPLAINT.search(_CONDITION.sub("", text)))


def is_a_customers_complaint(text: str) -> bool:
    """Staff write of faults and refunds too, but of "your" goods."""
    return complains(text) and bool(re.search(rf"(?i)\b({_MY})\b", text))


def has_a_voice(text: str) -> bool:
    """Whether it complains, asks or says "I", as a person does and a notice doesn't."""
    return complains(text) or _asks_something(text) or _speaks_of_its_writer(text)


def names_a_problem_or_a_remedy(text: str) -> bool:
    return bool(_REQUEST.search(text))


def _asks_something(text: str) -> bool:
    """Whether it has a question that is none of a footer's or an advertisement's, which are about their reader."""
    return any(not _PUT_TO_THE_READER.search(question) for question in _QUESTION.findall(text))


def goes_beyond_a_notice(text: str) -> bool:
    """Whether it speaks of an order, or has any sentence that isn't one of those that notices have."""
    pieces = (each for each in _NEXT_STATEMENT.split(text) if len(_PLAIN_WORD.findall(each)) > 1)
    sentences = (each for each in pieces if len(each.split()) >= _FEWEST_WORDS or each.strip().islower())
    usual = (_NOBODY_THERE, _RECEIPT, _WHOM_TO_ASK)
    return bool(_BEYOND_A_NOTICE.search(text)) or not all(any(sign.search(s) for sign in usual) for s in sentences)


def reads_like_a_notice(text: str) -> bool:
    """Of an absence, of a mail's receipt or of its delivery, and of nothing else."""
    is_one = not text.strip() or _NOBODY_THERE.search(text) or _RECEIPT.search(text)
    return bool(is_one) and not goes_beyond_a_notice(text)


def reads_like_routine(text: str) -> bool:
    """Whether it has a word that a program's notices have, or next to no words, and names no fault or request."""
    if any(sign.search(_CONDITION.sub("", text)) for sign in (_TROUBLE_OR_A_WISH, _PASSED_ON)):
        return False
    return len(text.split()) < _FEWEST_WORDS or any(sign.search(text) for sign in (_ROUTINE, _WAY_OUT, _ADVERTISING))


def reads_like_a_newsletter(text: str) -> bool:
    """Whether it advertises, or is long, and says how to get no more. A firm may put that under its staff's mail."""
    return bool(_WAY_OUT.search(text) and (len(text) > _LONGEST_LETTER or _ADVERTISING.search(text)))


def _speaks_of_its_writer(text: str) -> bool:
    """Whether it says "I" or "my", as a person does whatever they want."""
    return bool(_ONESELF.search(_FOR_THE_READER.sub("", " ".join(word for word in text.split() if "/" not in word))))
