"""A database that was put back or restored does nothing twice, and a person hears of what it can't account for."""

import csv
import io
import shutil
from contextlib import contextmanager, nullcontext
from zoneinfo import ZoneInfo

import pytest

from evals.peers.agents import asking
from evals.peers.customer import Customer, links_in
from membrane import DatabaseError, DecisionError
from membrane.checkpoints.refund.payouts import Payouts
from membrane.checkpoints.refund.stories import records_of
from membrane.operations import retention
from membrane.policy.refund.story import story_of
from membrane.state.journal import JournalLine
from membrane.state.user import User
from membrane.tools.refund import connect
from tests.ledger.conftest import pay_a_batch, restore, sent
from tests.portal.conftest import open_portal
from tests.released.agent import guarded_agent

on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
A_MUG = [{"sku": "MUG", "quantity": 1}]


@pytest.fixture
def shop(shop, smtp):
    shop.use_smtp(smtp)
    shop.configure(refund={"remedy_limits": {"replacement": {"USD": "100"}}})
    return shop


def begin(shop, desk):
    """A case at each point from which it can go on."""
    asked = {"listed": {}, "card": {"reason": "not_received"}, "return": {"reason": "changed_mind"}}
    for name, fields in (asked | {"job": {"remedy": "replacement"}}).items():
        desk.submit("refund", shop.form(shop.sell(), id=name, **fields))


def go_on(desk):
    desk.approve("card")
    desk.confirm_return("return")
    desk.record("job", "replacement", happened=True)
    return pay_a_batch(desk)


def statuses(desk):
    return {case.request: case.status for case in desk.cases()}


@pytest.mark.parametrize("with_stripe", [False, True])
def test_what_the_journal_tells_of_is_taken_up_and_not_done_again(shop, smtp, stripe, snapshot, with_stripe):
    if with_stripe:
        shop.use_stripe(stripe)
    with shop.open() as desk:
        begin(shop, desk)
    put_back = snapshot()
    with shop.open() as desk:
        go_on(desk)
        ended, mails = statuses(desk), sent(smtp)
    put_back()
    assert "older than what it has already done" in shop.run("doctor").stdout
    with shop.open() as desk:
        with pytest.raises(DecisionError, match="membrane reconcile"):
            desk.export_payouts()
        assert desk.reconcile() == []
        desk.resume()
        assert (statuses(desk), desk.export_payouts(), desk.payouts()) == (ended, [], [])
        assert len(desk.payouts(batch=1)) == 3 * (not with_stripe)
    assert (sent(smtp), len(stripe.all_refunds())) == (mails, 3 * with_stripe)


@on_sqlite
def test_yesterdays_copy_of_a_whole_home_reissues_no_batch(shop, smtp):
    with shop.open() as desk:
        begin(shop, desk)
    yesterday = shutil.copytree(shop.folder, shop.folder.with_name("yesterday"))
    with shop.open() as desk:
        desk.approve("card")
        first = desk.export_payouts()
    shutil.rmtree(shop.folder)
    yesterday.rename(shop.folder)
    done = shop.run("payouts", "export")
    assert (done.returncode, "paused the desk" in done.stderr, "55.00" in done.stdout) == (1, True, False)
    with shop.open() as desk:
        desk.resume()
        assert [(row.id, row.batch) for row in desk.payouts()] == [(row.id, 1) for row in first]
        desk.confirm_return("return")
        assert [row.batch for row in desk.export_payouts()] == [2]
    assert len(sent(smtp)) == len(set(sent(smtp)))


@on_sqlite
def test_of_two_copies_only_the_first_to_act_goes_on(shop):
    with shop.open() as desk:
        begin(shop, desk)
    with shop.open() as original:
        shop.folder = shutil.copytree(shop.folder, shop.folder.with_name("copy"))
        with shop.open() as copy:
            assert len(copy.export_payouts()) == 1
        with pytest.raises(DatabaseError, match="the desk is paused"):
            original.export_payouts()
        original.resume()
        assert original.export_payouts() == []


def test_a_desk_that_is_open_notices_before_it_acts(shop, smtp, snapshot):
    with shop.open() as desk:
        begin(shop, desk)
    put_back = snapshot()
    with shop.open() as desk:
        desk.approve("card")
        mails = sent(smtp)
        put_back()
        with pytest.raises(DatabaseError, match="older than what it has already done"):
            desk.approve("card")
        desk.resume()
        assert (desk.case("card").status, len(desk.payouts()), sent(smtp)) == ("refund_pending", 2, mails)


