"""Who can do a side's work, and how each is set up."""

from contextlib import contextmanager
from functools import partial

from evals.bench.agent import Agent
from evals.bench.durable import durable_agent

MEMBRANE, AGENT, LEAN = "Membrane", "agent", "lean agent"
MEMBRANE_AT_EXIT, AGENT_AT_EXIT = "Membrane at exit", "agent at exit"
REVIEWED_MEMBRANE, REVIEWED_AGENT, DBOS_AGENT = "reviewed Membrane", "reviewed agent", "DBOS agent"

# What each changes in membrane.toml.
SETTINGS = {MEMBRANE: {}, MEMBRANE_AT_EXIT: {"durability": "exit"}, REVIEWED_MEMBRANE: {"autonomy": "review"}}
_AGENTS = {AGENT: {}, LEAN: {"lean": True}, AGENT_AT_EXIT: {"durability": "exit"}, REVIEWED_AGENT: {"reviewed": True}}

NAMES = [*SETTINGS, *_AGENTS, DBOS_AGENT]


@contextmanager
def contender(name, desk, services):
    """A function that takes a request all the way to its refund and its reply."""
    if name == DBOS_AGENT:
        with durable_agent(services, services.db.url) as agent:
            yield agent.submit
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
