import pytest

from tests.policy.chart_review.checks.samples import found, review

NOTE = """Admission note
Admitted: 2026-10-02
CC: Cough
HPI: A 60-year-old man with a cough. NKDA.
PMH: None
Physical exam:
Vitals: HR 80
Assessment: Bronchitis
Plan: Rest
Signed: Dr A
"""
STORY = "Slept poorly because of pain, which is worst on bending. Ate half of her breakfast, and has passed urine. "
STORY += "Dressing dry, calf soft."


def test_a_whole_note_has_no_finding():
    assert review(NOTE) == []


@pytest.mark.parametrize(
    ("old", "new", "rule", "what"),
    [
        ("CC: Cough\n", "", "missing_section", "Chief complaint"),
        ("Plan: Rest", "Plan:", "missing_section", "Plan"),
        ("PMH: None", "PMH: TBD", "missing_section", "Past medical history"),
        (" NKDA.", "", "missing_section", "Allergies"),
        ("Admitted: 2026-10-02\n", "", "missing_field", "Date"),
        ("Signed: Dr A", "", "missing_signature", "not signed"),
        ("Signed: Dr A", "Dr A will review.", "missing_signature", "not signed"),
        ("Signed: Dr A", "Signature: not yet signed", "missing_signature", "not signed"),
        ("Signed: Dr A", "Signed: ______", "missing_signature", "not signed"),
    ],
)
def test_an_omission_says_where_it_was_looked_for(old, new, rule, what):
    (finding,) = review(NOTE.replace(old, new))
    assert (finding.rule, finding.quotes[0].text) == (rule, "Admission note")
    assert what in finding.message
    assert finding.looked_in.startswith("Admission note")


@pytest.mark.parametrize("foot", ["Dr A", "A. B., MD", "/s/ A", "Author: A", "Author: A\nDate: 2026-10-02", "医师甲"])
def test_a_name_at_the_foot_is_a_signature(foot):
    assert review(NOTE.replace("Signed: Dr A", foot)) == []


def test_a_name_in_the_header_is_none_unless_the_export_names_an_author():
    unsigned = NOTE.replace("Signed: Dr A", "").replace("CC:", "Attending: Dr A\nCC:")
    assert [finding.rule for finding in review(unsigned)] == ["missing_signature"]
    assert review(unsigned, authors=("Dr A",)) == []


def test_a_note_that_repeats_an_earlier_one_quotes_both():
    (finding,) = found("copied_forward", f"Progress note 2026-10-03\n{STORY}\nProgress note 2026-10-04\n{STORY}")
    first, second = finding.quotes
    assert first.text == second.text == STORY[:-1]
    assert first.end < second.start


@pytest.mark.parametrize(
    "later",
    [
        f"Discharge summary\n{STORY}",
        "Progress note 2026-10-04\nDressing dry, calf soft.",
        f"Progress note 2026-10-04\n{STORY} " + " ".join(f"Walked {n} metres along the corridor." for n in range(9)),
    ],
)
def test_a_summary_a_stock_phrase_or_a_mostly_new_note_is_no_copy(later):
    assert found("copied_forward", f"Progress note 2026-10-03\n{STORY}\n{later}") == []


def test_problems_marked_with_a_hash_are_the_plan():
    assert review(NOTE.replace("Assessment: Bronchitis\nPlan: Rest", "ASSESSMENT/PLAN\n# Bronchitis\n- Rest")) == []


def test_a_time_that_a_sentence_gives_is_not_missing():
    assert found("missing_field", "死亡记录\n患者于2026年10月8日10时入院，于2026年10月21日6时42分死亡。") == []


@pytest.mark.parametrize(
    ("header", "count"), [("MRN: ____\nSex: F", 1), ("姓名：　性别：女", 1), ("MRN: 7\nSex: F", 0)]
)
def test_a_label_for_who_or_when_must_be_filled_in(header, count):
    assert len(found("missing_field", header)) == count


def test_a_title_over_the_running_notes_is_no_note_itself():
    notes = "Progress note 2026-10-02 09:00\nBetter.\nSigned: Dr A"
    assert found("missing", f"Progress notes\nMRN: 7\nAllergies: none\n\n{notes}") == []
    assert found("missing_signature", f"Progress note\nShe slept well.\n\n{notes}")
