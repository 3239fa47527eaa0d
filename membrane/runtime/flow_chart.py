"""Reads a graph's nodes, edges and tools off the thing that runs."""

from typing import Any

from membrane.reports.surface import Chart, Edge
from membrane.runtime.definition import Definition
from membrane.tools.tiers import EffectTool


def flow_chart(definition: Definition, *, chat_model: bool) -> Chart:
    shell, settings = definition.shell, definition.shell.settings
    compiled = definition.compile()
    made: dict[Any, Any] = shell.powers
    senders_verified = settings.forms.signed_in or settings.mail.trusted_receiver
    alone = chat_model and settings.autonomy in ("earned", "auto") and senders_verified
    return Chart(
        name=shell.graph,
        chat_model=chat_model,
        unattended=definition.terms.unattended(),
        nodes={name: made.get(getattr(node.runnable, "func", None)) for name, node in compiled.builder.nodes.items()},
        edges=[Edge(edge.source, edge.target, edge.conditional) for edge in compiled.get_graph().edges],
        tiers={name: tool.tier for name, tool in shell.executor.tools.items()},
        standing_limits=[
            tool.limits
            for tool in shell.executor.tools.values()
            if alone and isinstance(tool, EffectTool) and tool.limits
        ],
    )
