"""A person's changes to a refund case, tried against the rules before anything is stored."""

import json
import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from membrane.errors import DecisionError
from membrane.nodes.harness import Shell
from membrane.nodes.refund.steps import claim_of_person
from membrane.policy.arrival import arrival
from membrane.policy.refund.claims import clause_id
from membrane.policy.refund.decide import decide
from membrane.policy.refund.proposals import READ_ORDER
from membrane.state.base import Frozen, Json, Reason, Text, explain
from membrane.state.case import Answer, CaseRow
from membrane.state.refund.claims import History, Item, Typed
from membrane.state.refund.order import Order, order_key
from membrane.tools.tiers import OutOfScope


def _typed_items(value: Any) -> Any:
    """From Python, a list or `{sku: quantity}`. From a text field, the list as JSON."""
    value = json.loads(value or "[]") if isinstance(value, str) else value
    return [{"sku": sku, "quantity": n} for sku, n in value.items()] if isinstance(value, dict) else value or ()


def _typed_amount(value: Any) -> Any:
    """A comma before one or two last digits can only be a decimal one."""
    return re.sub(r"^(\d+),(\d\d?)$", r"\1.\2", value.strip()) or None if isinstance(value, str) else value


class Edit(Frozen):
    order: Typed = Field(min_length=1, max_length=100)
    clause: Text = Field(min_length=1)
    items: Annotated[tuple[Item, ...], BeforeValidator(_typed_items)] = ()
    amount: Annotated[Annotated[Decimal, Field(gt=0)] | None, BeforeValidator(_typed_amount)] = None
    reply: Text | None = Field(default=None, max_length=10_000)


# What stops making sense when a term changes: an amount was set for certain items, a reply for a certain outcome.
_OUTDATES = {"order": {"items", "amount", "reply"}, "clause": {"amount", "reply"}, "items": {"amount"}}


def amend(shell: Shell, case: CaseRow, changes: Json) -> Json:
    """All the terms, once `changes` are made. Raises `DecisionError` unless they lead to a proposal."""
    current = current_terms(shell, case)
    if case.money is None and changes.get("amount"):  # Words that were written for a denial don't fit a refund.
        current = {**current, "reply": None}
    terms = _merge(current, changes)
    clause = clause_id(terms.clause, shell.settings.refund)
    if isinstance(clause, Reason):
        raise DecisionError(clause.text)
    fields = {**terms.plain(), "clause": clause}

    as_answered = case.model_copy(update={"answer": Answer(by="", fields=fields)})
    try:
        found = shell.executor.observe(
            as_answered, READ_ORDER, {"number": order_key(terms.order)}, offered=[READ_ORDER]
        )
    except OutOfScope:
        raise DecisionError(f"This case's order source has no order {terms.order!r}.") from None
    if "problem" in found.value:
        raise DecisionError(f"Order {terms.order} can't be read. {found.value['problem']}")
    order, history = Order(**found.value["order"]), History(**found.value["history"])
    try:
        claim = claim_of_person(fields, order)
    except ValueError as error:
        raise DecisionError(f"{error}.") from None
    with shell.db.read() as tx:
        arrived = arrival(tx.requests.of(case.id)[0], case)
    rule = shell.settings.refund.clauses[clause]
    result = decide(claim, order, history, rule, arrived=arrived, zone=shell.settings.shop.timezone)
    if isinstance(result, Reason):
        raise DecisionError(result.text)
    return fields


def terms_of_what_if(state: Json) -> Json:
    if not state.get("claim") or not state.get("found"):
        raise DecisionError("That run came to no claim, so there is nothing to adopt.")
    order, claim = Order(**state["found"]["order"]), state["claim"]
    amount = claim.get("amount") and str(order.money(claim["amount"]).amount)
    return {
        "order": order.number,
        "clause": claim["clause"],
        "items": claim.get("items"),
        "amount": amount,
        "reply": claim.get("reply"),
    }


def current_terms(shell: Shell, case: CaseRow) -> Json:
    with shell.db.read() as tx:
        current = tx.proposals.current(case)
        form = tx.requests.of(case.id)[0].fields
    if current and current.proposal.basis:
        return current.proposal.basis
    if case.answer and not case.answer.rejects:
        return case.answer.fields
    known = {"order": case.about.get("order"), "clause": case.about.get("clause") or form.get("reason")}
    return {name: value for name, value in known.items() if value} | {"items": form.get("items")}


def _merge(current: Json, changes: Json) -> Edit:
    def differs(name: str) -> bool:
        return name in changes and name in current and order_key(str(changes[name])) != order_key(str(current[name]))

    outdated = {term for name, terms in _OUTDATES.items() if differs(name) for term in terms}
    try:
        return Edit(**{name: value for name, value in current.items() if name not in outdated} | changes)
    except ValidationError as error:
        raise DecisionError(explain(error, Edit)) from None
