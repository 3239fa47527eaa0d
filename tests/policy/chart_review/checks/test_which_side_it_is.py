import pytest

from tests.policy.chart_review.checks.samples import found, quotes


@pytest.mark.parametrize(
    "text",
    [
        "Diagnosis: Left knee arthritis\nProcedure: Right total knee arthroplasty",
        "Diagnosis: Cataract, left\nProcedure: R eye surgery",
        "CC: Left ankle pain\nExam: The right ankle is swollen.",
        "She hurt her left wrist. Scheduled for right wrist fixation.",
        "初步诊断：左股骨颈骨折\n诊疗计划：拟行右髋关节置换术",
        "主诉：右眼视物模糊\n诊断：白内障（左）",
        "Imaging: RLL consolidation\nAssessment: LLL pneumonia",
        "Procedure: Left hernia repair\nSide: Right",
        "Diagnosis: Left varicocele\nProcedure: Right varicocelectomy",
        "术前诊断：左侧上颌窦囊肿\n手术名称：右侧上颌窦开放术",
        "HPI: Left flank pain radiating to the groin.\nDiagnosis: Right ureteral stone",
        "Procedure: Left knee replacement\nDescription: The right lower extremity was prepped.",
        "Diagnosis: Left ankle sprain\nExam: Right ankle is swollen with intact pulses.",
    ],
)
def test_two_sides_for_one_complaint_are_both_quoted(text):
    assert [len(sides) for sides in quotes("laterality", text)] == [2]


@pytest.mark.parametrize(
    "text",
    [
        "CC: Left knee pain\nExam: The right knee is normal.",
        "CC: Left knee pain\nExam: Left knee flexes to 90. Right knee flexes to 130.",
        "CC: Left knee pain\nHPI: No pain in the right knee. Knee brace worn.",
        "CC: Left knee pain\nPMH: Right knee replacement.",
        "CC: Left arm pain\nPlan: IV in the right arm.",
        "CC: Left knee pain\nExam: Right shoulder bruised.",
        "Diagnosis: Bilateral knee arthritis\nProcedure: Right knee replacement",
        "Diagnosis:\n1. Left knee sprain\n2. Right knee bruise",
        "Exam: Left knee swollen.",
        "Diagnosis: Left heart failure\nProcedure: Right heart catheterization",
        "Diagnosis: Left varicocele\nProcedure: Left varicocelectomy",
        "诊断：甲状腺右叶结节\n出院医嘱：左甲状腺素钠片50μg",
        "Procedure: Left hernia repair\nSide: Left",
        "CC: Right eye pain\nExam: VA 20/80 OD. Left eye 20/20.",
        "CC: Right knee pain\nHPI: Denies hip, back, or left knee pain.",
        "主诉：左髋疼痛\n现病史：半小时左右髋部肿胀。",
    ],
)
def test_the_other_side_may_be_named_for_a_reason(text):
    assert found("laterality", text) == []
