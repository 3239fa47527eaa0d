from datetime import UTC

import pytest

from membrane.policy.refund.actions import READ_ORDER
from membrane.policy.refund.decide import decide, terms_of_claim
from membrane.policy.refund.history import PAYOUT_LIST
from membrane.policy.refund.parts import compose
from membrane.policy.refund.preconditions import may_pay, may_write, same_facts
from membrane.policy.refund.proposals import ask, reject
from membrane.policy.refund.remedies import Offer, Returning
from membrane.policy.refund.rules import Rulebook
from membrane.policy.refund.terms import terms_of
from membrane.state.money import Money
from membrane.state.proposal import Fact
from membrane.state.refund.claims import Denial, Missing
from membrane.state.refund.settings import RefundPolicy
from tests.policy.samples import (
    ADA,
    DAMAGED,
    MISUSE,
    NOW,
    RETURNABLE,
    claim,
    codes,
    history,
    letters,
    line,
    order,
    request,
    usd,
)

EVE = "eve@example.com"


def proposed(asks=None, bought=None, past=None, clause=DAMAGED, **fields):
    asks, bought, past = asks or claim(), bought or order(), past or history()
    read = Fact(tool=READ_ORDER, args={}, value={"order": bought.plain(), "history": past.plain()})
    usual = {"facts": [read], "letters": letters(), "return_address": None, "returned": False}
    usual["returning"] = Returning()
    book = Rulebook(policy=RefundPolicy(), order=bought, arrived=NOW, zone=UTC)
    terms = Offer(
        claim=asks,
        clause=clause,
        terms=terms_of_claim(asks, clause, book, past)[1],
        order=bought,
        history=past,
        **usual | fields,
    )
    outcome = decide(asks, bought, past, clause, arrived=NOW, zone=UTC)
    part = terms.deny(outcome) if isinstance(outcome, Denial) else terms.remedy(outcome)
    return compose([part], terms.letters, basis=terms_of(asks, bought).plain(), evidence=asks.evidence)


def bodies(proposal):
    return {action.name: action.args["body"] for action in proposal.actions if "body" in action.args}


def test_a_refund_goes_to_the_original_payment_and_is_called_refunded_only_once_it_is():
    refund, notice, reply = proposed().actions
    assert (refund.money, refund.args["payment"], refund.awaits) == (usd(5500), "pi_1", None)
    assert (notice.reports.state, reply.reports.state) == ("pending", "succeeded")
    assert "<refunded>" not in notice.args["body"]
    assert "<refunded> 55.00 USD   2 × Mug\n  1 × Lamp #1042" in reply.args["body"]


@pytest.mark.parametrize(("address", "says"), [(None, "<return>"), ("1 Example Road", "1 Example Road")])
def test_a_return_is_asked_for_at_once_and_paid_on_receipt(address, says):
    instructions, refund, *_ = proposed(clause=RETURNABLE, return_address=address).actions
    assert says in instructions.args["body"]
    assert (instructions.reports, refund.awaits.status) == (None, "awaiting_return")


def test_goods_that_are_back_are_not_asked_for_again():
    refund = proposed(clause=RETURNABLE, returned=True).actions[0]
    assert (refund.name, refund.awaits) == ("refund", None)


@pytest.mark.parametrize(
    ("case", "mail"),
    [
        ({}, "reply"),
        ({"past": history(payer=PAYOUT_LIST)}, "notice"),
        ({"clause": RETURNABLE}, "instructions"),
        ({"clause": MISUSE}, "denial"),
    ],
)
def test_a_reviewers_words_are_sent_once_and_as_written(case, mail):
    sent = bodies(proposed(claim(source="person", reply="Keep the $order."), **case))
    assert [name for name, body in sent.items() if "Keep the $order." in body] == [mail]


def test_a_refund_leaves_no_room_for_another_under_its_orders_number():
    past = history(units=(1, 0), ours=1000, namesakes=7)
    (use,) = proposed(bought=order(number="#001042"), past=past).actions[0].uses
    assert (use.resource, use.quantity, use.limit) == ("order:1042:money", 4500, 5507)


@pytest.mark.parametrize(
    ("now", "same"),
    [
        ({"order": {"total": 1, "tip": 0}, "history": {}}, True),
        ({"order": {"total": 2}, "history": {}}, False),
        ({"problem": "It is gone."}, False),
    ],
)
def test_an_order_reads_the_same_if_nothing_that_was_read_before_has_changed(now, same):
    assert same_facts({"order": {"total": 1}, "history": {}}, now) == same


