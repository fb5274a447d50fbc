"""Elementary functions without branches or tables, in float64 and in double-double alike.

Each takes `bits` and returns its value with a bound on its own error, which is infinite outside the range
that it handles. The C library's functions cannot serve: they take one number at a time.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from itertools import zip_longest
from typing import Any

import mpmath

from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.lanes import (
    WORD,
    Lanes,
    Real,
    Variable,
    code,
    filled,
    fma,
    on_bits,
    where,
)
from birdsall.numeric.compiled.simd.pairs import Number, Pair, choose, head, ordered_sum, pair, scaled

MP = mpmath.mp.clone()  # a context of our own: the shared one's precision is global
MP.prec = 160


def as_fraction(number: Any) -> Fraction:
    return Fraction(int(number * 2**150), 2**150)


LN2, HALF_PI = as_fraction(MP.ln2), as_fraction(MP.pi / 2)
SMALLEST, LARGEST = 2.0**-1000, 2.0**1000
_ONE, _ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD  # as bit patterns
_ROUNDER = 1.5 * 2.0**52  # adding this leaves a number's nearest integer in the low bits
ATANH = [Fraction(2, 2 * k + 1) for k in range(30)]  # 2 atanh(r) / r, in powers of r**2
_SQUARE_REACH = 0.0295  # of r, for a mantissa between sqrt(1/2) and sqrt(2)
Estimate = tuple[Number, Any]


def series(z: Number, coefficients: Sequence[Fraction], radius: float, bits: int) -> Number:
    """The power series at |z| <= radius, in as few terms, and as few of them paired, as `bits` allows."""
    shares = [abs(float(c / coefficients[0])) * radius**power for power, c in enumerate(coefficients)]
    terms = sum(share >= 2.0 ** -(bits + 4) for share in shares)
    leading = sum(share >= 2.0 ** (49 - bits) for share in shares) if isinstance(z, Pair) else 1
    total: Number = _estrin(head(z), [float(coefficient) for coefficient in coefficients[leading:terms]])
    for coefficient in reversed(coefficients[:leading]):
        if isinstance(z, Pair):
            product, constant = pair(total).loose_product(z), pair(coefficient)
            high, low = ordered_sum(constant.high, product.high)
            total = Pair(high, low + (product.low + constant.low))
        else:
            total = fma(total, z, float(coefficient))
    return total


def _estrin(z: Lanes, coefficients: Sequence[Real]) -> Real:
    """A polynomial as a tree, which has half the depth of Horner's chain or less."""
    while len(coefficients) > 1:
        pairs = zip_longest(coefficients[::2], coefficients[1::2], fillvalue=0.0)
        coefficients, z = [fma(odd, z, even) for even, odd in pairs], z * z
    return coefficients[0]


def power_of_two(exponent: Lanes) -> Lanes:
    return on_bits(lambda bits: code().shl(bits, filled(WORD, 52)), exponent + (_ROUNDER + 1023))


class ExponentSum:
    """Adds up the binary exponents of positive normal numbers, in the low bits of a double."""

    def __init__(self) -> None:
        self._total = Variable(2.0**52)

    def take(self, number: Lanes) -> Lanes:
        """Keep the number's exponent, and return its mantissa, which lies in [1, 2)."""
        builder, fraction, one = code(), filled(WORD, 2**52 - 1), filled(WORD, _ONE)
        total = self._total.get()
        self._total.set(
            on_bits(lambda a, b: builder.add(a, builder.lshr(b, filled(WORD, 52))), total, number)
        )
        return on_bits(lambda bits: builder.or_(builder.and_(bits, fraction), one), number)

    def result(self, count: Real) -> Lanes:
        return self._total.get() - (count * 1023 + 2.0**52)

    def clear(self) -> None:
        self._total.set(2.0**52)


def _split(x: Number) -> tuple[Number, Lanes]:
    """(m, k) with x = m * 2**k and sqrt(1/2) <= m < sqrt(2). Only a positive normal x has |k| < 1023."""
    builder, exponent = code(), ExponentSum()
    # Moving the bit pattern by the distance from sqrt(1/2) to 1 puts the step in the exponent where we want it.
    moved = on_bits(lambda bits: builder.add(bits, filled(WORD, _ONE - _ROOT_HALF)), head(x))
    exponent.take(moved)
    octave = exponent.result(1.0)
    if isinstance(x, Pair):
        return scaled(x, power_of_two(-octave)), octave
    fraction, root = filled(WORD, 2**52 - 1), filled(WORD, _ROOT_HALF)
    return on_bits(lambda bits: builder.add(builder.and_(bits, fraction), root), moved), octave


def _times(whole: Lanes, constant: Fraction, model: Number) -> Number:
    return Pair(whole).loose_product(pair(constant)) if isinstance(model, Pair) else whole * constant


def _log_near_one(excess: Number, octave: Lanes, bits: int) -> Number:
    """ln((1 + excess) * 2**octave), from ln(1 + f) = 2 atanh(f / (2 + f))."""
    ratio = excess / (excess + 2.0)
    square = ratio * ratio
    if isinstance(excess, Pair):
        return _times(octave, LN2, excess) + ratio * series(square, ATANH, _SQUARE_REACH, bits)
    total: Real = 0.0
    for coefficient in (*reversed(_atanh_tail()), 2.0):  # Horner's chain: other rows fill its waits
        total = fma(total, square, coefficient)
    return fma(octave, LN2, ratio * total)


@cache
def _atanh_tail() -> list[float]:
    """ATANH less its first term, refitted to fewer terms. That moves the logarithm by under 2**-57 of itself."""
    fitted = MP.chebyfit(lambda z: MP.hyp2f1(1, 1.5, 2.5, z) * 2 / 3, [0, _SQUARE_REACH], 7)
    return [float(coefficient) for coefficient in reversed(fitted)]


def within(number: Lanes, low: float, high: float, error: Any) -> Lanes:
    return where((number >= low) & (number <= high), error, math.inf)


def log(x: Number, bits: int, exponent: Real = 0.0) -> Estimate:
    """ln(x * 2**exponent)."""
    mantissa, octave = _split(x)
    value = _log_near_one(mantissa - 1.0, octave + exponent, bits)
    return value, where(abs(octave) <= 1000, abs(head(value)) * 2.0**-bits, math.inf)


def log1p(x: Number, bits: int) -> Estimate:
    whole = x + 1.0
    mantissa, octave = _split(whole)
    value = _log_near_one(choose(octave == 0, x, mantissa - 1.0), octave, bits)
    # Any nearer to -1, and the slope could not be judged from the high part alone.
    return value, within(head(whole), 2.0**-30, LARGEST, abs(head(value)) * 2.0 ** (1 - bits))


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
    return value, within(head(x), -LARGEST, 690.0, where(head(x) < -690.0, 1e-299, error))


def expm1(x: Number, bits: int) -> Estimate:
    octave, excess, whole = _exponential(x, bits)
    value = choose(octave == 0, excess, whole - 1.0)
    error = (lanes.maximum(head(x), 0.0) + 2.0) * 2.0**-bits * abs(head(value))
    return value, within(head(x), -LARGEST, 690.0, error)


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
    return scaled(value, where(quadrant >= 2, -1.0, 1.0)), within(abs(head(x)), 0.0, 2.0**30, error)


def sin(x: Number, bits: int) -> Estimate:
    return _wave(x, 0, bits)


def cos(x: Number, bits: int) -> Estimate:
    return _wave(x, 1, bits)
