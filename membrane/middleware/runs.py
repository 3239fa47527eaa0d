"""What the calls of one run of an agent share, for as long as that run lasts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Condition, Lock
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.errors import GraphBubbleUp
from langgraph.runtime import ExecutionInfo

from membrane.middleware.requesters import Requester
from membrane.state.base import Json

_ARRIVAL = 2  # Seconds. A call may never reach its tool, as when a middleware answers it.


@dataclass
class StepRun:
    """One run of one step. A `ToolNode` makes all the calls of a turn in one, each in a thread."""

    info: ExecutionInfo
    cases: set[str] = field(default_factory=set)  # Those that it has come to.
    asking: Lock = field(default_factory=Lock)
    answers: list[object] = field(default_factory=list)  # The gist of each that LangGraph has handed it.
    pause: BaseException | None = None
    _forms: dict[str, list[Json]] = field(default_factory=lambda: defaultdict(list))
    _returned: Counter[str] = field(default_factory=Counter)
    _arrived: set[str] = field(default_factory=set)
    _ended: set[str] = field(default_factory=set)
    _change: Condition = field(default_factory=Condition)

    def count(self, call: str, arguments: Json, *, is_plain: bool) -> int:
        """How many other calls it has made that look the same.

        A middleware that hands a model's call on again only retries it, unless it changes the arguments. Code that
        invokes a tool again only retries it if it has had no result.
        """
        with self._change:
            if is_plain:
                return self._returned[call]
            forms = self._forms[call]
            if arguments not in forms:
                forms.append(arguments)
            return forms.index(arguments)

    def has_returned(self, call: str) -> None:
        with self._change:
            self._returned[call] += 1

    @contextmanager
    def in_turn(self, own: str, turn: Sequence[str]) -> Iterator[Callable[[], None]]:
        """Gives a function that waits until each call of the `turn` has its card, and those before `own` have ended."""

        def wait() -> None:
            earlier = set(turn[: turn.index(own)] if own in turn else ())
            with self._change:
                self._arrived.add(own)
                self._change.notify_all()
                self._change.wait_for(lambda: self._arrived.issuperset(turn), _ARRIVAL)
                self._change.wait_for(lambda: self._ended >= earlier & self._arrived)

        try:
            yield wait
        finally:
            with self._change:
                self._arrived.add(own)
                self._ended.add(own)
                self._change.notify_all()


class Turn(NamedTuple):
    """Whoever resumes a turn doesn't take it over. It stays its requester's until a user writes again."""

    requester: Requester  # As the outermost agent had them,
    resumer: Requester  # and what it has now.
    heard: str  # The id of the user's latest message.


@dataclass
class Tries:
    """Those of one unguarded call, which may have a sub-agent inside it."""

    message: str  # The ids under which the user's own conversation has it,
    call: str  # or has the call that it is made in.
    sub_agents: list[int] = field(default_factory=list)  # LangGraph's number for each that it has begun.
    error: Exception | None = None  # Of the last try, if it has begun any.
    was_cut_short: bool = False  # That try has failed, or one of its sub-agents has, whatever the tool made of that.

    @contextmanager
    def watching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.was_cut_short |= bool(self.sub_agents) and not isinstance(error, GraphBubbleUp)
            raise


@dataclass
class AgentRun:
    is_resumed: bool = False  # It has come to a call that an earlier run made.
    # Agents that are nodes of one graph may share a run, so these hold their namespaces.
    past_the_model: set[str] = field(default_factory=set)  # Every call that these make now is new, or late.
    without_open_calls: set[str] = field(default_factory=set)  # Found so, since the run's last guarded call.
    opened_with: dict[str, list[BaseMessage]] = field(default_factory=dict)  # Late calls that no model has yet seen.
    model_steps: Counter[str] = field(default_factory=Counter)  # By namespace too.
    finished: set[str] = field(default_factory=set)  # The cases that it has tried to finish late.
    tries: dict[str, Tries] = field(default_factory=dict)
    node_tries: dict[str, tuple[Tries, int]] = field(default_factory=dict)  # By task, with its latest attempt's number.
    without_checkpoints: set[str] = field(default_factory=set)  # Calls in which such a sub-agent made a guarded one.
    _turn: Turn | None = None
    _tasks: dict[int, StepRun] = field(default_factory=dict)

    @staticmethod
    def of(stream_writer: Any) -> "AgentRun":
        """LangGraph has no object for a run, but makes this function anew for each."""
        run: AgentRun = vars(stream_writer).setdefault("membrane_run", AgentRun())
        return run

    def task(self, info: ExecutionInfo) -> StepRun:
        return self._tasks.setdefault(id(info), StepRun(info))

    def goes_on_with(self, turn: Turn) -> None:
        self._turn = turn

    def turn(self, heard: str) -> Turn | None:
        """The one that has been resumed. `heard` is empty if a summary has taken the place of the user's message."""
        return self._turn if self._turn and heard in ("", self._turn.heard) else None
