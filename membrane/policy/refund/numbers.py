"""Which order a request is about."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from membrane.state.base import Reason
from membrane.state.refund.asks import Owner
from membrane.state.refund.claims import Missing
from membrane.state.refund.order import order_key
from membrane.state.request import Request

_NUMBER = r"(?:[a-z]{1,6}[-._]?){0,2}\d[a-z0-9]{0,20}(?:-(?:[a-z]{0,6}\d[a-z0-9]{0,11}|[a-z]{1,2}(?![a-z]))){0,3}"
_ORDER = r"order|bestellung|bestellnummer|bestellnr|commande|pedido|ordine|bestelling|заказа?|订单号?|注文番号"
_FILLER = r"no|nr|num|number|nummer|numéro|número|id|ref|reference|is|was|n°"
_GAP = r"[\s.:#-]{0,4}"
_MARKED = re.compile(rf"(?:#|(?<![a-z])(?:{_ORDER})(?:{_GAP}(?:{_FILLER})(?![a-z])){{0,3}}){_GAP}({_NUMBER})")
# Not part of an amount, a date, a time or an address.
_BARE = re.compile(
    rf"(?<![a-z0-9$€£¥@/.,:-])({_NUMBER})(?![a-z0-9%@/-]|[.,:]\d| ?(?:[$€£¥]|dollar|euro|pound|yen|usd|eur|gbp))"
)
_ADDRESS = re.compile(r"\b(?:apt|apartment|flat|suite)\.? ?#? ?\d+")
_GIFT = re.compile(
    r"\b(gift\w*|presents?|was given|(gave|bought|got|sent) me|for my birthday|secret santa|\w*geschenk\w*|cadeaux?"
    r"|offerte?|regal\w+|kado\w*|cadeautje|gekregen)\b",
    re.IGNORECASE,
)
_SHORTEST = 3  # Below this, a number only counts if it is the sender's order: "I want to order 2 more".
_MOST = 50  # Each candidate costs a look-up.

OTHER_CUSTOMER = Reason(code="other_customer", text="The sender is not the order's customer.")


@dataclass(frozen=True)
class Mentions:
    marked: tuple[str, ...]  # Said to be an order's number.
    bare: tuple[str, ...] = ()  # Could be any number, so it counts only if it is one of the sender's orders.
    typed: str | None = None  # A form's whole field. If it is an order's number, nothing else counts.
    of_a_gift: bool = False  # It speaks of one. Then a bare number may be from a gift's slip.

    def named(self, owners: Mapping[str, Owner]) -> list[str]:
        """Those that are taken for orders' numbers, given whose each is."""
        bare = [number for number in (self.typed, *self.bare) if number and owners.get(number) == "sender"]
        if self.of_a_gift and not (self.marked or bare):
            bare = [number for number in self.bare if owners.get(number) == "other"]
        return [*dict.fromkeys((*self.marked, *bare))]

    @property
    def all(self) -> set[str]:
        return {*self.marked, *self.bare, *filter(None, [self.typed])}


def mentions(request: Request) -> Mentions:
    if typed := request.fields.get("order"):
        found = mentions_in(f"order {typed}")
        return Mentions(
            found.marked or (order_key(typed),), found.bare, order_key(typed), speaks_of_a_gift(request.text)
        )
    return mentions_in(f"{request.subject}\n;{request.text}")


def mentions_in(text: str) -> Mentions:
    text = unicodedata.normalize("NFKC", text).casefold()
    text = _ADDRESS.sub(";", text)
    marked = list(dict.fromkeys(_MARKED.findall(text)))[:_MOST]
    bare = [number for number in _BARE.findall(text) if len(number) >= _SHORTEST]
    bare += [number for number in marked if len(number) < _SHORTEST]
    marked = [number for number in marked if len(number) >= _SHORTEST]
    return Mentions(tuple(marked), tuple(dict.fromkeys(bare))[:_MOST], of_a_gift=speaks_of_a_gift(text))


def speaks_of_a_gift(text: str) -> bool:
    return bool(_GIFT.search(text))


def pick_order(said: Sequence[Mentions], owners: Mapping[str, Owner]) -> str | Missing | Reason | None:
    """The order's key, from the latest message that names one. None when no message does."""
    for message in reversed(said):
        named = [number for number in message.named(owners) if owners[number] != "nobody"]
        if message.typed and owners[message.typed] != "nobody":
            named = [message.typed]
        if len(named) > 1:
            return Reason(code="several_orders", text=f"The request names several orders: {', '.join(named)}.")
        if named:
            return OTHER_CUSTOMER if owners[named[0]] == "other" else named[0]
        if message.marked:
            return Missing(fields=("order",))
    return None
