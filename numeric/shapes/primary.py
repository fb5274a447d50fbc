"""The primary processor for rows that hold vectors, matrices or indices into them."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp
from flint import acb_mat, arb, arb_mat

from birdsall.derive.errors import DataError, ModelError
from birdsall.derive.language.model import check_values
from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domain, Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import ArrayDomain, as_symbols
from birdsall.derive.shapes.values import sizes_in
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.primary import partitioned
from birdsall.numeric.primary.columns import RowError, select_columns
from birdsall.numeric.primary.exact import TERM_BITS
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.state import COMBINE, SUM_BITS, State
from birdsall.numeric.primary.support import checked_doubles, limits_of
from birdsall.numeric.shapes.rows import Rows, checked_arrays, read_rows, sizes_shown
from birdsall.numeric.shapes.sums.products import outer_plans, outer_sums
from birdsall.numeric.shapes.walk import InBalls

_COUNT = Statistic("rows", sp.S.One)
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
        self._missing = {
            size for domain in rows.values() for size in domain.shape if size.is_Symbol
        } - values.keys()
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
        plain = [
            s for s in statistics if not nodes.has_arrays(s.term) and s.term != 1 and s not in self._outer
        ]
        self._scalars = Primary([_COUNT, *plain], scalars, self._numbers) if plain and scalars else None
        # The Gram matrix shows whether these are finite, so they need no pass of their own.
        summed = {base for plan in self._outer.values() for _, base in (plan.left, plan.right)}
        self._trusted = {s for s in summed & rows.keys() if _is_free(rows[s])}
        self.empty = State({item: self._nothing(item) for item in statistics})

    def __reduce__(self) -> tuple[Any, ...]:
        return ArrayPrimary, (self.statistics, dict(self.rows), dict(self.values), dict(self.constants))

    def _nothing(self, item: Statistic) -> Any:
        if item.is_commutative:
            return State.empty([item]).values[item]
        return (acb_mat if nodes.is_complex(item) else arb_mat)(
            *InBalls(self.values).size(*nodes.shape_of(item))
        )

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
            check_values(
                {symbol: values[symbol] for symbol in self.constants if symbol in values}, self.constants
            )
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
        return self.add_rows(
            state, columns if leading else {symbol: a[None] for symbol, a in columns.items()}
        )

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
        count, state = len(next(iter(columns.values()))), state if state.count else self.empty
        sizes = InBalls(self.values).size(
            *(size for item in self._outer if not item.is_commutative for size in nodes.shape_of(item))
        )
        viewed = all(a.dtype == float for a in columns.values()) and self._trusted == {
            s for s in columns if not s.is_commutative
        }
        viewed &= all(
            side[1] in columns and side[0] == 1 or side[1] == 1
            for plan in self._outer.values()
            for side in (plan.left, plan.right)
        )
        step = (_VIEWED if viewed else _COPIED) // max(
            [1, *sizes, *(a[:1].size for a in columns.values())]
        ) + 1
        for start in range(0, count, step):
            try:
                state = state.merge(
                    self._state_of({symbol: a[start : start + step] for symbol, a in columns.items()})
                )
            except RowError as error:
                raise RowError(error.column, (start + error.row,), error.problem) from None
        return state

    def checked(self, columns: Rows, trust: bool = False) -> Rows:
        """One record's columns as doubles, or a RowError for a row that the model does not accept."""
        if self._limits:
            checked_doubles(self._limits, self._numbers, [columns[each.symbol] for each in self._limits])
        trusted = {s for s in self._trusted if trust and columns[s].dtype.kind in "fc"}
        return checked_arrays(columns, self.rows, self.values, trusted)

    def _state_of(self, columns: Rows) -> State:
        doubles = self.checked(columns, trust=True)
        count = len(next(iter(doubles.values())))
        sums: dict[Statistic, Any] = {item: arb(count) for item in self.statistics if item.term == 1}
        if (products := outer_sums(self._outer, doubles, self.values)) is None:
            self.checked(columns)
        sums |= products or {}
        if self._scalars:
            own = self._scalars
            sums |= own.add(own.empty, {symbol.name: doubles[symbol] for symbol in own.rows}).values
        for item in self.statistics:
            if item not in sums:
                total = self._by_entries(item.term, doubles)
                sums[item] = self._by_rows(item, doubles, count) if total is None else total
        return State({item: sums[item] for item in self.statistics})

    def _by_entries(self, term: sp.Expr, columns: Rows) -> arb_mat | None:
        """A function of each entry of the row, such as ln x or ln x!, by one scalar pass for each entry."""
        if not isinstance(term, nodes.Each):
            return None
        formula, domains, back = as_symbols(term.args[0], self.rows)
        if any(
            not isinstance(node, nodes.Entry) or node.args[0] not in columns or nodes.is_complex(node.args[0])
            for node in back.values()
        ):
            return None
        item, shape = Statistic("entries", formula), InBalls(self.values).size(*term.args[1:])
        primary = Primary([_COUNT, item], domains, self._numbers)
        arrays = {
            symbol.name: columns[node.args[0]].reshape(-1, math.prod(shape)) for symbol, node in back.items()
        }
        scalars = {symbol.name: columns[symbol] for symbol in domains if symbol not in back}
        records = (
            scalars | {name: a[:, place] for name, a in arrays.items()} for place in range(math.prod(shape))
        )
        return arb_mat(*shape, [primary.add(primary.empty, record).values[item] for record in records])

    def _by_rows(self, item: Statistic, columns: Rows, count: int) -> Any:
        total, walk = self.empty.values[item], InBalls(self.values, frozenset(columns))
        for row in range(count):
            walk.move_to({**self.values, **{symbol: a[row] for symbol, a in columns.items()}})
            with precision(TERM_BITS):
                term = walk.value(item.term)
            if not all(ball.is_finite() for ball in ([term] if item.is_commutative else term.entries())):
                column = next(symbol.name for symbol in columns if item.term.has(symbol))
                raise RowError(column, (row,), f"the density's term {item.term} has no value here")
            with precision(SUM_BITS):
                total = COMBINE[item.reduction](total, term)
        return total


def _is_free(domain: Domain) -> bool:
    return (
        isinstance(domain, ArrayDomain)
        and domain.kind != "positive_definite"
        and domain.entries == Domain(-sp.oo, sp.oo)
    )


def primary_for(
    statistics: Sequence[Statistic],
    rows: Domains,
    values: Mapping[sp.Symbol, Any],
    constants: Domains | None = None,
) -> Any:
    """The processor that suits the statistics: Primary if all is scalar, and else ArrayPrimary."""
    if any(map(nodes.has_arrays, (*rows, *(constants or ()), *(item.term for item in statistics)))):
        return ArrayPrimary(statistics, rows, values, constants or {})
    return Primary(
        statistics, rows, {symbol: value for symbol, value in values.items() if symbol.is_commutative}
    )
