"""Formulas on arrays, in doubles or in Arb, behind one face."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.errors import AccuracyError
from birdsall.numeric.formulas.balls import ball_function, ball_of
from birdsall.numeric.formulas.enclosures import is_infinite
from birdsall.numeric.formulas.floats import bounded, float_function
from birdsall.numeric.quadrature.line.integrand import BLOCK, EPSILON, Array, Estimate, doubles

# What a formula is given for one symbol: values and their errors. Balls carry their own.
Column = tuple[Array, Array]
Function = Callable[..., Sequence[Estimate]]

# Evaluations for one record in one pass, by the number of variables. A wider ball counts for more.
MOST_DOUBLES, MOST_BALLS = 10**9, (2 * 10**5, 12 * 10**5, 4 * 10**6)
_EXACT = np.zeros(())


class _Budget:
    left: float  # evaluations
    deadline = math.inf  # in this thread's processor time

    def spend(self, evaluations: int) -> None:
        self.left -= evaluations
        if self.left < 0 or (self.deadline < math.inf and time.thread_time() > self.deadline):
            raise AccuracyError(
                "an integral needs too many evaluations; it may have too many peaks. A wider tolerance may help"
            )


class Doubles(_Budget):
    resolution, block = EPSILON, BLOCK
    zero = np.zeros(())

    def __init__(self, records: int = 1) -> None:
        self.left = MOST_DOUBLES * records

    def column(self, number: Any) -> Column:
        values, errors = bounded(number)
        return np.asarray(values), np.asarray(errors)

    def position(self, u: Array, whole: bool) -> Column:
        """A node, which was rounded when its offset was added to its anchor."""
        return u, EPSILON * np.abs(u) * (u % 1 != 0) if whole else EPSILON * np.abs(u)

    def bounded(self, exprs: Sequence[sp.Basic], symbols: Sequence[sp.Symbol]) -> Function:
        function = float_function(exprs, symbols)
        return lambda *columns: [Estimate(np.asarray(value), error) for value, error in function(*columns)]

    def rough(
        self, exprs: Sequence[sp.Basic], symbols: Sequence[sp.Symbol]
    ) -> Callable[..., Sequence[Array]]:
        return float_function(exprs, symbols).values

    def columns(
        self, exprs: Sequence[sp.Basic], symbols: Sequence[sp.Symbol], given: Sequence[Any]
    ) -> list[Column]:
        return list(self.bounded(exprs, symbols)(*given))


class Balls(_Budget):
    """Use it inside `precision(bits)`."""

    block = 512  # nodes between two looks at the clock
    zero = np.array(arb(0), object)

    def __init__(self, bits: int, dimensions: int = 1) -> None:
        self.resolution = max(2.0 ** (4 - bits), 1e-300)
        self.left = MOST_BALLS[dimensions - 1] * min(1, 320 / bits)

    def column(self, number: Any) -> Column:
        balls = _BALLS(*number) if isinstance(number, tuple) else ball_of(number)
        return np.asarray(balls, object), _EXACT

    def position(self, u: Array, whole: bool) -> Column:
        return np.asarray(_MIDPOINTS(u), object), _EXACT

    def columns(
        self, exprs: Sequence[sp.Basic], symbols: Sequence[sp.Symbol], given: Sequence[Any]
    ) -> list[Column]:
        arrays = [values for values, _ in given]
        function = ball_function(exprs, symbols)
        shape = np.broadcast_shapes(*(array.shape for array in arrays))
        points = zip(*(np.broadcast_to(array, shape).ravel().tolist() for array in arrays), strict=True)
        balls = np.empty((int(np.prod(shape)), len(exprs)), object)
        balls[:] = [function(*point) for point in (points if arrays else [()])] or None
        return [(output.reshape(shape), _EXACT) for output in balls.T]

    def bounded(self, exprs: Sequence[sp.Basic], symbols: Sequence[sp.Symbol]) -> Function:
        def function(*given: Column) -> list[Estimate]:
            parts = (_SPLIT(balls) for balls, _ in self.columns(exprs, symbols, given))
            return [
                Estimate(np.asarray(values, object), np.asarray(errors, float)) for values, errors in parts
            ]

        return function

    def rough(
        self, exprs: Sequence[sp.Basic], symbols: Sequence[sp.Symbol]
    ) -> Callable[..., Sequence[Array]]:
        function = self.bounded(exprs, symbols)
        return lambda *given: [found.values for found in function(*given)]


def rounded(estimate: Estimate) -> Estimate:
    """The same numbers as doubles."""
    values = doubles(estimate.values)
    return Estimate(values, estimate.errors + np.abs(doubles(np.asarray(estimate.values - values))))


def _split(ball: arb) -> tuple[arb | float, float]:
    if ball.is_finite():
        return ball.mid(), float(ball.rad())
    return (float(ball), 0.0) if is_infinite(ball) else (np.nan, np.inf)


_SPLIT = np.frompyfunc(_split, 1, 2)
_BALLS = np.frompyfunc(lambda value, error: ball_of((value, error)), 2, 1)
_MIDPOINTS = np.frompyfunc(lambda number: arb(number).mid(), 1, 1)

Arithmetic = Doubles | Balls
