"""A running formula over one long record: cut into segments, which are then a batch.

A first pass gives each segment's totals, and their running sum is where the next segment starts.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import as_strided

from birdsall.derive.nodes import Statistic
from birdsall.numeric.compiled.batch import Batch
from birdsall.numeric.compiled.calls import Pass, readable, slab_size
from birdsall.numeric.compiled.kernel.plan import COMPENSATED, FULL, WIDE, Tier
from birdsall.numeric.compiled.kernel.terms import terms_of
from birdsall.numeric.compiled.record import record_state
from birdsall.numeric.compiled.totals import accumulate, totals_of
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.primary.exact import ExactSums
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.numeric.primary.readout import Readout

SEGMENT = 1000  # not a power of two, at which the lanes' rows would all compete for the same cache lines
_DEEP = 200 * SEGMENT  # rows, after which one segment changes the statistics little


def fill_running(
    readout: Readout, columns: Sequence[Array], out: Array, start: State, record: Sequence[int]
) -> bool:
    """Write the formula after every row. False if some are left as NaN."""
    sums, size, done = readout.primary.exact, slab_size(columns) // SEGMENT * SEGMENT, True
    for first in range(0, len(out), size):
        slab = [readable(column[first : first + size]) for column in columns]
        validate = cache(partial(sums.validate, [c[None] for c in slab], partial(_place, record, first)))
        whole, rest = divmod(len(slab[0]), SEGMENT)
        starts, deep = _Starts(sums, slab, start), start.count + len(slab[0]) > _DEEP
        for offset, count, length in ((0, whole, SEGMENT), (whole, 1, rest)):
            if count * length:
                *segments, part = (_segments(array, offset, count, length) for array in (*slab, out[first:]))
                batch = Batch(
                    readout, segments, part, [State({})], partial(starts.after, offset), validate, deep
                )
                done &= batch.fill()
        if first + size < len(out):
            start = start.merge(record_state(sums, slab, FULL, record, first))
    return done


def _place(record: Sequence[int], first: int, _: int, row: int) -> Sequence[int]:
    return (*record, first + row)


def _segments(column: Array, offset: int, count: int, length: int) -> Array:
    (stride,) = column.strides
    return as_strided(column[offset * SEGMENT :], (count, length), (SEGMENT * stride, stride))


class _Starts:
    """The totals before each segment, found only as finely and as far as they are asked for."""

    def __init__(self, sums: ExactSums, columns: Sequence[Array], start: State) -> None:
        self._sums, self._columns, self._start = sums, columns, start
        self._found: dict[Tier, Array] = {}
        row = terms_of(sums.limits, sums.statistics, COMPENSATED, False).row
        # Columns, their products and their logarithms are summed as well by the cheaper pass.
        self._simple = all(row.exact) and all(
            step.op in ("input", "constant") for step in row.program.instructions
        )

    def after(self, offset: int, statistics: Sequence[Statistic], tier: Tier, count: int) -> Array:
        tier = tier if tier is FULL or (tier is WIDE and not self._simple) else COMPENSATED
        if tier not in self._found or self._found[tier].shape[-1] < offset + count:
            totals = [totals_of(self._start, statistics, tier.words)[..., None]]
            # One more than is needed, so that the last, short segment finds its start here too.
            if whole := min(offset + count, len(self._columns[0]) // SEGMENT):
                segments = [_segments(column, 0, whole, SEGMENT) for column in self._columns]
                totals.append(Pass(self._sums, statistics, segments, tier).totals()[0][..., 0])
            self._found[tier] = accumulate(np.concatenate(totals, axis=2), statistics)
        return self._found[tier][..., offset : offset + count]
