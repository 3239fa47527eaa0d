from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from membrane.policy.arrival import FOLLOW_UP, arrival, in_place_of, may_be_superseded
from membrane.policy.refund import choices, claims, invitations
from membrane.policy.refund.actions import RETURN
from membrane.state.case import Case, CaseRow, Status
from membrane.state.refund.asks import Ask, Asks, Invitee
from membrane.state.refund.claims import OrderFacts
from membrane.state.refund.settings import Clause, Portal, RefundPolicy
from tests.policy import samples as s

CLAUSES = {
    "changed_mind": s.RETURNABLE,
    "broken": Clause(text="Broken.", keep_percent=20),
    "misuse": s.MISUSE,
    "eu": Clause(text="EU.", countries=["EU"], instead_of="changed_mind"),
    "swiss": Clause(text="Swiss.", countries=["CH"]),
    "cheaper": Clause(text="Cheaper.", price_difference=True),
    "cancel": Clause(text="Cancel.", before_shipping=True),
}
POLICY = RefundPolicy(clauses=CLAUSES)
UNSHIPPED = s.order(fulfilled_at=None)


def goods(order, asked=None, **history):
    story = s.story_of(s.entry("asked", units=asked or {}))
    return choices.goods_of(OrderFacts(order=order, history=s.history(**history)), story)


def test_only_units_that_have_left_and_that_nothing_has_taken_are_free():
    order = s.order(s.line("MUG", 2, 1000), s.line("LAMP", 1, 3000, shipped=False), s.line("MUG", 3, 900))
    found = goods(order, {"MUG": 1}, units=(1, 0, 1))
    assert [(each.sku, each.bought, each.free) for each in found] == [("MUG", 5, 2), ("LAMP", 1, 0)]
    assert choices.cancellation_for(UNSHIPPED, goods(UNSHIPPED), POLICY) == "cancel"
    assert choices.cancellation_for(UNSHIPPED, goods(UNSHIPPED, {"MUG": 2}), POLICY) is None


def test_the_reasons_and_remedies_are_those_that_could_apply():
    assert {name: choices.remedies_of(clause) for name, clause in choices.reasons_for(s.order(), POLICY).items()} == {
        "changed_mind": ["refund", "exchange", "store_credit"],
        "broken": ["refund", "replacement", "store_credit", "keep"],
        "misuse": [],
    }
    priced = RefundPolicy(clauses=CLAUSES, prices={"USD": {"MUG": 5}})
    assert {"swiss", "cheaper"} <= choices.reasons_for(s.order(country="CH"), priced).keys()
    assert choices.remedies_of(CLAUSES["cheaper"]) == ["refund", "store_credit"]


def test_a_forecast_says_what_is_given_and_what_is_left_out():
    case = Case(id="c", graph="refund", request="r", status="needs_approval", reason="", detail="", clause="broken")
    args = {"order": "1042", "lines": {"MUG#1": 2}, "shipping": False}
    proposal, whole = s.proposal(s.action(args=args, money=s.usd(2000), awaits=RETURN)), {"reason": "broken"}
    told = choices.forecast(case, proposal, s.order(), whole)
    assert (told.given[0].units, told.given[0].after_return, told.refusal, told.alone) == (
        {"MUG": 2},
        True,
        "final_sale",
        False,
    )
    assert choices.forecast(case, None, s.order(), whole) == choices.Forecast()


@pytest.mark.parametrize(
    ("verified", "ask", "proposal", "why", "helps"),
    [
        (True, None, None, "no_chat_model", True),
        (True, None, None, "not_paid", False),
        (False, None, s.proposal(), "unverified_sender", True),
        (True, None, s.proposal(), "over_auto_limit", False),
        (True, None, s.proposal(holds=[invitations.NO_PHOTO]), "no_photo", True),
        (True, Ask(kind="remedy", left=s.reason("low_confidence")), None, "low_confidence", True),
        (True, Ask(kind="for_staff", left=s.reason("inconsistent_verdict")), None, "inconsistent_verdict", True),
        (False, Ask(kind="question"), None, "unverified_sender", False),
    ],
)
def test_a_link_goes_out_where_the_customer_could_settle_it(verified, ask, proposal, why, helps):
    read, requests = ask and Asks(asks=[ask]), [s.request(verified=verified)]
    assert invitations.would_help(requests, read, proposal, why=s.reason(why), clause=None) is helps


def test_a_mail_is_proposed_with_placeholders_and_few_go_to_another_address():
    assert invitations.answers(["order"], None) and not invitations.answers(["address"], None)
    mail = invitations.with_links("invitation", s.letters(), Invitee(to="bo@example.com", orders=["#1"]))
    assert (mail.args["links"], "Order #1:\n[the link to order #1]" in mail.args["body"]) == (["#1"], True)
    assert [use.limit for use in invitations.caps_for_another(s.ADA, "bo@example.com", s.NOW)] == [3, 2, 100]


def test_a_withdrawal_cancels_or_returns_the_whole_order_and_is_dated_in_the_shops_zone():
    def claim(extent, order, portal=None):
        return claims.claim_of_withdrawal([s.request(fields={"withdrawal": extent})], order, POLICY, portal)

    portal = Portal(url="https://shop.example")
    assert [claim("whole", order, portal).clause for order in (UNSHIPPED, s.order())] == ["cancel", "changed_mind"]
    assert s.codes([claim("part", s.order(), portal), claim("whole", s.order())]) == ["withdrawal"] * 2
    assert claim(None, s.order()) is None and claims.says_it_all(s.request(fields={"person": True}))
    assert "13:00:00 (Europe/Berlin)" in invitations.receipt(s.letters(), ZoneInfo("Europe/Berlin"))


def test_a_request_takes_the_place_of_a_mail_that_nobody_has_decided_and_keeps_its_day():
    row = {"status": Status.NEEDS_REVIEW, "answer": None, "about": {}, "referral": None, "created_at": s.NOW}
    case = CaseRow.model_construct(**row)
    others = [{"about": {"flags": ["legal"]}}, {"referral": FOLLOW_UP}, {"status": Status.DENIED}]
    assert may_be_superseded(case, acted=False) and not may_be_superseded(case, acted=True)
    assert not any(may_be_superseded(case.model_copy(update=other), acted=False) for other in others)
    for verified, days in ((True, 9), (False, 0)):
        mail = s.request(verified=verified, received_at=s.NOW - timedelta(days=9))
        form, changes = in_place_of(case, [mail], s.request(received_at=s.NOW + timedelta(days=3)))
        assert (arrival(form, case), form.supersedes, changes["holds"]) == (s.NOW - timedelta(days=days), 1, ())


@pytest.mark.parametrize(
    ("kind", "counts"), [("image/jpeg", True), ("image/heif", False), ("image/svg+xml", False), ("text/plain", False)]
)
def test_only_a_photo_that_a_reviewer_can_see_counts(kind, counts):
    request = s.request(attachments=[{"name": "a", "content_type": kind, "size": 1}])
    assert invitations.has_a_photo([s.request(), request]) is counts
