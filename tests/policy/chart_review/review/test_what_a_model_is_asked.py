import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.chart_review.review import questions
from membrane.policy.chart_review.review.parts import lines, parts
from membrane.state.chart_review.chart import Chart, Document
from membrane.state.verdict import Verdict
from tests.policy.chart_review.review.samples import TEXT, bound, chart, claim, section

WHOLE = parts(TEXT, chart(), 500)[0]


def owned(text, structure, size):
    return [text[part.own.start : part.own.end] for part in parts(text, structure, size)]


@given(st.text("ab 。.\n病", max_size=300), st.integers(8, 80))
def test_parts_are_bounded_and_lose_nothing(text, size):
    assert "".join("".join(owned(text, chart(text=text), size)).split()) == "".join(text.split())
    for part in parts(text, chart(text=text), size):
        assert part.own.end - part.own.start <= size
        assert sum(span.end - span.start for span in part.carried) <= size // 4


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("aaaaaaaaaaa\nb. c dddddddd", "aaaaaaaaaaa\n"),
        ("aaaaaaaaaaa. b c dddddddd", "aaaaaaaaaaa. "),
        ("病病病病病病病病病病病。病病病病病病病病病病", "病病病病病病病病病病病。"),
        ("a\n" + "a" * 30, "a\n" + "a" * 18),
    ],
)
def test_a_part_ends_at_the_best_border_in_its_second_half(text, first):
    assert owned(text, chart(text=text), 20)[0] == first


def test_a_document_is_a_better_border_than_a_line():
    text = "aaaaaaaaaaa\nbbb\nccccccccc"
    structure = Chart(language="en", documents=(Document(start=0, end=12), Document(start=12, end=len(text))))
    assert owned(text, structure, 20) == [text[:12], text[12:]]


def test_a_later_part_is_told_who_the_patient_is_and_the_allergies_that_fit():
    text = "Ada, 62, a retired teacher, seen on ward 4.\nHPI: a long tale.\nAllergies: latex.\n"
    text += f"Diagnosis: {'rare ' * 20}ill.\n" + "All is well.\n" * 30
    sections = [("hpi", "HPI:", "tale."), ("allergies", "Allergies:", "latex."), ("diagnosis", "Diagnosis:", "ill.")]
    first, second = parts(text, chart(*(section(*one, text) for one in sections), text=text), 400)
    assert (first.carried, second.shown[0]) == ((), second.own)
    assert lines(text, second.carried) == ("Ada, 62, a retired teacher, seen on ward 4.", "Allergies: latex.")
    asked = questions.to_read(text, second, 2, 2)
    assert ("part 2 of 2" in asked.context, "latex" in asked.context) == (True, True)
    assert set(asked.sentences) == {"All is well."}


def test_a_short_record_is_asked_about_whole():
    asked = questions.to_read(TEXT, WHOLE, 1, 1)
    assert (asked.context, asked.sentences) == ("This is the whole record.", tuple(TEXT.splitlines()))


@pytest.mark.parametrize(("answer", "kept"), [("faults", questions.MOST_PER_PART), ("none", 0), ("unknown", 0)])
def test_only_so_many_faults_count_and_only_if_the_model_stands_behind_them(answer, kept):
    fault = claim("Plan").model_dump(include=set(questions.Fault.model_fields))
    verdict = Verdict(judge="chat", fingerprint="0123456789", output={"answer": answer, "findings": [fault] * 12})
    assert questions.candidates(verdict, WHOLE) == [claim("Plan", prompt="01234567")] * kept


def test_the_self_check_sees_each_quote_in_its_surroundings():
    (told,) = questions.to_check(TEXT, [bound()]).sentences
    assert told.startswith("A fault. Passages: Admission")
    assert told.endswith("Plan: «Stop smoking.» Review in a week.")


def test_the_self_check_can_withdraw_only_what_it_was_asked_about():
    after = questions.withdrawn([claim("Plan")] * 3, [1, 2], {"unsupported": [2, 0, -1, 3]})
    assert [one.withdrawn for one in after] == [False, False, True]
