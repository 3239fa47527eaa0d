"""Noticing that a colleague has answered a customer from the mailbox, and so may have dealt with their case."""

from email.message import Message
from email.utils import getaddresses

from membrane.errors import ConfigError, Outage, SignedOut
from membrane.state.base import Reason
from membrane.state.case import CaseRow
from membrane.tools.connectors import Connectors


def answer_by_hand(home: Connectors, case: CaseRow) -> Reason | None:
    """Their latest mail to the customer, unless a card has told of it. A passing outage holds nothing up."""
    with home.db.read() as tx:
        mails = [request for request in tx.requests.ever(case.id) if request.channel == "mail"]
    if not (mails and case.sender and home.settings.imap):
        return None
    since = min(mail.received_at for mail in mails)
    try:
        sent = home.mailbox().sent_to(case.sender, since)
    except SignedOut:  # That can last for days, in which colleagues answer by hand.
        raise
    except (Outage, ConfigError) as error:
        with home.db.write() as tx:
            tx.cases.note(case.id, "alert", f"Whether a colleague has answered could not be checked. {error}")
        return None
    times = [
        at
        for at, mail in sent
        if case.sender in _addresses(mail, "To") - _addresses(mail, "From")
        and str(mail.get("Auto-Submitted", "no")).strip().lower() == "no"  # Ours all have that header.
        and (at >= since or any(f"<{each.id}>" in str(mail.get("In-Reply-To")) for each in mails))
    ]
    if not times:
        return None
    when = f"{max(times).astimezone(home.settings.shop.timezone):%Y-%m-%d at %H:%M:%S}"
    why = Reason(
        code="colleague_answered", text=f"A colleague wrote to this customer on {when}. Read that in the mailbox."
    )
    return None if why in case.holds else why


def _addresses(mail: Message, header: str) -> set[str]:
    return {address.lower() for _, address in getaddresses([*map(str, mail.get_all(header, []))])}
