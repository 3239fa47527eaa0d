"""What `doctor` checks of the mailbox and of replies. It reads only headers, and sends nothing."""

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING

from membrane.errors import InputError, Outage
from membrane.intake.mail import mime, read_shops_mail
from membrane.intake.mail.authentication import receiver_of
from membrane.intake.mail.headers import address_in, message_id
from membrane.state.health import Remarks
from membrane.tools.connectors import GMAIL, Connectors
from membrane.tools.mail import SmtpMailer

if TYPE_CHECKING:
    from membrane.intake.imap import Mailbox

_LATEST = 20  # Mails.


def check_mailbox(home: Connectors) -> Remarks:
    if not (imap := home.settings.imap):
        yield "ok", "None is set, so requests come from files."
        return
    with home.mailbox().open() as folder:
        yield "ok", f"{imap.folder} opens, read-only."
        latest = folder.latest_headers(_LATEST)
    with home.mailbox().open_sent() as sent:
        if sent:
            sent.sent_to(home.settings.shop.email, home.db.now())  # As it is searched for a colleague's answer.
    yield from _verified(home, latest)
    if members := home.members_mailbox():
        try:
            yield from _copies(home, members)
        except Outage as error:
            yield "warning", f"What {members.settings.username} sends as the shared mailbox can't be seen. {error}"


def check_replies(home: Connectors) -> Remarks:
    mailer, smtp = home.mailer(), home.settings.smtp
    if not (smtp and isinstance(mailer, SmtpMailer)):
        yield "ok", "They are saved in outbox/, and not sent. To send them, add [smtp]."
        return
    mailer.ping()
    yield "ok", "The SMTP server lets us in. Nothing was sent."
    shop, user = home.settings.shop.email, smtp.username or ""
    if smtp.host.lower() in GMAIL and user.lower() != shop.lower() and not _gmail_keeps_from(home):
        remedy = f'In that account\'s Gmail settings, add {shop} under "Send mail as".'
        yield "warning", f"Gmail may put {user} in From, in place of {shop}. {remedy}"


def _verified(home: Connectors, latest: list[bytes]) -> Remarks:
    trusted, verified, receivers = home.settings.mail.trusted_receiver, 0, Counter[str | None]()
    for headers in latest:
        with suppress(InputError):
            receivers[receiver_of(mime.parse(headers))] += 1
            verified += read_shops_mail(headers, home.settings, home.db.now()).verified
    count = f"Verified senders: {verified} of the latest {len(latest)} mails."
    usual = next((name for name, _ in receivers.most_common(1)), None)
    if not trusted:
        yield "warning", "No mail counts as verified until you set trusted_receiver under [mail]."
    if verified:
        yield "ok", count
    elif usual and usual != (trusted or "").lower():
        yield "warning", f'{count} If {usual} is your own mail server, set trusted_receiver = "{usual}" under [mail].'
    elif latest:
        yield "warning", f"{count} Check that your server's Authentication-Results header has a DMARC result."


def _copies(home: Connectors, members: "Mailbox") -> Remarks:
    """Whether Microsoft gives the shared mailbox a copy of what is sent as it. The member's latest mail tells."""
    with members.open_sent() as theirs:
        latest = theirs.latest_headers(1, ["FROM", home.settings.shop.email]) if theirs else []
    copies = 0
    for mail in map(mime.parse, latest):
        with home.mailbox().open_sent() as shared:
            copies = len(shared.with_id(message_id(mail) or "")) if shared else 0
        if "Auto-Submitted" in mail and home.saves_sent():
            copies -= 1  # That one is our own.
    if copies < 1:
        shared_name = home.mailbox().settings.username
        command = (
            f"Set-Mailbox {shared_name} -MessageCopyForSentAsEnabled $true -MessageCopyForSendOnBehalfEnabled $true"
        )
        yield "warning", f"Nothing shows yet that colleagues' replies reach its Sent folder. An admin runs: {command}"
    elif home.saves_sent():
        yield (
            "warning",
            "Microsoft copies replies to its Sent folder, and so do we. Set save_sent = false under [imap].",
        )
    else:
        yield "ok", "Microsoft copies replies to its Sent folder."


def _gmail_keeps_from(home: Connectors) -> bool:
    """Whether the latest mail that was sent as the shop went out so. Gmail notes the From that it has replaced."""
    if not home.settings.imap:
        return False
    with home.mailbox().open_sent() as sent:
        latest = sent.latest_headers(_LATEST) if sent else []
    shop = home.settings.shop.email.lower()
    for mail in map(mime.parse, reversed(latest)):
        if shop in (address_in(mail, "From"), address_in(mail, "X-Google-Original-From")):
            return address_in(mail, "From") == shop
    return False
