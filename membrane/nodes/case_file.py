"""A case's stored record, for a graph's own code to read."""

from collections.abc import Collection
from datetime import datetime

from pydantic import BaseModel

from membrane.nodes.services import GraphServices
from membrane.nodes.supposing import supposed
from membrane.policy.arrival import arrival
from membrane.settings import Settings
from membrane.state.base import Json
from membrane.state.case import Answer, CaseRow, Event
from membrane.state.proposal import Action, Effect, Fact, Proposal
from membrane.state.request import Request


class CaseFile:
    """Nothing here changes the case. It is read from the case's rows, and so no edit to graph state shows in it."""

    def __init__(self, services: GraphServices, case: CaseRow, draft: Json | None = None) -> None:
        self._services, self._case = services, case
        # What a reviewer has typed and not yet saved, unchecked. Other controls may rest on it.
        self.draft = draft or {}
        self.settings: Settings = services.settings
        self.tools: Collection[str] = services.executor.tools.keys()  # The names of its graph's tools and actions.
        self.id = case.id
        self.revision = case.revision  # Goes up each time that the case is decided anew.
        self.status = case.status
        self.reason = case.reason  # Why it has that status.
        self.about = case.about
        self.answer = case.answer
        self.referral = case.referral  # Why it needs a person whatever the graph finds, such as "reopened".
        self.confirmed = case.confirmed  # The outside events that have come.

    @property
    def requests(self) -> list[Request]:
        if stand_in := supposed(self.id):
            return stand_in.requests
        with self._services.db.read() as tx:
            return tx.requests.of(self.id)

    @property
    def proposal(self) -> Proposal | None:
        with self._services.db.read() as tx:
            current = tx.proposals.current(self._case)
        return current.proposal if current else None

    @property
    def effects(self) -> dict[str, Effect]:
        """Each action's last attempt, by the action's name."""
        with self._services.db.read() as tx:
            return tx.ledger.latest(self.id)

    @property
    def events(self) -> list[Event]:
        with self._services.db.read() as tx:
            return tx.cases.events(self.id)

    def notes(self, kind: str) -> list[Json]:
        """The data of its events of one kind, oldest first. What a step observed is of the kind "fact"."""
        return [event.data for event in self.events if event.kind == kind]

    def arrival(self, request: Request) -> datetime:
        """When the request came: at its own date, unless that is later than the case."""
        return arrival(request, self._case)

    def answered(self, fields: Json) -> "CaseFile":
        """As if a reviewer had set these terms, so that they can be tried before they are stored."""
        return CaseFile(self._services, self._case.model_copy(update={"answer": Answer(by="", fields=fields)}))

    def drafting(self, changes: Json) -> "CaseFile":
        return CaseFile(self._services, self._case, changes)

    def parameters(self, action: Action) -> type[BaseModel] | None:
        return self._services.executor.authority.tool(action).parameters

    def observe(self, tool: str, /, **args: object) -> Fact:
        """With any tier 0 tool of the graph, within what the requester may touch. It isn't recorded."""
        executor = self._services.executor
        return executor.observe(self._case, tool, args, offered=executor.tools)
