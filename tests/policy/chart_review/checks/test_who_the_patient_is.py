from datetime import date

import pytest

from tests.policy.chart_review.checks.samples import found, quotes

BORN = "DOB: 1960-10-03\nAdmitted: 2026-10-02\n"


@pytest.mark.parametrize(
    "typed",
    ["Age: {}", "Age/Sex: {}/F", "A {}-year-old woman.", "HPI: {}F with cough.", "{} y.o. male", "患者，女，{}岁。"],
)
def test_an_age_is_counted_from_the_birthday(typed):
    assert found("age_mismatch", BORN + typed.format(65)) == []
    (sides,) = quotes("age_mismatch", BORN + typed.format(56))
    assert "56" in sides[0]
    assert sides[1] == "DOB: 1960-10-03"


@pytest.mark.parametrize(
    "told", ["Her 30-year-old daughter came.", "Asthma since she was 12 years old.", "育有一女，30岁。"]
)
def test_other_ages_are_not_the_patients_years(told):
    assert found("age_mismatch", BORN + told) == []


def test_with_no_birth_date_the_ages_must_agree():
    assert quotes("age_mismatch", "Age: 45\nA 54-year-old man.") == [["54-year-old man", "Age: 45"]]
    assert found("age_mismatch", "Age: 45\nA 46-year-old man.") == []
    assert quotes("impossible_value", "Age: 450") == [["Age: 450"]]


def test_facts_that_come_with_the_record_count():
    known = {"birth_date": date(1960, 1, 1), "start": date(2026, 10, 2), "sex": "male"}
    assert quotes("age_mismatch", "Age: 40", **known) == [["Age: 40"]]
    assert quotes("sex_conflict", "Uterus enlarged.", **known) == [["Uterus enlarged."]]


@pytest.mark.parametrize(
    ("sex", "told"),
    [
        ("Sex: M", "LMP two weeks ago."),
        ("Sex: M", "HPI: She has a cough."),
        ("Sex: M", "PMH: C-section in 2010."),
        ("Sex: M", "A 40-year-old woman with a cough."),
        ("Gender: Female", "Prostate not enlarged."),
        ("性别：男", "子宫前位，大小正常。"),
        ("性别：女", "既往史：前列腺增生5年。"),
    ],
)
def test_a_finding_of_the_other_sex_quotes_both(sex, told):
    ((first, second),) = quotes("sex_conflict", f"{sex}\n{told}")
    assert first == sex
    assert second in told


@pytest.mark.parametrize(
    "text",
    [
        "Sex: M\nHis wife is pregnant.",
        "Sex: M\nHe lives with his wife. She is pregnant.",
        "Sex: M\nOvarian cancer in his mother.",
        "Sex: M\nFamily history: Ovarian cancer.",
        "Sex: M\nBorn at term after a normal pregnancy.",
        "Sex: M\nLMP: N/A",
        "Sex: M\nHPI: He fell. His daughter called. She was worried.",
        "Sex: M\nAge: 2\nThe pregnancy was uneventful.",
        "Sex: M\nTemp: 101 F, HR 80\nFoley: 16F, draining",
        "Sex: F\nFindings: Live infant. Sex: Male. Testes descended.",
        "性别：男\n鉴别诊断：卵巢囊肿见于女性，可排除。",
        "Sex: M\nTransgender man. Uterus in place.",
        "Sex: F\nAssigned male at birth. Prostate normal.",
        "性别：女\n予前列腺素E1。",
        "Uterus and prostate.",
    ],
)
def test_what_is_not_the_patients_or_is_explained_is_left(text):
    assert found("sex_conflict", text) == []


@pytest.mark.parametrize(
    ("born", "right", "wrong"),
    [("03/12/58", "68", "45"), ("1958年3月", "68岁", "45岁"), ("2026-03-12", "6 months", "16 months")],
)
def test_a_birth_may_lack_its_century_or_day_and_an_age_may_be_in_months(born, right, wrong):
    text = f"DOB: {born}\nDate of surgery: 2026-10-02\nAge: "
    assert [len(found("age_mismatch", text + age)) for age in (right, wrong)] == [0, 1]
