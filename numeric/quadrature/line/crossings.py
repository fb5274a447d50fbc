"""Where a function changes sign: the marks that no algebra could place."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from birdsall.numeric.quadrature.line.integrand import Array, by_owner, doubles

_STEPS = np.linspace(-1, 1, 513)


def crossings(function: Callable[[Array, Array], Array], size: int, logarithmic: bool, zero: Array) -> Array:
    """(m, size) positions, with nan to fill. `zero` has the type that positions have."""
    grid = np.sinh(7 * _STEPS) if logarithmic else 1e-6 * np.sinh(45 * _STEPS)
    signs = np.sign(doubles(function(np.arange(size), grid[:, None] + zero)))
    owners, places = np.nonzero(((signs[:-1] * signs[1:] < 0) | ((signs[:-1] == 0) & (signs[1:] != 0))).T)
    lows, gaps, before = grid[places] + zero, np.diff(grid)[places], signs[places, owners]
    for _ in range((200 if zero.dtype == object else 64) if owners.size else 0):
        gaps = gaps / 2
        stays = np.sign(doubles(function(owners, (lows + gaps)[None])[0])) * before > 0
        lows = np.where(stays, lows + gaps, lows)
    return by_owner(lows, owners, size)
