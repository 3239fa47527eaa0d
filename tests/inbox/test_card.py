"""What a card shows is what happens: in Chromium, on both databases, with Stripe's stand-in and real SMTP."""

import re

import pytest
from playwright.sync_api import expect

from evals.office import Accounts, equip
from evals.peers.browser import barriers, press
from evals.peers.models import an_ask, reading
from membrane.inbox.access import PASSWORDS
from tests.graphs.support.test_tickets import ADA, BILLING, CANCEL, FINE, LOOK, MOVE, REFUND, TEXT, draft
from tests.inbox.moves import grant, tidy, way


@pytest.fixture
def shop(shop, stripe, smtp):
    shop.use_stripe(stripe)
    shop.use_smtp(smtp)
    with Accounts() as api:
        equip(shop, api)
        yield shop


@pytest.fixture
def sent(smtp):
    return lambda: [tidy(mail.get_content()) for mail in smtp.mails]


@pytest.fixture
def card(page, desk, sent):
    """Opens a case. In the end, the mails that the cards show as sent must be those that were."""
    opened = {}

    def card(case):
        opened[case.id] = page.goto(f"/cases/{case.id}")
        return case

    yield card
    shown = []
    for case in opened:
        page.goto(f"/cases/{case}")
        shown += page.locator(".ours:has(.badge:text-is('sent')) .words").all_inner_texts()
        assert not re.search(r"membrane \w|\b[a-z]+_[a-z_]+\b(?!\w*[@.]\w)|Granted by", page.inner_text("main"))
        assert barriers(page) == []
    assert sorted(map(tidy, shown)) == sorted(sent())


@pytest.fixture
def ticket(shop, desk, model, card):
    def ticket(*actions, **more):
        shop.sell(ADA)
        shop.duplicate = shop.sell(ADA, **{"Fulfilled at": ""})
        model.replies += [BILLING, *LOOK, draft(*actions, **more), FINE]
        return card(desk.submit("support", shop.mail(ADA, TEXT)))

    return ticket


def test_a_change_reprices_at_once_and_one_click_grants_it(page, shop, desk, stripe, card, submit, sent):
    order = shop.sell()
    card(desk.submit("refund", shop.form(order, reason="not_received")))
    following = submit()
    page.get_by_label("Amount").fill("999")
    expect(page.locator("#outcome")).to_contain_text("999")
    expect(page.locator(".primary")).to_be_disabled()
    page.get_by_label("Amount").fill("")
    for name in ("Mug", "Pot"):
        page.get_by_label(name).fill("0")
    expect(page.locator("#outcome")).to_contain_text("Choose at least one item")
    page.get_by_label("Mug").fill("1")
    expect(page.locator(".primary")).to_have_text("Refund 10.00 USD")
    page.get_by_label("Amount").fill("$20")
    expect(page.locator("#outcome")).to_contain_text("more than the 10.00 USD")
    page.get_by_label("Your own words").fill("So sorry.")
    page.get_by_label(re.compile("^Clause")).select_option("wrong_item")
    assert grant(page, "Refund 20.00 USD") == sent()
    assert ("So sorry." in sent()[0], stripe.refunded(order.payment)) == (True, [2000])
    assert following.id in page.url


def test_an_edited_return_tells_the_customer_the_new_amount(page, desk, card, submit, sent):
    case = card(submit(reason="changed_mind"))
    page.get_by_label("Amount").fill("40.00")
    page.get_by_label("Your own words").fill("The box was torn.")
    shown = grant(page, "Refund 40.00 USD once the goods are back")
    card(case)
    grant(page, "The goods are back: pay 40.00 USD")
    assert [re.sub(r"\w+ \d+, \d{4}", "[the date 14 days after this mail]", each) for each in sent()[1:]] == shown
    assert ("50.00" in sent()[0], "40.00" in shown[0], "The box was torn." in shown[0]) == (True, True, True)


def test_a_denial_shows_its_letter_and_looks_like_one(page, shop, desk, card, submit, sent):
    card(submit())
    way(page, "Deny")
    page.get_by_label("Reply").fill("Hello,\n\nIt was signed for.")
    expect(page.locator("#outcome")).to_contain_text("It was signed for.")
    assert grant(page, "Deny") == sent() and sent()[0].count("Hello") == 1
    shop.configure(autonomy="review")
    with shop.open() as cautious:
        late = cautious.submit("refund", shop.form(shop.sell(), received_at="2026-09-01T00:00:00Z"))
    page.goto("/")
    expect(page.locator(".headline")).to_have_text("Deny")
    card(late)
    assert grant(page, "Deny") == sent()[1:] and desk.case(late.id).status == "denied"


