"""In Chromium at a phone's size, with no model, a real SMTP server and Stripe's stand-in."""

import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from evals.peers.browser import barriers, press, served
from evals.peers.customer import links_in
from evals.shop import ARRIVED
from membrane.inbox.app import create_app
from membrane.portal.app import beside

PHONE = {"width": 360, "height": 740}


@pytest.fixture
def desk(shop, stripe, smtp):
    shop.later = ARRIVED - datetime.now(UTC)
    shop.use_stripe(stripe)
    shop.use_smtp(smtp)
    with shop.open() as opened:
        yield opened


@pytest.fixture
def site(shop, desk):
    shop.sell()
    with served(beside(create_app(desk._services), desk._services, own_port=None)) as url:
        shop.configure(portal={"url": url}, refund={"return_address": "1 Dock Road\nSpringfield"})
        yield url


def opened(page, site, smtp, order):
    page.goto(f"{site}/returns")
    page.get_by_label("Order number").fill(order.number)
    page.get_by_label("Email address").fill(order.email)
    press(page, "Mail me the link")
    until = time.monotonic() + 30
    while not smtp.mails and time.monotonic() < until:
        time.sleep(0.05)
    page.goto(links_in(smtp.mails[0])[0])


def test_one_of_two_items_is_returned_and_staff_only_confirm_receipt(chromium, shop, site, smtp, stripe, link):
    order = shop.sell()
    with chromium.new_context(viewport=PHONE, java_script_enabled=False) as context:
        opened(page := context.new_page(), site, smtp, order)
        page.get_by_label("1 × Pot").check()
        page.get_by_label("I changed my mind").check()
        press(page, "Continue")
        expect(page.locator(".outcome")).to_contain_text("30.00 USD back")
        expect(page.locator(".outcome")).to_contain_text("1 Dock Road")
        press(page, "Confirm")
        expect(page.get_by_text("Waiting for your parcel")).to_be_visible()
        assert stripe.refunded(order.payment) == []

        staff = context.new_page()
        staff.goto(site + link())
        staff.goto(f"{site}/?view=returns")
        staff.locator("a.row").click()
        press(staff, "The goods are back")
        page.reload()
        expect(page.locator(".badge")).to_have_text("Refunded")
    assert stripe.refunded(order.payment) == [3000]


def test_a_return_comes_in_two_parcels(chromium, shop, site, smtp, stripe, link):
    order = shop.sell()
    with chromium.new_context(viewport=PHONE) as context:
        opened(page := context.new_page(), site, smtp, order)
        page.get_by_label("2 × Mug").fill("2")
        page.get_by_label("1 × Pot").check()
        page.get_by_label("I changed my mind").check()
        press(page, "Continue"), press(page, "Confirm")
        page.get_by_role("link", name="Return slip").click()
        code = page.locator(".code").inner_text()
        assert barriers(page) == []
        page.go_back()

        warehouse = context.new_page()
        warehouse.goto(site + link("wes", "warehouse"))
        for search, counts, refunded in [
            (code, {"Mug": 1}, [1000]),
            (order.number, {"Mug": 1, "Pot": 1}, [1000, 4000]),
        ]:
            warehouse.goto(f"{site}/parcels")
            warehouse.get_by_label("Return code or order number").fill(search)
            press(warehouse, "Find")
            for name, count in counts.items():
                warehouse.get_by_role("group", name=name).get_by_label("Sound").fill(str(count))
            assert barriers(warehouse) == [] and warehouse.evaluate("document.body.scrollWidth") <= PHONE["width"]
            press(warehouse, "Record this parcel")
            assert sorted(stripe.refunded(order.payment)) == refunded
            page.reload()
            expect(page.get_by_text("Waiting for your parcel")).to_have_count(2 - len(refunded))
            expect(page.locator(".badge.refunded")).to_have_count(len(refunded))


def test_a_cards_button_is_on_a_phones_first_screen(chromium, shop, desk, site, link):
    case = desk.submit("refund", shop.form(shop.sell(), reason="not_received", text="It never came.\n" * 80))
    with chromium.new_context(viewport=PHONE) as context:
        (page := context.new_page()).goto(site + link())
        page.goto(f"{site}/cases/{case.id}")
        expect(page.get_by_role("button", name="Refund 55.00 USD")).to_be_in_viewport()


def test_a_damaged_item_is_refunded_with_no_staff(chromium, shop, desk, site, smtp, stripe, photo):
    order = shop.sell()
    with chromium.new_context(viewport=PHONE, java_script_enabled=False) as context:
        opened(page := context.new_page(), site, smtp, order)
        page.get_by_label("2 × Mug").fill("1")
        page.get_by_label("It arrived damaged").check()
        press(page, "Continue")
        page.get_by_label("Photos").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": photo})
        press(page, "Confirm")
        page.go_back()
        press(page, "Confirm")
        expect(page.locator(".badge")).to_have_text("Refunded")
    (case,) = desk.cases()
    assert (stripe.refunded(order.payment), desk.card(case.id).grant.kind) == ([1000], "standing")
    assert "We have refunded 10.00 USD" in smtp.mails[-1].get_content()


@pytest.mark.parametrize("shop", ["sqlite"], indirect=True)
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_fits_a_phone_and_axe_finds_nothing(chromium, shop, site, smtp, scheme):
    order, found = shop.sell(**{"Lineitem name": "<b>Mug</b>" + "w" * 80}), {}

    def look(name):
        found[name] = barriers(page) + ["markup"] * page.locator("main b").count()

    with chromium.new_context(viewport=PHONE, color_scheme=scheme) as context:
        page = context.new_page()
        for path in ("", "?lang=de", "/o/x", "/withdraw"):
            page.goto(f"{site}/returns{path}")
            look(path)
        opened(page, site, smtp, order)
        page.get_by_label("2 × ").fill("1")
        for reason in ("It got damaged", "I changed my mind"):
            page.get_by_label(reason).check()
            look(f"choosing {reason}")
            press(page, "Continue")
            look(reason)
            press(page, "Change something" if "damaged" in reason else "Confirm")
        look("sent")
        press(page, "Withdraw from contract here")
        page.get_by_label("Your name").fill("<b>Ada</b>")
        for button in ("Continue", "Confirm withdrawal"):
            press(page, button)
            look(button)
    assert {name: each for name, each in found.items() if each} == {}
