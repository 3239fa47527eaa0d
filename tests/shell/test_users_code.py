"""Whatever a user's steps and tools do by mistake, nothing happens without a grant and no case is stranded."""

import pytest
from langgraph.types import Command

from membrane import InputError

ASK = {"id": "t-1", "email": "ada@example.com", "text": "Please."}
THREAD = {"configurable": {"thread_id": "t"}}
GRAPH = """
from pathlib import Path
from langgraph.types import interrupt
from membrane.kit import Action, CaseState, Outage

def did(what):
    with Path(__file__).with_name("log").open("a") as log:
        print(what, file=log)

def plain(function):
    def pay():
        return function()
    return pay

class State(CaseState, total=False):
    count: int

def build(kit):
    @kit.tool(scope=lambda requester, **_: True, tier=1)
    def tag(name):
        did("tag")
        return {"ticket": Path(__file__).with_name("log").stat().st_size}

    @kit.action(tier=2, precondition=lambda requester: True)
    @plain
    def pay():
        did("pay")

    def think(run):
        return {}

    def draft(run):
        approval = False
        return run.propose(Action(name="pay", tool="pay", args={}, text="Pay"), needs_approval=approval)

    graph = kit.graph(State)
    graph.add_node("think", kit.step(think))
    graph.add_node("draft", kit.step(draft, tools=[tag]))
    graph.add_edge("think", "draft")
    return kit.add_gate_and_act(graph, start="think", drafts=["draft"])
"""
TAGS = ("approval = False", 'approval = bool(run.observe("tag", name="a"))')


@pytest.fixture
def mine(shop):
    opened = []

    def mine(*changes):
        source = GRAPH
        for old, new in zip(changes[::2], changes[1::2], strict=True):
            assert old in source
            source = source.replace(old, new)
        (shop.folder / "mine.py").write_text(source)
        (shop.folder / "log").write_text("")
        shop.configure(graphs={"mine": "mine.py:build"})
        opened.append(desk := shop.open())
        return desk, lambda: (shop.folder / "log").read_text().split()

    yield mine
    for desk in opened:
        desk.close()


def test_a_steps_own_question_waits_in_the_inbox_and_only_a_person_answers_it(mine):
    desk, done = mine("return {}", 'return {} if interrupt("Go on?") else run.refer("No.")')
    case = desk.submit("mine", ASK)
    assert (desk.sweep(), desk.submit("mine", ASK), desk.inbox(), done()) == ([], case, [case], [])
    assert "Go on?" in case.detail
    assert (desk.retry(case.id).reason, done()) == ("interrupted", [])

    answered = desk.graph("mine").invoke(Command(resume=True), {"configurable": {"thread_id": case.id}})
    assert (answered["status"], done()) == ("completed", ["pay"])


def test_a_case_that_waits_at_such_a_question_can_be_rejected(mine):
    desk, done = mine("return {}", 'return {} if interrupt("Go on?") else {}')
    assert (desk.reject(desk.submit("mine", ASK).id).status, done()) == ("denied", [])


@pytest.mark.parametrize(
    ("change", "status", "did"),
    [
        (("    def pay():\n        did", "    async def pay():\n        did"), "completed", ["pay"]),
        (("lambda requester: True", "lambda requester: __import__('asyncio').sleep(0, False)"), "needs_review", []),
    ],
)
def test_async_code_behind_a_plain_function_is_awaited(mine, change, status, did):
    desk, done = mine(*change)
    case = desk.submit("mine", ASK)
    assert (case.status, done()) == (status, did)


def test_a_tool_that_changes_something_runs_once_through_approval_replays_and_what_ifs(mine):
    desk, done = mine(*TAGS)
    graph = desk.graph("mine")
    case = graph.invoke(ASK, THREAD)["case"]
    (step,) = (step for step in graph.get_state_history(THREAD) if step.next == ("draft",))
    assert desk.approve(case).status == "completed"
    graph.invoke(None, step.config)
    assert graph.invoke(None, graph.update_state(step.config, {"count": 1}))["what_if"]
    assert done() == ["tag", "pay"]


