"""A support address may be a list, such as a Google Group. Its mail is then a customer's, dressed as a list's."""

import re
from collections.abc import Collection
from email.message import Message

from membrane.intake.mail.headers import address_in


def undress(mail: Message, groups: Collection[str]) -> bool:
    """Takes off what one of these lists has put on. Says whether that had replaced the author."""
    ours = {group.lower() for group in groups}
    ids = {name.lower() for name in re.findall(r"<([^<>]{1,320})>", " ".join(mail.get_all("List-Id", [])))}
    if not ids or not ids <= {group.replace("@", ".") for group in ours}:
        return False
    for name in ("List-Id", "List-Post", "List-Unsubscribe"):
        del mail[name]
    if [value.strip().lower() for value in mail.get_all("Precedence", [])] == ["list"]:
        del mail["Precedence"]
    # A list signs as itself where the author's domain forbids others to send in its name.
    author = address_in(mail, "X-Original-From") or address_in(mail, "X-Original-Sender")
    if not (author and address_in(mail, "From") in ours):
        return False
    mail.replace_header("From", author)
    return True
