import pytest

from membrane.policy.refund.preconditions import may_do
from membrane.policy.refund.wishes import asks_of
from membrane.policy.support import drafts
from membrane.state.loop import Result
from membrane.state.refund.asks import Wish
from membrane.state.support.draft import Draft
from tests.policy.refund.test_where_each_ask_goes import CLAUSES, UNSHIPPED, deeds, lanes_of, said
from tests.policy.samples import ADA, codes, history, order

EVE = "eve@example.com"
ELM = {"street": "5 Elm Street", "postcode": "43004", "city": "Leeds"}
REFUND = {"type": "refund", "order": "1042", "clause": "damaged_in_transit"}
CANCEL = {"type": "cancel_order", "order": "#1042"}
MOVE = {"type": "change_address", "address": ELM}
CLOSE = {"type": "close_account"}


def proposed(*wishes, bought=UNSHIPPED, reply="We are sorry.", seen=None, **world):
    lanes = lanes_of(bought, mail="I have moved to 5 Elm Street, Leeds 43004.", **world)
    lanes.read("1042")
    results = [
        Result(ref="r1", tool="get_order", args={}, value={"order": "#1042", **(seen or {})}),
        Result(ref="r2", tool="list_orders", args={}, value=[{"order": "#1043"}]),
        Result(ref="r3", tool="get_order", args={}, error="No order 900."),
    ]
    return drafts.proposed(Draft(wishes=[{"evidence": ["r1"]} | wish for wish in wishes], reply=reply), results, lanes)


def test_a_cancelled_order_is_refunded_once_and_only_after_it_is_cancelled():
    found = proposed(REFUND, CANCEL, MOVE, CLOSE)
    assert deeds(found) == [("cancel_order", None), ("stripe", 5500), ("close_account", None), ("change_address", None)]
    assert [action.after for action in found.actions if action.money] == ["cancellation"]
    assert "We are sorry." in found.actions[0].args["body"] and codes(found.holds) == ["irreversible"]


def test_the_store_does_what_it_can():
    at_shopify = {"past": history(payer="shopify")}
    assert deeds(proposed(CANCEL, **at_shopify)) == [("shopify_cancel_order", None), ("shopify", 5500)]
    assert deeds(proposed(MOVE | {"order": "1042"}, **at_shopify)) == [("shopify_change_address", None)]


def test_a_reply_alone_rests_on_the_orders_that_were_looked_at():
    found = proposed()
    assert (deeds(found), len(found.facts), found.holds, found.follows_up) == ([], 1, (), False)


@pytest.mark.parametrize(("items", "minor"), [([], 5500), ([{"sku": "MUG", "quantity": 1}], 1000)])
def test_the_refund_rules_set_the_amount(items, minor):
    assert deeds(proposed(REFUND | {"items": items}, bought=order())) == [("stripe", minor)]


def test_a_draft_has_no_more_rights_than_a_mail():
    found = proposed(REFUND | {"clause": "withdrawal"}, bought=order(country="US"))
    assert deeds(found) == [("stripe", 5000)] and "<return>" in said(found)
    denied = proposed(REFUND, bought=order(), days=31)
    assert (denied.outcome, codes(denied.holds)) == ("denied", ["irreversible"])


@pytest.mark.parametrize(
    ("wish", "fields", "objection"),
    [
        (CANCEL | {"evidence": []}, {}, "must cite"),
        (CANCEL | {"evidence": ["r1", "r9"]}, {}, "must cite"),
        (CANCEL | {"evidence": ["r3"]}, {}, "must cite"),
        (CANCEL | {"evidence": ["r2"]}, {}, "don't show order #1042"),
        (CANCEL | {"order": "1043", "evidence": ["r2"]}, {}, "not an order of this customer's"),
        (CANCEL | {"order": ""}, {}, "Give the order"),
        (MOVE | {"address": ELM | {"street": "15 Elm Street"}}, {}, "not in the customer's words"),
        (MOVE | {"address": ""}, {}, "needs the new address"),
        (REFUND, {}, "has not been shipped"),
        (REFUND | {"clause": "goodwill"}, {}, "goodwill"),
        (REFUND | {"items": [{"sku": "MUG", "quantity": 3}]}, {"bought": order()}, "More units"),
    ],
)
def test_an_action_that_the_account_does_not_bear_out_is_an_objection(wish, fields, objection):
    (found,) = proposed(wish, **fields)
    assert objection in found


@pytest.mark.parametrize("wish", [CANCEL, MOVE | {"order": "1042"}])
def test_what_the_order_has_overtaken_is_left_to_a_person(wish):
    found = proposed(wish, bought=order())
    assert (deeds(found), codes(found.holds)[0]) == ([("answer_customer", None)], "already_shipped")


def test_nothing_is_cancelled_without_a_clause_for_that(monkeypatch):
    monkeypatch.delitem(CLAUSES, "cancellation")
    assert "before_shipping" in proposed(CANCEL)[0]


def test_a_draft_may_not_be_empty():
    assert proposed(reply=" ") == ["There is neither an action nor a reply."]


@pytest.mark.parametrize(
    ("reply", "seen"),
    [("It was refunded.", {"refunds": {"confirmed": "5.00"}}), ("It was cancelled.", {"cancelled": True})],
)
def test_the_reply_may_tell_of_the_past_only_as_a_result_shows_it(reply, seen):
    assert "no result backs" in proposed(reply=reply)[0]
    assert codes(proposed(reply=reply, seen=seen).holds) == ["reply_unchecked"]


def test_the_reply_states_no_action_and_no_number_from_an_error():
    assert "which the shop will tell" in proposed(CANCEL, reply="We are cancelling it.")[0]
    assert proposed(reply="It is 900.") == ["The reply's 900 is in no result."]


def test_staff_are_given_work_only_on_the_requesters_own_account_and_orders():
    found = proposed(CANCEL, CLOSE)
    cancel, close = (action for action in found.actions if action.by_staff)
    assert may_do(found, cancel, ADA) and may_do(found, close, ADA)
    assert not may_do(found, close, EVE)
    assert not may_do(proposed(CANCEL, bought=order(fulfilled_at=None, email=EVE)), cancel, ADA)
    assert not may_do(found.model_copy(update={"facts": ()}), cancel, ADA)


def test_a_stored_draft_keeps_a_persons_amount_and_typed_address():
    wishes = [Wish(**REFUND, amount="7.50"), Wish(type="change_address", address="1 Oak\nLane")]
    refund, move = asks_of(wishes, lanes_of(), "person")
    assert (refund.claim.amount, move.address) == (750, "1 Oak Lane")
