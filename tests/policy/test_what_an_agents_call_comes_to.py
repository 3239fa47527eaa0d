from datetime import UTC, datetime

import pytest

from membrane.policy import tool_calls as rules
from membrane.policy.calls import last_word, named, to_undo
from membrane.policy.permission import approvals_of, approver_objection
from membrane.policy.tool_calls import visible
from membrane.state.base import Reason
from membrane.state.case import Answer, CaseRow, Event, Status
from membrane.state.tool_calls import CallTerms, Guarded
from membrane.state.user import NAMELESS
from tests.policy.samples import action, effect

PRICED = Guarded(amount="sum", currency="unit")


def drafted(guarded=PRICED, answer=None, before=(), namesakes=(), **asked):
    asked = {"sum": 5, "unit": "usd"} | asked
    terms = CallTerms(**dict(guarded), arguments=asked)
    return rules.drafted("pay", terms, requester="ada", answer=answer, twins=before, namesakes=namesakes)


def test_one_call_is_the_same_however_its_numbers_are_written():
    same = {rules.sameness("pay", "ada", {"to": [n], "note": None}) for n in (20, 20.0, "20")}
    assert same == {rules.sameness("pay", "ada", {"to": [20]})} != {rules.sameness("pay", "bob", {"to": [20]})}


@pytest.mark.parametrize("asked", [{"sum": "all"}, {"sum": -1}, {"sum": 0.001}, {"sum": "NaN"}, {"unit": "dollars"}])
def test_an_amount_that_cannot_be_read_is_denied(asked):
    assert drafted(**asked)[1].code == "bad_amount"


def test_an_amount_is_read_in_its_units():
    cents = Guarded(amount="sum", currency="EUR", minor_units=True)
    assert [str(drafted(each).money) for each in (PRICED, cents, Guarded())] == ["5.00 USD", "0.05 EUR", "None"]


def test_a_grant_covers_one_more_call_than_its_card_told_of():
    for state, words in [("succeeded", "was already done"), ("unknown", "may already")]:
        proposal = drafted(before=[effect(action(), state)])
        assert (proposal.actions[0].uses[0].limit, words in proposal.holds[0].text) == (2, True)
    assert drafted(Guarded(repeatable=True)).actions[0].uses[0].limit is None


def test_a_persons_answer_shapes_the_proposal():
    edited = drafted(answer=Answer(by="ann", fields={"arguments": {"sum": 2, "unit": "usd"}}))
    assert (edited.changes[0].before, edited.changes[0].after, edited.holds[0].code) == ("5", "2", "answered_by_person")
    assert drafted(answer=Answer(by="ann", rejects=True, fields={"reason": ""})).outcome == "denied"
    assert drafted(answer=Answer(by="ann", fields={"respond": "No."}))[1].code == "responded"
    assert drafted(Guarded(allowed_decisions=["respond"]))[0] == "needs_review"
    assert drafted(Guarded(tier=1)).actions == ()


def events(*happened):
    at, which = datetime(2026, 1, 1, tzinfo=UTC), {"tool": "hold", "args": {}}
    return [Event(at=at, kind=kind, text="", data={} if data is None else which | data) for kind, data in happened]


def test_a_call_stands_until_its_undo_has_ended():
    made, begun, decided = ("call", {"value": 1, "undoable": True}), ("undo", {"begun": True}), ("decision", None)
    assert [call["begun"] for call in to_undo(events(made, ("fact", {}), begun))] == [True]
    assert [call["begun"] for call in to_undo(events(made, begun, decided))] == [False]
    undone = events(made, decided, begun, ("undo", {"done": True}))
    assert (to_undo(undone), last_word(undone, "hold", {}), last_word(undone[:3], "hold", {})["value"]) == ([], {}, 1)
    assert last_word(events(("call", {"begun": True}), decided), "hold", {}) == {}
    assert named({"tool": "hold", "args": {"seat": "4A"}}) == "hold(seat='4A')"


def test_a_call_with_a_used_key_covers_one_more_and_needs_a_person():
    proposal = drafted(namesakes=[effect(action(), "succeeded")])
    assert (proposal.actions[0].args["namesakes"], "same key" in proposal.holds[0].text) == (1, True)


def test_the_latest_terms_count():
    terms = [CallTerms(arguments={"n": n}, tier=2).plain() | {"trace": "t"} for n in (1, 2)]
    latest = rules.terms_in(events(*(("guard", each) for each in terms)))
    assert (latest.arguments, latest.guarded, rules.terms_in([])) == ({"n": 2}, Guarded(tier=2), None)


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("Bea", None),
        ("ADA", "own_request"),
        ("cy", "not_an_approver"),
        ("ann", "approved_already"),
        (NAMELESS, "nameless"),
    ],
)
def test_who_counts_toward_a_quorum(name, code):
    quorum = drafted(Guarded(approvals=2, approvers=["Ann", "bea", "ada"])).quorum
    given = events(("approval", {"by": "Ann", "proposal": 2}), ("approval", {"by": "bea", "proposal": 1}))
    objection = approver_objection(name, quorum, approvals_of(CaseRow.model_construct(proposal=2), given))
    assert (objection and objection.code) == code


def test_a_quorum_that_cannot_be_had_is_denied():
    assert drafted(Guarded(approvals=2, approvers=["ann", "ada"]))[1].code == "too_few_approvers"


REJECTED = Answer(by="ann", rejects=True, fields={"reason": ""})
ONCE = {"args": {"arguments": {}}}
RAN = ("call", ONCE | {"value": {}, "undoable": True})


@pytest.mark.parametrize(
    ("status", "answer", "state", "happened", "standing"),
    [
        ("needs_approval", None, None, None, "waiting"),
        ("waiting", None, None, None, "approved"),
        ("running", None, "sending", None, "approved"),
        ("waiting", None, "pending", None, "under_way"),
        ("completed", None, "succeeded", None, "ran"),
        ("needs_review", None, "unknown", None, "in_doubt"),
        ("needs_review", None, "failed", None, "failed"),
        ("running", REJECTED, None, None, "not_run"),
        ("completed", Answer(by="ann", fields={"respond": "No."}), None, None, "answered"),
        ("running", None, None, [], "approved"),
        ("needs_approval", None, None, [RAN], "ran"),
        ("running", None, None, [("call", ONCE | {"begun": True})], "in_doubt"),
        ("waiting", REJECTED, None, [RAN], "approved"),
        ("denied", REJECTED, None, [RAN, ("undo", ONCE | {"done": True})], "undone"),
    ],
)
def test_how_a_call_stands(status, answer, state, happened, standing):
    """One with events is of tier 1."""
    why = Reason(code="any", text="")
    case = CaseRow.model_construct(status=Status(status), reason=why, answer=answer, about={"clause": "hold"})
    terms = CallTerms(arguments={}, tier=3 if happened is None else 1)
    assert rules.standing(case, terms, state and effect(action(), state), events(*happened or ())) == standing


@pytest.mark.parametrize(
    ("argument", "text"),
    [("a\r\nb", "a\r\nb"), ("12\u202e98", '"12\\u202e98"'), (["\U000e0041"], '["\\udb40\\udc41"]')],
)
def test_an_argument_is_shown_with_its_hidden_characters(argument, text):
    assert visible(argument) == text
