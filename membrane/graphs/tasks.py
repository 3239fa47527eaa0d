"""Commands in plain language. One node, `parse`, calls a model, which only picks a name and fills its slots.

take → [parse] → validate → authorise → prepare → permit → [gate] → act → close

Each step of code may send the model back to `parse` once, refer the case, or deny it.
A look-up changes nothing, and so ends at `prepare`.
"""

from functools import partial
from typing import Literal

from membrane.intake.tasks.workflows import read_workflows
from membrane.kit import Builder, Declare, Kit
from membrane.nodes.tasks import steps
from membrane.nodes.tasks.editing import TaskEditor
from membrane.nodes.tasks.office import Office
from membrane.policy.tasks.skills import QUERY_USER
from membrane.runtime.loader import include
from membrane.state.graph import CaseState
from membrane.state.tasks.graph import TasksState
from membrane.state.tasks.skills import TaskForm
from membrane.tools.tasks import connect


@Declare(checks={"tasks": connect.check})
def build(kit: Kit) -> Builder:
    settings, home = kit.settings.tasks, kit.connectors
    workflows = read_workflows(home.folder)
    kit.register(*connect.skills(home))
    kit.memory()
    served = [(kit.tools[name].description, kit.tools[name].tier) for names in kit.mcp() for name in names]
    own_skills = include(settings.skills, home.folder, kit)
    office = Office.open(home, kit.tools, workflows)
    rules = [settings.plain(), [template.plain() for _, template in workflows.values()]]
    graph = kit.graph(TasksState, form=TaskForm, staff=True, policy=[rules, own_skills, *served])
    look_ups = [name for name, skill in office.catalogue.skills.items() if not skill.acts]

    graph.add_node("parse", kit.judge(partial(steps.to_parse, office=office)))
    graph.add_node("validate", kit.step(partial(steps.validate, office=office), tools={QUERY_USER} & {*look_ups}))
    graph.add_node("authorise", kit.step(partial(steps.authorise, office=office)))
    graph.add_node("prepare", kit.step(partial(steps.prepare, office=office), tools=look_ups))

    graph.add_edge("parse", "validate")
    graph.add_conditional_edges("validate", after_validate)
    graph.add_conditional_edges("authorise", after_authorise)
    graph.add_conditional_edges("prepare", after_prepare)

    return kit.add_gate_and_act(graph, start=first_step, drafts=[], terms=TaskEditor(office))


def first_step(state: CaseState) -> Literal["parse", "validate"]:
    """A request that names its skill or template costs no model call."""
    return "validate" if state["requests"][0].get("fields") else "parse"


def after_validate(state: TasksState) -> Literal["authorise", "parse", "refer", "close"]:
    return _detour(state) or "authorise"


def after_authorise(state: TasksState) -> Literal["prepare", "parse", "refer", "close"]:
    return _detour(state) or "prepare"


def after_prepare(state: TasksState) -> Literal["permit", "parse", "refer", "close"]:
    return _detour(state) or "permit"


def _detour(state: TasksState) -> Literal["parse", "refer", "close"] | None:
    return "refer" if state.referral else "close" if state.stage == "rest" else "parse" if state.retrying else None
