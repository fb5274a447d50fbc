"""Lays a caller's data out as batches: many short records as they are, and a long one cut into segments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from flint import arb

from birdsall.derive.errors import AccuracyError
from birdsall.derive.nodes import LogIntegral, Statistic
from birdsall.numeric.compiled.batch import Batch
from birdsall.numeric.compiled.calls import readable, slab_size
from birdsall.numeric.compiled.kernel.plan import COMPENSATED, FULL, WIDE, Tier
from birdsall.numeric.compiled.record import record_state
from birdsall.numeric.compiled.segments import SEGMENT, fill_running
from birdsall.numeric.compiled.simd.lanes import LANES
from birdsall.numeric.compiled.totals import totals_of
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.primary.state import State

if TYPE_CHECKING:
    from birdsall.numeric.primary.readout import Readout

_MANY = 4096  # records from which one pass of Arb over the steps is cheaper than work repeated in each
_MOST_RECORDS = 2**21  # in one batch


def one_record(readout: Readout, columns: Sequence[Array], record: Sequence[int] = ()) -> float:
    """The formula for one long record, or NaN if no kernel's totals are good enough."""
    # An integral costs far more than the pass, so it is not tried twice.
    for tier in (FULL,) if readout.formula.has(LogIntegral) else (COMPENSATED, WIDE, FULL):
        state = record_state(readout.primary.exact, columns, tier, record)
        with suppress(AccuracyError):
            return readout.at(state, record)
    return math.nan


def fill(readout: Readout, columns: Sequence[Array], out: Array, start: State | None) -> bool:
    """Write a result for each record, or after every row if there is a `start`. False if some are NaN."""
    *lead, length = columns[0].shape
    if (
        length >= 2**20
        or (not lead and start is None)
        or (length >= 2 * SEGMENT and math.prod(lead) < 2 * LANES)
    ):
        done = True
        for record in np.ndindex(*lead):
            rows = [column[record] for column in columns]
            if start is None:
                out[record] = one_record(readout, rows, record)
                done &= not math.isnan(out[record])
            else:
                done &= fill_running(readout, rows, out[record], start, record)
        return done
    flat = out.reshape(math.prod(lead), -1)
    shared = _shared(readout, columns, start)
    finished = []
    for first, slab in _slabs(columns):
        part = flat[first : first + len(slab[0])]
        starts = None if start is None else partial(_same_start, start)
        validate = cache(partial(readout.primary.exact.validate, slab, partial(_place, lead, first)))
        finished.append(Batch(readout, slab, part, shared, starts, validate).fill())
    return all(finished)


def _place(lead: Sequence[int], first: int, record: int, row: int) -> Sequence[int]:
    return (*map(int, np.unravel_index(first + record, lead)), row) if lead else (row,)


def _slabs(columns: Sequence[Array]) -> Iterator[tuple[int, list[Array]]]:
    """The records as (record, step), with the number of the first."""
    *lead, length = columns[0].shape
    try:
        flat, rows = [column.reshape(-1, length, copy=False) for column in columns], slab_size(columns)
    except ValueError:  # a covariate that varies along only some leading axes
        flat, rows = [], 2**21
    records, size = math.prod(lead), min(_MOST_RECORDS, max(1, rows // length))
    for first in range(0, records, size):
        if flat:
            yield first, [readable(column[first : first + size]) for column in flat]
        else:
            chosen = np.unravel_index(np.arange(first, min(first + size, records)), lead)
            yield first, [readable(column[chosen]) for column in columns]


def _shared(readout: Readout, columns: Sequence[Array], start: State | None) -> list[State]:
    """The count, and the statistics of columns that are the same in every record."""
    primary, (*lead, length) = readout.primary, columns[0].shape
    if start is not None and math.prod(lead) < _MANY:
        return [State({})]
    varying = {
        symbol for symbol, column in zip(primary.rows, columns, strict=True) if any(column.strides[:-1])
    }
    shared = [statistic for statistic in primary.statistics if not statistic.term.free_symbols & varying]
    origin = (0,) * len(lead)
    first = [column[origin] for column in columns]
    if start is not None:
        states = list(primary.exact.running(start, first, (*origin, 0)))
    elif len(shared) == 1:
        return [State({shared[0]: arb(length)})]
    elif length > SEGMENT:
        states = [record_state(primary.exact, first, FULL, origin)]
    else:
        states = [primary.exact.add(primary.empty, first, (*origin, 0))]
    return [State({statistic: state.values[statistic] for statistic in shared}) for state in states]


def _same_start(start: State, statistics: Sequence[Statistic], tier: Tier, records: int) -> Array:
    totals = totals_of(start, statistics, tier.words)
    return np.broadcast_to(totals[..., None], (*totals.shape, records))
