"""Hands a case's run to a LangGraph server. Decisions are in the rows already, so it only ever names the case."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx
from langgraph_sdk.client import SyncLangGraphClient

from membrane.errors import Outage, Parked
from membrane.state.base import Json, digest
from membrane.state.case import AT_THE_GATE, CaseRow, Status
from membrane.state.tool_calls import ASIDE, FINISH, WAKE
from membrane.tools.authority import SHADOW

# Seconds of silence. A server sends heartbeats during a run, however long it takes.
_TIMEOUT = httpx.Timeout(120, connect=5)
# Aegra reports an error without its type, so a parked run is known by its words.
_PARKED = {"paused the desk": "paused", "this case was not tried": "outage", SHADOW.text: SHADOW.code}
_PARKED |= {"configuration changed during this run": "rules_changed", "order export is being read": "importing"}


class Remote:
    def __init__(self, url: str, token: str | None) -> None:
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        # The SDK's own transport spends eight seconds on a server that is down, for every case. `sweep` is the retry.
        http = httpx.Client(base_url=url, headers=headers, timeout=_TIMEOUT, transport=httpx.HTTPTransport())
        self._client = SyncLangGraphClient(http)
        self._caller = digest(token)

    def close(self) -> None:
        self._client.close()

    def run(self, case: CaseRow) -> None:
        if case.status not in AT_THE_GATE:
            with _explained():
                self._hand_over(case)

    def resume_agent(self, pause: Json) -> None:
        """A run with no answer and no new message, with the context of the one that paused. Its guard reads the rows.

        A conversation that has moved on gets a turn of its own. If that would take the place of another question, or
        of an unfinished turn, the call runs aside, as in a sweep. All such runs share one thread, which stays empty.
        """
        with _explained():
            thread, context = self._as_paused(pause)
            waiting = {each["id"] for task in (thread.get("interrupts") or {}).values() for each in task}
            where, how = pause["thread"], Json(metadata={FINISH: pause["case"]}, multitask_strategy="enqueue")
            if thread["status"] == "idle" and pause["is_a_chat"]:
                how["input"], how["metadata"][WAKE] = {"messages": []}, pause["case"]
            elif thread["status"] != "busy" and pause["interrupt"] not in waiting:
                where, how = self._aside(pause)
            self._client.runs.create(where, pause["assistant"], context=context, **how)

    def check_call(self, pause: Json) -> bool:
        """Has the agent, as it is now, look at a call that waits. False if the server no longer has that agent."""
        with _explained():
            where, how = self._aside(pause)
            try:
                self._client.runs.wait(where, pause["assistant"], context=self._as_paused(pause)[1], **how)
            except httpx.HTTPStatusError as error:
                if error.response.status_code != 404:
                    raise
                return False
        return True

    def _as_paused(self, pause: Json) -> tuple[Any, Json | None]:
        """The thread as it is now, and the context of the run that paused."""
        try:
            thread = self._client.threads.get(pause["thread"])
            runs: Any = self._client.runs.list(pause["thread"], limit=100)
        except httpx.HTTPStatusError as error:
            if error.response.status_code != 404:
                raise
            return {"status": "not found"}, None  # The guard can tell whether it is deleted, or hidden.
        paused: Any = next((run for run in runs if run["run_id"] == pause["run"]), {})
        context = paused.get("kwargs", {}).get("context") or {}
        return thread, {key: value for key, value in context.items() if not key.startswith("__")} or None

    def _aside(self, pause: Json) -> tuple[str, Json]:
        thread = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self._caller}:{pause['assistant']}"))
        metadata = {FINISH: pause["case"], ASIDE: True}
        return thread, {"metadata": metadata, "multitask_strategy": "enqueue", "if_not_exists": "create"}

    def _hand_over(self, case: CaseRow) -> None:
        """New input takes the place of a thread's interrupt, so an answer given here shows on the server too."""
        thread, paused = self._thread(case)
        if case.status is Status.RUNNING or paused:
            self._client.runs.wait(thread, case.graph, input={"case": case.id}, multitask_strategy="enqueue")

    def _thread(self, case: CaseRow) -> tuple[str, bool]:
        """The thread to run on, and whether it waits at a gate. It is the case's own if that can be had."""
        spare = _uuid(f"{case.id}:{self._caller}")
        try:
            thread = self._client.threads.create(thread_id=_uuid(case.thread or case.id), if_exists="do_nothing")
        except httpx.HTTPStatusError as error:
            if error.response.status_code not in (404, 409):  # Aegra keeps a thread to the user who made it.
                raise
            thread = self._client.threads.create(thread_id=spare, if_exists="do_nothing")
        values = thread.get("values")
        if isinstance(values, dict) and values.get("case", case.id) != case.id:  # It has gone on to another request.
            thread = self._client.threads.create(thread_id=spare, if_exists="do_nothing")
        return thread["thread_id"], thread["status"] == "interrupted"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        check = "MEMBRANE_SERVER_TOKEN, which must be a reviewer's" if status in (401, 403) else "its log"
        raise Outage(f"The LangGraph server answered {status}. Check {check}.") from None
    except httpx.HTTPError as error:
        raise Outage(f"The LangGraph server can't be reached: {error}") from None
    except Exception as error:  # The SDK raises a run's error as "Type: message".
        raise _failure(str(error).partition(": ")[2] or str(error)) from None


def _failure(text: str) -> Outage:
    for words, reason in _PARKED.items():
        if words in text:
            return Parked(reason, text)
    return Outage(f"The run failed on the LangGraph server. {text}"[:1000])


def _uuid(name: str) -> str:
    """A server takes no other name for a thread."""
    try:
        return str(uuid.UUID(name))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, name))
