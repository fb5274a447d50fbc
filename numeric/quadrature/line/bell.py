"""The quick rule, for one smooth peak: the trapezoid rule in t, where u = peak + width*4*sinh(t/4).

It answers only where it can vouch for the answer. All else goes to the panels.
"""

from __future__ import annotations

import numpy as np

from birdsall.numeric.quadrature.line.integrand import ROUNDING, Array, Estimate, Line, doubles, is_known
from birdsall.numeric.quadrature.line.peaks import Peaks

STRETCH, END, STEPS, HALVINGS = 4.0, 13.0, 64, 2
REACH = STRETCH * np.sinh(END / STRETCH)  # about 50 widths
NEGLIGIBLE = 80.0  # a mark this far below the peak has no mass, even if its own feature is far wider
_GAUGES = np.array([[-2.0], [0.0], [2.0]])  # where rounding is measured, in widths


def bell(line: Line, peaks: Peaks, at_marks: Array, tolerance: Array) -> tuple[Array, Estimate]:
    """The records that this rule serves, and their integrals."""
    rows = _suitable(line, peaks, at_marks)
    centres, heights, widths = (part[rows] for part in peaks)
    gauged = line.bounded(rows, centres + _GAUGES * widths)
    noise = np.where(is_known(gauged), gauged.errors, np.inf).max(axis=0, initial=0.0)

    def terms(which: Array, t: Array) -> Array:
        offsets = STRETCH * np.sinh(t / STRETCH)[:, None] * widths[which]
        logs = doubles(line.rough(rows[which], centres[which] + offsets) - heights[which])
        return np.exp(np.maximum(logs, -200.0, out=logs), out=logs)  # underflow is slow

    t, step = np.linspace(-END, END, STEPS + 1, retstep=True)
    first, weights = terms(np.arange(rows.size), t), step * np.cosh(t / STRETCH)
    total = weights @ first
    change = np.abs(total - 2 * weights[::2] @ first[::2])
    ends = 4 * REACH * (first[0] + first[-1])
    wanted = np.minimum(np.maximum(tolerance[rows] / 2, noise + ROUNDING), 1e-3)
    for _ in range(HALVINGS):
        which = np.flatnonzero((change > wanted * total) & (ends < wanted * total))
        if not which.size:
            break
        t = np.arange(-END + step / 2, END, step)
        finer = total[which] / 2 + step / 2 * np.cosh(t / STRETCH) @ terms(which, t)
        change[which], total[which], step = np.abs(finer - total[which]), finer, step / 2
    error = (change + ends) / total
    served = (error <= 2 * wanted) & (noise < 1e-3)
    logs = heights + np.log(widths * total)
    return rows[served], Estimate(logs[served], (error + noise + ROUNDING)[served])


def _suitable(line: Line, peaks: Peaks, at_marks: Array) -> Array:
    """The records whose marks are all negligible, or else lie under the nodes and are smooth on their scale."""
    depths = doubles(peaks.heights - at_marks)
    live = depths < NEGLIGIBLE
    distances = np.abs(doubles(line.marks - peaks.positions)) / peaks.widths
    suits = (peaks.widths > line.nudge(peaks.positions)) & (peaks.widths < np.inf)
    suits &= ~(live & (line.kinks[:, None] | ~(distances < REACH))).any(axis=0)
    marks, rows = np.nonzero(live & suits & ~line.guesses[:, None])
    if rows.size:
        spacing = peaks.widths[rows] * np.hypot(1, distances[marks, rows] / STRETCH) / 8
        around = line.rough(rows, line.marks[marks, rows] + np.array([[-2], [-1], [1], [2]]) * spacing)
        fourth = np.array([1, -4, -4, 1]) @ doubles(around - at_marks[marks, rows])
        nearest = np.minimum(depths[marks, rows], doubles(peaks.heights[rows] - around.max(axis=0)))
        suits[rows[~(np.abs(fourth) < 2e-3 * np.exp(np.maximum(nearest - 20, 0)))]] = False
    return np.flatnonzero(suits)
