"""The support graph's tools. Those that a model may call take the customer from the case, never from an argument."""

from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict, Field

from membrane.state.base import Json
from membrane.state.case import CaseRow
from membrane.state.fields import Typed
from membrane.state.refund.claims import History
from membrane.state.refund.order import Order, order_key
from membrane.tools.refund.lanes import LaneTools
from membrane.tools.refund.tools import RefundTools
from membrane.tools.tiers import EffectTool, Tool

LIST_ORDERS, GET_ORDER, EARLIER_CASES, GET_POLICY = FOR_THE_MODEL = (
    "list_orders",
    "get_order",
    "earlier_cases",
    "get_policy",
)

_MOST_LISTED = 30


class Nothing(BaseModel):
    model_config = ConfigDict(extra="forbid")


class OneOrder(Nothing):
    order: Typed = Field(max_length=100, description="The order's number.")


@dataclass(frozen=True)
class SupportTools:
    refunds: RefundTools

    def all(self) -> list[Tool | EffectTool]:
        def tool(name: str, description: str, parameters: type[BaseModel] = Nothing) -> Tool:
            run = getattr(self, f"_{name}")
            return Tool(
                name=name, tier=0, run=run, scope=self._is_theirs, description=description, parameters=parameters
            )

        return [
            *LaneTools(self.refunds).all(),
            tool(LIST_ORDERS, "The customer's orders, newest first."),
            tool(
                GET_ORDER,
                "One of their orders: items and which are shipped, address, payment, refunds and disputes.",
                OneOrder,
            ),
            tool(EARLIER_CASES, "Their earlier requests, and how each ended."),
            replace(tool(GET_POLICY, "The refund policy's clauses."), reads_policy=True),
        ]

    def _is_theirs(self, case: CaseRow, order: str | None = None) -> bool:
        return order is None or self._owns(case, order_key(order))

    def _owns(self, case: CaseRow, number: str) -> bool:
        order = self.refunds.source(case).order(number)
        return order is not None and order.email == case.sender

    def _list_orders(self, case: CaseRow) -> list[Json]:
        found = self.refunds.source(case).of_customer(case.sender)
        rows = [
            _brief(order) if isinstance(order, Order) else {"order": order.number, "unreadable": True}
            for order in found
        ]
        return sorted(rows, key=lambda row: (row.get("placed") or row.get("shipped") or "", row["order"]))[::-1][
            :_MOST_LISTED
        ]

    def _get_order(self, case: CaseRow, order: str) -> Json:
        read = self.refunds.read_order(case, order_key(order))
        if "problem" in read:
            return {"order": order, "unreadable": True}
        found, history = Order(**read["order"]), History(**read["history"])
        money = found.money
        refunds = {"confirmed": history.settled, "under way": history.outside + history.ours - history.settled}
        return {
            **_brief(found),
            "items": [
                {"sku": i.sku, "name": i.name, "quantity": i.quantity, "price": str(money(i.price))}
                | {"shipped": i.shipped and found.has_shipped, "tracking": found.tracking.get(i.sku)}
                for i in found.lines
                if i.quantity
            ],
            "shipping": str(money(found.shipping)),
            "ships_to": found.address or None,
            "paid": found.paid,
            "paid_with": list(history.tenders or found.tenders),
            "refunds": {state: str(money(amount)) for state, amount in refunds.items() if amount},
            "disputed": history.disputed,
        }

    def _earlier_cases(self, case: CaseRow) -> list[Json]:
        with self.refunds.db.read() as tx:
            earlier = tx.cases.of_sender(case.sender, most=_MOST_LISTED)
        return [
            {"on": f"{other.created_at:%Y-%m-%d}", "status": other.status.value, "order": other.about.get("order")}
            | {"amount": other.money and str(other.money)}
            for other in earlier
            if other.id != case.id
        ]

    def _get_policy(self, case: CaseRow) -> Json:
        clauses = self.refunds.settings.refund.clauses
        return {
            name: clause.model_dump(include={"text", "refundable", "window_days"}) for name, clause in clauses.items()
        }


def _brief(order: Order) -> Json:
    dates = {"placed": order.placed_at, "shipped": order.fulfilled_at, "delivered": order.delivered_at}
    days = {name: moment and f"{moment:%Y-%m-%d}" for name, moment in dates.items()}
    days["shipped"] = days["shipped"] or ("at least in part" if order.shipped_undated else None)
    return {"order": order.number, "total": str(order.money(order.total)), **days, "cancelled": order.cancelled}
