"""What an upgrade does with the photos that an older release stored as they came."""

import email
import email.policy
import sys
from importlib import import_module
from io import BytesIO

import pytest
from PIL import Image
from sqlalchemy import insert, select, text, update

from evals.peers.camera import PLACE, taken
from evals.peers.models import reading
from membrane.checkpoints import tables
from membrane.checkpoints.migrations import VERSION_TABLE
from membrane.errors import MissingExtra
from tests.released.test_homes import home, since_format_2  # noqa: F401

BEFORE = import_module("membrane.checkpoints.migrations.versions.0006_photos").down_revision
SENT = [
    ("image/heic", taken("HEIF")),
    ("image/jpeg", taken("JPEG", Image.effect_noise((400, 400), 50)) + PLACE * 2000),
    ("image/png", b"damaged"),
    ("image/heif", None),
    ("application/pdf", None),
]


@since_format_2
def test_a_released_homes_photos_lose_their_position_once_the_extra_is_there(home, monkeypatch):  # noqa: F811
    with monkeypatch.context() as patch, pytest.raises(MissingExtra, match="photos"):
        patch.setitem(sys.modules, "pillow_heif", None)
        home.open()
    with home.open() as desk, desk._db.read() as tx:
        stored = tx.select(select(tables.photos.c.content)).scalars().all()
    assert [dict(Image.open(BytesIO(content)).getexif()) for content in stored] == [{}, {}]
    assert not [path.name for path in home.folder.rglob("membrane.db*") if b"Exif\0\0" in path.read_bytes()]


def test_each_is_redrawn_or_kept_and_its_mail_is_still_the_same_case(shop, model):
    model.replies.append(reading())
    mail = email.message_from_bytes(shop.mail(shop.sell().email, "It broke."), policy=email.policy.default)
    for kind, _ in SENT:
        mail.add_attachment(b"?", *kind.split("/"), filename="a")
    with shop.open(model=model) as desk:
        case = desk.submit("refund", mail.as_bytes())
        with desk._db.write() as tx:
            row = tx.select(select(tables.requests)).one()
            files = [{"name": "a", "content_type": kind, "size": 1} for kind, _ in SENT]
            tx.select(update(tables.requests).values(body=row.body | {"attachments": files}))
            for position, (_, content) in enumerate(SENT[:3]):
                tx.select(insert(tables.photos).values(request=row.seq, position=position, content=content))
            for table in (tables.tool_calls, tables.labels):  # Later revisions make them.
                tx.select(text(f"DROP TABLE {table.name}"))
            tx.select(text(f"UPDATE {VERSION_TABLE} SET version_num = :before"), {"before": BEFORE})
    with shop.open(model=model) as desk:
        with desk._db.read() as tx:
            photos = [tx.requests.photo(case.id, number)[1] for number in range(tx.requests.count_photos(case.id))]
            kinds = [each.content_type for each in tx.requests.of(case.id)[0].attachments]
        assert desk.submit("refund", mail.as_bytes()).id == case.id
    assert not [path.name for path in shop.folder.rglob("membrane.db*") if PLACE in path.read_bytes()]
    assert [Image.open(BytesIO(content)).size for content in photos[:2]] == [(32, 64), (400, 400)]
    assert photos[2:] == [b"damaged"]
    assert kinds == ["image/jpeg"] * 2 + ["image/png", "application/octet-stream", "application/pdf"]
    assert PLACE not in b"".join(photos)
