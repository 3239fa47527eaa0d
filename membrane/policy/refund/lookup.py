"""What the lanes know of the world during one pass over one mail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from zoneinfo import ZoneInfo

from membrane.policy.refund.actions import READ_ORDER, READ_STORY
from membrane.policy.refund.delivery import Outlook
from membrane.policy.refund.rules import Rulebook
from membrane.state.base import Json
from membrane.state.proposal import Fact
from membrane.state.refund.asks import Ask
from membrane.state.refund.claims import History, OrderFacts
from membrane.state.refund.delivery import Delivery
from membrane.state.refund.order import Order
from membrane.state.refund.settings import RefundPolicy
from membrane.state.refund.story import Story


@dataclass(kw_only=True)
class Lookup:
    """`observe` gives every fact. An order is read once, so that all of the mail's asks see it alike."""

    observe: Callable[..., Fact]
    policy: RefundPolicy
    zone: ZoneInfo
    arrived: datetime
    promises: Delivery = field(default_factory=Delivery)
    orders: dict[str, Fact] = field(default_factory=dict)  # Those that have been read, by key.
    _ways: dict[str, Json] = field(default_factory=dict)  # Further arguments with which to read some of them.

    def read(self, key: str) -> Fact:
        if key not in self.orders:
            self.orders[key] = self.observe(READ_ORDER, number=key, **self._ways.get(key, {}))
        return self.orders[key]

    def read_anew(self, key: str, *, without: Sequence[str], gift: bool) -> None:
        """From now on `without` the requests that are being replaced, and for a `gift`'s recipient."""
        self._ways[key] = {name: value for name, value in (("without", without), ("gift", gift)) if value}
        self.orders.pop(key, None)

    def facts(self, key: str) -> OrderFacts | None:
        """None if the order can't be read."""
        found = self.read(key).value
        return None if "problem" in found else OrderFacts(**found)

    def story(self, key: str) -> Story:
        return Story(**self.observe(READ_STORY, number=key).value)

    def story_of_request(self, ask: Ask) -> Fact:
        """Only the entries of the earlier case that the ask is about."""
        return self.observe(READ_STORY, number=ask.order, of=ask.of.partition(":")[0])

    def outlook(self, order: Order) -> Outlook:
        return Outlook(order=order, promises=self.promises, now=self.arrived, zone=self.zone)

    def rulebook(self, order: Order, history: History, arrived: datetime) -> Rulebook:
        return Rulebook(policy=self.policy, order=order, arrived=arrived, zone=self.zone, earlier=history.earlier)
