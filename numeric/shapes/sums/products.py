"""Statistics of the form sum of weight * u vᵀ, all of which are blocks of one Gram matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import acb_mat, arb, arb_mat

from birdsall.derive.nodes import Statistic
from birdsall.derive.records import Domains
from birdsall.derive.shapes import nodes
from birdsall.derive.shapes.words import Letter, words
from birdsall.numeric.formulas.balls import ball_function, precision
from birdsall.numeric.formulas.evaluate import Inputs
from birdsall.numeric.primary.state import SUM_BITS
from birdsall.numeric.shapes.formulas.arb_matrices import Balls, cells, from_cells, from_doubles
from birdsall.numeric.shapes.formulas.matrices import TINY, UNIT
from birdsall.numeric.shapes.formulas.walk import lengths
from birdsall.numeric.shapes.rows import Rows, count_of
from birdsall.numeric.shapes.sums.gram import Doubles, gram

Side = tuple[sp.Expr, sp.Expr]  # a scalar weight, and a column, a unit vector or 1


@dataclass(frozen=True)
class Outer:
    """The term (weight * left) rightᵀ, where either factor may be conjugated."""

    left: Side
    right: Side
    conjugated: tuple[bool, bool]


class Feature(NamedTuple):
    """One side's value in each row: the sum of `parts`, to within `error` if that is not exact."""

    parts: list[Doubles]
    error: Doubles | None = None


def _as_outer(term: sp.Expr, rows: Domains) -> Outer | None:
    if term.is_commutative or len(words(term)) != 1:
        return None
    ((word, weight),) = words(term).items()
    plain = all(not x.inverted and (x.base in rows or _is_unit(x.base, rows)) for x in word)
    if not plain or nodes.has_arrays(weight) or weight.has(sp.I) or (word and word[0].transposed):
        return None
    one = sp.S.One
    match word:
        case (Letter(base=base, conjugated=bar),):
            return Outer((one, base), (weight, one), (bar, False))
        case (first, second) if first.shape[1] == 1:
            return Outer((weight, first.base), (one, second.base), (first.conjugated, second.conjugated))
    return None


def outer_plans(statistics: Sequence[Statistic], rows: Domains) -> dict[Statistic, Outer]:
    """The statistics that one Gram matrix holds. With Xᵀy among them, the sum of y² comes free."""
    plans = {item: plan for item in statistics if (plan := _as_outer(item.term, rows))}
    scalars = [plan.right for plan in plans.values() if plan.right[1] == 1 and plan.right[0] in rows]
    squares = {u[0] * v[0]: Outer(u, v, (False, False)) for u in scalars for v in scalars}
    return plans | {s: squares[s.term] for s in statistics if s.term in squares and s.reduction == "sum"}


def _is_unit(a: sp.Expr, rows: Domains) -> bool:
    return isinstance(a, nodes.Unit) and a.args[0] in rows


def outer_sums(
    plans: Mapping[Statistic, Outer], columns: Rows, values: Inputs
) -> dict[Statistic, Balls] | None:
    """The statistics of these rows, or None if a value or a product is not finite."""
    sums = {
        item: total for item, plan in plans.items() if (total := _tally(plan, columns, values)) is not None
    }
    waiting = {item: plan for item, plan in plans.items() if item not in sums}
    sides = dict.fromkeys(side for plan in waiting.values() for side in (plan.left, plan.right))
    if not sides:
        return sums
    with np.errstate(all="ignore"):
        features = {side: _feature(*side, columns, values) for side in sides}
    matrix = gram([part for parts, _ in features.values() for part in parts])
    if matrix is None:
        return None
    whole, start, places = cells(matrix), 0, {}
    for side, (parts, _) in features.items():
        places[side] = start + np.arange(len(parts) * parts[0].shape[1]).reshape(len(parts), -1)
        start += places[side].size
    with precision(SUM_BITS):
        for item, plan in waiting.items():
            first, *others = (
                from_cells(whole[np.ix_(i, j)]) for i in places[plan.left] for j in places[plan.right]
            )
            block = _complex(_widened(sum(others, first), features[plan.left], features[plan.right]), plan)
            sums[item] = block[0, 0] if item.is_commutative else _shaped(block, item, values)
    return sums


