import json
import subprocess
import sys
import time

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from langgraph_sdk import get_sync_client
from langsmith import Client, tracing_context

from evals.peers import free_port, wait_for
from evals.peers.agents import Obedient, asking
from evals.peers.langsmith import KEY, PROJECT, LangSmith
from evals.peers.models import reading
from membrane import Desk
from membrane.middleware import MembraneMiddleware

WORDS = f"It broke. Call +1 415 555 0132, or come to 12 Elm Street. I paid with 4242 4242 4242 4242 and {KEY}."
PRIVATE = ("@example.com", "555 0132", "Elm Street", "4242 4242", "real_key", r"real\\")


@pytest.fixture
def shop(small_shop):
    small_shop.configure(autonomy="review")
    return small_shop


@pytest.fixture
def langsmith(shop):
    with LangSmith() as peer:
        shop.environ |= peer.environ
        yield peer


def leaks(langsmith):
    return [text for text in PRIVATE if text in langsmith.received]


def python(shop, code, *args):
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.run(command, env=shop.process_environ(), capture_output=True, text=True, check=True)


def test_a_case_is_a_masked_thread_of_traces(shop, langsmith, model):
    order = shop.sell()
    model.replies.append(reading())
    with shop.open(model=model) as desk:
        case = desk.submit("refund", shop.mail(order.email, WORDS))
        desk.approve(case.id, by="kim@example.com")
    first, second = langsmith.named("refund")
    assert {run["extra"]["metadata"]["thread_id"] for run in langsmith.runs.values()} == {case.id}
    about = first["extra"]["metadata"]
    assert (about["case_id"], about["policy_version"]) == (case.id, "1")
    assert about["judge_fingerprint"] == langsmith.named("verdict")[0]["outputs"]["fingerprint"]
    assert "model" in langsmith.named("judge")[0]["tags"]
    assert "code" in langsmith.named("price")[0]["tags"]
    for span, node in [("policy", "price"), ("effect", "pay")]:
        assert langsmith.runs[langsmith.named(span)[0]["parent_run_id"]]["name"] == node
    assert [(f["run_id"], f["score"], f["comment"]) for f in langsmith.feedback] == [
        (first["id"], 1, "Granted by [email].")
    ]
    assert not leaks(langsmith)
    assert "It broke." in json.dumps(langsmith.named("ScriptedModel")[0]["inputs"])
    assert order.number in langsmith.received

    code = "import sys; from membrane.cli import app; app(standalone_mode=False); print(*sys.modules)"
    shown = python(shop, code, "show", case.id).stdout
    assert f"/projects/p/{PROJECT}/r/{second['id']}" in shown
    assert not {"langgraph", "langsmith"} & set(shown.split())


def test_each_kind_of_decision_is_feedback(shop, langsmith):
    with shop.open() as desk:
        one, two = (desk.submit("refund", shop.form(shop.sell())).id for _ in range(2))
        desk.edit(one, reply=WORDS)
        desk.reject(one, reason=WORDS)
        desk.dismiss(two)
    assert [feedback["value"] for feedback in langsmith.feedback] == ["edited", "rejected", "dismissed"]
    assert not leaks(langsmith)


def test_a_notebook_is_traced_and_its_errors_are_masked(shop, langsmith, model):
    config = {"configurable": {"thread_id": "mine"}, "metadata": {"who": "ada@example.com"}}
    form = shop.form(shop.sell(), text=WORDS)
    with shop.open(model=model) as desk:
        case = desk.graph("refund").invoke(form, config)["case"]
        desk.graph("refund").invoke(Command(resume=[{"type": "accept", "args": None}]), config)
        with pytest.raises(LookupError):
            desk.graph("refund").invoke({"case": WORDS}, {"configurable": {"thread_id": "other"}})
    first, second, failed = langsmith.named("refund")
    assert first["extra"]["metadata"]["thread_id"] == second["extra"]["metadata"]["thread_id"] == case
    assert [feedback["run_id"] for feedback in langsmith.feedback] == [first["id"]]
    assert "Call [phone]" in failed["error"]
    assert not leaks(langsmith)


