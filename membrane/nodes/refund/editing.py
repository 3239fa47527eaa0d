"""What a person may set on a refund case. To offer it asks no outside service: all is from the case's record.

A case with one claim has plain terms, such as `amount`. With several asks, each term has its ask's number: `2.amount`.
"""

from collections import Counter
from dataclasses import dataclass
from typing import get_args

from membrane.errors import DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.refund.lanes import Templates, ask_of_terms, asks_of_terms, lanes_for, last_read
from membrane.policy.refund import terms
from membrane.policy.refund.history import describe
from membrane.policy.refund.identity import lines_with
from membrane.policy.refund.lanes import Lanes
from membrane.policy.refund.proposals import READ_ORDER
from membrane.state.base import Json, Reason
from membrane.state.editing import Control
from membrane.state.proposal import Change, Proposal
from membrane.state.refund.asks import Ask
from membrane.state.refund.claims import Reading
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.settings import RefundPolicy, Remedy
from membrane.tools.tiers import OutOfScope

_NO_CLAIM = "none"  # For a clause: the reply is all that the customer gets.


@dataclass(frozen=True)
class RefundEditor(Editor):
    policy: RefundPolicy
    templates: Templates

    def offered(self, case: CaseFile) -> list[Control]:
        current, orders = _current(case), _orders_read(case)
        reply = Control(
            name="reply", label="Your own words to the customer", kind="text", value=current.get("reply") or ""
        )
        if "asks" not in current:
            return [*self._controls(current, orders), reply]
        asks = {str(number): Ask(**ask) for number, ask in enumerate(current["asks"], 1)}
        named = {n: f"Ask {n}, {ask.kind.replace('_', ' ')}: {' '.join(ask.evidence)[:120]}" for n, ask in asks.items()}
        keep = Control(
            name="keep", label="Asks", hint="0 drops one.", kind="counts", options=named, counts=dict.fromkeys(asks, 1)
        )
        numbered = [
            control.model_copy(
                update={"name": f"{n}.{control.name}", "label": f"Ask {n}: {control.label}", "optional": True}
            )
            for n, ask in asks.items()
            if terms.takes_terms(ask)
            for control in self._controls(_terms_of(ask, orders), orders)
        ]
        return [reply, *[keep] * bool(asks), *numbered]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        """They are tried against the rules first, so that terms which lead to no proposal are never stored."""
        current = _current(case)
        no_claim = changes.get("clause") == _NO_CLAIM and _NO_CLAIM not in self.policy.clauses
        if no_claim or (changes.keys() == {"reply"} and not {"asks", "clause"} & current.keys()):
            current, changes = {"asks": []}, {"reply": changes.get("reply", current.get("reply"))}
        try:
            several = "asks" in changes or current.get("asks") or (changes.keys() == {"reply"} and "asks" in current)
            given = self._several(case, current, changes) if several else self._one(case, current, changes)
            lanes = self._lanes(case.answered(given))
            read, reply = asks_of_terms(given, lanes, case)
            result, left, _ = lanes.price(read, by_person=True, reply=reply)
        except OutOfScope:
            number = next((value for name, value in changes.items() if name.endswith("order")), current.get("order"))
            raise DecisionError(f"This case's order source has no order {number!r} that it may use.") from None
        except ValueError as error:
            raise DecisionError(f"{str(error).rstrip('.')}.") from None
        theirs = [why for at, why in left.items() if (claim := read.asks[at].claim) and claim.source == "person"]
        if why := next(iter(theirs), result if isinstance(result, Reason) else None):
            raise DecisionError(why.text)
        return given

    def of_what_if(self, proposal: Proposal) -> Json:
        if not proposal.basis:
            raise DecisionError("That run came to no claim, so there is nothing to adopt.")
        return proposal.basis

    def context(self, case: CaseFile) -> list[Change]:
        return [row for found in _orders_read(case).values() for row in describe(found.order, found.history)]

    def unattended(self) -> list[str]:
        return [name for name, clause in self.policy.clauses.items() if clause.refundable and not clause.needs_approval]

    def _one(self, case: CaseFile, current: Json, changes: Json) -> Json:
        proposal, current = case.proposal, {name: value for name, value in current.items() if name != "asks"}
        if changes.get("amount") and not (proposal and proposal.money):  # Words for a denial don't fit a refund.
            current = {**current, "reply": None}
        if isinstance(given := terms.merged(current, changes, self.policy), Reason):
            raise DecisionError(given.text)
        return given

    def _several(self, case: CaseFile, current: Json, changes: Json) -> Json:
        edit = terms.of_several(current, changes)
        if isinstance(edit, Reason):
            raise DecisionError(edit.text)
        asks, lanes = list(edit.asks), self._lanes(case)
        for at, own in edit.changes.items():
            given = self._one(case, _terms_of(asks[at], _orders_read(case)), own)
            asks[at] = ask_of_terms(given, lanes, case).model_copy(update={"evidence": asks[at].evidence})
        kept = [ask.plain() for at, ask in enumerate(asks) if at in edit.kept]
        if not (kept or edit.reply):
            raise DecisionError("With no ask left, write a reply.")
        return {"asks": kept, "reply": edit.reply}

    def _lanes(self, case: CaseFile) -> Lanes:
        return lanes_for(case, case.observe, case.requests, self.templates)

    def _controls(self, current: Json, orders: dict[str, Reading]) -> list[Control]:
        found = orders.get(order_key(current.get("order") or ""))
        clauses = {name: f"{name}: {clause.text}" for name, clause in self.policy.clauses.items()}
        remedies = {name: name.replace("_", " ") for name in (*get_args(Remedy), "part_refund")}
        return [
            Control(name="order", label="Order", value=current.get("order") or ""),
            Control(
                name="clause",
                label="Clause",
                kind="choice",
                value=current.get("clause") or "",
                options=clauses | {_NO_CLAIM: clauses.get(_NO_CLAIM, "none: only my reply")},
            ),
            *([_items(found.order, current.get("items") or [])] if found else []),
            Control(
                name="remedy", label="Remedy", kind="choice", value=current.get("remedy") or "refund", options=remedies
            ),
            Control(
                name="wanted", label="In exchange for", value=current.get("wanted") or "", hint="A size or colour."
            ),
            Control(name="amount", label="Amount", value=current.get("amount") or "", hint="Empty means the price."),
        ]


