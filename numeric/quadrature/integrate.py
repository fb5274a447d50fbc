"""The value of a LogIntegral: in doubles where their rounding allows, and in Arb where it does not."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.nodes import LogIntegral
from birdsall.numeric.formulas.balls import ball_of, precision
from birdsall.numeric.formulas.evaluate import Inputs, input_shape
from birdsall.numeric.formulas.floats import bounded
from birdsall.numeric.formulas.program import inputs_of
from birdsall.numeric.quadrature.arithmetic import Arithmetic, Balls, Column, Doubles
from birdsall.numeric.quadrature.line.integrand import EPSILON, Array, Estimate, doubles, log_sum, stacked
from birdsall.numeric.quadrature.nested import Records
from birdsall.numeric.quadrature.plans.plan import Plan, plans_of

DOUBLE = 53
BITS = (DOUBLE, 160, 640, 2560)
FINEST = 2e-14  # the rules' own weights are doubles
# Of processor time, for each variable, in a pass of Arb that follows no finite estimate. Such a pass is usually
# confirming a failure, and far out in a tail one value of a special function can take as long as thousands.
HOPELESS_SECONDS = 3.0


class DivergenceError(ModelError):
    """An integral or a sum is infinite."""


def log_integral(node: LogIntegral, inputs: Inputs, tolerance: Any = 1e-11, quick: bool = False) -> Any:
    """A ball around the value. Its radius is an estimate, and within `tolerance` if that could be reached.

    With `quick`, the first finite ball is returned, however wide. If any input is an array, the answer is
    (values, errors) from float64 alone, with an infinite error where that did not do.

    >>> t, a = sp.symbols("t a", positive=True)
    >>> round(float(log_integral(LogIntegral((a - 1) * sp.log(t) - t, (t, 0, sp.oo)), {a: 5}).exp()), 9)
    24.0
    """
    given = {symbol: inputs[symbol] for symbol in inputs_of(*sp.ordered(node.free_symbols))}
    if shape := input_shape(given):
        return _of_arrays(node, given, np.broadcast_to(tolerance, shape))
    with precision(BITS[-1]):
        job = _Job(node, {symbol: ball_of(number) for symbol, number in given.items()})
    return _of_scalars(job, max(float(tolerance), FINEST), quick)


def _of_scalars(job: _Job, wanted: float, quick: bool) -> arb:
    # Rounded down to a power of ten, so that near requests share their passes.
    aim = min(wanted, 2.5 * 10.0 ** math.floor(math.log10(min(wanted, 1.0) / 2.49)))
    best, diverges = arb.nan(), False
    for bits in BITS:
        try:
            ball = _attempt(job, aim, bits, hurried=bits > DOUBLE and best.is_nan())
        except AccuracyError:  # the pass ran out of evaluations or of time, and so would a finer one
            break
        if ball is None and bits > DOUBLE:
            # Overflow can look like divergence, so doubles have no say. Where it is cheap, Arb is asked twice.
            settled = diverges or len(job.node.limits) > 1
            best, diverges = arb.nan(), True
            if settled:
                break
        elif ball is not None and not ball.is_nan():
            # Once precision no longer helps, the inputs' own errors set the width.
            stalled = bits > BITS[1] and not best.is_nan() and 2 * ball.rad() > best.rad()
            if best.is_nan() or ball.rad() <= best.rad():
                best = ball
            if quick or stalled or best.rad() <= wanted:
                break
    if best.is_nan() and diverges:
        raise DivergenceError(f"{_named(job)} diverges")
    if best.is_nan():
        raise AccuracyError(
            f"{_named(job)} could not be resolved: it may diverge, have tails too heavy to follow (about |t|^-1.06"
            " on the whole line), have too many peaks, or be undefined on part of the range"
        )
    return best


@dataclass(frozen=True)
class _Job:
    """An integral and its numbers, which can be a key of a cache although balls cannot."""

    node: LogIntegral
    inputs: Mapping[sp.Symbol, arb] = field(compare=False)
    key: tuple[Any, ...] = field(init=False)

    def __post_init__(self) -> None:
        parts = (part for ball in self.inputs.values() for part in (ball.mid(), ball.rad()))
        object.__setattr__(self, "key", tuple(x.man_exp() if x.is_finite() else str(x) for x in parts))


def _named(job: _Job) -> str:
    names = ", ".join(variable.name for variable, _, _ in job.node.limits)
    point = ", ".join(f"{symbol} = {float(ball):.12g}" for symbol, ball in job.inputs.items())
    return f"the integral over {names}" + (f", at {point}," if point else "")


@lru_cache(maxsize=256)
def _attempt(job: _Job, tolerance: float, bits: int, hurried: bool) -> arb | None:
    """One pass: a ball, which is nan if nothing was learnt, or None if the integral seems to diverge."""
    with working(bits):
        parts = []
        for records, offset in prepared(job.node, job.inputs, tolerance, bits):
            if hurried:
                records.arithmetic.deadline = time.thread_time() + HOPELESS_SECONDS * len(records.plan.levels)
            found = records.integral(np.full(1, 0.9 * tolerance))
            parts.append(Estimate(found.values.astype(object) + offset.values, found.errors + offset.errors))
        (value,), (error,) = log_sum(stacked(parts))
        if error < math.inf:
            return arb(value) + arb(0, error) if error else arb(value)
        return None if float(value) == math.inf else arb.nan()


@contextmanager
def working(bits: int) -> Iterator[None]:
    """The setting for a pass, in which constants are always computed in Arb."""
    with np.errstate(all="ignore"), precision(max(bits, 256) if bits == DOUBLE else bits):
        yield


def prepared(
    node: LogIntegral, inputs: Inputs, tolerance: float, bits: int, kept: int = 0
) -> list[tuple[Records, Estimate]]:
    """Each component's records, and the logarithm of its constant factor. Arrays must be flat."""
    size = math.prod(shape := input_shape(inputs))
    first: Arithmetic = Doubles() if shape else Balls(max(bits, 256))
    plans, inputs = _plans(node, inputs, tolerance, kept)
    symbols, given = list(inputs), [first.column(number) for number in inputs.values()]
    results = []
    for plan in plans:
        arithmetic: Arithmetic = Doubles(size) if bits == DOUBLE else Balls(bits, _size(plan))
        columns = first.columns(list(plan.constants), symbols, given) if plan.constants else []
        if not shape and bits == DOUBLE:
            columns = [arithmetic.column(balls.item()) for balls, _ in columns]
        (offset,) = first.bounded([plan.offset], symbols)(*given)
        results.append((Records(plan, arithmetic, columns, size), offset))
    return results


