"""By whichever way a call is finished, it meets the same middleware and the same state."""

import asyncio
import threading
from contextvars import ContextVar
from functools import partial
from typing import Annotated

import pytest
from deepagents import create_deep_agent
from deepagents.backends.utils import create_file_data
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import AgentMiddleware, PIIMiddleware, wrap_tool_call
from langchain_core.messages import ToolMessage
from langgraph.prebuilt import InjectedState, ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command

from evals.peers.agents import Obedient, asking, listing
from membrane.middleware import Outage
from tests.middleware.office import ADA, BOB

TENANT = ContextVar("tenant", default="nobody's")
ROUTES = ["resume", "chat", "async chat", "sweep", "chat, then sweep"]


class Access(AgentMiddleware):
    """Refuses while it is `revoked`, and otherwise names the tenant."""

    revoked = False

    def wrap_tool_call(self, request, handler):
        if self.revoked:
            return ToolMessage("Access revoked.", tool_call_id=request.tool_call["id"], status="error")
        TENANT.set(request.runtime.context.tenant)
        return handler(request)

    async def awrap_tool_call(self, request, handler):
        answer = self.wrap_tool_call(request, handler)
        return answer if self.revoked else await answer


def finish(office, route):
    """What the model is told in the end."""
    if route == "resume":
        return office.send(None)
    if route == "async chat":
        said = office.graph.ainvoke({"messages": [("user", "And now?")]}, office.on("ada"), context=ADA)
        return asyncio.run(said)["messages"][-1].text
    if "sweep" in route:
        office.guards[-1].sweep(office.graph)
    return office.say("And now?")


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture(params=["same process", "restarted"])
def approved(request, office, desk, route):
    def approved(deploy, asked, meanwhile=None):
        deploy()
        office.send(asked)
        if route.startswith("chat,") or (meanwhile and route != "resume"):
            office.send(meanwhile or {"messages": [("user", "Any news?")]})
        desk.approve("call")
        if request.param == "restarted":
            deploy()

    return approved


@pytest.fixture
def access(office, approved):
    """A sub-agent with middleware of its own has asked, and been approved."""

    def reset(user: str) -> str:
        """Resets a password."""
        office.ran.append(TENANT.get())
        return "Sent to ada@example.com."

    def build(*args, **more):
        helper = {"name": "helper", "description": "-", "system_prompt": "-", "tools": [reset], "middleware": [access]}
        return create_deep_agent(*args, subagents=[helper], **more)

    access, task = Access(), {"description": listing(("call", "reset", {"user": "ada"})), "subagent_type": "helper"}
    approved(lambda: office.deploy(tool=False, build=build), asking(("call_0", "task", task)))
    return access


def test_a_sub_agents_middleware_stands_around_its_call(office, access, route):
    assert ("Sent to" in finish(office, route), office.ran) == (True, ["acme"])


def test_a_call_that_it_refuses_is_closed_and_never_runs(office, desk, access, route):
    access.revoked = True
    assert "Access revoked." in finish(office, route)
    access.revoked = False
    office.guards[-1].sweep(office.graph), office.say("Well?")
    assert (office.ran, desk.case("call").reason) == ([], "intercepted")
    assert [decision.outcome for decision in office.decisions] == ["not_run"]


def test_what_a_sub_agent_hides_from_its_model_is_hidden_from_the_outer_one(office, approved, route):
    def reset(user: str) -> str:
        """Resets a password."""
        return "Sent to ada@example.com."

    def deploy():
        inner = create_agent(Obedient(), [reset], middleware=[PIIMiddleware("email", apply_to_tool_results=True)])

        def helper(user: str) -> str:
            """Has an agent reset a password."""
            return inner.invoke(asking(("call", "reset", {"user": user})))["messages"][-1].text

        office.deploy(tool=helper)

    approved(deploy, asking(("call_0", "helper", {"user": "ada"})))
    assert "Sent to [REDACTED_EMAIL]" in finish(office, route)
    assert "ada@example.com" not in str(office.messages())


