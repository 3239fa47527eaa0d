"""Recognises mail that no person wrote to the shop, which must never be answered (RFC 3834).
A contact form's mail looks much the same, but a customer wrote it."""

import re
from collections.abc import Collection, Iterator, Sequence
from email.message import Message

from membrane.errors import InputError
from membrane.intake.mail.decoding import decode_words
from membrane.intake.mail.headers import address_in, syntax
from membrane.intake.mail.signs import (
    complains,
    goes_beyond_a_notice,
    has_a_voice,
    is_a_customers_complaint,
    names_a_problem_or_a_remedy,
    reads_like_a_notice,
)
from membrane.policy.arrival import OWN_MAIL, ROBOT, WEBSITE

_REPORT = "a bounce, or a delivery or read report"
_AUTO_REPLY = "an automatic message"
_NOTICE = "a notice of an order"
_BULK = "list or bulk mail"
_BY_ITS_HEADER = "{}, by its {} header"

# How mail programs start the subject of an absence notice.
_ABSENCE = (
    r"(\[\w+\]:? *)?(automatic reply|auto.?reply|out of (the )?office( auto.?reply)?|automatische antwort"
    r"|abwesenheitsnotiz|r[ée]ponse automatique|respuesta autom[áa]tica|risposta automatica|automatisch antwoord"
    r"|afwezig) ?:"
)

# A header, the start of a value that gives the mail away, and what the mail then is. No person wrote such a mail.
_SURE_SIGNS = (
    ("Content-Type", r"multipart/report|message/(delivery-status|disposition-notification)", _REPORT),
    ("From", r"(?:[^<@]*<\s*>|mailer-daemon|[^<@]*<mailer-daemon>)$", _REPORT),
    ("Auto-Submitted", r"auto-replied", _AUTO_REPLY),
    ("X-Autoreply", r"(?!no\b|false\b)", _AUTO_REPLY),
    ("X-Autorespond", "", _AUTO_REPLY),
    ("X-Autoresponder", "", _AUTO_REPLY),
    ("Precedence", r"auto.?reply", _AUTO_REPLY),
    ("X-Precedence", r"auto.?reply", _AUTO_REPLY),
    ("Subject", _ABSENCE, _AUTO_REPLY),
    # WooCommerce and Shopify tell a shop of each order, with the buyer in Reply-To as a form would have it.
    ("Subject", r"\[.+\]:? *(you.ve got a )?new (customer )?order:? *\(?#?[\w-]*\d[\w-]*\)?( - .*\d{4})?$", _NOTICE),
    ("Subject", r"\[.+\]:? *order \S+ (placed by|has (been cancelled|failed))", _NOTICE),
)
# A company's server, a ticket system or a forwarder may put these on a person's mail as well.
_OTHER_SIGNS = (
    ("Auto-Submitted", r"(?!no\b)\w", _AUTO_REPLY),
    ("X-Auto-Response-Suppress", r"all\b", _AUTO_REPLY),  # Narrower values, such as "DR, OOF", are no sign at all.
    ("Return-Path", r"<\s*>", _REPORT),
    ("X-Failed-Recipients", "", _REPORT),
    ("List-Id", "", _BULK),
    ("List-Post", "", _BULK),
    ("Precedence", r"bulk|junk|list", _BULK),
    ("List-Unsubscribe", "", _BULK),
)
_SIGNS = (*_SURE_SIGNS, *_OTHER_SIGNS)
_SHOPIFY = "mailer@shopify.com"
_PROGRAM = re.compile(r"([\w.-]*[-_.])?(no[-_.]?reply|do[-_.]?not[-_.]?reply|mailer|notifications?)[-@+]")
_FORMS_SUBJECT = re.compile(
    r"(?!\w{1,4} ?:).*\b([ck]onta[ck]t\w*|form|formula\w+|[ei]nquiry|submission"
    r"|messag\w+|\w*nachricht|mensaje|bericht)\b",
    re.IGNORECASE,
)
ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+")
SEARCHED = 10_000  # Characters of a mail, for addresses.
_BUYERS_NOTE = re.compile(r"\bnotes?:\s*(.+)", re.IGNORECASE)
_BOUNCER = re.compile(r"(mailer-daemon|postmaster)[@+]")
# A form's mail is made by a program and may say so. It is still no reply and no report.
_TRUE_OF_A_FORM = re.compile(r"auto-generated|bulk$|all\b", re.IGNORECASE)


def why_automated(mail: Message, sender: str, shop_address: str) -> str | None:
    if sender and sender == shop_address.lower():
        return OWN_MAIL.text if mail.get("Auto-Submitted") == "auto-replied" else "the shop's own mail"
    # A list's sign says more than a server's.
    for name, _, kind in (*_signs(mail, _SURE_SIGNS), *sorted(_signs(mail), key=lambda sign: sign[2] != _BULK)):
        return _BY_ITS_HEADER.format(kind, name)
    if ROBOT.match(sender):
        return "mail from an address that no person reads"
    return "a website's form, with no customer's address in Reply-To" if WEBSITE.match(sender) else None


