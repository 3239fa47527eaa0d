"""What a mail asks for, once its reading has been checked, and what the reader was shown."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from membrane.state.base import Frozen, Reason, Text, omitted_if_default
from membrane.state.fields import Typed
from membrane.state.refund.claims import Claim, Item, Missing
from membrane.state.refund.rules import Language

Kind = Literal[
    "remedy",
    "gift",
    "cancel",
    "address",
    "where_order",
    "where_refund",
    "not_theirs",
    "job",
    "question",
    "thanks",
    "spam",
    "other",
    "for_staff",
]
Flag = Literal["safety", "legal", "person", "data"]
Owner = Literal["sender", "other", "unknown", "nobody"]  # Unknown, where the order can't be read or seen.
Deed = Literal["refund", "change_address", "cancel_order", "close_account"]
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
    has_left: bool = omitted_if_default(False)


class SeenRequest(Frozen):
    ref: str  # Of its entry in the order's story.
    order: Text
    state: Text  # Such as "refund of 1 x Mug: approved, and not yet paid".
    clause: str = ""
    units: dict[Text, int] = Field(default_factory=dict)
    is_awaited: bool = False


class View(Frozen):
    """The sender's own orders, as a model may see them, and whose each number is that the mail names."""

    orders: tuple[SeenOrder, ...] = ()
    owners: dict[str, Owner] = Field(default_factory=dict)
    requests: tuple[SeenRequest, ...] = omitted_if_default(())  # Those about the orders that are still open.
    # The keys of those orders that are somebody else's, and of which the sender may have been given something.
    gifts: tuple[Text, ...] = omitted_if_default(())
    # The mail answers a case that refused or dropped something. They were promised a person for that.
    is_an_appeal: bool = omitted_if_default(False)
    follows_an_answer: bool = omitted_if_default(False)  # The case that it answers only told them something.
    # Code has found nothing wrong with the one order that can be meant, so the case waits while the model is down.
    # Otherwise the desk does as it would with no model.
    needs_a_model: bool = True
    has_a_job: bool = omitted_if_default(False)  # Staff have one of the shop's own still to do for the sender.
    has_unreadable: bool = omitted_if_default(False)  # The sender has an order that can't be read, and so isn't shown.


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
    """One thing that a customer asks for."""

    kind: Literal[Kind, "close_account", "take_back", "tracking"]
    order: Text = omitted_if_default("")  # Its key. A new address with none is for the customer's account.
    claim: Claim | None = omitted_if_default(None)  # For a remedy or a cancellation.
    address: NewAddress | Text | None = omitted_if_default(None)  # In its parts, or as a person typed it.
    of: str = omitted_if_default("")  # The entry in the order's story that it takes back, replaces or adds to.
    job: str = omitted_if_default("")  # One of the shop's own.
    tracking: Text = omitted_if_default("")
    query: Text = omitted_if_default("")  # For a question: what to look for in the shop's pages,
    quotes: tuple[Text, ...] = omitted_if_default(())  # and the sentences there that answer it.
    evidence: tuple[Text, ...] = omitted_if_default(())  # The customer's sentences.
    missing: Missing | None = omitted_if_default(None)
    left: Reason | None = omitted_if_default(None)  # Why no lane takes it.
    answered: bool = omitted_if_default(False)  # No lane took it, and a person has written a reply for that.


class Wish(Frozen):
    """An ask that the support desk's model has drafted, or that a reviewer adds. It is not yet checked."""

    type: Deed
    order: Typed = Field(default="", max_length=100)
    clause: Text = ""
    items: tuple[Item, ...] = ()
    address: NewAddress | Annotated[Text, Field(max_length=500)] = ""
    evidence: tuple[Text, ...] = ()  # The refs of the model's look-ups.
    amount: Annotated[Decimal, Field(gt=0)] | None = None  # Only a person sets this, in place of the price.


class Asks(Frozen):
    asks: tuple[Ask, ...]
    language: Language = "en"
    flags: tuple[Flag, ...] = ()


class Invitee(Frozen):
    """A customer, and those of their orders that a request may be about."""

    to: str
    orders: tuple[Text, ...]