def test_a_what_if_does_not_make_a_call_that_the_case_never_made(mine):
    desk, done = mine(*TAGS)
    graph = desk.graph("mine")
    graph.invoke(ASK, THREAD, interrupt_before=["draft"])
    assert graph.invoke(None, graph.update_state(THREAD, {"count": 1}))["what_if"]
    assert done() == []


def test_a_call_that_may_have_run_is_repeated_only_once_a_person_says_so(mine, shop):
    shop.configure(sweep={"retries": 0})
    desk, done = mine(*TAGS, 'did("tag")', 'did("tag"); raise KeyboardInterrupt')
    with pytest.raises(KeyboardInterrupt):
        desk.submit("mine", ASK)
    (case,) = desk.sweep()
    assert (case.status, "may have run" in case.detail, done()) == ("needs_review", True, ["tag"])
    with pytest.raises(KeyboardInterrupt):
        desk.retry(case.id)
    assert done() == ["tag", "tag"]


CYCLE = (
    *("return {}", 'did("think"); return {"count": (run.state.get("count") or 0) + 1}'),
    'graph.add_edge("think", "draft")',
    'graph.add_conditional_edges("think", lambda state: "think" if state["count"] < 15 else "draft")',
)


def test_a_cycle_surrenders_at_its_bound_and_a_retry_doubles_that(mine, shop):
    shop.configure(budget={"graph_steps": 10})
    desk, done = mine(*CYCLE)
    assert desk.graph("mine").invoke(ASK, THREAD)["status"] == "surrendered"
    assert (desk.sweep(), len(done()), "think" in desk.case("t-1").detail) == ([], 10, True)
    assert desk.retry("t-1").status == "completed"


def test_an_endless_cycle_is_bounded_with_no_setting(mine):
    desk, done = mine(*CYCLE, "< 15", "< 1000")
    assert (desk.submit("mine", ASK).status, len(done())) == ("surrendered", 200)


@pytest.mark.parametrize("about", [{"plan": "gold"}, {"order": 17}, {"status": "vip"}, {"child": "Tim"}])
def test_public_fields_of_a_graphs_own_break_no_listing(mine, about):
    desk, _ = mine("kit.graph(State)", f"kit.graph(State, about=lambda request: {about!r})")
    case = desk.submit("mine", ASK)
    assert (case.status, case.extra, case.line()["extra"]) == ("completed", about, about)
    assert (list(desk.cases()), desk.inbox()) == ([case], [])


def test_a_steps_own_database_error_stops_only_its_case(mine):
    desk, _ = mine("return {}", 'return __import__("sqlite3").connect(":memory:").execute("SELECT * FROM nothing")')
    assert desk.submit("mine", ASK).reason == "error"


def test_a_key_of_an_earlier_pass_is_absent_and_not_none_when_the_graph_starts_again(mine):
    counts = ("return {}", 'return {"count": run.state.get("count", 0) + 1}')
    desk, _ = mine(*counts, "approval = False", 'return run.refer(str(run.state["count"]))')
    case = desk.submit("mine", ASK)
    assert (case.detail, desk.retry(case.id).detail) == ("1", "1")


def test_a_step_that_returns_a_command_is_told_to_use_an_edge(mine):
    desk, done = mine("return {}", 'from langgraph.types import Command; return Command(goto="act")')
    assert ("route with an edge" in desk.submit("mine", ASK).detail, done()) == (True, [])


def test_an_about_that_fails_refuses_its_request_and_names_itself(mine):
    desk, _ = mine("kit.graph(State)", "kit.graph(State, about=lambda request: 1 / 0)")
    with pytest.raises(InputError, match="`about` failed on it, with ZeroDivisionError"):
        desk.submit("mine", ASK)
