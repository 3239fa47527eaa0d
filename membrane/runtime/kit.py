"""What a graph is built with. The built-in graphs use it too."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import cast

from pydantic import BaseModel

from membrane.errors import ConfigError, InputError
from membrane.intake.files import all_entries
from membrane.intake.forms import input_schema, read_form, whole_form
from membrane.nodes.action_editor import ActionEditor
from membrane.nodes.definition import Acknowledge, Builder, Definition, ReadFiles, SumUp, Write
from membrane.nodes.editing import Editor, PlainEditor
from membrane.nodes.judge import QuestionMaker, for_fields, for_label, for_own_question, judge
from membrane.nodes.loop.turns import Loop
from membrane.nodes.run import Run, S, acknowledge_plainly, decline_plainly, write_plainly
from membrane.nodes.sealing import NodeMaker
from membrane.nodes.services import GraphServices, Node
from membrane.nodes.step_context import StepContext
from membrane.policy import fields
from membrane.policy.outgoing import OutgoingFilter
from membrane.runtime.builder import KitGraph
from membrane.runtime.frame import NAMED, Frame, Start
from membrane.runtime.toolbox import Toolbox
from membrane.state.base import Frozen, Json, digest
from membrane.state.case import own_fields
from membrane.state.graph import CaseOutput, CaseState, Context, State, Update
from membrane.state.proposal import Action, Proposal
from membrane.state.request import Request
from membrane.state.surface import Powers
from membrane.state.user import OWNER
from membrane.state.verdict import Question
from membrane.tools.awaiting import finished
from membrane.tools.connectors import Connectors
from membrane.tools.declared import Function, name_of
from membrane.tools.mail import SEND_REPLY, mail_tool

Tools = Iterable[Function | str]


class Kit(Toolbox):
    """One graph's way to the shell. `build(kit)` declares tools, adds steps, and ends with `add_gate_and_act`."""

    def __init__(
        self, services: GraphServices, connectors: Connectors, templates: Mapping[str, str], *, withholds_model: bool
    ) -> None:
        super().__init__(services, connectors)
        self.templates = templates  # Those that the graph has declared, in the home's own words if it has any.
        self.withholds_model = withholds_model  # The graph is private, and the chat model is not on this machine.
        self._nodes = NodeMaker()
        self._options: Json = {}  # What `graph` and `frame` have been told, as the fields of a `Definition`.
        self._labels: dict[str, str] = {}  # What its judges are asked for: these,
        self._fields: type[BaseModel] | None = None  # or these,
        self._has_own_question = False  # or something else.
        self._extra_steps = 0

    # Steps

    def graph(
        self,
        state: type[State] | type[CaseState] = CaseState,
        *,
        form: type[BaseModel] = Frozen,
        staff: bool = False,
        about: Callable[[Request], Json] | None = None,
        replies: bool = False,
        write: Write | None = None,
        acknowledge: Acknowledge | None = None,
        follow_ups: bool = False,
        policy: object = None,
        policy_version: str = "",
        source: Callable[[], str] | None = None,
        extra_steps: int = 0,
        choices: Mapping[str, Sequence[str]] | None = None,
    ) -> Builder:
        """A plain `StateGraph` with the shell's schemas. `form` has a request's fields beyond id, email and text.

        With `staff`, a request has no `email`: its requester is one of the home's users, or "the owner".
        `about` gives the public fields that a form's case has from the start, even if it never runs.
        With `replies`, steps may use `run.reply` and `run.ask`.
        `write(case, name, words)` gives the mail that carries staff's `words`.
        `acknowledge(case)` gives the mails to send while the case waits for a person. Each name is sent once.
        With `follow_ups`, an answer to a decided case runs through the graph before it goes to a person.
        `policy` is JSON of all that the graph decides by, in place of its file. Autonomy is earned anew if it changes.
        `source` names what a new case reads its facts from. `extra_steps` are allowed beyond `[budget] graph_steps`.
        `choices` has the values that Studio offers for a field of the form.
        """
        if issubclass(state, BaseModel) and not issubclass(state, State):
            raise ConfigError(f"{state.__name__} must be a subclass of membrane.kit.State.")
        if (
            issubclass(state, State)
            and (own := vars(state).get("__annotations__", {}).keys() & State.model_fields.keys())
            and state is not State
        ):
            raise ConfigError(f"{state.__name__}.{min(own)} is one of the shell's own fields. Give yours another name.")
        services = self._services
        source_of_a_case: Callable[[], str | None] = source or (lambda: None)
        self._extra_steps += extra_steps
        if policy is not None:
            services.executor.authority.rules.policy = digest(policy)
        if replies and staff:
            raise ConfigError("A graph for staff has no address to reply to. Use run.finish to give them a result.")
        if replies:
            may_reply = partial(_may_reply, services.outgoing)
            self.register(mail_tool(SEND_REPLY, self.connectors.mailer(), self.settings, precondition=may_reply))
        schema = input_schema(form, staff=staff, choices=choices or {})
        graph = KitGraph(state, Context, input_schema=schema, output_schema=CaseOutput)
        graph.services, graph.powers = services, self._nodes.powers
        self._options |= {
            "read_form": partial(_read_form, services, form, about, source_of_a_case if staff else None),
            "form_keys": whole_form(form, staff=staff).model_fields,
            "staff": staff,
            "reads_follow_ups": follow_ups,
            "source": source_of_a_case,
            "state_type": state if issubclass(state, State) else dict,
            "write": write or (write_plainly if replies else None),
            "acknowledge": acknowledge or (acknowledge_plainly if replies else None),
            "policy_version": policy_version or services.policy,
        }
        return graph

    def step(
        self,
        work: Callable[[Run[S]], Update | Awaitable[Update | None] | None],
        *,
        tools: Tools = (),
        asks: bool = False,
    ) -> Node:
        """A step that may observe with `tools` and no others. Only with `asks` may it put questions to a model."""

        def declared(step: StepContext) -> Update:
            update = finished(work(Run(step)), "steps") or {}
            if not isinstance(update, Mapping):
                raise InputError(f"A step returned a {type(update).__name__}. Return a dict, and route with an edge.")
            if unknown := update.keys() - step.definition.keys:  # LangGraph would drop it, and so break the seal.
                raise InputError(f"A step returned {min(unknown)!r}, which the graph's state does not declare.")
            return dict(update)

        return self._nodes.step(declared, Powers(role="model" if asks else "code", tools=tuple(map(name_of, tools))))

    def judge(self, question: Mapping[str, str] | type[BaseModel] | Callable[[Run[S]], Question]) -> Node:
        """A step that asks a model one question, unless a person has answered it.

        Given labels with their descriptions, it asks which fits: see `Run.label`. Given a pydantic model, it asks for
        that model's fields: see `Run.fields`. A function gives a question of its own.
        """
        ask: QuestionMaker
        if isinstance(question, type) and issubclass(question, BaseModel):
            fields.kinds(question)
            self._fields, ask = question, partial(for_fields, question)
        elif isinstance(question, Mapping):
            self._labels.update(question)
            ask = partial(for_label, question)
        else:
            self._has_own_question = True
            ask = partial(for_own_question, cast(Callable[[Run[State]], Question], question))
        return self._nodes.step(partial(judge, ask), Powers(role="model"))

    def add_loop(
        self,
        graph: Builder,
        name: str,
        instructions: str,
        *,
        tools: Tools,
        then: str,
        drafts: Tools = (),
        topics: Mapping[str, str] | None = None,
    ) -> None:
        """Adds a node in which the strong model calls `tools`, until it has finished or its budget has run out.

        It may also call the actions in `drafts`, which only drafts them, and ask for the requester to be asked about
        one of `topics`. The step `then` finds all that in `Run.findings`.
        """
        offered, drafted = tuple(map(name_of, tools)), tuple(map(name_of, drafts))
        self._extra_steps += self.settings.budget.steps
        loop = Loop(instructions=instructions, drafts=drafted, topics=topics or {})
        graph.add_node(name, self._nodes.step(loop, Powers(role="model", tools=offered)))

        def after_a_turn(state: CaseState) -> str:
            return "refer" if state.get("referral") else then if state.get("findings") else name

        graph.add_conditional_edges(name, after_a_turn, ["refer", then, name])

    # The gate and the executor

    def add_gate_and_act(
        self,
        graph: Builder,
        *,
        start: Start,
        drafts: Sequence[str],
        act: str = "act",
        decline: Callable[[Run[S]], Update] = decline_plainly,
        decline_tools: Tools = (),
        terms: Editor | type[BaseModel] | None = None,
        read_files: ReadFiles = all_entries,
        sum_up: SumUp | None = None,
    ) -> Builder:
        """Leads from `take` to `start`, and from each of `drafts` through the gate to the executor."""
        declining = self.step(decline, tools=decline_tools)
        frame = self.frame(graph, decline=declining, terms=terms, read_files=read_files, sum_up=sum_up)
        frame.add_to(graph, start=start, drafts=drafts, act=act)
        return graph

    def frame(
        self,
        graph: Builder,
        *,
        decline: Node | None = None,
        terms: Editor | type[BaseModel] | None = None,
        read_files: ReadFiles = all_entries,
        sum_up: SumUp | None = None,
    ) -> Frame:
        """The shell's steps, for a graph that adds them and their edges itself.

        `terms` says what a reviewer may set: beside whatever the graph's judges are asked.
        """
        if not isinstance(graph, KitGraph):
            raise ConfigError(f"The {self._services.graph} graph must be made with kit.graph().")
        models = tuple(dict.fromkeys(model for model in (self._fields, terms) if isinstance(model, type)))
        # A graph's own question isn't asked once a person has answered, so only its own editor could go on.
        plain = PlainEditor if self._has_own_question else ActionEditor
        editor = terms if isinstance(terms, Editor) else plain(self._labels, models)
        self._options |= {"builder": graph, "editor": editor, "read_files": read_files, "sum_up": sum_up}
        return Frame.of(self._nodes, decline=decline or self.step(decline_plainly))


