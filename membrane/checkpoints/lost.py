"""What was done, or may have been, in a time that the database has lost. A database that has lost none is not read."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from sqlalchemy import Select, func, insert, select

from membrane.checkpoints.cases import Cases
from membrane.checkpoints.home_values import GAP, HomeValues
from membrane.checkpoints.ledger import Ledger
from membrane.checkpoints.proposals import Proposals
from membrane.checkpoints.session import Rows, Session
from membrane.checkpoints.tables import cases, effects, lost
from membrane.policy.gaps import (
    STAND_IN,
    beyond_the_debt,
    conflict,
    doubts,
    earlier_attempt,
    has_given,
    is_owed,
    stand_in,
    stands_in_for,
    still_open,
)
from membrane.state.base import Reason
from membrane.state.case import AT_THE_GATE, CLOSED, CaseRow, Status
from membrane.state.journal import Gap, JournalLine
from membrane.state.proposal import Action, Effect, EffectState, Proposal

# A form that has no date is dated when it is read. So for this long, any request may be one that was lost.
_READ_AGAIN = timedelta(days=1)
_TAKEN_UP = "lost lines taken up"  # The last one's number. A backup has an earlier restore's lines in it.


class Lost(Rows):
    def __init__(self, session: Session, marks: HomeValues | None = None) -> None:
        super().__init__(session)
        self._home_values = marks or HomeValues(session)
        self._cases = Cases(session)

    @property
    def gap(self) -> Gap | None:
        """The latest."""
        found = self._home_values.switches.get(GAP)
        return Gap(**found) if found else None

    @property
    def is_unreconciled(self) -> bool:
        return self.gap is not None and not self.gap.is_reconciled

    def set_gap(self, gap: Gap) -> None:
        self._home_values.set(GAP, gap.plain())

    def add(self, lines: Iterable[JournalLine]) -> None:
        if rows := [{"key": key, "line": line.plain()} for line in lines for key in (line.case, *line.resources)]:
            self._sql.execute(insert(lost), rows)

    def note_arrival(self, case: str, received_at: datetime) -> None:
        if (gap := self.gap) and gap.is_blind and received_at < gap.until + _READ_AGAIN:
            self.add([JournalLine(kind="doubt", at=gap.until, case=case)])

    def of(self, case: str) -> list[JournalLine]:
        """Oldest first, with each effect's lines joined into one."""
        return self._joined(select(lost.c.line).where(lost.c.key == case)) if self.gap else []

    def all(self) -> list[JournalLine]:
        return self._joined(select(lost.c.line).where(lost.c.key == lost.c.line["case"].as_string()))

    def is_in_the_ledger(self, line: JournalLine) -> bool:
        return self._sql.scalar(select(effects.c.id).where(effects.c.id == line.effect)) is not None

    def unentered(self, case: str) -> list[JournalLine]:
        """Those of the case's that no row of the ledger has taken up."""
        return [line for line in self.of(case) if not self.is_in_the_ledger(line)]

    def using(self, resources: Collection[str]) -> list[JournalLine]:
        """The unentered effects of any case that took a share of one of these."""
        if not self.gap:
            return []
        sharing = self._sql.scalars(select(lost.c.line["case"].as_string()).where(lost.c.key.in_(resources)))
        found = []
        for case in sorted(set(sharing)):
            lines = self.unentered(case)
            if self.settled_under(case):
                lines = [line for line in lines if not is_owed(line)]
            awaited = [] if self._cases.exists(case) else still_open(lines)  # A case that is here knows its promises.
            found += [line for line in lines if line.kind != "promise" or line in awaited]
        return [line for line in found if set(resources).intersection(line.resources)]

    def stand_in_for(self, case: str) -> str | None:
        """The case that was opened for a person, because that one was lost with something unfinished."""
        found: str | None = self._sql.scalar(select(cases.c.id).filter_by(request_id=STAND_IN + case, sender=""))
        return found

    def close_the_stand_in_for(self, case: str) -> None:
        """That case has come back. Unless the other has acted, its card would go on saying that something is owed."""
        other = self.gap and self.stand_in_for(case)
        if other and (row := self._cases.get(other, lock=True)).status in AT_THE_GATE and not self.settled_under(case):
            why = Reason(code="dismissed", text=f"Case {case} has come back, and is settled there.")
            self._cases.set_status(self._cases.decide_anew(row), Status.IGNORED, why)

    def settled_under(self, case: str) -> str | None:
        """The stand-in that has given what this case owed, or is to, even if that one has been lost in its turn."""
        first = next((line for line in self.of(case) if line.graph), None)
        if first is None:
            return None
        other = stand_in(first).case_id(first.graph)
        has_settled = Ledger(self._session).is_beyond_recall(other) or any(map(has_given, self.unentered(other)))
        return other if has_settled or self._is_to_give(other) else None

    def _is_to_give(self, name: str) -> bool:
        """Whether that case is approved, as one is that awaits a return."""
        case = self._cases.get(name) if self._cases.exists(name) else None
        granted = Proposals(self._session).granted(case) if case and case.status not in CLOSED else None
        return bool(granted and granted.proposal.money)

    def with_news(self) -> set[str]:
        """The cases of which it has lines that have yet to be taken up."""
        new = lost.c.seq > (self._home_values.get(_TAKEN_UP) or 0)
        return set(self._sql.scalars(select(lost.c.line["case"].as_string()).where(new)))

    def note_as_taken_up(self) -> None:
        self._home_values.set(_TAKEN_UP, self._sql.scalar(select(func.max(lost.c.seq))))

    def exported_for(self, case: CaseRow) -> list[JournalLine]:
        """The payouts that finance has and the ledger lacks: its own, or those of the case that it stands in for."""
        original = stands_in_for(case.request_id, case.sender)
        if original and self._cases.exists(original):
            return []
        return [line for line in self.unentered(original or case.id) if has_given(line) and line.batch]

    def close(self, line: JournalLine, state: EffectState) -> None:
        self._session.log(kind="effect", case=line.case, effect=line.effect, state=state)
        self.add(self._session.lines[-1:])

    def conflict(self, case: CaseRow, proposal: Proposal) -> str | None:
        """Why the proposal can't be approved. One debt must not be paid both by a lost case and by its stand-in."""
        if not self.gap:
            return None
        if original := stands_in_for(case.request_id, case.sender):
            if self._cases.exists(original):
                return f"Case {original} has come back. Settle it there, and dismiss this one."
            if why := beyond_the_debt(self.of(original), proposal):
                return why
        elif other := self.settled_under(case.id):
            return f"What this case owed was granted under case {other}, while this one was lost. Dismiss it."
        return conflict(self.unentered(case.id), proposal)

    def doubts(self, case: str, proposal: Proposal | None = None) -> list[Reason]:
        """What a person must know before this case acts: what it, or another on the same resources, may have done."""
        resources = {use.resource for action in (proposal.actions if proposal else ()) for use in action.uses}
        return doubts(case, [*self.unentered(case), *self.using(resources)], proposal)

    def attempt_at(self, case: str, action: Action, own: Sequence[Effect]) -> JournalLine | None:
        """`own` has the case's effects."""
        return earlier_attempt(self.of(case), action, own)

    def _joined(self, query: Select[object]) -> list[JournalLine]:
        joined: dict[str, JournalLine] = {}
        for body in self._sql.scalars(query.order_by(lost.c.seq)):
            line = JournalLine.model_validate(body)
            key = line.effect or line.model_dump_json()
            joined[key] = joined[key].then(line) if key in joined else line
        return list(joined.values())
