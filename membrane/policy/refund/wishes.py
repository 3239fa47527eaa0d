"""From wishes to asks. So a model's draft, and what a reviewer adds, go down the same lanes as a mail's own asks."""

from collections.abc import Sequence
from typing import Literal

from membrane.policy.refund.clauses import cancelling_clause, clause_id
from membrane.policy.refund.lanes import Lanes
from membrane.state.base import Reason
from membrane.state.money import Money
from membrane.state.refund.asks import Ask, Wish
from membrane.state.refund.claims import Claim
from membrane.state.refund.order import order_key


def asks_of(wishes: Sequence[Wish], lanes: Lanes, source: Literal["chat", "person"]) -> list[Ask]:
    """An ask that can't be made says why in `left`. A cancellation refunds its order, so that needs no other refund."""
    cancelled = {order_key(wish.order) for wish in wishes if wish.type == "cancel_order"}
    wanted = [wish for wish in wishes if wish.type != "refund" or order_key(wish.order) not in cancelled]
    return [*dict.fromkeys(_ask(wish, lanes, source) for wish in wanted)]


def _ask(wish: Wish, lanes: Lanes, source: Literal["chat", "person"]) -> Ask:
    if wish.type == "close_account":
        return Ask(kind="close_account")
    key = order_key(wish.order)
    if wish.type == "change_address":
        address = " ".join(wish.address.split()) if isinstance(wish.address, str) else wish.address
        return Ask(kind="address", order=key, address=address, left=None if address else _lacks("new address"))
    ask = Ask(kind="remedy" if wish.type == "refund" else "cancel", order=key)
    clause = clause_id(wish.clause, lanes.policy) if wish.type == "refund" else cancelling_clause(lanes.policy)
    if not key or isinstance(clause, Reason):
        return ask.model_copy(update={"left": clause if key else _lacks("order")})
    claim = Claim(source=source, clause=clause)
    if wish.type == "refund":
        order = lanes.read(key).value.get("order")
        amount = Money.of(wish.amount, order["currency"]).minor if wish.amount and order else None
        claim = Claim(source=source, clause=clause, items=wish.items, amount=amount, wishes=("refund",))
    return ask.model_copy(update={"claim": claim})


def _lacks(what: str) -> Reason:
    return Reason(code="missing_details", text=f"Give the {what}.")
