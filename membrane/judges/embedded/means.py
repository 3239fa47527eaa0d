"""Scores a text by its nearness to the mean of each label's examples. One example is enough.

Nearness is the cosine after whitening, which plays down the ways in which examples of the same label differ.
"""

from collections.abc import Sequence

import numpy as np

from membrane.judges.embedded.minilm import Matrix

_PRIOR = 1000  # A few examples say little about their spread, so whitening is half trusted at this many.
_LIFT = 3  # The mean of a few sentences is near to nothing. This doubles the scores of a label with one.


class Means:
    """Gives a row for each text and a column for each group."""

    def __init__(self, groups: Sequence[Matrix]) -> None:
        residuals = np.vstack([group - group.mean(axis=0) for group in groups])
        count, width = residuals.shape
        scatter = residuals.T @ residuals
        spread = scatter * width / (np.trace(scatter) or 1) + np.eye(width) * _PRIOR / count
        variances, axes = np.linalg.eigh(spread)
        self._whiten = axes / np.sqrt(variances)
        self._centre = np.vstack(groups).mean(axis=0)
        lifts = np.sqrt([[1 + _LIFT / len(group)] for group in groups])
        self._means = self._place(np.array([group.mean(axis=0) for group in groups])) * lifts

    def __call__(self, vectors: Matrix) -> Matrix:
        return self._place(vectors) @ self._means.T

    def _place(self, vectors: Matrix) -> Matrix:
        placed = (vectors - self._centre) @ self._whiten
        units: Matrix = placed / np.linalg.norm(placed, axis=1, keepdims=True).clip(min=1e-9)
        return units
