"""The refund desk, whole. Two nodes, `judge` and `quote`, call a model. Every edge is a plain function of the state.

take → find_order → screen → [judge → check → [quote]] → price → permit → [gate] → pay → read_back → reply → close

`judge` reads every ask in a mail, `quote` finds the answer to a question in the shop's pages, and `price` takes each
ask down its lane. Any step before `permit` may turn off to `ask` the customer, or to `refer` the case to a person.
"""

from functools import partial
from typing import Literal

from langgraph.graph import END, START

from membrane.intake.refund.replies import shipped_replies
from membrane.kit import Builder, Declare, Kit
from membrane.nodes.refund import invitations, lanes, mail, steps
from membrane.nodes.refund.editing import ShopEditor
from membrane.policy.refund.actions import READ_CLAUSE, READ_ORDER, READ_STORY, READ_VARIANTS
from membrane.state.refund.claims import RefundForm
from membrane.state.refund.graph import RefundState
from membrane.tools.refund import connect, customers, upkeep
from membrane.tools.refund.lanes import ORDERS_IN_VIEW, SEARCH_PAGES, LaneTools
from membrane.tools.refund.tools import RECENT_ORDERS, WHOSE_ORDERS, RefundTools

TO_FIND = [WHOSE_ORDERS, RECENT_ORDERS, READ_ORDER]
TO_PRICE = [READ_ORDER, READ_CLAUSE, READ_STORY, READ_VARIANTS]

pays_refunds = Declare(
    templates=shipped_replies(),
    checks={
        "configuration": upkeep.check_policy,
        "orders": upkeep.check_orders,
        "model": upkeep.check_model,
        "payer": upkeep.check_payer,
        "photos": upkeep.check_photos,
        "returns page": upkeep.check_portal,
    },
    on_forget=upkeep.forget,
    knows=customers.is_from_one,
    # These stop a second payment.
    keeps={"order", "payment", "lines", "units", "shipping", "outside", "priced", "remedy", "adjustments"},
)


@pays_refunds
def build(kit: Kit) -> Builder:
    policy = kit.settings.refund
    kit.register(*LaneTools(RefundTools(kit.connectors)).all())
    graph = kit.graph(
        RefundState,
        form=RefundForm,
        choices={"reason": list(kit.settings.refund.clauses)},
        write=partial(lanes.write, kit.templates),
        acknowledge=partial(invitations.acknowledge, kit.templates),
        follow_ups=True,
        policy=policy.terms,
        policy_version=policy.policy_version,
        source=partial(connect.source_for_new_cases, kit.connectors),
    )
    frame = kit.frame(
        graph,
        decline=kit.step(partial(steps.decline, templates=kit.templates)),
        terms=ShopEditor(policy, kit.templates),
    )

    # Deciding
    graph.add_node("take", frame.take)
    graph.add_node("find_order", kit.step(steps.find_order, tools=[ORDERS_IN_VIEW, *TO_FIND]))
    graph.add_node("screen", kit.step(steps.screen))
    graph.add_node("judge", kit.judge(steps.question))
    graph.add_node("check", kit.step(steps.check, tools=[SEARCH_PAGES, *TO_FIND]))
    graph.add_node("quote", kit.judge(mail.to_quote))
    graph.add_node("price", kit.step(partial(steps.price, templates=kit.templates), tools=TO_PRICE))
    graph.add_node("ask", kit.step(partial(steps.ask, templates=kit.templates), tools=steps.TO_ASK))
    graph.add_node("decline", frame.decline)
    graph.add_node("refer", frame.refer)
    # Approving
    graph.add_node("permit", frame.permit)
    graph.add_node("gate", frame.gate)
    # Doing
    graph.add_node("pay", frame.act)
    graph.add_node("read_back", frame.read_back)
    graph.add_node("reply", frame.reply)
    graph.add_node("close", frame.close)

    route = graph.add_conditional_edges
    graph.add_edge(START, "take")
    route(
        "take",
        frame.after_take,
        {"decide": "find_order", "decline": "decline", "refer": "refer", "wait": "gate", "act": "pay", "rest": "close"},
    )
    route("find_order", after_find_order)
    route("screen", after_screen)
    graph.add_edge("judge", "check")
    route("check", after_check)
    graph.add_edge("quote", "price")
    route("price", frame.once_drafted, {"proposal": "permit", "refer": "refer", "rest": "close"})
    route("ask", frame.once_drafted, {"proposal": "permit", "refer": "refer", "rest": "close"})
    graph.add_edge("decline", "permit")
    graph.add_edge("refer", "gate")
    route("permit", frame.by_stage, {"decide": "take", "wait": "gate", "act": "pay", "rest": "close"})
    route("gate", frame.by_stage, {"decide": "take", "wait": "gate", "act": "pay", "rest": "close"})
    route("pay", frame.by_grant, {"stale": "take", "valid": "read_back"})
    graph.add_edge("read_back", "reply")
    route("reply", frame.by_grant, {"stale": "take", "valid": "close"})
    route("close", frame.after_close, {"trouble": "gate", "rest": END})
    return graph


def after_find_order(state: RefundState) -> Literal["screen", "close", "ask", "refer"]:
    """With no model to read them, mere thanks have ended the case."""
    return _detour(state) or ("close" if state.stage == "rest" else "screen")


def after_screen(state: RefundState) -> Literal["price", "judge", "ask", "refer"]:
    return _detour(state) or ("price" if state.claim or state.asks or state.answer else "judge")


def after_check(state: RefundState) -> Literal["price", "quote", "close", "ask", "refer"]:
    """On to `price`, by way of `quote` if pages may answer a question. Mere thanks have ended the case."""
    return _detour(state) or ("close" if state.stage == "rest" else "quote" if state.passages else "price")


def _detour(state: RefundState) -> Literal["ask", "refer"] | None:
    return "refer" if state.referral else "ask" if state.missing else None
