"""Gram matrices ZᵀZ, as balls that contain the exact sums over the rows.

Large jobs take one compiled pass, good to 25 digits. Small jobs, and data so collinear or so far from zero
that 25 digits might not do, are cut into slices of 20 bits, whose products BLAS adds without rounding.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpz_mat
from numpy.typing import NDArray

from birdsall.numeric.formulas.balls import precision
from birdsall.numeric.primary.state import SUM_BITS

Doubles = NDArray[np.float64]

WORTH_COMPILING = 5e7  # rows x columns x (columns + 30): about 0.1 s of slicing
SLICE_BITS, SLICE_ROWS, MOST_SLICES = 20, 2**13, 10  # 20 + 20 + 13 = 53 bits
_ROWS_PER_SUM = 64 * SLICE_ROWS  # 64 blocks x 10 slices x 2**53 stays inside int64


def gram(features: Sequence[Doubles]) -> arb_mat | None:
    """ZᵀZ, where Z is the features side by side. None if a value is not finite."""
    rows, width = len(features[0]), sum(feature.shape[1] for feature in features)
    with precision(SUM_BITS):
        if rows * width * (width + 30) > WORTH_COMPILING:
            from birdsall.numeric.shapes.sums.gram_kernel import RELATIVE_ERROR, compensated_gram

            parts = compensated_gram(features)
            if _is_enough(parts[0]):
                lengths = np.sqrt(np.diag(parts[0]))
                first, *others = (arb_mat(part.tolist()) for part in parts)
                return sum(others, first) + _radii(lengths * RELATIVE_ERROR, lengths)
        if not all(np.isfinite(feature).all() for feature in features):
            return None
        starts = range(0, rows, _ROWS_PER_SUM)
        chunks = ([feature[start : start + _ROWS_PER_SUM] for feature in features] for start in starts)
        return sum(map(_sliced, chunks), arb_mat(width, width))


def _radii(left: Any, right: Any) -> arb_mat:
    """Balls around zero, whose radii are the outer product."""
    column, row = arb_mat([[arb(0, size)] for size in left]), arb_mat([list(right)])
    return column * row


def _is_enough(matrix: Doubles) -> bool:
    """Whether what is solved from this matrix keeps 15 digits, and nothing overflowed or underflowed."""
    squares = np.diag(matrix)
    if not (np.isfinite(matrix).all() and squares.min() > 1e-200):
        return False
    least = np.linalg.eigvalsh(matrix / np.sqrt(squares) / np.sqrt(squares)[:, None])[:2]
    return bool(least[0] > 1e-9 and least.prod() > 1e-11)


def _sliced(features: Sequence[Doubles]) -> arb_mat:
    rows = len(features[0])
    largest = np.concatenate([np.maximum(feature.max(0), -feature.min(0)) for feature in features])
    exponents, width = np.frexp(largest)[1], len(largest)
    orders: dict[int, NDArray[np.int64]] = {}  # the products of slices i and j, under i + j
    inexact = np.zeros(width, bool)
    for start in range(0, rows, SLICE_ROWS):
        block = np.hstack([feature[start : start + SLICE_ROWS] for feature in features])
        slices, left_over = _slices(block, exponents)
        inexact |= left_over
        products = (slices.T @ slices).astype(np.int64).reshape(-1, width, slices.shape[1] // width, width)
        for i, j in np.ndindex(len(products), len(products)):
            orders[i + j] = orders.get(i + j, 0) + products[i, :, j]
    whole = np.zeros((width, width), object)
    for order in sorted(orders):
        whole = (whole << SLICE_BITS) + orders[order].astype(object)
    shifts = (exponents - exponents.min()).astype(object)
    unit = arb(2) ** (2 * int(exponents.min()) - SLICE_BITS * (len(orders) + 1))
    total = arb_mat(fmpz_mat((whole << (shifts + shifts[:, None])).tolist())) * unit
    if not inexact.any():
        return total
    sizes = [arb(2) ** int(exponent) for exponent in exponents]
    lost = [
        size * (2 * rows * int(flag)) / 2 ** (SLICE_BITS * MOST_SLICES)
        for size, flag in zip(sizes, inexact, strict=True)
    ]
    return total + _radii(lost, sizes) + _radii(sizes, lost)


def _slices(block: Doubles, exponents: Any) -> tuple[Doubles, NDArray[np.bool_]]:
    """Whole numbers of 20 bits that add up to each column, side by side; and which columns have bits left."""
    rest = np.ldexp(block, -exponents)
    underflowed = ((abs(rest) < 1e-300) & (block != 0)).any(0)
    slices: list[Doubles] = []
    while not slices or (len(slices) < MOST_SLICES and rest.any()):
        rest *= 2.0**SLICE_BITS
        slices.append(np.rint(rest))
        rest -= slices[-1]
    return np.hstack(slices), rest.any(0) | underflowed
