"""Whole records from one hypothesis, and their ln l, as functions of standard normal deviates."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.algebra.logs import split_log
from birdsall.derive.errors import AccuracyError, DataError, ModelError
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Derivation, Domain, Ratio
from birdsall.derive.shapes.complex_numbers import whole_name
from birdsall.numeric.formulas.evaluate import attempt, evaluate
from birdsall.numeric.primary.columns import RowError
from birdsall.numeric.simulation.law import Law, plain_value
from birdsall.numeric.simulation.quantiles import Array
from birdsall.numeric.simulation.ties import TIE

Columns = Mapping[str, Array]
Pairs = tuple[tuple[sp.Symbol, Domain], ...]

# Work is counted in draws by rule, so that a seed gives the same answer on a machine of any speed.
_RECORD, _LISTING, _TABLE, _INTEGRAL = 10, 25, 3000, 3000
_BLOCK = 1 << 16  # deviates at a time: the temporaries stay in the cache
_MOST_PATTERNS = 24


@lru_cache(maxsize=64)
def _law(log_density: sp.Expr, variables: Pairs, given: Pairs, normalised: bool) -> Law:
    return Law(log_density, dict(variables), dict(given), normalised)


class Source:
    """Records of `rows` rows. Each draws its own unknowns from the prior, apart from those in `fixed`.

    `fixed` may also hold a true value for a known constant, in place of the one that the model assumes.
    """

    def __init__(self, derivation: Derivation, rows: int, covariates: Columns, fixed: Mapping[str, float]):
        spec = derivation.spec
        if not spec.normalised:
            raise ModelError(
                f"{spec.name} has a `likelihood`, which cannot be simulated: it needs a `density`"
            )
        self.rows, self.spec, self.covariates = rows, spec, covariates
        self.inputs: dict[sp.Symbol, Any] = {
            **spec.values,
            **{symbol: covariates[symbol.name] for symbol in spec.covariates},
            **{symbol: fixed[symbol.name] for symbol in spec.domains if symbol.name in fixed},
        }
        given = tuple(spec.domains.items())
        self._row = _law(split_log(spec.density, spec.domains), tuple(spec.observed.items()), given, True)
        self._prior = self._prior_law(derivation)
        self.leading = self._prior.width if self._prior else 0  # deviates that come before those of the rows
        self.width = self.leading + self._row.width * rows

    def _prior_law(self, derivation: Derivation) -> Law | None:
        spec = derivation.spec
        free = {symbol: domain for symbol, domain in spec.unknown.items() if symbol not in self.inputs}
        if not free:
            return None
        if derivation.formulas is None:
            raise ModelError(f"the verdict on {spec.name} is {derivation.verdict}. {derivation.reason}")
        for symbol in spec.unknown.keys() - free.keys():
            if ends := spec.unknown[symbol].free_symbols & free.keys():
                raise ModelError(f"the range of {symbol} depends on {min(map(str, ends))}: fix that too")
        improper = spec.prior_key == "improper_prior"
        whole = len(free) == len(spec.unknown) and not improper
        law = _law(derivation.formulas.log_prior, tuple(free.items()), tuple(spec.domains.items()), whole)
        names = " or ".join(dict.fromkeys(whole_name(symbol.name) for symbol in free))
        if improper and len(free) == len(spec.unknown):
            raise ModelError(
                f"{spec.name}: an improper prior cannot be drawn from; fix the true value of {names}"
            )
        if not whole and not math.isfinite(max(evaluate(c.log_mass, self.inputs, 1e-6) for c in law.chains)):
            raise ModelError(
                f"{spec.name}: at the values fixed the prior has infinite mass, or none; fix {names} too"
            )
        return law

    def __call__(self, normals: Array) -> dict[str, Array]:
        """The observed columns, with one record for each row of `normals`."""
        inputs = dict(self.inputs)
        if self._prior:
            inputs |= self._prior(normals[:, None, : self.leading], inputs)
        rows = normals[:, self.leading :].reshape(len(normals), -1, self.rows).swapaxes(1, 2)
        return {symbol.name: column for symbol, column in self._row(rows, inputs).items()}

    @cached_property
    def cost(self) -> float:
        """The work of one record."""
        cost = float(self.width + _RECORD)
        drawn = self.spec.domains.keys() - self.inputs.keys()
        for law in filter(None, (self._prior, self._row)):
            for draw in law.tabulated:
                used = (draw.log_kernel.free_symbols | draw.domain.free_symbols) - {draw.variable}
                by_row = not used.isdisjoint(self.spec.columns)
                tables = (self.rows if by_row else 1) if used & drawn else 0
                cost += tables * (_LISTING if draw.domain.integer else _TABLE)
                cost += self.rows if law is self._row else 1
        return cost


class Scores:
    """ln l of a source's records. `exact` is the detector itself, for those that float64 cannot vouch for."""

    def __init__(self, source: Source, ratio: Ratio, exact: Callable[[Columns], Any]) -> None:
        self.source, self.ratio, self._exact = source, ratio, exact
        self.width = source.width
        integrals = ratio.log_lr.atoms(LogIntegral)
        self.cost = source.cost + sum(_INTEGRAL * 50 ** (len(node.limits) - 1) for node in integrals)
        self.spent = 0.0
        self._formula = sp.Piecewise((ratio.log_lr, ratio.proper_when), (sp.nan, True))
        discrete = all(domain.integer for domain in source.spec.observed.values())
        self._tolerance = TIE / 10 if discrete else 1e-6

    def __call__(self, normals: Array) -> Array:
        self.spent += self.cost * len(normals)
        blocks = np.array_split(normals, min(len(normals), math.ceil(normals.size / _BLOCK)))
        sums = np.concatenate([self._statistics(self.source(block)) for block in blocks], axis=-1)
        inputs = {**self.ratio.values, **dict(zip(self.ratio.statistics, map(tuple, sums), strict=True))}
        inputs[self.ratio.statistics[0]] = self.source.rows
        values = np.broadcast_to(attempt(self._formula, inputs, self._tolerance), len(normals)).copy()
        if (waiting := np.isnan(values)).any():
            values[waiting] = self._exactly(normals[waiting])
        return values

    def _terms(self, observed: Columns) -> list[Any]:
        columns = {**self.source.covariates, **observed}
        inputs = {**self.ratio.values, **{symbol: columns[symbol.name] for symbol in self.ratio.rows}}
        return [plain_value(statistic.term, inputs) for statistic in self.ratio.statistics]

    def _statistics(self, observed: Columns) -> Array:
        """Each statistic and its rounding error, for each record."""
        result = np.zeros((len(self.ratio.statistics), 2, len(next(iter(observed.values())))))
        with np.errstate(all="ignore"):
            for statistic, term, (value, error) in zip(
                self.ratio.statistics, self._terms(observed), result, strict=True
            ):
                term = np.broadcast_to(term, (*np.shape(term)[:-1], self.source.rows))
                value[:] = getattr(np, statistic.reduction)(term, axis=-1)
                if statistic.reduction == "sum":
                    error[:] = 2.0**-50 * (value if statistic.is_nonnegative else np.abs(term).sum(axis=-1))
        return result

    def _exactly(self, normals: Array) -> Any:
        try:
            return self._exact({**self.source.covariates, **self.source(normals)})
        except RowError as error:
            raise AccuracyError(
                f"float64 cannot hold a record drawn from {self.source.spec.name} ({error.column}: "
                f"{error.problem}); narrow the prior, or fix the true parameters"
            ) from None
        except DataError as error:
            why = str(error).partition(": ")[2]
            raise ModelError(f"records of length {self.source.rows} have no ln l: {why}") from None

    def patterns(self, rng: np.random.Generator) -> Array:
        """Orthonormal columns that span the ways in which the statistics tell one row from another."""
        rows = self.source.rows
        drawn = self.source(rng.standard_normal((8, self.width)))
        terms = self._terms({name: column[:, :1] for name, column in drawn.items()})
        lines = np.concatenate([np.broadcast_to(term, (8, rows)) for term in terms])
        lengths = np.linalg.norm(lines, axis=1)
        usable = np.isfinite(lengths) & (lengths > 0)
        _, strengths, directions = np.linalg.svd(lines[usable] / lengths[usable, None], full_matrices=False)
        return np.asarray(directions[strengths > 1e-3][:_MOST_PATTERNS].T)
