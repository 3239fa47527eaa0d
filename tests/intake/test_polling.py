"""Against a real Dovecot."""

from datetime import UTC, date, datetime

import pytest

from evals.peers.models import reading


def requests(cases):
    return [case.request for case in cases]


@pytest.fixture
def deliver(small_shop, account):
    def deliver(name, at=None):
        account.deliver(small_shop.mail(f"{name}@example.com", "Refund please.", id=name), at)

    return deliver


@pytest.fixture
def account(small_shop, dovecot):
    small_shop.sell()
    return dovecot.serve(small_shop)


def test_a_delivered_mail_ends_as_a_refund_and_a_threaded_reply_by_sweep_alone(shop, dovecot, stripe, smtp, model):
    account = dovecot.serve(shop)
    shop.use_stripe(stripe)
    shop.use_smtp(smtp)
    order = shop.sell()
    model.replies.append(reading())
    with shop.open(model=model) as desk:
        desk.sweep()
        account.deliver(shop.mail(order.email, "A mug came broken.", id="m@example.com"))
        assert [case.status for case in desk.sweep()] == ["refunded"]
        assert desk.sweep() == []
    assert stripe.refunded(order.payment) == [1000]
    assert [mail["In-Reply-To"] for mail in smtp.mails] == ["<m@example.com>"]
    assert account.read() == []


def test_mail_from_before_the_first_poll_is_left_even_after_a_new_uidvalidity(small_shop, account, deliver):
    deliver("gone")
    deliver("old")
    with small_shop.open() as desk:
        assert desk.sweep() == []
        deliver("first")
        assert requests(desk.sweep()) == ["first"]
        account.delete_oldest()
        account.renumber()
        deliver("second")  # It gets the UID that "first" had.
        desk.sweep()
        assert requests(desk.cases()) == ["first", "second"]
    assert len(small_shop.outbox()) == 2


def test_a_date_takes_older_mail_too(small_shop, deliver):
    deliver("january", datetime(2026, 1, 10, tzinfo=UTC))
    deliver("march", datetime(2026, 3, 10, tzinfo=UTC))
    small_shop.configure(imap={"since": date(2026, 2, 1)})
    with small_shop.open() as desk:
        assert requests(desk.sweep()) == ["march"]


def test_a_flood_is_taken_over_several_polls(small_shop, deliver, monkeypatch):
    monkeypatch.setattr("membrane.intake.polling.MOST_AT_ONCE", 2)
    with small_shop.open() as desk:
        desk.sweep()
        for name in "abc":
            deliver(name)
        assert [requests(desk.sweep()) for _ in range(3)] == [["a", "b"], ["c"], []]


def test_a_mail_that_cannot_be_read_goes_to_a_person_and_blocks_nothing(small_shop, account, deliver):
    with small_shop.open() as desk:
        desk.sweep()
        account.deliver(b"Subject: from nobody\r\n\r\nHello.")
        deliver("next")
        unreadable, following = desk.sweep()
        assert (unreadable.status, unreadable.reason, following.request) == ("needs_review", "unreadable_mail", "next")
        assert "from nobody" in desk.card(unreadable.id).requests[0].full_text


def test_a_wrong_password_or_an_untrusted_server_is_reported(small_shop, account, caplog):
    small_shop.environ["MEMBRANE_IMAP_PASSWORD"] = "hunter2"
    with small_shop.open() as desk:
        assert desk.sweep() == []
    del small_shop.config["imap"]["ca_file"]
    small_shop.configure()
    with small_shop.open() as desk:
        assert desk.sweep() == []
    assert "does not accept" in caplog.text and "can't be trusted" in caplog.text and "hunter2" not in caplog.text