def test_a_case_that_was_lost_whole_is_listed_and_is_not_paid_again(shop, smtp, snapshot):
    order = shop.sell()
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell(), reason="customer_damage"))
    put_back = snapshot()
    with shop.open() as desk:
        case = desk.submit("refund", form := shop.form(order, items=A_MUG))
        pay_a_batch(desk)
    mails = sent(smtp)
    put_back()
    with shop.open() as desk:
        found = " ".join(finding.text for finding in desk.reconcile() if finding.case == case.id)
        assert (
            "A request about order #1001 that came" in found
            and "refund of 10.00 USD for #1001" in found
            and "batch 1" in found
        )
        desk.resume()
        assert desk.submit("refund", form).status == "refunded"
        assert (desk.export_payouts(), sent(smtp), desk.reconcile()) == ([], mails, [])


@pytest.fixture
def losing(shop, snapshot):
    """What is done inside it is lost. Then the desk is resumed."""

    @contextmanager
    def losing():
        put_back = snapshot()
        with shop.open() as desk:
            yield desk
        put_back()
        with shop.open() as desk:
            desk.resume()

    shop.sell()
    with shop.open() as desk:
        desk.submit("refund", shop.form(order := shop.sell(), id="card", reason="not_received"))
    losing.order = order
    return losing


@pytest.mark.parametrize("fields", [{}, {"items": A_MUG}, {"remedy": "replacement"}])
def test_a_lost_remedy_counts_against_its_order_when_it_is_asked_for_anew(shop, losing, fields):
    order = shop.sell()
    with losing() as desk:
        desk.submit("refund", shop.form(order, **fields))
        pay_a_batch(desk)
    with shop.open() as desk:
        again = desk.submit("refund", shop.form(order, **fields))
        assert again.status in ("needs_approval", "needs_review", "denied") and again.reason != "for_staff"
        rest = desk.submit("refund", shop.form(order))
        assert (rest.amount, desk.payouts()) == (45 if "items" in fields else None, [])


def test_a_card_that_was_changed_and_paid_cannot_be_approved_as_it_was(shop, losing, smtp):
    with losing() as desk:
        desk.approve(desk.edit("card", amount="12").id)
        pay_a_batch(desk)
    mails = sent(smtp)
    with shop.open() as desk:
        assert "refund of 12.00 USD" in desk.case("card").detail
        with pytest.raises(DecisionError, match="given something already"):
            desk.approve("card")
        assert desk.approve(desk.edit("card", amount="12").id).status == "refunded"
        assert (desk.payouts(), sent(smtp), desk.reconcile()) == ([], mails, [])


def test_its_payment_still_counts_once_it_is_dismissed(shop, losing):
    with losing() as desk:
        desk.approve(desk.edit("card", items={"POT": 1}).id)
        pay_a_batch(desk)
    with shop.open() as desk:
        desk.dismiss("card")
        assert (desk.submit("refund", shop.form(losing.order)).amount, desk.reconcile()) == (25, [])


def test_a_lost_refund_that_finance_never_got_is_in_the_inbox_and_can_be_paid(shop, losing):
    order = shop.sell()
    with losing() as desk:
        desk.submit("refund", shop.form(order))
    with shop.open() as desk:
        desk.resume()
        (owed,) = (case for case in desk.inbox() if case.request.startswith("lost-"))
        assert (owed.order, "may still be owed" in owed.detail) == (order.number, True)
        desk.approve(desk.answer(owed.id, order=order.number, clause="damaged_in_transit").id)
        assert [row.action.money.minor for row in desk.export_payouts()] == [5500]


def test_one_debt_is_not_paid_both_by_a_lost_case_and_by_its_stand_in(shop, losing):
    first, second = (shop.form(shop.sell(), items=A_MUG) for _ in range(2))
    with losing() as desk:
        paid, back = (desk.submit("refund", form).id for form in (first, second))
    with shop.open() as desk:
        desk.approve(desk.answer(f"lost-{paid}", order=first["order"], clause="wrong_item", items=A_MUG).id)
        desk.submit("refund", first)
        desk.submit("refund", second)
        assert desk.case(f"lost-{back}").status == "ignored"
        desk.answer(desk.reopen(f"lost-{back}").id, order=second["order"], clause="wrong_item", items=A_MUG)
        for case, why in [(paid, "was granted under case"), (f"lost-{back}", "has come back")]:
            with pytest.raises(DecisionError, match=why):
                desk.approve(case)
        assert len(desk.export_payouts()) == 2


def give(desk, case, form):
    return desk.approve(desk.answer(f"lost-{case}", order=form["order"], clause=form["reason"], items=A_MUG).id)


