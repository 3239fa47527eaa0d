from membrane.state.base import Frozen, Text
from membrane.state.chart_review.chart import Chart, Finding
from membrane.state.chart_review.review import Candidate
from membrane.state.graph import State


class ModelsReview(Frozen):
    """What the model claims, and how far it came."""

    parts: int = 0
    read: int = 0
    gaps: tuple[Text, ...] = ()
    outage: Text | None = None
    claims: tuple[Candidate, ...] = ()


class ReviewState(State):
    chart: Chart | None = None  # None once people have judged the findings.
    ruled: tuple[Finding, ...] = ()
    reading: ModelsReview = ModelsReview()
