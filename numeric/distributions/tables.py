"""The outermost variable of an integral, tabulated: the share of the mass below a value, and the inverse."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import chebyshev

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral
from birdsall.numeric.formulas.evaluate import Inputs
from birdsall.numeric.quadrature.integrate import BITS, DOUBLE, prepared, working
from birdsall.numeric.quadrature.line.integrand import (
    Array,
    Estimate,
    Line,
    doubles,
    is_known,
    largest,
    ranks,
)
from birdsall.numeric.quadrature.line.panels import DEGREE, Panels, by_panels
from birdsall.numeric.quadrature.line.rule import seeds_of
from birdsall.numeric.quadrature.line.sums import LONGEST, SHORT, narrowed
from birdsall.numeric.quadrature.line.survey import depths, survey
from birdsall.numeric.quadrature.nested import Records

CELLS = 64  # in a panel, for quantiles. The density is taken as linear in each
_RUNS = (1 << 9, 1 << 14)  # the fewest and the most between two rungs of a whole variable
_EDGES = np.linspace(-1, 1, CELLS + 1)
_TO_DENSITY = chebyshev.chebvander(_EDGES, DEGREE).T
_TO_MASS = np.diff(chebyshev.chebval(_EDGES, chebyshev.chebint(np.eye(DEGREE + 1))), axis=1)


@dataclass(frozen=True)
class Aim:
    """The relative tolerance, which holds for tails down to `least`: one number, or one for each record."""

    tolerance: float
    least: Array | float
    bits: int = DOUBLE


def located(ends: Array, chances: Array) -> Array:
    """Row by row, the first of the running totals `ends` to reach each chance of the whole."""
    wanted, last = chances * ends[:, -1:], ends.shape[1] - 1
    if len(ends) == 1:
        return np.asarray(np.searchsorted(ends[0, :-1], wanted))
    cells = np.zeros(wanted.shape, np.intp)
    for bit in reversed(range(last.bit_length())):
        short = np.take_along_axis(ends, np.minimum(cells + ((1 << bit) - 1), last), 1) < wanted
        cells += short << bit
    return np.asarray(np.minimum(cells, last))


def around(masses: Array) -> tuple[Array, Array]:
    """At each edge of the cells, the mass before it and the mass after it. Each is accurate when small."""
    return np.append(0, np.cumsum(masses)), np.append(np.cumsum(masses[::-1])[::-1], 0)


def _shares(edges: tuple[Array, Array], cells: Array, within: Array, masses: Array) -> tuple[Array, Array]:
    """The shares below and above points that have `within` of the `masses` of their own cells below them."""
    before, after = edges
    return (before[cells] + within) / before[-1], (after[cells + 1] + (masses - within)) / before[-1]


class Table(ABC):
    """Each record's range, cut into pieces that are in order of record and then of position."""

    errors: Array  # of each record's distribution function
    _owners: Array  # of the pieces
    _log_total: Array

    def __init__(self, records: Records, offset: Estimate, aim: Aim) -> None:
        self._records, self._aim = records, aim
        line = records.line(np.full(records.size, aim.tolerance / 2))
        self._cut(line, np.full(records.size, aim.tolerance * aim.least))
        self.log_mass = Estimate(doubles(self._log_total + offset.values), self.errors + offset.errors)

    @abstractmethod
    def _cut(self, line: Line, allowed: Array) -> None: ...

    @abstractmethod
    def shares(self, values: Array) -> tuple[Array, Array]:
        """The share of the mass at or below each value, and above it. There must be one record."""

    @abstractmethod
    def quantile(self, chances: Array) -> Array:
        """For a row of chances for each record. A record with an infinite error gives nonsense."""

    @abstractmethod
    def _cell_masses(self) -> Array:
        """(pieces, cells in each)"""

    @cached_property
    def _running_totals(self) -> Array:
        masses, places = self._cell_masses(), ranks(self._owners)
        padded = np.zeros((self._records.size, places.max() + 1, masses.shape[1]))
        padded[self._owners, places] = masses
        masses = padded.reshape(len(padded), -1)
        # Added to a total near 1, the many small cells of an upper tail would each be rounded away.
        before, onwards = np.cumsum(masses, axis=1), np.cumsum(masses[:, ::-1], axis=1)[:, ::-1]
        return np.where(before < onwards, before, onwards[:, :1] - (onwards - masses))

    def _located(self, chances: Array, cells_in_piece: int) -> tuple[Array, Array, Array]:
        """The piece and the cell in which each chance is reached, and the share of the cell that it takes."""
        ends = self._running_totals
        cells = located(ends, chances)
        before = np.where(cells > 0, np.take_along_axis(ends, cells - 1, 1), 0)
        shares = (chances * ends[:, -1:] - before) / (np.take_along_axis(ends, cells, 1) - before)
        pieces, cells = np.divmod(cells, cells_in_piece)
        pieces += np.searchsorted(self._owners, np.arange(len(ends)))[:, None]
        return np.minimum(pieces, self._owners.size - 1), cells, np.clip(np.nan_to_num(shares), 0, 1)