@pytest.mark.parametrize(
    ("case", "rows"),
    [
        ({"asks": claim(("MUG", 1))}, ["10.00", "10.00"]),
        ({"past": history(outside=700)}, ["20.00", "30.00", "5.00", "-7.00", "55.00"]),
        ({"asks": claim(("LAMP", 1), source="person", amount=1200)}, ["30.00", "-18.00", "12.00"]),
    ],
)
def test_the_card_explains_the_amount_and_ends_with_all_that_will_have_gone_back(case, rows):
    assert [change.after.removesuffix(" USD") for change in proposed(**case).changes] == rows


@pytest.mark.parametrize(("clause", "within"), [(DAMAGED, " Within 30 days."), (MISUSE, "")])
def test_the_card_gives_the_clause_and_the_orders_past(clause, within):
    proposal = proposed(clause=clause, past=history(outside=700))
    rows = {row.what: row.after for row in proposal.context}
    assert proposal.label == "damaged_in_transit"
    assert rows["Clause damaged_in_transit"] == clause.text + within
    assert rows["Earlier refunds"] == "7.00 USD elsewhere"


def test_a_line_is_the_same_line_after_a_reordering():
    reordered = order(line("LAMP", 1, 3000), line("MUG", 2, 1000))
    before, after = (proposed(claim(("MUG", 1)), bought).actions[0] for bought in (order(), reordered))
    assert before.args["lines"] == after.args["lines"] == {"MUG#1": 1}
    assert before.uses == after.uses


def test_a_denial_gives_its_reason_and_moves_no_money():
    denial = proposed(clause=MISUSE)
    assert (denial.outcome, denial.reason.code, denial.money) == ("denied", "not_refundable", None)
    assert MISUSE.text in bodies(denial)["denial"]


@pytest.mark.parametrize("clause", [DAMAGED, MISUSE])
def test_an_orders_details_go_only_to_its_own_address(clause):
    proposal = proposed(clause=clause, letters=letters(request(sender=EVE, subject="Click here")))
    mail = proposal.actions[-1]
    assert codes(proposal.holds) == ["other_customer"]
    assert (mail.args["to"], mail.args["subject"], mail.args["references"]) == (ADA, "<subject> Shop", [])
    assert may_write(proposal, mail, EVE)
    assert not may_write(proposal, letters().mail("reply", to=EVE), EVE)
    assert not bodies(proposed(clause=clause, bought=order(email="")))


@pytest.mark.parametrize(
    ("subject", "reply"), [("Mug", "Re: Mug"), ("RE: Mug", "RE: Mug"), ("A\r\n b", "Re: A b"), (" ", "<subject> Shop")]
)
def test_a_reply_stays_in_the_customers_thread(subject, reply):
    thread = letters(request(), request(id="r-2", references=["r-1"], subject=subject), request(channel="form"))
    mail = thread.mail("reply", "Hello", to=ADA)
    assert (mail.args["subject"], mail.args["references"]) == (reply, ["r-1", "r-2"])


def test_the_sender_is_asked_twice_at_most():
    first, second, third = (ask(Missing(fields=("order", "items")), letters(), asked=n) for n in range(3))
    assert first.only_asks
    assert "<ask_order> Shop\n\n<ask_items> Shop" in bodies(first)["question"]
    assert first.actions[0].name != second.actions[0].name
    assert [may_write(first, first.actions[0], sender) for sender in (ADA, EVE)] == [True, False]
    assert third.code == "asked_enough"


@pytest.mark.parametrize(("reply", "says"), [(None, "<rejected>"), ("Not this time.", "Not this time.")])
def test_the_reason_for_a_rejection_stays_in_the_record(reply, says):
    rejection = reject(letters(), by="ann", reason="fraud", reply=reply)
    assert (rejection.outcome, rejection.reason.text) == ("denied", "Rejected by ann: fraud")
    assert says in bodies(rejection)["denial"]
    assert "fraud" not in bodies(rejection)["denial"]


@pytest.mark.parametrize(
    "change",
    [
        {"tool": PAYOUT_LIST},
        {"args": {"order": "#1043", "payment": "pi_1"}},
        {"args": {"order": "#1042", "payment": "pi_2"}},
        *({"money": money} for money in (None, usd(0), usd(-1), usd(3801), Money(minor=1, currency="EUR"))),
    ],
)
def test_only_what_is_left_of_the_order_that_was_read_may_be_paid(change):
    proposal = proposed(past=history(outside=700, ours=1000, units=(1, 0)))
    refund = proposal.actions[0]
    assert may_pay(proposal, refund, ADA)
    assert not may_pay(proposal, refund.model_copy(update=change), ADA)
    assert not may_pay(proposed(facts=()), refund, ADA)
