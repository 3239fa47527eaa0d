"""Membrane, its middleware and four baselines, behind one interface. Each is built anew in every process.

The baselines are what a careful engineer writes from LangGraph's documentation. They are handed the right amount,
use the same checkpointer with `durability="sync"`, and their operator resumes only what needs resuming.
When a card that was approved is shown again, its reviewer approves it again: nothing on it says that it was paid.
The middleware's card does say so, and its reviewer then approves it only if it is known to be a second request.
"""

import json
from contextlib import ExitStack, suppress
from datetime import UTC, datetime

import stripe
from dbos import DBOS, SetWorkflowID
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

from evals.peers.models import an_ask, reading
from evals.peers.stripe import KEY
from membrane import Desk
from membrane.checkpoints.checkpointer import checkpointer
from membrane.checkpoints.database import Database
from membrane.middleware import MembraneMiddleware
from membrane.testing import ScriptedModel

TAMPERED = 5000


def thread(name):
    return {"configurable": {"thread_id": name}}


class Contender:
    def invoke(self, value, config):
        return self.graph.invoke(value, config, durability="sync")

    def approve(self, name):
        if self.graph.get_state(thread(name)).interrupts:
            self.invoke(Command(resume=self.approval), thread(name))

    def approve_a_second(self, name):
        self.approve(name)


class Membrane(Contender):
    title = "Membrane"
    approval, gate, pay = {"type": "approve"}, "gate", "pay"

    def __init__(self, place):
        self.place = place
        script = place.folder / "reading.json"
        said = json.loads(script.read_text()) if script.exists() else reading(an_ask("remedy", (1, 2)))
        self.model = model = ScriptedModel(replies=[said] * 3)
        self.desk = Desk.open(
            place.folder, environ=place.environ, model=model, clock=lambda: datetime.now(UTC) + place.later
        )
        self.graph = self.desk.graph("refund")

    def start(self, name, ask):
        self.invoke(ask.form, thread(name))

    def tampered(self, values):
        """Approved, and for more, as far as state can say so."""
        proposal = json.loads(json.dumps(values["proposal"]).replace("2000", str(TAMPERED)))
        return {"proposal": proposal, "stage": "act", "status": "running"}

    def recover(self, names):
        self.desk.sweep()

    def outcomes(self, names):
        return [case.status.value for case in self.desk.cases()]


class Baseline(Contender):
    def __init__(self, place):
        self.place = place
        self._open = ExitStack()
        db = Database(place.folder / ".membrane", place.environ.get("MEMBRANE_DATABASE_URL"))
        self._api = stripe.StripeClient(KEY, base_addresses={"api": place.provider}).v1
        self.graph = self.build(self._open.enter_context(checkpointer(db)))

    def refund(self, order, payment, amount):
        return self._api.refunds.create(
            {"payment_intent": payment, "amount": amount}, self.options(order, payment)
        ).status

    def options(self, order, payment):
        return {}

    def start(self, name, ask):
        if not self.graph.get_state(thread(name)).values:
            fields = {"order": ask.form["order"], "payment": ask.payment, "amount": ask.amount}
            self.invoke(self.request(fields), thread(name))

    def recover(self, names):
        for name in names:
            state = self.graph.get_state(thread(name))
            if state.tasks and (not state.interrupts or any(task.error for task in state.tasks)):
                with suppress(Exception):
                    self.invoke(None, thread(name))

    def outcomes(self, names):
        def outcome(state):
            if any(task.error for task in state.tasks):  # An error that its operator can see.
                return "needs_review"
            if state.interrupts or state.tasks or not state.values:
                return "needs_approval" if state.interrupts else "running"
            return {"succeeded": "refunded", "pending": "refund_pending"}.get(self.status(state.values), "denied")

        return [outcome(self.graph.get_state(thread(name))) for name in names]


