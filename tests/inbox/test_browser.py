"""The pages around the card, in Chromium, against the real server."""

import email
import email.policy
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from evals.peers.browser import barriers, press
from evals.peers.models import an_ask, reading
from membrane.inbox import queue
from membrane.inbox.access import PASSWORDS
from tests.inbox.moves import way

ROOT = Path(__file__).parents[2]
MARKUP = '<script>alert(1)</script><img src=x onerror=alert(2)><b style="color:red">{{ 7*7 }}</b>'
GIF = bytes.fromhex("47494638396101000100800000000000ffffff2c00000000010001000002024401003b")


@pytest.fixture
def shop(small_shop, stripe):
    shutil.copy(ROOT / "examples/trials/trials.py", small_shop.folder)
    small_shop.configure(graphs={"trials": "trials.py:build"}, earned={"target_error": 0.5, "audit_share": 1})
    small_shop.use_stripe(stripe)
    return small_shop


def unfold(page, name):
    page.locator("summary", has_text=name).first.click()


def test_a_password_signs_in_and_leads_back_to_the_card(page, desk, submit):
    case = submit()
    with desk._db.write() as tx:
        tx.users.set_password_hash(tx.users.get("ann"), PASSWORDS.hash("a long password"))
    page.goto(f"/cases/{case.id}")
    for password, shown in [("wrong", "don't go together"), ("a long password", "Why it needs a person")]:
        page.get_by_label("Name").fill("Ann")
        page.get_by_label("Password").fill(password)
        press(page, "Sign in")
        expect(page.locator("main")).to_contain_text(shown)
    press(page, "Sign out")
    assert "/sign-in" in page.goto("/").url


def test_reject_dismiss_and_received_by_keyboard(page, shop, desk, submit):
    cases = submit(), submit(), submit(reason="changed_mind")
    page.reload()
    with page.expect_navigation():
        for key in ("j", "j", "k", "Enter"):
            page.keyboard.press(key)
    page.keyboard.press("r")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.type("A tracked parcel.")
    page.get_by_role("textbox", name="Reply").fill("It was signed for.")
    with page.expect_navigation():
        page.locator(".primary").click()
    assert "It was signed for." in shop.outbox()[-1].get_content()
    page.keyboard.press("d")
    press(page, "Close with no reply")

    page.goto("/?view=returns")
    with page.expect_navigation():
        page.locator("a.row").click()
    page.keyboard.press("a")
    assert desk.case(cases[2].id).status == "awaiting_return"  # One key alone moves no money.
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert [desk.case(case.id).status for case in cases] == ["denied", "ignored", "refunded"]

    page.goto(f"/cases/{cases[2].id}")
    for key, title in [("h", "History"), ("u", "Queue")]:
        with page.expect_navigation():
            page.keyboard.press(key)
        assert title in page.title()
    page.keyboard.press("?")
    page.get_by_label("Turn shortcuts off").check()
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).not_to_be_focused()


def test_an_unknown_refund_is_recorded_or_tried_again(page, shop, desk, stripe, submit):
    for decisions in (["It happened"], ["It did not happen", "Run again"]):
        stripe.fail_next_refund(500, work=False)
        case = submit(reason="damaged_in_transit")
        for _ in range(3):
            shop.later += timedelta(minutes=1)
            desk.sweep()
        page.goto(f"/cases/{case.id}")
        for decision in decisions:
            if decision == "Run again":
                way(page, "Try again")
            press(page, decision)
        assert desk.case(case.id).status == "refunded"


def test_the_slider_then_earning_then_audits(page, desk, submit):
    page.goto("/autonomy")
    page.get_by_label("Earned").check()
    press(page, "Set the level")
    while (case := submit(reason="wrong_item")).reason == "not_earned":
        desk.approve(case.id)
    submit(reason="wrong_item")
    for finding in ("right", "wrong"):
        page.goto("/?view=audits")
        page.locator("a.row").first.click()
        press(page, f"It was {finding}")
        page.get_by_role("link", name="Open it").click()
        expect(page.get_by_role("status")).to_contain_text(f"ann found it {finding}")
    page.goto("/autonomy")
    expect(page.get_by_role("row", name="wrong item")).to_contain_text("0 of 0")


def test_paging_search_filters_and_a_batch_of_like_cards(page, desk, submit, monkeypatch):
    monkeypatch.setattr(queue, "PAGE", 3)
    cases = submit(), submit(), submit(reason="whim"), submit(text="A zebra took it.")
    rows = page.locator("a.row")
    page.reload()
    page.get_by_role("link", name="Next page").click()
    expect(rows).to_contain_text(["zebra"])
    page.get_by_role("link", name="First page").click()
    page.get_by_label("Status").select_option("needs_review")
    press(page, "Filter")
    expect(rows).to_have_count(1)
    with page.expect_navigation():
        page.keyboard.type("/zebra\n")
    expect(page.get_by_text("No case matches")).to_be_visible()

    page.goto("/")
    page.keyboard.type("jx")
    page.get_by_role("button", name="Select all like it").click()
    page.get_by_role("checkbox", checked=True).first.press("Enter")
    expect(page.get_by_role("button", name="Approve 2 selected")).to_be_focused()
    assert len(desk.inbox()) == 4
    press(page, "Approve 2 selected")
    page.reload()
    expect(page.get_by_role("heading", name="Approved 2 of 2")).to_be_visible()
    assert [desk.case(case.id).status for case in cases] == ["refunded", "refunded", "needs_review", "needs_approval"]


