import pytest

from tests.policy.chart_review.checks.samples import found, quotes


@pytest.mark.parametrize(
    "typed",
    ["T 384 °C", "Temp: 98.6 C", "HR 820", "BP 70/120", "SpO2 108%", "GCS 17 分", "体温：６３.６℃", "呼吸180次/分"],
)
def test_an_impossible_measurement_is_quoted(typed):
    assert quotes("impossible_vital", f"Exam: {typed}") == [[typed]]


@pytest.mark.parametrize(
    "typed",
    [
        "T 41.5 °C, HR 220, BP 60/30, RR 60, SpO2 55%",
        "Temp 98.6",
        "Fracture of T12.",
        "G3 P2",
        "HR 0.8 in the trial",
        "Room temperature 18 °C",
        "Pulses 2+",
        "BP 2 hours later",
        "Weight 3200",
        "Pulses 2/4",
        "Fundal height 18 cm",
        "心率0次/分，血压0/0mmHg，立即抢救。",
    ],
)
def test_ill_is_not_impossible_and_other_numbers_are_no_vitals(typed):
    assert found("impossible_vital", f"Exam: {typed}") == []


def test_a_bare_letter_counts_only_among_other_vitals():
    assert quotes("impossible_vital", "Exam: P 88 R 160 BP 118/76") == [["R 160"]]
    assert quotes("impossible_vital", "Exam: R 160") == []


def test_a_column_of_a_table_is_read_under_its_head():
    assert quotes("impossible_vital", "| HR | BP |\n|--|--|\n| 82 | 120/80 |\n| 820 | 120/80 |") == [["820"]]
