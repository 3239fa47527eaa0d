"""Case rows, with each case's verdicts and events."""

import secrets
from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Select, and_, bindparam, delete, func, insert, select

from membrane.checkpoints.row_cache import Unsaved
from membrane.checkpoints.session import Rows, case_columns
from membrane.checkpoints.tables import cases, effects, events, reservations, verdicts
from membrane.errors import UnknownCase
from membrane.policy.arrival import is_filtered
from membrane.policy.gaps import arrival_of
from membrane.policy.permission import mails_to
from membrane.state.base import Json, Reason, storable, values_in
from membrane.state.case import AT_THE_GATE, CLOSED, Autonomy, CaseRow, Event, Status, WaitsFor
from membrane.state.request import Request
from membrane.state.ruling import RULING, Outcome, Ruling
from membrane.state.verdict import Verdict

ALL: Select[Any] = select(*(cases.c[name] for name in CaseRow.model_fields))
_ONE = ALL.where(cases.c.id == bindparam("id"))
_LOCKED = _ONE.with_for_update(key_share=True)  # FOR NO KEY UPDATE lets others go on adding events.
_ADD = insert(cases)
_EVENTS = (
    select(*events.c["at", "kind", "text", "data"]).where(events.c.case == bindparam("case")).order_by(events.c.seq)
)
_WROTE_TO = select(effects.c.case).join(reservations).where(reservations.c.resource == bindparam("mails"))
_SENT = select(cases.c.id).where(cases.c.sender == bindparam("address"))
_DEALING = ALL.where(cases.c.id.in_(_SENT.union(_WROTE_TO))).order_by(cases.c.seq.desc()).limit(bindparam("most"))
_IS_OPEN = and_(*(cases.c.status != status for status in sorted(CLOSED)))
_STILL_DEALING = _DEALING.where(_IS_OPEN)
_VERDICT = select(verdicts.c.body).where(verdicts.c.case == bindparam("case"), verdicts.c.question == bindparam("key"))
_RUNNABLE = Reason(code="queued", text="Waiting to be run. If this lasts, run `membrane sweep`.")
_WOKEN: Json = {"status": Status.RUNNING, "reason": _RUNNABLE, "setbacks": 0}
_SHORTEST_PREFIX = 4
_WORDS = 2000


