"""What is kept of an agent's calls beside their cases: where each was made, for whom, and its result."""

from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python
from sqlalchemy import ColumnElement, Select, bindparam, exists, insert, or_, select, update

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import cases, events, tool_calls
from membrane.policy.calls import CALL
from membrane.state.base import Json, Reason, storable
from membrane.state.case import CLOSED, CaseRow, Event, Status
from membrane.state.proposal import UNDONE
from membrane.state.tool_calls import ANSWERED, ASKED, EXPIRED, CallRow

if TYPE_CHECKING:
    from membrane.checkpoints.database import Transaction

_C = tool_calls.c
_TO_HEAR = timedelta(days=1)  # That a call has expired.
_ALL = select(tool_calls)
_ONE = _ALL.where(_C.case == bindparam("key"))
_KNOWN_AS = _ALL.where(or_(_C.identity == bindparam("identity"), _C.identity.is_(None) & (_C.case == bindparam("key"))))
_IS_OPEN = (_C.thread == bindparam("thread")) & (_C.is_open == True)  # noqa: E712  SQLite's index needs the "=".
_AS_ASKED = select(cases.c.seq).where(cases.c.id == _C.case).scalar_subquery()  # Which is the order to run them in.
_OPEN = _ALL.where(_IS_OPEN | (_C.case == bindparam("key"))).order_by(_AS_ASKED)
_OF_MESSAGE = (_C.thread == bindparam("thread"), _C.message == bindparam("message"))
_QUESTIONS = (
    select(events.c.case, *events.c["at", "kind", "text", "data"])
    .where(events.c.case.in_(select(_C.case).where(*_OF_MESSAGE)), events.c.kind.in_([ASKED, ANSWERED]))
    .order_by(events.c.seq)
)
_ANY_RESULT = select(exists().where(_C.thread == bindparam("thread"), _C.result.is_not(None)))
_ADD, _CHANGE = insert(tool_calls), update(tool_calls).where(_C.case == bindparam("key"))


class ToolCalls(Rows):
    def get(self, case: str) -> CallRow | None:
        return next(iter(self._rows(_ONE, key=case)), None)

    def known_as(self, identity: str, former_id: str) -> CallRow | None:
        """A call that was stored with no identity is known only by the id that its case was given then."""
        rows = self._rows(_KNOWN_AS, identity=identity, key=former_id)
        return min(rows, key=lambda row: row.identity is None, default=None)

    def open_on(self, thread: str, *, besides: str = "") -> list[CallRow]:
        """With the call of the case `besides`, even if that is closed."""
        return self._rows(_OPEN, thread=storable(thread), key=besides)

    def of_message(self, thread: str, message: str) -> list[CallRow]:
        return self._rows(_ALL.where(*_OF_MESSAGE), thread=storable(thread), message=storable(message))

    def of_thread(self, thread: str) -> list[CallRow]:
        return self._where(_C.thread == storable(thread))

    def watched(self) -> list[CallRow]:
        return self._rows(_ALL.where(_C.is_watched == True).order_by(_AS_ASKED))  # noqa: E712

    def past_their_time(self) -> list[CallRow]:
        """Those that are to expire, and those whose requester's values are to be erased."""
        is_open = select(cases.c.id).where(cases.c.id == _C.case, cases.c.status.not_in(CLOSED)).exists()
        return self._where((_C.expires_at <= self._now) & (is_open | (_C.expires_at <= self._now - _TO_HEAR)))

    def has_a_result(self, thread: str) -> bool:
        return bool(self._sql.scalar(_ANY_RESULT, {"thread": storable(thread)}))

    def questions(self, row: CallRow) -> list[tuple[str, Event]]:
        """Each pause for a call of the same message, and each answer that has been used up, with its case."""
        found = self._sql.execute(_QUESTIONS, {"thread": row.thread, "message": row.message})
        return [(each.case, Event(at=each.at, kind=each.kind, text=each.text, data=each.data)) for each in found]

    def add(self, row: CallRow) -> None:
        self._sql.execute(_ADD, {**dict(row), "origin": row.origin.plain()})

    def change(self, row: CallRow, **fields: Any) -> CallRow:
        columns: Json = {name: to_jsonable_python(v) if name == "origin" else v for name, v in fields.items()}
        self._sql.execute(_CHANGE, {"key": row.case, **columns})
        return row.model_copy(update=fields)

    def _where(self, test: ColumnElement[bool]) -> list[CallRow]:
        return self._rows(_ALL.where(test).order_by(_C.expires_at))

    def _rows(self, query: Select[Any], **values: object) -> list[CallRow]:
        return [CallRow(**row) for row in self._sql.execute(query, values).mappings()]


def has_yet_to_run(tx: "Transaction", case: CaseRow) -> bool:
    """Whether it still may run, and nothing of it has happened."""
    if case.status in CLOSED or (case.answer and case.answer.rejects):
        return False
    if any(effect.state not in UNDONE for effect in tx.ledger.of(case.id)):
        return False
    once = tx.cases.last_event(case.id, CALL)  # Tier 1 has no row in the ledger.
    return not (once and ("value" in once.data or once.data.get("begun")))


def call_off(tx: "Transaction", name: str, why: Reason) -> CaseRow:
    """Closes the case, and withdraws any approval, if its call has yet to run."""
    case = tx.cases.get(name, lock=True)
    if not has_yet_to_run(tx, case):
        return case
    return tx.cases.set_status(tx.cases.decide_anew(case), Status.IGNORED, why)


def expire(tx: "Transaction", row: CallRow) -> CaseRow:
    """Its time has come. Its requester's values stay a while longer, so that their turn can go on as theirs."""
    case = call_off(tx, row.case, EXPIRED)
    if row.expires_at and row.expires_at <= tx.now - _TO_HEAR:
        tx.tool_calls.change(row, expires_at=None, kept=None)
    return case
