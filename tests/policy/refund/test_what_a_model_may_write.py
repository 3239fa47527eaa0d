import pytest

from membrane.policy.refund.prose import needs_a_reader, objections, why_outdated
from tests.policy.samples import action, usd

FACTS = ['{"order": "#1042", "total": "55.00 USD", "shipped": "2026-03-02"}']


def objected(reply, deeds=(), past=()):
    return objections(reply, facts=FACTS, deeds=deeds, past=past, refunds=["50.00 USD"])


@pytest.mark.parametrize(
    ("reply", "deeds", "past"),
    [
        ("", [], []),
        ("Order 1042, for 55.00 USD, left us on 2026-03-02.", [], []),
        ("You paid 55 USD, and it left on 2 March.", [], []),
        ("We are sorry about the second order.", ["refund", "cancel_order"], []),
        ("It was refunded.", [], ["refund"]),
        ("It has shipped, so we cannot cancel it. Feel free to write again.", [], []),
        ("I understand you asked for a refund. There is no refund on this order.", [], []),
    ],
)
def test_what_a_fact_backs_may_be_said(reply, deeds, past):
    assert objected(reply, deeds, past) == []


@pytest.mark.parametrize(
    ("reply", "objection"),
    [
        ("You paid 56.00.", "56.00 is in no result"),
        ("You paid ９００.", "900 is in no result"),
        ("It is order 104.", "104 is in no result"),
        ("See https://elsewhere.example.", "a link or address"),
        ("Write to eve@elsewhere.example.", "a link or address"),
        ("It is worth fifty dollars.", "a sum"),
        ("Here is a voucher.", "an offer"),
        ("We’ll call you.", "a promise"),
        ("We will refund it.", "a promise"),
        ("Your money back is on its way.", "speaks of refund"),
        ("We cancelled it.", "speaks of cancel_order"),
        ("Your address is updated.", "speaks of change_address"),
        ("We closed your account.", "speaks of close_account"),
    ],
)
def test_what_nothing_backs_may_not(reply, objection):
    assert objection in objected(reply)[0]


@pytest.mark.parametrize("reply", ["We have refunded it.", "We will refund it.", "If it is here, we refund 55.00 USD."])
def test_a_models_words_never_state_a_proposed_action(reply):
    assert "which the shop will tell" in objected(reply, ["refund"])[0]


def test_each_objection_is_made_once():
    assert len(objected("It is 900. Yes, 900.")) == 1


def test_an_earlier_refund_backs_only_its_own_amount():
    assert "amount of no refund" in objected("We refunded 55.00 USD.", past=["refund"])[0]


PAID, LESS, STOPPED = action(money=usd(7399)), action(money=usd(2000)), action("stop", tool="shopify_cancel_order")


@pytest.mark.parametrize(
    ("reply", "now", "is_outlived"),
    [
        ("Sie erhalten 73,99 zurück.", [LESS, STOPPED], True),
        ("Your refund follows.", [STOPPED], True),
        ("We are cancelling it.", [PAID], True),
        ("Your refund follows.", [LESS], False),
        ("You get 73.99, and we are cancelling it.", [PAID, STOPPED], False),
    ],
)
def test_words_cannot_outlive_the_action_or_the_amount_that_they_name(reply, now, is_outlived):
    assert bool(why_outdated(reply, was=[PAID, STOPPED], now=now)) is is_outlived


@pytest.mark.parametrize("reply", ["", "We are sorry.", "Order 1042 shipped on March 2, 2026."])
def test_plain_english_can_go_alone(reply):
    assert not needs_a_reader(reply)


@pytest.mark.parametrize(
    "reply", ["Wir erstatten alles.", "We have sent you 55.00.", "It is not refunded.", "It is due tomorrow."]
)
def test_money_actions_the_future_and_other_languages_need_a_reader(reply):
    assert needs_a_reader(reply)
