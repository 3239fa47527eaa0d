import json

import pytest
from langchain_core.messages import AIMessage

from membrane.errors import ConfigError, DecisionError
from tests.graphs.research.stages import BROKE, COSTS, QUESTION, answer, notes, objections, tasks

PROSE = AIMessage("Certainly! Here is an essay.")


def ask(desk, text=QUESTION):
    return desk.submit("research", {"text": text})


def claims(case):
    return [(claim["text"], claim["flaw"], claim["checked"]) for claim in case.result["claims"]]


def test_a_cited_draft_waits_for_a_person_even_at_auto_and_is_saved_once_approved(shop, desk, model):
    model.script |= {
        "read": [notes(BROKE), notes(COSTS)],
        "plan": [tasks("price of a double box")],
        "write": [answer(("Single boxes break them.", 1), ("A second box is cheap.", 2), open_questions=["How many?"])],
    }
    case = ask(desk)
    assert (case.status, case.reason) == ("needs_approval", "draft_ready")
    assert model.stages == ["read", "plan", "read", "plan", "write", "critique"]
    assert case.result["text"].split("\n\n")[1:] == [
        "- Single boxes break them. [1]\n- A second box is cheap. [2]",
        "## Open questions",
        "- How many?",
        "## Sources",
        f'1. carriers.md: "{BROKE}"\n2. packing.html: "{COSTS}"\n',
    ]
    assert not (shop.folder / "drafts").exists()

    assert desk.approve(case.id).status == ask(desk).status == "completed"
    assert (shop.folder / "drafts" / f"{case.id}.md").read_text() == case.result["text"]
    assert len(model.calls) == 6


def test_a_rejected_draft_is_neither_saved_nor_remembered(shop, desk, model):
    model.script["write"] = [answer(("Boxes.", 1), remember=["Use two boxes."])]
    assert desk.reject(ask(desk).id, reason="Thin.").status == "denied"
    assert ((shop.folder / "drafts").exists(), desk.store.search(())) == (False, [])


def test_an_invented_quote_never_reaches_the_writer(small_desk, model):
    model.script["read"] = [notes("The post was to blame.", BROKE)]
    case = ask(small_desk)
    assert "to blame" not in model.asked("write")[0] + case.result["text"]
    assert case.result["remarks"] == ["Notes dropped, since their quote is not in the passages: 1."]


def test_with_no_true_quote_there_is_no_claim(small_desk, model):
    model.script["read"] = [notes("The post was to blame.")]
    case = ask(small_desk)
    assert (model.stages, claims(case)) == (["read", "plan"], [])
    assert case.result["open_questions"] == [f"{QUESTION} (No quote that the reader gave is in the passages.)"]


def test_there_is_one_critique_and_one_revision_and_what_stays_in_doubt_is_marked(desk, model):
    model.script |= {
        "write": [answer(("Good.", 1), ("Stubborn.", 1), ("Too much.", 1))],
        "critique": [objections(2, 3)],
        "revise": [answer(("Good.", 1), ("Stubborn.", 1), ("Less.", 1), ("Made up.", 7))],
    }
    case = ask(desk)
    assert model.stages[2:] == ["write", "critique", "revise"]
    assert case.result["text"].split("\n\n")[1].splitlines() == [
        "- Good. [1]",
        "- Stubborn. [1] **UNSUPPORTED: The quote says less.**",
        "- Less. [1] *(not checked)*",
        "- Made up. **UNSUPPORTED: It cites no note that exists.**",
    ]


@pytest.mark.parametrize(
    ("script", "claim", "remark"),
    [
        ({"plan": [PROSE]}, ("Single boxes break them.", "", True), "Planning failed."),
        ({"write": [PROSE]}, (f"So: {BROKE}", "", True), "These are the reader's notes"),
        ({"critique": [PROSE]}, ("Single boxes break them.", "", False), "There was no critique."),
        (
            {"critique": [objections(1)], "revise": [PROSE]},
            ("Single boxes break them.", "The quote says less.", True),
            "There was no revision.",
        ),
    ],
)
def test_a_stage_whose_answer_is_unusable_is_named_in_the_draft(small_desk, model, script, claim, remark):
    model.script |= script
    case = ask(small_desk)
    assert claims(case) == [claim]
    assert case.result["remarks"][0].startswith(remark)


def test_with_no_chat_model_it_gives_the_best_passages_and_says_that_this_is_all(shop, stock):
    (stock(shop).folder / "library" / "plan.docx").write_bytes(b"PK")
    with shop.open() as desk:
        case = ask(desk)
        assert (case.status, case.reason, desk.card(case.id).effects) == ("completed", "passages_only", [])
        assert "only the passages" in case.detail
        assert (case.result["passages"][0]["source"], BROKE in case.result["text"]) == ("carriers.md", True)
        assert "hours.txt" not in json.dumps(case.result)
        assert "Not read: plan.docx." in case.result["text"]
        assert ask(desk, "Quantum chromodynamics").result["text"].startswith("No passage matches.")


