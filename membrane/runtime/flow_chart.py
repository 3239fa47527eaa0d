"""Reads a graph's nodes, edges and tools off the thing that runs."""

from membrane.reports.surface import Chart, Edge
from membrane.runtime.definition import Definition
from membrane.tools.tiers import EffectTool


def flow_chart(definition: Definition, *, chat_model: bool, public: bool = False) -> Chart:
    """`public` says that the returns page sends requests to it."""
    harness, settings = definition.harness, definition.harness.settings
    compiled = definition.compile()
    senders_verified = settings.forms.signed_in or settings.mail.trusted_receiver
    alone = settings.autonomy in ("earned", "auto")
    limits = [t.limits for t in harness.executor.tools.values() if alone and isinstance(t, EffectTool) and t.limits]
    return Chart(
        name=harness.graph,
        chat_model=chat_model,
        unattended=definition.editor.unattended(),
        nodes={name: harness.powers.get(definition.node(name)) for name in definition.graph.nodes},
        edges=[Edge(edge.source, edge.target, edge.conditional) for edge in compiled.get_graph().edges],
        tiers={name: tool.tier for name, tool in harness.executor.tools.items()},
        standing_limits=limits if chat_model and senders_verified else [],
        open_limits=limits if public else [],
    )
