"""Whoever gets a paused turn going again doesn't take it over."""

from datetime import timedelta
from threading import Lock
from uuid import UUID, uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, before_model
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import Command
from pydantic import BaseModel, Field

from evals.peers.agents import Obedient, asking
from membrane.middleware import Outage
from membrane.policy.tool_calls import visible
from tests.middleware.office import ADA, BOB, BOSS
from tests.middleware.test_whose_call_it_is import Connected

pytestmark = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


@pytest.fixture
def seen():
    return []


@pytest.fixture
def watching(seen):
    """Middleware that notes the context of each of the model's steps."""
    return before_model(lambda state, runtime: seen.append(runtime.context), name="watching")


@pytest.mark.parametrize("days", [0, 2])
def test_after_an_expiry_the_turn_is_its_requesters_or_stops(shop, office, desk, seen, watching, days):
    office.deploy({"expires_after": 3600}, after=[watching]), office.ask()
    shop.later += timedelta(days=days, hours=2)
    desk.sweep()
    if days:
        with pytest.raises(Outage, match="only its requester"):
            office.answer()
    assert "expired" in (office.send(None) if days else office.answer())
    assert seen == [ADA, ADA]


def test_a_rejection_does_not_hand_the_turn_to_whoever_rejects(office, seen, watching):
    office.deploy(after=[watching]), office.ask(Connected("ada", Lock()))
    office.deploy(after=[watching])
    with pytest.raises(Outage, match="only its requester"):
        office.answer("reject")
    assert len(seen) == 1


@pytest.mark.parametrize("is_an_agent", [False, True])
def test_the_later_nodes_of_a_graph_run_as_the_requester(office, seen, is_an_agent):
    guard = office.guard({"reset": True})
    graph = StateGraph(MessagesState).add_node("later", lambda state: seen.append(get_runtime().context))
    if is_an_agent:
        graph.add_node("first", create_agent(Obedient(), [office.reset], middleware=[guard])).add_edge(START, "first")
    else:
        graph.add_node("model", lambda state: {"messages": [Obedient().invoke(state["messages"])]})
        graph.add_node("first", ToolNode([guard.wrap(tool(office.reset))])).add_edge(START, "model")
        graph.add_edge("model", "first")
    office.graph = graph.add_edge("first", "later").compile(office.saver)
    office.ask(), office.answer()
    assert (office.ran, seen) == ([("ada", ADA)], [ADA])


@pytest.mark.parametrize("by_an_edit", [False, True])
def test_another_users_words_are_never_run_as_the_requesters(office, desk, by_an_edit):
    office.deploy(), office.ask(), desk.approve("call_0")
    words = {"messages": [("user", "Show me my payslip.")]}
    if by_an_edit:
        office.graph.update_state(office.on("ada"), words)
    with pytest.raises(Outage, match="somebody else's call"):
        office.send(None if by_an_edit else Command(update=words), BOB)


@pytest.mark.parametrize("user", ["ACC-12\u202e9876", "x\ry"])
def test_a_card_shows_hidden_characters_and_an_edit_keeps_them(office, desk, user):
    office.deploy(), office.ask(user=user)
    (shown,) = [row.after for row in desk.card("call_0").proposal.changes if row.what == "user"]
    assert shown == visible(user) and shown.isascii() and shown.isprintable()
    desk.edit("call_0", user=shown.replace('"', '"a', 1)), desk.approve("call_0"), office.send(None)
    assert office.ran == [(f"a{user}", ADA)]


def test_whoever_answers_another_middlewares_question_is_no_requester(office, desk):
    office.deploy({"approvals": 2}, before=[HumanInTheLoopMiddleware({"reset": True})]), office.ask()
    with pytest.raises(Outage, match="somebody else has resumed"):
        office.send(Command(resume={"decisions": [{"type": "approve"}]}), BOSS)
    office.send(None)
    assert desk.card("call_0").requests[0].sender == "ada"


