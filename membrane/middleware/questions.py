"""Pauses the agent for a person, as LangChain's approval middleware does in its `per_call` mode.

LangGraph hands a task its answers by their order alone, and hands them over again whenever the task runs again. So
each pause is noted on its case, and an answer counts only if it is to the task's latest question, and its place has
never shown anything else. LangGraph also hands an old answer on to a task's next question, so one that may be such
a repeat must have come by its interrupt's id.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Union, cast

from langchain.agents.middleware.human_in_the_loop import ApproveDecision, RejectDecision, RespondDecision
from langgraph._internal._constants import CONFIG_KEY_RESUME_MAP
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.runtime import get_runtime
from langgraph.types import interrupt
from pydantic import BaseModel, Discriminator, TypeAdapter, WithJsonSchema, WrapValidator, create_model

from membrane.checkpoints.review import Review
from membrane.errors import DecisionError
from membrane.middleware.arguments import Misfit
from membrane.nodes.harness import authenticated
from membrane.policy.tool_calls import CHANGED, DONE_BEFORE
from membrane.state.base import Json, storable
from membrane.state.case import Status
from membrane.state.tool_calls import ANSWERED, ASKED, FOR_AGENT, RESPOND
from membrane.state.user import NAMELESS

if TYPE_CHECKING:
    from membrane.middleware.calls import GuardedCall

_BY_ID = "This is a later question. Answer it by its id: Command(resume={interrupt.id: answer})."
_AS_THEY_COME = {"approve": ApproveDecision, "reject": RejectDecision, "respond": RespondDecision}
_WARNINGS = (DONE_BEFORE, CHANGED, "needs_approvers")


def answers_to(name: str, allowed: Sequence[str], schema: object) -> Any:
    """The type of an answer. An edit can't name another tool. An answer is passed on as it was sent, with its `by`."""
    is_typed = isinstance(schema, type) and issubclass(schema, BaseModel)
    described = schema if isinstance(schema, dict) and schema else {"type": "object"}
    args: Any = schema if is_typed else Annotated[Json, WithJsonSchema(cast(Json, described))]
    only: Any = Literal
    kind = "edit"
    edited = create_model("EditedAction", name=(only[name], ...), args=(args, ...))
    edit = create_model("EditDecision", type=(only[kind], ...), edited_action=(edited, ...))
    kinds: Any = _AS_THEY_COME | {"edit": edit}
    members = tuple(kinds[each] for each in dict.fromkeys(allowed))
    any_of: Any = members[0] if len(members) == 1 else Annotated[Union[members], Discriminator("type")]  # noqa: UP007
    return Annotated[any_of, WrapValidator(lambda sent, check: check(sent) and sent)]


class _Pause(NamedTuple):
    case: str
    number: int  # Among its task's questions.
    version: str
    interrupt: str
    needs_its_id: bool


