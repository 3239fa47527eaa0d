"""A medical record's review, in five stages. Only `semantic` calls a model, and it needs none.

structure → rules → semantic → bind → report → close → [gate]

A finding of high severity brings its case to the gate. A person's decisions lead from `structure` straight to `report`.
"""

from functools import partial
from typing import Literal

from membrane.kit import Builder, Declare, Kit
from membrane.nodes.chart_review import steps
from membrane.nodes.chart_review.editing import FindingEditor
from membrane.nodes.chart_review.files import RecordFiles
from membrane.nodes.chart_review.semantic import semantic
from membrane.policy.chart_review.review.questions import CHECK, READ
from membrane.state.chart_review.graph import ReviewState
from membrane.state.chart_review.review import RecordForm
from membrane.tools.chart_review.reports import WRITE_REPORT, ReviewReports


@Declare(private=True)
def build(kit: Kit) -> Builder:
    files = RecordFiles.of(kit.connectors, withholds_model=kit.withholds_model)
    reports, rules = ReviewReports(kit.connectors.folder, kit.connectors.db), files.rules
    kit.register(reports.tool())
    graph = kit.graph(
        ReviewState,
        form=RecordForm,
        staff=True,
        about=steps.unreviewed,
        policy=[rules, READ, CHECK],
        source=lambda: rules,
    )

    graph.add_node("structure", kit.step(partial(steps.structure, packs=files.packs)))
    graph.add_node("rules", kit.step(partial(steps.rules, packs=files.packs)))
    graph.add_node("semantic", kit.step(semantic, asks=True))
    graph.add_node("bind", kit.step(steps.bind))
    graph.add_node("report", kit.step(steps.report, tools=[WRITE_REPORT]))

    graph.add_conditional_edges("structure", after_structure, {"new": "rules", "judged": "report"})
    graph.add_edge("rules", "semantic")
    graph.add_edge("semantic", "bind")
    graph.add_edge("bind", "report")

    return kit.add_gate_and_act(
        graph,
        start="structure",
        drafts=["report"],
        decline=steps.dismiss_all,
        decline_tools=[WRITE_REPORT],
        terms=FindingEditor(),
        read_files=files,
        sum_up=reports.sum_up,
    )


def after_structure(state: ReviewState) -> Literal["new", "judged"]:
    return "new" if state.chart else "judged"
