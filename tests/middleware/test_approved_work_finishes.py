"""A user may write while a card waits, and what is then approved still runs."""

import asyncio
from datetime import timedelta

import pytest
from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import AgentState, ModelCallLimitMiddleware, ToolCallLimitMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolRuntime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from typing_extensions import TypedDict

from evals.peers.agents import Obedient, asking
from membrane import DecisionError
from membrane.middleware import Declined, Outage
from tests.middleware.office import ADA, BOB, BOSS

sqlite_only = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


@pytest.mark.parametrize("build", [create_agent, create_deep_agent])
def test_the_model_is_told_that_it_waits_and_then_what_came_of_it(office, desk, build):
    office.deploy(build=build), office.ask()
    assert "waits for a person's approval" in office.say("Any news? Ça presse.")
    office.say("Hello?")
    assert [each.text for each in desk.card("call_0").requests[1:]] == ["User: Any news? Ça presse.", "User: Hello?"]
    desk.approve("call_0", by="ann"), office.deploy(build=build)
    assert ("s3cret-1" in office.say("And now?"), office.ran) == (True, [("ada", ADA)])
    heard = len(office.messages())
    office.say("Thanks.")
    assert (len(office.messages()), desk.case("call_0").status) == (heard + 2, "completed")
    (decision,) = office.decisions
    assert (decision.outcome, decision.by, decision.thread, decision.result[-9:]) == (
        "ran",
        ("ann",),
        "ada",
        "s3cret-1.",
    )


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize("restart", [False, True])
def test_a_sweep_runs_it_once_and_the_model_learns_the_result(office, desk, chat, restart):
    guard = office.deploy()
    office.ask(), chat and office.say("Any news?")
    assert guard.sweep() == []
    desk.approve("call_0")
    guard = office.deploy() if restart else guard
    assert [case.status for case in guard.sweep(office.graph if restart else None)] == ["completed"]
    assert (guard.sweep(), office.ran) == ([], [("ada", ADA)])
    assert "s3cret-1" in (office.say("And now?") if chat else office.send(None))
    assert (len(office.ran), [decision.outcome for decision in office.decisions]) == (1, ["ran"])


@sqlite_only
def test_a_sweep_that_cannot_know_the_call_says_what_it_needs(office, desk, caplog):
    office.deploy(), office.ask(), desk.approve("call_0")
    assert (office.deploy().sweep(), "guard.sweep(agent)" in caplog.text) == ([], True)


@sqlite_only
def test_a_swept_async_tool_has_its_state_and_store(office, desk):
    async def reset(user: str, runtime: ToolRuntime) -> str:
        """Resets a password."""
        runtime.store.put(("resets",), user, {"after": len(runtime.state["messages"])})
        return "Done."

    async def play():
        store = InMemoryStore()
        (
            office.deploy(tool=reset),
            await office.graph.ainvoke(asking(("1", "reset", {"user": "x"})), office.on("ada"), context=ADA),
        )
        desk.approve("1")
        guard = office.deploy(tool=reset, build=lambda *args, **more: create_agent(*args, store=store, **more))
        await guard.asweep(office.graph)
        assert store.get(("resets",), "x").value == {"after": 3}
        out = await office.graph.ainvoke({"messages": [("user", "Well?")]}, office.on("ada"), context=ADA)
        assert out["messages"][-1].text.endswith("Done.")

    asyncio.run(play())


@sqlite_only
def test_a_call_that_a_node_made_is_swept_too_and_keeps_its_plain_result(office, desk):
    guard = office.guard({"count": True}, requester=None)
    count = guard.wrap(tool("count", description="-")(lambda word: office.ran.append(word) or {"n": len(word)}))
    graph = StateGraph(TypedDict("State", {"n": int})).add_node("count", lambda state: count.invoke({"word": "four"}))
    graph = graph.add_edge(START, "count").compile(office.saver)
    graph.invoke({"n": 0}, office.on("1")), desk.approve(desk.inbox()[0].id), guard.sweep()
    assert (office.ran, graph.invoke(None, office.on("1")), office.ran) == (["four"], {"n": 4}, ["four"])


