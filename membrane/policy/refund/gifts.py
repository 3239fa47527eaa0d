"""Whether somebody who says that they were given an order's goods can show it."""

import re
from collections.abc import Sequence

from membrane.state.base import Reason
from membrane.state.refund.order import Order
from membrane.state.request import Request

UNPROVED = Reason(
    code="gift_unproved",
    text="The sender says that they were given these goods, but anybody can guess an order's number. If you approve, "
    "they learn the goods' names and price. The buyer hears nothing.",
)
_SHORTEST_CODE = 8


def is_proved(order: Order, requests: Sequence[Request]) -> bool:
    """Whether they give the order's gift code, which only its slip has."""
    code = _bare(order.gift_code)
    is_secret = len(code) >= _SHORTEST_CODE and _bare(order.number) not in code
    return is_secret and any(code in _bare(f"{request.subject} {request.text}"[:5000]) for request in requests)


def _bare(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
