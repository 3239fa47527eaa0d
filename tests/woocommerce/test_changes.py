import pytest

from evals.peers.customer import Customer, links_in, parsed
from evals.peers.models import an_ask
from membrane.operations import closing
from tests.woocommerce.conftest import pay

IN_LEEDS = {"city": "Leeds", "state": "", "postcode": "LS1 1AA", "country": "GB"}


@pytest.fixture
def move(write, desk):
    def move(order, city, postcode):
        parts = dict.fromkeys(("name", "extra", "region", "country"), "") | {"street": "9 Elm Rd"}
        ask = an_ask("address", order=order.number, address=parts | {"city": city, "postcode": postcode})
        case = write(order, f"Send order {order.number} to 9 Elm Rd, {city} {postcode}.", ask)
        return desk.approve(case.id) if case.status == "needs_approval" else case

    return move


@pytest.mark.parametrize("by_card", [True, False])
def test_a_cancellation_restocks_once_and_refunds_all(woo, mug, ask, desk, request, by_card):
    order = woo.sell((mug, 2), status="processing", gateway=request.getfixturevalue("card") if by_card else "bacs")
    case = ask(order, reason="cancellation")
    pay(desk)
    assert (desk.case(case.id).status, woo.refunded(order), woo.stock(mug)) == ("refunded", [(2706, 206)], 10)


def test_an_order_that_is_paid_on_delivery_is_only_cancelled(woo, mug, ask):
    order = woo.sell((mug, 2), status="processing", gateway="cod")
    assert ask(order, reason="cancellation").status == "completed"
    assert (woo.order(order)["status"], woo.refunds(order), woo.stock(mug)) == ("cancelled", [], 10)


def test_an_order_that_leaves_while_its_card_waits_is_not_cancelled(shop, woo, mug, desk):
    order = woo.sell((mug, 1), status="processing")
    case = desk.submit("refund", shop.form(order, reason="cancellation", received_at=None))
    woo.call("PUT", f"orders/{order.payment}", {"status": "completed"})
    assert (desk.approve(case.id).reason, woo.order(order)["status"]) == ("already_shipped", "completed")


def test_a_replacement_is_a_free_order_that_takes_its_goods_from_stock(woo, mug, ask):
    order = woo.sell((mug, 2))
    assert ask(order, (mug, 1), remedy="replacement").status == "completed"
    new = woo.call("GET", "orders", per_page=1)[0]
    assert (new["total"], new["status"], new["billing"]["email"]) == ("0.00", "processing", order.email)
    assert (new["shipping"]["address_1"], woo.stock(mug)) == ("1 Main St", 7)
    assert not woo.stand_in or (order.email, "processing") not in woo.stand_in.books.mails


def test_a_replacement_whose_answer_is_lost_is_found_and_not_made_again(woo, stand_in, mug, ask):
    order = woo.sell((mug, 2))
    stand_in.faults.append((None, True))
    assert (ask(order, (mug, 1), remedy="replacement").status, len(stand_in.books.orders)) == ("completed", 2)


@pytest.mark.parametrize(("wanted", "reason", "left"), [("L", "eligible", 1), ("XL", "for_staff", 2)])
def test_an_exchange_sends_the_other_size_if_that_is_in_stock(woo, ask, desk, wanted, reason, left):
    shirts = woo.sizes("Shirt", "20.00", M=2, L=2, XL=0)
    case = ask(woo.sell((shirts["M"], 1)), reason="changed_mind", remedy="exchange", wanted=wanted)
    assert (desk.confirm_return(case.id).reason, woo.stock(shirts["L"])) == (reason, left)


@pytest.mark.parametrize(
    ("rates", "was", "to", "is_changed"),
    [
        (["8.25"], None, ("Fresno", "93651"), True),
        (["8.25"], None, ("Reno", "89501"), False),
        (["20"], IN_LEEDS, ("York", "YO1 7HH"), True),
        ([], IN_LEEDS, ("York", "YO1 7HH"), True),
        ([{"rate": "8.25", "postcodes": ["93650"]}], None, ("Fresno", "93651"), False),
    ],
)
def test_an_address_is_changed_only_if_the_total_must_stay(woo, mug, move, rates, was, to, is_changed):
    woo.tax(*rates)
    total = woo.order(order := woo.sell((mug, 3), status="processing", to=was))["total"]
    assert move(order, *to).reason == ("address" if is_changed else "for_staff")
    assert (woo.order(order)["total"], woo.order(order)["shipping"]["postcode"] == to[1]) == (total, is_changed)


def test_nor_is_it_changed_once_a_rate_has(woo, mug, move):
    (rate,) = woo.tax("8.25")
    total = woo.order(order := woo.sell((mug, 3), status="processing"))["total"]
    woo.call("PUT", f"taxes/{rate['id']}", {"rate": "10"})
    assert (move(order, "Fresno", "93650").reason, woo.order(order)["total"]) == ("for_staff", total)


def test_the_returns_page_offers_only_sizes_that_are_in_stock(shop, woo, desk):
    shop.configure(portal={"url": "http://testserver"}, refund={"return_address": "1 Dock Road"})
    sizes = woo.sizes("Jersey", "40.00", S=3, M=3, L=0, XL=2)
    order, customer = woo.sell((sizes["S"], 1)), Customer(desk)
    customer.post("/returns", data={"order": order.number, "email": order.email})
    page = customer.get(links_in(shop.outbox()[-1])[0])
    assert parsed(page).xpath("//select[@name='wanted:changed_mind']//optgroup/option/text()") == ["M", "XL"]
    typed = {"reason": "changed_mind", "remedy:changed_mind": "exchange", f"units:{sizes['S']['sku']}": "1"}
    for wanted, status in [("L", 400), ("XXXL purple", 400), ("XL", 200)]:
        assert customer.press(page, "Continue", **typed, **{"wanted:changed_mind": wanted}).status_code == status


def test_an_unpaid_order_can_be_cancelled_on_the_returns_page(shop, woo, mug, desk):
    shop.configure(portal={"url": "http://testserver"})
    order, customer = woo.sell((mug, 1), gateway="cod", status="processing"), Customer(desk)
    customer.post("/returns", data={"order": order.number, "email": order.email})
    customer.press(customer.press(customer.get(links_in(shop.outbox()[-1])[0]), "Cancel this order"), "Confirm")
    for case in desk.cases("needs_approval"):
        desk.approve(case.id)
    assert (woo.order(order)["status"], woo.refunds(order)) == ("cancelled", [])


def test_an_exchanges_own_order_is_no_sale(woo, ask, desk):
    sizes = woo.sizes("Jersey", "40.00", S=3, M=3)
    order = woo.sell((sizes["S"], 2))
    case = ask(order, (sizes["S"], 1), reason="changed_mind", remedy="exchange", wanted="M")
    assert desk.confirm_return(case.id).status == "completed"
    month = closing.read_month(desk._services, None)
    sold = closing.units_sold(desk._services, month)
    assert [each.rate for each in month.products(sold)] == [0.5]
    assert sizes["M"]["sku"] not in {sku for sku, _ in sold}
