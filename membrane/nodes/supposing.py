"""A preview runs the graph on rows that have not been stored. They stand in for the real ones meanwhile."""

from contextvars import ContextVar
from typing import NamedTuple

from membrane.state.case import CaseRow
from membrane.state.request import Request


class Supposed(NamedTuple):
    """A case as it would be after a request or a decision that has not been stored."""

    case: CaseRow
    requests: list[Request]


SUPPOSED: ContextVar[Supposed | None] = ContextVar("supposed", default=None)


def supposed(case: object) -> Supposed | None:
    """What stands in for that case's rows while its outcome is being foreseen."""
    return found if (found := SUPPOSED.get()) and found.case.id == case else None
