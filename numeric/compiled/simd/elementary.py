"""Elementary functions without branches or tables, in float64 and in double-double alike.

Each takes `bits` and returns its value with a bound on its own error, which is infinite outside the range
that it handles. The C library's functions cannot serve: they take one number at a time.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import mpmath

from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.lanes import (
    DOUBLE,
    WORD,
    Lanes,
    Real,
    Variable,
    code,
    filled,
    fma,
    vector_of,
    where,
)
from birdsall.numeric.compiled.simd.pairs import Number, Pair, choose, head, like, ordered_sum, pair, scaled

_MP = mpmath.mp.clone()  # a context of our own: the shared one's precision is global
_MP.prec = 160
LN2, HALF_PI, HALF_LN_TAU = (
    Fraction(int(value * 2**150), 2**150) for value in (_MP.ln2, _MP.pi / 2, _MP.log(2 * _MP.pi) / 2)
)
SMALLEST, LARGEST = 2.0**-1000, 2.0**1000
_ROUNDER = 1.5 * 2.0**52  # adding this leaves a number's nearest integer in the low bits
_STIRLING_FROM = 10
_STIRLING = [Fraction(*map(int, mpmath.bernfrac(2 * k))) / (2 * k * (2 * k - 1)) for k in range(1, 10)]
Estimate = tuple[Number, Any]


def series(z: Number, coefficients: Sequence[Fraction], radius: float, bits: int) -> Number:
    """The power series at |z| <= radius, in as few terms, and as few of them paired, as `bits` allows."""
    shares = [abs(float(c / coefficients[0])) * radius**power for power, c in enumerate(coefficients)]
    total: Number = 0.0
    for coefficient, share in reversed(list(zip(coefficients, shares, strict=True))):
        if share < 2.0 ** -(bits + 4):
            continue
        if not isinstance(z, Pair) or share < 2.0 ** (49 - bits):
            total = fma(total, head(z), float(coefficient))
        else:
            product, constant = pair(total).loose_product(z), pair(coefficient)
            high, low = ordered_sum(constant.high, product.high)
            total = Pair(high, low + (product.low + constant.low))
    return total


def _bits(number: Lanes) -> Any:
    return code().bitcast(number.value, vector_of(WORD))


def _from_bits(bits: Any) -> Lanes:
    return Lanes(code().bitcast(bits, vector_of(DOUBLE)))


def power_of_two(exponent: Lanes) -> Lanes:
    return _from_bits(code().shl(_bits(exponent + (_ROUNDER + 1023)), filled(WORD, 52)))


class ExponentSum:
    """Adds up the binary exponents of positive normal numbers, in the low bits of a double."""

    def __init__(self) -> None:
        self._total = Variable(2.0**52)

    def take(self, number: Lanes) -> Lanes:
        """Keep the number's exponent, and return its mantissa, which lies in [1, 2)."""
        bits, builder = _bits(number), code()
        self._total.set(
            _from_bits(builder.add(_bits(self._total.get()), builder.lshr(bits, filled(WORD, 52))))
        )
        return _from_bits(builder.or_(builder.and_(bits, filled(WORD, 2**52 - 1)), filled(WORD, 1023 << 52)))

    def result(self, count: Real) -> Lanes:
        return self._total.get() - (count * 1023 + 2.0**52)

    def clear(self) -> None:
        self._total.set(2.0**52)


def _octave(number: Lanes) -> Lanes:
    """The k that brings number / 2**k between sqrt(1/2) and sqrt(2)."""
    exponent = ExponentSum()
    exponent.take(number * math.sqrt(2))
    return exponent.result(1.0)


def _times(whole: Lanes, constant: Fraction, model: Number) -> Number:
    return Pair(whole).loose_product(pair(constant)) if isinstance(model, Pair) else whole * constant


def _log_near_one(excess: Number, octave: Lanes, bits: int) -> Number:
    """ln((1 + excess) * 2**octave), from ln(1 + f) = 2 atanh(f / (2 + f))."""
    ratio = excess / (excess + 2.0)
    odd = series(ratio * ratio, [Fraction(2, 2 * k + 1) for k in range(30)], 0.0295, bits)
    return _times(octave, LN2, excess) + ratio * odd


def _within(number: Lanes, low: float, high: float, error: Any) -> Lanes:
    return where((number >= low) & (number <= high), error, math.inf)


def log(x: Number, bits: int, exponent: Real = 0.0) -> Estimate:
    """ln(x * 2**exponent)."""
    octave = _octave(head(x))
    value = _log_near_one(scaled(x, power_of_two(-octave)) - 1.0, octave + exponent, bits)
    return value, _within(head(x), SMALLEST, LARGEST, abs(head(value)) * 2.0**-bits)


def log1p(x: Number, bits: int) -> Estimate:
    whole = x + 1.0
    octave = _octave(head(whole))
    value = _log_near_one(choose(octave == 0, x, scaled(whole, power_of_two(-octave)) - 1.0), octave, bits)
    # Any nearer to -1, and the slope could not be judged from the high part alone.
    return value, _within(head(whole), 2.0**-30, LARGEST, abs(head(value)) * 2.0 ** (1 - bits))


