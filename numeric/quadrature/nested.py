"""A plan run on numbers. Each level is a line whose integrand is the integral over the levels inside it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import sympy as sp

from birdsall.numeric.quadrature.arithmetic import Arithmetic, Column, rounded
from birdsall.numeric.quadrature.line.crossings import crossings
from birdsall.numeric.quadrature.line.integrand import EPSILON, Array, Estimate, Line, doubles, is_known
from birdsall.numeric.quadrature.line.rule import integrate_line
from birdsall.numeric.quadrature.line.sums import sum_line
from birdsall.numeric.quadrature.plans.marks import Mark
from birdsall.numeric.quadrature.plans.plan import Level, Plan

RECORDS = 4096  # at a time


@dataclass(frozen=True)
class Records:
    """The constants and the outer positions of `size` lines. A column has one entry for each, or one for all."""

    plan: Plan
    arithmetic: Arithmetic
    columns: Sequence[Column]
    size: int

    @property
    def depth(self) -> int:
        return len(self.columns) - len(self.plan.constants)

    @property
    def level(self) -> Level:
        return self.plan.levels[self.depth]

    def symbols(self, more: int = 0) -> list[sp.Symbol]:
        return [*self.plan.constants.values(), *(level.u for level in self.plan.levels[: self.depth + more])]

    def _columns(self, rows: Array) -> list[Column]:
        return [(_taken(values, rows), _taken(errors, rows)) for values, errors in self.columns]

    def only(self, rows: Array) -> Records:
        return Records(self.plan, self.arithmetic, self._columns(rows), rows.size)

    def inner(self, rows: Array, positions: Array) -> Records:
        """One record for each of the positions (m, k), flattened."""
        spread = np.broadcast_to(positions, (len(positions), rows.size)).ravel()
        outer = self.only(np.tile(rows, len(positions)))
        column = self.arithmetic.position(spread, bool(self.level.ends))
        return Records(self.plan, self.arithmetic, [*outer.columns, column], outer.size)

    def computed(self, exprs: Sequence[sp.Expr]) -> Array:
        """(expressions, size)"""
        found = np.empty((len(exprs), self.size), self.arithmetic.zero.dtype)
        if exprs:
            for index, values in enumerate(self.arithmetic.rough(exprs, self.symbols())(*self.columns)):
                found[index] = values
        return found

    def integral(self, tolerance: Array) -> Estimate:
        """Over this level and those inside it."""
        result = Estimate(np.empty(self.size, self.arithmetic.zero.dtype), np.empty(self.size))
        level = self.level
        for start in range(0, self.size, RECORDS):
            rows = np.arange(start, min(start + RECORDS, self.size))
            some, allowed = self.only(rows), tolerance[rows]
            line = some.line(allowed / 2)
            if level.ends:
                lows, highs = some.computed(level.ends)
                found = sum_line(line, lows, highs, level.smooth, allowed)
            else:
                found = integrate_line(line, allowed)
            result.values[rows], result.errors[rows] = found
        # Adding the peak's height has rounded the answer.
        size = np.nan_to_num(np.abs(doubles(result.values)), posinf=0.0)
        rounding = 2 * self.arithmetic.resolution * size + EPSILON * np.minimum(size, 40)
        return Estimate(result.values, result.errors + rounding)

    def line(self, tolerance: Array) -> Line:
        """This level's integrand. `tolerance` is for the integrals inside it."""
        level, innermost = self.level, self.depth == len(self.plan.levels) - 1
        quick = innermost and not self.plan.supplied and self.arithmetic.zero.dtype != object

        def within(rows: Array, positions: Array, allowed: Array) -> Estimate:
            found = self.inner(rows, positions).integral(np.tile(allowed, len(positions)))
            return Estimate(*(part.reshape(len(positions), rows.size) for part in found))

        def bounded(rows: Array, positions: Array) -> Estimate:
            return self.integrand(rows, positions) if innermost else within(rows, positions, tolerance[rows])

        def rough(rows: Array, positions: Array) -> Array:
            if quick:
                return self._rough_integrand(rows, positions)
            allowed = np.full(rows.size, np.inf)
            found = self.integrand(rows, positions) if innermost else within(rows, positions, allowed)
            return np.where(is_known(found), found.values, -np.inf)

        places, marks = self._marks()
        return Line(
            self.size,
            rough,
            bounded,
            marks=places,
            kinks=np.array([mark.kink for mark in marks], bool),
            guesses=np.array([mark.guess for mark in marks], bool),
            plain=level.plain,
            sparse=level.sparse,
            logarithmic=level.logarithmic,
            rough_is_exact=quick,
            resolution=self.arithmetic.resolution,
            zero=self.arithmetic.zero,
        )

    def _marks(self) -> tuple[Array, list[Mark]]:
        """The places, (m, size), and the mark that each row of them comes from."""
        marks = [mark for mark in self.level.marks if mark.solved]
        places = [self.computed([mark.where for mark in marks])]
        for mark in self.level.marks:
            if not mark.solved:
                places.append(self._crossings(mark.where))
                marks += [mark] * len(places[-1])
        return np.concatenate(places), marks

    def _crossings(self, expr: sp.Expr) -> Array:
        def function(rows: Array, positions: Array) -> Array:
            return self.inner(rows, positions).computed([expr]).reshape(len(positions), rows.size)

        return crossings(function, self.size, self.level.logarithmic, self.arithmetic.zero)

    def _blocks(self, rows: Array, positions: Array) -> Iterator[tuple[slice, list[Column], Array]]:
        """A few records at a time: which they are, their columns and their positions."""
        nodes, shared = len(positions), positions.shape[1] == 1
        width = max(1, self.arithmetic.block // max(1, nodes))
        for start in range(0, rows.size if nodes else 0, width):
            part = slice(start, start + width)
            self.arithmetic.spend(nodes * rows[part].size)
            yield part, self._columns(rows[part]), positions if shared else positions[:, part]

    def integrand(self, rows: Array, positions: Array) -> Estimate:
        shape = (len(positions), rows.size)
        result = Estimate(np.empty(shape, self.arithmetic.zero.dtype), np.empty(shape))
        for part, columns, u in self._blocks(rows, positions):
            values, result.errors[:, part] = self._integrand_at(columns, u)
            # Only an integral that diverges may say +inf.
            result.values[:, part] = np.where(doubles(values) == np.inf, np.nan, values)
        return result

    def _integrand_at(self, columns: list[Column], u: Array) -> Estimate:
        plan, arithmetic, symbols = self.plan, self.arithmetic, self.symbols(1)
        position = arithmetic.position(u, bool(self.level.ends))
        called = [
            node.at([rounded(point) for point in arithmetic.bounded(node.args, symbols)(*columns, position)])
            for node in plan.supplied
        ]
        supplied = [arithmetic.column(found) for found in called]

        def value(expr: sp.Expr, at: Column) -> Estimate:
            return arithmetic.bounded([expr], [*symbols, *plan.supplied.values()])(*columns, at, *supplied)[0]

        if plan.inside == 1 and not called:
            return value(plan.log_integrand, position)
        inside = value(plan.inside, position)
        shut = (doubles(inside.values) == 0) & (inside.errors < 0.25)
        shut = reduce(np.logical_or, (found.values == -np.inf for found in called), shut)
        if arithmetic.zero.dtype == object:  # far outside its range, Arb can take very long over a function
            position = arithmetic.position(np.where(shut, np.nan, u), bool(self.level.ends))
        values, errors = value(plan.log_integrand, position)
        errors = np.where(shut, 0.0, np.where(inside.errors < 0.25, errors, np.inf))
        return Estimate(np.where(shut, -np.inf, values), errors)

    def _rough_integrand(self, rows: Array, positions: Array) -> Array:
        function = self.arithmetic.rough([self.plan.log_integrand, self.plan.inside], self.symbols(1))
        result = np.empty((len(positions), rows.size))
        for part, columns, u in self._blocks(rows, positions):
            values, inside = function(*columns, (u, 0.0))
            if self.plan.inside != 1 or not np.max(values) < np.inf:
                values = np.where((inside > 0) & (values < np.inf), values, -np.inf)
            if np.shape(values) == result.shape and values.base is None:
                return np.asarray(values)  # the only block, and an array of its own: it needs no copy
            result[:, part] = values
        return result


def _taken(array: Array, rows: Array) -> Array:
    return array[rows] if array.ndim else array
