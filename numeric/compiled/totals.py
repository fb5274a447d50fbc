"""Arrays of totals, as kernels read and write them: (statistic, words and then the error, record, ...)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import arb

from birdsall.derive.nodes import Statistic
from birdsall.numeric.compiled.simd.pairs import two_sum
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.primary.state import SUM_BITS, State, as_words

_UNIT = 2.0**-53
_SLACK = 1 + 2.0**-20  # the bounds are added in floating point too


def totals_of(state: State, statistics: Sequence[Statistic], words: int) -> Array:
    """A state as the totals of one record."""
    return np.array([as_words(state.values[statistic], words) for statistic in statistics]).reshape(
        -1, words + 1
    )


def state_of(totals: Array, statistics: Sequence[Statistic]) -> State:
    """The totals of one record as a state."""
    with precision(SUM_BITS):
        balls = [sum(words, arb(0, error)) for *words, error in totals.tolist()]
    return State(dict(zip(statistics, balls, strict=True)))


def rounded(total: Array) -> tuple[Array, Array]:
    """One statistic as (values, error bounds)."""
    value, error = total[0], total[-1]
    with np.errstate(invalid="ignore", over="ignore"):
        for word in total[1:-1]:
            value, lost = two_sum(value, word)
            error = error + np.where(word == 0, 0.0, np.abs(lost))
    return value, error * _SLACK


def cumulative(totals: Array, statistics: Sequence[Statistic]) -> Array:
    """Each record's totals merged with those of all the records before it, in three words."""
    merged = np.zeros((len(statistics), 4, totals.shape[2]))
    with np.errstate(invalid="ignore", over="ignore"):
        for statistic, total, out in zip(statistics, totals, merged, strict=True):
            if statistic.reduction == "sum":
                out[:] = _cumulative_sum(total)
            else:
                out[0] = (np.maximum if statistic.reduction == "max" else np.minimum).accumulate(total[0])
                out[3] = np.maximum.accumulate(np.abs(total[1:]).sum(axis=0) * _SLACK)
    return merged


def _cumulative_sum(total: Array) -> tuple[Array, ...]:
    size = len(total) - 1
    stream, sums = total[:-1].T.ravel(), []
    for _ in range(2):  # what one running sum rounds away is the next one's input
        running = np.cumsum(stream)
        stream = two_sum(np.concatenate(([0.0], running[:-1])), stream)[1]
        sums.append(running[size - 1 :: size])
    last = np.cumsum(stream)
    error = np.cumsum(total[-1]) + _UNIT * np.cumsum(np.abs(last))[size - 1 :: size]
    # Kernels rely on each word being small beside the one before it.
    first, second = two_sum(*sums)
    second, third = two_sum(second, last[size - 1 :: size])
    return *two_sum(first, second), third, error * _SLACK


def shortened(totals: Array, words: int) -> Array:
    """The totals in fewer words. What is dropped joins the error."""
    error = np.abs(totals[:, words:]).sum(axis=1, keepdims=True) * _SLACK
    return np.concatenate((totals[:, :words], error), axis=1)