def _read_form(
    services: GraphServices,
    form: type[BaseModel],
    about: Callable[[Request], Json] | None,
    staffs_source: Callable[[], str | None] | None,
    given: object,
    user: str | None,
) -> Request:
    """A request of staff is known by its user and its source too. Any other graph has no `staffs_source`."""
    who, source = (user or OWNER, staffs_source()) if staffs_source else (None, None)
    request = read_form(given, form, services.settings, services.db.now(), user=who, source=source)
    try:
        return request.model_copy(update={"about": own_fields(about(request))}) if about else request
    except Exception as error:
        raise InputError(f"The graph's `about` failed on it, with {type(error).__name__}: {error}") from error


def _may_reply(outgoing: OutgoingFilter, proposal: Proposal, action: Action, requester: str) -> bool:
    return action.args["to"] == requester and not outgoing.forbidden(action.args["body"])


def definition_of(kit: Kit) -> Definition:
    """What `build` has made of the kit."""
    services, graph = kit._services, kit._options.get("builder")
    if graph is None:
        raise ConfigError(f"The {services.graph} graph never calls kit.add_gate_and_act.")
    if problems := list(graph.problems(NAMED)):
        raise ConfigError(f"The {services.graph} graph can't be built: {'; '.join(problems)}.")
    graph.validate()
    kit._nodes.definition = Definition(
        **vars(services),
        **kit._options,
        powers=kit._nodes.powers,
        keys=set(graph.schemas[graph.state_schema]),
        reducers=graph.reducers(),
        beside=graph.beside(),
        fields=kit._fields,
        most_steps=services.settings.budget.graph_steps + kit._extra_steps,
    )
    return kit._nodes.definition
