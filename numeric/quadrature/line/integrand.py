"""What the rules are told about an integrand, and what they answer.

Positions and heights are doubles, or Arb midpoints in object arrays where doubles are too short. The rules
only add offsets to them and take differences, so one piece of code serves both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = 2.0**-53
ROUNDING = 8 * EPSILON  # of a rule's own weights and sums, which are always doubles
BLOCK = 1 << 15  # nodes at a time, so that the temporaries stay in the cache


class Estimate(NamedTuple):
    """Logarithms and their absolute errors. An infinite error means "not known"; +inf then hints at divergence."""

    values: Array
    errors: Array


@dataclass(frozen=True)
class Line:
    """g for `size` records. Both functions take records (k,) and positions (m, k) or (m, 1), and give (m, k)."""

    size: int
    rough: Callable[[Array, Array], Array]  # for searching: no error, and -inf where g is not known
    bounded: Callable[[Array, Array], Estimate]
    marks: Array  # (m, size): where the formula has a feature; nan if it has none there
    kinks: Array  # (m,): at these marks g may not be smooth
    guesses: Array  # (m,): these marks are only likely places for a peak
    plain: bool  # g is of a form whose peaks are the highest one and those beside marks
    sparse: bool  # g may have its mass at whole numbers that no survey would find
    logarithmic: bool  # u is a logarithm or a logit, and not the variable itself
    rough_is_exact: bool  # `rough` gives the values that `bounded` does, at a fraction of the cost
    resolution: float  # the relative spacing of positions
    zero: Array  # adding it makes a double a position

    @property
    def far(self) -> float:
        """How far out the tails are followed."""
        return 1e18 if self.logarithmic else 1e300

    def only(self, rows: Array) -> Line:
        """The same g for some of the records, which are numbered afresh."""
        return replace(
            self,
            size=rows.size,
            rough=lambda which, positions: self.rough(rows[which], positions),
            bounded=lambda which, positions: self.bounded(rows[which], positions),
            marks=self.marks[:, rows],
        )

    def nudge(self, positions: Array) -> Array:
        """A step that is sure to leave a mark, whose own position is rounded."""
        # The square of a double's step must not underflow. Arb has no such floor, and so reaches tiny scales.
        least = 1.0 if self.logarithmic else 1e-200 if self.zero.dtype == object else 1e-85
        return np.maximum(32 * self.resolution * np.maximum(np.abs(doubles(positions)), least), 1e-290)


def doubles(numbers: Array) -> Array:
    return numbers.astype(np.float64, copy=False)


def is_known(estimate: Estimate) -> Array:
    """Where a value says something: rounding has not swamped it, and it is not infinitely large."""
    values = doubles(estimate.values)
    return np.asarray((estimate.errors < 1 + 0.3 * np.abs(values)) & (values < np.inf))


def largest(values: Array, owners: Array, size: int) -> Array:
    """The largest value of each owner, or -inf."""
    tops = np.full(size, -np.inf, values.dtype)
    np.maximum.at(tops, owners, values)
    return tops


def ranks(owners: Array) -> Array:
    """Each item's place among those of its owner. `owners` is sorted."""
    return np.arange(owners.size) - np.searchsorted(owners, owners)


def by_owner(positions: Array, owners: Array, size: int) -> Array:
    """Positions as marks, (m, size), with nan to fill. `owners` is sorted."""
    places = ranks(owners)
    marks = np.full((places.max(initial=-1) + 1, size), np.nan, positions.dtype)
    marks[places, owners] = positions
    return marks


def stacked(parts: Iterable[Estimate]) -> Estimate:
    return Estimate(*map(np.stack, zip(*parts, strict=True)))


def log_sum(parts: Estimate) -> Estimate:
    """ln of the sum of exp(parts) along the first axis."""
    known = is_known(parts)
    values = np.where(known, parts.values, -np.inf)
    top = values.max(axis=0)
    empty = doubles(top) == -np.inf
    top = np.where(empty, 0.0, top)
    logs = doubles(values - top)
    total = np.exp(logs).sum(axis=0)
    errors = np.where(logs > -np.inf, parts.errors, 0.0)
    spread = (np.exp(logs + errors) * -np.expm1(-errors)).sum(axis=0)
    worst = np.where(logs + errors > -750, errors, 0).max(axis=0)
    error = np.minimum(np.where(spread < total / 2, spread / (total - spread), np.inf), worst) + ROUNDING
    sound, diverges = known.all(axis=0), (doubles(parts.values) == np.inf).any(axis=0)
    value = np.where(sound, top + np.log(total), np.where(diverges, np.inf, np.nan))
    return Estimate(value, np.where(sound, np.where(empty, 0.0, error), np.inf))
