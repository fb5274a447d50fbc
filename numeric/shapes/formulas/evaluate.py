"""A formula in arrays within a tolerance, or an error: LAPACK where its bound allows, and Arb elsewhere."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from flint import acb_mat, arb, arb_mat
from numpy.typing import NDArray

from birdsall.derive.errors import AccuracyError
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.values import sizes_in
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import Inputs, attempt, evaluate
from birdsall.numeric.shapes.formulas.arb_matrices import cells, from_doubles, rounded
from birdsall.numeric.shapes.formulas.in_balls import ByLapack, InBalls
from birdsall.numeric.shapes.formulas.in_doubles import InDoubles
from birdsall.numeric.shapes.formulas.matrices import Bounded
from birdsall.numeric.shapes.formulas.walk import leaves_of

BITS = (192, 640, 2560)
SMALL = 24  # up to this dimension Arb is as quick as LAPACK with a bound
LARGE = 100  # beyond this dimension the last precision would take minutes
CELLS = 2**21  # entries of one intermediate array, over all the points that are done together


def evaluate_arrays(expr: sp.Basic, inputs: Inputs, tolerance: float, floor: float) -> Any:
    """As `evaluate`, for a formula that holds arrays or is one. Leading axes of the inputs broadcast.

    An entry of an array is within the tolerance of itself or, if it is too near 0 for that, of the largest.
    """
    points = _Points(expr, inputs)
    if not expr.is_commutative:
        array = points.array(tolerance)
        return array[:, 0] if nodes.shape_of(expr)[1] == 1 else array
    values = np.full(math.prod(points.shape), np.nan)
    if points.shape:
        # Where LAPACK's factors of the shared parts are too rough, Arb's are tried before any point by itself.
        for fixed in points.fixed[: 2 if points.largest > SMALL else 1]:
            points.attempt(values, tolerance, floor, fixed)
    for index in np.flatnonzero(np.isnan(values)):
        values[index] = points.certified(int(index), tolerance, floor)
    return values.reshape(points.shape) if points.shape else float(values[0])


def attempt_arrays(expr: sp.Basic, inputs: Inputs, tolerance: float, floor: float) -> NDArray[Any]:
    """The stage in doubles alone: NaN wherever the bound is too wide."""
    points = _Points(expr, inputs)
    values = np.full(math.prod(points.shape), np.nan)
    points.attempt(values, tolerance, floor, points.fixed[0])
    return values.reshape(points.shape)


def enclosures(parts: Sequence[sp.Expr], inputs: Inputs) -> list[list[arb]]:
    """Balls around scalar formulas, well past a double's digits if that is cheap. An Entry has one for each entry."""
    points = _Points(sp.Tuple(*parts), inputs)
    width = 1e-14 if points.largest > LARGE else 1e-20
    for walk in points.fixed:
        with precision(walk.bits):
            balls = list(map(walk.spread, parts))
            if all(ball.rad() <= width * abs(ball.mid()) for own in balls for ball in own):
                break
    return balls


def remainders(expr: sp.Expr, inputs: Inputs, doubles: NDArray[Any], allowed: NDArray[Any]) -> NDArray[Any]:
    """What an array exceeds these doubles by. Each entry is within `allowed`, which is absolute."""
    for walk in _Points(expr, inputs).fixed:
        with precision(walk.bits):
            rest = rounded(walk.value(expr) - from_doubles(doubles.reshape(len(doubles), -1)))
        if np.all(rest.error.ravel() <= allowed.ravel()):
            return rest.value.reshape(doubles.shape)
    raise AccuracyError(f"{str(expr)[:200]} could not be computed to within {allowed.min():.2g}")


