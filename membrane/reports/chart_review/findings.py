"""A case's findings, for any view of them."""

from membrane.state.case import Case
from membrane.state.chart_review.review import Bound


def findings_of(case: Case) -> list[Bound]:
    return [Bound(**found) for found in case.findings or ()]


def record_name(case: Case) -> str:
    """Its file and, for one of several in that file, its own name."""
    own = case.request.rpartition("@")[0] or case.request
    return " · ".join(filter(None, [case.source, "" if own in (case.source or "") else own]))
