"""The rows of the table."""

from dataclasses import dataclass

HEAD = f"| Measure | Membrane | Baseline | Ratio | Target | Result |\n{'| --- ' * 6}|"


@dataclass(frozen=True)
class Row:
    """One with no target is only shown."""

    measure: str
    membrane: str
    baseline: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None

    def __str__(self):
        ratio = "" if self.ratio is None else f"{self.ratio:.3f}"
        result = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {' | '.join([self.measure, self.membrane, self.baseline, ratio, self.target, result])} |"


def versus(measure, membrane, baseline, form, most=None):
    return Row(measure, form.format(membrane), form.format(baseline), **_held(membrane / baseline, most))


def below(measure, membrane, baseline, form):
    return Row(measure, form.format(membrane), form.format(baseline), membrane / baseline, "< 1", membrane < baseline)


def versus_both(measure, figures, form, most):
    """The target is held against the stock agent. The lean one is always shown under it."""
    membrane, agent, lean = figures
    return [versus(measure, membrane, agent, form, most), versus("… against the lean agent", membrane, lean, form)]


def versus_itself(measure, large, small, form, most):
    return Row(measure, f"{form.format(large)} against {form.format(small)}", **_held(large / small, most))


def _held(ratio, most):
    return {"ratio": ratio} | ({"target": f"≤ {most}", "met": ratio <= most} if most else {})
