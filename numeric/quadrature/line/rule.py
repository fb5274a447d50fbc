"""ln of the integral of exp(g): by the quick rule where it vouches for itself, and else by panels."""

from __future__ import annotations

import numpy as np

from birdsall.numeric.quadrature.line.bell import bell
from birdsall.numeric.quadrature.line.integrand import Array, Estimate, Line, doubles
from birdsall.numeric.quadrature.line.panels import by_panels
from birdsall.numeric.quadrature.line.peaks import Peaks, highest_peak


def integrate_line(line: Line, tolerance: Array) -> Estimate:
    peaks, alone, at_marks = _first_look(line)
    result = Estimate(np.full(line.size, np.nan, peaks.heights.dtype), np.full(line.size, np.inf))
    waiting = np.ones(line.size, bool)
    if line.plain:
        rows, found = bell(line, peaks, alone, at_marks, tolerance)
        result.values[rows], result.errors[rows], waiting[rows] = *found, False
    if (rows := np.flatnonzero(waiting)).size:
        found, _, _ = by_panels(line, rows, _seeds(line, peaks)[rows], tolerance)
        result.values[rows], result.errors[rows] = found
    return result


def _first_look(line: Line) -> tuple[Peaks, Array, Array]:
    """The highest peak, whether it seems to be alone, and g at the marks: at a kink, on its higher side."""
    rows = np.arange(line.size)
    present = np.abs(doubles(line.marks)) < line.far / 2
    marks = np.where(present, line.marks, line.zero)
    nudges = line.nudge(marks) * line.kinks[:, None]
    heights = line.rough(rows, np.concatenate([marks + nudges, (marks - nudges)[line.kinks]]))
    at_marks = heights[: len(marks)]
    at_marks[line.kinks] = np.maximum(at_marks[line.kinks], heights[len(marks) :])
    at_marks[~present] = -np.inf
    return *highest_peak(line, marks, at_marks), at_marks


def seeds_of(line: Line) -> Array:
    return _seeds(line, _first_look(line)[0])


def _seeds(line: Line, peaks: Peaks) -> Array:
    """Where to start a survey: at the highest place found, unless there is none or it is against a wall."""
    return np.where((doubles(peaks.heights) > -np.inf) & (peaks.widths != 0), peaks.positions, line.zero)
