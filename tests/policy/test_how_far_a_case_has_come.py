from datetime import timedelta

import pytest

from membrane.policy.progress import (
    AT_ONCE,
    in_doubt,
    is_due,
    may_be_under_way,
    next_check,
    overrules,
    questions_asked,
    status_now,
)
from membrane.policy.refund.actions import RETURN
from membrane.state.proposal import EffectState, Receipt, Report
from tests.policy import samples
from tests.policy.samples import NOW, action, proposal

ACTIONS = {
    "refund": action(awaits=RETURN),
    "reply": action("reply", reports=Report(action="refund", state="succeeded")),
}
PROPOSAL = proposal(*ACTIONS.values(), pending="refund_pending")


def effect(name, state, **fields):
    return samples.effect(ACTIONS[name], state, **fields)


def ledger(states):
    return {name: effect(name, state) for name, state in states.items()}


@pytest.mark.parametrize(
    ("states", "due", "status", "code"),
    [
        ({}, ["refund"], "running", "in_flight"),
        ({"refund": "void"}, ["refund"], "running", "in_flight"),
        ({"refund": "sending"}, [], "running", "in_flight"),
        ({"refund": "pending"}, [], "refund_pending", "pending"),
        ({"refund": "failed"}, [], "needs_review", "refund_failed"),
        ({"refund": "unknown"}, [], "needs_review", "refund_unknown"),
        ({"refund": "succeeded"}, ["reply"], "running", "in_flight"),
        ({"refund": "succeeded", "reply": "succeeded"}, [], "refunded", "eligible"),
        ({"refund": "succeeded", "reply": "failed"}, [], "needs_review", "reply_failed"),
        ({"refund": "failed", "reply": "failed"}, [], "needs_review", "refund_failed"),
        ({"refund": "failed", "reply": "sending"}, [], "needs_review", "refund_failed"),
    ],
)
def test_the_ledger_says_what_is_due_and_where_the_case_stands(states, due, status, code):
    effects = ledger(states)
    now, why = status_now(PROPOSAL, effects, ["return"])
    assert (now, why.code) == (status, code)
    assert [name for name in ACTIONS if is_due(ACTIONS[name], effects, ["return"])] == due


def test_nothing_is_due_until_staff_confirm_the_return():
    assert status_now(PROPOSAL, {}, ["something else"]) == ("awaiting_return", RETURN.reason)


@pytest.mark.parametrize(
    ("state", "polled", "days_old", "hours"),
    [
        ("sending", False, 99, 0),
        ("pending", True, 99, 0),
        ("blocked", True, 99, 0),
        ("pending", False, 1, None),
        ("unknown", False, 1, 6),
        ("unknown", True, 35, None),
        ("succeeded", True, 1, 6),
        ("succeeded", True, 30, 24),
        ("succeeded", True, 35, None),
        ("succeeded", False, 1, None),
        ("failed", True, 1, None),
        ("void", True, 1, None),
    ],
)
def test_a_provider_is_asked_at_once_while_open_then_ever_more_rarely(state, polled, days_old, hours):
    sent = effect("refund", "sending", created_at=NOW - timedelta(days=days_old))
    when = next_check(sent, EffectState(state), now=NOW, polled=polled)
    assert when == (None if hours is None else NOW + timedelta(hours=hours) if hours else AT_ONCE)


def test_a_voided_attempt_still_awaits_its_return():
    assert status_now(PROPOSAL, ledger({"refund": "void"}), ())[0] == "awaiting_return"


@pytest.mark.parametrize(
    ("told", "due"), [("succeeded", True), ("waived", True), ("sending", False), ("unknown", False), ("failed", False)]
)
def test_a_new_attempt_is_reported_anew_unless_the_last_report_is_in_doubt(told, due):
    effects = {"refund": effect("refund", "succeeded", attempt=2, seq=2, created_at=NOW - timedelta(days=1))}
    assert is_due(ACTIONS["reply"], effects | ledger({"reply": told}), ()) == due


def test_trouble_with_an_earlier_proposals_action_is_not_hidden():
    status, why = status_now(proposal(action("denial")), ledger({"refund": "unknown"}), ())
    assert (status, why.code) == ("needs_review", "refund_unknown")


@pytest.mark.parametrize(("polled", "days_old", "hours"), [(True, 1, 6), (True, 35, None), (False, 1, None)])
@pytest.mark.parametrize("state", ["failed", "void", "succeeded"])
def test_a_persons_word_is_watched_where_there_is_a_provider_to_ask(state, polled, days_old, hours):
    said = effect("refund", state, vouched=True, created_at=NOW - timedelta(days=days_old))
    when = next_check(said, said.state, now=NOW, polled=polled)
    assert when == (None if hours is None else NOW + timedelta(hours=hours))


@pytest.mark.parametrize(
    ("said", "shown", "overruled"),
    [
        ("succeeded", "failed", True),
        ("failed", "succeeded", True),
        ("void", "pending", True),
        ("pending", "succeeded", True),
        ("succeeded", "pending", False),
        ("succeeded", "unknown", False),
        ("failed", "unknown", False),
        ("void", "failed", False),
    ],
)
def test_a_persons_word_stands_until_the_provider_shows_the_opposite(said, shown, overruled):
    assert overrules(Receipt(state=shown), effect("refund", said, vouched=True)) == overruled
    assert overrules(Receipt(state=shown), effect("refund", said))


@pytest.mark.parametrize("state", EffectState)
def test_a_person_may_settle_only_what_is_in_doubt(state):
    effects = ledger({"refund": "succeeded", "reply": state})
    assert in_doubt(effects) == ([effects["reply"]] if state in ("unknown", "failed", "sending") else [])


@pytest.mark.parametrize(
    ("states", "due"), [({}, False), ({"refund": "failed"}, False), ({"refund": "succeeded"}, True)]
)
def test_an_action_waits_for_the_one_before_it_to_succeed(states, due):
    assert is_due(action("next", after="refund"), ledger(states), ()) == due


def test_what_waits_for_somebody_at_the_provider_is_shown_to_a_person():
    status, why = status_now(PROPOSAL, ledger({"refund": "blocked"}), ("return",))
    assert (status, why.code) == ("needs_review", "refund_blocked")


@pytest.mark.parametrize(("minutes", "under_way"), [(0, True), (1, False), (-60, True), (-10_000, False)])
def test_a_call_is_under_way_until_its_time_out_unless_it_is_dated_impossibly(minutes, under_way):
    now = NOW + timedelta(minutes=minutes)
    assert may_be_under_way(effect("refund", "sending"), timedelta(minutes=1), now) == under_way


def test_a_question_counts_unless_it_was_proven_not_to_have_gone():
    states = {"question": "succeeded", "second question": "void", "close the question": "succeeded"}
    assert questions_asked({name: samples.effect(action(name), state) for name, state in states.items()}) == 1
