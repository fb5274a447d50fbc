"""One variable's distribution: point masses, and curves that may still hold integrals over the others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Domain
from birdsall.numeric.distributions.bisection import least_where
from birdsall.numeric.distributions.density import log_density_at
from birdsall.numeric.distributions.tables import Aim, Table, around, tabulate
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import Inputs, enclose
from birdsall.numeric.quadrature.integrate import BITS, DivergenceError, log_integral
from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.quadrature.plans.plan import components

MOST_CENTRINGS = 8
LEAST_TAIL = 1e-280  # a table must resolve a small share of this, in doubles
_BLOCK = 1 << 13  # quantiles at a time, so that the temporaries stay in the cache
_CENTRE, _EDGE = sp.Dummy("centre", real=True), sp.Dummy("edge", real=True)
_TOTAL = sp.Dummy("total", real=True)
_TIE = 1e-13  # a probability this close to a step of the distribution function is taken to reach it


class _Component(NamedTuple):
    share: float  # of the whole mass
    table: Table
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Marginal:
    """Mass `chances` at the sorted `places`, and the density exp(log - log_total) for each (log, domain)."""

    variable: sp.Symbol
    places: Array
    chances: Array
    curves: Sequence[tuple[sp.Expr, Domain]]
    log_total: arb
    inputs: Inputs
    tolerance: float  # relative

    @cached_property
    def _ends(self) -> list[tuple[arb, arb]]:
        return [
            (enclose(domain.low, self.inputs, 1e-60, 0.0), enclose(domain.high, self.inputs, 1e-60, 0.0))
            for _, domain in self.curves
        ]

    @cached_property
    def range(self) -> tuple[float, float]:
        ends = [*(float(end) for pair in self._ends for end in pair), *self.places[:1], *self.places[-1:]]
        return float(min(ends)), float(max(ends))

    def _share(self, log_mass: arb) -> arb:
        with precision(BITS[-1]):
            return (log_mass - self.log_total).exp() if log_mass.is_finite() else arb(0)

    def _one_side(self, centre: arb, power: int, sign: int) -> arb:
        """The mean of |x - centre|**power over one side of the centre, which is +inf if it diverges."""
        with np.errstate(over="ignore"):
            gaps = sign * ((self.places - float(centre)) - float(centre - float(centre)))
            total = arb(float(self.chances[gaps > 0] @ gaps[gaps > 0] ** power))
        for curve, ends in zip(self.curves, self._ends, strict=True):
            try:
                total += self._beyond(curve, ends, centre, power, sign)
            except DivergenceError:
                return arb.pos_inf()
        if total.rad() > 4 * self.tolerance * total.mid():
            raise AccuracyError(
                f"a moment of {self.variable} is known only as {total.str(12)}; ask for a wider tolerance"
            )
        return total

    def _beyond(
        self, curve: tuple[sp.Expr, Domain], ends: tuple[arb, arb], centre: arb, power: int, sign: int
    ) -> arb:
        """One curve's part of `_one_side`."""
        x, (log, domain) = self.variable, curve
        (near, far), (start, stop) = ends[::sign], (domain.low, domain.high)[::sign]
        first = sign * ((sign * centre).floor() + 1) if domain.integer else centre  # value on that side
        if sign * (first - far) >= (0.5 if domain.integer else 0):
            return arb(0)
        # A centre on an end is written as that end, so that the chart cancels their difference exactly.
        origin = start if centre == near and not domain.integer else _CENTRE
        if not sign * (first - near) <= 0:
            start = _EDGE if domain.integer else _CENTRE
        node = LogIntegral(log + power * sp.log(sign * (x - origin)), (x, *(start, stop)[::sign]))
        return self._share(
            log_integral(node, {**self.inputs, _CENTRE: centre, _EDGE: first}, self.tolerance / 2)
        )

    def _step(self, centre: arb) -> tuple[arb, arb]:
        """The mean, and the size that its error is relative to."""
        above, below = self._one_side(centre, 1, 1), self._one_side(centre, 1, -1)
        return (centre + above - below).mid(), (above + below).mid()

    @cached_property
    def _first_step(self) -> tuple[arb, arb]:
        with precision(BITS[-1]):
            return self._step(arb(min(max(0.0, self.range[0]), self.range[1])))

    @property
    def mean(self) -> float:
        """It is +-inf if one side diverges, and nan if both do."""
        return float(self._first_step[0])

    @cached_property
    def variance(self) -> float:
        centre, size = self._first_step
        if not centre.is_finite():
            return math.nan if centre.is_nan() else math.inf
        with precision(BITS[-1]):
            for _ in range(MOST_CENTRINGS):
                second = self._one_side(centre, 2, 1) + self._one_side(centre, 2, -1)
                # The centre's own error adds its square, which matters if the spread is far below the mean.
                if not self.tolerance * size**2 > second:
                    return float(second)
                centre, size = self._step(centre)
        raise AccuracyError(f"the spread of {self.variable} is too far below its mean to be resolved")

    def _tables(self, least: float) -> list[_Component]:
        """The curves, good for tails down to `least`."""
        tables = []
        for (log, domain), (low, high) in zip(self.curves, self._ends, strict=True):
            for piece, limits in components(log, ((self.variable, domain.low, domain.high),)):
                node = LogIntegral(piece, *limits)
                log_mass = log_integral(node, self.inputs, self.tolerance / 2)
                if (share := float(self._share(log_mass))) > self.tolerance * least:
                    table = tabulate(node, self.inputs, Aim(self.tolerance, least))
                    (found,), (error,) = table.log_mass
                    allowed = 4 * (self.tolerance + error + float(log_mass.rad()))
                    if not math.isclose(found, float(log_mass), rel_tol=1e-14, abs_tol=allowed):
                        raise AccuracyError(
                            f"a table of the density of {self.variable} misses some of its mass"
                        )
                    tables.append(_Component(share, table, float(low), float(high)))
        return tables

    def _shares(self, tables: Sequence[_Component], values: Array) -> Array:
        """The mass at or below each value, and the mass above it."""
        reached = np.searchsorted(self.places, values, "right")
        total = np.stack([sums[reached] for sums in self._sums])
        for share, table, low, high in tables:
            both = np.stack([values >= high, values < high]).astype(float)
            inside = (values < high) & (values >= low if self.variable.is_integer else values > low)
            if inside.any():
                both[:, inside] = table.shares(values[inside])
            total += share * both
        return np.asarray(total / total.sum(axis=0))

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        return around(self.chances)

    @cached_property
    def _usual_tables(self) -> list[_Component]:
        return self._tables(1e-3)

    def cdf(self, values: Array) -> Array:
        return np.asarray(np.clip(self._shares(self._usual_tables, values)[0], 0, 1))

    def quantile(self, chances: Array) -> Array:
        """The least double at which the distribution function reaches each chance."""
        tails = np.minimum(chances, 1 - chances)
        least = tails[tails > 0].min(initial=1.0)
        if least < LEAST_TAIL and self.curves:
            raise AccuracyError(f"quantiles are computed for chances down to {LEAST_TAIL:g}, not {least:g}")
        tables = self._usual_tables if least >= 1e-3 else self._tables(least)
        slack = _TIE if self.places.size or self.variable.is_integer else 0.0

        def some(chances: Array) -> Array:
            def reached(values: Array) -> Array:
                below, above = self._shares(tables, values.ravel()).reshape(2, *values.shape)
                from_below, from_above = below >= chances * (1 - slack), above <= (1 - chances) * (1 + slack)
                return np.asarray(np.where(chances <= 0.5, from_below, from_above))

            return least_where(reached, *self.range, chances.size)

        found = np.concatenate([some(block) for block in np.array_split(chances, 1 + chances.size // _BLOCK)])
        return np.where(chances == 1, self.range[1], found + 0.0)

    def log_density(self, values: Array) -> Array:
        """Of the curves; or, if there are none, ln of the mass at each value."""
        if not self.curves:
            index = np.minimum(np.searchsorted(self.places, values), self.places.size - 1)
            with np.errstate(divide="ignore"):
                return np.where(self.places[index] == values, np.log(self.chances[index]), -np.inf)
        inputs, at = {**self.inputs, _TOTAL: self.log_total}, {self.variable: values}
        logs = [
            log_density_at(log - _TOTAL, {self.variable: domain}, at, inputs, 10 * self.tolerance)
            for log, domain in self.curves
        ]
        return np.asarray(np.logaddexp.reduce(logs))


def in_order(places: Any, chances: Any) -> tuple[Array, Array]:
    """Point masses sorted by place, with those at one place joined."""
    places, index = np.unique(np.asarray(places, float), return_inverse=True)
    chances = np.bincount(index, np.asarray(chances, float), places.size).astype(float)
    return places[chances > 0], chances[chances > 0]
