"""The outside services that a home names. Each is built on first use, so that reading needs no key."""

import logging
import ssl
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from threading import Lock, RLock
from typing import TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import urlsplit

from membrane.checkpoints.database import Database
from membrane.errors import ConfigError
from membrane.home import Home
from membrane.judges.base import Judge
from membrane.policy.outgoing import OutgoingFilter
from membrane.state.settings import Settings
from membrane.state.verdict import Size
from membrane.tools.mail import LOOPBACK
from membrane.tools.refund.payers import Payer
from membrane.tools.refund.payouts import PayoutList
from membrane.tools.refund.sources import OrderSource
from membrane.tracing import Tracing
from membrane.tracing.masks import secrets_in

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from membrane.checkpoints.store import MemoryStore
    from membrane.intake.imap import Mailbox
    from membrane.judges.embedded.minilm import Embed
    from membrane.tools.mail import Mailer
    from membrane.tools.refund.shopify import Admin
    from membrane.tools.shop_database import ShopDatabase

T = TypeVar("T")
log = logging.getLogger(__name__)

SECRETS = ("STRIPE_API_KEY", "SHOPIFY_ACCESS_TOKEN", "SHOPIFY_CLIENT_SECRET", "MEMBRANE_SMTP_PASSWORD")
TASKS_DATABASE = "MEMBRANE_TASKS_DATABASE_URL"
# An environment in which every graph can be built, and no service would let us in.
NO_KEYS = dict.fromkeys(SECRETS, "unused") | {TASKS_DATABASE: "postgresql://"}

_SHORTEST_SECRET = 8  # A local model's key may be a plain word, such as "unused".


