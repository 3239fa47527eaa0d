"""What a customer can be given for their goods. A new one needs its name and row here, and templates."""

from dataclasses import dataclass
from typing import Literal

OtherRemedy = Literal["replacement", "exchange", "store_credit"]  # Staff give these, unless the order's store can.
Remedy = Literal["refund", OtherRemedy]


@dataclass(frozen=True, kw_only=True)
class RemedyKind:
    label: str  # As a reviewer's choice.
    headline: str  # On the button that grants it, with `{money}`.
    action: str  # What is done, for the card. It may use `{money}`, `{order}`, `{customer}`, `{goods}` and `{wanted}`.
    sends_goods: bool = False  # It gives back no money.
    swaps: bool = False  # The customer names other goods, and always sends theirs back first.
    may_be_unasked: bool = False  # A customer who names no remedy may be given it.


REMEDIES: dict[Remedy, RemedyKind] = {
    "refund": RemedyKind(
        label="Refund",
        headline="Refund {money}",
        action="Refund {money} of order {order} to its original payment",
        may_be_unasked=True,
    ),
    "replacement": RemedyKind(
        label="Replacement",
        headline="Send a replacement worth {money}",
        action="Send {goods} again, free of charge, for order {order}",
        sends_goods=True,
        may_be_unasked=True,
    ),
    "exchange": RemedyKind(
        label="Exchange",
        headline="Exchange goods worth {money}",
        action="Exchange {goods} of order {order} for {wanted}",
        sends_goods=True,
        swaps=True,
    ),
    "store_credit": RemedyKind(
        label="Store credit",
        headline="Give {money} of store credit",
        action="Give {customer} {money} of store credit for order {order}",
    ),
}
OTHER_REMEDIES = tuple(name for name in REMEDIES if name != "refund")
IN_GOODS = tuple(name for name, kind in REMEDIES.items() if kind.sends_goods)
IN_MONEY = tuple(name for name, kind in REMEDIES.items() if not kind.sends_goods)
SWAPS = tuple(name for name, kind in REMEDIES.items() if kind.swaps)
