"""The walk in doubles with bounds, at a batch of points."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from birdsall.derive.shapes import nodes
from birdsall.numeric.formulas.floats import bounded, float_function
from birdsall.numeric.shapes.formulas import arb_matrices
from birdsall.numeric.shapes.formulas.matrices import Bounded, diagonal
from birdsall.numeric.shapes.formulas.walk import Walk


class InDoubles(Walk):
    """The points lie along the leading axes."""

    matrix, conjugate = staticmethod(Bounded.exact), staticmethod(Bounded.conjugate)

    def applied(self, right: Bounded, factor: sp.Expr) -> Any:
        return self.value(factor) @ right

    def inverse(self, a: sp.Expr) -> Any:
        return self.value(a).inverse()

    def log_determinant(self, a: sp.Expr) -> Any:
        return self.value(a).log_determinant()

    def taken(self, value: Any) -> Bounded:
        return self.number(value) if isinstance(value, Bounded | arb) else arb_matrices.rounded(value)

    def number(self, value: Any) -> Bounded:
        return value if isinstance(value, Bounded) else Bounded(*np.broadcast_arrays(*bounded(value)))

    def formula(self, expr: sp.Expr) -> Bounded:
        plain, leaves = self.leaves(expr)
        return _computed(plain, {symbol: self.value(leaf) for symbol, leaf in leaves.items()}, ())

    def each(self, formula: sp.Expr, shape: tuple[int, int]) -> Bounded:
        plain, leaves = self.leaves(formula)
        numbers = {symbol: self._spread(leaf) for symbol, leaf in leaves.items()}
        return _computed(plain, numbers, shape)

    def _spread(self, leaf: sp.Expr) -> Any:
        return (
            self.value(leaf.args[0]).real() if isinstance(leaf, nodes.Entry) else _widened(self.value(leaf))
        )

    def scaled(self, matrix: Bounded, real: Bounded, imaginary: Bounded) -> Bounded:
        if imaginary.upper().any():
            real = Bounded(real.value + 1j * imaginary.value, real.error + imaginary.error)
        return _widened(real) * matrix

    def diagonal(self, matrix: Bounded, is_vector: bool) -> Bounded:
        return matrix.mapped(lambda a: a * np.eye(a.shape[-2]) if is_vector else diagonal(a)[..., None])

    def trace(self, matrix: Bounded) -> Bounded:
        return matrix.real().mapped(diagonal).summed(-1)

    def total(self, matrix: Bounded) -> Bounded:
        return matrix.summed(-1).summed(-1)

    def place(self, number: Bounded) -> Any:
        return number.value

    def pick(self, matrix: Bounded, row: Bounded, column: Bounded) -> Bounded:
        batch = np.broadcast_shapes(matrix.value.shape[:-2], row.value.shape, column.value.shape)
        place = (*np.indices(batch, sparse=True), row.value.astype(int), column.value.astype(int))
        return matrix.real().mapped(lambda a: np.broadcast_to(a, batch + a.shape[-2:])[place])

    def definite(self, matrix: Bounded) -> Bounded:
        is_proved = np.isfinite(matrix.log_determinant().error)
        return Bounded(np.ones(matrix.value.shape[:-2]), np.where(is_proved, 0, np.inf))


def _computed(plain: sp.Expr, numbers: Mapping[sp.Symbol, Bounded], shape: tuple[int, ...]) -> Bounded:
    [pair] = float_function([plain], list(numbers))(*((x.value, x.error) for x in numbers.values()))
    value, error, _ = np.broadcast_arrays(*pair, np.empty(shape))
    return Bounded(value, error)


def _widened(number: Bounded) -> Bounded:
    return number.mapped(lambda a: np.asarray(a)[..., None, None])