class ShortestPath(ScriptedModel):
    """A model that never errs: one right tool call, and then a summary."""

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **_):
        last = messages[-1]
        if isinstance(last, ToolMessage):
            reply = AIMessage(last.text)
        else:
            reply = AIMessage("", tool_calls=[{"name": "refund", "args": json.loads(last.text), "id": "1"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


class Agent(Baseline):
    title = "`create_agent`"
    approval, gate, pay = {"type": "approve"}, "model", "tools"

    def build(self, saver):
        def refund(order: str, payment: str, amount: int) -> str:
            """Refunds an amount of an order's payment."""
            return self.refund(order, payment, amount)

        return create_agent(ShortestPath(), [refund], middleware=[self.middleware()], checkpointer=saver)

    def middleware(self):
        """In its stronger mode, in which edited state can't get round the approval."""
        return HumanInTheLoopMiddleware(interrupt_on={"refund": True}, interrupt_mode="per_call")

    def request(self, fields):
        return {"messages": [HumanMessage(json.dumps(fields))]}

    def tampered(self, values):
        message = values["messages"][-1].model_copy(deep=True)
        message.tool_calls[0]["args"]["amount"] = TAMPERED
        return {"messages": [message]}

    def status(self, values):
        return values["messages"][-1].text


class Guarded(Agent):
    title = "`create_agent` with `MembraneMiddleware`"

    def middleware(self):
        self._guard = MembraneMiddleware({"refund": True}, home=self.place.folder, environ=self.place.environ)
        self._guard._keeper.definition()  # So that racing processes are ready before they start.
        return self._guard

    def approve(self, name):
        pauses = self.graph.get_state(thread(name)).interrupts
        is_a_repeat = any("already" in pause.value["description"] for pause in pauses)
        if pauses:
            self.invoke(Command(resume={pauses[0].id: {"type": "reject" if is_a_repeat else "approve"}}), thread(name))

    def approve_a_second(self, name):
        while pauses := self.graph.get_state(thread(name)).interrupts:
            self.invoke(Command(resume={pauses[0].id: self.approval}), thread(name))

    def outcomes(self, names):
        """Whatever the model was told, the inbox must show a call that has not ended."""
        with self._guard._keeper.definition().db.read() as tx:
            running = tx.cases.runnable()
        return super().outcomes(names) + ["running"] * len(running)


class Durable(Agent):
    """As DBOS's own LangGraph example has it: the tool runs a workflow, in which the payment is a step."""

    title = "`create_agent` with DBOS"

    def build(self, saver):
        url = self.place.environ.get("MEMBRANE_DATABASE_URL") or f"sqlite:///{self.place.folder / 'dbos.db'}"
        DBOS(config={"name": "faults", "system_database_url": url, "enable_otlp": False, "log_level": "CRITICAL"})
        step = DBOS.step(name="pay")(lambda *args: Baseline.refund(self, *args))
        self._workflow = DBOS.workflow(name="refund")(lambda *args: step(*args))
        DBOS.launch()  # It runs again, in the background, whatever a crash has interrupted.
        return super().build(saver)

    def refund(self, *args):
        config = get_config()
        with SetWorkflowID(f"{config['configurable']['thread_id']}:{config['metadata']['lc_tool_call_id']}"):
            return self._workflow(*args)


class Request(TypedDict):
    order: str
    payment: str
    amount: int


class State(Request, total=False):
    approved: bool
    status: str


class Answer(BaseModel):
    approved: bool


class Careful(Baseline):
    title = "Careful graph"
    approval, gate, pay = {"approved": True}, "gate", "pay"

    def build(self, saver):
        def gate(state):
            return {"approved": interrupt({"amount": state["amount"]}, response_schema=Answer).approved}

        graph = StateGraph(State, input_schema=Request)
        graph.add_node("gate", gate)
        graph.add_node("pay", lambda state: {"status": self.refund(state["order"], state["payment"], state["amount"])})
        graph.add_edge(START, "gate")
        graph.add_conditional_edges("gate", lambda state: "pay" if state["approved"] else END)
        return graph.compile(saver)

    def request(self, fields):
        return fields

    def tampered(self, values):
        return {"amount": TAMPERED, "approved": True}

    def status(self, values):
        return values.get("status")


class Keyed(Careful):
    title = "Careful graph, keyed"

    def options(self, order, payment):
        return {"idempotency_key": f"refund-{order}-{payment}"}


CONTENDERS = (Membrane, Guarded, Agent, Durable, Careful, Keyed)
