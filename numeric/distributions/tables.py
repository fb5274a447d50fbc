"""The outermost variable of an integral, tabulated: the share of the mass below a value, and random draws."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral
from birdsall.numeric.quadrature.integrate import BITS, DOUBLE, Inputs, prepared, working
from birdsall.numeric.quadrature.line.integrand import Array, Estimate, doubles, is_known, largest
from birdsall.numeric.quadrature.line.panels import DEGREE, by_panels
from birdsall.numeric.quadrature.line.rule import first_look, seeds
from birdsall.numeric.quadrature.line.sums import LONGEST, SHORT, narrowed
from birdsall.numeric.quadrature.line.survey import masses, survey
from birdsall.numeric.quadrature.nested import Records

CELLS = 64  # in a panel, for draws. The density is taken as linear in each
_EDGES = np.linspace(-1, 1, CELLS + 1)
_TO_DENSITY = chebyshev.chebvander(_EDGES, DEGREE).T
_TO_MASS = np.diff(chebyshev.chebval(_EDGES, chebyshev.chebint(np.eye(DEGREE + 1))), axis=1)


def _choose(owners: Array, weights: Array, wanted: Array, generator: np.random.Generator) -> Array:
    """For each wanted owner, the index of one of its weights, at random. `owners` is sorted."""
    shares = np.nan_to_num(weights / np.bincount(owners, weights)[owners], posinf=0.0)
    reached = np.concatenate([[0.0], np.cumsum(shares)])
    firsts, lasts = (np.searchsorted(owners, np.arange(owners[-1] + 2), side) for side in ("left", "right"))
    targets = reached[firsts[wanted]] + generator.random(wanted.size)
    return np.asarray(
        np.clip(np.searchsorted(reached, targets, "right") - 1, firsts[wanted], lasts[wanted] - 1)
    )


class Curve:
    """A continuous variable, as the panels that integrate its density. Mass below `least` may be left out."""

    def __init__(self, records: Records, bits: int, tolerance: float, least: float) -> None:
        self.records, self.bits = records, bits
        line = records.line(np.full(records.size, tolerance / 2))
        rows, allowed = np.arange(records.size), np.full(records.size, tolerance * least)
        found, self.sides, panels = by_panels(line, rows, seeds(line, first_look(line)[0]), allowed)
        self.errors = np.where(doubles(found.values) > -np.inf, found.errors, np.inf)
        order = np.argsort(panels.sides, kind="stable")
        self.panels = type(panels)(*(part[order] for part in panels))

    @cached_property
    def _integrals(self) -> Array:
        return np.asarray(chebyshev.chebint(self.panels.coefficients.T, lbnd=-1))

    def shares(self, values: Array) -> tuple[Array, Array]:
        """The first record's share of mass at or below each value, and above it. Each is accurate when small."""
        which, lows, highs, _ = self.panels
        records, widths = self.records, self.sides.widths[which]
        with working(self.bits):
            (u,) = records.inner(np.zeros(1, int), values[:, None]).computed([records.level.position])
            t = np.arcsinh(doubles(u[:, None] - self.sides.starts[which]) / widths)
        whole, places = self._integrals.sum(axis=0), 2 * (t - lows) / (highs - lows) - 1
        nearer = chebyshev.chebval(np.clip(places, -1, 1), self._integrals, tensor=False)
        nearer = np.where(places <= -1, 0.0, np.where(places >= 1, whole, nearer))
        below, above = np.where(widths > 0, [nearer, whole - nearer], [whole - nearer, nearer]).sum(axis=2)
        return below / whole.sum(), above / whole.sum()

    def draw(self, owners: Array, generator: np.random.Generator) -> Array:
        which, lows, highs, coefficients = self.panels
        weights = np.maximum(coefficients @ _TO_MASS, 0)
        chosen = _choose(np.repeat(self.sides.owners[which], CELLS), weights.ravel(), owners, generator)
        panel, cell = np.divmod(chosen, CELLS)
        density, share = np.maximum(coefficients @ _TO_DENSITY, 1e-150), generator.random(owners.size)
        left, right = density[panel, cell], density[panel, cell + 1]
        within = share * (left + right) / (left + np.sqrt(left * left * (1 - share) + right * right * share))
        t = lows[panel] + (highs - lows)[panel] * (cell + within) / CELLS
        with working(self.bits):
            u = self.sides.positions(which[panel], t)
            return doubles(self.records.inner(owners, u[None]).computed([self.records.level.value])[0])


