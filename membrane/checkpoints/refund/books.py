"""Reads finance's books out of the ledger. Only those of an erased case are stored, since its record is gone."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import or_, select

from membrane.checkpoints.database import Transaction
from membrane.checkpoints.refund.stories import record_of
from membrane.checkpoints.tables import cases
from membrane.policy.refund.bookings import CaseBooks, is_a_remedy
from membrane.policy.refund.continuations import awaited_deeds
from membrane.state.case import CLOSED, CaseRow
from membrane.state.refund.books import Booking, Kept

_KEPT = "books:{}"


def bookings_between(tx: Transaction, start: datetime, end: datetime) -> Iterator[Booking]:
    """What was given in that time, what was owed at its end, and what is still awaited of returns from before that."""
    may_count = or_(cases.c.updated_at >= start, cases.c.status.not_in(CLOSED))
    query = select(cases.c.id).where(may_count, cases.c.created_at < end)
    for case in map(tx.cases.get, tx.session.sql.scalars(query.order_by(cases.c.seq)).all()):
        is_awaiting = case.status not in CLOSED and case.proposal
        if not (is_awaiting or any(is_a_remedy(effect.action) for effect in tx.ledger.of(case.id))):
            continue
        books = _books_of(tx, case)
        yield from (each for each in books.given() if start <= each.at < end)
        yield from books.owed_at(end)
        yield from books.awaited(
            [d for d in awaited_deeds(record_of(tx, case)) if is_a_remedy(d)] if is_awaiting else ()
        )


def keep_the_books(tx: Transaction, case: CaseRow) -> None:
    """Before the case is erased."""
    if kept := _books_of(tx, case).to_keep():
        tx.home_values.set(_KEPT.format(case.id), {effect: each.plain() for effect, each in kept.items()})


def _books_of(tx: Transaction, case: CaseRow) -> CaseBooks:
    proposals = [proposal for proposal, _ in tx.proposals.of(case.id)]
    kept = {effect: Kept(**each) for effect, each in (tx.home_values.get(_KEPT.format(case.id)) or {}).items()}
    return CaseBooks(case, tx.ledger.of(case.id), tx.cases.events(case.id), proposals, kept)
