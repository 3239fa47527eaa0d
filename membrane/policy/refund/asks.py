"""From a model's reading of a mail to its asks. Nothing is taken on trust, and no sentence may be passed over."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pydantic import ValidationError

from membrane.policy.refund.clauses import NO_CANCELLING, cancelling
from membrane.policy.refund.copying import LONGEST, in_their_words, is_in_their_words, new_address, skips_a_number
from membrane.policy.refund.numbers import OTHER_CUSTOMER, mentions
from membrane.policy.refund.reading import NO_CLAUSE, FollowingAsk, MailReading, numbered
from membrane.policy.sentences import words_of
from membrane.state.base import Json, Reason
from membrane.state.refund.asks import MOST_ASKS, Ask, Asks, SeenOrder, SeenRequest, View
from membrane.state.refund.claims import Claim, Item, Missing
from membrane.state.refund.order import order_key, serial
from membrane.state.refund.remedies import SWAPS
from membrane.state.refund.settings import RefundPolicy
from membrane.state.request import Request
from membrane.state.verdict import Verdict

NOT_A_REFUND = Reason(code="not_a_refund_request", text="It is about a charge or the account.")
UNREAD = Reason(code="sentence_unread", text="The model's reading says nothing of this.")
_FOR_STAFF = Reason(code="no_lane", text="The desk has no rule for this request.")
_UNSURE = Reason(code="low_confidence", text="The model has low confidence in its answer.")
_NO_CLAUSE = Reason(code="insufficient_evidence", text="The model could not tell which clause applies.")
_UNREADABLE = Reason(code="unreadable_order", text="The order that the mail names can't be read.")
_OTHER_ORDER = Reason(code="order_unclear", text="The mail names one order, and the model took another.")
_NOT_THANKS = Reason(code="insufficient_evidence", text="It may be more than thanks.")
_MAY_BE_SPAM = Reason(code="may_be_spam", text="The model takes it for spam, but it may be a customer's.")
_HALF_AN_ADDRESS = Reason(code="address_unclear", text="The model left a number out of the address.")
_HAS_LEFT = Reason(code="already_shipped", text="They want it sent elsewhere, but the order has been shipped.")
_ADDS = Reason(code="adds_to_a_request", text="The customer says more about an open request than a rule can act on.")
_ONLY_A_PART = Reason(code="takes_back_a_part", text="The customer takes back only a part of an open request.")
_FLAWED = "inconsistent_verdict"


class _Flaw(Exception):
    """The reading can't be true, so none of it is used."""


def check(verdict: Verdict, requests: Sequence[Request], view: View, policy: RefundPolicy) -> Asks | Reason:
    try:
        said = MailReading.model_validate(verdict.output)
    except ValidationError:
        return Reason(code="malformed_output", text="The model's answer does not fit the schema.")
    words = dict(enumerate(words_of(requests), 1))
    cited = {number for ask in said.asks for number in ask.sentences}
    try:
        if invented := {*cited, *said.no_request} - words.keys():
            raise _Flaw(f"cites sentence {min(invented)}, which does not exist")
        asks = _Checker(requests, view, policy, words).asks(said.asks)
    except _Flaw as flaw:
        asks = [Ask(kind="for_staff", left=Reason(code=_FLAWED, text=f"The model's answer {flaw}."))]
    else:
        if unread := tuple(text for number, text in words.items() if number not in {*cited, *said.no_request}):
            asks.append(Ask(kind="for_staff", evidence=unread, left=UNREAD))
    language = "en" if said.language == "other" else said.language
    return Asks(asks=tuple(asks), language=language, flags=tuple(dict.fromkeys(said.flags)))


def only(kind: str, read: Asks) -> bool:
    """Whether the mail is nothing but that, and has no flag."""
    return not read.flags and all(ask.kind == kind and ask.left in (None, NOT_A_REFUND) for ask in read.asks)


