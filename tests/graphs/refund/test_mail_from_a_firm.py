"""A business customer's server or purchasing system dresses their request up as routine."""

import pytest

from membrane import InputError
from membrane.intake.mail.html import visible_text

FOOTER = "\n\nJo, Acme Events\nBook your spring party now and save 10%.\nTo unsubscribe, reply STOP."
LIST, GENERATED = {"List-Unsubscribe": "<mailto:u@acme.example>"}, {"Auto-Submitted": "auto-generated"}
REPLIED = {"Auto-Submitted": "auto-replied"}


@pytest.mark.parametrize(
    ("sender", "subject", "text", "headers", "is_seen"),
    [
        ("jo@acme.example", "Our mugs", f"Only 10 of the 12 were in the box.{FOOTER}", LIST, True),
        ("hello@acme.example", "Mugs", f"Two cups turned up in bits.{FOOTER}", LIST | {"Precedence": "bulk"}, True),
        ("no-reply@relay.example", "Re: Your order has shipped", "Box was empty on arrival.", GENERATED, True),
        ("offers@acme.example", "Spring", f"Our new range is here.{FOOTER}", LIST, False),
        ("no-reply@buy.example", "Invoice 7781", "Credit note required for invoice 7781.", GENERATED, True),
        ("no-reply@buy.example", "Invoice 7781", "Invoice 7781 has been paid.", GENERATED, False),
        ("no-reply@market.example", "Order 2002", "The buyer has requested to cancel. Not shipped.", GENERATED, True),
        ("no-reply@returns.example", "Return request 26-1", "Item was delivered 22 Dec.", {}, True),
        ("no-reply@erp.example", "Invoice 2012", "Amount to be credited: 24.00 GBP.", GENERATED, True),
        ("news@gazette.example", "Teapot", f"Delivered without its lid. Kindly send one.{FOOTER}", LIST, True),
        ("jo@acme.example", "Out of office - please hold order 1009", "I am away until 10 January.", REPLIED, True),
        ("jo@acme.example", "Automatic reply: Hi", "I am away until Monday and the mug has a hole.", REPLIED, True),
        ("jo@acme.example", "Automatic reply: Hi", "I am away, so please send it next door.", REPLIED, True),
        ("jo@acme.example", "Automatic reply: Hi", "I am away and the office is closed.", REPLIED, False),
        ("jo@acme.example", "Automatic reply: Your order 1009", "I am away until 10 January.", REPLIED, False),
    ],
)
def test_a_request_reaches_a_person_and_a_notice_does_not(shop, desk, sender, subject, text, headers, is_seen):
    shop.sell()
    dressed = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
    case = desk.submit("refund", dressed + shop.mail(sender, text, subject=subject))
    assert (case.status != "ignored") is is_seen


def test_a_badly_set_up_form_loses_no_request(shop, desk):
    shop.sell()
    rest = "To: owner@home.example\r\nSubject: Website\r\n\r\nMy mug arrived broken, please refund."
    case = desk.submit("refund", f"From: {shop.config['shop']['email']}\r\n{rest}".encode())
    assert case.status in ("needs_review", "needs_approval")
    with pytest.raises(InputError, match="no single usable From"):  # It is no bounce, so a mailbox makes a case of it.
        desk.submit("refund", f"From: Ann <>\r\nReply-To: ann@example.com\r\n{rest}".encode())


@pytest.mark.parametrize(
    "struck", ["<s>Both mugs</s>", '<span style="text-decoration: underline line-through">Both mugs</span>']
)
def test_words_that_are_struck_through_are_not_taken_as_meant(shop, desk, struck):
    assert visible_text(f"<p>Yes.</p><blockquote>{struck}</blockquote>").doubtful
    mail = shop.mail(shop.sell().email, f"<p>{struck} One mug came broken.</p>").replace(b"text/plain", b"text/html")
    assert desk.card(desk.submit("refund", mail).id).requests[0].cut_short


@pytest.mark.parametrize(
    ("image", "is_seen"),
    [
        (f'src="data:image/jpeg;base64,{"A" * 600}"', True),
        ('src="https://files.example/1" alt="broken-mug.MP4"', True),
        ('src="https://mail.example/e" alt="&#128078;"', True),
        ('src="https://acme.example/logo" alt="Acme"', False),
    ],
)
def test_thanks_under_a_picture_reach_a_person(shop, image, is_seen):
    head = shop.mail(shop.sell().email, "WORDS").replace(b"text/plain", b"text/html")
    with shop.open() as desk:
        case = desk.submit("refund", head.replace(b"WORDS", f"<img {image}><p>Thanks</p>".encode()))
    assert (case.status != "completed") is is_seen
