"""Each way through the refund graph. The `model` fixture fails on a call that isn't scripted."""

from datetime import timedelta
from decimal import Decimal

import pytest

from evals.peers.models import an_ask, reading
from evals.shop import SHIPPED


def test_a_form_is_refunded_with_no_model_call_and_says_refunded_only_once_finance_has_paid(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell()))
    assert (case.status, case.amount, case.currency) == ("refund_pending", Decimal("55.00"), "USD")
    (notice,) = shop.outbox()
    assert "have refunded" not in notice.get_content()

    assert desk.close_payout(case.id, paid=True).status == "refunded"
    assert "We have refunded 55.00 USD for order #1001" in shop.outbox()[1].get_content()


def test_the_same_request_again_changes_nothing(shop, desk):
    form = shop.form(shop.sell())
    first = desk.submit("refund", form)
    story = desk.events(first.id)
    with shop.open() as another:
        assert another.submit("refund", form) == first
    assert desk.events(first.id) == story
    assert len(desk.payouts()) == len(shop.outbox()) == 1


def test_the_same_id_with_other_content_is_a_linked_case_for_a_person(shop, desk):
    first = desk.submit("refund", shop.form(shop.sell("ada@example.com"), id="same"))
    second = desk.submit("refund", shop.form(shop.sell("ada@example.com"), id="same"))
    assert (second.status, second.reason) == ("needs_review", "reused_id")
    assert desk.card(second.id).linked_to == first.id


def test_a_late_request_is_denied_with_its_reason(shop, desk):
    late = (SHIPPED + timedelta(days=31)).isoformat()
    case = desk.submit("refund", shop.form(shop.sell(), received_at=late))
    assert (case.status, case.reason, case.amount) == ("denied", "outside_window", None)
    assert "after the 30 days" in shop.outbox()[0].get_content()


def test_a_strangers_order_costs_no_model_call_and_tells_nobody_anything(shop, desk):
    order = shop.sell()
    case = desk.submit("refund", shop.mail("eve@example.net", f"Order {order.number} came broken."))
    assert (case.status, case.reason, case.order) == ("needs_review", "other_customer", None)
    assert shop.outbox() == []


def test_free_text_costs_one_call_that_sees_no_address_or_amount(shop, desk, model):
    order = shop.sell()
    model.replies.append(reading(an_ask(sentences=[2]), no_request=[1]))
    case = desk.submit("refund", shop.mail(order.email, "Hello there. One mug came in pieces."))
    assert (case.status, case.amount) == ("refund_pending", Decimal("10.00"))
    assert desk.card(case.id).proposal.evidence == ("One mug came in pieces.",)
    (prompt,) = model.prompts
    assert "message:2: One mug came in pieces." in prompt
    assert order.email not in prompt and "10.00" not in prompt
    kinds = {event.kind for event in desk.events(case.id)}
    assert kinds >= {"input", "verdict", "check", "policy", "grant", "effect"}


def test_a_verdict_that_fails_a_check_goes_to_a_person(shop, desk, model):
    model.replies.append(reading(an_ask(sentences=[9])))
    case = desk.submit("refund", shop.mail(shop.sell().email, "It broke."))
    assert (case.status, case.reason) == ("needs_review", "inconsistent_verdict")


def test_an_unverified_mail_never_runs_alone_and_the_reply_ignores_reply_to(shop, desk, model):
    order = shop.sell()
    model.replies.append(reading())
    case = desk.submit("refund", shop.mail(order.email, "It broke.", verified=False, Reply_To="eve@example.net"))
    assert (case.status, case.reason) == ("needs_approval", "unverified_sender")
    desk.approve(case.id)
    assert [mail["To"] for mail in shop.outbox()] == [order.email]


def test_a_reply_to_our_question_continues_its_case_and_thanks_reopen_nothing(shop, desk, model):
    shop.sell("ada@example.com")
    meant = shop.sell("ada@example.com")
    asked = desk.submit("refund", shop.mail("ada@example.com", "A mug came broken.", subject="Help", id="a@x.example"))
    (question,) = shop.outbox()
    assert (asked.status, question["In-Reply-To"], question["Subject"]) == ("needs_info", "<a@x.example>", "Re: Help")

    model.replies.append(reading(an_ask(order=meant.number, sentences=[2, 3]), no_request=[1]))
    case = desk.submit("refund", shop.mail("ada@example.com", f"It is {meant.number}.", answers=question["Message-ID"]))
    assert (case.id, case.status, case.order) == (asked.id, "refund_pending", meant.number)

    assert desk.submit("refund", shop.mail("ada@example.com", "Thanks so much!", answers="a@x.example")) == case
    more = desk.submit("refund", shop.mail("ada@example.com", "The pot is cracked too.", answers="a@x.example"))
    assert (more.status, more.reason) == ("needs_review", "follow_up")
    assert len(shop.outbox()) == 2


