"""A parcel, a stop or a failure changes what a case carries on with, and never gives more than was granted."""

from collections import Counter
from datetime import UTC, date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.progress import status_now
from membrane.policy.refund import continuations, parcels
from membrane.policy.refund.telling import called_off_letter
from membrane.state.case import Event
from membrane.state.refund.asks import Ask
from membrane.state.refund.claims import Item
from tests.policy import samples as s
from tests.policy.refund.stories import carried_on, proposed, record
from tests.policy.refund.test_where_each_ask_goes import LAMP, MUG, UNSHIPPED, wants

WHOLE = record(proposed(wants(clause="sent_back")), "awaiting_return")
(REFUND,) = WHOLE.deeds


def parcel(case, sound=(), damaged=()):
    """The case after those lines' units have come, and what each part that is now given comes to."""
    lots = [{"refund": Counter(lot)} for lot in (sound, damaged)]
    actions, event, spoilt, _ = continuations.receiving(case, *lots, s.letters())
    done = {name: e.state for name, e in case.effects.items()} | {part.name: "waived" for part in spoilt}
    after = carried_on(case, actions, confirmed=(*case.case.confirmed, event), done=done)
    return after, [a.money.minor for a in actions if a.awaits and a.awaits.name == event]


def test_the_shipping_comes_with_the_last_parcel():
    case, first = parcel(WHOLE, [0])
    assert [(each.key, each.units) for each in parcels.goods_awaited(case, continuations.awaited_deeds(case))] == [
        ("MUG", 1),
        ("LAMP", 1),
    ]
    case, second = parcel(case, [0, 1])
    assert (first, second, continuations.awaited_deeds(case)) == ([1000], [4500], [])


def test_damaged_goods_are_not_given_and_take_the_shipping_only_if_they_come_last():
    case, first = parcel(WHOLE, damaged=[1])
    assert "<called_off_came_damaged>" in case.proposal.actions[-1].args["body"]
    assert (first, parcel(case, [0, 0])[1], parcel(WHOLE, [0, 0], [1])[1]) == ([], [2500], [2000])


@given(st.permutations([0, 0, 1]), st.integers(3, 5000), st.sampled_from([{}, {"total": 9999}]))
def test_the_parts_add_up_to_what_was_granted(lines, amount, figures):
    granted = wants(clause="changed_mind", source="person", amount=amount)
    case, paid = record(proposed(granted, bought=s.order(**figures)), "awaiting_return"), []
    for line in lines:
        case, parts = parcel(case, [line])
        paid += parts
    assert sum(paid) == amount


def test_a_closed_case_awaits_nothing():
    assert continuations.awaited_deeds(record(WHOLE.proposal, "called_off")) == []


def counted(*lots, order=None, case=WHOLE):
    items = [[Item(sku=sku, quantity=count) for sku, count in lot] for lot in lots]
    return parcels.matched(case, case.deeds, *items, order=order)


def test_no_unit_is_counted_twice():
    assert counted([("mug", 1)], [MUG, LAMP], order="1042") == [{"refund": {0: 1}}, {"refund": {0: 1, 1: 1}}]
    assert "more of MUG than is awaited" in counted([("MUG", 2)], [MUG]).text
    assert "Awaited is: nothing" in counted([MUG], order="7").text


def test_variants_of_one_sku_must_be_told_apart():
    bought = s.order(s.line("MUG", 1, 1000), s.line("MUG", 1, 2000).model_copy(update={"name": "Tall"}))
    case = record(proposed(wants(clause="changed_mind"), bought=bought), "awaiting_return")
    assert "may be any of several" in counted([MUG], case=case).text
    assert counted([("Tall", 1)], case=case) == [{"refund": {1: 1}}]


def test_a_reviewer_is_asked_the_same_again_for_damaged_units():
    part, _ = continuations.split_off(WHOLE, REFUND, Counter([1]))
    request, terms = parcels.asked_again(WHOLE, part, by="wes", now=s.NOW)
    assert (request.fields["items"], terms.fields["amount"]) == ([{"sku": "LAMP", "quantity": 1}], "30.00")


def test_what_has_come_late_is_not_expected_again():
    late = Event(at=s.NOW, kind="decision", text="", data={"late": {"refund": [0, 0]}})
    case = record(WHOLE.proposal, "called_off", done={"refund": "waived"}, events=[late])
    assert [deed.money.minor for deed in continuations.called_off_returns(case)] == [3500]
    assert continuations.called_off_returns(WHOLE) == []


def test_a_returns_dates():
    assert [moment.day for moment in parcels.dates_of(date(2026, 3, 16), UTC)] == [13, 17, 27]


