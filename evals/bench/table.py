"""The rows of the table.

A goal is what the project aims for. A limit is a little worse than what has been reached, and the benchmark fails
beyond it. Where a goal is met and no limit is given, the goal is the limit.
"""

from dataclasses import dataclass

HEAD = f"| Measure | Membrane | Baseline | Ratio | Goal | Limit |\n{'| --- ' * 6}|"


@dataclass(frozen=True)
class Row:
    """One with neither a goal nor a limit is only shown. They apply to `count`, or else to `ratio`."""

    measure: str
    membrane: str
    baseline: str = ""
    ratio: float | None = None
    goal: float | None = None
    limit: float | None = None
    count: int | None = None
    more_is_better: bool = False

    @property
    def has_regressed(self):
        return self._bound is not None and not self._is_within(self._bound)

    @property
    def _bound(self):
        return self.goal if self.limit is None else self.limit

    def _is_within(self, bound):
        figure = self.ratio if self.count is None else self.count
        return figure >= bound if self.more_is_better else figure <= bound

    def __str__(self):
        ratio, goal, limit = "" if self.ratio is None else f"{self.ratio:.2f}", "", ""
        sign = "≥" if self.more_is_better else "≤"
        if self.goal is not None:
            goal = f"{sign} {self.goal}, {'met' if self._is_within(self.goal) else '**missed**'}"
        if self._bound is not None:
            limit = f"{self._bound}, **regressed**" if self.has_regressed else str(self._bound)
        return f"| {' | '.join([self.measure, self.membrane, self.baseline, ratio, goal, limit])} |"


def versus(measure, membrane, baseline, form, goal=None, limit=None):
    return Row(measure, form.format(membrane), form.format(baseline), membrane / baseline, goal, limit)


def versus_each(measure, figures, form, goal, limit=None):
    """The goal is held against the agent that does the same job. The two that know only refunds are shown under it."""
    membrane, same_job, agent, lean = figures
    return [
        versus(measure, membrane, same_job, form, goal, limit),
        versus("… against the refund agent", membrane, agent, form),
        versus("… against the lean agent", membrane, lean, form),
    ]


def versus_itself(measure, large, small, form, goal, limit=None):
    return Row(measure, f"{form.format(large)} against {form.format(small)}", "", large / small, goal, limit)
