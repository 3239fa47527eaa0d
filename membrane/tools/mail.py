"""Replies leave through SMTP, or are saved in the outbox. Either way a mail is named after its effect."""

import logging
import re
import smtplib
import ssl
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import format_datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from membrane.deadline import hang_up, within
from membrane.errors import ConfigError, Outage
from membrane.policy.permission import reply_cap
from membrane.private import make_private, new_file
from membrane.state.case import CaseRow
from membrane.state.proposal import Action, Effect, EffectState, Proposal, Receipt, Use
from membrane.state.settings import ShellSettings, Shop, Smtp
from membrane.tools.breaker import Breaker
from membrane.tools.tiers import Declined, EffectTool, Provider, Uncertain

if TYPE_CHECKING:
    from membrane.intake.imap import Tokens

log = logging.getLogger(__name__)

# Folding at 78 columns would encode a long Message-ID, and so break the thread.
_POLICY = policy.SMTP.clone(max_line_length=998, cte_type="7bit")
_MESSAGE_ID = re.compile(r"[!-;=?-~]{1,400}@[!-;=?-~]{1,400}")
SEND_REPLY = "reply_to_requester"
LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Letter(NamedTuple):
    id: str
    case: str
    date: datetime
    to: str
    subject: str
    body: str
    references: Sequence[str] = ()
    is_of_a_case: bool = False  # Only such a mail belongs in the Sent folder.
    file: tuple[str, str, bytes] | None = None  # An attachment's name, type and content.

    @classmethod
    def of(cls, effect: Effect) -> "Letter":
        args = effect.action.args
        return cls(
            effect.id,
            effect.case,
            effect.created_at,
            args["to"],
            args["subject"],
            args["body"],
            args["references"],
            True,
        )


class Mailer(Provider, Protocol):
    def post(self, letter: Letter) -> Receipt:
        """Sends outside the ledger, which only an alert to the shop's own staff may do."""


def compose(letter: Letter, shop: Shop) -> EmailMessage:
    local, _, domain = letter.to.rpartition("@")
    if not local or not re.fullmatch(r'[^\s<>,;:"()\[\]\\@]+', local + domain) or "=?" in letter.to:
        raise Declined(f"{letter.to!r} is not an address that mail can be sent to.")
    message = EmailMessage(_POLICY.clone(utf8=not (letter.to + shop.email).isascii()))
    message["From"] = Address(shop.name, *shop.email.split("@"))
    message["To"] = Address("", local, domain)
    # The email package decodes whatever looks like an encoded word, line breaks included.
    message["Subject"] = letter.subject.replace("=?", "= ?")
    message["Date"] = format_datetime(letter.date)
    message["Message-ID"] = f"<{letter.id}@{_domain(shop)}>"
    if thread := [f"<{id}>" for id in letter.references if _MESSAGE_ID.fullmatch(id) and "=?" not in id]:
        message["In-Reply-To"] = thread[-1]
    # A relay may replace the Message-ID, but an answer repeats the References too.
    message["References"] = " ".join([*thread[:-1], f"<{letter.id}@thread.{_domain(shop)}>", *thread[-1:]])
    message["Auto-Submitted"] = "auto-replied"
    message.set_content(letter.body)
    if letter.file:
        name, kind, content = letter.file
        message.add_attachment(content, maintype=kind.partition("/")[0], subtype=kind.partition("/")[2], filename=name)
    return message


class Outbox:
    timeout = timedelta(0)
    key_lifetime = timedelta(hours=1)  # One name is one file, until somebody empties the folder.
    polled = False

    def __init__(self, folder: Path, shop: Shop) -> None:
        self._folder = folder
        self._shop = shop

    def send(self, effect: Effect) -> Receipt:
        return self.post(Letter.of(effect))

    def post(self, letter: Letter) -> Receipt:
        path = self._path(letter)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        data = compose(letter, self._shop).as_bytes()
        try:
            make_private(self._folder)
            new_file(draft).write_bytes(data)
            draft.replace(path)
        except OSError as error:
            raise Outage(f"The outbox can't be written: {error.strerror}.") from error
        return self._saved(path)

    def find(self, effect: Effect) -> Receipt | None:
        path = self._path(Letter.of(effect))
        return self._saved(path) if path.exists() else None

    def mails_of(self, case: str) -> list[Path]:
        return sorted(self._folder.glob(f"*-{case}-*.eml"))

    def discard(self, case: str) -> None:
        for path in self.mails_of(case):
            path.unlink(missing_ok=True)

    def _path(self, letter: Letter) -> Path:
        return self._folder / f"{letter.date:%Y%m%d-%H%M%S}-{letter.case}-{letter.id[:8]}.eml"

    @staticmethod
    def _saved(path: Path) -> Receipt:
        return Receipt(state=EffectState.SUCCEEDED, reference=path.name, detail=f"Saved as outbox/{path.name}.")


_SWITCHED_OFF = (
    "At Microsoft, sign in with [oauth], switch on Authenticated SMTP for whoever signs in, "
    "and check that security defaults are off."
)