@pytest.mark.parametrize(
    ("ask", "what"),
    [
        (Ask(kind="close_account"), "<action_close_account>"),
        (Ask(kind="address", address="5 Elm St"), "<action_change_address>"),
        (Ask(kind="address", order="1042", address="5 Elm St"), "<action_change_address_of_order>"),
        (wants(clause="cancellation"), "<action_refund>"),
    ],
)
def test_the_customer_hears_only_that_a_job_is_called_off(ask, what):
    case = record(proposed(ask, bought=UNSHIPPED), "needs_review")
    deeds = continuations.with_dependents(case, [case.deeds[0].name])
    letter = called_off_letter(case, deeds, "given_up", s.letters())
    assert what in letter.args["body"] and continuations.calling_off(case, deeds, [letter]) == [*case.deeds, letter]


def test_what_goes_on_keeps_its_letters():
    case = record(proposed(wants(MUG), wants(LAMP, clause="changed_mind")), done={"refund": "pending"})
    stopped = continuations.with_dependents(case, ["refund_2"])
    left = continuations.calling_off(case, stopped, [])
    assert {action.reports.action for action in left if action.reports} == {"refund"}
    assert called_off_letter(case, [s.action("note", tool="other")], "stopped", s.letters()) is None


def test_a_stop_leaves_the_answer_that_is_owed():
    case = record(proposed(wants(MUG), Ask(kind="other", left=s.reason("not_a_refund"))))
    assert ([deed.name for deed in continuations.stoppable(case)], len(case.deeds)) == (["refund"], 2)


def test_a_case_of_which_nothing_is_done_is_called_off():
    case = record(WHOLE.proposal, done={"instructions": "succeeded", "refund": "waived"})
    status, why = status_now(case.proposal, case.effects, ["return"])
    assert (status, why.code) == ("called_off", "given_up")


@pytest.mark.parametrize(
    ("done", "dropped"),
    [
        ({"instructions": "succeeded", "refund": "failed"}, ["refund"]),
        ({"instructions": "succeeded"}, ["refund"]),
        ({"refund": "failed"}, []),
        ({"instructions": "succeeded", "refund": "unknown"}, []),
        ({"instructions": "succeeded", "notice": "failed"}, []),
    ],
)
def test_a_dismissal_drops_with_a_letter_only_what_was_promised_and_surely_not_done(done, dropped):
    case = record(WHOLE.proposal, "needs_review", done=done)
    assert [deed.name for deed in continuations.broken_promises(case)] == dropped


def test_only_a_refund_is_told_of_as_made_another_way():
    swap = proposed(wants(MUG, wishes=["replacement"]))
    assert continuations.settled_otherwise(s.letters(), swap, swap.actions[0]) == [*swap.actions]
    said = continuations.settled_otherwise(s.letters(), WHOLE.proposal, REFUND)[-1].args["body"]
    assert "<paid_otherwise>" in said and "<refunded>" not in said


def test_goods_that_came_for_an_exchange_are_asked_about_as_a_refund():
    swap = proposed(wants(MUG, clause="changed_mind", wishes=["exchange"], wanted="blue"))
    case = record(swap, "needs_review", confirmed=("return",))
    (deed,) = continuations.left_with_the_goods(case, case.deeds)
    _, terms = parcels.asked_again(case, deed, by="wes", now=s.NOW, goods="shelf")
    assert (terms.fields.get("remedy", "refund"), terms.fields["goods"]) == ("refund", "back")


def test_a_cancellation_that_goes_on_without_its_refund_gets_a_letter_of_its_own():
    case = record(proposed(wants(clause="cancellation"), bought=UNSHIPPED), "needs_review")
    (letter,) = continuations.cancellations_alone(case, case.deeds[1:], s.letters())
    assert ("<cancel_done>" in letter.args["body"], letter.reports.action) == (True, "cancellation")
    assert continuations.cancellations_alone(case, case.deeds, s.letters()) == []


def test_a_parcel_is_shared_out_between_what_is_awaited_and_the_rest():
    lots = [[Item(sku="MUG", quantity=3), Item(sku="HAT", quantity=1)], [Item(sku="LAMP", quantity=1)]]
    own, others = parcels.shared_out(WHOLE, WHOLE.deeds, lots, order=None)
    counts = [[[(item.sku, item.quantity) for item in lot] for lot in side] for side in (own, others)]
    assert counts == [[[("MUG", 2)], [("LAMP", 1)]], [[("MUG", 1), ("HAT", 1)], []]]


@pytest.mark.parametrize(("clause", "left"), [("changed_mind", [(2, 0)]), ("damaged_in_transit", [(2, 1)])])
def test_only_a_changed_request_that_needs_the_goods_takes_them_over(clause, left):
    old = record(WHOLE.proposal, "called_off", done={"refund": "waived"})
    new = record(proposed(wants(LAMP, clause=clause)), id="d")._replace(replaces={"c": 1})
    assert [tuple(deed.args["units"]) for deed in continuations.called_off_returns(old, [new])] == left
