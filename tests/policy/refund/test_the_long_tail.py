from dataclasses import replace

import pytest

from evals.peers.models import an_ask, reading
from membrane.policy.refund import alarms, asks, numbers
from membrane.policy.refund.reading import as_seen, question
from membrane.policy.refund.telling import called_off_letter
from membrane.policy.refund.units import split_by_shelf
from membrane.state.refund.asks import Ask, View
from membrane.state.refund.settings import RefundPolicy
from membrane.state.verdict import Verdict
from tests.policy import samples as s
from tests.policy.refund.stories import entries, proposed, record
from tests.policy.refund.test_where_each_ask_goes import LAMP, MUG, UNSHIPPED, deeds, price, said, wants

JOBS = {
    "invoice": {"text": "An invoice.", "task": "Send it."},
    "size": {"text": "A size.", "task": "Swap it.", "before_shipping": True, "done": "Swapped in $order."},
    "wholesale": {"text": "Trade.", "reply": {"de": "Nein."}, "needs_order": False, "needs_approval": True},
}
POLICY = RefundPolicy(clauses=s.POLICY.clauses, jobs=JOBS)
OWN, GIVEN = as_seen(s.order(), s.NOW), as_seen(s.order(number="#2000"), s.NOW)
THEIRS = {"2000": "other"}


def job(name, order="1042"):
    return Ask(kind="job", job=name, order=order, evidence=("Please.",))


@pytest.mark.parametrize(
    ("ask", "text", "view", "meaning"),
    [
        (an_ask("job", clause="invoice"), "An invoice.", View(orders=[OWN]), "job"),
        (an_ask("job", clause="wholesale"), "Trade?", View(), "job"),
        (an_ask("job"), "Something.", View(), "no_lane"),
        (an_ask("spam"), "Buy followers.", View(), "spam"),
        (an_ask("spam"), "Buy followers.", View(orders=[OWN]), "may_be_spam"),
        (an_ask("where_order"), "Where is order 2000?", View(owners=THEIRS), "not_theirs"),
        (an_ask("cancel"), "Cancel order 2000.", View(owners=THEIRS), "other_customer"),
        (an_ask("gift", clause="misuse"), "A gift: 2000.", View(owners=THEIRS), "other_customer"),
        (
            an_ask("gift", (1, 1), clause="misuse"),
            "A gift: 2000.",
            View(orders=[GIVEN], owners=THEIRS, gifts=["2000"]),
            "gift",
        ),
        (an_ask(), "A gift: 2000.", View(orders=[GIVEN], owners=THEIRS, gifts=["2000"]), "other_customer"),
        (an_ask("gift", (1, 1), clause="misuse"), "A gift.", View(orders=[OWN]), "low_confidence"),
    ],
)
def test_what_a_reading_comes_to(ask, text, view, meaning):
    (found,) = asks.check(
        Verdict(judge="chat", fingerprint="f", output=reading(ask)), [s.request(text)], view, POLICY
    ).asks
    assert (found.left.code if found.left else found.kind) == meaning


def test_the_model_is_shown_the_jobs():
    assert "Jobs\ninvoice: An invoice." in question([s.request("Hello.")], View(), POLICY).context


def test_a_job_gives_staff_a_task_and_tells_the_customer_twice():
    proposal = price(job("invoice"), job("size"), bought=UNSHIPPED, jobs=JOBS)
    assert deeds(proposal) == [("shop_job", None)] * 2
    assert all(words in said(proposal) for words in ("<job_invoice>", "<job>", "<job_done>", "Swapped in #1042."))
    case = record(proposal, "needs_review")
    assert "<action_job>" in called_off_letter(case, case.deeds[:1], "given_up", s.letters()).args["body"]


def test_a_job_may_be_only_a_reply():
    proposal = price(job("wholesale", order=""), jobs=JOBS)
    assert (deeds(proposal), "Nein." in said(proposal), s.codes(proposal.holds)) == ([], True, ["job_needs_approval"])


@pytest.mark.parametrize(("ask", "why"), [(job("size"), "already_shipped"), (job("gone"), "no_lane")])
def test_a_job_that_cannot_be_done_goes_to_a_person(ask, why):
    assert price(ask, jobs=JOBS).code == why


def test_a_question_about_somebody_elses_order_learns_nothing():
    assert said(price(Ask(kind="not_theirs"))).split("Shop\n")[0].count("1042") == 0
    assert price(Ask(kind="not_theirs")).outcome == "denied"


def test_a_request_for_data_has_its_deadline():
    flags = alarms.flags_in([s.request("Please delete all my personal data.")])
    assert "Answer by 2026-04-02" in price(wants(MUG), flags=flags).holds[0].text


def test_a_bare_number_is_somebody_elses_order_only_beside_a_gift():
    def picked(text):
        return numbers.pick_order([numbers.mentions_in(text)], THEIRS)

    assert (picked("It was a present, and the slip says 2000."), picked("I live at 2000.")) == (
        numbers.OTHER_CUSTOMER,
        None,
    )


def test_several_asks_for_the_payout_list_get_one_letter():
    proposal = price(wants(MUG), wants(LAMP, wishes=["store_credit"]), past=s.history(payer="payout_list"))
    (first,) = [action.args["body"] for action in proposal.actions if "body" in action.args and not action.reports]
    assert ("<pending>" in first, "<store_credit_pending>" in first, "<separately>" in first) == (True, True, False)


def test_only_a_verified_sender_is_greeted_by_name_and_only_in_their_own_mail():
    def greeting(to=s.ADA, **fields):
        return s.letters(s.request(name="Ada Byron", **fields)).mail("m", "Yes.", to=to).args["body"]

    assert "<greeting_name> Ada Ada Byron" in greeting()
    assert "Ada" not in greeting(verified=False) + greeting(to="bob@example.com")


def test_a_shops_words_in_another_language_are_announced():
    letters = replace(s.letters(), language_of=lambda _: "de")
    assert letters.introduced("Das geht leider nicht.").startswith("<in_another_language> German")


def test_a_reviewers_claim_on_goods_of_which_some_are_back_is_two():
    past, asked = s.history(shelved={"MUG": 2}), s.claim(source="person", clause="changed_mind")
    parts = split_by_shelf(asked, s.order(), past)
    assert [[item.sku for item in part.items] for part in parts] == [["MUG"], ["LAMP"]]


def test_shipping_that_rests_on_an_awaited_return_waits_for_a_person():
    proposal = proposed(wants(LAMP, clause="sent_back"), past=s.history(promised=(2, 0)))
    assert (deeds(proposal), s.codes(proposal.holds)) == ([("stripe", 3500)], ["shipping_with_awaited"])


def test_a_message_that_holds_a_refund_cannot_be_taken_back():
    plea, refund = entries(record(None, "needs_review", id="plea", turn=2), record(proposed(wants(MUG))))
    assert (plea.may_stop, refund.may_stop, refund.held_by) == (False, True, ("plea",))
