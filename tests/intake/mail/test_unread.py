"""Words that stand outside the body that is read."""

import time
from contextlib import suppress
from email.message import EmailMessage
from struct import pack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from membrane.intake.mail import tnef
from tests.intake.mail import outlook
from tests.intake.mail.outlook import with_file

WORDS = "The lid flew off and scalded me. Größe 2, please."
REQUEST = "One of the two mugs came broken."
BANNER = "CAUTION: This message came from outside of the organisation."
FORMS = [outlook.as_rtf, outlook.as_html, outlook.as_unicode, outlook.as_plain]


def mail(text):
    message = EmailMessage()
    message["From"], message["Subject"] = "ada@example.com", "Order 1042 came broken"
    message.set_content(text)
    return message


@pytest.fixture
def attach(read_bytes):
    return lambda text, *file: read_bytes(with_file(bytes(mail(text)), *file))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("body", ["", "Sent from my iPhone", BANNER])
def test_words_in_winmail_dat_are_shown_to_a_person_and_are_no_evidence(attach, read_bytes, form, body):
    request = attach(body, form(WORDS))
    assert (request.cut_short, request.full_text.endswith(f"[In winmail.dat]\n{WORDS}")) == (True, True)
    assert request.content == read_bytes(bytes(mail(body))).content  # So it is the case that it always was.


@pytest.mark.parametrize("data", [*(form(WORDS) for form in FORMS), outlook.winmail()])
def test_a_winmail_dat_that_adds_no_words_holds_nothing(attach, data):
    request = attach(WORDS, data)
    assert (request.cut_short, request.full_text) == (False, None)


@pytest.mark.parametrize("label", [("application/vnd.ms-tnef", "a"), ("application/octet-stream", "ATT00001.dat")])
def test_winmail_dat_is_known_by_its_bytes(attach, label):
    assert WORDS in attach(BANNER, outlook.as_rtf(WORDS), *label).full_text


@pytest.mark.parametrize(
    "data",
    [
        b"not what it says",
        outlook.as_rtf(WORDS)[:-9],
        outlook.winmail(outlook.attribute(0x00069003, pack("<I", 2**32 - 1))),
        outlook.winmail(outlook.properties((0x0102, 0x1009, b"x" * 40))),
        outlook.winmail(*[outlook.attribute(1, b"")] * 100_000),
    ],
    ids=["other bytes", "truncated", "a false count", "bad compression", "too many attributes"],
)
def test_a_winmail_dat_that_cannot_be_read_needs_a_person(attach, data):
    assert attach(REQUEST, data).cut_short


def test_a_winmail_dat_with_only_files_says_no_more_than_any_file(attach):
    data = outlook.winmail(outlook.packed("invoice.pdf", b"%PDF"))
    assert (attach("", data).cut_short, attach(REQUEST, data).cut_short) == (True, False)


@given(st.sampled_from(FORMS), st.integers(0, 200), st.binary(min_size=1, max_size=4))
def test_damage_to_a_winmail_dat_raises_nothing_unexpected(form, at, damage):
    data = form(WORDS)
    with suppress(ValueError):
        tnef.body_of(data[:at] + damage + data[at + len(damage) :])


@pytest.mark.parametrize(
    "piece", [b"{\\fonttbl" + b"\\f1\\fcharset0 " * 5000, b'{\\field{\\*\\fldinst{HYPERLINK "a"}}{ ' * 2000]
)
def test_odd_rtf_takes_no_long_time(attach, piece):
    started = time.process_time()
    attach("", b"{\\rtf1 " + piece, "application/rtf", "a.rtf")
    assert time.process_time() - started < 2