def _current(case: CaseFile) -> Json:
    if (proposal := case.proposal) and proposal.basis and "wishes" not in proposal.basis:
        return proposal.basis
    if case.answer and {"asks", "clause"} & case.answer.fields.keys():
        return case.answer.fields
    asks = read.asks if (read := last_read(case)) else ()
    if len(asks) > 1:
        return {"asks": [ask.plain() for ask in asks], "reply": None}
    if asks and asks[0].claim:
        return _terms_of(asks[0], _orders_read(case))
    form, clause = case.requests[0].fields, case.about.get("clause") or ""
    known = {
        "order": case.about.get("order") or (asks and asks[0].order),
        "clause": clause if clause in case.settings.refund.clauses else form.get("reason"),
        "remedy": form.get("remedy"),
    }
    return {name: value for name, value in known.items() if value} | {"items": form.get("items")}


def _terms_of(ask: Ask, orders: dict[str, Reading]) -> Json:
    if ask.claim and ask.order in orders:
        return terms.terms_of(ask.claim, orders[ask.order].order)
    return {"order": ask.order} if ask.order else {}


def _orders_read(case: CaseFile) -> dict[str, Reading]:
    read = [fact["value"] for fact in case.notes("fact") if fact["tool"] == READ_ORDER and "order" in fact["value"]]
    return {order_key(value["order"]["number"]): Reading(**value) for value in read}


def _items(order: Order, asked: list[dict[str, object]]) -> Control:
    bought: Counter[str] = Counter()
    for line in order.lines:
        bought[line.sku] += line.quantity
    counts = dict.fromkeys(+bought, 0)
    for item in asked:
        for at in lines_with(order, str(item["sku"]))[:1]:
            counts[order.lines[at].sku] = counts.get(order.lines[at].sku, 0) + int(str(item["quantity"]))
    return Control(
        name="items",
        label="Items",
        kind="counts",
        hint="With none, all that is left of the order.",
        options={line.sku: f"of {bought[line.sku]} × {line.name}" for line in order.lines if line.quantity},
        counts=counts,
    )