def test_nor_when_the_stand_in_is_lost_in_its_turn(shop, losing):
    form = shop.form(shop.sell(), items=A_MUG)
    with losing() as desk:
        case = desk.submit("refund", form).id
    with losing() as desk:
        give(desk, case, form)
        assert len(desk.export_payouts()) == 1
    with shop.open() as desk:
        desk.resume()
        assert [each.detail for each in desk.inbox() if "may still be owed" in each.detail] == []
        desk.submit("refund", form)
        with pytest.raises(DecisionError, match="was granted under case"):
            desk.approve(case)
        assert desk.export_payouts() == []


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
def test_a_stand_in_that_has_paid_and_is_lost_whole_is_not_opened_again(shop, snapshot):
    form = shop.form(shop.sell(), items=A_MUG)
    shop.open().close()
    put_back = snapshot()
    with shop.open() as desk:
        case = desk.submit("refund", form).id
    put_back()
    with shop.open() as desk:
        desk.resume()
        give(desk, case, form)
        pay_a_batch(desk)
    put_back()
    with shop.open() as desk:
        desk.resume()
        assert desk.inbox() == []


def test_a_stand_in_gives_no_more_than_was_owed(shop, losing):
    form = shop.form(shop.sell(), items=A_MUG)
    with losing() as desk:
        case = desk.submit("refund", form).id
    with shop.open() as desk:
        desk.answer(f"lost-{case}", order=form["order"], clause=form["reason"], items=[{"sku": "MUG", "quantity": 2}])
        with pytest.raises(DecisionError, match="owed only"):
            desk.approve(f"lost-{case}")


def test_a_debt_that_its_stand_in_has_paid_is_not_said_to_be_owed(shop, losing):
    form = shop.form(shop.sell(), items=A_MUG)
    with losing() as desk:
        case = desk.submit("refund", form).id
    with shop.open() as desk:
        give(desk, case, form)
        again = desk.submit("refund", form | {"id": "again"})
        assert (again.status, "owed" in again.detail) == ("needs_approval", False)
    assert "owed" not in shop.run("reconcile").stdout


@pytest.mark.parametrize("paid", [True, False])
def test_finances_word_on_a_lost_row_is_recorded_on_its_stand_in(shop, losing, paid):
    form = shop.form(shop.sell(), items=A_MUG)
    with losing() as desk:
        case = desk.submit("refund", form)
        desk.export_payouts()
    with shop.open() as desk:
        with pytest.raises(DecisionError, match="has nothing on the payout list for order"):
            desk.close_payout(f"lost-{case.id}", paid=not paid, order=losing.order.number)
        desk.close_payout(f"lost-{case.id}", paid=paid, order=form["order"])
        with pytest.raises(DecisionError, match="Nothing is owed") if paid else nullcontext():
            give(desk, case.id, form)
        assert [row.action.args["order"] for row in desk.export_payouts()] == ([] if paid else [case.order])


def test_what_failed_and_was_dismissed_is_not_done_by_its_old_grant(shop, smtp, stripe, snapshot):
    with shop.open() as desk:
        begin(shop, desk)
        shop.use_stripe(stripe)
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell(), id="stripe", reason="not_received"))
    put_back = snapshot()
    with shop.open() as desk:
        stripe.fail_next_refund(400, work=False)
        desk.approve("stripe")
        desk.close_payout("listed", paid=False)
        desk.record("job", "replacement", happened=False)
        for case in (dismissed := ("stripe", "listed", "job", "return")):
            desk.dismiss(case)
    mails = sent(smtp)
    put_back()
    with shop.open() as desk:
        desk.resume()
        for case in map(desk.case, dismissed):
            assert (case.status, "rejected or dismissed" in case.detail) == ("needs_approval", True)
        assert (desk.payouts(), stripe.all_refunds(), sent(smtp)) == ([], [], mails)


def test_a_lost_payout_that_bounced_is_still_owed(shop, losing):
    with losing() as desk:
        case = desk.submit("refund", form := shop.form(shop.sell()))
        desk.export_payouts()
        desk.close_payout(case.id, paid=False)
    assert "also had this" in shop.run("payouts", "reprint", 1).stderr
    with shop.open() as desk:
        assert "tried and failed" in desk.case(f"lost-{case.id}").detail
        assert desk.submit("refund", form).reason == "refund_failed"
        desk.retry(case.id)
        assert [row.note.partition(":")[0] for row in desk.export_payouts()] == ["AGAIN"]


