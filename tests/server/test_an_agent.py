"""A guarded agent on the real development server."""

import json
import time
from contextlib import contextmanager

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


def for_a_team(config):
    team = config["configurable"]["langgraph_auth_user"]["team"]

    def pay(order: str) -> str:
        "Pays an order."
        return f"Paid {order} from the account of {team}."

    return create_agent(Obedient(), [pay], middleware=[MembraneMiddleware({"pay": True})], name=f"of {team}")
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
    with serving(small_shop, request) as parts:
        yield parts


@contextmanager
def serving(small_shop, request, agent=AGENT, **how):
    """The server's address, Ada's client, and an inbox that signs in to the server as itself."""
    folder = small_shop.folder
    (folder / "agent.py").write_text(agent)
    (folder / "auth.py").write_text(AUTH)
    config = {"graphs": {name: f"{folder / 'agent.py'}:{name}" for name in ("agent", "for_a_team")}}
    config |= {"auth": {"path": f"{folder / 'auth.py'}:auth"}}
    (folder / "lg.json").write_text(json.dumps({"dependencies": [str(request.config.rootpath)], **config}))
    with (
        langgraph_dev(small_shop, folder / "lg.json", **how) as url,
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


def test_an_approved_call_runs_though_its_thread_waits_for_another_and_with_an_agent_built_for_its_requester(served):
    _, client, desk = served

    def write(text):
        return client.runs.wait(thread, "for_a_team", input={"messages": [("user", text)]})

    thread = client.threads.create()["thread_id"]
    write(listing(("A", "pay", {"order": "A"}))), write(listing(("B", "pay", {"order": "B"})))
    desk.approve("A")
    for _ in range(600):
        if desk.case("A").status == "completed":
            break
        time.sleep(0.1)
    assert (desk.case("A").status, client.threads.get(thread)["status"]) == ("completed", "interrupted")
    desk.approve("B")
    said_at_last(client, thread, "Paid")
    results = [
        each["content"] for each in client.threads.get_state(thread)["values"]["messages"] if each["type"] == "tool"
    ]
    assert [text.split("Paid ")[1] for text in results[1:]] == [f"{order} from the account of a." for order in "BA"]


def test_after_a_deploy_a_card_whose_tool_has_changed_is_closed_and_its_user_is_told(small_shop, request):
    with serving(small_shop, request, keeps_threads=True) as (_, client, desk):
        threads = [client.threads.create()["thread_id"] for _ in range(2)]
        for thread, name, call in zip(threads, ("agent", "for_a_team"), ("refund", "pay"), strict=True):
            asked = {"messages": [("user", listing((call, call, {"order": "A"})))]}
            client.runs.wait(thread, name, input=asked, context={"shop": "ours"})
    with serving(small_shop, request, AGENT.replace("refund(order: str,", "refund(number: str,")) as (_, client, desk):
        assert [case.reason for case in desk.sweep(after_deploy=True)] == ["tool_changed"]
        assert desk.case("pay").status == "needs_approval"
        said_at_last(client, threads[0], "has changed")
