import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.chart_review.review.binding import LONGEST, bind, of_claim
from membrane.state.chart_review.chart import Quote, Span
from tests.policy.chart_review.review.samples import TEXT, chart, claim, ruled, section, span

CHART = chart(section("history", "## History:", "first stay."))


def test_a_quote_becomes_the_records_own_characters():
    found = of_claim(TEXT, CHART, claim("message:3: never smoked. It's", " Stop smoking. ", check="contradiction"))
    assert found.quotes == ("never  smoked. It’s", "Stop smoking.")
    assert found.offsets == tuple(map(span, found.quotes))
    assert (found.rule, found.prompt, found.looked_in) == ("model_contradiction", "p1", "")


@pytest.mark.parametrize(
    "bad",
    [
        claim(),
        claim("She smokes daily."),
        claim("Stop smoking.", "She smokes daily."),
        claim("stop smoking."),
        claim("She"),
        claim("Stop" + " " * 1000 + "smoking."),
        claim("Admission", "History", "never", "first", "Plan"),
        claim("Stop smoking.", message=" "),
        claim("Stop smoking.", suggestion=""),
        claim("Stop smoking.", shown=(Span(start=0, end=20),)),
        claim("Stop smoking.", check="contradiction"),
        claim("Stop smoking.", "smoking", check="wording"),
    ],
)
def test_a_claim_that_the_record_does_not_bear_out_is_dropped_and_counted(bad):
    assert bind(TEXT, CHART, [], [bad]) == ([], 1, 0, 0)


@pytest.mark.parametrize("quotes", [(), (Quote(start=0, end=4, text="Plan"),), (Quote(start=0, end=0, text=""),)])
def test_a_rule_is_held_to_its_quotes_too(quotes):
    assert bind(TEXT, CHART, [ruled(quotes=quotes)], []) == ([], 1, 0, 0)


def test_a_repeated_sentence_is_placed_in_the_part_that_the_model_saw():
    text = "No fever.\nNo fever."
    assert of_claim(text, chart(text=text), claim("No fever.", shown=(Span(start=10, end=19),))).offsets == ((10, 19),)


@pytest.mark.parametrize(
    ("quote", "language", "where"),
    [("first stay", "en", "History"), ("Plan", "en", "the record"), ("Plan", "zh", "病历")],
)
def test_an_omission_says_where_it_was_looked_for(quote, language, where):
    structure = CHART.model_copy(update={"language": language})
    assert of_claim(TEXT, structure, claim(quote, check="omission")).looked_in == where


def test_a_models_words_are_one_short_line():
    found = of_claim(TEXT, CHART, claim("Plan", message="Two\nlines.", suggestion="long " * 100))
    assert (found.message, len(found.suggestion), found.suggestion[-1]) == ("Two lines.", LONGEST, "…")


def test_duplicates_merge_into_the_rules_finding():
    rule = ruled("first stay", "Stop smoking.")
    findings, dropped, _, merged = bind(TEXT, CHART, [rule, rule], [claim("Plan: Stop", "her first")])
    assert ([finding.rule for finding in findings], dropped, merged) == (["a_rule"], 0, 2)


def test_two_faults_in_one_passage_both_keep_their_words():
    claims = [claim("Plan", message=words, suggestion=words) for words in ("One.", "Two.", "Two.")]
    (found,), _, _, merged = bind(TEXT, CHART, [], claims)
    assert (found.message, found.suggestion, merged) == ("One. / Two.", "One. / Two.", 2)


def test_a_quote_cannot_begin_or_end_inside_a_word():
    assert bind(TEXT, CHART, [], [claim("ever"), claim("smok")]).dropped == 2


def test_merging_never_loses_the_graver_finding():
    findings, *_ = bind(TEXT, CHART, [ruled("Plan")], [claim("Plan", severity="low"), claim("Plan", severity="high")])
    assert [(f.id, f.rule, f.severity) for f in findings] == [(1, "model_plan", "high"), (2, "a_rule", "medium")]


def test_findings_that_share_only_some_evidence_stay_apart():
    omissions = [claim("History", check="omission", message=words) for words in ("No drugs.", "No drink.", "No drugs.")]
    findings, _, _, merged = bind(TEXT, CHART, [], [claim("Plan", "never"), claim("Plan", "week"), *omissions])
    assert (len(findings), merged) == (4, 1)


CLAIMS = st.builds(
    lambda quotes, **fields: claim(*quotes, **fields),
    st.lists(st.text(max_size=6) | st.slices(len(TEXT)).map(lambda cut: TEXT[cut.start : cut.stop]), max_size=3),
    check=st.sampled_from(["contradiction", "wording", "omission", "plan"]),
    withdrawn=st.booleans(),
)


@given(st.lists(CLAIMS, max_size=5))
def test_whatever_is_claimed_each_quote_is_verbatim_and_each_claim_is_accounted_for(claims):
    findings, *lost = bind(TEXT, CHART, [], claims)
    assert len(findings) + sum(lost) == len(claims)
    assert all(finding.quotes == tuple(TEXT[a:b] for a, b in finding.offsets) != () for finding in findings)
