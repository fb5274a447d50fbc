"""The law of v = ln(mean of n independent positive terms), by halving n.

If v1 and v2 belong to two groups with shares p and 1 - p of the terms, and t = v1 - v2, then

    f(v) = integral of f1(v1) f2(v1 - t) dt,  where v1 = v - ln(p + (1 - p) exp(-t)).

The integrand is positive, so both tails keep their relative accuracy however heavy or light they are. An
inverse Laplace or Fourier transform loses the far tail to cancellation.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PPoly

from birdsall.derive.errors import AccuracyError
from birdsall.numeric.detection.arrays import Floats
from birdsall.numeric.detection.panels import Function, fit, log_sum

Rows = NDArray[np.intp]

_LOWER_DEPTH, _LOWER_REACH = 45.0, 80.0  # enough for any Pfa below 1, which is at most 1 - 1e-16
_FIRST_NODES, _CHEAP_NODES, _MOST_NODES = 32, 2048, 2**17
_BLOCK = 2**15  # integrand values at a time
_BEND = 6.0  # the nodes in t are evenly spaced up to about here, and spread out beyond


@dataclass(frozen=True)
class Goal:
    """How well a law is wanted. Depths are distances of the log density below its peak."""

    error: float  # of the log density
    depth: float  # further down the upper tail than this, only the absolute error of the density counts
    reach: float  # further down than this, the density counts as zero

    def allowed(self, upper: NDArray[np.bool_], depth: Floats) -> Floats:
        beyond = np.clip(depth - np.where(upper, self.depth, _LOWER_DEPTH), 0, 40)
        rounding = 4e-15 * (40 + np.abs(depth))
        allowed: Floats = np.minimum(1.0, (self.error + rounding) * np.exp(beyond))
        return allowed


@dataclass(frozen=True)
class Law:
    log_density: PPoly
    mode: float
    peak: float  # the log density at the mode

    @property
    def edges(self) -> Floats:
        edges: Floats = self.log_density.x[1:-1]
        return edges

    @property
    def width(self) -> float:
        """The standard deviation of the normal density that has the same peak."""
        return float(np.exp(-self.peak) / np.sqrt(2 * np.pi))


def tabulate(
    log_density: Function, centre: float, width: float, span: tuple[float, float], goal: Goal
) -> Law:
    """The law with this density, which peaks within a few widths of `centre` and is negligible beyond `span`."""
    low, high = np.arcsinh((np.array(span) - centre) / width)
    marks = np.linspace(low, high, int(np.ceil((high - low) / 0.15)) + 1)
    probes = centre + width * np.sinh(marks)
    values = log_density(probes)
    mode, peak = float(probes[values.argmax()]), float(values.max())
    inside = np.flatnonzero(peak - values < np.where(probes > mode, goal.reach, _LOWER_REACH))
    first, last = max(inside[0] - 1, 0), min(inside[-1] + 1, probes.size - 1)
    edges = probes[np.linspace(first, last, (last - first) // 5 + 2).round().astype(int)]
    return Law(fit(log_density, edges, lambda v, log: goal.allowed(v > mode, peak - log)), mode, peak)


def law_of_mean(term: Law, count: int, goal: Goal) -> Law:
    @cache
    def of(n: int) -> Law:
        return term if n == 1 else _pooled(of(n - n // 2), of(n // 2), (n - n // 2) / n, goal)

    return of(count)


def _pooled(first: Law, second: Law, share: float, goal: Goal) -> Law:
    span = (max(first.edges[0], second.edges[0]), max(first.edges[-1], second.edges[-1]))
    density = partial(_log_convolution, first, second, share, goal)
    return tabulate(density, first.mode, first.width, span, goal)


def _log_convolution(first: Law, second: Law, share: float, goal: Goal, v: Floats) -> Floats:
    # t runs until one group or the other is a width below its table.
    low = -_widest_gap(v - first.edges[0] + first.width, 1 - share)
    high = _widest_gap(v - second.edges[0] + second.width, share)
    low, high = np.arcsinh(low / _BEND), np.arcsinh(high / _BEND)
    copies = 2 if first is second else 1  # two like groups make the integrand even
    middle, half = (high + low) / 2, (high - low) / 2

    def log_terms(rows: Rows, angles: Floats) -> Floats:
        # The sine crowds the nodes at the ends, where one group is in its narrow bulk and the other far out.
        mark = middle[rows, None] + half[rows, None] * np.sin(angles)
        t = _BEND * np.sinh(mark)
        near = np.log1p(np.where(t > 0, 1 - share, share) * np.expm1(-np.abs(t)))
        larger = v[rows, None] - near
        logs = first.log_density(larger + np.minimum(t, 0)) + second.log_density(larger - np.maximum(t, 0))
        return log_sum(logs + np.log(np.cosh(mark) * np.cos(angles)))

    def log_total(rows: Rows, steps: NDArray[Any], nodes: int) -> Floats:
        blocks = np.array_split(rows, min(rows.size, 1 + rows.size * steps.size // _BLOCK))
        return np.concatenate([log_terms(block, np.pi * (steps / nodes - 0.5)) for block in blocks])

    # The trapezoid rule, doubled until it settles, and until it is too fine to step over a group's bulk.
    fewest = 4 * np.sqrt(_BEND * np.sinh(high) / first.width)
    rows, before, nodes = np.arange(v.size), np.ones(v.size), _FIRST_NODES
    total = log_total(rows, np.arange(1, nodes), nodes)
    result = total + np.log(_BEND * half * np.pi / nodes)
    while rows.size:
        if nodes > _MOST_NODES:
            raise AccuracyError("the convolution that gives the likelihood ratio's law did not converge")
        between = log_total(rows, np.arange(nodes // copies) + 0.5, nodes) + np.log(copies)
        change = np.logaddexp(0, between - total[rows]) - np.log(2)
        total[rows] += change + np.log(2)
        result[rows] += change
        nodes *= 2
        allowed = goal.allowed(v[rows] > first.mode, first.peak - result[rows])
        if nodes <= _CHEAP_NODES:  # a rough value in the far tail would be a jump that no polynomial follows
            allowed = np.minimum(allowed, 1e-5)
        # Two coarse rules can agree by chance, so the change before has to be small as well.
        going = (np.maximum(np.abs(change), before**3) > allowed) | (nodes < fewest[rows])
        rows, before = rows[going], np.abs(change[going])
    return result


def _widest_gap(rise: Floats, share: float) -> Floats:
    """How far one group lies above the other, which is `rise` below the mean. `share` is the higher one's."""
    gap: Floats = rise + np.log1p(-(1 - share) / share * np.expm1(-rise))
    return gap
