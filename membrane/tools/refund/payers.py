"""The systems that move money. Exactly one of them pays each order."""

from typing import Protocol

from membrane.state.refund.claims import Payment
from membrane.state.refund.order import Order
from membrane.tools.tiers import Provider


class Payer(Provider, Protocol):
    name: str

    def pays(self, order: Order) -> bool: ...

    def payment(self, order: Order) -> Payment | None:
        """The order's payment, refunds and disputes as they are now. None if this payer can't know."""