def _tally(plan: Outer, columns: Rows, values: Inputs) -> arb_mat | None:
    """Counts of categories, or of pairs of them, which need no matrix of zeros and ones."""
    sides = (plan.left, plan.right)
    if any(weight != 1 or not (base == 1 or isinstance(base, nodes.Unit)) for weight, base in sides):
        return None

    def place_and_length(unit: sp.Expr) -> tuple[Any, ...]:
        return (
            (0, 1) if unit == 1 else (columns[unit.args[0]].astype(np.intp), *lengths(unit.args[1:], values))
        )

    (i, rows), (j, width) = (place_and_length(base) for _, base in sides)
    return arb_mat(np.bincount(i * width + j, minlength=rows * width).reshape(rows, width).tolist())


def _feature(weight: sp.Expr, base: sp.Expr, columns: Rows, values: Inputs) -> Feature:
    count = count_of(columns)
    factors = [columns[factor][:, None] for factor in sp.Mul.make_args(weight) if factor in columns]
    formula = sp.Mul(*(factor for factor in sp.Mul.make_args(weight) if factor not in columns))
    if isinstance(base, nodes.Unit):
        places = np.arange(*lengths(base.args[1:], values))
        factors.append((columns[base.args[0]][:, None] == places).astype(float))
    elif base != 1:
        array = columns[base].reshape(count, -1)
        factors.append(np.hstack([array.real, array.imag]) if nodes.is_complex(base) else array)
    if formula == 1 and len(factors) <= 1:
        return Feature(factors or [np.ones((count, 1))])
    start = (factors.pop(0), 0.0, 0.0) if formula == 1 else _two_doubles(formula, columns, values)
    return _multiplied(start, factors)


def _multiplied(weight: tuple[Any, Any, Any], factors: list[Doubles]) -> Feature:
    """A weight in two doubles and a bound on the rest, times the factors, in the same form."""
    high, low, error = weight
    for factor in factors:
        underflows = (high != 0) & (factor != 0) & (abs(high * factor) < 1e-250)
        high, rounding = _two_product(high, factor)
        lost = 4 * UNIT * (abs(low * factor) + abs(rounding) * (low != 0))
        error = (error * abs(factor) + lost) * 1.01 + TINY * underflows
        low = rounding + low * factor
    return Feature([high, low] if np.any(low) else [high], error if np.any(error) else None)


def _two_doubles(formula: sp.Expr, columns: Rows, values: Inputs) -> tuple[Any, Any, Any]:
    """A formula of each row as the sum of two doubles, and a bound on the rest."""
    own = [symbol for symbol in columns if formula.has(symbol)]
    constants = sorted(formula.free_symbols - set(own), key=str)
    distinct, places = np.unique(np.column_stack([columns[s] for s in own]), axis=0, return_inverse=True)
    function, table = ball_function((formula,), (*constants, *own)), []
    with precision(256):
        for row in distinct.tolist():
            (ball,) = function(*(arb(values[symbol]) for symbol in constants), *map(arb, row))
            low = float(rest := ball - float(ball))
            left_over = 0.0 if rest == low else float(abs(rest - low).upper()) * 1.01 + TINY
            table.append((float(ball), low, left_over))
    high, low, error = np.array(table)[places.ravel()].T[:, :, None]
    return high, low, error


def _two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """Dekker's product and its rounding error."""

    def halves(x: Any) -> tuple[Any, Any]:
        high = x * (2.0**27 + 1)
        high = high - (high - x)
        return high, x - high

    (a1, a2), (b1, b2), product = halves(a), halves(b), a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _widened(block: arb_mat, left: Feature, right: Feature) -> arb_mat:
    """At most one side has a weight, and so an error."""
    if left.error is None and right.error is None:
        return block
    first, second = (abs(parts[0]) if error is None else error for parts, error in (left, right))
    return block + from_doubles(first.T @ second * 1.01 + TINY) * arb(0, 1)


def _complex(block: arb_mat, plan: Outer) -> Balls:
    """The block of real and imaginary parts, put together."""
    result: Balls = block
    for axis, ((_, base), bar) in enumerate(zip((plan.left, plan.right), plan.conjugated, strict=True)):
        if nodes.is_complex(base):
            real, imaginary = (acb_mat(part.tolist()) for part in np.split(cells(result), 2, axis))
            result = real + imaginary * (-1j if bar else 1j)
    return result


def _shaped(block: Balls, item: Statistic, values: Inputs) -> Balls:
    rows, columns = lengths(nodes.shape_of(item), values)
    return block if block.nrows() == rows else from_cells(cells(block).reshape(rows, columns), block)
