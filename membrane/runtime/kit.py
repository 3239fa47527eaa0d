"""What a graph is built with. The built-in graphs use it too."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from langgraph.channels import BinaryOperatorAggregate
from langgraph.graph import StateGraph
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import WithJsonSchema

from membrane.errors import ConfigError, InputError
from membrane.intake.files import all_entries
from membrane.intake.forms import read_form, whole_form
from membrane.nodes.editing import Editor, LabelEditor, decline_in_silence
from membrane.nodes.harness import Node, Shell
from membrane.nodes.judge import judge
from membrane.nodes.loop.turns import Loop
from membrane.nodes.run import Run
from membrane.policy import labels as by_label
from membrane.runtime.definition import Builder, Definition, ReadFiles, SumUp
from membrane.runtime.frame import add_frame
from membrane.state.base import Frozen, Json
from membrane.state.case import own_fields
from membrane.state.graph import CaseOutput, CaseState, Context
from membrane.state.request import Request
from membrane.state.settings import Limits
from membrane.state.surface import Powers
from membrane.state.user import OWNER
from membrane.state.verdict import Question
from membrane.tools.declared import own_action, own_tool
from membrane.tools.memory import REMEMBER, SEARCH_MEMORY, memory_tools

__all__ = ["Builder", "Kit"]

F = TypeVar("F")
Step = Callable[[Run], Json]


@dataclass
class Kit:
    """One graph's way to the shell. `build(kit)` declares tools, adds steps, and ends with `add_gate_and_act`."""

    shell: Shell
    _form: type[BaseModel] = Frozen
    _staff: bool = False
    _about: Callable[[Request], Json] | None = None
    _labels: dict[str, str] = field(default_factory=dict)
    _keys: set[str] = field(default_factory=set)
    _process: Definition | None = None

    def tool(self, *, scope: Callable[..., bool], tier: Literal[0, 1] = 0) -> Callable[[F], F]:
        """Declares a function or LangChain tool that only observes (0) or can be undone (1), and returns JSON.

        `scope(requester, **arguments)` says whether the requester may touch what the arguments name.
        """

        def declare(function: F) -> F:
            self.shell.executor.register(own_tool(function, tier=tier, scope=scope))
            return function

        return declare

    def action(
        self,
        *,
        tier: Literal[2, 3],
        precondition: Callable[..., bool],
        read_back: Callable[..., object] | None = None,
        auto_limit: Mapping[str, str] | None = None,
        timeout: float = 60,
    ) -> Callable[[F], F]:
        """Declares a function or LangChain tool that is consequential (2) or irreversible (3). It runs at most once.

        `precondition(requester, **arguments)` is checked just before; with an `earlier` parameter, it also gets the
        actions ahead of it in the proposal. After a crash, `read_back(key, **arguments)` says whether it happened; if
        it says no for `timeout` seconds, or isn't given, a person is asked. A function with a `key` parameter gets
        that same key. Tier 3, and any action with money, needs a person unless that money is within `auto_limit`.
        """
        limits = None if auto_limit is None else Limits.model_validate({"auto_limit": auto_limit})

        def declare(function: F) -> F:
            self.shell.executor.register(own_action(function, tier, precondition, read_back, limits, timeout))
            return function

        return declare

    def memory(self) -> tuple[str, str]:
        """Declares a tool that searches what this graph remembers for the requester, and an action that adds to it."""
        self.shell.executor.register(*memory_tools(self.shell.store, self.shell.graph, self.shell.screen))
        return SEARCH_MEMORY, REMEMBER

    def graph(
        self,
        state: type[Any] = CaseState,
        *,
        form: type[BaseModel] = Frozen,
        staff: bool = False,
        about: Callable[[Request], Json] | None = None,
    ) -> Builder:
        """A plain `StateGraph` with the shell's schemas. `form` has a request's fields beyond id, email and text.

        With `staff`, a request has no `email`: its requester is one of the home's users, or "the owner".
        `about` gives the public fields that a form's case has from the start, even if it never runs.
        """
        self._form, self._staff, self._about = form, staff, about
        bases: Any = whole_form(form, staff=staff)
        fields: Any = {
            **({} if staff else {"email": (str | None, Field(None, description="The sender's address."))}),
            "case": (str | None, Field(None, description="Instead of a request: the id of a case to run again.")),
            **dict.fromkeys(("given", "seal"), (Annotated[Any, WithJsonSchema(None)], None)),
        }
        given = create_model("Input", __base__=bases, __doc__="One request, as a form sends it.", **fields)
        return StateGraph(state, Context, input_schema=given, output_schema=CaseOutput)

    def step(self, work: Step, *, tools: Iterable[Any] = (), asks: bool = False) -> Node:
        """A step that may observe with `tools` and no others. Only with `asks` may it put questions to a model."""

        def declared(run: Run) -> Json:
            update = work(run) or {}
            if unknown := update.keys() - self._keys:  # LangGraph would drop it, and so break the seal.
                raise InputError(f"A step returned {min(unknown)!r}, which the graph's state does not declare.")
            return update

        return self.shell.step(declared, Powers(role="model" if asks else "code", tools=tuple(map(_name, tools))))

    def judge(self, question: Mapping[str, str] | Callable[[Run], Question]) -> Node:
        """A step that asks which of these labels, each with its description, fits the request. See `Run.label`."""
        if callable(question):
            return judge(self.shell, question)
        self._labels.update(question)
        return judge(self.shell, lambda run: by_label.question(run.requests, question))

    def add_loop(
        self,
        graph: Builder,
        name: str,
        instructions: str,
        *,
        tools: Iterable[Any],
        then: str,
        drafts: Iterable[Any] = (),
        topics: Mapping[str, str] | None = None,
    ) -> None:
        """Adds a node in which the strong model calls `tools`, until it has finished or its budget has run out.

        It may also call the actions in `drafts`, which only drafts them, and ask for the requester to be asked about
        one of `topics`. The step `then` finds all that in `Run.findings`.
        """
        offered, drafted = tuple(map(_name, tools)), tuple(map(_name, drafts))
        self.shell.metered_steps += self.shell.settings.budget.steps
        loop = Loop(instructions=instructions, drafts=drafted, topics=topics or {})
        graph.add_node(name, self.shell.step(loop, Powers(role="model", tools=offered)))

        def after_a_turn(state: CaseState) -> str:
            return "refer" if state.get("referral") else then if state.get("findings") else name

        graph.add_conditional_edges(name, after_a_turn, ["refer", then, name])

    def add_gate_and_act(
        self,
        graph: Builder,
        *,
        start: str,
        drafts: Sequence[str],
        act: str = "act",
        decline: Step = decline_in_silence,
        decline_tools: Iterable[Any] = (),
        terms: Editor | None = None,
        read_files: ReadFiles = all_entries,
        sum_up: SumUp | None = None,
    ) -> Builder:
        """Leads from `take` to `start`, and from each of `drafts` through the gate to the executor."""
        self._must_be_a_chain(graph, drafts)
        self._keys.update(graph.channels)
        terms = terms or LabelEditor(self._labels)
        options: Any = {"start": start, "drafts": drafts, "acting": act, "amend": terms.amend}
        intake: Any = {"read_form": self._read_form, "staff": self._staff}
        add_frame(graph, self.shell, decline=self.step(decline, tools=decline_tools), **intake, **options)
        batches: Any = {"read_files": read_files, "sum_up": sum_up}
        self._process = Definition(shell=self.shell, graph=graph, terms=terms, **intake, **batches)
        return graph

    def definition(self) -> Definition:
        if self._process is None:
            raise ConfigError(f"The {self.shell.graph} graph never calls kit.add_gate_and_act.")
        return self._process

    def _must_be_a_chain(self, graph: Builder, drafts: Sequence[str]) -> None:
        """The seal on the state passes from one step to the next, so there is one at a time and each is the shell's."""
        problems = [
            f"{key} has a reducer" for key, kind in graph.channels.items() if isinstance(kind, BinaryOperatorAggregate)
        ]
        for name, node in graph.nodes.items():
            ways = sum(start == name for start, _ in graph.edges) + len(graph.branches.get(name, ())) + (name in drafts)
            step: Any = getattr(node.runnable, "func", None)
            problems += [f"{name} was not made with kit.step or kit.judge"] * (step not in self.shell.powers)
            problems += [f"{name} needs one edge, one router, or a place in drafts, and has {ways}"] * (ways != 1)
        if problems:
            raise ConfigError(f"The {self.shell.graph} graph can't be built: {'; '.join(problems)}.")

    def _read_form(self, given: object, user: str | None) -> Request:
        who: Any = {"user": user or OWNER, "source": self.shell.source()} if self._staff else {}
        request = read_form(given, self._form, self.shell.settings, self.shell.db.now(), **who)
        return request.model_copy(update={"about": own_fields(self._about(request))}) if self._about else request


def _name(tool: Any) -> str:
    return tool if isinstance(tool, str) else str(getattr(tool, "name", None) or tool.__name__)
