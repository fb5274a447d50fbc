"""The quick rule, for one smooth peak: the trapezoid rule in t, where u = peak + width*4*sinh(t/4).

It answers only where it can vouch for the answer. All else goes to the panels.
"""

from __future__ import annotations

import numpy as np

from birdsall.numeric.quadrature.line.integrand import (
    BLOCK,
    ROUNDING,
    Array,
    Estimate,
    Line,
    doubles,
    is_known,
)
from birdsall.numeric.quadrature.line.peaks import Peaks

STRETCH, STEP, HALVINGS = 4.5, 0.25, 2
RINGS = (25, 33, 56)  # nodes on each side. A ring is added only where the one inside it ends too high
REACHES = STRETCH * np.sinh(STEP * np.array(RINGS) / STRETCH)  # about 8, 14 and 50 widths
NEGLIGIBLE = 80.0  # a mark this far below the peak has no mass, even if its own feature is far wider
_GAUGES = np.array([[-2.0], [2.0]])  # where rounding is measured, in widths
_SKETCH = np.linspace(-4.5, 4.5, 7)


class _Nodes:
    """Weighted sums of exp(g), relative to the peak, and the error that g's own rounding puts in them."""

    def __init__(self, line: Line, rows: Array, peaks: Peaks) -> None:
        self.line, self.rows, self.peaks = line, rows, Peaks(*(part[rows] for part in peaks))
        self.noise = np.zeros(rows.size)
        if line.rough_is_exact:
            gauged = line.bounded(rows, self.peaks.positions + _GAUGES * self.peaks.widths)
            self.noise = np.where(is_known(gauged), gauged.errors, np.inf).max(axis=0, initial=0.0)

    def sums(self, which: Array, t: Array, weights: Array) -> Array:
        """One row for each row of weights, which the rule's Jacobian multiplies."""
        offsets, slopes = STRETCH * np.sinh(t / STRETCH)[:, None], np.cosh(t / STRETCH)
        sums, width = np.empty((len(weights), which.size)), BLOCK // t.size
        for start in range(0, which.size, width):
            logs = self._logs(which[start : start + width], offsets, slopes)
            np.maximum(logs, -200.0, out=logs)  # underflow is slow
            sums[:, start : start + width] = (weights * slopes) @ np.exp(logs, out=logs)
        return sums

    def _logs(self, which: Array, offsets: Array, slopes: Array) -> Array:
        centres, heights, widths = (part[which] for part in self.peaks)
        positions = offsets * widths + centres
        if self.line.rough_is_exact:
            return np.asarray(
                np.subtract(self.line.rough(self.rows[which], positions), heights, out=positions)
            )
        found = self.line.bounded(self.rows[which], positions)
        logs = doubles(found.values - heights)
        errors = np.where(logs > -np.inf, np.exp(logs + found.errors) * -np.expm1(-found.errors), 0)
        worst = np.where(is_known(found), errors * slopes[:, None], np.inf).max(axis=0)
        self.noise[which] = np.maximum(self.noise[which], 1.5 * worst)
        return logs

    def log(self, totals: Array) -> Array:
        return np.asarray(self.peaks.heights + np.log(self.peaks.widths * totals))


def bell(line: Line, peaks: Peaks, alone: Array, at_marks: Array, tolerance: Array) -> tuple[Array, Estimate]:
    """The records that this rule serves, and their integrals. An infinite tolerance asks for a mere sketch."""
    rows, outermost = _suitable(line, peaks, alone, at_marks)
    nodes, which = _Nodes(line, rows, peaks), np.arange(rows.size)
    if np.all(tolerance == np.inf):
        (total,) = nodes.sums(which, _SKETCH, np.full((1, _SKETCH.size), 1.5))
        served = (nodes.noise < 0.1) & (total < 100)
        return rows[served], Estimate(nodes.log(total)[served], np.full(served.sum(), 0.01))

    allowed = np.minimum(tolerance[rows] / 2, 1e-3)
    total, change, ends = np.zeros((3, rows.size))
    for inner, outer, reach in zip((-1, *RINGS), RINGS, REACHES, strict=False):
        steps = np.array([step for step in range(-outer, outer + 1) if abs(step) > inner])
        # The rule; its difference from the rule with every other node; and a bound for what lies beyond.
        weights = np.stack([np.full(steps.size, STEP), STEP * (-1.0) ** steps, 8 * (np.abs(steps) == outer)])
        more, difference, ends[which] = nodes.sums(which, STEP * steps, weights)
        total[which] += more
        change[which] += difference
        wanted = np.maximum(allowed, nodes.noise + ROUNDING)
        which = which[(outermost[which] > reach) | (ends[which] > wanted[which] / 4)]
    change, step, end = np.abs(change), STEP, STEP * RINGS[-1]
    for _ in range(HALVINGS):
        which = np.flatnonzero((change > wanted * total) & (ends < wanted * total))
        t = np.arange(-end + step / 2, end, step)
        finer = total[which] / 2 + nodes.sums(which, t, np.full((1, t.size), step / 2))[0]
        change[which], total[which], step = np.abs(finer - total[which]), finer, step / 2
    error = (change + ends) / total
    served = (error <= 1.5 * wanted) & (nodes.noise < 0.25)
    return rows[served], Estimate(nodes.log(total)[served], (error + nodes.noise + ROUNDING)[served])


def _suitable(line: Line, peaks: Peaks, alone: Array, at_marks: Array) -> tuple[Array, Array]:
    """The records whose marks are negligible, or lie under the nodes and are smooth on their scale.

    With them comes the distance, in widths, to each one's outermost mark that matters.
    """
    depths = doubles(peaks.heights - at_marks)
    live = depths < NEGLIGIBLE
    distances = np.abs(doubles(line.marks - peaks.positions)) / peaks.widths
    suits = alone & (peaks.widths > line.nudge(peaks.positions)) & (peaks.widths < np.inf)
    suits &= ~(live & (line.kinks[:, None] | ~(distances < REACHES[-1]))).any(axis=0)
    marks, rows = np.nonzero(live & suits & ~line.guesses[:, None])
    if rows.size:
        spacing = peaks.widths[rows] * np.hypot(1, distances[marks, rows] / STRETCH) / 8
        positions = line.marks[marks, rows] + np.arange(-2.0, 3.0)[:, None] * spacing
        around = line.rough(rows, positions) if line.rough_is_exact else line.bounded(rows, positions).values
        fourth = np.array([1, -4, 6, -4, 1]) @ doubles(around - around[2])
        nearest = np.minimum(depths[marks, rows], doubles(peaks.heights[rows] - around.max(axis=0)))
        suits[rows[~(np.abs(fourth) < 2e-3 * np.exp(np.maximum(nearest - 20, 0)))]] = False
    return np.flatnonzero(suits), np.where(live, distances, 0).max(axis=0, initial=0)[suits]