class _Points:
    """A formula at a batch of points, which are numbered along one axis."""

    def __init__(self, expr: sp.Basic, inputs: Inputs) -> None:
        self.expr, self.inputs = expr, {**sizes_in(inputs), **inputs}
        batches = {symbol: _batch(symbol, inputs[symbol]) for symbol in expr.free_symbols & inputs.keys()}
        self.shape = np.broadcast_shapes(*batches.values())
        self.varying = frozenset(symbol for symbol, batch in batches.items() if batch)
        self._flat = {s: self._flattened(inputs[s], len(batches[s])) for s in self.varying}
        shapes = (nodes.shape_of(a) for a in expr.free_symbols if not a.is_commutative)
        literal = [size for shape in shapes for size in shape if size.is_Integer]
        self.largest = int(max([1, *sizes_in(inputs).values(), *literal]))

    def _flattened(self, given: Any, axes: int) -> Any:
        def flat(array: Any) -> Any:
            own = np.shape(array)[axes:]
            return np.broadcast_to(array, self.shape + own).reshape(-1, *own)

        given = Bounded(*np.broadcast_arrays(*given)) if isinstance(given, tuple) else given
        return given.mapped(flat) if isinstance(given, Bounded) else flat(given)

    def _at(self, places: Any) -> Inputs:
        own = {
            s: a.mapped(lambda part: part[places]) if isinstance(a, Bounded) else a[places]
            for s, a in self._flat.items()
        }
        return {**self.inputs, **own}

    @cached_property
    def fixed(self) -> list[InBalls]:
        """At each precision, the parts that all the points share."""
        quick = [ByLapack(self.inputs, bits=128)] if self.largest > SMALL else []
        ladder = BITS[:2] if self.largest > LARGE else BITS
        return [*quick, *(InBalls(self.inputs, bits=bits) for bits in ladder)]

    def attempt(self, values: NDArray[Any], tolerance: float, floor: float, fixed: InBalls) -> None:
        """Fill in those of the values that are still NaN and that doubles can vouch for."""
        waiting = np.flatnonzero(np.isnan(values))
        arrays = (
            a for a in sp.preorder_traversal(self.expr) if isinstance(a, sp.Expr) and not a.is_commutative
        )
        has_matrices = any(a.has(*self.varying) and 1 not in nodes.shape_of(a) for a in arrays)
        step = max(1, CELLS // self.largest ** (2 if has_matrices else 1))
        walk = InDoubles(self.inputs, self.varying, fixed)
        for start in range(0, len(waiting), step):
            walk.move_to(self._at(places := waiting[start : start + step]))
            plain, leaves = walk.leaves(self.expr)
            with np.errstate(all="ignore"):
                numbers = {symbol: walk.value(leaf) for symbol, leaf in leaves.items()}
            pairs = {s: (x.value, np.where(np.isnan(x.error), np.inf, x.error)) for s, x in numbers.items()}
            with suppress(AccuracyError):  # an integral may need narrower inputs
                values[places] = attempt(plain, pairs, tolerance, floor)

    def certified(self, index: int, tolerance: float, floor: float) -> float:
        plain, leaves = leaves_of(self.expr, None)
        for fixed in self.fixed:
            walk = type(fixed)(self._at(index), self.varying, fixed) if self.varying else fixed
            with precision(fixed.bits):
                balls = {symbol: walk.value(leaf) for symbol, leaf in leaves.items()}
            try:
                return float(evaluate(plain, balls, tolerance, floor))
            except AccuracyError as error:
                failure = error
        raise failure

    @np.errstate(all="ignore")
    def array(self, tolerance: float) -> NDArray[Any]:
        for walk in self.fixed:
            with precision(walk.bits):
                result = rounded(balls := walk.value(self.expr))
            size, error = abs(result.value), result.error
            is_zero, in_range = size <= error, (1e-290 < size.max() < np.inf) | (error == 0)
            # An entry that may be 0 is judged against the largest, and so is any at the last precision.
            by_largest = (error <= tolerance * size.max()) & (is_zero | (walk is self.fixed[-1]))
            settled = ((error <= tolerance * size) | by_largest) & in_range
            # The rest may be beyond a double's range, so their balls are judged.
            if all(ball.rad() <= tolerance * abs(ball.mid()) for ball in cells(balls)[~settled]):
                return np.where(is_zero & in_range & (size < np.inf), 0, result.value)
        raise AccuracyError(
            f"{str(self.expr)[:200]} could not be computed to the tolerance {tolerance:g}; ask for a wider one"
        )


def _batch(symbol: sp.Symbol, given: Any) -> tuple[int, ...]:
    """The leading axes of an input."""
    if isinstance(given, arb | arb_mat | acb_mat):
        return ()
    if isinstance(given, Bounded):  # in which a vector is a column
        return np.shape(given.value) if symbol.is_commutative else given.value.shape[:-2]
    shape = np.shape(given[0] if isinstance(given, tuple) else given)
    return shape if symbol.is_commutative else shape[: -1 if nodes.shape_of(symbol)[1] == 1 else -2]
