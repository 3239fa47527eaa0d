from datetime import UTC, datetime, timedelta

import pytest

from membrane.policy import gaps
from membrane.policy.gaps import (
    as_it_stands,
    beyond_the_debt,
    confirmed,
    conflict,
    doubts,
    earlier_attempt,
    grant_of,
    stand_in,
    stands_in_for,
    still_open,
)
from membrane.state.base import Reason
from membrane.state.case import CaseRow
from membrane.state.journal import JournalLine, fingerprint
from membrane.state.money import Money
from membrane.state.proposal import Action, Confirmation, Effect, Proposal, Report
from tests.policy.samples import NOW, request, usd

THEN = datetime(2026, 3, 7, tzinfo=UTC)
REFUND = Action(name="refund", tool="payout", args={"order": "1"}, text="", money=Money(minor=500, currency="USD"))
MAIL = Action(name="reply", tool="mail", args={"body": "Hello"}, text="")
PROPOSAL = Proposal(outcome="refunded", reason=Reason(code="eligible", text=""), actions=(REFUND, MAIL))


def done(action, /, **changes):
    line = {"kind": "effect", "at": THEN, "case": "c", "effect": "e", "state": "succeeded", "name": action.name}
    line |= {"action": fingerprint(action), "proposal": "other", "money": action.money}
    return JournalLine(**line | {"irreversible": bool(action.money)} | changes)


def unsure(action):
    return done(action, kind="doubt", action="", state=None, proposal=None, money=None)


def row(action, **changes):
    later = THEN + timedelta(hours=1)
    effect = {"id": "new", "case": "c", "graph": "g", "action": action, "seq": 1, "attempt": 1, "proposal": 1}
    effect |= {"irreversible": False, "state": "succeeded", "reference": None, "detail": "", "sends": 1}
    return Effect(**effect | {"created_at": later, "sent_at": later, "check_at": None} | changes)


@pytest.mark.parametrize("line", [done(REFUND), done(MAIL), done(REFUND, proposal=None), unsure(REFUND)])
def test_what_may_have_been_done_is_a_doubt(line):
    assert [doubt.code for doubt in doubts("c", [line, line], PROPOSAL)] == ["restored"]


@pytest.mark.parametrize(
    "line", [done(REFUND, state="void"), done(MAIL, proposal=None), done(REFUND, proposal=PROPOSAL.digest)]
)
def test_a_failure_an_acknowledgement_and_the_proposals_own_actions_are_none(line):
    assert doubts("c", [line], PROPOSAL) == []


def test_the_same_action_takes_up_its_lost_attempt_once():
    line = done(REFUND)
    assert earlier_attempt([line], REFUND, []) == line
    assert earlier_attempt([line], REFUND, [row(REFUND, id="e")]) is None
    assert earlier_attempt([done(REFUND, state="void")], REFUND, []) is None
    assert as_it_stands(line, REFUND).state == "succeeded"
    assert as_it_stands(done(REFUND, state="pending"), REFUND) is None


def test_another_payment_of_that_name_is_asked_about_once_and_another_mail_is_sent():
    line = done(REFUND, action="other")
    assert as_it_stands(earlier_attempt([line], REFUND, []), REFUND).state == "unknown"
    assert earlier_attempt([line], REFUND, [row(REFUND, state="void")]) is None
    assert earlier_attempt([done(MAIL, action="other")], MAIL, []) is None


def test_a_mail_may_have_gone_unless_it_tells_of_something_new():
    line = unsure(MAIL)
    assert as_it_stands(earlier_attempt([line], MAIL, [row(REFUND, vouched=True)]), MAIL).state == "unknown"
    assert earlier_attempt([line], MAIL, [row(REFUND)]) is None


def test_another_cases_line_is_a_doubt_even_if_its_proposal_was_the_same():
    (doubt,) = doubts("other", [done(REFUND, proposal=PROPOSAL.digest, state="pending", batch=3)], PROPOSAL)
    assert doubt.text.startswith("Case c: This was begun")


def test_a_case_that_has_given_one_thing_is_not_approved_for_another():
    assert "given something already" in conflict([done(MAIL, action="other"), done(REFUND, action="other")], PROPOSAL)
    assert conflict([done(REFUND)], PROPOSAL) is None


def test_a_refund_that_nobody_was_handed_is_owed_and_stands_in_no_way():
    owed = done(REFUND, action="other", state="pending")
    assert "may still be owed" in doubts("c", [owed], PROPOSAL)[0].text
    assert (conflict([owed], PROPOSAL), earlier_attempt([owed], REFUND, [])) == (None, None)


def test_only_the_proposal_that_was_begun_counts_as_approved():
    begun = done(REFUND, proposal=PROPOSAL.digest)
    assert grant_of([begun], PROPOSAL).digest == PROPOSAL.digest
    assert grant_of([done(REFUND), begun.model_copy(update={"effect": ""})], PROPOSAL) is None


def test_a_request_with_a_sender_stands_in_for_no_case():
    request = stand_in(done(REFUND))
    assert stands_in_for(request.id, request.sender) == "c"
    assert (stands_in_for(request.id, "ada@example.com"), stands_in_for("c", "")) == (None, None)


