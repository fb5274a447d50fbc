"""The scalar laws inside a posterior with arrays: that of its scalar unknowns, and those of single entries."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.algebra.signs import is_nonnegative
from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.integrals.integrate import log_integral
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.derive.records import Domains
from birdsall.derive.shapes.stages import integrals
from birdsall.numeric.distributions.law import Law
from birdsall.numeric.distributions.marginal import Marginal
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.quadrature.integrate import DivergenceError
from birdsall.numeric.shapes.formulas.evaluate import enclosures, remainders
from birdsall.numeric.shapes.formulas.walk import array_shape, leaves_of
from birdsall.numeric.shapes.posterior.summaries import ArraySummaries


@dataclass(frozen=True)
class Entries:
    """Each entry is centre + scale * variable. There is one law for each entry, or one for all."""

    laws: list[Law]
    centres: NDArray[Any]
    scales: NDArray[Any]
    remainders: Callable[[], Any] = lambda: 0.0  # what the centres lost when they were rounded to doubles

    @cached_property
    def _marginals(self) -> list[Marginal]:
        return [law.marginal(next(iter(law.support))) for law in self.laws]

    def quantile(self, chances: NDArray[Any]) -> NDArray[Any]:
        each = np.stack([marginal.quantile(chances) for marginal in self._marginals], -1)
        values = self.centres.ravel() + self.scales.ravel() * each
        return values.reshape(len(chances), *self.centres.shape)  # type: ignore[no-any-return]

    def cdf(self, values: NDArray[Any]) -> NDArray[Any]:
        return self._at(Marginal.cdf, values)

    def log_density(self, values: NDArray[Any]) -> NDArray[Any]:
        return self._at(Marginal.log_density, values) - np.log(self.scales)  # type: ignore[no-any-return]

    def _at(self, function: Callable[[Marginal, Any], Any], values: NDArray[Any]) -> NDArray[Any]:
        rest = self.remainders()
        try:
            standard = (values - self.centres - rest) / self.scales
        except ValueError:
            raise DataError(
                f"values of shape {values.shape} do not fit entries of shape {self.centres.shape}"
            ) from None
        columns = standard.reshape(-1, len(self.laws)).T
        each = [function(*pair) for pair in zip(self._marginals, columns, strict=True)]
        return np.stack(each, -1).reshape(standard.shape)

    def sample(self, count: int, source: np.random.Generator) -> NDArray[Any]:
        """For entries that are independent."""
        laws = self.laws * (self.centres.size // len(self.laws))
        draws = [law.sample((count,), source)[next(iter(law.support))] for law in laws]
        return np.stack(draws, -1).reshape(count, *self.centres.shape)


class Scalars:
    """The scalar laws of one posterior. `given` holds the domains of the constants and the updated names."""

    def __init__(self, arrays: ArraySummaries, given: Domains, tolerance: float) -> None:
        self._arrays, self._tolerance = arrays, tolerance
        self._given = {symbol: domain for symbol, domain in given.items() if symbol.is_commutative}
        self.entries, self.average = cache(self._entries), cache(self._average)

    @cached_property
    def law(self) -> Law:
        return self._laws(self._arrays.chain.log_marginal, self._arrays.chain.scalars)[0]

    def _laws(self, log_density: sp.Expr, support: Domains) -> list[Law]:
        """The law with a number for each node: one law, or one for each entry if the formula has an Entry."""
        plain, leaves = leaves_of(log_density, None)
        leaves = {s: part for s, part in leaves.items() if s not in support} | {s: s for s in self._given}
        balls = enclosures([self._arrays.inline(part) for part in leaves.values()], self._arrays.inputs)
        # A sign that the numbers show lets more of the integral rules apply.
        names = {
            s: sp.Dummy(s.name, positive=True) if s not in self._given and all(b > 0 for b in own) else s
            for s, own in zip(leaves, balls, strict=True)
        }
        points = (
            {name: own[place % len(own)] for name, own in zip(names.values(), balls, strict=True)}
            for place in range(max(map(len, balls), default=1))
        )
        return [Law(plain.xreplace(names), support, self._given, point, self._tolerance) for point in points]

    def _entries(self, law: integrals.Law) -> Entries:
        entry = self._arrays.chain.entry(law)
        laws = self._laws(entry.log_density, entry.support)
        if entry.standard:
            mean, squares = entry.standard
            centres, scales = self._arrays.array(mean), np.sqrt(self._arrays.array(squares))
            mean, allowed = self._arrays.inline(mean), self._tolerance / 10 * scales
            rest = cache(lambda: remainders(mean, self._arrays.inputs, centres, allowed))
            return Entries(laws, centres, scales, rest)
        shape = array_shape(law.variable, self._arrays.inputs)
        return Entries(laws, np.zeros(shape), np.ones(shape))

    def _average(self, formula: sp.Expr) -> float:
        """The mean of one unknown, or of a formula in them that is never negative."""
        law = self.law
        if formula in law.support:
            return law.mean(formula)
        if not is_nonnegative(formula, law.support):
            raise ModelError(f"the mean of {formula} has no closed form: take the moments from samples")
        found = log_integral(law.log_density + split_log(formula, law.support), law.support, law.given)
        if not evaluate(Indicator(found.converges_when), law.inputs):
            return math.inf
        tolerance = self._tolerance / (1 if found.log_value.has(LogIntegral) else 1000)
        try:
            return float(np.exp(evaluate(found.log_value, law.inputs, tolerance)))
        except DivergenceError:
            return math.inf
