"""A home's outside services, and whatever else is built from its files. Each is built on first use, so that reading
needs no key.
"""

import logging
import ssl
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Lock, RLock
from typing import TYPE_CHECKING, TypeVar, cast
from urllib.parse import urlsplit

from membrane import extras
from membrane.checkpoints.database import Database
from membrane.errors import ConfigError
from membrane.home import Home
from membrane.judges.absent import AbsentJudge
from membrane.judges.base import Judge
from membrane.judges.providers import host_of
from membrane.policy.outgoing import OutgoingFilter
from membrane.settings import Settings
from membrane.state.settings import Imap, Smtp
from membrane.state.verdict import Size
from membrane.tools.mail import LOOPBACK, Mailer, Outbox, SmtpMailer
from membrane.tracing.masks import secrets_in

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from membrane.checkpoints.store import MemoryStore
    from membrane.intake.imap import Mailbox
    from membrane.judges.embedded.minilm import Embed
    from membrane.tools.oauth.consent import Consent

T = TypeVar("T")
log = logging.getLogger(__name__)

_SHORTEST_SECRET = 8  # A local model's key may be a plain word, such as "unused".
GMAIL = ("smtp.gmail.com", "smtp.googlemail.com")
_SAVE_THEIR_OWN = (
    *GMAIL,
    "smtp.office365.com",
    "smtp.office365.us",
    "smtp.partner.outlook.cn",
    "smtp-mail.outlook.com",
)


class NoKeys(dict[str, str]):
    """An environment in which every graph can be built, and no service would let us in."""