def test_an_unshipped_order_is_not_asked_back(page, shop, desk, card):
    card(desk.submit("refund", shop.form(shop.sell(**{"Fulfilled at": ""}), reason="changed_mind")))
    expect(page.locator(".primary")).to_contain_text("Refund")
    assert "back" not in page.inner_text("#outcome")


def test_what_is_unticked_on_a_support_card_does_not_happen(page, shop, desk, stripe, ticket, card, sent):
    case = ticket(CANCEL, REFUND, MOVE)
    card(desk.edit(case.id, reply="We are sorry. We will refund your order."))
    page.get_by_role("checkbox", name="Refund").uncheck()
    page.get_by_role("checkbox", name="Cancel").uncheck()
    expect(page.locator("#outcome")).to_contain_text("still speaks of an action")
    page.get_by_label("Your own words").fill("We are sorry.")
    grant(page, re.compile("address"))
    assert (list(stripe.all_refunds()), "refund" in "".join(sent())) == ([], False)
    assert [effect.action.name for effect in desk.card(case.id).effects if effect.action.by_staff] == ["change_address"]


def test_a_drafts_refund_keeps_its_items_under_another_clause_and_beside_an_added_ask(page, desk, ticket):
    case = ticket(REFUND | {"items": [{"sku": "MUG", "quantity": 1}]})
    page.locator('[name="term-1.clause"]').select_option("damaged_in_transit")
    expect(page.locator("#outcome")).to_contain_text("Only save")
    expect(page.locator(".primary")).to_have_text("Refund 10.00 USD")
    page.get_by_label("Also").select_option("close_account")
    grant(page, "Refund 10.00 USD and close the account")
    assert (str(desk.case(case.id).amount), desk.case(case.id).reason) == ("10.00", "for_staff")


def test_one_of_two_jobs_can_be_given_up_and_the_customer_is_told(page, desk, ticket, card, sent):
    case = ticket(CANCEL, MOVE)
    grant(page, re.compile("Cancel order"))
    page.goto("/?view=jobs")
    expect(page.locator(".rows")).to_contain_text("5 Elm Street")
    card(case)
    press(page, "It won't be done")
    assert "Not done: the cancellation" in sent()[-1]
    card(case)
    press(page, "It is done")
    assert desk.case(case.id).reason == "partly_done"


def test_a_tasks_corrected_recipient_gets_the_mail(page, desk, card, smtp, sent):
    card(desk.submit("tasks", {"skill": "send_email", "values": {"to": "ada@", "body": "Hello"}}))
    page.get_by_label("To", exact=True).fill("bob@example.com")
    assert grant(page, "Send this mail to bob@example.com") == sent() == ["Hello"]
    assert smtp.mails[0]["To"] == "bob@example.com"


def test_a_double_click_is_one_decision_and_no_complaint(page, shop, desk, stripe, card):
    order = shop.sell()
    card(desk.submit("refund", shop.form(order, reason="not_received")))
    page.get_by_label("Amount").fill("5")
    expect(page.locator(".primary")).to_have_text("Refund 5.00 USD")
    twice = """button => Promise.all([1, 2].map(() => fetch(button.formAction,
        {method: "POST", body: new URLSearchParams(new FormData(button.form))}).then(answer => answer.status)))"""
    assert (page.locator(".primary").evaluate(twice), stripe.refunded(order.payment)) == ([200, 200], [500])


def test_typed_text_survives_a_colleagues_save_and_the_end_of_the_session(page, desk, card, submit, sent):
    case = card(submit())
    page.get_by_label("Your own words").fill("My own words.")
    expect(page.locator("#outcome")).to_contain_text("My own words.")
    desk.edit(case.id, amount="5")
    press(page, "Refund 55.00 USD")
    expect(page.get_by_role("alert")).to_contain_text("changed since you opened it")
    with desk._db.write() as tx:
        tx.users.set_password_hash(tx.users.get("ann"), PASSWORDS.hash("a long password"))
    press(page, "Refund 5.00 USD")
    page.get_by_label("Name").fill("ann")
    page.get_by_label("Password").fill("a long password")
    press(page, "Sign in")
    press(page, "Back to the card")
    assert sent() == []
    assert grant(page, "Refund 5.00 USD") == sent() and "My own words." in sent()[0]


