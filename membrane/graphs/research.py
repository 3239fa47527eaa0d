"""A cited first draft. Six nodes call a model, all from one budget, and code checks what each of them says.

survey → read → plan → reorder ⟲ read … → write → critique → [revise] → deliver → permit → gate → act

The queue ends when it is empty or its budget is spent. With no chat model, `survey` leads to `passages`.
"""

from functools import partial
from typing import Literal

from membrane.nodes.research import queue, writing
from membrane.runtime.kit import Builder, Kit
from membrane.state.base import Json
from membrane.state.graph import CaseState
from membrane.tools.research.tools import LIST_SOURCES, READ_NOTE, SEARCH_SOURCES, WRITE_NOTE


class ResearchState(CaseState, total=False):
    files: Json | None
    chats: bool | None
    queue: list[Json] | None
    done: list[Json] | None
    remarks: list[str] | None  # For whoever reads the draft.
    stopped: Json | None  # The budget that ended the queue.
    draft: Json | None


def research(kit: Kit, searches: dict[str, str]) -> Builder:
    """`searches` describes each tool that a task may name."""
    graph = kit.graph(ResearchState, staff=True)
    kit.shell.metered_steps += 3 * kit.shell.settings.research.budget.steps  # A round has three steps, and a call.

    graph.add_node("survey", kit.step(queue.survey, tools=[LIST_SOURCES]))
    graph.add_node("passages", kit.step(queue.passages, tools=[SEARCH_SOURCES]))
    graph.add_node("read", kit.step(queue.read, tools=[*searches, WRITE_NOTE], asks=True))
    graph.add_node("plan", kit.step(partial(queue.plan, searches=searches), asks=True))
    graph.add_node("reorder", kit.step(queue.reorder, asks=True))
    graph.add_node("write", kit.step(writing.write, tools=[READ_NOTE], asks=True))
    graph.add_node("critique", kit.step(writing.critique, asks=True))
    graph.add_node("revise", kit.step(writing.revise, tools=[READ_NOTE], asks=True))
    graph.add_node("deliver", kit.step(writing.deliver))

    graph.add_conditional_edges("survey", after_survey)
    graph.add_conditional_edges("read", after_read)
    graph.add_conditional_edges("plan", after_plan)
    graph.add_edge("reorder", "read")
    graph.add_edge("write", "critique")
    graph.add_conditional_edges("critique", after_critique)
    graph.add_edge("revise", "deliver")

    return kit.add_gate_and_act(graph, start="survey", drafts=["passages", "deliver"], terms=writing.DraftEditor())


def after_survey(state: ResearchState) -> Literal["read", "passages", "deliver", "refer"]:
    if state.get("referral") or state.get("answer"):
        return "deliver" if state.get("answer") else "refer"
    return "read" if state.get("chats") else "passages"


def after_read(state: ResearchState) -> Literal["plan", "write"]:
    return "write" if state.get("stopped") else "plan"


def after_plan(state: ResearchState) -> Literal["reorder", "write"]:
    return "reorder" if state.get("queue") and not state.get("stopped") else "write"


def after_critique(state: ResearchState) -> Literal["revise", "deliver"]:
    return "revise" if any(claim["flaw"] for claim in (state.get("draft") or {})["claims"]) else "deliver"
