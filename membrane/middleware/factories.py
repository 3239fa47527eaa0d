"""A LangGraph server may build an agent anew for each run, for whoever has begun it. That can be the inbox.

Its tools might then hold another tenant's client. So a run that goes on as a requester has the agent built for them.
"""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langchain_core.runnables import RunnableConfig

from membrane.middleware.places import AGENT, Agent
from membrane.middleware.requesters import Requester


@asynccontextmanager
async def built_for(requester: Requester | None, graph: Agent, config: RunnableConfig) -> AsyncIterator[Agent]:
    """`config` is the run's, with the requester's values in it."""
    given, server = config.get("configurable", {}), sys.modules.get("langgraph_api.graph")
    if not (requester and server and "graph_id" in given and server.is_factory(given["graph_id"])):
        yield graph
        return
    own = {**config, "configurable": {key: value for key, value in given.items() if key != AGENT}}
    parts = {"checkpointer": graph.checkpointer, "store": graph.store, "context": requester.context}
    async with (
        sys.modules["langgraph_api.utils"].with_user(requester.user, given.get("langgraph_auth_permissions")),
        server.get_graph(given["graph_id"], own, access_context="threads.create_run", **parts) as built,
    ):
        yield built
