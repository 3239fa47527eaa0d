"""Reads a graph's nodes, edges and tools off the thing that runs."""

from membrane.nodes.definition import Definition
from membrane.reports.surface import Edge, FlowChart
from membrane.runtime.compiling import compile_graph
from membrane.tools.tiers import EffectTool


def flow_chart(definition: Definition, *, chat_model: bool, public: bool = False) -> FlowChart:
    """`public` says that the returns page sends requests to it."""
    settings, compiled = definition.settings, compile_graph(definition)
    senders_verified = settings.forms.signed_in or settings.mail.trusted_receiver
    alone = settings.autonomy in ("earned", "auto")
    limits = [t.limits for t in definition.executor.tools.values() if alone and isinstance(t, EffectTool) and t.limits]
    return FlowChart(
        name=definition.graph,
        chat_model=chat_model,
        unattended=definition.editor.unattended(),
        nodes={name: definition.powers.get(definition.node(name)) for name in definition.builder.nodes},
        edges=[Edge(edge.source, edge.target, edge.conditional) for edge in compiled.get_graph().edges],
        tiers={name: tool.tier for name, tool in definition.executor.tools.items()},
        standing_limits=limits if chat_model and senders_verified else [],
        open_limits=limits if public else [],
    )