def test_the_same_question_is_a_new_case_only_once_a_file_has_changed(small_shop, small_desk, model):
    first = ask(small_desk)
    assert ask(small_desk).id == first.id
    (small_shop.folder / "library" / "hours.txt").write_text("Lanterns break when they are thrown.")
    assert ask(small_desk).id != first.id
    assert "thrown" in model.asked("read")[-1]


def test_a_folder_with_nothing_to_read_goes_to_a_person_who_can_mend_it(small_shop, model):
    (folder := small_shop.folder / "scans").mkdir()
    (folder / "empty.txt").touch()
    with small_shop.open(model=model, sources=folder) as desk:
        case = ask(desk)
        assert (case.status, case.reason, "empty.txt" in case.detail) == ("needs_review", "no_sources", True)
        with pytest.raises(DecisionError, match="no draft yet"):
            desk.answer(case.id, keep="all")
    (folder / "empty.txt").write_text(BROKE)
    with small_shop.open(model=model) as desk:
        assert desk.retry(case.id).status == "needs_approval"


def test_a_question_that_is_too_long_reaches_no_model(small_desk, model):
    assert (ask(small_desk, "Why? " * 5000).reason, model.calls) == ("too_long", [])


def test_each_stage_has_its_own_tools(small_desk):
    definition = small_desk._services.definition("research")
    powers = {name: definition.powers[node.runnable.func] for name, node in definition.builder.nodes.items()}
    assert {name: set(power.tools) for name, power in powers.items() if power.role == "model"} == {
        "read": {"search_sources", "search_memory", "write_note"},
        "plan": set(),
        "reorder": set(),
        "write": {"read_note"},
        "critique": set(),
        "revise": {"read_note"},
    }


WEB = """
def build(kit):
    @kit.tool(scope=lambda requester, query: "rival" not in query)
    def web(query: str):
        'Searches the web.'
        if query == "down":
            raise RuntimeError("401 for key sk-the-operators-own")
        return [{"source": "https://glass.example/a", "text": "Glass cracks below freezing."}]
"""


def test_a_users_tool_is_cited_like_a_document_and_its_failure_is_an_open_question(small_shop, stock, model):
    (stock(small_shop, tools=["web.py:build"]).folder / "web.py").write_text(WEB)
    small_shop.environ["OPENAI_API_KEY"] = "sk-the-operators-own"
    model.script |= {
        "plan": [tasks("frost", "down", "rival prices", tool="web")],
        "read": [notes(), notes("cracks below freezing")],
    }
    with small_shop.open(model=model) as desk:
        case = ask(desk)
    assert "web: Searches the web." in model.asked("plan")[0]
    assert '1. https://glass.example/a: "Glass cracks below freezing."' in case.result["text"]
    _, down, refused = case.result["open_questions"]
    assert (down, "may not be used" in refused) == ("down (web failed: 401 for key [secret])", True)


def test_a_users_tool_must_only_search(small_shop, stock):
    (stock(small_shop, tools=["web.py:build"]).folder / "web.py").write_text(WEB.replace("query: str", "url"))
    with small_shop.open() as desk, pytest.raises(ConfigError, match="take a `query`"):
        ask(desk)


def test_notes_are_files_of_the_case_and_a_changed_one_is_not_believed(small_shop, small_desk, model):
    def meddle(prompt):
        (note,) = small_shop.folder.glob(".membrane/workspaces/*/001-why-do-lanterns-arrive-broken.json")
        note.write_text(note.read_text().replace("four", "forty"))
        return tasks()

    model.script["plan"] = meddle
    case = ask(small_desk)
    assert (case.status, "has been changed" in case.detail) == ("running", True)
    assert [path.name for path in small_shop.folder.glob(".membrane/workspaces/*")] == [case.id]
    (case,) = small_desk.sweep()
    assert (case.status, BROKE in case.result["text"]) == ("needs_approval", True)


def test_a_fork_with_a_forged_quote_stores_nothing(small_shop, small_desk, model):
    case, graph = ask(small_desk), small_desk.graph("research")
    step = next(s for s in graph.get_state_history({"configurable": {"thread_id": case.id}}) if s.next == ("deliver",))
    story, forged = small_desk.events(case.id), json.loads(json.dumps(step.values["draft"]).replace("four", "forty"))
    assert graph.invoke(None, graph.update_state(step.config, {"draft": forged}))["what_if"]
    assert small_desk.events(case.id) == story
    small_desk.approve(case.id)
    assert BROKE in (small_shop.folder / "drafts" / f"{case.id}.md").read_text()


def test_a_fork_that_reads_anew_writes_no_file(small_shop, small_desk, model):
    case, graph = ask(small_desk), small_desk.graph("research")
    step = next(s for s in graph.get_state_history({"configurable": {"thread_id": case.id}}) if s.next == ("read",))
    model.script["read"] = [notes(COSTS)]
    fork = graph.update_state(step.config, {"queue": tasks("double box")["tasks"]})
    assert COSTS in graph.invoke(None, fork)["summary"]["result"]["text"]
    assert len(list(small_shop.folder.glob(".membrane/workspaces/*/*"))) == 1