def test_after_two_questions_a_person_looks(shop, desk):
    shop.sell()
    desk.submit("refund", shop.mail("ada@example.com", "Refund please.", id="a@x.example"))
    statuses = [
        desk.submit("refund", shop.mail("ada@example.com", text, answers="a@x.example")).status
        for text in ("Eh?", "What?")
    ]
    assert statuses == ["needs_info", "needs_review"]
    assert len(shop.outbox()) == 2


def test_replies_to_one_address_are_capped(shop):
    shop.sell()
    shop.configure(mail={"daily_replies": 2})
    with shop.open() as desk:
        cases = [desk.submit("refund", shop.mail("bot@example.com", f"Ticket {'x' * n} opened.")) for n in range(3)]
    assert [case.reason for case in cases] == ["missing_order", "missing_order", "too_many_replies"]
    assert len(shop.outbox()) == 2


def test_automated_mail_is_ignored_and_never_answered(shop, desk):
    case = desk.submit("refund", shop.mail(shop.sell().email, "I am away.", Auto_Submitted="auto-replied"))
    assert (case.status, shop.outbox()) == ("ignored", [])


SERVERS_HEADERS = [
    {"Auto_Submitted": "auto-generated"},
    {"X_Auto_Response_Suppress": "All"},
    {"Return_Path": "<>"},
    {"Precedence": "bulk"},
    {"List_Unsubscribe": "<mailto:leave@example.com>"},
]


@pytest.mark.parametrize("header", SERVERS_HEADERS, ids=lambda header: next(iter(header)))
def test_a_customers_mail_under_a_servers_header_gets_a_person_and_no_automatic_answer(small_shop, model, header):
    shop = small_shop
    shop.configure(mail={"acknowledge": True}, portal={"url": "http://testserver"})
    order, _, _ = shop.sell(), shop.sell("two@example.com"), shop.sell("two@example.com")
    model.replies += [reading(), reading(an_ask(missing=["order"], items=[]))]
    with shop.open(model=model) as desk:
        case = desk.submit("refund", shop.mail(order.email, "A mug came broken.", **header))
        unclear = desk.submit("refund", shop.mail("two@example.com", "A mug came broken.", **header))
        stranger = desk.submit("refund", shop.mail("no-reply@post.example", f"Order {order.number} is late.", **header))
        desk.sweep()
        assert (case.reason, desk.inbox(), stranger.status) == ("seems_automated", [case, unclear], "ignored")
        assert shop.outbox() == []
        assert desk.approve(case.id).status == "refund_pending"


@pytest.mark.parametrize(
    ("sender", "headers"),
    [
        ("ada@work.example", {"Auto_Submitted": "auto-generated"}),
        ("support@shop.example", {"subject": "[EXTERNAL] FW: a broken mug"}),
        ("noreply@shop.example", {"subject": "Contact form"}),
        ("noreply@forms.example", {"subject": "Contact form"}),
        ("no-reply@forms.example", {"List_Unsubscribe": "<mailto:x@forms.example>", "Reply_To": "c1001@example.com"}),
    ],
)
def test_so_does_one_that_comes_from_work_a_colleague_or_a_form(small_shop, sender, headers):
    small_shop.configure(shop={"email": "support@shop.example"})
    text = f"A mug of order {small_shop.sell().number} came broken."
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.mail(sender, text, **headers))
        assert (desk.inbox(), small_shop.outbox()) == ([case], [])


