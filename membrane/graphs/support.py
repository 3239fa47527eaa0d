"""The support desk. It reads a mail as the refund desk does, and has a bounded loop for what no lane takes.

screen → triage → sort → [quote] → price → permit → [gate] → act → reply
                    └→ investigate ⟲ → conclude → propose → check → critique → weigh → permit
                                                     ↑______ one revision at most ______|

`triage`, `quote`, `investigate`, `propose` and `critique` call a model, and code stands after each. `sort` may also
`hand_over` a form that names its clause, or gather a `dossier` for a person. Later steps may `ask` or `refer`.
"""

from functools import partial
from typing import Literal

from membrane.graphs.refund import TO_FIND, TO_PRICE, pays_refunds
from membrane.graphs.refund import after_check as after_reading
from membrane.kit import Builder, Kit
from membrane.nodes.refund import invitations, lanes, mail
from membrane.nodes.refund import steps as refund_steps
from membrane.nodes.refund.editing import RefundEditor
from membrane.nodes.support import steps
from membrane.nodes.support.editing import SupportEditor
from membrane.policy.refund.claims import says_it_all
from membrane.policy.refund.proposals import READ_CLAUSE, READ_ORDER
from membrane.policy.support.questions import CATEGORIES, INVESTIGATE, PROPOSE, REFUND, TOPICS
from membrane.state.base import digest
from membrane.state.refund.claims import RefundForm
from membrane.state.support.graph import SupportState
from membrane.tools.refund import connect
from membrane.tools.refund.lanes import INVITEE, ORDERS_IN_VIEW, SEARCH_PAGES
from membrane.tools.refund.tools import QUESTIONS_ASKED, RefundTools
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
        policy=[digest(refund.rules), INVESTIGATE, PROPOSE, CATEGORIES, kit.settings.models.small, *served],
        source=partial(connect.source_for_new_cases, kit.connectors),
    )

    graph.add_node("screen", kit.step(steps.screen, tools=[ORDERS_IN_VIEW]))
    graph.add_node("triage", kit.judge(steps.to_triage))
    graph.add_node("sort", kit.step(steps.sort, tools=[SEARCH_PAGES, *TO_FIND]))
    graph.add_node("quote", kit.judge(mail.to_quote))
    graph.add_node("price", kit.step(partial(refund_steps.price, templates=templates), tools=TO_PRICE))
    graph.add_node("hand_over", kit.step(steps.hand_over))
    graph.add_node("dossier", kit.step(steps.dossier, tools=FOR_THE_MODEL))
    kit.add_loop(graph, "investigate", INVESTIGATE, tools=[*FOR_THE_MODEL, *served], topics=TOPICS, then="conclude")
    graph.add_node("conclude", kit.step(steps.conclude))
    graph.add_node("propose", kit.judge(steps.to_propose))
    graph.add_node("check", kit.step(partial(steps.check, templates=templates), tools=[READ_ORDER, READ_CLAUSE]))
    graph.add_node("critique", kit.judge(steps.to_critique))
    graph.add_node("weigh", kit.step(steps.weigh))
    graph.add_node("ask", kit.step(partial(refund_steps.ask, templates=templates), tools=[QUESTIONS_ASKED, INVITEE]))

    graph.add_conditional_edges("screen", after_screen)
    graph.add_edge("triage", "sort")
    graph.add_conditional_edges("sort", after_sort)
    graph.add_edge("quote", "price")
    graph.add_conditional_edges("conclude", after_conclude)
    graph.add_edge("propose", "check")
    graph.add_conditional_edges("check", after_check)
    graph.add_edge("critique", "weigh")
    graph.add_conditional_edges("weigh", after_weigh)

    return kit.add_gate_and_act(
        graph,
        start="screen",
        drafts=["price", "hand_over", "dossier", "ask"],
        decline=partial(refund_steps.decline, templates=templates, template="declined"),
        terms=SupportEditor(RefundEditor(refund, templates)),
    )


def after_screen(state: SupportState) -> Literal["triage", "sort", "refer"]:
    """A form that gives a refund's reason costs no model call."""
    return "refer" if state.referral else "sort" if says_it_all(state.requests[0]) else "triage"


def after_sort(
    state: SupportState,
) -> Literal["price", "quote", "close", "ask", "refer", "investigate", "check", "hand_over", "dossier"]:
    if state.category == steps.LANES:
        return after_reading(state)
    if state.category == REFUND:
        return "hand_over"
    return "check" if state.answer else "investigate" if state.category else "dossier"


def after_conclude(state: SupportState) -> Literal["ask", "propose"]:
    return "ask" if state.missing else "propose"


def after_check(state: SupportState) -> Literal["refer", "ask", "propose", "critique", "permit"]:
    if state.referral or state.missing:
        return "refer" if state.referral else "ask"
    if not state.proposal:
        return "propose"
    return "permit" if state.answer else "critique"


def after_weigh(state: SupportState) -> Literal["propose", "permit"]:
    return "permit" if state.proposal else "propose"
