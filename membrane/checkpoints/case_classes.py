"""Each class's record, the cards that count toward it, and its audits."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select, update

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import reviews, tracks
from membrane.state.case import CaseRow
from membrane.state.case_class import Audit, CaseClass, ClassRecord

_CARD = (reviews.c.case == bindparam("key"), reviews.c.proposal == bindparam("number"), reviews.c.due_at.is_(None))
_JUDGE = update(reviews).where(*_CARD, reviews.c.upheld.is_(None)).returning(reviews.c.track)


class CaseClasses(Rows):
    def record(self, track: CaseClass) -> ClassRecord | None:
        return next(iter(self._where(tracks.c.key == track.key)), None)

    def all(self) -> list[ClassRecord]:
        """The latest to be used first."""
        return self._where(tracks.c.key.is_not(None))

    def expect(self, case: CaseRow, track: CaseClass, basis: str, *, audit_by: datetime | None = None) -> None:
        """The case's current proposal counts toward `track` once a person has judged it. A case counts once."""
        self._lock(f"track:{track.key}")
        used = {"used_at": self._now, "basis": basis}
        if not self._sql.execute(update(tracks).where(tracks.c.key == track.key).values(used)).rowcount:
            row = {"key": track.key, "track": track.plain(), "reviewed": 0, "changed": 0, **used}
            self._sql.execute(insert(tracks), row)
        self._sql.execute(delete(reviews).where(reviews.c.case == case.id, reviews.c.upheld.is_(None)))
        if not self._sql.scalar(select(func.count()).where(reviews.c.case == case.id)):
            row = {"case": case.id, "proposal": case.proposal, "track": track.key, "due_at": audit_by}
            self._sql.execute(insert(reviews), row)

    def outdated(self, graph: str, current: Collection[str]) -> set[str]:
        """The keys of those classes that were last used on another basis than one of these."""
        rows = self._sql.execute(select(tracks).where(tracks.c.basis.not_in(current)))
        return {row.key for row in rows if row.track["graph"] == graph}

    def count_card(self, case: CaseRow, *, upheld: bool) -> None:
        if key := self._sql.scalar(_JUDGE, {"key": case.id, "number": case.proposal, "upheld": upheld}):
            counts = {"reviewed": tracks.c.reviewed + 1, "changed": tracks.c.changed + int(not upheld)}
            self._sql.execute(update(tracks).where(tracks.c.key == key).values(counts))

    def audits(self, *, most: int, case: str | None = None) -> list[Audit]:
        """The open ones, soonest due first."""
        query = select(*reviews.c["case", "due_at"]).where(reviews.c.due_at.is_not(None))
        query = query.where(reviews.c.case == case) if case else query
        return [Audit(**row) for row in self._sql.execute(query.order_by(reviews.c.due_at).limit(most)).mappings()]

    def close_audit(self, case: CaseRow, track: CaseClass, *, upheld: bool) -> None:
        """A miss wipes the record, whether or not the case was drawn for an audit."""
        self._sql.execute(update(reviews).where(reviews.c.case == case.id).values(upheld=upheld, due_at=None))
        if not upheld:
            self._sql.execute(update(tracks).where(tracks.c.key == track.key).values(reviewed=0, changed=0))

    def _where(self, test: ColumnElement[bool]) -> list[ClassRecord]:
        overdue = select(func.count()).where(reviews.c.track == tracks.c.key, reviews.c.due_at < self._now)
        query = select(*tracks.c["track", "reviewed", "changed"], overdue.scalar_subquery().label("overdue_audits"))
        return [
            ClassRecord(**row)
            for row in self._sql.execute(query.where(test).order_by(tracks.c.used_at.desc())).mappings()
        ]
