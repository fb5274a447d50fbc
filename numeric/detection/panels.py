"""A smooth log density as piecewise polynomials, and its tails to full relative accuracy."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, legendre, polynomial
from scipy.interpolate import PPoly

from birdsall.derive.errors import AccuracyError
from birdsall.numeric.detection.arrays import Floats

Function = Callable[[Floats], Floats]

_POINTS = 12
_MOST_PANELS = 1500
_MOST_FALL = 5.0  # of a log density across one Gauss-Legendre panel
_NODES = chebyshev.chebpts1(_POINTS)
_TO_CHEBYSHEV = np.linalg.inv(chebyshev.chebvander(_NODES, _POINTS - 1))
_TO_POWERS = np.column_stack(
    [
        np.pad(
            chebyshev.Chebyshev.basis(degree, domain=[0, 1]).convert(kind=polynomial.Polynomial).coef,
            (0, _POINTS - 1 - degree),
        )
        for degree in range(_POINTS)
    ]
)
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(14)


def log_sum(logs: Floats) -> Floats:
    """ln of the sum of exp(logs) along the last axis, whose largest entry is finite."""
    top = logs.max(axis=-1, keepdims=True)
    total: Floats = np.log(np.exp(np.maximum(logs - top, -700)).sum(axis=-1)) + top[..., 0]
    return total


def fit(function: Function, edges: Floats, allowed: Callable[[Floats, Floats], Floats]) -> PPoly:
    """Polynomials that follow the function within `allowed(point, value)`, halving the panels that do not.

    Beyond each end it goes on as a straight line.
    """
    low, high = edges[:-1], edges[1:]
    starts: list[Floats] = []
    rows: list[Floats] = []
    while low.size:
        if low.size > _MOST_PANELS or len(starts) > 40:
            raise AccuracyError("the distribution of the likelihood ratio could not be resolved")
        points = low[:, None] + (high - low)[:, None] * (1 + _NODES) / 2
        values = function(points.ravel()).reshape(points.shape)
        top = values.max(axis=1)
        series = (values - top[:, None]) @ _TO_CHEBYSHEV.T
        good = np.abs(series[:, -2:]).sum(axis=1) <= allowed(low, top)
        powers = series[good] @ _TO_POWERS.T / (high - low)[good, None] ** np.arange(_POINTS)
        powers[:, 0] += top[good]
        starts.append(low[good])
        rows.append(powers)
        middle = (low + high)[~good] / 2
        low, high = np.append(low[~good], middle), np.append(middle, high[~good])
    order = np.argsort(np.concatenate(starts))
    breaks = np.append(np.concatenate(starts)[order], edges[-1])
    return _with_lines(PPoly(np.concatenate(rows)[order].T[::-1], breaks))


def _with_lines(curve: PPoly) -> PPoly:
    x = curve.x
    first, last = curve(x[:2]), curve(x[-2:])
    left, right = np.zeros((2, _POINTS, 1))
    left[-2:, 0] = abs(first[1] - first[0]) / (x[1] - x[0]), first[0] - abs(first[1] - first[0])
    right[-2:, 0] = -abs(last[1] - last[0]) / (x[-1] - x[-2]), last[1]
    return PPoly(np.hstack([left, curve.c, right]), np.r_[2 * x[0] - x[1], x, 2 * x[-1] - x[-2]])


@dataclass(frozen=True)
class Tails:
    """ln of the mass of a density below and above any point, within the range of `edges`."""

    log_density: Function
    edges: Floats
    below: Floats  # at each edge
    above: Floats

    @classmethod
    def of(cls, log_density: Function, edges: Floats) -> "Tails":
        for least in (4, 1, 1):  # the first pass also opens a panel whose ends are level around a peak
            parts = np.maximum(least, np.ceil(np.abs(np.diff(log_density(edges))) / _MOST_FALL)).astype(int)
            marks = np.append(0, np.cumsum(parts))
            edges = np.interp(np.arange(marks[-1] + 1), marks, edges)
        masses = _log_mass(log_density, edges[:-1], edges[1:])
        below = np.logaddexp.accumulate(np.append(-np.inf, masses))
        above = np.logaddexp.accumulate(np.append(-np.inf, masses[::-1]))[::-1]
        return cls(log_density, edges, below, above)

    def at(self, v: Floats) -> tuple[Floats, Floats]:
        v = np.clip(v, self.edges[0], self.edges[-1])
        panel = np.searchsorted(self.edges[1:-1], v)
        below = np.logaddexp(self.below[panel], _log_mass(self.log_density, self.edges[panel], v))
        above = np.logaddexp(self.above[panel + 1], _log_mass(self.log_density, v, self.edges[panel + 1]))
        return below, above

    def quantile(self, upper: Floats) -> Floats:
        """The point above which lies this share of the mass, by Newton's method on the log odds."""
        target = np.log1p(-upper) - np.log(upper)
        v: Floats = np.interp(target, (self.below - self.above)[1:-1], self.edges[1:-1])
        for _ in range(50):
            below, above = self.at(v)
            density, miss = self.log_density(v), below - above - target
            step = miss / (np.exp(density - below) + np.exp(density - above))
            v = v - step
            if np.all(np.abs(miss) < 1e-7):
                return np.asarray(v, float)
        raise AccuracyError("the threshold on the likelihood ratio did not converge")


def _log_mass(log_density: Function, low: Floats, high: Floats) -> Floats:
    half = (high - low) / 2
    points = (low + half)[..., None] + half[..., None] * _GAUSS_NODES
    with np.errstate(divide="ignore"):
        return np.asarray(log_sum(log_density(points) + np.log(_GAUSS_WEIGHTS)) + np.log(half), float)
