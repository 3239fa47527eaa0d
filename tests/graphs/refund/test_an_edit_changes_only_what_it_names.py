from decimal import Decimal

import pytest

from evals.peers.models import an_ask, reading

pytestmark = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)

CLAUSES = {
    "damaged_in_transit": {"text": "It came broken."},
    "changed_mind": {"text": "It is not wanted."},
    "scratched": {"text": "It has a small flaw.", "keep_percent": 20},
    "dented": {"text": "It has a dent.", "remedies": ["store_credit", "refund"]},
}
MUG, POT = (1, 1), (2, 1)


@pytest.fixture
def submit(shop, model):
    shop.configure(autonomy="review", refund={"clauses": CLAUSES, "final_sale": {"skus": ["POT"]}})
    with shop.open(model=model) as desk:

        def submit(*asks, graph="refund", **read):
            model.replies.append(reading(*asks, **read))
            return desk, desk.submit(
                graph, shop.mail(shop.sell("ada@example.com").email, "It is so.", id="m@example.com")
            )

        yield submit


def deeds(desk, case):
    return [action.text for action in desk.card(case.id).proposal.actions if action.money]


@pytest.mark.parametrize("graph", ["refund", "support"])
@pytest.mark.parametrize(
    "asks",
    [
        pytest.param([an_ask("remedy", MUG, POT, clause="changed_mind")], id="one item is final sale"),
        pytest.param([an_ask(clause="scratched", part=True, wishes=["store_credit"])], id="a part, as credit"),
        pytest.param(
            [an_ask(clause="dented", wishes=["replacement", "refund"]), an_ask("remedy", POT)], id="a second wish"
        ),
    ],
)
def test_other_terms_leave_what_is_given_as_it_is(submit, asks, graph):
    desk, case = submit(*asks, graph=graph)
    before = deeds(desk, case)
    assert before and deeds(desk, desk.edit(case.id, reply="Thanks for writing.")) == before
    first = "1." if "asks" in desk.card(case.id).proposal.basis else ""
    assert deeds(desk, desk.edit(case.id, **{f"{first}wanted": "blue"})) == before


def test_the_same_items_again_keep_the_amount(submit):
    desk, case = submit()
    desk.edit(case.id, amount="8")
    assert desk.edit(case.id, items={"mug": 1}).amount == Decimal(8)
    assert desk.edit(case.id, items={"MUG": 2}).amount == Decimal(20)


def test_the_customers_words_and_their_flags_stay_on_the_card(submit):
    desk, case = submit(flags=["safety"])
    proposal = desk.card(desk.edit(case.id, amount="8").id).proposal
    assert (proposal.evidence, proposal.holds[0].code) == (("It is so.",), "safety")


def test_a_later_mail_is_flagged_although_a_person_has_set_the_terms(shop, submit):
    desk, case = submit()
    desk.edit(case.id, amount="8")
    later = shop.mail("ada@example.com", "I cut my hand, and will call my lawyer.", answers="m@example.com")
    assert {*desk.submit("refund", later).flags} == {"safety", "legal"}


def test_with_no_chat_model_support_takes_the_order_that_the_mail_names(shop):
    shop.sell("ada@example.com"), shop.sell("ada@example.com")
    with shop.open() as desk:
        case = desk.submit("support", shop.mail("ada@example.com", "One mug of order #1002 came broken."))
        assert desk.answer(case.id, clause="damaged_in_transit", items={"MUG": 1}).order == "#1002"


@pytest.mark.parametrize("edit", [{"amount": "8"}, {"add": "close_account", "reply": "Sorry."}])
def test_a_later_mail_is_an_ask_for_a_person_and_leaves_the_terms_alone(shop, submit, edit):
    desk, case = submit()
    amount = desk.edit(case.id, **edit).amount
    assert desk.submit("refund", shop.mail("ada@example.com", "Cancel 1083.", answers="m@example.com")).amount == amount
    assert desk.edit(case.id, amount="7").amount == Decimal(7)
    assert desk.approve(case.id).detail.count("Answer the customer: “Cancel 1083.”") == 1
