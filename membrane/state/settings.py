"""The shell's part of `membrane.toml`, as types. Secrets are never in it: connectors get them from the environment."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from membrane.state.base import Frozen, Json, Text
from membrane.state.case import Autonomy
from membrane.state.fields import Address, Currency, Seconds, Target, any_case
from membrane.state.money import Money

SHOP_GRAPHS = ("refund", "support")  # They share each order's story, and a home with no shop has neither.


def _in_minor_units(amounts: dict[str, Decimal]) -> dict[str, Decimal]:
    return {currency: Money.of(amount, currency).amount for currency, amount in amounts.items()}


Amounts = Annotated[dict[Currency, Annotated[Decimal, Field(ge=0)]], AfterValidator(_in_minor_units)]
GraphName = Annotated[str, StringConstraints(pattern="^[a-z][a-z0-9_]*$")]
Port = Annotated[int, Field(ge=1, le=65535)]
Hours = Annotated[float, Field(gt=0, le=87_600)]


class Shop(Frozen):
    name: Text = Field(min_length=1, pattern=r"^[^\r\n]*$")
    email: Address
    timezone: ZoneInfo = ZoneInfo("UTC")


class Mail(Frozen):
    trusted_receiver: str | None = None  # Its name in Authentication-Results, or "microsoft365".
    groups: tuple[Address, ...] = ()  # Lists, besides the shop's own address, through which customers write.
    daily_replies: int = Field(default=10, ge=0)
    acknowledge: bool = False  # Tells whoever must wait for a person, once.
    form_senders: tuple[Address, ...] = ()  # Contact forms, which put the customer in Reply-To.


class Forms(Frozen):
    signed_in: bool = False


class Limits(Frozen):
    """How much a standing rule may move. People are not bound by these."""

    auto_limit: Amounts = Field(default_factory=dict)
    daily_limit: Amounts = Field(default_factory=dict)
    customer_limit: Amounts = Field(default_factory=dict)
    customer_limit_days: int = Field(default=30, ge=1, le=3650)

    @property
    def key(self) -> str:
        """What the operator calls `auto_limit`."""
        return "auto_limit"


class Price(Frozen):
    """For a million tokens."""

    input: Decimal = Field(ge=0)
    output: Decimal = Field(ge=0)


class Tuning(Frozen):
    """How a model is asked. What is None follows from its provider."""

    structured_output: Annotated[Literal["json_schema", "function_calling", "json_mode"], any_case] | None = None
    tool_choice: Annotated[Literal["any", "auto"], any_case] | None = None
    # OpenAI advises this much for a model that reasons, since its reasoning counts too.
    max_tokens: int = Field(default=25_000, ge=1)
    options: Json = Field(default_factory=dict)  # For the provider's LangChain class.


class Models(Tuning):
    small: str | None = None
    strong: str | None = None
    timeout: Seconds = 60
    retries: int = Field(default=2, ge=0, le=5)
    prices: dict[str, Price] = Field(default_factory=dict)  # By the model's name.
    only: dict[str, Tuning] = Field(default_factory=dict)  # Likewise.

    def of(self, name: str) -> Self:
        """With what is set for that model alone."""
        own = self.only.get(name, Tuning())
        return self.changed(own.model_dump(exclude_unset=True)).model_copy(update={"only": {}})

    def changed(self, tuning: Json) -> Self:
        return self.model_copy(update=tuning | {"options": self.options | tuning.get("options", {})})


class Smtp(Frozen):
    host: str
    port: Port | None = None
    security: Annotated[Literal["starttls", "tls", "none"], any_case] | None = None
    username: str | None = None
    oauth: bool = True  # If there is an [oauth] table.
    ca_file: str | None = None
    timeout: Seconds = 20


class Imap(Frozen):
    host: str
    port: Port = 993
    username: str
    oauth: bool = True  # If there is an [oauth] table.
    folder: str = "INBOX"
    sent_folder: str | None = None  # Without it, the one that the server marks as such.
    save_sent: bool | None = None  # Without it, unless the SMTP server is known to save in this mailbox.
    graph: GraphName = "refund"
    since: date | None = None  # Without it, only mail that arrives after the first poll is taken.
    ca_file: str | None = None
    timeout: Seconds = 30


class OAuth(Frozen):
    provider: Annotated[Literal["microsoft", "google"], any_case]
    client_id: str = Field(min_length=1)
    tenant: str = Field(default="organizations", pattern=r"^[\w.-]+$")  # Microsoft's name for the shop.
    cloud: Annotated[Literal["global", "us", "china"], any_case] | None = None  # Microsoft's. Else as `server` shows.
    server: str | None = Field(default=None, pattern="^https://")  # In place of the provider's usual one.
    ca_file: str | None = None


class McpServer(Frozen):
    command: tuple[str, ...] = ()  # It is started in the home's folder, and spoken to over stdio.
    url: str | None = Field(default=None, pattern="^https?://")
    env: tuple[str, ...] = ()  # The variables that the command gets, beyond PATH and the like.
    token_env: str | None = Field(default=None, pattern=r"^\w*(TOKEN|KEY|SECRET)$")  # A bearer token for the url.
    graphs: tuple[GraphName, ...] = Field(min_length=1)
    tools: dict[str, Literal[0, 2, 3]] = Field(min_length=1)  # Each with its tier. Any other is refused.
    writes: tuple[str, ...] = ()  # As TOOL.ARGUMENT: what a task's model may write, and needn't copy.
    timeout: Seconds = 60

    @model_validator(mode="after")
    def _is_reached_one_way(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        return self


class Server(Frozen):
    url: str | None = Field(default=None, pattern="^https?://")  # With it, runs happen there.
    allow_live_without_auth: bool = False


class Inbox(Frozen):
    url: str | None = Field(default=None, pattern="^https?://")  # Where reviewers reach it, for links.


class AlertSettings(Frozen):
    sla_hours: Hours = 4
    escalate_after_hours: Hours = 4  # After the reminder.
    question_days: Annotated[float, Field(gt=0, le=3650)] = 7
    remind: tuple[Address, ...] = ()
    escalate: tuple[Address, ...] = ()
    webhook: bool = False
    announce: bool = False  # Each case that comes to need a person, at once, through the webhook.

    @model_validator(mode="after")
    def _has_somewhere_to_announce(self) -> Self:
        if self.announce and not self.webhook:
            raise ValueError("announce needs webhook = true")
        return self


class Budget(Frozen):
    """What one case's loop may spend before it surrenders."""

    steps: int = Field(default=12, ge=1, le=1000)
    tokens: int = Field(default=150_000, ge=1)
    seconds: float = Field(default=300, gt=0)  # At work, not waiting.
    errors: int = Field(default=3, ge=1)  # Of tools, in a row.
    repeats: int = Field(default=2, ge=1)  # Of one call with the same arguments.
    cost: Decimal | None = Field(default=None, gt=0)


