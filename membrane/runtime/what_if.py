"""Runs that store nothing: from one of a case's earlier steps, or from a change that has not been made yet."""

from itertools import pairwise
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langsmith import tracing_context

from membrane.errors import DecisionError, Unforeseeable
from membrane.nodes.definition import Definition
from membrane.nodes.supposing import SUPPOSED, Supposed
from membrane.runtime.compiling import Graph, compile_graph
from membrane.state.base import Json
from membrane.state.case import Case, CaseRow, Status
from membrane.state.proposal import Proposal
from membrane.state.request import Request

_BOOKKEEPING = {"seal", "step_zero", "version", "revision", "what_if", "summary", "case", "given"}
_MOST = 200


class PastStep(NamedTuple):
    id: str  # Of the checkpoint before it.
    node: str
    after_node: str
    before: Json
    changed: Json

    @property
    def may_rerun(self) -> bool:
        """`take` builds the state from the rows, and so is never a what-if."""
        return self.node != "take"


class Foreseen(NamedTuple):
    case: Case  # Its status is the proposal's outcome if that would run alone.
    proposal: Proposal | None


def steps(graph: Graph, case: CaseRow) -> list[PastStep]:
    """Oldest first, along the thread's latest branch. There are none once pruned, or if a server holds the thread."""
    history = list(graph.get_state_history({"configurable": {"thread_id": case.thread or case.id}}, limit=_MOST))
    branch = history[:1]
    for snapshot in history[1:]:
        if branch[-1].parent_config and _id(snapshot.config) == _id(branch[-1].parent_config):
            branch.append(snapshot)
    found: list[PastStep] = []
    previous = ""
    for before, after in pairwise(reversed(branch)):
        node = before.next[0] if before.next else ""
        ran = after.metadata and after.metadata.get("source") == "loop"
        if ran and node not in ("", "__start__") and after.values.get("case") == case.id:
            changed = {k: v for k, v in after.values.items() if k not in _BOOKKEEPING and v != before.values.get(k)}
            found.append(PastStep(_id(before.config), node, previous, before.values, changed))
            previous = node
    return found


def rerun(definition: Definition, step: PastStep) -> Foreseen:
    """How the case would end from that step on. The real thread isn't touched."""
    if not (step.may_rerun and step.after_node):
        raise DecisionError("Choose a later step.")
    state, saver = {**step.before, "seal": None, "what_if": True}, InMemorySaver()
    graph = compile_graph(definition, saver)
    config: RunnableConfig = {"configurable": {"thread_id": "what-if"}}
    graph.invoke(None, graph.update_state(config, state, as_node=step.after_node), interrupt_before=["take"])
    return _ending(graph.get_state(config).values)


def foresee(graph: Graph, case: CaseRow, requests: list[Request]) -> Foreseen:
    """What the graph would make of a case with this row and these requests. It is a what-if, so nothing is stored."""
    token = SUPPOSED.set(Supposed(case, requests))
    try:
        with tracing_context(enabled=False):
            state = graph.invoke({"case": case.id}, output_keys=["summary", "proposal", "referral"])
    finally:
        SUPPOSED.reset(token)
    if state["summary"]["status"] == Status.RUNNING:
        raise Unforeseeable("One of the graph's steps has a question of its own.")
    return _ending(state)


def _ending(state: Json) -> Foreseen:
    summary, proposal = dict(state["summary"]), not state.get("referral") and state.get("proposal")
    return Foreseen(Case(id=summary.pop("case"), **summary), Proposal(**proposal) if proposal else None)


def _id(config: Any) -> str:
    return str(config["configurable"]["checkpoint_id"])