def test_without_scripts_a_change_is_shown_before_it_is_granted(chromium, address, link, shop, desk, stripe):
    order = shop.sell()
    case = desk.submit("refund", shop.form(order, reason="not_received"))
    with chromium.new_context(base_url=address, java_script_enabled=False) as context:
        (page := context.new_page()).goto(link())
        page.goto(f"/cases/{case.id}")
        page.get_by_label("Amount").fill("12,50")
        press(page, "Refund 55.00 USD")
        assert ("Nothing has been done yet" in page.inner_text("main"), desk.case(case.id)) == (True, case)
        press(page, "Refund 12.50 USD")
    assert stripe.refunded(order.payment) == [1250]


def test_a_reviewer_writes_notes_takes_and_snoozes_and_keeps_their_draft(page, desk, card, submit, sent):
    case = card(submit())
    page.get_by_label("Amount").fill("7")
    page.get_by_label("Only staff see it").fill("Ask the carrier.")
    press(page, "Leave the note")
    press(page, "Take it")
    expect(page.locator(".memo")).to_contain_text("Ask the carrier.")
    expect(page.locator(".primary")).to_have_text("Refund 7.00 USD")
    way(page, "Write to them")
    page.get_by_role("textbox", name="Message").fill("Is there a photo?")
    expect(page.locator("#outcome")).to_contain_text("Is there a photo?")
    assert grant(page, "Send this mail") == sent()
    press(page, "Snooze for")
    expect(page.locator(".primary")).to_have_text("Refund 7.00 USD")
    page.goto("/")
    expect(page.get_by_text("Nothing here.")).to_be_visible()
    page.goto("/?view=snoozed")
    expect(page.locator(".rows")).to_contain_text("ann has taken it")
    assert desk.case(case.id) == case


def test_after_back_the_button_is_for_what_the_fields_hold(page, desk, card, submit, sent):
    case = card(submit())
    page.get_by_label("Amount").fill("6")
    page.get_by_label("Only staff see it").fill("Phoned him.")
    page.get_by_role("link", name="History").click()
    page.go_back()
    assert grant(page, "Refund 6.00 USD") == sent()
    assert "Phoned him." in [event.text for event in desk.events(case.id)]


def test_each_button_names_only_what_its_own_click_pays(page, shop, desk, model, stripe, card):
    order, back = shop.sell(), an_ask("remedy", (2, 1), clause="changed_mind", sentences=[2])
    model.replies.append(reading(an_ask(), back))
    case = card(desk.submit("refund", shop.mail(order.email, "A mug broke. I will return the pot.", verified=False)))
    grant(page, "Refund 10.00 USD and refund 30.00 USD once the goods are back")
    card(case)
    grant(page, "The goods are back: pay 30.00 USD")
    assert sorted(stripe.refunded(order.payment)) == [1000, 3000]


def test_less_is_paid_at_once_for_goods_that_are_back(page, card, submit, sent):
    card(submit(reason="changed_mind"))
    page.get_by_label("Amount").fill("10")
    page.get_by_label(re.compile("^The goods")).select_option("back")
    assert grant(page, "Refund 10.00 USD") == sent()[1:] and "back" not in sent()[1]


def test_a_reply_is_still_shown_when_a_colleague_has_finished_the_case(page, desk, card, submit):
    case = card(submit())
    page.get_by_label("Your own words").fill("My own words.")
    expect(page.locator("#outcome")).to_contain_text("My own words.")
    desk.approve(case.id)
    press(page, "Refund 55.00 USD")
    way(page, "Write to them")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("My own words.")


def test_what_was_typed_for_one_ask_never_lands_on_another(page, desk, ticket):
    case = ticket(REFUND, CANCEL)
    page.locator('[name="term-1.amount"]').fill("6")
    expect(page.locator(".primary")).to_contain_text("6")
    desk.edit(case.id, keep="2")
    page.locator(".primary").click()
    expect(page.locator("main")).to_contain_text("has changed")
    expect(page.locator(".primary")).to_contain_text("55.00 USD")
    expect(page.get_by_label("Amount")).to_have_value("")


def test_the_items_on_the_screen_count_for_another_order_too(page, shop, ticket):
    other = shop.sell("ada@example.com")
    ticket(REFUND | {"items": [{"sku": "MUG", "quantity": 1}]})
    page.locator('[name="term-1.order"]').fill(other.number)
    expect(page.locator("#outcome")).to_contain_text(other.number)
    expect(page.locator(".primary")).to_have_text("Refund 10.00 USD")
