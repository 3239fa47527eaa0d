"""What a person may set on a refund case. To offer it asks no outside service: all is from the case's record."""

from collections import Counter
from dataclasses import dataclass

from membrane.nodes.harness import Shell
from membrane.nodes.refund.amend import amend, current_terms, terms_of_what_if
from membrane.policy.refund.history import describe
from membrane.policy.refund.identity import lines_with
from membrane.policy.refund.proposals import READ_ORDER
from membrane.state.base import Json
from membrane.state.case import CaseRow
from membrane.state.editing import Control
from membrane.state.proposal import Change
from membrane.state.refund.claims import History
from membrane.state.refund.order import Order


@dataclass(frozen=True)
class RefundEditor:
    shell: Shell

    def offered(self, case: CaseRow) -> list[Control]:
        current = current_terms(self.shell, case)
        clauses = {name: f"{name}: {clause.text}" for name, clause in self.shell.settings.refund.clauses.items()}
        found = _last_read(self.shell, case)
        return [
            Control(name="order", label="Order", value=current.get("order") or ""),
            Control(name="clause", label="Clause", kind="choice", value=current.get("clause") or "", options=clauses),
            *([_items(found[0], current.get("items") or [])] if found else []),
            Control(name="amount", label="Amount", value=current.get("amount") or "", hint="Empty means the price."),
            Control(
                name="reply", label="Your own words to the customer", kind="text", value=current.get("reply") or ""
            ),
        ]

    def amend(self, case: CaseRow, changes: Json) -> Json:
        return amend(self.shell, case, changes)

    def of_what_if(self, state: Json) -> Json:
        return terms_of_what_if(state)

    def context(self, case: CaseRow) -> list[Change]:
        found = _last_read(self.shell, case)
        return describe(*found) if found else []

    def unattended(self) -> list[str]:
        clauses = self.shell.settings.refund.clauses
        return [name for name, clause in clauses.items() if clause.refundable and not clause.needs_approval]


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


def _last_read(shell: Shell, case: CaseRow) -> tuple[Order, History] | None:
    with shell.db.read() as tx:
        facts = [event.data for event in tx.cases.events(case.id) if event.kind == "fact"]
    read = [fact["value"] for fact in facts if fact["tool"] == READ_ORDER and "order" in fact["value"]]
    return (Order(**read[-1]["order"]), History(**read[-1]["history"])) if read else None
