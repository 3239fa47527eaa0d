from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.base import BaseStore
from pydantic import BaseModel

from membrane.errors import ConfigError
from membrane.intake.files import Entry
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.harness import Harness, Node
from membrane.nodes.take import ReadForm, seal_of_input
from membrane.runtime.resolving import DATABASES, Resolvable
from membrane.state.base import Json
from membrane.state.case import Case, CaseRow
from membrane.state.proposal import Action

Builder = StateGraph[Any, Any, Any, Any]
ReadFiles = Callable[[Sequence[Path]], Iterable[Entry]]
SumUp = Callable[[Sequence[Case]], str]  # Gets the cases of one `membrane run`, and says something of them all.
Write = Callable[[CaseFile, str, str], Action]  # Gets a name, and staff's words.
Acknowledge = Callable[[CaseFile], Sequence[Action]]  # The mails to send while a case waits for a person.
Graph = CompiledStateGraph[Any, Any, Any, Any]


@dataclass(frozen=True, kw_only=True)
class Definition:
    """All that the desk needs to know of a graph."""

    harness: Harness
    graph: Builder
    read_form: ReadForm
    staff: bool  # Whether its requests come from the home's users, and not from customers.
    editor: Editor
    policy_version: str
    read_files: ReadFiles
    sum_up: SumUp | None = None
    write: Write | None = None
    acknowledge: Acknowledge | None = None
    callbacks: tuple[BaseCallbackHandler, ...] = ()

    def node(self, name: str) -> Node:
        if name not in self.graph.nodes:
            raise ConfigError(f"The {self.harness.graph} graph no longer has the step {name}. Restart this process.")
        return cast(Node, getattr(self.graph.nodes[name].runnable, "func", None))

    def file(self, case: CaseRow) -> CaseFile:
        return CaseFile(self.harness, case)

    def compile(self, saver: BaseCheckpointSaver[Any] | None = None, store: BaseStore | None = None) -> Graph:
        compiled = self.graph.compile(saver, store=store, name=self.harness.graph)
        DATABASES[self.graph] = self.harness.db
        compiled.__class__ = _WithWholeContext
        # LangGraph drops input keys that it doesn't know, so a misspelt `items` would refund the whole order.
        # This hands `take` the input whole, to be read like any other form.
        compiled.nodes[START] = compiled.nodes[START].copy({"bound": RunnableLambda(_whole_input)})
        for name in self.graph.nodes:
            if powers := self.harness.powers.get(self.node(name)):
                tag = "model" if powers.role == "model" else "code"
                # With no mapper it gets the state as it is stored, which is what the seal covers.
                compiled.nodes[name] = compiled.nodes[name].copy({"tags": [tag], "mapper": None})
        return compiled.with_config(callbacks=list(self.callbacks))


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
