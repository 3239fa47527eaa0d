"""Agent Inbox's "Mark as Resolved" ends a thread without running any node. So the graph itself closes the case."""

import asyncio
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.runnables import RunnableConfig
from langgraph.graph import END
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import StateSnapshot

from membrane.checkpoints.database import Database
from membrane.checkpoints.review import Review
from membrane.errors import DecisionError, UnknownCase

# By the builder, since a server works on copies of a graph, which keep only what LangGraph knows of.
DATABASES: WeakKeyDictionary[object, Database] = WeakKeyDictionary()


class Resolvable(CompiledStateGraph[Any, Any, Any, Any]):
    def update_state(
        self, config: RunnableConfig, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        if values is None and as_node == END:
            self._dismiss(self.get_state(config))
        return super().update_state(config, values, as_node, task_id)

    async def aupdate_state(
        self, config: RunnableConfig, values: Any, as_node: str | None = None, task_id: str | None = None
    ) -> RunnableConfig:
        if values is None and as_node == END:
            await asyncio.to_thread(self._dismiss, await self.aget_state(config))
        return await super().aupdate_state(config, values, as_node, task_id)

    def _dismiss(self, thread: StateSnapshot) -> None:
        """A server doesn't say who is asking, so a case in which something irreversible has begun stays open."""
        if not (thread.interrupts and thread.next == ("gate",)):  # The gate never pauses a what-if.
            return
        db, case = DATABASES[self.builder], thread.values["case"]
        with suppress(DecisionError, UnknownCase):
            with db.read() as tx:
                if tx.ledger.is_beyond_recall(case):
                    return
            review = Review(db=db, case=case, by="whoever ended its thread", revision=thread.values["revision"])
            review.dismiss("It was marked as resolved.")
