"""A formula in the statistics, read off for one record, for each of a batch, or after every row."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import sympy as sp
from sympy.logic.boolalg import Boolean

from birdsall.derive.errors import DataError
from birdsall.derive.nodes import Indicator, LogIntegral
from birdsall.numeric.formulas.evaluate import attempt, evaluate
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.state import State

_TOGETHER = 4096  # states whose integrals are refined in one array


class Readout:
    """`conditions` maps each condition that the formula needs to what it means if that fails."""

    def __init__(
        self, primary: Primary, formula: sp.Expr, conditions: Mapping[Boolean, str], tolerance: float
    ) -> None:
        self.primary, self.formula, self.conditions, self.tolerance = primary, formula, conditions, tolerance
        self.defined = Indicator(sp.And(*conditions))

    def at(self, state: State, record: Sequence[int] = ()) -> float:
        """The value for one record."""
        value = self._value(state)
        if math.isnan(value):
            inputs = {**self.primary.values, **state.values}
            fault = next(
                why for needed, why in self.conditions.items() if not evaluate(Indicator(needed), inputs)
            )
            raise DataError(f"record {', '.join(map(str, record))}: {fault}" if record else fault)
        return value

    def each(self, data: Any) -> Any:
        """A float for one record, and an array for a batch."""
        columns = self.primary.columns(data)
        if columns[0].ndim == 1:
            return self.at(self.primary.add_columns(self.primary.empty, columns))
        values = np.full(columns[0].shape[:-1], np.nan)
        records = [tuple(record) for record in np.argwhere(np.isnan(values)).tolist()]
        exact = self.primary.exact
        states = (exact.add(exact.empty, [c[record] for c in columns], (*record, 0)) for record in records)
        for record, (state, value) in zip(records, self._values(states), strict=True):
            values[record] = self.at(state, record) if math.isnan(value) else value
        return values

    def running(self, data: Any, start: State) -> Array:
        """The value after every row that follows `start`: NaN wherever a condition fails."""
        columns = self.primary.columns(data)
        values = np.full(columns[0].shape, np.nan)
        for record in np.ndindex(values.shape[:-1]):
            states = self.primary.exact.running(start, [column[record] for column in columns], (*record, 0))
            values[record] = [value for _, value in self._values(states)]
        return values

    def _value(self, state: State) -> float:
        inputs = {**self.primary.values, **state.values}
        if self.defined != 1 and not evaluate(self.defined, inputs):
            return math.nan
        return float(evaluate(self.formula, inputs, self.tolerance))

    def _values(self, states: Iterable[State]) -> Iterable[tuple[State, float]]:
        states = iter(states)
        while chunk := list(islice(states, _TOGETHER)):
            values = np.full(len(chunk), np.nan)
            if self.formula.has(LogIntegral):
                values = self.attempt(
                    {key: np.array([state.values[key] for state in chunk]) for key in self.primary.statistics}
                )
            for state, value in zip(chunk, values.tolist(), strict=True):
                yield state, self._value(state) if math.isnan(value) else value

    def attempt(self, statistics: Mapping[sp.Symbol, Any]) -> Array:
        """The float64 stage for flat arrays of statistics: NaN where it cannot vouch for the value."""
        size = np.shape(next(iter(statistics.values())))[-1]
        defined = np.broadcast_to(attempt(self.defined, {**self.primary.values, **statistics}) == 1, size)
        kept = {
            key: tuple(part[defined] for part in array) if isinstance(array, tuple) else array[defined]
            for key, array in statistics.items()
        }
        values = np.full(size, np.nan)
        values[defined] = attempt(self.formula, {**self.primary.values, **kept}, self.tolerance)
        return values
