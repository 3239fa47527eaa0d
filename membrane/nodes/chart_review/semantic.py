"""Stage 3: a chat model reads the record, part by part. Whatever goes wrong here, the rules' findings go on."""

import math

from membrane.errors import ConfigError, Outage
from membrane.nodes.judge import ask_within, taught
from membrane.nodes.run import Run
from membrane.policy.chart_review.review import questions
from membrane.policy.chart_review.review.binding import of_claim
from membrane.policy.chart_review.review.parts import Part, parts
from membrane.state.base import Reason
from membrane.state.chart_review.chart import Chart
from membrane.state.chart_review.graph import ModelsReview, ReviewState
from membrane.state.chart_review.review import Candidate
from membrane.state.graph import Update
from membrane.state.settings import Budget
from membrane.state.verdict import Question, Verdict

DOWN = "The model could not be reached, so its review is not whole."


def semantic(run: Run[ReviewState]) -> Update:
    if not run.has_chat_model:
        return {"reading": None}
    text, chart = run.requests[0].text, run.state.chart
    assert chart
    reader = _Reader(run, text)
    all_parts = parts(text, chart, run.settings.chart_review.part_characters)
    outage = None
    try:
        reader.read(all_parts)
        reader.check(chart)
    except (Outage, ConfigError) as error:
        run.note("setback", outage := str(error), reason="outage")
        reader.gaps.append(DOWN)
    gaps, claims = tuple(reader.gaps), tuple(reader.claims)
    return {
        "reading": ModelsReview(parts=len(all_parts), read=reader.parts_read, gaps=gaps, outage=outage, claims=claims)
    }


class _Reader:
    """Keeps what has been said so far, since an outage may end the reading at any call."""

    def __init__(self, run: Run[ReviewState], text: str) -> None:
        self._run, self._text = run, text
        self._budget = Budget(**dict(run.settings.chart_review.budget), seconds=math.inf)
        self.claims: list[Candidate] = []
        self.gaps: list[str] = []
        self.parts_read = 0

    def read(self, all_parts: list[Part]) -> None:
        most = self._budget.steps - 1  # One call is kept for the self-check.
        for number, part in enumerate(all_parts, 1):
            name = f"part {number} of {len(all_parts)}" if len(all_parts) > 1 else "the record"
            if number > most:
                self.gaps.append(f"The model stopped before {name}, at its budget of {self._budget.steps} steps.")
                return
            said = self._ask(taught(self._run, questions.to_read(self._text, part, number, len(all_parts))))
            if isinstance(said, Reason):
                self.gaps.append(f"The model stopped before {name}. {said.text}")
                return
            if said.failure:
                self.gaps.append(f"The model's review of {name} failed. {said.failure.text}")
            elif said.label == "unknown":
                self.gaps.append(f"The model could not tell whether {name} has a fault.")
            else:
                self.claims += questions.candidates(said, part)
                self.parts_read += 1

    def check(self, chart: Chart) -> None:
        """Only findings that will bind are worth asking about. If the check fails, they all stand."""
        bound = {at: found for at, claim in enumerate(self.claims) if (found := of_claim(self._text, chart, claim))}
        checked = list(bound)[: questions.MOST_CHECKED]
        if not (checked and self._run.settings.chart_review.self_check):
            return
        said = self._ask(questions.to_check(self._text, [bound[at] for at in checked]))
        if failure := said if isinstance(said, Reason) else said.failure:
            self.gaps.append(f"The model's findings have had no self-check. {failure.text}")
        elif isinstance(said, Verdict):
            self.claims = questions.withdrawn(self.claims, checked, said.output or {})

    def _ask(self, question: Question) -> Verdict | Reason:
        return ask_within(self._run, self._budget, [question])[0]