def test_with_no_journal_a_bounce_may_have_been_made_good_already(shop, tmp_path, elsewhere, another_machine):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell())).id
        desk.export_payouts()
        desk.backup(tmp_path / "backup")
    another_machine()
    restore(new := elsewhere(), tmp_path / "backup")
    with new.open() as desk:
        desk.resume()
        desk.close_payout(case, paid=False)
        desk.retry(case)
        assert [row.note.partition(":")[0] for row in desk.export_payouts()] == ["CHECK"]


def test_a_lost_refund_that_has_failed_at_stripe_is_still_owed(shop, losing, stripe):
    shop.use_stripe(stripe)
    with losing() as desk:
        case = desk.submit("refund", shop.form(order := shop.sell()))
        stripe.settle(order.payment, "failed")
    with shop.open() as desk:
        assert "tried and failed" in desk.case(f"lost-{case.id}").detail


def test_a_lost_return_that_is_awaited_is_in_the_inbox_and_holds_its_order(shop, losing):
    order = shop.sell()
    with losing() as desk:
        case = desk.submit("refund", shop.form(order, reason="changed_mind"))
    with shop.open() as desk:
        assert f"refund of 50.00 USD for {order.number}" in desk.case(f"lost-{case.id}").detail
        assert desk.submit("refund", shop.form(order)).reason == "restored"


@pytest.mark.parametrize("with_stripe", [False, True])
def test_a_lost_return_ends_as_it_did_when_its_request_comes_again(shop, losing, smtp, stripe, with_stripe):
    if with_stripe:
        shop.use_stripe(stripe)
    form = shop.form(shop.sell(), reason="changed_mind")
    with losing() as desk:
        desk.confirm_return(desk.submit("refund", form).id)
        pay_a_batch(desk)
    mails = sent(smtp)
    with shop.open() as desk:
        assert (desk.submit("refund", form).status, desk.payouts(), sent(smtp)) == ("refunded", [], mails)
    assert len(stripe.all_refunds()) == with_stripe


def test_a_lost_case_that_was_approved_needs_no_second_approval(shop, losing, smtp):
    form = shop.form(shop.sell(), reason="not_received")
    with losing() as desk:
        desk.approve(desk.submit("refund", form).id)
        (row,) = desk.export_payouts()
    mails = sent(smtp)
    with shop.open() as desk:
        case = desk.submit("refund", form)
        assert (case.status, [(each.id, each.batch) for each in desk.payouts()]) == ("refund_pending", [(row.id, 1)])
        assert (sent(smtp), desk.close_payout(case.id, paid=True).status) == (mails, "refunded")


@on_sqlite
def test_a_person_who_was_forgotten_and_is_back_is_named(shop, snapshot):
    with shop.open() as desk:
        desk.submit("refund", form := shop.form(shop.sell(), reason="customer_damage"))
    put_back = snapshot()
    with shop.open() as desk:
        retention.forget(desk._services, form["email"])
    put_back()
    with shop.open() as desk:
        assert [f"membrane forget {form['email']}" in finding.text for finding in desk.reconcile()] == [True]


@on_sqlite
@pytest.mark.parametrize("is_blind", [False, True])
def test_an_agents_call_is_not_made_again(shop, snapshot, another_machine, is_blind):
    thread, paid = {"configurable": {"thread_id": "1"}}, []
    with guarded_agent(shop, paid) as agent, shop.open() as desk:
        agent.invoke(asking(("c1", "pay", {"invoice": "A", "amount": 5})), thread)
        paused = agent.get_state(thread).config
        desk.approve("c1")
    put_back = snapshot()
    with guarded_agent(shop, paid) as agent:
        agent.invoke(None, thread)
    put_back()
    if is_blind:
        another_machine()
        (shop.folder / ".membrane-journal").unlink()
    with guarded_agent(shop, paid) as agent, shop.open() as desk:
        desk.resume()
        agent.invoke(None, paused)
        assert (paid, desk.case("c1").status) == (["A"], "needs_approval" if is_blind else "completed")


@pytest.fixture
def after_a_fire(shop, tmp_path, elsewhere, another_machine):
    """All is lost but a backup, since which `meanwhile` was done. Returns the new home, and what `restore` said."""

    def after_a_fire(meanwhile):
        with shop.open() as desk:
            begin(shop, desk)
            desk.backup(tmp_path / "backup")
            meanwhile(desk)
        another_machine()
        return (new := elsewhere()), restore(new, tmp_path / "backup")

    return after_a_fire


