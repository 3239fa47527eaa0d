"""An IT desk's agent, with several users."""

from dataclasses import dataclass, field

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command

from evals.peers.agents import Obedient, asking
from membrane.middleware import MembraneMiddleware


@dataclass
class Who:
    user: str
    tenant: str = "acme"


ADA, BOB, BOSS = Who("ada"), Who("bob"), Who("boss", "head office")


@dataclass
class Office:
    shop: object
    ran: list = field(default_factory=list)
    saver: object = field(default_factory=InMemorySaver)
    guards: list = field(default_factory=list)
    decisions: list = field(default_factory=list)
    graph: object = None

    def __post_init__(self):
        def reset(user: str, runtime: ToolRuntime) -> str:
            """Resets a password."""
            self.ran.append((user, runtime.context))
            return f"The password is s3cret-{len(self.ran)}."

        self.reset = reset

    def guard(self, rules, **more):
        more = {"requester": lambda request: request.runtime.context.user, "on_decision": self.decisions.append} | more
        self.guards.append(MembraneMiddleware(rules, home=self.shop.folder, environ=self.shop.environ, **more))
        return self.guards[-1]

    def deploy(self, rules=True, tool=None, *, before=(), after=(), name=None, build=create_agent, **more):
        """A new process, as far as the agent can tell. `rules` are for `reset`, unless they are None."""
        middleware = [*before, self.guard({} if rules is None else {"reset": rules}, **more), *after]
        tools = [] if tool is False else [tool or self.reset]
        self.graph = build(Obedient(), tools, middleware=middleware, checkpointer=self.saver, name=name)
        return self.guards[-1]

    def send(self, value, who=ADA, thread=None):
        """Its interrupts, or else its last words."""
        out = self.graph.invoke(value, self.on(thread or "ada"), context=who)
        return out.get("__interrupt__") or out["messages"][-1].text

    def ask(self, who=ADA, thread=None, id="call_0", **args):
        return self.send(asking((id, "reset", args or {"user": "ada"})), who, thread or who.user)

    def say(self, words, who=ADA, thread=None):
        return self.send({"messages": [("user", words)]}, who, thread or who.user)

    def answer(self, kind="approve", who=BOSS, thread="ada", **more):
        (pause, *_) = self.graph.get_state(self.on(thread)).interrupts
        return self.send(Command(resume={pause.id: {"type": kind, **more}}), who, thread)

    def messages(self, thread="ada"):
        return self.graph.get_state(self.on(thread)).values["messages"]

    @staticmethod
    def on(thread):
        return {"configurable": {"thread_id": thread}}
