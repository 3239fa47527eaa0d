"""What every step of aftercare needs of its case."""

from collections.abc import Iterator
from contextlib import contextmanager

from membrane.bootstrap import Services
from membrane.checkpoints.database import Transaction
from membrane.checkpoints.review import Review
from membrane.errors import DecisionError
from membrane.policy.gaps import has_given
from membrane.policy.refund.letters import SEND_MAIL, Letters
from membrane.policy.refund.story import CaseRecord
from membrane.state.case import Status
from membrane.tools.refund.sequels import is_sending, locked_record


def letters_of(services: Services, case_id: str) -> Letters | None:
    """None unless the case is of a graph that deals with orders."""
    from membrane.nodes.refund.lanes import last_read, letters_for

    with services.db.read() as tx:
        case = tx.cases.get(case_id)
    definition = services.definition(case.graph) if case.graph in services.graphs else None
    if definition is None or SEND_MAIL not in definition.executor.tools:
        return None
    file = definition.file(case)
    return letters_for(file, file.requests, services.templates(case.graph), last_read(file))


@contextmanager
def changing(review: Review) -> Iterator[tuple[Transaction, CaseRecord]]:
    """The locked case, while none of its actions is on its way to a provider."""
    with review.deciding(*Status) as (tx, case):
        if is_sending(record := locked_record(tx, case)):
            raise DecisionError(f"Case {case.id} is paying or sending something just now. Try again in a moment.")
        if tx.lost.is_unreconciled or any(map(has_given, tx.lost.unentered(case.id))):
            raise DecisionError(f"The database may have lost what case {case.id} has done. See `membrane reconcile`.")
        yield tx, record
