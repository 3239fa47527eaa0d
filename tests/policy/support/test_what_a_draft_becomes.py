from datetime import UTC, timedelta

import pytest

from membrane.policy.progress import OUTCOMES
from membrane.policy.refund.proposals import READ_ORDER, may_do
from membrane.policy.support.proposals import Account
from membrane.policy.support.prose import without
from membrane.state.loop import Result
from membrane.state.proposal import Fact
from membrane.state.refund.settings import Clause, RefundPolicy
from membrane.state.support.draft import Draft
from tests.policy.samples import ADA, NOW, POLICY, RETURNABLE, codes, history, letters, order, request, usd

EVE = "eve@example.com"
OPEN = order(fulfilled_at=None)
REFUND = {"type": "refund", "order": "1042", "clause": "damaged_in_transit"}
CANCEL = {"type": "cancel_order", "order": "#1042"}
MOVE = {"type": "change_address", "address": "5 elm street\nLeeds"}
CLOSE = {"type": "close_account"}
STOP = Clause(text="Not shipped yet.", before_shipping=True)


def proposed(*wishes, bought=OPEN, reply="We are sorry.", seen=None, by_person=False, read=None):
    read = read or {"order": bought.plain(), "history": history().plain()}
    abroad = {"order": order(number="#1044", currency="EUR").plain(), "history": history().plain()}
    account = Account(
        orders={key: Fact(tool=READ_ORDER, args={}, value=value) for key, value in [("1042", read), ("1044", abroad)]},
        clauses={},
        policy=RefundPolicy(policy_version="7", clauses={**POLICY.clauses, "changed_mind": RETURNABLE, "stop": STOP}),
        zone=UTC,
        letters=letters(request("I have moved to 5 Elm Street, Leeds.")),
    )
    results = [
        Result(ref="r1", tool="get_order", args={}, value={"order": "#1042", **(seen or {})}),
        Result(ref="r2", tool="list_orders", args={}, value=[{"order": "#1043"}]),
        Result(ref="r3", tool="get_order", args={}, error="No order 900."),
    ]
    draft = Draft(wishes=[{"evidence": ["r1"]} | wish for wish in wishes], reply=reply)
    return account.propose(draft, None if by_person else results)


def test_one_proposal_has_every_action_and_then_a_reply_that_tells_of_each():
    *deeds, reply = proposed(REFUND, CANCEL, MOVE, CLOSE).actions
    names = ["refund_1042", "cancel_order_1042", "change_address", "close_account"]
    assert [deed.name for deed in deeds] == list(reply.tells) == names
    assert [deed.by_staff for deed in deeds] == [False, True, True, True]
    assert reply.args["to"] == ADA and f"We are sorry.\n\n{OUTCOMES}" in reply.args["body"]
    assert OUTCOMES in reply.sequel and "sorry" not in reply.sequel


def test_a_reply_alone_tells_of_nothing():
    (reply,) = proposed(reply=f"We are sorry. {OUTCOMES}").actions
    assert (reply.tells, OUTCOMES in reply.args["body"]) == ({}, False)


@pytest.mark.parametrize(("items", "minor"), [([], 5500), ([{"sku": "MUG", "quantity": 1}], 1000)])
def test_the_refund_rules_set_the_amount(items, minor):
    found = proposed(REFUND | {"items": items}, bought=order())
    assert (found.money, codes(found.holds)) == (usd(minor), ["irreversible"])
    assert str(usd(minor)) in found.actions[-1].tells["refund_1042"]["done"]


def test_one_card_refunds_one_order():
    assert proposed(REFUND, REFUND | {"order": "1044"}, by_person=True) == ["One card can refund only one order."]


def test_only_what_was_shipped_has_to_come_back():
    assert "must come back first" in proposed(REFUND | {"clause": "changed_mind"}, bought=order())[0]
    unshipped = proposed(REFUND | {"clause": "changed_mind"})
    assert (unshipped.actions[0].awaits, codes(unshipped.holds)) == (None, ["not_shipped", "irreversible"])


def test_an_address_is_changed_for_the_account_or_for_one_order():
    account, one, reply = proposed(MOVE, MOVE | {"order": "1042"}).actions
    assert account.args == {"customer": ADA, "order": "", "address": "5 elm street Leeds"}
    assert one.args == account.args | {"order": "#1042"}
    assert "<action_change_address_of_order>" in reply.tells[one.name]["pending"]


