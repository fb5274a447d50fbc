"""Where the mass is: ladders that run out from every peak and mark, in steps that grow with the distance.

Each anchor has two sides, which reach halfway to its neighbours. On a side u = start + width*sinh(t), where
g changes by about 1 over `width`. So a spike, a kink, a singularity and a heavy tail are all gentle in t.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from birdsall.numeric.quadrature.line.integrand import Array, Line, doubles, is_known, largest
from birdsall.numeric.quadrature.line.peaks import FALLEN, RESOLVED, climb

PANEL = 1.4  # in t
MOST_ROUNDS, MOST_ANCHORS = 12, 1000
FAINT = 60.0
MOST_UNSEEN = 5.5  # panels of a tail in which nothing is known, before it is given up


class Sides(NamedTuple):
    """In order of owner, then of position."""

    owners: Array
    starts: Array  # a nudge away from the anchor
    nudges: Array
    widths: Array  # negative on the left of an anchor
    ends: Array  # in t
    hurries: Array  # the t beyond which the steps themselves grow
    is_tail: Array

    def t(self, which: Array, steps: Array) -> Array:
        even = PANEL * steps
        t = even + 0.2 * np.maximum(even - self.hurries[which], 0) ** 2
        return np.asarray(np.minimum(t, self.ends[which]))

    def positions(self, which: Array, t: Array) -> Array:
        half = np.exp(t / 2)  # sinh(t) alone may overflow
        offsets = self.widths[which] * half * half * (np.expm1(-2 * t) / -2)
        return np.asarray(self.starts[which] + offsets)

    def log_jacobian(self, which: Array, t: Array) -> Array:
        return np.asarray(np.log(np.abs(self.widths[which]) / 2) + t + np.log1p(np.exp(-2 * t)))


class Rungs(NamedTuple):
    """In order of side, then of distance from the anchor."""

    sides: Array
    steps: Array  # in panels
    t: Array
    heights: Array  # -inf where not known
    errors: Array  # inf where not known
    diverges: Array


def survey(line: Line, rows: Array, seeds: Array) -> tuple[Sides, Rungs, Array]:
    """Ladders from the marks, the seeds and each peak that they turn up; and the owners with peaks to spare."""
    anchors = np.concatenate([line.marks[:, rows], seeds[None]]).ravel()
    owners = np.tile(rows, len(line.marks) + 1)
    present = np.abs(doubles(anchors)) < line.far / 2
    anchors, owners = anchors[present], owners[present]
    for _ in range(MOST_ROUNDS):
        sides = _sides(line, owners, anchors)
        rungs = _ladders(line, sides)
        finders, found = _hidden_peaks(line, sides, rungs)
        if not finders.size or np.bincount(owners).max() > MOST_ANCHORS:
            break
        anchors, owners = np.concatenate([anchors, found]), np.concatenate([owners, finders])
    return sides, rungs, finders


def _sides(line: Line, owners: Array, anchors: Array) -> Sides:
    order = np.argsort(anchors, kind="stable")
    order = order[np.argsort(owners[order], kind="stable")]
    owners, anchors = owners[order], anchors[order]
    apart = np.append(True, (doubles(anchors[1:] - anchors[:-1]) > line.nudge(anchors[1:]) / 4))
    distinct = apart | np.append(True, owners[1:] != owners[:-1])
    owners, anchors = owners[distinct], anchors[distinct]
    halves = np.where(owners[1:] == owners[:-1], doubles(anchors[1:] - anchors[:-1]) / 2, np.inf)
    reaches = np.stack([np.append(np.inf, halves), np.append(halves, np.inf)], axis=1).ravel()
    owners, anchors, signs = np.repeat(owners, 2), np.repeat(anchors, 2), np.tile([-1.0, 1.0], len(owners))
    nudges = np.minimum(line.nudge(anchors), reaches / 2)
    starts, lengths = anchors + signs * nudges, np.minimum(reaches - nudges, line.far)
    widths = _widths(line, owners, starts, signs, nudges, lengths)
    ratios = lengths / widths
    ends = np.where(ratios < 1e300, np.arcsinh(ratios), np.log(2 * lengths) - np.log(widths))
    hurries = np.maximum(np.log1p(np.abs(doubles(anchors))) - np.log(widths), 0) + 20
    return Sides(owners, starts, nudges, signs * widths, ends, hurries, reaches == np.inf)


def _widths(line: Line, owners: Array, starts: Array, signs: Array, least: Array, most: Array) -> Array:
    """The distance over which g changes by 1, within a factor of 2, by searching its logarithm."""
    base = line.rough(owners, starts[None])
    low, span = np.log(least), np.log(most) - np.log(least)
    while span.max() > 0.7:
        span = span / 4
        tried = line.rough(owners, starts + signs * np.exp(low + span * np.array([[1], [2], [3]])))
        level = (np.abs(doubles(tried - base)) <= 1) | (
            (doubles(tried) == -np.inf) & (doubles(base) == -np.inf)
        )
        low = low + span * np.cumprod(level, axis=0).sum(axis=0)
    return np.asarray(np.exp(low + span / 2))


def _ladders(line: Line, sides: Sides) -> Rungs:
    stride, count = (1.0, 5) if line.plain else (0.25, 24)
    active, first = np.arange(len(sides.owners)), 0.0
    tops = np.full(line.size, -np.inf, sides.starts.dtype)
    latest = np.full(active.size, np.nan, tops.dtype)  # each side's last known height
    blocks, unseen = [], np.zeros(active.size)
    while active.size:
        steps = first + stride * np.arange(count)[:, None] + np.zeros(active.size)
        t, owners = sides.t(active, steps), sides.owners[active]
        found = line.bounded(owners, sides.positions(active, t))
        known = is_known(found)
        heights = np.where(known, found.values, -np.inf)
        fresh = sides.t(active, steps - stride) < sides.ends[active]
        errors, diverges = np.where(known, found.errors, np.inf), doubles(found.values) == np.inf
        block = (np.broadcast_to(active, t.shape), steps, t, heights, errors, diverges)
        blocks.append([part[fresh] for part in block])
        np.maximum.at(tops, owners, heights.max(axis=0))
        last = count - 1 - known[::-1].argmax(axis=0)
        latest[active] = np.where(known.any(axis=0), heights[last, np.arange(active.size)], latest[active])
        drops = doubles(tops[owners] - latest[active])
        falling = ~(doubles(heights[-1] - heights[-2]) > 0)
        beyond = line.plain | (t[-1] > sides.hurries[active] - 17)
        spent = falling & np.where(known[-1], (drops > FALLEN + t[-1]) & beyond, drops > FAINT + t[-1])
        unseen[active] = np.where(known.any(axis=0), 0, unseen[active] + stride * count)
        spent |= sides.is_tail[active] & (unseen[active] > MOST_UNSEEN)
        active, first = active[~spent & (t[-1] < sides.ends[active])], first + stride * count
    rungs = Rungs(*(np.concatenate(parts) for parts in zip(*blocks, strict=True)))
    order = np.argsort(rungs.sides, kind="stable")
    return Rungs(*(part[order] for part in rungs))


def _hidden_peaks(line: Line, sides: Sides, rungs: Rungs) -> tuple[Array, Array]:
    """The owners and positions of peaks that matter, and that panels between the rungs could miss."""
    signs = np.sign(sides.widths[rungs.sides])
    order = np.lexsort((signs * rungs.t, rungs.sides))
    # Two sides that meet share their last rung.
    order = order[~((signs < 0) & (rungs.t == sides.ends[rungs.sides]) & ~sides.is_tail[rungs.sides])[order]]
    which, t, heights, errors = (part[order] for part in (rungs.sides, rungs.t, rungs.heights, rungs.errors))
    owners = sides.owners[which]
    rises = doubles(heights[1:] - heights[:-1])
    sharp = np.maximum(rises[:-1], -rises[1:]) > RESOLVED + 2 * errors[1:-1]
    inside = (owners[:-2] == owners[2:]) & (t[1:-1] > 0) & (errors[:-2] + errors[2:] < np.inf)
    middles = 1 + np.flatnonzero((rises[:-1] > 0) & (rises[1:] <= 0) & sharp & inside)
    triples = middles + np.array([[-1], [0], [1]])
    brackets = sides.positions(which[triples], t[triples])
    peaks = climb(line, owners[middles], brackets, heights[triples])
    narrow = peaks.widths < doubles(brackets[2] - brackets[0]) / 50
    missed = narrow | (doubles(peaks.heights - heights[middles]) > RESOLVED)
    tops = largest(np.append(heights, peaks.heights), np.append(owners, owners[middles]), line.size)
    kept = missed & (doubles(tops[owners[middles]] - peaks.heights) < 3 * FAINT)
    # A position that rounding alone has moved is no new peak.
    kept &= np.abs(doubles(peaks.positions - sides.starts[which[middles]])) > 4 * line.nudge(peaks.positions)
    return owners[middles][kept], peaks.positions[kept]


def masses(sides: Sides, rungs: Rungs) -> Array:
    """ln of the integrand in t, at the rungs."""
    return np.asarray(rungs.heights + sides.log_jacobian(rungs.sides, rungs.t))


def depths(sides: Sides, rungs: Rungs, size: int) -> Array:
    """How far each of the `masses` lies below its owner's largest."""
    owners, logs = sides.owners[rungs.sides], masses(sides, rungs)
    return doubles(largest(logs, owners, size)[owners] - logs)
