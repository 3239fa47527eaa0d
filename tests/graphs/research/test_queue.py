import itertools
import threading

import pytest

from membrane.errors import DecisionError
from membrane.operations.replay.rehearsal import Rehearsal
from tests.graphs.research.stages import BROKE, QUESTION, answer, notes, objections, tasks


def ask(desk):
    return desk.submit("research", {"text": QUESTION})


def endless(each=1):
    numbers = itertools.count(100)
    return lambda prompt: tasks(*(f"box {next(numbers)}" for _ in range(each)))


def replays_the_same(desk):
    real = desk._services
    with Rehearsal.of(real, real.home) as rehearsal:
        return [(r.now == r.was, r.lacking, r.reworded) == (True, "", False) for r in rehearsal.replay(real.db.cases())]


@pytest.mark.parametrize(
    ("order", "read"), [([3, 1, 2], "cab"), ([3, 1], "abc"), ([3, 3, 1], "abc"), ([4, 3, 2, 1], "abc")]
)
def test_code_removes_duplicates_and_takes_only_a_true_reordering(small_shop, stock, model, order, read):
    model.script |= {
        "plan": [tasks("box a", "A box!", QUESTION.upper(), "box b", "box c"), tasks("box c", "box a")],
        "reorder": [{"order": order}],
    }
    with stock(small_shop, parallel=1).open(model=model) as desk:
        assert ask(desk).status == "needs_approval"
    assert model.tasks_read == [QUESTION, *(f"box {letter}" for letter in read)]


def test_a_planner_cannot_name_another_stages_tool(small_desk, model):
    model.script["plan"] = [
        {"tasks": [{"tool": tool, "query": "box"} for tool in ("write_note", "remember", "research")]}
    ]
    ask(small_desk)
    assert model.tasks_read == [QUESTION]


def test_readers_run_at_once_up_to_the_cap(shop, stock, model):
    together = threading.Barrier(2, timeout=30)

    def read(prompt):
        if "Task: box" in prompt:
            together.wait()
        return notes(BROKE)

    model.script |= {"plan": [tasks("box a", "box b", "box c", "box d")], "read": read}
    with stock(shop, parallel=2).open(model=model) as desk:
        assert ask(desk).status == "needs_approval"
        assert replays_the_same(desk) == [True]
    assert " ".join(model.stages) == "read plan reorder read read plan read read plan write critique"


def test_an_endless_planner_stops_at_the_budget_with_a_partial_draft_that_can_be_taken(shop, stock, model):
    model.script |= {
        "plan": endless(5),
        "critique": [objections(1)],
        "revise": [answer(("Boxes.", 1), remember=["Hm."])],
    }
    with stock(shop, budget={"steps": 8}).open(model=model) as desk:
        case = ask(desk)
        assert (case.status, case.reason) == ("surrendered", "out_of_steps")
        assert " ".join(model.stages) == "read plan reorder read read write critique revise"
        assert case.result["open_questions"] == [f"Not looked into: box {n}" for n in (102, 103, 104)]
        assert "The budget ran out" in case.result["text"]
        with pytest.raises(DecisionError, match="set keep to all"):
            desk.answer(case.id, keep="some")

        assert desk.answer(case.id, keep="draft").status == "needs_approval"
        assert desk.approve(case.id).status == "completed"
        assert (shop.folder / "drafts" / f"{case.id}.md").read_text() == case.result["text"]
        assert (len(model.calls), desk.store.search(())) == (8, [])
        assert replays_the_same(desk) == [True, True]


def test_more_budget_goes_on_from_what_was_read(shop, stock, model):
    model.script["plan"] = [tasks("box a", "box b", "box c")]
    with stock(shop, budget={"steps": 7}).open(model=model) as desk:
        case = ask(desk)
        assert case.status == "surrendered"
        case = desk.retry(case.id)
        assert (case.status, case.result["open_questions"], case.result["remarks"]) == ("needs_approval", [], [])
        assert sorted(model.tasks_read) == [QUESTION, "box a", "box b", "box c"]
        assert replays_the_same(desk) == [True, True]


def test_a_budget_of_tokens_covers_the_writer_too(small_shop, stock, model):
    with stock(small_shop, budget={"tokens": 20}).open(model=model) as desk:
        case = ask(desk)
    assert (case.status, case.reason, model.stages) == ("surrendered", "out_of_tokens", ["read"])
    assert BROKE in case.result["text"]


def test_the_planners_prompt_stops_growing(small_shop, stock, model):
    model.script["plan"] = endless()
    with stock(small_shop, budget={"steps": 83}).open(model=model) as desk:
        assert ask(desk).reason == "out_of_steps"
    sizes = [len(prompt) for prompt in model.asked("plan")]
    assert (len(sizes), sizes[39]) == (40, sizes[10])
    assert max(sizes) < 2 * sizes[3]


@pytest.mark.parametrize("stage", ["plan", "critique"])
def test_after_an_outage_no_answer_is_paid_for_twice(desk, model, stage):
    model.script[stage] = [ConnectionError("down")]
    assert (ask(desk).status, ask(desk).status) == ("running", "needs_approval")
    assert sorted(model.stages) == sorted(["read", "plan", "write", "critique", stage])
    assert replays_the_same(desk) == [True]


def test_one_readers_outage_keeps_the_others_answers(desk, model):
    down = [ConnectionError("down")]
    model.script |= {
        "plan": [tasks("box a", "box b", "box c")],
        "read": lambda prompt: down.pop() if down and "Task: box a" in prompt else notes(BROKE),
    }
    assert ask(desk).reason == "outage"
    assert [case.status for case in desk.sweep()] == ["needs_approval"]
    assert sorted(model.tasks_read) == [QUESTION, "box a", "box a", "box b", "box c"]


def test_a_call_that_was_lost_in_a_crash_still_counts(shop, stock, model):
    def crash(prompt):
        raise KeyboardInterrupt

    model.script["read"] = crash
    with stock(shop, budget={"steps": 5}).open(model=model) as desk:
        for _ in range(2):
            with pytest.raises(KeyboardInterrupt):
                ask(desk)
        assert (ask(desk).reason, len(model.calls)) == ("out_of_steps", 2)


def test_a_replay_needs_neither_the_folder_nor_a_model(small_shop, stock):
    with stock(small_shop).open() as desk:
        ask(desk)
        (small_shop.folder / "library").rename(small_shop.folder / "gone")
        assert replays_the_same(desk) == [True]
