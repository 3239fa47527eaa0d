"""Thresholds on a score, set on training rows that were held out from learning."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from membrane.operations.evaluation.guesses import Learner
from membrane.operations.evaluation.labelled import Row
from membrane.state.base import digest

_FOLDS = 5
_ENOUGH = 2500  # Held-out rows, after which another round of learning isn't worth its time.
_ABOVE_ALL = 1.0001


class Trial(NamedTuple):
    score: float
    right: bool
    in_scope: bool


def hold_out(learner: Learner, rows: Sequence[Row], unknown: str | None) -> list[Trial]:
    """Cross-validates. If no row shows what `unknown` looks like, labels take turns to stand for it."""
    labels = sorted({row.label for row in rows}, key=digest)
    stand_ins = labels if unknown and unknown not in labels and len(labels) > 1 else []
    # By content, so that a repeated text is never both learnt and asked about.
    folds = [int(digest(row.text.casefold().split())[:8], 16) % _FOLDS for row in rows]
    trials: list[Trial] = []
    for fold in range(_FOLDS):
        absent = {unknown, *stand_ins[fold::_FOLDS]}
        asked = [row for row, at in zip(rows, folds, strict=True) if at == fold]
        learnt = [row for row, at in zip(rows, folds, strict=True) if at != fold]
        learnt = [row for row in learnt if row.label == unknown or row.label not in absent]
        if not asked or all(row.label == unknown for row in learnt):
            continue
        guesser = learner.learn(learnt, unknown)
        for text, label in asked:
            guess = guesser(text)
            if guess.label is not None:
                trials.append(Trial(guess.score or 0, guess.label == label, label not in absent))
        if len(trials) >= _ENOUGH:
            break
    return trials


def for_precision(trials: Sequence[Trial], percent: int) -> float | None:
    """The lowest at which that share was right, of enough rows for a single error to fit within it."""
    met = [
        score
        for score, answered, right, _ in _descending(trials)
        if right * 100 >= percent * answered and answered * (100 - percent) >= 100
    ]
    return min(met, default=None)


def for_scope(trials: Sequence[Trial]) -> float:
    """The one that gets most rows right, if a lower score means out of scope."""
    if all(trial.in_scope for trial in trials):
        return 0
    gains = [(right - strays, -score) for score, _, right, strays in _descending(trials)]
    return -max([(0, -_ABOVE_ALL), *gains])[1]


def _descending(trials: Sequence[Trial]) -> Iterator[tuple[float, int, int, int]]:
    """Each score, with how many rows reach it, how many of those are right, and how many are out of scope."""
    answered = right = strays = 0
    for score, tied in groupby(sorted(trials, reverse=True), key=lambda trial: trial.score):
        for trial in tied:
            answered, right, strays = answered + 1, right + trial.right, strays + (not trial.in_scope)
        yield score, answered, right, strays