@pytest.mark.parametrize(
    ("wish", "fields", "objection"),
    [
        (CANCEL | {"evidence": []}, {}, "must cite"),
        (CANCEL | {"evidence": ["r1", "r9"]}, {}, "must cite"),
        (CANCEL | {"evidence": ["r3"]}, {}, "must cite"),
        (CANCEL | {"evidence": ["r2"]}, {}, "don't show order #1042"),
        (CANCEL | {"order": "1043", "evidence": ["r2"]}, {}, "not an order of this customer's"),
        (CANCEL, {"read": {"problem": "unreadable"}}, "that can be read"),
        (CANCEL, {"bought": order()}, "shipped or cancelled"),
        (CANCEL, {"bought": order(fulfilled_at=None, cancelled=True)}, "shipped or cancelled"),
        (MOVE | {"order": "1042"}, {"bought": order()}, "shipped or cancelled"),
        (MOVE | {"address": "15 Elm Street"}, {}, "not in the customer's words"),
        (MOVE | {"address": " "}, {}, "needs the new address"),
        (REFUND | {"clause": "goodwill"}, {}, "goodwill"),
        (REFUND | {"clause": "misuse"}, {}, "not refundable"),
        (REFUND, {"bought": order(fulfilled_at=NOW - timedelta(days=31))}, "day 31"),
        (REFUND | {"items": [{"sku": "MUG", "quantity": 3}]}, {}, "More units"),
    ],
)
def test_an_action_that_the_account_does_not_bear_out_is_an_objection(wish, fields, objection):
    (found,) = proposed(wish, **fields)
    assert found.startswith(wish["type"]) and objection in found


def test_a_draft_may_neither_repeat_itself_nor_be_empty():
    assert proposed(CANCEL, CANCEL | {"order": "1042"}) == ["One action is there twice."]
    assert proposed(reply=" ") == ["There is neither an action nor a reply."]


@pytest.mark.parametrize(
    ("reply", "seen"),
    [("It was refunded.", {"refunds": {"confirmed": "5.00"}}), ("It was cancelled.", {"cancelled": True})],
)
def test_the_reply_may_tell_of_the_past_only_as_a_result_shows_it(reply, seen):
    assert "no action or result backs" in proposed(reply=reply)[0]
    assert codes(proposed(reply=reply, seen=seen).holds) == ["reply_unchecked"]


def test_an_action_backs_a_number_and_an_error_does_not():
    assert proposed(REFUND, reply="We will refund the 55.00.").money == usd(5500)
    assert proposed(reply="It is 900.") == ["The reply's 900 is in no result."]


def test_a_reply_that_cannot_be_checked_waits_for_a_person():
    assert codes(proposed(reply="Wir erstatten alles.").holds) == ["reply_unchecked"]


def test_a_persons_draft_needs_no_evidence_and_its_words_are_their_own_but_the_rules_hold():
    assert proposed(MOVE | {"address": "1 Oak Lane", "evidence": []}, reply="Morgen 900!", by_person=True).holds == ()
    assert "shipped" in proposed(CANCEL, bought=order(), by_person=True)[0]


def test_staff_are_given_work_only_on_the_requesters_own_account_and_orders():
    found = proposed(CANCEL, CLOSE)
    cancel, close, _ = found.actions
    assert may_do(found, cancel, ADA) and may_do(found, close, ADA)
    assert not may_do(found, close, EVE)
    assert not may_do(proposed(CANCEL, bought=order(fulfilled_at=None, email=EVE)), cancel, ADA)
    assert not may_do(found.model_copy(update={"facts": ()}), cancel, ADA)


def test_a_refund_under_the_cancellation_clause_includes_the_shipping():
    assert proposed(CANCEL, REFUND | {"clause": "stop"}).money == usd(5500)


def test_an_amount_finer_than_the_currency_is_an_objection():
    assert "1.234" in proposed(REFUND | {"amount": "1.234"}, bought=order(), by_person=True)[0]


def test_a_dropped_action_takes_its_sentences_out_of_the_reply():
    reply = "We are sorry. Your order is cancelled. Have a good day."
    assert (without(reply, ["cancel_order"]), without(reply, ["refund"])) == ("We are sorry. Have a good day.", reply)
