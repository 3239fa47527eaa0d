import json
from datetime import timedelta

import pytest

from evals.peers.web import JsonServer


class Chat(JsonServer):
    def __init__(self):
        self.texts, self.status = [], 200

    def answer(self, method, path, headers, body):
        if self.status == 200:
            self.texts.append(json.loads(body)["text"])
        return self.status, {}


def sweep_at(shop, desk, **time):
    shop.later = timedelta(**time)
    desk.sweep()
    desk.sweep()


@pytest.fixture
def waiting(shop):
    return shop.form(shop.sell(), reason="not_received")


def test_a_reminder_and_then_an_escalation_each_go_once_and_nothing_is_approved(shop, waiting):
    shop.configure(alerts={"remind": ["desk@example.com"], "escalate": ["boss@example.com"]})
    with shop.open() as desk:
        case = desk.submit("refund", waiting)
        sent = []
        for hours in (3, 5, 9, 999):
            sweep_at(shop, desk, hours=hours)
            sent.append([mail["To"] for mail in shop.outbox()])
            case = desk.edit(case.id, amount=str(hours % 50))  # An edit doesn't restart the clock.
        assert case.status == "needs_approval"
    assert sent == [[], ["desk@example.com"], *[["desk@example.com", "boss@example.com"]] * 2]
    assert case.id in shop.outbox()[0].get_content()


def test_an_alert_that_nobody_got_is_sent_by_a_later_sweep(shop, waiting):
    shop.configure(alerts={"webhook": True}, inbox={"url": "https://desk.example"})
    with Chat() as chat:
        shop.environ["MEMBRANE_ALERT_WEBHOOK"] = chat.url
        with shop.open() as desk:
            case = desk.submit("refund", waiting)
            chat.status = 429
            sweep_at(shop, desk, hours=5)
            chat.status = 200
            sweep_at(shop, desk, hours=6)
    (text,) = chat.texts
    assert f"https://desk.example/cases/{case.id}" in text and waiting["email"] not in text


def test_an_unanswered_question_goes_to_a_person_and_a_late_answer_still_counts(shop, desk):
    order = shop.sell()
    case = desk.submit("refund", shop.form(order, order="#9999"))
    sweep_at(shop, desk, days=6)
    assert desk.case(case.id).status == "needs_info"
    sweep_at(shop, desk, days=8)
    assert desk.case(case.id).reason == "no_answer"
    late = desk.submit("refund", shop.mail(order.email, order.number, answers=shop.outbox()[0]["Message-ID"]))
    assert (late.id, late.status) == (case.id, "needs_approval")
