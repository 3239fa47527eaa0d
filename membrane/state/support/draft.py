"""The support desk's own data."""

from typing import Literal

from pydantic import Field

from membrane.state.base import Frozen, Text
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


class Draft(Frozen):
    wishes: tuple[Wish, ...] = Field(default=(), max_length=8)
    reply: Text = Field(default="", max_length=4000)
