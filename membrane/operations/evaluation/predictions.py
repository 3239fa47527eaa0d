"""The file with a label and a score for each test row."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

from membrane.operations.evaluation.figures import decide
from membrane.operations.evaluation.guesses import Guess
from membrane.reports.refund.payouts import inert

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")  # A label such as -1 is no formula, and has to match the test file's.


def write_predictions(file: TextIO, guesses: Iterable[Guess], unknown: str | None) -> None:
    """No threshold is applied, so that the reader can try any."""
    writer = csv.writer(file)
    writer.writerow(("predicted", "score"))
    for guess in guesses:
        label = decide(guess, unknown) or ""
        score = "" if guess.score is None else f"{guess.score:.4f}"
        writer.writerow((label if _NUMBER.fullmatch(label) else inert(label), score))