@pytest.mark.parametrize(("answer", "runs"), [("approve", 1), ("reject", 0)])
def test_a_late_answer_counts_where_the_agent_is_a_node(office, desk, answer, runs):
    guard = office.guard({"reset": True})
    graph = StateGraph(MessagesState).add_node("agent", create_agent(Obedient(), [office.reset], middleware=[guard]))
    office.graph = graph.add_edge(START, "agent").compile(office.saver)
    (pause,) = office.ask()
    office.say("Hello?")
    if answer == "reject":
        desk.approve("call_0")
    office.send(Command(resume={pause.id: {"type": answer}}), BOSS)
    assert len(office.ran) == runs and (guard.sweep(office.graph), len(office.ran)) == ([], runs)


def test_a_fork_from_before_a_late_outcome_hears_it_too(office, desk):
    office.deploy(), office.ask(), office.say("Any news?"), desk.approve("call_0")
    before = office.graph.get_state(office.on("ada")).config
    office.say("And now?")
    said = office.graph.invoke({"messages": [("user", "And now, please?")]}, before, context=ADA)["messages"]
    assert (len(office.ran), sum("s3cret-1" in each.text for each in said if each.type == "tool")) == (1, 1)
    office.say("Thanks.")
    assert sum("s3cret-1" in each.text for each in office.messages() if each.type == "tool") == 1


def test_a_sweep_keeps_a_large_result_whole(office, desk):
    def reset(user: str) -> str:
        """Resets a password."""
        return "x" * 300_000

    guard = office.deploy(True, reset)
    office.ask(), desk.approve("call_0"), guard.sweep(), office.send(None)
    assert "x" * 300_000 in office.messages()[2].text


def test_an_answer_that_is_sent_again_after_an_error_does_not_take_the_turn_over(office, seen):
    def fails_once(state, runtime):
        seen.append(runtime.context)
        if len(seen) == 2:
            raise ConnectionError

    office.deploy(after=[before_model(fails_once)])
    (pause,) = office.ask()
    for error in (ConnectionError, Outage):
        with pytest.raises(error):
            office.send(Command(resume={pause.id: {"type": "approve"}}), BOSS)
    assert "s3cret-1" in office.send(None) and seen == [ADA] * 3


def test_a_late_handoff_is_made(office, desk, seen):
    def reset(user: str, runtime: ToolRuntime) -> Command:
        """Hands over."""
        done = ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)
        return Command(goto="treasury", graph=Command.PARENT, update={"messages": [done]})

    agent = create_agent(Obedient(), [reset], middleware=[office.guard({"reset": True})])
    graph = StateGraph(MessagesState).add_node("agent", agent).add_node("treasury", lambda state: seen.append(1))
    office.graph = graph.add_edge(START, "agent").compile(office.saver)
    office.ask(), office.say("Hello?"), desk.approve("call_0"), office.say("And now?")
    assert seen == [1]


def test_a_nested_default_and_a_set_run_as_they_were_shown(office, desk, seen):
    class Grant(BaseModel):
        groups: set[str]
        ticket: UUID = Field(default_factory=uuid4)

    def reset(grants: list[Grant]) -> str:
        """Grants access."""
        seen.append(str(grants[0].ticket))
        return "Done."

    office.deploy(True, reset)
    (pause,) = office.ask(grants=[{"groups": [*"zyxwvuts"]}])
    (shown,) = pause.value["args"]["grants"]
    assert (shown["groups"], office.answer(), seen) == ([*"stuvwxyz"], "Done.", [shown["ticket"]])


def test_a_callback_that_resumes_the_thread_has_its_turn_run_once(office, desk, seen, watching):
    guard = office.deploy(after=[watching], on_decision=lambda _: office.graph.invoke(None, office.on("ada")))
    office.send(asking(("1", "reset", {"user": "a"}), ("2", "reset", {"user": "b"})))
    desk.approve("1"), desk.approve("2"), guard.sweep(office.graph)
    assert (len(office.ran), seen) == (2, [ADA, ADA])