class Curve(Table):
    """A continuous variable, as the panels that integrate its density."""

    def _cut(self, line: Line, allowed: Array) -> None:
        found, self._sides, (which, lows, highs, series) = by_panels(
            line, np.arange(line.size), seeds_of(line), allowed
        )
        self._log_total, self.errors = (
            found.values,
            np.where(doubles(found.values) > -np.inf, found.errors, np.inf),
        )
        # On the left of an anchor t runs backwards, so those panels are turned round.
        signs = np.sign(self._sides.widths[which])
        lows, highs = np.where(signs > 0, [lows, highs], [highs, lows])
        series = series * np.where(np.arange(DEGREE + 1) % 2, signs[:, None], 1)
        order = np.lexsort((signs * lows, which))
        self._panels = Panels(which[order], lows[order], highs[order], series[order])
        self._owners = self._sides.owners[self._panels.sides]

    @cached_property
    def _integrals(self) -> Array:
        return np.asarray(chebyshev.chebint(self._panels.coefficients.T, lbnd=-1))

    def shares(self, values: Array) -> tuple[Array, Array]:
        (which, lows, highs, _), sides, records = self._panels, self._sides, self._records
        with working(self._aim.bits):
            (u,) = records.inner(np.zeros(1, int), values[:, None]).computed([records.level.position])
            panel = np.searchsorted(sides.positions(which, lows)[1:], u, "right")
            t = np.arcsinh(doubles(u - sides.starts[which[panel]]) / sides.widths[which[panel]])
        places = np.clip(2 * (t - lows[panel]) / (highs - lows)[panel] - 1, -1, 1)
        masses = self._integrals.sum(axis=0)
        within = _series_at(self._integrals, panel, places)
        within = np.where(places == -1, 0.0, np.where(places == 1, masses[panel], within))
        return _shares(around(masses), panel, within, masses[panel])

    def _cell_masses(self) -> Array:
        return np.asarray(np.maximum(self._panels.coefficients @ _TO_MASS, 0))

    @cached_property
    def _densities(self) -> Array:
        return np.asarray(np.maximum(self._panels.coefficients @ _TO_DENSITY, 1e-150))

    def quantile(self, chances: Array) -> Array:
        (which, lows, highs, _), records = self._panels, self._records
        panel, cell, share = self._located(chances, CELLS)
        left, right = self._densities[panel, cell], self._densities[panel, cell + 1]
        within = share * (left + right) / (left + np.sqrt(left * left * (1 - share) + right * right * share))
        t = lows[panel] + (highs - lows)[panel] * (cell + within) / CELLS
        with working(self._aim.bits):
            u = self._sides.positions(which[panel], t).T
            (values,) = records.inner(np.arange(records.size), u).computed([records.level.value])
        return doubles(values).reshape(u.shape).T


def _series_at(series: Array, panels: Array, places: Array) -> Array:
    """Clenshaw's sum of each place's own series. `chebval` would need a copy of all the terms for each place."""
    twice, last, before = 2 * places, np.zeros(places.shape), np.zeros(places.shape)
    for terms in series[:0:-1]:
        last, before = terms.take(panels) + twice * last - before, last
    return np.asarray(series[0].take(panels) + places * last - before)