def test_the_model_hears_that_a_call_has_run_even_if_a_middleware_then_refuses(office, desk):
    guard = office.deploy(before=[access := Access()])
    office.ask(), desk.approve("call_0"), guard.sweep(office.graph)
    access.revoked = True
    assert "was carried out earlier" in office.say("And now?")
    assert not any(message.type == "tool" for message in office.say("Thanks.") and office.messages()[-3:-1])


def test_a_tool_gets_the_state_that_it_was_asked_with(office, approved, route):
    class State(AgentState):
        account: str

    def reset(user: str, account: Annotated[str, InjectedState("account")], runtime: ToolRuntime) -> str:
        """Resets a password."""
        office.ran.append((account, runtime.state["account"]))
        return "Done."

    approved(
        lambda: office.deploy(tool=reset, build=lambda *args, **more: create_agent(*args, state_schema=State, **more)),
        asking(("call", "reset", {"user": "ada"})) | {"account": "one"},
        meanwhile={"messages": [("user", "Now the other account.")], "account": "two"},
    )
    finish(office, route)
    assert office.ran == [("one", "one")]


def test_a_deep_agents_file_is_written(office, approved, route):
    def deploy():
        guard = office.guard({"write_file": True})
        office.graph = create_deep_agent(Obedient(), [], middleware=[guard], checkpointer=office.saver)

    approved(deploy, asking(("call", "write_file", {"file_path": "/a.txt", "content": "Hello"})))
    assert "/a.txt" in finish(office, route)
    assert "Hello" in str(office.graph.get_state(office.on("ada")).values["files"]["/a.txt"])


@pytest.fixture
def files(office):
    """A deep agent whose file tools are guarded. Gives what a file holds."""
    guard = office.guard({"write_file": True, "edit_file": True})
    office.graph = create_deep_agent(Obedient(), [], middleware=[guard], checkpointer=office.saver)
    return lambda path: office.graph.get_state(office.on("ada")).values["files"][path]["content"]


def writing(name, content):
    return name, "write_file", {"file_path": f"/{name}", "content": content}


def test_two_edits_of_a_file_both_count_however_often_it_is_swept(office, desk, files):
    office.send(asking(writing("a", "one two"))), office.answer()
    for old in ("one", "two"):
        office.send(asking((old, "edit_file", {"file_path": "/a", "old_string": old, "new_string": old.upper()})))
    office.say("Any news?")
    for old in ("one", "two"):
        desk.approve(old), office.guards[-1].sweep(office.graph)
    office.say("And now?")
    assert files("/a") == "ONE TWO"


@pytest.mark.parametrize("upload", [None, "Newer"])
def test_a_file_outlasts_its_dropped_step_unless_the_user_has_replaced_it(office, desk, files, upload):
    office.send(asking(writing("a", "Written"), writing("b", "Waits")))
    desk.approve("a"), office.send(None)
    office.send({"messages": [("user", "Well?")]} | ({"files": {"/a": create_file_data(upload)}} if upload else {}))
    assert files("/a") == (upload or "Written")


@pytest.mark.parametrize("by", ["a sweep", "another user's call"])
@pytest.mark.parametrize("restarts", [False, True])
def test_an_undo_runs_as_its_requester(office, desk, by, restarts):
    rules = {"tier": 1, "undo": lambda result, user: undone.append(get_runtime().context)}
    undone, guard = [], office.deploy(rules)
    office.ask(), desk.reject("call_0")
    guard = office.deploy(rules) if restarts else guard
    guard.sweep() if by == "a sweep" else office.ask(BOB, id="bobs")
    assert undone == [ADA]


@pytest.mark.parametrize("has_chatted", [False, True])
def test_the_callback_may_resume_the_thread(office, desk, has_chatted):
    said = []
    guard = office.deploy(on_decision=lambda decision: said.append(office.send(None, None)))
    office.ask(), has_chatted and office.say("Any news?")
    desk.approve("call_0"), guard.sweep(office.graph)
    assert (["s3cret-1" in each for each in said], len(list(desk.cases()))) == ([True], 1)


