"""Rate limits that hold across processes: a row for each hit, until it no longer counts."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import delete, func, insert, select

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import hits
from membrane.state.base import digest


class HitLimit(NamedTuple):
    name: str
    whom: str
    most: int
    span: timedelta

    @property
    def key(self) -> str:
        return digest([self.name, self.whom])


class Hits(Rows):
    def full_until(self, rates: Sequence[HitLimit]) -> datetime | None:
        """When there is room under all of them again. None if there is now."""
        counted = select(hits.c.key, func.count(), func.min(hits.c.expires_at)).group_by(hits.c.key)
        most = {rate.key: rate.most for rate in rates}
        rows = self._sql.execute(counted.where(hits.c.key.in_(most), hits.c.expires_at > self._now))
        return max((first for key, count, first in rows if count >= most[key]), default=None)

    def count(self, rates: Sequence[HitLimit]) -> datetime | None:
        """Counts one hit under each, or else none and says until when."""
        self._lock("hits")
        if until := self.full_until(rates):
            return until
        self._sql.execute(delete(hits).where(hits.c.expires_at <= self._now))
        self._sql.execute(insert(hits), [{"key": rate.key, "expires_at": self._now + rate.span} for rate in rates])
        return None
