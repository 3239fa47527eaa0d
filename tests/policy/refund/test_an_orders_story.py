from collections import Counter
from datetime import UTC, date

import pytest

from membrane.policy.arrival import REOPENED
from membrane.policy.progress import OTHERWISE
from membrane.policy.refund import answering
from membrane.policy.refund.history import is_promised_elsewhere, renewed, with_its_story
from membrane.policy.refund.reading import requests_seen
from membrane.policy.refund.story import dated, stands_as_it_did, story_of
from membrane.policy.refund.telling import entry_named, how_it_stands
from membrane.state.case import Event
from membrane.state.proposal import EffectState
from membrane.state.refund.asks import Ask, Asks
from membrane.state.refund.story import Story
from tests.policy import samples as s
from tests.policy.refund.stories import entries, form, proposed, record
from tests.policy.refund.test_where_each_ask_goes import ELM, LAMP, MUG, UNSHIPPED, wants

LISTED = proposed(wants(MUG), past=s.history(payer="payout_list"))
RETURN = proposed(wants(MUG, clause="changed_mind"))
CANCELLING = proposed(wants(clause="cancellation"), bought=UNSHIPPED)
TAKING_BACK = proposed(
    Ask(kind="take_back", order="1042", of="c:refund"), story=s.story_of(s.entry("approved", may_stop=True))
)


@pytest.mark.parametrize(
    ("case", "stands"),
    [
        (record(LISTED, "needs_approval"), ("asked", True)),
        (record(LISTED, "running"), ("approved", True)),
        (record(LISTED, done={"refund": "pending"}), ("approved", True)),
        (record(LISTED, done={"refund": "pending"}, exported={"refund"}), ("approved", False)),
        (record(LISTED, "needs_review", done={"refund": "failed"}), ("in_trouble", True)),
        (record(LISTED, "needs_review", done={"refund": "unknown"}), ("in_trouble", False)),
        (record(LISTED, "refunded", done={"refund": "succeeded"}), ("settled", False)),
        (record(LISTED, "called_off", done={"refund": "waived"}), ("called_off", False)),
        (record(LISTED, "ignored"), ("called_off", False)),
        (record(RETURN, "awaiting_return"), ("awaited", True)),
        (record(RETURN, "running", confirmed=("return",)), ("approved", True)),
        (record(None, "denied"), ("declined", False)),
        (record(None, "needs_review", about={"order": "#1042", "flags": ["legal"]}), ("asked", False)),
    ],
)
def test_how_a_request_stands_and_whether_it_can_be_stopped(case, stands):
    assert [(entry.stage, entry.may_stop) for entry in entries(case)] == [stands]


def test_a_cancellation_and_its_refund_are_one_request():
    told = entries(record(CANCELLING, "needs_review", done={"cancellation": "pending"}))
    assert [(entry.what, entry.may_stop) for entry in told] == [("cancellation", True), ("refund", False)]
    assert [seen.state for seen in requests_seen(s.order(), Story(entries=told))] == [
        "cancellation, granted, and not yet done"
    ]


def test_a_return_has_its_last_day_its_tracking_number_and_its_label():
    events = [Event(at=s.NOW, kind=kind, text="", data={"tracking": "1Z"}) for kind in ("tracking", "label")]
    (entry,) = entries(record(RETURN, "awaiting_return", done={"instructions": "succeeded"}, events=events))
    assert (entry.last_day, entry.tracking, entry.has_label, entry.code) == (date(2026, 3, 16), "1Z", True, "C")


def test_instructions_get_their_last_day_as_they_leave():
    sent = record(RETURN, done={"instructions": "succeeded", "reply": "succeeded"}).effects
    assert ["March 16, 2026" in dated(mail, UTC) for mail in sent.values()] == [True, False]


def test_a_word_about_a_request_goes_stale_once_that_has_moved_on():
    then, *later = (
        s.story_of(e).plain() for e in (s.entry("awaited"), s.entry("awaited", tracking="1"), s.entry("approved"))
    )
    assert [stands_as_it_did(then, now) for now in later] == [True, False]


def test_a_case_about_another_order_or_another_request_is_no_entry():
    status = record(None, "completed", about={"order": "#1042", "clause": "where_order"})
    story = story_of(s.order(), [record(None, about={"order": "#7"}), status], now=s.NOW, zone=UTC)
    assert (story.entries, story.was_told, entries(record(TAKING_BACK, "completed"))) == ((), True, ())


def later(proposal=None, status="needs_review", **more):
    return record(proposal, status, **{"id": "later", "turn": 2, "about": {}} | more)


