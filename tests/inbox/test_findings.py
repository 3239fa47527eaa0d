"""A record's card."""

import re

import pytest
from playwright.sync_api import expect

from tests.graphs.chart_review.samples import GRAVE

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def shop(small_shop):
    return small_shop


@pytest.fixture
def case(desk):
    text = GRAVE.replace("500 mg", f"500 mg {MARKUP}")
    return desk.submit("chart_review", {"text": text, "source": f"{MARKUP}.txt"})


def test_a_record_and_an_edit_stay_text(desk, visit, case):
    desk.edit(case.id, **{"2.message": f"</textarea>{MARKUP}"})
    for path in ("/", f"/cases/{case.id}", "/examples"):
        shown = visit().get(path).text
        assert "<img src=x" not in shown
        assert path == "/" or "&lt;img" in shown


def test_a_viewer_sees_the_findings_and_cannot_judge(desk, visit, case):
    viewer = visit("vic", "viewer")
    shown = viewer.get(f"/cases/{case.id}").text
    assert ("allergy conflict" in shown, "Save decisions" in shown) == (True, False)
    assert viewer.decide(case, "edit", **{"term-1": "dismiss"}).status_code == 403
    assert desk.inbox() == [case]


def test_findings_can_be_judged_after_the_case_has_left_the_inbox(desk, visit, case):
    done, reviewer = desk.edit(case.id, **{"1": "dismiss"}), visit()
    assert (done.status, "Save decisions" in reviewer.get(f"/cases/{case.id}").text) == ("completed", True)
    reviewer.decide(done, "edit", **{"term-1": "confirm", "term-2": "dismiss"})
    after = desk.case(case.id)
    assert (after.status, [f["decision"] for f in after.findings]) == ("completed", ["confirmed", "dismissed"])


def test_a_refused_form_comes_back_with_what_was_typed(desk, visit, case):
    refused = visit().decide(case, "edit", **{"term-1": "edit", "term-2.message": "My own words."})
    assert (refused.status_code, "To edit finding 1" in refused.text) == (409, True)
    assert (">My own words.</textarea>" in refused.text, desk.inbox()) == (True, [case])


def test_every_finding_of_a_long_chart_can_be_seen_and_corrected(desk, visit):
    case = desk.submit("chart_review", {"text": GRAVE + "".join(f"Vitals: HR {900 + n} bpm.\n" for n in range(77))})
    reviewer, last = visit(), len(case.findings)
    assert reviewer.get(f"/cases/{case.id}").text.count('id="item-') == last >= 79
    reviewer.decide(case, "edit", **{f"term-{last}": "edit", f"term-{last}.message": "A slip of the pen."})
    assert desk.case(case.id).findings[-1]["message"] == "A slip of the pen."


def test_saving_takes_over_no_decision_of_a_colleague(desk, visit, case):
    visit("bob").decide(case, "edit", **{"term-1": "confirm"})
    same = visit().decide(case, "edit", **{"term-1": "confirm"})
    assert (same.status_code, "Nothing was changed" in same.text) == (409, True)
    visit().decide(case, "edit", **{"term-1": "confirm", "term-2": "dismiss"})
    assert [finding["by"] for finding in desk.case(case.id).findings] == ["bob", "ann"]


def test_the_report_opens_from_the_card_with_its_findings_apart(desk, visit, case):
    desk.edit(case.id, **{"1": "dismiss"})
    assert f'href="/cases/{case.id}/report"' in visit().get(f"/cases/{case.id}").text
    report = visit().get(f"/cases/{case.id}/report").text
    assert "<img" not in report
    assert [heading.split()[0] for heading in re.findall("<h2>(.*?)</h2>", report)][:2] == ["Not", "Dismissed"]


def test_findings_are_judged_on_a_phone(desk, page, case):
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"/cases/{case.id}")
    assert page.locator("mark").all_inner_texts() == [
        quote
        for _, quote in sorted(pair for f in case.findings for pair in zip(f["offsets"], f["quotes"], strict=True))
    ]
    first = page.locator("#item-1")
    expect(first.get_by_label("Suggestion")).to_be_hidden()
    first.get_by_role("radio", name="Edit").check()
    first.get_by_label("Suggestion").fill("Call the ward.")
    page.locator("#item-2").get_by_role("radio", name="Dismiss").check()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_role("button", name="Save decisions").click()
    expect(first).to_contain_text("edited by ann")
    one, two = desk.case(case.id).findings
    assert (one["suggestion"], two["decision"], desk.inbox()) == ("Call the ward.", "dismissed", [])
