"""The calls of a user's own agent. This graph only draws a card's preview: see `runtime/tool_calls.py`."""

from pydantic import model_validator

from membrane.kit import Builder, Kit
from membrane.nodes.tool_calls import CallEditor, draft
from membrane.runtime.tool_calls import ELSEWHERE
from membrane.state.base import Frozen


class _NoForm(Frozen):
    @model_validator(mode="before")
    @classmethod
    def _refuse(cls, _: object) -> object:
        raise ValueError("These cases come only from MembraneMiddleware")


def build(kit: Kit) -> Builder:
    kit.register(ELSEWHERE)
    graph = kit.graph(form=_NoForm, staff=True, policy="tool calls")
    graph.add_node("draft", kit.step(draft))
    return kit.add_gate_and_act(graph, start="draft", drafts=["draft"], terms=CallEditor())
