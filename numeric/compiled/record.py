"""The statistics of one long record. Its rows are dealt out to the lanes, in blocks of a fixed size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from flint import arb

from birdsall.numeric.compiled.calls import Pass, readable, slab_size
from birdsall.numeric.compiled.kernel.plan import Tier
from birdsall.numeric.compiled.simd.lanes import DEAL, LANES
from birdsall.numeric.compiled.totals import accumulate, state_of
from birdsall.numeric.primary.columns import Array
from birdsall.numeric.primary.exact import ExactSums
from birdsall.numeric.primary.state import State

BLOCK = 2**16


def record_state(
    sums: ExactSums, columns: Sequence[Array], tier: Tier, record: Sequence[int] = (), first: int = 0
) -> State:
    """The state of these rows. Any block that the kernel cannot vouch for is done again in Arb."""
    state, start, length = sums.empty, 0, len(columns[0])
    while length - start >= LANES:
        block = min(BLOCK, (length - start) // LANES * DEAL)  # enough blocks to fill the lanes
        stop = start + min(slab_size(columns), length - start) // block * block
        blocks = [readable(column[start:stop]).reshape(-1, block) for column in columns]
        state = state.merge(_blocks_state(sums, blocks, tier, (*record, first + start)))
        start = stop
    return sums.add(state, [column[start:] for column in columns], (*record, first + start))


def _blocks_state(sums: ExactSums, blocks: Sequence[Array], tier: Tier, place: Sequence[int]) -> State:
    count, *statistics = sums.statistics
    groups, size = blocks[0].shape
    dealt = [block.reshape(groups, -1, DEAL).transpose(0, 2, 1) for block in blocks]
    # With only a count to keep, the kernel keeps that: a total is what shows a block to be valid.
    totals = Pass(sums, statistics or [count], dealt, tier).totals()[0][..., 0]
    errors = totals[:, -1]
    # A total this small with any error at all has lost terms to underflow. One this large may yet overflow.
    unsure = (
        ~(errors < np.inf)
        | (np.abs(totals[:, 0]) > 1e303)
        | (np.abs(totals[:, 0]) + errors < 1e-240) & (errors > 0)
    )
    redone = unsure.any(axis=(0, 2))
    state = sums.empty
    if not redone.all():
        kept = (totals[:, :, ~redone] if redone.any() else totals).reshape(*totals.shape[:2], -1)
        values = state_of(accumulate(kept, statistics or [count])[..., -1], statistics or [count]).values
        state = State({count: arb(size * int(np.sum(~redone))), **values})
    for index in np.flatnonzero(redone).tolist():
        state = sums.add(state, [block[index] for block in blocks], (*place[:-1], place[-1] + index * size))
    return state
