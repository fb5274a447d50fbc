"""The careful rule: Chebyshev panels along the surveyed ladders, halved until their last coefficients vanish.

The nodes include each panel's ends, so a step or a spike at an anchor cannot hide between two panels.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from birdsall.numeric.quadrature.line.integrand import (
    ROUNDING,
    Array,
    Estimate,
    Line,
    doubles,
    is_known,
    largest,
)
from birdsall.numeric.quadrature.line.survey import Rungs, Sides, masses, survey

DEGREE = 24
MOST_HALVINGS, MOST_BLIND_HALVINGS = 56, 10
MOST_PANELS = 20_000  # of one record, in one round
SINGULAR = 1e-3  # g is taken to be singular at an anchor if a nudge is this much of its width

_MOST_STEPS = 4096  # more than a side can have, so that a side and a step make one whole number
_NODES = chebyshev.chebpts2(DEGREE + 1)
_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_NODES, DEGREE))
_WEIGHTS = np.array([0 if k % 2 else 2 / (1 - k * k) for k in range(DEGREE + 1)]) @ _TO_COEFFICIENTS


class Panels(NamedTuple):
    """Each panel's side, its ends in t, and the series of its mass per unit of the range -1..1."""

    sides: Array
    lows: Array
    highs: Array
    coefficients: Array  # (panels, DEGREE + 1), on a scale that each owner's panels share


def by_panels(line: Line, rows: Array, seeds: Array, tolerance: Array) -> tuple[Estimate, Sides, Panels]:
    """The integrals of the given records, and the pieces of their integrands."""
    sides, rungs, unsurveyed = survey(line, rows, seeds)
    owners, logs = sides.owners[rungs.sides], masses(sides, rungs)
    tops = largest(logs, owners, line.size)
    found = doubles(tops) > -np.inf
    tops = np.where(found, tops, 0.0)
    relative = doubles(logs - tops[owners])
    ceilings = np.where(relative > -np.inf, relative + rungs.errors, -np.inf)
    floors = np.log(np.minimum(tolerance, 1e-3)) - 12
    live = ceilings > floors[owners]

    noise = _noise(sides, rungs, live, line.size)
    lost, diverges = _unbounded(sides, rungs, relative, live, line.size)
    lost |= _beside_the_unknown(sides, rungs, live, noise >= 1)
    lost[unsurveyed] = True
    lost |= ~found & (np.bincount(owners, rungs.errors == np.inf, line.size) > 0)
    diverges |= ~found & (np.bincount(owners, rungs.diverges, line.size) > 1)

    # A record that rounding swamps gets no panels: its top, with a wide error, is all that can be said.
    wanted = ~lost & (noise < 1)
    which, steps = _worth_a_panel(rungs, ceilings, np.where(wanted, floors, np.inf)[owners])
    lows, highs = sides.t(which, steps), sides.t(which, steps + 1)
    panels, totals, errors = _refined(line, sides, which, lows, highs, tops, tolerance)

    # Between an anchor and the start of its side lies a sliver, which matters if g is singular there.
    firsts = np.flatnonzero(rungs.steps == 0)
    shares = sides.nudges / np.abs(sides.widths)
    slivers = np.exp(relative[firsts]) * shares
    totals += np.bincount(sides.owners, slivers, line.size)
    errors += np.bincount(sides.owners, slivers * np.where(shares > SINGULAR, 100, 0.125), line.size)

    values = np.where(wanted, tops + np.log(totals), tops)
    errors = np.where(errors < totals / 2, errors / (totals - errors) + ROUNDING, np.inf)
    errors = np.where(found, np.where(wanted, errors, 750 + 3 * noise), 0.0)
    lost |= errors == np.inf
    values = np.where(lost, np.where(diverges, np.inf, np.nan), values)
    return Estimate(values[rows], np.where(lost, np.inf, errors)[rows]), sides, panels


def _worth_a_panel(rungs: Rungs, ceilings: Array, floors: Array) -> tuple[Array, Array]:
    """The side and the step of each panel in which the mass may pass the floor."""
    inner = np.flatnonzero(rungs.sides[1:] == rungs.sides[:-1])
    # Between two rungs, g is at most its larger value and the Jacobian at most its outer one.
    highest = np.maximum(ceilings[inner] + rungs.t[inner + 1] - rungs.t[inner], ceilings[inner + 1])
    inner = inner[highest > floors[inner]]
    return np.divmod(
        np.unique(rungs.sides[inner] * _MOST_STEPS + rungs.steps[inner].astype(int)), _MOST_STEPS
    )


def _noise(sides: Sides, rungs: Rungs, live: Array, size: int) -> Array:
    """Each owner's largest error where it matters. A peak narrower than a nudge hides its height as well."""
    errors, firsts = rungs.errors.copy(), np.flatnonzero((rungs.steps[:-1] == 0) & (rungs.steps[1:] > 0))
    falls = doubles(rungs.heights[firsts] - rungs.heights[firsts + 1]) / rungs.steps[firsts + 1]
    hidden = (
        (sides.nudges > SINGULAR * np.abs(sides.widths))[rungs.sides[firsts]] & (falls > 3) & (falls < np.inf)
    )
    errors[firsts[hidden]] += 10 * falls[hidden]
    return np.maximum(largest(errors[live], sides.owners[rungs.sides[live]], size), 0)


