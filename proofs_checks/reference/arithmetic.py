"""Real arithmetic at a private precision, so that other threads and the user's own mpmath are untouched."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import mpmath

Number = Any  # an mpf, or a float
GUARD_DIGITS = 20
DOUBLE_DIGITS = 9  # what a nested integral in doubles can be trusted to
LARGEST_EXPONENT = 1e30  # beyond this, reducing the argument of exp would take mpmath minutes

# What a formula raises where it has no real value.
UNDEFINED = (ArithmeticError, ValueError, mpmath.libmp.NoConvergence)


class NotReal(ValueError):
    """The value is complex, and not merely infinite or out of range."""


class Arithmetic:
    """mpmath, good to `digits` digits."""

    reach = 2000.0  # the largest |ln x| worth visiting

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.mp = mpmath.MPContext()
        self.mp.dps = digits + GUARD_DIGITS

    def number(self, value: Any) -> Number:
        return self.mp.mpf(value)

    def finer(self, bits: float) -> AbstractContextManager[Any]:
        """A block with about that many more bits. mpmath builds tables for each precision, so few are used."""
        return self.mp.extraprec(256 * math.ceil(bits / 256)) if bits > 32 else nullcontext()

    def function(self, name: str) -> Callable[..., Number]:
        """One of mpmath's functions, made to raise where its value is not real."""
        call = getattr(self.mp, name)

        def real(*arguments: Number) -> Number:
            value = call(*arguments)
            if isinstance(value, self.mp.mpc):
                if value.imag:
                    raise NotReal(f"{name} is not real here")
                value = value.real
            return self.number(value)

        return real

    def exp(self, value: Number) -> Number:
        if abs(value) > LARGEST_EXPONENT:
            return self.mp.inf if value > 0 else self.mp.zero
        return self.mp.exp(value)

    def log(self, value: Number) -> Number:
        if value < 0:
            raise NotReal("the logarithm of a negative number")
        return self.mp.log(value)

    def power(self, base: Number, exponent: Number) -> Number:
        if base < 0 and exponent % 1:
            raise NotReal("a fractional power of a negative number")
        if base > 0 and abs(exponent) > LARGEST_EXPONENT:
            return self.exp(exponent * self.log(base))
        return base**exponent


class Doubles(Arithmetic):
    """The same in doubles, which are a hundred times faster: for nested integrals and for placing points."""

    reach = 700.0

    def __init__(self, digits: int = DOUBLE_DIGITS) -> None:
        super().__init__(0)
        self.digits = digits

    def number(self, value: Any) -> Number:
        return float(value)

    def finer(self, bits: float) -> AbstractContextManager[Any]:
        return nullcontext()

    def function(self, name: str) -> Callable[..., Number]:
        native = {"loggamma": math.lgamma, "factorial": lambda value: math.gamma(value + 1)}
        return native.get(name) or getattr(math, name, None) or super().function(name)

    def exp(self, value: Number) -> Number:
        return math.inf if value > 709 else math.exp(value)

    def log(self, value: Number) -> Number:
        return math.log(value) if value else -math.inf
