"""A guarded agent on the real development server."""

import json
import time

import pytest
from langgraph_sdk import get_sync_client

from evals.peers.agents import listing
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
        user = runtime.config["configurable"]["langgraph_auth_user"]
        print(order, runtime.context["shop"], runtime.server_info.user.identity, user["team"], file=paid)
    return f"Paid {order}."


guard, context = MembraneMiddleware({"refund": True}), TypedDict("Context", {"shop": str})
agent = create_agent(Obedient(), [refund], middleware=[guard], context_schema=context)
"""
AUTH = """
from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
def whoever_they_say(authorization: str):
    return {"identity": authorization.removeprefix("Bearer "), "team": authorization[-1]}
"""


@pytest.fixture
def served(small_shop, request):
    """The server's address, Ada's client, and an inbox that signs in to the server as itself."""
    folder = small_shop.folder
    (folder / "agent.py").write_text(AGENT)
    (folder / "auth.py").write_text(AUTH)
    config = {"graphs": {"agent": f"{folder / 'agent.py'}:agent"}, "auth": {"path": f"{folder / 'auth.py'}:auth"}}
    (folder / "lg.json").write_text(json.dumps({"dependencies": [str(request.config.rootpath)], **config}))
    with (
        langgraph_dev(small_shop, folder / "lg.json") as url,
        get_sync_client(url=url, api_key=None, headers={"Authorization": "Bearer ada"}) as client,
        Desk.open(folder, environ={"MEMBRANE_SERVER_URL": url, "MEMBRANE_SERVER_TOKEN": "inbox"}) as desk,
    ):
        yield url, client, desk


def said_at_last(client, thread, words):
    for _ in range(600):
        said = client.threads.get_state(thread)["values"]["messages"][-1]
        if client.threads.get(thread)["status"] == "idle" and said["type"] == "ai" and words in said["content"]:
            return said["content"]
        time.sleep(0.1)
    return pytest.fail(f"The agent never said {words!r}.")


def test_a_decision_gets_the_agent_going_again_as_its_requester(small_shop, served):
    url, client, desk = served

    def write(thread, text):
        return client.runs.wait(thread, "agent", input={"messages": [("user", text)]}, context={"shop": "ours"})

    paused, moved_on, answered = (client.threads.create()["thread_id"] for _ in range(3))
    calls = listing(*((order, "refund", {"order": order}) for order in "ABC"))
    assert len(write(paused, calls)["__interrupt__"]) == 3
    desk.approve("A"), desk.reject("B"), desk.approve("C")
    assert "not run" in said_at_last(client, paused, "Paid A.")

    write(moved_on, listing(("D", "refund", {"order": "D"})))
    assert "waits for a person" in write(moved_on, "Any news?")["messages"][-1]["content"]
    desk.approve("D")
    said_at_last(client, moved_on, "Paid D.")

    (pause,) = write(answered, listing(("E", "refund", {"order": "E"})))["__interrupt__"]
    with get_sync_client(url=url, api_key=None, headers={"Authorization": "Bearer boss"}) as boss:
        boss.runs.wait(answered, "agent", command={"resume": {pause["id"]: {"type": "approve"}}}, context={"shop": "x"})
    assert (desk.card("E").grant.by, desk.card("E").requests[0].sender) == ("boss", "ada")
    paid = (small_shop.folder / "paid").read_text().splitlines()
    assert sorted(paid) == [f"{order} ours ada a" for order in "ACDE"]
