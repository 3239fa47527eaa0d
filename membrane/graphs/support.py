"""The support desk. Four nodes call a model, and code stands after each.

triage → sort → investigate ⟲ → conclude → propose → check → critique → weigh → permit → [gate] → act → reply
                                              ↑______ one revision at most ______|

`sort` may `hand_over` a plain refund, or gather a `dossier` for a person. Later steps may `ask` or `refer`.
"""

from functools import partial
from typing import Literal

from membrane.nodes.refund import steps as refund_steps
from membrane.nodes.support import steps
from membrane.nodes.support.editing import SupportEditor
from membrane.policy.refund.proposals import READ_ORDER
from membrane.policy.support.questions import CATEGORIES, INVESTIGATE, REFUND, TOPICS
from membrane.runtime.kit import Builder, Kit
from membrane.state.base import Json
from membrane.state.graph import CaseState
from membrane.state.refund.claims import RefundForm
from membrane.tools.refund.tools import QUESTIONS_ASKED, READ_CLAUSE
from membrane.tools.support.tools import FOR_THE_MODEL


class SupportState(CaseState, total=False):
    category: str | None
    missing: Json | None
    revising: str | None  # Why the first draft was sent back.
    objections: list[str] | None  # The critic's, once it has been asked.


def support(kit: Kit, templates: steps.Templates) -> Builder:
    graph = kit.graph(SupportState, form=RefundForm)

    graph.add_node("screen", kit.step(lambda run: {}))
    graph.add_node("triage", kit.judge(CATEGORIES))
    graph.add_node("sort", kit.step(steps.sort))
    graph.add_node("hand_over", kit.step(steps.hand_over))
    graph.add_node("dossier", kit.step(steps.dossier, tools=FOR_THE_MODEL))
    kit.add_loop(graph, "investigate", INVESTIGATE, tools=FOR_THE_MODEL, topics=TOPICS, then="conclude")
    graph.add_node("conclude", kit.step(steps.conclude))
    graph.add_node("propose", kit.judge(steps.to_propose))
    graph.add_node("check", kit.step(partial(steps.check, templates=templates), tools=[READ_ORDER, READ_CLAUSE]))
    graph.add_node("critique", kit.judge(steps.to_critique))
    graph.add_node("weigh", kit.step(steps.weigh))
    graph.add_node("ask", kit.step(partial(refund_steps.ask, templates=templates), tools=[QUESTIONS_ASKED]))

    graph.add_conditional_edges("screen", after_screen)
    graph.add_edge("triage", "sort")
    graph.add_conditional_edges("sort", after_sort)
    graph.add_conditional_edges("conclude", after_conclude)
    graph.add_edge("propose", "check")
    graph.add_conditional_edges("check", after_check)
    graph.add_edge("critique", "weigh")
    graph.add_conditional_edges("weigh", after_weigh)

    return kit.add_gate_and_act(
        graph,
        start="screen",
        drafts=["hand_over", "dossier", "ask"],
        decline=partial(refund_steps.decline, templates=templates, template="declined"),
        terms=SupportEditor(kit.shell, templates),
    )


def after_screen(state: SupportState) -> Literal["triage", "sort"]:
    """A form that gives a refund's reason costs no model call."""
    return "sort" if state["requests"][0]["fields"].get("reason") else "triage"


def after_sort(state: SupportState) -> Literal["hand_over", "dossier", "investigate", "check"]:
    if state.get("category") == REFUND:
        return "hand_over"
    return "check" if state.get("answer") else "investigate" if state.get("category") else "dossier"


def after_conclude(state: SupportState) -> Literal["ask", "propose"]:
    return "ask" if state.get("missing") else "propose"


def after_check(state: SupportState) -> Literal["refer", "ask", "propose", "critique", "permit"]:
    if state.get("referral") or state.get("missing"):
        return "refer" if state.get("referral") else "ask"
    if not state.get("proposal"):
        return "propose"
    return "critique" if state.get("objections") is None and not state.get("answer") else "permit"


def after_weigh(state: SupportState) -> Literal["propose", "permit"]:
    return "permit" if state.get("proposal") else "propose"
