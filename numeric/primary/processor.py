"""The primary processor of the 1968 report's Fig. 1: data in, statistics out."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import sympy as sp

from birdsall.derive.errors import DataError
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.derive.records import Domains
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.enclosures import is_infinite
from birdsall.numeric.formulas.evaluate import enclose
from birdsall.numeric.primary.columns import Array, align, read_columns
from birdsall.numeric.primary.exact import ExactSums
from birdsall.numeric.primary.ledger import Ledger, ledger_of
from birdsall.numeric.primary.one_row import one_row_adder
from birdsall.numeric.primary.partitioned import is_partitioned, partitioned_state
from birdsall.numeric.primary.state import SUM_BITS, State
from birdsall.numeric.shapes.rows import with_category_numbers

_PROBED = 1e-12  # the share of the probe that the errors of a state may take up
_LONGEST = 10**12  # rows that a state should be able to grow to


class Primary:
    """Validates rows and adds them to a state. `values` holds numbers for the constants in the terms.

    A job goes to the kernels or to Arb by its size, unless `compiled` says which. `probe` is the formula
    that the state is kept for: if the kernels' errors show in it, the rows are added again in Arb.
    """

    def __init__(
        self,
        statistics: Sequence[Statistic],
        rows: Domains,
        values: Mapping[sp.Symbol, float],
        compiled: bool | None = None,
        probe: sp.Expr = sp.S.Zero,
    ) -> None:
        self.statistics, self.rows, self.values, self.compiled = tuple(statistics), rows, values, compiled
        self.probe = probe
        self.names = tuple(symbol.name for symbol in rows)
        self.exact = ExactSums(statistics, rows, values)
        self.empty = self.exact.empty

    def __reduce__(self) -> tuple[Any, ...]:
        return Primary, (self.statistics, dict(self.rows), dict(self.values), self.compiled, self.probe)

    @cached_property
    def _add_one(self) -> Callable[[State, Any], State | None]:
        return one_row_adder(self.exact)

    def columns(self, data: Any) -> list[Array]:
        """The data as arrays of one shape, in the order of `rows`. The last axis is time."""
        return align(read_columns(with_category_numbers(data, self.rows), self.names))

    def add(self, state: State, data: Any) -> State:
        """The state after one more record, or one more row."""
        if after := self._add_one(state, data):
            return after
        if is_partitioned(data):
            return state.merge(partitioned_state(self, data))
        columns = self.columns(data)
        if columns[0].ndim > 1:
            raise DataError(f"one record has one axis, but these data have the shape {columns[0].shape}")
        if not self.compiles(ledger_of(self.statistics), len(columns[0])):
            return self.exact.add(state, columns)
        from birdsall.numeric.compiled.kernel.plan import FULL
        from birdsall.numeric.compiled.record import record_state

        # The state outlives its rows, and cannot know what will be asked of it, so it gets the finest pass.
        added = record_state(self.exact, columns, FULL)
        return state.merge(added) if self._is_enough(added) else self.exact.add(state, columns)

    def _is_enough(self, state: State) -> bool:
        if self.probe.has(LogIntegral) or not self.probe.free_symbols <= {*self.values, *state.values}:
            return True
        if all(total.is_exact() for total in state.values.values()):
            return True
        # Many more rows like these would swamp the prior, which may be all that hides the errors now.
        copies = _LONGEST // state.count + 1
        with precision(SUM_BITS):
            grown = {key: ball * copies for key, ball in state.values.items() if key.reduction == "sum"}
        return self._is_sharp(state.values, _PROBED) and self._is_sharp(
            {**state.values, **grown}, 10 * _PROBED
        )

    def _is_sharp(self, statistics: Mapping[Statistic, Any], share: float) -> bool:
        ball = enclose(self.probe, {**self.values, **statistics}, share)
        return is_infinite(ball) or float(ball.rad()) <= share * max(1.0, abs(float(ball))) < math.inf

    def compiles(self, ledger: Ledger, rows: int, results: int = 0) -> bool:
        """Whether a job of this size goes to the kernels. Only then is numba imported."""
        wanted = ledger.worth_compiling(rows, results) if self.compiled is None else self.compiled
        return wanted and rows > 0 and self.can_compile

    @cached_property
    def can_compile(self) -> bool:
        """Whether the kernels have every function that the terms use."""
        from birdsall.numeric.compiled.calls import can_compile

        return can_compile(self.exact)
