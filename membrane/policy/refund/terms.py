"""The terms that a person may set on a refund case."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from membrane.policy.amounts import is_in, number_in
from membrane.policy.refund.clauses import clause_id
from membrane.policy.refund.proposals import CLOSE_ACCOUNT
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


class Terms(Frozen):
    """All that a person has set on a case. It is either one claim, from `order` to `exception`, or a list of `asks`."""

    order: Typed = Field(default="", max_length=100)
    clause: Text = ""
    items: TypedItems = ()
    amount: TypedAmount = None
    reply: Text | None = Field(default=None, max_length=10_000)
    remedy: Annotated[Literal[Remedy, "part_refund"], as_typed] = omitted_if_default("refund")
    wanted: Annotated[Text, Field(max_length=200)] = omitted_if_default("")
    goods: Annotated[Literal["", "keep", "return", "back"], as_typed] = omitted_if_default(
        ""
    )  # Else as the clause says.
    exception: Annotated[bool, BeforeValidator(lambda value: value or False)] = omitted_if_default(
        False
    )  # To the policy's no.
    asks: Annotated[tuple[Ask, ...], BeforeValidator(_from_json), Field(max_length=MOST_ASKS + 1)] | None = (
        omitted_if_default(None)
    )
    wishes: tuple[Wish, ...] = omitted_if_default(())  # They become asks, after those.

    @model_validator(mode="before")
    @classmethod
    def _from_a_stored_draft(cls, given: Json) -> Json:
        """Storage format 2 has the support desk's drafts, and its hand-overs, where the terms now stand."""
        if "hand_over" in given:
            return dict(given.get("terms", {"asks": ()}))
        return {"asks": (), "wishes": given["wishes"], "reply": given.get("reply")} if "wishes" in given else given

    def plain(self) -> Json:
        return self.model_dump(mode="json", include=None if self.asks is None else {"asks", "reply"})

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
    changed = [n for n in changes.keys() & _OUTDATES.keys() if order_key(str(changes[n])) != order_key(str(was[n]))]
    outdated = {term for name in changed if was["order"] for term in _OUTDATES[name]}
    terms = typed({name: value for name, value in was.items() if name not in outdated} | changes)
    if isinstance(terms, Reason):
        return terms
    clause = clause_id(terms.clause, policy)
    return clause if isinstance(clause, Reason) else terms.model_copy(update={"clause": clause})


def claim_of(terms: Terms, order: Order) -> Claim:
    return Claim(
        source="person",
        clause=terms.clause,
        items=terms.items,
        amount=Money.of(terms.amount, order.currency).minor if terms.amount else None,
        reply=terms.reply,
        wishes=() if terms.remedy in ("refund", "part_refund") else (terms.remedy,),
        part=terms.remedy == "part_refund",
        wanted=terms.wanted,
        goods=terms.goods,
        overrules=terms.exception,
    )


def terms_of(claim: Claim, order: Order, remedy: Remedy | None = None) -> Terms:
    """A claim as a reviewer is offered it. `remedy` is the one that the claim came to."""
    return Terms(
        order=order.number,
        clause=claim.clause,
        items=claim.items,
        amount=order.money(claim.amount).amount if claim.amount else None,
        reply=claim.reply,
        remedy="part_refund" if claim.part else remedy or next(iter(claim.wishes), "refund"),
        wanted=claim.wanted,
        goods=claim.goods,
        exception=claim.overrules,
    )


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
    """Sorts `changes` by ask. A term with no number is for the ask that is added, or the only one that takes terms."""
    numbers = [str(number) for number in range(1, len(asks) + 1)]
    ticked = kept_of(changes["keep"]) if "keep" in changes else numbers
    kept = [at for at, number in enumerate(numbers) if number in ticked]
    editable = [numbers[at] for at in kept if takes_terms(asks[at])]
    if not editable and not any(asks[at].address or asks[at].kind == CLOSE_ACCOUNT for at in kept):
        editable = [numbers[at] for at in kept]  # An ask that would only be answered becomes a claim.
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


def kept_of(given: object) -> list[str]:
    """The numbers of the asks to keep. A page gives a count for each number, and the command line "1,3"."""
    if isinstance(given, dict):
        return [str(number) for number, count in given.items() if str(count) != "0"]
    return re.findall(r"\d+", str(given))


def _bad(text: str) -> Reason:
    return Reason(code="bad_terms", text=text)