class SmtpMailer:
    key_lifetime = timedelta(0)  # A server stores a second copy, even under the same Message-ID.
    polled = False

    def __init__(
        self,
        settings: Smtp,
        shop: Shop,
        secret: "str | Tokens",
        tls: ssl.SSLContext,
        save_sent: Callable[[bytes], None] | None = None,
    ) -> None:
        self.timeout = timedelta(seconds=4 * settings.timeout)  # Two tries, each to sign in and to hand over.
        self._settings = settings
        self._shop = shop
        self._secret = secret
        self._save_sent = save_sent
        self._tls = tls
        self._breaker = Breaker("The SMTP server")

    def send(self, effect: Effect) -> Receipt:
        return self.post(Letter.of(effect))

    def post(self, letter: Letter) -> Receipt:
        message = compose(letter, self._shop)
        if (self._settings.username or self._shop.email).lower() != self._shop.email.lower():
            message["Reply-To"] = message["From"]  # Gmail may replace From with the address of the account.
        self._breaker.call(lambda: self._deliver(message, letter.to), tries=2)
        detail = "The server took it."
        try:
            if self._save_sent and letter.is_of_a_case:
                self._save_sent(message.as_bytes())
        except (Outage, ConfigError) as error:  # The mail has gone, so this must not pass for its failure.
            log.warning("Case %s: %s", letter.case, detail := f"{detail} The Sent folder has no copy. {error}")
        return Receipt(state=EffectState.SUCCEEDED, reference=str(message["Message-ID"]), detail=detail)

    def find(self, effect: Effect) -> None:
        """SMTP can't be asked."""

    def ping(self) -> None:
        with self._connection():
            pass

    def _deliver(self, message: EmailMessage, to: str) -> None:
        with self._connection() as smtp:
            try:
                within(self._settings.timeout, lambda: smtp.send_message(message, self._shop.email, [to]))
            except smtplib.SMTPRecipientsRefused as error:
                raise _refusal(*error.recipients[to]) from None
            except smtplib.SMTPResponseException as error:
                raise _refusal(error.smtp_code, error.smtp_error) from None
            except smtplib.SMTPNotSupportedError as error:
                raise Declined(str(error)) from None
            except OSError as error:
                raise Uncertain(f"The connection broke while the mail was handed over: {error}") from None

    @contextmanager
    def _connection(self) -> Iterator[smtplib.SMTP]:
        """Closed without QUIT, whose failure would cast doubt on a mail that was accepted."""
        settings, given = self._settings, self._secret
        secret = given if isinstance(given, str) else given.token()
        security = settings.security or (
            "tls" if settings.port == 465 else "none" if settings.host in LOOPBACK else "starttls"
        )
        port = settings.port or {"tls": 465, "starttls": 587, "none": 25}[security]
        # Naming ourselves saves a DNS look-up, and keeps the machine's name out of the mail.
        options: Any = {"local_hostname": _domain(self._shop), "timeout": settings.timeout}
        smtp = smtplib.SMTP_SSL(**options, context=self._tls) if security == "tls" else smtplib.SMTP(**options)
        # The name to check the certificate against. The constructor would set it, but connect with no deadline.
        smtp._host = settings.host  # type: ignore[attr-defined]

        def sign_in() -> None:
            code, greeting = smtp.connect(settings.host, port)
            if code != 220:
                raise smtplib.SMTPConnectError(code, greeting)
            if security == "starttls":
                smtp.starttls(context=self._tls)
            smtp.ehlo_or_helo_if_needed()
            if not settings.username:
                return
            if isinstance(given, str):
                smtp.login(settings.username, secret)
            else:
                # Microsoft lets in only the person who signed in, who then sends as a shared mailbox.
                proof = f"user={given.account() or settings.username}\1auth=Bearer {secret}\1\1"
                # A challenge only carries the reason for a refusal, and wants an empty answer.
                smtp.auth("XOAUTH2", lambda challenge=None: proof if challenge is None else "")

        with closing(smtp), ExitStack() as leaving:
            leaving.callback(lambda: hang_up(smtp.sock))
            try:
                within(settings.timeout, sign_in)
            except (OSError, UnicodeError) as error:
                if isinstance(error, smtplib.SMTPAuthenticationError) and not isinstance(given, str):
                    given.token(renew=True)
                why = _words(*error.args[:2]) if isinstance(error, smtplib.SMTPResponseException) else error
                remedy = _SWITCHED_OFF if "5.7.139" in str(why) else "Check [smtp]."
                raise Outage(f"The SMTP server {settings.host}:{port} can't be used: {why}. {remedy}") from None
            yield smtp


def _domain(shop: Shop) -> str:
    return shop.email.partition("@")[2].encode("idna").decode()


def _words(code: int, words: bytes | str) -> str:
    return f"{code} {words.decode(errors='replace') if isinstance(words, bytes) else words}"


def _refusal(code: int, words: bytes | str) -> Exception:
    text = f"The SMTP server answered {_words(code, words)}"
    # Neither is this mail's fault: 530 asks for a login, and 5.4.5 is how Gmail says that today's limit is reached.
    if 400 <= code < 500 or code == 530 or re.search(r"\b5\.4\.5\b", text):
        return Outage(text)
    if re.search(r"SendAsDenied|\b5\.7\.60\b", text):  # Nor is this: Exchange refuses every mail alike.
        return Outage(f"{text}. Give whoever signs in the Send As permission for the shop's address.")
    return Declined(text) if code >= 500 else Uncertain(text)


def mail_tool(
    name: str,
    mailer: Provider,
    settings: ShellSettings,
    *,
    precondition: Callable[[Proposal, Action, str], bool],
    more_caps: Callable[[CaseRow, Action, datetime], Sequence[Use]] = lambda *_: (),
    to: str = "",
) -> EffectTool:
    """An action that sends one mail. `to` is its address if its arguments name none."""

    def caps(case: CaseRow, action: Action, now: datetime) -> list[Use]:
        """News of another action is bounded by that one, and the requester is owed it."""
        address = action.args.get("to", to)
        if action.reports or (action.after and address == case.sender):
            return []
        return [reply_cap(address, most=settings.mail.daily_replies, now=now), *more_caps(case, action, now)]

    return EffectTool(name=name, tier=2, provider=mailer, precondition=precondition, caps=caps)