@pytest.mark.parametrize("body", ["", "See attached.", BANNER, REQUEST])
@pytest.mark.parametrize(
    ("data", "content_type", "name", "is_shown"),
    [
        (WORDS.encode(), "text/plain", "ATT00001.txt", True),
        (WORDS.encode(), "application/octet-stream", "Letter.TXT", True),
        (f"<p>{WORDS}</p>".encode(), "text/html", "ATT00001.htm", True),
        (outlook.rtf(WORDS), "application/rtf", "rtf-body.rtf", True),
        (bytes(mail(WORDS)), "application/octet-stream", "complaint.eml", True),
        (b"\xd0\xcf\x11\xe0", "application/vnd.ms-outlook", "complaint.msg", False),
        (b"PK", "application/octet-stream", "complaint.docx", False),
        (b"0\x80", "application/pkcs7-mime", "smime.p7m", False),
        (b"Version: 1", "application/pgp-encrypted", "version", False),
        (b"\x76\xe8", "application/x-microsoft-rpmsg-message", "message.rpmsg", False),
        (b"....", "audio/mp4", "memo.m4a", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_part_that_is_made_for_words_needs_a_person_under_any_body(attach, body, data, content_type, name, is_shown):
    request = attach(body, data, content_type, name)
    assert (request.cut_short, request.text, WORDS in (request.full_text or "")) == (True, body, is_shown)


def test_an_attached_mail_is_shown_and_is_no_evidence(read_bytes):
    message = mail("")
    message.add_attachment(mail(WORDS))
    request = read_bytes(bytes(message))
    assert (request.cut_short, request.text, WORDS in request.full_text) == (True, "", True)


@pytest.mark.parametrize(
    ("body", "cut_short"),
    [
        ("", True),
        ("Sent from my iPad", True),
        ("-- \nAda Lovelace, who writes programs for the analytical engine", True),
        ("Dear Sir or Madam,\n\nPlease find my letter attached.\n\nKind regards\nAda Lovelace\nHead of Engines", True),
        ("Hallo,\nsiehe Anhang.\nMit freundlichen Grüßen\nAda", True),
        ("Ada Lovelace\n+44 20 7946 0000", True),
        (f"Hello,\n{REQUEST} The invoice is attached.\nThanks,\nAda", False),
        (f"Hi, {REQUEST}", False),
        ("杯子到货时已经碎了，请退款。", False),
        ("A mug came broken. What I want you to do is in the attached letter.", True),
        ("A mug came broken. The rest is listed in the attached PDF.", True),
        ("A mug came broken. The other items are in the spreadsheet.", True),
        ("A mug came broken. I have attached the invoice.", False),
    ],
)
def test_any_other_file_needs_a_person_if_the_body_says_nothing(attach, body, cut_short):
    assert attach(body, b"%PDF-1.7", "application/pdf", "invoice.pdf").cut_short is cut_short


@pytest.mark.parametrize("body", ["", "Sent from my iPhone"])
@pytest.mark.parametrize(
    "file",
    [
        (b"jpeg", "image/jpeg", "mug.jpg"),
        (b"mov", "video/quicktime", "mug.mov"),
        (b"0\x80", "application/pkcs7-signature", "smime.p7s"),
        (b"BEGIN:VCARD", "text/vcard", "ada.vcf"),
        (b"\n\nSent from my iPhone\n", "text/plain", "ATT00001.txt"),
    ],
)
def test_photos_and_signatures_are_no_words(attach, body, file):
    assert not attach(body, *file).cut_short


@pytest.mark.parametrize(
    ("plain", "rich", "subtype", "cut_short"),
    [
        ("", outlook.rtf("It scalded me.").decode(), "rtf", True),
        ("", WORDS, "enriched", True),
        ("Sent from my iPhone", f"<p>{WORDS}</p>", "html", True),
        ("Your program can't show this message.", f"<p>{WORDS}</p>", "html", True),
        (
            f"*{REQUEST}* <https://shop.example>",
            f"<b>{REQUEST}</b> <a href='https://shop.example'>Shop</a>",
            "html",
            False,
        ),
        (REQUEST, REQUEST, "enriched", False),
    ],
)
def test_another_version_of_the_body_needs_a_person_if_it_says_more(read_bytes, plain, rich, subtype, cut_short):
    message = mail(plain)
    message.add_alternative(rich, subtype=subtype)
    assert read_bytes(bytes(message)).cut_short is cut_short


@pytest.mark.parametrize("body", ["-----BEGIN PGP MESSAGE-----\n\nhQEMA", "begin 600 winmail.dat\nM>)\\^(@\nend"])
def test_words_that_are_encoded_within_the_body_need_a_person(read, body):
    assert read(body=body).cut_short


@pytest.mark.parametrize(
    "body", ["Sent from my iPhone", "\nGet Outlook for iOS<https://aka.ms/o0ukef>\n", "-- \nAda Lovelace"]
)
def test_a_body_that_is_only_a_signature_is_whole(read, body):
    assert not read("Subject: Order 1042 came broken", body=body).cut_short


@pytest.mark.parametrize("body", [f"Sent from my iPhone\n\n> {WORDS}", "Get me another iPhone."])
def test_a_body_that_may_be_more_than_a_signature_is_not(read, body):
    assert read("Subject: Order 1042 came broken", body=body).cut_short


@pytest.mark.parametrize(
    ("name", "data", "is_held", "is_shown"),
    [
        ("Mein Brief für Sie.txt", WORDS.encode(), True, True),
        ("letter.docx", b"PK", True, False),
        ("Re: my order", None, True, False),
        ("invoice.pdf", b"%PDF", False, False),
    ],
)
def test_a_file_in_a_winmail_dat_counts_as_an_attachment(attach, name, data, is_held, is_shown):
    request = attach(REQUEST, outlook.as_plain(REQUEST) + outlook.packed("mug.jpg", b"") + outlook.packed(name, data))
    assert (request.cut_short, WORDS in (request.full_text or "")) == (is_held, is_shown)
    assert [each.name.removesuffix(".msg") for each in request.attachments] == ["winmail.dat", "mug.jpg", name]


@pytest.mark.parametrize(
    ("name", "is_held"), [("Invoice 1042.pdf", False), ("scan.pdf", True), ("order-1042-complaint.pdf", True)]
)
def test_only_its_own_name_shows_that_a_file_is_paperwork(attach, name, is_held):
    assert attach(f"{REQUEST} The invoice is attached.", b"%PDF", "application/pdf", name).cut_short is is_held
