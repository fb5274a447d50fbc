"""A formula for many records at once. Each tier sees only the records that the one before it rejected."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.numeric.compiled.calls import Pass
from birdsall.numeric.compiled.kernel.arithmetic import can_run
from birdsall.numeric.compiled.kernel.changes import can_follow
from birdsall.numeric.compiled.kernel.passes import REJECTED, SUSPECT
from birdsall.numeric.compiled.kernel.plan import CHANGES, COMPENSATED, FULL, PLAIN, WIDE, Tier
from birdsall.numeric.compiled.kernel.staging import Staged, staged
from birdsall.numeric.compiled.totals import rounded, state_of
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.numeric.primary.readout import Readout

_SHORT = 256  # rows up to which sums without compensation are usually good enough
_SAMPLE = 32  # records tried first, to see whether a costly tier is worth a whole pass
_CHUNK = 2**20  # rows whose totals are held at a time


def _sample(records: int) -> Array:
    """Four runs of neighbours: each new page of the output that is touched here is cleared by one thread."""
    return (records * np.arange(1, 8, 2)[:, None] // 8 + np.arange(_SAMPLE // 4)).ravel()


@dataclass(frozen=True)
class Batch:
    """Columns of the shape (record, step), with a place for each result."""

    readout: Readout
    columns: Sequence[Array]
    out: Array  # (record, step) if there are `starts`, else (record, 1)
    shared: Sequence[State]  # the statistics that all records have in common: for each step, or for all
    # For a result after every step: the totals that the first so many records start from.
    starts: Callable[[Sequence[Statistic], Tier, int], Array] | None
    validate: Callable[[], None]  # raises for the first invalid row
    deep: bool = False  # the records are segments of one, and most lie far into it

    def fill(self) -> bool:
        """Write every result that the kernels' totals can give. False if any is left open, as NaN."""
        records, length = self.columns[0].shape
        statistics = [each for each in self.readout.primary.statistics if each not in self.shared[0].values]
        waiting = None
        for tier, formula in self._tiers(tuple(statistics)):
            if tier is COMPENSATED and waiting is not None:
                continue  # following the changes was already the better use of float64
            run = self._runner(statistics, formula, tier, records if waiting is None else waiting[-1] + 1)
            sampled = waiting is None and tier not in (PLAIN, FULL) and records >= 32 * _SAMPLE
            if sampled and len(run(_sample(records))) > 0.6 * _SAMPLE:
                continue
            waiting = run(waiting)
            if not len(waiting):
                return True
        if waiting is None:
            self.out[:], waiting = np.nan, np.arange(records)
        size = max(1, _CHUNK // length)
        finished = [self._finish(waiting[start : start + size]) for start in range(0, len(waiting), size)]
        return all(finished)

    def _tiers(self, statistics: tuple[Statistic, ...]) -> Iterator[tuple[Tier, Staged]]:
        """The tiers to try, cheapest first, or none if kernels cannot evaluate the formula."""
        formulas = self.readout.formula, self.readout.defined
        if formulas[0].has(LogIntegral) or not can_run((plain := staged(formulas, statistics, True)).program):
            return
        if self.deep and can_follow(plain.program) and all(each.reduction == "sum" for each in statistics):
            yield CHANGES, plain
        short = self.starts is None and self.columns[0].shape[1] <= _SHORT
        yield PLAIN if short else COMPENSATED, staged(formulas, statistics, False)
        yield from ((WIDE, plain), (FULL, plain))

    def _runner(
        self, statistics: Sequence[Statistic], formula: Staged, tier: Tier, reach: int
    ) -> Callable[[Array | None], Array]:
        """A function from the records to try (None for all) to those that were rejected."""
        primary, (records, steps) = self.readout.primary, self.out.shape
        table = np.array([formula.constants({**primary.values, **state.values}) for state in self.shared]).T
        marks = self.out if self.starts is None else np.empty((records, 1))
        constants = np.broadcast_to(table[:, None], (len(table), 1, steps))
        arrays = {"out": self.out[None], "marks": marks[None], "formula constants": constants}
        kernel = Pass(
            primary.exact,
            statistics,
            self.columns,
            tier,
            self.starts and self.starts(statistics, tier, reach),
        )

        def run(chosen: Array | None) -> Array:
            flags = kernel.results(formula, self.readout.tolerance, arrays, chosen)
            if flags & SUSPECT:
                self.validate()
            if not flags & REJECTED:
                return np.empty(0, np.int64)
            return np.flatnonzero(np.isnan(marks)) if chosen is None else chosen[np.isnan(marks[chosen, 0])]

        return run

    def _finish(self, chosen: Array) -> bool:
        """Take these records' totals from a kernel, and the formula from NumPy and then from Arb."""
        readout, statistics = self.readout, self.readout.primary.statistics
        starts = self.starts and self.starts(statistics, FULL, chosen[-1] + 1)[..., chosen]
        columns = [column[chosen] for column in self.columns]
        totals, flags = Pass(readout.primary.exact, statistics, columns, FULL, starts).totals()
        if flags & SUSPECT:
            self.validate()
        values = self.out[chosen]
        places = np.isnan(values) & (totals[:, -1] < np.inf).all(axis=0)
        totals = totals[:, :, places]
        inputs = dict(zip(statistics, map(rounded, totals), strict=True))
        found = readout.attempt(inputs)
        # A running output is NaN wherever the formula is not defined, and needs no second opinion on that.
        waiting = np.isnan(found) & ((readout.definedness(inputs) != 0) | (self.starts is None))
        for index in np.flatnonzero(waiting):
            with suppress(AccuracyError):  # the totals' errors may be the cause, and we still have the rows
                found[index] = readout.value(state_of(totals[..., index], statistics))
        values[places] = found
        self.out[chosen] = values
        return not (np.isnan(found[waiting]).any() or np.isnan(values[~places]).any())
