"""Commands in plain language. One node, `parse`, calls a model, which only picks a name and fills its slots.

take → screen → [parse] → validate → authorise → prepare → permit → [gate] → act → close

Each step of code may end the case with a refusal. A look-up changes nothing, and so ends at `prepare`.
"""

from functools import partial
from typing import Literal

from membrane.nodes.tasks import steps
from membrane.nodes.tasks.editing import TaskEditor
from membrane.nodes.tasks.office import Office
from membrane.policy.tasks.skills import QUERY_USER, question
from membrane.runtime.kit import Builder, Kit
from membrane.state.base import Json
from membrane.state.graph import CaseState
from membrane.state.tasks.skills import TaskForm


class TasksState(CaseState, total=False):
    task: Json | None  # A registered name, with values that have passed `validate`.


def tasks(kit: Kit, office: Office) -> Builder:
    graph = kit.graph(TasksState, form=TaskForm, staff=True)
    look_ups = [name for name, skill in office.catalogue.skills.items() if not skill.acts]

    graph.add_node("screen", kit.step(lambda run: {}))
    graph.add_node("parse", kit.judge(lambda run: question(run.requests, office.catalogue)))
    graph.add_node("validate", kit.step(partial(steps.validate, office=office), tools={QUERY_USER} & {*look_ups}))
    graph.add_node("authorise", kit.step(partial(steps.authorise, office=office)))
    graph.add_node("prepare", kit.step(partial(steps.prepare, office=office), tools=look_ups))

    graph.add_conditional_edges("screen", after_screen)
    graph.add_edge("parse", "validate")
    graph.add_conditional_edges("validate", after_validate)
    graph.add_conditional_edges("authorise", after_authorise)

    return kit.add_gate_and_act(graph, start="screen", drafts=["prepare"], terms=TaskEditor(office))


def after_screen(state: TasksState) -> Literal["parse", "validate"]:
    """A request that names its skill or template costs no model call."""
    return "validate" if state["requests"][0]["fields"] else "parse"


def after_validate(state: TasksState) -> Literal["authorise", "refer", "close"]:
    return "refer" if state.get("referral") else "authorise" if state.get("task") else "close"


def after_authorise(state: TasksState) -> Literal["prepare", "close"]:
    return "close" if state["stage"] == "rest" else "prepare"
