"""Formulas at given points: a log density, which is -inf outside its domains, or any one in plain float64."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import DataError
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.derive.records import Domain, Domains
from birdsall.numeric.formulas.evaluate import Inputs, attempt, evaluate
from birdsall.numeric.formulas.floats import float_function
from birdsall.numeric.formulas.program import inputs_of
from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.quadrature.plans.supplied import Supplied, with_supplied

_POINT = sp.Dummy("point", real=True)  # the symbol itself claims the sign that is in question


def lies_in(domain: Domain, values: Array, inputs: Inputs) -> Array:
    """Which of the values lie in a scalar domain. `inputs` holds whatever its ends mention."""
    finite = np.isfinite(values)
    values = np.where(finite, values, 0.0)
    within = evaluate(Indicator(domain.contains(_POINT)), {**inputs, _POINT: values}) == 1
    return np.asarray(finite & within & (not domain.integer or values % 1 == 0))


def is_inside(domains: Domains, points: Mapping[sp.Symbol, Array], inputs: Inputs) -> Array:
    """Which of the points, given as flat arrays, lie in the domains."""
    inside: Array = np.logical_and.reduce([np.isfinite(values) for values in points.values()])
    for symbol, domain in domains.items():
        some = {key: values[inside] for key, values in points.items()}
        if inside.any():
            inside[inside] = lies_in(domain, some[symbol], {**inputs, **some})
    return np.asarray(inside)


def log_density_at(
    formula: sp.Expr, domains: Domains, at: Mapping[sp.Symbol, Array], inputs: Inputs, tolerance: float
) -> Array:
    """The arrays in `at` broadcast. Point masses are left out."""
    try:
        arrays = np.broadcast_arrays(*(np.asarray(values, float) for values in at.values()))
    except ValueError:
        shapes = ", ".join(f"{symbol} has the shape {np.shape(values)}" for symbol, values in at.items())
        raise DataError(f"the points do not line up: {shapes}") from None
    points = {symbol: array.ravel() for symbol, array in zip(at, arrays, strict=True)}
    for symbol, values in points.items():
        if np.isnan(values).any():
            raise DataError(f"{symbol} holds nan, where a density has no value")
    formula = formula.xreplace({sp.log(atom): -sp.oo for atom in formula.atoms(sp.DiracDelta)})
    inside = is_inside(domains, points, inputs)
    logs = np.full(inside.shape, -np.inf)
    if inside.any():
        formula, inputs, shut = with_supplied(
            formula, {**inputs, **{s: v[inside] for s, v in points.items()}}
        )
        logs[inside] = np.where(shut, -np.inf, evaluate(formula, inputs, tolerance))
    return logs.reshape(arrays[0].shape)


def plain_value(expr: sp.Expr, inputs: Inputs) -> Any:
    """A formula in float64, with no bound on its error."""
    if expr.has(LogIntegral):
        return attempt(expr, inputs, 1e-6)
    for index, node in enumerate(sp.ordered(expr.atoms(Supplied)) if expr.has(Supplied) else ()):
        name, at = sp.Symbol(f"supplied {index}"), [plain_value(part, inputs) for part in node.args]
        expr, inputs = expr.xreplace({node: name}), {**inputs, name: node.function(*np.broadcast_arrays(*at))}
    symbols = inputs_of(expr)
    return float_function([expr], symbols).values(*(inputs[symbol] for symbol in symbols))[0]
