"""Proposals and their grants. Neither is ever changed: a case only moves on to a newer proposal."""

from typing import NamedTuple

from sqlalchemy import and_, bindparam, func, insert, select

from membrane.checkpoints.session import Rows
from membrane.checkpoints.tables import grants, proposals
from membrane.state.case import CaseRow
from membrane.state.proposal import Grant, Proposal

_WITH_GRANTS = select(*proposals.c["body", "first_digest"], *grants.c["digest", "kind", "by"]).outerjoin_from(
    proposals, grants, and_(grants.c.case == proposals.c.case, grants.c.proposal == proposals.c.number)
)
_OF = _WITH_GRANTS.where(proposals.c.case == bindparam("case")).order_by(proposals.c.number)
_COUNT = select(func.count()).where(proposals.c.case == bindparam("case"))


class Proposed(NamedTuple):
    proposal: Proposal
    grant: Grant | None


class Granted(NamedTuple):
    proposal: Proposal
    grant: Grant


class Proposals(Rows):
    def of(self, case: str) -> list[Proposed]:
        """Oldest first, so that proposal number 1 is at index 0."""
        rows = self._sql.execute(_OF, {"case": case})
        return [
            Proposed(
                Proposal.stored(row.body, row.first_digest),
                Grant(digest=row.digest, kind=row.kind, by=row.by) if row.kind else None,
            )
            for row in rows
        ]

    def current(self, case: CaseRow) -> Proposed | None:
        return self.of(case.id)[case.proposal - 1] if case.proposal else None

    def granted(self, case: CaseRow) -> Granted | None:
        """The current proposal, if a grant names exactly its digest."""
        proposal, grant = self.current(case) or (None, None)
        return Granted(proposal, grant) if proposal and grant and grant.digest == proposal.digest else None

    def add(self, case: CaseRow, proposal: Proposal) -> int:
        number = 1 + (self._sql.scalar(_COUNT, {"case": case.id}) or 0)
        self._sql.execute(insert(proposals), {"case": case.id, "number": number, "body": proposal.plain()})
        text = f"Proposed to end as {proposal.outcome}. {proposal.reason.text}"
        self._note(case.id, "proposal", text, number=number, digest=proposal.digest)
        return number

    def grant(self, case: CaseRow, grant: Grant) -> None:
        row = {"case": case.id, "proposal": case.proposal, "created_at": self._now, **grant.plain()}
        self._sql.execute(insert(grants), row)
        self._note(case.id, "grant", f"Granted by {grant.by}.", **grant.plain())
