"""The refund desk. One node, `judge`, calls a model. Every edge is a plain function of the state.

take → find_order → screen → [judge → check] → price → permit → [gate] → pay → read_back → reply → close

Any step may turn off to `ask` the customer, or to `refer` the case to a person.
"""

from functools import partial
from typing import Literal

from membrane.nodes.refund import steps
from membrane.nodes.refund.editing import RefundEditor
from membrane.policy.refund.proposals import READ_ORDER
from membrane.runtime.kit import Builder, Kit
from membrane.state.base import Json
from membrane.state.graph import CaseState
from membrane.state.refund.claims import RefundForm
from membrane.tools.refund.tools import QUESTIONS_ASKED, READ_CLAUSE, RECENT_ORDERS, WHOSE_ORDERS


class RefundState(CaseState, total=False):
    found: Json | None  # The order, and what has gone back on it.
    claim: Json | None
    missing: Json | None


def refund(kit: Kit, templates: steps.Templates) -> Builder:
    graph = kit.graph(RefundState, form=RefundForm)

    graph.add_node("find_order", kit.step(steps.find_order, tools=[WHOSE_ORDERS, RECENT_ORDERS, READ_ORDER]))
    graph.add_node("screen", kit.step(steps.screen))
    graph.add_node("judge", kit.judge(steps.question))
    graph.add_node("check", kit.step(steps.check))
    graph.add_node("price", kit.step(partial(steps.price, templates=templates), tools=[READ_CLAUSE]))
    graph.add_node("ask", kit.step(partial(steps.ask, templates=templates), tools=[QUESTIONS_ASKED]))

    graph.add_conditional_edges("find_order", after_find_order)
    graph.add_conditional_edges("screen", after_screen)
    graph.add_edge("judge", "check")
    graph.add_conditional_edges("check", after_check)

    return kit.add_gate_and_act(
        graph,
        start="find_order",
        drafts=["price", "ask"],
        act="pay",
        decline=partial(steps.decline, templates=templates),
        terms=RefundEditor(kit.shell),
    )


def after_find_order(state: RefundState) -> Literal["screen", "ask", "refer"]:
    return _detour(state) or "screen"


def after_screen(state: RefundState) -> Literal["price", "judge", "ask", "refer"]:
    return _detour(state) or ("price" if state.get("claim") else "judge")


def after_check(state: RefundState) -> Literal["price", "ask", "refer"]:
    return _detour(state) or "price"


def _detour(state: RefundState) -> Literal["ask", "refer"] | None:
    return "refer" if state.get("referral") else "ask" if state.get("missing") else None
