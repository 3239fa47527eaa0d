"""A shop's rules: `[[refund.rules]]`. Each has tests, and changes a clause's terms for the goods that pass them all."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from membrane.state.base import Frozen, Json, Text, omitted_if_default
from membrane.state.fields import as_typed
from membrane.state.refund.remedies import Remedy
from membrane.state.settings import Amounts

T = TypeVar("T")

ClauseId = Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9_]*$", to_lower=True)]
Country = Annotated[str, StringConstraints(pattern="^[A-Za-z]{2}$", to_upper=True)]  # ISO 3166's code, or EU.
Language = Literal["en", "de", "fr", "es", "it", "nl"]
Wording = Text | dict[Language, Text]
AnyOf = Annotated[tuple[T, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
TypedRemedy = Annotated[Remedy, as_typed]
Days = Annotated[int, Field(ge=0, le=36_500)]
Percent = Annotated[float, Field(ge=0, le=100)]


class When(Frozen):
    """A test that is left out always passes. Of a list, any one will do."""

    clause: AnyOf[ClauseId] = ()
    remedy: AnyOf[TypedRemedy] = ()
    country: AnyOf[Country] = ()
    outside: AnyOf[Country] = ()  # The order went to none of these.
    method: AnyOf[Text] = ()  # Of shipping.
    sku: AnyOf[Text] = ()  # `*` matches anything.
    tag: AnyOf[Text] = ()  # The product's, or the order's.
    placed_from: date | None = None
    placed_until: date | None = None
    after_days: Days | None = None  # They ask later than that, counted as a window is.
    value_under: Amounts = Field(default_factory=dict)  # What one unit cost.
    value_from: Amounts = Field(default_factory=dict)
    order_under: Amounts = Field(default_factory=dict)  # What all of the order's goods cost.
    order_from: Amounts = Field(default_factory=dict)
    earlier_claims: Annotated[int, Field(ge=1)] | None = None  # At least so many, with its clause and remedy.
    gift: bool | None = None  # The claim is a recipient's, and not the buyer's.

    @model_validator(mode="after")
    def _can_pass(self) -> Self:
        if self.placed_from and self.placed_until and self.placed_from > self.placed_until:
            raise ValueError("placed_from is after placed_until")
        return self


class Rule(Frozen):
    name: Text = Field(min_length=1, max_length=200, pattern=r"^[^\r\n]*$")
    label: Wording = ""  # What a customer's letter calls it, if not by its name.
    source: Text = ""  # The sentence of the shop's policy that it stands for.
    when: When = When()
    # These are a clause's own keys.
    refundable: bool | None = None
    window_days: Days | None = None
    refund_shipping: bool | None = None
    needs_approval: bool | None = None
    needs_return: bool | None = None
    needs_photo: bool | None = None
    remedies: Annotated[AnyOf[TypedRemedy], Field(min_length=1)] | None = None
    keep_percent: Annotated[int, Field(ge=1, le=100)] | None = None
    price_difference: bool | None = None
    customer_text: Wording | None = None
    instructions: Wording | None = None
    # Only a rule has these.
    until: date | None = None  # A request is in time up to this day, or to the end of its window if that is later.
    send_until: date | None = None  # Goods may be sent up to this day, or for `return_days` if that is longer.
    fee: Amounts | None = None  # Once for a request.
    label_fee: Amounts | None = None  # Likewise, but only once staff have attached a label to the return.
    fee_percent: Percent | None = None
    shipping_at_most: Amounts | None = None  # So much of the shipping is refunded, as where express cost more.
    bonus_percent: Percent | None = None  # On store credit.
    together: bool | None = None  # The goods that it matches are a bundle, and come back as one.
    free_gift: Literal["review", "keep", "deduct"] | None = None  # If goods that cost nothing are not sent back.

    @property
    def sets(self) -> Json:
        return {key: value for key, value in self if value is not None and key not in _ABOUT_ITSELF}

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.sets or self.when.gift):
            raise ValueError(f"the rule {self.name!r} sets nothing")
        return self


_ABOUT_ITSELF = ("name", "label", "source", "when")


class Adjustment(Frozen):
    """What a rule takes off a remedy, or adds to it. A deduction is below zero."""

    rule: Text
    label: Text = omitted_if_default("")  # In the customer's language.
    percent: float | None = omitted_if_default(None)
    lines: tuple[int, ...] = omitted_if_default(())  # For each of the order's lines,
    once: int = omitted_if_default(0)  # or for the whole request.
    of_shipping: bool = omitted_if_default(False)  # It comes off that, and so is borne by the parcel that has that.
    of_a_label: bool = omitted_if_default(False)

    @property
    def charge(self) -> str:
        """A name for its rule's `fee` or `label_fee`, each of which a request bears once. Empty for anything else."""
        if not self.once or self.of_shipping:
            return ""
        return f"{self.rule}\nlabel" if self.of_a_label else self.rule

    @property
    def amount(self) -> int:
        return sum(self.lines) + self.once

    def named(self, *, for_the_customer: bool = False) -> str:
        name = self.label if for_the_customer and self.label else self.rule
        return name if self.percent is None else f"{name} ({self.percent:g}%)"


def bonus_in(adjustments: Iterable[Adjustment]) -> int:
    """What they add. That is the shop's own money, and no part of what the order cost."""
    return sum(max(each.amount, 0) for each in adjustments)
