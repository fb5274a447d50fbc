"""The primary processor of the 1968 report's Fig. 1: data in, statistics out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from birdsall.derive.errors import DataError
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domains
from birdsall.numeric.primary.columns import Array, align, read_columns
from birdsall.numeric.primary.exact import ExactSums
from birdsall.numeric.primary.state import State


class Primary:
    """Validates rows and adds them to a state. `values` holds numbers for the constants in the terms."""

    def __init__(
        self, statistics: Sequence[Statistic], rows: Domains, values: Mapping[sp.Symbol, float]
    ) -> None:
        self.statistics, self.rows, self.values = tuple(statistics), rows, values
        self.names = tuple(symbol.name for symbol in rows)
        self.exact = ExactSums(statistics, rows, values)
        self.empty = self.exact.empty

    def __reduce__(self) -> tuple[Any, ...]:
        return Primary, (self.statistics, dict(self.rows), dict(self.values))

    def columns(self, data: Any) -> list[Array]:
        """The data as arrays of one shape, in the order of `rows`. The last axis is time."""
        return align(read_columns(data, self.names))

    def add(self, state: State, data: Any) -> State:
        """The state after one more record, or one more row."""
        columns = self.columns(data)
        if columns[0].ndim > 1:
            raise DataError(f"one record has one axis, but these data have the shape {columns[0].shape}")
        return self.add_columns(state, columns)

    def add_columns(self, state: State, columns: Sequence[Array]) -> State:
        return self.exact.add(state, columns)