def test_a_rerun_with_a_corrected_answer_is_adopted_and_becomes_an_example(page, shop, desk, model):
    model.replies.append(reading(an_ask(sentences=[1, 2])))
    case = desk.submit("refund", shop.mail(shop.sell().email, "The mug is blue. I chose red.", verified=False))

    def rerun():
        page.goto(f"/cases/{case.id}/history")
        page.locator("summary:has(code:text-is('check'))").first.click()
        press(page, "Run again from check")
        page.locator("[name=term-clause]").select_option("wrong_item")
        page.get_by_label("Mug").fill("0")
        page.get_by_label("Pot").fill("1")
        press(page, "Run with these terms")
        page.reload()
        assert barriers(page) == []

    rerun()
    assert desk.case(case.id) == case
    page.get_by_label("Amount").fill("25")
    press(page, "Adopt")
    assert (desk.case(case.id), "25.00 USD" in page.inner_text("main")) == (case, True)
    press(page, "Adopt")
    press(page, "Refund 25.00 USD")
    page.goto(f"/cases/{case.id}/history")
    page.locator("summary:has(code:text-is('pay'))").first.click()
    press(page, "Run again from pay")
    expect(page.locator("header", has_text="It would come to")).to_contain_text("refunded")
    expect(page.locator(".actions .badge").first).to_have_text("done")
    expect(page.get_by_role("button", name="Adopt")).to_have_count(0)
    page.get_by_role("link", name="History").click()
    unfold(page, "The model said")
    expect(page.get_by_text("message:2: I chose red.")).to_be_visible()

    page.goto("/examples")
    press(page, "Publish 1 new")
    expect(page.get_by_text("live since set 1")).to_be_visible()
    unfold(page, "Remove")
    press(page, "Remove it for good")
    expect(page.get_by_text("No examples yet")).to_be_visible()


def test_markup_shows_as_text_photos_show_and_every_page_fits_a_phone(page, shop, desk, model):
    model.replies.append(reading())
    raw = shop.mail(shop.sell().email, f"It broke. {MARKUP} {'w' * 200}", subject=MARKUP, verified=False)
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    mail.add_attachment(GIF, "image", "gif", filename=MARKUP)
    mail.add_attachment(b"<svg onload='alert(3)'/>", "image", "svg+xml", filename="a.svg")
    card = f"/cases/{desk.submit('refund', mail.as_bytes()).id}"
    page.set_viewport_size({"width": 390, "height": 800})
    for path in ("/autonomy", "/dashboard", "/examples", "/payouts", "/", f"{card}/history", card):
        page.goto(path)
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert page.locator("main :is(script, b, [onerror])").count() == 0
        assert barriers(page) == [], path
    expect(page.locator(".subject")).to_have_text(MARKUP)
    expect(page.locator("mark").first).to_contain_text("<script>")
    page.get_by_alt_text("photo 1").scroll_into_view_if_needed()
    expect(page.get_by_alt_text("photo 1")).to_have_js_property("naturalWidth", 1)
    assert "svg" not in page.request.get(f"{card}/photos/1").headers["content-type"]


def test_another_graphs_action_is_edited_in_place(page, shop, desk, model):
    model.replies.append({"label": "cancel", "evidence": 1})
    case = desk.submit("trials", {"email": "ada@example.com", "text": "Could I have another week?"})
    page.goto("/?graph=trials")
    page.locator("a.row").click()
    way(page, "Deny")
    expect(page.get_by_label("Reason")).to_be_visible()
    way(page, "Decide")
    page.get_by_label("It asks for").select_option("extend")
    expect(page.locator(".primary")).to_have_text("Add 14 days to the trial")
    press(page, "Only save")
    page.get_by_label("Days").fill("soon")
    expect(page.locator("#outcome")).to_contain_text("days must be a number")
    page.get_by_label("Days").fill("7")
    expect(page.locator(".primary")).to_contain_text("7")
    with page.expect_navigation():
        page.locator(".primary").click()
    with closing(sqlite3.connect(shop.folder / "trials.db")) as db:
        assert db.execute("SELECT email, days FROM extensions").fetchall() == [("ada@example.com", 7)]
    assert desk.case(case.id).status == "completed"


def test_the_months_report_has_its_charts_and_its_rows(page, desk, submit):
    desk.approve(submit().id)
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_text("It agrees with Stripe.")).to_be_visible()
    expect(page.locator(".products tr").first).to_contain_text("2 not received")
    assert barriers(page) == []
    with page.expect_download() as rows:
        page.get_by_role("link", name="Refunds paid, as CSV").click()
    assert "MUG,Mug,2,not_received,20.00" in rows.value.path().read_text()
