import pytest

from membrane.policy.refund.decide import decide
from membrane.policy.refund.remedies import awaits_return
from membrane.policy.refund.terms import Terms, claim_of, merged, other_currency
from membrane.state.refund.asks import Ask
from membrane.state.refund.settings import RefundPolicy
from tests.policy.samples import DAMAGED, MISUSE, NOW, RETURNABLE, action, claim, codes, history, order, proposal, usd

POLICY = RefundPolicy(clauses={"damaged": DAMAGED, "misuse": MISUSE})
MUG = [{"sku": "MUG", "quantity": 1}]
CURRENT = {"order": "#1", "clause": "damaged", "items": MUG, "amount": "5", "reply": "Sorry."}


@pytest.mark.parametrize(
    ("changes", "others"),
    [
        ({"order": "1"}, {}),
        ({"order": "2"}, {"items": [], "amount": None, "reply": None}),
        ({"clause": "misuse"}, {}),
        ({"items": []}, {"amount": None}),
    ],
)
def test_a_change_drops_the_terms_that_were_set_for_something_else(changes, others):
    assert merged(Terms(**CURRENT), changes, POLICY).plain() == CURRENT | changes | others


@pytest.mark.parametrize("items", [{"MUG": 1}, '[{"sku": "MUG"}]'])
def test_terms_are_read_as_people_type_them(items):
    terms = merged(Terms(**CURRENT), {"items": items, "amount": " 7,5"}, POLICY)
    claim = claim_of(terms, order())
    assert (terms.plain()["items"], claim.amount, claim.source) == (MUG, 750, "person")


@pytest.mark.parametrize(
    ("changes", "named"), [({"amount": "0"}, "amount"), ({"clause": "lost"}, "lost"), ({"order": ""}, "order")]
)
def test_terms_that_cannot_be_used_say_which(changes, named):
    assert named in merged(Terms(**CURRENT), changes, POLICY).text


def test_an_amount_in_another_currency_is_refused():
    priced = proposal(action(money=usd(2000)))
    assert (other_currency({"amount": "$20"}, priced), other_currency({"amount": "€20"}, priced).code) == (
        None,
        "bad_terms",
    )


def test_an_amount_above_the_goods_price_is_pointed_out():
    decided = decide(
        claim(("MUG", 1), amount=1500, source="person"), order(), history(), DAMAGED, arrived=NOW, zone=NOW.tzinfo
    )
    assert "above_the_price" in codes(decided.holds)


@pytest.mark.parametrize(("goods", "clause", "awaits"), [("keep", RETURNABLE, False), ("return", DAMAGED, True)])
def test_a_person_says_whether_the_goods_come_back(goods, clause, awaits):
    assert awaits_return(claim(goods=goods), clause, "refund") is awaits


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ({"hand_over": True}, Terms(asks=())),
        ({"hand_over": True, "terms": CURRENT}, Terms(**CURRENT)),
        ({"wishes": [], "reply": "Sorry.", "outdated": True}, Terms(asks=(), reply="Sorry.")),
    ],
)
def test_the_terms_of_a_stored_support_case_still_open(stored, read):
    assert Terms.model_validate(stored) == read


def test_only_an_order_that_a_person_has_named_may_be_anothers():
    asks = [Ask(kind="remedy", order=order, claim=claim(source=by)) for order, by in [("1", "chat"), ("2", "person")]]
    assert (Terms(asks=asks).orders, Terms(**CURRENT).orders) == (["2"], ["#1"])


def test_a_reply_beside_one_claim_is_that_claims():
    assert (Terms(**CURRENT).reply_of_its_own, Terms(asks=(), reply="Hi.").reply_of_its_own) == (None, "Hi.")
