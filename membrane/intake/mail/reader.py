"""Puts a request together from a mail's headers and body."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from membrane.errors import InputError
from membrane.intake.mail import body, headers, mime
from membrane.intake.mail.authentication import is_verified
from membrane.intake.mail.automated import (
    customer_of_form,
    is_the_writers_own,
    may_be_a_persons,
    why_automated,
    why_no_form,
)
from membrane.intake.mail.decoding import Decoded, decode_words
from membrane.intake.mail.groups import undress
from membrane.intake.mail.history import own_words, quoted_words, quotes_unread, signature_of
from membrane.intake.mail.names import name_in
from membrane.intake.mail.signs import complains
from membrane.intake.mail.unread import in_full, unread_in
from membrane.state.request import Request
from membrane.state.settings import ShellSettings


def read_mail(
    data: bytes,
    *,
    shop_address: str,
    trusted_receiver: str | None,
    now: datetime,
    form_senders: Collection[str] = (),
    groups: Collection[str] = (),
) -> Request:
    """The request in one mail. Raises `InputError`, and nothing else, if the mail can't be used."""
    mail = mime.parse(data)
    is_relayed = undress(mail, [shop_address, *groups])  # Then the receiver has checked the list, and not the author.
    author = headers.address_in(mail, "From")
    customer = customer_of_form(mail, author, shop_address, form_senders)
    if customer == "":
        raise InputError(f"The mail is from {author}, with no customer's address in Reply-To. Answer it by hand.")
    sender = customer or author
    automated = why_no_form(mail, author, form_senders) if customer else why_automated(mail, author, shop_address)
    if not sender and not automated:
        raise InputError(
            "The mail has no single usable From address. "
            "Give it one line like 'From: Ada <ada@example.com>', or answer it by hand."
        )
    try:
        subject, whole = decode_words(mail.get("Subject", "")), body.text(mail)
    except InputError:
        if not automated:
            raise
        # Nobody has to read a bounce, so its character set is no reason to report it as bad input.
        subject = whole = Decoded("", doubtful=True)
    own, unread = own_words(whole.text), unread_in(mail, whole.text)
    full_text, references = in_full(whole.text, unread), headers.references(mail)
    # A reply only repeats the subject that it answers.
    says_more = not references and (complains(subject.text) or is_the_writers_own(subject.text))
    said = "\n\n".join([own.text, *(part.words for part in unread), *([subject.text] if says_more else [])])
    has_history = bool(sender) and own.text != whole.text
    return Request(
        id=headers.message_id(mail) or mime.content_hash(data),
        sender=sender,
        channel="mail",
        # Anybody can type into a form.
        verified=not (customer or is_relayed) and is_verified(mail, sender, trusted_receiver),
        received_at=headers.arrival(mail) or now,
        subject=" ".join(subject.text.split()),
        name="" if customer or is_relayed else name_in(mail),
        text=own.text,
        full_text=full_text if full_text.split() != own.text.split() else None,
        references=references,
        attachments=tuple(body.attachments(mail)),
        automated=automated,
        may_be_a_persons=bool(automated) and may_be_a_persons(mail, said, sender, shop_address),
        cut_short=subject.doubtful or whole.doubtful or own.doubtful or bool(unread),
        quotes_unread=has_history and quotes_unread(whole.text, sender, shop_address, is_a_reply=bool(references)),
        quoted=quoted_words(whole.text) if has_history and references else "",
        signature=signature_of(whole.text) if own.text != whole.text else "",
        unread=unread[0].where if unread else None,
    )


def read_shops_mail(data: bytes, settings: ShellSettings, now: datetime) -> Request:
    rules: Any = settings.mail.model_dump(include={"trusted_receiver", "form_senders", "groups"})
    return read_mail(data, shop_address=settings.shop.email, now=now, **rules)
