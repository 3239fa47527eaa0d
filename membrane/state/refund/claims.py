"""The refund desk's own data."""

from datetime import date
from itertools import zip_longest
from typing import Annotated, Literal

from pydantic import Field, field_serializer

from membrane.state.base import Frozen, Json, Reason, Text, omitted_if_default
from membrane.state.fields import Typed, as_typed
from membrane.state.proposal import Change
from membrane.state.refund.order import Order
from membrane.state.refund.remedies import Remedy
from membrane.state.refund.rules import Adjustment, Language, TypedRemedy


class Item(Frozen):
    sku: Typed = Field(min_length=1, max_length=500, description="The SKU of one of the order's lines.")
    quantity: int = Field(default=1, ge=1, le=1_000_000, description="How many units.")


class FurtherClaim(Frozen):
    """Other goods of the same order, which a form asks about for another reason."""

    reason: Text = Field(max_length=200)
    items: tuple[Item, ...] = Field(min_length=1, max_length=1000)
    remedy: TypedRemedy | None = None
    wanted: Text | None = Field(default=None, max_length=200)
    keep: bool | None = None


class RefundForm(Frozen):
    """What a form may say beyond its id, sender and text."""

    order: Typed | None = Field(default=None, max_length=100, description="The order's number.")
    reason: Text | None = Field(default=None, max_length=200, description="The id of a policy clause.")
    items: tuple[Item, ...] = Field(default=(), max_length=1000, description="None means the whole order.")
    remedy: TypedRemedy | None = Field(default=None, description="What the customer wants. Else the clause's first.")
    wanted: Text | None = Field(default=None, max_length=200, description="For an exchange: the size or colour.")
    keep: bool | None = Field(default=None, description="They keep the goods, for the clause's share of the price.")
    also: tuple[FurtherClaim, ...] = Field(default=(), max_length=7, description="Other items, for other reasons.")
    replaces: Text | None = Field(default=None, max_length=200, description="Set by the returns page.")
    person: bool | None = Field(default=None, description="They want a person to look at it.")
    danger: bool | None = Field(default=None, description="Somebody was hurt, or the goods are dangerous.")
    language: Annotated[Language, as_typed] | None = Field(default=None, description="Of the replies. Else detected.")


class Claim(Frozen):
    """A clause and the items to be priced under it, and on whose word."""

    source: Literal["form", "chat", "person"]
    clause: str
    items: tuple[Item, ...] = ()  # Empty means all that is left of the order.
    evidence: tuple[Text, ...] = ()
    unread: bool = False  # The customer has said more since their form, and no judge has read it.
    amount: int | None = None  # Only a person sets this, in place of the price.
    reply: Text | None = None  # Only a person sets this, in place of the template's own words.
    wishes: tuple[Remedy, ...] = omitted_if_default(())  # Those that the customer accepts, the preferred first.
    part: bool = omitted_if_default(False)  # They keep the goods, and want some of the price.
    wanted: Text = omitted_if_default("")  # For an exchange: the other size or colour, in their words.
    overrules: bool = omitted_if_default(False)  # A person makes an exception, so the policy's no is only a warning.
    goods: Literal["", "keep", "return", "back"] = omitted_if_default("")  # A person's word, in place of the clause's.
    pleads: bool = omitted_if_default(False)  # For an exception. Then no denial goes out unseen.
    gift: bool = omitted_if_default(False)  # It is made by whoever was given the goods.


class Missing(Frozen):
    """What the customer must tell us before the case can go on."""

    fields: tuple[Literal["order", "reason", "items", "address", "details", "remedy"], ...]


class OurRefund(Frozen):
    """A refund, or another remedy, in our own ledger that has reached a provider, or still may."""

    effect: str
    case: str
    order: Order  # As it was then. Of a case that was forgotten, only its number and payment are left.
    same_source: bool = True
    amount: int
    lines: dict[str, int]  # Its units, by each line's key.
    remedy: Remedy = "refund"
    shipping: bool
    outside: int  # What had gone back by other hands when it was proposed.
    settled: bool
    failed: bool = False
    gift: bool = False  # It went to a gift's recipient.
    unsent: bool = False  # No source can know of it: it isn't exported yet, or staff gave it as credit.


class ProviderRefund(Frozen):
    marker: str | None  # One of our effects' ids, if we made it.
    amount: int
    settled: bool


class StoreReturn(Frozen):
    """A return that staff or another app made in Shopify. It is settled there, and not by this desk."""

    text: Text  # For a person.
    skus: tuple[Text, ...] = ()  # Empty if it may be of any line.


Readdressing = Literal["in_its_country", "in_its_town", "never"]


