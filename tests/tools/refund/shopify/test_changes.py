"""The lanes beyond a refund, against the fake Shopify."""

from datetime import timedelta

import pytest

from evals.peers.models import an_ask, new_address, reading

ADA = "ada@example.com"
MOVE = an_ask("address", address=new_address())


@pytest.fixture
def write(shop, desk, model):
    limits = {name: {"USD": "100"} for name in ("replacement", "exchange", "store_credit", "cancel")}
    shop.configure(refund={"remedy_limits": limits})

    def write(ask):
        model.replies.append(reading(ask))
        return desk.submit("support", shop.mail(ADA, "Blue, please, to 12 Elm St, Columbus OH 43004."))

    return write


def test_a_replacement_is_a_free_order_and_its_units_are_not_refunded_too(shopify, sell, write, ask):
    order = sell()
    assert write(an_ask("remedy", (1, 2), wishes=["replacement"])).status == "completed"
    ((line,),) = [new["lineItems"] for new in shopify.resent]
    assert (line["quantity"], line["priceSet"]["shopMoney"]["amount"]) == (2, "0")
    assert ask(order, items=[{"sku": "MUG"}]).reason == "units_taken"


def test_an_exchange_is_sent_once_the_goods_are_back(shopify, sell, write, desk):
    sell()
    case = write(an_ask(wishes=["exchange"], detail="Blue"))
    assert (case.status, shopify.resent) == ("awaiting_return", [])
    assert (desk.confirm_return(case.id).status, len(shopify.resent)) == ("completed", 1)


def test_store_credit_is_never_called_a_refund(shop, shopify, sell, write):
    order = sell()
    assert write(an_ask(wishes=["store_credit"])).status == "completed"
    assert shopify.refunded(order.payment) == [1000]
    assert ["store credit" in mail.get_content() for mail in shop.outbox()] == [True]


def test_a_cancellation_refunds_everything(shopify, sell, write):
    order = sell(shipped=False)
    assert write(an_ask("cancel")).status == "refunded"
    assert shopify.orders[order.payment]["cancelledAt"] and shopify.refunded(order.payment) == [5500]


@pytest.mark.parametrize(("asked", "action"), [(an_ask("cancel"), "cancellation"), (MOVE, "address")])
def test_a_lost_attempt_is_not_credited_with_what_its_retry_did(shop, shopify, sell, write, desk, asked, action):
    sell(shipped=False)
    shopify.fail_next_refund(None, work=False)
    case = write(asked)
    assert case.reason == f"{action}_unknown"
    desk.record(case.id, action, happened=False)
    status = desk.retry(case.id).status
    shop.later += timedelta(hours=1)
    desk.sweep()
    assert desk.case(case.id).status == status != "needs_review"
