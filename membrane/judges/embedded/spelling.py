"""How alike texts are in their letters, which survive the typing errors and brand names that a model never saw."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from membrane.judges.embedded.minilm import Matrix

_LENGTHS = (3, 4, 5)


class Spelling:
    """Gives a row for each text and a column for each known one: the cosine of their IDF-weighted runs of letters."""

    def __init__(self, known: Sequence[str]) -> None:
        runs = [_runs(text) for text in known]
        self._count = len(known)
        self._seen = Counter(run for each in runs for run in each)
        places, weights = defaultdict(list), defaultdict(list)
        for at, each in enumerate(runs):
            for run, weight in self._weigh(each).items():
                places[run].append(at)
                weights[run].append(weight)
        self._index = {run: (np.array(places[run]), np.array(weights[run])) for run in places}

    def __call__(self, texts: Sequence[str]) -> Matrix:
        likeness = np.zeros((len(texts), self._count))
        for row, text in zip(likeness, texts, strict=True):
            for run, weight in self._weigh(_runs(text)).items():
                if run in self._index:
                    places, weights = self._index[run]
                    row[places] += weight * weights
        return likeness

    def _weigh(self, runs: Sequence[str]) -> dict[str, float]:
        rarity = {run: 1 + math.log((1 + self._count) / (1 + self._seen[run])) for run in runs}
        length = math.hypot(*rarity.values())
        return {run: weight / length for run, weight in rarity.items()}


def _runs(text: str) -> list[str]:
    """Each once, and in a fixed order, so that sums come out the same in every process."""
    words = [f" {word} " for word in re.findall(r"\w+", text.casefold())]
    return sorted({word[at : at + n] for word in words for n in _LENGTHS for at in range(len(word) - n + 1)})
