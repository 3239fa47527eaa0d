"""Photos, from the door that they come through to the card."""

import email
import email.policy
import sys
from io import BytesIO

import pytest
from PIL import Image

from evals.peers.camera import PLACE, taken
from evals.peers.customer import parsed, text_of
from evals.peers.models import reading
from membrane.web import bodies

A_MUG = {"units:MUG": "1", "reason": "damaged_in_transit"}
NOTE = "The handle came off. Größe <M>"
on_sqlite = pytest.mark.parametrize("shop", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def needs_photo(shop, desk):
    shop.config["refund"]["clauses"]["damaged_in_transit"]["needs_photo"] = True
    shop.configure()


@pytest.fixture
def check(shop, customer, link_to):
    return customer.press(customer.get(link_to(shop.sell())), "Continue", **A_MUG, note=NOTE)


def files(*contents):
    return [("photos", (f"IMG_{at}.jpg", each, "image/jpeg")) for at, each in enumerate(contents, 1)]


def stored(desk, case):
    with desk._db.read() as tx:
        return [tx.requests.photo(case.id, number) for number in range(tx.requests.count_photos(case.id))]


def test_a_heic_is_kept_as_a_jpeg_without_its_position(desk, customer, check):
    customer.press(check, "Confirm", files=files(taken("HEIF")))
    (case,) = desk.cases()
    ((kind, content),) = stored(desk, case)
    assert (case.status, kind, Image.open(BytesIO(content)).size) == ("refund_pending", "image/jpeg", (32, 64))
    assert PLACE not in content


@on_sqlite
def test_each_fault_is_named_and_what_was_typed_stays(desk, customer, check, photo, monkeypatch):
    Image.new("1", (6000, 5000)).save(vast := BytesIO(), "PNG")
    page = check
    for contents, status, said in [
        ([], 400, "Please add a photo"),
        ([photo, b"<svg/>"], 400, "“IMG_2.jpg” is damaged, or is not"),
        ([photo] * 6, 400, "no more than 5 photos"),
        ([photo] * 200, 400, "no more than 5 photos"),
        ([photo + bytes(25 * 10**6)], 400, "“IMG_1.jpg” is larger than 25 MB"),
        ([vast.getvalue()], 400, "“IMG_1.jpg” has too many pixels"),
        ([photo + bytes(17 * 10**6)] * 3, 413, "larger than 50 MB together"),
    ]:
        page = customer.press(page, "Confirm", files=files(*contents))
        assert (page.status_code, said in text_of(page), NOTE in text_of(page)) == (status, True, True), said
    with monkeypatch.context() as patch:
        patch.setattr(bodies, "ROOM", 10**6)
        page = customer.press(page, "Confirm", files=files(photo + bytes(2 * 10**6)))
    assert (page.status_code, "again in a minute" in text_of(page), [*desk.cases()]) == (503, True, [])
    customer.press(page, "Confirm", files=files(photo + bytes(20 * 10**6)))
    (case,) = desk.cases()
    assert (case.status, desk.card(case.id).requests[0].text) == ("refund_pending", NOTE)


@on_sqlite
@pytest.mark.parametrize("language", ["en", "de", "es", "fr", "it", "nl"])
def test_the_file_at_fault_is_named_in_every_language(customer, check, language):
    form = parsed(check).forms[0]
    address = form.action.replace("lang=en", f"lang={language}")
    page = parsed(customer.post(address, data=dict(form.form_values()), files=files(b"junk")))
    assert (page.get("lang"), "IMG_1.jpg" in page.find(".//*[@role='alert']").text) == (language, True)


@on_sqlite
@pytest.mark.parametrize(
    ("declared", "is_real"),
    [("image/heif", True), ("application/octet-stream", True), ("image/heif", False), ("image/jpeg", False)],
)
def test_a_mail_has_its_photo_only_if_that_was_kept(shop, desk, model, declared, is_real):
    model.replies.append(reading())
    mail = email.message_from_bytes(shop.mail(shop.sell().email, "It broke."), policy=email.policy.default)
    mail.add_attachment(taken("HEIF") if is_real else b"junk", *declared.split("/"), filename="a")
    case = desk.submit("refund", mail.as_bytes())
    assert (case.reason != "no_photo", len(stored(desk, case)) == 1) == (is_real, is_real)


@on_sqlite
def test_without_the_extra_no_photo_is_asked_for_or_kept_and_a_person_approves(
    shop, desk, customer, link_to, monkeypatch
):
    sent = files(taken("JPEG"))
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    check = customer.press(customer.get(link_to(shop.sell())), "Continue", **A_MUG)
    assert 'type="file"' not in check.text
    customer.press(check, "Confirm", files=sent)
    (case,) = desk.cases()
    assert (case.status, case.reason, stored(desk, case)) == ("needs_approval", "no_photo", [])
