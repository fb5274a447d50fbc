"""What is known of the unknowns after some data: Eq. 14 for a conjugate prior, and Eq. 26 for any other."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import sympy as sp

from birdsall.api.model import Model, require_model
from birdsall.derive.errors import ModelError
from birdsall.derive.records import Domains, Formulas
from birdsall.derive.shapes.complex_numbers import joined
from birdsall.display import pretty
from birdsall.display.posterior import posterior_text
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.state import State
from birdsall.secondary import arguments, requirements
from birdsall.secondary.states.identity import carried, require_same_model

if TYPE_CHECKING:
    from birdsall.numeric.distributions.law import Law, PointLaw
    from birdsall.numeric.distributions.marginal import Marginal
    from birdsall.numeric.primary.processor import Primary
    from birdsall.secondary.sweep import Sweep


class Posterior:
    """A model and the statistics of the data so far. It is immutable, and computes only what is asked of it.

    >>> from birdsall import Model
    >>> keys = dict(density="r*exp(-r*x)", observed={"x": "(0, oo)"}, unknown={"r": "(0, oo)"})
    >>> posterior = Model(**keys, prior="exp(-r)").fit({"x": [0.5, 2.5]})
    >>> posterior.mean, posterior.variance
    ({'r': 0.75}, {'r': 0.1875})
    >>> round(posterior.with_prior("2/(pi*(1 + r**2))").quantile(0.5)["r"], 6)
    0.686231
    """

    def __init__(self, model: Model, primary: Primary, state: State, tolerance: float) -> None:
        self.model, self.tolerance = model, tolerance
        self._primary, self._state = primary, state

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self._primary, self._state, self.tolerance)

    def __repr__(self) -> str:
        return f"<Posterior of {self.model.name} after {self.count} rows>"

    def __str__(self) -> str:
        return posterior_text(self)

    _repr_pretty_ = pretty

    @staticmethod
    def before(model: Model, tolerance: float = 1e-10) -> Posterior:
        """With no data yet."""
        require_model(model)
        primary, kind = requirements.primary_of(model), Posterior
        if model.spec.holds_arrays:
            from birdsall.secondary.arrays import ArrayPosterior as kind
        return kind(model, primary, primary.empty, arguments.tolerance(tolerance))

    @staticmethod
    def load(model: Model, *paths: str | os.PathLike[str], tolerance: float = 1e-10) -> Posterior:
        """The posterior from saved statistics, merged if there are several. Any prior may be the model's."""
        from birdsall.secondary.states.store import load

        prior = Posterior.before(model, tolerance)
        return prior._at(load(paths, {"model": model})["model"])

    @staticmethod
    def from_summary(model: Model, summary: Mapping[str, float], tolerance: float = 1e-10) -> Posterior:
        """The posterior from figures such as {"n": 10, "mean(x)": 1.58, "sd(x)": 1.23}."""
        from birdsall.secondary.states.summary import state_from

        return Posterior.before(model, tolerance)._at(state_from(summary, model))

    def _at(self, state: State) -> Self:
        """The same model with other statistics."""
        return type(self)(self.model, self._primary, state, self.tolerance)

    def update(self, data: Any) -> Self:
        """The posterior after one more row, or many."""
        return self._at(self._primary.add(self._state, data))

    def merge(self, other: Posterior) -> Self:
        """The posterior after both records. The prior counts once."""
        if not isinstance(other, Posterior):
            raise ModelError(f"a posterior merges with another posterior, not with {type(other).__name__}")
        if other.model is self.model:
            return self._at(self._state.merge(other._state))
        require_same_model(self.model, other.model)
        return self._at(self._state.merge(carried(other._state, other.model, self.model)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the statistics, exactly. The file holds no prior."""
        from birdsall.secondary.states.store import save

        save(path, {"model": (self.model, self._state)})

    def with_prior(self, prior: Any = None, **keys: Any) -> Posterior:
        """The posterior from the same statistics under another prior (Eq. 26).

        It is a formula, a frozen scipy.stats distribution, a log-density function or `Points`. The keys are
        those of `Model.with_prior`.
        """
        model = self.model.with_prior(prior, **keys)
        return Posterior.before(model, self.tolerance)._at(carried(self._state, self.model, model))

    def sweep(self, grid: Mapping[str, Any] | None = None, /, **more: Any) -> Sweep:
        """The evidence and the means at every combination of the given values of hyperparameters."""
        from birdsall.secondary.sweep import sweep_posterior

        return sweep_posterior(self, {**(grid or {}), **more})

    @property
    def prior(self) -> Self:
        return self._at(self._primary.empty)

    @property
    def count(self) -> int:
        return self._state.count

    @property
    def undetermined(self) -> tuple[str, ...]:
        """The statistics that a summary left open. Whatever needs one of them is refused."""
        return tuple(item.name for item in requirements.open_statistics(self._state))

    @property
    def formulas(self) -> Formulas:
        return self.model._formulas

    @property
    def inputs(self) -> dict[sp.Symbol, Any]:
        """A number for each constant and statistic in the formulas."""
        return {**self.model.spec.values, **self._state.values}

    def _ready(self, formula: sp.Basic, what: str) -> Any:
        """The formula written out, once it is clear that these statistics give it a meaning."""
        formula = self.formulas.inline(formula)
        requirements.require_determined(formula, self._state, what)
        if not self._is_possible:
            raise ModelError("no value of the unknowns that the prior allows could have produced these data")
        return formula

    @cached_property
    def _is_possible(self) -> bool:
        return requirements.is_possible(self.model, self._state, self.inputs)

    @property
    def hyper(self) -> dict[str, Any]:
        """The hyperparameters after the data. Under a prior that does not reproduce, they are the prior's."""
        after = self.formulas.after
        formulas = {s.name: self.formulas.inline(after.get(s, s)) for s in self.model.spec.hyper}
        for name, formula in formulas.items():
            requirements.require_determined(formula, self._state, f"the hyperparameter {name}")
        return joined(
            {name: evaluate(f, self.inputs, self.tolerance, floor=0.0) for name, f in formulas.items()}
        )

    @cached_property
    def log_evidence(self) -> float:
        """ln f(X), by Eq. 15 or Eq. 35."""
        formula = self._ready(self.formulas.log_evidence, "the evidence")
        if self.count == 0 and self.model.spec.prior_key != "improper_prior":
            return 0.0
        return float(evaluate(formula, self.inputs, self.tolerance))

    def log_density(self, at: Any) -> Any:
        """ln of the posterior density at points given by name. It is -inf outside the support."""
        formula = self._ready(self.formulas.log_posterior, "the posterior")
        support = self.formulas.inline_support
        return self._log_at(formula, support, at) if support else 0.0

    def log_predictive(self, row: Any) -> Any:
        """ln of the density of one more row. Arrays give it for each row by itself."""
        formula = self._ready(self.formulas.log_predictive, "the predictive")
        requirements.require_covariates(self.model, row)
        return self._log_at(formula, self._primary.rows, row)

    def _log_at(self, formula: sp.Expr, domains: Domains, at: Any) -> Any:
        from birdsall.numeric.distributions.density import log_density_at

        return plain(
            log_density_at(formula, domains, arguments.points(at, domains), self.inputs, self.tolerance)
        )

    @cached_property
    def _law(self) -> Law | PointLaw:
        from birdsall.secondary.laws import law_of

        self._ready(self.formulas.log_posterior, "the posterior")
        return law_of(self.model, self._state, self.tolerance)

    def _each(self, summary: Callable[[sp.Symbol], Any]) -> dict[str, Any]:
        return {symbol.name: summary(symbol) for symbol in self.model.spec.unknown}

    def _marginal(self, name: str) -> Marginal:
        return self._law.marginal(arguments.named(name, self.model.spec.unknown, "an unknown"))

    def _moments(self, name: Literal["mean", "variance"]) -> dict[str, Any]:
        return self._each(getattr(self._law, name))

    @cached_property
    def _means(self) -> dict[str, Any]:
        return self._moments("mean")

    @cached_property
    def _variances(self) -> dict[str, Any]:
        return self._moments("variance")

    @property
    def mean(self) -> dict[str, Any]:
        """By unknown. It is +-inf where one tail is too heavy, and nan where both are."""
        return deepcopy(joined(self._means))

    @property
    def variance(self) -> dict[str, Any]:
        """By unknown. It is inf where a tail is too heavy, and nan where the mean is nan."""
        return deepcopy(joined(self._variances, 1))

    @property
    def sd(self) -> dict[str, Any]:
        return {name: value**0.5 for name, value in self.variance.items()}

    def quantile(self, chance: Any) -> dict[str, Any]:
        """For each unknown, the least value at which its distribution function reaches the chance."""
        chances = arguments.chances(chance)
        return self._each(
            lambda s: plain(self._marginal(s.name).quantile(chances.ravel()).reshape(chances.shape))
        )

    def interval(self, mass: float = 0.95) -> dict[str, tuple[Any, Any]]:
        """For each unknown, the credible interval with equal tails that holds at least this mass."""
        tail = (1 - arguments.chances(mass)) / 2
        return {
            name: (plain(low), plain(high)) for name, (low, high) in self.quantile([tail, 1 - tail]).items()
        }

    def cdf(self, name: str, value: Any) -> Any:
        """The probability that an unknown is at most the value."""
        values = arguments.numbers(name, value)
        return plain(self._marginal(name).cdf(values.ravel()).reshape(values.shape))

    def log_marginal(self, name: str, value: Any) -> Any:
        """ln of one unknown's density, with the others integrated out. Point masses beside it are left out."""
        values = arguments.numbers(name, value)
        return plain(self._marginal(name).log_density(values))

    @property
    def point_masses(self) -> dict[str, dict[float, float]]:
        """For each unknown, the values that the prior singles out, and their probabilities."""
        # Looking for them costs a numerical integral, so ask the prior first.
        possible = self.formulas.log_prior.has(sp.DiracDelta) or getattr(self.model, "points", None)

        def masses(symbol: sp.Symbol) -> dict[float, float]:
            if not (possible and symbol.is_commutative):
                return {}
            marginal = self._law.marginal(symbol)
            return dict(zip(marginal.places.tolist(), marginal.chances.tolist(), strict=True))

        return self._each(masses)

    def sample(self, size: Any, seed: Any = None) -> dict[str, Any]:
        """Independent draws of the unknowns together. The same seed gives the same draws."""
        draws = self._law.sample(arguments.shape(size), arguments.generator(seed))
        return joined({symbol.name: _whole(draws[symbol], symbol) for symbol in self.model.spec.unknown})


def plain(array: Any) -> Any:
    return array if np.ndim(array) else float(array)


def _whole(draws: Any, symbol: sp.Symbol) -> Any:
    fits = symbol.is_integer and np.abs(draws).max(initial=0) < 2**63
    return draws.astype(np.int64) if fits else draws
