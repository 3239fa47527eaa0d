"""The support desk's own data."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import Field

from membrane.state.base import Frozen, Text, added
from membrane.state.refund.claims import Item

Deed = Literal["refund", "change_address", "cancel_order", "close_account"]


class Wish(Frozen):
    """One action, as a model or a person drafts it. Code checks and prices it."""

    type: Deed
    order: Text = Field(default="", max_length=100)
    clause: Text = ""
    items: tuple[Item, ...] = ()
    address: Text = Field(default="", max_length=500)
    evidence: tuple[Text, ...] = ()  # The refs of tool results.
    amount: Annotated[Decimal, Field(gt=0)] | None = added(None)  # Only a person sets this, in place of the price.


class Draft(Frozen):
    wishes: tuple[Wish, ...] = Field(default=(), max_length=8)
    reply: Text = Field(default="", max_length=4000)
    outdated: bool = added(False)  # The reply was written for more actions than are left.
