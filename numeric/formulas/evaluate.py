"""A formula's value within a tolerance, or an error: float64 where its bound allows, and Arb elsewhere."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.shapes.nodes import has_arrays
from birdsall.numeric.formulas.balls import BallFunction, ball_function, ball_of, compile_balls, precision
from birdsall.numeric.formulas.enclosures import NAN, is_infinite
from birdsall.numeric.formulas.limits import limit_at
from birdsall.numeric.formulas.program import inputs_of, lower

# Each is a number, a ball, an array of either, or a pair (values, error bounds).
Inputs = Mapping[sp.Symbol, Any]

BITS = (128, 256, 512, 1280, 2560, 6400)
_BLOCK = 1 << 14  # elements at a time: the temporaries stay in the cache
_INTEGRAL_TRIALS = 4
_WORTH_DIFFERENCES = 200  # elements: fewer are as quick in Arb
_ROUNDING = 2.0**-53
_SMALLEST = arb(2) ** -1074


def evaluate(expr: sp.Basic, inputs: Inputs, tolerance: float = 1e-10, floor: float = 1.0) -> Any:
    """The value, within tolerance * max(floor, |value|), or AccuracyError. Arrays broadcast.

    >>> a = sp.Symbol("a", positive=True)
    >>> round(evaluate(sp.loggamma(a + 1) - sp.loggamma(a), {a: 1e150}), 8)
    345.38776395
    """
    expr = sp.S(expr)
    if has_arrays(expr):
        from birdsall.numeric.shapes.formulas.evaluate import evaluate_arrays

        return evaluate_arrays(expr, inputs, tolerance, floor)
    given = _given(expr, inputs)
    shape = input_shape(given)
    if not shape:
        return _certified(expr, given, tolerance, floor)
    values = attempt(expr, given, tolerance, floor)
    spread = {symbol: _each(number, np.broadcast_to, shape) for symbol, number in given.items()}
    if (rejected := np.isnan(values)).sum() > _WORTH_DIFFERENCES and not _parts(expr).integrals:
        those = {symbol: _each(number, np.ndarray.__getitem__, rejected) for symbol, number in spread.items()}
        values[rejected] = _by_differences(expr, those, tolerance, floor)
    for index in map(tuple, np.argwhere(np.isnan(values))):
        element = {symbol: _each(number, np.ndarray.item, index) for symbol, number in spread.items()}
        values[index] = _certified(expr, element, tolerance, floor)
    return values


def attempt(expr: sp.Basic, inputs: Inputs, tolerance: float = 1e-10, floor: float = 1.0) -> Any:
    """The float64 stage alone: an array with NaN wherever the bound is too wide."""
    from birdsall.numeric.formulas.floats import bounded, float_function, within

    given = _given(expr, inputs)
    shape = input_shape(given)
    places, _, integrals = _parts(expr)
    function = float_function([expr], places)
    flat = {s: _each(bounded(n), lambda part: np.broadcast_to(part, shape).flat) for s, n in given.items()}
    values = np.empty(math.prod(shape))

    def accepted(numbers: Inputs) -> Any:
        [(value, error)] = function(*(numbers.get(place, np.nan) for place in places))
        return np.where(within(value, error, tolerance, floor), value, np.nan)

    for start in range(0, values.size, _BLOCK):
        rows = slice(start, start + _BLOCK)
        block = {s: tuple(p[rows] if isinstance(p, np.flatiter) else p for p in n) for s, n in flat.items()}
        values[rows] = accepted(block)
        # An integral on a branch that is not taken may diverge, so only what is still open asks for one.
        if integrals and (waiting := np.isnan(values[rows])).any():
            block = {s: _each(pair, np.ndarray.__getitem__, waiting) for s, pair in block.items()}
            known = {symbol: _for_quadrature(given[symbol], number) for symbol, number in block.items()}
            found = {node: _integral(node, known, tolerance / (4 * len(integrals))) for node in integrals}
            values[rows][waiting] = accepted(block | found)
    return values.reshape(shape)


def _by_differences(expr: sp.Basic, given: Inputs, tolerance: float, floor: float) -> Any:
    """As `attempt`, for flat arrays, but measured from their medians, where Arb gives every step."""
    from birdsall.numeric.formulas.differences import Differences
    from birdsall.numeric.formulas.floats import bounded, float_function, within

    places, (size,) = _parts(expr).places, input_shape(given)
    point = [given[place] for place in places]
    moved = {i: np.broadcast_arrays(*bounded(n)) for i, n in enumerate(point) if input_shape({places[i]: n})}
    for i, (numbers, _) in moved.items():
        point[i] = float(np.quantile(numbers, 0.5, method="lower"))
    near, values = Differences(float_function([expr], places).program, point), np.empty(size)
    for start in range(0, size, _BLOCK):
        rows = slice(start, start + _BLOCK)
        value, error = near({i: (numbers[rows], errors[rows]) for i, (numbers, errors) in moved.items()})
        values[rows] = np.where(within(value, error, tolerance, floor), value, np.nan)
    return values


def enclose(expr: sp.Basic, inputs: Inputs, tolerance: float = 1e-10, floor: float = 1.0) -> arb:
    """A ball around the value at scalar inputs: within the tolerance if it can be, else the best found."""
    given = _given(expr, inputs)
    ball = _narrowest(expr, given, tolerance, floor)
    if ball.is_nan() and (limit := limit_at(expr, given)) is not None:
        return enclose(limit, given, tolerance, floor)
    integrals = _parts(expr).integrals
    allowance = tolerance / (4 * max(1, len(integrals)))
    for trial in range(_INTEGRAL_TRIALS if integrals else 0):
        if _excess(ball, tolerance, floor) <= 1:
            break
        # A large value needs few digits of its integrals, so a quick pass first shows how many.
        found = {node: _integral(node, given, allowance, quick=trial == 0) for node in integrals}
        ball = _narrowest(expr, given | found, tolerance, floor)
        reached = max(float(ball_of(value).rad()) for value in found.values())
        if ball.is_finite() and 0 < reached < math.inf:
            allowance = reached / min(4 * max(1, _excess(ball, tolerance, floor)), 1e30)
        else:
            allowance /= 1e8
    return ball


def _certified(expr: sp.Basic, given: Inputs, tolerance: float, floor: float) -> float:
    ball = enclose(expr, given, tolerance, floor)
    if _excess(ball, tolerance, floor) <= 1:
        if tolerance <= 2 * _ROUNDING and ball.is_finite():  # no room was left for the rounding
            with precision(BITS[0]):
                if not abs(ball - float(ball)) <= tolerance * max(floor, abs(float(ball))):
                    raise AccuracyError(f"float64 cannot hold {float(ball)!r} to the tolerance {tolerance:g}")
        is_noise = ball.contains(0) and float(ball.abs_upper()) <= tolerance * floor
        return 0.0 if is_noise else float(ball) + 0.0
    with precision(BITS[0]):
        point = ", ".join(f"{symbol} = {float(ball_of(number))!r}" for symbol, number in given.items())
    if not ball.is_finite():
        raise AccuracyError(f"a formula is undefined, or cannot be enclosed in {BITS[-1]} bits, at {point}")
    raise AccuracyError(
        f"a value is known only as {float(ball):.12g} +/- {float(ball.rad()):.2g}, short of the tolerance"
        f" {tolerance:g}, at {point}; ask for a wider tolerance"
    )


def _narrowest(expr: sp.Basic, given: Inputs, tolerance: float, floor: float) -> arb:
    places = _parts(expr).places
    numbers = [given.get(place, NAN) for place in places]
    if not all(place in given for place in places):  # its integrals may lie on a branch that is not taken
        return _rising(ball_function([expr], places), numbers, BITS[:1], tolerance, floor)
    ball = _rising(ball_function([expr], places), numbers, BITS, tolerance, floor)
    if _excess(ball, tolerance, floor) <= 1:
        return ball
    # More bits cannot narrow the inputs, but a form that cancels less passes on less of their width.
    other = _rising(_rewritten(expr), numbers, BITS, tolerance, floor)
    return other if _excess(other, tolerance, floor) < _excess(ball, tolerance, floor) else ball


@lru_cache(maxsize=1024)
def _rewritten(expr: sp.Basic) -> BallFunction:
    from birdsall.numeric.formulas.rewrites import RULES  # building them takes SymPy a moment

    return compile_balls(lower([expr], _parts(expr).places, RULES))


def _rising(
    function: BallFunction, numbers: list[Any], ladder: Sequence[int], tolerance: float, floor: float
) -> arb:
    last = NAN
    for bits in ladder:
        with precision(bits):
            [ball] = function(*map(ball_of, numbers))
            if _excess(ball, tolerance, floor) <= 1:
                break
            if bits > BITS[2] and ball.is_finite() and last.is_finite() and 2 * ball.rad() > last.rad():
                break  # the inputs' own errors set the width
        last = ball
    return ball


def _excess(ball: arb, tolerance: float, floor: float) -> float:
    """The ball's radius as a multiple of what the tolerance allows, with room to round it to a double."""
    if not ball.is_finite():
        return 0.0 if is_infinite(ball) else math.inf
    radius, size = float(ball.rad()), abs(float(ball))
    if 1e-290 < radius < size < math.inf and tolerance > 2 * _ROUNDING:
        return radius / ((tolerance - 2 * _ROUNDING) * max(floor, size - radius))
    with precision(64):
        if ball.is_exact() and ball == float(ball) or float(ball.abs_lower()) == math.inf:
            return 0.0
        lost = _ROUNDING * ball.abs_upper() if tolerance > 2 * _ROUNDING else 0
        allowed = (tolerance * ball.abs_lower().max(arb(floor))).max(_SMALLEST)
        return float(((ball.rad() + lost) / allowed).upper())