def _reduced(x: Number, period: Fraction) -> tuple[Lanes, Number]:
    """(k, x - k * period), with k the nearest whole number."""
    turns = lanes.floor(fma(head(x), 1 / period, 0.5))
    return turns, x - _times(turns, period, x)


def _exponential(x: Number, bits: int) -> tuple[Lanes, Number, Number]:
    """(k, p, exp x), where exp x = 2**k * (1 + p)."""
    octave, rest = _reduced(x, LN2)
    excess = rest * series(rest, [Fraction(1, math.factorial(k + 1)) for k in range(30)], 0.3466, bits)
    return octave, excess, choose(head(x) < -690.0, 0.0, scaled(excess + 1.0, power_of_two(octave)))


def exp(x: Number, bits: int) -> Estimate:
    value = _exponential(x, bits)[2]
    error = (abs(head(x)) + 1.0) * 2.0**-bits * head(value)
    return value, _within(head(x), -LARGEST, 690.0, where(head(x) < -690.0, 1e-299, error))


def expm1(x: Number, bits: int) -> Estimate:
    octave, excess, whole = _exponential(x, bits)
    value = choose(octave == 0, excess, whole - 1.0)
    error = (lanes.maximum(head(x), 0.0) + 2.0) * 2.0**-bits * abs(head(value))
    return value, _within(head(x), -LARGEST, 690.0, error)


def _wave(x: Number, quarters: int, bits: int) -> Estimate:
    """sin(x + quarters * pi/2)."""
    turns, rest = _reduced(x, HALF_PI)
    square = rest * rest
    cosine, sine = (
        series(square, [Fraction((-1) ** k, math.factorial(2 * k + odd)) for k in range(20)], 0.617, bits)
        for odd in (0, 1)
    )
    quadrant = turns + quarters - lanes.floor((turns + quarters) * 0.25) * 4.0
    value = choose((quadrant == 1) | (quadrant == 3), cosine, rest * sine)
    error = (abs(head(x)) + abs(head(value))) * 2.0**-bits
    return scaled(value, where(quadrant >= 2, -1.0, 1.0)), _within(abs(head(x)), 0.0, 2.0**30, error)


def sin(x: Number, bits: int) -> Estimate:
    return _wave(x, 0, bits)


def cos(x: Number, bits: int) -> Estimate:
    return _wave(x, 1, bits)


def _stirling_series(z: Lanes) -> Lanes:
    """ln Gamma(z) less Stirling's formula, within 2**-57 for z >= 10."""
    inverse = 1.0 / z
    remainder: Lanes = inverse * series(inverse * inverse, _STIRLING, 0.01, 60)
    return remainder


def loggamma(x: Number, bits: int) -> Estimate:
    small = head(x) < _STIRLING_FROM
    high, low, step_error = Variable(0.0), Variable(0.0), Variable(0.0)
    with code().if_then(small.any()):  # Gamma(x) = Gamma(x + 10) / (x (x + 1) ... (x + 9))
        # Factors taken from both ends are x (x + 9) plus a constant, which halves the multiplications.
        rising = outer = x * (x + (_STIRLING_FROM - 1.0))
        for k in range(1, _STIRLING_FROM // 2):
            rising = rising * (outer + float(k * (_STIRLING_FROM - 1 - k)))
        steps, error = log(choose(small, rising, 1.0), bits)
        high.set(head(steps))
        low.set(pair(steps).low)
        step_error.set(_within(head(x), 2.0**-900, LARGEST, error * 1.25))
    z = x + where(small, _STIRLING_FROM, 0.0)
    log_z, log_error = log(z, bits)
    main = (z - 0.5) * (log_z - 1.0) + (HALF_LN_TAU - Fraction(1, 2))
    value = main + _stirling_series(head(z)) - like(x, Pair(high.get(), low.get()))
    return value, fma(log_error * 2.0, head(z), step_error.get() + 2.0**-57)


def stirling(x: Number, bits: int) -> Estimate:
    """ln Gamma(x) less Stirling's formula. It is small, so float64 serves at any `bits`."""
    z = head(x)
    small = ~(z >= _STIRLING_FROM)
    value, error = Variable(_stirling_series(z)), Variable(2.0**-57)
    with code().if_then(small.any()):
        (whole, whole_error), (log_z, log_error) = loggamma(z, 50), log(z, 50)
        value.set(where(small, whole - (z - 0.5) * log_z + z - HALF_LN_TAU, value.get()))
        error.set(where(small, fma(log_error * 2.0, z + 0.5, whole_error), error.get()))
    return like(x, value.get()), error.get()


def logi0e(x: Number, bits: int) -> Estimate:
    """ln I0(x) - |x|, in float64 at any `bits`: by the power series below 20, and the asymptotic one above."""
    size = abs(head(x))
    near = series(size * size, [Fraction(1, 4**k * math.factorial(k) ** 2) for k in range(50)], 400.0, 30)
    terms = [Fraction(math.comb(2 * k, k) ** 2 * math.factorial(k), 32**k) for k in range(36)]
    far = series(1.0 / size, terms, 0.05, 50) / lanes.sqrt(size * math.tau)
    value, error = log(where(size < 20, near, far), 50)
    return like(x, value - where(size < 20, size, 0.0)), error + 2.0**-46
