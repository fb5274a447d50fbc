"""The statistics that no Gram matrix holds: scalars, functions of single entries, and any other term."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy as sp
from flint import arb, arb_mat

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.domains import as_symbols
from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.formulas.evaluate import Inputs
from birdsall.numeric.primary.columns import RowError
from birdsall.numeric.primary.exact import TERM_BITS
from birdsall.numeric.primary.processor import Primary
from birdsall.numeric.primary.state import COMBINE, SUM_BITS
from birdsall.numeric.shapes.formulas.in_balls import InBalls
from birdsall.numeric.shapes.formulas.walk import lengths
from birdsall.numeric.shapes.rows import Rows, count_of, part_of


def scalar_sums(
    statistics: Sequence[Statistic], rows: Domains, numbers: Inputs
) -> Callable[[Rows], Mapping[Statistic, arb]]:
    """A function from columns to these statistics, by the scalar processor."""
    primary = Primary([Statistic("rows", sp.S.One), *statistics], rows, numbers)
    return lambda columns: primary.add(primary.empty, {s.name: columns[s] for s in rows}).values


def by_entries(term: sp.Expr, columns: Rows, rows: Domains, numbers: Inputs) -> arb_mat | None:
    """A function of each entry of the row, such as ln x or ln x!, by one scalar pass for each entry."""
    if not isinstance(term, nodes.Each):
        return None
    formula, domains, back = as_symbols(term.args[0], rows)
    for node in back.values():
        if not isinstance(node, nodes.Entry) or node.args[0] not in columns or nodes.is_complex(node.args[0]):
            return None
    item, shape = Statistic("entries", formula), lengths(term.args[1:], numbers)
    summed, size = scalar_sums([item], domains, numbers), math.prod(shape)
    arrays = {symbol: columns[node.args[0]].reshape(-1, size).T for symbol, node in back.items()}
    return arb_mat(*shape, [summed(columns | part_of(arrays, place))[item] for place in range(size)])


def by_rows(item: Statistic, columns: Rows, values: Inputs, total: Any) -> Any:
    """`total` and the term of each row, one at a time in Arb."""
    walk = InBalls(values, frozenset(columns))
    for row in range(count_of(columns)):
        walk.move_to({**values, **part_of(columns, row)})
        with precision(TERM_BITS):
            term = walk.value(item.term)
        if not all(ball.is_finite() for ball in ([term] if item.is_commutative else term.entries())):
            column = next(symbol.name for symbol in columns if item.term.has(symbol))
            raise RowError(column, (row,), f"the density's term {item.term} has no value here")
        with precision(SUM_BITS):
            total = COMBINE[item.reduction](total, term)
    return total
