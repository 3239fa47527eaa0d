"""Tells the sender's new words from quoted history and signature. When in doubt, a line is kept."""

import re
from collections.abc import Iterator

from membrane.intake.mail.decoding import Decoded
from membrane.intake.mail.signs import names_a_problem_or_a_remedy

# What a mail program writes is short, and the bound keeps the patterns below fast.
_LONGEST_ATTRIBUTION = 300
_LONGEST_SIGNATURE = 10

# Neither ">30 days" nor the ">From" of an mbox file is a quote.
_QUOTED = re.compile(r" {0,3}>(?!\d|From )")
_TIME = re.compile(r"\d[:.]\d\d\b(?!\.\d)")
_ADDRESS = re.compile(r"[<(\[] ?[^\s<(\[@]+@")
_VERB = (
    r"wrote|schrieb|a écrit|escribió|ha scritto|escreveu|schreef|skrev|kirjoitti|napisał|napsal|"
    r"написал|пишет|写道|寫道|작성|のメール"
)
_WROTE = re.compile(_VERB)
_OPENING = re.compile(
    r"(?:On|Am|Le|El|Il|Em|Op|Den|På|W dniu|Dne|在) |\d{1,4}[./年년-]|\w{2,3}[.,]{1,2} \d"
    rf"|[^<.,!?]{{1,40}}<[^>]+> (?:{_VERB})"
)
_LABELS = [
    re.compile(rf"\*?(?:{names}) ?[:：]", re.IGNORECASE)
    for names in (
        "from|von|de|da|van|från|fra|od|от|差出人|发件人|寄件者|보낸 사람",
        "sent|date|gesendet|datum|envoyé|enviad[oa](?: el| em)?|fecha|inviato|data|verzonden|skickat|sendt"
        "|wysłano|отправлено|дата|送信日時|发送时间|寄件日期|보낸 날짜",
        "to|an|à|a|para|aan|till|til|do|кому|宛先|收件人|收件者|받는 사람"
        "|subject|betreff|objet|asunto|oggetto|assunto|onderwerp|ämne|emne|temat|тема|件名|主题|主旨|제목",
    )
]
_RULE = re.compile(r"[-_]{5,}|-{2,} ?\w+ \w+(?: \w+)? ?-{2,}")
# A bare greeting, a lead-in to something pasted, or "my answers are below".
_POINTS_BELOW = re.compile(
    r"\A.{1,40},\Z|:\Z|\b(?:see|answer|comment|repl|respon|mark|note|rest|more|other|further"
    r"|siehe|antwort|kommentar|anmerkung|weiter|voir|réponse|respuesta|rispost|antwoord)\w* .{0,30}"
    r"\b(?:below|inline|in (?:red|blue|green|bold)|unten|in rot|ci-dessous|en rouge|abajo|sotto|hieronder)\b",
    re.IGNORECASE,
)
_DEVICE = re.compile(
    r"(?:Sent from my|Sent from|Get|Von meinem|Envoyé de mon|Enviado desde mi|Inviato da) (?:\w+ ){0,2}"
    r"(?:iPhone|iPad|Android|Galaxy|BlackBerry|smartphone|iOS|Windows)(?: gesendet)?\.?(?: ?<\S+>)?"
)
_SHORTEST_SENTENCE = 4  # Words.
_LOWER_CASE_WORD = re.compile(r"(?<!\S)[a-zß-ÿ]+(?!\S)")
_NOTICE = re.compile(
    r"confiden|intended|privileged|environment|registered|virus|vertraulich|vertrouwelijk|riservat|\A\W*[\"“„«]"
    r"|\b(ltd|inc|gmbh|llc|tel|phone)\b",
    re.IGNORECASE,
)
_POSTSCRIPT = re.compile(r"p\.? ?s\b", re.IGNORECASE)
# "Get Outlook for iOS" is a signature, but "Get me another iPhone" only looks like one.
_DEMAND = re.compile(r"Get (?!\w+ for )")
_GREETING = re.compile(
    r"\A(?:dear|hello|hi|hey|good \w+|hallo|guten \w+|sehr geehrte\w?|liebe\w?|bonjour|hola|ciao|beste)"
    r"(?: \w+){0,3} ?(?:[,!:]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_CLOSING = re.compile(
    r"^(?:--|(?:\w+ ){0,2}(?:regards|wishes|sincerely|faithfully|thanks|thank you|best|cheers|grüßen?|gruß|danke"
    r"|cordialement|merci|saludos?|gracias|saluti|grazie|groet(?:en)?)[,.!]?) *$",
    re.IGNORECASE | re.MULTILINE,
)
_POINTS_TO_A_FILE = re.compile(
    r"attach|enclos|\bpdf\b|spreadsheet|\bexcel\b|anhang|anbei|anlage|beigefügt|joint|adjunt|allegat|anexo|bijlage"
    r"|附件|添付",
    re.IGNORECASE,
)
_PAPERWORK = re.compile(
    r"invoice|receipt|confirmation|proof|label|slip|photo|picture|image|video|rechnung|beleg|quittung|bestätigung|foto"
    r"|bild|factur|reçu|recibo|fattura|ricevuta|factuur",
    re.IGNORECASE,
)
_OF_AN_ORDER = re.compile(r"order|bestell|command", re.IGNORECASE)
_A_LETTER = re.compile(
    r"letter|complain|claim|dispute|notice|request|withdraw|cancel|brief|schreiben|beschwerde|r[eé][ck]lam|widerruf"
    r"|lettre|carta|queja|klacht",
    re.IGNORECASE,
)
_NEW_DETAILS = re.compile(
    r"\b(new|neue[sr]?|nouve(au|lle?)|nuev[oa]|nuov[oa]|nieuwe?) (\w+ )?"
    r"(iban|bank|account|ad+res+|anschrift|konto|compte|direcci|cuenta|indirizzo|conto|rekening)",
    re.IGNORECASE,
)
# What a shop's notice doesn't have, and a customer who writes into one does. Alone, "I" is an Italian article.
_A_REMARK = re.compile(
    r"<-+ |\bI(['’]\w+| (am|was|have|had|did|do|want|need|would|can|got|paid|also|only|never|still|think)| \w+ed)\b"
    r"|\b([Ii]ch|[Jj]['’]ai|[Jj]e (ne|veux|suis)|[Ii]k|[Pp]lease\b[^.!?\n]{0,40}\bmy)\b"
)
_SHOPIFYS_DOMAIN = "shopifyemail.com"  # It sends a store's notices from there, until the store proves its own.


