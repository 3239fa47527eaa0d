"""The refund graph's part of `membrane.toml`."""

from decimal import Decimal
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from membrane.state.base import Frozen, Json, Text, omitted_if_default
from membrane.state.fields import Currency, Seconds, any_case
from membrane.state.refund.export_format import ExportFormat
from membrane.state.refund.remedies import OtherRemedy, Remedy
from membrane.state.refund.rules import ClauseId, Country, Rule, Wording
from membrane.state.settings import Amounts, Limits, Port


class Orders(ExportFormat):
    file: str | None = None
    query: str | None = None
    customer_query: str | None = None
    shows_our_refunds: bool | None = None  # Whether staff enter this desk's refunds there. None if nobody has said.

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file and self.query:
            raise ValueError("set either file or query, not both")
        return self


class Clause(Frozen):
    text: Text = Field(min_length=1)  # For the judge.
    refundable: bool = True
    window_days: int | None = Field(default=None, ge=0)  # With none, there is no deadline.
    refund_shipping: bool = False
    needs_approval: bool = False
    needs_return: bool = False
    customer_text: Wording = omitted_if_default("")
    # With none, all. The first is the usual one.
    remedies: tuple[Annotated[Remedy, any_case], ...] = omitted_if_default(())
    keep_percent: Annotated[int, Field(ge=1, le=100)] | None = omitted_if_default(None)  # For whoever keeps the item.
    price_difference: bool = omitted_if_default(False)
    before_shipping: bool = omitted_if_default(False)  # It cancels the order.
    countries: tuple[Country, ...] = omitted_if_default(())  # With none, all.
    # The clause that it replaces in those countries, within its window.
    instead_of: ClauseId | None = omitted_if_default(None)
    needs_photo: bool = omitted_if_default(False)  # Without one, a request needs approval.
    # Whether goods that come back sound can be sold again. With None, unless the clause's name speaks of a fault.
    restock: bool | None = omitted_if_default(None)
    shipping_only: bool = omitted_if_default(False)  # It refunds the shipping of a guaranteed delivery that is late.
    instructions: Wording = omitted_if_default("")  # For a return, such as who pays its postage.
    apology: Wording = omitted_if_default("")  # It opens the letter that grants a remedy.
    label: Wording = omitted_if_default("")  # As a reason to choose on the returns page.


class Job(Frozen):
    """A request of the shop's own, which needs no money and no lane."""

    text: Text = Field(min_length=1)  # For the judge.
    task: Text = ""  # For staff. With none, the reply is all.
    reply: Wording = ""  # For the customer, at once,
    done: Wording = ""  # and once staff have recorded the task.
    needs_order: bool = True
    before_shipping: bool = False
    needs_approval: bool = False

    @model_validator(mode="after")
    def _does_or_says_something(self) -> Self:
        if not (self.task or self.reply):
            raise ValueError("give a task, a reply, or both")
        return self


class FinalSale(Frozen):
    skus: tuple[Text, ...] = ()  # `*` matches anything.
    tags: tuple[Text, ...] = ()
    clauses: tuple[ClauseId, ...] = ("changed_mind",)  # Those that don't cover such goods.


class RemedyLimits(Limits):
    remedy: str

    @property
    def key(self) -> str:
        return f"remedy_limits.{self.remedy}"


