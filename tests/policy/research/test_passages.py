import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.passages import PASSAGE, cut
from membrane.policy.research.passages import notes_in, passages_in
from membrane.state.passage import Passage
from membrane.state.research.notes import Note

RULES = Passage(source="rules.md", text="# Yard\n\nVans are **not** allowed to park here. It’s 2.4% of the yard.")
HOURS = Passage(source="hours.txt", text="仓库周一至周五开放。访客请在侧门登记。谢谢。")


def texts(text):
    return [passage.text for passage in cut("a", text)]


def notes(*quotes, passage=1):
    return notes_in(
        {"notes": [{"passage": passage, "quote": q, "claim": " A\nclaim. "} for q in quotes]}, [RULES, HOURS]
    )


def test_a_passage_ends_with_a_sentence():
    assert texts("Ten chars. " * 100) == [("Ten chars. " * 63).strip(), ("Ten chars. " * 37).strip()]


def test_wrapped_lines_are_joined_and_headings_items_and_rows_are_not():
    (text,) = texts("# Title\nOne\nline.\n- an item\n2. another\n| a | 1 |\n\n\nEnd")
    assert text.split("\n\n") == ["# Title", "One line.", "- an item", "2. another", "| a | 1 |", "End"]


def test_an_endless_sentence_is_cut_between_words_and_an_endless_word_anywhere():
    assert {word for text in texts("lantern " * 500) for word in text.split()} == {"lantern"}
    assert [len(text) for text in texts("x" * 1500)] == [700, 700, 100]


@given(st.lists(st.sampled_from(["a", "word " * 60, "x" * 699, ". ", "。", "\n", "\n\n", "\n- ", "# ", "7", " "])))
def test_cutting_loses_nothing_and_keeps_to_the_size(parts):
    found = texts("".join(parts))
    assert "".join("".join(found).split()) == "".join("".join(parts).split())
    assert all(0 < len(text) <= PASSAGE for text in found)


@pytest.mark.parametrize(
    ("result", "found"),
    [
        (None, []),
        ("Plain.", [("web", "Plain.")]),
        (
            [{"source": "a\nb", "text": "One."}, {"text": 2}, "Three."],
            [("a b", "One."), ("web", "2"), ("web", "Three.")],
        ),
        ({"title": "é"}, [("web", '{"title": "é"}')]),
        ([RULES.plain(), HOURS.plain()], [(RULES.source, RULES.text), (HOURS.source, HOURS.text)]),
    ],
)
def test_any_result_of_a_tool_becomes_passages(result, found):
    assert [(passage.source, passage.text) for passage in passages_in(result, "web")] == found


def test_one_long_result_does_not_crowd_out_the_others():
    found = passages_in([{"source": name, "text": "A sentence. " * 10_000} for name in "abcd"], "web")
    assert [passage.source for passage in found] == list("abcdab")


@pytest.mark.parametrize(
    ("said", "quote"),
    [
        ("allowed to park here", "Vans are **not** allowed to park here."),
        ('"vans are not allowed..."', "Vans are **not** allowed to park here."),
        ("4% of the yard.", "It’s 2.4% of the yard."),
        ("park here. It's 2.4%", "Vans are **not** allowed to park here. It’s 2.4% of the yard."),
    ],
)
def test_a_note_has_the_whole_sentences_in_the_sources_own_letters(said, quote):
    assert notes(said) == ([Note(source="rules.md", quote=quote, claim="A claim.")], 0)


@pytest.mark.parametrize("number", [1, 0, -1, 99])
def test_a_quote_is_credited_to_the_passage_that_has_it(number):
    (note,), _ = notes("周五开放。 访客请在侧门", passage=number)
    assert (note.source, note.quote) == ("hours.txt", "仓库周一至周五开放。访客请在侧门登记。")


@pytest.mark.parametrize(
    "said", ["Vans are allowed to park", "2.5% of the yard", "Vans", "", "*" * 20, "a" * 10**6], ids=len
)
def test_any_other_quote_is_dropped_and_counted(said):
    assert notes(said) == ([], 1)


def test_a_reader_gives_four_notes_at_most():
    assert len(notes(*["allowed to park"] * 9)[0]) == 4
