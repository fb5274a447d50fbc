"""A posterior whose model holds vectors or matrices.

The integral rules take the arrays out, and what is left of the scalars is a scalar law like any other.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import sympy as sp

from birdsall.api.posterior import Posterior, plain
from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.model import check_values
from birdsall.derive.records import Domains
from birdsall.derive.shapes.complex_numbers import joined
from birdsall.derive.shapes.stages.moments import Chain
from birdsall.derive.shapes.values import sizes_in
from birdsall.numeric.shapes.posterior.density import log_at
from birdsall.numeric.shapes.posterior.summaries import ArraySummaries
from birdsall.numeric.shapes.primary import ArrayPrimary
from birdsall.secondary import arguments
from birdsall.secondary.laws import constants_after, moment_tolerance

if TYPE_CHECKING:
    from birdsall.numeric.shapes.posterior.marginals import Entries, Scalars


class ArrayPosterior(Posterior):
    """Summaries of an array have its shape, after any axes of the chances or the draws.

    >>> import birdsall
    >>> posterior = birdsall.load("linear-regression").fit({"x": [[1, 0], [1, 1], [1, 2]], "y": [1, 3, 5]})
    >>> posterior.hyper["Lambda"].tolist(), posterior.mean["beta"].round(6).tolist()
    ([[4.0, 3.0], [3.0, 6.0]], [1.0, 1.666667])
    """

    _primary: ArrayPrimary  # type: ignore[assignment]

    @property
    def inputs(self) -> dict[sp.Symbol, Any]:
        return dict(self._inputs)

    @cached_property
    def _inputs(self) -> dict[sp.Symbol, Any]:
        """With the dimensions that the statistics show, which the model's values must suit."""
        spec = self.model.spec
        sizes = sizes_in({**spec.values, **self._state.values})
        values = {**spec.values, **{size: float(n) for size, n in sizes.items()}}
        if len(values) > len(spec.values):
            check_values(values, spec.constants)
        return {**values, **self._state.values}

    @property
    def prior(self) -> Self:
        """It keeps the dimensions that the data showed."""
        return self._at(self._primary.sized(self._state, {}).empty if self.count else self._state)

    def log_predictive(self, row: Any) -> Any:
        formula = self._ready(self.formulas.log_predictive, "the predictive")
        return plain(
            log_at(formula, self._primary.rows, row, self.inputs, self.tolerance, self.model.spec.covariates)
        )

    def _log_at(self, formula: sp.Expr, domains: Domains, at: Any) -> Any:
        return plain(log_at(formula, domains, at, self.inputs, self.tolerance))

    @cached_property
    def _arrays(self) -> ArraySummaries:
        self._ready(self.formulas.log_posterior, "the posterior")
        chain = Chain.of(self.formulas.log_posterior, self.formulas.support, constants_after(self.model))
        return ArraySummaries(chain, self.formulas.inline, self.inputs)

    @cached_property
    def _scalars(self) -> Scalars:
        from birdsall.numeric.shapes.posterior.marginals import Scalars

        return Scalars(self._arrays, constants_after(self.model), moment_tolerance(self.tolerance))

    @cached_property
    def _law(self) -> Any:
        return self._scalars.law

    def _average(self, formula: sp.Expr) -> float:
        return self._scalars.average(formula)

    def _moments(self, name: Literal["mean", "variance"]) -> dict[str, Any]:
        laws = {law.variable: law for law in self._arrays.chain.laws}

        def moment(symbol: sp.Symbol) -> Any:
            if symbol in laws:
                return getattr(self._arrays, name)(laws[symbol], self._average)
            return getattr(self._law, name)(symbol)

        return self._each(moment)

    @property
    def covariance(self) -> dict[str, Any]:
        """The covariance matrix of each unknown that is a vector."""
        vectors = (law for law in self._arrays.chain.laws if law.variable.shape[1] == 1)
        return {law.variable.name: self._arrays.covariance(law, self._average) for law in vectors}

    def _entries(self, name: str) -> Entries | None:
        symbol = arguments.named(name, self.model.spec.unknown, "an unknown")
        law = next((law for law in self._arrays.chain.laws if law.variable == symbol), None)
        return None if law is None else self._scalars.entries(law)

    def quantile(self, chance: Any) -> dict[str, Any]:
        """Entry by entry. An array whose entries have no marginal in closed form is left out."""
        chances, found = arguments.chances(chance), {}
        for symbol in self.model.spec.unknown:
            with suppress(*([] if symbol.is_commutative else [ModelError])):
                values = (self._entries(symbol.name) or self._marginal(symbol.name)).quantile(chances.ravel())
                found[symbol.name] = plain(values.reshape(chances.shape + values.shape[1:]))
        return found

    def cdf(self, name: str, value: Any) -> Any:
        """For an array, the value broadcasts against its entries."""
        entries = self._entries(name)
        return entries.cdf(arguments.numbers(name, value)) if entries else super().cdf(name, value)

    def log_marginal(self, name: str, value: Any) -> Any:
        if entries := self._entries(name):
            return entries.log_density(arguments.numbers(name, value))
        return super().log_marginal(name, value)

    def sample(self, size: Any, seed: Any = None) -> dict[str, Any]:
        shape, source, chain = arguments.shape(size), arguments.generator(seed), self._arrays.chain
        count, sizes = int(np.prod(shape)), sizes_in(self.inputs)
        entries = max((int(sp.Mul(*law.variable.shape).xreplace(sizes)) for law in chain.laws), default=1)
        if count * entries > arguments.MOST_DRAWS:
            raise DataError(
                f"at most {arguments.MOST_DRAWS} numbers are drawn at once, not {count} x {entries}"
            )
        drawn = self._law.sample((count,), source) if chain.scalars else {}
        for law in reversed(chain.laws):
            if law.rule != "entrywise":
                drawn[law.variable] = self._arrays.draw(law, drawn, count, source)
            elif law.parameters["log_density"].has(*drawn):
                raise ModelError(
                    f"{law.variable} depends on the other unknowns in a way that cannot be sampled"
                )
            else:
                drawn[law.variable] = self._scalars.entries(law).sample(count, source)
        return joined({s.name: drawn[s].reshape(shape + drawn[s].shape[1:]) for s in self.model.spec.unknown})