class Cases(Rows):
    def get(self, case: str, *, lock: bool = False) -> CaseRow:
        """With `lock`, nothing else changes the case, its proposal or its effects until the commit."""
        session, cache = self._session, self._session.cache_of(case)
        if cache and cache.row and (session.has_added_it or not session.writes):
            return cache.row
        session.flush()
        found = self._sql.execute(_LOCKED if lock else _ONE, {"id": storable(case)}).mappings().first()
        if found is None:
            raise UnknownCase(f"There is no case {case!r}. `membrane cases` lists them.")
        row = CaseRow(**found)
        if cache:
            cache.see(row)
            session.has_locked_effects = lock and row.has_never_proposed
        return self._with(cache.unsaved, row) if lock and cache and cache.unsaved else row

    def _with(self, unsaved: Unsaved, case: CaseRow) -> CaseRow:
        saved_already, self._session.saved_the_unsaved = self._session.saved_the_unsaved, True
        if saved_already or (case.status, case.revision) != (Status.RUNNING, unsaved.revision):
            return case
        for note in unsaved.notes:
            self._note(note.case, note.kind, note.text, **note.data)
        # Once there is a proposal, the public fields are its own.
        fields = {name: value for name, value in unsaved.fields.items() if name != "about" or not case.proposal}
        if "thread" in fields and case.thread:  # Another run has named its thread meanwhile.
            del fields["thread"]
        return self.change(case, **fields) if fields else case

    def exists(self, case: str) -> bool:
        return self._sql.scalar(select(cases.c.id).where(cases.c.id == case)) is not None

    def find(self, typed: str) -> CaseRow:
        """By its id, the start of its id, or its request's id."""
        typed = storable(typed.strip())
        start = typed.lower()
        tests = [cases.c.id == start, cases.c.request_id == typed.strip("<>")]
        if len(start) >= _SHORTEST_PREFIX:
            tests.append(cases.c.id.startswith(start, autoescape=True))
        for test in tests:
            found = self._sql.scalars(select(cases.c.id).where(test).limit(5)).all()
            if len(found) > 1:
                raise UnknownCase(f"{typed!r} fits several cases. Name one of: {', '.join(found)}.")
            if found:
                return self.get(found[0])
        return self.get(typed)

    def page(self, statuses: Collection[Status] | None, *, after: str | None, size: int) -> list[CaseRow]:
        """In order of arrival."""
        query = ALL.order_by(cases.c.seq).limit(size)
        if statuses is not None:
            query = query.where(cases.c.status.in_(statuses))
        if after:
            query = query.where(cases.c.seq > self._sql.scalar(select(cases.c.seq).where(cases.c.id == after)))
        return [CaseRow(**row) for row in self._sql.execute(query).mappings()]

    def of_sender(self, sender: str, *, most: int) -> list[CaseRow]:
        """Newest first."""
        query = ALL.where(cases.c.sender == sender).order_by(cases.c.seq.desc()).limit(most)
        return [CaseRow(**row) for row in self._sql.execute(query).mappings()]

    def dealing_with(self, address: str, *, most: int, only_open: bool) -> list[CaseRow]:
        """Those that it sent, or that have written to it, newest first."""
        asked = {"address": address, "mails": mails_to(address), "most": most}
        found = self._sql.execute(_STILL_DEALING if only_open else _DEALING, asked)
        return [CaseRow(**row) for row in found.mappings()]

    def runnable(self) -> list[str]:
        """Those with the fewest setbacks first, so that an outage wears them all down evenly."""
        running = select(cases.c.id).where(cases.c.status == Status.RUNNING)
        return list(self._sql.scalars(running.order_by(cases.c.setbacks, cases.c.seq)))

    def past_their_deadline(self) -> list[str]:
        late = select(cases.c.id).where(cases.c.status == Status.WAITING, cases.c.due_at <= self._now)
        return list(self._sql.scalars(late.order_by(cases.c.seq)))

    def awaiting_returns(self) -> list[str]:
        """Those whose next date has come, or has yet to be worked out."""
        is_due = cases.c.due_at.is_(None) | (cases.c.due_at <= self._now)
        return list(self._sql.scalars(select(cases.c.id).where(cases.c.status == Status.AWAITING_RETURN, is_due)))

    def count(self, statuses: Collection[Status]) -> int:
        return self._sql.scalar(select(func.count()).where(cases.c.status.in_(statuses))) or 0

    def add(
        self,
        case: str,
        graph: str,
        request: Request,
        *,
        autonomy: Autonomy,
        opened_from: CaseRow | None = None,
        **fields: Any,
    ) -> CaseRow:
        """One that is `opened_from` another is for what was said before, and is no new word of its sender's."""
        row = self.draft(case, graph, request, autonomy=autonomy, **fields)
        self._sql.execute(_ADD, case_columns(dict(row)))
        self._session.log(kind="request", case=case, **arrival_of(request, graph, opened_from))
        if cache := self._session.cache_of(case):
            cache.see(row)
            self._session.has_added_it = self._session.has_locked_effects = True
        return row

    def graphs_among(self, names: Iterable[str]) -> list[str]:
        """Those that have one of the latest 5,000 cases."""
        latest = select(cases.c.graph).order_by(cases.c.seq.desc()).limit(5000).subquery()
        used = set(self._sql.scalars(select(latest.c.graph).distinct()))
        return [name for name in names if name in used]

    def draft(self, case: str, graph: str, request: Request, *, autonomy: Autonomy, **fields: Any) -> CaseRow:
        """A new case's row, which is not stored."""
        row = {
            "id": case,
            "graph": graph,
            "sender": request.sender,
            "request_id": request.id,
            "autonomy": autonomy,
            "secret": secrets.token_hex(16),
            "revision": 0,
            "status": Status.RUNNING,
            "reason": _RUNNABLE,
            "about": request.about,
            "confirmed": (),
            "other_threads": (),
            "setbacks": 0,
            "words": " ".join(f"{request.subject} {request.text}".split() or values_in(request.fields))[:_WORDS],
            "priority": 1,
            "alerts": 0,
            "intervened": False,
            "steps": 0,
            "budgets": 1,
            "created_at": self._now,
            "updated_at": self._now,
        }
        return CaseRow.model_validate(dict.fromkeys(CaseRow.model_fields) | row | fields)

    def change(self, case: CaseRow, **fields: Any) -> CaseRow:
        """`case` must have been read with `lock` in this transaction."""
        fields["updated_at"] = self._now
        self._session.changes.setdefault(case.id, {}).update(fields)
        if (cache := self._session.cache_of(case.id)) and cache.row:
            cache.row = cache.row.model_copy(update=fields)
        return case.model_copy(update=fields)

    def set_status(self, case: CaseRow, status: Status, reason: Reason, **fields: Any) -> CaseRow:
        if (status, reason) != (case.status, case.reason):
            self._note(case.id, "status", f"{status}: {reason.text}", status=status, reason=reason.code)
        whom = _awaited(case, status, reason)
        asked_again = whom == "customer" and status is not case.status
        if status is not Status.RUNNING and (whom != case.waits_for or asked_again):
            fields |= {"waits_for": whom, "waiting_since": whom and self._now, "alerts": 0}
            fields |= {"taken_by": None, "snoozed_until": None}
            fields["intervened"] = case.intervened or whom == "person"
        if whom == "person":
            fields["priority"] = int(not fields.get("about", case.about).get("flags"))
        return self.change(case, status=status, reason=reason, **fields)

    def wake(self, case: CaseRow, **fields: Any) -> CaseRow:
        """Marks the case for the next run, in the transaction of whatever gave it more to do."""
        return self.change(case, **_WOKEN | fields)

    def decide_anew(self, case: CaseRow, **fields: Any) -> CaseRow:
        """Withdraws the proposal, and with it any grant. Graph state from before is a what-if from now on."""
        if case.digest and case.status is not Status.NEEDS_INFO:
            self._session.log(kind="withdrawal", case=case.id, proposal=case.digest)
        return self.change(case, **_reopening(case) | fields)

    @staticmethod
    def as_decided_anew(case: CaseRow, **fields: Any) -> CaseRow:
        """The row that `decide_anew` would leave. It is not stored."""
        return case.model_copy(update=_reopening(case) | fields)

    def set_back(self, case: CaseRow, reason: Reason, *, retries: int) -> CaseRow:
        """Counts one failed run. Past `retries`, the case stops running and waits for a person."""
        self._note(case.id, "setback", reason.text, reason=reason.code)
        if case.setbacks < retries:
            return self.change(case, reason=reason, setbacks=case.setbacks + 1)
        text = f"Gave up after {case.setbacks + 1} tries. {reason.text}"
        return self.set_status(case, Status.NEEDS_REVIEW, Reason(code=reason.code, text=text))

    def note(self, case: str, kind: str, text: str, /, **data: object) -> None:
        self._note(case, kind, text, **data)

    def rule(self, case: CaseRow, decision: Outcome, *, requests: int) -> None:
        ruling = Ruling.of(case, decision, requests).model_dump(mode="json", exclude_defaults=True)
        self._note(case.id, RULING, f"The graph came to: {decision}.", **ruling)

    def events(self, case: str) -> list[Event]:
        self._session.flush()
        return [Event(**row) for row in self._sql.execute(_EVENTS, {"case": case}).mappings()]

    def verdict(self, case: str, question: str) -> Verdict | None:
        body = self._sql.scalar(_VERDICT, {"case": case, "key": question})
        return Verdict(**body) if body else None

    def last_event(self, case: str, kind: str) -> Event | None:
        return next((event for event in reversed(self.events(case)) if event.kind == kind), None)

    def drop_failed_verdicts(self, case: str) -> None:
        """So that their questions are asked again. The case's events keep what was said."""
        for row in self._sql.execute(select(verdicts).where(verdicts.c.case == case)).all():
            if row.body.get("failure"):
                self._sql.execute(delete(verdicts).where(verdicts.c.case == case, verdicts.c.question == row.question))

    def add_verdict(self, case: str, question: str, verdict: Verdict) -> None:
        self._sql.execute(insert(verdicts), {"case": case, "question": question, "body": verdict.plain()})


def _awaited(case: CaseRow, status: Status, reason: Reason) -> WaitsFor | None:
    if status is Status.NEEDS_INFO:
        return "customer" if "@" in case.sender else "person"  # Staff who gave a task answer in the inbox.
    if is_filtered(status, reason):
        return "glance"
    return "person" if status in AT_THE_GATE else None


def _reopening(case: CaseRow) -> Json:
    return (
        _WOKEN
        | dict.fromkeys(("proposal", "digest", "money", "due_at", "snoozed_until"))
        | {"revision": case.revision + 1}
    )