class GraphBudget(Budget):
    graph_steps: int = Field(default=200, ge=1, le=5000)  # Of any graph, besides its loops' own.


class Earned(Frozen):
    target_error: float = Field(default=0.02, ge=0.0001, le=0.5)
    audit_share: float = Field(default=0.1, gt=0, le=1)
    audit_hours: Hours = 72


class Sweep(Frozen):
    seconds: Annotated[float, Field(gt=0, le=86_400)] = 30  # Between two sweeps of `membrane serve`.
    retries: int = Field(default=5, ge=0, le=1000)


class TracingSettings(Frozen):
    mask: bool = True  # Secrets are masked either way.


class Privacy(Frozen):
    """A private graph's text stays on this machine, unless the graph is named here."""

    allow_remote_model: tuple[GraphName, ...] = ()
    allow_traces: tuple[GraphName, ...] = ()
    allow_exports: tuple[GraphName, ...] = ()


class ShellSettings(Frozen):
    autonomy: Annotated[Autonomy, any_case] = "review"
    durability: Annotated[Literal["sync", "exit"], any_case] = "sync"  # When LangGraph saves a run's checkpoints.
    shop: Shop = Shop(name="Membrane", email="agent@membrane.invalid")  # No mail can come from that address.
    mail: Mail = Mail()
    forms: Forms = Forms()
    graphs: dict[GraphName, Target] = Field(default_factory=dict)
    models: Models = Models()
    smtp: Smtp | None = None
    imap: Imap | None = None
    oauth: OAuth | None = None
    mcp: dict[GraphName, McpServer] = Field(default_factory=dict)
    server: Server = Server()
    inbox: Inbox = Inbox()
    alerts: AlertSettings = AlertSettings()
    budget: GraphBudget = GraphBudget()
    earned: Earned = Earned()
    sweep: Sweep = Sweep()
    tracing: TracingSettings = TracingSettings()
    privacy: Privacy = Privacy()