class RefundPolicy(Limits):
    policy_version: Text = Field(default="1", pattern=r"^[^#\s]+$")
    clauses: dict[ClauseId, Clause] = Field(default_factory=dict)
    rules: tuple[Rule, ...] = Field(default=(), max_length=500)
    jobs: dict[ClauseId, Job] = Field(default_factory=dict)
    claim_days: int = Field(default=365, ge=1, le=3650)  # For so long, a claim counts among a rule's earlier_claims.
    return_address: Text | None = None
    return_days: int = Field(default=14, ge=0, le=365)  # To send goods back in. With 0, a return never lapses.
    return_addresses: dict[Country, Text] = Field(default_factory=dict)
    order_wide_codes: tuple[Text, ...] = ()  # Discount codes that come off every line alike. `*` matches anything.
    # Added to a window, if delivery is unknown.
    transit_days: Annotated[int, Field(ge=0, le=365)] = omitted_if_default(0)
    final_sale: FinalSale | None = omitted_if_default(None)
    prices: dict[Currency, dict[Text, Annotated[Decimal, Field(ge=0, lt=10**12)]]] = Field(default_factory=dict)
    remedy_limits: dict[Literal[OtherRemedy, "cancel"], Amounts] = Field(default_factory=dict)

    @property
    def terms(self) -> Json:
        """What decides a refund. Autonomy is earned under these, so a change of limits leaves it as it is."""
        terms = self.model_dump(mode="json", include={"policy_version", "clauses", "transit_days", "final_sale"})
        return terms | self.model_dump(mode="json", include={"rules", "claim_days", "jobs"}, exclude_defaults=True)

    @property
    def tests_tags(self) -> bool:
        return bool(self.final_sale and self.final_sale.tags) or any(rule.when.tag for rule in self.rules)

    @property
    def takes_gifts_back(self) -> bool:
        return any(rule.when.gift for rule in self.rules)

    @model_validator(mode="after")
    def _names_its_own_clauses(self) -> Self:
        named = {f"clauses.{name}.instead_of": [c.instead_of] for name, c in self.clauses.items() if c.instead_of}
        named["final_sale.clauses"] = [*self.final_sale.clauses] if self.final_sale else []
        named |= {f"the rule {rule.name!r}": [*rule.when.clause] for rule in self.rules}
        if both := self.jobs.keys() & {*self.clauses, "none"}:
            raise ValueError(f"the job {min(both)} needs a name that no clause has, and that isn't none")
        if len({rule.name.casefold() for rule in self.rules}) < len(self.rules):
            raise ValueError("each rule needs a name of its own")
        for key, names in named.items():
            if unknown := [name for name in names if name not in self.clauses]:
                raise ValueError(f"{key} names {unknown[0]}, which is not one of the clauses")
        return self


class Support(Frozen):
    sources: str | None = None  # A folder of the shop's public pages, from which questions are answered.


class Portal(Frozen):
    """The returns page."""

    url: str = Field(pattern=r"^https?://[^\s/?#]+(/[^\s?#]*)?$")  # Where customers reach this server.
    port: Port | None = None  # With it, the page is served there alone, and nothing else is.
    host: str = "127.0.0.1"
    link_days: int = Field(default=30, ge=1, le=365)
    client_limit: int = Field(default=20, ge=1)  # How many links one network address may ask for in an hour.
    withdrawal: bool = True
    withdrawal_clause: ClauseId = "changed_mind"

    @property
    def page(self) -> str:
        return f"{self.url.rstrip('/').removesuffix('/returns')}/returns"


class Stripe(Frozen):
    account: str | None = Field(default=None, pattern=r"^acct_\w+$")  # A connected one, for a platform's key.
    reverse_transfer: bool = False
    refund_application_fee: bool = False
    api_base: str | None = Field(default=None, pattern="^https?://")
    timeout: Seconds = 15


class Shopify(Frozen):
    store: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*\.myshopify\.com$")
    client_id: str | None = None  # With it, tokens are fetched and renewed. Without it, one is given.
    api_base: str | None = Field(default=None, pattern="^https?://")
    timeout: Seconds = 15


class WooCommerce(Frozen):
    url: str = Field(pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$")  # The shop's own address.
    timeout: Seconds = 30  # A refund waits for its gateway.

    @field_validator("url")
    @classmethod
    def _is_private(cls, url: str) -> str:
        if url.startswith("http:") and urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"):
            raise ValueError("customers' orders would travel unencrypted, so give its https:// address")
        return url
