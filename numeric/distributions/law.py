"""A joint distribution: by its density, or by weighted points."""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.errors import AccuracyError
from birdsall.derive.integrals.integrate import expectation
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.derive.records import Domain, Domains
from birdsall.derive.time_limit import TimeUp, time_limit
from birdsall.numeric.distributions.marginal import Marginal, in_order
from birdsall.numeric.distributions.parts import (
    SECONDS,
    Items,
    Part,
    integrated,
    outermost,
    parts_of,
    weighed,
)
from birdsall.numeric.formulas.evaluate import Inputs, evaluate
from birdsall.numeric.quadrature.line.integrand import Array


class Law:
    """A normalised density on `support`. `given` holds the domains of other symbols, and `inputs` their values."""

    def __init__(
        self, log_density: sp.Expr, support: Domains, given: Domains, inputs: Inputs, tolerance: float = 1e-9
    ) -> None:
        self.log_density, self.support, self.given = log_density, support, given
        self.inputs, self.tolerance = inputs, tolerance
        terms = sp.Add.make_args(log_density)
        self._kernel = sp.Add(*(term for term in terms if not term.free_symbols.isdisjoint(support)))
        self._marginals: dict[sp.Symbol, Marginal] = {}

    def mean(self, variable: sp.Symbol) -> float:
        closed = self._closed(variable, 1)
        return self.marginal(variable).mean if closed is None else closed

    def variance(self, variable: sp.Symbol) -> float:
        closed = self._closed(variable, 2)
        return self.marginal(variable).variance if closed is None else closed

    def _closed(self, variable: sp.Symbol, order: int) -> float | None:
        """The mean or the variance, if the rules give it."""
        if self.log_density.has(LogIntegral):
            return None
        moments = []
        for power in range(1, order + 1):
            moment = _moment(
                variable**power, self.log_density, *(tuple(d.items()) for d in (self.support, self.given))
            )
            if isinstance(moment, sp.Piecewise) and moment.args[-1].expr in (sp.oo, sp.nan):
                moment = moment.args[0 if evaluate(Indicator(moment.args[0].cond), self.inputs) else -1].expr
            if moment is None or moment is sp.nan:  # which side diverges is a matter for the marginal
                return None
            if moment == sp.oo:
                return math.inf
            moments.append(moment)
        with suppress(AccuracyError):
            formula = moments[0] if order == 1 else moments[1] - moments[0] ** 2
            return float(evaluate(formula, self.inputs, self.tolerance / 1000, floor=0.0))
        return None

    def marginal(self, variable: sp.Symbol) -> Marginal:
        if variable not in self._marginals:
            self._marginals[variable] = self._marginal(variable)
        return self._marginals[variable]

    def _marginal(self, variable: sp.Symbol) -> Marginal:
        places, masses, curves = [], [], []
        for part in parts_of(self._kernel, self.support, self.given, keep=variable):
            if variable in part.fixed:
                places.append(evaluate(part.fixed[variable], self.inputs, 1e-15, floor=0.0))
                masses.append(integrated(part.log, part.limits, self.given).log_value)
            else:
                curves.append(self._curve(outermost(part, variable, self.given)))
        masses += [LogIntegral(log, (variable, domain.low, domain.high)) for log, domain in curves]
        shares, log_total = weighed(masses, self.inputs, self.tolerance, of=variable.name)
        atoms = in_order(places, shares[: len(places)])
        return Marginal(variable, *atoms, curves, log_total, self.inputs, self.tolerance)

    def _curve(self, part: Part) -> tuple[sp.Expr, Domain]:
        """The log density of the part's outermost variable, and its range."""
        (variable, domain), *inner = part.limits.items()
        return integrated(part.log, dict(inner), {**self.given, variable: domain}).log_value, domain

    def sample(self, shape: tuple[int, ...], generator: np.random.Generator) -> dict[sp.Symbol, Array]:
        from birdsall.numeric.distributions.sampling.sampler import Sampler  # it needs SciPy

        if not (self.support and (count := math.prod(shape))):
            return {symbol: np.empty(shape) for symbol in self.support}
        sampler = Sampler(self._kernel, self.support, self.given, careful=True)
        draws = sampler(generator.standard_normal((count, sampler.width)), self.inputs)
        return {symbol: np.array(values).reshape(shape) for symbol, values in draws.items()}


@lru_cache(maxsize=256)
def _moment(expr: sp.Expr, log_density: sp.Expr, support: Items, given: Items) -> sp.Expr | None:
    with suppress(TimeUp), time_limit(SECONDS):
        return expectation(expr, log_density, dict(support), dict(given))
    return None


class PointLaw:
    """All the mass at the given points."""

    def __init__(self, points: Mapping[sp.Symbol, Array], chances: Array) -> None:
        self.points, self.chances = points, chances / chances.sum()

    def mean(self, variable: sp.Symbol) -> float:
        return self.marginal(variable).mean

    def variance(self, variable: sp.Symbol) -> float:
        return self.marginal(variable).variance

    def marginal(self, variable: sp.Symbol) -> Marginal:
        return Marginal(variable, *in_order(self.points[variable], self.chances), (), arb(0), {}, 1e-15)

    def sample(self, shape: tuple[int, ...], generator: np.random.Generator) -> dict[sp.Symbol, Array]:
        chosen = generator.choice(self.chances.size, shape, p=self.chances)
        return {symbol: values[chosen] for symbol, values in self.points.items()}
