"""Double-double arithmetic: a number as the unevaluated sum of two doubles, good to about 103 bits."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from birdsall.numeric.compiled.simd import lanes
from birdsall.numeric.compiled.simd.lanes import Lanes, Mask, Real, fma, is_constant


def two_sum(first: Any, second: Any) -> tuple[Any, Any]:
    """The rounded sum, and exactly what the rounding lost."""
    total = first + second
    taken = total - first
    return total, (first - (total - taken)) + (second - taken)


def ordered_sum(larger: Any, smaller: Any) -> tuple[Any, Any]:
    """`two_sum` at half the cost, where the first is known to be the larger in size."""
    if is_constant(smaller, 0):
        return larger, 0.0
    total = larger + smaller
    return total, smaller - (total - larger)


def two_product(first: Real, second: Real) -> tuple[Lanes, Any]:
    """The rounded product, and what the rounding lost: exactly so, unless that underflows."""
    product = lanes.lanes(lanes.lanes(first) * second)
    return product, fma(first, second, -product)


class Pair:
    """`high + low`. Products, quotients and roots err by less than 2**-101 of the result."""

    def __init__(self, high: Any, low: Any = 0.0) -> None:
        self.high, self.low = high, low

    def __add__(self, other: Number) -> Pair:
        return self.sum_and_spill(pair(other))[0]

    def sum_and_spill(self, other: Pair) -> tuple[Pair, Any]:
        """The sum, and the size of the low-order parts that were rounded on the way to it."""
        high, low = two_sum(lanes.lanes(self.high), other.high)
        lows = self.low + other.low
        if is_constant(lows, 0):
            return Pair(high, low), 0.0
        low = low + lows
        return Pair(*ordered_sum(high, low)), abs(lows) + abs(low)

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __sub__(self, other: Number) -> Pair:
        return self + -pair(other)

    def __rsub__(self, other: Number) -> Pair:
        return pair(other) - self

    def loose_product(self, other: Pair) -> Pair:
        """The product, with a low part that may reach a few units in the last place of the high one."""
        high, low = two_product(self.high, other.high)
        return Pair(high, fma(self.low, other.high, fma(self.high, other.low, low)))

    def __mul__(self, other: Number) -> Pair:
        other = pair(other)
        product = self.loose_product(other)
        if is_constant(self.low, 0) and is_constant(other.low, 0):
            return product
        return Pair(*ordered_sum(product.high, product.low))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Number) -> Pair:
        other = pair(other)
        high = lanes.lanes(self.high) / other.high
        remainder = fma(-high, other.low, fma(-high, other.high, self.high) + self.low)
        return Pair(*ordered_sum(high, remainder / other.high))

    def __rtruediv__(self, other: Number) -> Pair:
        return pair(other) / self


Number = Any  # Lanes, a Pair, or a Python number


def pair(number: Number) -> Pair:
    if isinstance(number, Fraction):
        return Pair(float(number), float(number - Fraction(float(number))))
    return number if isinstance(number, Pair) else Pair(number)


def head(number: Number) -> Lanes:
    """The nearest double, or nearly so."""
    return lanes.lanes(pair(number).high)


def like(model: Number, number: Number) -> Number:
    """The number as a Pair if `model` is one, and otherwise as plain lanes."""
    return pair(number) if isinstance(model, Pair) else head(number)


def scaled(number: Number, factor: Real) -> Number:
    """The product with a power of two or a sign, which needs no rounding."""
    return Pair(number.high * factor, number.low * factor) if isinstance(number, Pair) else number * factor


def choose(condition: Mask, then: Number, otherwise: Number) -> Number:
    high = lanes.where(condition, head(then), head(otherwise))
    if not isinstance(then, Pair) and not isinstance(otherwise, Pair):
        return high
    lows = pair(then).low, pair(otherwise).low
    return (
        Pair(high) if all(is_constant(low, 0) for low in lows) else Pair(high, lanes.where(condition, *lows))
    )


def square_root(number: Number) -> Number:
    root = lanes.sqrt(head(number))
    if not isinstance(number, Pair):
        return root
    correction = (fma(-root, root, number.high) + number.low) / (root + root)
    return Pair(*ordered_sum(root, lanes.where(root > 0, correction, 0.0)))