def _beside_the_unknown(sides: Sides, rungs: Rungs, live: Array, swamped: Array) -> Array:
    """The owners with mass next to a place where g is not known, and where no panel will look."""
    unknown, lost = rungs.errors == np.inf, np.zeros(swamped.size, bool)
    along = (unknown[1:] & live[:-1] | unknown[:-1] & live[1:]) & (rungs.sides[1:] == rungs.sides[:-1])
    lost[sides.owners[rungs.sides[1:][along]]] = True
    firsts = rungs.steps == 0
    across = (unknown[firsts].reshape(-1, 2) & live[firsts].reshape(-1, 2)[:, ::-1]).any(axis=1)
    lost &= swamped
    lost[sides.owners[::2][across]] = True
    return lost


def _unbounded(sides: Sides, rungs: Rungs, relative: Array, live: Array, size: int) -> tuple[Array, Array]:
    """The owners with mass at the last thing that is known of a tail, and those whose mass grows without end."""
    known = np.flatnonzero(rungs.errors < np.inf)
    which, logs = rungs.sides[known], relative[known]
    lasts = np.flatnonzero(np.append(which[1:] != which[:-1], True)[: which.size])
    lasts = lasts[sides.is_tail[which[lasts]] & live[known[lasts]]]
    growing = (which[lasts - 1] == which[lasts]) & (logs[lasts] - logs[lasts - 1] > -1e-6)
    # Towards a singular anchor, the mass in each decade must shrink.
    near, far = np.full((2, len(sides.owners)), np.nan)
    for found, step in ((near, 16), (far, 24)):
        chosen = (rungs.steps == step) & (relative > -np.inf)
        found[rungs.sides[chosen]] = relative[chosen]
    singular = (sides.nudges > SINGULAR * np.abs(sides.widths)) & live[rungs.steps == 0]
    poles = np.flatnonzero(singular & (far < near + 1e-6))
    touching = (rungs.diverges[1:] & live[:-1]) | (rungs.diverges[:-1] & live[1:])
    beside = np.flatnonzero(touching & (rungs.sides[1:] == rungs.sides[:-1]))
    lost, diverges = np.zeros(size, bool), np.zeros(size, bool)
    lost[sides.owners[np.append(which[lasts], poles)]] = True
    diverges[sides.owners[np.concatenate([which[lasts[growing]], poles, rungs.sides[beside]])]] = True
    return lost, diverges


def _refined(
    line: Line, sides: Sides, which: Array, lows: Array, highs: Array, tops: Array, tolerance: Array
) -> tuple[Panels, Array, Array]:
    totals, errors = np.zeros(line.size), np.zeros(line.size)
    done = [Panels(which[:0], lows[:0], highs[:0], np.zeros((0, DEGREE + 1)))]
    for depth in range(MOST_HALVINGS + 1):
        if not which.size:
            break
        owners, halves = sides.owners[which], (highs - lows) / 2
        t = lows + halves * (1 + _NODES[:, None])
        found = line.bounded(owners, sides.positions(which, t))
        known = is_known(found)
        logs = np.where(known, doubles(found.values - tops[owners]) + sides.log_jacobian(which, t), -np.inf)
        wobble = np.where(logs > -np.inf, found.errors + ROUNDING * (1 + t / 4), 0)
        terms = halves * np.exp(logs)
        coefficients = _TO_COEFFICIENTS @ terms
        sums, noise = _WEIGHTS @ terms, halves * (_WEIGHTS @ (np.exp(logs + wobble) * -np.expm1(-wobble)))
        # Where a node is not known, the panel stands only if the rest of it is negligible, however narrow.
        blind = ~known.all(axis=0)
        doubt = np.where(blind, 1e3 * np.exp(logs.max(axis=0)), np.abs(coefficients[-3:]).sum(axis=0))
        so_far = totals + np.bincount(owners, sums, line.size)
        split = doubt > np.maximum(np.minimum(tolerance, 1e-3)[owners] * so_far[owners] / 64, noise)
        split &= depth < np.where(blind, MOST_BLIND_HALVINGS, MOST_HALVINGS)
        split &= np.bincount(owners, blind & split)[owners] < 6
        split &= np.bincount(owners)[owners] < MOST_PANELS
        kept = ~split
        totals += np.bincount(owners[kept], sums[kept], line.size)
        errors += np.bincount(owners[kept], (doubt + noise)[kept], line.size)
        done.append(Panels(which[kept], lows[kept], highs[kept], coefficients.T[kept]))
        middles = (lows + halves)[split]
        which = np.tile(which[split], 2)
        lows, highs = np.append(lows[split], middles), np.append(middles, highs[split])
    return Panels(*(np.concatenate(parts) for parts in zip(*done, strict=True))), totals, errors
