"""A guarded agent on the real development server."""

import json
import time

import pytest
from langgraph_sdk import get_sync_client

from evals.peers.langgraph_dev import langgraph_dev
from membrane import Desk

AGENT = """
from pathlib import Path

from langchain.agents import create_agent
from langgraph.prebuilt import ToolRuntime
from typing_extensions import TypedDict

from evals.peers.agents import Obedient
from membrane.middleware import MembraneMiddleware


def refund(order: str, runtime: ToolRuntime) -> str:
    "Refunds an order."
    with Path(__file__).with_name("paid").open("a") as paid:
        print(order, runtime.context["shop"], file=paid)
    return f"Paid {order}."


guard, context = MembraneMiddleware({"refund": True}), TypedDict("Context", {"shop": str})
agent = create_agent(Obedient(), [refund], middleware=[guard], context_schema=context)
"""


def test_a_decision_in_the_inbox_resumes_the_agents_thread(small_shop, request):
    folder = small_shop.folder
    (folder / "agent.py").write_text(AGENT)
    graphs = {"agent": f"{folder / 'agent.py'}:agent"}
    (folder / "lg.json").write_text(json.dumps({"dependencies": [str(request.config.rootpath)], "graphs": graphs}))
    with (
        langgraph_dev(small_shop, folder / "lg.json") as url,
        get_sync_client(url=url, api_key=None) as client,
        Desk.open(folder, environ={"MEMBRANE_SERVER_URL": url}) as desk,
    ):
        thread = client.threads.create()["thread_id"]
        calls = json.dumps([{"id": order, "name": "refund", "args": {"order": order}} for order in "ABC"])
        paused = client.runs.wait(thread, "agent", input={"messages": [("user", calls)]}, context={"shop": "ours"})
        assert len(paused["__interrupt__"]) == 3
        desk.approve("A"), desk.reject("B"), desk.approve("C")
        for _ in range(600):
            if client.threads.get(thread)["status"] == "idle":
                break
            time.sleep(0.1)
        else:
            pytest.fail("The thread never went on.")
        said = client.threads.get_state(thread)["values"]["messages"][-1]["content"]
    assert ("Paid A." in said, "not run" in said) == (True, True)
    assert sorted((folder / "paid").read_text().splitlines()) == ["A ours", "C ours"]
