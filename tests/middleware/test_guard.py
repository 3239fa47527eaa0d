"""The middleware in `create_agent`. `desk` stands for the inbox: it has none of the agent's code."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import ToolMessage
from langchain_core.tools import InjectedToolCallId, ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.prebuilt import ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import ValidationError

from evals.peers.agents import Obedient, asking
from membrane import ConfigError, DecisionError, Desk
from membrane.home import Home
from membrane.middleware import Declined, MembraneMiddleware, Outage, idempotency_key
from membrane.operations.doctor import examine
from tests.middleware.conftest import Agent, on

sqlite_only = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
PRICED = {"amount": "amount", "currency": "USD"}


def edit(**args):
    return {"edited_action": {"name": "refund", "args": {"order": "A"} | args}}


@sqlite_only
@pytest.mark.parametrize("options", [True, {"allowed_decisions": ["approve"], "description": "Sure?"}])
def test_it_pauses_exactly_as_the_stock_middleware_does(agent, bank, options):
    whole = {"amount": 20.0, "currency": "USD"}
    stock = HumanInTheLoopMiddleware({"refund": options}, interrupt_mode="per_call")
    (theirs,) = Agent(create_agent(Obedient(), [bank.refund], middleware=[stock], checkpointer=InMemorySaver())).ask(
        **whole
    )
    (ours,) = agent(options).ask(**whole)
    assert (ours.value, ours.response_schema) == (theirs.value, theirs.response_schema)


def test_each_answer_does_what_it_says(agent, bank, desk):
    agent = agent()
    for thread in "1234":
        agent.ask(f"c{thread}", thread, order=thread)
    with pytest.raises(ValidationError):
        agent.answer("edit", **edit(amount="lots"))
    assert agent.answer() == "Paid 20 as payment 1."
    assert '"amount": 5' in agent.answer("edit", "2", **edit(amount=5))
    assert "Too old." in agent.answer("reject", "3", message="Too old.")
    assert agent.answer("respond", "4", message="Sent a voucher.") == "Sent a voucher."
    assert bank.paid == [("1", 20), ("A", 5)]
    assert [case.status for case in desk.cases()] == ["completed", "completed", "denied", "completed"]
    assert "User:" in desk.card("c1").requests[0].text


def test_replays_forks_and_races_get_the_stored_result(agent, bank):
    (agent := agent()).ask()
    with ThreadPoolExecutor() as pool:
        said = [*pool.map(lambda _: agent.answer(), range(3))]
    before = next(step for step in agent.graph.get_state_history(on("1")) if "tools" in step.next)
    for config in (before.config, agent.graph.update_state(before.config, None)):
        said.append(agent.graph.invoke(None, config)["messages"][-1].text)
    assert (set(said), len(bank.paid)) == ({"Paid 20 as payment 1."}, 1)


@pytest.mark.parametrize("again", ["c2", "c1"])
def test_a_model_that_asks_again_gets_a_card_that_says_so(agent, bank, again):
    (agent := agent()).ask()
    agent.answer()
    (pause,) = agent.ask(again, amount=20.0)
    assert "already done" in pause.value["description"]
    assert agent.answer() == "Paid 20 as payment 2."


@pytest.mark.parametrize("by_id", [True, False])
def test_an_approval_does_not_cover_a_twin_that_ran_meanwhile(agent, bank, by_id):
    agent = agent()
    agent.ask(), agent.ask(thread="2"), agent.answer()
    (first,) = agent.graph.get_state(on("2")).interrupts
    approval = Command(resume={first.id: {"type": "approve"}} if by_id else {"type": "approve"})
    for sent in (approval, None, approval, None):  # LangGraph hands the old answer to each new question.
        (pause,) = agent.send(sent, "2")
        assert ("already done" in pause.value["description"], len(bank.paid)) == (True, 1)
    assert agent.answer(thread="2") == "Paid 20 as payment 2."


def test_a_business_key_gives_the_stored_result_from_any_thread(agent, bank):
    agent = agent({"key": "order"})
    agent.ask(), agent.answer("reject"), agent.ask("c2"), agent.ask("c3", "2"), agent.answer()
    assert agent.answer(thread="2").endswith("This is that call's outcome.\n\nPaid 20 as payment 1.")
    (other,) = agent.ask("c4", "3", amount=30)
    assert ("same key was already done" in other.value["description"], len(bank.paid)) == (True, 1)


def test_the_inbox_decides_and_the_agent_goes_on(agent, bank, desk):
    agent = agent(PRICED)
    for thread in "12345":
        agent.ask(f"c{thread}", thread, order=thread)
    with pytest.raises(DecisionError, match="must be a number"):
        desk.edit("c1", amount="lots")
    assert str(desk.edit("c1", amount="7.5").amount) == "7.50"
    assert (desk.approve("c1").reason, desk.approve("c5").status, desk.sweep(), bank.paid) == (
        "for_agent",
        "waiting",
        [],
        [],
    )
    desk.reject("c2", reason="No."), desk.dismiss("c3"), desk.answer("c4", respond="Ask Bob.")
    assert "Paid 7.5" in agent.send(None)
    assert "No." in agent.answer(thread="2") and "Dismissed" in agent.send(None, "3")
    assert agent.send(None, "4") == "Ask Bob."
    assert "not run" in agent.answer("reject", "5") and bank.paid == [("1", 7.5)]


def test_an_answer_to_an_older_card_grants_nothing(agent, bank, desk):
    (agent := agent()).ask()
    desk.edit("c1", amount="99")
    (pause,) = agent.answer()
    assert (pause.value["args"]["amount"], bank.paid) == (99, [])
    assert "Paid 99" in agent.answer()


def test_an_outcome_in_doubt_goes_to_a_person_and_the_model_is_told(agent, bank, desk):
    bank.fail.append(TimeoutError("No answer."))
    (agent := agent()).ask()
    assert "may or may not have happened" in agent.answer()
    assert [case.reason for case in desk.inbox()] == ["call_unknown"]
    assert "may already have been done" in agent.ask("c2")[0].value["description"]
    assert (desk.record("c1", "call", happened=True).status, len(bank.paid)) == ("completed", 1)


@sqlite_only
def test_a_refusal_is_told_and_an_outage_or_a_pause_is_resumed(agent, bank, desk):
    bank.fail += [Declined("The card has expired."), Outage("The bank is down.")]
    agent = agent()
    agent.ask(), agent.ask("c2", "2", order="B")
    assert "did nothing. The card has expired." in agent.answer()
    with pytest.raises(Outage, match="bank is down"):
        agent.answer(thread="2")
    desk.pause()
    with pytest.raises(Outage, match="paused"):
        agent.send(None, "2")
    desk.resume()
    assert (agent.send(None, "2"), bank.paid) == ("Paid 20 as payment 1.", [("B", 20)])


@sqlite_only
@pytest.mark.parametrize("how", ["read_back", "key_lifetime"])
def test_a_lost_answer_is_read_back_or_sent_again_under_its_key(agent, how):
    keys = []

    def refund(order: str, amount: float) -> str:
        """Refunds an order."""
        keys.append(idempotency_key())
        if len(keys) == 1:
            raise TimeoutError
        return "Paid."

    agent = agent(
        {how: timedelta(days=1) if how == "key_lifetime" else lambda key, **_: key in keys and "Paid."}, refund
    )
    agent.ask()
    assert (agent.answer(), len(set(keys)), len(keys)) == ("Paid.", 1, 1 + (how == "key_lifetime"))


def test_a_call_that_outlasts_the_sweeps_patience_still_gives_its_result(agent, shop, desk):
    def refund(order: str, amount: float) -> str:
        """Refunds an order."""
        shop.later += timedelta(hours=1)
        executor = desk._services.definition("tool_calls").executor
        executor.settle(desk.card("c1").effects[0])
        assert desk.card("c1").effects[0].state == "unknown"
        return "Paid."

    (agent := agent(tool=refund)).ask()
    assert (agent.answer(), desk.case("c1").status) == ("Paid.", "completed")


@sqlite_only
@pytest.mark.parametrize("ending", [ToolException("Timed out."), None])
def test_an_error_message_or_a_pause_inside_the_tool_is_no_success(agent, desk, ending):
    def refund(order: str, amount: float) -> str:
        """Refunds an order."""
        raise ending or interrupt("Sure?")

    handled = tool(refund)
    handled.handle_tool_error = True
    (agent := agent(tool=handled)).ask()
    assert "may or may not" in agent.answer() and desk.case("c1").status == "needs_review"


def test_limits_caps_and_a_precondition_bind_what_runs_alone(shop, agent, bank):
    shop.configure(autonomy="auto")
    limits = {"auto_limit": {"USD": "25"}, "customer_limit": {"USD": "30"}}
    check = {
        "precondition": lambda requester, order, currency, **_: (requester, currency) == ("ada", "USD") and order != "X"
    }
    agent = agent(PRICED | limits | check, requester=lambda request: "Ada")
    assert agent.ask() == "Paid 20 as payment 1."
    assert not isinstance(agent.ask("c2", "2", order="B", amount=26), str)
    assert not isinstance(agent.ask("c3", "3", order="C", amount=11), str)
    assert "precondition" in agent.ask("c4", "4", order="X", amount=1)
    assert "no amount of money" in agent.ask("c5", "5", amount=-1)
    assert "valid number" in agent.ask("c6", "6", amount="all") and len(bank.paid) == 1


@sqlite_only
def test_a_team_watches_in_shadow_and_then_lets_a_tool_earn_its_way(shop, agent, bank, desk):
    shop.configure(autonomy="shadow")
    agent = agent({"tier": 2})
    assert ("on trial" in agent.ask(), bank.paid, desk.case("c1").status) == (True, [], "shadow")
    shop.configure(autonomy="earned", earned={"target_error": 0.5})
    approved = 0
    while not isinstance(agent.ask(f"e{approved}", order=str(approved)), str):
        agent.answer()
        approved += 1
        assert approved < 30
    assert len(bank.paid) == approved + 1 > 1


def test_tier_one_runs_at_once_and_is_undone_if_a_person_says_no(agent, bank, desk):
    undone = []
    agent = agent({"tier": 1, "undo": lambda result, order, **_: undone.append((order, result))})
    assert [agent.ask(order, order=order)[:7] for order in "ABC"] == ["Paid 20"] * 3
    assert [desk.approve("A").status, desk.reject("B").reason, desk.dismiss("C").reason] == [
        "completed",
        *["to_undo"] * 2,
    ]
    agent.ask("D", order="D"), agent.ask("E", order="E")
    assert sorted(undone) == [("B", "Paid 20 as payment 2."), ("C", "Paid 20 as payment 3.")]
    assert [desk.case(name).status for name in "BC"] == ["denied", "ignored"]


def test_an_approval_can_be_withdrawn_until_the_agent_is_resumed(agent, bank, desk):
    agent = agent(True)
    agent.ask()
    assert (desk.approve("c1").reason, desk.dismiss("c1").status) == ("for_agent", "ignored")
    assert "was not run" in agent.send(None) and not bank.paid


@pytest.mark.parametrize("how", ["reject", "respond", "dismiss"])
def test_an_approval_that_an_outage_holds_up_can_be_taken_back(agent, bank, desk, how):
    bank.fail.append(Outage("The bank is down."))
    (agent := agent()).ask()
    with pytest.raises(Outage):
        agent.answer()
    if how == "dismiss":
        desk.dismiss("c1")
    said = agent.send(None) if how == "dismiss" else agent.answer(how, message="Leave it.")
    assert ("was not run" in said or said == "Leave it.", bank.paid) == (True, [])


def test_a_precondition_that_finds_no_such_order_does_not_hold(agent, bank):
    assert "precondition" in agent({"precondition": lambda requester, order, **_: {}[order]}).ask()


def test_a_misspelt_name_leaves_no_tool_unguarded(guard, bank):
    graph = create_agent(Obedient(), [bank.refund], middleware=[guard(name="refnd")], checkpointer=InMemorySaver())
    with pytest.raises(ConfigError, match="Did you mean 'refund'"):
        Agent(graph).ask()
    assert not bank.paid


def test_async_parallel_calls_with_a_runtime_and_a_command(guard):
    ran = []

    async def refund(order: str, runtime: ToolRuntime, call: Annotated[str, InjectedToolCallId]) -> Command:
        """Refunds an order."""
        ran.append((order, runtime.context["shop"], asyncio.get_running_loop(), bool(idempotency_key())))
        return Command(update={"messages": [ToolMessage(f"Paid {order}.", tool_call_id=call)]})

    async def play():
        graph = create_agent(Obedient(), [refund], middleware=[guard()], checkpointer=InMemorySaver())
        calls = asking(*((str(n), "refund", {"order": str(n)}) for n in range(12)))
        out = await graph.ainvoke(calls, on("1"), context={"shop": "ours"})
        before = (await graph.aget_state(on("1"))).config
        answers = {pause.id: {"type": "approve"} for pause in out["__interrupt__"]}
        first = await graph.ainvoke(Command(resume=answers), on("1"))
        again = await graph.ainvoke(None, await graph.aupdate_state(before, None))
        assert first["messages"][-1].text == again["messages"][-1].text
        assert sorted(ran) == sorted((str(n), "ours", asyncio.get_running_loop(), True) for n in range(12))

    asyncio.run(play())


def test_it_makes_its_own_home(tmp_path, monkeypatch, bank):
    monkeypatch.chdir(tmp_path)
    guard = MembraneMiddleware({"refund": True, "other": False})
    agent = Agent(create_agent(Obedient(), [bank.refund], middleware=[guard], checkpointer=InMemorySaver()))
    agent.ask()
    with Desk.open(tmp_path / "membrane-home") as desk:
        desk.approve("c1")
    assert agent.send(None) == "Paid 20 as payment 1."
    assert {remark.state for remark in examine(Home.open(tmp_path / "membrane-home", {}), {}, None)} == {"ok"}
    guard.close()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"teir": 2}, "Did you mean tier"),
        ({"amount": "amount"}, "go together"),
        ({"auto_limit": {"USD": 5}}, "needs an amount"),
        ({"tier": 1}, "undo"),
        ({"allowed_decisions": []}, "at least one"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, said):
    with pytest.raises(ConfigError, match=said):
        MembraneMiddleware({"refund": options})
