"""ln l of simulated records, and the work that it has cost."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.nodes import LogIntegral
from birdsall.derive.records import Ratio
from birdsall.numeric.distributions.density import plain_value
from birdsall.numeric.formulas.evaluate import attempt
from birdsall.numeric.primary.columns import RowError
from birdsall.numeric.quadrature.line.integrand import Array
from birdsall.numeric.simulation.levels import TIE
from birdsall.numeric.simulation.records.source import Source

Columns = Mapping[str, Array]

_INTEGRAL, _ARRAY_ROW, _ARRAY_RECORD = 3000, 10, 300  # work, in the units of a source's cost
_BLOCK = 1 << 16  # deviates at a time: the temporaries stay in the cache
_MOST_PATTERNS = 24


class Scores:
    """`exact` is the detector itself. It gets only the records that plain float64 cannot vouch for."""

    def __init__(
        self, source: Source, covariates: Columns, ratio: Ratio, exact: Callable[[Columns, float], Any]
    ) -> None:
        self.source, self.width, self.spent = source, source.width, 0.0
        self._covariates, self._ratio, self._exact = covariates, ratio, exact
        self._scalar = all(
            symbol.is_commutative for symbol in (*ratio.rows, *ratio.constants, *ratio.statistics)
        )
        self.cost = source.cost + (0 if self._scalar else _ARRAY_RECORD + _ARRAY_ROW * source.rows)
        self.cost += sum(_INTEGRAL * 50 ** (len(node.limits) - 1) for node in ratio.log_lr.atoms(LogIntegral))
        discrete = all(domain.integer for domain in source.spec.observed.values())
        self._tolerance = TIE / 10 if discrete else 1e-6

    def __call__(self, normals: Array) -> Array:
        self.spent += self.cost * len(normals)
        values = self._in_doubles(normals) if self._scalar else np.full(len(normals), np.nan)
        if (waiting := np.isnan(values)).any():
            values[waiting] = self._exactly(normals[waiting])
        return values

    def _in_doubles(self, normals: Array) -> Array:
        ratio = self._ratio
        blocks = np.array_split(normals, min(len(normals), math.ceil(normals.size / _BLOCK)))
        sums = np.concatenate([self._statistics(self.source.unchecked(block)) for block in blocks], axis=-1)
        inputs = {**ratio.values, **dict(zip(ratio.statistics, map(tuple, sums), strict=True))}
        inputs[ratio.statistics[0]] = self.source.rows
        formula = sp.Piecewise((ratio.log_lr, ratio.proper_when), (sp.nan, True))
        return np.broadcast_to(attempt(formula, inputs, self._tolerance), len(normals)).copy()

    def _terms(self, observed: Columns) -> list[Any]:
        columns = {**self._covariates, **observed}
        inputs = {**self._ratio.values, **{symbol: columns[symbol.name] for symbol in self._ratio.rows}}
        return [plain_value(statistic.term, inputs) for statistic in self._ratio.statistics]

    def _statistics(self, observed: Columns) -> Array:
        """Each statistic and its rounding error, for each record."""
        statistics = self._ratio.statistics
        result = np.zeros((len(statistics), 2, len(next(iter(observed.values())))))
        with np.errstate(all="ignore"):
            for statistic, term, (value, error) in zip(
                statistics, self._terms(observed), result, strict=True
            ):
                term = np.broadcast_to(term, (*np.shape(term)[:-1], self.source.rows))
                value[:] = getattr(np, statistic.reduction)(term, axis=-1)
                if statistic.reduction == "sum":
                    error[:] = 2.0**-50 * (value if statistic.is_nonnegative else np.abs(term).sum(axis=-1))
        return result

    def _exactly(self, normals: Array) -> Any:
        try:
            return self._exact({**self._covariates, **self.source(normals)}, self._tolerance)
        except RowError as error:
            raise self.source.refusal(error.column, error.problem) from None
        except DataError as error:
            why = str(error).split(": ", 1)[-1]
            raise ModelError(f"records of length {self.source.rows} have no ln l: {why}") from None

    def patterns(self, rng: np.random.Generator) -> Array:
        """Orthonormal columns that span the ways in which the statistics tell one row from another."""
        rows = self.source.rows
        if self._scalar:
            drawn = self.source.unchecked(rng.standard_normal((8, self.width)))
            terms = self._terms({name: column[:, :1] for name, column in drawn.items()})
        else:
            tables = [c.reshape(rows, -1).T for c in self._covariates.values() if np.shape(c)[:1] == (rows,)]
            terms = [1.0, *(line for table in tables for line in (*table.real, *table.imag))]
        lines = np.concatenate([np.broadcast_to(term, (8, rows)) for term in terms])
        lengths = np.linalg.norm(lines, axis=1)
        usable = np.isfinite(lengths) & (lengths > 0)
        _, strengths, directions = np.linalg.svd(lines[usable] / lengths[usable, None], full_matrices=False)
        return np.asarray(directions[strengths > 1e-3][:_MOST_PATTERNS].T)