class _Parts(NamedTuple):
    places: tuple[sp.Expr, ...]  # the program's inputs
    symbols: tuple[sp.Symbol, ...]  # those that need values, inside integrals too
    integrals: tuple[LogIntegral, ...]


@lru_cache(maxsize=1024)
def _parts(expr: sp.Basic) -> _Parts:
    places = inputs_of(expr)
    symbols = inputs_of(*(symbol for place in places for symbol in sp.ordered(place.free_symbols)))
    return _Parts(places, symbols, tuple(place for place in places if isinstance(place, LogIntegral)))


def _given(expr: sp.Basic, inputs: Inputs) -> dict[sp.Symbol, Any]:
    symbols = _parts(expr).symbols
    if missing := [symbol.name for symbol in symbols if symbol not in inputs]:
        raise ModelError(f"no value was given for {', '.join(missing)}: add it under `values`")
    return {symbol: inputs[symbol] for symbol in symbols}


def _is_array(number: Any) -> bool:
    return isinstance(number, (np.ndarray, list)) and np.ndim(number) > 0


def input_shape(given: Inputs) -> tuple[int, ...]:
    parts = (part for n in given.values() for part in (n if isinstance(n, tuple) else [n]))
    shapes = [np.shape(part) for part in parts if _is_array(part)]
    return np.broadcast_shapes(*shapes) if shapes else ()


def _each(number: Any, change: Any, *arguments: Any) -> Any:
    """Change an array, or each array of a pair. A scalar stays as it is."""
    if isinstance(number, tuple):
        return tuple(_each(part, change, *arguments) for part in number)
    return change(number, *arguments) if _is_array(number) else number


def _for_quadrature(original: Any, pair: Any) -> Any:
    """A scalar as it was given, an exact array alone, and any other with its errors."""
    return original if not _is_array(pair[0]) else pair if np.any(pair[1]) else pair[0]


def _integral(node: LogIntegral, inputs: Inputs, tolerance: float, quick: bool = False) -> Any:
    from birdsall.numeric.quadrature.integrate import log_integral

    return log_integral(
        node, {symbol: inputs[symbol] for symbol in _parts(node).symbols}, tolerance, quick=quick
    )
