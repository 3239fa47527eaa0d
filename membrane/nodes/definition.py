"""All that is known of a graph once its `build` has run. Its steps and the desk both read this."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.graph import StateGraph
from pydantic import BaseModel

from membrane.checkpoints.arrivals import imagine
from membrane.errors import ConfigError
from membrane.intake.files import Entry
from membrane.nodes.branches import Reducers
from membrane.nodes.case_file import CaseFile
from membrane.nodes.editing import Editor
from membrane.nodes.services import GraphServices, Node
from membrane.state.case import Case, CaseRow
from membrane.state.proposal import Action
from membrane.state.request import Request
from membrane.state.surface import Powers

Builder = StateGraph[Any, Any, Any, Any]
# Gets the form, and the user who sent it. A graph for customers takes its sender from the form instead.
ReadForm = Callable[[object, str | None], Request]
ReadFiles = Callable[[Sequence[Path]], Iterable[Entry]]
SumUp = Callable[[Sequence[Case]], str]  # Gets the cases of one `membrane run`, and says something of them all.
Write = Callable[[CaseFile, str, str], Action]  # Gets a name, and staff's words.
Acknowledge = Callable[[CaseFile], Sequence[Action]]  # The mails to send while a case waits for a person.


@dataclass(frozen=True, kw_only=True)
class Definition(GraphServices):
    builder: Builder
    powers: Mapping[Node, Powers]  # Of every node that the kit has made.
    # Its requests
    read_form: ReadForm
    form_keys: Collection[str]
    read_files: ReadFiles
    staff: bool  # Whether they come from the home's users, and not from customers.
    reads_follow_ups: bool
    source: Callable[[], str | None]  # Where a new case reads its orders or its documents.
    # Its state and steps
    state_type: Callable[..., object]
    keys: set[str]  # Of its state,
    reducers: Reducers  # and those that have one.
    beside: set[str]  # The steps that its plain edges run side by side.
    fields: type[BaseModel] | None  # What its judge is asked to read out of a request.
    most_steps: int
    # Its dealings with people
    editor: Editor
    sum_up: SumUp | None
    write: Write | None
    acknowledge: Acknowledge | None
    policy_version: str
    callbacks: tuple[BaseCallbackHandler, ...] = ()

    def node(self, name: str) -> Node:
        if name not in self.builder.nodes:
            raise ConfigError(f"The {self.graph} graph no longer has the step {name}. Restart this process.")
        return cast(Node, getattr(self.builder.nodes[name].runnable, "func", None))

    def file(self, case: CaseRow) -> CaseFile:
        return CaseFile(self, case)

    def imagine(self, request: Request) -> CaseRow:
        """For a what-if: the case that `request` would open."""
        with self.db.read() as tx:
            return imagine(
                tx, self.graph, request, level_setting=self.executor.authority.level_setting, source=self.source()
            )
