"""The terms that a person may set on a refund case."""

import json
import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field, ValidationError

from membrane.policy.refund.claims import clause_id
from membrane.state.base import Frozen, Json, Reason, Text, explain
from membrane.state.fields import Typed
from membrane.state.money import Money
from membrane.state.refund.claims import Claim, Item
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.settings import RefundPolicy


def _typed_items(value: object) -> object:
    """From Python, a list or `{sku: quantity}`. From a text field, the list as JSON."""
    value = json.loads(value or "[]") if isinstance(value, str) else value
    return [{"sku": sku, "quantity": n} for sku, n in value.items()] if isinstance(value, dict) else value or ()


def _typed_amount(value: object) -> object:
    """A comma before one or two last digits can only be a decimal one."""
    return re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", value.strip()) or None if isinstance(value, str) else value


class Terms(Frozen):
    order: Typed = Field(min_length=1, max_length=100)
    clause: Text = Field(min_length=1)
    items: Annotated[tuple[Item, ...], BeforeValidator(_typed_items)] = ()
    amount: Annotated[Annotated[Decimal, Field(gt=0)] | None, BeforeValidator(_typed_amount)] = None
    reply: Text | None = Field(default=None, max_length=10_000)


# What stops making sense when a term changes: an amount was set for certain items, a reply for a certain outcome.
_OUTDATES = {"order": {"items", "amount", "reply"}, "clause": {"amount", "reply"}, "items": {"amount"}}


def merged(current: Json, changes: Json, policy: RefundPolicy) -> Json | Reason:
    """All the terms, once `changes` are made."""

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
    return Claim(source="person", clause=terms["clause"], items=terms["items"], amount=amount, reply=terms["reply"])