def test_what_a_begun_action_awaited_has_come():
    waiting = PROPOSAL.model_copy(update={"actions": (REFUND.model_copy(update={"awaits": Confirmation(name="box")}),)})
    assert confirmed([done(REFUND, proposal=waiting.digest)], waiting) == ["box"]
    assert confirmed([done(REFUND)], waiting) == []


def test_what_failed_or_is_awaited_is_open_until_it_is_done_or_taken_back():
    failed, promise = done(REFUND, state="failed"), done(REFUND, kind="promise", effect="", action="", state=None)
    withdrawal = JournalLine(kind="withdrawal", at=THEN, case="c", proposal="other")
    assert (still_open([promise, failed]), still_open([promise])) == ([failed], [promise])
    assert still_open([promise, done(REFUND)]) == still_open([promise, withdrawal]) == []
    assert as_it_stands(earlier_attempt([failed], REFUND, []), REFUND).state == "failed"
    said = [doubt.text for doubt in doubts("c", [failed, promise, withdrawal], PROPOSAL)]
    assert [text[:17] for text in said] == ["This was tried an", "This was promised", "This was changed,"]


@pytest.mark.parametrize(
    ("line", "why"),
    [
        (done(REFUND), "Nothing is owed"),
        (done(REFUND, state="pending", batch=1), "under way"),
        (done(REFUND, state="failed", money=Money(minor=499, currency="USD")), "owed only 4.99"),
    ],
)
def test_a_stand_in_gives_only_what_is_owed(line, why):
    assert why in beyond_the_debt([line], PROPOSAL)
    assert beyond_the_debt([done(REFUND, state="failed")], PROPOSAL) is None


def test_a_stand_in_is_the_same_case_whenever_it_is_opened():
    lines = [done(REFUND), done(MAIL, at=THEN + timedelta(days=1)), done(REFUND, case="d")]
    first, again, other = (stand_in(line).case_id("refund") for line in lines)
    assert first == again != other


def test_a_stand_in_covers_only_the_goods_that_were_lost():
    owed = done(REFUND, state="failed", kept={"lines": {"POT#1": 1}})
    more = PROPOSAL.model_copy(update={"actions": [REFUND.model_copy(update={"args": {"lines": {"POT#1": 2}}})]})
    assert "on 1 × POT" in beyond_the_debt([owed], more)


def test_a_parcels_part_is_known_by_its_name():
    lines = (JournalLine(kind="effect", at=NOW, name=name, money=usd(1)) for name in ("refund", "refund in parcel 1"))
    assert [*map(gaps.is_of_a_parcel, lines)] == [False, True]


def test_a_senders_mark_tells_senders_apart_and_names_none():
    marks = {gaps.sent_by(sender) for sender in ("ada@example.com", "bob@example.com")}
    assert len(marks) == 2 and "@" not in "".join(marks)


def test_a_lost_word_casts_its_doubt_on_whatever_gives_the_same():
    doubt = gaps.doubt_of_a_later_word("c", JournalLine(kind="request", at=THEN), [done(REFUND, resources=("order",))])
    assert (doubt.resources, "wrote again on 2026-03-07" in doubts("other", [doubt], None)[0].text) == (
        ("order",),
        True,
    )


def test_a_card_says_that_its_approval_will_not_give_what_was_called_off():
    assert "An approval only records that" in doubts("c", [done(REFUND, state="waived")], PROPOSAL)[0].text


def arrived(**fields):
    return JournalLine(kind="request", at=THEN, case="c", **fields)


def test_only_what_no_mailbox_brings_back_has_its_order_in_the_journal():
    form, parent = request(channel="form", fields={"order": "#7"}), CaseRow.model_construct
    assert gaps.arrival_of(form, "refund", None)["order"] == "#7"
    assert "order" not in gaps.arrival_of(request(), "refund", None)
    opened = gaps.arrival_of(request(), "refund", parent(id="p", graph="refund", about={"order": "#8"}))
    assert opened == {"reference": "p", "graph": "refund", "order": "#8"}


def test_a_lost_form_that_was_undecided_may_be_answered_with_anything():
    assert beyond_the_debt([arrived(order="#7")], PROPOSAL) is None
    assert "A request about order #7 that came" in gaps.told(arrived(order="#7"))
    assert "opened from case p" in gaps.told(arrived(reference="p"))
    assert "called off" in gaps.told(done(REFUND, state="waived"))


def test_a_later_word_is_unheard_until_something_comes_of_it():
    word = arrived()
    assert gaps.unheard_word([word, done(MAIL, proposal=None)]) == word
    for lines in ([], [word, done(REFUND)], [word, gaps.doubt_of_a_later_word("c", word)], [arrived(resources=["x"])]):
        assert gaps.unheard_word(lines) is None


def test_a_lost_mail_about_one_attempt_is_not_that_about_the_next():
    mail = MAIL.model_copy(update={"reports": Report(action="refund", state="succeeded")})
    lines = [done(mail)]
    assert [earlier_attempt(lines, mail, [row(REFUND, attempt=n)]) for n in (1, 2)] == [lines[0], None]
