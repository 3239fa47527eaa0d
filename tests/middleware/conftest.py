from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from evals.peers.agents import Obedient, asking
from membrane.middleware import MembraneMiddleware
from tests.middleware.office import Office


class Agent:
    def __init__(self, graph):
        self.graph = graph

    def send(self, value, thread="1"):
        """Its interrupts, or else its last words."""
        out = self.graph.invoke(value, on(thread))
        return out.get("__interrupt__") or out["messages"][-1].text

    def ask(self, id="c1", thread="1", **args):
        return self.send(asking((id, "refund", {"order": "A", "amount": 20} | args)), thread)

    def answer(self, kind="approve", thread="1", **more):
        answer, pauses = {"type": kind, **more}, self.graph.get_state(on(thread)).interrupts
        return self.send(Command(resume={pauses[0].id: answer} if pauses else answer), thread)


def on(thread):
    return {"configurable": {"thread_id": thread}}


@pytest.fixture
def bank():
    """`fail` has what the next calls raise, after they have paid unless it is one of Membrane's own errors."""
    bank = SimpleNamespace(paid=[], fail=[])

    def refund(order: str, amount: float, currency: str = "USD") -> str:
        """Refunds an order."""
        if bank.fail and type(bank.fail[0]).__module__.startswith("membrane"):
            raise bank.fail.pop(0)
        bank.paid.append((order, amount))
        if bank.fail:
            raise bank.fail.pop(0)
        return f"Paid {amount:g} as payment {len(bank.paid)}."

    bank.refund = refund
    return bank


@pytest.fixture
def guard(shop):
    made = []

    def guard(options=True, name="refund", **more):
        made.append(MembraneMiddleware({name: options}, home=shop.folder, environ=shop.environ, **more))
        return made[-1]

    shop.configure(autonomy="review")
    yield guard
    for each in made:
        each.close()


@pytest.fixture
def agent(guard, bank):
    def agent(options=True, tool=None, **more):
        middleware = [guard(options, **more)]
        return Agent(
            create_agent(Obedient(), [tool or bank.refund], middleware=middleware, checkpointer=InMemorySaver())
        )

    return agent


@pytest.fixture
def office(shop):
    shop.configure(autonomy="review")
    yield (office := Office(shop))
    for each in office.guards:
        each.close()