def may_be_a_persons(mail: Message, text: str, sender: str, shop_address: str) -> bool:
    """Whether a mail that looks automated may still be one that a person wrote."""
    if not sender or sender.startswith("mailer-daemon"):
        return False
    to = address_in(mail, "To")
    is_to_a_colleague = to.rpartition("@")[2] == sender.rpartition("@")[2] and "Auto-Submitted" not in mail
    names_another = any(each.lower() not in (to, sender) for each in ADDRESS.findall(text[:SEARCHED]))
    is_a_form = (is_a_forms_subject(_decoded(mail.get("Subject", ""))) or names_another) and not mail.get("In-Reply-To")
    is_a_form = is_a_form or (is_a_customers_complaint(text) and not mail.get("In-Reply-To"))
    if sender == shop_address.lower() and to != sender and not (is_to_a_colleague or is_a_form):
        return False  # It is a copy of what staff wrote to somebody else, or one of Membrane's alerts.
    sure = {name: kind for name, _, kind in _signs(mail, _SURE_SIGNS)}
    if not sure and not _BOUNCER.match(sender):
        return True
    if _REPORT in sure.values():
        return False
    if _NOTICE in sure.values():
        return has_a_voice(text) or any(map(names_a_problem_or_a_remedy, _BUYERS_NOTE.findall(text)))
    if sender == shop_address.lower():
        return complains(text)
    # A person can type any subject or words, and a ticket system may call their words an automatic reply.
    # So it takes a program's own sign, and a second that agrees: the subject, or else the words.
    is_a_programs = bool(_BOUNCER.match(sender)) or any(name != "Subject" for name, _, _ in _signs(mail))
    is_a_notice = reads_like_a_notice(text) or ("Subject" in sure and not goes_beyond_a_notice(text))
    return names_a_problem_or_a_remedy(text) or not (is_a_programs and is_a_notice)


def is_the_writers_own(subject: str) -> bool:
    """Whether a new mail's subject says more than a mail program puts before an absence notice."""
    return not re.match(_ABSENCE, subject, re.IGNORECASE) and goes_beyond_a_notice(subject)


def is_for_many(why_automated: str | None) -> bool:
    """Whether that sign is a list's or a newsletter's."""
    return bool(why_automated and why_automated.startswith(_BULK))


def names_its_list(why_automated: str | None) -> bool:
    """A firm's server may put a list's other headers on all that its staff write."""
    return why_automated == _BY_ITS_HEADER.format(_BULK, "List-Id")


def is_a_forms_subject(subject: str) -> bool:
    """Such as "New contact form submission", but not a reply to that."""
    return bool(_FORMS_SUBJECT.match(subject))


def customer_of_form(mail: Message, sender: str, shop_address: str, form_senders: Collection[str]) -> str | None:
    """The customer in Reply-To, if a contact form sent this. Empty if a known form sent it, and names nobody."""
    known, own = sender in (_SHOPIFY, *form_senders), sender == shop_address.lower()
    if not (known or own or WEBSITE.match(sender) or _PROGRAM.match(sender)) or _BOUNCER.match(sender):
        return None
    for name, value, _ in _signs(mail):
        if not (_TRUE_OF_A_FORM.match(value) or name == "List-Unsubscribe" or (known and name.startswith("List-"))):
            return None
    customer = address_in(mail, "Reply-To")
    if customer in ("", sender, shop_address.lower()) or ROBOT.match(customer):
        return "" if known and not own else None
    # A company's notice that asks for answers at its own help desk is no customer's.
    return customer if known or own or customer.rpartition("@")[2] != sender.rpartition("@")[2] else None


def why_no_form(mail: Message, sender: str, form_senders: Collection[str]) -> str | None:
    """A form that nobody has named may as well be a newsletter, if it has a list's headers."""
    if sender in (_SHOPIFY, *form_senders):
        return None
    return next((_BY_ITS_HEADER.format(kind, name) for name, _, kind in _signs(mail) if name.startswith("List-")), None)


def _signs(mail: Message, signs: Sequence[tuple[str, str, str]] = _SIGNS) -> Iterator[tuple[str, str, str]]:
    for name, sign, kind in signs:
        for value in mail.get_all(name, []):
            value = _decoded(value) if name == "Subject" else syntax(value)
            if name == "From" and "daemon" not in value.lower() and address_in(mail, "Reply-To"):
                continue  # A form that has no sender's address. A bounce asks for no answer.
            if re.match(sign, value := value.strip(), re.IGNORECASE):
                yield name, value, kind


def _decoded(subject: str) -> str:
    try:
        return decode_words(subject).text
    except InputError:
        return subject
