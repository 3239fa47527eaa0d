from pydantic import Field

from membrane.state.base import Frozen, Text
from membrane.state.refund.asks import MOST_ASKS, Wish


class Draft(Frozen):
    """What the support desk's model would do about a ticket. Code has yet to check and price it."""

    wishes: tuple[Wish, ...] = Field(default=(), max_length=MOST_ASKS)
    reply: Text = Field(default="", max_length=4000)
