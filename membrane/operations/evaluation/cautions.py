"""What about two files would make their figures mislead."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from membrane.operations.evaluation.labelled import Row

_NAMED = 5


def cautions(train: Sequence[Row], test: Sequence[Row], unknown: str | None) -> Iterator[str]:
    taught, tested = {row.label for row in train}, {row.label for row in test if row.label}
    if unknown and unknown not in taught | tested:
        yield f"The label {unknown!r} is in neither file. Is it spelt as they spell it?"
    if untaught := tested - taught - {unknown or ""}:
        yield (
            f"No training row has these labels, so their test rows count as wrong: {_some(untaught)}. "
            "If one means out of scope, name it with --unknown-label."
        )
    spellings = Counter(label.casefold() for label in taught)
    if alike := {label for label in taught if spellings[label.casefold()] > 1}:
        yield f"These labels differ only in their capitals, and count as different: {_some(alike)}."
    learnt = {row.text.casefold() for row in train}
    if repeated := sum(row.text.casefold() in learnt for row in test):
        yield f"Test rows whose text is a training row's too, which flatters the figures: {repeated:,}."
    if unlabelled := sum(not row.label for row in test):
        yield f"Test rows with no label, which are predicted but not counted: {unlabelled:,}."
    if silent := sum(not row.text for row in test):
        yield f"Test rows with no text: {silent:,}."


def _some(labels: Iterable[str]) -> str:
    names = sorted(labels)
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(repr(name[:60]) for name in names[:_NAMED]) + more
