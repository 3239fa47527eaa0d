"""The terms that a person may set on a refund case."""

import json
import re
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, ValidationError

from membrane.policy.amounts import is_in, number_in
from membrane.policy.refund.clauses import clause_id
from membrane.state.base import Frozen, Json, Reason, Text, added, explain
from membrane.state.fields import Typed, as_typed
from membrane.state.money import Money
from membrane.state.proposal import Proposal
from membrane.state.refund.asks import MOST_ASKS, Ask
from membrane.state.refund.claims import Claim, Item
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.settings import RefundPolicy, Remedy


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
    order: Typed = Field(min_length=1, max_length=100)
    clause: Text = Field(min_length=1)
    items: TypedItems = ()
    amount: TypedAmount = None
    reply: Text | None = Field(default=None, max_length=10_000)
    remedy: Annotated[Literal[Remedy, "part_refund"], as_typed] = added("refund")
    wanted: Annotated[Text, Field(max_length=200)] = added("")
    goods: Annotated[Literal["", "keep", "return", "back"], as_typed] = added("")  # Else as the clause says.
    exception: Annotated[bool, BeforeValidator(lambda value: value or False)] = added(False)  # To the policy's no.


# What stops making sense when a term changes and it isn't given anew.
_OUTDATES = {"order": {"items", "amount", "reply"}, "items": {"amount"}, "remedy": {"amount", "reply"}}


def merged(current: Json, changes: Json, policy: RefundPolicy) -> Json | Reason:
    """All the terms, once `changes` are made."""

    current = {"remedy": "refund", **current}

    def differs(name: str) -> bool:
        return name in changes and name in current and order_key(str(changes[name])) != order_key(str(current[name]))

    outdated = {term for name, terms in _OUTDATES.items() if differs(name) for term in terms}
    try:
        terms = Terms(**{name: value for name, value in current.items() if name not in outdated} | changes)
    except ValidationError as error:
        return Reason(code="bad_terms", text=explain(error, Terms))
    clause = clause_id(terms.clause, policy)
    return clause if isinstance(clause, Reason) else {**terms.plain(), "clause": clause}


def claim_of(terms: Json, order: Order) -> Claim:
    amount = Money.of(Decimal(terms["amount"]), order.currency).minor if terms["amount"] else None
    remedy = terms.get("remedy", "refund")
    return Claim(
        source="person",
        clause=terms["clause"],
        items=terms["items"],
        amount=amount,
        reply=terms["reply"],
        wishes=() if remedy in ("refund", "part_refund") else (remedy,),
        part=remedy == "part_refund",
        wanted=terms.get("wanted", ""),
        goods=terms.get("goods", ""),
        overrules=terms.get("exception", False),
    )


def terms_of(claim: Claim, order: Order, remedy: str | None = None) -> Json:
    """As a reviewer is offered them. `remedy` is the one that the claim came to."""
    remedy = remedy or next(iter(claim.wishes), "refund")
    terms = Terms.model_validate(
        {
            **claim.model_dump(include={"clause", "items", "reply", "wanted", "goods"}),
            "exception": claim.overrules,
            "order": order.number,
            "amount": claim.amount and order.money(claim.amount).amount,
            "remedy": "part_refund" if claim.part else remedy,
        }
    )
    return terms.plain()


def other_currency(changes: Json, priced: Proposal) -> Reason | None:
    """A typed "€20" must not become 20 dollars."""
    money, typed = priced.money, [str(value) for name, value in changes.items() if name.endswith("amount")]
    wrong = [amount for amount in typed if money and not is_in(amount, money.currency)]
    return Reason(code="bad_terms", text=f"{wrong[0]} is not in {money.currency}.") if money and wrong else None


def takes_terms(ask: Ask) -> bool:
    """It is a claim, or a person may make one of it."""
    return bool(ask.claim or ask.left or ask.missing)


class Several(Frozen):
    """A change to a case with several asks."""

    asks: Annotated[tuple[Ask, ...], BeforeValidator(_from_json)] = Field(max_length=MOST_ASKS + 1)
    reply: Text | None = Field(default=None, max_length=10_000)
    kept: tuple[int, ...] = ()  # By each ask's place,
    changes: dict[int, Json] = Field(default_factory=dict)  # as are these.


def of_several(current: Json, changes: Json) -> Several | Reason:
    """A term with no number is for the only ask that takes terms."""
    both = current | changes
    try:
        edit = Several(asks=both["asks"], reply=both.get("reply") or None)
    except ValidationError as error:
        return Reason(code="bad_terms", text=explain(error, Several))
    numbers = [str(number) for number in range(1, len(edit.asks) + 1)]
    editable = [number for number, ask in zip(numbers, edit.asks, strict=True) if takes_terms(ask)] or numbers
    own: dict[int, Json] = {}
    for name in sorted(changes.keys() - {"asks", "reply", "keep"}):
        number, _, term = name.rpartition(".")
        if (number := number or "+".join(editable)) not in numbers:
            text = f"This case has {len(numbers)} asks. Say which one you mean, as in 1.{term}."
            return Reason(code="bad_terms", text=text)
        own.setdefault(int(number) - 1, {})[term] = changes[name]
    kept = kept_of(changes["keep"]) if "keep" in changes else numbers
    return edit.model_copy(update={"changes": own, "kept": tuple(int(n) - 1 for n in numbers if n in kept)})


def kept_of(given: object) -> list[str]:
    """A count for each number, from a page, or "1,3" from the command line."""
    if isinstance(given, dict):
        return [str(number) for number, count in given.items() if str(count) != "0"]
    return re.findall(r"\d+", str(given))
