"""Goods whose worth is not in a parcel: a gift card may have been spent, and a download can't be given back."""

import re
from collections.abc import Sequence

from membrane.state.base import Reason
from membrane.state.refund.order import Line, Order

# In the languages that the desk writes. A plastic card travels in a parcel, and can be spent all the same.
_GIFT_CARD = re.compile(
    r"(gift[\W_]*(card|certificate|token|code|coupon)|voucher)s?(?![a-z]|\W*(holder|box|tin|envelope|sleeve))"
    r"|\be-?gift\b|(?<![a-z])(store|shop|shopping)[\W_]*credit(?![a-z])|pre-?paid[\W_]*card"
    r"|gutschein|guthaben|(geschenk|wert)(karte|bon|code)|presentkort|gavekort"
    r"|(carte|ch[eè]que|bon|code)s?\W*(cadeau|d.achat)|carte\W*prépayée"
    r"|(cadeau|kado|waarde|tegoed|geschenk)(bon|kaart|cheque)"
    r"|(tarjeta|vale|bono|cheque|cupón|carta|buono)\W+(d[ei]\W+)?(regalo|compra|acquisto|spesa|prepag)",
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