def test_two_late_commands_may_write_a_key_with_no_reducer(office, desk):
    class State(AgentState):
        latest: str

    def reset(user: str, runtime: ToolRuntime) -> Command:
        """Resets a password."""
        return Command(update={"latest": user, "messages": [ToolMessage(user, tool_call_id=runtime.tool_call_id)]})

    office.deploy(tool=reset, build=lambda *args, **more: create_agent(*args, state_schema=State, **more))
    office.ask(id="1", user="first"), office.ask(id="2", user="second"), office.say("Any news?")
    desk.approve("1"), desk.approve("2")
    assert office.say("And now?").split()[-1] == "second" and office.messages()[-4].text.endswith("first")
    assert office.graph.get_state(office.on("ada")).values["latest"] == "second"


@pytest.mark.parametrize("error", [ConnectionError, Outage])
def test_a_check_that_is_down_for_a_while_neither_ends_an_approval_nor_the_chat(office, desk, error):
    down = []

    @wrap_tool_call
    def access(request, handler):
        if down:
            raise error("The directory is down.")
        return handler(request)

    office.deploy(before=[access]), office.ask(), office.say("Hello?"), desk.approve("call_0"), down.append(True)
    assert ("could not be carried out yet" in office.say("Well?"), office.ran) == (True, [])
    down.clear()
    assert ("s3cret-1" in office.say("And now?"), len(office.ran)) == (True, 1)


@pytest.mark.parametrize("is_late", [False, True])
def test_a_result_that_a_time_out_has_given_up_on_comes_late(office, desk, is_late):
    may_end = threading.Event()

    def reset(user: str) -> str:
        """Resets a password."""
        assert may_end.wait(30)
        return "The password is s3cret."

    @wrap_tool_call
    async def in_time(request, handler):
        try:
            return await asyncio.wait_for(handler(request), 30 if may_end.is_set() else 1)
        except TimeoutError:
            return ToolMessage("Timed out.", tool_call_id=request.tool_call["id"])

    async def chat():
        async def send(value):
            return (await office.graph.ainvoke(value, office.on("ada"), context=ADA))["messages"][-1].text

        await send(asking(("call_0", "reset", {"user": "ada"})))
        if is_late:
            await send({"messages": [("user", "Hello?")]})
        desk.approve("call_0")
        first = await send({"messages": [("user", "Well?")]} if is_late else None)
        may_end.set()
        while not office.decisions:
            await asyncio.sleep(0.05)
        return first, await send({"messages": [("user", "And now?")]})

    office.deploy(tool=reset, before=[in_time])
    first, second = asyncio.run(asyncio.wait_for(chat(), 60))
    assert ("Timed out." in first, "s3cret" in second) == (True, True)


class Budget(AgentState):
    budget: int


@pytest.mark.parametrize("how", ["turn", "sweep", "both swept"])
def test_a_late_call_sees_what_other_guarded_calls_have_written_since(office, desk, how):
    def reset(amount: int, runtime: ToolRuntime) -> Command:
        """Spends some of the budget."""
        left = runtime.state["budget"] - amount
        said = ToolMessage(f"{left} left.", tool_call_id=runtime.tool_call_id)
        return Command(update={"budget": left, "messages": [said]})

    guard = office.deploy(tool=reset, build=partial(create_agent, state_schema=Budget))
    office.send(asking(("small", "reset", {"amount": 50})) | {"budget": 500})
    office.ask(id="large", amount=400)
    if how == "both swept":
        office.say("Hello?"), desk.approve("large"), guard.sweep(office.graph)
    else:
        office.answer()
    desk.approve("small")
    if how != "turn":
        guard.sweep(office.graph)
    office.say("Well?")
    assert office.graph.get_state(office.on("ada")).values["budget"] == 50


def test_an_argument_may_have_the_name_of_a_rules_first_parameter(office):
    def reset(requester: str) -> str:
        """Resets a password."""
        return "Done."

    office.deploy({"precondition": lambda requester, **_: requester == "ada"}, tool=reset)
    office.ask(requester="bob")
    assert office.answer() == "Done."
