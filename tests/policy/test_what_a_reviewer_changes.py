import pytest

from membrane.policy.amounts import is_in, number_in
from membrane.policy.letters import is_letter, with_new_letters
from membrane.policy.overrides import OVERRIDES, outdated_letter, overridden
from membrane.state.proposal import EffectState
from tests.policy.samples import action, effect, proposal, usd


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        ("$20", "20"),
        ("1,000.00", "1000.00"),
        ("1.000,50 €", "1000.50"),
        ("1 200", "1200"),
        ("2k", "2k"),
        ("all", "all"),
    ],
)
def test_an_amount_is_read_as_people_type_it(typed, number):
    assert number_in(typed) == number


@pytest.mark.parametrize(("typed", "fits"), [("20", True), ("$20", True), ("20 usd", True), ("€20", False)])
def test_an_amount_may_not_name_another_currency(typed, fits):
    assert is_in(typed, "USD") is fits


def test_an_action_is_dropped_or_gets_new_arguments_unless_it_moves_money():
    actions = [
        action("drop"),
        action("extend", tool="extend_trial", args={"days": 7}),
        action("pay", args={"sum": 5}, money=usd(500)),
    ]
    extend, pay = overridden(actions, {OVERRIDES: {"drop": None, "extend": {"days": 3, "x": 1}, "pay": {"sum": 9}}})
    assert (extend.args, extend.text, pay) == ({"days": 3}, "Extend trial: days 3", actions[2])


def letter(name, body):
    return action(name, args={"subject": "Hi", "body": body, "references": []})


@pytest.mark.parametrize(("body", "name"), [("85.32", "terms"), ("60.00", "terms 2")])
def test_a_letter_whose_words_have_changed_is_a_new_one(body, name):
    sent = {"terms": effect(letter("terms", "85.32"), EffectState.SUCCEEDED)}
    first, second = with_new_letters(proposal(letter("terms", body), action(after="terms")), sent, current=2).actions
    assert (first.name, second.after, is_letter(first), is_letter(second)) == (name, name, True, False)


BOOK = action("book", args={"days": 14, "room": "A"})
TELL = action("reply", args={"subject": "", "body": "You have 14 days, for 80.00."})


@pytest.mark.parametrize(
    ("stored", "overrides", "fields", "letter"),
    [
        ({}, {"book": None}, [], "reply"),
        ({}, {"book": {"days": 7}}, [], "reply"),
        ({}, {"book": {"room": "B"}}, [], None),
        ({}, {"book": None, "reply": None}, [], None),
        ({}, {"book": None, "reply": {"body": "Sorry."}}, [], None),
        ({}, {}, ["80.00"], None),
        ({"reply": TELL.args}, {"reply": TELL.args}, ["80.00"], "reply"),
        ({"reply": TELL.args}, {"reply": TELL.args}, [80], "reply"),
        ({"reply": TELL.args}, {"reply": TELL.args}, [8], None),
    ],
)
def test_a_letter_belongs_to_the_actions_before_it(stored, overrides, fields, letter):
    assert outdated_letter([BOOK, TELL], stored, overrides, fields) == letter
