"""Photos were stored as they came, with their position. Each is now drawn anew, or left as it is if it can't be."""

import logging
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

from membrane import extras

revision = "0006"
down_revision = "0005"

log = logging.getLogger("membrane.upgrade")

_requests = sa.table("membrane_requests", sa.column("seq"), sa.column("body", sa.JSON()))
_photos = sa.table("membrane_photos", sa.column("request"), sa.column("position"), sa.column("content", sa.LargeBinary))
_MANY = 100  # Photos, which take long enough for somebody to wonder.


def upgrade() -> None:
    connection = op.get_bind()
    names_an_image = sa.cast(_requests.c.body, sa.Text).contains('"image/')
    requests = connection.scalars(sa.select(_requests.c.seq).where(names_an_image)).all()
    count = connection.scalar(sa.select(sa.func.count()).select_from(_photos)) or 0
    if count:
        extras.require("photos", "This upgrade removes the position from stored photos, which")
    if count >= _MANY:
        log.warning("Removing the position from %d stored photos. Each may take a second.", count)
    for request in requests:
        _redraw(connection, request)


def _redraw(connection: sa.Connection, request: int) -> None:
    from membrane.intake.photos import KEPT_AS, NoPhoto, cleaned, type_if_not_kept

    body = connection.execute(sa.select(_requests.c.body).where(_requests.c.seq == request)).one().body
    for position, attachment in enumerate(body["attachments"]):
        this = (_photos.c.request == request, _photos.c.position == position)
        if content := connection.scalar(sa.select(_photos.c.content).where(*this)):
            with suppress(NoPhoto):  # It may be a customer's only evidence, and a browser may still show it.
                connection.execute(sa.update(_photos).where(*this).values(content=cleaned(content)))
                attachment["content_type"] = KEPT_AS
        else:
            attachment["content_type"] = type_if_not_kept(attachment["content_type"])
    connection.execute(sa.update(_requests).where(_requests.c.seq == request).values(body=body))
