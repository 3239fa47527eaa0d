"""The guide's example, as a user would register it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from membrane import ConfigError

EXAMPLE = Path(__file__).parents[2] / "examples/trials/trials.py"
ASK = {"id": "t-1", "email": "ada@example.com", "text": "Could I have another week to try it?"}
EXTEND = {"label": "extend", "evidence": 1}
THREAD = {"configurable": {"thread_id": "t"}}


@pytest.fixture
def shop(shop):
    shutil.copy(EXAMPLE, shop.folder)
    shop.configure(graphs={"trials": "trials.py:build"})
    return shop


def extensions(shop):
    with closing(sqlite3.connect(shop.folder / "trials.db")) as db:
        return db.execute("SELECT email, days FROM extensions").fetchall()


def test_it_waits_for_a_person_and_then_acts_once(shop, desk, model):
    model.replies += [EXTEND, EXTEND]
    first, second = desk.submit("trials", ASK), desk.submit("trials", ASK | {"id": "t-2"})
    assert (first.status, first.reason, first.clause) == ("needs_approval", "irreversible", "extend")
    assert desk.approve(first.id).status == "completed"
    assert "extended before" in desk.approve(second.id).detail  # Its fact was read again.
    assert desk.reject(second.id).status == "denied"
    assert extensions(shop) == [("ada@example.com", 14)]


def test_a_person_answers_in_place_of_a_judge_that_is_caught_out(shop, desk, model):
    model.replies.append(EXTEND | {"evidence": 9})
    case = desk.submit("trials", ASK)
    assert case.reason == "bad_evidence"
    assert desk.approve(desk.answer(case.id, clause="extend").id).status == "completed"


def test_it_shows_in_run_the_inbox_the_surface_and_the_metrics(small_shop):
    shutil.copy(EXAMPLE, small_shop.folder)
    small_shop.configure(graphs={"trials": "trials.py:build"})
    (case,) = small_shop.command("run", "trials", "--text", ASK["text"], "--email", ASK["email"])
    assert (case["suggestions"][0], small_shop.command("inbox", "list")) == ("extend", [case])
    assert small_shop.command("surface", "trials")[0]["models"]["judge"]["tools"] == {
        "days_added": 0,
        "extend_trial": 3,
    }
    assert small_shop.command("metrics", "--graph", "trials")[0]["intervention"] == {"count": 1, "of": 1}


def test_a_langchain_tool_can_be_wrapped_and_is_held_to_its_scope(small_shop, model):
    source = EXAMPLE.read_text().replace("import sqlite3", "import sqlite3\nfrom langchain_core.tools import tool")
    source = source.replace(
        "    def days_added(email):", '    @tool(description="Days")\n    def days_added(email: str):'
    )
    (small_shop.folder / "fair.py").write_text(source)
    (small_shop.folder / "nosy.py").write_text(source.replace("email=run.requester", 'email="bob@example.com"'))
    small_shop.configure(graphs={"fair": "fair.py:build", "nosy": "nosy.py:build"})
    model.replies += [EXTEND, EXTEND]
    with small_shop.open(model=model) as desk:
        assert desk.submit("fair", ASK).status == "needs_approval"
        nosy = desk.submit("nosy", ASK)
        assert nosy.status == "needs_review" and "refusal" in [event.kind for event in desk.events(nosy.id)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def build(kit):\n    1 / 0", "line 2, can't be built. ZeroDivision"),
        ("def build(kit): pass", "never calls"),
        ("", "no attribute"),
    ],
)
def test_a_graph_that_cannot_be_built_says_why(small_shop, source, message):
    (small_shop.folder / "mine.py").write_text(f"{source}\n")
    small_shop.configure(graphs={"mine": "mine.py:build"})
    with small_shop.open() as desk, pytest.raises(ConfigError, match=message):
        desk.prepare("mine")


def test_the_guide_shows_the_example_whole():
    source = EXAMPLE.read_text()
    assert source in (EXAMPLE.parents[2] / "docs/guides/own-graph.md").read_text() and source.count("\n") < 60


MINE = """
import operator
from typing import Annotated
from langgraph.graph import END
from membrane.kit import Action, CaseState, Declined, Money

class State(CaseState, total=False):
    note: str

def build(kit):
    @kit.action(tier=2, precondition=lambda requester, **_: True)
    def first(email):
        pass

    @kit.action(tier=2, precondition=lambda requester, **_: True)
    def second():
        pass

    def draft(run):
        one = Action(name="one", tool="first", args={"email": run.requester}, text="One", money=None)
        return run.propose(one, Action(name="two", tool="second", args={}, text="Two"))

    graph = kit.graph(State)
    graph.add_node("draft", kit.step(draft))
    return kit.add_gate_and_act(graph, start="draft", drafts=["draft"])
"""


def mine(shop, old, new):
    assert old in MINE
    (shop.folder / "mine.py").write_text(MINE.replace(old, new, 1))
    shop.configure(graphs={"mine": "mine.py:build"}, sweep={"retries": 0})
    return shop.open()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tier=2", "tier=4", "must be 2 or 3"),
        ("note: str", "note: Annotated[set, operator.or_]", "make it a list"),
        ("kit.step(draft)", "draft", "not made with kit.step"),
        ('drafts=["draft"]', "drafts=[]", "draft needs one edge"),
    ],
)
def test_a_mistake_that_would_pass_for_success_is_refused_when_it_is_built(small_shop, old, new, message):
    with mine(small_shop, old, new) as desk, pytest.raises(ConfigError, match=message):
        desk.prepare("mine")


@pytest.mark.parametrize(
    ("old", "new", "why", "begun"),
    [
        ("pass", 'raise Declined("No.")', '"One" failed', ["one"]),
        ("money=None", 'money=Money.of("5", "USD")', "Only a person may grant", []),
        ('tool="first"', 'tool="frist"', "not declared with kit.action", []),
        ('{"email"', '{"mail"', "no argument 'mail'", []),
        ("return run.propose(", 'return {"oops": 1} | run.propose(', "'oops'", []),
        (
            '    return kit.add_gate_and_act(graph, start="draft", drafts=["draft"])',
            '    graph.add_edge("draft", END)\n    return kit.add_gate_and_act(graph, start="draft", drafts=[])',
            "lead to END",
            [],
        ),
    ],
)
def test_any_other_mistake_ends_with_a_person_and_does_nothing_more(small_shop, old, new, why, begun):
    with mine(small_shop, old, new) as desk:
        case = desk.submit("mine", ASK)
        assert (desk.inbox(), why in case.detail) == ([case], True)
        assert [effect.action.name for effect in desk.card(case.id).effects] == begun


def test_a_case_whose_graph_is_gone_stops_no_sweep_and_can_be_dismissed(small_shop):
    with mine(small_shop, "pass", "pass") as desk:
        desk.pause()
        case = desk.submit("mine", ASK)
    del small_shop.config["graphs"]
    small_shop.configure()
    with small_shop.open() as desk:
        assert "no graph 'mine'" in desk.resume()[0].detail
        assert desk.dismiss(case.id).status == "ignored"
