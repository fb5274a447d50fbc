"""How much the prior matters: a result at every point of a grid of hyperparameters."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.model import check_values
from birdsall.derive.nodes import Indicator
from birdsall.derive.printing import text
from birdsall.derive.records import Domains
from birdsall.derive.stages.ratio import likelihood_ratio
from birdsall.display import pretty, table_of
from birdsall.numeric.formulas.evaluate import evaluate
from birdsall.numeric.primary.columns import Array
from birdsall.secondary import arguments

if TYPE_CHECKING:
    from birdsall.api.comparison import Comparison
    from birdsall.api.posterior import Posterior

MOST_POINTS = 10**6


@dataclass(frozen=True)
class Sweep:
    """Each array has one axis for each name in `grid`, in that order."""

    grid: dict[str, Array]
    _quantity: str  # log_evidence, or log_lr
    _values: Array
    _posterior_at: Callable[[Sequence[float]], Posterior] | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return table_of(self.rows())

    _repr_pretty_ = pretty

    @property
    def log_evidence(self) -> Array:
        return self._only("log_evidence")

    @property
    def log_lr(self) -> Array:
        return self._only("log_lr")

    def _only(self, quantity: str) -> Array:
        if quantity != self._quantity:
            raise AttributeError(f"this sweep has {self._quantity}, and not {quantity}")
        return self._values

    @cached_property
    def mean(self) -> dict[str, Array]:
        """The posterior mean of each unknown. A detector's sweep has none."""
        if self._posterior_at is None:
            return {}
        means = [self._posterior_at(point).mean for point in product(*self.grid.values())]
        stacks = {name: np.array([mean[name] for mean in means]) for name in means[0]}
        return {name: stack.reshape(self._values.shape + stack.shape[1:]) for name, stack in stacks.items()}

    def rows(self) -> list[dict[str, Any]]:
        """One flat record for each point, as a data frame takes them."""
        return [
            {name: axis[place].item() for (name, axis), place in zip(self.grid.items(), index, strict=True)}
            | {self._quantity: self._values[index].item()}
            | {f"mean({name})": means[index].tolist() for name, means in self.mean.items()}
            for index in np.ndindex(self._values.shape)
        ]


def sweep_posterior(posterior: Posterior, grid: Mapping[str, Any]) -> Sweep:
    axes, swept = _mesh(grid, posterior.model.spec.hyper)
    _require_valid(posterior, swept)
    formula = posterior._ready(posterior.formulas.log_evidence, "the evidence")
    values = evaluate(formula, posterior.inputs | swept, posterior.tolerance)

    def posterior_at(point: Sequence[float]) -> Posterior:
        # No formula depends on these numbers, so nothing is derived again.
        model, spec = copy.copy(posterior.model), posterior.model.spec
        changed = {**spec.values, **dict(zip(swept, map(float, point), strict=True))}
        model.derivation = replace(model.derivation, spec=replace(spec, values=changed))
        return type(posterior)(model, posterior._primary, posterior._state, posterior.tolerance)

    return Sweep(axes, "log_evidence", _spread(values, axes), posterior_at)


def sweep_comparison(comparison: Comparison, grid: Mapping[str, Any]) -> Sweep:
    ratio = comparison.detector.ratio
    sides = ((comparison.signal, ratio.signal_names), (comparison.noise, ratio.noise_names))
    hyper = {names[s]: domain for side, names in sides for s, domain in side.model.spec.hyper.items()}
    axes, swept = _mesh(grid, hyper)
    for side, names in sides:
        _require_valid(side, {s: swept[names[s]] for s in side.model.spec.hyper if names[s] in swept})
    formula, inputs = comparison._formula()
    _require_cancelling(comparison, swept)
    return Sweep(
        axes, "log_lr", _spread(evaluate(formula, inputs | swept, comparison.detector.tolerance), axes)
    )


def _require_cancelling(comparison: Comparison, swept: Mapping[sp.Symbol, Array]) -> None:
    """Improper priors that cancel at one value of a hyperparameter may not at another: try each axis's ends."""
    detector = comparison.detector
    if detector.signal.spec.prior_key != "improper_prior":
        return
    sides = ((detector.signal, detector.ratio.signal_names), (detector.noise, detector.ratio.noise_names))
    for symbol, extreme in product(swept, (np.min, np.max)):
        value = float(extreme(swept[symbol]))
        changes = [{s.name: value for s in model.spec.hyper if names[s] == symbol} for model, names in sides]
        signal, noise = (m.with_values(c) if c else m for (m, _), c in zip(sides, changes, strict=True))
        likelihood_ratio(signal.derivation, noise.derivation)


def _mesh(grid: Mapping[str, Any], hyper: Domains) -> tuple[dict[str, Array], dict[sp.Symbol, Array]]:
    """Each name's values, checked; and the same by symbol, shaped so as to broadcast over the grid."""
    if not grid:
        raise ModelError("a sweep needs a list of values for at least one hyperparameter, as in a=[1, 2, 4]")
    symbols = [arguments.named(name, hyper, "a hyperparameter") for name in grid]
    if arrays := [symbol for symbol in symbols if not symbol.is_commutative]:
        raise ModelError(
            f"a sweep varies single numbers, and {arrays[0]} is an array; set each value in turn"
        )
    axes = {name: np.atleast_1d(arguments.numbers(name, values)) for name, values in grid.items()}
    for name, axis in axes.items():
        if axis.ndim > 1 or not axis.size or not np.isfinite(axis).all():
            raise DataError(f"the values of {name} must be a flat list of finite numbers")
    if math.prod(axis.size for axis in axes.values()) > MOST_POINTS:
        raise DataError(f"a sweep may have at most {MOST_POINTS} points")
    return axes, dict(zip(symbols, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))


def _spread(values: Any, axes: Mapping[str, Array]) -> Array:
    return np.broadcast_to(values, tuple(axis.size for axis in axes.values())).copy()


def _require_valid(posterior: Posterior, swept: Mapping[sp.Symbol, Array]) -> None:
    """Every point must lie in the domains, and give a proper posterior."""
    from birdsall.numeric.distributions.density import is_inside

    if not swept:
        return
    spec, natural = posterior.model.spec, posterior.model.derivation.natural
    scalars = {s: swept.get(s, spec.values[s]) for s in spec.hyper if s.is_commutative}
    points = dict(zip(scalars, map(np.ravel, np.broadcast_arrays(*scalars.values())), strict=True))
    inside = is_inside({symbol: spec.hyper[symbol] for symbol in points}, points, spec.values)
    if not inside.all():
        check_values(
            {**spec.values, **{s: float(v[inside.argmin()]) for s, v in points.items()}}, spec.constants
        )
    proper = posterior.formulas.inline(posterior.formulas.proper_when)
    proper &= natural.proper_when if natural and natural.proper_when is not None else sp.true
    holds = np.broadcast_to(evaluate(Indicator(proper), posterior.inputs | points) == 1, inside.shape)
    if not holds.all():
        point = ", ".join(f"{symbol} = {points[symbol][holds.argmin()]}" for symbol in swept)
        raise ModelError(f"the integral over the prior diverges at {point}: it needs {text(proper)}")
