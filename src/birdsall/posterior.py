"""What is known of the unknowns after some data."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Indicator
from birdsall.derive.records import Domains, Formulas
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.columns import read_columns
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.model import Model


class Posterior:
    """A model and the statistics of the data so far. It is immutable, and computes only when asked."""

    def __init__(self, model: Model, primary: Primary, state: State, tolerance: float) -> None:
        self.model, self.primary, self.state, self.tolerance = model, primary, state, tolerance

    @classmethod
    def prior_of(cls, model: Model, tolerance: float = 1e-10) -> Posterior:
        derivation = model.derivation
        if derivation.factorisation is None or derivation.formulas is None:
            raise ModelError(f"this model cannot be fitted: {derivation.reason}")
        spec = derivation.spec
        if missing := [symbol.name for symbol in spec.constants if symbol not in spec.values]:
            raise ModelError(f"values: give a number for {', '.join(missing)}")
        primary = Primary(derivation.factorisation.statistics, derivation.factorisation.rows, spec.values)
        return cls(model, primary, primary.empty, tolerance)

    def update(self, data: Any) -> Posterior:
        return Posterior(self.model, self.primary, self.primary.add(self.state, data), self.tolerance)

    def merge(self, other: Posterior) -> Posterior:
        return Posterior(self.model, self.primary, self.state.merge(other.state), self.tolerance)

    @property
    def _formulas(self) -> Formulas:
        assert self.model.derivation.formulas is not None
        return self.model.derivation.formulas

    def _value(self, formula: sp.Basic, more: Any = (), floor: float = 1.0) -> Any:
        inputs = {**self.model.derivation.spec.values, **self.state.values, **dict(more)}
        return evaluate(self._formulas.inline(formula), inputs, self.tolerance, floor)

    @cached_property
    def hyper(self) -> dict[str, float]:
        after = {step.before: step.after for step in self._formulas.update}
        hyper = self.model.derivation.spec.hyper
        return {symbol.name: self._value(after.get(symbol, symbol), floor=0.0) for symbol in hyper}

    @cached_property
    def log_evidence(self) -> float:
        if self._value(Indicator(self._formulas.proper_when)) != 1:
            raise ModelError(f"the evidence diverges: it needs {self._formulas.proper_when}")
        value = float(self._value(self._formulas.log_evidence))
        if value == -math.inf:
            raise ModelError("no value that the prior allows could have produced these data")
        return value

    def _on(self, formula: sp.Expr, domains: Domains, at: Any) -> Any:
        columns = read_columns(at, [symbol.name for symbol in domains])
        arrays = np.broadcast_arrays(*(np.asarray(column, float) for column in columns.values()))
        points = {symbol: array.ravel() for symbol, array in zip(domains, arrays, strict=True)}
        inside = np.ones(arrays[0].size, bool)
        for symbol, domain in domains.items():
            stand_in = sp.Dummy(real=True)
            given = {key: value[inside] for key, value in {**points, stand_in: points[symbol]}.items()}
            inside[inside] = self._value(Indicator(domain.contains(stand_in)), given) == 1
            inside &= np.isfinite(points[symbol]) & ((points[symbol] % 1 == 0) | (not domain.integer))
        values = np.full(inside.shape, -np.inf)
        values[inside] = self._value(formula, {key: value[inside] for key, value in points.items()})
        return values.reshape(arrays[0].shape)[()]

    def log_density(self, at: Any) -> Any:
        return self._on(self._formulas.log_posterior, self._formulas.support, at)

    def log_predictive(self, row: Any) -> Any:
        return self._on(self._formulas.log_predictive, self.primary.rows, row)

    @cached_property
    def mean(self) -> dict[str, float]:
        from birdsall.derive.integrals.integrate import expectation

        formulas, spec = self._formulas, self.model.derivation.spec
        given = dict(spec.constants)
        given |= {step.after: spec.hyper[step.before] for step in formulas.update}
        means = {u: expectation(u, formulas.log_posterior, formulas.support, given) for u in spec.unknown}
        return {u.name: math.nan if mean is None else self._value(mean, floor=0.0) for u, mean in means.items()}
