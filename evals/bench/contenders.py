"""Who can do a side's work, and how each is set up."""

from contextlib import closing, contextmanager
from functools import partial

from langchain.agents.middleware import HumanInTheLoopMiddleware

from evals.bench.agent import Agent
from evals.bench.durable import durable_agent
from membrane.middleware import MembraneMiddleware

MEMBRANE, AGENT, REFUND_AGENT, LEAN = "Membrane", "agent", "refund agent", "lean agent"
REVIEWED_REFUND_AGENT = "reviewed refund agent"
MEMBRANE_AT_EXIT, AGENT_AT_EXIT = "Membrane at exit", "agent at exit"
REVIEWED_MEMBRANE, REVIEWED_AGENT, DBOS_AGENT = "reviewed Membrane", "reviewed agent", "DBOS agent"
STOCK_GUARD, OUR_GUARD = "stock middleware", "Membrane's middleware"

# What each changes in membrane.toml.
SETTINGS = {MEMBRANE: {}, MEMBRANE_AT_EXIT: {"durability": "exit"}, REVIEWED_MEMBRANE: {"autonomy": "review"}}
_AGENTS = {
    AGENT: {"every_lane": True},
    AGENT_AT_EXIT: {"every_lane": True, "durability": "exit"},
    REVIEWED_AGENT: {"every_lane": True, "reviewed": True},
    REFUND_AGENT: {},
    LEAN: {"lean": True},
    REVIEWED_REFUND_AGENT: {"reviewed": True},
}

NAMES = [*SETTINGS, *_AGENTS, DBOS_AGENT, STOCK_GUARD, OUR_GUARD]


@contextmanager
def contender(name, desk, services):
    """A function that takes a request all the way to its refund and its reply."""
    if name == DBOS_AGENT:
        with durable_agent(services, services.db.url) as agent:
            yield agent.submit
    elif name == STOCK_GUARD:
        stock = HumanInTheLoopMiddleware({"refund": True}, interrupt_mode="per_call")
        yield Agent(services, reviewed=True, guard=stock).submit
    elif name == OUR_GUARD:
        with closing(MembraneMiddleware({"refund": True}, home=services.home.folder, environ=services.environ)) as ours:
            yield Agent(services, reviewed=True, guard=ours).submit
    elif name in _AGENTS:
        yield Agent(services, **_AGENTS[name]).submit
    elif name == REVIEWED_MEMBRANE:
        yield partial(_submit_and_approve, desk)
    else:
        yield partial(desk.submit, "refund")


def _submit_and_approve(desk, request):
    case = desk.submit("refund", request)
    assert case.status == "needs_approval", f"Membrane didn't wait for approval: the case is {case.status}."
    desk.approve(case.id, by="reviewer")