class Question:
    """One call's, in one run of its task."""

    def __init__(self, call: "GuardedCall") -> None:
        self._call, self._task, self._place = call, call.place.task, call.place.info.checkpoint_ns
        self._notice: str | None = None  # Why the last answer was not taken.
        self._used: set[int] = set()  # The questions whose answers count no more.

    def ask(self) -> None:
        """Returns once the call needs no answer."""
        call, task = self._call, self._task
        with task.asking:
            if task.pause:
                raise task.pause
            while call.needs_an_answer or self._may_be_withdrawn():
                number = len(task.answers)
                shown = [pause for pause in self._pauses if pause.number == number]
                is_own = {(pause.case, pause.version) for pause in shown} == {(call.case.id, self._version)}
                counts = is_own and self._pauses[-1].number == number and number not in self._used
                try:
                    answer = self._interrupt(checked=counts or not shown)
                except GraphInterrupt as pause:
                    if not call.needs_an_answer:  # It was decided in the inbox, and has no answer here.
                        return
                    self._note(pause, number)
                    task.pause = pause
                    raise
                is_left_over = self._is_left_over(answer, shown)
                if counts and (call.needs_an_answer or answer["type"] != "approve"):
                    self._notice = _BY_ID if is_left_over else self._take(answer, number)

    def _may_be_withdrawn(self) -> bool:
        """It has been approved in the inbox, and its own question may yet have another answer."""
        if self._call.case.reason.code != FOR_AGENT.code or not self._pauses:
            return False
        last = self._pauses[-1]
        return last.case == self._call.case.id and last.number >= len(self._task.answers)

    @property
    def _version(self) -> str:
        return f"{self._call.case.revision}:{self._call.case.digest}"

    @cached_property
    def _pauses(self) -> list[_Pause]:
        with self._call.db.read() as tx:
            events = [each for each in tx.tool_calls.questions(self._call.row) if each[1].data["place"] == self._place]
        self._used = {event.data["number"] for _, event in events if event.kind == ANSWERED}
        return [
            _Pause(case, event.data["number"], event.data["version"], event.data["interrupt"], "by_id" in event.data)
            for case, event in events
            if event.kind == ASKED
        ]

    def _is_left_over(self, answer: Any, shown: Sequence[_Pause]) -> bool:
        """Whether it may be an earlier question's."""
        parts = ("type", "message", "edited_action", "by")
        gist = [answer.get(part) for part in parts] if isinstance(answer, dict) else None
        self._task.answers.append(gist)
        if shown and shown[0].interrupt in (get_config()["configurable"].get(CONFIG_KEY_RESUME_MAP) or ()):
            return False
        return self._task.answers.count(gist) > 1 or bool(shown and shown[0].needs_its_id)

    def _interrupt(self, *, checked: bool) -> Any:
        """An answer that was for something else is not `checked`, or it could block the thread for good."""
        call = self._call
        asked, told = call.place.request.tool_call | {"args": call.arguments}, call.options.description
        text = told(asked, call.place.state, get_runtime()) if callable(told) else told
        text = f"{call.guard.prefix}\n\nTool: {call.name}\nArgs: {call.arguments}" if text is None else text
        warning = call.case.reason.text if call.case.reason.code in _WARNINGS else None
        description = "\n\n".join(filter(None, [warning, self._notice, text]))
        value = {"type": "tool_approval", "tool_call_id": asked["id"], "name": call.name, "args": call.arguments}
        kind = call.guard.answers_to(call.name, call.options, call.signature)
        return interrupt(
            value | {"description": description}, response_schema=kind if checked else TypeAdapter(kind).json_schema()
        )

    def _note(self, pause: GraphInterrupt, number: int) -> None:
        place = self._call.place
        thread, server = place.info.thread_id, place.request.runtime.server_info
        where = {"thread": thread, "run": place.info.run_id, "assistant": server and server.assistant_id}
        what = {"place": self._place, "number": number, "version": self._version, "interrupt": pause.args[0][0].id}
        what |= {"by_id": True} if place.may_hold_an_old_answer else {}
        with self._call.db.write() as tx:
            text = f"The agent has paused for it, on the thread {thread}."
            tx.cases.note(self._call.case.id, ASKED, text, **where, **what)

    def _take(self, answer: Json, number: int) -> str | None:
        """Says why not, if it can't be."""
        call, notice = self._call, None
        caller, has_staff = authenticated(call.place.request.runtime.server_info), False
        by = storable(str(caller or answer.get("by") or call.resumer or NAMELESS))
        if caller:  # Until the home has staff of its own, the server alone says who may answer.
            with call.db.read() as tx:
                has_staff = any(user.name != "owner" for user in tx.users.all())
        if call.terms.approvals > 1:  # It leaves the card as it is, so a later run could take it for another person's.
            with call.db.write() as tx:
                tx.cases.note(call.case.id, ANSWERED, f"{by} answered the agent.", place=self._place, number=number)

        def review() -> Review:
            return Review(db=call.db, case=call.case.id, by=by, reviewer=has_staff, revision=call.case.revision)

        try:
            match answer["type"]:
                case "approve":
                    review().approve()
                case "reject":
                    review().reject(storable(answer.get("message", "")), None)
                case "respond":
                    review().amend({RESPOND: storable(answer["message"])})
                case "edit":
                    self._edit(storable(answer["edited_action"]["args"]), review)
        except (DecisionError, Misfit) as error:
            notice = f"That answer was not taken. {error}"
        call.refresh()
        return notice

    def _edit(self, typed: Json, review: Any) -> None:
        """It is approved too, unless the tool would get something that its editor has not seen."""
        call, seen = self._call, self._call.arguments
        edited = call.read(typed) | typed
        review().amend({"arguments": edited})
        call.refresh()
        is_as_seen = call.case.answer and all(name in typed or edited[name] == seen.get(name) for name in edited)
        if is_as_seen and call.case.status is Status.NEEDS_APPROVAL and call.case.reason.code != DONE_BEFORE:
            review().approve()
