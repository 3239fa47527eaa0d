import pytest

from tests.policy.chart_review.checks.samples import chart


def parts(text):
    sections = (part for document in chart(text).documents for part in (*document.sections, *document.fields))
    return {part.name: text[part.body : part.end].strip(" *|\r\n\u3000") for part in sections}


def kinds(text):
    return [document.kind for document in chart(text).documents]


def unrecognised(text):
    return [text[span.start : span.end].strip() for span in chart(text).unrecognised]


@pytest.mark.parametrize(
    "typed",
    [
        "Chief complaint: Cough",
        "CHIEF COMPLAINT\r\nCough\r\n",
        "## Chief Complaint\n\nCough",
        "**Chief complaint:** Cough",
        "**Chief complaint** Cough",
        "1. Chief complaints (in her words): Cough",
        "Chief complaint - Cough",
        "CHIEF COMPLAINT Cough",
        "| Chief complaint | Cough |",
        "Age: 40. CC: Cough",
        "主\u3000诉：Cough",
        "【主诉】Cough",
        "一、主诉 Cough",
    ],
)
def test_a_heading_is_known_however_it_is_typed(typed):
    assert parts(typed)["chief_complaint"] == "Cough"


@pytest.mark.parametrize("text", ["Her chief complaint is a cough.", "The plan: rest.", "P: 88", "A cough began."])
def test_the_same_words_in_a_sentence_are_no_heading(text):
    assert parts(text) == {}


def test_fields_share_a_line_or_have_their_value_on_the_next():
    text = "姓名：患者甲 性别：女 年龄：７２岁\n医师签名：\n医师甲\n"
    assert parts(text) == {"name": "患者甲", "sex": "女", "age": "７２岁", "signature": "医师甲"}


def test_some_fields_need_no_colon():
    assert parts("DOB 1950-01-02\nSigned by Dr A") == {"born": "1950-01-02", "signature": "Dr A"}


def test_documents_cover_the_text_in_order():
    text = "Ward 5\nAdmission Note\nCC: Cough\n\nProgress note 2026-10-03 08:00\nBetter.\n\nDISCHARGE SUMMARY\nHome."
    documents = chart(text).documents
    assert kinds(text) == ["admission", "progress", "discharge"]
    assert "".join(text[document.start : document.end] for document in documents) == text
    assert [document.time for document in documents] == [None, "2026-10-03T08:00", None]


@pytest.mark.parametrize(
    "line",
    [
        "See the discharge summary",
        "Discharge summary was sent to her doctor.",
        "Plan: operative note",
        "详见手术记录",
        "- history and physical examination (procedure)",
        "x " * 120 + "op note",
    ],
)
def test_naming_a_document_does_not_open_one(line):
    assert kinds(f"Admission note\nCC: Cough\n{line}\n") == ["admission"]


def test_a_time_opens_a_running_note_but_not_a_step_of_a_rescue():
    notes = "病程记录\n2026-10-03 08:00\n好转。\n2026-10-04 08:00 继续好转。\n2026-10-05 08:00\n痊愈。"
    assert kinds(notes) == ["progress"] * 3
    assert kinds("抢救记录\n突发室颤。\n2026-10-03 08:00 除颤。\n2026-10-03 08:10 复律。\n转入监护室。") == ["rescue"]


def test_a_lone_time_belongs_to_the_title_below_only_after_a_gap():
    text = "入院记录\n主诉：咳嗽。\n医师签名：医师甲\n{}2026-10-03 08:00\n首次病程记录\n同上。"
    assert [document.time for document in chart(text.format("\n")).documents] == [None, "2026-10-03T08:00"]
    assert chart(text.format("")).documents[1].time is None


def test_a_record_with_no_title_is_known_by_its_sections():
    assert kinds("Pre-op diagnosis: Hernia\nPost-op diagnosis: Same") == ["operation"]
    assert kinds("Note type: Letter\nDear colleague") == kinds("Just prose.") == kinds("") == ["unknown"]


def test_what_is_not_recognised_is_kept_and_named():
    text = "Dear colleague,\nthank you.\nExam: Well.\nLungs: clear\n\nHobbies: chess\nPlan: rest"
    assert unrecognised(text) == ["Dear colleague,\nthank you.", "Hobbies: chess"]
    assert unrecognised("## Exam\nWell.\n### Lungs\nClear.\n## Hobbies\nChess.") == ["## Hobbies\nChess."]


def test_the_language_is_that_of_most_of_the_text():
    assert chart("予 ceftriaxone 2g 静滴，每日一次。").language == "zh"
    assert chart("Patient 张三 has had a cough for three days.").language == "en"


def test_a_table_may_name_its_columns():
    table = "| Sex | Age | Hobby |\n|---|---|---|\n| Male | 54 | Chess |\n"
    assert parts(table) == parts("| Sex | Male |\n| Age | 54 |") == {"sex": "Male", "age": "54"}
    assert parts("| Sex | Male |\n|---|---|") == {"sex": "Male"}


def test_a_heading_with_two_names_is_both():
    assert parts("个人史及家族史：无特殊") == {"family_history": "", "social_history": "无特殊"}


def test_a_date_in_the_history_and_a_patients_signature_are_no_fields():
    assert parts("PMH: Hernia, date of surgery: 2001-01-01").keys() == {"past_history"}
    assert parts("Signed by the patient") == {}


def test_a_counted_day_opens_a_note_except_in_a_summary():
    days = "Day 1: Unwell.\nDay 2: Better."
    assert kinds(days) == kinds(f"Progress notes\n{days}") == ["entry", "entry"]
    assert kinds(f"Discharge summary\nHospital course:\n{days}") == ["discharge"]


def test_a_round_is_the_attendings_wherever_the_name_stands():
    assert kinds("主治医师于某查房记录") == kinds("于某主治医师查房记录") == ["attending_round"]


def test_a_time_under_the_signature_dates_the_document():
    assert chart("入院记录\n主诉：咳嗽\n医师签名：甲\n2026-10-04 09:00").documents[0].time == "2026-10-04T09:00"
