import pytest

from tests.policy.chart_review.checks.samples import chart, found, quotes


@pytest.mark.parametrize(
    ("typed", "time"),
    [
        ("2026年10月2日", "2026-10-02"),
        ("２０２６年１０月２日 １４时３０分", "2026-10-02T14:30"),
        ("2026年10月2日下午2点30分", "2026-10-02T14:30"),
        ("2026.10.2 14：30", "2026-10-02T14:30"),
        ("2026-10-02T14:30:15", "2026-10-02T14:30"),
        ("October 2nd, 2026 at 2:30 p.m.", "2026-10-02T14:30"),
        ("2 Oct 2026 12:05 AM", "2026-10-02T00:05"),
        ("02-OCT-2026 1430", "2026-10-02T14:30"),
        ("25/10/2026", "2026-10-25"),
        ("Oct-02-2026", "2026-10-02"),
        ("2026-Oct-02 14h30", "2026-10-02T14:30"),
        ("02/Oct/2026", "2026-10-02"),
        ("2 Oct 26", "2026-10-02"),
        ("10-14-26", "2026-10-14"),
        ("14:30 on 2 October 2026", "2026-10-02T14:30"),
        ("2026年10月2日 下午 2点半", "2026-10-02T14:30"),
        ("10/02/2026", None),
        ("10/14/26", "2026-10-14"),
        ("40/50/60", None),
        ("20261002", "2026-10-02"),
        ("2026年10月2日（周五）19:00", "2026-10-02T19:00"),
        ("1月2日 08:00 (2026-12-30)", "2027-01-02T08:00"),
        ("1月2日 08:00", None),
        ("10/02/2026 (seen again 10/25/2026)", "2026-10-02"),
    ],
)
def test_dates_are_read_as_typed_and_never_guessed(typed, time):
    assert chart(f"Written: {typed}").documents[0].time == time


@pytest.mark.parametrize("typed", ["2026-02-30", "2026年13月1日", "31/31/2026", "2026-10-02 25:10", "2026-10-02 10:75"])
def test_a_date_that_does_not_exist_is_quoted(typed):
    assert quotes("invalid_date", f"Seen {typed}.") == [[typed]]


@pytest.mark.parametrize(
    "text",
    [
        "Admitted: 2026-10-05\nDischarged: 2026-10-02",
        "Course: Admitted to us on 2026-10-14. Discharged home on 2026-10-11.",
        "住院日期：2026-10-14至2026-10-11",
        "Admitted: 2026-10-14\nCourse: She underwent surgery on 2026-10-10.",
        "DOB: 2027-01-01\nAdmitted: 2026-10-02",
        "Admitted: 2026-10-05\nDate of surgery: 2026-10-02",
        "手术日期：2026-10-05\n手术开始时间：11:00\n手术结束时间：09:00",
        "Admitted: 2026-10-05\nProgress note 2026-10-03\nWell.",
        "Discharged: 2026-10-05\nProgress note 2026-10-09\nWell.",
    ],
)
def test_events_out_of_order_quote_both_times(text):
    assert [len(sides) for sides in quotes("timeline_order", text)] == [2]


@pytest.mark.parametrize(
    "text",
    [
        "Admitted: 2026-10-05 14:00\nDischarged: 2026-10-05",
        "Admitted: 03/04/2026\nDischarged: 02/05/2026",
        "手术时间：2026-10-05 23:00-01:30",
        "手术日期：2026-10-05\n开始时间：09:00\n结束时间：25:70",
        "入院时间：2026-10-14\n现病史：患者于2026年9月1日出院后一直咳嗽。",
        "Discharged: 2026-10-05 10:00\nProgress note 2026-10-05 16:00\nWent home.",
        "Discharge summary\nAdmitted: 2026-01-01\nDischarged: 2026-01-05\nCourse: Well.\n"
        "Discharge summary\nAdmitted: 2026-03-01\nDischarged: 2026-03-05",
    ],
)
def test_times_that_can_be_in_order_are_left(text):
    assert found(("timeline_order", "date_conflict"), text) == []


def test_one_stay_has_one_day_of_admission():
    text = "Admission note\nAdmitted: 2026-10-02\nCC: Cough\nDischarge summary\nAdmitted: {}"
    assert quotes("date_conflict", text.format("2026-10-04")) == [["Admitted: 2026-10-02", "Admitted: 2026-10-04"]]
    assert quotes("date_conflict", text.format("2026-10-02 09:00")) == []


@pytest.mark.parametrize(("days", "faults"), [((3, 4, 5), 0), ((5, 4, 3), 0), ((3, 5, 4), 1)])
def test_running_notes_go_one_way(days, faults):
    assert len(found("note_order", "".join(f"Progress note 2026-10-0{day}\nWell.\n" for day in days))) == faults


def test_china_wants_a_death_to_the_minute():
    assert quotes("imprecise_time", "死亡时间：2026年10月2日") == [["死亡时间：2026年10月2日"]]
    assert quotes("imprecise_time", "死亡时间：2026年10月2日3时5分") == []


@pytest.mark.parametrize(
    ("rule", "title", "start", "last"),
    [
        ("admission_record", "入院记录", "入院时间", "2026-10-03 08:00"),
        ("first_progress_note", "首次病程记录", "入院时间", "2026-10-02 16:00"),
        ("attending_first_round", "主治医师查房记录", "入院时间", "2026-10-04 08:00"),
        ("operation_record", "手术记录", "手术结束时间", "2026-10-03 08:00"),
        ("rescue_record", "抢救记录", "抢救结束时间", "2026-10-02 14:00"),
        ("discharge_record", "出院记录", "出院时间", "2026-10-03 08:00"),
        ("death_record", "死亡记录", "死亡时间", "2026-10-03 08:00"),
        ("death_review", "死亡病例讨论记录", "死亡时间", "2026-10-09 08:00"),
    ],
)
def test_a_deadline_is_met_to_its_last_minute(rule, title, start, last):
    text = f"{title}\n{start}：2026-10-02 08:00\n记录时间："
    assert found("deadline", text + last) == []
    assert [finding.rule for finding in found("deadline", text + last[:-1] + "1")] == [f"deadline_{rule}"]


def test_a_date_with_no_time_is_late_only_if_all_of_it_is():
    text = "入院记录\n入院时间：2026-10-02\n记录时间："
    assert [len(found("deadline", text + day)) for day in ("2026-10-03", "2026-10-04")] == [0, 1]


def test_the_clock_can_start_in_a_sentence():
    text = "2026-10-02 20:00 首次病程记录\n患者因咳嗽于2026年10月2日9时30分入院。"
    assert len(found("deadline_first_progress_note", text)) == 1


@pytest.mark.parametrize(("written", "late"), [("06:00", 0), ("07:00", 1)])
def test_a_rescue_ends_at_the_last_time_told(written, late):
    text = f"抢救记录\n记录时间：2026-10-03 {written}\n患者2026-10-02 23:40突发室颤，00:30恢复窦律。"
    assert len(found("deadline_rescue_record", text)) == late


def test_a_stay_that_runs_past_a_deadline_must_hold_the_document():
    text = "入院记录\n入院时间：2026-10-02 08:00\n主诉：咳嗽。\n2026-10-03 08:00 病程记录\n好转。"
    assert [finding.message for finding in found("missing_document", text)] == ["病程已超过8小时，未见首次病程记录。"]


def test_last_night_is_the_day_before_the_note():
    assert len(found("deadline_rescue_record", "2026-10-03 09:00 抢救记录\n昨日22:00突发室颤，22:40复律。")) == 1