def own_words(text: str) -> Decoded:
    """Doubtful when the sender may have written inside the history, or under their signature."""
    lines = _without_quotes(text.split("\n"))
    start = next((at for at in range(len(lines)) if _starts_history(lines, at)), len(lines))
    above = lines[:start]
    while start < len(lines) and above and (not above[-1].strip() or _RULE.fullmatch(above[-1].strip())):
        above.pop()
    own = _tidy(_without_signature(above))
    if start < len(lines) and (not own or _POINTS_BELOW.search(own)):
        return Decoded(_tidy(lines), doubtful=True)
    if any(_POSTSCRIPT.match(line.strip()) for line in lines[start:]):
        return Decoded(own, doubtful=True)
    if not own:
        return Decoded(own, doubtful=not _is_only_a_signature(text))
    cut_off = _tidy(above).partition("\n--\n")[2] if "\n--\n" not in f"{own}\n" else ""
    return Decoded(own, doubtful=any(map(_says_something, cut_off.split("\n\n"))))


def signature_of(text: str) -> str:
    lines = _without_quotes(text.split("\n"))
    start = next((at for at in range(len(lines)) if _starts_history(lines, at)), len(lines))
    return _tidy([line for line in lines[:start] if not _DEVICE.fullmatch(line.strip())]).partition("\n--\n")[2]


def _says_something(paragraph: str) -> bool:
    """Whether a paragraph of a signature speaks of the order, or has a sentence that is no motto or notice."""
    lines = [line for line in paragraph.split("\n") if "," not in line]  # One with a comma is a title or an address.
    is_prose = any(len(each.split()) >= _SHORTEST_SENTENCE for each in sentences(paragraph))
    is_prose = is_prose or any(len(_LOWER_CASE_WORD.findall(line)) >= _SHORTEST_SENTENCE for line in lines)
    is_news = names_a_problem_or_a_remedy(paragraph) or bool(_NEW_DETAILS.search(paragraph))
    return is_news or (is_prose and not _NOTICE.search(paragraph))


def sentences(text: str) -> list[str]:
    """Those that end as one does, without their last mark."""
    return [piece[:-1] for piece in re.split(r"(?<=[a-zß-ÿ][.!?])\s+", text.strip()) if piece.endswith((".", "!", "?"))]


def quotes_unread(text: str, sender: str, shop_address: str, *, is_a_reply: bool) -> bool:
    """Whether what it quotes, or forwards, may be other than the shop's mail: the sender's own, or a third person's.

    Without quote marks, nothing shows whether the sender has written into the shop's mail, or under it.
    """
    lines = text.split("\n")
    author, *earlier = [each.lower() for each in _quoted_authors(lines)] or [""]
    unmarked = _without_quotes(lines)
    if any(_starts_history(unmarked, at) for at in range(len(unmarked))):
        return True
    if any(sender in each for each in earlier) or _A_REMARK.search(quoted_words(text)):
        return True
    if "@" not in author:
        return any(map(_QUOTED.match, lines)) and not is_a_reply and not _WROTE.search(author)
    domains = (shop_address.lower().rpartition("@")[2], _SHOPIFYS_DOMAIN)
    return sender in author or not any(re.search(rf"[@.]{re.escape(domain)}\b", author) for domain in domains)