def to_ask_first(read: Asks) -> Missing | None:
    """What the customer can add. If a person is needed in any case, that person asks."""
    if read.flags or any(ask.left for ask in read.asks):
        return None
    fields = dict.fromkeys(field for ask in read.asks if ask.missing for field in ask.missing.fields)
    return Missing(fields=tuple(fields)) if fields else None


def summary(read: Asks) -> str:
    kinds = [ask.kind + (f" ({ask.left.text})" if ask.left else "") for ask in read.asks]
    return f"The asks: {', '.join(kinds)}."


def lane_of(read: Asks) -> str:
    """How the reading counts in the metrics."""
    doubts = {ask.left.code for ask in read.asks if ask.left}
    if doubts & {_FLAWED, UNREAD.code, _OTHER_ORDER.code, _HALF_AN_ADDRESS.code}:
        return "rejected"
    return "unknown" if doubts & {_UNSURE.code, _NO_CLAUSE.code} or to_ask_first(read) else "passed"


@dataclass(frozen=True)
class _Checker:
    requests: Sequence[Request]
    view: View
    policy: RefundPolicy
    words: dict[int, str]

    def asks(self, said: Sequence[FollowingAsk]) -> list[Ask]:
        wanted = [ask for ask in said if ask.kind != "thanks" or ask.bearing != "none"]
        if not wanted:
            return [self._thanks(said)]
        if all(ask.kind == "spam" for ask in wanted):
            return [self._spam(wanted)]
        asks = list(dict.fromkeys(each for ask in wanted for each in self._each_order(ask)))
        if len(asks) > MOST_ASKS:
            raise _Flaw(f"has more than {MOST_ASKS} asks")
        theirs = {key for key in self._named if self.view.owners.get(key) == "sender"}
        overlooked = theirs - {ask.order for ask in asks}
        return [
            ask.model_copy(update={"left": _OTHER_ORDER}) if overlooked and ask.order not in ("", *theirs) else ask
            for ask in asks
        ]

    def _thanks(self, said: Sequence[FollowingAsk]) -> Ask:
        """Only what can't hide a request closes with nobody having seen it."""
        first, *more = self.requests
        plain = not (more or first.attachments or first.cut_short or re.search("[?？]", first.text))
        # The model isn't shown the shop's own jobs, so it takes "never mind, we have found it" for thanks.
        sure = plain and said and not self.view.has_a_job and all(ask.confidence == "high" for ask in said)
        return Ask(kind="thanks", left=None if sure else _NOT_THANKS)

    def _spam(self, said: Sequence[FollowingAsk]) -> Ask:
        """A model's word alone never sets aside a mail from a customer, or one that names an order."""
        is_a_strangers = not (self.view.orders or self._named or len(self.requests) > 1 or self.requests[0].references)
        sure = is_a_strangers and all(ask.confidence == "high" for ask in said)
        return Ask(kind="spam", left=None if sure else _MAY_BE_SPAM)

    def _each_order(self, said: FollowingAsk) -> Iterator[Ask]:
        if not said.sentences:
            raise _Flaw("cites no sentence for an ask")
        ask = Ask(kind=said.kind, evidence=tuple(dict.fromkeys(self.words[n] for n in said.sentences)))
        if said.bearing != "none":
            yield self._about_an_open_request(said, ask)
            return
        left = {"other": NOT_A_REFUND, "for_staff": _FOR_STAFF, "spam": _MAY_BE_SPAM}.get(said.kind)
        if said.kind == "job":
            job = self.policy.jobs.get(said.clause)
            ask, left = ask.model_copy(update={"job": said.clause}), None if job else _FOR_STAFF
        left = left or (_UNSURE if said.confidence == "low" and not said.missing else None)
        if left or said.kind == "question":
            yield ask.model_copy(update={"left": left, "query": "" if left else said.detail[:LONGEST]})
        elif said.kind == "not_theirs" or (ask.job and not self.policy.jobs[ask.job].needs_order):
            yield ask
        elif said.kind.startswith("where_") and {self.view.owners.get(key) for key in self._named} == {"other"}:
            yield ask.model_copy(update={"kind": "not_theirs"})
        elif isinstance(orders := self._orders(said), dict):
            for order, items in orders.items():
                yield ask.model_copy(update={"order": order_key(order.number), **self._details(said, order, items)})
        else:
            yield ask.model_copy(update={"left" if isinstance(orders, Reason) else "missing": orders})

    def _about_an_open_request(self, said: FollowingAsk, ask: Ask) -> Ask:
        if not 0 < said.request <= len(self.view.requests):
            raise _Flaw("names a request that is not open")
        earlier = self.view.requests[said.request - 1]
        known: Json = {"order": order_key(earlier.order), "of": earlier.ref}
        if said.confidence != "high" and said.bearing != "chases":
            return ask.model_copy(update=known | {"left": _UNSURE})
        match said.bearing:
            case "chases":
                return ask.model_copy(update={"kind": "where_refund", "order": known["order"]})
            case "takes_back":
                is_whole = not said.items or self._units(said, earlier.order) >= Counter(earlier.units)
                return ask.model_copy(update=known | {"kind": "take_back", "left": None if is_whole else _ONLY_A_PART})
            case "changes" if said.kind == "remedy":
                return ask.model_copy(update=known | self._in_place_of(earlier, said))
            case "adds" if earlier.is_awaited and _is_a_tracking_number(said.tracking, [*self.words.values()]):
                return ask.model_copy(update=known | {"kind": "tracking", "tracking": said.tracking})
        return ask.model_copy(update=known | {"left": _ADDS})

    def _in_place_of(self, earlier: SeenRequest, said: FollowingAsk) -> dict[str, object]:
        """What they don't say anew stays as it was: the clause, and the units."""
        order = next(order for order in self.view.orders if order.number == earlier.order)
        lines = {line.sku: number for number, (of, line) in numbered(self.view).items() if of is order}
        units = self._units(said, earlier.order) or Counter(earlier.units)
        if not (units and units.keys() <= lines.keys() and said.wishes):
            return {"left": _ADDS}
        clause = earlier.clause if said.clause == NO_CLAUSE else said.clause
        return self._details(
            said.model_copy(update={"clause": clause}), order, Counter({lines[k]: n for k, n in units.items()})
        )

    def _units(self, said: FollowingAsk, order: str) -> Counter[str]:
        lines, units = numbered(self.view), Counter[str]()
        for each in said.items:
            if each.line not in lines or lines[each.line][0].number != order or each.quantity < 0:
                raise _Flaw("names units that the request's order doesn't have")
            units[lines[each.line][1].sku] += each.quantity
        return units

    def _orders(self, said: FollowingAsk) -> dict[SeenOrder, Counter[int]] | Missing | Reason:
        """Each order that is meant, with the units of its lines."""
        lines, orders = numbered(self.view), defaultdict[SeenOrder, Counter[int]](Counter)
        for units in said.items:
            if units.line not in lines or units.quantity < 0:
                raise _Flaw("names units that the orders don't have")
            orders[lines[units.line][0]][units.line] += units.quantity
        number = serial(re.sub(r"(?i)^\s*order\s+", "", said.order))
        named = [order for order in self.view.orders if serial(order.number) == number]
        if named and orders and named[0] not in orders:
            raise _Flaw("names one order, and the lines of another")
        owners = {self.view.owners.get(key, "nobody") for key in self._named}
        given = [order for order in self.view.orders if order_key(order.number) in self.view.gifts]
        if said.kind == "gift" and len(given) == 1 and {*named, *orders} <= {*given}:
            return dict(orders) or {given[0]: Counter()}
        if "other" in owners or "unknown" in owners or given:
            return OTHER_CUSTOMER if "other" in owners or given else _UNREADABLE
        if said.kind == "gift" and (orders or named):
            return _UNSURE  # It is the sender's own order.
        if "order" in said.missing or owners == {"nobody"} or (number and not named):
            return Missing(fields=("order",))
        if self.view.has_unreadable and not self._named:
            return Missing(fields=("order",))
        meant = named or (() if said.kind == "gift" else self.view.orders)
        return dict(orders) or ({meant[0]: Counter()} if len(meant) == 1 else Missing(fields=("order",)))

    @property
    def _named(self) -> list[str]:
        """The order numbers in the latest message that has any."""
        for said in map(mentions, reversed(self.requests)):
            if named := said.named(self.view.owners):
                return named
        return []

    def _details(self, said: FollowingAsk, order: SeenOrder, units: Counter[int]) -> dict[str, object]:
        if said.kind == "address":
            found = self._address(said)
            return {"left": _HAS_LEFT} if order.has_left and "missing" in found else found
        if said.kind not in ("remedy", "gift", "cancel"):
            return {}
        form, cancels = self.requests[0].fields, said.kind == "cancel"
        fitting = cancelling(self.policy)
        clause = next(iter(fitting), "") if cancels and said.clause not in fitting else said.clause
        # What the customer ticked on a form outranks what a model read into their words.
        is_for_shipping = clause in self.policy.clauses and self.policy.clauses[clause].shipping_only
        items = [] if is_for_shipping else form.get("items") or self._items(order, units, cancels=cancels)
        wishes = [form["remedy"]] if form.get("remedy") else list(dict.fromkeys(said.wishes))
        wanted = " ".join(said.detail.split())[:LONGEST] if any(wish in SWAPS for wish in wishes) else ""
        lacks = {
            "reason": "reason" in said.missing and not cancels,
            "items": items is None or ("items" in said.missing and not form.get("items")),
            "details": "details" in said.missing or bool(wishes and {*wishes} <= {*SWAPS} and not wanted),
        }
        if missing := tuple(field for field, is_lacking in lacks.items() if is_lacking):
            return {"missing": Missing.model_validate({"fields": missing})}
        if said.missing or said.confidence == "low":
            return {"left": _UNSURE}
        if clause not in self.policy.clauses:
            return {"left": NO_CANCELLING if cancels else _NO_CLAUSE}
        if not in_their_words(wanted, [*self.words.values(), *(line.name for line in order.lines)]):
            raise _Flaw("gives a size or colour that is not in the mail")
        claim = {
            "clause": clause,
            "items": items,
            "wishes": wishes,
            "part": said.part and not is_for_shipping,
            "wanted": wanted,
        }
        claim["gift"] = said.kind == "gift"
        return {"claim": Claim.model_validate({"source": "chat", "pleads": said.pleads, **claim})}

    def _items(self, order: SeenOrder, units: Counter[int], *, cancels: bool) -> list[Item] | None:
        """None if the customer must say which, or how many. An empty list is the whole order."""
        if not units:
            return [] if cancels or sum(line.quantity for line in order.lines) == 1 else None
        lines = {number: line for number, (_, line) in numbered(self.view).items() if number in units}
        if any(units[number] > line.quantity for number, line in lines.items()):
            raise _Flaw("names units that the orders don't have")
        if any(not units[number] and line.quantity > 1 for number, line in lines.items()):
            return None
        return [Item(sku=line.sku, quantity=units[number] or 1) for number, line in lines.items()]

    def _address(self, said: FollowingAsk) -> dict[str, object]:
        given = said.address
        if "address" in said.missing or not (given and given.street and given.postcode and given.city):
            return {"missing": Missing(fields=("address",))}
        address, words = new_address(given), [*self.words.values()]
        if not is_in_their_words(address, words):
            raise _Flaw("gives an address that is not in the customer's words")
        if said.missing or said.confidence == "low":
            return {"left": _UNSURE}
        return {"address": address, "left": _HALF_AN_ADDRESS if skips_a_number(address, words) else None}


def _is_a_tracking_number(number: str, words: Sequence[str]) -> bool:
    return bool(re.fullmatch(r"(?=.*\d)[A-Za-z0-9][A-Za-z0-9 -]{5,39}", number)) and any(
        number in each for each in words
    )
