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


def accumulate(totals: Array, statistics: Sequence[Statistic]) -> Array:
    """Merge each record's totals with those of all the records before it, in place: in two words or three."""
    with np.errstate(invalid="ignore", over="ignore"):
        for statistic, total in zip(statistics, totals, strict=True):
            if statistic.reduction == "sum":
                total[:] = (_two_word_sum if len(total) == 3 else _three_word_sum)(total)
            else:
                total[0] = (np.maximum if statistic.reduction == "max" else np.minimum).accumulate(total[0])
                total[-1] = np.maximum.accumulate(np.abs(total[1:]).sum(axis=0) * _SLACK)
                total[1:-1] = 0.0
    return totals


def _running_sum(stream: Array) -> tuple[Array, Array]:
    """The partial sums, and what each of them rounded away."""
    running = np.cumsum(stream)
    return running, two_sum(np.concatenate(([0.0], running[:-1])), stream)[1]


def _two_word_sum(total: Array) -> tuple[Array, ...]:
    """About as fine as two words already are, in a quarter of the time of three."""
    first, lost = _running_sum(total[0])
    lost += total[1]
    second = np.cumsum(lost)
    error = np.cumsum(total[2] + _UNIT * (np.abs(lost) + np.abs(second)))
    return *two_sum(first, second), error * _SLACK


def _three_word_sum(total: Array) -> tuple[Array, ...]:
    size = len(total) - 1
    stream, sums = total[:-1].T.ravel(), []
    for _ in range(2):  # what one running sum rounds away is the next one's input
        running, stream = _running_sum(stream)
        sums.append(running[size - 1 :: size])
    last = np.cumsum(stream)
    error = np.cumsum(total[-1]) + _UNIT * np.cumsum(np.abs(last))[size - 1 :: size]
    # Kernels rely on each word being small beside the one before it.
    first, second = two_sum(*sums)
    second, third = two_sum(second, last[size - 1 :: size])
    return *two_sum(first, second), third, error * _SLACK
