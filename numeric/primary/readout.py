"""A formula in the statistics, read off for one record, for each of a batch, or after every row."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.errors import DataError
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.numeric.formulas.evaluate import attempt, evaluate
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.primary.ledger import ledger_of
from birdsall.numeric.primary.partitioned import is_batch, is_partitioned, partitioned_batch
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.state import State

_TOGETHER = 4096  # states whose integrals are refined in one array


class Readout:
    """`conditions` maps each condition that the formula needs to what it means if that fails.

    A large job goes to the kernels, which leave NaN wherever they cannot vouch for a result. Whatever is
    NaN after that, and so the whole of a small job, is done in Arb from the rows.
    """

    def __init__(
        self, primary: Primary, formula: sp.Expr, conditions: Mapping[Boolean, str], tolerance: float
    ) -> None:
        self.primary, self.formula, self.conditions, self.tolerance = primary, formula, conditions, tolerance
        self.defined = Indicator(sp.And(*conditions))

    def at(self, state: State, record: Sequence[int] = ()) -> float:
        """The value for one record."""
        value = self.value(state)
        if math.isnan(value):
            inputs = {**self.primary.values, **state.values}
            faults = (
                why for needed, why in self.conditions.items() if not evaluate(Indicator(needed), inputs)
            )
            raise DataError(f"record {', '.join(map(str, record))}: " * bool(record) + next(faults))
        return value

    def each(self, data: Any) -> Any:
        """A float for one record, and an array for a batch."""
        primary = self.primary
        if is_partitioned(data):
            if is_batch(primary, data):
                return partitioned_batch(primary, data, self.each)
            return self.at(primary.add(primary.empty, data))
        columns = primary.columns(data)
        values = np.empty(columns[0].shape[:-1])
        if not self._by_kernels(columns, values, None):
            records = [tuple(record) for record in np.argwhere(np.isnan(values)).tolist()]
            states = (primary.exact.add(primary.empty, [c[r] for c in columns], (*r, 0)) for r in records)
            for record, (state, value) in zip(records, self._values(states), strict=True):
                values[record] = self.at(state, record) if math.isnan(value) else value
        return values if values.ndim else float(values)

    def running(self, data: Any, start: State) -> Array:
        """The value after every row that follows `start`: NaN wherever a condition fails."""
        columns = self.primary.columns(data)
        values = np.empty(columns[0].shape)
        if not self._by_kernels(columns, values, start):
            for record in map(tuple, np.argwhere(np.isnan(values).any(axis=-1)).tolist()):
                waiting = np.isnan(values[record])
                rows = [column[record][: np.flatnonzero(waiting)[-1] + 1] for column in columns]
                states = self.primary.exact.running(start, rows, (*record, 0))
                chosen = (state for state, wanted in zip(states, waiting, strict=False) if wanted)
                values[record][waiting] = [value for _, value in self._values(chosen)]
        return values

    def _by_kernels(self, columns: Sequence[Array], values: Array, start: State | None) -> bool:
        """Whether the kernels gave every value. Those that they did not give are NaN."""
        ledger = ledger_of((self.formula, columns[0].ndim > 1, start is None))
        if not self.primary.compiles(ledger, columns[0].size, values.size):
            values.fill(math.nan)
            return False
        from birdsall.numeric.compiled.jobs import fill

        return fill(self, columns, values, start)

    def value(self, state: State) -> float:
        """The value, or NaN if a condition fails."""
        inputs = {**self.primary.values, **state.values}
        if self.defined != 1 and not evaluate(self.defined, inputs):
            return math.nan
        return float(evaluate(self.formula, inputs, self.tolerance))

    def _values(self, states: Iterable[State]) -> Iterator[tuple[State, float]]:
        states = iter(states)
        while chunk := list(islice(states, _TOGETHER)):
            values = np.full(len(chunk), np.nan)
            if len(chunk) > 1 and self.formula.has(LogIntegral):
                values = self.attempt(
                    {key: np.array([state.values[key] for state in chunk]) for key in self.primary.statistics}
                )
            for state, value in zip(chunk, values.tolist(), strict=True):
                yield state, self.value(state) if math.isnan(value) else value

    def definedness(self, statistics: Mapping[sp.Symbol, Any]) -> Array:
        """For flat arrays of statistics: 1 where the conditions hold, 0 where not, and NaN if unsure."""
        first = next(iter(statistics.values()))
        size = len(first[0] if isinstance(first, tuple) else first)
        return np.broadcast_to(attempt(self.defined, {**self.primary.values, **statistics}), size)

    def attempt(self, statistics: Mapping[sp.Symbol, Any]) -> Array:
        """The float64 stage for such arrays: NaN where it cannot vouch for the value."""
        defined = self.definedness(statistics) == 1
        kept = {
            key: tuple(part[defined] for part in array) if isinstance(array, tuple) else array[defined]
            for key, array in statistics.items()
        }
        values = np.full(len(defined), np.nan)
        if defined.any():
            values[defined] = attempt(self.formula, {**self.primary.values, **kept}, self.tolerance)
        return values
