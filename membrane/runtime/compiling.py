"""From a graph's definition to the LangGraph graph that runs."""

from typing import Any

from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore
from pydantic import BaseModel

from membrane.nodes.definition import Definition
from membrane.nodes.take import seal_of_input
from membrane.runtime.resolving import DATABASES, Resolvable
from membrane.state.base import Json

Graph = CompiledStateGraph[Any, Any, Any, Any]


def compile_graph(
    definition: Definition, saver: BaseCheckpointSaver[Any] | None = None, store: BaseStore | None = None
) -> Graph:
    compiled = definition.builder.compile(saver, store=store, name=definition.graph)
    DATABASES[definition.builder] = definition.db
    compiled.__class__ = _WithWholeContext
    # LangGraph drops input keys that it doesn't know, so a misspelt `items` would refund the whole order.
    # This hands `take` the input whole, to be read like any other form.
    compiled.nodes[START] = compiled.nodes[START].copy({"bound": RunnableLambda(_whole_input)})
    for name in definition.builder.nodes:
        if powers := definition.powers.get(definition.node(name)):
            tag = "model" if powers.role == "model" else "code"
            # With no mapper it gets the state as it is stored, which is what the seal covers.
            compiled.nodes[name] = compiled.nodes[name].copy({"tags": [tag], "mapper": None})
    return compiled.with_config(callbacks=list(definition.callbacks))


class _WithWholeContext(Resolvable):
    """LangGraph's server likewise drops the context's keys that aren't among its schema's properties."""

    def get_context_jsonschema(self) -> Json | None:
        schema = super().get_context_jsonschema() or {}
        return schema | {"properties": _AnyKey(schema["properties"])}


class _AnyKey(Json):
    def __contains__(self, key: object) -> bool:
        return True


def _whole_input(given: object) -> Json:
    given = given.model_dump(mode="json", exclude_unset=True) if isinstance(given, BaseModel) else given
    return {"given": given, "seal": seal_of_input(given)}