@pytest.mark.parametrize(
    ("sender", "text", "headers"),
    [
        ("ada@work.example", "Can this go back?\n\n> Your order #1001 has shipped.", SERVERS_HEADERS[1]),
        ("ada@work.example", "Where is my teapot?", SERVERS_HEADERS[0]),
        ("luc@work.example", "Merci de bien vouloir annuler la commande d'hier.", SERVERS_HEADERS[1]),
        ("postmaster@ada.example", "My mug came broken.", {}),
        ("c1001@example.com", "The teapot came broken.", {"Auto_Submitted": "auto-replied"}),
        ("no-reply@site.example", "E-Mail: c1001@example.com\nWann kommt das Paket?", {}),
        ("no-reply@desk.example", "The teapot arrived broken.", SERVERS_HEADERS[0]),
        ("no-reply@payments.example", "A dispute was opened for order 1001.", {}),
        ("c1001@example.com", "The teapot is broken.", {"subject": "Out of office: parcel left at reception"}),
        ("c1001@example.com", "We wish to return both mugs, as we received two.", {"Auto_Submitted": "auto-replied"}),
        ("c1001@example.com", "Proszę o zwrot pieniędzy.", {"Auto_Submitted": "auto-replied"}),
        ("c1001@example.com", "Wohin soll das Paket?", {"subject": "Automatische Antwort: Bestellung 1001"}),
        ("postmaster@ada.example", "The teapot is too small for us.", {}),
        ("noreply@forms.example", "It is too small.", {"subject": "New submission"}),
        ("noreply@forms.example", "Adres: ola@poczta.example\nGarnek pękł.", {"subject": "Nowa wiadomość"}),
        ("jane@work.example", "Three weeks, and no mugs.\nhttps://work.example", {"Precedence": "bulk"}),
        ("x2@alias.example", "The handle fell off my mug.\nUnsubscribe: https://alias.example", SERVERS_HEADERS[4]),
        ("no-reply@market.example", "A buyer wrote: I only got one.\nUnsubscribe here", SERVERS_HEADERS[4]),
        ("no-reply@markt.example", "Ich habe nur eine bekommen.\nAbmelden", SERVERS_HEADERS[4]),
        ("wordpress@shop.example", "Email: c1001@example.com\nA mug came broken.", {"subject": "Contact form"}),
        ("forms@host.example", "Ola, 555 0100\nGarnek pękł.", {"subject": "Nowa wiadomość"}),
        ("c1001@example.com", "We received your message, but it has been weeks.", {"Auto_Submitted": "auto-replied"}),
        ("c1001@example.com", "I am away until May, so leave the parcel next door.", {"X_Autoreply": "yes"}),
        ("no-reply@market.example", "Ordered three weeks ago. Any news?", {}),
        ("no-reply@market.example", "Paczka nie dotarła.", {"subject": "Message from a buyer"}),
        (
            "wordpress@shop.example",
            "Only one came.",
            {"subject": "[Kiln] New order #1001 is short", "Reply_To": "a@b.example"},
        ),
        (
            "wordpress@shop.example",
            "Where is the other?",
            {"subject": "[Kiln] New order #1001", "Reply_To": "a@b.example"},
        ),
        ("x1@alias.example", "It is too small. Can I send it back?", {"List_Unsubscribe": "<mailto:u@alias.example>"}),
    ],
)
def test_so_does_one_that_shows_anywhere_that_somebody_needs_help(small_shop, sender, text, headers):
    small_shop.sell()
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.mail(sender, text, **headers))
        assert (desk.inbox(), small_shop.outbox()) == ([case], [])


@pytest.mark.parametrize(("subject", "is_shown"), [("Contact form", True), ("Your parcel", False)])
def test_so_does_a_form_that_the_shop_mails_to_its_owners_other_mailbox(small_shop, subject, is_shown):
    small_shop.sell()
    mail = f"From: support@shop.example\nTo: owner@mail.example\nSubject: {subject}\n\nName: Jo\nOnly one came.\n"
    with small_shop.open() as desk:
        case = desk.submit("refund", mail.encode())
        assert (desk.inbox(), small_shop.outbox()) == ([case] if is_shown else [], [])


@pytest.mark.parametrize("header", SERVERS_HEADERS[:3], ids=lambda header: next(iter(header)))
def test_so_does_one_about_an_order_that_is_newer_than_the_export(small_shop, header):
    small_shop.sell()
    with small_shop.open() as desk:
        case = desk.submit("refund", small_shop.mail("new@example.com", "Please cancel order #4999.", **header))
        assert (desk.inbox(), small_shop.outbox()) == ([case], [])


@pytest.mark.parametrize(
    "below",
    [
        ", so I want:\n> a replacement\n> a call",
        ", and I moved\nFrom: 1 Old Road\nTo: 2 New Road\nDate: 5 January\nand send one there",
        ".\n\nFrom: Sue <sue@other.example>\nDate: 3 March 2026\nTo: Ada\n\nCan they send new ones?",
        ".\n\nFrom: Shop <support@shop.example>\nDate: 3 March 2026\nTo: Ada\n\nThank you.\n\nPS: so did the other.",
    ],
    ids=["bullets", "labels", "a forward", "a postscript"],
)
def test_what_only_looks_like_the_shops_earlier_mail_brings_a_person(small_shop, model, below):
    model.replies.append(reading())
    with small_shop.open(model=model) as desk:
        case = desk.submit("refund", small_shop.mail(small_shop.sell().email, f"A mug came broken{below}"))
    assert case.reason == "cut_short"