def test_with_no_journal_every_open_case_goes_to_a_person(after_a_fire, smtp):
    new, said = after_a_fire(go_on)
    mails = sent(smtp)
    assert "the desk is paused" in said and said.count("It may have gone further") == 4
    with new.open() as desk:
        desk.resume()
        found = {case.request: (case.status, case.reason) for case in desk.cases()}
        assert found["listed"] == ("needs_review", "refund_unknown")
        assert found["job"] == ("needs_review", "replacement_unknown")
        assert found["return"] == ("needs_approval", "restored")
        assert "may have been dealt with" in desk.case("card").detail
        assert (desk.export_payouts(), sent(smtp)) == ([], mails)

        assert desk.record("listed", "refund", happened=True).reason.endswith("_unknown")  # The mail, in its turn.
        (mail,) = (effect for effect in desk.card("listed").effects if effect.state == "unknown")
        assert (desk.record("listed", mail.action.name, happened=True).status, sent(smtp)) == ("refunded", mails)


def test_what_a_person_finds_undone_is_then_done_once(after_a_fire, smtp):
    new, _ = after_a_fire(lambda desk: None)
    with new.open() as desk:
        desk.resume()
        for case, action in [("listed", "refund"), ("job", "replacement")]:
            desk.record(case, action, happened=False)
            desk.retry(case)
        desk.approve("return")
        assert [row.batch for row in go_on(desk)] == [101] * 3
        assert set(statuses(desk).values()) == {"refunded", "completed"}


def test_a_row_that_is_listed_again_has_its_old_id_and_says_so(shop, after_a_fire):
    first, forms = [], []

    def meanwhile(desk):
        forms.append(shop.form(shop.sell(), id="lost"))
        desk.submit("refund", forms[0])
        first.extend(go_on(desk))

    new, _ = after_a_fire(meanwhile)
    with new.open() as desk:
        desk.resume()
        assert desk.submit("refund", forms[0]).reason == "restored"
        desk.approve("card")
        desk.approve("lost")
    rows = list(csv.DictReader(io.StringIO(new.run("payouts", "export").stdout)))
    assert len(rows) == 2 and {row["id"] for row in rows} < {row.id for row in first}
    assert all("do not pay twice" in row["note"] for row in rows)


def test_stripe_is_asked_what_it_has_refunded_since(shop, stripe, after_a_fire):
    shop.use_stripe(stripe)
    new, said = after_a_fire(lambda desk: desk.approve("card"))
    (_, refund) = stripe.all_refunds()
    assert f"Case {refund['metadata']['membrane_case']}: This was done" in said and refund["id"] in said
    with new.open() as desk:
        desk.resume()
        with pytest.raises(DecisionError, match=refund["id"]):
            desk.approve("card")


def test_a_case_that_has_paid_in_the_lost_time_cannot_be_denied(shop, snapshot):
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell(), id="card", reason="not_received"))
    put_back = snapshot()
    with shop.open() as desk:
        desk.approve(desk.edit("card", amount="10.00").id)
        pay_a_batch(desk)
    put_back()
    with shop.open() as desk:
        desk.resume()
        with pytest.raises(DecisionError, match="it has been given"):
            desk.reject("card")


def test_a_user_does_not_get_back_what_they_lost_in_that_time(shop, snapshot):
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell()))
        with desk._db.write() as tx:
            for name in ("ann", "bob", "cy"):
                tx.users.put(User(name=name, role="reviewer"))
    put_back = snapshot()
    shop.run("users", "remove", "bob"), shop.run("users", "set", "ann", "--limit", "USD=15")
    assert "bob" not in (shop.folder / ".membrane-journal").read_text()
    put_back()
    with shop.open() as desk, desk._db.read() as tx:
        assert [user.name for user in tx.users.all()] == ["cy"]
        assert [finding.text.split()[2] for finding in desk.reconcile()] == ["ann", "bob"]


def test_with_no_journal_so_may_a_bounce_of_a_case_that_was_closed(shop, tmp_path, elsewhere, another_machine):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell()))
        pay_a_batch(desk), desk.backup(tmp_path / "backup")
    another_machine()
    restore(new := elsewhere(), tmp_path / "backup")
    with new.open() as desk:
        desk.resume(), desk.close_payout(case.id, paid=False), desk.retry(case.id)
        assert [row.note.partition(":")[0] for row in desk.export_payouts()] == ["CHECK"]


