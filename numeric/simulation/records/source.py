"""Whole records from one hypothesis, as functions of standard normal deviates."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.errors import AccuracyError, ModelError
from birdsall.derive.shapes.complex_numbers import whole_name
from birdsall.numeric.distributions.sampling.sampler import PointSampler, Sampler
from birdsall.numeric.formulas.evaluate import Inputs, evaluate
from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.simulation.records.entries import Hypothesis

# Work is counted in draws by rule, so that a seed gives the same answer on a machine of any speed.
_RECORD, _LISTING, _TABLE = 10, 25, 3000


class Source:
    """Records of `rows` rows. Each draws its own unknowns from the prior, given those that are fixed."""

    def __init__(self, hypothesis: Hypothesis, rows: int, points: Inputs | None = None) -> None:
        self._hypothesis, self.rows = hypothesis, rows
        spec = self.spec = hypothesis.spec
        self.inputs = hypothesis.inputs
        self._row = Sampler(
            split_log(spec.density, spec.domains), spec.observed, spec.domains, normalised=True
        )
        self._prior = self._prior_law(points)
        self.leading = self._prior.width if self._prior else 0  # deviates that come before those of the rows
        self.width = self.leading + self._row.width * rows

    def _prior_law(self, points: Inputs | None) -> Sampler | PointSampler | None:
        spec = self.spec
        free = {symbol: domain for symbol, domain in spec.unknown.items() if symbol not in self.inputs}
        if not free:
            return None
        for symbol in spec.unknown.keys() - free.keys():
            if ends := spec.unknown[symbol].free_symbols & free.keys():
                raise ModelError(f"the range of {symbol} depends on {min(map(str, ends))}: fix that too")
        whole = len(free) == len(spec.unknown)
        if points is not None:
            if not whole:
                raise ModelError(
                    f"{spec.name}: its prior is a list of points, so fix all the unknowns or none"
                )
            return PointSampler(self._hypothesis.log_prior, points)
        if whole and spec.prior_key == "improper_prior":
            advice = "fix the true values of the unknowns that the two models share"
            raise ModelError(f"{spec.name}: an improper prior cannot be drawn from; {advice}")
        law = Sampler(self._hypothesis.log_prior, free, spec.domains, normalised=whole)
        if not whole and not math.isfinite(max(evaluate(c.log_mass, self.inputs, 1e-6) for c in law.chains)):
            names = ", ".join(dict.fromkeys(whole_name(symbol.name) for symbol in free))
            raise ModelError(
                f"{spec.name}: at the values fixed, the prior of {names} has infinite mass, or none"
            )
        return law

    def __call__(self, normals: Array) -> dict[str, Array]:
        """The observed columns, with one record for each row of `normals`."""
        drawn = self._scalars(normals)
        for symbol, domain in self.spec.observed.items():
            ends = ((domain.low, domain.has_low), (domain.high, domain.has_high))
            values, edges = (
                drawn[symbol],
                [float(end) for end, closed in ends if end.is_number and not closed],
            )
            if (lost := ~np.isfinite(values) | np.isin(values, edges)).any():
                raise self.refusal(symbol.name, f"{values[lost][0]} is outside the domain {domain}")
        return self._hypothesis.columns(drawn)

    def unchecked(self, normals: Array) -> dict[str, Array]:
        """The same, but a value may have overflowed or rounded to an open end of its domain."""
        return self._hypothesis.columns(self._scalars(normals))

    def refusal(self, column: str, problem: str) -> AccuracyError:
        return AccuracyError(
            f"float64 cannot hold a record drawn from {self.spec.name} ({column}: {problem});"
            " narrow the prior, or fix the true parameters"
        )

    def _scalars(self, normals: Array) -> Inputs:
        inputs = dict(self.inputs)
        if self._prior:
            inputs |= self._prior(normals[:, None, : self.leading], inputs)
        rows = normals[:, self.leading :].reshape(len(normals), -1, self.rows).swapaxes(1, 2)
        return self._row(rows, inputs)

    @cached_property
    def cost(self) -> float:
        """The work of one record."""
        cost = float(self.width + _RECORD)
        drawn = self.spec.domains.keys() - self.inputs.keys()
        for law in filter(None, (self._prior, self._row)):
            for draw in law.tabulated:
                used = set(draw.parameters)
                by_row = not used.isdisjoint(self.spec.columns)
                tables = (self.rows if by_row else 1) if used & drawn else 0
                cost += tables * (_LISTING if draw.domain.integer else _TABLE)
                cost += self.rows if law is self._row else 1
        return cost
