"""The only code that sends traces. All that is traced under a graph passes through here, and is masked."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from langsmith import Client
from langsmith.schemas import TracerSession
from langsmith.utils import LangSmithNotFoundError

from membrane.checkpoints.database import Database
from membrane.checkpoints.home_values import TRACES
from membrane.state.base import Json
from membrane.tracing.courier import Courier
from membrane.tracing.masks import Mask

_AS_IS = ("id", "trace_id", "parent_run_id", "dotted_order", "run_type", "start_time", "end_time", "status")
_WHERE = ("session_name", "reference_example_id")
_MASKED = ("name", "inputs", "outputs", "error", "extra", "events", "tags")


class CaseClient(Client):
    """Holds a trace's runs until it ends, since only then is it known which case and judge they belong to."""

    def __init__(self, db: Database, mask: Mask, options: Mapping[str, Any]) -> None:
        self._db, self._mask = db, mask
        self._open: dict[str, dict[str, Json]] = {}  # For each run's id, all the runs of its trace.
        self._projects: dict[str, TracerSession] = {}
        super().__init__(**options, auto_batch_tracing=False, omit_traced_runtime_info=True, timeout_ms=10_000)
        self.courier = Courier()

    def create_run(self, *_: Any, **run: Any) -> None:
        trace = self._open[str(run["id"])] = self._open.get(str(run.get("parent_run_id")), {})
        trace[str(run["id"])] = run

    def update_run(self, run_id: Any, **changes: Any) -> None:
        if trace := self._open.get(str(run_id)):
            trace[str(run_id)].update((name, value) for name, value in changes.items() if value is not None)
            if next(iter(trace)) == str(run_id):
                for ended in list(trace):
                    self._open.pop(ended, None)
                self.courier.send(partial(self._send, list(trace.values())))

    def give_feedback(self, trace: str, **feedback: Any) -> None:
        project, _, run = trace.rpartition("/")

        def send() -> None:
            masked = self._mask(feedback)
            self.create_feedback(
                run, trace_id=run, session_id=self._project(project).id, stop_after_attempt=3, **masked
            )

        self.courier.send(send)

    def _send(self, runs: list[Json]) -> None:
        shared, masked = _about(runs), []
        for run in runs:
            copy = {name: run[name] for name in (*_AS_IS, *_WHERE) if name in run}
            copy |= {name: self._mask(run[name]) for name in _MASKED if name in run}
            copy.setdefault("extra", {}).setdefault("metadata", {}).update(shared)
            masked.append(copy)
        self.multipart_ingest(create=masked)
        try:
            self._project(runs[0]["session_name"])
        except LangSmithNotFoundError:  # Its first trace creates it, some time later. The next one asks again.
            return

    def _project(self, name: str) -> TracerSession:
        """Also keeps its address, so that a card can link to a trace without asking LangSmith."""
        if name not in self._projects:
            project = self.read_project(project_name=name)
            with self._db.write() as tx:
                tx.home_values.set(TRACES + name, project.url)
            self._projects[name] = project
        return self._projects[name]


def _about(runs: list[Json]) -> Json:
    """Read from the states that the steps took and left. LangSmith groups traces by `thread_id`."""
    about: Json = {}
    for state in (run.get(side) for run in runs for side in ("inputs", "outputs")):
        if isinstance(state, dict) and "seal" in state:
            if isinstance(case := state.get("case"), str):
                about |= {"case_id": case, "thread_id": case}
            if isinstance(verdict := state.get("verdict"), dict):
                about["judge_fingerprint"] = verdict.get("fingerprint")
            about["what_if"] = bool(state.get("what_if"))
    return about
