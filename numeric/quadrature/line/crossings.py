"""Where a function changes sign: the marks that no algebra could place."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from birdsall.numeric.quadrature.line.integrand import Array, by_owner, doubles

Function = Callable[[Array, Array], Array]  # of records (k,) and positions (m, k) or (m, 1)

_STEPS = np.linspace(-1, 1, 513)
_PROBES = np.linspace(-1, 1, 9)[1:-1, None]


def crossings(function: Function, size: int, logarithmic: bool, zero: Array) -> Array:
    """(m, size) positions, with nan to fill. `zero` has the type that positions have."""
    grid = np.sinh(7 * _STEPS) if logarithmic else 1e-6 * np.sinh(45 * _STEPS)
    values = doubles(function(np.arange(size), grid[:, None] + zero))
    signs = np.sign(values)
    places, owners = np.nonzero((signs[:-1] * signs[1:] < 0) | ((signs[:-1] == 0) & (signs[1:] != 0)))
    plain = (owners, grid[places], grid[places + 1], signs[places, owners])
    owners, lows, highs, before = map(
        np.concatenate, zip(plain, *_dips(function, grid, values, zero), strict=True)
    )
    lows, gaps = lows + zero, highs - lows
    for _ in range((200 if zero.dtype == object else 64) if owners.size else 0):
        gaps = gaps / 2
        stays = np.sign(doubles(function(owners, (lows + gaps)[None])[0])) * before > 0
        lows = np.where(stays, lows + gaps, lows)
    order = np.argsort(owners, kind="stable")
    return by_owner(lows[order], owners[order], size)


def _dips(function: Function, grid: Array, values: Array, zero: Array) -> list[tuple[Array, ...]]:
    """Pairs of crossings that the grid steps over, as a narrow window has: owners, lows, highs and first signs."""
    signs = np.sign(values[1:-1])
    left, middle, right = signs * values[:-2], signs * values[1:-1], signs * values[2:]
    places, owners = np.nonzero((left > middle) & (middle <= right))
    lows, highs, signs = grid[places], grid[places + 2], signs[places, owners]
    deepest, reach, depths = (lows + highs) / 2, (highs - lows) / 2, np.ones(owners.size)
    for _ in range(16 if owners.size else 0):
        tried = signs * doubles(function(owners, deepest + reach * _PROBES + zero))
        deepest, reach = deepest + reach * _PROBES[tried.argmin(axis=0), 0], reach / 4
        depths = tried.min(axis=0)
    halves = ((owners, lows, deepest, signs), (owners, deepest, highs, -signs))
    return [tuple(part[depths < 0] for part in half) for half in halves]
