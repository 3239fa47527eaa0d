"""The terms that a person may set on a refund case."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple, cast

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from membrane.policy.amounts import is_in, number_in
from membrane.policy.refund.actions import CLOSE_ACCOUNT
from membrane.policy.refund.clauses import clause_id
from membrane.state.base import Frozen, Json, Reason, Text, explain, omitted_if_default
from membrane.state.fields import Typed, as_typed
from membrane.state.money import Money
from membrane.state.proposal import Proposal
from membrane.state.refund.asks import MOST_ASKS, Ask, Wish
from membrane.state.refund.claims import Claim, Item
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.remedies import Remedy
from membrane.state.refund.settings import RefundPolicy


def _from_json(value: object) -> object:
    """A text field gives a list as JSON."""
    return json.loads(value or "[]") if isinstance(value, str) else value


def _typed_items(value: object) -> object:
    """A list, `{sku: quantity}`, or "MUG=2" for one."""
    if isinstance(value, str) and (pair := re.fullmatch(r"\s*([^\[{=\s][^=]*)(?:=(.*))?", value)):
        return [{"sku": pair[1], "quantity": pair[2] or 1}]
    value = _from_json(value)
    return [{"sku": sku, "quantity": n} for sku, n in value.items()] if isinstance(value, dict) else value or ()


def _typed_amount(value: object) -> object:
    return number_in(value).strip() or None if isinstance(value, str) else value


TypedItems = Annotated[tuple[Item, ...], BeforeValidator(_typed_items)]
TypedAmount = Annotated[Annotated[Decimal, Field(gt=0)] | None, BeforeValidator(_typed_amount)]
# The customer keeps the goods, and gets a part of the price in this way.
PARTS: dict[str, Remedy] = {"part_refund": "refund", "part_credit": "store_credit"}
_Choice = Annotated[Literal[Remedy, "part_refund", "part_credit"], as_typed]
_Goods = Annotated[Literal["", "keep", "return", "back"], as_typed]
_Ticked = Annotated[bool, BeforeValidator(lambda value: value or False)]
# Each of a mail's asks may be split in two, and a person may add one.
_Asks = Annotated[tuple[Ask, ...], BeforeValidator(_from_json), Field(max_length=2 * MOST_ASKS + 1)]


class Terms(Frozen):
    """All that a person has set on a case.

    With `asks` as None it is one claim, from `order` to `gift`. Otherwise it is those asks and the `reply`, so
    that an empty list means a reply alone.
    """

    order: Typed = Field(default="", max_length=100)
    clause: Text = ""
    items: TypedItems = ()
    amount: TypedAmount = None
    reply: Text | None = Field(default=None, max_length=10_000)
    remedy: _Choice = omitted_if_default("refund")
    wanted: Annotated[Text, Field(max_length=200)] = omitted_if_default("")
    goods: _Goods = omitted_if_default("")  # Else as the clause says.
    exception: _Ticked = omitted_if_default(False)  # To the policy's no.
    gift: _Ticked = omitted_if_default(False)  # The sender was given the goods. All goes to them, and no money.
    asks: _Asks | None = omitted_if_default(None)
    wishes: tuple[Wish, ...] = omitted_if_default(())  # They become asks, after those.
    seen: int = omitted_if_default(0)  # How many requests the case had when they were set, if that is known.

    @model_validator(mode="before")
    @classmethod
    def _from_a_stored_draft(cls, given: Json) -> Json:
        """Storage format 2 has the support desk's drafts, and its hand-overs, where the terms now stand."""
        if "hand_over" in given:
            return dict(given.get("terms", {"asks": ()}))
        return {"asks": (), "wishes": given["wishes"], "reply": given.get("reply")} if "wishes" in given else given

    def plain(self) -> Json:
        return self.model_dump(mode="json", include=None if self.asks is None else {"asks", "reply", "seen"})

    @property
    def reply_of_its_own(self) -> str | None:
        """The reply, unless it belongs to the one claim, and so goes in that claim's mail."""
        return None if self.asks is None else self.reply

    @property
    def orders(self) -> list[str]:
        """Those that a person has named, which may therefore be another customer's."""
        theirs = [ask.order for ask in self.asks or () if ask.claim and ask.claim.source == "person"]
        return [*filter(None, [self.order]), *theirs]


# What stops making sense when a term changes and it isn't given anew.
_OUTDATES = {"order": {"items", "amount", "reply"}, "items": {"amount"}, "remedy": {"amount", "reply"}}


def typed(given: Json) -> Terms | Reason:
    try:
        return Terms.model_validate(given)
    except ValidationError as error:
        return _bad(explain(error, Terms))


def merged(current: Terms, changes: Json, policy: RefundPolicy) -> Terms | Reason:
    """The terms of one claim, once `changes` are made."""
    was = current.model_dump(mode="json", exclude={"asks", "wishes"}) | {"remedy": current.remedy}
    if missing := [name for name in ("order", "clause") if not (was | changes)[name]]:
        return _bad(f"Give the {' and the '.join(missing)}, or write only a reply.")
    if isinstance(new := typed(was | changes), Reason):
        return new
    changed = [name for name, value in _gist(new).items() if value != _gist(current)[name]]
    outdated = {term for name in changed if current.order for term in _OUTDATES[name]}
    terms = Terms.model_validate({name: value for name, value in was.items() if name not in outdated} | changes)
    clause = clause_id(terms.clause, policy)
    return clause if isinstance(clause, Reason) else terms.model_copy(update={"clause": clause})


