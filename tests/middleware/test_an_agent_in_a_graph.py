import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy

from evals.peers.agents import Obedient, asking
from membrane.errors import Outage
from tests.middleware.office import ADA, BOSS
from tests.middleware.test_a_sub_agent_that_fails import TIER_1, Flaky
from tests.middleware.test_what_was_shown_runs import delegating


def deploy(office):
    guard = office.guard({"reset": True})
    agent = create_agent(Obedient(), [office.reset], middleware=[guard], name="it")
    graph = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    office.graph = graph.compile(office.saver, name="outer")
    return guard


def results(office):
    return [each.text for each in office.messages() if each.type == "tool"]


def test_a_sweep_of_the_outer_graph_runs_its_call_after_a_restart(office, desk):
    deploy(office), office.ask(), desk.approve("call_0")
    assert (len(deploy(office).sweep(office.graph)), office.ran) == (1, [("ada", ADA)])


def test_a_turn_that_is_dropped_loses_no_result_and_no_waiting_call(office):
    deploy(office)
    first, _ = office.send(asking(("one", "reset", {"user": "ada"}), ("two", "reset", {"user": "bob"})))
    office.send(Command(resume={first.id: {"type": "approve"}}), BOSS)
    office.say("How is it going?"), office.say("And now?")
    assert [sum(words in each for each in results(office)) for words in ("s3cret-1", "waits for a person")] == [1, 1]
    assert len(office.ran) == 1


@pytest.mark.parametrize("approver", [ADA, BOSS])
def test_an_approval_counts_after_the_application_has_added_a_message(office, approver):
    office.deploy()
    (pause,) = office.ask()
    office.graph.update_state(office.on("ada"), {"messages": [AIMessage("I have asked for approval.")]})
    office.send(Command(resume={pause.id: {"type": "approve"}}), approver)
    assert (office.ran, sum("s3cret-1" in each for each in results(office))) == ([("ada", ADA)], 1)


def test_and_it_is_kept_after_a_users_message(office):
    guard = office.deploy()
    (pause,) = office.ask()
    office.graph.update_state(office.on("ada"), {"messages": [HumanMessage("By the way…")]})
    with pytest.raises(Outage):
        office.send(Command(resume={pause.id: {"type": "approve"}}), BOSS)
    guard.sweep(office.graph)
    assert office.ran == [("ada", ADA)]


def test_a_node_that_is_retried_makes_no_call_again(office):
    guard = office.guard({"reset": TIER_1})
    agent = create_agent(Flaky(fails={2}), [office.reset], middleware=[guard])
    graph = StateGraph(MessagesState).add_node(
        "agent", agent, retry_policy=RetryPolicy(0, retry_on=TimeoutError, jitter=False)
    )
    office.graph = graph.add_edge(START, "agent").compile(office.saver)
    assert ("s3cret-1" in office.ask(), len(office.ran)) == (True, 1)


def test_a_middleware_that_raises_on_a_late_result_does_not_end_the_thread(office, desk):
    blocking = PIIMiddleware("password", detector="s3cret", strategy="block", apply_to_tool_results=True)
    office.deploy(before=[blocking]), office.ask(), office.say("Any news?"), desk.approve("call_0")
    assert "It was carried out, but its result is withheld" in office.say("And now?")
    office.say("Thanks.")
    assert (len(office.ran), "s3cret" in str(office.messages())) == (1, False)


def test_a_call_whose_sub_agent_was_renamed_is_closed(office, desk):
    def deploy_with(name):
        helper = {"name": name, "description": "-", "system_prompt": "-", "tools": [office.reset]}
        return office.deploy(
            tool=False, build=lambda *args, **more: create_deep_agent(*args, subagents=[helper], **more)
        )

    deploy_with("billing"), office.send(delegating("ada", to="billing")), desk.approve("in-ada")
    deploy_with("finance").sweep(office.graph)
    assert (desk.case("in-ada").reason, office.ran) == ("tool_gone", [])