class Steps(Table):
    """A whole variable, as runs of neighbouring values, in each of which the terms follow a parabola."""

    def _cut(self, line: Line, allowed: Array) -> None:
        level, self.errors = self._records.level, np.zeros(line.size)
        ends = self._records.computed(level.ends)
        lows, highs = map(doubles, ends if level.smooth else narrowed(line, *ends))
        short = highs - lows < (SHORT if level.smooth else LONGEST)
        owners, edges = np.tile(np.flatnonzero(short), 2), np.append(lows[short], highs[short] + 1)
        if level.smooth and not short.all():
            more_owners, more_edges = self._surveyed(line, np.flatnonzero(~short), allowed)
            owners, edges = np.append(owners, more_owners), np.append(edges, more_edges)
        edges = np.clip(edges, lows[owners], highs[owners] + 1)
        order = np.lexsort((edges, owners))
        # A parabola's error goes as the fourth power of a run's length, and deep tails are steep.
        enough = self._aim.tolerance**-0.25 * (1 - np.log(np.min(self._aim.least)))
        most = max((highs - lows)[short].max(initial=0) + 1, np.clip(enough, *_RUNS))
        self._owners, self._starts, self._lengths = _runs(owners[order], edges[order], most)
        self._weigh(line)

    def _surveyed(self, line: Line, rows: Array, allowed: Array) -> tuple[Array, Array]:
        """Owners and edges, at the rungs with mass and at the kinks. A tail with mass at its last rung is lost."""
        sides, rungs, _ = survey(line, rows, seeds_of(line)[rows])
        owners = sides.owners[rungs.sides]
        live = depths(sides, rungs, line.size) < 12 - np.log(allowed)[owners]
        self.errors[owners[live & (rungs.t == sides.ends[rungs.sides]) & sides.is_tail[rungs.sides]]] = np.inf
        near = np.convolve(live, [1, 1, 1], "same") > 0
        # Rungs lie between whole numbers, so they cannot see a term that a condition singles out.
        marks = doubles(line.marks[line.kinks][:, rows])
        present = np.abs(marks) < 2**53
        places = np.floor(
            np.append(doubles(sides.positions(rungs.sides[near], rungs.t[near])), marks[present])
        )
        owners = np.append(owners[near], rows[np.nonzero(present)[1]])
        return np.tile(owners, 3), np.concatenate([places - 1, places, places + 2])

    def _weigh(self, line: Line) -> None:
        owners, lengths, long = self._owners, self._lengths, np.flatnonzero(self._lengths > 1)
        starts, steps = self._starts + line.zero, lengths - 1
        places = np.concatenate([starts + steps / 2, starts[long], starts[long] + steps[long]])
        whose = np.concatenate([owners, owners[long], owners[long]])
        found = Estimate(*(part[0] for part in line.bounded(whose, places[None])))
        known = is_known(found)
        logs = np.where(known, found.values, -np.inf)
        tops = largest(logs, whose, line.size)
        terms = np.exp(doubles(logs - tops[whose]))
        flat = lengths * terms[: owners.size]
        firsts, lasts = lengths[long] * terms[owners.size :].reshape(2, -1)

        # With x from -1/2 to 1/2 along a run, its mass per unit of x is flat + slope*x + bend*x^2.
        second, spans = firsts + lasts - 2 * flat[long], steps[long] / lengths[long]
        # No parabola follows a run that leaps from the foot of a peak across an empty stretch.
        follows = np.abs(second) < flat[long]
        self._slopes, self._bends = np.zeros((2, owners.size))
        self._slopes[long] = np.where(follows, (lasts - firsts) / spans, 0)
        self._bends[long] = np.where(follows, 2 * second / spans**2, 0)
        self._masses = flat + self._bends * (1 - lengths**-2) / 12

        doubts = np.where(flat > 0, flat * found.errors[: owners.size], 0)
        doubts[long] += np.where(follows, second**2 / flat[long] / 30, flat[long])
        totals = np.bincount(owners, self._masses, line.size)
        self.errors += np.bincount(owners, doubts, line.size) / totals
        self.errors[whose[~known]] = np.inf
        self._log_total = tops + np.log(totals)

    @cached_property
    def _around(self) -> tuple[Array, Array]:
        return around(self._masses)

    def shares(self, values: Array) -> tuple[Array, Array]:
        run = np.searchsorted(self._starts[1:], values, "right")
        p = np.clip((np.floor(values) + 1 - self._starts[run]) / self._lengths[run], 0, 1)
        curved = p * (p - 1) * (self._slopes[run] / 2 + self._bends[run] * (p - 0.5) / 3)
        masses = self._masses[run]
        return _shares(self._around, run, np.clip(p * masses + curved, 0, masses), masses)

    def _cell_masses(self) -> Array:
        return np.asarray(self._masses[:, None])

    def quantile(self, chances: Array) -> Array:
        run, _, share = self._located(chances, 1)
        lengths = self._lengths[run]
        return np.asarray(self._starts[run] + np.minimum(np.floor(lengths * share), lengths - 1))


def _runs(owners: Array, edges: Array, most: float) -> tuple[Array, Array, Array]:
    """The gaps between each owner's edges, each cut into at most that many runs: owners, starts and lengths."""
    gaps = np.where(owners[1:] == owners[:-1], np.diff(edges), 0)
    counts = np.minimum(gaps, most).astype(int)
    gap = np.repeat(np.arange(gaps.size), counts)
    rank = np.arange(gap.size) - (np.cumsum(counts) - counts)[gap]
    starts, ends = (np.floor(gaps[gap] / counts[gap] * step) for step in (rank, rank + 1))
    ends = np.where(rank + 1 == counts[gap], gaps[gap], ends)
    return owners[gap], edges[gap] + starts, ends - starts


def attempt(node: LogIntegral, inputs: Inputs, aim: Aim) -> Table:
    """One pass, whose `errors` tell how it went. The integrand must not be a mixture; arrays must be flat."""
    with working(aim.bits):
        ((records, offset),) = prepared(node, inputs, aim.tolerance, aim.bits, kept=1)
        return Steps(records, offset, aim) if records.level.ends else Curve(records, offset, aim)


def tabulate(node: LogIntegral, inputs: Inputs, aim: Aim) -> Table:
    """The table for scalar inputs, at whatever precision it needs."""
    for bits in BITS[:-1]:
        if (table := attempt(node, inputs, replace(aim, bits=bits))).errors[0] <= aim.tolerance:
            return table
    raise AccuracyError(
        f"the density of {node.limits[0][0]} could not be tabulated to within {aim.tolerance:g}"
    )
