"""A density as a function of standard normal deviates, so that draws can be steered to rare events."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp
from scipy.special import ndtr, softmax

from birdsall.derive.records import Domains
from birdsall.numeric.distributions.density import plain_value
from birdsall.numeric.distributions.parts import weighed
from birdsall.numeric.distributions.sampling.recipe import Chain, Draw, recipe
from birdsall.numeric.distributions.sampling.standard import FARTHEST, by_rule, value_of
from birdsall.numeric.distributions.sampling.tabulated import FINE, Tabulated
from birdsall.numeric.formulas.evaluate import Inputs
from birdsall.numeric.quadrature.line.integrand import Array


class Sampler:
    """Draws `variables` given other symbols. A density that is not `normalised` is scaled to mass 1.

    A `careful` one holds however narrow the density is: its inputs are single numbers or balls, and its
    formulas have bounded errors. Otherwise inputs may be arrays, and formulas are in plain float64.

    >>> from birdsall.derive.records import Domain
    >>> x = sp.Symbol("x", positive=True)
    >>> sampler = Sampler(-x, {x: Domain(sp.S.Zero, sp.oo)}, {})
    >>> sampler(np.zeros((1, sampler.width)), {})[x].round(4)  # the median
    array([0.6931])
    """

    def __init__(
        self,
        log_density: sp.Expr,
        variables: Domains,
        given: Domains,
        *,
        normalised: bool = False,
        careful: bool = False,
    ) -> None:
        self.variables, self._careful = tuple(variables), careful
        self.chains = recipe(log_density, tuple(variables.items()), tuple(given.items()), normalised)
        self.width = len(variables) + (len(self.chains) > 1)  # the last deviate picks the part of a mixture
        # For whole numbers a table is quicker than a standard law's own quantiles.
        self.tabulated = {
            draw: Tabulated(draw, careful)
            for chain in self.chains
            for draw in chain.draws
            if draw.match is None or draw.domain.integer
        }

    def __call__(self, normals: Array, inputs: Inputs) -> dict[sp.Symbol, Array]:
        """The last axis of `normals` has length `width`. The inputs broadcast with the others."""
        normals = np.clip(normals, -FARTHEST, FARTHEST)
        with np.errstate(all="ignore"):
            if len(self.chains) == 1:
                return self._along(self.chains[0], normals, inputs)
            return self._mixed(normals, inputs)

    def _mixed(self, normals: Array, inputs: Inputs) -> dict[sp.Symbol, Array]:
        masses = [chain.log_mass for chain in self.chains]
        if self._careful:
            shares = weighed(masses, inputs, FINE, of=", ".join(map(str, self.variables)))[0]
        else:
            shares = softmax(np.broadcast_arrays(*(plain_value(mass, inputs) for mass in masses)), axis=0)
        chances = ndtr(normals[..., -1])
        choices = np.asarray(sum(chances > end for end in np.cumsum(shares, axis=0)[:-1]))
        results = {variable: np.empty(choices.shape) for variable in self.variables}
        for index, chain in enumerate(self.chains):
            # Only the first axis is thinned, so that draws which share their parameters still share a table.
            chosen = choices == index
            if (rows := chosen.any(axis=tuple(range(1, chosen.ndim)))).any():
                own = {s: _thinned(value, rows, chosen.ndim) for s, value in inputs.items()}
                for variable, values in self._along(chain, normals[rows], own).items():
                    results[variable][chosen] = values[chosen[rows]]
        return results

    def _along(self, chain: Chain, normals: Array, inputs: Inputs) -> dict[sp.Symbol, Array]:
        known = dict(inputs)
        for draw in chain.draws:
            known[draw.variable] = self._drawn(draw, normals[..., self.variables.index(draw.variable)], known)
        known |= {symbol: value_of(value, known, self._careful) for symbol, value in chain.fixed.items()}
        return {symbol: np.broadcast_to(known[symbol], normals.shape[:-1]) for symbol in self.variables}

    def _drawn(self, draw: Draw, z: Array, inputs: Inputs) -> Any:
        if draw in self.tabulated:
            values = self.tabulated[draw](z, inputs)
        else:
            assert draw.match is not None
            values = by_rule(draw.match, z, inputs, self._careful)
        if draw.domain.integer or not self._careful:
            return values
        # A draw nearer to an open end than doubles can tell apart must still lie inside.
        low, high = (value_of(end, inputs, careful=True) for end in (draw.domain.low, draw.domain.high))
        return np.clip(values, np.nextafter(low, np.inf), np.nextafter(high, -np.inf))


def _thinned(value: Any, rows: Array, axes: int) -> Any:
    return value[rows] if np.ndim(value) == axes and len(value) == len(rows) else value


class PointSampler:
    """A prior that is a list of points, drawn by one deviate."""

    width, tabulated = 1, ()

    def __init__(self, log_prior: sp.Expr, points: Inputs) -> None:
        self._points, self._ends = points, np.cumsum(np.exp(plain_value(log_prior, points)))

    def __call__(self, normals: Array, inputs: Inputs) -> dict[sp.Symbol, Array]:
        chosen = np.searchsorted(self._ends, ndtr(normals[..., 0]) * self._ends[-1])
        return {symbol: column[chosen] for symbol, column in self._points.items()}
