"""A resumed run goes on as its requester, and what the application gives a sub-agent stays that sub-agent's."""

from uuid import UUID

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import before_model
from langchain_core.runnables import RunnableConfig
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command
from pydantic import SecretStr

from evals.peers.agents import Obedient, asking
from membrane.middleware import Outage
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


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("asked", "later"),
    [
        ({"tenant": UUID(int=1)}, {"tenant": UUID(int=2)}),
        ({"tenant": "acme", "token": SecretStr("acme's")}, {"tenant": "globex", "token": SecretStr("globex's")}),
    ],
)
def test_a_later_turn_lends_no_value_of_another_tenants(office, desk, asked, later, restarts):
    def deploy():
        office.deploy(requester=lambda request: "ada")

    deploy()
    office.ask(asked, "ada"), desk.approve("call_0")
    if restarts:
        deploy()
    office.say("And how is the other one?", later, "ada")
    assert office.ran == ([] if restarts else [("ada", asked)])
    office.say("Back to the first.", asked, "ada")
    assert office.ran == [("ada", asked)]


def test_a_tenant_in_the_state_gets_no_other_tenants_result(office):
    class WithTenant(AgentState):
        tenant: str

    def ask(tenant, thread):
        return office.send(asking(("c", "reset", {"user": "ada"})) | {"tenant": tenant}, thread=thread)

    office.deploy({"key": "user"}, build=lambda *args, **more: create_agent(*args, state_schema=WithTenant, **more))
    ask("acme", "ada"), office.answer()
    assert "s3cret-1" in ask("acme", "2")
    assert "already done" in ask("globex", "3")[0].value["description"]


@pytest.mark.parametrize("cut_off", ["a later turn", "the approved turn"])
def test_an_approver_does_not_take_over_a_turn_that_was_cut_off(office, cut_off):
    seen, failures = [], []

    @before_model
    def flaky(state, runtime):
        if failures:
            raise failures.pop()
        seen.append(runtime.context)

    office.deploy(after=[flaky])
    (pause,) = office.ask()
    approval = Command(resume={pause.id: {"type": "approve"}})
    failures.append(TimeoutError())
    with pytest.raises(TimeoutError):
        office.say("And set my IBAN.") if cut_off == "a later turn" else office.send(approval, BOSS)
    with pytest.raises(Outage, match="only its author"):
        office.send(approval if cut_off == "a later turn" else None, BOSS)
    office.send(None, ADA)
    assert (office.ran, [who for who in seen if who != ADA]) == ([("ada", ADA)], [])
