import pytest

from tests.policy.chart_review.checks.samples import found, quotes, review


@pytest.mark.parametrize(
    "allergy",
    [
        "Allergies: Penicillin (rash)",
        "ALLERGIES\n- Latex\n- PCN",
        "She is allergic to penicillin.",
        "Known penicillin allergy.",
        "Had hives on penicillin and is listed as allergic to it.",
        "Allergies: none except penicillin",
        "Recorded allergies: Penicillin V",
        "既往史：对青霉素过敏。",
        "青霉素皮试阳性。",
    ],
)
def test_an_allergy_covers_its_class(allergy):
    ((first, second),) = quotes("allergy_conflict", f"{allergy}\nPlan: Start amoxicillin 500 mg.")
    assert first in allergy
    assert "amoxicillin" in second


@pytest.mark.parametrize(
    "allergy",
    [
        "Allergies: NKDA",
        "Allergies: NKDA\nAntimicrobials\n- amoxicillin",
        "Denies fever, chills, or penicillin allergy.",
        "If allergic to penicillin, use doxycycline.",
        "Penicillin allergy? No.",
        "Denies penicillin allergy.",
        "No allergy to sulfa, penicillin or latex.",
        "Allergies: Sulfa; tolerates penicillin",
        "Her mother is allergic to penicillin.",
        "Family history: Penicillin allergy.",
        "Penicillin allergy was ruled out.",
        "否认青霉素过敏史。",
        "青霉素皮试阴性。",
    ],
)
def test_a_denied_or_anothers_allergy_is_none(allergy):
    assert found("allergy", f"{allergy}\nPlan: Start amoxicillin 500 mg.") == []


@pytest.mark.parametrize(
    "use",
    [
        "Medications: Augmentin",
        "Plan: Stop doxycycline and start ampicillin.",
        "Plan: Switch from doxycycline to ampicillin.",
        "Course: No fever on ampicillin.",
        "Course: She was given Zosyn.",
        "诊疗计划：予哌拉西林4.5g静滴。",
    ],
)
def test_a_drug_in_use_clashes(use):
    assert len(found("allergy_conflict", f"Allergies: Penicillin\n{use}")) == 1


@pytest.mark.parametrize(
    "mention",
    [
        "Plan: Avoid amoxicillin.",
        "Results: E. coli. Ampicillin R, ciprofloxacin S.",
        "STOP taking these:\n- amoxicillin 500 mg",
        "Plan: Start azithromycin given the rash she had with amoxicillin.",
        "Plan: Do not give ampicillin.",
        "Plan: No amoxicillin.",
        "Plan: Amoxicillin was stopped.",
        "Plan: Doxycycline instead of amoxicillin.",
        "HPI: Previously took amoxicillin.",
        "HPI: She was given amoxicillin and developed hives.",
        "HPI: Rash with amoxicillin.",
        "诊疗计划：禁用阿莫西林。",
    ],
)
def test_a_drug_that_is_withheld_or_remembered_does_not(mention):
    assert found("allergy", f"Allergies: Penicillin\n{mention}") == []


def test_a_related_class_only_asks_for_a_reason():
    (finding,) = review("Allergies: Penicillin\nPlan: Ceftriaxone 1 g daily. Continue ceftriaxone.")
    assert (finding.rule, finding.severity) == ("allergy_cross_reaction", "low")


def test_a_drug_that_no_pack_lists_clashes_with_itself():
    text = "Allergies: Zolpidem\nHPI: Asked about zolpidem."
    assert found("allergy", text) == []
    assert len(found("allergy_conflict", text + "\nPlan: Zolpidem 5 mg nightly")) == 1


def test_a_dose_before_the_allergy_was_known_is_how_it_became_known():
    notes = ["Progress note 2026-10-0{}\nStarted amoxicillin.\n", "Progress note 2026-10-04\nAllergic to penicillin.\n"]
    assert [len(found("allergy", "".join(notes).format(day))) for day in (3, 5)] == [0, 1]


def test_an_allergy_that_comes_with_the_record_counts():
    assert quotes("allergy", "Give ibuprofen.", allergies=("Aspirin",)) == [["Give ibuprofen."]]


def test_allergies_may_not_be_both_recorded_and_denied():
    assert quotes("allergy_denied", "Allergic to codeine.\nNKDA.") == [["Allergic to codeine.", "NKDA."]]
    assert quotes("allergy_denied", "Allergic to codeine.\nOtherwise well, NKDA apart from that.") == []


@pytest.mark.parametrize(
    ("told", "clashes"),
    [
        ("Plan: Empiric amoxicillin for pneumonia.", True),
        ("Sent home with a prescription for amoxicillin.", True),
        ("今加阿莫西林。", True),
        ("Plan: Augmentin is the usual choice but he can't take it.", False),
        ("Plan: Penicillins, including amoxicillin, must be avoided.", False),
        ("Plan: Educate about penicillin avoidance.", False),
        ("因过敏未加用阿莫西林。", False),
    ],
)
def test_a_drug_that_is_only_discussed_is_not_in_use(told, clashes):
    assert bool(found("allergy_conflict", f"Allergies: Penicillin\n\n{told}")) == clashes
