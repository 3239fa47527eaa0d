"""Pauses the agent for a person, as LangChain's approval middleware does in its `per_call` mode.

LangGraph hands a task its answers by their order alone, and hands them over again whenever the task runs again. So
each pause is noted on its case, and an answer counts only if it is to the task's latest question, and its place has
never shown anything else. LangGraph also hands an old answer on to a task's next question, so one that may be such
a repeat must have come by its interrupt's id.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Union, cast

from langchain.agents.middleware.human_in_the_loop import ApproveDecision, RejectDecision, RespondDecision
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.runtime import ServerInfo, get_runtime
from langgraph.types import interrupt
from pydantic import AfterValidator, BaseModel, Discriminator, TypeAdapter, WithJsonSchema, create_model

from membrane.checkpoints.database import Database
from membrane.checkpoints.review import Review
from membrane.errors import DecisionError
from membrane.middleware.arguments import Misfit
from membrane.middleware.options import Options
from membrane.middleware.places import Place
from membrane.middleware.records import CallRecord
from membrane.middleware.requesters import ANYBODY, Requester
from membrane.nodes.internals import keys
from membrane.nodes.services import authenticated
from membrane.policy.tool_calls import CHANGED, DONE_BEFORE, terms_in
from membrane.state.base import Json, storable
from membrane.state.case import CaseRow, Status
from membrane.state.tool_calls import ANSWERED, ASKED, FOR_AGENT, RESPOND
from membrane.state.user import NAMELESS

if TYPE_CHECKING:
    from membrane.middleware.calls import GuardedCall

_BY_ID = "This is a later question. Answer it by its id: Command(resume={interrupt.id: answer})."
_AS_THEY_COME = {"approve": ApproveDecision, "reject": RejectDecision, "respond": RespondDecision}
_WARNINGS = (DONE_BEFORE, CHANGED, "needs_approvers")


class Answers:
    """What may be answered about one tool's calls. It is costly to work out, and so is kept."""

    def __init__(self, name: str, allowed: Sequence[str], schema: object) -> None:
        """An edit can't name another tool."""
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
        adapter = TypeAdapter(any_of)
        self._schema = adapter.json_schema()
        self._checked: Any = Annotated[Any, AfterValidator(lambda sent: adapter.validate_python(sent) and sent)]

    def ask(self, question: Json, *, checked: bool) -> Any:
        """Pauses with their JSON schema, or returns the answer as it was sent, with its `by`."""
        try:
            return interrupt(question, response_schema=self._checked if checked else self._schema)
        except GraphInterrupt as pause:
            raise GraphInterrupt([replace(pause.args[0][0], response_schema=self._schema)]) from None


class _Pause(NamedTuple):
    case: str
    number: int  # Among its task's questions.
    version: str
    interrupt: str
    needs_its_id: bool


class Pause:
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
                is_own = {(pause.case, pause.version) for pause in shown} == {(call.case.id, _version(self._call.case))}
                is_the_latest = bool(shown) and self._pauses[-1].number == number and number not in self._used
                counts = is_own and is_the_latest
                try:
                    answer = self._interrupt(checked=counts or not shown)
                except GraphInterrupt as pause:
                    if not call.needs_an_answer:  # It was decided in the inbox, and has no answer here.
                        return
                    self._note(pause, number)
                    task.pause = pause
                    raise
                is_left_over = self._is_left_over(answer, shown)
                if is_the_latest and {pause.case for pause in shown} == {call.case.id} and _is_a_no(answer):
                    counts = "reject" in call.options.allowed_decisions  # Whatever has been changed on its card.
                if counts and (call.needs_an_answer or answer["type"] != "approve"):
                    self._notice = _BY_ID if is_left_over else self._take(answer, number)

    def _may_be_withdrawn(self) -> bool:
        """It is approved but has yet to run, and its own question may have another answer."""
        if self._call.case.reason.code not in (FOR_AGENT.code, "outage") or not self._pauses:
            return False
        last = self._pauses[-1]
        return last.case == self._call.case.id and last.number >= len(self._task.answers)

    @cached_property
    def _pauses(self) -> list[_Pause]:
        if self._call.place.is_new:
            return []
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
        if ids := get_config()["configurable"].get(keys.CONFIG_KEY_RESUME_MAP):
            return not (shown and shown[0].interrupt in ids)  # The id of a task's first question reaches them all.
        has_changed = len({pause.version for pause in self._pauses if pause.case == self._call.case.id}) > 1
        return has_changed or self._task.answers.count(gist) > 1 or bool(shown and shown[0].needs_its_id)

    def _interrupt(self, *, checked: bool) -> Any:
        """An answer that was for something else is not `checked`, or it could block the thread for good."""
        call = self._call
        text = description_of(call.options, call.place, call.arguments)
        text = (
            text
            if call.options.description is not None
            else f"{call.guard.prefix}\n\nTool: {call.name}\nArgs: {call.arguments}"
        )
        reason = call.case.reason
        warning = None if {reason.code, *reason.others}.isdisjoint(_WARNINGS) else reason.text
        description = "\n\n".join(filter(None, [warning, self._notice, text]))
        value = {
            "type": "tool_approval",
            "tool_call_id": call.place.request.tool_call["id"],
            "name": call.name,
            "args": call.arguments,
        }
        answers = call.guard.answers_to(call.name, call.options, call.signature)
        return answers.ask(value | {"description": description}, checked=checked)

    def _note(self, pause: GraphInterrupt, number: int) -> None:
        place = self._call.place
        thread, server = place.thread, place.request.runtime.server_info
        where = {"thread": thread, "run": place.info.run_id, "assistant": server and server.assistant_id}
        what = {
            "place": self._place,
            "number": number,
            "version": _version(self._call.case),
            "interrupt": pause.args[0][0].id,
        }
        what |= {"by_id": True} if place.may_hold_an_old_answer else {}
        with self._call.db.write(at_once=True) as tx:
            text = f"The agent has paused for it, on the thread {thread}."
            tx.cases.note(self._call.case.id, ASKED, text, **where, **what)

    def _take(self, answer: Json, number: int) -> str | None:
        """Says why not, if it can't be."""
        call, notice = self._call, None
        review = _review(call.db, call.case, answer, call.resumer)
        if call.terms.approvals > 1:  # It leaves the card as it is, so a later run could take it for another person's.
            with call.db.write() as tx:
                tx.cases.note(
                    call.case.id, ANSWERED, f"{review.by} answered the agent.", place=self._place, number=number
                )
        try:
            if answer["type"] == "edit":
                self._edit(storable(answer["edited_action"]["args"]), review)
            else:
                _decide(review, answer)
        except (DecisionError, Misfit) as error:
            notice = f"That answer was not taken. {error}"
        call.refresh()
        return notice

    def _edit(self, typed: Json, review: Review) -> None:
        """It is approved too, unless the tool would get something that its editor has not seen."""
        call, seen = self._call, self._call.arguments
        edited = call.read(typed) | typed
        review.amend({"arguments": edited})
        call.refresh()
        is_as_seen = call.case.answer and all(name in typed or edited[name] == seen.get(name) for name in edited)
        if is_as_seen and call.case.status is Status.NEEDS_APPROVAL and call.case.reason.code != DONE_BEFORE:
            replace(review, revision=call.case.revision).approve()


