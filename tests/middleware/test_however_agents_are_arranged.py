"""A call reaches its tool, and its outcome its conversation, however agents and hooks are arranged."""

import asyncio
import uuid
from functools import partial

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ModelCallLimitMiddleware,
    SummarizationMiddleware,
    ToolCallLimitMiddleware,
    before_model,
    wrap_model_call,
)
from langchain_core.messages import AIMessage, RemoveMessage, ToolMessage, trim_messages
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command

from evals.peers.agents import Obedient, asking, listing
from tests.middleware.office import ADA, BOSS

pytestmark = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


class Desk(MessagesState):
    active: str


def deploy(office, rules, kept=slice(None)):
    def escalate(runtime: ToolRuntime) -> Command:
        """Hands on."""
        office.ran.append("escalate")
        messages = [*runtime.state["messages"][kept], ToolMessage("Handed on.", tool_call_id=runtime.tool_call_id)]
        return Command(goto="second", graph=Command.PARENT, update={"active": "second", "messages": messages})

    def look() -> str:
        """Looks."""

    guard, graph = office.guard(rules), StateGraph(Desk)
    graph.add_node("first", create_agent(Obedient(), [office.reset, escalate], middleware=[guard], name="first"))
    graph.add_node("second", create_agent(Obedient(), [look], middleware=[guard], name="second"))
    graph.add_conditional_edges(START, lambda state: state.get("active", "first"))
    office.graph = graph.compile(office.saver, name="outer")
    return guard


@pytest.mark.parametrize("restart", [False, True])
def test_the_next_agent_finishes_a_call_that_waits(office, desk, restart):
    deploy(office, {"reset": True}), office.ask(), office.send(asking(("on", "escalate", {})))
    desk.approve("call_0"), restart and deploy(office, {"reset": True})
    assert "s3cret" in office.say("Any news?")
    office.say("Thanks.")
    assert office.ran == ["escalate", ("ada", ADA)]
    assert sum(each.type == "tool" and "s3cret" in each.text for each in office.messages()) == 1


@pytest.mark.parametrize("kept", [slice(None), slice(-1, None)])
@pytest.mark.parametrize(("chat", "sweep"), [(True, False), (False, True), (True, True)])
def test_a_late_hand_over_leaves_a_conversation_that_a_model_takes(office, desk, kept, chat, sweep):
    guard = deploy(office, {"escalate": True}, kept)
    office.send(asking(("on", "escalate", {}))), chat and office.say("Hello?")
    desk.approve("on"), sweep and guard.sweep(office.graph)
    office.say("And now?") if chat else office.send(None)
    assert "Handed on." in office.say("Well?")
    assert sum(each.type == "tool" and "Handed on." in each.text for each in office.messages()) == 1
    assert (office.ran, office.graph.get_state(office.on("ada")).values["active"]) == (["escalate"], "second")


def test_a_sub_agent_with_a_memory_can_be_asked_again_after_it_was_cut_off(office, desk):
    inner = create_agent(Obedient(), [office.reset], checkpointer=True, name="inner")

    @tool
    def it(words: str) -> str:
        """Asks IT."""
        return inner.invoke({"messages": [("user", words)]})["messages"][-1].text

    office.deploy(tool=it)
    office.send(asking(("ask", "it", {"words": listing(("call_0", "reset", {"user": "ada"}))})))
    office.say("Hello?"), desk.approve(desk.inbox()[0].id), office.send(None)
    assert "Only your caller is told" in office.send(asking(("again", "it", {"words": "Hi."})))
    assert len(office.ran) == 1


def test_a_hook_finds_the_users_words_last_when_an_outcome_is_due(office, desk):
    @before_model(can_jump_to=["end"])
    def screen(state, runtime):
        return {"messages": [AIMessage("No.")], "jump_to": "end"} if "rude" in state["messages"][-1].text else None

    office.deploy(after=[screen]), office.ask(), office.say("Any news?"), desk.approve("call_0")
    assert (office.say("Something rude."), len(office.ran)) == ("No.", 1)


def test_a_threads_id_may_be_a_uuid(office):
    office.deploy(), office.ask(thread=(thread := uuid.uuid4()))
    assert "s3cret-1" in office.answer(thread=thread)


