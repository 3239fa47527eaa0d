"""The systems that move money. Exactly one of them pays each order."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, Protocol, runtime_checkable

from membrane.state.base import Json
from membrane.state.money import Money
from membrane.state.refund.claims import Payment
from membrane.state.refund.order import Order
from membrane.tools.tiers import Provider

CLOCKS_DIFFER = timedelta(hours=1)  # By so much, a provider's clock may be behind ours.


class Made(NamedTuple):
    """A refund as its provider shows it. A restored database may know nothing of it, even if it is ours."""

    effect: str  # Our marker. Empty on anybody else's.
    case: str  # Empty if the provider doesn't have it.
    order: str  # Its number or, at Stripe, the payment intent's id, or else the charge's.
    money: Money
    at: datetime
    reference: str  # The provider's id for the refund.


def was_paid_at_stripe(order: Order) -> bool:
    """Whether its payment reference is a payment intent or a charge of any kind."""
    return bool(re.fullmatch(r"(pi|ch|py)_\w+", order.payment_reference))


class Payer(Provider, Protocol):
    name: str

    def pays(self, order: Order) -> bool: ...

    def payment(self, order: Order) -> Payment | None:
        """The order's payment, refunds and disputes as they are now. None if this payer can't know."""

    def made_since(self, moment: datetime, *, by_anybody: bool = False) -> list[Made]:
        """The refunds that it has paid for us, or `by_anybody`, and that have not failed. Raises `Outage`."""


@runtime_checkable
class Store(Payer, Protocol):
    """A payer that is the shop's platform too. What it can't do goes on the work list."""

    def deeds(self) -> Mapping[str, Provider]:
        """What it can do beside a refund: any other remedy, `cancel_order`, `change_address` or `record_refund`."""

    def variants(self, payment: str, skus: Sequence[str]) -> Json:
        """For each SKU of that order, the ids of its `own` variant and of the `others`, as far as they are in stock."""
