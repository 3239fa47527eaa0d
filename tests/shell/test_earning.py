from datetime import timedelta

import pytest

from evals.peers.models import reading
from membrane.checkpoints.review import Review
from membrane.policy.earning import still_needed
from membrane.reports.earning import class_records

TARGET = 0.5
NEEDED = still_needed(0, 0, TARGET)


@pytest.fixture
def desk(shop, model):
    shop.configure(autonomy="earned", earned={"target_error": TARGET, "audit_share": 1, "audit_hours": 1})
    with shop.open(model=model) as opened:
        yield opened


@pytest.fixture
def submit(shop, desk):
    return lambda **fields: desk.submit("refund", shop.form(shop.sell(), **fields))


@pytest.fixture
def earned(desk, submit):
    for _ in range(NEEDED):
        case = submit()
        assert case.reason == "not_earned"
        desk.approve(case.id)


def records(desk):
    with desk._db.read() as tx:
        return [(s.track.clause, s.reviewed, s.changed) for s in class_records(tx, desk._services.settings.earned)]


def test_a_class_runs_alone_once_earned_and_a_miss_sends_it_back(desk, submit, earned):
    alone = submit()
    assert (alone.status, submit(reason="wrong_item").reason) == ("refund_pending", "not_earned")
    desk.audit(alone.id, right=False)
    assert submit().reason == "not_earned"


def test_an_overdue_audit_holds_the_class_until_it_is_done(shop, desk, submit, earned):
    alone = submit()
    shop.later += timedelta(hours=2)
    assert submit().reason == "audit_overdue"
    desk.audit(alone.id, right=True)
    assert submit().status == "refund_pending"


def test_a_new_policy_or_a_model_starts_with_no_record(shop, desk, model, earned):
    model.replies.append(reading())
    assert desk.submit("refund", shop.mail(shop.sell().email, "It broke.")).reason == "not_earned"
    shop.configure(refund={"policy_version": "2"})
    with shop.open() as changed:
        assert changed.submit("refund", shop.form(shop.sell())).reason == "not_earned"


def test_only_cards_that_were_opened_and_could_have_run_alone_count(desk, submit):
    desk.approve(submit(reason="not_received").id)
    Review(db=desk._db, case=submit().id, by="ann", in_batch=True).approve()
    assert records(desk) == [("damaged_in_transit", 0, 0)]
    edited = submit()
    desk.edit(edited.id, amount="5")
    desk.approve(edited.id)
    desk.reject(submit().id)
    desk.approve(submit().id)
    assert records(desk) == [("damaged_in_transit", 3, 2)]
