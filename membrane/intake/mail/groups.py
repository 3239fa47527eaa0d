"""A support address may be a list, such as a Google Group. Its mail is then a customer's, dressed as a list's."""

import re
from collections.abc import Collection
from email.message import Message
from email.utils import getaddresses

from membrane.intake.mail.headers import address_in


def undress(mail: Message, groups: Collection[str]) -> bool:
    """Takes off what one of these lists has put on. Says whether that had replaced the author."""
    ours = {group.lower() for group in groups}
    ids = {name.lower() for name in re.findall(r"<([^<>]{1,320})>", " ".join(mail.get_all("List-Id", [])))}
    if not ids or not ids <= {group.replace("@", ".") for group in ours}:
        return False
    # A list signs as itself where the author's domain forbids others to send in its name.
    signed, original = address_in(mail, "From"), address_in(mail, "X-Original-From")
    author = (signed in ours and (original or address_in(mail, "X-Original-Sender"))) or signed
    to = {address.lower() for _, address in getaddresses(mail.get_all("To", []))}
    if to and not to & ours and author.rpartition("@")[2] in {group.rpartition("@")[2] for group in ours}:
        return False  # A colleague's answer to a customer, with the list in copy.
    for name in ("List-Id", "List-Post", "List-Unsubscribe"):
        del mail[name]
    if [value.strip().lower() for value in mail.get_all("Precedence", [])] == ["list"]:
        del mail["Precedence"]
    if author != signed:
        mail.replace_header("From", author)
    return author != signed
