import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from evals.peers.agents import Obedient, asking
from membrane.errors import Outage
from tests.middleware.office import ADA, BOSS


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
