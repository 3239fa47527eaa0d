"""The refund graph's part of `membrane.toml`."""

from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from membrane.state.base import Frozen, Json, Text
from membrane.state.fields import Seconds
from membrane.state.refund.export_format import ExportFormat
from membrane.state.settings import Limits

ClauseId = Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9_]*$", to_lower=True)]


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
    text: Text = Field(min_length=1)
    refundable: bool = True
    window_days: int | None = Field(default=None, ge=0)  # With none, there is no deadline.
    refund_shipping: bool = False
    needs_approval: bool = False
    needs_return: bool = False


class RefundPolicy(Limits):
    policy_version: Text = Field(default="1", pattern=r"^[^#\s]+$")
    clauses: dict[ClauseId, Clause] = Field(default_factory=dict)
    return_address: Text | None = None
    order_wide_codes: tuple[Text, ...] = ()  # Discount codes that come off every line alike. `*` matches anything.

    @property
    def rules(self) -> Json:
        """What decides a refund. Autonomy is earned under these, so a change of limits leaves it as it is."""
        return self.model_dump(mode="json", include={"policy_version", "clauses"})


class Stripe(Frozen):
    api_base: str | None = Field(default=None, pattern="^https?://")
    timeout: Seconds = 15


class Shopify(Frozen):
    store: str = Field(pattern=r"^[a-z0-9][a-z0-9-]*\.myshopify\.com$")
    client_id: str | None = None  # With it, tokens are fetched and renewed. Without it, one is given.
    api_base: str | None = Field(default=None, pattern="^https?://")
    timeout: Seconds = 15
