"""The first step of every graph: it stores the request, and builds the state from the case's rows."""

import json
from collections.abc import Callable, Collection
from typing import Any

from langgraph.runtime import Runtime

from membrane.checkpoints.arrivals import admit
from membrane.errors import InputError
from membrane.nodes.context import asked_for
from membrane.nodes.harness import Node, Shell, seal
from membrane.nodes.run import step_number, view
from membrane.state.base import Json, digest
from membrane.state.case import CaseRow
from membrane.state.graph import VERSION
from membrane.state.request import Request
from membrane.state.surface import Powers
from membrane.state.user import UserRole

# Gets the form, and the user who sent it. A graph for customers takes its sender from the form instead.
ReadForm = Callable[[object, str | None], Request]


def take(shell: Shell, read_form: ReadForm, *, staff: bool, keys: Collection[str]) -> Node:
    """A run starts with a form, or with `{"case": id}` to run a case again.

    Whatever else the thread held under the state's `keys` is dropped, so that this is always a fresh start.
    """

    def node(state: Any, *, runtime: Runtime[Any]) -> Json:
        caller, level = shell.caller(runtime), asked_for(runtime).autonomy
        role = _role(shell, caller)
        if staff and role == "intake":
            raise InputError(f"The {shell.graph} graph takes requests only from staff.")
        given, imagined = state.get("given"), None
        what_if = given is not None and state.get("seal") != seal_of_input(given)
        if isinstance(given, dict) and not given.get("case"):
            given = {name: value for name, value in given.items() if name != "case"}
        if given is None:  # The graph has come round again.
            case = shell.case(state.get("case"))
        elif isinstance(given, dict) and "case" in given:
            if role == "intake" or any(value for name, value in given.items() if name != "case"):
                raise InputError("Send a request without `case`. Only a reviewer may send `case`, and only by itself.")
            case = shell.case(given["case"])
        else:
            request = read_form(given, caller)
            if role and not staff:  # Only the shop's own site can say that somebody is the customer.
                request = request.model_copy(update={"verified": role == "intake"})
            if what_if:
                case, imagined = shell.imagine(request), request
            else:
                dial = shell.executor.authority.dial
                case = admit(shell.db, shell.graph, request, dial=dial, source=shell.source(), at_most=level)
        thread = runtime.execution_info and runtime.execution_info.thread_id
        if thread and not what_if:
            case = _note_thread(shell, case, str(thread))
        with shell.db.read() as tx:
            fresh = {
                "case": case.id,
                "version": VERSION,
                "revision": case.revision,
                "step_zero": case.steps + 1 - step_number(),
                "taken_at": step_number(),
                "requests": [request.plain() for request in ([imagined] if imagined else tx.requests.of(case.id))],
                "answer": case.answer and case.answer.plain(),
                "referral": case.referral.plain() if case.referral and not case.answer else None,
                "about": case.about,
                **view(tx, case, case.revision),
            }
        stale = {key: None for key in keys if state.get(key) is not None}
        fresh = {key: value for key, value in fresh.items() if value is not None}
        return {**stale, **fresh, "what_if": what_if, "seal": None if what_if else seal(case, fresh)}

    return shell.confined(node, Powers(role="take"))


def seal_of_input(given: object) -> str:
    """Tells a run's real input from one that was edited in its state. It needs no secret, since whoever may edit
    state may send a request too.
    """
    return digest(json.dumps(given, default=str, skipkeys=True))


def _note_thread(shell: Shell, case: CaseRow, thread: str) -> CaseRow:
    if thread in (case.thread, *case.other_threads):
        return case
    with shell.db.write() as tx:
        case = tx.cases.get(case.id, lock=True)
        noted = {"other_threads": (*case.other_threads, thread)} if case.thread else {"thread": thread}
        return tx.cases.change(case, **noted)


def _role(shell: Shell, caller: str | None) -> UserRole | None:
    if caller is None:
        return None
    with shell.db.read() as tx:
        user = tx.users.get(caller)
    if user is None or user.role == "viewer":
        raise InputError(f"{caller} may not start a run.")
    return user.role
