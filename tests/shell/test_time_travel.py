"""The compiled graph in a notebook's hands."""

import asyncio
from decimal import Decimal

import pytest
from langgraph.types import Command

from membrane import InputError

THREAD = {"configurable": {"thread_id": "mine"}}


@pytest.fixture
def graph(desk):
    return desk.graph("refund")


@pytest.fixture
def paused(shop, graph):
    return graph.invoke(shop.form(shop.sell(), reason="not_received"), THREAD)


def before(graph, node):
    return next(step for step in graph.get_state_history(THREAD) if step.next == (node,))


@pytest.mark.parametrize(
    "answer",
    [
        "approve",
        {"type": "approve", "by": "ann"},
        [{"type": "accept", "args": None}],
        {"decisions": [{"type": "approve"}]},
    ],
)
def test_the_gate_takes_an_approval_in_each_shape(desk, graph, paused, answer):
    assert paused["__interrupt__"][0].value["action_request"]["args"]["case"] == paused["case"]
    assert graph.invoke(Command(resume=answer), THREAD)["status"] == "refund_pending"
    assert len(desk.payouts()) == 1


def test_a_bad_answer_is_asked_again(desk, graph, paused):
    for answer in (42, "yes", [], {"type": "approve", "amount": "1"}, {"type": "edit", "args": {"amount": "999"}}):
        assert graph.invoke(Command(resume=answer), THREAD)["__interrupt__"][0].value["notice"]
    assert desk.payouts() == []
    assert graph.invoke(Command(resume="approve"), THREAD)["status"] == "refund_pending"


def test_an_approval_sent_twice_does_not_grant_the_card_that_replaced_its_own(desk, graph, paused):
    edited = graph.invoke(Command(resume={"type": "edit", "args": {"amount": "20"}}), THREAD)
    assert "digest" in graph.invoke(Command(resume="approve"), THREAD)["__interrupt__"][0].value["notice"]
    graph.invoke(Command(resume={"type": "approve", "digest": edited["summary"]["digest"]}), THREAD)
    assert [row.action.money.minor for row in desk.payouts()] == [2000]


def test_a_decision_made_elsewhere_finishes_the_notebooks_thread(desk, graph, paused):
    desk.approve(paused["case"])
    thread = graph.get_state(THREAD)
    assert (thread.next, thread.values["status"]) == ((), "refund_pending")


def test_a_replay_from_any_step_does_nothing_twice(shop, desk, graph, paused):
    graph.invoke(Command(resume="approve"), THREAD)
    story = desk.events(paused["case"])
    for step in list(graph.get_state_history(THREAD)):
        graph.invoke(None, step.config)
    assert desk.events(paused["case"]) == story
    assert len(desk.payouts()) == len(shop.outbox()) == 1


def test_a_fork_with_edited_state_shows_its_result_and_does_nothing_until_adopted(shop, desk, graph, paused):
    story = desk.events(paused["case"])
    step = before(graph, "price")
    claim = step.values["claim"] | {"clause": "wrong_item", "items": [{"sku": "POT", "quantity": 1}]}
    result = graph.invoke(None, graph.update_state(step.config, {"claim": claim}))
    assert (result["what_if"], result["status"], result["summary"]["amount"]) == (True, "refunded", "30.00")
    assert (desk.events(paused["case"]), desk.payouts(), shop.outbox()) == (story, [], [])

    adopted = desk.adopt(graph.get_state(THREAD).values)
    assert (adopted.status, adopted.amount) == ("needs_approval", Decimal("30.00"))
    assert desk.approve(adopted.id).status == "refund_pending"


def test_a_case_whose_thread_is_lost_runs_again_from_its_row(desk, graph, paused):
    graph.checkpointer.delete_thread("mine")
    assert desk.approve(paused["case"]).status == "refund_pending"


def test_one_thread_can_take_one_request_after_another(shop, graph):
    graph.invoke(shop.form(shop.sell(), items=[{"sku": "MUG"}]), THREAD)
    assert graph.invoke(shop.form(shop.sell()), THREAD)["summary"]["amount"] == "55.00"


def test_every_step_has_a_checkpoint(shop, desk, graph):
    case = desk.submit("refund", shop.form(shop.sell()))
    history = list(graph.get_state_history({"configurable": {"thread_id": case.id}}))
    steps = [node for step in reversed(history) for node in step.next]
    assert steps[1:] == ["take", "find_order", "screen", "price", "permit", "pay", "read_back", "reply", "close"]


def test_a_misspelt_key_is_refused_and_not_dropped(shop, desk, graph):
    with pytest.raises(InputError, match="Did you mean items"):
        graph.invoke(shop.form(shop.sell(), itmes=[{"sku": "MUG"}]), THREAD)
    assert list(desk.cases()) == []


def test_jumps_do_not_get_round_a_referral(shop, desk, graph):
    order = shop.sell()
    desk.submit("refund", shop.form(order, id="same", reason="whim"))
    graph.invoke(shop.form(order, id="same"), THREAD, interrupt_after=["take"])
    for node in ("find_order", "screen", "price", "permit", "pay"):
        graph.update_state(THREAD, None, as_node="__end__")
        graph.invoke(Command(goto=node), THREAD, interrupt_after=[node])
    assert ([case.status for case in desk.cases()], desk.payouts()) == (["needs_review"] * 2, [])


def test_the_same_graph_runs_from_async_code(shop, graph):
    async def story():
        await graph.ainvoke(shop.form(shop.sell(), reason="not_received"), THREAD)
        done = await graph.ainvoke(Command(resume="approve"), THREAD, context={"by": "ann"})
        return done["status"], [step.next async for step in graph.aget_state_history(THREAD)]

    status, steps = asyncio.run(story())
    assert status == "refund_pending" and ("gate",) in steps


@pytest.mark.parametrize("node", ["__start__", "take"])
@pytest.mark.parametrize("id", ["r-1", "another", None])
def test_a_fork_with_another_request_is_a_what_if(shop, desk, graph, paused, node, id):
    other = shop.sell()
    form = shop.form(other, id=id, items=[{"sku": "POT"}])
    fork = graph.update_state(before(graph, node).config, {"given": form}, as_node="__start__")
    result = graph.invoke(None, fork)
    assert (result["what_if"], result["status"], result["summary"]["amount"]) == (True, "refunded", "30.00")
    assert ([case.id for case in desk.cases()], desk.payouts(), shop.outbox()) == ([paused["case"]], [], [])


def test_a_fork_of_a_cases_own_request_can_be_adopted(desk, graph, paused):
    step = before(graph, "take")
    graph.invoke(None, graph.update_state(step.config, {"given": step.values["given"] | {"items": [{"sku": "MUG"}]}}))
    assert desk.adopt(graph.get_state(THREAD).values).amount == Decimal("10.00")


def test_a_request_that_waited_unchanged_before_take_is_real(shop, graph):
    graph.invoke(shop.form(shop.sell()), THREAD, interrupt_before=["take"])
    assert graph.invoke(None, THREAD)["what_if"] is False


def test_an_approval_counts_after_the_states_version_was_raised(desk, graph, paused, monkeypatch):
    for module in ("sealing", "take"):
        monkeypatch.setattr(f"membrane.nodes.{module}.VERSION", 99)
    assert graph.invoke(Command(resume="approve"), THREAD)["status"] == "refund_pending"
    assert len(desk.payouts()) == 1
