import pytest

from membrane.policy.progress import OUTCOMES, as_sent, in_doubt, is_due, status_now
from membrane.state.money import Money
from tests.policy.samples import action, effect, proposal

SAID = ("done", "pending", "failed", "dropped")
REFUND, CANCEL = action(), action("cancel", by_staff=True)
TELLS = {"refund": {s: f"refund {s}" for s in SAID}, "cancel": {s: f"cancel {s}" for s in SAID}}
REPLY = action("reply", tells=TELLS, sequel=f"News: {OUTCOMES}", args={"body": f"Sorry. {OUTCOMES}"})


def ledger(*rows):
    return {deed.name: effect(deed, state) for deed, state in rows if state}


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ("succeeded", "done"),
        ("pending", "pending"),
        ("unknown", "pending"),
        ("failed", "failed"),
        ("waived", "dropped"),
    ],
)
def test_the_ledger_chooses_what_is_said_of_each_action(state, said):
    effects = ledger((REFUND, state), (CANCEL, "pending"))
    assert is_due(REPLY, effects, ())
    assert as_sent(REPLY, effects).args["body"] == f"Sorry. refund {said}\ncancel pending"


@pytest.mark.parametrize(
    ("refund", "cancel", "confirmed"),
    [("sending", "pending", ()), ("succeeded", None, ()), (None, "pending", ["return"])],
)
def test_nothing_is_told_while_an_action_is_due_or_in_flight(refund, cancel, confirmed):
    assert not is_due(REPLY, ledger((REFUND, refund), (CANCEL, cancel)), confirmed)


@pytest.mark.parametrize(
    ("mail", "cancel", "due", "body"),
    [
        ("succeeded", "pending", False, None),
        ("succeeded", "succeeded", True, "News: refund done\ncancel done"),
        ("unknown", "succeeded", False, None),
        ("failed", "succeeded", False, None),
        ("void", "pending", True, "Sorry. refund done\ncancel pending"),
    ],
)
def test_a_sequel_is_sent_only_for_news_and_not_while_the_last_mail_is_in_doubt(mail, cancel, due, body):
    first = as_sent(REPLY, ledger((REFUND, "succeeded"), (CANCEL, "pending")))
    effects = ledger((REFUND, "succeeded"), (CANCEL, cancel), (first, mail))
    assert is_due(REPLY, effects, ()) == due
    assert not due or as_sent(REPLY, effects).args["body"] == body


def test_any_other_action_is_sent_as_it_was_granted():
    assert as_sent(REFUND, {}) == REFUND


def test_work_for_staff_keeps_the_case_with_a_person_until_it_is_recorded():
    both = proposal(REFUND, CANCEL, pending="refund_pending")
    effects = ledger((REFUND, "pending"), (CANCEL, "pending"))
    status, why = status_now(both, effects, ())
    assert (status, why.code, "record cancel" in why.text) == ("needs_review", "for_staff", True)
    assert in_doubt(effects) == [effects["cancel"]]
    assert status_now(both, effects | ledger((CANCEL, "succeeded")), ())[0] == "refund_pending"


def test_what_a_person_gave_up_on_is_not_called_done():
    paid = REFUND.model_copy(update={"money": Money(minor=500, currency="USD")})
    assert status_now(proposal(paid, CANCEL), ledger((paid, "waived"), (CANCEL, "succeeded")), ())[0] == "completed"
    status, why = status_now(proposal(paid, CANCEL), ledger((paid, "succeeded"), (CANCEL, "waived")), ())
    assert (status, why.code, why.text) == ("refunded", "partly_done", "Not done: Do the cancel.")
