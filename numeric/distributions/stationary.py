"""A value of the unknowns at which an increment leaves their density unchanged (the 1968 report's Fig. 3)."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import brentq

from birdsall.numeric.quadrature.line.integrand import Array

Point = dict[sp.Symbol, float]

_TRIES = 16


def crossings(
    gap: Callable[[Mapping[sp.Symbol, Any]], Any], points: Mapping[sp.Symbol, Array]
) -> Iterator[Point]:
    """Candidates for a root of `gap`: between points where it has opposite signs, then where it is least.

    Whole-number coordinates are never interpolated. A jump also changes sign, so the caller must judge each.
    """
    table = np.column_stack(list(points.values()))
    gaps = np.broadcast_to(gap(points), len(table))
    order = [index for index in np.argsort(np.abs(gaps)) if np.isfinite(gaps[index])]
    whole = table[:, [bool(symbol.is_integer) for symbol in points]]

    def along(share: float, start: int, end: int) -> Point:
        place = table[end] if share == 1 else table[start] + share * (table[end] - table[start])
        return dict(zip(points, place.tolist(), strict=True))

    def on_segment(share: float, start: int, end: int) -> float:
        return float(np.nan_to_num(gap(along(share, start, end))))

    for start in order[:_TRIES]:
        opposite = (np.sign(gaps) == -np.sign(gaps[start])) & (whole == whole[start]).all(axis=1)
        end = next((index for index in order if opposite[index]), None)
        if end is not None and on_segment(0, start, end) * on_segment(1, start, end) <= 0:
            yield along(brentq(on_segment, 0, 1, (start, end), xtol=1e-300, disp=False), start, end)
    yield from (along(0, index, index) for index in order[:1])