class Connectors:
    follows = False  # Whether it takes up changes to the home's files. A trial of other settings doesn't.

    def __init__(
        self,
        home: Home,
        db: Database,
        environ: Mapping[str, str],
        *,
        orders: Path | None = None,
        sources: Path | None = None,
        model: "BaseChatModel | None" = None,
    ) -> None:
        self._edition: tuple[Home, dict[str, Any]] = (home, {})  # The home, and what has been built from it.
        self.db = db
        self.environ = environ
        self._orders = orders
        self._sources = sources
        self._model = model
        self._lasting: dict[str, Any] = {}
        self._lock = RLock()
        self._renewing = Lock()
        self._open = ExitStack()
        self._open.callback(db.close)
        self.keep_open = self._open.enter_context
        self.tracing = db.observer = self.keep_open(closing(Tracing(db, lambda: self.settings, environ)))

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
        models = self.settings.models
        return self.environ.get("MEMBRANE_MODEL") or models.small or models.strong or None

    def source_name(self) -> str:
        """The name by which a new case remembers where its orders are read."""
        orders = self.settings.orders
        if path := self._orders or (orders.file and self.home.folder / Path(orders.file).expanduser()):
            whole = path.absolute()  # Not resolved: a link may be pointed at each new export.
            return f"file:{whole.relative_to(self.home.folder) if whole.is_relative_to(self.home.folder) else whole}"
        if orders.query or self.settings.shopify:
            return "sql" if orders.query else "shopify"
        raise ConfigError('There are no orders to read. Give --orders FILE, or file = "…" under [orders].')

    def source_for_new_cases(self) -> str:
        name = self.source_name()
        self.source(name).prepare()
        return name

    def source(self, name: str | None) -> OrderSource:
        return self.once(f"source:{name}", lambda: self._source(name or ""))

    def documents(self) -> Path:
        if folder := self._sources or self.settings.research.sources:
            return self.home.folder / Path(folder).expanduser()
        raise ConfigError('There are no documents to read. Give --sources DIR, or sources = "…" under [research].')

    def task_database(self) -> "ShopDatabase":
        return self.once("task database", self._task_database)

    def embedder(self) -> "Embed":
        from membrane.judges.embedded.minilm import MiniLM

        return self.once("embedder", MiniLM, lasting=True)

    def store(self) -> "MemoryStore":
        from membrane.checkpoints.store import MemoryStore

        return self.once("store", lambda: MemoryStore(self.db, self.embedder()), lasting=True)

    def screen(self) -> OutgoingFilter:
        secrets = [secret for secret in secrets_in(self.environ) if len(secret) >= _SHORTEST_SECRET]
        return OutgoingFilter(secrets, self.settings.tasks.blocked)

    @property
    def model_is_local(self) -> bool:
        """Whether the chat model is known to be reached on loopback."""
        given = getattr(self._model, "openai_api_base", None) or getattr(self._model, "base_url", None)
        url = given if self._model else self.environ.get("OPENAI_BASE_URL")
        with suppress(ValueError):
            return urlsplit(str(url)).hostname in LOOPBACK
        return False

    def embedded_judge(self) -> Judge:
        from membrane.judges.embedded.judge import EmbeddedJudge

        return self.once("embedded judge", lambda: EmbeddedJudge(self.home.examples(), self.embedder()))

    def judge(self, size: Size) -> Judge:
        models = self.settings.models
        name = self.environ.get("MEMBRANE_MODEL") or getattr(models, size) or self.model_name
        return self.once(f"judge:{name}", lambda: self._judge(name))

    def payers(self) -> list[Payer]:
        """The first that can pay an order does."""
        return self.once("payers", self._payers)

    def mailer(self) -> "Mailer":
        return self.once("mailer", self._mailer)

    def mailbox(self) -> "Mailbox":
        from membrane.intake.imap import Mailbox

        imap = self.settings.imap
        assert imap
        return Mailbox(imap, self.secret("MEMBRANE_IMAP_PASSWORD", "[imap]"), self._tls(imap.ca_file))

    def shopify(self) -> "Admin":
        return self.once("shopify", self._shopify)

    def _source(self, name: str) -> OrderSource:
        orders, zone = self.settings.orders, self.settings.shop.timezone
        if name == "shopify":
            from membrane.tools.refund.shopify import ShopifyOrders

            return ShopifyOrders(self.shopify())
        if name == "sql":
            from membrane.tools.refund.sources.sql import SqlSource

            url = self.secret("MEMBRANE_ORDERS_URL", "[orders] query")
            return self.keep_open(closing(SqlSource(url, orders, zone)))
        from membrane.tools.refund.sources.export import ExportSource

        def current() -> Any:
            return self.source(self.source_name()) if self._orders or orders.file else None

        return ExportSource(self.db, self.home.folder, name.removeprefix("file:"), self.settings, current)

    def _task_database(self) -> "ShopDatabase":
        from membrane.tools.shop_database import ShopDatabase

        rules, variable = self.settings.tasks.database, TASKS_DATABASE
        assert rules
        url = f"sqlite:///{self.home.folder / rules.file}" if rules.file else self.secret(variable, "[tasks.database]")
        return self.keep_open(
            closing(ShopDatabase(url, rules.timeout, "[tasks.database] file" if rules.file else variable))
        )

    def _shopify(self) -> "Admin":
        from membrane.tools.refund.shopify import Admin

        shopify = self.settings.shopify
        if shopify is None:
            raise ConfigError("This case reads its orders from Shopify, which is no longer configured.")
        variable = "SHOPIFY_CLIENT_SECRET" if shopify.client_id else "SHOPIFY_ACCESS_TOKEN"
        return self.keep_open(closing(Admin(shopify, self.secret(variable, "[shopify]"))))

    def _judge(self, name: str | None) -> Judge:
        if self._model is None and name is None:
            return self.embedded_judge()
        from membrane.judges.chat import ChatJudge, openai_model
        from membrane.judges.nearest import Nearest

        models = self.settings.models
        model = self._model or openai_model(str(name), models, self.environ)
        return ChatJudge(model, Nearest(self.embedder()), models.timeout * (models.retries + 1))

    def _payers(self) -> list[Payer]:
        payers: list[Payer] = []
        if self.settings.stripe:
            from membrane.tools.refund.stripe import StripePayer

            payers.append(StripePayer(self.settings.stripe, self.secret("STRIPE_API_KEY", "[stripe]")))
        if self.settings.shopify:
            from membrane.tools.refund.shopify import ShopifyPayer

            payers.append(ShopifyPayer(self.shopify()))
        return [*payers, PayoutList(self.db)]

    def _mailer(self) -> "Mailer":
        from membrane.tools.mail import Outbox, SmtpMailer

        smtp = self.settings.smtp
        if smtp is None:
            return Outbox(self.home.folder / "outbox", self.settings.shop)
        password = self.secret("MEMBRANE_SMTP_PASSWORD", "[smtp] with a username") if smtp.username else ""
        return SmtpMailer(smtp, self.settings.shop, password, self._tls(smtp.ca_file))

    def _tls(self, ca_file: str | None) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=ca_file and self.home.folder / ca_file)
        except OSError as error:
            raise ConfigError(f"ca_file {ca_file!r} can't be used: {error.strerror}.") from None

    def secret(self, variable: str, user: str) -> str:
        if secret := self.environ.get(variable, "").strip():
            return secret
        raise ConfigError(f"{user} needs {variable} in the environment.")

    def once(self, name: str, build: Callable[[], T], *, lasting: bool = False) -> T:
        """Built anew when the home has changed, unless it is `lasting`."""
        parts = self._lasting if lasting else self._current()[1]
        if name not in parts:
            with self._lock:
                if name not in parts:
                    parts[name] = build()
        return cast(T, parts[name])

    def _current(self) -> tuple[Home, dict[str, Any]]:
        """A change to the home discards all that was built from it, so that no part can keep an old rule."""
        with self._renewing:
            home = self._edition[0]
            if self.follows and (latest := home.latest()) is not home:
                self._edition = (latest, {})
                if latest.broken:
                    log.error("Nothing runs alone until this is mended. %s", latest.broken)
            return self._edition
