"""The sample order has two mugs at 10.00 and a lamp at 30.00, and its clause for a change of mind allows 7 days."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.policy.refund import choices, continuations
from membrane.policy.refund.gifts import is_proved
from membrane.policy.refund.preconditions import may_pay
from membrane.policy.refund.repricing import has_lost_its_shipping
from membrane.policy.refund.rules import Rulebook
from membrane.policy.refund.story import claims_between
from membrane.state.case import Event
from membrane.state.refund.asks import Ask, Asks
from membrane.state.refund.settings import Clause, RefundPolicy
from tests.policy import samples as s
from tests.policy.refund.stories import carried_on, proposed, record
from tests.policy.refund.test_where_each_ask_goes import (
    CLAUSES,
    LAMP,
    MUG,
    UNSHIPPED,
    deeds,
    lanes_of,
    price,
    said,
    wants,
)

USD_4 = {"USD": "4.00"}
ORDER = s.order(placed_at=s.NOW - timedelta(days=2), country="GB", tags={"LAMP": ("Sale",)})
UNWANTED = {"clause": "changed_mind"}


def rule(name="R", when=None, **sets):
    return {"name": name, "when": when or {}, **sets}


def returned(*items, rules, **more):
    claim = {name: more.pop(name) for name in ("wishes", "source", "amount", "gift", "wanted") if name in more}
    return price(wants(*items, **UNWANTED, **claim), rules=rules, **{"bought": ORDER} | more)


def amounts(proposal):
    return [minor for _, minor in deeds(proposal)]


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ({"clause": "Changed_Mind"}, True),
        ({"clause": ["misuse", "scratch"]}, False),
        ({"remedy": "refund"}, True),
        ({"remedy": "Store credit"}, False),
        ({"country": "gb"}, True),
        ({"country": "EU"}, False),
        ({"outside": "EU"}, True),
        ({"outside": "GB"}, False),
        ({"sku": "la*"}, True),
        ({"sku": "MUG"}, False),
        ({"tag": "sale"}, True),
        ({"tag": "new"}, False),
        ({"placed_from": date(2026, 2, 28), "placed_until": date(2026, 2, 28)}, True),
        ({"placed_from": date(2026, 3, 1)}, False),
        ({"placed_until": date(2026, 2, 27)}, False),
        ({"after_days": 2}, True),
        ({"after_days": 3}, False),
        ({"value_under": {"USD": "30.01"}}, True),
        ({"value_under": {"USD": "30.00"}}, False),
        ({"value_under": {"EUR": "99.00"}}, False),
        ({"value_from": {"USD": "30.00"}}, True),
        ({"order_from": {"USD": "50.01"}}, False),
        ({"order_under": {"USD": "50.01"}}, True),
        ({"earlier_claims": 2}, True),
        ({"earlier_claims": 2, "clause": "changed_mind"}, False),
        ({"gift": False}, True),
        ({"gift": True}, False),
    ],
)
def test_each_test_of_a_rule(when, holds):
    past = s.history(earlier=[("changed_mind", "refund"), ("scratch", "refund")])
    assert amounts(returned(LAMP, rules=[rule(when=when, fee=USD_4)], days=3, past=past)) == [2600 if holds else 3000]


@pytest.mark.parametrize(
    ("rules", "paid"),
    [
        ([rule(fee=USD_4)], [4600]),
        ([rule(fee=USD_4), rule("Later", fee={"USD": "0"})], [5000]),
        ([rule(fee=USD_4), rule("Bulky", {"sku": "LAMP"}, fee={"USD": "9"})], [4100]),
        ([rule(when={"tag": "sale"}, fee_percent=12.5)], [4625]),
        ([rule(fee=USD_4, fee_percent=10)], [4100]),
        ([rule(fee=USD_4), rule("Cheap", {"sku": "MUG"}, needs_return=False)], [1600, 3000]),
        ([rule(bonus_percent=10)], [5000]),
    ],
)
def test_what_comes_off_the_whole_order(rules, paid):
    assert amounts(returned(rules=rules)) == paid


def test_the_card_and_each_letter_name_every_deduction():
    rules = [rule("Postage", fee=USD_4, label={"en": "Return postage"}), rule("Restocking", fee_percent=10)]
    proposal = returned(LAMP, rules=rules)
    assert {("Postage", "-4.00 USD"), ("Restocking (10%)", "-3.00 USD")} <= {
        (c.what, c.after) for c in proposal.changes
    }
    letters = [action.args["body"] for action in proposal.actions if "body" in action.args]
    assert len(letters) == 3 and all("Return postage: -4.00 USD" in letter for letter in letters)


def test_a_bonus_is_no_part_of_what_the_order_can_give_back():
    rules = [rule(remedies="store_credit", bonus_percent=20)]
    proposal = returned(rules=rules, wishes=["store_credit"], past=s.history(payer="shopify"))
    credit = next(action for action in proposal.actions if action.money)
    assert (credit.money.minor, credit.uses[0].quantity, credit.by_staff) == (6000, 5000, True)
    assert may_pay(proposal, credit, s.ADA)


@pytest.mark.parametrize(
    ("rules", "items", "why"),
    [
        ([rule(fee={"USD": "10.00"})], [MUG], "fee_exceeds_refund"),
        ([rule(fee={"EUR": "4.00"})], [MUG], "no_fee_in_currency"),
        ([rule(label_fee={"EUR": "4.00"})], [MUG], "no_fee_in_currency"),
        ([rule(when={"sku": "MUG"}, refundable=False)], [], "terms_differ"),
    ],
)
def test_what_the_rules_leave_to_a_person(rules, items, why):
    assert returned(*items, rules=rules).code == why


def test_an_amount_that_a_person_sets_bears_no_fee():
    assert amounts(returned(MUG, rules=[rule(fee=USD_4)], source="person", amount=900)) == [900]


@pytest.mark.parametrize(("until", "last_day"), [(date(2026, 3, 20), 18), (date(2026, 3, 3), 7)])
def test_a_rules_last_day_counts_unless_the_window_is_longer(until, last_day):
    rules, day = [rule(until=until)], s.NOW + timedelta(days=last_day)
    assert amounts(returned(MUG, rules=rules, days=last_day)) == [1000]
    assert f"last_day> March {day.day}, 2026" in said(returned(MUG, rules=rules, days=last_day + 1))


def test_goods_that_a_rule_refuses_are_denied_by_themselves_in_its_words():
    rules = [rule(when={"sku": "MUG"}, refundable=False, customer_text={"en": "engraved goods."})]
    proposal = returned(MUG, LAMP, rules=rules)
    assert (amounts(proposal), "<not_refundable> engraved goods." in said(proposal)) == ([3000], True)


def test_a_denial_has_no_words_in_another_language():
    lanes = lanes_of()
    lanes.letters = replace(lanes.letters, language_of=lambda _: "de")
    assert "<not_covered>" in said(lanes.price(Asks(asks=[wants(MUG, clause="misuse")])).result)


def test_a_remedy_that_the_policy_refuses_is_answered_with_what_it_offers():
    rules = [rule(when={"after_days": 3}, remedies="store_credit")]
    refused = returned(MUG, rules=rules, wishes=["refund"], days=5)
    assert (refused.outcome, "<offer_store_credit>" in said(refused)) == ("denied", True)
    assert deeds(returned(MUG, rules=rules, wishes=["refund", "store_credit"], days=5)) == [("store_credit", 1000)]


def test_only_a_rule_that_names_it_bears_on_a_cancellation():
    cancel, named = wants(clause="cancellation"), {"clause": "cancellation"}
    assert amounts(price(cancel, bought=UNSHIPPED, rules=[rule(fee=USD_4)])) == [None, 5500]
    assert amounts(price(cancel, bought=UNSHIPPED, rules=[rule(when=named, fee=USD_4)])) == [None, 5100]
    assert price(cancel, bought=UNSHIPPED, rules=[rule(when=named, refundable=False)]).outcome == "denied"


WITH_A_GIFT = s.order(s.line("LAMP", 1, 3000), s.line("BULB", 1, 500, discount=500))


@pytest.mark.parametrize(
    ("items", "rules", "paid", "holds"),
    [
        ([LAMP], [], 3000, ["free_gift_kept"]),
        ([LAMP, ("BULB", 1)], [], 3000, []),
        ([LAMP], [rule(free_gift="keep")], 3000, []),
        ([LAMP], [rule(free_gift="deduct")], 2500, []),
        ([LAMP], [rule(free_gift="keep", together=True)], 3000, ["bundle_broken"]),
        ([], [rule(together=True)], 3000, []),
    ],
)
def test_goods_that_should_come_back_with_others(items, rules, paid, holds):
    proposal = returned(*items, rules=rules, bought=WITH_A_GIFT)
    assert (amounts(proposal), s.codes(proposal.holds)) == ([paid], holds)


def test_a_free_gift_is_deducted_once_for_two_asks():
    bought = s.order(s.line("MUG", 2, 1000), s.line("BULB", 1, 500, discount=500))
    asks = [wants(MUG, clause=clause) for clause in ("changed_mind", "sent_back")]
    assert amounts(price(*asks, bought=bought, rules=[rule(free_gift="deduct")])) == [500, 1000]


@given(st.permutations([0, 0, 1]), st.sampled_from(["4.00", "15.00", "30.00"]), st.sampled_from([0, 7.5, 33]))
def test_parcels_add_up_to_what_was_granted_and_the_first_bears_the_fee(lines, fee, percent):
    granted = proposed(wants(**UNWANTED), rules=[rule(fee={"USD": fee}, fee_percent=percent)])
    case, paid = record(granted, "awaiting_return"), []
    for line in lines:
        actions, event, *_ = continuations.receiving(case, {"refund": Counter([line])}, {}, s.letters())
        case = carried_on(case, actions, confirmed=(*case.case.confirmed, event))
        paid += [action.money.minor for action in actions if action.awaits and action.awaits.name == event]
    assert (sum(paid), len(paid)) == (granted.money.minor, 3)
    assert (fee, percent) != ("4.00", 0) or paid[0] == [600, 2600][lines[0]]


@pytest.mark.parametrize(("came", "set_aside"), [([1], [3000]), ([0, 0, 1], [])])
def test_a_part_of_a_set_is_set_aside(came, set_aside):
    case = record(proposed(wants(**UNWANTED), rules=[rule(together=True)]), "awaiting_return")
    found = continuations.receiving(case, {"refund": Counter(came)}, {}, s.letters())
    assert [part.money.minor for part in found.incomplete] == set_aside


def test_free_goods_go_with_those_that_come_back():
    rules = [rule("Cheap", when={"value_under": {"USD": "15.00"}}, needs_return=False), rule(free_gift="deduct")]
    bought = s.order(s.line("MUG", 2, 1000), s.line("LAMP", 1, 3000), s.line("BULB", 1, 500, discount=500))
    assert amounts(returned(MUG, LAMP, ("BULB", 1), rules=rules, bought=bought, past=s.history(units=(0, 0, 0)))) == [
        1000,
        3000,
    ]


GIFTS = [rule(when={"gift": True, **UNWANTED}, remedies=["exchange", "store_credit"])]


def test_a_recipient_gets_credit_or_an_exchange_if_a_person_approves():
    credit = returned(LAMP, rules=GIFTS, gift=True, wishes=["store_credit"])
    assert (deeds(credit), s.codes(credit.holds)) == ([("store_credit", 3000)], ["gift_unproved"])
    assert "<gift_address>" in said(returned(LAMP, rules=GIFTS, gift=True, wishes=["exchange"], wanted="blue"))
    assert returned(LAMP, rules=GIFTS, gift=True, wishes=["refund"]).outcome == "denied"
    assert returned(LAMP, rules=GIFTS, gift=True, source="person").code == "bad_terms"
    assert price(wants(LAMP, gift=True, wishes=["replacement"]), rules=GIFTS).code == "gift_not_covered"


@pytest.mark.parametrize(("code", "is_one"), [("K7Q2-9XWB", True), ("K7Q2", False), ("GIFT-1042", False), ("", False)])
def test_only_a_secret_from_the_slip_proves_a_gift(code, is_one):
    assert is_proved(s.order(gift_code=code), [s.request(f"The slip says {code.lower()}.")]) is is_one


def test_the_page_offers_what_any_of_the_goods_can_have():
    def offered(*rules):
        book = Rulebook(policy=RefundPolicy(clauses=CLAUSES, rules=rules), order=ORDER, arrived=s.NOW, zone=UTC)
        return choices.remedies_of(choices.at_its_widest("changed_mind", CLAUSES["changed_mind"], book))

    assert offered() == ["refund", "exchange"]
    assert offered(rule(when={"tag": "sale"}, remedies="store_credit")) == ["refund", "exchange", "store_credit"]
    assert (offered(rule(keep_percent=10))[-1], offered(rule(refundable=False))) == ("keep", [])


def test_earlier_claims_are_those_that_were_granted_and_still_stand():
    refund, cancelled = proposed(wants(MUG)), proposed(wants(clause="cancellation"), bought=UNSHIPPED)
    about = {"order": "#1042", "clause": "damaged_in_transit"}
    records = [
        record(refund, about=about),
        record(refund, "called_off", id="stopped", done={"refund": "waived"}),
        record(refund, "needs_approval", id="undecided"),
        record(refund, id="old", created_at=s.NOW - timedelta(days=9)),
        record(cancelled, id="cancelled"),
    ]
    assert claims_between(records, s.NOW - timedelta(days=8), s.NOW, ()) == (("damaged_in_transit", "refund"),)


def test_the_shops_own_apology_comes_first():
    clauses = {"damaged_in_transit": Clause(text="Broken.", apology={"en": "Oh dear."})}
    assert "Oh dear.\n\n<refunded>" in said(price(wants(MUG), clauses=clauses))


def test_goods_that_the_order_does_not_have_are_not_split_off():
    assert returned(MUG, ("VASE", 1), rules=[]).code == "unknown_item"


def test_a_later_rules_window_ends_an_extension():
    rules = [rule(until=date(2026, 4, 1)), rule("Sale", {"tag": "sale"}, window_days=3)]
    proposal = returned(MUG, LAMP, rules=rules, days=4)
    assert (amounts(proposal), "<last_day> March 5, 2026" in said(proposal)) == ([1000], True)


@pytest.mark.parametrize(("method", "paid"), [("Express", 5300), ("Standard", 5500)])
def test_shipping_may_be_refunded_only_up_to_a_sum(method, paid):
    rules, bought = [rule(when={"method": "exp*"}, shipping_at_most={"USD": "3"})], s.order(shipping_method=method)
    assert amounts(price(wants(), rules=rules, bought=bought)) == [paid]


def test_a_rule_adds_its_own_instructions_to_a_return():
    rules = [rule(when={"country": "GB"}, instructions={"de": "Porto zahlt $shop."})]
    assert "Porto zahlt Shop." in said(returned(MUG, rules=rules))


def test_goods_may_be_sent_for_as_long_as_a_rule_takes_them_back():
    letter = proposed(wants(MUG, **UNWANTED), rules=[rule(send_until=date(2026, 4, 1))]).actions[0]
    assert letter.args["return_days"] == 30


LABELLED = [rule("Label", label_fee=USD_4)]


def test_a_label_is_charged_for_once_and_only_while_something_is_left_to_pay():
    case = record(proposed(wants(MUG, LAMP, **UNWANTED), rules=LABELLED), "awaiting_return")
    assert (amounts(case.proposal), "<label_fee>" in said(case.proposal)) == ([4000], True)
    assert "4.00 USD comes off if they are sent a label" in str(case.proposal.context)
    actions, _ = continuations.charging_for_a_label(case, s.letters())
    charged = carried_on(case, actions)
    assert (amounts(charged.proposal), "40.00" in charged.proposal.actions[-1].args["body"]) == ([3600], True)
    had_one = case._replace(events=[Event(at=s.NOW, kind="label", text="", data={})])
    cheap = case.deeds[0].model_copy(update={"money": s.usd(400)})
    for each in (charged, had_one, carried_on(case, [cheap])):
        assert continuations.charging_for_a_label(each, s.letters()) is None
    assert "<label_fee>" not in said(returned(MUG, rules=[rule(label_fee={"USD": "10"})]))


@pytest.mark.parametrize(("rules", "amount"), [(LABELLED, 2600), ([rule(label_fee={"USD": "0"})], 3000)])
def test_a_change_bears_the_fee_of_the_label_that_they_have(rules, amount):
    earlier = s.entry("awaited", what="exchange", units={"LAMP": 1}, has_label=True, may_stop=True)
    change = wants(LAMP, **UNWANTED).model_copy(update={"of": earlier.ref})
    assert amounts(price(change, rules=rules, story=s.story_of(earlier)))[-1] == amount


@pytest.mark.parametrize(
    ("asks", "world", "done"),
    [
        ([wants(MUG, **UNWANTED)], {}, ["stripe", "shop_job"]),
        ([wants(MUG, **UNWANTED)], {"days": 90}, []),
        ([], {"story": s.story_of(s.entry("awaited"))}, ["shop_job"]),
        ([], {}, "no_return"),
    ],
)
def test_a_label_is_sent_only_for_a_return(asks, world, done):
    jobs = {"return_label": {"text": "A label.", "task": "Attach one."}}
    found = price(Ask(kind="job", job="return_label", order="1042"), *asks, jobs=jobs, **world)
    assert (getattr(found, "code", None) or [tool for tool, _ in deeds(found)]) == done


def test_shipping_is_lost_once_the_other_goods_are_not_refunded():
    granted = price(wants(LAMP), past=s.history(units=(2, 0)))
    found = [has_lost_its_shipping(granted, granted.actions[0], s.order(), s.history(units=(n, 0))) for n in (2, 1)]
    assert found == [False, True]


def test_a_free_gift_that_comes_back_later_goes_to_a_person():
    bought, past = s.order(s.line("MUG", 2, 1000), s.line("HAT", 1, 0)), s.history(units=(1, 0), ours=1000)
    found = returned(MUG, ("HAT", 1), rules=[rule(free_gift="deduct")], bought=bought, past=past)
    assert "free_gift_back" in s.codes(found.holds)


@pytest.mark.parametrize(("remedy", "is_held"), [("exchange", True), ("refund", False)])
def test_a_change_that_drops_the_fee_of_a_return_in_parts_is_held(remedy, is_held):
    rules = [rule("Postage", when={"remedy": "refund"}, fee=USD_4)]
    part = s.entry("approved", action="a part", may_stop=True, adjustments=[{"rule": "Postage", "once": -400}])
    change = wants(MUG, **UNWANTED, wishes=[remedy], wanted="blue").model_copy(update={"of": part.ref})
    proposal = price(change, rules=rules, story=s.story_of(part, s.entry("awaited", units={"LAMP": 1})))
    assert ("drops_the_fee" in s.codes(proposal.holds)) == is_held
