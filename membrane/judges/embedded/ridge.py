"""Kernel ridge regression: near 1 for a text like a label's examples, and near 0 for one like no example."""

from collections.abc import Sequence

import numpy as np

from membrane.judges.embedded.minilm import Matrix
from membrane.judges.embedded.spelling import Spelling

_SPELLING = 0.3  # The share of likeness that comes from letters rather than meaning.
_PENALTY = 0.1
_MOST_ANCHORS = 4000  # Memory grows with the square of this. Further examples still count in the fit.
_BLOCK = 1000  # Examples whose likeness to the anchors is held at once.
_JITTER = 1e-7  # Equal examples would leave the equations without one solution.


class Ridge:
    """Gives a row for each text and a column for each group. The examples come group by group."""

    def __init__(self, texts: Sequence[str], vectors: Matrix, sizes: Sequence[int]) -> None:
        targets = np.repeat(np.eye(len(sizes)), sizes, axis=0)
        anchors = _anchors(sizes)
        anchor_texts = [texts[at] for at in anchors]
        self._vectors = vectors[anchors]
        self._spelling = Spelling(anchor_texts)
        left = _PENALTY * self._likeness(anchor_texts, self._vectors)
        left[np.diag_indices_from(left)] += _JITTER
        right = np.zeros((len(anchors), len(sizes)))
        for start in range(0, len(texts), _BLOCK):
            block = slice(start, start + _BLOCK)
            likeness = self._likeness(texts[block], vectors[block])
            left += likeness.T @ likeness
            right += likeness.T @ targets[block]
        self._weights = np.linalg.solve(left, right)

    def __call__(self, texts: Sequence[str], vectors: Matrix) -> Matrix:
        return self._likeness(texts, vectors) @ self._weights

    def _likeness(self, texts: Sequence[str], vectors: Matrix) -> Matrix:
        likeness: Matrix = ((1 - _SPELLING) * vectors @ self._vectors.T + _SPELLING * self._spelling(texts)) ** 2
        return likeness


def _anchors(sizes: Sequence[int]) -> list[int]:
    """The examples with which texts are compared. Groups take turns, so that a small one keeps all of its own."""
    shuffle = np.random.default_rng(0).permutation  # Files are often sorted, so a group's first rows are much alike.
    turns = np.concatenate([shuffle(size) for size in sizes])
    return sorted(np.argsort(turns, kind="stable")[:_MOST_ANCHORS].tolist())
