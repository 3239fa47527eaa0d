import pytest

from membrane.judges.embedded import minilm
from tests.graphs.research.stages import BROKE, DOCUMENTS, QUESTION, Stages, answer

GLASS, HOURS = "Glass goes in two boxes.", "The warehouse shuts on Sundays.\x1b[2J"


@pytest.fixture(autouse=True)
def library(small_shop):
    (folder := small_shop.folder / "library").mkdir()
    for name, text in DOCUMENTS.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def drafted(small_shop, library):
    model = Stages(script={"write": [answer(("Single boxes break them.", 1), remember=[GLASS, HOURS])]})
    with small_shop.open(model=model, sources=library) as desk:
        return desk.submit("research", {"text": QUESTION})


def test_with_no_model_it_prints_passages_and_says_that_this_is_all(membrane):
    done = membrane("run", "research", "--text", QUESTION, "--sources", "library")
    assert done.status == 0
    assert all(part in done.out for part in ("only the passages", "1. carriers.md", BROKE))


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ((), "Give --sources DIR"),
        (("--sources", "x"), "There is no folder"),
        (("--sources", "library/hours.txt"), "is not a folder"),
    ],
)
def test_a_wrong_folder_is_a_wrong_call(membrane, options, told):
    done = membrane("run", "research", "--text", QUESTION, *options)
    assert (done.status, told in done.err, membrane("cases", "--json").lines) == (2, True, [])


def test_a_draft_is_shown_approved_and_replayed_with_no_folder_and_no_model(membrane, small_shop, drafted):
    assert f'1. carriers.md: "{BROKE}"' in membrane("show", drafted.id).out
    assert membrane("inbox", "approve", drafted.id, "--json").lines[0]["status"] == "completed"
    assert (small_shop.folder / "drafts" / f"{drafted.id}.md").exists()
    replayed = membrane("replay", "--check")
    assert (replayed.status, "Decisions: 1. Changed: 0." in replayed.err) == (0, True)


def test_memory_is_listed_searched_and_deleted(membrane, drafted, monkeypatch):
    assert "Nothing is remembered" in membrane("memory", "search", "glass").out
    membrane("inbox", "approve", drafted.id, "--by", "ann")
    listed = membrane("memory", "list", "--graph", "research", "--owner", "The Owner").out
    assert [part in listed for part in (GLASS, drafted.id, "ann", "\x1b")] == [True, True, True, False]
    assert membrane("memory", "list", "--owner", "ada", "--json").lines == []
    assert "There is no graph" in membrane("memory", "list", "--graph", "reserch").err

    (best,) = membrane("memory", "search", "packing fragile things", "--limit", "1", "--json").lines
    assert (best["text"], best["case"], best["by"]) == (GLASS, drafted.id, "ann")
    assert [membrane("memory", "delete", best["id"]).status for _ in range(2)] == [0, 2]
    assert [entry["text"] for entry in membrane("memory", "list", "--json").lines] == [HOURS]

    monkeypatch.setattr(minilm, "_load_or_warn", lambda cache: None)
    assert "needs the embedded model" in membrane("memory", "search", "glass").err
