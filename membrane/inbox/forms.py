"""Reading a posted form, and telling a second click from the first."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, Request

from membrane.bootstrap import Services
from membrane.checkpoints.hits import HitLimit
from membrane.inbox.terms import Fields
from membrane.state.base import digest, storable
from membrane.state.editing import tidy

MAX_CARD_BYTES = 4_000_000  # A long chart has a few thousand fields.
_MOST_FIELDS = 40_000


async def posted(request: Request) -> Fields:
    form = await request.form(max_fields=_MOST_FIELDS)
    return {storable(name): storable(tidy(str(value))) for name, value in form.items()}


Posted = Annotated[Fields, Depends(posted)]


@contextmanager
def only_once(request: Request, services: Services, about: str, form: Fields) -> Iterator[bool]:
    """False if this very form has been taken already. Then it gets the same answer, and nothing is done again.

    This only keeps the messages true: a decision is bound to what it saw, with or without it.
    """
    click = [HitLimit("click", digest([request.url.path, dict(form)]), 1, timedelta(days=1))]
    with services.db.alone(f"click:{about}"):
        with services.db.read() as tx:
            is_first = "once" not in form or not tx.hits.full_until(click)
        yield is_first
        with services.db.write() as tx:
            tx.hits.count(click)
