"""Against the real development server, started as `make studio` starts it. The tests share it and its shop."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from langgraph_sdk import get_sync_client

from evals.peers import free_port
from evals.peers.langgraph_dev import langgraph_dev
from evals.shop import TOTAL, Shop
from membrane import Desk
from membrane.errors import ConfigError

pytestmark = pytest.mark.xdist_group("development server")

ACCEPT = {"resume": [{"type": "accept", "args": None}]}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.sell()
    shutil.copy(Path(__file__).parents[2] / "examples/trials/trials.py", shop.folder)
    shop.configure(graphs={"trials": "trials.py:build"})
    return shop


@pytest.fixture(scope="module")
def url(shop):
    with langgraph_dev(shop) as url:
        yield url


@pytest.fixture(scope="module")
def client(url):
    with get_sync_client(url=url, api_key=None) as client:
        yield client


@pytest.fixture(scope="module")
def desk(shop, url):
    with desk_on(shop, url) as desk:
        yield desk


def desk_on(shop, url):
    return Desk.open(shop.folder, environ={"MEMBRANE_SERVER_URL": url})


def pause(shop, client):
    thread = client.threads.create()["thread_id"]
    return thread, client.runs.wait(thread, "refund", input=shop.form(shop.sell(), reason="not_received"))


def waiting(client):
    return {thread["values"]["case"] for thread in client.threads.search(status="interrupted", limit=100)}


def paid(desk, case):
    return [row.action.money.minor for row in desk.payouts() if row.case == case]


def test_every_graph_has_schemas_that_describe_their_fields(client):
    schemas = {
        one["graph_id"]: client.assistants.get_schemas(one["assistant_id"]) for one in client.assistants.search()
    }
    assert schemas.keys() >= {"refund", "trials"}
    assert schemas["refund"]["input_schema"]["properties"].keys() >= {"id", "email", "text", "order", "items"}
    for graph in schemas.values():
        for schema in ("input_schema", "output_schema", "context_schema"):
            fields = graph[schema]["properties"]
            assert fields and [name for name, field in fields.items() if not field.get("description")] == []


def test_a_case_streams_pauses_and_resumes_and_a_fork_pays_nothing(shop, client, desk):
    thread, form = client.threads.create()["thread_id"], shop.form(shop.sell(), reason="not_received")
    parts = client.runs.stream(thread, "refund", input=form, stream_mode="updates")
    updates = [part.data for part in parts if part.event == "updates"]
    case = updates[0]["take"]["case"]
    assert updates[-1]["__interrupt__"][0]["value"]["config"]["allow_accept"]
    assert case in [found.id for found in desk.inbox()]

    asked_again = client.runs.wait(thread, "refund", command={"resume": "perhaps"})
    assert asked_again["__interrupt__"][0]["value"]["notice"].startswith("Answer with")
    assert case in waiting(client)
    done = client.runs.wait(thread, "refund", command=ACCEPT, context={"by": "ada"})
    assert (done["status"], done["what_if"], desk.case(case).status) == ("refund_pending", False, "refund_pending")

    story = desk.events(case)
    assert any("ada" in event.text for event in story)
    step = next(step for step in client.threads.get_history(thread, limit=50) if step["next"] == ["price"])
    claim = step["values"]["claim"] | {"clause": "changed_mind"}
    fork = client.threads.update_state(thread, {"claim": claim}, checkpoint=step["checkpoint"])
    result = client.runs.wait(thread, "refund", checkpoint=fork["checkpoint"])
    assert (result["what_if"], result["summary"]["amount"]) == (True, "50.00")
    assert (desk.events(case), paid(desk, case)) == (story, [TOTAL])


def test_the_middlewares_decisions_edit_and_then_approve(shop, client, desk):
    thread, paused = pause(shop, client)
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"amount": "20.00"}}}
    edited = client.runs.wait(thread, "refund", command={"resume": {"decisions": [edit]}})
    digest = edited["__interrupt__"][0]["value"]["action_request"]["args"]["digest"]
    client.runs.wait(thread, "refund", command={"resume": {"decisions": [{"type": "approve", "digest": digest}]}})
    assert paid(desk, paused["case"]) == [2000]


def test_state_edited_at_the_gate_grants_nothing_and_the_desk_still_can(shop, client, desk):
    thread, paused = pause(shop, client)
    client.threads.update_state(thread, {"stage": "act"}, as_node="gate")
    assert client.runs.wait(thread, "refund")["what_if"]
    assert paid(desk, paused["case"]) == []
    desk.approve(paused["case"])
    assert paid(desk, paused["case"]) == [TOTAL]


def test_a_misspelt_key_is_refused(shop, client, desk):
    before = list(desk.cases())
    with pytest.raises(Exception, match="itmes"):
        client.runs.wait(None, "refund", input=shop.form(shop.sell(), itmes={"MUG": 1}))
    assert list(desk.cases()) == before


def test_an_answer_in_the_cli_clears_the_servers_interrupt(shop, url, client):
    thread, paused = pause(shop, client)
    shop.configure(server={"url": url})
    (line,) = shop.command("inbox", "approve", paused["case"])
    state = client.threads.get_state(thread)
    assert (line["status"], state["values"]["status"], state["next"]) == ("refund_pending", "refund_pending", [])
    assert paused["case"] not in waiting(client)


def test_a_case_from_the_desk_waits_on_the_server_until_it_is_dismissed(shop, client, desk):
    form = shop.form(shop.sell(), reason="not_received")
    case = desk.submit("refund", form)
    assert desk.submit("refund", form) == case
    assert case.id in waiting(client)
    assert desk.dismiss(case.id).status == "ignored"
    assert case.id not in waiting(client)


def test_a_thread_that_has_gone_on_to_another_request_keeps_its_interrupt(shop, client, desk):
    thread, first = pause(shop, client)
    second = client.runs.wait(thread, "refund", input=shop.form(shop.sell(), reason="not_received"))
    assert desk.approve(first["case"]).status == "refund_pending"
    assert second["case"] in waiting(client)


def test_a_paused_desk_and_a_dead_server_leave_cases_for_the_sweep(shop, desk):
    desk.pause()
    paused = desk.submit("refund", shop.form(shop.sell()))
    with desk_on(shop, f"http://127.0.0.1:{free_port()}") as cut_off:
        stranded = cut_off.submit("refund", shop.form(shop.sell()))
    assert [(case.status, case.reason) for case in (paused, stranded)] == [("running", "paused"), ("running", "outage")]
    assert paid(desk, paused.id) == paid(desk, stranded.id) == []
    desk.resume()
    assert paid(desk, paused.id) == paid(desk, stranded.id) == [TOTAL]


def test_a_users_own_graph_is_served(shop, client, desk):
    thread = client.threads.create()["thread_id"]
    ask = {"email": "ada@example.com", "text": "Could I have more time on my free trial?"}
    case = client.runs.wait(thread, "trials", input=ask)["case"]
    assert desk.edit(case, clause="extend").status == "needs_approval"
    digest = client.threads.get_state(thread)["interrupts"][0]["value"]["action_request"]["args"]["digest"]
    client.runs.wait(thread, "trials", command={"resume": {"type": "approve", "digest": digest}})
    assert desk.case(case).status == "completed"


@pytest.mark.parametrize("user", [None, SimpleNamespace(identity="langgraph-studio-user")])
def test_with_no_authentication_it_uses_no_live_connector(small_shop, stripe, user):
    """With the configuration that a server gives a run, which saves starting another."""
    small_shop.use_stripe(stripe)
    order = small_shop.sell()
    served = {"configurable": {"thread_id": "t", "graph_id": "refund", "langgraph_auth_user": user}}
    with small_shop.open() as desk, pytest.raises(ConfigError, match="allow_live_without_auth"):
        desk.graph("refund").invoke(small_shop.form(order), served)
    assert stripe.calls == 0

    small_shop.configure(server={"allow_live_without_auth": True})
    with small_shop.open() as desk:
        desk.graph("refund").invoke(small_shop.form(order), served)
    assert stripe.refunded(order.payment) == [TOTAL]


def test_an_assistants_context_can_lower_the_level_and_a_misspelt_one_is_refused(shop, client, desk):
    careful = client.assistants.create("refund", context={"autonomy": "shadow"})["assistant_id"]
    case = client.runs.wait(None, careful, input=shop.form(shop.sell()))
    assert (case["status"], paid(desk, case["case"])) == ("shadow", [])
    with pytest.raises(Exception, match="Did you mean autonomy"):
        client.runs.wait(None, "refund", input=shop.form(shop.sell()), context={"autonomy_level": "shadow"})


def test_the_server_takes_up_a_change_to_the_configuration(shop, client):
    shop.configure(autonomy="review")
    try:
        assert client.runs.wait(None, "refund", input=shop.form(shop.sell()))["status"] == "needs_approval"
    finally:
        shop.configure(autonomy="auto")


def test_a_fork_of_the_first_step_with_another_request_is_a_what_if(shop, client, desk):
    thread, other = client.threads.create()["thread_id"], shop.form(shop.sell())
    client.runs.wait(thread, "refund", input=shop.form(shop.sell()))
    cases = list(desk.cases())
    step = next(step for step in client.threads.get_history(thread, limit=50) if step["next"] == ["take"])
    fork = client.threads.update_state(thread, {"given": other}, checkpoint=step["checkpoint"])
    result = client.runs.wait(thread, "refund", checkpoint=fork["checkpoint"])
    assert (result["what_if"], result["status"], list(desk.cases())) == (True, "refunded", cases)
