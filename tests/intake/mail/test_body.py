from email.message import EmailMessage

import pytest

from evals.peers.camera import taken
from membrane.errors import InputError
from membrane.intake.photos import cleaned

HTML = "Content-Type: text/html; charset=utf-8"


def mail(text):
    message = EmailMessage()
    message["From"] = "ada@example.com"
    message.set_content(text)
    return message


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("us-ascii", "utf-8", "Größe"),
        ("ISO-8859-1", "cp1252", "It’s 12 € too much"),
        ("koi8-r", "koi8-r", "Верните деньги"),
        ("iso-2022-jp", "iso-2022-jp", "返金してください"),
        ("gb2312", "gbk", "請退款"),
        ("ks_c_5601-1987", "cp949", "환불해 주세요"),
        ("iso-8859-8-i", "iso-8859-8", "החזר כספי"),
    ],
)
def test_declared_charsets_are_read(read, label, codec, text):
    request = read(f"Content-Type: text/plain; charset={label}", body=text.encode(codec))
    assert (request.text, request.cut_short) == (text, False)


@pytest.mark.parametrize(("label", "codec"), [("utf-8", "cp1252"), ("iso-8859-1", "utf-8")])
def test_a_wrong_charset_needs_a_person(read, label, codec):
    assert read(f"Content-Type: text/plain; charset={label}", body="Größe".encode(codec)).cut_short


def test_an_unknown_charset_is_named(read):
    with pytest.raises(InputError, match="klingon"):
        read("Content-Type: text/plain; charset=klingon")


def test_line_endings_and_spaces_are_made_plain(read):
    request = read(body="order\xa01042 \r\ntwo\rthree\r\n")
    assert (request.text, request.full_text) == ("order 1042\ntwo\nthree", None)


@pytest.mark.parametrize(("option", "text"), [("", "It is bro ken.\nAda"), ("; DelSp=Yes", "It is broken.\nAda")])
def test_flowed_lines_are_joined(read, option, text):
    body = "> Is it \n> fine? \nIt is bro \nken.\nAda\n-- \nAda L."
    assert read(f"Content-Type: text/plain; format=flowed{option}", body=body).text == text


@pytest.mark.parametrize(("plain", "text"), [("Plain", "Plain"), (" ", "Rich")])
def test_one_alternative_is_read(read_bytes, plain, text):
    message = mail(plain)
    message.add_alternative("<p>Rich</p>", subtype="html")
    request = read_bytes(bytes(message))
    assert (request.text, request.attachments) == (text, ())


def test_attachments_are_listed_and_only_photos_kept(read_bytes):
    message = mail("Before")
    message.add_attachment(png := taken("PNG"), "image", "png", disposition="inline", filename="../Größe.png")
    message.add_attachment("After", disposition="inline")
    message.add_attachment(b"<svg/>", "image", "svg+xml")
    message.add_attachment("Notes", filename="notes.txt")
    message.add_attachment(mail("Other"), filename="old.eml")
    request = read_bytes(bytes(message))
    assert request.text == "Before\n\nAfter"
    assert [(each.name, each.size, each.content) for each in request.attachments] == [
        ("Größe.png", len(png), cleaned(png)),
        ("unnamed", 6, None),
        ("notes.txt", 6, None),
        ("old.eml", 6, None),
    ]


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("Content-Type: multipart/mixed; boundary=b", "--b\n\nPlease ref"),
        ("Content-Type: multipart/mixed", "Please refund"),
        ("Content-Transfer-Encoding: base64", "UGxlY"),
        ("Content-Transfer-Encoding: rot13", "Cyrnfr"),
        ("Content-Type: application/pkcs7-mime", "secret"),
        (HTML, "Hello" + "<div>" * 5000 + "deep"),
    ],
    ids=["truncated", "no boundary", "bad base64", "unknown encoding", "encrypted", "deep HTML"],
)
def test_a_body_that_cannot_be_read_in_full_needs_a_person(read, header, body):
    assert read(header, body=body).cut_short


@pytest.mark.parametrize(
    "attribute",
    [
        "hidden",
        'style="DISPLAY: none !important"',
        'style="font-size:0"',
        'style="font-size: 0.5px"',
        'style="visibility:hidden"',
        'style="opacity:0.0"',
        'style="max-height:0px;overflow:hidden"',
    ],
)
def test_hidden_text_is_dropped(read, attribute):
    request = read(HTML, body=f"It <span {attribute}>never <b>ever</b> really </span>arrived.")
    assert (request.text, request.full_text) == ("It arrived.", None)


def test_text_with_its_own_size_shows_inside_a_sizeless_layout(read):
    body = '<table><tr><td style="font-size:0">x<p style="font-size:14px">Caf&eacute; <b>m</b>ug</table>'
    assert read(HTML, body=body).text == "Café mug"


def test_visible_text_shows_inside_what_is_invisible(read):
    body = '<div style="visibility:hidden">x<p>y</p><p style="visibility:visible">The pot too.</p>z</div>'
    assert read(HTML, body=body).text == "The pot too."


def test_html_quotes_are_history_but_indented_text_is_not(read):
    request = read(
        HTML,
        body='<blockquote type="cite">Which?<blockquote>Older</blockquote></blockquote>The mug.'
        '<blockquote style="border:none">It leaks.</blockquote><div class="yahoo_quoted">Shipped</div>',
    )
    assert request.text == "The mug.\nIt leaks."
    assert request.full_text.startswith("> Which?\n> Older\nThe mug.")
