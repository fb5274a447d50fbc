"""The primary processor for rows that hold vectors, matrices or indices into them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp
from flint import acb_mat, arb, arb_mat

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.model import check_values
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import REAL, Domain, Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import ArrayDomain
from birdsall.derive.shapes.values import sizes_in
from birdsall.numeric.primary import partitioned
from birdsall.numeric.primary.columns import RowError, select_columns
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.state import State
from birdsall.numeric.primary.support import checked_doubles, limits_of
from birdsall.numeric.shapes.formulas.walk import lengths
from birdsall.numeric.shapes.rows import Rows, checked_arrays, count_of, part_of, read_rows, sizes_shown
from birdsall.numeric.shapes.sums.products import outer_plans, outer_sums
from birdsall.numeric.shapes.sums.terms import by_entries, by_rows, scalar_sums

_COPIED, _VIEWED = 2**22, 2**27  # entries at a time, where the rows must be converted and where they need not


class ArrayPrimary:
    """Sums of outer products are blocks of a Gram matrix, and what is scalar goes to the scalar processor.

    Any other term is computed row by row in Arb. A dimension with no value is taken from the data, and the
    values are then held to the domains of the `constants`.
    """

    def __init__(
        self,
        statistics: Sequence[Statistic],
        rows: Domains,
        values: Mapping[sp.Symbol, Any],
        constants: Domains,
    ) -> None:
        self.statistics, self.rows, self.values, self.constants = tuple(statistics), rows, values, constants
        sizes = {size for domain in rows.values() for size in domain.shape if size.is_Symbol}
        self._missing = sizes - values.keys()
        self._sized: dict[frozenset[Any], ArrayPrimary] = {}
        self.empty = State.empty(statistics)
        if not self._missing:
            self._prepare()

    def _prepare(self) -> None:
        statistics, rows, values = self.statistics, self.rows, self.values
        self._numbers = {symbol: value for symbol, value in values.items() if symbol.is_commutative}
        scalars = {symbol: domain for symbol, domain in rows.items() if symbol.is_commutative}
        self._limits = limits_of(scalars, self._numbers)
        self._outer = outer_plans(statistics, rows)
        plain = [s for s in statistics if not (nodes.has_arrays(s.term) or s.term == 1 or s in self._outer)]
        self._scalars = scalar_sums(plain, scalars, self._numbers) if plain and scalars else None
        # The Gram matrix shows whether these are finite, so they need no pass of their own.
        summed = {base for plan in self._outer.values() for _, base in (plan.left, plan.right)}
        self._trusted = {s for s in summed & rows.keys() if _is_free(rows[s])}
        self.empty = State({item: self._nothing(item) for item in statistics})

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayPrimary, (self.statistics, dict(self.rows), dict(self.values), dict(self.constants))

    def _nothing(self, item: Statistic) -> Any:
        if item.is_commutative:
            return State.empty([item]).values[item]
        kind = acb_mat if nodes.is_complex(item) else arb_mat
        return kind(*lengths(nodes.shape_of(item), self.values))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(symbol.name for symbol in self.rows)

    def sized(self, state: State, data: Any) -> ArrayPrimary:
        """This processor with every dimension known, from the rows so far or else from the new ones."""
        if not self._missing:
            return self
        sizes = sizes_in({**self.values, **state.values})
        sizes |= sizes_shown(data, self.rows, sizes)
        if unknown := sorted(map(str, self._missing - sizes.keys())):
            raise ModelError(f"there are no rows to show {', '.join(unknown)}: add it under `values`")
        if (key := frozenset(sizes.items())) not in self._sized:
            values = {**self.values, **{size: float(number) for size, number in sizes.items()}}
            check_values({s: values[s] for s in self.constants if s in values}, self.constants)
            self._sized[key] = ArrayPrimary(self.statistics, self.rows, values, self.constants)
        return self._sized[key]

    def add(self, state: State, data: Any) -> State:
        """The state after one more record, or one more row."""
        if partitioned.is_partitioned(data):
            return state.merge(self._partitioned(data))
        if self._missing:
            return self.sized(state, data).add(state, data)
        columns, leading = read_rows(data, self.rows, self.values)
        if len(leading) > 1:
            raise DataError(
                f"one record has one axis of rows, but these data have the leading axes {leading}"
            )
        return self.add_rows(state, columns if leading else part_of(columns, np.newaxis))

    def _partitioned(self, data: Any) -> State:
        """One record in Dask's collections, cut along the rows only."""
        import dask.array as da

        if hasattr(data, "columns"):
            return partitioned.partitioned_state(self, data)  # type: ignore[arg-type]
        columns = {name: da.asarray(column) for name, column in select_columns(data, self.names).items()}
        first = max(columns.values(), key=lambda array: array.npartitions)
        blocks = {}
        for (name, array), domain in zip(columns.items(), self.rows.values(), strict=True):
            if array.ndim != 1 + len(domain.shape) or array.shape[0] != first.shape[0]:
                raise DataError(
                    f"with Dask, each column holds one record of a known length, but {name} has the shape {array.shape}"
                )
            blocks[name] = array.rechunk((first.chunks[0], *array.shape[1:])).to_delayed().ravel()
        parts = [dict(zip(blocks, block, strict=True)) for block in zip(*blocks.values(), strict=True)]
        return partitioned.state_of_parts(self, parts)

    def add_rows(self, state: State, columns: Rows) -> State:
        state, step = state if state.count else self.empty, self._rows_at_once(columns)
        for start in range(0, count_of(columns), step):
            try:
                state = state.merge(self._state_of(part_of(columns, slice(start, start + step))))
            except RowError as error:
                raise error.moved((start,)) from None
        return state

    def _rows_at_once(self, columns: Rows) -> int:
        """Far more if the Gram matrix reads the columns where they lie, with no copy, check or weight."""
        sides = [side for plan in self._outer.values() for side in (plan.left, plan.right)]
        in_place = (
            all(array.dtype == float for array in columns.values())
            and self._trusted == {symbol for symbol in columns if not symbol.is_commutative}
            and all(base == 1 or (base in columns and weight == 1) for weight, base in sides)
        )
        sizes = (size for item in self._outer if not item.is_commutative for size in nodes.shape_of(item))
        widest = max([1, *lengths(sizes, self.values), *(array[:1].size for array in columns.values())])
        return (_VIEWED if in_place else _COPIED) // widest + 1

    def checked(self, columns: Rows, trust: bool = False) -> Rows:
        """One record's columns as doubles, or a RowError for a row that the model does not accept."""
        if self._limits:
            checked_doubles(self._limits, self._numbers, [columns[each.symbol] for each in self._limits])
        trusted = {s for s in self._trusted if trust and columns[s].dtype.kind in "fc"}
        return checked_arrays(columns, self.rows, self.values, trusted)

    def _state_of(self, columns: Rows) -> State:
        doubles = self.checked(columns, trust=True)
        sums: dict[Statistic, Any] = {
            item: arb(count_of(doubles)) for item in self.statistics if item.term == 1
        }
        if (products := outer_sums(self._outer, doubles, self.values)) is None:
            self.checked(columns)  # if that finds no fault, a product overflowed, and Arb takes over
        sums |= products or {}
        sums |= self._scalars(doubles) if self._scalars else {}
        for item in self.statistics:
            if item not in sums:
                total = by_entries(item.term, doubles, self.rows, self._numbers)
                sums[item] = (
                    by_rows(item, doubles, self.values, self._nothing(item)) if total is None else total
                )
        return State({item: sums[item] for item in self.statistics})


def _is_free(domain: Domain) -> bool:
    return isinstance(domain, ArrayDomain) and domain.kind != "positive_definite" and domain.entries == REAL


def primary_for(
    statistics: Sequence[Statistic],
    rows: Domains,
    values: Mapping[sp.Symbol, Any],
    constants: Domains | None = None,
) -> Any:
    """The processor that suits the statistics: Primary if all is scalar, and else ArrayPrimary."""
    if any(map(nodes.has_arrays, (*rows, *(constants or ()), *(item.term for item in statistics)))):
        return ArrayPrimary(statistics, rows, values, constants or {})
    return Primary(statistics, rows, {s: value for s, value in values.items() if s.is_commutative})