def placed(office, node):
    """The same agent, by itself or as that node of a graph."""
    guard = office.guard({"reset": True})
    agent = create_agent(
        Obedient(), [office.reset], middleware=[guard], name="it", checkpointer=None if node else office.saver
    )
    office.graph = (
        StateGraph(MessagesState).add_node(node, agent).add_edge(START, node).compile(office.saver) if node else agent
    )
    return guard


@pytest.mark.parametrize(("was", "now"), [("old", "new"), (None, "new"), ("old", None)])
@pytest.mark.parametrize(("chat", "sweep"), [(False, False), (True, False), (False, True), (True, True)])
def test_a_call_outlives_its_agents_move_to_another_node(office, desk, was, now, chat, sweep):
    placed(office, was), office.ask(), chat and office.say("Hello?"), desk.approve("call_0")
    guard = placed(office, now)
    assert not sweep or len(guard.sweep(office.graph)) == 1
    assert ("s3cret-1" in office.say("And now?"), office.ran) == (True, [("ada", ADA)])


def test_a_swept_call_has_the_assistant_that_it_was_asked_of(office, desk):
    def reset(user: str, runtime: ToolRuntime) -> str:
        """Resets a password."""
        config = runtime.config
        office.ran += [
            runtime.server_info.assistant_id,
            config["configurable"]["graph_id"],
            config["metadata"]["assistant_id"],
        ]

    office.deploy(tool=reset)
    of_a_server = {"configurable": {"thread_id": "ada", "assistant_id": "acme's", "graph_id": "it"}}
    office.graph.invoke(asking(("call_0", "reset", {"user": "ada"})), of_a_server, context=ADA)
    desk.approve("call_0"), office.deploy(tool=reset).sweep(office.graph)
    assert office.ran == ["acme's", "it", "acme's"]


class Check(AgentMiddleware):
    def wrap_tool_call(self, request, handler):
        if request.tool_call["args"]["user"] == "root":
            return ToolMessage("Not that one.", tool_call_id=request.tool_call["id"])
        return handler(request) and handler(request)

    async def awrap_tool_call(self, request, handler):
        if request.tool_call["args"]["user"] == "root":
            raise PermissionError
        return await handler(request)


@pytest.mark.parametrize("where", ["before", "after"])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("user", "words"), [("bob", "s3cret-1"), ("root", "refused the edited call")])
def test_an_access_check_sees_an_edit(office, desk, where, is_async, user, words):
    office.deploy(**{where: [Check()]}), office.ask()
    desk.edit("call_0", user=user), desk.approve("call_0")
    if is_async:
        asyncio.run(office.graph.ainvoke(None, office.on("ada"), context=ADA))
    else:
        office.send(None)
    assert (words in office.messages()[-1].text, office.ran) == (True, [("bob", ADA)] if user == "bob" else [])


class Cart(AgentState):
    cart: list
    paid: dict


def test_a_late_update_keeps_what_was_written_while_its_card_waited(office, desk):
    def reset(user: str, runtime: ToolRuntime) -> Command:
        """Buys the cart."""
        paid = runtime.state["paid"] | {user: runtime.state["cart"]}
        return Command(
            update={"cart": [], "paid": paid, "messages": [ToolMessage("Ok.", tool_call_id=runtime.tool_call_id)]}
        )

    office.deploy(tool=reset, build=partial(create_agent, state_schema=Cart))
    office.send(asking(("call_0", "reset", {"user": "ada"})) | {"cart": ["laptop"], "paid": {}})
    office.send({"messages": [("user", "A mouse too.")], "cart": ["laptop", "mouse"], "paid": {"bob": []}})
    desk.approve("call_0"), office.say("And now?")
    state = office.graph.get_state(office.on("ada")).values
    assert (state["cart"], state["paid"]) == (["mouse"], {"bob": [], "ada": ["laptop"]})


def test_the_end_of_an_abandoned_branchs_call_is_not_told_to_the_live_one(office, desk):
    office.deploy(), office.ask()
    (first,) = desk.inbox()
    before = next(each for each in office.graph.get_state_history(office.on("ada")) if each.next == ("model",))
    office.graph.invoke(None, before.config, context=ADA), office.answer(), desk.dismiss(first.id)
    assert "s3cret-1" in office.say("Is it done?")


@before_model
def hiding(state, runtime):
    results = [each for each in state["messages"] if isinstance(each, ToolMessage)]
    return {"messages": [each.model_copy(update={"content": each.text.replace("s3cret", "***")}) for each in results]}


