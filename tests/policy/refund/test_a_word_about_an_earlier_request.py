import pytest

from evals.peers.models import an_ask, reading
from membrane.policy.refund import asks, claims
from membrane.policy.refund.lanes import ANSWERED_ON_THE_PAGE
from membrane.policy.refund.reading import as_seen, question, requests_seen
from membrane.policy.refund.sequels import why_too_late
from membrane.state.refund.asks import Ask, View
from membrane.state.verdict import Verdict
from tests.policy import samples as s
from tests.policy.refund.stories import form, proposed
from tests.policy.refund.test_where_each_ask_goes import LAMP, MUG, deeds, said, wants

OPEN = s.story_of(s.entry("awaited", clause="damaged_in_transit", units={"MUG": 2}), s.entry("settled"))
VIEW = View(orders=[as_seen(s.order(), s.NOW)], requests=requests_seen(s.order(), OPEN))


def checked(bearing, kind="other", *items, **changes):
    output = reading(an_ask(kind, *items, **{"request": 1, "bearing": bearing} | changes))
    verdict = Verdict(judge="chat", fingerprint="f", output=output)
    return asks.check(verdict, [s.request("It went as 1Z999AA1.")], VIEW, s.POLICY).asks[0]


def test_only_a_customer_with_open_requests_is_asked_about_them():
    asked = question([s.request("Hello.")], VIEW, s.POLICY, follows=None)
    assert "request 1: order #1042, refund for 2 x Mug, granted once the goods are back" in asked.context
    assert "bearing" in asked.schema.model_json_schema()["$defs"]["Ask"]["required"]
    assert "bearing" not in question([s.request("Hello.")], View(), s.POLICY, follows=None).instructions


@pytest.mark.parametrize(
    ("ask", "meaning"),
    [
        (checked("chases", confidence="low"), "where_refund"),
        (checked("takes_back", "thanks"), "take_back"),
        (checked("takes_back", "other", (1, 2)), "take_back"),
        (checked("takes_back", "other", (1, 1)), "takes_back_a_part"),
        (checked("takes_back", confidence="medium"), "low_confidence"),
        (checked("takes_back", request=2), "inconsistent_verdict"),
        (checked("takes_back", "other", (9, 1)), "inconsistent_verdict"),
        (checked("adds", tracking="1Z999AA1"), "tracking"),
        (checked("adds", tracking="1Z000000"), "adds_to_a_request"),
        (checked("changes", "remedy"), "adds_to_a_request"),
    ],
)
def test_what_a_later_mail_means(ask, meaning):
    assert (ask.left.code if ask.left else ask.kind) == meaning


def test_a_change_keeps_what_it_does_not_name():
    ask = checked("changes", "remedy", clause="none", wishes=["replacement"], items=[])
    assert (ask.of, ask.claim.clause, ask.claim.items[0].quantity) == ("c:refund", "damaged_in_transit", 2)


def about(*asks, **entry):
    story = s.story_of(s.entry(**{"stage": "approved", "may_stop": True} | entry))
    return proposed(*(ask.model_copy(update={"of": "c:refund"}) for ask in asks), story=story)


TAKING_BACK, TRACKED = Ask(kind="take_back", order="1042"), Ask(kind="tracking", order="1042", tracking="1Z")


def test_the_earlier_request_is_taken_back_once_before_anything_is_given():
    proposal = about(wants(MUG), wants(LAMP))
    assert deeds(proposal) == [("take_back", None), ("stripe", 1000), ("stripe", 3000)]
    assert {action.after for action in proposal.actions if action.money} == {"take_back"}


def test_goods_that_came_back_for_the_earlier_request_are_not_asked_for_again():
    def back(*goods):
        return proposed(wants(*goods, clause="changed_mind"), past=s.history(shelved={"MUG": 1}))

    assert ("<return>" in said(back(MUG)), "<return>" in said(back(LAMP))) == (False, True)
    assert s.codes([back(MUG, LAMP), about(TAKING_BACK, goods="came")]) == ["partly_back", "goods_here"]


def test_what_cannot_simply_be_done_goes_to_a_person():
    refusals = [about(TAKING_BACK, may_stop=False), about(TRACKED), about(wants(MUG, clause="misuse"))]
    assert s.codes(refusals) == ["too_late", "no_return", "change_refused"]
    assert deeds(about(TAKING_BACK)) + deeds(about(TRACKED, stage="awaited")) == [
        ("take_back", None),
        ("note_tracking", None),
    ]


def test_an_amount_that_staff_have_set_is_not_priced_anew():
    assert about(wants(MUG), has_a_set_amount=True).code == "amount_was_set"


def test_units_that_the_page_has_answered_leave_a_mails_card():
    past = s.history(answered={"MUG": 1}, units=(1, 0), ours=1000)
    assert deeds(proposed(wants(MUG, LAMP), past=past)) == [("stripe", 3000)]
    assert deeds(proposed(wants(), past=past))[0][1] >= 4000
    assert proposed(wants(MUG), past=past) == ANSWERED_ON_THE_PAGE


def test_a_form_may_give_further_reasons():
    def further(reason):
        return claims.further_claims(form(also=[{"reason": reason, "items": [{"sku": "MUG"}]}])[0], s.POLICY)

    assert (further("misuse")[0].clause, further("boredom").code) == ("misuse", "unknown_clause")


def test_a_change_goes_to_a_person_if_it_may_not_mean_the_whole_request():
    swap = wants(MUG, wishes=["replacement"])
    came = s.entry("approved", action="refund in parcel 1", goods="came")
    story = s.story_of(s.entry("awaited", may_stop=True), came)
    overtaken = proposed(swap.model_copy(update={"of": "c:refund"}), story=story)
    assert s.codes([about(swap, units={"MUG": 2}), overtaken]) == ["takes_back_a_part", "goods_here"]


@pytest.mark.parametrize(("remedy", "jobs"), [("exchange", [("answer_customer", None)]), ("refund", [])])
def test_a_claim_for_the_whole_order_leaves_goods_that_await_another_remedy_asked(remedy, jobs):
    story = s.story_of(s.entry("awaited", what=remedy, units={"MUG": 2}, needs_the_goods=True))
    assert deeds(proposed(wants(), story=story, past=s.history(promised=(2, 0)))) == [("stripe", 3000), *jobs]


@pytest.mark.parametrize(("stage", "words"), [("called_off", "has been called off"), ("asked", "waits for a person")])
def test_a_reviewer_is_told_why_it_cannot_be_taken_back(stage, words):
    assert words in why_too_late(s.entry(stage, may_stop=False), "c:refund").text
