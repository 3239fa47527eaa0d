"""Pauses the agent for a person, as LangChain's approval middleware does in its `per_call` mode.

LangGraph hands a task its answers by their order alone, and hands them over again whenever the task runs again. So
each pause is noted on its case, and an answer counts only if its place has never shown anything else. LangGraph
also hands an old answer on to a task's next question, so one that repeats another must have come by its interrupt's id.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Lock
from typing import Annotated, Any, Literal, Union, cast

from langchain.agents.middleware.human_in_the_loop import ApproveDecision, RejectDecision, RespondDecision
from langgraph._internal._constants import CONFIG_KEY_RESUME_MAP
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt
from pydantic import BaseModel, Discriminator, TypeAdapter, WithJsonSchema, WrapValidator, create_model

from membrane.checkpoints.review import Review
from membrane.errors import DecisionError
from membrane.middleware.calls import GuardedCall
from membrane.nodes.harness import authenticated
from membrane.policy.tool_calls import DONE_BEFORE
from membrane.state.base import Json, storable
from membrane.state.case import Status
from membrane.state.tool_calls import ASKED, FOR_AGENT, RESPOND

_BY_ID = "This is a later question. Answer it by its id: Command(resume={interrupt.id: answer})."
_AS_THEY_COME = {"approve": ApproveDecision, "reject": RejectDecision, "respond": RespondDecision}


def answers_to(name: str, allowed: Sequence[str], schema: object) -> Any:
    """The type of an answer. An edit can't name another tool, and is passed on as it was sent."""
    is_typed = isinstance(schema, type) and issubclass(schema, BaseModel)
    args: Any = schema if is_typed else Annotated[Json, WithJsonSchema(cast(Json, schema) or {"type": "object"})]
    only: Any = Literal
    kind = "edit"
    edited = create_model("EditedAction", name=(only[name], ...), args=(args, ...))
    edit: Any = create_model("EditDecision", type=(only[kind], ...), edited_action=(edited, ...))
    kinds: Any = _AS_THEY_COME | {"edit": Annotated[edit, WrapValidator(lambda sent, check: check(sent) and sent)]}
    members = tuple(kinds[each] for each in dict.fromkeys(allowed))
    return members[0] if len(members) == 1 else Annotated[Union[members], Discriminator("type")]  # noqa: UP007


