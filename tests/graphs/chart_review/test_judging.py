"""A person has the last word, and it is remembered."""

import json

import pytest

from membrane.errors import DecisionError
from tests.graphs.chart_review.samples import CLEAN, GRAVE, NONE, UPHELD, fault, faults


def decisions(case):
    return [finding["decision"] for finding in case.findings]


@pytest.mark.parametrize("autonomy", ["shadow", "review", "earned", "auto"])
def test_only_a_grave_finding_goes_to_the_inbox_and_at_every_level(small_shop, autonomy):
    with small_shop.open(autonomy=autonomy) as desk:
        desk.submit("chart_review", {"text": "Vitals: HR 800 bpm."})
        case = desk.submit("chart_review", {"text": GRAVE})
        assert desk.inbox() == [case]
        assert (decisions(desk.edit(case.id, all="confirm")), desk.inbox()) == (["confirmed"] * 2, [])


def test_a_record_has_one_card_which_waits_for_each_grave_finding(shop, desk, model):
    model.replies += [faults(fault(severity="high")), UPHELD]
    case = desk.submit("chart_review", {"text": GRAVE})
    assert desk.inbox() == [case] == [desk.submit("chart_review", {"text": GRAVE})]
    with pytest.raises(DecisionError):
        desk.approve(case.id)
    assert desk.edit(case.id, by="ann", **{"1": "dismiss", "3.severity": "low"}).status == "needs_review"
    assert decisions(desk.retry(case.id)) == ["dismissed", None, "edited"]
    case = desk.edit(case.id, by="bo", **{"2": "confirm"})
    assert (case.status, case.reason, [f["by"] for f in case.findings]) == ("completed", "judged", ["ann", "bo", "ann"])
    report = shop.folder / case.result["report"]
    assert json.loads(report.with_suffix(".json").read_text())["findings"] == case.findings
    assert ("confirmed by bo" in report.read_text(), shop.outbox()) == (True, [])


def test_to_reject_dismisses_the_rest_and_to_close_judges_nothing(small_shop):
    with small_shop.open() as desk:
        one, two = (desk.submit("chart_review", {"id": name, "text": GRAVE}).id for name in "ab")
        desk.edit(one, **{"2": "confirm"})
        rejected, closed = desk.reject(one, reason="A test record."), desk.dismiss(two)
    assert (rejected.status, decisions(rejected)) == ("denied", ["dismissed", "confirmed"])
    assert (closed.status, decisions(closed)) == ("ignored", [None, None])


def test_decisions_come_back_as_examples_once_they_are_published(small_desk, model):
    model.replies += [faults(fault(severity="high")), UPHELD, NONE, faults(fault()), UPHELD]
    first = small_desk.submit("chart_review", {"text": GRAVE})
    small_desk.edit(first.id, **{"1": "dismiss", "2.message": "A clash, in my words."})
    small_desk.submit("chart_review", {"text": "Another record."})
    assert "false_alarm" not in model.prompts[-1]
    with small_desk._db.write() as tx:
        assert tx.examples.publish() == 2
    later = small_desk.submit("chart_review", {"text": CLEAN})
    assert 'false_alarm: (high) A non-smoker is told to stop. "She has never smoked."' in model.prompts[-2]
    assert "real_fault: (high) A clash, in my words." in model.prompts[-2]
    assert later.findings[0]["prompt"] != first.findings[0]["prompt"]


def test_a_record_whose_review_failed_can_be_reviewed_from_its_card(small_shop, monkeypatch):
    with small_shop.open() as desk:
        with monkeypatch.context() as broken:
            broken.setattr("membrane.policy.chart_review.checks.rules.check", lambda *_: 1 / 0)
            case = desk.submit("chart_review", {"text": GRAVE})
        assert (case.status, case.reason, case.findings) == ("needs_review", "error", [])
        with pytest.raises(DecisionError, match="has not been reviewed"):
            desk.edit(case.id, all="confirm")
        assert desk.edit(case.id, review="now").reason == "high_severity"
