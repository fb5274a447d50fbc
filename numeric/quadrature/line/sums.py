"""Sums over whole numbers, however many.

A long sum is cut by smooth windows. The terms near an end, a kink or a narrow peak are added one by one.
What is left changes slowly, so by Poisson's summation formula its sum equals its integral.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from birdsall.derive.errors import ModelError
from birdsall.numeric.quadrature.line.integrand import (
    Array,
    Estimate,
    Line,
    by_owner,
    doubles,
    largest,
    log_sum,
)
from birdsall.numeric.quadrature.line.rule import integrate_line, seeds_of
from birdsall.numeric.quadrature.line.survey import FAINT, depths, survey

SHORT, LONGEST = 1 << 10, 1 << 20  # terms that are added directly: always, and if they are not smooth
RADIUS, SOFTNESS, REACH = 20.0, 2.0, 40  # a window falls from 1 to 0 at RADIUS, as a normal tail does
NARROW = 16.0
_BLOCK = 1 << 18


def sum_line(line: Line, lows: Array, highs: Array, smooth: bool, tolerance: Array) -> Estimate:
    """ln of the sum of exp(g) from `lows` to `highs`. Outside that range g is -inf."""
    if not smooth:
        lows, highs = narrowed(line, lows, highs)
    counts = np.maximum(doubles(highs - lows) + 1, 1)
    result = Estimate(np.full(line.size, np.nan, lows.dtype), np.full(line.size, np.inf))
    short = np.flatnonzero(counts <= (SHORT if smooth else LONGEST))
    steps = np.arange(counts[short].max(initial=1))[:, None]
    for start in range(0, short.size, chunk := max(1, _BLOCK // steps.size)):
        rows = short[start : start + chunk]
        result.values[rows], result.errors[rows] = log_sum(line.bounded(rows, lows[rows] + steps))
    if smooth and (rows := np.flatnonzero(counts > SHORT)).size:
        result.values[rows], result.errors[rows] = _by_windows(line.only(rows), tolerance[rows])
    return result


def narrowed(line: Line, lows: Array, highs: Array) -> tuple[Array, Array]:
    """The ends of long ranges, moved in to where a survey of whole numbers finds the terms negligible."""
    if not (rows := np.flatnonzero(doubles(highs - lows) >= _BLOCK)).size:
        return lows, highs
    if line.sparse:
        raise ModelError(
            "a condition with floor, ceiling or a wave may pick whole numbers too far apart to be found on so long"
            f" a range; give the unknown fewer than {_BLOCK} values, count in whole periods, or use Points"
        )
    steps = replace(
        line,
        rough=lambda which, positions: line.rough(which, floor(positions)),
        bounded=lambda which, positions: line.bounded(which, floor(positions)),
        plain=False,
    )
    sides, rungs, _ = survey(steps, rows, seeds_of(steps)[rows])
    owners, live = sides.owners[rungs.sides], depths(sides, rungs, line.size) < FAINT
    places = doubles(sides.positions(rungs.sides[live], rungs.t[live]))
    least, most = -largest(-places, owners[live], line.size), largest(places, owners[live], line.size)
    margins, found = most - least + REACH, least <= most
    least, most = np.floor(least - margins), np.floor(most + margins)
    lows = np.where(found & (least > doubles(lows)), least + line.zero, lows)
    highs = np.where(found & (most < doubles(highs)), most + line.zero, highs)
    return lows, highs


def floor(numbers: Array) -> Array:
    if numbers.dtype != object:
        return np.asarray(np.floor(numbers))
    rounded = np.frompyfunc(lambda x: np.floor(x) if isinstance(x, float) else x.mid().floor(), 1, 1)
    return np.asarray(rounded(numbers), object)


def _by_windows(line: Line, tolerance: Array) -> Estimate:
    from scipy.special import log_ndtr

    rows = np.arange(line.size)
    centres = _centres(line)

    def log_outside(which: Array, positions: Array, centre: Array) -> Array:
        gaps = np.nan_to_num(doubles(positions - centre[which]), nan=np.inf)
        return np.asarray(np.logaddexp(*(log_ndtr((side * gaps - RADIUS) / SOFTNESS) for side in (1, -1))))

    def log_rest(which: Array, positions: Array, windows: Array = centres) -> Array:
        return np.asarray(sum(log_outside(which, positions, centre) for centre in windows))

    def bounded(which: Array, positions: Array) -> Estimate:
        values, errors = line.bounded(which, positions)
        return Estimate(values + log_rest(which, positions), errors)

    rest = replace(
        line,
        rough=lambda which, positions: line.rough(which, positions) + log_rest(which, positions),
        bounded=bounded,
        plain=False,
    )
    parts = [Estimate(*(part[None] for part in integrate_line(rest, tolerance)))]
    for index, centre in enumerate(centres):
        present = np.isfinite(doubles(centre))
        positions = floor(np.where(present, centre, line.zero)) + np.arange(-REACH, REACH + 1.0)[:, None]
        # Each window takes its share of what the earlier ones have left.
        share = np.log(-np.expm1(np.minimum(log_outside(rows, positions, centre), 0)))
        values, errors = line.bounded(rows, positions)
        values = values + (share + log_rest(rows, positions, centres[:index]))
        parts.append(
            Estimate(np.where(share > -np.inf, values, -np.inf), np.where(share > -np.inf, errors, 0))
        )
    return log_sum(Estimate(*(np.concatenate(side) for side in zip(*parts, strict=True))))


def _centres(line: Line) -> Array:
    """The marks, which include the ends, and the narrow peaks: (m, size), with nan to fill."""
    sides, _, _ = survey(line, np.arange(line.size), seeds_of(line))
    narrow = np.abs(sides.widths).reshape(-1, 2).min(axis=1) < NARROW
    peaks = by_owner(sides.starts[::2][narrow], sides.owners[::2][narrow], line.size)
    return np.concatenate([line.marks[~line.guesses], peaks])
