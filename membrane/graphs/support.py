"""The support desk: the refund desk, with a bounded loop for a mail that no lane takes.

take → find_order → screen → [judge → check → [quote]] → price → permit → [gate] → act → read_back → reply → close
                                       └→ investigate ⟲ → conclude → propose → price_draft → critique → weigh → permit
                                                                        ↑__________ one revision at most _______|

`judge`, `quote`, `investigate`, `propose` and `critique` call a model, and code stands after each. If no model can
read a mail, `dossier` looks the account up for a person. Any step of code may `ask` the customer, or `refer` the case.
"""

from functools import partial
from typing import Literal

from membrane.graphs import refund as refund_desk
from membrane.graphs.refund import TO_FIND, TO_PRICE, pays_refunds
from membrane.kit import Builder, Kit
from membrane.nodes.refund import invitations, lanes, mail
from membrane.nodes.refund import steps as refund_steps
from membrane.nodes.support import steps
from membrane.nodes.support.editing import SupportEditor
from membrane.policy.support.questions import CATEGORIES, INVESTIGATE, PROPOSE, TOPICS
from membrane.state.base import digest
from membrane.state.refund.claims import RefundForm
from membrane.state.support.graph import SupportState
from membrane.tools.refund import connect
from membrane.tools.refund.lanes import ORDERS_IN_VIEW, SEARCH_PAGES
from membrane.tools.refund.tools import RefundTools
from membrane.tools.support.tools import FOR_THE_MODEL, SupportTools


@pays_refunds
def build(kit: Kit) -> Builder:
    refund, templates = kit.settings.refund, kit.templates
    kit.register(*SupportTools(RefundTools(kit.connectors)).all())
    served, _ = kit.mcp()  # A customer's mail may have things looked up, and never done.
    graph = kit.graph(
        SupportState,
        form=RefundForm,
        choices={"reason": list(kit.settings.refund.clauses)},
        write=partial(lanes.write, templates),
        acknowledge=partial(invitations.acknowledge, templates),
        follow_ups=True,
        policy=[digest(refund.terms), INVESTIGATE, PROPOSE, CATEGORIES, kit.settings.models.small, *served],
        policy_version=refund.policy_version,
        source=partial(connect.source_for_new_cases, kit.connectors),
    )

    # The refund desk's steps
    find_order = partial(refund_steps.find_order, for_free_text=False)
    graph.add_node("find_order", kit.step(find_order, tools=[ORDERS_IN_VIEW, *TO_FIND]))
    graph.add_node("screen", kit.step(refund_steps.screen))
    graph.add_node("judge", kit.judge(steps.question))
    graph.add_node("check", kit.step(steps.check, tools=[SEARCH_PAGES]))
    graph.add_node("quote", kit.judge(mail.to_quote))
    graph.add_node("price", kit.step(partial(refund_steps.price, templates=templates), tools=TO_PRICE))
    graph.add_node("ask", kit.step(partial(refund_steps.ask, templates=templates), tools=refund_steps.TO_ASK))
    # Its own
    graph.add_node("dossier", kit.step(steps.dossier, tools=FOR_THE_MODEL))
    kit.add_loop(graph, "investigate", INVESTIGATE, tools=[*FOR_THE_MODEL, *served], topics=TOPICS, then="conclude")
    graph.add_node("conclude", kit.step(steps.conclude))
    graph.add_node("propose", kit.judge(steps.to_propose))
    graph.add_node("price_draft", kit.step(partial(steps.price_draft, templates=templates), tools=TO_PRICE))
    graph.add_node("critique", kit.judge(steps.to_critique))
    graph.add_node("weigh", kit.step(steps.weigh))

    graph.add_conditional_edges("find_order", refund_desk.after_find_order)
    graph.add_conditional_edges("screen", refund_desk.after_screen)
    graph.add_edge("judge", "check")
    graph.add_conditional_edges("check", after_check)
    graph.add_edge("dossier", "refer")
    graph.add_edge("quote", "price")
    graph.add_conditional_edges("conclude", after_conclude)
    graph.add_edge("propose", "price_draft")
    graph.add_conditional_edges("price_draft", after_price_draft)
    graph.add_edge("critique", "weigh")
    graph.add_conditional_edges("weigh", after_weigh)

    return kit.add_gate_and_act(
        graph,
        start="find_order",
        drafts=["price", "ask"],
        decline=partial(refund_steps.decline, templates=templates, template="declined"),
        terms=SupportEditor(refund, templates),
    )


def after_check(state: SupportState) -> Literal["investigate", "dossier", "price", "quote", "close", "ask", "refer"]:
    if state.needs_the_loop:
        return "investigate"
    return "dossier" if state.lacks_a_reading else refund_desk.after_check(state)


def after_conclude(state: SupportState) -> Literal["ask", "propose"]:
    return "ask" if state.missing else "propose"


def after_price_draft(state: SupportState) -> Literal["refer", "ask", "propose", "critique"]:
    if state.referral or state.missing:
        return "refer" if state.referral else "ask"
    return "critique" if state.proposal else "propose"


def after_weigh(state: SupportState) -> Literal["propose", "permit"]:
    return "permit" if state.proposal else "propose"
