"""A wrong clock, a slow service or a damaged file delays a case at worst, and never hides one."""

import time
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import select, update

from evals.peers import drip
from evals.peers.drip import Drip
from membrane import ConfigError, DatabaseError, handling
from membrane.checkpoints import database, tables
from membrane.inbox.worker import Worker
from membrane.state.base import digest
from membrane.tools.executor import Executor


def test_a_proposal_from_before_a_field_was_added_keeps_its_grant(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell(), reason="not_received"))
    with desk._db.write() as tx:
        body = tx.select(select(tables.proposals.c.body)).scalar_one()
        for action in body["actions"]:
            del action["sequel"]
        tx.select(update(tables.proposals).values(body=body))
        tx.select(update(tables.cases).values(digest=digest(body)))
    assert desk.approve(case.id, digest=desk.card(case.id).proposal.digest).status == "refund_pending"


def test_a_grant_that_does_not_name_the_stored_proposal_brings_the_card_back(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell(), reason="not_received"))
    with desk._db.write() as tx:
        tx.select(update(tables.cases).values(digest="another"))
    assert (desk.approve(case.id).status, desk.payouts()) == ("needs_approval", [])
    assert desk.approve(case.id).status == "refund_pending"


def test_runs_that_move_nothing_end_with_a_person(shop, desk, monkeypatch):
    monkeypatch.setattr(Executor, "act", lambda *_, **__: None)
    case = desk.submit("refund", shop.form(shop.sell()))
    for _ in range(6):
        desk.sweep()
    assert [(found.id, "nothing had moved" in found.detail) for found in desk.inbox()] == [(case.id, True)]


def test_a_cases_lock_is_never_the_migrations(small_shop, monkeypatch):
    monkeypatch.setattr(database, "digest", lambda name: "same")
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.form(small_shop.sell())).status == "refund_pending"


def test_a_clock_that_steps_back_sends_nothing_again(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell()))
    desk.export_payouts()
    shop.later = -timedelta(hours=1)
    assert desk.close_payout(case.id, paid=True).status == "refunded"
    assert (desk.sweep(), len(shop.outbox())) == ([], 2)


@pytest.mark.parametrize("ending", ["refunded", "needs_review"])
def test_what_began_under_a_clock_that_ran_ahead_is_still_settled(shop, stripe, ending):
    shop.use_stripe(stripe)
    order, stripe.next_status, shop.later = shop.sell(), "pending", timedelta(days=365)
    with shop.open() as desk:
        if ending == "needs_review":
            stripe.fail_next_refund(None, work=False)
        case = desk.submit("refund", shop.form(order))
        shop.later = timedelta()
        if ending == "refunded":
            stripe.settle(order.payment, "succeeded")
        desk.sweep()
        assert desk.case(case.id).status == ending


def test_a_dripping_smtp_server_delays_only_the_mail(small_shop, stripe):
    small_shop.use_stripe(stripe)
    with Drip(**drip.SMTP) as slow:
        small_shop.configure(smtp={"host": "127.0.0.1", "port": slow.port, "timeout": 0.2})
        orders = [small_shop.sell() for _ in range(4)]
        with small_shop.open() as desk:
            assert {desk.submit("refund", small_shop.form(order)).reason for order in orders} == {"outage"}
    assert [stripe.refunded(order.payment) for order in orders] == [[5500]] * 4


@pytest.mark.parametrize("service", ["stripe", "model"])
def test_a_dripping_web_service_is_an_outage(small_shop, stripe, service):
    small_shop.use_stripe(stripe)
    order = small_shop.sell()
    with Drip(**drip.HTTP) as slow:
        if service == "stripe":
            small_shop.configure(stripe={"api_base": slow.url, "timeout": 0.2})
        small_shop.configure(models={"small": "m", "timeout": 0.3, "retries": 0})
        small_shop.environ |= {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": slow.url}
        with small_shop.open() as desk:
            case = desk.submit("refund", small_shop.mail(order.email, "It broke."))
    assert (case.status, case.reason) == ("running", "outage")


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_silent_model_holds_no_form_however_many_mails_wait_for_it(small_shop):
    orders = [small_shop.sell() for _ in range(21)]
    with Drip(**drip.HTTP) as slow:
        small_shop.configure(models={"small": "m", "timeout": 600, "retries": 0})
        small_shop.environ |= {"OPENAI_API_KEY": "unused", "OPENAI_BASE_URL": slow.url}
        with small_shop.open() as desk:
            worker = Worker(desk._services)
            for order in orders[1:]:
                handling.admit(desk._services, "refund", small_shop.mail(order.email, "It broke."))
            form = handling.admit(desk._services, "refund", small_shop.form(orders[0]))
            with worker.running():
                until(lambda: desk.case(form.id).status == "refund_pending" and slow.callers == 4)
                assert worker.is_well()
                (small_shop.folder / "membrane.toml").write_text("[")
                assert not worker.is_well()


def test_a_missing_export_keeps_no_alert_back(small_shop, dovecot, model):
    account, order = dovecot.serve(small_shop), small_shop.sell()
    with small_shop.open(model=model) as desk:
        desk.sweep()
        desk.submit("refund", small_shop.form(order, reason="not_received"))
        account.deliver(small_shop.mail(order.email, "Hello?"))
        (small_shop.folder / "orders.csv").unlink()
        small_shop.later = timedelta(hours=5)
        with pytest.raises(ConfigError, match="export"):
            desk.sweep()
    assert [mail["Subject"].split(":")[0] for mail in small_shop.outbox()] == ["Reminder"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="This system has no device that is always full.")
def test_a_batch_that_cannot_be_written_names_its_reprint(small_shop):
    with small_shop.open() as desk:
        desk.submit("refund", small_shop.form(small_shop.sell()))
    with Path("/dev/full").open("w") as full:
        failed = small_shop.run("payouts", "export", stdout=full)
    assert (failed.returncode, failed.stderr.count("\n"), "payouts reprint 1" in failed.stderr) == (2, 1, True)
    assert "55.00" in small_shop.run("payouts", "reprint", 1).stdout


@pytest.mark.parametrize("start", [0, 4096])
def test_damaged_checkpoints_are_named_with_a_remedy_that_works(small_shop, start):
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell(), reason="not_received"))
    path = small_shop.folder / ".membrane/checkpoints.db"
    path.write_bytes(path.read_bytes()[:start].ljust(path.stat().st_size, b"x"))
    with small_shop.open() as desk, pytest.raises(DatabaseError, match=r"checkpoints\.db .* delete it"):
        desk.approve(case.id)
    path.unlink()
    with small_shop.open() as desk:
        assert [done.status for done in desk.sweep()] == ["refund_pending"]
