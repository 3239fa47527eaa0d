"""Commands that measure."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from membrane.cli.files import check_writable, writing
from membrane.cli.options import AsJson, HomeOption, hand_down_home
from membrane.cli.output import say, table, warn
from membrane.home import CONFIG, Home

if TYPE_CHECKING:
    from membrane.operations.evaluation.figures import Figures

app = typer.Typer(help="Measure a judge before you trust it.", callback=hand_down_home, no_args_is_help=True)

_CONFUSIONS = 10
_NO_SCORE = "no score"


@app.command()
def judge(
    train: Annotated[Path, typer.Argument(help="A CSV file with text and label columns, to learn from.")],
    test: Annotated[Path, typer.Argument(help="Another, to measure on.")],
    unknown_label: Annotated[str | None, typer.Option(metavar="L", help="The label that means out of scope.")] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write predicted and score for each test row, as CSV.")
    ] = None,
    as_json: AsJson = False,
    home: HomeOption = None,
) -> None:
    """Measure the configured judge on labelled messages, beside a keyword baseline. It needs no home."""
    from membrane.operations.evaluation.cautions import cautions
    from membrane.operations.evaluation.figures import measure
    from membrane.operations.evaluation.judging import configured
    from membrane.operations.evaluation.keywords import Keywords
    from membrane.operations.evaluation.labelled import read_labelled
    from membrane.operations.evaluation.predictions import write_predictions

    has_home = home or os.environ.get("MEMBRANE_HOME") or Path(CONFIG).exists()
    learner = configured(Home.open(home, os.environ) if has_home else None, os.environ)
    unknown = " ".join((unknown_label or "").split()) or None
    taught, tested = read_labelled(train), read_labelled(test, gaps=True)
    if predictions:
        check_writable(predictions, (train, test))
    notes = list(cautions(taught, tested, unknown))
    if not learner.scores:
        notes.append("A chat model gives no score, so it has no thresholds. It is asked once for each test row.")
    for note in notes:
        warn(note)
    warn(f"Measuring {learner.name}: {len(taught):,} training rows, {len(tested):,} test rows.")

    figures, guesses = measure(learner, taught, tested, unknown, warn)
    baseline, _ = measure(Keywords(), taught, tested, unknown)
    if as_json:
        files = {"train_rows": len(taught), "test_rows": len(tested), "unknown_label": unknown, "notes": notes}
        print(json.dumps(files | figures.model_dump() | {"baseline": baseline.model_dump()}))
    else:
        _print(figures, baseline, unknown)
    if predictions:
        with writing(predictions) as file:
            write_predictions(file, guesses, unknown)


def _print(figures: "Figures", baseline: "Figures", unknown: str | None) -> None:
    ours, theirs = dict(_lines(figures, unknown)), dict(_lines(baseline, unknown))
    table(("", figures.name, "Keywords"), ((name, ours.get(name, _NO_SCORE), cell) for name, cell in theirs.items()))
    say("\nBrackets hold 95% intervals. Thresholds were set on held-out training rows.")
    if baseline.best_step:
        say("The best step of 0.1 alone was chosen on the test rows, as papers do, so it flatters.")
    if figures.confusions:
        say(f"\nThe commonest confusions of {figures.name}")
        commonest = figures.confusions[:_CONFUSIONS]
        table(("Label", "Predicted", "Rows"), ((c.label, c.predicted or "(none)", str(c.count)) for c in commonest))


def _lines(figures: "Figures", unknown: str | None) -> Iterator[tuple[str, str]]:
    yield "Accuracy", str(figures.accuracy)
    if unknown:
        if figures.threshold is not None:
            yield "  out of scope under", f"{figures.threshold:.4f}"
        yield "  in scope, first choice", str(figures.in_scope)
        yield "  out of scope, caught", str(figures.out_of_scope)
    if step := figures.best_step:
        yield "  at the best step of 0.1", f"{step.accuracy} at {step.threshold}"
    yield "Given a label", str(figures.answered.coverage)
    yield "  and right", str(figures.answered.precision)
    for each in figures.coverage:
        aim = f"{each.target:.0%}"
        yield f"Coverage at {aim} precision", "none" if each.threshold is None else str(each.coverage)
        yield f"  threshold for {aim}", "never reached" if each.threshold is None else f"{each.threshold:.4f}"
        yield f"  real precision for {aim}", str(each.precision)
    yield "Useless answers", ", ".join(f"{n:,} {code}" for code, n in figures.failures.items()) or "0"
    yield "Tokens", f"{figures.input_tokens:,} in, {figures.output_tokens:,} out"
    yield "Time", f"{figures.seconds_per_row * 1000:,.1f} ms a row, {figures.seconds_to_learn:,.1f} s to learn"
