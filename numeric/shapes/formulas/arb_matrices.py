"""Arb's real and complex matrices, to and from NumPy, and the Cholesky factor that python-flint lacks."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from flint import acb, acb_mat, arb, arb_mat
from numpy.typing import NDArray

from birdsall.numeric.shapes.formulas.matrices import TINY, UNIT, UP, Bounded

Balls: TypeAlias = arb_mat | acb_mat


def from_doubles(array: NDArray[Any]) -> Balls:
    if np.iscomplexobj(array):
        return acb_mat(array.tolist())
    return arb_mat(array.astype(float).tolist())


def cells(matrix: Balls) -> NDArray[np.object_]:
    """The balls in a NumPy array, which can slice and rearrange them."""
    flat = np.empty(matrix.nrows() * matrix.ncols(), np.object_)
    flat[:] = matrix.entries()
    return flat.reshape(matrix.nrows(), matrix.ncols())


def from_cells(array: NDArray[np.object_], like: Any = None) -> Balls:
    return (acb_mat if isinstance(like, acb_mat) else arb_mat)(array.tolist())


def rounded(matrix: Balls) -> Bounded:
    """The nearest doubles, with bounds that cover the radii and the rounding."""
    entries, shape = matrix.entries(), (matrix.nrows(), matrix.ncols())
    kind = complex if isinstance(matrix, acb_mat) else float
    value = np.array(list(map(kind, entries))).reshape(shape)
    radius = np.array([float(entry.rad()) for entry in entries]).reshape(shape)
    is_zero = np.array([entry.is_zero() for entry in entries]).reshape(shape) if (value == 0).any() else False
    is_exact = is_zero | (np.isinf(value) & (radius == 0))
    return Bounded(value, np.where(is_exact, 0.0, (radius + 2 * UNIT * abs(value)) * UP + TINY))


def from_bounded(matrix: Bounded) -> Balls:
    unit = acb(arb(0, 1), arb(0, 1)) if np.iscomplexobj(matrix.value) else arb(0, 1)
    return from_doubles(matrix.value) + from_doubles(matrix.error) * unit


def conjugate(matrix: Balls) -> Balls:
    return matrix.conjugate() if isinstance(matrix, acb_mat) else matrix


def solve(matrix: Balls, right: Balls) -> Balls:
    """Not finite if the matrix cannot be told from a singular one."""
    if isinstance(matrix, acb_mat) or isinstance(right, acb_mat):
        matrix, right = acb_mat(matrix), acb_mat(right)
    return matrix.solve(right, nonstop=True)


def cholesky(matrix: Balls) -> Balls | None:
    """L with LLᴴ = the matrix, or None unless every pivot is shown to be positive."""
    size, columns = matrix.nrows(), []
    for place in range(size):
        pivot: arb = matrix[place, place].real
        if not pivot > 0:
            return None
        below = [[matrix[row, place] if row >= place else 0] for row in range(size)]
        column = type(matrix)(below) * pivot.rsqrt()
        matrix = matrix - column * conjugate(column.transpose())
        columns.append(column.entries())
    return type(matrix)(columns).transpose()
