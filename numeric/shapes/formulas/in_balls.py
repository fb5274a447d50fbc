"""The walk in Arb's matrices, at one point."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp
from flint import acb, acb_mat, arb, arb_mat

from birdsall.derive.shapes import nodes
from birdsall.numeric.formulas.balls import ball_function, ball_of, precision
from birdsall.numeric.shapes.formulas import arb_matrices
from birdsall.numeric.shapes.formulas.arb_matrices import Balls, cells, from_cells, from_doubles
from birdsall.numeric.shapes.formulas.matrices import Bounded
from birdsall.numeric.shapes.formulas.walk import Walk


class InBalls(Walk):
    """Call it inside `precision(bits)`."""

    number, matrix = staticmethod(ball_of), staticmethod(from_doubles)
    conjugate = staticmethod(arb_matrices.conjugate)

    def taken(self, value: Any) -> Any:
        return value

    def formula(self, expr: sp.Expr) -> arb:
        plain, leaves = self.leaves(expr)
        return ball_function([plain], list(leaves))(*map(self.value, leaves.values()))[0]

    def each(self, formula: sp.Expr, shape: tuple[int, int]) -> arb_mat:
        plain, leaves = self.leaves(formula)
        function, count = ball_function([plain], list(leaves)), shape[0] * shape[1]
        lists = [self.spread(leaf) for leaf in leaves.values()]
        return arb_mat(*shape, [function(*(own[i % len(own)] for own in lists))[0] for i in range(count)])

    def spread(self, leaf: sp.Expr) -> list[arb]:
        """A ball for each entry if the leaf is an Entry, and else its one value."""
        if isinstance(leaf, nodes.Entry):
            return [entry.real for entry in self.value(leaf.args[0]).entries()]
        return [self.value(leaf)]

    def scaled(self, matrix: Balls, real: arb, imaginary: arb) -> Balls:
        return matrix * real if imaginary == 0 else acb_mat(matrix) * acb(real, imaginary)

    def diagonal(self, matrix: Balls, is_vector: bool) -> Balls:
        array = cells(matrix)
        return from_cells(np.diag(array[:, 0]) if is_vector else np.diag(array)[:, None], matrix)

    def trace(self, matrix: Balls) -> arb:
        return matrix.trace().real

    def total(self, matrix: arb_mat) -> arb:
        return sum(matrix.entries(), arb(0))

    def place(self, number: arb) -> Any:
        return np.array(float(number))

    def pick(self, matrix: Balls, row: arb, column: arb) -> arb:
        return matrix[int(float(row)), int(float(column))].real

    def applied(self, right: Balls, factor: sp.Expr) -> Balls:
        if isinstance(factor, nodes.Inverse):
            return self.solve(factor.args[0], right)
        return self.value(factor) * right

    def inverse(self, a: sp.Expr) -> Balls:
        return self.solve(a, self.value(nodes.Identity(nodes.shape_of(a)[0])))

    def solve(self, a: sp.Expr, right: Balls) -> Balls:
        return arb_matrices.solve(self.value(a), right)

    def log_determinant(self, a: sp.Expr) -> arb:
        return abs(self.value(a).det()).log()

    def definite(self, matrix: Balls) -> arb:
        """A matrix that no precision shows to be definite counts as singular."""
        if np.isfinite(arb_matrices.rounded(matrix).log_determinant().error):
            return arb(1)
        with precision(1024):
            return arb(int(arb_matrices.cholesky(matrix) is not None))


class ByLapack(InBalls):
    """Balls, but with LAPACK's factors where Arb's would cost a hundred times as much."""

    @cached_property
    def _doubles(self) -> Callable[[sp.Expr], Bounded]:
        return cache(lambda a: arb_matrices.rounded(self.value(a)))

    @np.errstate(all="ignore")
    def solve(self, a: sp.Expr, right: Balls) -> Balls:
        """One step of refinement, with the residual in Arb, doubles the digits."""
        inverse = self._doubles(a).inverse()
        guess = from_doubles(inverse.value @ arb_matrices.rounded(right).value)
        residual = arb_matrices.rounded(right - self.value(a) * guess)
        return guess + arb_matrices.from_bounded(inverse @ residual)

    @np.errstate(all="ignore")
    def log_determinant(self, a: sp.Expr) -> arb:
        found = self._doubles(a).log_determinant()
        return arb(float(found.value), float(found.error)) if np.isfinite(found.error) else arb.nan()
