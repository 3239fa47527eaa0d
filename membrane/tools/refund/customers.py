"""Who the shop's customers are."""

import re

from membrane.intake.mail.automated import ADDRESS, SEARCHED, is_a_forms_subject, is_for_many, names_its_list
from membrane.intake.mail.signs import has_a_voice, reads_like_a_newsletter, reads_like_routine
from membrane.policy.refund.numbers import mentions_in
from membrane.state.request import Request
from membrane.tools.connectors import Connectors
from membrane.tools.refund import connect

# Carriers and payment services name orders all day, from addresses like these.
_NOTIFIER = re.compile(r"[^@]*(no.?reply|do.?not.?reply|notif|tracking|alerts?|mailer|receipts?|updates?|news)[^@]*@")
_ADVERTISER = re.compile(r"(marketing|offers?|deals|promo\w*|digest|campaigns?)[-+.@]")
_REPLY = re.compile(r"(re|aw|antw|r|sv|fwd?|wg|tr) ?:", re.IGNORECASE)
_PASSES_ON = re.compile(r"sent you a|(new|a) message|(message|question) from|nachricht von", re.IGNORECASE)
_MOST_ADDRESSES = 10


def is_from_one(home: Connectors, mail: Request) -> bool:
    """Whether its sender has an order, or may write about one, as from work, or through a colleague or a form.

    All of it counts, since a reply or a forward may name its order only in what it quotes.
    """
    is_a_lists = names_its_list(mail.automated) or (is_for_many(mail.automated) and _ADVERTISER.match(mail.sender))
    is_a_newsletter = is_a_lists and reads_like_a_newsletter(mail.text)
    if not (_NOTIFIER.match(mail.sender) or is_a_newsletter) or _REPLY.match(mail.subject):
        return True  # It is from a person's address or answers a mail, and only a server's header speaks against it.
    source = connect.source(home, connect.source_name(home))
    whole = f"{mail.subject}\n;{(mail.full_text or mail.text)[:SEARCHED]}"
    is_a_voicemail = any(each.content_type.startswith("audio/") for each in mail.attachments)
    if is_a_voicemail or _PASSES_ON.search(mail.subject) or not reads_like_routine(whole):
        return True
    if has_a_voice(whole) or source.of_customer(mail.sender):
        return True
    named = dict.fromkeys(ADDRESS.findall(whole.lower()))
    if any(source.of_customer(address) for address in list(named)[:_MOST_ADDRESSES]):
        return True
    shops = home.settings.shop.email.lower()
    is_a_form = is_a_forms_subject(mail.subject) or any(_is_typed_in(each, whole, mail.sender, shops) for each in named)
    if is_a_form and not is_for_many(mail.automated):
        return True
    said = mentions_in(whole)
    orders = [order for number in (*said.marked, *said.bare) if (order := source.order(number))]
    is_the_shops = mail.sender.rpartition("@")[2] == shops.rpartition("@")[2]
    if _NOTIFIER.match(mail.sender) and not (is_the_shops or is_a_form):
        return any(order.email == mail.sender for order in orders)  # Not every source can list a customer's orders.
    # An order that the source lacks may be newer than its export.
    return bool(orders or said.marked)


def _is_typed_in(address: str, text: str, *others: str) -> bool:
    """Whether it ends a line, as a form's field does in any language, and is at none of the `others`' domains."""
    domain = "." + address.rpartition("@")[2]
    ends = ["." + other.rpartition("@")[2] for other in others]
    is_theirs = any(end.endswith(domain) or domain.endswith(end) for end in ends)
    return not is_theirs and bool(re.search(rf"(?im){re.escape(address)}>?\s*$", text))
