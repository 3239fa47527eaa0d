"""What LangGraph's users expect of a graph: async, messages, reducers, fan-out, parents and streams."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Overwrite, Send
from typing_extensions import TypedDict

from membrane import ConfigError

SOURCE = """
import asyncio, operator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from langchain_core.messages import AIMessage, AnyMessage
from langgraph.graph.message import add_messages
from langgraph.types import Send

from membrane.kit import Action, State


class Mine(State):
    messages: Annotated[list[AnyMessage], add_messages] = []
    found: Annotated[list[int], operator.add] = []
    note: str = ""


def log(*words):
    with Path(__file__).with_name("log").open("a") as file:
        print(*words, file=file)


@contextmanager
def mint(key, total):
    yield f"token-for-{total}"
    log("revoked")


def build(kit):
    @kit.tool(scope=lambda requester, **_: True)
    async def count(word: str):
        await asyncio.sleep(0)
        return len(word)

    def release(result, word):
        if word == "stuck":
            raise ValueError("jammed")
        log("released", result)

    @kit.tool(tier=1, scope=lambda requester, **_: True, undo=release)
    def hold(word: str):
        log("held", word)
        return word.upper()

    async def allowed(requester, **_):
        return True

    @kit.action(tier=2, precondition=allowed, credential=mint)
    async def book(total: int, credential: str):
        log("booked", total, credential)
        if total == 13:
            raise OSError(f"{credential} was refused")
        return {"echo": credential}

    async def start(run):
        return {"messages": [("user", run.requests[0].text)], "found": [0]}

    async def look(run):
        word = run.sent or "four"
        return {"found": [(await run.aobserve("count", word=word)).value], "messages": AIMessage(word)}

    async def draft(run):
        if run.requests[0].text.startswith("hold"):
            run.observe("hold", word="a"), run.observe("hold", word="b")
        if run.requests[0].text == "hold more":
            run.observe("hold", word="stuck"), run.observe("hold", word="c")
        if run.requests[0].text == "crash":
            return 1 / 0
        if run.requests[0].text == "end":
            return run.finish(run.observe("count", word="x").value)
        run.about(said=[message.text for message in run.state.messages])
        return run.propose(Action(name="booking", tool="book", args={"total": sum(run.state.found)}, text="Book"))

    graph = kit.graph(Mine)
    graph.add_node("start", kit.step(start))
    graph.add_node("look", kit.step(look, tools=[count]))
    graph.add_node("draft", kit.step(draft, tools=[count, hold]))
    graph.add_edge("look", "draft")
    WIRING
    return kit.add_gate_and_act(graph, start="start", drafts=["draft"])