@sqlite_only
@pytest.mark.parametrize(
    ("decide", "said", "outcome"),
    [
        (lambda desk: desk.reject("call_0", reason="No."), "No.", "not_run"),
        (lambda desk: desk.answer("call_0", respond="Ring me."), "Ring me.", "answered"),
        (lambda desk: desk.approve(desk.edit("call_0", user="eve").id), '"user": "eve"', "ran"),
    ],
)
def test_any_other_decision_reaches_the_model_and_the_application(office, desk, decide, said, outcome):
    office.deploy(), office.ask(), office.say("Any news?"), decide(desk)
    assert said in office.say("And now?") and [each.outcome for each in office.decisions] == [outcome]


@sqlite_only
def test_in_a_shared_thread_only_the_requester_is_given_the_result(office, desk):
    guard = office.deploy()
    office.ask(), office.say("Me too!", BOB, "ada"), desk.approve("call_0"), guard.sweep()
    assert "s3cret" not in office.say("What is it?", BOB, "ada") and "s3cret-1" in office.say("What is it?")
    late = next(message for message in reversed(office.messages()) if message.type == "tool").tool_call_id
    assert "s3cret" not in str(office.ask(BOB, "ada", id=late)) and len(office.ran) == 1


@sqlite_only
def test_a_result_that_was_dropped_with_its_step_is_told_again(office):
    office.deploy()
    office.send(asking(*((user, "reset", {"user": user}) for user in ("ada", "bob"))))
    office.answer()
    assert ("s3cret-1" in office.say("Any news?"), len(office.ran)) == (True, 1)


@sqlite_only
def test_an_outage_does_not_break_the_users_turn_and_a_failure_can_be_tried_again(office, desk):
    errors = [Outage("It is down."), Declined("Not today.")]

    def reset(user: str) -> str:
        """Resets a password."""
        if errors:
            raise errors.pop(0)
        return "Done."

    office.deploy(tool=reset), office.ask(), office.say("Any news?"), desk.approve("call_0")
    assert "could not be carried out yet" in office.say("Well?") and "Not today." in office.say("Well?")
    desk.retry("call_0")
    assert office.say("Well?").endswith("Done.")


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_call_expires(shop, office, desk, is_approved):
    guard = office.deploy({"expires_after": 3600})
    office.ask(), is_approved and desk.approve("call_0")
    shop.later += timedelta(hours=2)
    with pytest.raises(DecisionError):
        desk.approve("call_0")
    assert [case.reason for case in desk.sweep()] == ["expired"]
    guard.sweep()
    assert ("expired" in office.answer(), office.ran, office.decisions[0].outcome) == (True, [], "not_run")


@sqlite_only
def test_it_expires_with_no_sweep_too(office):
    office.deploy({"expires_after": 0.001}), office.ask()
    assert ("expired" in office.answer(), office.ran) == (True, [])


@sqlite_only
def test_a_rejection_can_be_taken_back_only_while_the_call_can_still_run(office, desk):
    office.deploy(), office.ask(), desk.reject("call_0"), desk.reopen("call_0"), desk.reject("call_0")
    office.send(None)
    with pytest.raises(DecisionError, match="ask for it again"):
        desk.reopen("call_0")


@sqlite_only
def test_a_callback_that_fails_is_called_again(office, desk):
    heard = []
    guard = office.deploy(on_decision=lambda decision: 1 / len(heard.append(decision) or heard[1:]))
    office.ask()
    assert "s3cret" in office.answer()
    guard.sweep(office.graph), guard.sweep(office.graph)
    assert len(heard) == 2