class InStore(Frozen):
    """What its store shows of an order that bears on what can be done with it there."""

    name: str = omitted_if_default("")  # The store's, if it still changes an order whose refund finance has to pay.
    mails_refunds: bool = omitted_if_default(False)  # It tells the customer of each refund itself.
    readdressing: Readdressing | None = omitted_if_default(None)  # How far it can be sent elsewhere, if the store says.
    returns: tuple[StoreReturn, ...] = omitted_if_default(())
    no_credit: Text = omitted_if_default("")  # Why Shopify can't be asked for store credit.
    uncaptured: bool = omitted_if_default(False)  # Its payment was authorised, and none of it has been taken.
    town: Text = omitted_if_default("")  # Of its shipping address,
    province: Text = omitted_if_default("")  # and Shopify's code for that, if the country has such codes.


class Payment(Frozen):
    """An order's payment, as a live provider shows it. Failed refunds are left out."""

    collected: int
    refunds: tuple[ProviderRefund, ...] = ()
    disputed: bool = False
    problem: Reason | None = None  # Why it can't be refunded as the order's payment.
    by_hand: bool = False  # The provider only records this payment, and can't move its money.
    tenders: tuple[Text, ...] = ()  # Each means of payment with its amount, in the order in which they are repaid.
    in_store: InStore | None = omitted_if_default(None)


class History(Frozen):
    """What has gone back on an order, apart from the case that asks."""

    payer: str  # The one system that moves this order's money.
    outside: int = 0  # Refunded by other hands.
    ours: int = 0  # Refunded, or being refunded, by our other cases.
    settled: int = 0  # How much of those two is confirmed.
    units: tuple[int, ...]  # Taken by our other cases, for each line.
    shipping: bool = False
    disputed: bool = False
    problem: Reason | None = None
    collected: int | None = None  # What the provider shows as paid, where the order's own figures can't be taken.
    tenders: tuple[Text, ...] = ()  # The provider's, if there are several.
    namesakes: int = 0  # Reserved under its number beyond `ours`: by goods sent anew, or by another store.
    unplaced: bool = False  # Units that were refunded match none of the order's present lines.
    doubts: tuple[Reason, ...] = ()  # Why these figures may be wrong.
    remedied: bool = omitted_if_default(False)  # Some units have had another remedy than a refund.
    planned: int = omitted_if_default(0)  # How much of `ours` is from an earlier ask of the same mail.
    in_store: InStore | None = omitted_if_default(None)  # Only for an order that was read from its store.
    promised: tuple[int, ...] = omitted_if_default(())  # For each line, what other cases are to pay for on its return.
    answered: dict[Text, int] = omitted_if_default({})  # Units that the customer has since asked for on the page.
    shelved: dict[Text, int] = omitted_if_default({})  # Units that have come back, and for which nothing stands.
    overruled: tuple[str, ...] = omitted_if_default(())  # The cases whose requests staff had cut down or ended.
    # The clause and remedy of each of the customer's earlier claims, on any order. Only read if a rule counts them.
    earlier: tuple[tuple[str, str], ...] = omitted_if_default(())
    charged: tuple[str, ...] = omitted_if_default(())  # The rules whose one fee an earlier ask of the mail has borne.
    gifted: int = omitted_if_default(0)  # How much of `ours` went to a gift's recipient. The buyer isn't told of it.
    gifted_units: tuple[int, ...] = omitted_if_default(())  # The same for `units`.

    @property
    def store(self) -> str:
        """Whose tools change the order, and send its goods anew."""
        return (self.in_store and self.in_store.name) or self.payer

    @property
    def taken(self) -> list[int]:
        """For each line, the units that no new claim can have."""
        return [sum(each) for each in zip_longest(self.units, self.promised, fillvalue=0)]


class OrderFacts(Frozen):
    """An order as it was read, and what has gone back on it."""

    order: Order
    history: History
    voids_grant: bool = omitted_if_default(False)  # It shows that what the asking case has been granted is wrong.

    @field_serializer("order")
    def _without_its_refunds(self, order: Order) -> Json:
        """The source's own sum of refunds grows when it learns of ours, so only `history` speaks of them."""
        return order.model_dump(mode="json", exclude={"refunded", "refunds_unknown", "doubt"})


class Refund(Frozen):
    """A priced claim."""

    amount: int
    units: tuple[int, ...]
    prices: tuple[int, ...]  # What those units cost, for each line.
    shipping: int
    remedy: Remedy = omitted_if_default("refund")
    share: str = omitted_if_default("")  # If the amount is only a part of the price: how the policy sets it.
    holds: tuple[Reason, ...] = ()
    readings: tuple[Change, ...] = ()  # What the units would cost if a discount or tax fell on other lines.
    adjustments: tuple[Adjustment, ...] = omitted_if_default(())  # They are part of `amount`.
    together: tuple[tuple[int, ...], ...] = omitted_if_default(())  # Lines whose goods must come in one parcel.
    label_fee: Adjustment | None = omitted_if_default(None)  # It comes off later, if they are sent a label.


class Denial(Frozen):
    reason: Reason
    last_day: date | None = None  # If it was too late.
    offered: tuple[Remedy, ...] = ()  # If they can have another remedy.
    holds: tuple[Reason, ...] = ()
