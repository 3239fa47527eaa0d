"""The lanes beyond a refund, against the fake Shopify."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from evals.peers.customer import Customer, links_in, parsed
from evals.peers.models import an_ask, new_address, reading
from evals.shop import ARRIVED
from membrane.errors import DecisionError

ADA = "ada@example.com"
MOVE = an_ask("address", address=new_address())
LEEDS = {"city": "Leeds", "provinceCode": "ENG", "zip": "LS1 4AP", "countryCodeV2": "GB"}


@pytest.fixture
def write(shop, desk, model):
    limits = {name: {"USD": "100"} for name in ("replacement", "exchange", "store_credit", "cancel")}
    shop.configure(refund={"remedy_limits": limits})

    def write(ask):
        model.replies.append(reading(ask))
        place = " ".join((ask["address"] or {}).get(part, "") for part in ("city", "region", "postcode"))
        return desk.submit("support", shop.mail(ADA, f"Blue, please, to 12 Elm St, {place}."))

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


def letters(shop):
    return " ".join(mail.get_content() for mail in shop.outbox())


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ({}, {"region": "Ohio"}, "OH"),
        ({}, {"city": "Louisville", "region": "", "postcode": "40202"}, "KY"),
        (LEEDS, {"city": "York", "region": "North Yorkshire", "postcode": "YO1 7HH"}, "ENG"),
        (LEEDS, {"city": "Edinburgh", "region": "", "postcode": "EH1 1YZ"}, "SCT"),
    ],
)
def test_a_new_address_gets_the_province_that_shopify_wants(shopify, sell, write, old, new, code):
    order = shopify.orders[sell(shipped=False).payment]
    order["address"] |= old
    assert write(an_ask("address", address=new_address(**new))).status == "completed"
    assert (order["address"]["address1"], order["address"]["provinceCode"]) == ("12 Elm St", code)


@pytest.mark.parametrize(
    ("new", "is_shown"), [({"region": "Kentucky"}, True), ({"postcode": "430"}, True), ({}, False)]
)
def test_an_address_that_shopify_cannot_take_is_proposed_as_a_job(shopify, sell, write, desk, new, is_shown):
    order = shopify.orders[sell(shipped=False).payment]
    shopify.shows_addresses = is_shown
    case = write(an_ask("address", address=new_address(**new)))
    assert (case.status, case.reason) == ("needs_approval", "address_by_hand")
    assert (desk.approve(case.id).reason, order["address"]["address1"]) == ("for_staff", "1 Old Road")


@pytest.mark.parametrize("lack", ["new customer accounts", "no customer", "company", "read_customers"])
def test_store_credit_that_shopify_cannot_give_is_proposed_as_a_job(shop, shopify, sell, write, desk, lack):
    order = shopify.orders[sell().payment]
    if lack == "new customer accounts":
        shopify.customer_accounts = "CLASSIC"
    elif lack == "no customer":
        order["buyer"] = None
    elif lack == "company":
        order["company"] = {"__typename": "PurchasingCompany"}
    else:
        shopify.scopes.remove(lack)
    case = write(an_ask(wishes=["store_credit"]))
    assert (case.reason, lack in case.detail, shop.outbox()) == ("no_store_credit", True, [])
    assert (desk.approve(case.id).reason, order["refunds"]) == ("for_staff", [])


def test_a_cancellation_that_fails_later_says_why_and_refunds_nothing(shopify, sell, write, desk):
    order = sell(shipped=False)
    shopify.cancels_at_once = False
    case = write(an_ask("cancel"))
    shopify.fail_cancelling(order.payment, "The location is deactivated.")
    desk.sweep()
    case = desk.case(case.id)
    assert (case.reason, "deactivated" in case.detail) == ("cancellation_failed", True)
    assert shopify.refunded(order.payment) == []
    shopify.cancels_at_once = True
    assert (desk.retry(case.id).status, shopify.refunded(order.payment)) == ("refunded", [5500])


@pytest.mark.parametrize("at_once", [True, False])
def test_an_uncaptured_order_is_voided_and_nobody_hears_of_a_refund(shop, shopify, sell, write, desk, at_once):
    order = sell(shipped=False)
    shopify.only_authorise(order.payment)
    shopify.cancels_at_once = at_once
    case = write(an_ask("cancel"))
    if not at_once:
        assert case.status == "running"
        for _ in range(12):  # Long enough for a person to be shown the case.
            desk.sweep()
        shopify.finish_cancelling(order.payment)
        desk.sweep()
    kinds = [transaction["kind"] for transaction in shopify.orders[order.payment]["transactions"]]
    assert (desk.case(case.id).status, kinds) == ("completed", ["AUTHORIZATION", "VOID"])
    assert "has been cancelled" in letters(shop) and not re.search("refund|return|55", letters(shop))


def test_a_payment_captured_while_the_card_waited_is_refunded_on_a_new_card(shop, shopify, sell, write, desk):
    order = sell(shipped=False)
    shopify.only_authorise(order.payment)
    shop.configure(autonomy="review")
    case = write(an_ask("cancel"))
    with pytest.raises(DecisionError, match="set no amount"):
        desk.edit(case.id, amount="5")
    shopify.capture(order.payment)
    assert (desk.approve(case.id).status, shopify.orders[order.payment]["cancelledAt"]) == ("needs_approval", None)
    assert (desk.approve(case.id).status, shopify.refunded(order.payment)) == ("refunded", [5500])


def test_a_payment_captured_as_the_order_was_cancelled_is_not_called_void(shop, shopify, sell, write, desk):
    order = sell(shipped=False)
    shopify.only_authorise(order.payment)
    shopify.cancels_at_once = False
    case = write(an_ask("cancel"))
    shopify.capture(order.payment)
    shopify.finish_cancelling(order.payment)
    desk.sweep()
    assert (desk.case(case.id).reason, "has been cancelled" in letters(shop)) == ("cancellation_blocked", False)
    shopify.refund_by_hand(order.payment, 5500)
    desk.sweep()
    assert desk.case(case.id).status == "completed"


@pytest.mark.parametrize("status", ["pending", "succeeded"])
def test_a_payment_that_is_pending_or_partly_taken_is_not_voided(shopify, sell, write, status):
    order = sell(shipped=False, gift_card=2000 if status == "succeeded" else 0)
    shopify.only_authorise(order.payment, status)
    assert (write(an_ask("cancel")).reason, shopify.orders[order.payment]["cancelledAt"]) == ("not_paid", None)


def test_the_returns_page_offers_only_variants_that_shopify_has(shop, shopify, sell, desk):
    shop.configure(portal={"url": "http://testserver"})
    shop.later = ARRIVED - datetime.now(UTC)
    order, customer = sell(), Customer(desk)
    customer.post("/returns", data={"order": order.number, "email": order.email})
    page = customer.get(links_in(shop.outbox()[-1])[0])
    assert "Blue" in parsed(page).xpath("//select[@name='wanted:changed_mind']//option/text()")
    typed = {"reason": "changed_mind", "remedy:changed_mind": "exchange", "units:MUG": "1"}
    for wanted, status in [("XXXL purple", 400), ("Blue", 200)]:
        assert customer.press(page, "Continue", **typed, **{"wanted:changed_mind": wanted}).status_code == status
