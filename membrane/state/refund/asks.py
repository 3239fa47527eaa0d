"""What a mail asks for, once its reading has been checked, and what the reader was shown."""

from typing import Literal

from pydantic import Field

from membrane.state.base import Frozen, Reason, Text, added
from membrane.state.refund.claims import Claim, Missing
from membrane.state.refund.settings import Language

Kind = Literal["remedy", "cancel", "address", "where_order", "where_refund", "question", "thanks", "other", "for_staff"]
Flag = Literal["safety", "legal", "person"]
Owner = Literal["sender", "other", "unknown", "nobody"]  # Unknown, where the order can't be read or seen.
MOST_ASKS = 8


class SeenLine(Frozen):
    sku: Text
    name: Text
    quantity: int
    shipped: bool


class SeenOrder(Frozen):
    number: Text
    state: str  # Such as "placed 9 days ago, shipped 7 days ago".
    lines: tuple[SeenLine, ...]


class View(Frozen):
    """The sender's own orders, as a model may see them, and whose each number is that the mail names."""

    orders: tuple[SeenOrder, ...] = ()
    owners: dict[str, Owner] = Field(default_factory=dict)
    needs_a_model: bool = True  # Otherwise, while the model is down, the desk does as it would with none.


class NewAddress(Frozen):
    name: Text = ""
    street: Text
    extra: Text = ""
    postcode: Text
    city: Text
    region: Text = ""
    country: Text = ""  # An ISO code.

    def __str__(self) -> str:
        parts = (self.name, self.street, self.extra, self.city, self.region, self.postcode)
        return ", ".join(filter(None, parts))


class Ask(Frozen):
    kind: Kind
    order: Text = added("")  # Its key.
    claim: Claim | None = added(None)  # For a remedy or a cancellation.
    address: NewAddress | None = added(None)
    query: Text = added("")  # For a question: what to look for in the shop's pages,
    quotes: tuple[Text, ...] = added(())  # and the sentences there that answer it.
    evidence: tuple[Text, ...] = added(())  # The customer's sentences.
    missing: Missing | None = added(None)
    left: Reason | None = added(None)  # Why no lane takes it.


class Asks(Frozen):
    asks: tuple[Ask, ...]
    language: Language = "en"
    flags: tuple[Flag, ...] = ()


class Earlier(Frozen):
    """What the sender's other cases show of one order."""

    awaits_return: bool = False
    is_open: bool = False  # One waits for a person, or is still running.
    was_told: bool = False  # One has lately said where things stand.


class Invitee(Frozen):
    """A customer, and those of their orders that a request may be about."""

    to: str
    orders: tuple[Text, ...]
