"""The baseline that a model has to beat: the label whose rows share the most telling words with a text."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from membrane.operations.evaluation.guesses import Guess, Guesser
from membrane.operations.evaluation.labelled import Row


class Keywords:
    """A score is the cosine between a text's IDF-weighted words and the sum of a label's, its name among them."""

    name = "keywords"
    scores = True

    def learn(self, rows: Sequence[Row], unknown: str | None) -> Guesser:
        seen = Counter(word for row in rows for word in _words(row.text))

        def weigh(text: str) -> dict[str, float]:
            return _unit({word: 1 + math.log((1 + len(rows)) / (1 + seen[word])) for word in _words(text)})

        sums: dict[str, defaultdict[str, float]] = {}
        names = [Row(label, label) for label in sorted({row.label for row in rows})]
        for text, label in (*names, *rows):
            for word, weight in weigh(text).items() if label != unknown else ():
                sums.setdefault(label, defaultdict(float))[word] += weight
        profiles = {label: _unit(words) for label, words in sums.items()}

        def guess(text: str) -> Guess:
            words = weigh(text).items()
            fits = {label: sum(w * known.get(word, 0) for word, w in words) for label, known in profiles.items()}
            if not any(fits.values()):
                return Guess(None, 0)
            best = max(fits, key=fits.__getitem__)
            return Guess(best, round(fits[best], 4))

        return guess


def _words(text: str) -> list[str]:
    return sorted(set(re.findall(r"[^\W_]+", text.casefold())))


def _unit(weights: Mapping[str, float]) -> dict[str, float]:
    length = math.hypot(*weights.values())
    return {word: weight / length for word, weight in weights.items()}