@sqlite_only
def test_an_agent_that_is_a_node_of_a_graph_hears_of_its_call_too(office, desk):
    agent = create_agent(Obedient(), [office.reset], middleware=[office.guard({"reset": True})], name="it")
    office.graph = StateGraph(MessagesState).add_node("it", agent).add_edge(START, "it").compile(office.saver)
    office.ask(), office.say("Any news?"), desk.approve("call_0")
    assert "s3cret-1" in office.say("And now?")


@sqlite_only
@pytest.mark.parametrize(
    "limit",
    [
        ToolCallLimitMiddleware(tool_name="reset", thread_limit=1, exit_behavior="error"),
        ModelCallLimitMiddleware(run_limit=1),
    ],
)
def test_a_late_outcome_uses_up_no_limit_and_ends_no_turn(office, desk, limit):
    office.deploy(tool=tool(office.reset, return_direct=True), before=[limit]), office.ask(), office.say("Any news?")
    desk.approve("call_0")
    assert "s3cret-1" in office.say("And now?") and office.messages()[-1].type == "ai"


@sqlite_only
def test_a_late_command_updates_the_state(office, desk):
    def reset(user: str, runtime: ToolRuntime) -> Command:
        """Resets a password."""
        return Command(update={"last": user, "messages": [ToolMessage("Done.", tool_call_id=runtime.tool_call_id)]})

    class State(AgentState):
        last: str

    office.deploy(tool=reset, build=lambda *args, **more: create_agent(*args, state_schema=State, **more))
    office.ask(), office.say("Any news?"), desk.approve("call_0")
    assert office.say("Well?").endswith("Done.") and office.graph.get_state(office.on("ada")).values["last"] == "ada"


@sqlite_only
@pytest.mark.parametrize("by", ["its id", "the inbox"])
def test_a_resume_still_works_after_the_user_has_written(office, desk, by):
    office.deploy()
    (pause,) = office.ask()
    office.say("Any news?")
    resume = (
        Command(resume={pause.id: {"type": "approve"}})
        if by == "its id"
        else desk.approve("call_0", by="boss") and None
    )
    assert ("s3cret-1" in office.send(resume, BOSS), office.ran) == (True, [("ada", ADA)])
    assert (desk.card("call_0").grant.by, "s3cret-1" in office.send(None, BOSS), len(office.ran)) == ("boss", True, 1)


@sqlite_only
def test_a_card_tells_of_the_same_users_other_open_call(office, desk):
    office.deploy({"description": lambda call, state, runtime: f"For {runtime.context.tenant}"})
    office.ask(id="first"), office.ask(id="second", user="bob")
    assert list(desk.card("second").related) == [desk.case("first").id] and "For acme" in desk.card("first").markdown()


@sqlite_only
@pytest.mark.parametrize("last", [ADA, BOB])
def test_in_a_shared_thread_another_users_bare_resume_does_not_fetch_the_result(office, desk, last):
    office.deploy()
    office.ask(), office.say("Me too!", BOB, "ada"), office.say("Hello?", last, "ada"), desk.approve("call_0")
    assert "s3cret" not in office.send(None, BOB) and "s3cret-1" in office.send(None, ADA)


@sqlite_only
@pytest.mark.parametrize("is_approved", [False, True])
def test_a_sweep_closes_the_card_of_a_thread_that_has_been_deleted(office, desk, is_approved):
    office.deploy(name="it"), office.ask(), office.ask(BOB, id="kept"), is_approved and desk.approve("call_0")
    office.saver.delete_thread("ada")
    assert [case.reason for case in office.deploy(name="it").sweep(office.graph)] == ["thread_gone"]
    assert [case.request for case in desk.inbox()] == ["kept"]
    assert (office.ran, [each.outcome for each in office.decisions]) == ([], ["not_run"])


@sqlite_only
def test_a_sweep_leaves_the_card_of_a_thread_that_is_saved_only_as_its_run_ends(office, desk):
    office.deploy(name="it")
    office.graph.invoke(asking(("1", "reset", {"user": "ada"})), office.on("ada"), context=ADA, durability="exit")
    office.saver.delete_thread("ada")  # As it stands while another of its tools is still at work.
    assert (office.deploy(name="it").sweep(office.graph), len(desk.inbox())) == ([], 1)


