"""The same guard in graphs that were built by hand, with an MCP tool, and on the inbox's pages."""

import asyncio
import sys

import pytest
from fastmcp.client.transports import StdioTransport
from langchain.agents import create_agent
from langchain.mcp import MCPAdapter
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from typing_extensions import TypedDict

from evals.peers import mcp_server
from evals.peers.agents import Obedient, asking
from membrane import ConfigError
from membrane.inbox.app import create_app
from membrane.middleware import Declined
from tests.inbox.conftest import Visitor
from tests.middleware.conftest import Agent, on

pytestmark = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


@pytest.fixture(params=["hook", "wrap"])
def by_hand(request, guard, bank):
    guard, graph = guard(), StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": Obedient().invoke(state["messages"])})
    hooked = ToolNode([bank.refund], wrap_tool_call=guard.wrap_tool_call)
    graph.add_node("tools", hooked if request.param == "hook" else ToolNode([guard.wrap(tool(bank.refund))]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return Agent(graph.compile(InMemorySaver()))


def test_each_answer_goes_to_its_own_call_of_a_tool_node(by_hand, bank):
    pauses = by_hand.send(asking(*((order, "refund", {"order": order, "amount": 1}) for order in "ABCD")))
    for order, kind in zip("ABCD", ["approve", "reject", "approve", "reject"], strict=True):
        assert [pause.value["tool_call_id"] for pause in pauses] == [order]
        pauses = by_hand.answer(kind)
    assert (sorted(bank.paid), pauses.count("not run")) == ([("A", 1), ("C", 1)], 2)


def test_an_answer_does_not_pass_to_a_call_that_it_was_not_for(by_hand, bank, desk):
    by_hand.send(asking(*((order, "refund", {"order": order, "amount": 1}) for order in "AB")))
    desk.reject("A")
    assert [pause.value["tool_call_id"] for pause in by_hand.answer()] == ["B"] and bank.paid == []


def test_arguments_that_are_changed_with_the_answer_get_a_card_of_their_own(by_hand, bank):
    by_hand.ask()
    message = by_hand.graph.get_state(on("1")).values["messages"][-1].model_copy(deep=True)
    message.tool_calls[0]["args"]["amount"] = 5000
    (pause,) = by_hand.send(Command(resume={"type": "approve"}, update={"messages": [message]}))
    assert (pause.value["args"]["amount"], bank.paid) == (5000, [])


def test_a_node_invokes_a_wrapped_tool_with_plain_arguments(guard, bank):
    refund = guard().wrap(tool(bank.refund))
    graph = StateGraph(TypedDict("State", {"said": str}))
    graph.add_node("pay", lambda state: {"said": refund.invoke({"order": state["said"], "amount": 3})})
    graph = graph.add_edge(START, "pay").compile(InMemorySaver())
    graph.invoke({"said": "A"}, on("1"))
    before, first = graph.get_state(on("1")).config, graph.invoke(Command(resume={"type": "approve"}), on("1"))
    assert first == graph.invoke(None, before) == graph.invoke(None, graph.update_state(before, None))
    assert "already done" in graph.invoke({"said": "A"}, on("1"))["__interrupt__"][0].value["description"]
    graph.invoke({"said": "B"}, on("1"))
    with pytest.raises(Declined, match="not run"):
        graph.invoke(Command(resume={"type": "reject"}), on("1"))
    with pytest.raises(ConfigError, match="from a node"):
        refund.invoke({"order": "C", "amount": 3})
    assert bank.paid == [("A", 3)]


@pytest.mark.slow
def test_an_mcp_tool_runs_once(guard, tmp_path):
    async def play():
        async with MCPAdapter(
            StdioTransport(sys.executable, [mcp_server.__file__], cwd=str(tmp_path), keep_alive=False)
        ) as depot:
            graph = create_agent(
                Obedient(), await depot.list_tools(), middleware=[guard(name="book")], checkpointer=InMemorySaver()
            )
            await graph.ainvoke(asking(("1", "book", {"parcel": "P1"})), on("1"))
            before = (await graph.aget_state(on("1"))).config
            first = await graph.ainvoke(Command(resume={"type": "approve"}), on("1"))
            again = await graph.ainvoke(None, await graph.aupdate_state(before, None))
            return [out["messages"][-2].artifact["structured_content"]["booking"] for out in (first, again)]

    assert (asyncio.run(play()), (tmp_path / "done.txt").read_text()) == (["B-P1"] * 2, "P1\n")


def test_a_card_shows_the_conversation_and_grants_edited_arguments(agent, bank, desk, link):
    agent = agent({"amount": "amount", "currency": "USD"})
    agent.ask(order="<b>A</b>")
    case, ann = desk.case("c1"), Visitor(create_app(desk._services), follow_redirects=False)
    ann.get(link("rae", "reviewer", {"USD": "10"}))
    for path in ("/?graph=tool_calls", f"/cases/{case.id}", f"/cases/{case.id}/history", "/dashboard?graph=tool_calls"):
        page = ann.get(path)
        assert (page.status_code, "<b>" in page.text) == (200, False)
    assert ann.decide(case, "approve").status_code == 409
    preview = ann.decide(case, "preview", **{"term-amount": "9"}).text
    shown = preview.partition('name="shown-terms" value="')[2].partition('"')[0]
    assert "Run refund (9.00 USD)" in preview and "User:" in preview
    ann.decide(case, "approve", **{"term-amount": "9", "shown-terms": shown})
    assert "Paid 9" in agent.send(None)
