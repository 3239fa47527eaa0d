"""The first step of every graph: it stores the request, and builds the state from the case's rows."""

import json

from langgraph.runtime import Runtime

from membrane.checkpoints.arrivals import admitted
from membrane.errors import InputError
from membrane.nodes.branches import as_writes, emptied
from membrane.nodes.case_file import CaseFile
from membrane.nodes.context import asked_for
from membrane.nodes.definition import Definition
from membrane.nodes.sealing import seal
from membrane.nodes.step_context import step_number, view
from membrane.nodes.supposing import supposed
from membrane.policy.arrival import FOLLOW_UP
from membrane.state.base import Json, digest
from membrane.state.case import CaseRow, Status
from membrane.state.graph import VERSION, CaseState, Context
from membrane.state.request import Request
from membrane.state.user import UserRole
from membrane.tools.once import take_back


def take(definition: Definition, state: CaseState, runtime: Runtime[Context]) -> Json:
    """A run starts with a form, or with `{"case": id}` to run a case again.

    Whatever else the thread held under the state's keys is dropped, so that this is always a fresh start.
    """
    given = state.get("given")
    what_if = given is not None and state.get("seal") != seal_of_input(given)
    case, imagined, is_duplicate = _case_of(definition, state, runtime, what_if)
    what_if |= bool(supposed(case.id))
    case = case if what_if else take_back(definition.db, case, definition.executor.tools)
    requests = [imagined] if imagined else CaseFile(definition, case).requests
    thread = runtime.execution_info and runtime.execution_info.thread_id
    if thread and not (what_if or _is_nested(runtime)):
        _note_thread(definition, case, str(thread))
    decides = case.answer or (case.referral == FOLLOW_UP and definition.reads_follow_ups)
    with definition.db.read() as tx:
        fresh = {
            "case": case.id,
            "version": VERSION,
            "revision": case.revision,
            "step_zero": case.steps + 1 - step_number(),
            "taken_at": step_number(),
            "requests": [request.plain() for request in requests],
            "answer": case.answer and case.answer.plain(),
            "referral": case.referral.plain() if case.referral and not decides else None,
            "about": case.about,
            # False is written only over an earlier value, or for a parent graph, since every write is a row.
            "duplicate_request": is_duplicate
            or (False if "duplicate_request" in state or _is_nested(runtime) else None),
            **{key: emptied(definition.reducers, key) for key in definition.reducers},
            # The graph's own keys from an earlier pass. LangGraph can't delete a key, so steps are not shown these.
            "cleared": sorted(state.keys() & definition.keys - CaseState.__annotations__.keys()) or None,
            **view(tx, case, case.revision),
        }
    stale = {key: None for key in definition.keys if state.get(key) is not None}
    fresh = {key: value for key, value in fresh.items() if value is not None}
    update = {**stale, **fresh, "what_if": what_if, "seal": None if what_if else seal(case, fresh)}
    return as_writes(definition.reducers, state, update)


def _case_of(
    definition: Definition, state: CaseState, runtime: Runtime[Context], what_if: bool
) -> tuple[CaseRow, Request | None, bool]:
    """The case that the run is about, its request, if that is only imagined, and whether it had come before."""
    caller, level = definition.caller(runtime), asked_for(runtime).autonomy
    role, given = _role(definition, caller), state.get("given")
    if definition.staff and role == "intake":
        raise InputError(f"The {definition.graph} graph takes requests only from staff.")
    if isinstance(given, dict) and _is_nested(runtime):  # A parent's state has its own keys, and our last output.
        asked = {name: value for name, value in given.items() if name in definition.form_keys}
        given = asked if any(asked.values()) else {"case": given.get("case")}
    if isinstance(given, dict) and not given.get("case"):
        given = {name: value for name, value in given.items() if name != "case"}
    if given is None:  # The graph has come round again.
        return definition.case(state.get("case")), None, False
    if isinstance(given, dict) and "case" in given:
        if role == "intake" or any(value for name, value in given.items() if name != "case"):
            raise InputError("Send a request without `case`. Only a reviewer may send `case`, and only by itself.")
        return definition.case(given["case"]), None, False
    request = definition.read_form(given, caller)
    if role and not definition.staff:  # Only the shop's own site can say that somebody is the customer.
        request = request.model_copy(update={"verified": role == "intake"})
    if what_if:
        return definition.imagine(request), request, False
    level_setting = definition.executor.authority.level_setting
    case, is_new = admitted(
        definition.db, definition.graph, request, level_setting=level_setting, source=definition.source(), at_most=level
    )
    return case, None, not is_new


def seal_of_input(given: object) -> str:
    """Tells a run's real input from one that was edited in its state. It needs no secret, since whoever may edit
    state may send a request too.
    """
    return digest(json.dumps(given, default=str, skipkeys=True))


def _is_nested(runtime: Runtime[Context]) -> bool:
    """The graph is a node of another, whose thread it must neither run nor erase."""
    return bool(runtime.execution_info and "|" in runtime.execution_info.checkpoint_ns)


def _note_thread(definition: Definition, case: CaseRow, thread: str) -> None:
    """So that its checkpoints can be erased. Those under the case's own id always are, so that note can wait."""
    if thread in (case.thread, *case.other_threads):
        return
    with definition.db.working_on(case.id) as cache:
        if (thread, case.thread, case.status) == (case.id, None, Status.RUNNING):
            cache.put_off(case.revision, thread=thread)
            return
        with definition.db.write() as tx:
            case = tx.cases.get(case.id, lock=True)
            noted = {"other_threads": (*case.other_threads, thread)} if case.thread else {"thread": thread}
            tx.cases.change(case, **noted)


def _role(definition: Definition, caller: str | None) -> UserRole | None:
    if caller is None:
        return None
    with definition.db.read() as tx:
        user = tx.users.get(caller)
    if user is None or not user.may_work_as("intake"):
        raise InputError(f"{caller} may not start a run.")
    return user.role