@pytest.mark.parametrize(
    ("quoted", "reason"),
    [
        ("Shop <store+17@t.shopifyemail.com> wrote:\n> Your order has left us.", "pending"),
        ("Ada <c1001@example.com> wrote:\n> I want a new one, and no money.", "cut_short"),
        ("Shop <support@shop.example> wrote:\n> Your order has left us.\n> It cut my hand.", "safety"),
        ("Shop <support@shop.example> wrote:\n> Your order has left us.", "pending"),
    ],
)
def test_quoted_words_that_nobody_has_read_bring_a_person(small_shop, model, quoted, reason):
    model.replies.append(reading())
    mail = small_shop.mail(small_shop.sell().email, f"A mug came broken.\n\nOn 3 March 2026 at 10:15, {quoted}")
    with small_shop.open(model=model) as desk:
        assert desk.submit("refund", mail).reason == reason


def test_an_absence_notice_in_another_language_is_ignored_and_can_be_reopened(shop, desk):
    subject = "Réponse automatique : votre commande"
    mail = shop.mail(shop.sell().email, "Je suis absente.", subject=subject, Auto_Submitted="auto-generated")
    case = desk.submit("refund", mail)
    assert (case.status, desk.reopen(case.id).status, shop.outbox()) == ("ignored", "needs_review", [])


def test_a_return_is_paid_only_when_staff_confirm_it(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell(), reason="changed_mind"))
    assert (case.status, case.amount, desk.payouts()) == ("awaiting_return", Decimal("50.00"), [])
    assert "send these items back" in shop.outbox()[0].get_content()
    assert desk.confirm_return(case.id).status == "refund_pending"


def test_an_outage_of_the_model_pauses_the_case_a_bounded_number_of_times(shop, model):
    shop.configure(sweep={"retries": 1})
    model.replies += [ConnectionError("down"), ConnectionError("down"), reading()]
    with shop.open(model=model) as desk:
        case = desk.submit("refund", shop.mail(shop.sell().email, "It broke."))
        assert (case.status, case.reason) == ("running", "outage")
        assert [case.status for case in desk.sweep()] == ["needs_review"]
        assert desk.sweep() == []
        assert desk.retry(case.id).status == "refund_pending"


def test_a_nul_in_a_request_is_stored(shop, desk):
    case = desk.submit("refund", shop.form(shop.sell(), id="a\0b", text="broken\0 \ud800"))
    assert (case.status, case.request) == ("refund_pending", "a\ufffdb")


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"Total": "99.00"}, "order_does_not_add_up"),
        ({"Total": "lots"}, "unreadable_order"),
        ({"Financial Status": "pending"}, "not_paid"),
        ({"Fulfilled at": ""}, "not_shipped"),
    ],
)
def test_an_order_that_code_cannot_settle_does_not_wait_for_a_model_that_is_down(small_shop, model, columns, reason):
    order = small_shop.sell(**columns)
    with small_shop.open(model=model) as desk:
        case = desk.submit("refund", small_shop.form(order, reason=None))
    assert (case.status, case.reason) == ("needs_review", reason)


def test_the_home_can_word_its_own_replies(small_shop):
    words = 'pending = "Wir erstatten $amount für $order. 谢谢"'
    (small_shop.folder / "replies.toml").write_text(words, encoding="utf-8")
    with small_shop.open() as desk:
        desk.submit("refund", small_shop.form(small_shop.sell()))
    assert "Wir erstatten 55.00 USD für #1001. 谢谢" in small_shop.outbox()[0].get_content()


@pytest.mark.parametrize(
    ("sender", "text", "headers"),
    [
        ("c1001@example.com", "I am away, and will return on Monday.", {"Auto_Submitted": "auto-replied"}),
        ("c1001@example.com", "Jestem na urlopie.", {"Auto_Submitted": "auto-replied", "subject": "Auto reply: mugs"}),
        ("postmaster@ada.example", "Your message could not be delivered.", {}),
        ("no-reply@mail.post.example", "A parcel is on its way.\nWrite to help@post.example", {}),
        ("news@pots.example", "Free returns! You can cancel at any time.", {"List_Id": "<news.pots.example>"}),
    ],
)
def test_what_really_is_a_notice_reaches_nobody(small_shop, sender, text, headers):
    small_shop.sell()
    with small_shop.open() as desk:
        assert desk.submit("refund", small_shop.mail(sender, text, **headers)).status == "ignored"
