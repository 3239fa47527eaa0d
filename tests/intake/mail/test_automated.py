import pytest


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        ("Auto-Submitted: auto-replied (vacation)", "automatic"),
        ("X-Autoreply: yes", "automatic"),
        ("X-Auto-Response-Suppress: All", "automatic"),
        ("Subject: Automatic reply: your refund", "automatic"),
        ("Return-Path: <>", "bounce"),
        ("Content-Type: multipart/report; report-type=disposition-notification", "read report"),
        ("Precedence: Bulk", "bulk"),
        ("List-Id: <news.example.com>", "list"),
    ],
)
def test_headers_give_automated_mail_away(read, header, reason):
    assert reason in read(header).automated


@pytest.mark.parametrize(
    "header",
    [
        "Auto-Submitted: (typed) No",
        "Precedence: normal",
        "X-Auto-Response-Suppress: DR, OOF, AutoReply",
        "Disposition-Notification-To: ada@example.com",
        "Subject: Re: Automatic reply: your refund",
    ],
)
def test_a_persons_mail_is_not_automated(read, header):
    assert read(header).automated is None


def test_senders_give_automated_mail_away(read):
    assert read(sender="Shop <HELP@shop.example>").automated == "the shop's own mail"
    assert "no person reads" in read(sender="no-reply@example.com").automated


@pytest.mark.parametrize("sender", ["<>", "MAILER-DAEMON", "Mail Delivery System <MAILER-DAEMON>"])
def test_a_bounce_needs_no_sender_and_no_readable_text(read, sender):
    request = read("Content-Type: text/plain; charset=unicode-1-1-utf-7", sender=sender)
    assert request.sender == ""
    assert "bounce" in request.automated


GROUP = ("Precedence: list", "List-ID: <help.shop.example>", "List-Post: <mailto:help@shop.example>")


def test_mail_through_the_shops_own_group_is_a_customers(read):
    passed = "Authentication-Results: mx.shop.example; dmarc=pass header.from="
    plain = read(f"{passed}example.com", *GROUP)
    assert (plain.sender, plain.automated, plain.verified) == ("ada@example.com", None, True)

    original = ("X-Original-From: Ada <ada@shop.example>", "X-Original-Sender: ada@shop.example")
    renamed = read(f"{passed}shop.example", *GROUP, *original, sender="'Ada' via Help <help@shop.example>")
    assert (renamed.sender, renamed.automated, renamed.verified) == ("ada@shop.example", None, False)

    form = read(*GROUP, "Reply-To: ada@example.com", sender="mailer@shopify.com")
    assert (form.sender, form.automated) == ("ada@example.com", None)


@pytest.mark.parametrize(
    ("headers", "sender"),
    [
        (["Auto-Submitted: auto-replied"], "ada@example.com"),
        (["List-ID: <news.example.com>"], "news@example.com"),
        ([], "help@shop.example"),
        (["To: ada@example.com", "Cc: help@shop.example"], "ann@shop.example"),
        (["X-Original-Sender: no-reply@example.com"], "help@shop.example"),
    ],
)
def test_the_group_does_not_make_automated_mail_a_customers(read, headers, sender):
    assert read(*GROUP, *headers, sender=sender).automated


@pytest.mark.parametrize(
    ("headers", "may_be"),
    [
        (["To: owner@shop.example"], True),
        (["To: ada@example.com"], False),
        (["To: owner@shop.example", "Auto-Submitted: auto-generated"], False),
    ],
    ids=["a form or a forward", "a copy of an answer", "an alert"],
)
def test_the_shops_address_may_write_to_a_colleague(read, headers, may_be):
    assert read(*headers, body="Can you take this?", sender="help@shop.example").may_be_a_persons is may_be


def test_a_header_of_bounces_alone_does_not_make_a_customers_mail_one(read):
    assert read("X-Failed-Recipients: old@shop.example", body="Please refund order 1001.").may_be_a_persons
