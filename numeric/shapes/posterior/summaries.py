"""The moments of a posterior's array unknowns, from the law of each given those after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Indicator
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.stages.integrals import Law
from birdsall.derive.shapes.stages.moments import Chain, inverse_shape, spread
from birdsall.derive.shapes.values import sizes_in
from birdsall.derive.shapes.words import canonical
from birdsall.numeric.formulas.evaluate import Inputs, evaluate
from birdsall.numeric.shapes.formulas.walk import array_shape
from birdsall.numeric.shapes.posterior.draws import Draws

Average = Callable[[sp.Expr], float]  # the posterior mean of a formula in the scalar unknowns
TOLERANCE = 1e-10


class ArraySummaries:
    """`inline` writes out the names of the update, and `inputs` holds the constants and the statistics."""

    def __init__(self, chain: Chain, inline: Callable[[Any], Any], inputs: Inputs) -> None:
        self.chain, self.inline, self.inputs = chain, inline, {**sizes_in(inputs), **inputs}

    def mean(self, law: Law, average: Average) -> NDArray[Any]:
        """NaN where the tails are too heavy, as a t's are with one degree of freedom."""
        mean = self._averaged(self.chain.mean(law), law, average)
        return mean * np.nan if self._has_no_mean(law, average) else mean

    def _has_no_mean(self, law: Law, average: Average) -> bool:
        if law.rule != "Gaussian":
            return False
        scale, *sides = spread(law)
        scale = scale.as_independent(*self.chain.scalars, as_Add=False)[1]
        shapes = (inverse_shape(owner) for side in sides if (owner := self.chain.owner(side, law)))
        is_heavy = any(evaluate(self.inline(shape), self.inputs) <= 0.5 for shape in shapes)
        return is_heavy or (scale != 1 and average(sp.sqrt(scale)) == np.inf)

    def variance(self, law: Law, average: Average) -> Any:
        """The mean of the conditional variance, and the variance of the conditional mean."""
        within = self._averaged(self.chain.variance(law), law, average).real
        if not np.isfinite(within).all() and self._has_no_mean(law, average):
            return within * np.nan
        return within + sum((c * (a * b.conj()).real for c, a, b in self._between(law, average)), 0.0)

    def covariance(self, law: Law, average: Average) -> Any:
        within = self._averaged(self.chain.covariance(law), law, average)
        return within + sum((c * np.outer(a, b.conj()) for c, a, b in self._between(law, average)), 0.0)

    def _terms(self, a: sp.Expr, law: Law) -> dict[sp.Expr, NDArray[Any]]:
        """{function of the scalar unknowns: array}. A moment that does not exist fills its array."""
        terms: dict[sp.Expr, sp.Expr] = {}
        for term in sp.Add.make_args(canonical(a) if a.has(*self.chain.scalars) else a):
            function, array = term.as_independent(*self.chain.scalars, as_Add=False)[::-1]
            if nodes.has_arrays(function):
                raise ModelError(f"the moments of {law.variable} have no closed form: take them from samples")
            terms[function] = terms.get(function, sp.S.Zero) + array
        return {function: self.array(array) for function, array in terms.items()}

    def array(self, a: sp.Expr) -> NDArray[Any]:
        for node in nodes.scale_and_array(a)[0].atoms(sp.Piecewise) if a.is_Mul else ():
            (_, exists), (absent, _) = node.args
            if not evaluate(self.inline(Indicator(exists)), self.inputs):
                return np.full(array_shape(a, self.inputs), float(absent))
        return evaluate(self.inline(a), self.inputs, TOLERANCE)  # type: ignore[no-any-return]

    def _averaged(self, a: sp.Expr, law: Law, average: Average) -> NDArray[Any]:
        terms = self._terms(a, law).items()
        with np.errstate(invalid="ignore"):
            return sum((array * (1 if f == 1 else average(f)) for f, array in terms), np.zeros(()))

    def _between(self, law: Law, average: Average) -> Iterator[tuple[float, NDArray[Any], NDArray[Any]]]:
        mean = self.chain.mean(law)
        terms = self._terms(mean, law) if mean.has(*self.chain.scalars) else {}
        centred = [(f - sp.Rational(average(f)), array) for f, array in terms.items() if f != 1]
        return ((average(f * g), a, b) for f, a in centred for g, b in centred)

    def draw(self, law: Law, drawn: Mapping[sp.Symbol, Any], size: int, source: np.random.Generator) -> Any:
        """Samples of a Gaussian, Wishart or Dirichlet array, given those of the unknowns that it depends on."""
        return Draws(law, self.inline, self.inputs, drawn).sample(size, source)
