"""A resumed run goes on as its requester, and what the application gives a sub-agent stays that sub-agent's."""

import pytest
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langgraph.prebuilt import ToolRuntime

from evals.peers.agents import Obedient, asking
from tests.middleware.office import ADA, BOSS, Who

pytestmark = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


class Persistent(Obedient):
    """Makes the calls that it was asked for one after the other."""

    def _generate(self, messages, *args, **more):
        result = super()._generate(messages[:1], *args, **more)
        said, done = result.generations[0].message, sum(each.type == "tool" for each in messages)
        said.tool_calls, said.content = said.tool_calls[done : done + 1], "Done."
        return result


@pytest.fixture
def deploy(office):
    def wipe(device: str, runtime: ToolRuntime[Who]) -> str:
        """Wipes a device."""
        office.ran.append((device, runtime.context, runtime.config["configurable"].get("account")))
        return "Wiped."

    def look(runtime: ToolRuntime[Who]) -> str:
        """Is not guarded."""
        office.ran.append(("look", runtime.context, runtime.config["configurable"].get("account")))
        return "Seen."

    devices = create_agent(Obedient(), [wipe], name="devices")

    def delegate(tenant: str, runtime: ToolRuntime[Who], config: RunnableConfig) -> str:
        """Has the sub-agent wipe a tenant's device."""
        config = {**config, "configurable": config["configurable"] | {"account": tenant}}
        task = asking(("w", "wipe", {"device": f"{tenant}-1"}))
        return devices.invoke(task, config, context=Who(runtime.context.user, tenant))["messages"][-1].text

    def deploy():
        middleware = [office.guard({"wipe": True})]
        tools = [delegate, look, wipe]
        office.graph = create_agent(Persistent(), tools, middleware=middleware, checkpointer=office.saver, name="it")

    return deploy


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("approver", [ADA, BOSS])
def test_no_value_passes_between_a_parent_and_its_sub_agents(office, deploy, approver, restarts):
    deploy()
    steps = [("wipe", {"device": "own"}), ("delegate", {"tenant": "dev"}), ("delegate", {"tenant": "prod"})]
    steps += [("look", {}), ("wipe", {"device": "last"})]
    office.send(asking(*((f"c{n}", name, args) for n, (name, args) in enumerate(steps))))
    for _ in range(4):
        if restarts:
            deploy()
        office.answer(who=approver)
    assert office.ran == [
        ("own", ADA, None),
        ("dev-1", Who("ada", "dev"), "dev"),
        ("prod-1", Who("ada", "prod"), "prod"),
        ("look", ADA, None),
        ("last", ADA, None),
    ]
