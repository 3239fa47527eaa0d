"""The cases that wait for a person or a customer. Only a rare graph makes a page read every row."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, exists, func, or_, select, tuple_, update

from membrane.checkpoints.cases import ALL
from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import cases, effects
from membrane.state.base import storable
from membrane.state.case import AT_THE_GATE, CaseRow, Status, WaitsFor
from membrane.state.proposal import EffectState

_FEW = 500  # Rows that are sorted in well under a millisecond.
_JOBS = select(effects.c.case).where(effects.c.state == EffectState.PENDING, effects.c.action["by_staff"].as_boolean())


@dataclass(frozen=True, kw_only=True)
class Filter:
    # Those at a gate: the flagged ones, then the longest waiting. Otherwise every case, newest first.
    waiting: bool = True
    statuses: Collection[Status] = ()
    graph: str = ""
    snoozed: bool | None = None  # None is either.
    jobs: bool = False  # Only those with a job on the work list.
    filtered: bool = False  # Only filtered mail that nobody has cleared.
    free_for: str | None = None  # Leaves out those that somebody else has taken.

    def tests(self, now: datetime) -> list[ColumnElement[bool]]:
        asleep = cases.c.snoozed_until
        wanted = [
            (self.waiting, cases.c.waits_for == "person"),
            (self.statuses, cases.c.status.in_(self.statuses)),
            (self.graph, cases.c.graph == storable(self.graph)),
            (self.snoozed, asleep > now),
            (self.snoozed is False, or_(asleep.is_(None), asleep <= now)),
            (self.jobs, cases.c.id.in_(_JOBS)),
            (self.filtered, cases.c.waits_for == "glance"),
            (self.free_for, func.coalesce(cases.c.taken_by, self.free_for) == self.free_for),
        ]
        return [test for applies, test in wanted if applies]


FILTERED = Filter(waiting=False, filtered=True)


class Waiting(Rows):
    def page(self, wanted: Filter, *, after: str | None, size: int) -> list[CaseRow]:
        """A case keeps its place as `after` once it has left the queue: it can't have waited before it arrived."""
        since = func.coalesce(cases.c.waiting_since, cases.c.created_at)
        place = select(cases.c.priority, since, cases.c.seq).where(cases.c.id == storable(after))
        last = self._sql.execute(place).first() if after else None
        query = ALL.where(*self._by_status_if_rare(wanted).tests(self._now))
        if wanted.waiting:
            order = (cases.c.priority, cases.c.waiting_since, cases.c.seq)
            query = (query.where(tuple_(*order) > tuple(last)) if last else query).order_by(*order)
        else:
            query = (query.where(cases.c.seq < last.seq) if last else query).order_by(cases.c.seq.desc())
        return [CaseRow(**row) for row in self._sql.execute(query.limit(size)).mappings()]

    def count(self, wanted: Filter, *, most: int) -> int:
        """Stops at `most`, so that a long queue costs no more than a short one."""
        some = select(cases.c.seq).where(*wanted.tests(self._now)).limit(most)
        return self._sql.scalar(select(func.count()).select_from(some.subquery())) or 0

    def overdue(self, whom: WaitsFor, *, since: datetime, alerts: int) -> list[CaseRow]:
        """Those that have waited since before then, and have had exactly that many alerts."""
        query = ALL.where(cases.c.waits_for == whom, cases.c.alerts == alerts, cases.c.waiting_since <= since)
        awake = Filter(waiting=False, snoozed=False).tests(self._now)
        rows = self._sql.execute(query.where(cases.c.status != Status.RUNNING, *awake).order_by(cases.c.waiting_since))
        return [CaseRow(**row) for row in rows.mappings()]

    def without_effect(self, name: str, *, since: datetime) -> list[CaseRow]:
        """Those that have begun to wait for a person since then, and have not tried an action of that name."""
        tried = exists().where(
            effects.c.case == cases.c.id, effects.c.name == name, effects.c.state != EffectState.VOID
        )
        recent = (cases.c.waits_for == "person", cases.c.priority.in_([0, 1]), cases.c.waiting_since >= since)
        return [CaseRow(**row) for row in self._sql.execute(ALL.where(*recent, ~tried)).mappings()]

    def count_alert(self, case: CaseRow, *, was: int, now: int) -> bool:
        """True for the one caller that moves the count on."""
        same = (cases.c.id == case.id, cases.c.alerts == was, cases.c.waiting_since == case.waiting_since)
        return self._sql.execute(update(cases).where(*same).values(alerts=now)).rowcount == 1

    def clear(self, filtered: Collection[str], *, by: str) -> None:
        """A person has seen these filtered mails, and none needs an answer."""
        for case in sorted(map(storable, filtered)):
            unseen = update(cases).where(cases.c.id == case, cases.c.waits_for == "glance")
            if self._sql.execute(unseen.values(waits_for=None, waiting_since=None)).rowcount:
                self._note(case, "decision", f"{by} cleared it from the filtered mail.", by=by)

    def _by_status_if_rare(self, wanted: Filter) -> Filter:
        """The same cases, from the index of statuses. SQLite would walk the whole queue to find a few."""
        at_the_gate = wanted.statuses and AT_THE_GATE.issuperset(wanted.statuses)
        rare = at_the_gate and self.count(Filter(waiting=False, statuses=wanted.statuses), most=_FEW) < _FEW
        return replace(wanted, waiting=False) if rare else wanted
