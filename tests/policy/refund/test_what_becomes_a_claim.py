import pytest

from membrane.policy.refund.claims import check, claim_of_form, question, schema, unfit_to_judge
from membrane.policy.sentences import MOST_CHARACTERS
from membrane.state.refund.claims import Missing
from membrane.state.refund.settings import RefundPolicy
from membrane.state.verdict import Verdict
from tests.policy.samples import ADA, POLICY, claim, line, order, reason, request

MAILS = [request("Hello. A mug came broken.", subject="Refund"), request("Just one.", subject="Re: Refund")]
EVIDENCE = ("A mug came broken.",)
SOUND = {
    "decision": "eligible",
    "reason_code": "damaged_in_transit",
    "items": [{"sku": "MUG", "quantity": 1}],
    "evidence_refs": ["message:3", "policy:7#damaged_in_transit"],
    "missing_fields": [],
    "confidence_band": "high",
}


def checked(said=None, requests=MAILS, bought=None, **fields):
    verdict = Verdict(**{"judge": "chat", "fingerprint": "f", "output": SOUND | (said or {})} | fields)
    return check(verdict, requests, bought or order(), POLICY)


@pytest.mark.parametrize("typed", ["damaged_in_transit", " Damaged in transit ", "damaged-in-transit"])
def test_a_forms_reason_is_a_claim(typed):
    form = request(fields={"reason": typed, "items": [{"sku": "MUG"}]})
    assert claim_of_form(form, POLICY) == claim(("MUG", 1))


@pytest.mark.parametrize("fields", [{}, {"reason": None}, {"reason": ""}])
def test_a_form_with_no_reason_is_left_to_the_judge(fields):
    assert claim_of_form(request(fields=fields), POLICY) is None


@pytest.mark.parametrize(("policy", "known"), [(POLICY, "damaged_in_transit, misuse"), (RefundPolicy(), "none")])
def test_an_unknown_reason_is_answered_with_the_known_ones(policy, known):
    refusal = claim_of_form(request(fields={"reason": "bored"}), policy)
    assert refusal.code == "unknown_clause"
    assert known in refusal.text


@pytest.mark.parametrize(("texts", "unread"), [(["Order 1042"], False), (["Only the lamp", "1042"], True)])
def test_a_reply_to_a_form_is_unread_if_it_says_more_than_a_number(texts, unread):
    form = request(fields={"reason": "damaged_in_transit"})
    assert claim_of_form(form, POLICY, [request(text) for text in texts]) == claim(unread=unread)


def test_no_words_or_too_many_never_reach_a_judge():
    longest = request("x" * MOST_CHARACTERS)
    assert unfit_to_judge([request(" \n")]) == Missing(fields=("reason",))
    assert unfit_to_judge([longest]) is None
    assert unfit_to_judge([longest, request("x")]).code == "too_long"


def test_the_judge_sees_words_clauses_and_lines_but_nothing_private():
    asked = question(MAILS, order(), POLICY)
    assert asked.sentences == ("Refund", "Hello.", "A mug came broken.", "Just one.")
    assert "policy:7#misuse: The customer broke it. (not refundable)" in asked.context
    assert "MUG: 2 x Mug" in asked.context
    assert not any(private in asked.context for private in (ADA, "1042", "pi_1", "1000", "10.00", "2026"))
    offered = asked.schema.model_json_schema()["properties"][asked.label_field]["enum"]
    assert set(offered) == {*POLICY.clauses, "not_a_refund_request", "insufficient_evidence"}


@pytest.mark.parametrize("said", [{}, {"confidence_band": "medium"}, {"evidence_refs": ["message:3", "message:3"]}])
def test_a_sound_verdict_is_a_claim_with_the_customers_own_words(said):
    assert checked(said) == claim(("MUG", 1), source="chat", evidence=EVIDENCE)


def test_units_need_no_naming_when_there_is_one_or_none_is_refunded():
    assert checked({"items": []}, bought=order(line("MUG", 1, 1000))).items == ()
    said = {"decision": "ineligible", "reason_code": "misuse", "items": [], "evidence_refs": ["message:3"]}
    assert checked(said) == claim(source="chat", clause="misuse", evidence=EVIDENCE)


def test_items_ticked_on_a_form_outrank_the_models():
    form = request("Hello. Help. It broke.", fields={"items": [{"sku": "LAMP"}]})
    assert checked(requests=[form]).items == claim(("LAMP", 1)).items


def test_a_model_that_cannot_tell_has_the_customer_asked():
    said = {"decision": "unknown", "missing_fields": ["items", "reason", "items"]}
    assert checked(said) == Missing(fields=("items", "reason"))


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"judge": "embedded"}, "no_chat_model"),
        ({"judge": "embedded", "failure": reason("offline")}, "no_chat_model"),
        ({"failure": reason("timeout")}, "timeout"),
        ({"output": None}, "malformed_output"),
        *(({"output": {k: v for k, v in SOUND.items() if k != absent}}, "malformed_output") for absent in SOUND),
    ],
)
def test_only_a_chat_models_whole_answer_counts(fields, code):
    assert checked(**fields).code == code


WRONG = {
    "malformed_output": [
        {"amount": "999.00"},
        {"decision": "Eligible"},
        {"confidence_band": 0.99},
        {"evidence_refs": "message:3"},
        {"missing_fields": ["card_number"]},
        {"items": [{"sku": "MUG", "quantity": 1, "price": 999}]},
        *({"items": [{"sku": "MUG", "quantity": quantity}]} for quantity in ("1", 1.0, True, None)),
    ],
    "bad_evidence": [
        {"evidence_refs": []},
        {"evidence_refs": ["policy:7#damaged_in_transit"]},
        *({"evidence_refs": ["message:3", ref]} for ref in ("message:0", "message:5", "policy:6#misuse", "")),
    ],
    "inconsistent_verdict": [
        {"reason_code": "goodwill"},
        {"reason_code": "insufficient_evidence"},
        {"decision": "ineligible"},
        {"reason_code": "misuse", "evidence_refs": ["message:3"]},
        {"evidence_refs": ["message:3", "policy:7#misuse"]},
        {"missing_fields": ["reason"]},
        {"items": []},
        *({"items": [{"sku": sku, "quantity": n}]} for sku, n in [("SOFA", 1), ("MUG", 3), ("MUG", 0), ("MUG", -1)]),
    ],
    "not_a_refund_request": [
        {"reason_code": "not_a_refund_request", "decision": decision}
        for decision in ("eligible", "ineligible", "unknown")
    ],
    "insufficient_evidence": [{"decision": "unknown"}],
    "low_confidence": [{"confidence_band": "low"}],
}


@pytest.mark.parametrize(("code", "said"), [(code, said) for code in WRONG for said in WRONG[code]], ids=str)
def test_a_verdict_with_anything_amiss_goes_to_a_person(code, said):
    assert checked(said).code == code


def test_eligible_with_no_count_means_ask_how_many():
    assert checked({"items": [], "missing_fields": ["items"]}) == Missing(fields=("items",))


def test_a_verdict_in_the_released_shape_is_labelled_by_its_clause():
    assert schema("damaged_in_transit").model_validate(SOUND).label == "damaged_in_transit"