class Connectors:
    def __init__(
        self,
        home: Home,
        db: Database,
        environ: Mapping[str, str],
        *,
        paths: Mapping[str, Path | None] | None = None,
        model: "BaseChatModel | None" = None,
        follows: bool = False,
    ) -> None:
        """`paths` and `model` stand in for settings. A trial of other settings doesn't `follow` the home's files."""
        self.db = db
        self.environ = environ
        self.folder = home.folder
        self.paths = paths or {}
        self._edition: tuple[Home, dict[str, object]] = (home, {})  # The home, and what has been built from it.
        self._model = model
        self._follows = follows
        self._lasting: dict[str, object] = {}
        self._lock = RLock()
        self._renewing = Lock()
        self._open = ExitStack()
        self._open.callback(db.close)
        self.keep_open = self._open.enter_context

    def close(self) -> None:
        self._open.close()

    @property
    def home(self) -> Home:
        return self._current()[0]

    @property
    def settings(self) -> Settings:
        return self.home.settings

    @property
    def model_name(self) -> str | None:
        return next(iter(self.model_names), None)

    @property
    def model_names(self) -> list[str]:
        models, both = self.settings.models, self.environ.get("MEMBRANE_MODEL")
        return [both] if both else list(dict.fromkeys(filter(None, (models.small, models.strong))))

    def embedder(self) -> "Embed":
        from membrane.judges.embedded.minilm import MiniLM

        return self.once("embedder", MiniLM, lasting=True)

    def store(self) -> "MemoryStore":
        from membrane.checkpoints.store import MemoryStore

        return self.once("store", lambda: MemoryStore(self.db, self.embedder()), lasting=True)

    def outgoing(self) -> OutgoingFilter:
        secrets = [secret for secret in secrets_in(self.environ) if len(secret) >= _SHORTEST_SECRET]
        return OutgoingFilter(secrets, self.settings.blocked)

    @property
    def model_is_local(self) -> bool:
        """Whether every chat model is known to be reached on loopback."""
        if self._model is None:
            hosts = [host_of(name, self.settings.models, self.environ) for name in self.model_names or [""]]
            return all(host in LOOPBACK for host in hosts)
        url = getattr(self._model, "openai_api_base", None) or getattr(self._model, "base_url", None)
        with suppress(ValueError):
            return urlsplit(str(url)).hostname in LOOPBACK
        return False

    def embedded_judge(self) -> Judge:
        if not extras.has("embedded"):
            return AbsentJudge()
        from membrane.judges.embedded.judge import EmbeddedJudge

        return self.once("embedded judge", lambda: EmbeddedJudge(self.home.examples(), self.embedder()))

    def judge(self, size: Size) -> Judge:
        models = self.settings.models
        name = self.environ.get("MEMBRANE_MODEL") or getattr(models, size) or self.model_name
        return self.once(f"judge:{name}", lambda: self._judge(name))

    def mailer(self) -> Mailer:
        return self.once("mailer", self._mailer)

    def outbox(self) -> Outbox:
        return Outbox(self.folder / "outbox", self.settings.shop)

    def mailbox(self) -> "Mailbox":
        extras.require("imap", "[imap]")
        from membrane.intake.imap import Mailbox

        imap = self.settings.imap
        assert imap
        return Mailbox(imap, self._mail_secret(imap, "IMAP"), self._tls(imap.ca_file))

    def members_mailbox(self) -> "Mailbox | None":
        """If ours is a shared mailbox at Microsoft, the own mailbox of whoever signed in for it.

        That is where Microsoft saves what they send as the shared one.
        """
        imap = self.settings.imap
        if not (imap and imap.oauth and self.settings.oauth):
            return None
        extras.require("imap", "[imap]")
        from membrane.intake.imap import Mailbox

        member = self.consent().account()
        if not member or member.lower() == imap.username.lower():
            return None
        theirs = imap.model_copy(update={"username": member, "sent_folder": None})
        return Mailbox(theirs, self.consent(), self._tls(imap.ca_file))

    def saves_sent(self) -> bool:
        """Whether it is for us to put a reply in the mailbox's Sent folder."""
        imap, smtp = self.settings.imap, self.settings.smtp
        if not (imap and smtp):
            return False
        if imap.save_sent is not None:
            return imap.save_sent
        return smtp.host.lower() not in _SAVE_THEIR_OWN or self.members_mailbox() is not None

    def consent(self) -> "Consent":
        from membrane.tools.oauth.consent import Consent

        oauth, variable = self.settings.oauth, "MEMBRANE_OAUTH_CLIENT_SECRET"
        assert oauth
        secret = self.secret(variable, "[oauth]") if oauth.provider == "google" else self.environ.get(variable, "")
        return self.once("consent", lambda: Consent(oauth, secret.strip(), self.folder, self.home.storage))

    def _judge(self, name: str | None) -> Judge:
        if self._model is None and name is None:
            return self.embedded_judge()
        from membrane.judges.calls import Caller
        from membrane.judges.chat import ChatJudge
        from membrane.judges.nearest import Nearest

        models, nearest = self.settings.models, Nearest(self.embedder())
        if self._model is None:
            return ChatJudge.named(str(name), models, self.environ, nearest)
        # A model that was handed in does its own retrying.
        return ChatJudge(self._model, nearest, Caller(models.timeout * (models.retries + 1)), tuning=models)

    def _mailer(self) -> Mailer:
        smtp = self.settings.smtp
        if smtp is None:
            return self.outbox()
        secret = self._mail_secret(smtp, "SMTP") if smtp.username else ""
        return SmtpMailer(smtp, self.settings.shop, secret, self._tls(smtp.ca_file), self._save_sent)

    def _save_sent(self, mail: bytes) -> None:
        if self.saves_sent():  # Asked each time, since somebody else may have signed in meanwhile.
            self.mailbox().save_sent(mail)

    def _mail_secret(self, service: Imap | Smtp, name: str) -> "str | Consent":
        if self.settings.oauth and service.oauth and not isinstance(self.environ, NoKeys):
            return self.consent()
        return self.secret(f"MEMBRANE_{name}_PASSWORD", "[imap]" if name == "IMAP" else "[smtp] with a username")

    def _tls(self, ca_file: str | None) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=ca_file and self.folder / ca_file)
        except OSError as error:
            raise ConfigError(f"ca_file {ca_file!r} can't be used: {error.strerror}.") from None

    def secret(self, variable: str, user: str) -> str:
        if secret := self.environ.get(variable, "").strip():
            return secret
        if isinstance(self.environ, NoKeys):
            return "unused"
        raise ConfigError(f"{user} needs {variable} in the environment.")

    def once(self, name: str, build: Callable[[], T], *, lasting: bool = False) -> T:
        """Built anew when the home has changed, unless it is `lasting`."""
        parts = self._lasting if lasting else self._current()[1]
        if name not in parts:
            with self._lock:
                if name not in parts:
                    parts[name] = build()
        return cast(T, parts[name])

    def _current(self) -> tuple[Home, dict[str, object]]:
        """A change to the home discards all that was built from it, so that no part can keep an old rule."""
        with self._renewing:
            home = self._edition[0]
            if self._follows and (latest := home.latest()) is not home:
                self._edition = (latest, {})
                if latest.broken:
                    log.error("Nothing runs alone until this is mended. %s", latest.broken)
            return self._edition