@on_sqlite
def test_a_lost_refund_that_bounces_is_listed_again_under_its_id(shop, losing):
    form = shop.form(order := shop.sell(), items=A_MUG)
    with losing() as desk:
        lost = desk.submit("refund", form)
        (row,) = desk.export_payouts()
    with shop.open() as desk:
        name = f"lost-{lost.id}"
        assert "To give what is owed" in desk.close_payout(name, paid=False).detail
        desk.approve(desk.answer(name, order=order.number, clause="damaged_in_transit", items=A_MUG).id)
        assert [(each.id, each.note[:5]) for each in desk.export_payouts()] == [(row.id, "AGAIN")]
        assert "was granted under case" in desk.submit("refund", form).detail


def test_a_restore_does_not_undo_a_stricter_level_or_a_pause(shop, snapshot):
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell()))
    put_back = snapshot()
    shop.run("autonomy", "review"), shop.run("pause")
    put_back()
    with shop.open() as desk:
        assert "paused" in shop.run("payouts", "export").stderr
        desk.resume()
        assert desk.submit("refund", shop.form(shop.sell())).reason == "review_mode"


@pytest.mark.parametrize("parcels_before", [0, 1])
def test_a_parcel_or_a_stop_that_was_lost_is_not_undone(shop, snapshot, parcels_before):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), reason="changed_mind"))
        listed = desk.submit("refund", shop.form(shop.sell()))
        for _ in range(parcels_before):
            desk.confirm_return(case.id, items={"MUG": 1})
    put_back = snapshot()
    with shop.open() as desk:
        desk.confirm_return(case.id, items={"POT": 1}), desk.stop(listed.id)
        handed = sum(row.action.money.minor for row in desk.export_payouts())
    put_back()
    with shop.open() as desk:
        desk.resume()
        (rest,) = [each for each in desk.inbox() if each.reason == "reopened"]
        with pytest.raises(DecisionError, match="POT"):
            desk.answer(rest.id, clause="changed_mind", items={"POT": 1})
        desk.answer(rest.id, clause="changed_mind", items={"MUG": 2 - parcels_before})
        desk.approve(rest.id), desk.confirm_return(rest.id)
        assert handed + sum(row.action.money.minor for row in desk.export_payouts()) == 5000


def test_a_lost_word_of_the_customers_still_holds_their_refund(shop, snapshot):
    order = shop.sell()
    with shop.open() as desk:
        desk.submit("refund", shop.form(order))
    put_back = snapshot()
    with shop.open() as desk:
        desk.submit("refund", shop.mail(order.email, "Do not refund me."))
    put_back()
    with shop.open() as desk:
        desk.resume()
        (word,) = desk.inbox()
        assert ("lost their words" in word.detail, desk.export_payouts()) == (True, [])
        desk.dismiss(word.id)
        assert len(desk.export_payouts()) == 1


@on_sqlite
def test_a_lost_word_is_heard_by_a_request_that_is_undecided_or_lost_too(shop, snapshot):
    waiting, back, gone = orders = [shop.sell() for _ in range(3)]
    with shop.open() as desk:
        card = desk.submit("refund", shop.form(waiting, reason="not_received"))
    put_back = snapshot()
    with shop.open() as desk:
        desk.submit("refund", again := shop.form(back)), desk.submit("refund", shop.form(gone))
        for order in orders:
            desk.submit("refund", shop.mail(order.email, "Do not refund me, my bank has charged it back."))
    put_back()
    with shop.open() as desk:
        desk.reconcile(), desk.resume()
        (stand_in,) = (case for case in desk.inbox() if case.request.startswith("lost-") and case.order == gone.number)
        cards = [desk.case(card.id), desk.submit("refund", again)]
        cards.append(desk.answer(stand_in.id, order=gone.number, clause="damaged_in_transit"))
        assert [(each.status, "wrote again" in each.detail) for each in cards] == [("needs_approval", True)] * 3
        assert desk.export_payouts() == []


@on_sqlite
def test_a_payout_that_only_the_journal_knows_can_bounce(shop, snapshot):
    paid, edited = shop.form(shop.sell(), id="paid"), shop.form(shop.sell(), id="edited", reason="not_received")
    with shop.open() as desk:
        desk.submit("refund", edited)
    put_back = snapshot()
    with shop.open() as desk:
        desk.submit("refund", paid), desk.edit("edited", amount="10"), desk.approve("edited")
        desk.export_payouts(), desk.close_payout("paid", paid=True)
    put_back()
    with shop.open() as desk:
        desk.reconcile(), desk.resume()
        assert desk.submit("refund", paid).status == "refunded"
        assert desk.close_payout("paid", paid=False).status == "needs_review"
        desk.close_payout("edited", paid=False), desk.retry("paid"), desk.approve("edited")
        assert [row.action.money.minor for row in desk.export_payouts()] == [5500, 5500]


