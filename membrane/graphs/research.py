"""A cited first draft. Six nodes call a model, all from one budget, and code checks what each of them says.

survey → read → plan → reorder ⟲ read … → write → critique → [revise] → deliver → permit → gate → act

The queue ends when it is empty or its budget is spent. With no chat model, `survey` leads to `passages`.
"""

from functools import partial
from typing import Literal

from membrane.kit import Builder, Declare, Kit
from membrane.nodes.research import queue, writing
from membrane.policy.research.questions import INSTRUCTIONS
from membrane.runtime.loader import include
from membrane.state.research.graph import ResearchState
from membrane.tools.research import tools
from membrane.tools.research.tools import LIST_SOURCES, READ_NOTE, SEARCH_SOURCES, WRITE_NOTE


@Declare(on_prune=tools.discard_notes)
def build(kit: Kit) -> Builder:
    settings, home = kit.settings.research, kit.connectors
    include(settings.tools, home.folder, kit)
    own = tools.users_searches(kit.tools)
    served = {name: search for name in kit.mcp()[0] if (search := tools.as_a_search(kit.tools[name]))}
    kit.tools.update(served)
    names = [SEARCH_SOURCES, *own, *served, kit.memory()[0]]
    kit.register(*tools.research_tools(home.folder, home.home.storage, home.embedder()))
    searches = {name: " ".join(kit.tools[name].description.split())[:300] for name in names}  # What a task may name.
    graph = kit.graph(
        ResearchState,
        staff=True,
        policy=INSTRUCTIONS,
        source=partial(tools.source_name, home),
        extra_steps=3 * settings.budget.steps,  # A round has three steps, and a call.
    )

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
    if state.referral or state.answer:
        return "deliver" if state.answer else "refer"
    return "read" if state.chats else "passages"


def after_read(state: ResearchState) -> Literal["plan", "write"]:
    return "write" if state.stopped else "plan"


def after_plan(state: ResearchState) -> Literal["reorder", "write"]:
    return "reorder" if state.queue and not state.stopped else "write"


def after_critique(state: ResearchState) -> Literal["revise", "deliver"]:
    return "revise" if any(claim.flaw for claim in state.draft.claims) else "deliver"
