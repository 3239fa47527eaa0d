"""What every graph shares: it begins at `take`, and what it drafts goes through the gate to the executor."""

from collections.abc import Collection, Hashable
from typing import Any

from langgraph.graph import END, START, StateGraph

from membrane.nodes.act import act, close, read_back
from membrane.nodes.gate import Amend, gate
from membrane.nodes.harness import Node, Shell
from membrane.nodes.permit import permit, refer
from membrane.nodes.take import ReadForm, take
from membrane.state.graph import CaseState
from membrane.state.surface import Powers

_SETTLES = Powers(role="settle")


def add_frame(
    graph: StateGraph[Any, Any, Any, Any],
    shell: Shell,
    *,
    start: str,
    drafts: Collection[str],
    acting: str,
    decline: Node,
    amend: Amend,
    read_form: ReadForm,
    staff: bool,
) -> None:
    """`start` is the graph's first step, and each of `drafts` leaves a `proposal` or a `referral` in the state."""
    graph.add_node("take", take(shell, read_form, staff=staff, keys=graph.schemas[graph.state_schema]))
    graph.add_node("decline", decline)
    graph.add_node("refer", refer(shell))
    graph.add_node("permit", permit(shell))
    graph.add_node("gate", gate(shell, amend))
    graph.add_node(acting, act(shell, tier=3))
    graph.add_node("read_back", shell.step(read_back, _SETTLES))
    graph.add_node("reply", act(shell, tier=2))
    graph.add_node("close", shell.step(close, _SETTLES))

    onward: dict[Hashable, str] = {"wait": "gate", "act": acting, "rest": "close"}
    graph.add_edge(START, "take")
    graph.add_conditional_edges("take", after_take, {"decide": start, "decline": "decline", "refer": "refer", **onward})
    for draft in drafts:
        graph.add_conditional_edges(draft, once_drafted, {"proposal": "permit", "refer": "refer", "rest": "close"})
    graph.add_edge("decline", "permit")
    graph.add_edge("refer", "gate")
    # Back to `take` when the case must be decided anew: a person changed it, or its grant went stale.
    graph.add_conditional_edges("permit", by_stage, {"decide": "take", **onward})
    graph.add_conditional_edges("gate", by_stage, {"decide": "take", **onward})
    graph.add_conditional_edges(acting, by_grant, {"stale": "take", "holds": "read_back"})
    graph.add_edge("read_back", "reply")
    graph.add_conditional_edges("reply", by_grant, {"stale": "take", "holds": "close"})
    graph.add_conditional_edges("close", after_close, {"trouble": "gate", "rest": END})


def after_take(state: CaseState) -> str:
    if state["stage"] != "decide":
        return state["stage"]
    if (state.get("answer") or {}).get("rejects"):
        return "decline"
    return "refer" if state.get("referral") else "decide"


def once_drafted(state: CaseState) -> str:
    """A step that has ended its case leaves neither."""
    return "refer" if state.get("referral") else "proposal" if state.get("proposal") else "rest"


def by_stage(state: CaseState) -> str:
    return state["stage"]


def by_grant(state: CaseState) -> str:
    return "stale" if state["stage"] == "decide" and not state["what_if"] else "holds"


def after_close(state: CaseState) -> str:
    return "trouble" if state["stage"] == "wait" else "rest"