def may_take_back(desk, order):
    """Which of the order's requests its customer could call off with no person's look."""
    with desk._db.read() as tx:
        records = records_of(tx, order.email)
    bought = connect.source(desk._services.connectors, records[0].case.source).order(order.number.lstrip("#"))
    return [each.case for each in story_of(bought, records, now=tx.now, zone=ZoneInfo("UTC")).entries if each.may_stop]


def test_a_customer_cannot_take_back_alone_what_has_gone_further_in_the_lost_time(shop, snapshot):
    paid, returned, untouched = orders = [shop.sell() for _ in range(3)]
    with shop.open() as desk:
        card, other = (desk.submit("refund", shop.form(order, reason="not_received")) for order in (paid, untouched))
        awaited = desk.submit("refund", shop.form(returned, reason="changed_mind"))
    put_back = snapshot()
    with shop.open() as desk:
        desk.approve(desk.edit(card.id, amount="12").id), pay_a_batch(desk)
        desk.confirm_return(awaited.id, items={"MUG": 1})
    put_back()
    with shop.open() as desk:
        desk.resume()
        assert [may_take_back(desk, order) for order in orders] == [[], [], [other.id]]
        assert desk.case(awaited.id).reason == "passed_on"


def test_a_case_that_the_desk_opened_itself_is_no_lost_word_of_the_customers(shop, snapshot):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), reason="changed_mind"))
    put_back = snapshot()
    with shop.open() as desk:
        desk.confirm_return(case.id, damaged={"POT": 1})
    put_back()
    with shop.open() as desk:
        desk.resume()
        assert [each.reason for each in desk.inbox()] == ["reopened"]


def test_a_form_that_was_lost_undecided_gets_a_case_in_its_place(shop, losing):
    form = shop.form(order := shop.sell(), reason="not_received")
    with losing() as desk:
        lost = desk.submit("refund", form)
        desk.dismiss(desk.submit("refund", shop.form(shop.sell(), reason="not_received")).id)
    with shop.open() as desk:
        (stand_in,) = (case for case in desk.inbox() if case.request.startswith("lost-"))
        assert (stand_in.request, stand_in.order) == (f"lost-{lost.id}", order.number)
        desk.approve(desk.answer(stand_in.id, order=order.number, clause="not_received").id)
        assert (len(desk.export_payouts()), desk.submit("refund", form).reason) == (1, "units_taken")


def test_a_batch_that_only_another_machines_journal_knows_can_be_marked_as_paid(
    shop, tmp_path, elsewhere, another_machine
):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell()))
        desk.backup(tmp_path / "backup")
        with desk._db.read() as tx:
            (row,) = Payouts(tx.session).open()
    another_machine()
    restore(new := elsewhere(), tmp_path / "backup")
    with new.open() as desk:
        assert "may have been done" in new.run("show", case.id).stdout
        with desk._db.write() as tx:  # As when the other machine joins.
            tx.lost.add([JournalLine(kind="effect", at=tx.now, case=case.id, effect=row.effect, batch=1)])
            tx.lost.set_gap(tx.lost.gap.model_copy(update={"is_reconciled": False}))
        desk.resume()
        assert [each.batch for each in desk.payouts()] == [1]
        desk.close_payout(case.id, paid=True, batch=1)
        with desk._db.read() as tx:
            assert tx.ledger.get(row.effect).state == "succeeded"


def test_a_lost_return_is_awaited_by_only_one_of_its_two_cases(shop, losing):
    form = shop.form(order := shop.sell(), reason="changed_mind", items=A_MUG)
    with losing() as desk:
        lost = desk.submit("refund", form)
    with shop.open() as desk:
        desk.approve(desk.answer(f"lost-{lost.id}", order=order.number, clause="changed_mind", items=A_MUG).id)
        with pytest.raises(DecisionError, match="was granted under case"):
            desk.approve(desk.submit("refund", form).id)


def test_damaged_goods_of_a_lost_return_get_a_case(shop, losing):
    order = shop.sell()
    with losing() as desk:
        case = desk.submit("refund", shop.form(order, reason="changed_mind", items=A_MUG))
        desk.confirm_return(case.id, damaged={"MUG": 1})
    with shop.open() as desk:
        (stand_in,) = (each for each in desk.inbox() if each.request.startswith("lost-"))
        assert (stand_in.order, "damaged of 10.00 USD" in stand_in.detail) == (order.number, True)
        desk.approve(desk.answer(stand_in.id, order=order.number, clause="changed_mind", items=A_MUG, goods="back").id)
        assert [row.action.money.minor for row in desk.export_payouts()] == [1000]


