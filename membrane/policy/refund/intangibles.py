"""Goods whose worth is not in a parcel: a gift card may have been spent, and a download can't be given back."""

import re
from collections.abc import Sequence

from membrane.state.base import Reason
from membrane.state.refund.order import Line, Order

# In the languages that the desk writes. A plastic card travels in a parcel, and can be spent all the same.
_GIFT_CARD = re.compile(
    r"gift[\W_]*(card|certificate|voucher|token)s?(?![a-z]|\W*(holder|box|tin|envelope|sleeve))|\be-?(gift|voucher)\b"
    r"|(?<![a-z])store[\W_]*credit(?![a-z])"
    r"|gutschein|geschenkkarte|(carte|ch[eè]que|bon)s?\W*cadeau|(cadeau|kado)(bon|kaart)|presentkort|gavekort"
    r"|(tarjeta|vale|cheque|carta|buono)\W+(de\W+)?regalo",
    re.IGNORECASE,
)


def is_intangible(line: Line) -> bool:
    return not line.physical or is_a_gift_card(line)


def is_a_gift_card(line: Line) -> bool:
    return names_a_gift_card(line.name) or names_a_gift_card(line.sku)


def names_a_gift_card(text: str) -> bool:
    return bool(_GIFT_CARD.search(text))


def intangible_among(order: Order, units: Sequence[int]) -> list[Reason]:
    """The hold for any such goods among `units`. No status shows that a mailed code has not reached its buyer."""
    names = [line.name for line, count in zip(order.lines, units, strict=True) if count and is_intangible(line)]
    if not names:
        return []
    text = f"{', '.join(dict.fromkeys(names))}: a gift card, or goods that need no parcel. Check that it is unused."
    return [Reason(code="not_physical", text=text)]