"""
BY_SEND = """graph.add_conditional_edges(
        "start", lambda state: [Send("look", word) for word in state.requests[0].text.strip(".").split()], ["look"])"""
BY_EDGES = """graph.add_node("also", kit.step(lambda run: {"found": [100], "note": "x"}))
    graph.add_edge("start", "look").add_edge("start", "also").add_edge("also", "draft")"""
THREAD = {"configurable": {"thread_id": "t"}}

sqlite_only = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


@pytest.fixture
def wire(shop):
    def wire(wiring=BY_SEND):
        (shop.folder / "own.py").write_text(SOURCE.replace("WIRING", wiring))
        shop.configure(graphs={"own": "own.py:build"})

    wire()
    return wire


@pytest.fixture
def logged(shop):
    return lambda: (shop.folder / "log").read_text().splitlines() if (shop.folder / "log").exists() else []


def ask(text, id="1"):
    return {"id": id, "email": "ada@example.com", "text": text}


@pytest.mark.parametrize(
    ("wiring", "text", "total", "said"),
    [(BY_SEND, "a bb bb", 5, ["a", "bb", "bb"]), (BY_SEND, ".", 0, []), (BY_EDGES, "hi", 104, ["four"])],
    ids=["send", "nothing to send", "edges"],
)
def test_steps_fan_out_into_reducers_and_the_run_stays_real(wire, desk, logged, wiring, text, total, said):
    wire(wiring)
    graph = desk.graph("own")
    for id in "12":  # The second request on the thread starts with empty lists.
        out = asyncio.run(graph.ainvoke(ask(text, id), THREAD))
        assert (out["status"], out["what_if"], out["summary"]["extra"]["said"]) == ("completed", False, [text, *said])
    assert logged() == [f"booked {total} token-for-{total}", "revoked"] * 2


@sqlite_only
def test_forged_sends_and_branch_results_make_a_what_if(wire, desk, logged):
    graph = desk.graph("own")
    graph.invoke(ask("a bb"), THREAD, interrupt_before=["draft"])
    first, second = (state := graph.get_state(THREAD)).values["branch_updates"]
    forged = first | {"content": {"found": [500]}}
    for updates in ([forged, second], [first, first, second]):
        fork = graph.update_state(state.config, {"branch_updates": Overwrite(updates)}, as_node="look")
        assert graph.invoke(None, fork)["what_if"]
    other = {"configurable": {"thread_id": "u"}}
    graph.invoke(ask("a bb", "2"), other, interrupt_before=["look"])
    sent = {"__membrane_sent__": {"step": "look", "content": {"sent": "x" * 50}}}
    assert graph.invoke(Command(goto=Send("look", sent)), other)["what_if"] and logged() == []


@sqlite_only
@pytest.mark.parametrize(
    ("wiring", "said"),
    [
        ('graph.add_edge("start", "look").add_edge("start", "draft")', "to the same step"),
        (BY_EDGES.replace('"x"})', '"x"}, tools=[hold])'), "only tier 0"),
        ('graph.add_node("inner", kit.graph().add_node("a", start).set_entry_point("a").compile())', "is a subgraph"),
    ],
)
def test_what_is_not_supported_is_refused_with_its_remedy(wire, desk, wiring, said):
    wire(wiring)
    with pytest.raises(ConfigError, match=said):
        desk.graph("own")


@sqlite_only
@pytest.mark.parametrize(("step", "said"), [("run.finish(1)", "may only observe"), ('{"note": "y"}', "reducer")])
def test_a_step_beside_others_may_not_end_the_case_or_overwrite_them(wire, desk, step, said):
    third = f'graph.add_node("b", kit.step(lambda run: {step})).add_edge("start", "b").add_edge("b", "draft")'
    wire(f"{BY_EDGES}\n    {third}")
    case = desk.submit("own", ask("hi"))
    assert (case.status, said in case.detail) == ("needs_review", True)


def test_an_async_step_that_ends_its_case_keeps_its_record(wire, desk):
    case = desk.submit("own", ask("end"))
    assert (case.result, [event.kind for event in desk.events(case.id)].count("fact")) == (1, 2)


@pytest.mark.parametrize(("decision", "status"), [("reject", "denied"), ("dismiss", "ignored")])
def test_tier_one_is_undone_once_and_made_anew_if_the_case_is_reopened(shop, wire, desk, logged, decision, status):
    shop.configure(autonomy="review")
    case = getattr(desk, decision)(desk.submit("own", ask("hold")).id)
    desk.sweep(), desk.graph("own").invoke({"case": case.id}, THREAD)
    assert (case.status, logged()) == (status, ["held a", "held b", "released B", "released A"])
    assert desk.dismiss(desk.reopen(case.id).id).status == "ignored" and len(logged()) == 4


def test_an_undo_that_fails_is_named_and_stops_no_other(shop, wire, desk, logged):
    shop.configure(autonomy="review")
    case = desk.reject(desk.submit("own", ask("hold more")).id)
    assert (case.status, logged()[4:]) == ("needs_review", ["released C", "released B", "released A"])
    assert "hold(word='stuck') is not undone: its undo raised ValueError('jammed')" in case.detail
    assert "hold(word='stuck') is not undone" in desk.dismiss(case.id).detail and len(logged()) == 7


@sqlite_only
def test_an_async_steps_error_names_the_users_own_line(shop, wire, desk):
    assert "own.py, line" in desk.submit("own", ask("crash")).detail


@sqlite_only
@pytest.mark.parametrize("text", ["ok", "x" * 13])
def test_a_minted_secret_is_kept_nowhere(shop, wire, desk, logged, text):
    case = desk.submit("own", ask(text))
    assert (case.status, logged()[-1]) == ("completed" if text == "ok" else "needs_review", "revoked")
    assert "[secret]" in str(desk.events(case.id))
    assert not any(b"token-for" in path.read_bytes() for path in (shop.folder / ".membrane").glob("*.db*"))


@sqlite_only
def test_a_graph_is_a_node_of_a_parent_on_a_long_lived_thread(shop, desk):
    fields = dict.fromkeys(["id", "email", "order", "reason", "text", "received_at", "case", "status", "mood"], str)
    parent = StateGraph(TypedDict("Parent", fields)).add_node("desk", desk.graph("refund")).add_edge(START, "desk")
    parent = parent.compile(InMemorySaver())
    first = parent.invoke(shop.form(shop.sell()) | {"mood": "fine"}, THREAD)
    assert "__interrupt__" in parent.invoke(shop.form(shop.sell(), reason="not_received"), THREAD)
    second = parent.invoke(Command(resume={"type": "approve"}), THREAD)
    assert (first["status"], second["status"], len(desk.payouts())) == ("refund_pending", "refund_pending", 2)


def test_ending_a_paused_thread_closes_its_case_but_ending_an_edited_one_does_not(shop, desk):
    graph, other = desk.graph("refund"), {"configurable": {"thread_id": "other"}}
    cases = [graph.invoke(shop.form(shop.sell(), reason="not_received"), on)["case"] for on in (THREAD, other)]
    graph.update_state(other, {"about": {}}, as_node="permit")
    for thread in (THREAD, other):
        graph.update_state(thread, None, as_node="__end__")
    assert [desk.case(case).status for case in cases] == ["ignored", "needs_approval"]


@sqlite_only
def test_events_stream_and_a_repeated_input_is_told_so(shop, desk):
    graph, form = desk.graph("refund"), shop.form(shop.sell())
    streamed = list(graph.stream(form, THREAD, stream_mode="custom"))
    assert [each["kind"] for each in streamed] == [event.kind for event in desk.events(form["id"])]
    assert graph.invoke(form, THREAD)["duplicate_request"]
    assert not graph.invoke(shop.form(shop.sell()), THREAD)["duplicate_request"]


@sqlite_only
def test_studio_is_told_what_is_required_and_which_clauses_there_are(desk):
    schema = desk.graph("refund").get_input_jsonschema()
    assert (schema["required"], schema["properties"]["email"]["type"]) == (["email"], "string")
    assert "changed_mind" in schema["properties"]["reason"]["enum"]


@sqlite_only
def test_agent_inbox_can_answer_a_case_that_has_no_proposal(shop, desk):
    def answer(graph, request, **changes):
        (pause,) = graph.invoke(request, THREAD)["__interrupt__"]
        asked = pause.value["action_request"]
        assert changes.keys() <= asked["args"].keys()
        edit = {"type": "edit", "args": asked | {"args": asked["args"] | changes}}
        return pause.value["description"], graph.invoke(Command(resume=[edit]), THREAD)["status"]

    said, status = answer(desk.graph("refund"), shop.form(shop.sell(), reason="whim"), clause="wrong_item")
    assert ("`wrong_item`" in said, status) == (True, "needs_approval")
    task = {"skill": "send_email", "values": {"to": "ada@", "body": "Hi"}}
    assert answer(desk.graph("tasks"), task, to="ada@example.com")[1] == "needs_approval"