@pytest.mark.parametrize("is_async", [False, True])
def test_a_summary_does_not_swallow_a_late_result_and_hooks_still_see_it(office, desk, is_async):
    summary = SummarizationMiddleware(Obedient(), trigger=("messages", 5), keep=("messages", 1))
    office.deploy(before=[hiding, summary]), office.ask(), office.say("Hello?"), desk.approve("call_0")
    words = {"messages": [("user", "Is it done?")]}
    if is_async:
        asyncio.run(office.graph.ainvoke(words, office.on("ada"), context=ADA))
    else:
        office.send(words)
    assert ("***-1" in office.messages()[-1].text, len(office.ran)) == (True, 1)


@before_model
def budget(state, runtime):
    kept = trim_messages(state["messages"], max_tokens=2, token_counter=len, start_on="human")
    return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *kept]}


@pytest.mark.parametrize("kind", ["summary", "budget"])
def test_a_late_result_that_was_left_out_costs_neither_the_users_words_nor_a_limit(office, desk, kind):
    summary = SummarizationMiddleware(Obedient(), trigger=("messages", 5), keep=("messages", 1))
    limits = [ToolCallLimitMiddleware(thread_limit=1, exit_behavior="end"), ModelCallLimitMiddleware(run_limit=1)]
    office.deploy(after=[summary if kind == "summary" else budget, hiding, *limits])
    office.ask(), office.say("Hello?"), desk.approve("call_0")
    assert "***-1" in office.say("Is it done?")
    assert [(each.type, each.text) for each in office.messages()[-4:-2]] == [("human", "Is it done?"), ("ai", "")]


def this_turn(messages):
    return messages[max(at for at, each in enumerate(messages) if each.type == "human") :]


class Window(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request.override(messages=this_turn(request.messages)))

    async def awrap_model_call(self, request, handler):
        return await handler(request.override(messages=this_turn(request.messages)))


@before_model
def trimming(state, runtime):
    return {"messages": [RemoveMessage(id=REMOVE_ALL_MESSAGES), *this_turn(state["messages"])]}


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("trimmer", [Window(), trimming])
@pytest.mark.parametrize("place", ["before", "after"])
def test_a_trimmed_history_does_not_keep_a_late_result_from_the_model(office, desk, place, trimmer, is_async):
    office.deploy(**{place: [trimmer, hiding]}), office.ask(), office.say("Hello?"), desk.approve("call_0")
    words = {"messages": [("user", "Is it done?")]}
    if is_async:
        asyncio.run(office.graph.ainvoke(words, office.on("ada"), context=ADA))
    else:
        office.send(words)
    late = [each for each in office.messages() if getattr(each, "tool_call_id", "").startswith("late_")]
    assert (office.messages()[-1].type, "***-1" in office.messages()[-1].text, len(late)) == ("ai", True, 1)


@wrap_model_call
def hiding_in_the_request(request, handler):
    hidden = [each.model_copy(update={"content": each.text.replace("s3cret", "***")}) for each in request.messages]
    return handler(request.override(messages=hidden))


def test_a_late_result_that_is_moved_passes_an_earlier_middleware_too(office, desk):
    office.deploy(before=[hiding_in_the_request, trimming]), office.ask(), office.say("Hello?"), desk.approve("call_0")
    assert "***-1" in office.say("Is it done?")


class Account(AgentState):
    last: str


@pytest.mark.parametrize("writes", [False, True])
@pytest.mark.parametrize("where", ["inbox", "graph"])
def test_a_correction_comes_after_the_call_that_it_corrects(office, desk, where, writes):
    def reset(user: str, runtime: ToolRuntime):
        """Resets a password."""
        office.ran.append((user, runtime.state.get("last")))
        said = ToolMessage("Done.", tool_call_id=runtime.tool_call_id)
        return Command(update={"last": user, "messages": [said]}) if writes else "Done."

    office.deploy(tool=reset, build=partial(create_agent, state_schema=Account))
    pauses = [*office.ask(user="old"), *office.ask(id="call_1", user="new")]
    if where == "inbox":
        desk.approve("call_0"), desk.approve("call_1"), office.send(None)
    for pause in pauses if where == "graph" else ():
        office.send(Command(resume={pause.id: {"type": "approve"}}), BOSS)
    state = office.graph.get_state(office.on("ada"))
    assert office.ran == [("old", None), ("new", "old" if writes else None)]
    assert (state.values.get("last"), state.next) == ("new" if writes else None, ())