@pytest.mark.parametrize(
    ("word", "holds"),
    [
        (later(), True),
        (later(turn=0), False),
        (later(sender="eve@example.com"), False),
        (later(status="ignored"), False),
        (later(referral=s.reason(REOPENED)), False),
        (later(about={"order": "#7"}), False),
        (later(about={"order": "#7"}, linked_to="c"), True),
        (later(said=form(reason="misuse")), False),
        (later(said=form("Don't pay.", reason="misuse")), True),
        (later(RETURN, "needs_approval"), False),
        (later(RETURN, "needs_approval", holds=[s.reason("cut_short")]), True),
        (later(RETURN, "awaiting_return"), False),
        (later(TAKING_BACK, "needs_approval"), True),
    ],
)
def test_which_later_word_holds_what_is_not_yet_done(word, holds):
    assert entries(word, record(LISTED, done={"refund": "pending"}))[-1].held_by == ("later",) * holds


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (s.entry("called_off"), "<outcome_dropped> <action_refund> 10.00 USD 1 × Mug"),
        (s.entry("awaited", last_day=date(2026, 3, 16)), "<return_by> March 16, 2026"),
        (s.entry("approved", what="store_credit"), "<outcome_pending> <action_store_credit>"),
        (s.entry("settled", what="cancellation"), "<outcome_done> <action_cancel_order>"),
        (s.entry("settled", what="address", wanted="5 Elm St"), "<action_change_address_of_order> 5 Elm St"),
        (s.entry("settled", why=OTHERWISE), "<outcome_done> <action_refund>"),
    ],
)
def test_what_the_customer_is_told_of_each(entry, words):
    assert words in how_it_stands(entry, s.story_of(entry), s.order(), s.letters())


def test_an_undecided_request_is_named_by_its_day():
    assert "<action_request> March 2, 2026" in entry_named(s.entry("asked"), s.order(), s.letters())


def test_units_that_another_case_awaits_are_taken():
    story = s.story_of(
        s.entry("awaited", needs_the_goods=True, units={"MUG": 2}), s.entry("asked", answers="me", units={"LAMP": 1})
    )
    history = with_its_story(s.history(), s.order(), story, case="me")
    assert (history.taken, history.answered) == ([2, 0], {"LAMP": 1})
    asked = [proposed(wants(goods)).actions[0] for goods in (MUG, LAMP)]
    assert [is_promised_elsewhere(action, s.order(), history) for action in asked] == [True, False]
    assert not is_promised_elsewhere(asked[0], s.order(), s.history())


@pytest.mark.parametrize(
    ("now", "past", "why"),
    [
        (s.order(s.line("HAT", 1, 5000)), {"units": (0,)}, "no longer has these lines"),
        (s.order(), {"units": (1, 0)}, "settled these units"),
        (s.order(), {"shipping": True}, "refunded the shipping"),
        (s.order(), {"outside": 1}, "Less than this is left"),
    ],
)
def test_a_return_is_not_paid_over_what_other_cases_have_given(now, past, why):
    assert why in renewed(proposed(wants()).actions[0], [], s.order(), (now, s.history(**past)))


def test_goods_that_came_for_nothing_are_on_the_shelf_until_another_request_has_them():
    ended = s.entry("called_off", goods="came", units={"MUG": 2}, by_a_person=True)
    history = with_its_story(s.history(), s.order(), s.story_of(ended, s.entry("settled", goods="shelf")), case="me")
    assert (history.shelved, history.overruled) == ({"MUG": 1}, ("c",))
    assert s.codes(proposed(wants(MUG), past=history).holds) == ["earlier_decision"]


def test_a_return_makes_room_for_what_other_units_have_had():
    action = renewed(LISTED.actions[0], [], s.order(), (s.order(), s.history(units=(1, 0), ours=1000)))
    assert [(use.quantity, use.limit) for use in action.uses] == [(1000, 2000)]


def invited(**more):
    case = record(None, "needs_review", **more)
    mail = s.action("link", args={"to": s.ADA, "links": ["#1042"]})
    return case._replace(sent=[s.effect(mail, EffectState.SUCCEEDED)])


def test_the_page_answers_the_customers_own_case_through_any_link():
    own, anothers = invited(id="own"), invited(id="other", sender="eve@example.com")
    found = [answering.to_answer([anothers, own], s.order(), invited_by=link) for link in ("", "other")]
    assert found == [own, anothers]
    assert answering.to_answer([record(None, "needs_review")], s.order(), invited_by="c") is None


@pytest.mark.parametrize(
    ("said", "asks", "is_settled"),
    [
        ([s.request("Order #1042 broke.")], None, True),
        ([s.request("Orders #1042 and #1050 broke.")], None, False),
        ([s.request("It broke."), s.request("And I was charged twice.")], None, False),
        (form("I withdraw from these items of order #1042: the mugs", withdrawal="part"), None, True),
        (form("I withdraw from these items of order #1042: the lamp", withdrawal="part"), None, False),
        (form(reason="misuse", items=[{"sku": "LAMP"}]), None, False),
        (form("I withdraw.", withdrawal="whole"), None, False),
        ([s.request("It broke.")], [wants(MUG)], True),
        ([s.request("It broke.")], [wants(MUG, LAMP)], False),
        ([s.request("It broke.")], [wants(MUG), Ask(kind="address", address=ELM)], False),
    ],
)
def test_an_answer_about_both_mugs_settles_only_a_case_that_asks_for_no_more(said, asks, is_settled):
    case, read = record(None, "needs_review", said=said), asks and Asks(asks=asks)
    assert (
        answering.is_settled(case, read, s.order(), Counter(MUG=2), by_a_withdrawal=True, is_said_to_be_all=True)
        is is_settled
    )
