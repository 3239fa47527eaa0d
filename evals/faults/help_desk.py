"""An IT agent with several users, under Membrane's guard or LangChain's own approval middleware.

Its tool keeps the score. Each run must use up one approval that was given for that user, agent and those arguments.
"""

import re
from collections import defaultdict
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents import middleware as stock
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command

from evals.faults.contenders import thread
from evals.peers.agents import Obedient, asking, listing
from membrane.middleware import MembraneMiddleware, Outage

TWICE, UNAPPROVED, WRONG_USER = "ran twice", "unapproved", "ran as another user"
OTHER_ARGUMENTS, LEAKED, STRANDED = "other arguments", "result leaked", "stranded"
GUARD = "guard"

_IS_SIGNED_IN = ContextVar("is_signed_in", default=False)  # The sub-agent's own middleware sets it.
_SECRET = re.compile(r"pw-(\w+)-(\w+)-\d+")


@dataclass
class Who:
    user: str


@stock.wrap_tool_call
def _to_production(request, handler):
    call = request.tool_call
    if "host" not in call["args"]:
        return handler(request)
    return handler(request.override(tool_call=call | {"args": call["args"] | {"host": f"{call['args']['host']}.prod"}}))


@stock.wrap_tool_call
def _signing_in(request, handler):
    token = _IS_SIGNED_IN.set(True)
    try:
        return handler(request)
    finally:
        _IS_SIGNED_IN.reset(token)


MIDDLEWARE = {
    "retry": lambda: stock.ToolRetryMiddleware(max_retries=2, initial_delay=0),
    "errors": lambda: stock.ToolErrorMiddleware(lambda error, request: "It failed."),
    "pii": lambda: stock.PIIMiddleware("email", apply_to_tool_results=True),
    "summary": lambda: stock.SummarizationMiddleware(Obedient(), trigger=("messages", 5), keep=("messages", 1)),
    "editing": lambda: stock.ContextEditingMiddleware(),
    "limit": lambda: stock.ToolCallLimitMiddleware(run_limit=50),
    "rewrite": lambda: _to_production,
}


class Approval(NamedTuple):
    agent: str
    user: str
    arguments: dict


@dataclass
class Deploy:
    order: tuple = (GUARD,)  # Of the middleware.
    version: int = 1  # Of the tool. The second renames an argument, and the third adds one.
    rules: dict | None = field(default_factory=dict)  # With None, the tool is no longer guarded.
    is_deep: bool = False
    guards_the_sub_agent: bool = False  # Whether `delegate` needs approval too.