def _size(plan: Plan) -> int:
    """The dimensions that a plan's work is allowed for. A sum of tabled terms may be as long as two."""
    tabled = any(level.ends and not level.smooth for level in plan.levels)
    return max(len(plan.levels), 2 if tabled else 1)


def _plans(node: LogIntegral, inputs: Inputs, tolerance: float, kept: int) -> tuple[tuple[Plan, ...], Inputs]:
    """The plans, once each integral that is a mere constant has a value and each infinite end is known."""
    names = _inner_constants(node)
    inputs = {**inputs, **{name: log_integral(inner, inputs, tolerance / 4) for inner, name in names.items()}}
    limits = []
    for variable, *ends in node.limits:
        for side, end in enumerate(ends):
            if end.free_symbols and end.free_symbols <= inputs.keys():
                symbols = inputs_of(end)
                (values,) = Doubles().rough([end], symbols)(*(inputs[symbol] for symbol in symbols))
                ends[side] = (-sp.oo, sp.oo)[side] if np.all(values == (-np.inf, np.inf)[side]) else end
        limits.append((variable, *ends))
    return plans_of(node.log_integrand.xreplace(names), tuple(limits), kept), inputs


@lru_cache(maxsize=256)
def _inner_constants(node: LogIntegral) -> dict[LogIntegral, sp.Symbol]:
    inner = [item for item in node.log_integrand.atoms(LogIntegral) if item.free_symbols <= node.free_symbols]
    return {item: sp.Dummy("integral", extended_real=True) for item in sp.ordered(inner)}


def flattened(inputs: Inputs, shape: tuple[int, ...]) -> dict[sp.Symbol, Any]:
    """The inputs with each array spread over the shape and made flat."""

    def flat(number: Any) -> Column:
        values, errors = (np.broadcast_to(x, shape).ravel() if np.ndim(x) else x for x in bounded(number))
        return values, errors

    return {
        symbol: flat(number) if input_shape({symbol: number}) else number for symbol, number in inputs.items()
    }


def _of_arrays(node: LogIntegral, inputs: Inputs, tolerance: Array) -> tuple[Array, Array]:
    if not tolerance.size:
        return np.empty(tolerance.shape), np.empty(tolerance.shape)
    allowed = 0.9 * np.maximum(tolerance.ravel(), FINEST)
    with np.errstate(all="ignore"):
        parts = []
        for records, offset in prepared(node, flattened(inputs, tolerance.shape), allowed.min(), DOUBLE):
            found = records.integral(allowed)
            parts.append(Estimate(found.values + offset.values, found.errors + offset.errors))
        values, errors = parts[0] if len(parts) == 1 else log_sum(stacked(parts))
        rounding = 2 * EPSILON * np.abs(np.nan_to_num(values, neginf=0))
        errors = np.where(values < np.inf, errors + rounding, np.inf)
    values = np.where(errors < np.inf, doubles(values), np.nan)
    return values.reshape(tolerance.shape), errors.reshape(tolerance.shape)