@dataclass
class Task:
    """One run of one of the agent's tasks. A `ToolNode` makes all the calls of a turn in one, each in a thread."""

    place: str
    prefix: str
    answers: dict[str, Any]  # Their type, for each tool.
    lock: Lock = field(default_factory=Lock)
    answered: list[object] = field(default_factory=list)
    ids: dict[int, str] = field(default_factory=dict)  # Of its interrupts, by their place.
    pause: BaseException | None = None
    notice: str | None = None  # Why the last answer was not taken.

    def ask(self, calls: Sequence[GuardedCall]) -> None:
        """Returns once none of them needs an answer. It asks about one at a time, in their order."""
        if self.pause:
            raise self.pause
        if not any(call.needs_an_answer or call.case.reason == FOR_AGENT for call in calls):
            return
        shown = self._shown(calls)
        while any(call.needs_an_answer for call in calls) or self.taken in shown:
            here = shown.get(self.taken, set())
            own = next((call for call in calls if here == {(call.id, _version(call))}), None)
            waiting = next((call for call in (own, *calls) if call and call.needs_an_answer), None)
            try:
                answer = self._interrupt(
                    waiting or own or calls[0], checked=not here or (own and own is (waiting or own))
                )
            except GraphInterrupt as pause:
                if waiting is None:  # It was decided in the inbox, and has no answer here.
                    return
                self._note(waiting, pause)
                self.pause = pause
                raise
            is_left_over = self._count(answer)
            if own and (own.needs_an_answer or (own.case.reason == FOR_AGENT and answer["type"] != "approve")):
                self.notice = _BY_ID if is_left_over else self._take(own, answer)

    @property
    def taken(self) -> int:
        return len(self.answered)

    def _count(self, answer: Any) -> bool:
        """Says whether it may be an earlier question's."""
        gist = [answer.get(key) for key in ("type", "message", "edited_action")] if isinstance(answer, dict) else None
        by_id = self.ids.get(self.taken) in (get_config()["configurable"].get(CONFIG_KEY_RESUME_MAP) or ())
        self.answered.append(gist)
        return self.answered.count(gist) > 1 and not by_id

    def _interrupt(self, call: GuardedCall, *, checked: object) -> Any:
        """An answer that was for something else is not `checked`, or it could block the thread for good."""
        asked, told = call.tool_call | {"args": call.arguments}, call.options.description
        text = told(asked, call.request.state, get_runtime()) if callable(told) else told
        text = f"{self.prefix}\n\nTool: {call.name}\nArgs: {call.arguments}" if text is None else text
        warning = call.case.reason.text.partition(" Only a person")[0] if call.case.reason.code == DONE_BEFORE else None
        description = "\n\n".join(filter(None, [warning, self.notice, text]))
        value = {"type": "tool_approval", "tool_call_id": asked["id"], "name": call.name, "args": call.arguments}
        kind = self.answers[call.name]
        schema = kind if checked else TypeAdapter(kind).json_schema()
        return interrupt(value | {"description": description}, response_schema=schema)

    def _shown(self, calls: Sequence[GuardedCall]) -> dict[int, set[tuple[str, str]]]:
        shown = defaultdict(set)
        with calls[0].harness.db.read() as tx:
            for call in (call for call in calls if not call.is_new):
                for event in tx.cases.events(call.id):
                    if event.kind == ASKED and event.data["place"] == self.place:
                        shown[event.data["number"]].add((call.id, event.data["version"]))
                        self.ids[event.data["number"]] = event.data["interrupt"]
        return dict(shown)

    def _note(self, call: GuardedCall, pause: GraphInterrupt) -> None:
        info, server = call.request.runtime.execution_info, call.request.runtime.server_info
        thread = info and info.thread_id
        where = {"thread": thread, "run": info and info.run_id, "assistant": server and server.assistant_id}
        what = {"place": self.place, "number": self.taken, "version": _version(call), "interrupt": pause.args[0][0].id}
        with call.harness.db.write() as tx:
            tx.cases.note(call.id, ASKED, f"The agent has paused for it, on the thread {thread}.", **where, **what)

    def _take(self, call: GuardedCall, answer: Json) -> str | None:
        """Says why not, if it can't be."""
        notice = None
        db, caller = call.harness.db, authenticated(call.request.runtime.server_info)
        has_staff = False
        if caller:  # Until the home has staff of its own, the server alone says who may answer.
            with db.read() as tx:
                has_staff = any(user.name != "owner" for user in tx.users.all())

        def review() -> Review:
            by = storable(caller or "whoever resumed the agent")
            return Review(db=db, case=call.id, by=by, reviewer=has_staff, revision=call.case.revision)

        try:
            match answer["type"]:
                case "approve":
                    review().approve()
                case "reject":
                    review().reject(storable(answer.get("message", "")), None)
                case "respond":
                    review().amend({RESPOND: storable(answer["message"])})
                case "edit":
                    edited = storable(answer["edited_action"]["args"])
                    review().amend({"arguments": edited})
                    call.refresh()
                    is_as_seen = call.arguments == edited and call.case.reason.code != DONE_BEFORE
                    if is_as_seen and call.case.status is Status.NEEDS_APPROVAL:
                        review().approve()
        except DecisionError as error:
            notice = f"That answer was not taken. {error}"
        call.refresh()
        return notice


def _version(call: GuardedCall) -> str:
    return f"{call.case.revision}:{call.case.digest}"
