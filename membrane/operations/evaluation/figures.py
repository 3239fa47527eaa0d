"""How well something that learnt from one set of labelled rows does on another."""

import time
from collections import Counter
from collections.abc import Callable, Sequence

from membrane.errors import ConfigError
from membrane.operations.evaluation.guesses import Guess, Learner
from membrane.operations.evaluation.labelled import Row
from membrane.operations.evaluation.thresholds import for_precision, for_scope, hold_out
from membrane.reports.shares import Share
from membrane.state.base import Frozen

PRECISIONS = (95, 98, 99)

_PROGRESS = 10  # Seconds between two reports.

Marked = Sequence[tuple[str, Guess]]


class Coverage(Frozen):
    target: float | None  # The precision that was aimed at. None for all that gets a label.
    threshold: float | None  # None if the held-out rows never reached the target.
    coverage: Share  # Of all rows, those that get a label in scope.
    precision: Share  # Of those, the right ones.


class Step(Frozen):
    threshold: float
    accuracy: Share


class Confusion(Frozen):
    label: str
    predicted: str | None
    count: int


class Figures(Frozen):
    name: str
    scores: bool
    accuracy: Share
    in_scope: Share  # Right first choices, whatever their score.
    out_of_scope: Share
    threshold: float | None  # Under it, a row counts as out of scope.
    best_step: Step | None  # Chosen on the test rows, as papers do, so it flatters.
    answered: Coverage
    coverage: list[Coverage]
    held_out: int
    confusions: list[Confusion]
    failures: dict[str, int]
    input_tokens: int
    output_tokens: int
    seconds_to_learn: float
    seconds_per_row: float


def measure(
    learner: Learner,
    train: Sequence[Row],
    test: Sequence[Row],
    unknown: str | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> tuple[Figures, list[Guess]]:
    """With a guess for each test row. A row without a label gets one too, but counts in no share."""
    if len({row.label for row in train} | ({unknown} if unknown else set())) < 2:
        raise ConfigError(f"Every training row has the label {train[0].label!r}. A judge needs two to choose from.")
    started = time.perf_counter()
    guesser = learner.learn(train, unknown)
    learnt = reported = time.perf_counter()
    guesses = []
    for row in test:
        guesses.append(guesser(row.text))
        if time.perf_counter() - reported > _PROGRESS:
            reported = time.perf_counter()
            progress(f"{learner.name}: {len(guesses):,} of {len(test):,} rows")
    ended = time.perf_counter()

    trials = hold_out(learner, train, unknown) if learner.scores else []
    marked = [(row.label, guess) for row, guess in zip(test, guesses, strict=True) if row.label]
    threshold = for_scope(trials) if unknown and learner.scores else None
    pairs = _decided(marked, threshold or 0, unknown)
    wrong = Counter(pair for pair in pairs if pair[0] != pair[1])
    figures = Figures(
        name=learner.name,
        scores=learner.scores,
        accuracy=_accuracy(pairs),
        in_scope=Share.among([guess.label == label for label, guess in marked if label != unknown]),
        out_of_scope=_accuracy([pair for pair in pairs if pair[0] == unknown]),
        threshold=threshold,
        best_step=_best_step(marked, unknown) if threshold is not None else None,
        answered=_coverage(marked, None, threshold or 0),
        coverage=[_coverage(marked, p / 100, for_precision(trials, p)) for p in PRECISIONS if learner.scores],
        held_out=len(trials),
        confusions=[Confusion(label=label, predicted=said, count=n) for (label, said), n in wrong.most_common()],
        failures=Counter(guess.failure for guess in guesses if guess.failure),
        input_tokens=sum(guess.input_tokens for guess in guesses),
        output_tokens=sum(guess.output_tokens for guess in guesses),
        seconds_to_learn=round(learnt - started, 3),
        seconds_per_row=round((ended - learnt) / len(test), 6),
    )
    return figures, guesses


def decide(guess: Guess, unknown: str | None, threshold: float = 0) -> str | None:
    """A useless answer is never right, not even for a row that is out of scope."""
    if guess.failure:
        return None
    return guess.label if _reaches(guess, threshold) else unknown


def _reaches(guess: Guess, threshold: float) -> bool:
    return guess.label is not None and (guess.score or 0) >= threshold


def _decided(marked: Marked, threshold: float, unknown: str | None) -> list[tuple[str, str | None]]:
    return [(label, decide(guess, unknown, threshold)) for label, guess in marked]


def _accuracy(pairs: Sequence[tuple[str, str | None]]) -> Share:
    return Share.among([label == said for label, said in pairs])


def _best_step(marked: Marked, unknown: str | None) -> Step:
    steps = (Step(threshold=n / 10, accuracy=_accuracy(_decided(marked, n / 10, unknown))) for n in range(1, 10))
    return max(steps, key=lambda step: step.accuracy.count)


def _coverage(marked: Marked, target: float | None, threshold: float | None) -> Coverage:
    reached = [threshold is not None and _reaches(guess, threshold) for _, guess in marked]
    right = [guess.label == label for (label, guess), answered in zip(marked, reached, strict=True) if answered]
    return Coverage(target=target, threshold=threshold, coverage=Share.among(reached), precision=Share.among(right))
