"""The gamma function's logarithm and its kin, in the manner of `elementary`."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache
from itertools import accumulate

import mpmath

from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.elementary import (
    LARGEST,
    MP,
    Estimate,
    as_fraction,
    log,
    log1p,
    series,
    within,
)
from birdsall.numeric.compiled.simd.lanes import Lanes, Variable, code, fma, where
from birdsall.numeric.compiled.simd.memory import looked_up
from birdsall.numeric.compiled.simd.pairs import Number, Pair, choose, head, like, pair, scaled

_HALF_LN_TAU = as_fraction(MP.log(2 * MP.pi) / 2)
_STIRLING_FROM = 10
_STIRLING = [Fraction(*map(int, mpmath.bernfrac(2 * k))) / (2 * k * (2 * k - 1)) for k in range(1, 10)]
_TABULATED = 512


class _Result:
    """An estimate that either side of a branch may set."""

    def __init__(self) -> None:
        self._parts = [Variable(0.0) for _ in range(3)]

    def set(self, value: Number, error: lanes.Real) -> None:
        for part, number in zip(self._parts, (head(value), pair(value).low, error), strict=True):
            part.set(number)

    def get(self, model: Number) -> Estimate:
        high, low, error = (part.get() for part in self._parts)
        return like(model, Pair(high, low)), error


@cache
def _log_factorials() -> list[Pair]:
    return [pair(as_fraction(total)) for total in accumulate(MP.log(k or 1) for k in range(_TABULATED))]


def loggamma(x: Number, bits: int) -> Estimate:
    """Counts are mostly small, so those come from a table, whenever every lane holds one."""
    count, result = head(x) - 1.0, _Result()
    listed = (count >= 0) & (count < _TABULATED) & (count == lanes.floor(count))
    with code().if_else((~(listed & (lanes.lanes(pair(x).low) == 0))).any()) as (
        some_are_not,
        all_are_listed,
    ):
        with some_are_not:
            result.set(*_by_stirling(x, bits))
        with all_are_listed:
            high = looked_up("factorials", [entry.high for entry in _log_factorials()], count)
            low = looked_up("factorials_low", [entry.low for entry in _log_factorials()], count)
            result.set(Pair(high, low), high * (2.0**-106 if isinstance(x, Pair) else 2.0**-53))
    return result.get(x)


def _stirling_series(z: Lanes) -> Lanes:
    """ln Gamma(z) less Stirling's formula, within 2**-57 for z >= 10."""
    inverse = 1.0 / z
    remainder: Lanes = inverse * series(inverse * inverse, _STIRLING, 0.01, 60)
    return remainder


def _by_stirling(x: Number, bits: int) -> Estimate:
    small, shift = head(x) < _STIRLING_FROM, _Result()
    with code().if_then(small.any()):  # Gamma(x) = Gamma(x + 10) / (x (x + 1) ... (x + 9))
        # Factors taken from both ends are x (x + 9) plus a constant, which halves the multiplications.
        rising = outer = x * (x + (_STIRLING_FROM - 1.0))
        for k in range(1, _STIRLING_FROM // 2):
            rising = rising * (outer + float(k * (_STIRLING_FROM - 1 - k)))
        value, error = log(choose(small, rising, 1.0), bits)
        shift.set(value, within(head(x), 2.0**-900, LARGEST, error * 1.25))
    steps, step_error = shift.get(x)
    z = x + where(small, _STIRLING_FROM, 0.0)
    log_z, log_error = log(z, bits)
    main = (z - 0.5) * (log_z - 1.0) + (_HALF_LN_TAU - Fraction(1, 2))
    return main + _stirling_series(head(z)) - steps, fma(log_error * 2.0, head(z), step_error + 2.0**-57)


def stirling(x: Number, bits: int) -> Estimate:
    """ln Gamma(x) less Stirling's formula. It is small, so float64 serves at any `bits`."""
    z, result = head(x), _Result()
    small, far = ~(z >= _STIRLING_FROM), _stirling_series(z)
    result.set(far, 2.0**-57)
    with code().if_then(small.any()):
        (whole, whole_error), (log_z, log_error) = _by_stirling(z, 50), log(z, 50)
        near, error = whole - (z - 0.5) * log_z + z - _HALF_LN_TAU, fma(log_error * 2.0, z + 0.5, whole_error)
        result.set(where(small, near, far), where(small, error, 2.0**-57))
    return result.get(x)


def logi0e(x: Number, bits: int) -> Estimate:
    """ln I0(x) - |x|: by the power series below 20, and the asymptotic one above. From 2 on, only in float64."""
    size = abs(head(x))
    powers = [Fraction(1, 4**k * math.factorial(k) ** 2) for k in range(50)]
    near = series(size * size, powers, 400.0, 30)  # 30 bits of the first term, which is 2**-25 of the sum
    asymptotic = [Fraction(math.comb(2 * k, k) ** 2 * math.factorial(k), 32**k) for k in range(36)]
    far = series(1.0 / size, asymptotic, 0.05, 50) / lanes.sqrt(size * math.tau)
    value, error = log(where(size < 20, near, far), 50)
    value, error = value - where(size < 20, size, 0.0), error + 2.0**-46
    if not isinstance(x, Pair):
        return value, error
    # A weak signal's ratio is a small sum of very many such terms, so these need all their digits.
    square = x * x
    weak, weak_error = log1p(square * series(square, powers[1:], 4.0, bits), bits)
    weak, weak_error = (
        weak - scaled(x, where(head(x) < 0, -1.0, 1.0)),
        fma(size, 2.0 ** (3 - bits), weak_error),
    )
    return choose(size < 2, weak, value), where(size < 2, weak_error, error)
