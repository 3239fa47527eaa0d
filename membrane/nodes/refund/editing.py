"""What a person may set on a refund case. To offer it asks no outside service: all is from the case's record."""

from collections import Counter
from dataclasses import dataclass

from membrane.errors import DecisionError
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.policy.refund.decide import decide
from membrane.policy.refund.history import describe
from membrane.policy.refund.identity import lines_with
from membrane.policy.refund.proposals import READ_ORDER
from membrane.policy.refund.terms import claim_of, merged
from membrane.state.base import Json, Reason
from membrane.state.editing import Control
from membrane.state.proposal import Change, Proposal
from membrane.state.refund.claims import Reading
from membrane.state.refund.order import Order, order_key
from membrane.state.refund.settings import RefundPolicy
from membrane.tools.tiers import OutOfScope


@dataclass(frozen=True)
class RefundEditor(Editor):
    policy: RefundPolicy

    def offered(self, case: CaseFile) -> list[Control]:
        current, found = _current(case), _last_read(case)
        clauses = {name: f"{name}: {clause.text}" for name, clause in self.policy.clauses.items()}
        return [
            Control(name="order", label="Order", value=current.get("order") or ""),
            Control(name="clause", label="Clause", kind="choice", value=current.get("clause") or "", options=clauses),
            *([_items(found.order, current.get("items") or [])] if found else []),
            Control(name="amount", label="Amount", value=current.get("amount") or "", hint="Empty means the price."),
            Control(
                name="reply", label="Your own words to the customer", kind="text", value=current.get("reply") or ""
            ),
        ]

    def amend(self, case: CaseFile, changes: Json) -> Json:
        """They are tried against the rules first, so that terms which lead to no proposal are never stored."""
        current, proposal = _current(case), case.proposal
        if changes.get("amount") and not (proposal and proposal.money):  # Words for a denial don't fit a refund.
            current = {**current, "reply": None}
        if isinstance(terms := merged(current, changes, self.policy), Reason):
            raise DecisionError(terms.text)
        found = _read(case.answered(terms), terms["order"])
        try:
            claim = claim_of(terms, found.order)
        except ValueError as error:
            raise DecisionError(f"{error}.") from None
        clause, arrived = self.policy.clauses[claim.clause], case.arrival(case.requests[0])
        result = decide(claim, found.order, found.history, clause, arrived=arrived, zone=case.settings.shop.timezone)
        if isinstance(result, Reason):
            raise DecisionError(result.text)
        return terms

    def of_what_if(self, proposal: Proposal) -> Json:
        if not proposal.basis:
            raise DecisionError("That run came to no claim, so there is nothing to adopt.")
        return proposal.basis

    def context(self, case: CaseFile) -> list[Change]:
        found = _last_read(case)
        return describe(found.order, found.history) if found else []

    def unattended(self) -> list[str]:
        return [name for name, clause in self.policy.clauses.items() if clause.refundable and not clause.needs_approval]


def _current(case: CaseFile) -> Json:
    if (proposal := case.proposal) and proposal.basis:
        return proposal.basis
    if case.answer and not case.answer.rejects:
        return case.answer.fields
    form = case.requests[0].fields
    known = {"order": case.about.get("order"), "clause": case.about.get("clause") or form.get("reason")}
    return {name: value for name, value in known.items() if value} | {"items": form.get("items")}


def _read(case: CaseFile, number: str) -> Reading:
    try:
        found = case.observe(READ_ORDER, number=order_key(number)).value
    except OutOfScope:
        raise DecisionError(f"This case's order source has no order {number!r}.") from None
    if "problem" in found:
        raise DecisionError(f"Order {number} can't be read. {found['problem']}")
    return Reading(**found)


def _last_read(case: CaseFile) -> Reading | None:
    read = [fact["value"] for fact in case.notes("fact") if fact["tool"] == READ_ORDER and "order" in fact["value"]]
    return Reading(**read[-1]) if read else None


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
