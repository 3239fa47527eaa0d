"""The whole of `membrane.toml`: the shell's sections, and those of each built-in graph."""

import re
from typing import Self

from pydantic import model_validator

from membrane.state.chart_review.settings import ChartReview
from membrane.state.refund.delivery import Delivery
from membrane.state.refund.settings import Orders, Portal, RefundPolicy, Shopify, Stripe, Support, WooCommerce
from membrane.state.research.settings import Research
from membrane.state.settings import ShellSettings
from membrane.state.tasks.skills import Tasks

_NEED_A_SHOP = {"orders", "refund", "delivery", "support", "portal", "stripe", "shopify", "woocommerce", "smtp", "imap"}


class Settings(ShellSettings):
    orders: Orders = Orders()
    refund: RefundPolicy = RefundPolicy()
    delivery: Delivery = Delivery()
    support: Support = Support()
    portal: Portal | None = None
    stripe: Stripe | None = None
    shopify: Shopify | None = None
    woocommerce: WooCommerce | None = None
    tasks: Tasks = Tasks()
    research: Research = Research()
    chart_review: ChartReview = ChartReview()

    @model_validator(mode="after")
    def _names_a_shop_if_it_needs_one(self) -> Self:
        if "shop" not in self.model_fields_set and (needing := sorted(self.model_fields_set & _NEED_A_SHOP)):
            raise ValueError(f"[shop] is missing, and [{needing[0]}] needs its name and email")
        if self.shopify and self.woocommerce:
            raise ValueError("a home has one store, so give [shopify] or [woocommerce] a home of its own")
        lost = self.delivery.lost_clause
        if "lost_clause" in self.delivery.model_fields_set and lost not in self.refund.clauses:
            raise ValueError(f"delivery.lost_clause names {lost}, which is not one of the clauses")
        return self

    @property
    def is_a_shop(self) -> bool:
        """Whether it has anything to refund. A home may hold only an agent's calls, or a graph of its own."""
        return bool(self.refund.clauses or self.orders.file or self.orders.query or self.shopify or self.woocommerce)

    @property
    def live_connectors(self) -> list[str]:
        """The configured services through which an effect reaches the outside world."""
        named = [name for name in ("stripe", "shopify", "woocommerce", "smtp") if getattr(self, name)]
        named += [f"the MCP server {name}" for name in self.mcp]
        return named + ["the tasks' endpoints"] * bool(self.tasks.endpoints)

    @property
    def users_code(self) -> list[str]:
        return [*self.graphs.values(), *self.tasks.skills, *self.research.tools]

    @property
    def blocked(self) -> tuple[re.Pattern[str], ...]:
        """What no text that a model wrote may hold, in any graph."""
        return self.tasks.blocked