def answer_late(db: Database, record: CallRecord, answers: Json, resumer: Requester) -> bool:
    """Takes from `answers`, by its id, the answer to a question that went with its step. Says if there was one."""
    asked = [event.data for event in record.events if event.kind == ASKED and event.data["interrupt"] in answers]
    if not asked:
        return False
    answer, terms, case = answers.pop(asked[-1]["interrupt"]), terms_in(record.events), record.case
    kind = answer.get("type") if isinstance(answer, dict) else None
    is_of_this_card = _is_a_no(answer) or asked[-1]["version"] == _version(case)
    if not (terms and is_of_this_card) or kind == "edit" or kind not in terms.allowed_decisions:
        raise DecisionError(
            f"The conversation has moved on, so that answer was not taken. Decide case {case.id} in the inbox."
        )
    _decide(_review(db, case, answer, resumer), answer)
    return True


def refuse_if_asked_again(db: Database, answered: CallRecord) -> None:
    """A late answer has no step to pause in. So if it has only led to a new card, this is how its giver hears."""
    with db.read() as tx:
        case = tx.cases.get(answered.case.id)
    if case.status is Status.NEEDS_APPROVAL and _version(case) != _version(answered.case):
        raise DecisionError(f"{answered.tool} has not run. {case.reason.text} Decide case {case.id} in the inbox.")


def description_of(options: Options, place: Place, arguments: Json) -> str:
    told = options.description
    return str(
        told(place.request.tool_call | {"args": arguments}, place.state, get_runtime())
        if callable(told)
        else told or ""
    )


def _review(db: Database, case: CaseRow, answer: Json, resumer: Requester) -> Review:
    """A run that brings no context may only seem to be the requester's, so it gives no name."""
    caller, has_staff = authenticated(ServerInfo(assistant_id="", graph_id="", user=resumer.user)), False
    is_named = resumer.name not in (ANYBODY, "") and (resumer.name != case.sender or resumer.context)
    by = storable(str(caller or answer.get("by") or (resumer.name if is_named else NAMELESS)))
    if caller:  # Until the home has staff of its own, the server alone says who may answer.
        with db.read() as tx:
            has_staff = any(user.name != "owner" for user in tx.users.all())
    return Review(db=db, case=case.id, by=by, reviewer=has_staff, revision=case.revision)


def _decide(review: Review, answer: Json) -> None:
    match answer["type"]:
        case "approve":
            review.approve()
        case "reject":
            review.reject(storable(answer.get("message", "")), None)
        case "respond":
            review.amend({RESPOND: storable(answer.get("message", ""))})


def _is_a_no(answer: object) -> bool:
    return isinstance(answer, dict) and answer.get("type") == "reject" and isinstance(answer.get("message", ""), str)


def _version(case: CaseRow) -> str:
    return f"{case.revision}:{case.digest}"
