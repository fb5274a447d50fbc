"""Bisection over the doubles themselves, which ends in 64 steps at any scale and stops exactly on a jump."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from birdsall.numeric.quadrature.line.integrand import Array


def least_where(holds: Callable[[Array], Array], low: float, high: float, size: int) -> Array:
    """For each of `size` conditions, the least double from `low` up at which it holds, or else `high`.

    `holds` takes values (m, size). A condition that holds at one value must hold at all above it.

    >>> least_where(lambda x: x >= [1e-300, 3.0], 0.0, np.inf, 2).tolist()
    [1e-300, 3.0]
    """
    lows, highs = np.full(size, _ordinal(low) - 1), np.full(size, _ordinal(high))
    # A few points cost no more than one, so a short list gains several bits in each round.
    bits, each = 5 if size <= 8 else 1, np.arange(size)
    while (lows + 1 < highs).any():
        steps = np.maximum((highs >> bits) - (lows >> bits), 1)  # highs - lows could overflow
        inner = np.minimum(lows + np.arange(1, 1 << bits)[:, None] * steps, highs)
        first = np.vstack([holds(_double(inner)) | (inner == highs), np.ones(size, bool)]).argmax(axis=0)
        cuts = np.vstack([lows, inner, highs])
        lows, highs = cuts[first, each], cuts[first + 1, each]
    return _double(highs)


def _ordinal(double: float) -> int:
    """Whole numbers in the order of the doubles, with neighbours one apart."""
    return (-1 if double < 0 else 1) * int(np.float64(abs(double)).view(np.int64))


def _double(ordinals: Array) -> Array:
    return np.asarray(np.sign(ordinals) * np.abs(ordinals).view(np.float64))
