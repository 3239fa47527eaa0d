"""What finance books: each part of each remedy, on the day on which it was given."""

from datetime import datetime
from typing import Literal

from membrane.state.base import Frozen, Text
from membrane.state.money import Money
from membrane.state.proposal import EffectState

# Money that was paid back, store credit, goods sent anew, and money that is promised: for now, or for a return.
Book = Literal["refunds", "credit", "goods", "owed", "awaited"]


class Portion(Frozen):
    """A part of a remedy's amount, in minor units. A fee is below zero."""

    kind: Literal["line", "shipping", "fee", "bonus", "other"]
    amount: int  # With its tax.
    tax: int | None  # None if the record no longer shows it.
    sku: Text = ""
    name: Text = ""  # The product's, or the rule's.
    quantity: int = 0
    is_estimated: bool = False  # The order doesn't show how its tax was split.

    def reversed(self) -> "Portion":
        return self.model_copy(
            update={"amount": -self.amount, "tax": self.tax and -self.tax, "quantity": -self.quantity}
        )


class Booking(Frozen):
    """One remedy as it was given, or as it came back. It says nothing of a person, and so outlives `forget`."""

    book: Book
    at: datetime
    begun_at: datetime
    case: str
    order: Text
    reason: Text
    currency: str
    portions: tuple[Portion, ...]
    payer: str
    reference: Text = ""
    listed_by: str = ""  # The provider that must show it,
    marker: str = ""  # and what it is known by there.

    @property
    def money(self) -> Money:
        return Money(minor=sum(each.amount for each in self.portions), currency=self.currency)

    def reversed(self, at: datetime) -> "Booking":
        back = tuple(each.reversed() for each in self.portions)
        return self.model_copy(update={"at": at, "portions": back, "listed_by": ""})


class Kept(Frozen):
    """What stays of one attempt at a remedy when its case is erased."""

    booking: Booking
    states: tuple[tuple[datetime, EffectState], ...]  # Each that it has had, and when.