def _gist(terms: Terms) -> Json:
    """The terms that outdate others, whichever way they are typed."""
    items = sorted((item.sku.casefold(), item.quantity) for item in terms.items)
    return {"order": order_key(terms.order), "items": items, "remedy": terms.remedy}


def claim_of(terms: Terms, order: Order) -> Claim:
    remedy = PARTS.get(terms.remedy) or cast(Remedy, terms.remedy)
    return Claim(
        source="person",
        clause=terms.clause,
        items=terms.items,
        amount=Money.of(terms.amount, order.currency).minor if terms.amount else None,
        reply=terms.reply,
        wishes=() if remedy == "refund" else (remedy,),
        part=terms.remedy in PARTS,
        wanted=terms.wanted,
        goods=terms.goods,
        overrules=terms.exception,
        gift=terms.gift,
    )


def terms_of(claim: Claim, order: Order) -> Terms:
    """A claim as a reviewer is offered it, with the first remedy that it accepts."""
    remedy = next(iter(claim.wishes), "refund")
    return Terms(
        order=order.number,
        clause=claim.clause,
        items=claim.items,
        amount=order.money(claim.amount).amount if claim.amount else None,
        reply=claim.reply,
        remedy=choice_of(remedy, part=claim.part),
        wanted=claim.wanted,
        goods=claim.goods,
        exception=claim.overrules,
        gift=claim.gift,
    )


def choice_of(remedy: str, *, part: bool) -> str:
    """What the term `remedy` calls it."""
    if not part:
        return remedy
    return next((choice for choice, given in PARTS.items() if given == remedy), "part_refund")


def other_currency(changes: Json, priced: Proposal) -> Reason | None:
    """Why a typed amount can't be taken: "€20" must not become 20 dollars."""
    money, amounts = priced.money, [str(value) for name, value in changes.items() if name.endswith("amount")]
    wrong = [amount for amount in amounts if money and not is_in(amount, money.currency)]
    return _bad(f"{wrong[0]} is not in {money.currency}.") if money and wrong else None


def takes_terms(ask: Ask) -> bool:
    """Whether it is a claim, or a person may make one of it."""
    return bool(ask.claim or ask.left or ask.missing)


class ListEdit(NamedTuple):
    """A change to a list of asks. Each ask is known by its place, from 0."""

    kept: list[int]
    changes: dict[int, Json]
    add: Json | None  # A new ask: its `add`, and its terms.


def of_a_list(asks: Sequence[Ask], changes: Json) -> ListEdit | Reason:
    """Sorts `changes` by ask. A term with no number is for the ask that is added, or the only one that takes terms.

    Where that could silently take another ask's place, it is refused.
    """
    numbers = [str(number) for number in range(1, len(asks) + 1)]
    ticked = kept_of(changes["keep"]) if "keep" in changes else numbers
    kept = [at for at, number in enumerate(numbers) if number in ticked]
    editable = [numbers[at] for at in kept if takes_terms(asks[at])]
    editable = [number for number in editable if asks[int(number) - 1].claim] or editable
    if not editable and not any(asks[at].address or asks[at].kind == CLOSE_ACCOUNT for at in kept):
        editable = [numbers[at] for at in kept]  # An ask that would only be answered becomes a claim.
    claims = [asks[int(number) - 1] for number in editable]
    if _is_for_another_order(claims, changes) and not changes.get("add"):
        if all(ask.kind == "cancel" and ask.claim and ask.claim.clause != changes.get("clause") for ask in claims):
            editable = []  # A refund is added beside the cancellation.
        elif len(kept) > 1:
            return _bad(f"Say whether that corrects an ask, as in {editable[0]}.order, or adds one, with add=refund.")
    own: dict[int, Json] = {}
    new = {"add": changes["add"]} if changes.get("add") else {}
    for name in sorted(changes.keys() - {"asks", "reply", "keep", "add"}):
        number, _, term = name.rpartition(".")
        if not number and ("add" in new or not editable):
            new[term] = changes[name]
        elif (number := number or "+".join(editable)) in numbers:
            own.setdefault(int(number) - 1, {})[term] = changes[name]
        else:
            return _bad(f"This case has {len(numbers)} asks. Say which one you mean, as in 1.{term}.")
    return ListEdit(kept, own, {"add": "refund"} | new if new else None)


def _is_for_another_order(asks: Sequence[Ask], changes: Json) -> bool:
    """Whether `changes` name an order, and each of the asks is a claim on some other."""
    named = order_key(str(changes.get("order", "")))
    return bool(named and asks) and all(ask.claim and ask.order != named for ask in asks)


def kept_of(given: object) -> list[str]:
    """The numbers of the asks to keep. A page gives a count for each number, and the command line "1,3"."""
    if isinstance(given, dict):
        return [str(number) for number, count in given.items() if str(count) != "0"]
    return re.findall(r"\d+", str(given))


def _bad(text: str) -> Reason:
    return Reason(code="bad_terms", text=text)