class Steps:
    """A whole variable, as runs of neighbouring values. A run is longer than 1 only where the terms are level."""

    def __init__(self, records: Records, bits: int, tolerance: float, least: float) -> None:
        line = records.line(np.full(records.size, tolerance / 2))
        ends = records.computed(records.level.ends)
        lows, highs = map(doubles, ends if records.level.smooth else narrowed(line, *ends))
        short = highs - lows < (SHORT if records.level.smooth else LONGEST)
        owners, edges = np.tile(np.flatnonzero(short), 2), np.append(lows[short], highs[short] + 1)
        pieces = max((highs - lows)[short].max(initial=0) + 1, 1 << (14 if records.size < 8 else 9))
        self.errors = np.zeros(records.size)
        if records.level.smooth and (rows := np.flatnonzero(~short)).size:
            sides, rungs, _ = survey(line, rows, seeds(line, first_look(line)[0])[rows])
            logs, holders = masses(sides, rungs).values, sides.owners[rungs.sides]
            live = doubles(logs - largest(logs, holders, line.size)[holders]) > np.log(tolerance * least) - 12
            self.errors[holders[live & (rungs.t == sides.ends[rungs.sides]) & sides.is_tail[rungs.sides]]] = (
                np.inf
            )
            near = np.convolve(live, [1, 1, 1], "same") > 0
            places = np.floor(doubles(sides.positions(rungs.sides[near], rungs.t[near])))
            owners = np.concatenate([owners, *[holders[near]] * 3])
            edges = np.concatenate([edges, places - 1, places, places + 2])
        order = np.lexsort((edges := np.clip(edges, lows[owners], highs[owners] + 1), owners))
        self.owners, self.starts, self.lengths = _runs(owners[order], edges[order], pieces)
        found = line.bounded(self.owners, (self.starts + (self.lengths - 1) / 2)[None] + line.zero)
        self._weigh(Estimate(found.values[0], found.errors[0]), records.size)

    def _weigh(self, found: Estimate, size: int) -> None:
        known = is_known(found)
        logs = np.where(known, found.values, -np.inf)
        self.weights = self.lengths * np.exp(doubles(logs - largest(logs, self.owners, size)[self.owners]))
        doubts = np.where(known, np.where(self.weights > 0, self.weights * found.errors, 0), np.inf)
        self.errors += np.bincount(self.owners, doubts, size) / np.bincount(self.owners, self.weights, size)

    def shares(self, values: Array) -> tuple[Array, Array]:
        """The share of mass at or below each value, and above it. There must be one record."""
        run = np.clip(np.searchsorted(self.starts, values, "right") - 1, 0, None)
        within = np.clip((np.floor(values) + 1 - self.starts[run]) / self.lengths[run], 0, 1)
        before, after = self._sums
        below, above = before[run] + within * self.weights[run], after[run] + (1 - within) * self.weights[run]
        return below / before[-1], above / before[-1]

    @cached_property
    def _sums(self) -> tuple[Array, Array]:
        return np.append(0, np.cumsum(self.weights)), np.append(np.cumsum(self.weights[:0:-1])[::-1], 0)

    def draw(self, owners: Array, generator: np.random.Generator) -> Array:
        run = _choose(self.owners, self.weights, owners, generator)
        return np.asarray(self.starts[run] + np.floor(self.lengths[run] * generator.random(owners.size)))


def _runs(owners: Array, edges: Array, pieces: float) -> tuple[Array, Array, Array]:
    """The gaps between each owner's edges, each cut into at most that many runs: owners, starts and lengths."""
    gaps = np.where(owners[1:] == owners[:-1], np.diff(edges), 0)
    counts = np.minimum(gaps, pieces).astype(int)
    gap = np.repeat(np.arange(gaps.size), counts)
    rank = np.arange(gap.size) - (np.cumsum(counts) - counts)[gap]
    starts, ends = (np.floor(gaps[gap] / counts[gap] * step) for step in (rank, rank + 1))
    ends = np.where(rank + 1 == counts[gap], gaps[gap], ends)
    return owners[gap], edges[gap] + starts, ends - starts


Table = Curve | Steps


def attempt(
    node: LogIntegral, inputs: Inputs, tolerance: float, least: float = 1.0, bits: int = DOUBLE
) -> Table:
    """One pass, whose `errors` tell how it went. The integrand must not be a mixture; arrays must be flat."""
    with working(bits):
        ((records, _),) = prepared(node, inputs, tolerance, bits, kept=1)
        return (Steps if records.level.ends else Curve)(records, bits, tolerance, least)


def tabulate(node: LogIntegral, inputs: Inputs, tolerance: float, least: float = 1.0) -> Table:
    """The table for scalar inputs, at whatever precision it needs."""
    for bits in BITS[:-1]:
        if (table := attempt(node, inputs, tolerance, least, bits)).errors[0] <= tolerance:
            return table
    raise AccuracyError(f"the density of {node.limits[0][0]} could not be tabulated to within {tolerance:g}")
