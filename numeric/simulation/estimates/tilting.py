"""Importance sampling of long records, from a mixture with one component for each example of the rare event.

A component gives the deviates of the rows the example's own variance, and its mean along each pattern. A
mixture, unlike one fitted tilt, keeps every separate way in which the examples reach the event.
"""

import math

import numpy as np

from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.simulation.estimates.sample import Sample
from birdsall.numeric.simulation.scores import Scores

FEWEST_ROWS = 50  # a shorter record gives too rough an estimate of its own variance


class Tilt:
    def __init__(self, scores: Scores, rng: np.random.Generator, examples: Array) -> None:
        self._scores, self._rng, self._patterns = scores, rng, scores.patterns(rng)
        self._centres, self._means, squares = self._summaries(examples)
        rows, patterns = self._patterns.shape
        lengths = (self._means**2).sum(axis=2)
        self._variances = (squares - lengths) / (rows - patterns)
        # ln(component / true density) is linear in the summaries.
        self._slopes = _flat(
            self._centres, self._means / self._variances[..., None], (1 - 1 / self._variances) / 2
        )
        spread = rows * np.log(self._variances) + lengths / self._variances
        self._offsets = -((self._centres**2).sum(axis=1) + spread.sum(axis=1)) / 2 - math.log(len(examples))

    def _parts(self, normals: Array) -> tuple[Array, Array]:
        """Views of the deviates of the unknowns, and of those of the rows, column by column."""
        source = self._scores.source
        leading, rows = normals[:, : source.leading], normals[:, source.leading :]
        return leading, rows.reshape(len(normals), -1, source.rows)

    def _summaries(self, normals: Array) -> tuple[Array, Array, Array]:
        leading, rows = self._parts(normals)
        return leading, np.tensordot(rows, self._patterns, 1), np.einsum("ijk,ijk->ij", rows, rows)

    def __call__(self, size: int) -> Sample:
        chosen = self._rng.integers(len(self._offsets), size=size)
        normals = self._rng.standard_normal((size, self._scores.width))
        leading, rows = self._parts(normals)
        leading += self._centres[chosen]
        rows *= np.sqrt(self._variances[chosen, :, None])
        rows += np.tensordot(self._means[chosen], self._patterns.T, 1)
        logs = _flat(*self._summaries(normals)) @ self._slopes.T + self._offsets
        top = logs.max(axis=1)
        weight = np.exp(-top) / np.exp(logs - top[:, None]).sum(axis=1)
        return Sample("tilting", size, self._scores(normals), weight, np.arange(size))


def _flat(*parts: Array) -> Array:
    return np.concatenate([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts], axis=1)
