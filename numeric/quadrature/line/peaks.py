"""Finding a peak of g, whatever its place and width."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from birdsall.numeric.quadrature.line.integrand import Array, Line, doubles

_LOGS = np.array([1, 2, 3.5, 6, 10, 16, 25, 45, 100, 300, 700])
_SCALES = 10.0 ** np.array([-9, -4, -2, -1, 0, 1, 2, 4, 9, 20, 100])
RESOLVED = 3.0  # a peak is resolved once both ends of its bracket are within this of it
FALLEN = 2000.0  # no spike that doubles can describe is this much higher than its surroundings
MOST_PARABOLAS = 5
LEVEL = 0.05  # a smaller drop may be rounding
# Beside the parabola's guess, each step tries this share of each gap. The small ones cross many decades.
_SHARES = (0.5, 0.5, 0.5, 0.5, *(0.5, 1 / 16, 0.5, 1 / 4096, 0.5, 1e-9) * 16)


class Peaks(NamedTuple):
    positions: Array
    heights: Array
    widths: Array  # the standard deviation of the parabola through the last bracket; nan if there is none


def highest_peak(line: Line, marks: Array, at_marks: Array) -> tuple[Peaks, Array]:
    """The peak beside the best of the marks and a coarse scan, and whether the scan shows no other."""
    rows = np.arange(line.size)
    half = _LOGS if line.logarithmic else _SCALES
    grid = np.concatenate([-half[::-1], [0.0], half])
    scan = grid[:, None] + line.zero
    heights = line.rough(rows, scan)
    best = heights.argmax(axis=0)
    starts, tops = scan[best, 0], heights[best, rows]
    for mark, height in zip(marks, at_marks, strict=True):
        starts, tops = np.where(height > tops, mark, starts), np.maximum(height, tops)
    peaks = _by_parabolas(line, starts, tops)
    if (left := np.flatnonzero(np.isnan(peaks.widths))).size:
        positions = np.concatenate([np.broadcast_to(scan, (len(scan), left.size)), marks[:, left]])
        tried, columns = np.concatenate([heights[:, left], at_marks[:, left]]), np.arange(left.size)
        chosen = _bracket(doubles(positions), tried, 0, len(scan) - 1)
        climbed = climb(line, left, positions[chosen, columns], tried[chosen, columns])
        for part, found in zip(peaks, climbed, strict=True):
            part[left] = found

    # A fall on the way to the peak, or a rise after it, is the foot of another.
    places = doubles(peaks.positions)
    rises, floor = doubles(heights[1:] - heights[:-1]), peaks.heights - FALLEN
    before = (rises < -LEVEL) & (grid[1:, None] < places) & (heights[:-1] > floor)
    after = (rises > LEVEL) & (grid[:-1, None] > places) & (heights[1:] > floor)
    return peaks, np.asarray(~(before | after).any(axis=0))


def _by_parabolas(line: Line, positions: Array, heights: Array) -> Peaks:
    """Newton's method, with differences over one width. It is quick from a good start, and else gives up."""
    peaks = Peaks(positions.copy(), heights.copy(), np.full(line.size, np.nan))
    active = np.flatnonzero(doubles(heights) > -np.inf) if line.plain else np.arange(0)
    positions, heights = positions[active], heights[active]
    spans = (
        np.full(active.size, 0.25)
        if line.logarithmic
        else np.abs(doubles(positions)) / 16 + 0.25 * (positions == 0)
    )
    for _ in range(MOST_PARABOLAS):
        if not active.size:
            break
        tried = line.rough(active, positions + np.array([[-1.0], [0.0], [1.0]]) * spans)
        left, right = doubles(tried[1] - tried[::2])
        widths, steps = spans / np.sqrt(left + right), (left - right) / (left + right) * spans / 2
        # Too wide a parabola misplaces its vertex.
        moved = positions + np.where(widths < spans / 8, 0.0, steps)
        fitting = (widths < 2 * spans) & (spans < 2 * widths)
        done = fitting & (np.abs(steps) < widths) & (tried[1] > heights - 1)
        for part, found in zip(peaks, (moved, tried[1] + (steps / widths) ** 2 / 2, widths), strict=True):
            part[active[done]] = found[done]
        going = ~done & (widths > 0) & (widths < np.inf)
        active, positions, heights, spans = active[going], moved[going], heights[going], widths[going]
    return peaks


def climb(line: Line, rows: Array, positions: Array, heights: Array) -> Peaks:
    """Narrow brackets (3, k), each highest in the middle, until their peaks are resolved."""
    peaks = Peaks(positions[1].copy(), heights[1].copy(), np.full(len(rows), np.nan))
    active, stalled = np.arange(len(rows)), np.zeros(len(rows), bool)
    for share in _SHARES:
        gaps = doubles(positions[1:] - positions[:-1])
        drops = doubles(heights[1] - heights[::2])
        slopes = drops / gaps
        span, bend = gaps.sum(axis=0), slopes.sum(axis=0)
        width = np.sqrt(span / 2) / np.sqrt(bend)
        peaks.positions[active], peaks.heights[active], peaks.widths[active] = positions[1], heights[1], width
        room = (gaps.min(axis=0) > 0) & (span > line.nudge(positions[1]))
        going = np.flatnonzero((drops.max(axis=0) > RESOLVED) & room & ~stalled)
        if not going.size:
            break
        if going.size < active.size:
            active, positions, heights = active[going], positions[:, going], heights[:, going]
            gaps, slopes, bend, width = gaps[:, going], slopes[:, going], bend[going], width[going]
        left, right = gaps
        vertex = (slopes[0] / bend * right - slopes[1] / bend * left) / 2
        offsets = np.stack([vertex - width, vertex, vertex + width, -share * left, share * right])
        offsets = np.fmin(np.fmax(offsets, -0.75 * left), 0.75 * right)
        tried = positions[1] + offsets
        heights = np.concatenate([heights, line.rough(rows[active], tried)])
        positions = np.concatenate([positions, tried])
        chosen = _bracket(doubles(positions - positions[1]), heights, 0, 2)
        stalled = (share == 0.5) & (chosen[0] == 0) & (chosen[2] == 2)
        columns = np.arange(active.size)
        positions, heights = positions[chosen, columns], heights[chosen, columns]
    return peaks


def _bracket(places: Array, heights: Array, first: int, last: int) -> Array:
    """The indices of the highest point, and of the nearest clearly lower one on each side, or the outermost."""
    columns = np.arange(places.shape[1])
    best = heights.argmax(axis=0)
    offsets = places - places[best, columns]
    lower = doubles(heights[best, columns] - heights) > LEVEL
    before, after = lower & (offsets < 0), lower & (offsets > 0)
    left = np.where(before, offsets, -np.inf).argmax(axis=0)
    right = np.where(after, offsets, np.inf).argmin(axis=0)
    return np.stack(
        [np.where(before[left, columns], left, first), best, np.where(after[right, columns], right, last)]
    )