@sqlite_only
def test_nor_does_their_bare_resume_of_a_thread_that_is_still_paused(office, desk):
    office.deploy(), office.say("Hello.", BOB, "ada"), office.ask(), desk.approve("call_0")
    with pytest.raises(Outage, match="somebody else's call"):
        office.send(None, BOB)
    assert "s3cret-1" in office.send(None, ADA)


@sqlite_only
@pytest.mark.parametrize("was", [None, "it"])
@pytest.mark.parametrize("has_chatted", [False, True])
def test_an_agent_that_has_been_renamed_asks_again_on_the_same_card(office, desk, was, has_chatted):
    office.deploy(name=was), office.ask(), has_chatted and office.say("Any news?"), desk.approve("call_0")
    guard = office.deploy(name="helpdesk")
    assert guard.sweep(office.graph) == []  # It can't be told from another tenant's agent.
    office.say("Well?") if has_chatted else office.send(None)
    (card,) = desk.inbox()
    assert (card.status, "another name" in card.detail, office.ran) == ("needs_approval", True, [])
    desk.approve(card.id), office.deploy(name="helpdesk").sweep(office.graph)
    assert (office.ran, "s3cret-1" in office.say("And now?")) == ([("ada", ADA)], True)


@sqlite_only
@pytest.mark.parametrize("kind", ["approve", "reject"])
def test_a_late_result_that_returns_directly_ends_the_turn_that_was_begun_for_it(office, kind):
    office.deploy(tool=tool(office.reset, return_direct=True))
    (pause,) = office.ask()
    office.say("Any news?")
    office.send(Command(resume={pause.id: {"type": kind}}), BOSS)
    assert (office.messages()[-1].type, len(office.ran)) == (("tool", 1) if kind == "approve" else ("ai", 0))
    office.say("Thanks.")
    assert office.messages()[-1].type == "ai"


@sqlite_only
def test_a_late_approval_that_only_brings_a_new_card_says_so(office, desk):
    office.deploy({"key": "user"})
    (pause,) = office.ask()
    office.say("Any news?")
    office.ask(BOB, id="call_1"), office.answer(thread="bob")
    with pytest.raises(DecisionError, match=r"has not run.*Approving this one does it again"):
        office.send(Command(resume={pause.id: {"type": "approve"}}), BOSS)
    assert ([case.reason for case in desk.inbox()], office.ran) == (["done_before"], [("ada", BOB)])


@sqlite_only
def test_a_call_whose_thread_has_been_cleared_and_used_again_is_closed(office, desk):
    office.deploy(name="it"), office.ask(), office.saver.delete_thread("ada"), office.say("Hello.")
    assert [case.reason for case in office.deploy(name="it").sweep(office.graph)] == ["thread_gone"]


@sqlite_only
def test_the_next_message_finds_that_a_card_has_expired(office, desk):
    office.deploy({"expires_after": 0.001}), office.ask()
    assert ("expired" in office.say("Any news?"), desk.inbox(), office.decisions[0].outcome) == (True, [], "not_run")


@pytest.mark.parametrize(("kind", "status", "runs"), [("reject", "denied", 0), ("approve", "completed", 1)])
def test_an_answer_to_an_older_card_is_acted_on_while_a_newer_one_waits(office, desk, kind, status, runs):
    guard = office.deploy()
    (older,), _ = office.ask(), office.ask(id="call_1", user="bob")
    (newer,) = office.send(Command(resume={older.id: {"type": kind}}), BOSS)
    assert (desk.case("call_0").status, len(office.ran), newer.value["args"]) == (status, runs, {"user": "bob"})
    guard.sweep(office.graph)
    assert [each.detail for each in office.decisions] == [desk.case("call_0").detail]
