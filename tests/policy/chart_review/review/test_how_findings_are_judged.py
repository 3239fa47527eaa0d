import pytest

from membrane.policy.chart_review.review.judging import as_example, decided, dismissing, read_changes
from membrane.policy.chart_review.review.outcome import in_words, outcome
from membrane.policy.chart_review.review.tally import tally
from membrane.state.chart_review.review import Coverage
from tests.policy.chart_review.review.samples import bound

FINDINGS = [bound(1), bound(2), bound(3, severity="low")]


def judge(findings, changes, by="ann"):
    return decided(findings, read_changes(findings, changes), by)


def test_each_finding_is_confirmed_edited_or_dismissed():
    one, two, three = judge(FINDINGS, {"1": " Confirm", "2.Severity": "LOW", "2.message": "A\nslip.", "3": "dismiss"})
    assert (one.decision, two.decision, three.decision, one.by) == ("confirmed", "edited", "dismissed", "ann")
    assert (two.severity, two.message, two.original) == ("low", "A slip.", {"severity": "high", "message": "A fault."})
    assert as_example(two) == ("real_fault", '(low) A slip. "Stop smoking."')
    assert as_example(three)[0] == "false_alarm"


def test_all_stands_for_those_that_are_neither_decided_nor_named():
    after = judge(judge(FINDINGS, {"1": "dismiss"}), {"all": "confirm", "2.suggestion": "Ask."}, by="bo")
    assert [(f.decision, f.by) for f in after] == [("dismissed", "ann"), ("edited", "bo"), ("confirmed", "bo")]


def test_a_second_edit_keeps_what_the_rule_first_said():
    once = judge(FINDINGS, {"1.severity": "medium"})
    assert judge(once, {"1": "edit", "1.severity": "low"})[0].original == {"severity": "high"}
    assert judge(judge(once, {"1": "dismiss"}), {"1": "edit"}) == once


def test_the_same_decisions_twice_change_nothing():
    decisions = read_changes(FINDINGS, {"1.severity": "low", "2": "dismiss"})
    once = decided(FINDINGS, decisions, "ann")
    assert decided(once, decisions, "ann") == once != FINDINGS
    assert dismissing(once).keys() == {"3"}


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"4": "confirm"}, "no finding '4'"),
        ({"all.severity": "low"}, "no finding 'all'"),
        ({"1": "approve"}, "confirm or dismiss"),
        ({"all": "approve"}, "confirm or dismiss"),
        ({"1.quotes": "other words"}, "severity, message or suggestion"),
        ({"1.severity": "grave"}, "high, medium, low"),
        ({"1.message": " "}, "from 1 to 1,000"),
        ({"1.suggestion": "x" * 1001}, "from 1 to 1,000"),
        ({"1": "edit", "1.severity": "high"}, "To edit finding 1"),
        ({"1": "confirm", "1.severity": "low"}, "both confirmed and changed"),
        ({"1.severity": "high"}, "decides nothing"),
    ],
)
def test_what_is_no_decision_is_refused_with_its_cause(changes, words):
    assert words in read_changes(FINDINGS, changes).text


@pytest.mark.parametrize(
    ("findings", "gaps", "status", "code", "text"),
    [
        ([], [], "completed", "no_findings", "Findings: none."),
        ([], ["A gap."], "completed", "partly_reviewed", "Findings: none. A gap."),
        ([bound(severity="medium")], [], "completed", "reviewed", "Findings: 1 medium."),
        ([bound(decision="confirmed")], [], "completed", "judged", "Findings: 1 high."),
        ([bound(decision="dismissed")], [], "completed", "judged", "Findings: none. Dismissed: 1."),
        (
            [bound(decision="confirmed"), bound()],
            ["A gap."],
            "needs_review",
            "high_severity",
            "Findings: 2 high. Still to be judged: 1 of high severity. A gap.",
        ),
    ],
)
def test_a_record_waits_until_each_grave_finding_is_judged(findings, gaps, status, code, text):
    ended, why = outcome(findings, gaps)
    assert (ended, why.code, why.text) == (status, code, text)


def test_a_review_says_how_far_it_went():
    assert in_words(Coverage(parts=1)) == ["Only the rules were applied. No model reviewed this record."]
    assert in_words(Coverage(parts=2, read=2)) == ["Besides the rules, a model reviewed the whole record."]
    said, *counts = in_words(Coverage(parts=3, read=2, unrecognised=((5, 1205),), dropped=1, withdrawn=2, merged=3))
    assert "2 of its 3 parts" in said
    assert [line.split()[-1] for line in counts] == ["1,200.", "1.", "2.", "3."]


def test_precision_is_of_the_judged_findings_for_each_rule_and_prompt():
    lowered = bound(severity="low", decision="edited", original={"severity": "high"})
    said = [bound(rule="model_plan", severity="low", prompt=prompt) for prompt in ("p1", "p2", "p2")]
    rows = tally([[bound(decision="confirmed"), bound(decision="dismissed"), lowered], [bound(), *said], []])
    assert [(row.rule, row.prompt, row.records, row.findings, row.high, row.precision) for row in rows] == [
        ("a_rule", None, 2, 4, 4, 2 / 3),
        ("model_plan", "p2", 1, 2, 0, None),
        ("model_plan", "p1", 1, 1, 0, None),
    ]
