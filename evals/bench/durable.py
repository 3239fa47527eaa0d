"""The reviewed agent, made durable with DBOS.

It follows DBOS's own LangGraph example (docs.dbos.dev/python/examples/customer-service): the graph keeps its Postgres
checkpointer, and a tool with an effect runs a workflow, in which the effect is a step. Here those are the refund and
the reply. The look-ups and the model's calls are left to the checkpointer, so DBOS costs as little as it can.

DBOS keeps its tables in the side's own database. It has no Conductor key and no OTLP, so it connects to nothing else.
Its threads also poll during the other sides' turns, which adds the same small CPU time a second to every side.
"""

import os
from contextlib import contextmanager

from dbos import DBOS, SetWorkflowID
from langgraph.runtime import get_runtime

from evals.bench.agent import Agent


@contextmanager
def durable_agent(services, database_url):
    """DBOS belongs to the process, so only one can be open at a time."""
    if "DBOS__CLOUD" in os.environ:
        raise SystemExit("Unset DBOS__CLOUD. With it, DBOS uses the database and the servers of its cloud.")
    DBOS(config={"name": "bench", "system_database_url": database_url, "enable_otlp": False, "log_level": "WARNING"})
    try:
        agent = Agent(services, reviewed=True, effect=_workflow)
        DBOS.launch()
        yield agent
    finally:
        DBOS.destroy(destroy_registry=True)


def _workflow(function):
    step = DBOS.step()(function)

    @DBOS.workflow(name=function.__name__)
    def workflow(*args):
        return step(*args)

    def once_for_a_request(*args):
        """A tool that LangGraph runs again gets the first run's result."""
        with SetWorkflowID(f"{function.__name__}:{get_runtime().context.id}"):
            return workflow(*args)

    return once_for_a_request