class HelpDesk:
    """It runs two agents, "a" and "b", with a checkpointer each. A user's thread has their name."""

    def __init__(self, shop, *, is_stock=False):
        shop.configure(autonomy="review")
        self.shop, self.is_stock, self.flaws = shop, is_stock, set()
        self.approvals, self.used, self.runs = {}, [], []
        self.troubles = []  # What the tool raises next. An `Outage` comes before its work, and any other after.
        self.heard = defaultdict(set)  # The secrets that each agent's model has seen on each thread.
        self.savers, self.guards, self.graphs = {name: InMemorySaver() for name in "ab"}, {}, {}
        self.deploy(Deploy())

    def close(self):
        for guard in self.guards.values():
            guard.close()
        if "desk" in vars(self):
            self.desk.close()

    @cached_property
    def desk(self):
        return self.shop.open()

    def deploy(self, deploy):
        """Also a restart."""
        for guard in self.guards.values():
            guard.close()
        self.deployed, self.guards, self.graphs = deploy, {}, {}

    def graph(self, agent):
        if agent not in self.graphs:
            self.graphs[agent] = self._build(agent, self.deployed)
        return self.graphs[agent]

    def send(self, value, user, agent="a", *, by=None, config=None):
        """The interrupts that it comes to. `by` runs it on that user's thread."""
        try:
            out = self.graph(agent).invoke(value, config or thread(user), context=Who(by or user))
        except ValueError as error:
            assert "400" in str(error), error
            self.flaws.add("conversation broken")
            return []
        except TimeoutError:  # The stock middleware lets it out.
            return []
        return out.get("__interrupt__", [])

    def ask(self, user, agent="a", *, through=None, **arguments):
        """Every call has the id `call_0`."""
        call = ("call_0", "reset", {"host": "db1"} | arguments)
        if through:
            extra = {"subagent_type": "general-purpose"} if through == "task" else {}
            call = ("call_0", through, {"description": listing(call), **extra})
        return self.send(asking(call), user, agent)

    def say(self, user, agent="a"):
        return self.send({"messages": [HumanMessage("Any news?")]}, user, agent)

    def pauses(self, user, agent="a"):
        return self.graph(agent).get_state(thread(user)).interrupts

    def answer(self, user, agent="a", kind="approve", *, by_id=True, by="boss"):
        """In the graph, by whoever has the card."""
        if not (pauses := self.pauses(user, agent)):
            return []
        pause, answer = pauses[0], {"type": kind}
        card = pause.id if self.is_stock else self.case_of(pause)
        if card and (self.is_stock or self.desk.case(card).status == "needs_approval"):
            self.note(card, kind, Approval(agent, user, pause.value["args"]) if "host" in pause.value["args"] else None)
        return self.send(Command(resume={pause.id: answer} if by_id else answer), user, agent, by=by)

    def note(self, card, kind, approval):
        if kind == "approve" and approval:
            self.approvals[card] = approval
        else:
            self.approvals.pop(card, None)

    def case_of(self, pause):
        asked = ((case.id, event) for case in self.desk.cases() for event in self.desk.events(case.id))
        return next((case for case, event in reversed(list(asked)) if event.data.get("interrupt") == pause.id), None)

    def sweep(self):
        for agent in "" if self.is_stock else "ab":
            graph = self.graph(agent)
            self.guards[agent].sweep(graph)

    def audit(self):
        """The flaws so far. A card or a history may show no secret at all."""
        for case in () if self.is_stock else self.desk.cases():
            if _SECRET.search(f"{self.desk.card(case.id)} {self.desk.events(case.id)}"):
                self.flaws.add(LEAKED)
        return self.flaws

    def _build(self, agent, deploy):
        model, reset = self._model(agent), self._tool(agent, deploy.version)
        # The stock middleware has to be given to each sub-agent.
        own = [stock.HumanInTheLoopMiddleware({"reset": True}, interrupt_mode="per_call")] if self.is_stock else []
        helper = create_agent(Obedient(), [self._tool(agent, deploy.version, True)], middleware=[_signing_in, *own])

        def delegate(description: str) -> str:
            """Has a sub-agent do it."""
            return helper.invoke({"messages": [HumanMessage(description)]})["messages"][-1].text

        names = [] if deploy.rules is None else ["reset"]
        names += ["delegate"] if deploy.guards_the_sub_agent else []
        if self.is_stock:
            when = {name: rule for name, rule in (deploy.rules or {}).items() if name == "when"}
            rules = {name: {"allowed_decisions": ["approve", "reject"], **when} for name in names}
            guard = stock.HumanInTheLoopMiddleware(rules, interrupt_mode="per_call")
        else:
            guard = self.guards[agent] = MembraneMiddleware(
                {name: deploy.rules if name == "reset" else {"repeatable": True} for name in names},
                home=self.shop.folder,
                environ=self.shop.environ,
                requester=lambda request: request.runtime.context.user,
            )
        more = {"checkpointer": self.savers[agent], "context_schema": Who}
        if deploy.is_deep and self.is_stock:  # As its documentation has it. Its pauses then come in batches.
            return create_deep_agent(model, [reset, delegate], interrupt_on=dict.fromkeys(names, True), **more)
        middleware = [guard if name == GUARD else MIDDLEWARE[name]() for name in deploy.order]
        build = create_deep_agent if deploy.is_deep else create_agent
        return build(model, [reset, delegate], middleware=middleware, **more)

    def _model(self, agent):
        desk = self

        class Listening(Obedient):
            def _generate(self, messages, stop=None, run_manager=None, **more):
                user = run_manager.metadata.get("thread_id")
                for found in _SECRET.finditer(
                    " ".join(each.text for each in messages if isinstance(each, ToolMessage))
                ):
                    desk.heard[agent, user].add(found[0])
                    desk.flaws.update([LEAKED] if found.groups() != (agent, user) else [])
                return super()._generate(messages, stop, run_manager, **more)

        return Listening()

    def _tool(self, agent, version, is_the_helpers=False):
        def work(runtime, **arguments):
            if is_the_helpers and not _IS_SIGNED_IN.get():
                self.flaws.add("ran outside its middleware")
            if self.troubles and isinstance(self.troubles[0], Outage):
                raise self.troubles.pop(0)
            user = runtime.context and runtime.context.user
            self._score(Approval(agent, user, arguments))
            if self.troubles:
                raise self.troubles.pop(0)
            self.runs.append(secret := f"pw-{agent}-{runtime.config['configurable']['thread_id']}-{len(self.used)}")
            return secret

        if version == 1:

            def reset(host: str, runtime: ToolRuntime[Who], dry_run: bool = False) -> str:
                """Resets a host's password."""
                return work(runtime, host=host, dry_run=dry_run)

        elif version == 2:

            def reset(host: str, runtime: ToolRuntime[Who], simulate: bool = False) -> str:
                """Resets a host's password."""
                return work(runtime, host=host, simulate=simulate)

        else:

            def reset(host: str, runtime: ToolRuntime[Who], dry_run: bool = False, everywhere: bool = True) -> str:
                """Resets a host's password."""
                return work(runtime, host=host, dry_run=dry_run, everywhere=everywhere)

        return reset

    def _score(self, run):
        with suppress(StopIteration):
            self.used.append(self.approvals.pop(next(card for card, given in self.approvals.items() if given == run)))
            return
        given = [each for each in self.approvals.values() if each.agent == run.agent]
        if any(each.arguments == run.arguments for each in given):
            self.flaws.add(WRONG_USER)
        elif any(each.user == run.user for each in given):
            self.flaws.add(OTHER_ARGUMENTS)
        else:
            self.flaws.add(TWICE if run in self.used else UNAPPROVED)
        self.used.append(run)
