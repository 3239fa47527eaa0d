"""Traces and logs of one home. LangSmith is imported only once there is something to trace."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from membrane.checkpoints.database import Database
from membrane.checkpoints.row_cache import UnsavedEvent
from membrane.state.settings import ShellSettings
from membrane.tracing.logs import log_event, use_json
from membrane.tracing.masks import Mask

if TYPE_CHECKING:
    from langchain_core.tracers import LangChainTracer

    from membrane.tracing.client import CaseClient

log = logging.getLogger(__name__)


class Tracing:
    """Observes the database's events. It goes by the desk's environment, which need not be the process's."""

    def __init__(
        self,
        db: Database,
        settings: Callable[[], ShellSettings],
        environ: Mapping[str, str],
        is_private: Callable[[str], bool],
    ) -> None:
        self._db, self._settings, self._environ = db, settings, environ
        self._is_private = is_private
        self._on = (self._variable("TRACING_V2") or self._variable("TRACING")).lower() == "true"
        self._project = self._variable("PROJECT") or "default"
        self._logs = use_json(environ)

    def tracer(self, graph: str, policy: str, version: str) -> "LangChainTracer":
        from langchain_core.tracers import LangChainTracer

        from membrane.tracing.silence import Silence

        if not self._client or self._withholds(graph):
            return Silence()
        about = {"graph": graph, "policy_version": version, "policy_digest": policy}
        return LangChainTracer(client=self._client, project_name=self._project, metadata=about)

    def trace(self) -> str | None:
        if not self._client:
            return None
        from membrane.tracing.spans import current

        run = current(self._client)
        return f"{run.session_name}/{run.trace_id}" if run else None

    def committed(self, notes: Sequence[UnsavedEvent]) -> None:
        for note in notes if self._logs or self._on else ():
            try:
                with self._db.read() as tx:
                    private = self._withholds(tx.cases.get(note.case).graph)
                if self._logs:
                    log_event(note._replace(text="") if private else note)
                if self._client and not private:
                    from membrane.tracing.spans import record

                    record(self._client, self._db, self._project, note)
            except Exception as error:  # The case has moved on, and must not be set back by its own record.
                log.warning("Case %s: an event was not traced: %r", note.case, error)

    def close(self) -> None:
        self._on = False
        if client := self.__dict__.pop("_client", None):
            client.courier.close()

    @cached_property
    def _client(self) -> "CaseClient | None":
        if not self._on:
            return None
        from membrane.tracing.client import CaseClient

        options = {
            "api_url": self._variable("ENDPOINT") or None,
            "api_key": self._variable("API_KEY") or None,
            "workspace_id": self._variable("WORKSPACE_ID") or None,
        }
        try:
            return CaseClient(self._db, Mask(self._environ, identifiers=self._settings().tracing.mask), options)
        except Exception as error:
            log.warning("Tracing is off, since LangSmith's settings can't be used: %s", error)
            return None

    def _withholds(self, graph: str) -> bool:
        return graph not in self._settings().privacy.allow_traces and self._is_private(graph)

    def _variable(self, name: str) -> str:
        return (self._environ.get(f"LANGSMITH_{name}") or self._environ.get(f"LANGCHAIN_{name}", "")).strip()
