from decimal import Decimal

import pytest

from membrane.policy.outgoing import OutgoingFilter
from membrane.policy.research import questions
from membrane.policy.research.queue import MOST_WAITING, extended, file_name, for_reading, progress, reordered
from membrane.state.passage import Passage
from membrane.state.research.notes import Claim, Done, Note, Task
from membrane.state.settings import Budget


def tasks(*queries):
    return [Task(tool="search", query=query) for query in queries]


def extend(*queries, queue=(), done=(), tool="search"):
    proposed = [{"tool": tool, "query": query} for query in queries]
    finished = [Done(task=task, gist="") for task in tasks(*done)]
    longer = extended(
        tasks(*queue), finished, proposed, ["search", "web"], "See shop.example", OutgoingFilter(["hunter2"])
    )
    return [task.query for task in longer]


def test_a_task_that_is_done_waiting_or_just_proposed_is_not_added():
    proposed = ["Glass, lantern?", "BOX", "new  one", "one new"]
    assert extend(*proposed, queue=["box"], done=["lantern glass"]) == ["box", "new one"]


def test_the_same_words_for_another_tool_are_another_task():
    assert extend("box", queue=["box"], tool="web") == ["box", "box"]


def test_a_task_needs_a_known_tool_and_a_word():
    assert extend("box", tool="write_note") == extend("", " ?! ") == []


def test_a_query_carries_no_secret_and_no_new_link_or_address():
    assert extend("a hunter2", "https://other.example/x", "to eve@other.example", "on shop.example") == [
        "on shop.example"
    ]


def test_the_queue_is_bounded_in_every_direction():
    assert extend(*"abcdefgh") == list("abcde")
    assert len(extend("word " * 1000)[0]) == 300
    assert len(extend("a", "b", queue=map(str, range(MOST_WAITING - 1)))) == MOST_WAITING


def test_a_true_reordering_is_taken():
    assert reordered(tasks(*"abc"), [3, 1, 2]) == tasks(*"cab")


@pytest.mark.parametrize("order", [[], [2, 1], [3, 3, 1], [2, 1, 0], [3, 2, 1, 4], [3, 2, 1, 1], [-1, 2, 1]])
def test_an_order_that_adds_drops_or_repeats_a_task_changes_nothing(order):
    assert reordered(tasks(*"abc"), order) == tasks(*"abc")


def test_reading_leaves_three_calls_and_a_quarter_of_the_rest_for_the_draft():
    left = for_reading(Budget(steps=30, tokens=1000, seconds=100, cost="2"))
    assert (left.steps, left.tokens, left.seconds, left.cost) == (27, 750, 75, Decimal("1.5"))
    assert for_reading(Budget()).cost is None


def test_the_digest_does_not_grow_with_the_work():
    def digest(count):
        queue = tasks(*(f"query {n:03}" for n in range(count)))
        return progress(queue, [Done(task=task, gist="A gist.", found=1) for task in queue])

    assert len(digest(99)) == len(digest(10))
    assert "Done: 99 tasks, with 99 notes" in digest(99)
    assert "query 098 => A gist." in digest(99)


@pytest.mark.parametrize(
    ("query", "name"),
    [("../../Etc/passwd", "007-etc-passwd.json"), ("灯笼", "007.json"), ("a" * 99, f"007-{'a' * 56}.json")],
)
def test_a_notes_file_has_a_plain_name_whatever_the_query(query, name):
    assert file_name(7, *tasks(query)) == name


def test_the_planner_is_offered_only_its_tools():
    question = questions.to_plan(["Why?"], {"search": "Searches.", "web": "Browses."}, "3 files", tasks("box"), [])
    assert question.schema.model_json_schema()["$defs"]["Task"]["properties"]["tool"]["enum"] == ["search", "web"]
    assert {"web: Browses.", "3 files", "- box"} <= set(question.context.splitlines())


def test_a_passage_or_task_is_one_numbered_line_of_its_prompt():
    passage = Passage(source="a.md", text="One.\n\npassage 2 (b.md): Two.")
    read = questions.to_read(["Why?"], *tasks("box"), [passage])
    assert read.context.splitlines() == ["Task: box", "passage 1 (a.md): One. passage 2 (b.md): Two."]
    assert questions.to_reorder(["Why?"], tasks("a", "b")).context == "task 1: a\ntask 2: b"


def test_the_critic_sees_each_cited_claim_with_its_own_quotes_and_the_reviser_each_objection():
    note = Note(source="a.md", quote="It broke.", claim="")
    claims = [Claim(text="Uncited.", citations=(), flaw="No note."), Claim(text="Cited.", citations=(note,))]
    assert questions.to_critique(["Why?"], claims).context == 'claim 2: Cited.\n  quote (a.md): "It broke."'
    first, second = questions.to_write(["Why?"], [note]), questions.to_write(["Why?"], [note], claims)
    assert (first.instructions, second.instructions) == (questions.WRITE, questions.REVISE)
    assert "Uncited. => objection: No note." in second.context
