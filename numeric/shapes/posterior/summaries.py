"""What a posterior with array unknowns gives: densities, moments and samples."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from birdsall.derive.errors import AccuracyError, DataError, ModelError
from birdsall.derive.nodes import Indicator
from birdsall.derive.records import Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import ArrayDomain
from birdsall.derive.shapes.stages.integrals import Law
from birdsall.derive.shapes.stages.moments import Chain, inverse_shape, spread
from birdsall.derive.shapes.values import faults, sizes_in, symmetric
from birdsall.derive.shapes.words import canonical
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.columns import RowError
from birdsall.numeric.shapes.arb_matrices import cholesky, rounded
from birdsall.numeric.shapes.evaluate import BITS
from birdsall.numeric.shapes.rows import read_rows, sizes_shown
from birdsall.numeric.shapes.walk import ByLapack, InBalls, InDoubles, Inputs

Average = Callable[[sp.Expr], float]  # the posterior mean of a formula in the scalar unknowns
TOLERANCE = 1e-10


def log_at(
    formula: sp.Expr,
    domains: Domains,
    at: Any,
    inputs: Inputs,
    tolerance: float,
    covariates: Collection[sp.Symbol] = (),
) -> Any:
    """A log density at points given by name: -inf outside the domains. Leading axes broadcast.

    A covariate outside its domain is a mistake, and raises DataError.
    """
    inputs = {**sizes_in(inputs), **inputs}
    if any(size.is_Symbol and size not in inputs for domain in domains.values() for size in domain.shape):
        inputs |= sizes_shown(at, domains, inputs)
    columns, leading = read_rows(at, domains, inputs)
    points = {
        s: a.reshape(-1, *a.shape[len(leading) :]).astype(np.result_type(a, float))
        for s, a in columns.items()
    }
    inside = np.ones(int(np.prod(leading)), bool)
    for symbol, domain in domains.items():
        if np.isnan(points[symbol]).any():
            raise DataError(f"{symbol} holds nan, where a density has no value")
        own = {s: a[inside] for s, a in points.items()}
        if not inside.any():
            break
        if isinstance(domain, ArrayDomain):
            inside[inside] = ~np.logical_or.reduce(
                [bad for bad, _ in faults(own[symbol], domain, {**inputs, **own})]
            )
            points[symbol] = (
                symmetric(points[symbol]) if domain.kind == "positive_definite" else points[symbol]
            )
        else:
            free = sp.Dummy(real=True)  # the symbol itself claims the sign that is in question
            within = evaluate(Indicator(domain.contains(free)), {**inputs, **own, free: own[symbol]}) == 1
            inside[inside] = within & np.isfinite(own[symbol]) & (not domain.integer or own[symbol] % 1 == 0)
        if symbol in covariates and not inside.all():
            raise RowError(
                symbol.name, (int(np.argmin(inside)),), f"the value is outside the domain {domain}"
            )
    values = np.full(inside.shape, -np.inf)
    if inside.any():
        values[inside] = evaluate(formula, {**inputs, **{s: a[inside] for s, a in points.items()}}, tolerance)
    return values.reshape(leading)[()]


class ArraySummaries:
    """`inline` writes out the names of the update, and `inputs` holds the constants and the statistics."""

    def __init__(self, chain: Chain, inline: Callable[[Any], Any], inputs: Inputs) -> None:
        self.chain, self.inline, self.inputs = chain, inline, {**sizes_in(inputs), **inputs}

    def mean(self, law: Law, average: Average) -> NDArray[Any]:
        """NaN where the tails are too heavy, as a t's are with one degree of freedom."""
        mean = self._averaged(self.chain.mean(law), law, average)
        if law.rule != "Gaussian":
            return mean
        scale, *sides = spread(law)
        scale = scale.as_independent(*self.chain.scalars, as_Add=False)[1]
        shapes = (inverse_shape(owner) for side in sides if (owner := self.chain.owner(side, law)))
        is_heavy = any(evaluate(self.inline(shape), self.inputs) <= 0.5 for shape in shapes)
        return mean * np.nan if is_heavy or (scale != 1 and average(sp.sqrt(scale)) == np.inf) else mean

    def variance(self, law: Law, average: Average) -> Any:
        """The mean of the conditional variance, and the variance of the conditional mean."""
        within = self._averaged(self.chain.variance(law), law, average).real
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
                shape = InBalls(self.inputs).size(*(size for size in nodes.shape_of(a) if size != 1))
                return np.full(shape, float(absent))
        return evaluate(self.inline(a), self.inputs, TOLERANCE)  # type: ignore[no-any-return]

    def _averaged(self, a: sp.Expr, law: Law, average: Average) -> NDArray[Any]:
        with np.errstate(invalid="ignore"):
            return sum(
                (array * (1 if f == 1 else average(f)) for f, array in self._terms(a, law).items()),
                np.zeros(()),
            )

    def _between(self, law: Law, average: Average) -> Iterator[tuple[float, NDArray[Any], NDArray[Any]]]:
        mean = self.chain.mean(law)
        terms = self._terms(mean, law) if mean.has(*self.chain.scalars) else {}
        centred = [(f - sp.Rational(average(f)), array) for f, array in terms.items() if f != 1]
        return ((average(f * g), a, b) for f, a in centred for g, b in centred)

    def draw(self, law: Law, drawn: Mapping[sp.Symbol, Any], size: int, source: np.random.Generator) -> Any:
        """Samples of a Gaussian, Wishart or Dirichlet array, given those of the unknowns that it depends on."""
        a, walk = (
            law.variable,
            InDoubles({**self.inputs, **drawn}, frozenset(drawn), InBalls(self.inputs, bits=BITS[0])),
        )
        shape = (size, *walk.size(*a.shape))
        normal = source.normal(size=shape)
        if nodes.is_complex(a):
            normal = (normal + 1j * source.normal(size=shape)) / np.sqrt(2)

        def value(expr: sp.Expr) -> NDArray[Any]:
            with np.errstate(all="ignore"):
                return walk.value(self.inline(expr)).value  # type: ignore[no-any-return]

        def root(matrix: sp.Expr) -> NDArray[Any]:
            return np.linalg.cholesky(value(matrix)) if matrix.has(*drawn) else self._root(matrix)

        if law.rule == "Gaussian":
            scale, rows, columns = spread(law)
            noise = root(rows) @ normal @ _adjoint(root(columns)) * np.sqrt(value(scale))[..., None, None]
            samples = value(canonical(law.parameters["mean"])) + noise
        elif law.rule == "Dirichlet":
            weights = np.broadcast_to(value(law.parameters["weights"]), shape)
            logs = (
                np.log(source.gamma(weights + 1)) - source.exponential(size=shape) / weights
            )  # small shapes underflow
            axis = 1 if a.shape[1] == 1 else 2
            samples = np.exp(logs - np.logaddexp.reduce(logs, axis, keepdims=True))
        else:  # Bartlett's decomposition
            step, places = float(law.parameters["step"]), np.arange(shape[1])
            lengths = np.sqrt(
                source.gamma(value(law.parameters["shape"])[..., None] - step * places, size=shape[:2])
            )
            factor = np.tril(normal, -1) * np.sqrt(step) + lengths[..., None] * np.eye(shape[1])
            if law.rule == "Wishart":
                factor = root(nodes.Inverse(law.parameters["rate"])) @ factor
            else:
                factor = root(law.parameters["rate"]) @ _adjoint(np.linalg.inv(factor))
            samples = symmetric(factor @ _adjoint(factor))
        return samples[..., 0] if a.shape[1] == 1 else samples

    def _root(self, matrix: sp.Expr) -> NDArray[Any]:
        """The Cholesky factor: by LAPACK if its bound shows that doubles are enough, and else by Arb."""
        matrix = self.inline(matrix)
        with precision(BITS[0]), np.errstate(all="ignore"):
            doubles = rounded(ByLapack(self.inputs).value(matrix))
            if doubles.log_determinant().error < 1e-6:
                return np.linalg.cholesky(doubles.value)
        with precision(BITS[1]):
            if (factor := cholesky(InBalls(self.inputs).value(matrix))) is None:
                raise AccuracyError(f"{matrix} is too nearly singular to draw samples with")
            return rounded(factor).value


def _adjoint(matrices: NDArray[Any]) -> NDArray[Any]:
    return matrices.conj().swapaxes(-1, -2)
