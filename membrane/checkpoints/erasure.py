"""Forgetting. What stays is what stops a second payment: each request's digests, the ledger, and its reservations."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import String, cast, delete, or_, select, update

from membrane.checkpoints import tables as t
from membrane.checkpoints.cases import ALL
from membrane.checkpoints.search import Search
from membrane.checkpoints.session import Rows
from membrane.state.base import Json, Reason, canonical, digest
from membrane.state.case import CLOSED, CaseRow
from membrane.state.proposal import Action
from membrane.state.request import ERASED_ID, Request

ERASED = Reason(code="forgotten", text="Its text was erased at the person's request.")

_OF_THE_SHELL = {"clause", "suggestions", "child"}  # A case's other public fields may be about the person.


class Erasure(Rows):
    def with_old_threads(self, before: datetime) -> list[CaseRow]:
        query = ALL.where(t.cases.c.status.in_(CLOSED), t.cases.c.updated_at < before, t.cases.c.thread.is_not(None))
        return [CaseRow(**row) for row in self._sql.execute(query).mappings()]

    def cases_about(self, email: str) -> list[CaseRow]:
        """Their own, and any other in which a request, a proposal or a mail names their address."""
        quoted = canonical(email).decode()
        named = [
            t.cases.c.id.in_(select(body.table.c.case).where(cast(body, String).contains(quoted, autoescape=True)))
            for body in (t.requests.c.body, t.proposals.c.body, t.effects.c.action)
        ]
        query = ALL.where(or_(t.cases.c.sender == email, *named)).order_by(t.cases.c.seq)
        return [CaseRow(**row) for row in self._sql.execute(query).mappings()]

    def erase(self, case: CaseRow, keep: Collection[str]) -> None:
        """The case must be locked. `keep` names the public fields, and the arguments of payments, that stay."""
        own = select(t.requests.c.seq).where(t.requests.c.case == case.id)
        self._sql.execute(delete(t.photos).where(t.photos.c.request.in_(own)))
        blank = Request(id=ERASED_ID, sender="", channel="form", verified=False, received_at=case.created_at, text="")
        self._sql.execute(update(t.requests).where(t.requests.c.case == case.id).values(body=blank.plain()))
        for table in (t.verdicts, t.turns, t.grants, t.proposals, t.events, t.labels):
            self._sql.execute(delete(table).where(table.c.case == case.id))
        for row in self._sql.execute(select(*t.effects.c["id", "action"]).where(t.effects.c.case == case.id)).all():
            action = Action(**row.action)
            args = {name: value if name in keep else "" for name, value in action.args.items()}
            words: Json = {"text": action.name, "tells": {}, "sequel": "", "late": {}, "when": None}
            kept = action.model_copy(update={**words, "args": args if action.money else {}})
            effect = update(t.effects).where(t.effects.c.id == row.id)
            self._sql.execute(effect.values(action=kept.plain(), detail="", result=None))
            if not action.money:
                self._sql.execute(effect.values(check_at=None))
        nothing: Json = {"whose": "", "thread": "", "origin": {}, "kept": None, "result": None, "expires_at": None}
        call = update(t.tool_calls).where(t.tool_calls.c.case == case.id)
        self._sql.execute(call.values({**nothing, "is_open": False, "is_watched": False}))
        gone: Json = {
            "sender": "",
            "words": "",
            "request_id": digest(case.request_id),
            "answer": None,
            "thread": None,
            "other_threads": [],
        }
        gone |= {"proposal": None, "digest": None, "indexed": False, "waits_for": None}
        gone["about"] = {name: value for name, value in case.about.items() if name in {*_OF_THE_SHELL, *keep}}
        # With a referral, the case goes straight to a person should its refund ever fail.
        reasons = {"reason": ERASED.plain(), "referral": ERASED.plain(), "revision": case.revision + 1}
        self._sql.execute(update(t.cases).where(t.cases.c.id == case.id).values({**gone, **reasons}))
        Search(self._session).erase(case.id)
        self._note(case.id, "erasure", ERASED.text)
        self._session.log(kind="erasure", case=case.id)
