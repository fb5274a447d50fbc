"""A formula in array statistics, for each record of a batch or after every row."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy.logic.boolalg import Boolean

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import Statistic
from birdsall.derive.shapes.nodes import shape_of
from birdsall.numeric.primary.columns import RowError
from birdsall.numeric.primary.partitioned import is_partitioned
from birdsall.numeric.primary.readout import Readout
from birdsall.numeric.primary.state import State
from birdsall.numeric.shapes.formulas.evaluate import CELLS, attempt_arrays
from birdsall.numeric.shapes.formulas.in_doubles import InDoubles
from birdsall.numeric.shapes.formulas.matrices import UNIT, UP, Bounded
from birdsall.numeric.shapes.formulas.walk import lengths
from birdsall.numeric.shapes.primary import ArrayPrimary
from birdsall.numeric.shapes.rows import Rows, part_of, read_rows

LONGEST = 1024  # rows that are summed in plain doubles; the bound grows with their number
STRETCH = 128  # rows of a running value between two exact states
_EXTREMES = {"max": np.maximum, "min": np.minimum}


class ArrayReadout(Readout):
    """Short stretches are summed in doubles with a bound. What it rejects is done again from exact sums."""

    primary: ArrayPrimary  # type: ignore[assignment]

    def __init__(
        self,
        primary: ArrayPrimary,
        formula: sp.Expr,
        conditions: Mapping[Boolean, str],
        tolerance: float,
        increment: sp.Expr | None = None,
    ) -> None:
        """`increment` is what one more row adds to the formula, in the statistics before it."""
        super().__init__(primary, formula, conditions, tolerance)  # type: ignore[arg-type]
        self.increment = increment

    def _sized(self, state: State, data: Any) -> ArrayReadout:
        if (primary := self.primary.sized(state, data)) is self.primary:
            return self
        return ArrayReadout(primary, self.formula, self.conditions, self.tolerance, self.increment)

    def each(self, data: Any) -> Any:
        if is_partitioned(data):
            return self.at(self.primary.add(self.primary.empty, data))
        if (sized := self._sized(self.primary.empty, data)) is not self:
            return sized.each(data)
        columns, leading = read_rows(data, self.primary.rows, self.primary.values)
        if len(leading) <= 1:
            return self.at(self.primary.add(self.primary.empty, {s.name: a for s, a in columns.items()}))
        records = self._records(columns, leading)
        values = np.full(math.prod(leading[:-1]), np.nan)
        if 0 < leading[-1] <= LONGEST and (step := self._rows_at_once // leading[-1]):
            for start in range(0, len(values), step):
                terms = self._terms(part_of(records, slice(start, start + step)))
                values[start : start + step] = self._in_doubles({s: _reduced(s, t) for s, t in terms.items()})
        for index in np.flatnonzero(np.isnan(values)):
            state = self.primary.add_rows(self.primary.empty, part_of(records, index))
            values[index] = self.at(state, [int(i) for i in np.unravel_index(index, leading[:-1])])
        return values.reshape(leading[:-1])

    def running(self, data: Any, start: State) -> NDArray[Any]:
        if (sized := self._sized(start, data)) is not self:
            return sized.running(data, start)
        columns, leading = read_rows(data, self.primary.rows, self.primary.values)
        records, length = self._records(columns, leading), leading[-1] if leading else 1
        values, step = np.empty((math.prod(leading[:-1]), length)), min(STRETCH, self._rows_at_once)
        for index, row in enumerate(values):
            state = start if start.count else self.primary.empty
            for first in range(0, length, step):
                stretch = part_of(records, (index, slice(first, first + step)))
                state = self._along(state, stretch, row[first : first + step])
        return values.reshape(leading or (1,))

    def _along(self, state: State, stretch: Rows, values: NDArray[Any]) -> State:
        """Fill in the value after each row, and return the state after the last."""
        walk, terms = InDoubles(state.values), self._terms(part_of(stretch, np.newaxis))
        with np.errstate(all="ignore"):
            sums = {item: _running(item, walk.value(item), term) for item, term in terms.items()}
        values[:] = self._in_doubles({item: each.mapped(lambda a: a[1:]) for item, each in sums.items()})
        if np.isnan(values).any() and self.increment is not None:
            before = {item: each.mapped(lambda a: a[:-1]) for item, each in sums.items()}
            values[:] = np.where(np.isnan(values), self._by_increments(state, {**before, **stretch}), values)
        done = 0
        for stop in (*(np.flatnonzero(np.isnan(values)) + 1), len(values)):
            state, done = self.primary.add_rows(state, part_of(stretch, slice(done, stop))), stop
            if np.isnan(values[stop - 1]):
                values[stop - 1] = self.value(state)
        return state

    def _by_increments(self, state: State, rows: Mapping[sp.Symbol, Any]) -> Any:
        """The exact value at the start, plus what each row adds (Eq. 7). The large terms never appear."""
        finer = ArrayReadout(self.primary, self.formula, self.conditions, self.tolerance / 100)
        try:
            start = finer.value(state)
        except AccuracyError:
            return np.nan
        if not math.isfinite(start):
            return np.nan
        each = self.tolerance * max(1, abs(start)) / (2 * STRETCH)
        steps = attempt_arrays(self.increment, {**self.primary.values, **rows}, each, 1.0)
        values = start + np.cumsum(steps)
        of_steps = each * np.maximum(1, abs(steps)) + 2 * UNIT * (abs(values) + abs(start))
        errors = self.tolerance / 50 * max(1, abs(start)) + np.cumsum(of_steps)
        return np.where(errors <= self.tolerance * np.maximum(1, abs(values) - errors), values, np.nan)

    @property
    def _rows_at_once(self) -> int:
        arrays = (item for item in self.primary.statistics if not item.is_commutative)
        sizes = (math.prod(lengths(shape_of(item), self.primary.values)) for item in arrays)
        return max(1, CELLS // max([16, *sizes]))

    def _records(self, columns: Rows, leading: tuple[int, ...]) -> Rows:
        """The checked columns, with one axis for the records and one for the rows."""
        leading, axes = leading or (1,), len(leading)
        flat = {s: a.reshape(math.prod(leading), *a.shape[axes:]) for s, a in columns.items()}
        try:
            flat = self.primary.checked(flat)
        except RowError as error:
            raise RowError(error.column, np.unravel_index(error.row, leading), error.problem) from None
        return {s: a.reshape(math.prod(leading[:-1]), leading[-1], *a.shape[1:]) for s, a in flat.items()}

    def _terms(self, records: Rows) -> dict[Statistic, Bounded]:
        """Each statistic's term, by record and row."""
        walk, leading = InDoubles({**self.primary.values, **records}), next(iter(records.values())).shape[:2]

        def spread(item: Statistic) -> Bounded:
            term = walk.value(item.term)
            shape = leading + (() if item.is_commutative else term.value.shape[-2:])
            return Bounded(np.broadcast_to(term.value, shape), np.broadcast_to(term.error, shape))

        with np.errstate(all="ignore"):
            return {item: spread(item) for item in self.primary.statistics}

    def _in_doubles(self, statistics: Mapping[sp.Symbol, Bounded]) -> NDArray[Any]:
        """NaN where the bound is too wide, or where the conditions are not shown to hold."""
        inputs = {**self.primary.values, **statistics}
        values = attempt_arrays(self.formula, inputs, self.tolerance, 1.0)
        if self.defined == 1:
            return values
        return np.where(attempt_arrays(self.defined, inputs, 0.1, 1.0) == 1, values, np.nan)


def _reduced(item: Statistic, terms: Bounded) -> Bounded:
    if item.term == 1:
        return Bounded.exact(terms.value.sum(1))
    if item.reduction == "sum":
        return terms.summed(1)
    return Bounded(_EXTREMES[item.reduction].reduce(terms.value, 1), terms.error.max(1))


def _running(item: Statistic, start: Bounded, terms: Bounded) -> Bounded:
    """The statistic before the first row, and after each."""
    value, error = (np.insert(part[0], 0, 0, 0) for part in (terms.value, terms.error))
    if item.reduction != "sum":
        value[0] = start.value
        extremes = _EXTREMES[item.reduction].accumulate(value)
        return Bounded(extremes, start.error + np.maximum.accumulate(error))
    sums = np.cumsum(value, 0)
    if item.term == 1 and start.value < 2**52:
        return Bounded.exact(start.value + sums)
    return start + Bounded(sums, np.cumsum(error + UNIT * abs(sums), 0) * UP)