@on_sqlite
def test_a_second_restore_does_not_go_through_the_first_ones_lines_again(shop, snapshot):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), reason="changed_mind"))
    for lost in (lambda desk: desk.confirm_return(case.id, items={"MUG": 1}), lambda desk: desk.pause()):
        put_back = snapshot()
        with shop.open() as desk:
            lost(desk)
        put_back()
        with shop.open() as desk:
            desk.resume()
            waiting = desk.inbox()
            assert [desk.dismiss(each.id).request for each in waiting] in (["r-1/2"], [])
    assert waiting == []


@on_sqlite
@pytest.mark.parametrize("lost", ["a bounce", "a parcel"])
def test_a_customer_hears_of_a_payment_that_was_listed_in_the_lost_time(shop, smtp, snapshot, lost):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), **{"reason": "changed_mind"} if lost == "a parcel" else {}))
        desk.export_payouts()
    put_back = snapshot()
    with shop.open() as desk:
        if lost == "a parcel":
            desk.confirm_return(case.id, items={"POT": 1})
        else:
            desk.close_payout(case.id, paid=True), desk.close_payout(case.id, paid=False), desk.retry(case.id)
        (row,) = desk.export_payouts()
    put_back()
    with shop.open() as desk:
        desk.resume()
        before = len(smtp.mails)
        desk.close_payout(case.id, paid=True, batch=row.batch), desk.close_payout(case.id, paid=True, batch=row.batch)
    ((_, words),) = sent(smtp)[before:]
    assert f"We have refunded {row.action.money}" in words and ("Mug" in words) == (lost == "a bounce")


@on_sqlite
def test_a_return_that_was_passed_on_is_not_passed_on_again(shop, snapshot):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), reason="changed_mind"))
    put_back = snapshot()
    with shop.open() as desk:
        desk.confirm_return(case.id, items={"POT": 1}), desk.export_payouts()
    put_back()
    with shop.open() as desk:
        desk.resume()
        desk.dismiss(desk.inbox()[0].id)
    put_back = snapshot()
    with shop.open() as desk:
        desk.close_payout(case.id, paid=True)
    put_back()
    with shop.open() as desk:
        desk.resume()
        assert desk.inbox() == []


@on_sqlite
def test_a_lost_answer_on_the_page_shows_on_the_card_of_its_mail(shop, smtp, snapshot):
    open_portal(shop)
    order = shop.sell()
    with shop.open() as desk:
        case = desk.submit("refund", shop.mail(order.email, f"My mug from {order.number} is broken."))
    put_back = snapshot()
    with shop.open() as desk:
        page = (customer := Customer(desk)).get(links_in(smtp.mails[-1])[0])
        typed = {"reason": "not_received", "units:POT": "1", "is_all": "yes"}
        customer.press(customer.press(page, "Continue", **typed), "Confirm")
        assert desk.case(case.id).status == "needs_approval"
    put_back()
    with shop.open() as desk:
        desk.resume(), desk.reconcile()
        assert [each.detail.count("has lost their words") for each in desk.inbox()] == [1]


@on_sqlite
def test_a_word_that_was_lost_long_ago_casts_no_doubt_on_later_requests(shop, snapshot):
    order = shop.sell()
    with shop.open() as desk:
        desk.submit("refund", shop.form(shop.sell()))
    for _ in range(2):
        put_back = snapshot()
        with shop.open() as desk:
            desk.submit("refund", shop.mail(order.email if _ == 0 else "bo@example.com", "Hello?"))
        put_back()
        with shop.open() as desk:
            desk.resume()
            card = desk.submit("refund", shop.form(order, id="later", reason="not_received"))
    assert (card.status, "wrote again" in card.detail) == ("needs_approval", False)


@on_sqlite
def test_an_earlier_restores_doubt_does_not_undo_a_payment_after_it(shop, snapshot):
    with shop.open() as desk:
        case = desk.submit("refund", shop.form(shop.sell(), reason="changed_mind"))
    put_back = snapshot()
    with shop.open() as desk:
        desk.confirm_return(case.id, items={"POT": 1}), pay_a_batch(desk)
    put_back()
    with shop.open() as desk:
        desk.resume()
        rest = desk.approve(desk.answer(desk.inbox()[0].id, clause="changed_mind", items={"MUG": 2}).id)
    put_back = snapshot()
    with shop.open() as desk:
        desk.confirm_return(rest.id), desk.export_payouts()
    put_back()
    with shop.open() as desk:
        desk.resume()
        assert (desk.export_payouts(), desk.close_payout(rest.id, paid=True).status) == ([], "refunded")