def quoted_words(text: str) -> str:
    """All that stands in its history, but for the lines that a mail program writes above each mail."""
    lines = text.split("\n")
    start = next((at for at in range(len(lines)) if _starts_history(lines, at)), len(lines))
    quoted = [line.lstrip("> ").strip() for at, line in enumerate(lines) if at >= start or _QUOTED.match(line)]
    for at in range(len(quoted)):
        count = next((count for count in (1, 2, 3) if _attribution_signs(quoted[at : at + count]) >= 2), 0)
        quoted[at : at + count] = [""] * count
    written = (line for line in quoted if not (_RULE.fullmatch(line) or any(label.match(line) for label in _LABELS)))
    return "\n".join(_without_signature([*written]))


def _quoted_authors(lines: list[str]) -> Iterator[str]:
    """Each line that says who wrote a quoted mail, the outermost first."""
    lines = [line.lstrip("> ") for line in lines]
    for at, line in enumerate(lines):
        if _LABELS[0].match(line) and _starts_history(lines[at : at + 8], 0):
            yield line
        elif count := next((count for count in (1, 2) if _attribution_signs(lines[at : at + count]) >= 2), 0):
            yield " ".join(lines[at : at + count])


def points_to_more_words(text: str) -> bool:
    """Whether a sentence points to an attached file, and doesn't say that it is an invoice, a photo or the like."""
    said = re.split(r"[.!?]\s|\n\n", own_words(text).text)
    return any(_POINTS_TO_A_FILE.search(sentence) and not _PAPERWORK.search(sentence) for sentence in said)


def is_paperwork(name: str) -> bool:
    """Whether a file's name says that it is an invoice, a label or the like, and no letter about one."""
    return bool(_PAPERWORK.search(name) or _OF_AN_ORDER.search(name)) and not _A_LETTER.search(name)


def says_nothing(text: str) -> bool:
    """Whether a body has no more than a greeting, a pointer to an attachment, a closing and a name."""
    above_closing = _CLOSING.split(own_words(text).text, maxsplit=1)[0]
    clauses = re.split(r"[.,;!?。，]|\n\n", _GREETING.sub("", above_closing))
    rest = " ".join(clause for clause in clauses if not _POINTS_TO_A_FILE.search(clause))
    return all(word.istitle() for word in re.findall(r"[^\W\d_]+", rest))


def _is_only_a_signature(text: str) -> bool:
    """Whether nothing but a device's own line stands there. Then the subject is all that the sender wrote."""
    lines = filter(None, map(str.strip, text.split("\n")))
    return all(_DEVICE.fullmatch(line) and not _DEMAND.match(line) for line in lines)


def _without_quotes(lines: list[str]) -> list[str]:
    kept: list[str] = []
    own: list[str] = []
    for line in lines:
        if not _QUOTED.match(line):
            own.append(line)
        elif own:
            kept += [*_without_attribution(own), ""]
            own = []
    return kept + own


def _without_attribution(lines: list[str]) -> list[str]:
    """Drops a closing "On Monday at 10:15, Shop wrote:", which may be wrapped over three lines."""
    lines = "\n".join(lines).rstrip().split("\n")
    for count in (1, 2, 3):
        if _attribution_signs(lines[-count:]) >= 2:
            return lines[:-count]
    return lines


def _attribution_signs(lines: list[str]) -> int:
    """How many of a time, an address and a word for "wrote" the lines show, if shaped like an attribution."""
    text = " ".join(line.strip() for line in lines)
    if len(text) > _LONGEST_ATTRIBUTION or not text.endswith((":", "：")) or not _OPENING.match(text):
        return 0
    # A first line that ends a sentence is the sender's, even if it starts with "On".
    if len(lines) > 1 and (lines[0].rstrip().endswith((".", "!", "?")) or not all(map(str.strip, lines))):
        return 0
    return sum(bool(sign.search(text)) for sign in (_TIME, _ADDRESS, _WROTE))


def _starts_history(lines: list[str], at: int) -> bool:
    """Whether history without quote marks starts here, with a block of headers or a full attribution."""
    if any(label.match(lines[at].strip()) for label in _LABELS[:2]):
        block = [line.strip() for line in lines[at : at + 8]]
        return all(any(label.match(line) for line in block) for label in _LABELS)
    if _attribution_signs(lines[at + 1 : at + 2]) == 3:
        return False
    return any(_attribution_signs(lines[at : at + count]) == 3 for count in (1, 2))


def _without_signature(lines: list[str]) -> list[str]:
    lines = [line for line in lines if not _DEVICE.fullmatch(line.strip())]
    mark = max((at for at, line in enumerate(lines) if line.rstrip() == "--"), default=0)
    below = [line.strip() for line in lines[mark + 1 :] if line.strip()]
    if not _tidy(lines[:mark]) or len(below) > _LONGEST_SIGNATURE or any(map(_POSTSCRIPT.match, below)):
        return lines
    # People also divide their own text with two dashes. Only mail programs add the space.
    is_name_card = all(line.istitle() for line in below[:1]) and not any(
        line.endswith((".", "!", "?")) or "#" in line for line in below
    )
    return lines[:mark] if lines[mark].startswith("-- ") or is_name_card else lines


def _tidy(lines: list[str]) -> str:
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in lines)).strip()