def test_an_audit_is_feedback_and_the_standing_rule_is_not(shop, langsmith):
    shop.configure(autonomy="auto")
    with shop.open() as desk:
        desk.audit(desk.submit("refund", shop.form(shop.sell())).id, right=False)
    assert [(feedback["key"], feedback["score"]) for feedback in langsmith.feedback] == [("audit", 0)]


def test_without_masking_only_secrets_go(shop, langsmith):
    shop.configure(tracing={"mask": False})
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell(), text=WORDS))
    assert leaks(langsmith) == list(PRIVATE[:4])


def test_a_desk_with_no_environment_sends_nothing(shop, langsmith):
    ambient = Client(langsmith.url, api_key=KEY, auto_batch_tracing=False)
    with tracing_context(enabled=True, client=ambient), Desk.open(shop.folder, environ={}) as desk:
        desk.submit("refund", shop.form(shop.sell()))
    assert not langsmith.received


def test_a_hanging_langsmith_holds_up_neither_case_nor_exit_and_logs_are_json(shop, langsmith):
    langsmith.awake.clear()
    shop.environ["MEMBRANE_LOG"] = "json"
    code = """import json, sys, time, membrane
desk = membrane.Desk.open()
print(desk.approve(desk.submit("refund", json.loads(sys.argv[1])).id).id, time.time())"""
    done = python(shop, code, json.dumps(shop.form(shop.sell())))
    case, ended = done.stdout.split()
    assert time.time() - float(ended) < 8  # One request alone would wait for 10 seconds.
    *events, warning = map(json.loads, done.stderr.splitlines())
    assert {event["case"] for event in events} == {case}
    assert {"input", "policy", "grant", "effect"} <= {event["kind"] for event in events}
    assert "did not reach LangSmith" in warning["text"]
    assert "@example.com" not in done.stderr


def test_an_unreachable_langsmith_fails_no_case(shop, langsmith):
    shop.environ["LANGSMITH_ENDPOINT"] = f"http://127.0.0.1:{free_port()}"
    with shop.open() as desk:
        case = desk.approve(desk.submit("refund", shop.form(shop.sell())).id)
        assert (case.status, desk.card(case.id).trace) == ("refund_pending", None)


def test_the_development_server_traces_through_the_mask(shop, langsmith):
    form, port = shop.form(shop.sell(), text=WORDS), free_port()
    command = [sys.executable, "-m", "membrane.server", "--no-browser", "--port", str(port)]
    with subprocess.Popen(command, env=shop.process_environ(), stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(port, server)
            with get_sync_client(url=f"http://127.0.0.1:{port}", api_key=None) as client:
                thread = client.threads.create()["thread_id"]
                case = client.runs.wait(thread, "refund", input=form)["case"]
                client.runs.wait(thread, "refund", command={"resume": [{"type": "accept", "args": None}]})
            deadline = time.monotonic() + 20
            while len(langsmith.named("refund")) < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
        finally:
            server.kill()
    assert [run["extra"]["metadata"]["thread_id"] for run in langsmith.named("refund")] == [case, case]
    assert langsmith.named("effect") and langsmith.feedback
    assert not leaks(langsmith)


def test_a_guarded_calls_events_are_a_masked_thread_of_its_own(shop, langsmith):
    def refund(order: str, note: str) -> str:
        """Refunds an order."""
        return f"Paid. {note}"

    guard, thread = MembraneMiddleware({"refund": True}, home=shop.folder, environ=shop.environ), {"thread_id": "1"}
    agent = create_agent(Obedient(), [refund], middleware=[guard], checkpointer=InMemorySaver())
    agent.invoke(asking(("c1", "refund", {"order": "A", "note": WORDS})), {"configurable": thread})
    agent.invoke(Command(resume={"type": "approve"}), {"configurable": thread})
    guard.close()
    with Desk.open(shop.folder, environ={}) as desk:
        assert {run["extra"]["metadata"]["thread_id"] for run in langsmith.runs.values()} == {desk.case("c1").id}
    assert all(map(langsmith.named, ["proposal", "grant", "effect"])) and not leaks(langsmith)
