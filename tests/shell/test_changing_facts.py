import shutil

import pytest

from membrane import Desk

REFUNDED = {"Financial Status": "refunded", "Refunded Amount": "55.00"}


def test_a_moved_home_reads_its_own_export(small_shop, tmp_path):
    order = small_shop.sell()
    with small_shop.open(autonomy="review") as desk:
        case = desk.submit("refund", small_shop.form(order))
    small_shop.folder = shutil.copytree(small_shop.folder, tmp_path / "moved")
    small_shop.export(order, **REFUNDED)
    with Desk.open(small_shop.folder, environ={}) as desk:
        desk.approve(case.id)
        assert (desk.card(case.id).proposal.reason.code, desk.payouts()) == ("already_refunded", [])


@pytest.mark.parametrize("columns", [REFUNDED, {"Financial Status": "voided"}])
def test_an_open_case_sees_an_export_that_came_under_a_new_name(shop, columns):
    order = shop.sell()
    with shop.open(autonomy="review") as desk:
        case = desk.submit("refund", shop.form(order))
    old = (shop.folder / "orders.csv").rename(shop.folder / "aside")
    shop.export(order, **columns)
    (shop.folder / "orders.csv").rename(shop.folder / "new.csv")
    old.rename(shop.folder / "orders.csv")
    shop.configure(orders={"file": "new.csv"})
    with shop.open() as desk:
        assert desk.approve(case.id).status in ("needs_approval", "needs_review")
        assert desk.payouts() == []


def test_a_granted_return_is_paid_whatever_the_policy_has_become(small_shop):
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.form(small_shop.sell(), reason="changed_mind"))
    small_shop.config["refund"]["clauses"]["changed_mind"]["window_days"] = 1
    small_shop.configure()
    with small_shop.open() as desk:
        assert desk.confirm_return(case.id).status == "refund_pending"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [("Sorry, it is order 1002.", "pending"), ("1002. Only the mug, the pot is fine.", "reply_unread")],
)
def test_a_reply_that_says_more_than_the_number_is_read_by_a_person(small_shop, reply, reason):
    first, _ = small_shop.sell("ada@example.com"), small_shop.sell("ada@example.com")
    with small_shop.open() as desk:
        desk.submit("refund", small_shop.form(first, order=None))
        question = small_shop.outbox()[0]["Message-ID"]
        assert desk.submit("refund", small_shop.mail(first.email, reply, answers=question)).reason == reason
