"""Statistics in ball arithmetic, one row at a time. Small jobs come here, and what the kernels reject."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

import sympy as sp
from flint import arb

from birdsall.derive.errors import ModelError
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domains
from birdsall.numeric.formulas.balls import ball_function, precision
from birdsall.numeric.primary.columns import Array, RowError
from birdsall.numeric.primary.state import COMBINE, SUM_BITS, State
from birdsall.numeric.primary.support import checked_doubles, limits_of

TERM_BITS = 256
_NARROW = 128  # a term with fewer good bits, relative or absolute, is computed again
_NARROW_RADIUS = arb(2) ** -_NARROW
_CHUNK, _CHECKED = 2**12, 2**16  # rows at a time, as balls and as doubles


def is_narrow(term: arb) -> bool:
    """A tiny term needs its own digits too, since the prior's scale may be as tiny."""
    return bool(term.is_exact() or (term.rel_accuracy_bits() >= _NARROW and term.rad() < _NARROW_RADIUS))


class ExactSums:
    """Adds rows to a state in Arb. `place` always says where the given rows start in the caller's data."""

    def __init__(
        self, statistics: Sequence[Statistic], rows: Domains, values: Mapping[sp.Symbol, float]
    ) -> None:
        self.statistics = tuple(statistics)
        formulas = [*(statistic.term for statistic in statistics), *rows.values()]
        needed = sorted(set().union(*(each.free_symbols for each in formulas)) - rows.keys(), key=str)
        if missing := [symbol.name for symbol in needed if symbol not in values]:
            raise ModelError(f"no value is given for {', '.join(missing)}: add it under `values`")
        self.values = {symbol: values[symbol] for symbol in needed}
        self.limits = limits_of(rows, self.values)
        self.empty = State.empty(statistics)
        self._constants = tuple(arb(value) for value in self.values.values())
        self._terms = ball_function(tuple(each.term for each in statistics), (*self.values, *rows))
        self._combiners = tuple(COMBINE[statistic.reduction] for statistic in statistics)

    def add(self, state: State, columns: Sequence[Array], place: Sequence[int] = (0,)) -> State:
        """The state after these rows."""
        totals = [state.values[statistic] for statistic in self.statistics]
        for chunk in self._chunks(columns, place):
            with precision(SUM_BITS):
                for index, terms in enumerate(zip(*chunk, strict=True)):
                    combine, total = self._combiners[index], totals[index]
                    for term in terms:
                        total = combine(total, term)
                    totals[index] = total
        return State(dict(zip(self.statistics, totals, strict=True)))

    def running(self, state: State, columns: Sequence[Array], place: Sequence[int] = (0,)) -> Iterator[State]:
        """The state after each of these rows."""
        for chunk in self._chunks(columns, place):
            for terms in chunk:
                state = state.merge(State(dict(zip(self.statistics, terms, strict=True))))
                yield state

    def validate(self, columns: Sequence[Array], place: Callable[[int, int], Sequence[int]]) -> None:
        """Raise for the first invalid row of (record, step) columns. `place` finds it in the caller's data."""
        records, length = columns[0].shape
        height = max(1, _CHECKED // length)
        for top in range(0, records, height):
            for left in range(0, length, _CHECKED):
                try:
                    part = [column[top : top + height, left : left + _CHECKED] for column in columns]
                    checked_doubles(self.limits, self.values, part)
                except RowError as error:
                    found = place(top + error.record[0], left + error.row)
                    raise RowError(error.column, found, error.problem) from None

    def _chunks(self, columns: Sequence[Array], place: Sequence[int]) -> Iterator[list[Sequence[arb]]]:
        """The terms of each row, a few thousand rows at a time."""
        for start in range(0, len(columns[0]), _CHUNK):
            try:
                chunk = [column[start : start + _CHUNK] for column in columns]
                doubles = checked_doubles(self.limits, self.values, chunk)
                rows = list(zip(*(column.tolist() for column in doubles), strict=True))
                with precision(TERM_BITS):
                    terms = [self._narrow_terms(row, index) for index, row in enumerate(rows)]
            except RowError as error:
                *record, first = place
                raise RowError(error.column, (*record, first + start + error.row), error.problem) from None
            yield terms

    def _narrow_terms(self, row: Sequence[float], index: int) -> Sequence[arb]:
        terms: Sequence[arb] = self._terms(*self._constants, *map(arb, row))
        if all(map(is_narrow, terms)):
            return terms
        with precision(SUM_BITS):
            terms = self._terms(*self._constants, *map(arb, row))
        for statistic, term in zip(self.statistics, terms, strict=True):
            if not term.is_exact() and not term.is_finite():
                used = [each.symbol in statistic.term.free_symbols for each in self.limits]
                column = used.index(True) if any(used) else 0
                problem = f"the density's term {statistic.term} has no value at {row[column]}"
                raise RowError(self.limits[column].symbol.name, (index,), problem)
        return terms
