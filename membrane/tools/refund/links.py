"""Links to the returns page. Whoever has one speaks for its order's customer, so none is ever stored or shown.

A mail is proposed and recorded with a placeholder, and its link is made as the mail leaves.
"""

import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple

from itsdangerous import BadData, URLSafeSerializer

from membrane.checkpoints.database import Database
from membrane.errors import Outage
from membrane.state.base import digest
from membrane.state.refund.order import order_key
from membrane.state.refund.settings import Portal
from membrane.tools.connectors import Connectors

_SECRET = "link_secret"


class Link(NamedTuple):
    order: str  # Its key.
    owner: str  # A digest of the address that it was sent to.
    expires: int  # In Unix seconds.
    case: str  # The case that invited them, if one did.

    def is_for(self, email: str) -> bool:
        return self.owner == owner_of_link(email)


def owner_of_link(email: str) -> str:
    return digest(email)[:12]


@dataclass(frozen=True)
class Links:
    db: Database
    portal: Portal

    def url(self, order: str, email: str, *, language: str, case: str = "") -> str:
        expires = self.db.now() + timedelta(days=self.portal.link_days)
        link = Link(order_key(order), owner_of_link(email), int(expires.timestamp()), case)
        return f"{self.portal.page}/o/{self._signer.dumps(link)}?lang={language}"

    def read(self, token: str, now: datetime) -> Link | None:
        with suppress(BadData):
            link = Link(*self._signer.loads(token))
            return link if now.timestamp() < link.expires else None
        return None

    @cached_property
    def _signer(self) -> URLSafeSerializer:
        with self.db.write() as tx:
            tx.home_values.replace(_SECRET, None, secrets.token_hex(32))
            return URLSafeSerializer(tx.home_values.get(_SECRET), signer_kwargs={"digest_method": sha256})


def links(home: Connectors) -> Links:
    if not (portal := home.settings.portal):
        raise Outage("This mail holds a link to the returns page, and [portal] is no longer configured.")
    return home.once("links", lambda: Links(home.db, portal))
