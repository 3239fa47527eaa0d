import pytest

from membrane.policy.refund.claims import claim_of_form, to_suggest, unfit_to_judge
from membrane.policy.sentences import MOST_CHARACTERS
from membrane.state.refund.claims import Missing
from membrane.state.refund.settings import Clause, RefundPolicy
from tests.policy.samples import POLICY, claim, request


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


def test_the_embedded_judge_is_offered_no_clause_that_code_picks():
    special = {"stop": Clause(text="-", before_shipping=True), "eu": Clause(text="-", instead_of="misuse")}
    assert list(to_suggest(RefundPolicy(clauses=POLICY.clauses | special))) == ["damaged_in_transit", "misuse"]
