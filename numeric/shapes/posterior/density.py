"""A log density at points that hold arrays, which is -inf outside its domains."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.errors import DataError
from birdsall.derive.records import Domain, Domains
from birdsall.derive.shapes.domains import ArrayDomain
from birdsall.derive.shapes.values import faults, sizes_in, symmetric
from birdsall.numeric.distributions.density import lies_in
from birdsall.numeric.formulas.evaluate import Inputs, evaluate
from birdsall.numeric.primary.columns import RowError
from birdsall.numeric.shapes.rows import as_doubles, read_rows, sizes_shown


def log_at(
    formula: sp.Expr,
    domains: Domains,
    at: Any,
    inputs: Inputs,
    tolerance: float,
    covariates: Collection[sp.Symbol] = (),
) -> Any:
    """The points are given by name, and leading axes broadcast. A covariate outside its domain is a DataError."""
    inputs = {**sizes_in(inputs), **inputs}
    if any(size.is_Symbol and size not in inputs for domain in domains.values() for size in domain.shape):
        inputs |= sizes_shown(at, domains, inputs)
    columns, leading = read_rows(at, domains, inputs)
    points = {s: a.reshape(-1, *a.shape[len(leading) :]) for s, a in as_doubles(columns).items()}
    inside = np.ones(int(np.prod(leading)), bool)

    def those_inside() -> Inputs:
        return {**inputs, **{symbol: array[inside] for symbol, array in points.items()}}

    for symbol, domain in domains.items():
        if np.isnan(points[symbol]).any():
            raise DataError(f"{symbol} holds nan, where a density has no value")
        if not inside.any():
            break
        inside[inside] = _is_inside(points[symbol][inside], domain, those_inside())
        if isinstance(domain, ArrayDomain) and domain.kind == "positive_definite":
            points[symbol] = symmetric(points[symbol])
        if symbol in covariates and not inside.all():
            raise RowError(
                symbol.name, (int(np.argmin(inside)),), f"the value is outside the domain {domain}"
            )
    values = np.full(inside.shape, -np.inf)
    if inside.any():
        values[inside] = evaluate(formula, those_inside(), tolerance)
    return values.reshape(leading)[()]


def _is_inside(values: NDArray[Any], domain: Domain, inputs: Inputs) -> Any:
    if isinstance(domain, ArrayDomain):
        return ~np.logical_or.reduce([bad for bad, _ in faults(values, domain, inputs)])
    return lies_in(domain, values, inputs)
