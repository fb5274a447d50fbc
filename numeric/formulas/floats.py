"""A program run on NumPy arrays, each value with a running bound on its error. No compiler is needed."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from birdsall.numeric.formulas.balls import ball_of, precision
from birdsall.numeric.formulas.operations import CONSTANTS, HELPERS, OPERATIONS
from birdsall.numeric.formulas.program import Program, lower
from birdsall.numeric.formulas.rewrites import RULES

Bounded = tuple[Any, Any]  # values, and bounds on their errors; the two broadcast

# Where the functions that the table of operations calls are found.
_NUMPY = "where maximum minimum sqrt pow exp expm1 log log1p sin cos tanh asinh atan2 floor"
NUMPY = _NUMPY.split()
_OURS = "stirling logerfc logi0e logive logkve loglower logupper"
SCIPY = {"lgamma": "gammaln", "digamma": "digamma", "zeta": "zeta", "erf": "erf"}


def _special(name: str) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        # SciPy takes a while to import, so that waits for the first call.
        module = import_module("scipy.special" if name in SCIPY else "birdsall.numeric.formulas.special")
        return getattr(module, SCIPY.get(name, name))(*arguments)

    return call


@cache
def _namespace() -> dict[str, Any]:
    names = {name: getattr(np, name) for name in NUMPY} | {"fabs": np.abs} | CONSTANTS
    names |= {name: _special(name) for name in (*_OURS.split(), *SCIPY)}
    for name, (parameters, body) in HELPERS.items():
        names[name] = eval(f"lambda {parameters}: {body}", names)
    return names


@cache
def operation(op: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """One row of the table as two NumPy functions: value(a, b) and error(r, a, b, ea, eb)."""
    row = OPERATIONS[op]
    values, errors = (", ".join(names[: row.arity]) for names in ("abc", ("ea", "eb", "ec")))
    value = eval(f"lambda {values}: {row.value}", _namespace())
    return value, eval(f"lambda r, {values}, {errors}: {row.error}", _namespace())


def _rounded(ball: arb) -> tuple[float, float]:
    value = float(ball)
    if ball == value:
        return value, 0.0
    with precision(128):
        return value, float(abs(ball - value).upper()) * CONSTANTS["SLACK"] + CONSTANTS["TINY"]


def bounded(number: Any) -> Bounded:
    """Any input as float64 with its error: a number, a ball, an array of either, or (values, errors)."""
    if isinstance(number, tuple):
        return np.asarray(number[0], dtype=float), np.asarray(number[1], dtype=float)
    if isinstance(number, (arb, int, Fraction, sp.Basic)):
        with precision(128):
            value, error = _rounded(ball_of(number))
        return np.float64(value), np.float64(error)
    array = np.asarray(number)
    if array.dtype == object:
        pairs = np.array([bounded(item) for item in array.flat]).reshape(*array.shape, 2)
        return pairs[..., 0], pairs[..., 1]
    values = array.astype(float, copy=False)
    if array.dtype.kind in "iu" and array.size and np.abs(values).max() >= 2**53:
        return values, np.where(np.abs(values) < 2**53, 0.0, CONSTANTS["U"] * np.abs(values))
    return values, np.float64(0.0)


class FloatFunction:
    """Called with one argument for each input, it gives (values, error bounds) for each output.

    A bound is inf where nothing is known, and never NaN.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        steps = program.instructions
        self._constants = {i: bounded(step.value) for i, step in enumerate(steps) if step.op == "constant"}
        last_use = {arg: i for i, step in enumerate(steps) for arg in step.args if arg not in program.outputs}
        self._steps = [
            (i, *operation(step.op), step.args, {arg for arg in step.args if last_use.get(arg) == i})
            for i, step in enumerate(steps)
            if step.args
        ]

    def __call__(self, *inputs: Any) -> tuple[Bounded, ...]:
        slots = dict(enumerate(map(bounded, inputs))) | self._constants
        with np.errstate(all="ignore"):
            for index, value, error, args, finished in self._steps:
                values, errors = zip(*(slots[arg] for arg in args), strict=True)
                result = value(*values)
                slots[index] = result, error(result, *values, *errors)
                for arg in finished:
                    del slots[arg]
            return tuple(_finished(*slots[output]) for output in self.program.outputs)

    def values(self, *inputs: Any) -> tuple[Any, ...]:
        """The values alone, several times faster: for searches whose result is checked in another way."""
        slots = {i: pair[0] for i, pair in (*enumerate(map(bounded, inputs)), *self._constants.items())}
        with np.errstate(all="ignore"):
            for index, value, _, args, finished in self._steps:
                slots[index] = value(*(slots[arg] for arg in args))
                for arg in finished:
                    del slots[arg]
        return tuple(slots[output] for output in self.program.outputs)


def _finished(value: Any, error: Any) -> Bounded:
    return value, np.where(np.isnan(error) | np.isnan(value), np.inf, error * CONSTANTS["SLACK"])


@lru_cache(maxsize=1024)
def _float_function(exprs: tuple[sp.Basic, ...], inputs: tuple[sp.Expr, ...]) -> FloatFunction:
    return FloatFunction(lower(exprs, inputs, RULES))


def float_function(exprs: Sequence[sp.Basic], inputs: Sequence[sp.Expr]) -> FloatFunction:
    """The formulas as a function of `inputs`, in float64.

    >>> x = sp.Symbol("x")
    >>> [(value, error)] = float_function([sp.log(1 + x)], [x])(1e-20)
    >>> float(value), bool(error < 1e-34)
    (1e-20, True)
    """
    return _float_function(tuple(exprs), tuple(inputs))


def within(value: Any, error: Any, tolerance: Any, floor: Any = 1.0) -> Any:
    """Where the bound shows that the value keeps the promise. An infinite value must be exact."""
    with np.errstate(all="ignore"):
        allowed = tolerance * np.maximum(floor, np.abs(value) - error)
        return (error == 0) | (np.isfinite(value) & (error <= allowed))
