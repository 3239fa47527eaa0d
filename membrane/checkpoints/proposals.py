"""Proposals and their grants. Neither is ever changed: a case only moves on to a newer proposal."""

from collections.abc import Sequence

from sqlalchemy import and_, bindparam, insert, select

from membrane.checkpoints.cases import Cases
from membrane.checkpoints.ledger import Ledger
from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import grants, proposals
from membrane.errors import DecisionError
from membrane.state.case import CaseRow
from membrane.state.proposal import UNDONE, Action, Effect, Grant, Granted, Proposal, Proposed

_WITH_GRANTS = select(*proposals.c["body", "first_digest"], *grants.c["digest", "kind", "by"]).outerjoin_from(
    proposals, grants, and_(grants.c.case == proposals.c.case, grants.c.proposal == proposals.c.number)
)
_OF = _WITH_GRANTS.where(proposals.c.case == bindparam("case")).order_by(proposals.c.number)
_ADD, _GRANT = insert(proposals), insert(grants)


class Proposals(Rows):
    def of(self, case: str) -> list[Proposed]:
        """Oldest first, so that proposal number 1 is at index 0."""
        cache = self._session.cache_of(case)
        if cache and cache.proposals is not None:
            return cache.proposals
        found = [
            Proposed(
                Proposal.stored(row.body, row.first_digest),
                Grant(digest=row.digest, kind=row.kind, by=row.by) if row.kind else None,
            )
            for row in self._sql.execute(_OF, {"case": case})
        ]
        if cache:
            cache.proposals = found
        return found

    def current(self, case: CaseRow) -> Proposed | None:
        return self.of(case.id)[case.proposal - 1] if case.proposal else None

    def current_of(self, rows: Sequence[CaseRow]) -> dict[str, Proposal]:
        """For a list of cases, in one statement."""
        numbers = {case.id: case.proposal for case in rows if case.proposal}
        found = self._sql.execute(select(proposals).where(proposals.c.case.in_(numbers)))
        return {
            row.case: Proposal.stored(row.body, row.first_digest) for row in found if row.number == numbers[row.case]
        }

    def granted(self, case: CaseRow) -> Granted | None:
        """The current proposal, if a grant names exactly its digest."""
        proposal, grant = self.current(case) or (None, None)
        return Granted(proposal, grant) if proposal and grant and grant.digest == proposal.digest else None

    def begun(self, case: CaseRow) -> list[Effect]:
        """What its current proposal, and any that this carries on, have done or may have."""
        current = self.current(case)
        first = current and (current.proposal.continues or case.proposal)
        effects = Ledger(self._session).of(case.id) if first else []
        return [effect for effect in effects if first and effect.proposal >= first and effect.state not in UNDONE]

    def add(self, case: CaseRow, proposal: Proposal) -> int:
        earlier, body = self.of(case.id), proposal.plain()
        number, stored = len(earlier) + 1, Proposal.stored(body, None)
        self._sql.execute(_ADD, {"case": case.id, "number": number, "body": body})
        if cache := self._session.cache_of(case.id):
            cache.proposals = [*earlier, Proposed(stored, None)]
        text = f"Proposed to end as {proposal.outcome}. {proposal.reason.text}"
        self._note(case.id, "proposal", text, number=number, digest=stored.digest)
        return number

    def carry_over(self, case: CaseRow, actions: Sequence[Action]) -> CaseRow:
        """Has the locked case go on with these actions, under the grant that it has."""
        granted = self.granted(case)
        assert granted
        changes = {"actions": tuple(actions), "continues": granted.proposal.continues or case.proposal}
        body, number = granted.proposal.model_copy(update=changes).plain(), len(self.of(case.id)) + 1
        proposal = Proposal.stored(body, None)
        if (now := proposal.money) and not ((before := granted.proposal.money) and now.minor <= before.minor):
            raise DecisionError(f"Case {case.id} was not granted {now}.")
        self._session.log(kind="withdrawal", case=case.id, proposal=case.digest)  # So no restore revives the old one.
        grant = granted.grant.plain() | {"digest": proposal.digest}
        self._sql.execute(_ADD, {"case": case.id, "number": number, "body": body})
        self._sql.execute(_GRANT, {"case": case.id, "proposal": number, "created_at": self._now, **grant})
        if cache := self._session.cache_of(case.id):
            cache.proposals = None
        return Cases(self._session).change(case, proposal=number, digest=proposal.digest)

    def grant(self, case: CaseRow, grant: Grant) -> None:
        """Of the case's current proposal, which is its last."""
        self._sql.execute(
            _GRANT, {"case": case.id, "proposal": case.proposal, "created_at": self._now, **grant.plain()}
        )
        if (cache := self._session.cache_of(case.id)) and cache.proposals:
            cache.proposals = [*cache.proposals[:-1], cache.proposals[-1]._replace(grant=grant)]
        self._note(case.id, "grant", f"Granted by {grant.by}.", **grant.plain())
